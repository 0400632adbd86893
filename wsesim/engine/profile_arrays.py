"""The arrays in which the engine records a profile and a trace."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import ceil

import numpy as np

from wsesim.engine.jit.planes import SIDE
from wsesim.engine.model.state import (
    BANK_CLASH,
    CHARGES,
    FRAMES,
    NEVER,
    Activity,
    Age,
    Clashing,
    Event,
    Latencies,
    Leg,
    OnPath,
    Step,
    TileRecording,
    Track,
)
from wsesim.engine.wafer import Cut, Wafer, color_count
from wsesim.errors import Source
from wsesim.image.contents import Image, KernelImage
from wsesim.image.isa import LAUNCH_TASK, LINKS, NONE, QUEUE_TASKS, QUEUES, TASK_SLOTS, Op
from wsesim.image.records import aligned_zeros, point

MAX_EVENTS = 200_000  # in a trace, shared equally among its tracks
MAX_STEPS = 1 << 20  # of the cores on a critical path, shared among its legs by their length
TIMED_SENDERS = 128  # of each color, for its latencies
_SPARE = 48  # places, or else the rows of a mesh of 2^n PEs would all meet in the same sets of the cache
NO_STATE = "(none)"
_BY_TILE = ("by_line", "by_state", "frames", "hops", "observed")

_KINDS_OF_OP = {
    Op.SPEND: (Activity.DECLARED,),
    Op.PACE: (Activity.VECTOR,),
    Op.VECTOR: (Activity.VECTOR, Activity.RECEIVE_WAIT, Activity.SEND_WAIT, BANK_CLASH),
}


class ProfileArrays:
    """A column is a source line with one kind of cycles. Arrays are indexed [y, x], or by band.

    `legs` has a row for each part of a critical path that lies in a core: the tile, the start and the end.
    """

    def __init__(self, image: Image, legs: np.ndarray | None = None) -> None:
        self._image, self._legs = image, np.zeros((0, 3), np.int64) if legs is None else legs
        columns: dict[tuple[Source | None, int], int] = {(None, Activity.IDLE): 0}
        self.column_of = np.zeros((len(image.code), CHARGES), np.int32)
        for pc in range(1, len(image.code)):
            for kind in (Activity.SCALAR, *_KINDS_OF_OP.get(image.code["op"][pc], ())):
                self.column_of[pc, kind] = columns.setdefault((image.debug.sources[pc], kind), len(columns))
        self.columns = list(columns)
        names = [_state_names(kernel) for kernel in image.kernels]
        self.states = list(dict.fromkeys([NO_STATE, *(name for own in names for name in own)]))
        rows = {name: row for row, name in enumerate(self.states)}
        self._row_of = np.array([rows[name] for own in names for name in own], np.int32)
        self._first_number = np.cumsum([0, *map(len, names)], dtype=np.int32)
        mesh = image.placement.shape
        bands = ceil(image.height / SIDE)
        colors = color_count(image)
        code, states, counts = len(image.code), len(self.states), np.dtype(np.int64)
        self._pitch = image.placement.size + _SPARE
        self._shapes: dict[str, tuple[tuple[int, ...], np.dtype]] = {
            "by_line": ((len(self.columns), self._pitch), counts),
            "by_state": ((states, len(Activity), self._pitch), counts),
            "frames": ((2, FRAMES, self._pitch), np.dtype(np.uint32)),
            "hops": ((*mesh, colors, LINKS), counts),
            "observed": (mesh, TileRecording.dtype),
            "transitions": ((states, states), np.dtype(bool)),
            "executions": ((bands, code + 1), counts),
            "elements": ((bands, code), counts),
            "state_work": ((bands, states, 2), counts),
            "clashing": ((bands, len(self.columns)), Clashing.dtype),
            "latencies": ((bands, colors), Latencies.dtype),
            "on_path": ((bands, 0 if legs is None else code), OnPath.dtype),
        }

    @property
    def bytes(self) -> int:
        return sum(int(np.prod(shape)) * dtype.itemsize for shape, dtype in self._shapes.values())

    def attach(self, wafer: Wafer, traced: Sequence[tuple[int, int]], cycles: tuple[int, int]) -> None:
        """Allocate the arrays, and have the engine fill them."""
        record = wafer.chip["recording"]
        self.arrays = {name: aligned_zeros(shape, dtype) for name, (shape, dtype) in self._shapes.items()}
        rows = np.arange(self._image.height) - wafer.cut.own.start
        self.arrays["observed"]["band"] = np.maximum(rows, 0)[:, np.newaxis] // SIDE
        self._ages = Age.zeros(len(wafer.slots))
        self._set_legs()
        wafer.scalar_columns = self.column_of[:, Activity.SCALAR] * np.int64(self._pitch)
        self.traced, self.traced_cycles = list(traced), (int(cycles[0]), int(cycles[1]))
        self.tracks = Track.zeros((len(traced), 2))
        self._room = MAX_EVENTS // max(self.tracks.size, 1)
        self.events = Event.zeros((len(traced), 2, self._room))
        self.tracks["cut"], self.arrays["observed"]["track"] = NEVER, NONE
        for number, (x, y) in enumerate(traced):
            if wafer.cut.own.start <= y - wafer.cut.top < wafer.cut.own.stop:
                self.arrays["observed"]["track"][y - wafer.cut.top, x] = 2 * number
        tables = {"column_of": self.column_of, "row_of": self._row_of, "first_number": self._first_number}
        lists = {"tracks": self.tracks, "events": self.events, "legs": self.legs, "steps": self.steps}
        lists |= {"ages": self._ages, "untimed": self.untimed}
        for name, array in (self.arrays | tables | lists).items():
            point(record[name], array)
        for name in ("by_line", "by_state", "frames"):
            by_tile = np.moveaxis(self.arrays[name][..., :-_SPARE], -1, 0)
            self.arrays[name] = by_tile.reshape(*wafer.tiles.shape, *by_tile.shape[1:])
        record["pitch"] = self._pitch
        record["is_on"], record["columns"], record["states"] = True, len(self.columns), len(self.states)
        record["trace_from"], record["trace_until"] = cycles
        record["track_events"] = self._room

    def part(self, image: Image, cut: Cut) -> ProfileArrays:
        """Those of a strip, whose image this is."""
        part = ProfileArrays(image)
        part.untimed = self.untimed[cut.top : cut.top + image.height].copy()
        return part

    def recorded(self, cut: Cut) -> dict[str, np.ndarray]:
        """By a strip, as the whole mesh has it."""
        arrays = {name: array[cut.own] if name in _BY_TILE else array for name, array in self.arrays.items()}
        arrays["clashing"] = arrays["clashing"].copy()
        arrays["clashing"]["tile"] += cut.top * self._image.width
        return arrays | {"tracks": self.tracks, "events": self.events}

    def gather(
        self, parts: list[dict[str, np.ndarray]], traced: Sequence[tuple[int, int]], cycles: tuple[int, int]
    ) -> None:
        """In place of `attach`: take what the strips have recorded."""
        self.arrays = {name: np.concatenate([part[name] for part in parts]) for name in self._shapes}
        self.arrays["transitions"] = np.any([part["transitions"] for part in parts], axis=0)
        self.traced, self.traced_cycles = list(traced), (int(cycles[0]), int(cycles[1]))
        self.tracks, self.events = parts[0]["tracks"].copy(), parts[0]["events"].copy()
        for part in parts[1:]:
            is_used = (part["tracks"]["events"] > 0) | (part["tracks"]["cut"] != NEVER)
            self.tracks[is_used], self.events[is_used] = part["tracks"][is_used], part["events"][is_used]

    def _set_legs(self) -> None:
        tiles, starts, ends = self._legs[np.lexsort((self._legs[:, 1], self._legs[:, 0]))].T
        self.leg_tiles, self.legs, lengths = tiles, Leg.zeros(len(tiles)), ends - starts
        rooms = np.ceil(lengths * min(MAX_STEPS / max(lengths.sum(), 1), 1)).astype(np.int64)
        self.legs["start"], self.legs["end"], self.legs["room"] = starts, ends, rooms
        self.legs["first"], self.steps = np.cumsum(rooms) - rooms, Step.zeros(int(rooms.sum()))
        observed = self.arrays["observed"].reshape(-1)
        owners, firsts, counts = np.unique(tiles, return_index=True, return_counts=True)
        observed["leg"][owners], observed["legs"][owners] = firsts, counts

    @cached_property
    def untimed(self) -> np.ndarray:
        """Timing every wavelet would add half to a profile's cost, so a color has a sample of its senders."""
        image, numbers = self._image, np.random.default_rng(0)
        untimed = np.zeros(self._shapes["hops"][0][:3], bool)
        for color in image.switches:
            senders = np.flatnonzero(image.queue_holders(color, is_input=False))
            left_out = numbers.permutation(senders)[TIMED_SENDERS:]
            untimed.reshape(image.placement.size, -1)[left_out, color] = True
        return untimed


def _state_names(kernel: KernelImage) -> list[str]:
    """By the number of a state; or, in a kernel with no state machine, by the slot of a task."""
    if kernel.state_machines:
        names = kernel.state_machines[0].names
        return [names.get(number, NO_STATE) for number in range(max(names, default=0) + 1)]
    queues = range(QUEUE_TASKS, QUEUE_TASKS + QUEUES) if kernel.control_task_names else ()
    tasks = dict.fromkeys(queues, "(control tasks)") | kernel.task_names | {LAUNCH_TASK: "(launch)"}
    return [tasks.get(slot, NO_STATE) for slot in range(TASK_SLOTS)]
