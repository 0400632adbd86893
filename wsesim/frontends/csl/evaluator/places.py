"""The evaluator's base: what a name, a field, an index or a pointer leads to, and reading and writing it."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.ir import Charge
from wsesim.errors import CompileError, Source
from wsesim.frontends.csl.device import configuration
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.errors import CslError, spelling_fix
from wsesim.frontends.csl.language import constants, memory, types, varying
from wsesim.frontends.csl.language.coercion import mismatch
from wsesim.frontends.csl.language.context import NOT_KNOWN, Phase
from wsesim.frontends.csl.language.types import Array, Enum, Pointer, Signature, Struct, Type
from wsesim.frontends.csl.language.values import (
    PREDEFINED,
    Place,
    Value,
    Variable,
    constant_variable,
    place_of,
)
from wsesim.frontends.csl.syntax.tree import Node
from wsesim.image.isa import Bound, Op, Order

ELEMENTS_A_STEP = 16  # that are made or copied at once

Use = Literal["read", "write", "address"]  # of a place

_INTEGER = re.compile(r"[iu](0|[1-9][0-9]{0,8})")
_PLACES = {"name", "field", "index", "target"}
_PREDEFINED = {name: constant_variable(name, value, Source("", 0)) for name, value in PREDEFINED.items()}


class Places(Scope):
    names: dict[str, Variable]  # the local ones
    exits: dict[tuple[str, str], Any]  # that the code at hand may leave by
    branching: int  # how many run-time branches and loops enclose the code at hand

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
        return place_of(constant_variable("", value, self.source))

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
        nearest = number if isinstance(number, int) else 0
        is_within = isinstance(array.type, Array) and 0 <= nearest < array.type.length
        if is_within and array.variable and types.element_of(array.type) == first.type:
            return self.element(replace(array, is_const=first.is_const), number)
        if isinstance(number, int):
            return first.part(first.type, None, number * first.type.size)
        return memory.indexed(self.code, first, number, first.type)

    def pointer_to(self, place: Place) -> Value:
        if isinstance(place.type, Signature):
            return Value(Pointer(place.type, is_const=True), self.read(place).data)
        variable, type = place.variable, Pointer(place.type, is_const=place.is_const)
        if variable:
            is_constant = variable.value and variable.value.is_known
            if not (variable.name and (variable.in_memory or is_constant)):
                raise CslError("only a variable has an address", "put the value into a var first")
            if variable.branching is not None and not self.is_comptime:
                raise CslError(f"{variable.name} is a comptime var, which has no address", "make it a var")
        return Value(type, place) if place.index is None else memory.pointer_to(self.code, place, type)
