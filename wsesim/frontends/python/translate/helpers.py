"""The procedures of one piece of code, with a copy of each helper for each choice of its constants."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from types import FunctionType
from typing import Any

from wsesim.backend.budget import Budget
from wsesim.backend.builder import Builder, local
from wsesim.backend.ir import Procedure, Scalar
from wsesim.errors import CompileError, Source
from wsesim.frontends.python.translate.calls import map_scalars
from wsesim.frontends.python.translate.overwrites import Overwrites
from wsesim.frontends.python.translate.resources import Findings
from wsesim.frontends.python.translate.rules import check_call
from wsesim.frontends.python.translate.scope import Scope, Unit
from wsesim.frontends.python.translate.statements import Statements
from wsesim.frontends.python.translate.syntax import source_of
from wsesim.frontends.python.translate.values import FifoPart, Slice, Stream
from wsesim.machine import Machine

MAX_CALL_DEPTH = 24
MAX_PROCEDURES = 4096


class Helpers(Unit):
    """What a mesh's kernels and an IPU's vertices have in common."""

    def __init__(self, machine: Machine, budget: Budget) -> None:
        self.machine, self._budget = machine, budget
        self.procedures: list[Procedure] = []
        self.library_calls, self.readings = {}, []
        self.findings, self.overwrites = Findings(), Overwrites()
        self._helpers: dict[Hashable, Procedure] = {}
        self._kept: list[Any] = []  # so that no id in a key of _helpers is reused
        self._unfinished: list[Procedure] = []  # each is called by the one before

    def new_procedure(self, name: str, source: Source, **kinds: Any) -> Builder:
        if len(self.procedures) >= MAX_PROCEDURES:
            fix = "annotate helpers' parameters with types, so that one copy serves all calls"
            raise CompileError(f"the kernel has over {MAX_PROCEDURES} functions", fix)
        self.procedures.append(Procedure(name, source, **kinds))
        return Builder(self.procedures[-1], self._budget)

    def check_call(self, scope: Scope, function: FunctionType, arguments: dict[str, Any]) -> bool:
        return check_call(scope, function, arguments)

    def helper(self, function: FunctionType, arguments: dict[str, Any], caller: Source) -> Procedure:
        key = (function, *map(identity, arguments.values()))
        if key in self._helpers:
            if self._helpers[key] in self._unfinished:
                raise CompileError(f"{function.__name__} calls itself", "PE code has no stack: use a loop")
            return self._helpers[key]
        if len(self._unfinished) >= MAX_CALL_DEPTH:
            raise CompileError(
                f"calls nest more than {MAX_CALL_DEPTH} deep", "PE code has no stack: use a loop"
            )
        builder = self.new_procedure(function.__name__, source_of(function))
        procedure = self._helpers[key] = builder.procedure
        self._kept.append(arguments)

        def parameter(argument: Scalar) -> Scalar:
            procedure.parameters.append(local(argument.type))
            return replace(procedure.parameters[-1], constant=argument.constant)

        self._unfinished.append(procedure)
        try:
            names = {name: map_scalars(value, parameter) for name, value in arguments.items()}
            Statements(self, builder, function).compile(names)
        except CompileError as error:
            if error.source and error.source.is_in_library:
                error.source = caller
            elif error.source and error.source.file != caller.file:
                error.details.append(caller.quote("called from "))
            raise
        self._unfinished.pop()
        return procedure


def identity(value: Any) -> Hashable:
    """Equal for two arguments if one copy of a helper serves both."""
    if type(value) in (tuple, list):
        return type(value), *map(identity, value)
    if isinstance(value, Scalar):
        return value, identity(value.constant)
    if isinstance(value, Slice | Stream | FifoPart):
        return type(value).__name__, *map(identity, vars(value).values())
    if isinstance(value, int | float | str):  # repr tells 0.0 from -0.0, and makes NaNs equal
        return type(value).__name__, repr(value) if isinstance(value, float) else value
    return id(value)
