"""The code that the chip needs for a vector statement: one operation, several, or a loop over elements."""

from __future__ import annotations

import ast
import math
from dataclasses import replace
from typing import Any

import numpy as np

from wsesim.backend.builder import temporary
from wsesim.backend.ir import Scalar, Whole
from wsesim.backend.types import F32, I32, ScalarType
from wsesim.errors import CompileError
from wsesim.frontends.python.translate.resources import Resources
from wsesim.frontends.python.translate.scalars import Scalars, bits_of, check_assignable, type_of
from wsesim.frontends.python.translate.shapes import Shapes
from wsesim.frontends.python.translate.slices import Slices, as_operand
from wsesim.frontends.python.translate.values import Formula, RandomVector, Slice, Stream, is_vector
from wsesim.frontends.python.translate.vectors import formulas, workarounds
from wsesim.frontends.python.translate.vectors.blocks import Blocks, is_in_image
from wsesim.frontends.python.translate.vectors.elements import Elements
from wsesim.frontends.python.translate.vectors.formulas import HALVES, element_type, is_widening, leaves
from wsesim.frontends.python.translate.vectors.instructions import has_instruction
from wsesim.frontends.python.translate.vectors.operations import (
    Operations,
    Threading,
    check_bools,
    check_destination,
    common_length,
)
from wsesim.frontends.python.translate.vectors.overlaps import check_backwards
from wsesim.image.functions import Function
from wsesim.image.isa import MAIN_THREAD, Op

_BY_VALUE = (Function.MAXIMUM, Function.MINIMUM, Op.QUOTIENT, Op.REMAINDER)


class Lowering:
    def __init__(self, scalars: Scalars, slices: Slices, shapes: Shapes, resources: Resources) -> None:
        self._scalars, self._slices, self._shapes, self._resources = scalars, slices, shapes, resources
        self._builder, self._on_mesh = scalars.builder, resources.machine.family == "mesh"
        self._elements = Elements(scalars, slices, resources)
        self._operations = Operations(scalars, slices, resources)
        self._blocks = Blocks(scalars, slices, shapes, resources)

    def issue(self, destination: Any, source: Any, threading: Threading) -> Scalar | None:
        """Returns the elements done, if the operation may stop."""
        to, source = as_operand(destination), as_operand(source)
        check_destination(to)
        operands = [to, *leaves(source)]
        self._shapes.check_alike(operands)
        for operand in operands[1:]:
            check_backwards(self._scalars, self._slices, to, operand)
        if isinstance(source, Formula | Slice):
            self._resources.overwrites.note_statement(to, operands[1:], self._builder.source)
        done = None
        if not isinstance(source, Formula | RandomVector) or _is_one_operation(source):
            done = self._issue_one(to, source, threading)
        elif threading.thread != MAIN_THREAD or threading.may_stop:
            what = "an attempt" if threading.may_stop else "a microthread"
            fix = "work this out in an array, with a statement of its own"
            raise CompileError(f"{what} does one operation, on vectors of one type", fix)
        elif any(isinstance(each, Stream) and each.options for each in operands):
            fix = "work this out in an array, with a statement of its own"
            raise CompileError("a queue that advances or is transformed takes only one operation", fix)
        else:
            self._blocks.run(to, self._prepared(to, source))
        self._advance(operands, done)
        return done

    def reduce(self, function: Function, source: Any) -> Scalar:
        """The sum, the maximum or the minimum of all elements."""
        if (given := element_type(source)) is None:
            raise CompileError("nothing here gives the type of the elements", "write queue[:count].view(f32)")
        if function is Function.ADD and given in HALVES:  # as in NumPy, and at no further cost
            return self._scalars.convert(self.reduce(function, formulas.converted(source, F32)), given)
        work = formulas.formula(function, source, source)
        assert work.type
        operands = list(leaves(work.b))
        self._shapes.check_alike(operands)
        length = common_length(operands, may_be_one=False)
        if function is not Function.ADD:
            fix = "test its length first"
            self._scalars.require(
                ast.NotEq, length, 0, [f"an empty vector has no {function.name.lower()}"], fix
            )
        if function is Function.MINIMUM and given.is_float and self._on_mesh:  # the chip has only a maximum
            largest = self.reduce(Function.MAXIMUM, formulas.formula(Function.NEGATE, source))
            return self._scalars.compute(Function.NEGATE, given, largest)
        total = self._scalars.move(temporary(work.type), _neutral(function, work.type))
        work = self._prepared(total, replace(work, a=total))
        if self._blocks.splits(work, total):
            cell = Slice(total.type, self._resources.own(f"total {total.type}", total.type, 1), 0, length, 0)
            self._slices.store(cell, total)
            self._blocks.run(cell, replace(work, a=cell))
            total = self._slices.load(cell)
        else:
            self._blocks.run(total, work)
        self._advance(operands, None)
        return total

    def _advance(self, operands: list[Any], done: Scalar | None) -> None:
        for part in {each.descriptor: each for each in operands if isinstance(each, Slice)}.values():
            self._slices.advance(replace(part, length=done or part.length))

    def _issue_one(self, to: Any, source: Any, threading: Threading) -> Scalar | None:
        operands, unfit = [to, *leaves(source)], None
        if isinstance(source, Formula) and self._on_mesh:
            is_blocking = threading == Threading(self._resources.main_priority)
            if has_instruction(work := self._prepared(to, source, is_final=False), to):
                workarounds.pay_for_scalars(self._builder, work)
            elif is_blocking and all(isinstance(each, Slice) for each in operands):
                self._blocks.run(to, self._fitted(work))
                return None
            else:
                unfit = self._fitted(work)
        length = common_length(operands)
        self.pay_for_operands(operands, length)
        # Without an instruction, the core pays for a loop: before it sends, or once all has arrived.
        receives_first = threading.thread == MAIN_THREAD and not isinstance(to, Stream)
        pays_last = receives_first or threading.may_stop
        if unfit and not pays_last:
            self._elements.pay_for_map(unfit, length)
        done = self._operations.issue(to, source, threading)
        if unfit and pays_last:
            self._elements.pay_for_map(unfit, done or length)
        return done

    def pay_for_operands(self, operands: list[Any], length: Whole) -> None:
        if self._on_mesh:
            workarounds.pay_for_operands(self._builder, operands, length)

    def _prepared(self, to: Any, source: Any, is_final: bool = True) -> Formula:
        """With all its types. If it `is_final`, its scalars have been made to fit them."""
        work = source if isinstance(source, Formula) else formulas.formula(Function.MOVE, source)
        type = formulas.one_type([element_type(to), work.type])
        operands = (each for node in formulas.nodes(work) for each in (node.a, node.b, node.factor))
        scalars = [each for each in operands if each is not None and not is_vector(each)]
        if not (type or scalars):
            raise CompileError("nothing here gives the type of the elements", "write queue.view(f32)")
        work = formulas.typed(work, type or type_of(scalars[0]))
        check_bools(to, work)
        return self._fitted(work) if is_final else work

    def _fitted(self, work: Formula) -> Formula:
        def fit(value: Any) -> Any:
            if isinstance(value, Formula):
                return self._fitted(value)
            return value if value is None or is_vector(value) else self._as_element(value, work)

        is_count = formulas.is_shift(work.function) and not is_vector(work.b)
        if is_count:
            check_assignable(work.b, I32)
        factor = work.factor
        if is_widening(work.b) and isinstance(factor, Scalar) and factor.type == element_type(work.b.a):
            factor = self._scalars.convert(factor, F32)
        return replace(work, a=fit(work.a), b=work.b if is_count else fit(work.b), factor=fit(factor))

    def _as_element(self, value: Any, work: Formula) -> Any:
        """A scalar wraps to the elements' type, except where that would change an order or a quotient."""
        assert work.type
        check_assignable(value := self._scalars.fitting(value, work.type), work.type)
        if not isinstance(value, Scalar):
            bits_of(value, work.type)  # which refuses one that does not fit
            return value
        if any(work.function is each for each in _BY_VALUE):
            return self._scalars.unchanged(value, work.type)
        with self._builder.free():
            return self._scalars.convert(value, work.type)


def _is_one_operation(work: Formula | RandomVector) -> bool:
    if isinstance(work, RandomVector) or any(
        isinstance(each, Formula | RandomVector) for each in (work.a, work.b)
    ):
        return False
    return is_in_image(work)


def _neutral(function: Function, type: ScalarType) -> float:
    if function is Function.ADD:
        return 0
    limits = None if type.is_float else np.iinfo(type.dtype)
    low, high = (limits.min, limits.max) if limits else (-math.inf, math.inf)
    return low if function is Function.MAXIMUM else high
