"""The operands of an operation on descriptors: their kinds, their lengths and their elements.

The instruction set fixes an operation's queues and tasks. In CSL they travel with a descriptor, through
variables and registers. So this finds all the kinds that each operand may have, emits one operation for
each combination, and lets free branches choose.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wsesim.backend import ir
from wsesim.backend.ir import Scalar, Whole, Word
from wsesim.backend.types import ScalarType
from wsesim.frontends.csl.device.descriptors import (
    ENDLESS,
    PLAIN,
    Fabric,
    Fifo,
    Load,
    Memory,
    Register,
    Settings,
)
from wsesim.frontends.csl.device.queues import ANY_COLOR, ANY_QUEUE, unassigned
from wsesim.frontends.csl.device.tile import tile_of
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import memory, types
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.values import Place, Value, place_of
from wsesim.image.isa import MAX_VECTOR_LENGTH, Bound, Op, Order


@dataclass(frozen=True)
class InRegister:
    """An operand in a descriptor register. `load` is the one that is sure to have come last, if any is."""

    register: Register
    load: Load | None


@dataclass(frozen=True)
class Operand:
    """One of a known kind. A kind of None is a scalar, whose bits are in `address`."""

    kind: Memory | Fabric | Fifo | None
    address: Word = 0
    length: Whole | None = None  # None for a scalar, and for a pointer to one
    stride: Whole = 0
    settings: Settings = PLAIN
    register: Register | None = None

    @property
    def is_circular(self) -> bool:
        return isinstance(self.kind, Memory) and self.kind.is_circular

    @property
    def step(self) -> Whole:
        return 1 if self.is_circular else self.stride

    @property
    def phase(self) -> Whole:
        """The elements that earlier operations have passed."""
        return self.stride if self.is_circular else 0


Given = Value | InRegister | Operand  # a descriptor, or what stands in its place


def loaded(code: Code, dsd: Value, has_options: bool) -> ir.Descriptor:
    """For the time that a descriptor takes on its way into a register."""
    kind = dsd.data["kind"]
    if kind.is_known and isinstance(kind.data, Memory):
        dimensions = 1 + len(kind.data.dimensions)
    else:
        dimensions = 2 if dsd.type is types.MEM4D else 1
    return ir.Descriptor(tuple(map(code.word_or_address, dsd.data.values())), dimensions, has_options)


def with_kinds(code: Code, given: Sequence[Given], emit: Callable[[list[Operand]], object]) -> None:
    """Emit something for each combination of kinds that the operands may have."""

    def go_on(chosen: list[Operand], is_sure: bool) -> None:
        if chosen and isinstance(kind := chosen[-1].kind, Fabric) and kind.queue == ANY_QUEUE:
            *earlier, last = chosen
            queue = Value(types.INPUT_QUEUE if kind.is_input else types.OUTPUT_QUEUE, last.address)
            with_queue(
                code, queue, lambda id: go_on([*earlier, replace(last, kind=replace(kind, queue=id))], False)
            )
            return
        if len(chosen) < len(given):
            _with_kind(
                code, given[len(chosen)], lambda each, is_only: go_on([*chosen, each], is_sure and is_only)
            )
            return
        try:
            emit(chosen)
        except CslError as error:
            if is_sure:
                raise
            code.fail(error.rule, error.fix)  # the run may never come to this combination

    go_on([], True)


def with_queue(code: Code, queue: Value, emit: Callable[[int], object]) -> None:
    """Emit something for each queue that a value may hold: those that the kernel has as numbers."""
    ids = [queue.data] if queue.is_known else sorted(code.unit.handles[queue.type])
    error = unassigned(queue.type)
    code.choose(queue.data, {id: id for id in ids}, emit, lambda: code.fail(error.rule, error.fix))


def _with_kind(code: Code, given: Given, emit: Callable[[Operand, bool], object]) -> None:
    if isinstance(given, Operand):
        emit(given, True)
    elif isinstance(given, InRegister):
        _with_loaded_kind(code, given, emit)
    else:
        kind, address, length, stride = given.data.values()
        numbers = code.word_or_address(address), code.word(length), code.word(stride)
        kinds = code.unit.possible_kinds(code.unit.origin(kind))
        code.choose(
            code.word(kind),
            kinds,
            lambda each: emit(Operand(each, *numbers), len(kinds) == 1),
            lambda: code.fail("a descriptor is used before it is assigned", "make it with @get_dsd"),
        )


def _with_loaded_kind(code: Code, given: InRegister, emit: Callable[[Operand, bool], object]) -> None:
    register = given.register
    cases: dict[int, tuple[Any, Settings]] = {
        load.number << 16 | number: (kind, load.settings)
        for load in ([given.load] if given.load else register.loads)
        for number, kind in code.unit.possible_kinds(load.origin).items()
    }
    with code.free():
        state = {name: part.data for name, part in memory.load(code, place_of(register.state)).data.items()}
        key = code.aside(Op.OR, code.aside(Op.SHIFT_LEFT, state["load"], 16), state["kind"])
    numbers = state["address"], state["length"], state["stride"]
    code.choose(
        key,
        cases,
        lambda case: emit(Operand(case[0], *numbers, case[1], register), len(cases) == 1),
        lambda: code.fail(f"{register.state.name} is used before it is loaded", "use @load_to_dsr first"),
    )


def is_packed(code: Code, kind: Fabric) -> bool:
    """Whether a wavelet holds two operands of 16 bits."""
    tile = tile_of(code)
    if kind.is_packed is not None or not tile.packing:
        return bool(kind.is_packed)
    queues = tile.inputs if kind.is_input else tile.outputs
    color = queues.initial.get(kind.queue or 0, (None,))[0] if kind.color is None else kind.color
    default = None if color in (None, ANY_COLOR) else tile.packing.get(color, False)
    if default is None:
        rule = "on the host's stream, SDK 1.4 puts one operand of 16 bits into a wavelet, and SDK 2.10 two"
        raise CslError(rule, "say which, with .simd_mode = .{ .simd_off = true } or .{ .simd_32 = true }")
    return default


def fifo_length(fifo: Fifo, is_written: bool) -> Place:
    return place_of(fifo.lengths).part(types.U16, int(is_written), 2 * is_written)


def length_of(code: Code, operands: list[Operand]) -> Whole:
    """A fabric input decides, and else the last source of a send. In memory the shortest operand does."""
    sized = [each for each in reversed(operands) if each.length is not None]
    if not sized:
        fifos = fifos_of(operands)
        with code.free():
            return memory.load(code, fifo_length(*fifos[-1])).data if fifos else 1
    first = next((each for each in sized if isinstance(each.kind, Fabric) and each.kind.is_input), sized[0])
    length = first.length
    assert length is not None
    if not any(isinstance(each.kind, Fabric) for each in operands):
        for other in sized[1:]:
            if other.length != length:
                length = _shorter(code, length, other.length or 0)
    elif isinstance(length, int):
        return MAX_VECTOR_LENGTH if length == ENDLESS else length
    elif all(not isinstance(each.kind, Memory) for each in operands):
        with code.free():
            length = code.aside(Op.ADD, length, 0)
            with code.only_if(length, Order.EQUAL, ENDLESS):
                code.emit(ir.Move(length, MAX_VECTOR_LENGTH))
    return length


def _shorter(code: Code, a: Whole, b: Whole) -> Whole:
    with code.free():
        code.emit(ir.Check(Bound.LENGTHS, a, Order.EQUAL, b))
        if isinstance(a, int) and isinstance(b, int):
            return min(a, b)
        length = code.aside(Op.ADD, a, 0)
        with code.only_if(length, ~Order.LESS, b):
            code.emit(ir.Move(length, b))
    return length


def first_element(code: Code, operand: Operand, type: ScalarType, index: Whole = 0) -> ir.Element:
    assert isinstance(operand.kind, Memory)
    at = operand.address
    if operand.kind.takes_index and index != 0:
        at = code.aside(Op.ADD, at, code.aside(Op.MULTIPLY, index, 2))
    return memory.element_from(code, at, type)


def save_address(code: Code, operand: Operand, length: Whole, size: int) -> None:
    """Move a register that was loaded with `save_address` past the elements of an operation."""
    if not (operand.settings.saves_address and operand.register and isinstance(operand.kind, Memory)):
        return
    rounds, stride = length, operand.stride
    with code.free():
        if operand.is_circular:
            passed = code.aside(Op.ADD, operand.phase, length)
            position = code.aside(Op.REMAINDER, passed, operand.kind.dimensions[0][0])
            memory.store(code, operand.register.place("stride"), Value(types.I16, position))
            return
        for inner, outer_stride in operand.kind.dimensions:
            rounds, stride = code.aside(Op.QUOTIENT, rounds, max(inner, 1)), outer_stride
        reach = code.aside(Op.MULTIPLY, code.aside(Op.MULTIPLY, rounds, stride), size)
        address = code.aside(Op.ADD, operand.address, reach)
        memory.store(code, operand.register.place("address"), Value(types.ADDRESS, address))


def element_of(code: Code, operand: Operand, number: Scalar, type: ScalarType) -> ir.Element:
    """An operand in memory, after so many elements."""
    assert isinstance(operand.kind, Memory)
    index, stride = first_element(code, operand, type).index, operand.step
    rest = code.aside(Op.ADD, number, operand.phase) if operand.is_circular else number
    for length, next_stride in operand.kind.dimensions:
        steps = code.aside(Op.REMAINDER, rest, max(length, 1))
        index = code.aside(Op.ADD, index, code.aside(Op.MULTIPLY, steps, stride))
        rest, stride = code.aside(Op.QUOTIENT, rest, max(length, 1)), next_stride
    return ir.Element(type, None, code.aside(Op.ADD, index, code.aside(Op.MULTIPLY, rest, stride)))


def fifos_of(operands: list[Operand]) -> list[tuple[Fifo, bool]]:
    """Each with whether it is written."""
    return [(each.kind, place == 0) for place, each in enumerate(operands) if isinstance(each.kind, Fifo)]
