"""A compiled program: the stages that the tiles go through, and the loops and branches around them."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from wsesim.backend.link import Linked
from wsesim.errors import Source
from wsesim.ipu.codelets import Codelet
from wsesim.ipu.memory import Memory
from wsesim.ipu.tensors import Tensor


def _empty() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Element:
    tensor: Tensor
    index: int


@dataclass(eq=False)
class Compute:
    name: str
    source: Source
    tiles: np.ndarray
    firsts: np.ndarray  # where each tile's vertices start in `instances`, and where the last one's end
    instances: np.ndarray
    bindings: np.ndarray
    is_stochastic: bool


@dataclass(frozen=True)
class MovingRows:
    """How far a copy's remote side moves for each unit of `row`, and how many units it can."""

    row: Element
    buffer: Tensor
    is_source: bool
    last: int


@dataclass(eq=False)
class Exchange:
    """A barrier and messages, and then whatever a tile copies within itself."""

    name: str
    source: Source
    transfers: np.ndarray
    rows: MovingRows | None = None
    # `schedule_exchange` fills in the rest.
    copiers: np.ndarray = field(default_factory=_empty)  # the tiles that copy within themselves
    copy_cycles: np.ndarray = field(default_factory=_empty)
    members: np.ndarray = field(default_factory=_empty)  # the tiles that wait at its barriers
    barriers: np.ndarray = field(default_factory=_empty)  # where each barrier starts among the members
    sync_cycles: int = 0
    cycles: np.ndarray = field(default_factory=_empty)  # of each member, after that
    bytes: int = 0  # that tiles receive from others, or that remote buffers do


@dataclass(eq=False)
class Stamp:
    name: str
    source: Source
    tensor: Tensor
    elements: np.ndarray
    tiles: np.ndarray  # of each


@dataclass(eq=False)
class Loop:
    count: int
    body: Plan
    depth: int  # of loops and branches, counting this one


@dataclass(eq=False)
class Branch:
    """Every tile needs the condition, so each test of it is an exchange."""

    condition: Element
    broadcast: Exchange
    then: Plan
    otherwise: Plan
    repeats: bool
    depth: int


Stage = Compute | Exchange | Stamp
Plan = list[Stage | Loop | Branch]


@dataclass(frozen=True)
class Executable:
    programs: dict[str, Plan]
    codelets: list[Codelet]
    linked: Linked
    memory: Memory
    tiles: np.ndarray  # those in use
    graph_bytes: int  # that the tensors take on the host
    host_bytes: int  # with the temporaries
