"""What a builtin may ask of the evaluator, beyond what operators do."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from wsesim.frontends.csl.device.build import Build, Module
from wsesim.frontends.csl.device.rectangle import Group, Rectangle
from wsesim.frontends.csl.device.tile import Tile
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language.context import Context, Phase
from wsesim.frontends.csl.language.types import Type
from wsesim.frontends.csl.language.values import Place, Value, Variable
from wsesim.frontends.csl.syntax.tree import Node


@dataclass
class Job:
    """Evaluating the layout, or compiling one kernel."""

    build: Build
    root: str  # the program's first file
    tile: Tile | None = None
    group: Group | None = None  # the PEs that are to run it
    modules: list[Module] = field(default_factory=list)  # each after those that it imports
    depth: int = 0  # of calls and imports
    scratch: Tile | None = None  # takes the code of an expression of which only the type is wanted


class Scope(Context):
    job: Job
    module: Module

    @property
    def build(self) -> Build:
        return self.job.build

    @property
    def unit(self) -> Tile:
        if (tile := self.job.scratch or self.job.tile) is None:
            raise CslError("this belongs in a PE's code, and the layout runs it", "move it to the PE's file")
        return tile

    @property
    def rectangle(self) -> Rectangle:
        if self.build.rectangle is None:
            raise CslError("the rectangle has no size yet", "call @set_rectangle first, in the layout block")
        return self.build.rectangle

    def find(self, name: str) -> str:
        """The path of a file or a <library> that this module names."""
        return self.build.find(name, self.module.file.path, self.job.root)

    def only_in(self, *phases: Phase) -> None:
        if self.phase not in phases or (self.phase is Phase.RUN and self.is_comptime):
            where = "a comptime expression" if self.phase in phases else self.phase.value
            raise CslError(f"this belongs in {phases[0].value}, and it is in {where}", "move it")

    @abstractmethod
    def member(self, module: Module, name: str) -> Variable: ...

    @abstractmethod
    def instantiate(self, path: str, parameters: Mapping[str, Value]) -> Module: ...

    @abstractmethod
    def type_without_effects(self, node: Node) -> Type: ...

    @abstractmethod
    def pointer_to(self, place: Place) -> Value: ...

    @abstractmethod
    def inline(self, function: Value, arguments: list[Value]) -> Value:
        """Expand a call in place."""
