"""Writing one procedure's intermediate code, and what all the procedures of a kernel share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import networkx as nx
import numpy as np

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.budget import Budget
from wsesim.backend.builder import Builder, temporary
from wsesim.backend.ir import Charge, Label, Scalar, Whole
from wsesim.backend.types import ScalarType
from wsesim.errors import Source
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import types, varying
from wsesim.frontends.csl.language.constants import float_bits
from wsesim.frontends.csl.language.types import Array, Float, Handle, KindOf, Pointer, Signature, rounded_up
from wsesim.frontends.csl.language.values import (
    UNASSIGNED,
    Place,
    Shifted,
    Value,
    Variable,
    Varying,
    identity,
)
from wsesim.image.debug import Message
from wsesim.image.isa import Op, Order

_ADDRESSES = 0xFF00  # the most bytes that a pointer of 16 bits is let reach
_MOST_OWN_NUMBERS = 256

T = TypeVar("T")


@dataclass(eq=False)
class Later(ir.Operation):
    """Stands for operations that depend on what has yet to be compiled."""

    fill: Callable[[Code], object] | None = None
    operations: list[ir.Operation] = field(default_factory=list)


class Unit:
    """One kernel's data and procedures. Only what its code mentions takes room, in that order."""

    def __init__(self) -> None:
        self.budget = Budget()
        self.procedures: list[ir.Procedure] = []
        self.have_memory: set[ir.Procedure] = set()  # those with locals in memory
        self.has_raw_pointers = False  # so that a pointer may lead to a configuration register
        self.compiled: dict[Hashable, Any] = {}  # functions, by their comptime arguments
        self.storage: dict[Variable, ir.Storage] = {}
        self.deferred: list[Later] = []
        self.kinds: dict[Any, int] = {}
        self.functions: dict[Any, int] = {}  # those that a pointer may hold
        self.handles: dict[types.Type, set[int]] = defaultdict(set)  # queues and such that the run may meet
        self.flow = nx.DiGraph()  # along which kinds of descriptors move between registers and variables
        self._own_numbers: list[Varying] = []  # the constants in which the PEs differ
        self._own_storage = ir.Storage("wsesim.parameters", machine_types.U32, 0, 4, Source("", 0))
        self._own_values: dict[ir.Storage, list[tuple[int, Varying]]] = defaultdict(list)  # by their offsets
        self._addresses: dict[Variable, int] = {}
        self._constants: dict[Hashable, Variable] = {}
        self._names: set[str] = set()
        self._end = 0

    def address(self, variable: Variable) -> int:
        if variable not in self._addresses:
            self.place([variable])
        return self._addresses[variable]

    def place(self, variables: list[Variable]) -> None:
        """Side by side, and before whatever their first values point to."""
        new = [each for each in dict.fromkeys(variables) if each not in self._addresses]
        for variable in new:
            self._allocate(variable)
        for variable in new:
            self._initialise(variable)

    def constant(self, value: Value, source: Source) -> Variable:
        """A known value in memory."""
        variable = Variable("constant", value.type, source, value, is_const=True)
        return self._constants.setdefault(identity(value), variable)

    def _allocate(self, variable: Variable) -> None:
        type, name = variable.type, variable.name
        if type.is_comptime_only:
            rule = f"{name} is a {type}, which exists only at compile time"
            raise CslError(
                rule, "use only indices that are known at compile time, and do not take its address"
            )
        element = type.element if isinstance(type, Array) else type
        scalar = element.scalar if element.scalar and element.size > 1 else machine_types.U16
        align = max(variable.align, type.align, 4 if type.is_bulky else 2)
        address = self._addresses[variable] = rounded_up(self._end, align)
        length = max(rounded_up(type.size, 2) // scalar.bytes, 1)
        self._end = address + length * scalar.bytes
        if self._end > _ADDRESSES:
            largest = sorted(self._addresses, key=lambda each: -each.type.size)[:3]
            names = ", ".join(f"{each.name} ({each.type.size:,} bytes)" for each in largest)
            rule = f"the PE's data takes over {self._end:,} bytes, which is more than its SRAM"
            raise CslError(rule, f"shrink {names}", largest[0].source)
        while name in self._names:
            name = f"{variable.name}#{len(self._names)}"
        self._names.add(name)
        self.storage[variable] = ir.Storage(name, scalar, length, align, variable.source)

    def _initialise(self, variable: Variable) -> None:
        if variable.value:
            storage = self.storage[variable]
            data = bytearray(storage.length * storage.type.bytes)
            self._encode(variable.value, storage, data, 0)
            storage.initial = np.frombuffer(data, storage.type.dtype) if any(data) else None
            if variable.type in types.DESCRIPTORS:
                self.flow.add_edge(self.origin(variable.value.data["kind"]), variable)

    def _as_number(self, value: Varying) -> Varying:
        if not isinstance(value, Shifted):
            return value
        return Varying(
            types.U16, (self.number(Value(value.type, value.base)) + value.numbers) & 0xFFFF, value.lanes
        )

    def own_number(self, value: Varying) -> ir.Element | None:
        """Where each PE keeps its own, behind all other data. None if the PEs are to agree on it instead."""
        value = self._as_number(value)
        own, scalar, bits = self._own_numbers, value.type.scalar, varying.bits_of
        # A zero costs less than other constants, so the PEs that have one get code of their own.
        if not (scalar and varying.holds("!=", value, Value(types.INT, 0)) and np.ptp(value.numbers)):
            return None
        type = value.type if scalar.is_float else types.integer(8 * scalar.bytes, True)
        word = Varying(type, value.numbers, value.lanes)
        place = next((at for at, each in enumerate(own) if np.array_equal(bits(each), bits(word))), len(own))
        if place == _MOST_OWN_NUMBERS:
            return None
        if place == len(own):
            own.append(word)
            self._own_values[self._own_storage].append((4 * place, word))
            self._own_storage.length = len(own)
        return ir.Element(scalar, self._own_storage, 4 * place // scalar.bytes)

    def _encode(
        self, value: Value, storage: ir.Storage, data: bytearray, at: int, is_whole: bool = True
    ) -> None:
        type = value.type
        if isinstance(value, Varying):
            self._own_values[storage].append((at, self._as_number(value)))
        elif isinstance(type, Array):
            first, size = value.data[:1], type.element.size
            is_uniform = first and all(each is first[0] for each in value.data) and not varying.within(*first)
            for number, element in enumerate(first if is_uniform else value.data):
                self._encode(element, storage, data, at + number * size, False)
            if is_uniform:
                data[at : at + type.size] = data[at : at + size] * type.length
        elif type.parts:
            for key, part in parts_of(value).items():
                self._encode(part, storage, data, at + type.offsets[key], is_whole and key == "kind")
        else:
            data[at : at + type.size] = (self.number(value) % (1 << 8 * type.size)).to_bytes(
                type.size, "little"
            )
            if isinstance(type, KindOf) and not is_whole:
                self.flow.add_edge(self.origin(value), type)

    def number(self, value: Value) -> int:
        """A known scalar as a register holds it."""
        type, data = value.type, value.data
        if not type.scalar:
            if isinstance(type, Float):
                raise unsupported(f"{type} at run time", "use f16 or f32")
            fix = "give it a type such as i16 or f32, with @as"
            raise CslError(f"a {type} exists only at compile time", fix * (type in (types.INT, types.FLOAT)))
        if isinstance(type, Float):
            return float_bits(data, type)
        if isinstance(data, Place):
            self.has_raw_pointers |= data.is_register
            if data.variable and data.variable.type in types.DESCRIPTORS:  # a pointer may now change it
                kind = data.variable.type.parts["kind"]
                self.flow.add_edges_from([(data.variable, kind), (kind, data.variable)])
            return (data.offset + (self.address(data.variable) if data.variable else 0)) & 0xFFFF
        if isinstance(type, KindOf):
            return data and self.kinds.setdefault(data, len(self.kinds) + 1)
        if isinstance(type, Pointer) and isinstance(type.target, Signature):
            return self.functions.setdefault(data, len(self.functions) + 1)
        if isinstance(type, Handle) and data != UNASSIGNED:
            self.handles[type].add(data)
        return int(data)

    def origin(self, kind: Value) -> Hashable:
        """The node of `flow` that a descriptor's kind comes from. A type stands for all other memory."""
        return self.number(kind) if kind.is_known else kind.data.register

    def possible_kinds(self, origin: Hashable) -> dict[int, Any]:
        numbers = {origin} | (nx.ancestors(self.flow, origin) if origin in self.flow else set())
        return {number: kind for kind, number in self.kinds.items() if number in numbers}

    def in_address_order(self, spread: Callable[[np.ndarray], np.ndarray]) -> list[ir.Storage]:
        """`spread` turns a row of initial values for each lane into an array over the PEs."""
        for storage, values in self._own_values.items():
            rows = np.zeros((len(values[0][1].numbers), storage.length), storage.type.dtype)
            rows[:] = 0 if storage.initial is None else storage.initial
            for at, value in values:
                rows.view(np.uint8)[:, at : at + value.type.size] = varying.bits_of(value)
            storage.initial = spread(rows)
        last = [self._own_storage] if self._own_numbers else []
        return [*(self.storage[variable] for variable in self._addresses), *last]


def parts_of(value: Value) -> dict[Any, Value]:
    if isinstance(value, Varying):
        return {key: varying.each(lambda v, key=key: parts_of(v)[key], value) for key in value.type.parts}
    if isinstance(value.data, int):  # of 64 bits
        low, high = value.data & 0xFFFF_FFFF, value.data >> 32 & 0xFFFF_FFFF
        return {"low": Value(types.U32, low), "high": Value(types.U32, high)}
    return value.data


class Code(Builder):
    def __init__(self, unit: Unit, procedure: ir.Procedure) -> None:
        super().__init__(procedure, unit.budget)
        self.unit = unit
        self.loaded: dict[Any, Any] = {}  # what the descriptor registers are sure to hold here

    def word(self, value: Value) -> Whole:
        if isinstance(value, Varying) and (element := self.unit.own_number(value)):
            result = Scalar(ir.Register(ir.Lifetime.TEMPORARY, is_constant=True), element.type)
            return self.emit(ir.Load(result, element, charge=Charge.FREE)).result
        return value.data if isinstance(value.data, Scalar) else self.unit.number(value)

    def operate(self, op: Op, type: ScalarType, a: Whole, b: Whole, is_free: bool = False) -> Scalar:
        if ir.is_constant(a) and op in (Op.ADD, Op.MULTIPLY, Op.AND, Op.OR, Op.XOR):
            a, b = b, a  # only the second can be a constant
        charge = Charge.FREE if is_free else Charge.USUAL
        return self.emit(ir.Arithmetic(temporary(type), op, a, b, charge=charge)).result

    def aside(self, op: Op, a: Whole, b: Whole) -> Scalar:
        """Arithmetic that the chip does as a part of another instruction, such as on an address."""
        return self.operate(op, machine_types.I32, a, b, is_free=True)

    def retyped(self, value: Whole, type: ScalarType) -> Scalar:
        """The same low bits."""
        if isinstance(value, int):
            return self.emit(ir.Move(temporary(type), value, charge=Charge.FREE)).result
        if value.type == type and not ir.is_constant(value):
            return value
        return self.emit(ir.Reinterpret(temporary(type), value, charge=Charge.FREE)).result

    def place(self, label: Label) -> None:
        self.loaded = {}
        self.emit(label)

    def call(self, call: ir.Call) -> None:
        self.loaded = {}
        self.emit(call)

    def fail(self, rule: str, fix: str, *values: Scalar) -> None:
        """End the run with a fault. The values follow the rule."""
        message = Message((rule, *((value.type.code, "") for value in values)), (fix,))
        self.emit(ir.Report(message, list(values), fails=True, charge=Charge.FREE))

    def choose(
        self,
        key: Whole,
        cases: Mapping[int, T],
        emit: Callable[[T], object],
        otherwise: Callable[[], object] | None,
    ) -> None:
        """Emit each case, to run if `key` has its number. The chip needs no such choice, so it is free."""
        if isinstance(key, int):
            emit(cases[key]) if key in cases else otherwise and otherwise()
            return
        end = Label()
        for place, (number, case) in enumerate(cases.items(), 1):
            following = Label()
            if otherwise or place < len(cases):
                self.emit(ir.Branch(~Order.EQUAL, key, number, following, charge=Charge.FREE))
            emit(case)
            if otherwise or place < len(cases):
                self.emit(ir.Jump(end, charge=Charge.FREE))
            self.place(following)
        if otherwise:
            otherwise()
        self.place(end)

    @contextmanager
    def repeating(self, count: Whole, charge: Charge = Charge.LOOP) -> Iterator[Scalar]:
        """A loop, with the number of its round."""
        round, top, end = self.retyped(0, machine_types.I32), Label(is_counted=True), Label()
        self.emit(ir.Branch(~Order.LESS, round, count, end, charge=Charge.FREE))
        self.place(top)
        yield round
        self.emit(ir.Arithmetic(round, Op.ADD, round, 1, is_exact=True, charge=Charge.FREE))
        self.emit(ir.Branch(Order.LESS, round, count, top, charge=charge))
        self.place(end)

    def later(self, fill: Callable[[Code], object]) -> None:
        """`fill` runs once the whole kernel is known. It may run twice, so it must only emit."""
        self.unit.deferred.append(self.emit(Later(fill)))


def code_for(later: Later, unit: Unit) -> Code:
    """For emitting, afresh, what `later` stands for."""
    unit.budget.operations -= len(later.operations)
    later.operations = []
    return Code(unit, ir.Procedure("", later.source, body=later.operations))


def flattened(operations: list[ir.Operation], is_free: bool = False) -> Iterator[ir.Operation]:
    for operation in operations:
        if isinstance(operation, Later):
            yield from flattened(operation.operations, is_free or operation.charge is Charge.FREE)
        else:
            operation.charge = Charge.FREE if is_free else operation.charge
            yield operation
