"""Compute sets, and the steps of a program. A list of steps runs them in order."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from wsesim.errors import Source, quoted
from wsesim.frontends.python.dsl.arguments import flag, label, refusal
from wsesim.frontends.python.dsl.copying import own_attributes
from wsesim.ipu.tensors import Tensor, View, whole_numbers
from wsesim.ipu.vertex import Vertex


@dataclass(frozen=True)
class Batch:
    """One call of `ComputeSet.add`."""

    vertex: Vertex  # a copy, which holds the attributes of its class too
    tiles: np.ndarray | None
    connections: dict[str, Any]
    source: Source

    def __post_init__(self) -> None:
        own_attributes(self.vertex, Vertex)
        own_attributes(self, Vertex)


class ComputeSet:
    """Vertices that run side by side. With `stochastic_rounding` they round to f16 at random."""

    def __init__(self, name: str, stochastic_rounding: bool = False) -> None:
        self.name = label(name, "a compute set's name")
        self._is_stochastic = flag(stochastic_rounding, "stochastic_rounding")
        self._batches: list[Batch] = []

    def add(self, vertex: Vertex, tiles: ArrayLike | None = None, /, **connections: Any) -> Self:
        """Add a vertex for each piece of the views. A single piece, number or tile serves them all.

        Without `tiles`, each runs where the first field that it writes begins.
        """
        if not isinstance(vertex, Vertex):
            raise refusal(f"{quoted(vertex)} is not a vertex", "pass an instance of a subclass of Vertex")
        if tiles is None and not hasattr(vertex, "tiles"):
            tiles = connections.pop("tiles", None)
        places = None if tiles is None else whole_numbers(tiles, "tiles")
        members = {name: v for cls in reversed(type(vertex).__mro__) for name, v in vars(cls).items()}
        inherited = {n: v for n, v in members.items() if not n.startswith("__") and not hasattr(v, "__get__")}
        twin = copy.copy(vertex)
        object.__setattr__(twin, "__dict__", inherited | vars(vertex))  # it may be a frozen dataclass
        self._batches.append(Batch(twin, places, connections, Source.of_caller()))
        return self


@dataclass(eq=False)
class Step:
    _source: Source = field(init=False, repr=False)

    def __new__(cls, *_: Any, **__: Any) -> Self:
        step = super().__new__(cls)
        step._source = Source.of_caller()  # from __post_init__, the caller would be the generated __init__
        return step

    def __post_init__(self) -> None:
        own_attributes(self, Step)


Steps = Step | Sequence["Steps"]


@dataclass(eq=False)
class Execute(Step):
    """Run a compute set, with the exchanges that bring its vertices their fields and take them back."""

    compute_set: ComputeSet


@dataclass(eq=False)
class Copy(Step):
    """Copy elements in order. The one integer in `row` moves a remote buffer's side on by so many rows."""

    source: Tensor | View
    destination: Tensor | View
    row: Tensor | View | None = None
    name: str = ""


@dataclass(eq=False)
class Repeat(Step):
    count: int
    body: Steps


@dataclass(eq=False)
class While(Step):
    """Repeat for as long as the one integer in `condition` is not 0."""

    condition: Tensor | View
    body: Steps


@dataclass(eq=False)
class If(Step):
    """Run `then` if the one integer in `condition` is not 0, and otherwise `otherwise`."""

    condition: Tensor | View
    then: Steps
    otherwise: Steps = ()


@dataclass(eq=False)
class Timestamp(Step):
    """Store in each u32 of `destination` the low 32 bits of its own tile's cycle counter."""

    destination: Tensor | View
