"""CSL's types, and how their values lie in memory and in registers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from math import prod

from wsesim.backend import types as machine_types
from wsesim.backend.types import ScalarType
from wsesim.frontends.csl.errors import CslError

MAX_ELEMENTS = 1 << 20  # of an array, with those of the arrays within it
MAX_PARTS = 1 << 16  # of a type that is written out in full

Key = str | int  # of a field: its name, or its place in a tuple


@dataclass(frozen=True)
class Type:
    """A value of a plain `Type` exists only at compile time."""

    name: str
    # Both are limited, since a loop can double a type in each round.
    spelling = 1  # how many types it takes to write this one out
    weight = 1  # how many plain values make up one of it

    def _made_of(self, inner: Sequence[Type], weight: int = 1) -> None:
        spelling = 1 + sum([each.spelling for each in inner])
        if spelling > MAX_PARTS:
            raise CslError(f"a type has over {MAX_PARTS:,} parts", "check the loop that builds it")
        if weight > MAX_ELEMENTS:
            raise CslError(f"an array or a struct has over {MAX_ELEMENTS:,} elements", "check its dimensions")
        vars(self).update(spelling=spelling, weight=weight)

    @property
    def scalar(self) -> ScalarType | None:
        """The type of the one register that holds a value."""
        return None

    @property
    def parts(self) -> dict[Key, Type]:
        """The fields that make up a value at run time, if one register cannot hold it."""
        return {}

    @cached_property
    def is_comptime_only(self) -> bool:
        return self.scalar is None and (
            not self.parts or any(p.is_comptime_only for p in self.parts.values())
        )

    @cached_property
    def is_bulky(self) -> bool:
        """Whether it holds an array or a union, and so lives in memory."""
        return any(part.is_bulky for part in self.parts.values())

    @cached_property
    def align(self) -> int:
        return max(
            (part.align for part in self.parts.values()), default=max(self.size, 1) if self.scalar else 1
        )

    @cached_property
    def offsets(self) -> dict[Key, int]:
        offsets, end = {}, 0
        for key, part in self.parts.items():
            offsets[key] = rounded_up(end, part.align)
            end = offsets[key] + part.size
        return offsets

    @cached_property
    def size(self) -> int:
        if self.scalar:
            return self.scalar.bytes
        ends = (offset + self.parts[key].size for key, offset in self.offsets.items())
        return rounded_up(max(ends, default=0), self.align)

    def __str__(self) -> str:
        return self.name


def rounded_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


@dataclass(frozen=True)
class Integer(Type):
    bits: int
    is_signed: bool

    @cached_property
    def scalar(self) -> ScalarType | None:
        if self.bits > 32:
            return None
        return getattr(machine_types, f"{'I' if self.is_signed else 'U'}{16 if self.bits <= 16 else 32}")

    @property
    def parts(self) -> dict[Key, Type]:
        return {"low": U32, "high": U32} if 32 < self.bits <= 64 else {}

    @cached_property
    def size(self) -> int:
        return 1 << max((self.bits - 1).bit_length() - 3, 0)

    @cached_property
    def lowest(self) -> int:
        return -(1 << self.bits >> 1) if self.is_signed else 0

    @cached_property
    def highest(self) -> int:
        return self.lowest + (1 << self.bits) - 1

    def wrapped(self, number: int) -> int:
        return (number - self.lowest) % (1 << self.bits) + self.lowest


@cache
def integer(bits: int, is_signed: bool) -> Integer:
    return Integer(f"{'i' if is_signed else 'u'}{bits}", bits, is_signed)


@dataclass(frozen=True)
class Float(Type):
    bits: int

    @property
    def scalar(self) -> ScalarType | None:
        return {"f16": machine_types.F16, "bf16": machine_types.BF16, "f32": machine_types.F32}.get(self.name)


@dataclass(frozen=True)
class Handle(Type):
    """A number that names something, such as a color or a task."""

    @property
    def scalar(self) -> ScalarType | None:
        return machine_types.U16


@dataclass(frozen=True)
class Bool(Handle):
    @cached_property
    def size(self) -> int:
        return 1


@dataclass(frozen=True)
class KindOf(Handle):
    """What is fixed about a descriptor. Each kernel numbers the kinds that it has."""


@dataclass(frozen=True)
class Enum(Type):
    base: Integer
    members: tuple[tuple[str, int], ...]
    origin: object  # where it is defined, which sets it apart from its like

    def __post_init__(self) -> None:
        self._made_of([self.base] * len(self.members))

    @cached_property
    def numbers(self) -> dict[str, int]:
        return dict(self.members)

    @property
    def scalar(self) -> ScalarType | None:
        return self.base.scalar

    @property
    def parts(self) -> dict[Key, Type]:
        return self.base.parts

    @cached_property
    def size(self) -> int:
        return self.base.size

    def __str__(self) -> str:
        return f"enum({self.base}) {{{', '.join(name for name, _ in self.members):.60}}}"


@dataclass(frozen=True)
class Struct(Type):
    """Ranges and descriptors are structs too, whose fields a program cannot name."""

    fields: tuple[tuple[Key, Type], ...]
    origin: object = None  # where a named one is defined
    is_packed: bool = False  # `@bitcast` joins its fields, from the lowest bit up

    def __post_init__(self) -> None:
        inner = [type for _, type in self.fields]
        self._made_of(inner, sum([type.weight for type in inner]))

    @cached_property
    def parts(self) -> dict[Key, Type]:
        return dict(self.fields)

    @property
    def is_anonymous(self) -> bool:
        return self.origin is None and self.name == "struct"

    def __str__(self) -> str:
        if self.name not in ("struct", "union"):
            return self.name
        fields = (str(type) if isinstance(key, int) else f"{key}: {type}" for key, type in self.fields)
        return f"{self.name} {{{', '.join(fields):.80}}}"


@dataclass(frozen=True)
class Union(Struct):
    """Its fields share their memory. A known value has only the one that was given last."""

    @cached_property
    def is_bulky(self) -> bool:
        return True

    @cached_property
    def offsets(self) -> dict[Key, int]:
        return dict.fromkeys(self.parts, 0)


@dataclass(frozen=True)
class Array(Type):
    name: str = field(default="array", init=False)
    dimensions: tuple[int, ...]
    element: Type

    def __post_init__(self) -> None:
        self._made_of([self.element], max(self.length * max(self.element.weight, 1), *self.dimensions))

    @cached_property
    def length(self) -> int:
        return prod(self.dimensions)

    @cached_property
    def is_comptime_only(self) -> bool:
        return self.element.is_comptime_only

    @cached_property
    def is_bulky(self) -> bool:
        return True

    @cached_property
    def align(self) -> int:
        return self.element.align

    @cached_property
    def size(self) -> int:
        return self.length * self.element.size

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.dimensions))}]{self.element}"


@dataclass(frozen=True)
class Pointer(Type):
    """At run time it holds an address in bytes, or the number of a function."""

    name: str = field(default="pointer", init=False)
    target: Type
    is_many: bool = False
    is_const: bool = False

    def __post_init__(self) -> None:
        self._made_of([self.target])

    @property
    def scalar(self) -> ScalarType | None:
        return machine_types.U16

    def __str__(self) -> str:
        return f"{'[*]' if self.is_many else '*'}{'const ' * self.is_const}{self.target}"


@dataclass(frozen=True)
class Signature(Type):
    name: str = field(default="fn", init=False)
    parameters: tuple[Type, ...]
    result: Type

    def __post_init__(self) -> None:
        self._made_of([*self.parameters, self.result])

    def __str__(self) -> str:
        return f"fn({', '.join(map(str, self.parameters))}) {self.result}"


I8, I16, I32, I64 = (integer(bits, True) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (integer(bits, False) for bits in (8, 16, 32, 64))
F16, BF16, F32 = Float("f16", 16), Float("bf16", 16), Float("f32", 32)
BOOL = Bool("bool")
VOID, TYPE, MODULE = Type("void"), Type("type"), Type("imported_module")
INT, FLOAT = Type("comptime_int"), Type("comptime_float")
STRING, ANY_STRUCT = Type("comptime_string"), Type("comptime_struct")
NEVER = Type("noreturn")  # of an expression that control does not come back from
GENERIC = Type("generic function")

COLOR, DIRECTION, MICROTHREAD = Handle("color"), Handle("direction"), Handle("ut_id")
INPUT_QUEUE, OUTPUT_QUEUE = Handle("input_queue"), Handle("output_queue")
LOCAL_TASK, DATA_TASK, CONTROL_TASK = (Handle(f"{kind}_task_id") for kind in ("local", "data", "control"))

ADDRESS = Pointer(U16, is_many=True)
# A fabric descriptor keeps a queue that is known only at run time in `address`, and such a color in `stride`.
# A circular buffer keeps its position in `stride`.
MEM1D, MEM4D, CIRCBUF, FABIN, FABOUT = DESCRIPTORS = tuple(
    Struct(name, (("kind", KindOf(name)), ("address", ADDRESS), ("length", U16), ("stride", I16)))
    for name in ("mem1d_dsd", "mem4d_dsd", "circbuf_dsd", "fabin_dsd", "fabout_dsd")
)
ON_FABRIC = FABIN, FABOUT
FIFO, XDSR, SR = Type("fifo_dsd"), Type("xdsr"), Type("sr")
DSR_DEST, DSR_SRC1 = Type("dsr_dest"), Type("dsr_src1")
DSRS = DSR_DEST, Type("dsr_src0"), DSR_SRC1, Type("dsr_fifo_dest"), Type("dsr_fifo_src1")

NAMED = {
    type.name: type
    for type in (
        *(I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, Float("cb16", 16), BOOL),
        *(VOID, TYPE, MODULE, INT, FLOAT, STRING, ANY_STRUCT),
        *(COLOR, DIRECTION, MICROTHREAD, INPUT_QUEUE, OUTPUT_QUEUE, LOCAL_TASK, DATA_TASK, CONTROL_TASK),
        *(*DESCRIPTORS, FIFO, XDSR, SR, *DSRS),
    )
}


def element_of(type: Type) -> Type:
    """Of an array. Any other type is its own."""
    return type.element if isinstance(type, Array) else type


def is_integer(type: Type) -> bool:
    return type is INT or isinstance(type, Integer)


def is_float(type: Type) -> bool:
    return type is FLOAT or isinstance(type, Float)
