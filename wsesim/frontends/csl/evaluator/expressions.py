"""Expressions that stand for a value or a place, and the ones that spell types."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from operator import mul
from typing import Any, Literal

import numpy as np

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.ir import Charge, Label
from wsesim.errors import CompileError, Source
from wsesim.frontends.csl.device import configuration
from wsesim.frontends.csl.device.build import Module
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.errors import CslError, spelling_fix
from wsesim.frontends.csl.language import constants, memory, operators, types, varying
from wsesim.frontends.csl.language.coercion import mismatch
from wsesim.frontends.csl.language.context import NOT_KNOWN, Phase
from wsesim.frontends.csl.language.types import Array, Enum, Integer, Pointer, Signature, Struct, Type, Union
from wsesim.frontends.csl.language.values import (
    BOOLS,
    PREDEFINED,
    Place,
    Value,
    Variable,
    place_of,
    struct_of,
)
from wsesim.frontends.csl.syntax.tokens import Token
from wsesim.frontends.csl.syntax.tree import Node, Parameter
from wsesim.image.isa import Bound, Op, Order

ELEMENTS_A_STEP = 16  # that are made or copied at once

Use = Literal["read", "write", "address"]  # of a place

_INTEGER = re.compile(r"[iu](0|[1-9][0-9]{0,8})")
_SOME_LENGTH = 5  # for trying the indices of a tensor access whose length depends on the run
_PLACES = {"name", "field", "index", "target"}
_LITERALS = {int: types.INT, float: types.FLOAT, bytes: types.STRING}
_PREDEFINED = {
    name: Variable(name, v.type, Source("", 0), v, is_const=True) for name, v in PREDEFINED.items()
}


class Expressions(Scope):
    names: dict[str, Variable]  # the local ones
    exits: dict[tuple[str, str], Any]  # that the code at hand may leave by
    branching: int  # how many run-time branches and loops enclose the code at hand

    @abstractmethod
    def member(self, module: Module, name: str) -> Variable: ...

    def evaluate(self, node: Node, hint: Type | None = None, may_leave: bool = False) -> Value:
        """Only if it `may_leave` can the value be `UNREACHED`."""
        try:
            if node.kind in _PLACES:
                return self.read(self.place(node, "read"))
            self.job.build.count(1)
            value = getattr(self, f"_{node.kind}")(node, hint, *node.parts)
            if value.type is types.NEVER and not may_leave:
                raise CslError("a value is needed here, and this always leaves", "make it a statement")
            return value
        except CompileError as error:
            error.source = error.source or node.source
            raise
        except RecursionError:
            raise CslError(
                "expressions, types and calls are nested too deep", "split them up", node.source
            ) from None

    def known(self, node: Node, type: Type | None = None, may_leave: bool = False) -> Value:
        outer = self.is_comptime, self._code, self.exits
        if not (self.is_comptime or may_leave):
            self.exits = {}
        self.is_comptime, self._code = True, None
        try:
            value = self.evaluate(node, type)
            if not value.is_known:
                raise CslError(
                    "this must be known at compile time, and it depends on the run", NOT_KNOWN, node.source
                )
        finally:
            self.is_comptime, self._code, self.exits = outer
        return self.converted(node, value, type) if type else value

    def typed(self, node: Node, type: Type) -> Value:
        return self.converted(node, self.evaluate(node, type), type)

    def coerce(self, value: Value, type: Type) -> Value:
        if (result := super().coerce(value, type)) is not value and type.is_bulky:
            self.build.count(type.weight)
        return result

    def converted(self, node: Node, value: Value, type: Type) -> Value:
        try:
            return self.coerce(value, type)
        except CompileError as error:
            error.source = error.source or node.source
            raise

    # Places

    def place(self, node: Node, use: Use = "address") -> Place:
        try:
            if node.kind in _PLACES:
                self.job.build.count(1)
                if node.kind == "index":
                    return self._index(node.parts[0], node.parts[1], use)
                return getattr(self, f"_{node.kind}")(*node.parts)
        except CompileError as error:
            error.source = error.source or node.source
            raise
        return self._temporary(self.evaluate(node))

    def _temporary(self, value: Value) -> Place:
        if value.lies_in_memory:
            return replace(value.data, is_const=True)
        return place_of(Variable("", value.type, self.source, value, is_const=True))

    def read(self, place: Place) -> Value:
        for journal in self.job.build.journals:
            journal.note_read(place.variable)
        if memory.is_held(place):
            if not self.is_comptime:  # then an array is about to be stored
                self.build.count(place.type.weight // ELEMENTS_A_STEP)
            return memory.held(place)
        variable = place.variable
        if self.phase is not Phase.RUN and variable and variable.value and place.path is not None:
            return memory.held(place)  # nothing has changed a global variable yet
        return configuration.load(self, place)

    def write(self, place: Place, value: Value) -> None:
        variable = place.variable
        if place.is_const:
            what = variable.name if variable and variable.name and variable.is_const else "what this names"
            raise CslError(f"{what} is constant", "declare it with var, and point to it without const")
        if variable and variable.branching is not None:
            if not value.is_known or place.path is None or (self.branching > variable.branching):
                raise CslError(
                    f"{variable.name} is a comptime var, and this depends on the run", "make it a var"
                )
            for journal in self.build.journals:
                journal.note_write(variable, is_whole=not place.path)
            self.build.count(memory.update(place, value) // ELEMENTS_A_STEP)
        elif self.is_comptime:
            raise CslError(
                "code that runs at compile time cannot change this variable", "give it an initial value"
            )
        elif memory.is_held(place):
            memory.move(self.code, memory.held(place), value)
        else:
            configuration.store(self, place, value)

    def _name(self, name: str) -> Place:
        if variable := self.names.get(name):
            return place_of(variable)
        if name in self.module.file.members:
            return place_of(self.member(self.module, name))
        if name in _PREDEFINED:
            return place_of(_PREDEFINED[name])
        if _INTEGER.fullmatch(name):
            if (bits := int(name[1:])) > constants.MAX_BITS:
                raise CslError(f"an integer has over {constants.MAX_BITS:,} bits", "use a narrower type")
            return self._temporary(Value(types.TYPE, types.integer(bits, name[0] == "i")))
        raise CslError(
            f"{name} is not declared", spelling_fix(name, [*self.names, *self.module.file.members])
        )

    def _field(self, node: Node, given: str | Node) -> Place:
        name = given if isinstance(given, str) else self.text_of(given)
        owner = self.place(node)
        if owner.type is types.MODULE:
            module = self.read(owner).data
            if name not in module.file.members:
                raise CslError(
                    f"{module} has no member {name}", spelling_fix(name, list(module.file.members))
                )
            return place_of(self.member(module, name))
        if owner.type is types.TYPE and isinstance(enum := self.read(owner).data, Enum):
            if name not in enum.numbers:
                raise CslError(f"{enum} has no member {name}", spelling_fix(name, list(enum.numbers)))
            return self._temporary(Value(enum, enum.numbers[name]))
        return self._part(self._through(owner), name)

    def _through(self, place: Place) -> Place:
        """What a pointer to one thing points to, or the struct that a comptime_struct holds."""
        type = place.type
        if isinstance(type, Pointer) and not (type.is_many or isinstance(type.target, Signature)):
            return memory.target_of(self.read(place))
        return replace(place, type=self.read(place).type) if place.type is types.ANY_STRUCT else place

    def _part(self, owner: Place, key: str | int) -> Place:
        fields = owner.type.parts if owner.type.name in ("struct", "union") else {}
        if key not in fields:
            raise CslError(f"{owner.type} has no field {key}", spelling_fix(str(key), list(map(str, fields))))
        return memory.settled(owner.part(fields[key], key, owner.type.offsets[key]))

    def _target(self, node: Node) -> Place:
        pointer = self.evaluate(node)
        if isinstance(pointer.type, Pointer) and isinstance(pointer.type.target, Signature):
            return self._temporary(pointer)  # which is called as the function is
        if not isinstance(pointer.type, Pointer) or pointer.type.is_many:
            raise CslError(f".* does not apply to {pointer.type}", "index a [*] pointer, as in p[0]")
        return memory.target_of(pointer)

    def _index(self, node: Node, nodes: list[Node], use: Use) -> Place:
        owner, indices = self._through(self.place(node)), [self.evaluate(each, types.I32) for each in nodes]
        type = owner.type
        for index in indices:
            if not types.is_integer(index.type):
                raise mismatch(index.type, "an integer as an index")
        if len(indices) != (rank := len(type.dimensions) if isinstance(type, Array) else 1):
            wanted = "1 index" if rank == 1 else f"{rank} indices"
            raise CslError(
                f"{type} takes {wanted}, and this has {len(indices)}", "give one for each dimension"
            )
        if isinstance(type, Struct):
            return self._part(owner, self.constant(indices[0], types.INT, "the index of a tuple"))
        if isinstance(type, Pointer) and type.is_many:
            return self._pointed_at(self.read(owner), indices[0])
        if not isinstance(type, Array):
            raise CslError(f"{type} cannot be indexed", "index an array, a tuple or a [*] pointer")
        for index, length in zip(indices, type.dimensions, strict=True):
            if index.is_known and not varying.is_between(index, 0, length):
                raise CslError(
                    f"index {constants.spelled(index.data)} is outside {type}", f"use 0 to {length - 1}"
                )
        is_direct = use == "read" or (use == "write" and not memory.is_held(owner))
        place = self._in_lanes(owner, indices) if is_direct else None
        return place or self.element(owner, self._flat(indices, type.dimensions))

    def _in_lanes(self, array: Place, indices: list[Value]) -> Place | None:
        """A number of an array for each lane, so that they need not part for their indices."""
        type = array.type
        assert isinstance(type, Array)
        lanes = varying.lanes_of(*indices)
        is_number = types.is_integer(type.element) or types.is_float(type.element)
        if not (lanes and is_number and all(index.is_known for index in indices)):
            return None
        places = tuple(np.asarray(varying.numbers_of(index), np.int64) for index in indices)
        flat = varying.made(types.I32, np.ravel_multi_index(places, type.dimensions), lanes)
        if not memory.is_held(array):
            is_loaded = self._code and type.element.size in (2, 4)
            return self.element(array, self.code.word(flat)) if is_loaded else None
        elements = self.read(array)
        if not elements.is_known or varying.within(elements):
            return None
        return self._temporary(varying.each(lambda at: elements.data[at.data], flat))

    def _flat(self, indices: list[Value], dimensions: tuple[int, ...]) -> ir.Whole:
        """The place of an element among all of an array's."""
        flat, *numbers = [
            index.data if index.is_known or index.type.scalar else index.data["low"].data for index in indices
        ]
        for number, length in zip(numbers, dimensions[1:], strict=True):
            if isinstance(flat, int):
                flat *= length
            else:
                flat = self.code.operate(Op.MULTIPLY, machine_types.I32, flat, length)
            if isinstance(flat, int) and isinstance(number, int):
                flat += number
            else:
                flat = self.code.operate(Op.ADD, machine_types.I32, flat, number)
        return flat

    def element(self, array: Place, index: ir.Whole) -> Place:
        type, variable = array.type, array.variable
        assert isinstance(type, Array)
        if isinstance(index, int):
            return memory.settled(array.part(type.element, index, index * type.element.size))
        code = self.code
        if variable and memory.is_held(array) and not (variable.is_global and variable.is_const):
            array = replace(memory.in_memory(code, self.read(array)), is_const=True)
        code.emit(ir.Check(Bound.SYMBOL, index, Order.LESS, type.length, charge=Charge.FREE))
        if index.type == machine_types.U32:  # an address has 16 bits
            index = code.retyped(index, machine_types.U16)
        return memory.indexed(code, array, index, type.element)

    def _pointed_at(self, pointer: Value, index: Value) -> Place:
        if index.is_known and abs(index.data) > 0xFFFF:
            raise CslError(f"index {constants.spelled(index.data)} is outside the PE's memory", "check it")
        first, number = memory.target_of(pointer), self._flat([index], ())
        array = pointer.data if pointer.is_known else first
        length = (
            array.type.length if isinstance(array.type, Array) and array.type.element == first.type else 0
        )
        if array.variable and length and (not isinstance(number, int) or 0 <= number < length):
            return self.element(replace(array, is_const=first.is_const), number)
        if isinstance(number, int):
            return first.part(first.type, None, number * first.type.size)
        return memory.indexed(self.code, first, number, first.type)

    def pointer_to(self, place: Place) -> Value:
        if isinstance(place.type, Signature):
            return Value(Pointer(place.type, is_const=True), self.read(place).data)
        variable, type = place.variable, Pointer(place.type, is_const=place.is_const)
        if variable and not (
            variable.name and (variable.in_memory or (variable.value and variable.value.is_known))
        ):
            raise CslError("only a variable has an address", "put the value into a var first")
        if variable and variable.branching is not None and not self.is_comptime:
            raise CslError(f"{variable.name} is a comptime var, which has no address", "make it a var")
        return Value(type, place) if place.index is None else memory.pointer_to(self.code, place, type)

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
            raise CslError(
                f"the field {key} is missing" if key in type.parts else f"{type} has no field {key}",
                "match the type's fields",
            )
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
                self.names[name] = Variable(
                    name, types.INT, node.source, Value(types.INT, number), is_const=True
                )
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
        strides = _strides(
            lambda point: varying.arithmetic("-", position(point), offset).data, [outer, *inner]
        )
        return struct_of(
            {
                "base_address": pointer,
                "offset": offset,
                "stride": struct_of({place: Value(types.INT, each) for place, each in enumerate(strides)}),
                "extent": struct_of(dict(enumerate(extents))),
            }
        )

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
        type = (
            Union("union", typed, node, is_packed) if is_union else Struct("struct", typed, node, is_packed)
        )
        return Value(types.TYPE, type)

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
