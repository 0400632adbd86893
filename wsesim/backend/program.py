"""The intermediate form of a whole mesh: its kernels, where they run, and the routes between them.

Arrays over PEs are indexed [y, x].
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from wsesim.backend.budget import MAX_INSTRUCTIONS
from wsesim.backend.ir import Label, Operation, Procedure, Queue, Register, Storage, Task
from wsesim.errors import Source
from wsesim.image.debug import Terms

FIRST_CHANNEL = 1 << 20  # far above any color, and too large for a 16-bit variable to hold by mistake

Pes = tuple[np.ndarray, np.ndarray]  # the y and the x of some PEs, row by row

T = TypeVar("T", bound=Operation)


@dataclass
class Export:
    """A procedure that the host can launch. Its arguments arrive in the registers from FIRST_ARGUMENT."""

    procedure: Procedure
    parameters: dict[str, np.dtype]


@dataclass
class StateMachine:
    variable: Storage
    names: dict[int, str]
    transitions: list[tuple[str, str]]
    entries: dict[str, Label]  # to which only a taken branch leads


@dataclass(eq=False)
class Kernel:
    """What some PEs have in common. `storage` is in the order in which it is to lie in SRAM."""

    name: str
    source: Source
    main_priority: int
    storage: list[Storage] = field(default_factory=list)
    queues: list[Queue] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    exports: dict[str, Export] = field(default_factory=dict)
    procedures: list[Procedure] = field(default_factory=list)
    state_machines: list[StateMachine] = field(default_factory=list)
    routines: dict[str, int] = field(default_factory=dict)  # their declared cycles
    has_one_task_table: bool = False  # so that its control tasks share their ids with all others
    handles_teardowns: bool = False  # by a local task of its own, which has the teardown task's id
    pointers: dict[str, Storage] = field(default_factory=dict)  # through which the host copies, by its names

    def operations(self, kind: type[T]) -> Iterator[T]:
        return (each for procedure in self.procedures for each in procedure.body if isinstance(each, kind))


@dataclass(frozen=True)
class Channel:
    """A color that the back end chooses. Channel n is named by the number FIRST_CHANNEL + n."""

    reroutable: bool
    source: Source


@dataclass(frozen=True)
class Routing:
    """The route of a color on some PEs. Every setting has one value for each of them."""

    pes: Pes
    declared: np.ndarray  # colors that exist by this, even if none of these PEs has them
    color: np.ndarray
    positions: list[tuple[np.ndarray, np.ndarray]]  # the sides to take from and to give to
    ring: np.ndarray
    pop: np.ndarray
    start: np.ndarray
    teardown: np.ndarray
    filter: dict[str, np.ndarray]  # period, passes, start, counts_data and counts_control; or low and high
    swap_x: np.ndarray
    swap_y: np.ndarray
    source: Source


@dataclass(frozen=True)
class Agreement:
    """PEs of one group that have made as many calls of a library must have one hash of those calls."""

    groups: np.ndarray  # -1 where a PE takes no part
    count: Register
    hash: Register
    calls: dict[int, list[Source]]  # by the number of a kernel


@dataclass
class Program:
    kernels: list[Kernel]
    placement: np.ndarray  # an index into `kernels`, or NONE where only the router works
    routings: list[Routing]
    terms: Terms
    channels: list[Channel] = field(default_factory=list)
    streams: dict[int, Source] = field(default_factory=dict)  # the host's colors
    agreements: list[Agreement] = field(default_factory=list)
    most_instructions: int = MAX_INSTRUCTIONS
    is_raw: bool = False  # as an image is. Its routes need not lead anywhere
