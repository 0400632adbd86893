"""Allocating the state of the `fast` engine for a wafer."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil

import numpy as np
from numpy.typing import DTypeLike

from wsesim.engine import entry_points
from wsesim.engine.fast import state
from wsesim.engine.fast.bands import CALLERS
from wsesim.engine.fast.lookup import plain_number, watched_number
from wsesim.engine.fast.state import EPOCH, LOW_BITS, MOST_CREDIT, MOST_LOOKAHEAD, NUMBERS
from wsesim.engine.jit.planes import LANES, SIDE, Plane
from wsesim.engine.model.router import ALL_LINKS
from wsesim.engine.model.state import NEVER, THREADS
from wsesim.engine.rings import has_neighbour
from wsesim.engine.tame import tame_queues
from wsesim.engine.wafer import Wafer
from wsesim.image.contents import Image
from wsesim.image.isa import LINKS, NORTH, QUEUES, RAMP, SOUTH, STEP_X, STEP_Y
from wsesim.image.records import LINE_BYTES, aligned_zeros, point
from wsesim.image.routing import beyond


class Fabric:
    """Owns the arrays that a `state.Fabric` points into."""

    def __init__(self, wafer: Wafer, now: int) -> None:
        self._wafer = wafer
        self._arrays: list[np.ndarray] = []
        self._shape = rows, columns = tuple(ceil(side / SIDE) for side in wafer.tiles[wafer.cut.own].shape)
        self.record, self.patches = state.Fabric.zeros(1), state.Patch.zeros(rows * columns)
        self.bands = state.Band.zeros(rows)
        self._stops = state.Stop.zeros((wafer.routes.shape[-1], *wafer.tiles.shape))
        self._set_timing()
        self._hold("patches", self.patches)
        self._hold("bands", self.bands)
        self._hold("dues", np.zeros(rows * columns, np.int64))
        self._hold("calls", np.zeros((2, CALLERS, rows * columns), np.int64))
        self._hold("stops", self._stops)
        self._hold("words", wafer.memory.view(np.uint32))
        self._hold("thread_records", np.moveaxis(wafer.threads, -1, 0))
        self._hold("routes", np.moveaxis(wafer.routes, -1, 0))
        self.native_entries = np.zeros(len(wafer.image.code), np.int64)
        self._hold("native_entries", self.native_entries)
        self._hold("tame", tame_queues(wafer.image, wafer.chip["shares_outputs"][0]))
        words = entry_points.nets(wafer.chip, self.record)
        self._hold("rings", aligned_zeros(words, np.uint32))
        if wafer.chip["recording"]["is_on"][0]:
            self._hold("timings", state.Timing.zeros(self._stops.shape))
            self._hold("sent", aligned_zeros(words, np.uint32))
        self._set_patches()
        self._set_links()
        self._set_borders()
        self._set_threads()
        self._set_colors(self._set_slow_links())
        entry_points.load_planes(wafer.chip, self.record, now)

    def is_plain(self, tile: int, color: int) -> bool:
        return bool(self._stops["ring"][color].flat[tile])

    def _hold(self, name: str, array: np.ndarray) -> None:
        self._arrays.append(array)
        point(self.record[name], array)

    def _allot(self, spans: np.ndarray, dtype: DTypeLike, lengths: np.ndarray | int) -> np.ndarray:
        """Give each span so many elements of a new array, which this returns."""
        spans["length"] = lengths
        array = aligned_zeros(int(spans["length"].sum()), dtype)
        self._arrays.append(array)
        starts = np.cumsum(spans["length"]) - spans["length"]
        spans["start"] = array.ctypes.data + starts * np.dtype(dtype).itemsize
        return array

    def _by_patch(self, values: np.ndarray) -> np.ndarray:
        """From [y, x] to [patch, lane], without ghosts, and with zeros past the mesh."""
        values = values[self._wafer.cut.own]
        (rows, columns), (height, width) = self._shape, values.shape
        padded = np.zeros((rows * SIDE, columns * SIDE), values.dtype)
        padded[:height, :width] = values
        return padded.reshape(rows, SIDE, columns, SIDE).swapaxes(1, 2).reshape(-1, LANES)

    def _planes(self, mask: np.ndarray) -> np.ndarray:
        return np.packbits(self._by_patch(mask), axis=-1, bitorder="little").view(np.uint64)

    def _set_timing(self) -> None:
        record, image, machine, links = self.record, self._wafer.image, self._wafer.machine, self._wafer.links
        credit, to_core = machine["router.credit_cycles"], machine["router.to_core_cycles"]
        record["columns"] = self._shape[1]
        record["hop"] = machine["router.hop_cycles"]
        record["credit"] = credit
        record["delay"] = delay = min(links.least("delay"), MOST_LOOKAHEAD)
        record["lookahead"] = min(delay, self._wafer.cut.quickest)
        ramps = to_core + machine["router.to_router_cycles"]
        record["period"] = min(1 << (ramps.bit_length() - 1), EPOCH)
        record["longest_delay"] = longest = machine["host.launch_cycles"] + 1
        is_remembered = credit <= MOST_CREDIT and to_core <= EPOCH  # the move, by the planes
        if is_remembered and max(to_core, machine["router.to_router_cycles"]) <= longest:
            changing = image.rewritten | image.swaps.keys() | {color for color, _ in image.streams}
            record["steady_colors"] = sum(1 << color for color in image.switches.keys() - changing)

    def _set_patches(self) -> None:
        patches, wafer, columns = self.patches, self._wafer, self._shape[1]
        y, x = SIDE * np.indices(self._shape).reshape(2, -1)
        self.record["first_tile"] = first = wafer.cut.own.start * wafer.image.width
        patches["index"], patches["first_tile"] = np.arange(len(patches)), first + y * wafer.image.width + x
        patches["far_due"], patches["tiles"] = NEVER, self._planes(np.ones(wafer.tiles.shape, bool))
        self._allot(patches["cores"], state.Core.dtype, LANES)
        self._allot(patches["ends"], state.End.dtype, 2 * QUEUES * LANES)
        self._allot(patches["next_starts"], np.uint16, THREADS * LANES)
        self._allot(self.bands["visits"], np.int32, columns * LANES)
        self._allot(self.bands["parked"], np.int32, columns)
        hints = self._allot(patches["hints"], state.Hint.dtype, LANES)
        hints["sram"] = self._by_patch(wafer.sram_starts // LINE_BYTES).ravel()
        hints["cause"] = state.TIMED
        rivals = max(2 * len(wafer.image.switches), THREADS)
        for name, record, count in (
            ("clashes", state.Clash, rivals * rivals // 2),
            ("habits", state.Habit, state.HABITS),
        ):
            firsts = patches[name][::columns]
            self._allot(firsts, record.dtype, count)
            patches[name] = np.repeat(firsts, columns)  # the patches of a band take turns

    def _set_links(self) -> None:
        patches, wafer = self.patches, self._wafer
        for port, timing in enumerate(wafer.links.sides):
            links, is_linked = patches["links"][:, port], has_neighbour(wafer.image, port)
            is_paced = is_linked & (timing["rest_cycles"] > 0)
            links["paced"] = self._planes(is_paced)
            links["long"] = self._planes(is_linked & (timing["rest_cycles"] > 1))
            last = (timing["burst_words"] - 1) * is_paced
            for bit in range(int(last.max()).bit_length()):
                links["last"][:, bit] = self._planes(last >> bit & 1 == 1)
            patches["has_long_bursts"] |= links["last"][:, LOW_BITS:].any(axis=(1, 2))
            patches["has_long_rests"] |= links["long"].any(axis=1)

    def _set_borders(self) -> None:
        wafer, own, width = self._wafer, self._wafer.cut.own, self._wafer.image.width
        rows = {NORTH: own.start} if own.start else {}
        rows |= {SOUTH: own.stop - 1} if own.stop < wafer.image.height else {}
        borders, frontier = state.Border.zeros(len(rows)), np.zeros(wafer.tiles.shape, bool)
        # In a cycle a link carries one wavelet, and room for one of each color.
        room = 1 + width * MOST_LOOKAHEAD * (1 + len(wafer.image.switches))
        for number, (port, row) in enumerate(rows.items()):
            border, frontier[row] = borders[number : number + 1], True
            border["port"], border["first_tile"] = port, row * width
            border["band"] = (row - own.start) // SIDE
        for name in ("inbox", "outbox"):
            self._allot(borders[name], state.Crossing.dtype, room)
        self.borders = borders
        self._hold("borders", borders)
        self.patches["frontier"] = self._planes(frontier)
        self.record["swapped_colors"] = sum(1 << color for color in wafer.image.swaps)

    def _set_slow_links(self) -> np.ndarray:
        """Returns the longest delay into each patch."""
        groups = [*self._slow_links()]
        owners = np.concatenate([np.zeros(0, int), *(patches for patches, _ in groups)])
        counts = np.bincount(owners, minlength=len(self.patches))
        slow = self._allot(self.patches["slow_links"], state.SlowLinks.dtype, counts)
        unsorted = np.concatenate([slow[:0], *(links for _, links in groups)])
        slow[:] = unsorted[np.argsort(owners, kind="stable")]
        longest = np.zeros(len(self.patches), np.int64)
        np.maximum.at(longest, np.sort(owners), slow["delay"])
        return longest + self.record["delay"]

    def _slow_links(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Those that a plain net can take."""
        quickest, slowest = self.record["delay"][0], self.record["longest_delay"][0]
        for port in range(LINKS):
            delays = beyond(self._wafer.links.sides[port ^ 1]["delay"] - quickest, port)
            for delay in np.unique(delays[(delays > 0) & (delays <= slowest - quickest)]):
                planes = self._planes(delays == delay)
                patches = np.flatnonzero(planes.any(axis=1))
                links = state.SlowLinks.zeros(len(patches))
                links["lanes"], links["port"], links["delay"] = planes[patches], port, delay
                yield patches, links

    def _set_threads(self) -> None:
        """Only the threads that the program has."""
        numbers, count = np.unique(self._wafer.image.vector_operations["thread"]), len(self.patches)
        threads = state.Threads.zeros(len(numbers) * count)
        self._hold("threads", threads)
        self._allot(threads["movers"], state.Mover.dtype, LANES)
        point(self.patches["threads"]["rivals"], threads["rival"])
        self.patches["threads"]["rows"][:, numbers] = np.arange(len(threads)).reshape(-1, count).T

    def _set_colors(self, longest_delays: np.ndarray) -> None:
        image, contest = self._wafer.image, self.patches["colors"]
        members = dict(self._members())
        is_present = np.zeros((len(self.patches), NUMBERS), bool)
        for number, planes in members.items():
            is_present[:, number] = planes.any(axis=1)
        owners, numbers = np.nonzero(is_present)
        colors, rows = state.Color.zeros(1 + len(owners)), contest["rows"]
        rows[is_present] = 1 + np.arange(len(owners))
        contest["present"] = np.packbits(is_present, axis=1, bitorder="little").view(np.int64)[:, 0]
        self._hold("colors", colors)
        point(contest["rivals"], colors["rival"])
        own = colors[1:]
        plain_delays = longest_delays[owners] * (numbers % 2 == 0)
        cycles = np.maximum(plain_delays, self._wafer.machine["router.to_router_cycles"])
        lengths = 1 << _bits_for(np.maximum(cycles + 1, EPOCH))
        self._allot(own["incoming"], Plane.dtype, lengths)
        around = np.pad(rows.reshape(*self._shape, NUMBERS), ((1, 1), (1, 1), (0, 0)))
        y, x = np.divmod(owners, self._shape[1])
        for port, (down, right) in enumerate([*zip(STEP_Y, STEP_X, strict=True), (0, 0)]):
            own["twins"][:, port] = around[1 + y + down, 1 + x + right, numbers ^ 2]
            if port < LINKS:
                own["beyond"][:, port] = around[1 + y + down, 1 + x + right, numbers]
        own["is_swapped"], own["unwarned"] = np.isin(numbers // 2, list(image.swaps)), ALL_LINKS
        for number, planes in members.items():
            own["members"][numbers == number] = planes[is_present[:, number]]
        own["counters"]["is_zero"][:, state.WAITING] = -1 % 2**64

    def _members(self) -> Iterator[tuple[int, np.ndarray]]:
        """For each number of a color, its lanes."""
        image = self._wafer.image
        for color, switches in image.switches.items():
            is_plain = self._stops["ring"][color] != 0
            is_routed = (switches["inputs"].view(np.uint32)[..., 0] != 0) | (color in image.rewritten)
            yield plain_number(color), self._planes(is_plain)
            yield watched_number(color), self._planes(is_routed & ~is_plain)


def fabric_bytes(image: Image) -> int:
    """About what a `Fabric` takes, if every net is plain and short."""
    threads = len(np.unique(image.vector_operations["thread"]))
    tiles = {
        state.Core: 1,
        state.Hint: 1,
        state.End: 2 * QUEUES,
        state.Mover: threads,
        state.Stop: len(image.switches),
    }
    patches = {state.Patch: 1, state.Threads: threads, state.Color: len(image.switches)}
    of_tile = sum(kind.dtype.itemsize * count for kind, count in tiles.items())
    of_patch = sum(kind.dtype.itemsize * count for kind, count in patches.items())
    nets = sum(np.count_nonzero(each["inputs"][..., 0] == 1 << RAMP) for each in image.switches.values())
    count = ceil(image.height / SIDE) * ceil(image.width / SIDE)
    return count * (of_patch + LANES * of_tile) + 4 * state.SMALLEST_RING * int(nets)


def _bits_for(counts: np.ndarray) -> np.ndarray:
    """So many numbers need."""
    return np.frexp(np.maximum(counts, 1) - 1)[1].astype(np.int64)
