"""What the parts of the translation know of one another."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from wsesim.backend.builder import Builder
from wsesim.backend.ir import Label, Procedure
from wsesim.errors import Source
from wsesim.frontends.python.dsl.kernel import Task
from wsesim.frontends.python.dsl.rules import History
from wsesim.frontends.python.translate.fingerprint import Readings
from wsesim.frontends.python.translate.resources import Resources
from wsesim.frontends.python.translate.scalars import Scalars
from wsesim.frontends.python.translate.shapes import Shapes
from wsesim.frontends.python.translate.slices import Slices
from wsesim.frontends.python.translate.vectors.lowering import Lowering


class Unit(Resources):
    """The kernel or the vertex that a function is compiled as a part of."""

    intrinsics: Mapping[Any, Callable[..., Any]]  # each takes the scope, and the call's arguments
    library_calls: dict[History, list[Source]]
    readings: Readings

    @abstractmethod
    def resolve(self, place: Any) -> Any:
        """What a name or an attribute stands for here."""

    @abstractmethod
    def helper(self, function: FunctionType, arguments: dict[str, Any], caller: Source) -> Procedure:
        """The copy of a function for these constant arguments. Scalars among them become its parameters."""

    @abstractmethod
    def check_call(self, scope: Scope, function: FunctionType, arguments: dict[str, Any]) -> bool:
        """Emit the rules that a call brings with it. Returns whether the function is just a rule."""

    def continuation(self, target: Task, user: Procedure) -> Procedure:
        """The procedure that activates a task, or makes the transition to a state."""
        self._refuse()

    def state_number(self, state: Task) -> int:
        self._refuse()


class Scope(ABC):
    """A function that is being compiled."""

    def __init__(self, unit: Unit, builder: Builder, function: FunctionType) -> None:
        self.unit, self.builder, self.function = unit, builder, function
        self.scalars = Scalars(builder)
        self.slices = Slices(self.scalars, unit)
        self.shapes = Shapes(self.scalars, self.slices)
        self.vectors = Lowering(self.scalars, self.slices, self.shapes, unit)
        self.names: dict[str, Any] = {}

    @abstractmethod
    def evaluate(self, node: ast.expr) -> Any: ...

    @abstractmethod
    def branch(self, node: ast.expr, label: Label, when: bool) -> bool | None:
        """Go to `label` if the condition is `when`. If it is a constant, emit no branch and return it."""

    @abstractmethod
    def binary(self, operator: type, a: Any, b: Any) -> Any: ...

    @abstractmethod
    def as_type(self, value: Any, type: Any) -> Any:
        """A value that is about to be stored as `type`. A task or a state becomes a continuation."""
