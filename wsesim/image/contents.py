"""A compiled program: all that an engine needs, and the source map for those who explain it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from wsesim.errors import Source
from wsesim.image.debug import Debug
from wsesim.image.isa import Type
from wsesim.machine import Machine

_BF16_NAN = 0x7FC0


@dataclass(frozen=True)
class Symbol:
    """A variable or an array in SRAM. `initial` broadcasts to (height, width, length)."""

    name: str
    address: int
    length: int
    dtype: np.dtype
    initial: np.ndarray | None
    source: Source
    origin: object = None  # the front end's own handle, which the host may use for the name
    is_bool: bool = False  # any number but 0 that the host writes becomes 1
    is_object: bool = True  # a real PE has it among its data, and not in registers, on its stack or nowhere
    shape: tuple[int, ...] = ()  # if it has several dimensions
    is_bf16: bool = False  # its u16s are the bits of floats, which the host converts
    pointer: int | None = None  # the address of a u16 with the element of SRAM at which it lies at present

    @property
    def bytes(self) -> int:
        return self.length * self.dtype.itemsize

    def address_in(self, pointers: np.ndarray, data_bytes: int) -> np.ndarray:
        """From the two bytes of its pointer. Even a damaged checkpoint leads only to the PE's data."""
        return np.minimum(
            pointers.view(np.uint16)[..., 0].astype(int) * self.dtype.itemsize, data_bytes - self.bytes
        )


@dataclass(frozen=True)
class Entry:
    """A function that the host can launch."""

    address: int
    parameters: dict[str, np.dtype]
    source: Source


@dataclass(frozen=True)
class States:
    """A state machine: the symbol that holds its state, the states by number, and the transitions."""

    variable: str
    names: dict[int, str]
    transitions: list[tuple[str, str]]
    entries: dict[str, int]  # where each state begins; only a taken branch leads there


@dataclass
class KernelImage:
    """What the PEs that run one kernel have in common."""

    name: str
    table: np.ndarray
    symbols: dict[str, Symbol]
    data_bytes: int  # without the runtime's reserve
    code_bytes: int = 0  # estimated, likewise
    exports: dict[str, Entry] = field(default_factory=dict)
    input_colors: dict[int, np.ndarray] = field(default_factory=dict)  # by queue id, a color for each PE
    output_colors: dict[int, np.ndarray] = field(default_factory=dict)
    task_names: dict[int, str] = field(default_factory=dict)  # by scheduler slot
    control_task_names: dict[int, str] = field(default_factory=dict)
    blocked: int = 0  # the slots that start blocked
    microthreads: set[int] = field(default_factory=set)
    routines: dict[str, int] = field(default_factory=dict)  # their declared cycles
    state_machines: list[States] = field(default_factory=list)
    activated: int = 0  # the slots of the local tasks that start as soon as the PE is loaded
    # By the names that the host knows: the u16 symbols that hold a byte address to copy to and from.
    pointers: dict[str, str] = field(default_factory=dict)

    @property
    def object_bytes(self) -> int:
        """The data that a real PE has."""
        return self.data_bytes - sum(each.bytes for each in self.symbols.values() if not each.is_object)


@dataclass
class Image:
    """Arrays over PEs are indexed [y, x]."""

    machine: Machine  # that it was compiled for
    kernels: list[KernelImage]
    placement: np.ndarray  # an index into `kernels`, or NONE where only the router works
    code: np.ndarray
    vector_operations: np.ndarray
    debug: Debug
    registers: int
    switches: dict[int, np.ndarray]  # by color
    halted: np.ndarray  # the colors that start in teardown, as a mask
    rewritten: set[int]  # the colors whose routes the code may change
    filters: dict[int, np.ndarray] = field(default_factory=dict)  # by color, for those that have any
    # For both colors of a pair: the sides from which each router takes one as the other.
    swaps: dict[int, np.ndarray] = field(default_factory=dict)
    streams: list[tuple[int, bool]] = field(default_factory=list)  # the host's: a color, and whether inbound
    is_raw: bool = False  # the fabric is as lenient as the chip's, and has all its options

    def __repr__(self) -> str:
        return f"<Image for {self.width} x {self.height} PEs of {self.machine.name}>"

    @property
    def width(self) -> int:
        return self.placement.shape[1]

    @property
    def height(self) -> int:
        return self.placement.shape[0]

    def queue_holders(self, color: int, is_input: bool) -> np.ndarray:
        """The PEs that start with an input queue, or an output queue, on a color."""
        holders = np.zeros(self.placement.shape, bool)
        for number, kernel in enumerate(self.kernels):
            for colors in (kernel.input_colors if is_input else kernel.output_colors).values():
                holders |= (self.placement == number) & (colors == color)
        return holders


@cache
def wrapping(type: Type) -> tuple[int, int]:
    """An instruction's `lowest` and `mask`."""
    bits = 8 * type.dtype.itemsize
    return -(1 << bits - 1) if type.dtype.kind == "i" else 0, (1 << bits) - 1


def bf16_bits(values: np.ndarray | np.floating) -> np.ndarray:
    """The nearest bf16s. Where rounding to f32 has made a tie, the value itself says which way to go."""
    with np.errstate(over="ignore", invalid="ignore"):
        singles = np.asarray(values, np.float32)
        excess, words = np.abs(values) - np.abs(singles), singles.view(np.uint32).astype(np.int64)
    goes_up = np.where(excess == 0, words >> 16 & 1, excess > 0)
    return np.where(np.isnan(singles), _BF16_NAN, words + 0x7FFF + goes_up >> 16).astype(np.uint16)


def bf16_values(bits: np.ndarray) -> np.ndarray:
    return np.asarray(bits.astype(np.uint32) << 16).view(np.float32)


def as_bf16(values: object) -> np.ndarray | None:
    """Like `exactly_as`."""
    if (given := exactly_as(values, np.dtype(np.float64))) is None:
        return None
    bits = bf16_bits(given)
    return bits if np.all(np.isfinite(bf16_values(bits)) == np.isfinite(given)) else None


def exactly_as(values: object, dtype: np.dtype) -> np.ndarray | None:
    """Host values as elements of SRAM, or None if that would lose more than a float's rounding."""
    try:
        given = np.asarray(values)
    except ValueError:
        return None
    if given.dtype.kind not in "biuf":
        return None
    if given.dtype == dtype:
        return given
    with np.errstate(all="ignore"):
        converted = given.astype(dtype)
    kept = np.isfinite(converted) == np.isfinite(given) if dtype.kind == "f" else converted == given
    return converted if np.all(kept) else None
