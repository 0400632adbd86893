"""Building the engine's state from an image and a machine, with arrays and no loop over PEs."""

from __future__ import annotations

import mmap
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from math import ceil

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wsesim.engine.model.buffers import MISSING
from wsesim.engine.model.state import (
    NEVER,
    SPARE_WALK,
    THREADS,
    Chip,
    Constants,
    HostStream,
    Printed,
    Route,
    Slot,
    Thread,
    Tile,
    Walk,
)
from wsesim.engine.rings import Kind, Rings, all_rings
from wsesim.engine.work import work_of
from wsesim.image.contents import Image, Symbol
from wsesim.image.functions import Function
from wsesim.image.isa import NONE, RAMP, STEP_X, STEP_Y, Op, Place, TaskTable, X, Y
from wsesim.image.records import LINE_BYTES, point, whole_lines
from wsesim.image.routing import Filter, color_beyond, current_route
from wsesim.machine import Machine
from wsesim.machine.links import LinkMap

_FIRST_INPUT = np.array([max((ports & -ports).bit_length() - 1, 0) for ports in range(256)], np.uint8)
_PRINTED_VALUES = 1 << 23  # in one launch, shared equally among the PEs
_PRINTED_VALUES_A_PE = 1 << 16

_PIECE = 1024  # bytes
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0x4000)  # or else Linux refuses more than the computer has


@dataclass(frozen=True)
class Cut:
    """The part of a mesh that a wafer has."""

    links: LinkMap
    top: int  # its first row, in the mesh
    own: slice  # among its rows. The others are ghosts of another process's
    pes: int  # of the mesh,
    quickest: int  # and the cycles in which anything can cross a link of it

    @staticmethod
    def whole(image: Image, machine: Machine) -> Cut:
        links = LinkMap(machine, image.width, image.height)
        quickest = min(links.least("delay"), links.least("credit"))
        return Cut(links, 0, slice(0, image.height), image.placement.size, quickest)


class Wafer:
    """Owns the arrays that a `Chip` points into. Those over PEs are indexed [y, x].

    All that the tiles own lies in `memory`, where they find it by distances. What is never written there
    or in `slots` takes up no room.
    """

    def __init__(self, image: Image, machine: Machine, cut: Cut | None = None, has_sram: bool = True) -> None:
        self.image, self.machine, self.cut = image, machine, cut or Cut.whole(image, machine)
        shape, count = image.placement.shape, image.placement.size
        self.links = self.cut.links
        state_sizes, sram_sizes = _state_sizes(image), _sram_sizes(image) if has_sram else []
        self.memory = _zeros(sum(state_sizes), sum(sram_sizes))
        ends = list(accumulate(state_sizes + sram_sizes))
        rows, routes, threads, walks, *srams = np.split(self.memory, ends[:-1])
        self.sram = self.memory[sum(state_sizes) :]
        self._rows = rows.view(_row_type(image)).reshape(shape)
        self.tiles, self.registers = self._rows["tile"], self._rows["registers"]
        self.routes = np.moveaxis(np.ndarray((color_count(image), *shape), Route.dtype, routes), 0, -1)
        self.threads = np.moveaxis(np.ndarray((THREADS, *shape), Thread.dtype, threads), 0, -1)
        self.walks = np.ndarray((*shape, _walks_a_tile(image)), Walk.dtype, walks)
        self.task_tables = np.array([kernel.table for kernel in image.kernels], TaskTable.dtype)
        self.work = work_of(image)
        self.sram_starts = np.zeros(shape, np.int64)  # in `memory`
        self.ring_starts: dict[Kind, np.ndarray] = {}  # in `slots`, for each row and one more
        self.scalar_columns = np.zeros(0, np.int64)  # where they start in a profile, by instruction
        self.chip = Chip.zeros(1)
        self.chip["most_printed"] = room = printing_room(image, self.cut.pes)
        self.printed, self.printed_counts = Printed.zeros((count, room)), np.zeros(count, np.int64)
        self.streams = HostStream.zeros((len(image.streams), *shape))
        self._set_constants()
        self._set_cores()
        self._set_memories(srams)
        self._set_routes()
        self._set_filters()
        self._set_links()
        self._set_buffers(list(all_rings(image, machine, self.links)))
        for name, array in (
            ("tiles", self._rows.reshape(-1)),
            ("slots", self.slots),
            ("following", self.following),
            ("task_tables", self.task_tables),
            ("work", self.work),
            ("filters", self.filters),
            ("streams", self.streams),
            ("printed", self.printed),
            ("printed_counts", self.printed_counts),
            ("code", image.code),
            ("vector_operations", image.vector_operations),
        ):
            point(self.chip[name], array)

    def read(self, pes: np.ndarray, addresses: np.ndarray | int, size: int) -> np.ndarray:
        """A row of bytes from the SRAM of each of some PEs, which are given by their indices."""
        return sliding_window_view(self.memory, size)[self.sram_starts.flat[pes] + addresses]

    def write(self, pes: np.ndarray, addresses: np.ndarray | int, rows: np.ndarray) -> None:
        places = sliding_window_view(self.memory, rows.shape[1], writeable=True)
        places[self.sram_starts.flat[pes] + addresses] = rows

    def change(self, pes: np.ndarray, addresses: np.ndarray | int, rows: np.ndarray) -> None:
        """As `write`, but it touches no page that stays as it is."""
        pieces = (rows[:, first : first + _PIECE] for first in range(0, rows.shape[1], _PIECE))
        for number, piece in enumerate(pieces):
            starts = np.broadcast_to(addresses + number * _PIECE, len(pes))
            differs = (self.read(pes, starts, piece.shape[1]) != piece).any(axis=1)
            self.write(pes[differs], starts[differs], piece[differs])

    def is_filled(self, slots: np.ndarray) -> np.ndarray:
        return self.slots["arrival"][slots] > self.slots["room"][slots]

    def _own(self, name: str, tiles: np.ndarray | slice, part: np.ndarray) -> None:
        """Give some tiles, by their indices, a row each of an array in `memory`."""
        spans, numbers = self.tiles.reshape(-1)[name], np.arange(len(part))
        distances = numbers * part.strides[0] - self._indices[tiles] * self._rows.itemsize
        own = np.zeros(len(part), spans.dtype)
        own["start"] = part.ctypes.data - spans.ctypes.data + distances
        own["length"], own["pitch"] = part.shape[1], part.strides[1]
        _whole(spans)[tiles] = _whole(own)

    def _set_constants(self) -> None:
        chip, machine, constants = self.chip, self.machine, self.chip["constants"]
        chip["width"], chip["height"] = self.image.width, self.image.height
        chip["neighbour"] = np.add(STEP_X, np.multiply(STEP_Y, self.image.width))
        chip["colors"] = sum(1 << color for color in self.image.switches)
        chip["host_colors"] = sum({1 << color for color, _ in self.image.streams})
        chip["is_raw"] = self.image.is_raw
        chip["waits_for_queues"] = self.image.is_raw or Op.TIE_INPUT in self.image.code["op"]
        chip["shares_outputs"] = self.image.is_raw and not machine["core.named_microthreads"]
        Constants.fill(constants, machine)
        constants["widths_16"] = [machine[function.meaning.width_16] for function in Function]
        constants["widths_32"] = [machine[function.meaning.width_32] for function in Function]

    def _set_cores(self) -> None:
        image, count = self.image, self.tiles.size
        starts = np.zeros(len(image.kernels) + 1, self._rows.dtype)  # the last is for no kernel
        tiles = starts["tile"]
        tiles["pc"], tiles["last_pc"], tiles["launch"] = NONE, NONE, NEVER
        tiles["kernel"] = [*range(len(image.kernels)), NONE]
        for name in ("blocked", "activated"):
            tiles[name][:-1] = [getattr(kernel, name) for kernel in image.kernels]
        for name in ("listening", "main_priority", "teardown_colors"):
            tiles[name][:-1] = self.task_tables[name]
        as_bytes = starts.view(np.uint8).reshape(len(starts), -1)
        as_bytes.take(image.placement.ravel(), 0, self._rows.reshape(-1, 1).view(np.uint8), "wrap")
        self._indices = np.arange(count)
        self.tiles["index"] = self._indices.reshape(self.tiles.shape)
        self.registers[..., Y], self.registers[..., X] = np.indices(self.tiles.shape)
        self.registers[..., Y] += self.cut.top
        for name in ("registers", "routes", "threads", "walks"):
            part = getattr(self, name)
            self._own(name, slice(None), part.reshape(count, part.shape[-1]))

    def _set_memories(self, srams: list[np.ndarray]) -> None:
        for sram, kernel, here in zip(srams, self.image.kernels, pes_of_kernels(self.image), strict=False):
            if not len(here):
                continue
            memory = sram.reshape(len(here), whole_lines(kernel.data_bytes))
            first = sram.ctypes.data - self.memory.ctypes.data
            self.sram_starts.flat[here] = first + memory.shape[1] * np.arange(len(here))
            for name, size in (("words", 4), ("halves", 2)):
                self._own(name, here, memory.view(f"u{size}")[:, : ceil(kernel.data_bytes / size)])
            for symbol in kernel.symbols.values():
                if symbol.initial is not None and _has_initial_bits(symbol):
                    values = np.atleast_1d(symbol.initial)
                    if values.size > values.shape[-1]:  # differs from PE to PE
                        values = np.broadcast_to(values, (*self.tiles.shape, values.shape[-1]))
                        values = values[np.divmod(here, self.image.width)]
                    elements = memory[:, symbol.address : symbol.address + symbol.bytes].view(symbol.dtype)
                    elements[:] = values.reshape(-1, values.shape[-1])

    def _set_routes(self) -> None:
        self.tiles["halted"] = self.image.halted
        for color, switches in self.image.switches.items():
            routes, (inputs, outputs) = self.routes[..., color], current_route(switches)
            words = switches.view((np.uint32, 3))
            is_set = words[..., 0] | words[..., 1] | words[..., 2] != 0  # the others are left untouched
            np.copyto(_whole(routes["switch"]), _whole(switches), where=is_set)
            for name, values in (("inputs", inputs), ("outputs", outputs), ("source", _FIRST_INPUT[inputs])):
                np.copyto(routes[name], values, where=is_set)

    def _set_filters(self) -> None:
        self.filters = Filter.zeros(self.routes.shape if self.image.filters else 0)
        for color, filters in self.image.filters.items():
            self.filters[..., color], self.routes["is_filtered"][..., color] = filters, filters["is_set"]

    def _set_links(self) -> None:
        for port, timing in enumerate(self.links.sides):
            ends, far_ends = self.tiles["links"][..., port], self.tiles["links"][..., port ^ 1]
            ends["delay"], ends["rest_cycles"] = timing["delay"], timing["rest_cycles"]
            # Where a link never rests, counting long bursts would only hide a stream's period.
            ends["burst_words"] = np.where(timing["rest_cycles"], timing["burst_words"], 1)
            far_ends["credit"] = np.roll(timing["credit"], (STEP_Y[port], STEP_X[port]), axis=(0, 1))

    def _set_buffers(self, groups: list[Rings]) -> None:
        starts = list(accumulate((rings.slots for rings in groups), initial=MISSING + 1))
        self.slots, self.following = Slot.zeros(starts[-1]), np.zeros(starts[-1], np.int8)
        for rings, start in zip(groups, starts, strict=False):
            self.following[start : start + rings.slots].reshape(-1, rings.depth)[:] = rings.distances()
            self.ring_starts[rings.kind] = start + rings.depth * np.cumsum([0, *rings.tiles.sum(axis=1)])
            firsts = np.arange(start, start + rings.slots, rings.depth)
            (self._tie if rings.side else self._connect)(rings, firsts)

    def _connect(self, rings: Rings, firsts: np.ndarray) -> None:
        """Put rings, given by their first slots, between some tiles and their neighbours."""
        (y, x), color, port = np.nonzero(rings.tiles), rings.number, rings.port
        taken_as = color_beyond(self.image.swaps, color, port, self.tiles.shape)[y, x]
        self.routes["writer"][y, x, color, port] = firsts
        self.routes["reader"][y + STEP_Y[port], x + STEP_X[port], taken_as, port ^ 1] = firsts

    def _tie(self, rings: Rings, firsts: np.ndarray) -> None:
        (y, x), queue = np.nonzero(rings.tiles), rings.number
        placement, ends = self.image.placement[y, x], np.zeros(len(firsts), self.tiles["inputs"].dtype)
        ends["slot"] = firsts
        for number, kernel in enumerate(self.image.kernels):
            if (colors := getattr(kernel, f"{rings.side}_colors").get(queue)) is not None:
                own = np.flatnonzero(placement == number)
                ends["color"][own] = colors[y[own], x[own]]
        _whole(self.tiles[f"{rings.side}s"])[y, x, queue] = _whole(ends)
        self.routes["writer" if rings.side == "input" else "reader"][y, x, ends["color"], RAMP] = firsts


def pes_of_kernels(image: Image) -> list[np.ndarray]:
    """Their indices, in order."""
    placement = image.placement.ravel()
    order = np.argsort(placement, kind="stable")
    return np.split(order, np.searchsorted(placement[order], np.arange(len(image.kernels))))[1:]


def state_bytes(image: Image, machine: Machine, links: LinkMap) -> tuple[int, int]:
    """The most that a wafer takes for its tiles, and for their buffers."""
    slots = sum(rings.slots for rings in all_rings(image, machine, links))
    return sum(_state_sizes(image)), slots * (Slot.dtype.itemsize + 1)


def sram_bytes(image: Image) -> tuple[int, int]:
    """What it takes for SRAM if each PE touches only its initial values and a page, and at most."""
    least, sizes = 0, _sram_sizes(image)
    for kernel, size in zip(image.kernels, sizes, strict=True):
        initial = sum(each.bytes for each in kernel.symbols.values() if _has_initial_bits(each))
        pes = size // max(whole_lines(kernel.data_bytes), 1)
        least += min(size, pes * (mmap.PAGESIZE + initial))
    return least, sum(sizes)


def _has_initial_bits(symbol: Symbol) -> bool:
    if symbol.initial is None:
        return False
    values = np.asarray(symbol.initial, symbol.dtype)
    distinct = values[tuple(slice(None if stride else 1) for stride in values.strides)]
    return bool(np.asarray(distinct).view(f"u{symbol.dtype.itemsize}").any())


def _zeros(dense: int, sparse: int) -> np.ndarray:
    """So many bytes of two kinds. Large pages are quicker, but one touched byte then costs a whole one."""
    try:
        pages = mmap.mmap(-1, dense + sparse, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
    except OSError:
        raise MemoryError from None
    with suppress(AttributeError, OSError):  # the system has no large pages
        pages.madvise(mmap.MADV_NOHUGEPAGE)
        pages.madvise(mmap.MADV_HUGEPAGE, 0, dense)
    return np.frombuffer(pages, np.uint8)


def _state_sizes(image: Image) -> list[int]:
    """The bytes of all tiles with their registers, and of all routes, threads and walks."""
    of_a_tile = (
        _row_type(image).itemsize,
        color_count(image) * Route.dtype.itemsize,
        THREADS * Thread.dtype.itemsize,
        _walks_a_tile(image) * Walk.dtype.itemsize,
    )
    return [whole_lines(size * image.placement.size) for size in of_a_tile]


def _sram_sizes(image: Image) -> list[int]:
    """By kernel, the bytes for all its PEs."""
    counts = np.bincount(image.placement[image.placement != NONE], minlength=len(image.kernels)).tolist()
    return [pes * whole_lines(kernel.data_bytes) for pes, kernel in zip(counts, image.kernels, strict=True)]


def _whole(records: np.ndarray) -> np.ndarray:
    """NumPy copies these in one piece, and records field by field."""
    return records.view(f"V{records.itemsize}")


def color_count(image: Image) -> int:
    return max(image.switches, default=0) + 1


def _walks_a_tile(image: Image) -> int:
    places = [image.vector_operations[role]["place"] for role in ("destination", "a", "b")]
    return SPARE_WALK + 1 if np.max(places, initial=Place.ABSENT) >= Place.WALK else 0


def printing_room(image: Image, pes: int) -> int:
    room = min(_PRINTED_VALUES // pes, _PRINTED_VALUES_A_PE)
    return max(room, 1) if (image.code["op"] == Op.PRINT).any() else 0


def _row_type(image: Image) -> np.dtype:
    size = whole_lines(Tile.dtype.itemsize + 8 * image.registers)
    size |= LINE_BYTES  # an odd number of lines spreads the tiles over the cache's sets
    formats = [Tile.dtype, np.dtype((np.int64, (image.registers,)))]
    return np.dtype({"names": ["tile", "registers"], "formats": formats, "itemsize": size})
