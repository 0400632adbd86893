"""Values, the variables that hold them, and places within those variables."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter
from typing import Any

import numpy as np

from wsesim.backend.ir import Reach, Scalar
from wsesim.errors import Source
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import types
from wsesim.frontends.csl.language.lanes import Lanes
from wsesim.frontends.csl.language.types import Array, Enum, Float, Key, Pointer, Struct, Type, Union

NULL_ADDRESS = 0xFFF0  # what a pointer holds before it is assigned, so that using it is a fault
UNASSIGNED = 0xFFFF  # and what a queue holds
FIRST_REGISTER = 0xC000  # the configuration registers lie above the SRAM


class Value:
    """`data` is a Python object if the value is known at compile time, and else a `Scalar`.

    That of a struct is a dict of values, and that of an array a flat list, so either may be partly known.
    A known pointer has a `Place`. So does a bulky value that lies in memory.
    """

    __slots__ = ("data", "is_known", "type")

    def __init__(self, type: Type, data: Any) -> None:
        self.type, self.data = type, data
        if isinstance(data, (dict, list)):
            self.is_known = all(map(_is_known, data.values() if isinstance(data, dict) else data))
        else:
            self.is_known = not (isinstance(data, Scalar) or (isinstance(data, Place) and type.is_bulky))

    @property
    def lies_in_memory(self) -> bool:
        return not self.is_known and isinstance(self.data, Place)

    def retyped(self, type: Type) -> Value:
        return Value(type, self.data)


class Varying(Value):
    """A known number that differs from lane to lane. Reading its `data` makes the lanes agree on it."""

    __slots__ = ("_numbers", "_partings", "lanes")

    def __init__(self, type: Type, numbers: np.ndarray, lanes: Lanes) -> None:
        self.type, self.is_known, self.lanes = type, True, lanes
        self._numbers, self._partings = numbers, len(lanes.partings)

    @property
    def numbers(self) -> np.ndarray:
        """Of the lanes that are left."""
        for stays in self.lanes.partings[self._partings :]:
            self._numbers = self._numbers[stays]
        self._partings = len(self.lanes.partings)
        return self._numbers

    @property
    def data(self) -> Any:
        return self.lanes.agree(self.numbers)

    def retyped(self, type: Type) -> Value:
        return Varying(type, self.numbers, self.lanes)


class Shifted(Varying):
    """A descriptor's address: `base`, and so many bytes more in each lane."""

    __slots__ = ("base",)

    def __init__(self, base: Place, numbers: np.ndarray, lanes: Lanes) -> None:
        super().__init__(types.ADDRESS, numbers, lanes)
        self.base = base

    @property
    def data(self) -> Any:
        return self.base.part(types.U16, None, self.lanes.agree(self.numbers))

    def retyped(self, type: Type) -> Value:
        return self


_is_known = attrgetter("is_known")
next_serial = count().__next__


@dataclass(eq=False)
class Variable:
    """One that is in memory has its first value, if it has one. A constant goes there only if it must."""

    name: str
    type: Type
    source: Source
    value: Value | None
    is_const: bool = False
    in_memory: bool = False
    align: int = 1
    is_global: bool = False
    reach: Reach = Reach.KERNEL
    order: tuple[int, ...] = ()  # of a global among all declarations
    follower: Variable | None = None  # that must lie right behind it
    branching: int | None = None  # for a comptime var: how many run-time branches enclose it
    # A tree of the keys that lead to arrays which no other value shares. Those have the key None.
    unshared_arrays: dict[Key | None, Any] = field(default_factory=dict, init=False)
    serial: int = field(default_factory=next_serial, init=False)  # an older variable has a lower one


def hidden_variable(name: str, type: Type, source: Source, value: Value | None = None) -> Variable:
    """One that only the simulator needs."""
    return Variable(name, type, source, value, in_memory=True, reach=Reach.SIMULATOR)


@dataclass(frozen=True)
class Place:
    """Where a value is: `offset` bytes into a variable or into SRAM, plus `index` times `scale`.

    `path` leads through the variable's value to it, as long as every step is known at compile time.
    """

    type: Type
    variable: Variable | None
    path: tuple[Key, ...] | None = ()
    offset: int = 0
    index: Scalar | None = None
    scale: int = 1
    is_const: bool = False

    @property
    def is_register(self) -> bool:
        return self.variable is None and self.index is None and FIRST_REGISTER <= self.offset < NULL_ADDRESS

    def part(self, type: Type, key: Key | None, offset: int) -> Place:
        path = None if self.path is None or key is None else (*self.path, key)
        return Place(type, self.variable, path, self.offset + offset, self.index, self.scale, self.is_const)


def constant_variable(name: str, value: Value, source: Source) -> Variable:
    return Variable(name, value.type, source, value, is_const=True)


def place_of(variable: Variable) -> Place:
    return Place(variable.type, variable, is_const=variable.is_const)


NOTHING, UNREACHED = Value(types.VOID, None), Value(types.NEVER, None)
FALSE, TRUE = BOOLS = Value(types.BOOL, False), Value(types.BOOL, True)


def struct_of(fields: dict[Any, Value]) -> Value:
    return Value(Struct("struct", tuple((key, value.type) for key, value in fields.items())), fields)


def tuple_of(parts: Iterable[Value]) -> Value:
    return struct_of(dict(enumerate(parts)))


def zero(type: Type) -> Value:
    if isinstance(type, Array):
        return Value(type, [zero(type.element)] * type.length)
    if isinstance(type, Union) and type.parts:
        key = max(type.parts, key=lambda key: type.parts[key].size)
        return Value(type, {key: zero(type.parts[key])})
    if isinstance(type, Struct):
        return Value(type, {key: zero(part) for key, part in type.parts.items()})
    if isinstance(type, Pointer):
        return Value(type, Place(type.target, None, None, NULL_ADDRESS))
    if type is types.BOOL:
        return FALSE
    if type in (types.INPUT_QUEUE, types.OUTPUT_QUEUE):
        return Value(type, UNASSIGNED)
    if type.scalar or type.parts or types.is_float(type) or types.is_integer(type):
        return Value(type, 0.0 if types.is_float(type) else 0)
    if type is types.ANY_STRUCT:
        return struct_of({})
    raise CslError(f"a {type} has no value to start from", "give it one with =")


def identity(value: Value) -> Hashable:
    """Equal only for known values that no program can tell apart."""
    if isinstance(value, Varying):
        return value
    data = value.data
    if isinstance(data, dict):
        return value.type, tuple(data), tuple(map(identity, data.values()))
    if isinstance(data, list):
        return value.type, tuple(map(identity, data))
    return value.type, repr(data) if isinstance(data, float) else data


def shown(value: Value) -> str:
    """As `@comptime_print` shows it."""
    type, data = value.type, value.data
    if isinstance(data, dict):
        fields = (shown(v) if isinstance(key, int) else f"{key} = {shown(v)}" for key, v in data.items())
        return f"{{{', '.join(fields)}}}"
    if isinstance(data, list):
        return f"{type}{{{', '.join(map(shown, data))}}}"
    if isinstance(data, Place):
        return f"&{data.variable.name}" if data.variable else hex(data.offset)
    if isinstance(data, bytes):
        return data.decode(errors="replace")
    if isinstance(type, Enum):
        return next((name for name, number in type.members if number == data), str(data))
    if type is types.DIRECTION:
        return DIRECTIONS[data]
    if type is types.BOOL:
        return str(data).lower()
    return "{}" if type is types.VOID else f"{data:.9g}" if isinstance(type, Float) else str(data)


DIRECTIONS = ("WEST", "EAST", "NORTH", "SOUTH", "RAMP")  # in the order of a router's ports
PREDEFINED = {
    **{name: Value(types.TYPE, type) for name, type in types.NAMED.items()},
    **{name: Value(types.DIRECTION, port) for port, name in enumerate(DIRECTIONS)},
    "true": TRUE,
    "false": FALSE,
}
