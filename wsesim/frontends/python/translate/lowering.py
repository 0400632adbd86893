"""The code that the chip needs for a vector statement: one operation, several, or a loop over elements."""

from __future__ import annotations

import ast
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from wsesim.backend import ir
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Label, Scalar, Whole
from wsesim.backend.types import F32, I32, ScalarType
from wsesim.errors import CompileError
from wsesim.frontends.python.translate import detours, formulas
from wsesim.frontends.python.translate.elements import Elements, counting
from wsesim.frontends.python.translate.formulas import HALVES, element_type, is_widening, leaves, with_leaves
from wsesim.frontends.python.translate.overlaps import branch_if_fed_back, may_feed_back
from wsesim.frontends.python.translate.repertoire import has_instruction, is_square
from wsesim.frontends.python.translate.resources import Resources
from wsesim.frontends.python.translate.scalars import Scalars, bits_of, check_assignable, type_of
from wsesim.frontends.python.translate.shapes import Shapes
from wsesim.frontends.python.translate.slices import Slices, as_operand
from wsesim.frontends.python.translate.values import (
    Draws,
    FifoPart,
    Formula,
    Slice,
    Stream,
    Walk,
    is_vector,
)
from wsesim.frontends.python.translate.vectors import (
    Schedule,
    Vectors,
    check_bools,
    check_destination,
    common_length,
)
from wsesim.image.functions import Function
from wsesim.image.isa import MAIN_THREAD, Op

BLOCK = 256  # elements of a partial result that a PE holds at a time


class Lowering:
    def __init__(self, scalars: Scalars, slices: Slices, shapes: Shapes, resources: Resources) -> None:
        self._scalars, self._slices, self._shapes, self._resources = scalars, slices, shapes, resources
        self._builder, self._on_mesh = scalars.builder, resources.machine.family == "mesh"
        self._elements = Elements(scalars, slices, resources)
        self._vectors = Vectors(scalars, slices, resources)
        self._buffers: list[ir.Storage] = []  # those with a partial result that is yet to be used
        self._room = BLOCK  # the elements that they need for the current statement

    def issue(self, destination: Any, source: Any, schedule: Schedule) -> Scalar | None:
        """Returns the elements done, if the operation may stop."""
        to, source = as_operand(destination), as_operand(source)
        check_destination(to)
        operands = [to, *leaves(source)]
        self._shapes.check_alike(operands)
        if isinstance(source, Formula | Slice):
            self._resources.last_terms.note_statement(to, operands[1:], self._builder.source)
        done = None
        if not isinstance(source, Formula | Draws) or _is_one_operation(source):
            done = self._issue_one(to, source, schedule)
        elif schedule.thread != MAIN_THREAD or schedule.may_stop:
            what = "an attempt" if schedule.may_stop else "a microthread"
            fix = "work this out in an array, with a statement of its own"
            raise CompileError(f"{what} does one operation, on vectors of one type", fix)
        elif any(isinstance(each, Stream) and each.options for each in operands):
            fix = "work this out in an array, with a statement of its own"
            raise CompileError("a queue that advances or is transformed takes only one operation", fix)
        else:
            self._run(to, self._prepared(to, source))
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
        length = common_length([*operands, *operands])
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
        if self._splits(work, total):
            cell = Slice(total.type, self._resources.own(f"total {total.type}", total.type, 1), 0, length, 0)
            self._slices.store(cell, total)
            self._run(cell, replace(work, a=cell))
            total = self._slices.load(cell)
        else:
            self._run(total, work)
        self._advance(operands, None)
        return total

    def _advance(self, operands: list[Any], done: Scalar | None) -> None:
        for part in {each.descriptor: each for each in operands if isinstance(each, Slice)}.values():
            self._slices.advance(replace(part, length=done or part.length))

    def _issue_one(self, to: Any, source: Any, schedule: Schedule) -> Scalar | None:
        operands, unfit = [to, *leaves(source)], None
        if isinstance(source, Formula) and self._on_mesh:
            if has_instruction(work := self._prepared(to, source, is_final=False), to):
                detours.pay_for_scalars(self._builder, work)
            elif schedule == self._blocking and all(isinstance(each, Slice) for each in operands):
                self._run(to, self._fitted(work))
                return None
            else:
                unfit = self._fitted(work)
        length = common_length(operands)
        self.pay_for_operands(operands, length)
        works_last = schedule.thread == MAIN_THREAD and not isinstance(to, Stream)  # once all has arrived
        if unfit and not (works_last or schedule.may_stop):
            self._elements.rehearse(unfit, length)
        done = self._vectors.issue(to, source, schedule)
        if unfit and (works_last or schedule.may_stop):
            self._elements.rehearse(unfit, done or length)
        return done

    def pay_for_operands(self, operands: list[Any], length: Whole) -> None:
        if self._on_mesh:
            detours.pay_for_operands(self._builder, operands, length)

    @property
    def _blocking(self) -> Schedule:
        return Schedule(self._resources.main_priority)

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
        if any(
            work.function is each for each in (Function.MAXIMUM, Function.MINIMUM, Op.QUOTIENT, Op.REMAINDER)
        ):
            return self._scalars.unchanged(value, work.type)
        with self._builder.free():
            return self._scalars.convert(value, work.type)

    # Statements of several operations, or of none that the chip has

    def _splits(self, work: Formula, to: Any) -> bool:
        """Whether it is worth doing operation by operation. Otherwise one loop does all of them."""
        is_drawn = any(isinstance(each, Draws) for each in leaves(work))
        may_split = self._on_mesh and not is_drawn and not self._builder.is_free  # no operation is free
        return may_split and all(has_instruction(n, to) for n in formulas.nodes(work))

    def _run(self, to: Any, work: Formula) -> None:
        operands = [each for each in (to, *leaves(work)) if is_vector(each)]
        length = self._checked_length(operands)
        walks = [each for each in operands if isinstance(each, Walk)]
        has_stream = _has_stream(operands)
        is_split, self._room = self._splits(work, to), self._most_elements(operands, length)
        if walks and self._room > BLOCK and (is_split or has_stream):  # a walk cannot be cut into blocks
            if all(each.axes for each in walks):
                self._by_rows(to, work, walks[0])
                return
            if has_stream:
                rule = f"with a queue or a FIFO, this takes no such view of over {BLOCK} elements"
                raise CompileError(rule, "copy the view into an array first")
            is_split = False
        inner = [leaf for each in (work.a, work.b) if isinstance(each, Formula) for leaf in leaves(each)]
        doubtful = [each for each in inner if is_split and may_feed_back(to, each)]
        is_fed_back, done = Label(), Label()
        for source in doubtful:
            branch_if_fed_back(self._scalars, self._slices, to, source, is_fed_back)
        self._by_blocks(to, work, length, is_split)
        if doubtful:
            self._builder.emit(ir.Jump(done, charge=Charge.FREE))
            with self._builder.without_room():
                self._builder.emit(is_fed_back)
                self._by_blocks(to, work, length, is_split=False)
                self._builder.emit(ir.Jump(done, charge=Charge.FREE))
            self._builder.emit(done)

    def _checked_length(self, operands: list[Any]) -> Whole:
        """What the engine checks when it issues a single operation."""
        length = common_length([*operands, *operands])
        length = next((each.length for each in operands if isinstance(each.length, int)), length)
        for each in operands:
            if isinstance(each, Slice):
                self._slices.check_reach(each)
            elif each.length is not None:
                self._slices.check_length(each.length)
            if each.length is not None:
                rule = ["the operands have ", length, " and ", each.length, " elements"]
                self._scalars.require(ast.Eq, each.length, length, rule, "slice them to one length")
        queues = Counter(each.queue for each in operands if isinstance(each, Stream))
        fifos = Counter(each.fifo for each in operands[1:] if isinstance(each, FifoPart))
        if max([0, *queues.values(), *fifos.values()]) > 1:
            raise CompileError("one statement cannot read a queue twice", "receive into an array first")
        return length

    def _most_elements(self, operands: list[Any], length: Whole) -> int:
        if isinstance(length, int):
            return length
        lines = [each for each in operands if type(each) is Slice and isinstance(each.stride, int)]
        arrays = [self._resources.storage(each.array) for each in lines if each.array and each.stride]
        return min((array.length for array in arrays), default=BLOCK + 1)

    def _by_rows(self, to: Any, work: Formula, model: Walk) -> None:
        with counting(self._builder, model.axes[0][0], Charge.LOOP) as row:
            size = self._shapes.size(model.axes[1:])
            first = self._scalars.index_arithmetic(ast.Mult, row, size)

            def cut(part: Any) -> Any:
                return self._shapes.row(part, row) if isinstance(part, Walk) else self._cut(part, first, size)

            self._run(*_with_operands(to, work, cut))

    def _by_blocks(self, to: Any, work: Formula, length: Whole, is_split: bool) -> None:
        operands = [each for each in (to, *leaves(work)) if is_vector(each)]
        self.pay_for_operands(operands, length)
        has_parts = is_split and any(isinstance(each, Formula) for each in self._sources(work))
        if self._room <= BLOCK or not (has_parts or _has_stream(operands)):
            self._compute(to, work, length, is_split)
            return
        with counting(self._builder, length, Charge.LOOP, BLOCK) as first:
            self._builder.emit(ir.Delay("core.branch_cycles"))  # is this the last block?
            with self._builder.free():
                left = self._scalars.index_arithmetic(ast.Sub, length, first)
                count = self._scalars.compute(Function.MINIMUM, I32, left, BLOCK)
            self._compute(
                *_with_operands(to, work, lambda part: self._cut(part, first, count)), count, is_split
            )

    def _cut(self, part: Any, first: Whole, count: Whole) -> Any:
        if isinstance(part, Slice):
            return self._slices.view(part, first, count, 1)
        return replace(part, length=count)

    def _compute(self, to: Any, work: Formula, length: Whole, is_split: bool) -> None:
        """One block of elements. Operands that the last operation cannot take go through buffers."""
        kept, type = len(self._buffers), work.type
        assert type

        def held(value: Any, otherwise: ScalarType = type) -> Any:
            if not is_vector(value) or isinstance(value, Slice | Draws):
                return value
            buffer = self._buffer(element_type(value) or otherwise, length)
            whole = value if isinstance(value, Formula) else Formula(Function.MOVE, value, type=buffer.type)
            self._compute(buffer, whole, length, is_split=True)
            return buffer

        if is_split and is_square(work):
            work = replace(work, function=Function.MULTIPLY, a=(base := held(work.a)), b=base)
        if not is_split:
            self._loop(to, with_leaves(work, held), length, self._elements.map)
        elif mixed := self._mixed(work):
            work = replace(mixed, a=held(mixed.a), b=replace(mixed.b, a=held(mixed.b.a)))
            self._loop(to, work, length, self._elements.imitate)
        elif not _is_in_image(work):
            self._loop(to, replace(work, a=held(work.a), b=held(work.b)), length, self._elements.imitate)
        else:  # it takes a FIFO only as its last source
            a = (
                held(work.a)
                if isinstance(work.a, Formula) or (isinstance(work.a, FifoPart) and work.b is not None)
                else work.a
            )
            b = held(work.b) if isinstance(work.b, Formula) else work.b
            self._vectors.issue(_with_length(to, length), replace(work, a=a, b=b), self._blocking)
        del self._buffers[kept:]

    def _loop(
        self, to: Any, work: Formula, length: Whole, loop: Callable[[Any, Formula, Whole], None]
    ) -> None:
        assert work.type
        result = self._buffer(work.type, length) if isinstance(to, Stream | FifoPart) else to
        if not self._resources.converts(self._slices, result, work):
            loop(result, work, length)
        if result is not to:
            self._vectors.issue(to, result, self._blocking)

    def _sources(self, work: Formula) -> list[Any]:
        """What the last operation reads."""
        mixed = self._mixed(work)
        return [mixed.a, mixed.b.a] if mixed else [work.a, work.b]

    def _mixed(self, work: Formula) -> Formula | None:
        """As the chip's sum of an f32 and a product of 16-bit floats, if it is one. Its `b` widens."""
        if work.function is Function.ADD and is_widening(work.a) and not is_widening(work.b):
            work = replace(work, a=work.b, b=work.a)
        if not is_widening(work.b):
            return None
        is_narrow = work.function is Function.MULTIPLY_ADD and self._scalars.is_exactly(
            work.factor, work.b.a.type
        )
        return work if is_narrow or work.function is Function.ADD else None

    def _buffer(self, type: ScalarType, length: Whole) -> Slice:
        number = sum(each.type == type for each in self._buffers)
        room = max(min(self._room, BLOCK), 1)
        self._buffers.append(self._resources.own(f"partial {type} {number}", type, room))
        return Slice(type, self._buffers[-1], 0, length, 1)


def _is_in_image(work: Formula) -> bool:
    """Whether the image has the root of a tree as an operation."""
    is_alike = all(element_type(each) in (None, work.type) for each in (work.a, work.b))
    return isinstance(work.function, Function) and work.function.meaning.on_vectors and is_alike


def _is_one_operation(work: Formula | Draws) -> bool:
    if isinstance(work, Draws) or any(isinstance(each, Formula | Draws) for each in (work.a, work.b)):
        return False
    return _is_in_image(work)


def _has_stream(operands: list[Any]) -> bool:
    return any(isinstance(each, Stream | FifoPart) for each in operands)


def _with_length(to: Any, length: Whole) -> Any:
    return to if isinstance(to, Slice) else replace(to, length=length)


def _with_operands(to: Any, work: Formula, change: Callable[[Any], Any]) -> tuple[Any, Formula]:
    changed: dict[Any, Any] = {}  # so that an operand which stands twice is worked out once

    def once(part: Any, *_: object) -> Any:
        if part not in changed:
            changed[part] = change(part)
        return changed[part]

    return (once(to) if is_vector(to) else to), with_leaves(work, once)


def _neutral(function: Function, type: ScalarType) -> float:
    if function is Function.ADD:
        return 0
    low, high = (
        (-math.inf, math.inf) if type.is_float else (np.iinfo(type.dtype).min, np.iinfo(type.dtype).max)
    )
    return low if function is Function.MAXIMUM else high
