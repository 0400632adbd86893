"""Operators, conditions, structs and arrays, and the expressions that spell types."""

from __future__ import annotations

from collections.abc import Callable
from operator import mul
from typing import Any

import numpy as np

from wsesim.backend import ir
from wsesim.backend.ir import Charge, Label
from wsesim.errors import CompileError
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.evaluator.places import Places
from wsesim.frontends.csl.language import memory, operators, types, varying
from wsesim.frontends.csl.language.coercion import mismatch
from wsesim.frontends.csl.language.types import Array, Enum, Integer, Pointer, Signature, Struct, Type, Union
from wsesim.frontends.csl.language.values import BOOLS, Value, constant_variable, struct_of, tuple_of
from wsesim.frontends.csl.syntax.tokens import Token
from wsesim.frontends.csl.syntax.tree import Node, Parameter
from wsesim.image.isa import Order

_SOME_LENGTH = 5  # for trying the indices of a tensor access whose length depends on the run
_LITERALS = {int: types.INT, float: types.FLOAT, bytes: types.STRING}


class Expressions(Places):
    # Operators

    def _literal(self, node: Node, hint: Type | None, data: Any) -> Value:
        return Value(_LITERALS[type(data)], data)

    def _address(self, node: Node, hint: Type | None, sign: str, operand: Node) -> Value:
        return self.pointer_to(self.place(operand))

    def _unary(self, node: Node, hint: Type | None, sign: str, operand: Node) -> Value:
        return operators.unary(self, sign, self.evaluate(operand, hint))

    def _binary(self, node: Node, hint: Type | None, first: Node, links: list[tuple[Token, Node]]) -> Value:
        value = self.evaluate(first, hint)
        for sign, operand in links:
            try:
                value = self._operated(hint, value, sign.kind, operand)
            except CompileError as error:
                error.source = error.source or sign.source
                raise
        return value

    def _operated(self, hint: Type | None, a: Value, sign: str, operand: Node) -> Value:
        if sign not in ("<<", ">>"):
            b = self.evaluate(operand, hint if a.type.is_comptime_only else a.type)
            return operators.binary(self, sign, a, b)
        count = self.evaluate(operand, types.U16)
        if a.type is types.INT and isinstance(hint, Integer) and not count.is_known:
            a = self.coerce(a, hint)
        return operators.binary(self, sign, a, count)

    def _logic(self, node: Node, hint: Type | None, *_: Any) -> Value:
        is_false = Label()
        outcome = self.branch(node, is_false, False)
        return operators.as_bool(self.code, is_false) if outcome is None else BOOLS[outcome]

    def branch(self, node: Node, label: Label, when: bool) -> bool | None:
        """Go to the label if a condition is `when`. If it is known, emit no branch and return it."""
        if node.kind != "logic":
            value = self.typed(node, types.BOOL)
            if not value.is_known:
                self.code.emit(ir.Branch(~Order.EQUAL if when else Order.EQUAL, value.data, 0, label))
            return bool(value.data) if value.is_known else None
        sign, first, *rest = node.parts
        if sign == "!":
            outcome = self.branch(first, label, not when)
            return outcome if outcome is None else not outcome
        if sign in ("and", "or"):
            return self._connect(sign == "or", [first, *rest], label, when)
        a = self.evaluate(first)
        b = self.evaluate(rest[0], a.type)
        try:
            return operators.compare(self, sign, a, b, label, when)
        except CompileError as error:
            error.source = error.source or node.source
            raise

    def _connect(self, decisive: bool, operands: list[Node], label: Label, when: bool) -> bool | None:
        """An operand counts only if none before it is `decisive`."""
        skip, is_known = Label(), True
        for operand in operands[:-1]:
            outcome = self.branch(operand, label if when == decisive else skip, decisive)
            if outcome == decisive:
                break
            is_known &= outcome is not None
        else:
            outcome = self.branch(operands[-1], label, when)
        if is_known:
            return outcome
        if outcome == when:
            self.code.emit(ir.Jump(label, charge=Charge.FREE))
        self.code.place(skip)
        return None

    # Aggregates

    def _compound(
        self, node: Node, hint: Type | None, spelled: Node | None, items: list[tuple[str | None, Node]]
    ) -> Value:
        type = self.type_of(spelled) if spelled else None
        names = [name for name, _ in items if name]
        if names and (len(set(names)) < len(items) or isinstance(type, Array)):
            raise CslError("these fields have no names that set each apart", "name each once, or name none")
        if isinstance(type, Array):
            if len(items) != type.length:
                raise CslError(
                    f"{type} has {type.length} elements, and this gives {len(items)}", "match them"
                )
            return Value(type, [self._kept(self.typed(item, type.element)) for _, item in items])
        hints = (type or hint or types.VOID).parts
        keys = [name or place for place, (name, _) in enumerate(items)]
        fields = {
            key: self._kept(self.evaluate(item, hints.get(key)))
            for key, (_, item) in zip(keys, items, strict=True)
        }
        if isinstance(type, Union) and not (len(fields) == 1 and fields.keys() <= type.parts.keys()):
            raise CslError(f"this does not give one field of {type}", "give exactly one")
        if type and type.name == "struct" and (wrong := fields.keys() ^ type.parts.keys()):
            key = min(map(str, wrong))
            rule = f"the field {key} is missing" if key in type.parts else f"{type} has no field {key}"
            raise CslError(rule, "match the type's fields")
        return self.coerce(struct_of(fields), type) if type else struct_of(fields)

    def _kept(self, value: Value) -> Value:
        """So that assigning the aggregate to what it was made from reads nothing that is half written."""
        return memory.copied(self.code, value) if value.type.is_bulky and not value.is_known else value

    def _tensor_access(
        self,
        node: Node,
        hint: Type | None,
        names: list[str],
        lengths: list[Node],
        base: Node,
        indices: list[Node],
    ) -> Value:
        """The struct that it stands for. Its strides go from the innermost out."""
        array = self.place(base)
        pointer = self.read(array) if isinstance(array.type, Pointer) else self.pointer_to(array)
        assert isinstance(pointer.type, Pointer)
        dimensions = getattr(pointer.type.target, "dimensions", (0,) * pointer.type.is_many)
        if len(indices) != len(dimensions):
            raise CslError(
                f"{array.type} does not take {len(indices)} indices", "give one for each dimension"
            )

        def position(point: list[int]) -> Value:
            """Of the element that the variables lead to, if they have these values."""
            outer, self.names = self.names, dict(self.names)
            for name, number in zip(names, point, strict=True):
                self.names[name] = constant_variable(name, Value(types.INT, number), node.source)
            total = Value(types.INT, 0)
            for index, length in zip(indices, dimensions, strict=True):
                total = varying.arithmetic("*", total, Value(types.INT, length))
                total = varying.arithmetic("+", total, self.known(index, types.INT))
            self.names = outer
            return total

        extents = [self.evaluate(length, types.U16) for length in lengths]
        outer = _SOME_LENGTH
        if extents[0].is_known:
            outer = int(np.max(varying.numbers_of(self.coerce(extents[0], types.INT))))
        inner = [self.constant(extent, types.U16, "an inner length") for extent in extents[1:]]
        offset = position([0] * len(names))

        def distance(point: list[int]) -> int:
            return varying.arithmetic("-", position(point), offset).data

        stride = tuple_of(Value(types.INT, each) for each in _strides(distance, [outer, *inner]))
        fields = {"base_address": pointer, "offset": offset, "stride": stride, "extent": tuple_of(extents)}
        return struct_of(fields)

    # Types

    def _pointer_type(
        self, node: Node, hint: Type | None, target: Node, is_many: bool, is_const: bool
    ) -> Value:
        return Value(types.TYPE, Pointer(self.type_of(target), is_many, is_const))

    def _array_type(self, node: Node, hint: Type | None, lengths: list[Node], element: Node) -> Value:
        dimensions = tuple(self.known(length, types.INT).data for length in lengths)
        if not lengths or min(dimensions) < 0:
            raise CslError("an array needs a length of 0 or more", "check its dimensions")
        type = Array(dimensions, self.type_of(element))
        if isinstance(type.element, Array):
            raise CslError("an array's elements cannot be arrays", "write [rows, columns]T")
        return Value(types.TYPE, type)

    def _function_type(
        self, node: Node, hint: Type | None, parameters: list[Parameter], result: Node
    ) -> Value:
        if any(each.type is None for each in parameters):
            return Value(types.TYPE, types.GENERIC)
        taken = tuple(self.type_of(each.type) for each in parameters if each.type)
        return Value(types.TYPE, Signature(taken, self.type_of(result)))

    def _struct_type(
        self, node: Node, hint: Type | None, fields: list[tuple[str, Node]], is_union: bool, is_packed: bool
    ) -> Value:
        if len(dict(fields)) < len(fields):
            raise CslError("a struct has two fields of one name", "rename one")
        typed = tuple((name, self.type_of(each)) for name, each in fields)
        if is_union:
            return Value(types.TYPE, Union("union", typed, node, is_packed))
        return Value(types.TYPE, Struct("struct", typed, node, is_packed))

    def _enum_type(
        self, node: Node, hint: Type | None, spelled: Node | None, members: list[tuple[str, Node | None]]
    ) -> Value:
        base = self.type_of(spelled) if spelled else types.U16
        if not isinstance(base, Integer):
            raise mismatch(base, "an integer type such as u16")
        given = {name: self.known(value, base).data for name, value in members if value}
        taken = set(given.values())
        if len(taken) < len(given) or len(dict(members)) < len(members):
            raise CslError("two members of an enum have one name or one value", "set them apart")
        free = (number for number in range(2 * len(members)) if number not in taken)
        numbered = tuple((name, given[name] if name in given else next(free)) for name, _ in members)
        if any(number > base.highest for _, number in numbered):
            raise CslError(f"the members of this enum do not fit in {base}", "use a wider type")
        self.build.count(len(members))
        return Value(types.TYPE, Enum("enum", base, numbered, node))


def _strides(distance: Callable[[list[int]], int], lengths: list[int]) -> list[int]:
    """Of a walk, given how far each point is from the first. Each starts where those within it have ended."""
    axes = range(len(lengths))
    steps = [distance([int(axis == other) for other in axes]) for axis in axes]
    last = [max(length - 1, 0) for length in lengths]
    for point in (last, [min(number, 2) for number in last]):
        if distance(point) != sum(map(mul, point, steps)):
            rule = "the indices of a tensor access must be affine"
            raise CslError(rule, "use sums of multiples of its variables")
    strides, reach = [], 0
    for axis in reversed(axes):
        strides.append(steps[axis] - reach)
        reach += steps[axis] * (lengths[axis] - 1)
    return strides
