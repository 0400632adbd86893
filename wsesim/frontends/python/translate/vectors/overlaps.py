"""Whether a vector statement reads elements that it has written itself. Finding that out costs no cycle."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import Any

from wsesim.backend import ir
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Label, Scalar
from wsesim.backend.types import I32
from wsesim.frontends.python.translate.scalars import Scalars
from wsesim.frontends.python.translate.slices import Slices
from wsesim.frontends.python.translate.values import Slice, Walk
from wsesim.image.debug import Message
from wsesim.image.functions import Function
from wsesim.image.isa import Op, Order


def may_feed_back(to: Any, source: Any) -> bool:
    if not (isinstance(to, Slice) and isinstance(source, Slice)) or to.type.bytes != source.type.bytes:
        return False
    if to.array and source.array and to.array is not source.array:
        return False
    is_in_place = replace(to, type=source.type) == source
    return not (is_in_place and (bool(to.axes) or (type(to) is Slice and to.stride == 1)))


def check_backwards(scalars: Scalars, slices: Slices, to: Any, source: Any) -> None:
    """`x[:] = x[::-1]` reverses an array in NumPy, and here it would quietly mirror one half of it."""
    if not (may_feed_back(to, source) and (to.is_backwards or source.is_backwards)):
        return
    rule = "a slice with a negative step may overlap the other side, and elements are moved one by one"
    fix = "go through another array, or use pe.view if you mean that"
    builder, overlaps, done = scalars.builder, Label(), Label()
    with builder.free(), builder.without_room():
        branch_if_fed_back(scalars, slices, to, source, overlaps)
        builder.emit(ir.Jump(done))
        builder.emit(overlaps)
        builder.emit(ir.Report(Message((rule,), (fix,)), [], fails=True))
        builder.emit(done)


def branch_if_fed_back(scalars: Scalars, slices: Slices, to: Slice, source: Slice, label: Label) -> None:
    """It may go to `label` needlessly, but never fails to."""
    emit, is_safe = scalars.builder.emit, Label()

    def calculate(op: Op, a: ir.Value, b: ir.Value) -> Scalar:
        return emit(ir.Arithmetic(temporary(I32), op, a, b)).result

    def ends(part: Slice) -> list[Scalar]:
        """The addresses of its lowest and its highest element. For a walk, those of its array."""
        if isinstance(part, Walk):
            low, high = slices.bounds(part)
            return [calculate(Op.ADD, low, 0), calculate(Op.SUBTRACT, high, 1)]
        first = calculate(Op.ADD, slices.address(part), 0)
        reach = calculate(Op.MULTIPLY, calculate(Op.SUBTRACT, part.length, 1), part.stride)
        last = calculate(Op.ADD, first, reach)
        return [scalars.compute(each, I32, first, last) for each in (Function.MINIMUM, Function.MAXIMUM)]

    with scalars.builder.free():
        (low, high), (source_low, source_high) = ends(to), ends(source)
        emit(ir.Branch(Order.LESS, high, source_low, is_safe))
        emit(ir.Branch(Order.GREATER, low, source_high, is_safe))
        if to.stride != 0 and not isinstance(to, Walk) and not isinstance(source, Walk):
            scalars.branch(ast.NotEq, to.stride, source.stride, label, True)
            scalars.branch(ast.Eq, to.stride, 0, label, True)
            gap = calculate(Op.SUBTRACT, slices.address(to), slices.address(source))
            misalignment = calculate(Op.REMAINDER, gap, to.stride)
            emit(ir.Branch(~Order.EQUAL, misalignment, 0, is_safe))  # they interleave
            elements_behind = calculate(Op.QUOTIENT, gap, to.stride)
            emit(ir.Branch(~Order.GREATER, elements_behind, 0, is_safe))  # it reads ahead
        emit(ir.Jump(label))
        emit(is_safe)
