"""Assignments of PE code, to local names, variables, descriptors and vectors."""

from __future__ import annotations

import ast
from types import FunctionType
from typing import Any

import numpy as np

from wsesim.backend.builder import Builder, local
from wsesim.backend.ir import Scalar
from wsesim.backend.types import ScalarType
from wsesim.errors import CompileError
from wsesim.frontends.python.dsl.kernel import Task
from wsesim.frontends.python.dsl.storage import Array, Descriptor, Variable
from wsesim.frontends.python.dsl.types import BOOL
from wsesim.frontends.python.translate.calls import map_scalars
from wsesim.frontends.python.translate.expressions import Expressions
from wsesim.frontends.python.translate.known_locals import as_constant, with_constant
from wsesim.frontends.python.translate.scalars import type_of
from wsesim.frontends.python.translate.scope import Unit
from wsesim.frontends.python.translate.shapes import axes_of
from wsesim.frontends.python.translate.slices import as_operand
from wsesim.frontends.python.translate.syntax import assigned_in
from wsesim.frontends.python.translate.values import (
    FifoPart,
    Formula,
    RandomVector,
    Slice,
    Stream,
    describe,
    is_bool,
    is_integer,
    is_number,
    is_vector,
)
from wsesim.frontends.python.translate.vectors.operations import Threading


class Assignments(Expressions):
    """A local name is either a variable, which has a register, or fixed to something at compile time."""

    def __init__(self, unit: Unit, builder: Builder, function: FunctionType) -> None:
        super().__init__(unit, builder, function)
        self._variables: dict[str, Scalar] = {}
        self._fixed: set[str] = set()  # names bound outside the current branch or loop
        self._flags: set[Scalar] = set()  # variables that have 16 bits only because they began as a bool

    def _is_variable(self, name: str) -> bool:
        return name in self._variables and self.names.get(name) is self._variables[name]

    def _copy(self, value: Scalar) -> Scalar:
        """Keep a value as it is now. A temporary would not do: its first use may take it over."""
        with self.builder.free():
            return with_constant(self.scalars.move(local(value.type), value), value.constant)

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._assign_name(target.id, value)
        elif isinstance(target, ast.Tuple | ast.List):
            if isinstance(part := as_operand(value), Slice):
                value = self._unpacked(part, len(target.elts))
            if not isinstance(value, tuple | list) or len(value) != len(target.elts):
                raise CompileError(
                    f"{describe(value)} does not unpack into {len(target.elts)} names", "match the two"
                )
            items = list(map(self.read, value))
            has_names = any(isinstance(each, ast.Name | ast.Tuple) for each in target.elts)
            if all(map(_is_whole_array, items)) and not has_names:
                self._assign_arrays(target.elts, items)
                return
            for each, item in zip(target.elts, items, strict=True):
                self._assign(each, item)
        else:
            self._store(target, *self._place(target), value)

    def _unpacked(self, part: Slice, count: int) -> list[Any]:
        """The rows of a matrix, or the values of a vector."""
        length = axes_of(part)[0][0]
        rule = [f"{describe(part)} with a length of ", length, f" does not unpack into {count} names"]
        self.scalars.require(ast.Eq, length, count, rule, "match the two")
        found = (self.shapes.index(part, number) for number in range(count))
        return [self._copy(self.slices.load(item)) if is_element else item for item, is_element in found]

    def _assign_arrays(self, targets: list[ast.expr], arrays: list[Any]) -> None:
        """Whole arrays go to other arrays only in a swap."""
        places = [self._place(target) for target in targets]
        if places and all(isinstance(place, Array) for place, _ in places):
            self.slices.swap([place for place, _ in places], arrays)
            return
        for target, (place, is_element), array in zip(targets, places, arrays, strict=True):
            self._store(target, place, is_element, array)

    def _place(self, target: ast.expr) -> tuple[Any, bool]:
        """What an assignment writes to, and whether that is a single element of an array."""
        return self.subscript(target) if isinstance(target, ast.Subscript) else (self.locate(target), False)

    def _store(self, target: ast.expr, place: Any, is_element: bool, value: Any) -> None:
        if is_element:
            self.slices.store(place, value)
        elif isinstance(place, Variable):
            self.scalars.store(self.slices.variable(place), self.as_type(value, place.type))
        elif isinstance(place, Descriptor):
            self.slices.rebind(place, value)
        elif not is_vector(self.unit.resolve(place)):
            rule = f"{ast.unparse(target)} is a constant, and cannot change"
            raise CompileError(rule, self.unit.how_to_declare)
        elif isinstance(target, ast.Subscript) and isinstance(place, Slice | Stream | FifoPart):
            self.vectors.issue(place, value, Threading(self.unit.main_priority))
        else:
            raise CompileError(
                f"{ast.unparse(target)} cannot be replaced", f"write {ast.unparse(target)}[:] = ..."
            )

    def _update(self, node: ast.AugAssign) -> None:
        place, is_element = self._place(node.target)
        old = self.slices.load(place) if is_element else self.read(place)
        if isinstance(old, list | set | dict | np.ndarray):
            name = ast.unparse(node.target)
            fix = f"make a new one, as in {name} = {name} + other; data that changes belongs in an array()"
            raise CompileError(f"{name} is a constant, and cannot be changed in place", fix)
        new = self.binary(type(node.op), old, self.evaluate(node.value))
        if is_vector(old):
            self.vectors.issue(old, new, Threading(self.unit.main_priority))
        elif isinstance(node.target, ast.Name):
            self._assign_name(node.target.id, new)
        else:
            self._store(node.target, place, is_element, new)

    def _assign_name(self, name: str, value: Any, declared: ScalarType | None = None) -> None:
        is_continuation = isinstance(value, Task) and self._is_variable(name)
        if not declared and name not in self._variables and _fits_no_type(value):
            self._bind(name, value)
        elif declared or is_number(value) or isinstance(value, Scalar) or is_continuation:
            self._assign_variable(name, value, declared)
        elif isinstance(value, Formula | RandomVector):
            fix = "assign it to a slice: out[:] = ..."
            raise CompileError("a vector operation needs a place for its result", fix)
        else:
            self._bind(name, map_scalars(value, self._copy))

    def _assign_variable(self, name: str, value: Any, declared: ScalarType | None) -> None:
        known = self._variables.get(name)
        type = declared or (known.type if known else type_of(value))
        if known and known.type != type:
            raise CompileError(f"{name} already has the type {known.type}", "use another name")
        if known and isinstance(value, Scalar) and value.type.is_float and not type.is_float:
            fix = f"begin it as a float, as in {name} = 0.0, or convert the value with {type}(...)"
            raise CompileError(f"{name} has the type {type}, and this gives it {value.type}", fix)
        variable = self._variables[name] = known or local(type)
        if not (known or declared):  # the program has not named the type
            self.scalars.forget_choice(value)
            if is_bool(value):
                self._flags.add(variable)
        self.scalars.assign(variable, self.as_type(value, type), is_exact=variable in self._flags)
        self._bind(name, variable)
        if type is not BOOL:
            self.constants[name] = with_constant(variable, as_constant(value)).constant

    def _bind(self, name: str, value: Any) -> None:
        if name in self._fixed and self.names[name] is not value:
            fix = "annotate it with a type (a state's is Continuation), use a descriptor, or use another name"
            raise CompileError(
                f"{name} is fixed at compile time, and cannot change in a branch or a loop", fix
            )
        self.names[name] = value
        self.assigned.add(name)
        self.constants.pop(name, None)

    def _forget_constants(self, node: ast.stmt) -> None:
        """The variables that a statement may assign are no longer known to hold their constants."""
        if self.constants:  # or else the walk through the statement is spared
            for name in assigned_in(node):
                self.constants.pop(name, None)


def _fits_no_type(value: Any) -> bool:
    """Such a constant can still go into other constants."""
    return is_integer(value) and not -(1 << 31) <= value < 1 << 32


def _is_whole_array(value: Any) -> bool:
    return isinstance(value, Array) or (isinstance(value, Slice) and value.holder is not None)
