"""Vector statements that go through the core one element at a time."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from wsesim.backend import ir, simd
from wsesim.backend.builder import Builder, temporary
from wsesim.backend.ir import Charge, Label, Lifetime, Register, Scalar, Whole
from wsesim.backend.types import I16, I32
from wsesim.frontends.python.translate.resources import Resources
from wsesim.frontends.python.translate.scalars import INTEGER_OPS, Scalars, as_counter
from wsesim.frontends.python.translate.slices import Slices
from wsesim.frontends.python.translate.values import Formula, RandomVector, Slice, Walk, is_vector
from wsesim.frontends.python.translate.vectors.formulas import is_shift, leaves
from wsesim.image.functions import Function
from wsesim.image.isa import Op, Order

_OPERATORS = {op: operator for operator, op in INTEGER_OPS.items()}
_ON_INTEGERS: dict[Function, type] = {
    Function[op.name]: operator for op, operator in _OPERATORS.items() if op <= Op.XOR
}


@contextmanager
def counting(builder: Builder, stop: Whole, charge: Charge, step: int = 1) -> Iterator[Scalar]:
    """A loop from 0 up to `stop`. `charge` is the whole cost of going round."""
    index, top, done = temporary(I32), Label(is_counted=True), Label()
    builder.emit(ir.Move(index, 0, charge=Charge.FREE))
    if isinstance(stop, Scalar) or stop < 1:
        builder.emit(ir.Branch(~Order.LESS, index, stop, done, charge=Charge.FREE))
    builder.emit(top)
    yield index
    builder.emit(ir.Arithmetic(index, Op.ADD, index, step, is_exact=True, charge=Charge.FREE))
    builder.emit(ir.Branch(Order.LESS, as_counter(index), as_counter(stop), top, charge=charge))
    builder.emit(done)


class Elements:
    """The trees have their types, and their scalars have been made to fit those."""

    def __init__(self, scalars: Scalars, slices: Slices, resources: Resources) -> None:
        self._scalars, self._slices, self._builder = scalars, slices, scalars.builder
        self._machine, self._on_mesh = resources.machine, resources.machine.family == "mesh"

    def map(self, to: Slice | Scalar, work: Formula, length: Whole) -> None:
        """As CSL's `@map` does it: descriptors move the elements, and scalar code works on them."""
        self._describe(to, work, is_stepped=True)
        with counting(self._builder, length, Charge.MAP) as index:
            if self._on_mesh:
                self._builder.emit(ir.Delay("core.alu_cycles"))  # fetching the elements
            self._assign(to, work, index)

    def as_one_instruction(self, to: Slice, work: Formula, length: Whole) -> None:
        """One instruction of the chip, which the image lacks."""
        self._describe(to, work, is_stepped=False)
        is_sum = to.stride == 0 and to.type.is_float  # each element waits for the one before
        with counting(self._builder, length, Charge.FREE) as index:
            if is_sum:
                self._builder.emit(ir.Delay("core.float_cycles", is_vector_work=self._on_mesh))
            elif not self._on_mesh:
                self._builder.emit(ir.Delay("core.alu_cycles"))
            else:
                simd.pace(self._builder, index, self._group_size(to, work) - 1)
            with self._builder.free():
                self._assign(to, work, index)

    def _group_size(self, to: Slice, work: Formula) -> int:
        read = [each for each in leaves(work) if isinstance(each, Slice)]
        if any(isinstance(each, Walk) or each.stride != 1 for each in (to, *read)):
            return 1
        sizes, width = [each.type.bytes for each in read], simd.SUM
        if isinstance(work.function, Op):
            is_narrow = work.function is Op.CONVERT and max(to.type.bytes, *sizes) == 2
            width = simd.HALF_CONVERSION if is_narrow else simd.OTHER
        return simd.group_size(self._machine, width, len(read))

    def pay_for_map(self, work: Formula, length: Whole) -> None:
        """Take the time of `map`, for an operation whose elements the image then moves in one go."""
        assert work.type
        if work.type.is_float:  # any one instruction will do, as long as it counts as no FLOP
            work = Formula(Function.ADD, work.a if is_vector(work.a) else work.b, 1, type=I16)
        assert work.type
        kept = Scalar(Register(Lifetime.KERNEL), work.type)  # so that the work is not found dead
        self._builder.emit(ir.Move(kept, 0, charge=Charge.FREE))
        a, b = (kept if is_vector(each) else each for each in (work.a, work.b))
        self.map(kept, replace(work, a=a, b=b), length)

    def _describe(self, to: Slice | Scalar, work: Formula, is_stepped: bool) -> None:
        parts = [self._slices.in_memory(each) for each in (to, *leaves(work)) if isinstance(each, Slice)]
        loads = [part.descriptor(is_stepped) for part in parts if is_stepped or not part.is_loaded]
        if loads and self._on_mesh:
            self._builder.emit(ir.Describe(loads))

    def _assign(self, to: Slice | Scalar, work: Formula, index: Scalar) -> None:
        value = self._value(work, index)
        if isinstance(to, Scalar):
            self._scalars.assign(to, value)
        else:
            self._slices.store(self._element(to, index), value)
            self._fetched()

    def _value(self, work: Any, index: Scalar) -> Any:
        if isinstance(work, Slice):
            value = self._slices.load(self._element(work, index))
            self._fetched()
            return value
        if isinstance(work, RandomVector):
            return work.draw()
        if isinstance(work, Formula):
            return self._apply(work, self._value(work.a, index), self._value(work.b, index))
        return work

    def _fetched(self) -> None:
        """A mesh's descriptors make the access that has just been emitted. A worker does that itself."""
        if self._on_mesh:
            self._builder.last.charge = Charge.FREE

    def _element(self, part: Slice, index: Scalar) -> Slice:
        compute = self._scalars.index_arithmetic
        with self._builder.free():
            if not isinstance(part, Walk):
                return replace(part, start=self._slices.offset(part, index))
            start, stride, rest = part.start, part.stride, compute(ast.Add, index, part.phase)
            for length, next_stride in part.dimensions:
                steps = self._builder.emit(ir.Arithmetic(temporary(I32), Op.REMAINDER, rest, length)).result
                start = compute(ast.Add, start, compute(ast.Mult, steps, stride))
                rest = self._builder.emit(ir.Arithmetic(temporary(I32), Op.QUOTIENT, rest, length)).result
                stride = next_stride
            return self._slices.at(replace(part, start=start, stride=stride), rest)

    def _apply(self, work: Formula, a: Any, b: Any) -> Any:
        scalars, function, type = self._scalars, work.function, work.type
        assert type
        if function is Op.CONVERT:
            return scalars.convert(a, type)
        if function is Function.MOVE:
            return scalars.reinterpret(a, type) if isinstance(a, Scalar) else a
        if isinstance(function, Op):
            first = scalars.in_register(a, type) if is_shift(function) else a
            return scalars.binary(_OPERATORS[function], first, b, type)
        if function is Function.MULTIPLY_ADD:
            product = scalars.binary(ast.Mult, b, work.factor, type)
            return scalars.binary(ast.Sub if work.subtracts else ast.Add, a, product, type)
        if function is Function.POWER:
            return scalars.binary(ast.Pow, a, b, type)
        if function in _ON_INTEGERS and not type.is_float:
            return scalars.binary(_ON_INTEGERS[function], a, b, type)
        return scalars.compute(function, type, a, 0 if b is None else b)
