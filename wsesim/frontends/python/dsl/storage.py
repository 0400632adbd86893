"""What a kernel declares in `__init__`: variables, arrays, FIFOs, descriptors, queues and routines."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from wsesim.backend.types import CONTINUATION, ScalarType
from wsesim.errors import CompileError, Source
from wsesim.frontends.python.dsl.arguments import flag, label, refusal, whole_number
from wsesim.frontends.python.dsl.copying import own_array
from wsesim.frontends.python.dsl.types import BOOL, scalar_type
from wsesim.image.isa import DIMENSIONS

MAX_ARRAY_LENGTH = 1 << 30
MAX_ROUTINE_CYCLES = 30_000
_serial = itertools.count()


@dataclass(eq=False, kw_only=True)
class Declaration:
    source: Source  # no default: the caller of a factory would be the generated __init__
    serial: int = field(default_factory=_serial.__next__)  # SRAM is laid out in the order of creation


@dataclass(eq=False)
class Variable(Declaration):
    type: ScalarType
    initial: Any = None


class ColorVariable(Variable):
    """For `pe.tie` in a library. It starts as a channel for each PE, and holds the color that this gets."""


@dataclass(eq=False)
class Array(Declaration):
    type: ScalarType
    length: int
    initial: Any
    align: int
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Part:
        return self.whole[key]

    def __iter__(self) -> Iterator[Part]:
        return iter(self.whole)

    def __setitem__(self, *_: object) -> NoReturn:
        raise _no_elements()

    @property
    def whole(self) -> Part:
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        return Part(self, 0, tuple(zip(self.shape, strides, strict=True)))


@dataclass(frozen=True)
class Part:
    """A slice of an array that is taken on the host. Each axis has a length and a stride."""

    array: Array
    start: int
    axes: tuple[tuple[int, int], ...]

    @property
    def type(self) -> ScalarType:
        return self.array.type

    def __len__(self) -> int:
        return self.axes[0][0]

    def __iter__(self) -> Iterator[Part]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Part:
        keys = key if isinstance(key, tuple) else (key,)
        if not all(each is ... or isinstance(each, slice | int | np.integer) for each in keys):
            raise _no_elements()
        # NumPy works out the places, in an array of bytes that is never read.
        places = np.lib.stride_tricks.as_strided(np.zeros(1, np.uint8), *zip(*self.axes, strict=True))  # type: ignore[call-overload]
        try:
            chosen = places[keys if ... in keys else (*keys, ...)]
        except (IndexError, TypeError, ValueError) as error:
            raise refusal(f"this slice fails: {error}", "check its bounds") from None
        if not chosen.ndim:
            raise _no_elements()
        start = self.start + chosen.ctypes.data - places.ctypes.data
        return Part(self.array, start, tuple(zip(chosen.shape, chosen.strides, strict=True)))

    def __setitem__(self, *_: object) -> NoReturn:
        raise _no_elements()


def _no_elements() -> CompileError:
    fix = "index it in PE code; give its contents with array(type, length, values) or runtime.write"
    return refusal("an array has no elements on the host", fix)


@dataclass(eq=False)
class Fifo(Declaration):
    type: ScalarType
    length: int
    on_push: Any
    on_pop: Any


@dataclass(eq=False)
class Descriptor(Declaration):
    type: ScalarType
    advance: bool
    initial: Part | None


@dataclass(eq=False)
class Queue(Declaration):
    is_input: bool
    id: int
    color: Any
    packed: bool
    task: Any = None

    @property
    def side(self) -> str:
        return "input" if self.is_input else "output"


@dataclass(frozen=True)
class Routine:
    name: str
    cycles: int


def var(type: Any, initial: ArrayLike | None = None) -> Any:
    """A scalar in SRAM. `initial` is one value, or one for each PE, indexed [y, x]; the default is 0."""
    return Variable(scalar_type(type), own_values(type, initial), source=Source.of_caller())


def array(
    type: Any, length: int | tuple[int, ...], initial: ArrayLike | None = None, align: int | None = None
) -> Any:
    """An array in SRAM, zero unless `initial` is given, which must broadcast to [y, x, element].

    With a shape in place of the length, it has up to four dimensions, and lies row after row.
    Arrays follow one another in the order of their creation, each at a multiple of `align` bytes.
    """
    element = element_type(type)
    align = whole_number(element.bytes if align is None else align, "align", element.bytes, 4096)
    if align & (align - 1):
        raise refusal(f"align cannot be {align}", "give a power of two")
    lengths = length if isinstance(length, tuple | list) else [length]
    whole_number(len(lengths), "the number of an array's dimensions", 1, DIMENSIONS)
    shape = tuple(whole_number(each, "an array's length", 1, MAX_ARRAY_LENGTH) for each in lengths)
    size = whole_number(math.prod(shape), "an array's length", 1, MAX_ARRAY_LENGTH)
    return Array(element, size, own_values(type, initial), align, shape, source=Source.of_caller())


def fifo(type: Any, length: int, on_push: Any = None, on_pop: Any = None) -> Any:
    """A first-in, first-out buffer in SRAM, which vector statements use like a queue.

    Once `pe.attempt` has found it empty, the next push activates the task `on_push`.
    Once that has found it full, the next pop activates `on_pop`.
    """
    length = whole_number(length, "a FIFO's length", 1, MAX_ARRAY_LENGTH)
    return Fifo(element_type(type), length, on_push, on_pop, source=Source.of_caller())


def descriptor(type: Any, initial: Any = None, advance: bool = False) -> Any:
    """A variable that holds a slice of an array, ready in a descriptor register.

    `initial` is an array or a slice of one, which is loaded before the program starts.
    With `advance`, it moves on past its elements after each operation that uses it.
    """
    part = initial.whole if isinstance(initial, Array) else initial
    if part is not None and not (isinstance(part, Part) and part.type is element_type(type)):
        fix = "give an array of that type, or a slice such as self.x[2:6]; name advance=True"
        raise refusal(f"a descriptor of {element_type(type)} cannot start as this", fix)
    return Descriptor(element_type(type), flag(advance, "advance"), part, source=Source.of_caller())


def input_queue(id: int, color: ArrayLike, task: Any = None, packed: bool = False) -> Any:
    """The queue in which wavelets of `color` (one, or one for each PE) reach the core.

    `task` is a data task to run for each wavelet. With `packed`, a wavelet holds two 16-bit elements.
    """
    return _queue(True, id, color, packed, task)


def output_queue(id: int, color: ArrayLike, packed: bool = False) -> Any:
    """The queue through which the core sends on `color` (one, or one for each PE)."""
    return _queue(False, id, color, packed)


def _queue(is_input: bool, id: int, color: ArrayLike, packed: bool, task: Any = None) -> Queue:
    id, source = whole_number(id, "a queue's id", 0, 255), Source.of_caller(past_libraries=True)
    return Queue(is_input, id, own_array(color), flag(packed, "packed"), task, source=source)


def routine(name: str, cycles: int) -> Routine:
    """The declared cost of compiled code that the program does not spell out. `pe.spend` charges it."""
    return Routine(
        label(name, "a routine's name"), whole_number(cycles, "a routine's cycles", 0, MAX_ROUTINE_CYCLES)
    )


def own_values(type: Any, given: Any) -> Any:
    """A copy of a host's values for this type. As in PE code, any number but 0 is 1 in a bool."""
    values = own_array(given)
    is_regular = np.isscalar(values) or isinstance(values, np.ndarray)  # and not ragged
    if scalar_type(type) is BOOL and is_regular and np.asarray(values).dtype.kind in "iuf":
        return own_array(np.asarray(values), bool)
    return values


def element_type(type: Any) -> ScalarType:
    if scalar_type(type) is CONTINUATION:
        raise refusal("an array cannot hold continuations", "use var(Continuation)")
    return scalar_type(type)
