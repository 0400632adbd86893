"""Compiling the rules of libraries, which `dsl/rules.py` describes, into the lines that call them."""

from __future__ import annotations

import ast
import inspect
import zlib
from contextlib import AbstractContextManager, nullcontext
from types import FunctionType
from typing import Any

from wsesim.backend.ir import Scalar
from wsesim.backend.sram import addresses_of
from wsesim.backend.types import I32
from wsesim.frontends.python.dsl.rules import GUARDS, RULES, History, Witness
from wsesim.frontends.python.translate.messages import emit_assert
from wsesim.frontends.python.translate.scope import Scope
from wsesim.frontends.python.translate.slices import as_operand, as_slice
from wsesim.frontends.python.translate.statements import Statements
from wsesim.frontends.python.translate.syntax import definition
from wsesim.frontends.python.translate.values import Slice


def check_call(scope: Scope, function: FunctionType, arguments: dict[str, Any]) -> bool:
    """Emit the rules that this call brings with it. Returns whether the function is just a rule."""
    is_rule = function in RULES
    guards = () if scope.builder.source.is_in_library else GUARDS.get(function, ())
    offered = {"method": zlib.crc32(function.__name__.encode()) >> 2} | arguments
    for rule in [function] if is_rule else guards:
        assert isinstance(rule, FunctionType)
        parameters = inspect.signature(rule).parameters
        own = {name: offered.get(name, parameter.default) for name, parameter in parameters.items()}
        with scope.builder.free():
            _Rule(scope.unit, scope.builder, rule).inline(own)
    return is_rule


class _Rule(Statements):
    def inline(self, arguments: dict[str, Any]) -> None:
        self.names, self.assigned = arguments, set(arguments)
        self._block(definition(self.function).body)

    def at(self, node: ast.stmt | ast.expr) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # the line stays the caller's

    def read(self, place: Any) -> Any:
        if not isinstance(place, Witness):
            return super().read(place)
        return Scalar(place.register, I32)

    def _store(self, target: ast.expr, place: Any, is_element: bool, value: Any) -> None:
        if isinstance(place, History):
            self.unit.library_calls.setdefault(place, []).append(self.builder.source)
        self.scalars.assign(self.read(place), value)

    def _statement(self, node: ast.stmt) -> None:
        if isinstance(node, ast.Assert):
            emit_assert(self, node, is_rule=True)
        else:
            super()._statement(node)

    def _attribute(self, owner: Any, name: str) -> Any:
        if name == "is_set":
            return not isinstance(owner, Scalar) or Scalar(owner.register, I32)
        if name not in ("address", "stride", "kind"):
            return super()._attribute(owner, name)
        if not isinstance(part := as_operand(owner), Slice) or name != "kind":
            part = as_slice(owner, "what a library works on")
        if name == "address":  # in elements
            array = self.slices.first(part).storage
            first = addresses_of(self.unit.all_storage())[array] // part.type.bytes if array else 0
            return self.scalars.index_arithmetic(ast.Add, part.start, first)
        return part.stride if name == "stride" else int(part.type.code)
