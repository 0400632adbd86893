"""The chip's way round the limits of its descriptors. The image has none, so this only takes time."""

from __future__ import annotations

from typing import Any

from wsesim.backend import ir
from wsesim.backend.builder import Builder, temporary
from wsesim.backend.ir import SHORT_STRIDES, Charge, Label, Scalar, Whole
from wsesim.backend.types import I32
from wsesim.frontends.python.translate.values import Formula, Slice, Walk, is_vector
from wsesim.frontends.python.translate.vectors.elements import counting
from wsesim.image.functions import Function
from wsesim.image.isa import Op, Order

LONGEST_EXTENT = 0x7FFE  # one more stands for an operation without end


def pay_for_operands(builder: Builder, operands: list[Any], length: Whole) -> None:
    parts = [each for each in operands if isinstance(each, Slice)]
    walks = [each for each in parts if isinstance(each, Walk)]
    if any(each.is_circle and isinstance(each.stride, int) and each.stride != 1 for each in walks):
        _by_elements(builder, len(parts), length)
        return
    if uneven := [each for each in walks if not each.is_circle and not _is_constant(each)]:
        _by_rows(builder, len(parts), uneven[0])
    if strides := [each.stride for each in parts if each.is_restrided]:
        _by_elements_if_long(builder, len(parts), length, strides)
    if isinstance(length, int) and any(not isinstance(each, Walk) or each.is_circle for each in operands):
        _reload(builder, len(operands), (length - 1) // LONGEST_EXTENT)


def pay_for_scalars(builder: Builder, work: Formula) -> None:
    """Where an instruction takes no scalar, it gets a descriptor of stride 0 that points to one."""
    assert work.type
    is_difference = work.function in (Function.SUBTRACT, Function.NEGATE) and not work.type.is_float
    first = 0 if work.function is Function.NEGATE else work.a
    if (is_difference or work.function is Function.MULTIPLY_ADD) and not is_vector(first):
        builder.emit(ir.Describe([ir.Descriptor((first if isinstance(first, Scalar) else 0,))]))


def _is_constant(walk: Walk) -> bool:
    """A descriptor of several dimensions takes only constants for its lengths and strides."""
    return not any(isinstance(each, Scalar) for each in (walk.length, walk.stride, *sum(walk.dimensions, ())))


def _by_elements(builder: Builder, operands: int, length: Whole) -> None:
    """A scalar loop, which accesses each operand and moves its pointer on."""
    with counting(builder, length, Charge.LOOP):
        for _ in range(operands):
            builder.emit(ir.Delay("core.load_cycles"))
            builder.emit(ir.Delay("core.alu_cycles"))


def _by_elements_if_long(builder: Builder, operands: int, length: Whole, strides: list[Whole]) -> None:
    """The test is free, since whoever writes this for the chip knows which way is needed."""
    is_long, done = Label(), Label()
    with builder.free():
        for stride in strides:
            builder.emit(ir.Branch(Order.LESS, stride, SHORT_STRIDES[0], is_long))
            builder.emit(ir.Branch(Order.GREATER, stride, SHORT_STRIDES[-1], is_long))
        builder.emit(ir.Jump(done))
    with builder.without_room():
        builder.emit(is_long)
        _by_elements(builder, operands, length)
        builder.emit(ir.Jump(done, charge=Charge.FREE))  # so that the timing goes on from the usual way
    builder.emit(done)


def _by_rows(builder: Builder, operands: int, walk: Walk) -> None:
    with builder.free():
        row = builder.emit(ir.Compute(temporary(I32), Function.MAXIMUM, walk.dimensions[0][0], 1)).result
        rows = builder.emit(ir.Arithmetic(temporary(I32), Op.QUOTIENT, walk.length, row)).result
    _reload(builder, operands, rows)


def _reload(builder: Builder, operands: int, times: Whole) -> None:
    """A loop that aims the descriptors anew for each part of an operation."""
    if isinstance(times, Scalar) or times > 0:
        with counting(builder, times, Charge.LOOP) as part:
            builder.emit(ir.Describe([ir.Descriptor((part, number)) for number in range(operands)]))
            builder.emit(ir.Delay("vector.settle_cycles"))
