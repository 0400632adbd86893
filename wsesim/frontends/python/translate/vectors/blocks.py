"""Vector statements that are not one operation of the image. They go through their elements in blocks."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from wsesim.backend import ir
from wsesim.backend.ir import Charge, Label, Whole
from wsesim.backend.types import I32, ScalarType
from wsesim.errors import CompileError
from wsesim.frontends.python.translate.resources import Resources
from wsesim.frontends.python.translate.scalars import Scalars
from wsesim.frontends.python.translate.shapes import Shapes
from wsesim.frontends.python.translate.slices import Slices
from wsesim.frontends.python.translate.values import (
    FifoPart,
    Formula,
    RandomVector,
    Slice,
    Stream,
    Walk,
    is_vector,
)
from wsesim.frontends.python.translate.vectors import formulas, workarounds
from wsesim.frontends.python.translate.vectors.elements import Elements, counting
from wsesim.frontends.python.translate.vectors.formulas import element_type, is_widening, leaves, with_leaves
from wsesim.frontends.python.translate.vectors.instructions import has_instruction, is_square
from wsesim.frontends.python.translate.vectors.operations import Operations, Threading, common_length
from wsesim.frontends.python.translate.vectors.overlaps import branch_if_fed_back, may_feed_back
from wsesim.image.functions import Function

BLOCK = 256  # elements of a partial result that a PE holds at a time


class Blocks:
    """The trees have their types, and their scalars have been made to fit those."""

    def __init__(self, scalars: Scalars, slices: Slices, shapes: Shapes, resources: Resources) -> None:
        self._scalars, self._slices, self._shapes, self._resources = scalars, slices, shapes, resources
        self._builder, self._on_mesh = scalars.builder, resources.machine.family == "mesh"
        self._elements = Elements(scalars, slices, resources)
        self._operations = Operations(scalars, slices, resources)
        self._blocking = Threading(resources.main_priority)
        self._buffers: list[ir.Storage] = []  # those with a partial result that is yet to be used
        self._room = BLOCK  # the elements that they need for the current statement

    def splits(self, work: Formula, to: Any) -> bool:
        """Whether it is worth doing operation by operation. Otherwise one loop does all of them."""
        is_drawn = any(isinstance(each, RandomVector) for each in leaves(work))
        may_split = self._on_mesh and not is_drawn and not self._builder.is_free  # no operation is free
        return may_split and all(has_instruction(n, to) for n in formulas.nodes(work))

    def run(self, to: Any, work: Formula) -> None:
        operands = [each for each in (to, *leaves(work)) if is_vector(each)]
        length = self._checked_length(operands)
        walks = [each for each in operands if isinstance(each, Walk)]
        has_stream = _has_stream(operands)
        is_split, self._room = self.splits(work, to), self._most_elements(operands, length)
        inner = [leaf for each in (work.a, work.b) if isinstance(each, Formula) for leaf in leaves(each)]
        doubtful = [each for each in inner if is_split and may_feed_back(to, each)]
        # A walk cannot be cut into blocks, and only for lines is it known whether they overlap.
        is_too_long = bool(walks) and self._room > BLOCK and (is_split or has_stream)
        shares_array = any(to.array and each.array is to.array for each in doubtful)
        if walks and all(each.axes for each in walks) and (is_too_long or shares_array):
            self._by_rows(to, work, walks[0])
            return
        if is_too_long and has_stream:
            rule = f"with a queue or a FIFO, this takes no such view of over {BLOCK} elements"
            raise CompileError(rule, "copy the view into an array first")
        if is_too_long:
            is_split, doubtful = False, []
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
        length = common_length(operands, may_be_one=False)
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

            self.run(*_with_operands(to, work, cut))

    def _by_blocks(self, to: Any, work: Formula, length: Whole, is_split: bool) -> None:
        operands = [each for each in (to, *leaves(work)) if is_vector(each)]
        if self._on_mesh:
            workarounds.pay_for_operands(self._builder, operands, length)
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
            if not is_vector(value) or isinstance(value, Slice | RandomVector):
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
            self._loop(to, work, length, self._elements.as_one_instruction)
        elif not is_in_image(work):
            self._loop(
                to, replace(work, a=held(work.a), b=held(work.b)), length, self._elements.as_one_instruction
            )
        else:  # it takes a FIFO only as its last source
            is_first_fifo = isinstance(work.a, FifoPart) and work.b is not None
            a = held(work.a) if isinstance(work.a, Formula) or is_first_fifo else work.a
            b = held(work.b) if isinstance(work.b, Formula) else work.b
            self._operations.issue(_with_length(to, length), replace(work, a=a, b=b), self._blocking)
        del self._buffers[kept:]

    def _loop(
        self, to: Any, work: Formula, length: Whole, loop: Callable[[Any, Formula, Whole], None]
    ) -> None:
        assert work.type
        result = self._buffer(work.type, length) if isinstance(to, Stream | FifoPart) else to
        if not self._resources.converts(self._slices, result, work):
            loop(result, work, length)
        if result is not to:
            self._operations.issue(to, result, self._blocking)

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


def is_in_image(work: Formula) -> bool:
    """Whether the image has the root of a tree as an operation."""
    is_alike = all(element_type(each) in (None, work.type) for each in (work.a, work.b))
    return isinstance(work.function, Function) and work.function.meaning.on_vectors and is_alike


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
