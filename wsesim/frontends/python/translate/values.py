"""What an expression of PE code can evaluate to, besides a Python constant."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import Any

import numpy as np

from wsesim.backend.ir import Scalar, Whole
from wsesim.backend.types import ScalarType
from wsesim.errors import quoted
from wsesim.frontends.python.dsl.kernel import Task
from wsesim.frontends.python.dsl.storage import Array, Descriptor, Fifo, Part, Queue, Variable
from wsesim.frontends.python.dsl.types import BOOL
from wsesim.image.functions import Function
from wsesim.image.isa import Op

Axis = tuple[Whole, Whole]  # a length and a stride


@dataclass(frozen=True)
class Slice:
    """Elements in SRAM. `start` counts from the start of `array`, or from address 0 if there is none."""

    type: ScalarType
    array: Any  # an array's declaration, a vertex's field, or storage of the compiler's own
    start: Whole
    length: Whole
    stride: Whole
    descriptor: Descriptor | None = None  # that holds exactly this slice
    bounds: tuple[Scalar, Scalar] | None = None  # without `array`: where that starts and ends, from address 0
    axes: tuple[Axis, ...] = ()  # from the outermost, if it is indexed in several dimensions
    holder: Array | None = None  # a swapped array, if this is all that it holds at present
    is_restrided: bool = False  # only the run knows its stride, which is not just that of a descriptor
    is_backwards: bool = False  # it comes from a slice with a negative step


@dataclass(frozen=True, kw_only=True)
class Walk(Slice):
    """Elements in several dimensions or a circle. `length` counts all, and `stride` is the innermost."""

    dimensions: tuple[tuple[Whole, Whole], ...]  # from the innermost: its length, and the next one's stride
    phase: Whole = 0  # the elements to skip
    is_circle: bool = False


@dataclass(frozen=True)
class Stream:
    """The next elements of a queue; as many as the other operands have, if there is no length."""

    queue: Queue
    length: Whole | None = None
    index: Whole | None = None  # that each wavelet carries
    options: int = 0


@dataclass(frozen=True)
class FifoPart:
    """Likewise for a FIFO."""

    fifo: Fifo
    length: Whole | None = None

    @property
    def type(self) -> ScalarType:
        return self.fifo.type


@dataclass(frozen=True)
class Formula:
    """An operation on vectors that still lacks its destination. Its operands may be formulas too."""

    function: Function | Op
    a: Any
    b: Any = None
    factor: Any = None
    subtracts: bool = False  # the factor is negated once the elements' type is known
    type: ScalarType | None = None  # of the result, unless only queues and scalars go into it


@dataclass(frozen=True, eq=False)
class RandomVector:
    """Elements that are made one by one, by the code that `draw` emits."""

    type: ScalarType
    length: Whole
    draw: Callable[[], Scalar]


@dataclass(frozen=True)
class Method:
    """One of a scalar or a vector, on its way to being called."""

    name: str
    lowering: Callable[..., Any]
    owner: Any


@dataclass(frozen=True)
class ControlWavelet:
    payload: Whole


@dataclass(frozen=True)
class Range:
    """A range with a bound that is known only at run time."""

    start: Any
    stop: Any
    step: Any


def is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer | np.bool_)


def is_bool(value: object) -> bool:
    return value.type is BOOL if isinstance(value, Scalar) else isinstance(value, bool | np.bool_)


def is_number(value: object) -> bool:
    return is_integer(value) or isinstance(value, float | np.floating)


def is_vector(value: object) -> bool:
    return isinstance(value, Array | Part | Queue | Fifo | Slice | Stream | FifoPart | Formula | RandomVector)


def is_constant(value: object) -> bool:
    return not isinstance(
        value, Scalar | Slice | Stream | FifoPart | Formula | RandomVector | Method | ControlWavelet | Range
    )


def is_known(value: object) -> bool:
    """Whether Python can work with a value at compile time: nothing in it is the PE's."""
    if isinstance(value, tuple | list):
        return all(map(is_known, value))
    return is_constant(value) and not isinstance(value, Array | Part | Queue | Fifo | Variable | Descriptor)


def describe(value: object) -> str:
    """A value as an error message names it."""
    match value:
        case Scalar():
            return f"a value of type {value.type}"
        case Walk(axes=(_, *_)):
            return "a block whose rows do not follow one another"
        case Walk():
            return "a view that is circular or has several dimensions"
        case Fifo() | FifoPart():
            return "a FIFO"
        case Array(shape=(_, _, *_)) | Slice(axes=(_, *_)):
            return f"a matrix of {value.type}"
        case Array() | Part() | Slice():
            return f"a vector of {value.type}"
        case Queue() | Stream():
            return "a queue"
        case Formula() | RandomVector():
            return "a vector operation"
        case Method():
            return f"the method {value.name}"
        case ControlWavelet():
            return "a control wavelet"
        case Task():
            return f"the {value.kind.value} {value.name}"
        case Range():
            return "a range with run-time bounds"
        case MethodType():
            return f"the plain method {value.__name__}"
        case tuple() | list():
            return f"a sequence of {len(value)}"
        case np.ndarray():
            return "a NumPy array of the host"
    return quoted(value)
