"""The arrays in which the engine records a profile and a trace."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from wsesim.engine.model.state import (
    BANK_CLASH,
    CHARGES,
    FRAMES,
    NEVER,
    Activity,
    Event,
    TileRecording,
    Track,
)
from wsesim.engine.wafer import Wafer
from wsesim.errors import Source
from wsesim.image.contents import Image, KernelImage
from wsesim.image.isa import LAUNCH_TASK, LINKS, NONE, QUEUE_TASKS, QUEUES, TASK_SLOTS, Op
from wsesim.image.records import point

MAX_EVENTS = 200_000  # in a trace, shared equally among its tracks
NO_STATE = "(none)"

_KINDS_OF_OP = {
    Op.SPEND: (Activity.DECLARED,),
    Op.VECTOR: (Activity.VECTOR, Activity.RECEIVE_WAIT, Activity.SEND_WAIT, BANK_CLASH),
}


class ProfileArrays:
    """A column is a source line with one kind of cycles. Arrays over PEs are indexed [y, x]."""

    def __init__(self, image: Image) -> None:
        self._image = image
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
        self._shapes: dict[str, tuple[tuple[int, ...], np.dtype]] = {
            "by_line": ((len(self.columns),), np.dtype(np.int64)),
            "by_state": ((len(self.states), len(Activity)), np.dtype(np.int64)),
            "frames": ((2, FRAMES), np.dtype(np.uint32)),
            "hops": ((max(image.switches, default=0) + 1, LINKS), np.dtype(np.int64)),
            "observed": ((), TileRecording.dtype),
        }

    @property
    def bytes(self) -> int:
        a_pe = sum(int(np.prod(shape)) * dtype.itemsize for shape, dtype in self._shapes.values())
        return a_pe * self._image.placement.size

    def attach(self, wafer: Wafer, traced: Sequence[tuple[int, int]], cycles: tuple[int, int]) -> None:
        """Allocate the arrays, and have the engine fill them."""
        mesh, record = self._image.placement.shape, wafer.chip["recording"]
        self.arrays = {
            name: np.zeros((*mesh, *shape), dtype) for name, (shape, dtype) in self._shapes.items()
        }
        wafer.scalar_columns = self.column_of[:, Activity.SCALAR]
        self.traced, self.tracks = list(traced), Track.zeros((len(traced), 2))
        self.events = Event.zeros((len(traced), 2, MAX_EVENTS // max(self.tracks.size, 1)))
        self.tracks["cut"], self.arrays["observed"]["track"] = NEVER, NONE
        for number, (x, y) in enumerate(traced):
            self.arrays["observed"]["track"][y, x] = 2 * number
        tables = {"column_of": self.column_of, "row_of": self._row_of, "first_number": self._first_number}
        for name, array in (self.arrays | tables | {"tracks": self.tracks, "events": self.events}).items():
            point(record[name], array)
        record["is_on"], record["columns"], record["states"] = True, len(self.columns), len(self.states)
        record["trace_from"], record["trace_until"], record["track_events"] = *cycles, self.events.shape[-1]


def _state_names(kernel: KernelImage) -> list[str]:
    """By the number of a state; or, in a kernel with no state machine, by the slot of a task."""
    if kernel.state_machines:
        names = kernel.state_machines[0].names
        return [names.get(number, NO_STATE) for number in range(max(names, default=0) + 1)]
    queues = range(QUEUE_TASKS, QUEUE_TASKS + QUEUES) if kernel.control_task_names else ()
    tasks = dict.fromkeys(queues, "(control tasks)") | kernel.task_names | {LAUNCH_TASK: "(launch)"}
    return [tasks.get(slot, NO_STATE) for slot in range(TASK_SLOTS)]
