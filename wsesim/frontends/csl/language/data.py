"""One kernel's variables in SRAM: their first values, and the order in which they lie."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from enum import IntEnum
from typing import Any

import networkx as nx
import numpy as np

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.ir import Address, Reach, Storage
from wsesim.backend.sram import lay_out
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
    constant_variable,
    identity,
)

_ADDRESSES = 0xFF00  # the most bytes that a pointer of 16 bits is let reach
_MOST_PER_PE_NUMBERS = 256


class _Section(IntEnum):
    """Of SRAM, in their order."""

    NOT_ON_A_REAL_PE, INITIALISED, ZEROS, STACK, LAST = range(5)


class Data:
    """Only what the code mentions takes room. Addresses stay symbolic until all of that is known."""

    def __init__(self) -> None:
        self.storage: dict[Variable, Storage] = {}
        self.has_raw_pointers = False  # so that a pointer may lead to a configuration register
        self.kinds: dict[Any, int] = {}
        self.functions: dict[Any, int] = {}  # those that a pointer may hold
        self.handles: dict[types.Type, set[int]] = defaultdict(set)  # queues and such that the run may meet
        self.flow = nx.DiGraph()  # along which kinds of descriptors move between registers and variables
        # The constants in which the PEs differ. Each has the storage whose address is to be added, if any.
        self._per_pe_numbers: list[tuple[Varying, Storage | None]] = []
        self._per_pe_storage = Storage(
            "wsesim.parameters", machine_types.U32, 0, 4, Source("", 0), reach=Reach.SIMULATOR
        )
        # What `_complete` has yet to put into a storage, at an offset: each PE's value, or an address.
        self._per_pe_values: dict[Storage, list[tuple[int, Varying]]] = defaultdict(list)
        self._pointers: dict[Storage, list[tuple[int, Storage]]] = defaultdict(list)
        self._pinned: list[Storage] = []
        self._constants: dict[Hashable, Variable] = {}
        self._names: set[str] = set()
        self._bytes = 0

    def stored(self, variable: Variable) -> Storage:
        if variable not in self.storage:
            self._allocate(variable)
            self._initialise(variable)
        return self.storage[variable]

    def address(self, variable: Variable, offset: int = 0) -> Address:
        """In bytes, for a pointer."""
        storage = self.stored(variable)
        storage.is_addressed = True
        return Address(storage, offset, size=1)

    def pinned(self, variable: Variable) -> int:
        """An address that is wanted as a number at compile time. Its variable comes before all others."""
        storage = self.address(variable).storage
        if storage not in self._pinned:
            storage.align = max(storage.align, 4)  # as a later access may need it
            self._pinned += [self.stored(each) for each in (variable, variable.follower) if each]
        return lay_out(self._pinned)[0][storage].address

    def constant(self, value: Value, source: Source) -> Variable:
        """A known value in memory."""
        variable = constant_variable("constant", value, source)
        return self._constants.setdefault(identity(value), variable)

    def _allocate(self, variable: Variable) -> None:
        type, name = variable.type, variable.name
        if type.is_comptime_only:
            rule = f"{name} is a {type}, which exists only at compile time"
            raise CslError(
                rule, "use only indices that are known at compile time, and do not take its address"
            )
        element = types.element_of(type)
        scalar = element.scalar if element.scalar and element.size > 1 else machine_types.U16
        align = max(variable.align, type.align, 4 if type.is_bulky else 2)
        length = max(rounded_up(type.size, 2) // scalar.bytes, 1)
        self._bytes += length * scalar.bytes
        if self._bytes > _ADDRESSES:
            largest = sorted([*self.storage, variable], key=lambda each: -each.type.size)[:3]
            names = ", ".join(f"{each.name} ({each.type.size:,} bytes)" for each in largest)
            rule = f"the PE's data takes over {self._bytes:,} bytes, which is more than its SRAM"
            raise CslError(rule, f"shrink {names}", largest[0].source)
        while name in self._names:
            name = f"{variable.name}#{len(self._names)}"
        self._names.add(name)
        storage = self.storage[variable] = Storage(
            name, scalar, length, align, variable.source, reach=variable.reach
        )
        storage.is_descriptor = type in types.DESCRIPTORS

    def _initialise(self, variable: Variable) -> None:
        if variable.value:
            storage = self.storage[variable]
            data = bytearray(storage.length * storage.type.bytes)
            self._encode(variable.value, storage, data, 0)
            storage.initial = np.frombuffer(data, storage.type.dtype) if any(data) else None
            if variable.type in types.DESCRIPTORS:
                self.flow.add_edge(self.origin(variable.value.data["kind"]), variable)

    def _as_number(self, value: Varying) -> tuple[Varying, Storage | None]:
        """With the storage whose address has yet to be added."""
        if not isinstance(value, Shifted):
            return value, None
        offset, target = _split(self.number(Value(value.type, value.base)))
        return Varying(types.U16, (offset + value.numbers) & 0xFFFF, value.lanes), target

    def per_pe_number(self, value: Varying) -> ir.Element | None:
        """Where each PE keeps its own. None if the PEs are to agree on it instead."""
        value, target = self._as_number(value)
        known, scalar = self._per_pe_numbers, value.type.scalar
        # A zero costs less than other constants, so the PEs that have one get code of their own.
        if not (scalar and (target or varying.holds("!=", value, Value(types.INT, 0)))):
            return None
        if not np.ptp(value.numbers):  # those that are left agree
            return None
        type = value.type if scalar.is_float else types.integer(8 * scalar.bytes, True)
        word = Varying(type, value.numbers, value.lanes)
        alike = (
            at
            for at, (other, its_target) in enumerate(known)
            if its_target is target and np.array_equal(varying.bits_of(other), varying.bits_of(word))
        )
        if (place := next(alike, len(known))) == _MOST_PER_PE_NUMBERS:
            return None
        if place == len(known):
            known.append((word, target))
            self._per_pe_values[self._per_pe_storage].append((4 * place, word))
            self._point(self._per_pe_storage, 4 * place, target)
            self._per_pe_storage.length = len(known)
        return ir.Element(scalar, self._per_pe_storage, 4 * place // scalar.bytes)

    def _point(self, storage: Storage, at: int, target: Storage | None) -> None:
        if target:
            self._pointers[storage].append((at, target))

    def _encode(
        self, value: Value, storage: Storage, data: bytearray, at: int, is_whole: bool = True
    ) -> None:
        type = value.type
        if isinstance(value, Varying):
            numbers, target = self._as_number(value)
            self._per_pe_values[storage].append((at, numbers))
            self._point(storage, at, target)
        elif isinstance(type, Array):
            first, size, pointers = value.data[:1], type.element.size, len(self._pointers[storage])
            is_uniform = first and all(each is first[0] for each in value.data) and not varying.within(*first)
            for number, element in enumerate(value.data):
                self._encode(element, storage, data, at + number * size, False)
                if is_uniform and len(self._pointers[storage]) == pointers:
                    data[at : at + type.size] = data[at : at + size] * type.length
                    break
        elif type.parts:
            for key, part in parts_of(value).items():
                self._encode(part, storage, data, at + type.offsets[key], is_whole and key == "kind")
        else:
            number, target = _split(self.number(value))
            data[at : at + type.size] = (number % (1 << 8 * type.size)).to_bytes(type.size, "little")
            self._point(storage, at, target)
            if isinstance(type, KindOf) and not is_whole:
                self.flow.add_edge(self.origin(value), type)

    def number(self, value: Value) -> int | Address:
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
            return self.address(data.variable, data.offset) if data.variable else data.offset & 0xFFFF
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

    def in_address_order(
        self, is_object: Callable[[Storage], bool], last: Variable, spread: Callable[[np.ndarray], np.ndarray]
    ) -> list[Storage]:
        """The order of the vendor's linker: variables with first values, and then zeros, each as declared.

        What a real PE lacks comes first, where it shifts no array against another and no overrun reaches it.
        `spread` turns a row of initial values for each lane into an array over the PEs.
        """

        def place(variable: Variable) -> tuple[int, tuple[int, ...]]:
            storage = self.storage[variable]
            if variable is last:
                section = _Section.LAST
            elif storage.reach is Reach.STACK:
                section = _Section.STACK
            elif not is_object(storage):
                section = _Section.NOT_ON_A_REAL_PE
            elif storage.initial is not None or self._pointers[storage] or storage in self._per_pe_values:
                section = _Section.INITIALISED
            else:
                section = _Section.ZEROS
            return section, variable.order

        own = [self._per_pe_storage] if self._per_pe_numbers else []
        followers = {each.follower for each in self.storage}
        leaders = sorted(self.storage.keys() - followers, key=lambda each: (*place(each), each.serial))
        declared = (
            self.storage[each]
            for leader in leaders
            for each in (leader, leader.follower)
            if each in self.storage
        )
        order = list(dict.fromkeys([*self._pinned, *own, *declared]))
        symbols, _ = lay_out(order)
        for storage in order:
            if storage in self._per_pe_values or self._pointers[storage]:
                self._complete(storage, lambda target: symbols[target].address, spread)
        return order

    def _complete(
        self, storage: Storage, address: Callable[[Storage], int], spread: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        values = self._per_pe_values.get(storage, [])
        rows = np.zeros((len(values[0][1].numbers) if values else 1, storage.length), storage.type.dtype)
        rows[:] = 0 if storage.initial is None else storage.initial
        for at, value in values:
            rows.view(np.uint8)[:, at : at + value.type.size] = varying.bits_of(value)
        for at, target in self._pointers[storage]:
            rows.view(np.uint8)[:, at : at + 2].view(np.uint16)[:] += np.uint16(address(target) & 0xFFFF)
        storage.initial = spread(rows) if values else rows[0]


def _split(number: int | Address) -> tuple[int, Storage | None]:
    return (number.element, number.storage) if isinstance(number, Address) else (number, None)


def parts_of(value: Value) -> dict[Any, Value]:
    if isinstance(value, Varying):
        return {key: varying.each(lambda v, key=key: parts_of(v)[key], value) for key in value.type.parts}
    if isinstance(value.data, int):  # of 64 bits
        low, high = value.data & 0xFFFF_FFFF, value.data >> 32 & 0xFFFF_FFFF
        return {"low": Value(types.U32, low), "high": Value(types.U32, high)}
    return value.data
