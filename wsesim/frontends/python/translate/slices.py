"""Slices of arrays and queues, their single elements, and the descriptors that hold them."""

from __future__ import annotations

import ast
from dataclasses import replace
from enum import IntEnum
from functools import partial, reduce
from typing import Any

from wsesim.backend import ir
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Label, Lifetime, Scalar, Whole
from wsesim.backend.types import I32, U16
from wsesim.errors import CompileError
from wsesim.frontends.python.dsl.storage import Array, Descriptor, Fifo, Queue, Variable
from wsesim.frontends.python.dsl.types import BOOL
from wsesim.frontends.python.translate.known_locals import as_constant
from wsesim.frontends.python.translate.resources import Resources
from wsesim.frontends.python.translate.scalars import Scalars, whole
from wsesim.frontends.python.translate.values import FifoPart, Slice, Stream, Walk, describe, is_vector
from wsesim.image.isa import MAX_VECTOR_LENGTH, Bound, FifoWord, Op, Order


def as_operand(value: Any) -> Any:
    """A whole array, queue or FIFO stands for the slice of all of it."""
    if isinstance(value, Array):
        axes = value.whole.axes if len(value.shape) > 1 else ()
        return Slice(value.type, value, 0, value.length, 1, axes=axes)
    if isinstance(value, Fifo):
        return FifoPart(value)
    return Stream(value) if isinstance(value, Queue) else value


def is_matrix(value: Any) -> bool:
    """Whether it is indexed in several dimensions."""
    return isinstance(part := as_operand(value), Slice) and bool(part.axes)


def as_slice(value: Any, what: str) -> Slice:
    """The elements of a matrix count as one line here."""
    if not isinstance(part := as_operand(value), Slice) or isinstance(part, Walk):
        fix = "use it whole, in a vector statement" if is_vector(value) else "declare it with array()"
        raise CompileError(f"{what} must be an array or a slice of one, not {describe(value)}", fix)
    return replace(part, axes=()) if part.axes else part


def _check_index(array: ir.Storage, index: int) -> None:
    if not 0 <= index < array.length:
        where = f"an array of {array.length}" if index >= 0 else "its array"
        raise CompileError(f"element {index} is outside {where}", "check the bounds")


class DescriptorField(IntEnum):
    """A descriptor is this many i32s."""

    START = 0
    LENGTH = 1
    STRIDE = 2


class Slices:
    def __init__(self, scalars: Scalars, resources: Resources) -> None:
        self._scalars, self.builder, self._resources = scalars, scalars.builder, resources
        self._compute = scalars.index_arithmetic

    def first(self, part: Slice) -> ir.Element:
        storage = None if part.array is None else self._resources.storage(part.array)
        return ir.Element(part.type, storage, part.start)

    def in_memory(self, part: Slice) -> ir.InMemory:
        walk = (part.dimensions, part.phase) if isinstance(part, Walk) else ((), 0)
        is_loaded = part.descriptor is not None and self._resources.has_register(part.descriptor)
        return ir.InMemory(self.first(part), part.length, part.stride, *walk, part.bounds, is_loaded)

    def variable(self, variable: Variable) -> ir.Element:
        return ir.Element(variable.type, self._resources.storage(variable), 0)

    def cut(self, value: Any, low: Any, high: Any, step: Any) -> Slice | Stream | FifoPart:
        part = as_operand(value)
        if low is None and high is None and step is None and isinstance(part, Slice | Stream | FifoPart):
            return part
        if isinstance(part, Stream | FifoPart):
            if low not in (None, 0) or step is not None:
                raise CompileError(f"{describe(part)} has only its next elements", "write queue[:count]")
            return replace(part, length=whole(high, "a length"))
        part = as_slice(part, "what is sliced")
        step = whole(1 if step is None else as_constant(step), "a slice's step")
        if isinstance(step, int) and step < 0:
            return self._backwards(part, low, high, -step)
        rule = ["a slice's step must be positive or a negative constant, and is ", step]
        self._scalars.require(ast.Gt, step, 0, rule, "use pe.view for any other stride")
        return self._forwards(part, low, high, step)

    def _forwards(self, part: Slice, low: Any, high: Any, step: Whole) -> Slice:
        ends_inside = high is None or (isinstance(high, int) and high < 0)
        low, high = self._position(part, low, 0), self._position(part, high, part.length)
        if isinstance(high, int) and isinstance(part.length, int) and high > part.length:
            raise CompileError(
                f"the slice ends at {high}, past the {part.length} elements there are", "shorten it"
            )
        self._check_part(part, low, high, ends_inside)
        return self.view(part, low, self._every(step, self._compute(ast.Sub, high, low)), step)

    def _backwards(self, part: Slice, first: Any, stop: Any, step: int) -> Slice:
        """The elements of part[stop + 1 : first + 1], from the last."""

        def after(bound: Any) -> Whole | None:
            if bound is None:
                return None
            position = self._position(part, bound, 0)
            rule = ["a slice's bound cannot be ", position]
            self._scalars.require(ast.GtE, position, 0, rule, "leave the stop out to reach element 0")
            return self._compute(ast.Add, position, 1)

        span = self._forwards(part, after(stop), after(first), 1)
        self.check_length(span.length)
        last = self._compute(ast.Sub, span.length, 1)
        return replace(self.view(span, last, self._every(step, span.length), -step), is_backwards=True)

    def _every(self, step: Whole, length: Whole) -> Whole:
        """How many of `length` elements are left if only one in `step` is taken."""
        if step == 1:
            return length
        rounded_up = self._compute(ast.Add, length, self._compute(ast.Sub, step, 1))
        if isinstance(rounded_up, int) and isinstance(step, int):
            return rounded_up // step
        return self._scalars.binary(ast.FloorDiv, rounded_up, step)

    def view(self, part: Slice, start: Whole, length: Whole, stride: Whole) -> Slice:
        if isinstance(length, int) and length < 0:
            raise CompileError("the slice ends before it starts", "check its bounds")
        length = self._scalars.unchanged(length, I32)
        is_restrided = part.is_restrided or stride != 1
        start, stride = self.offset(part, start), self._compute(ast.Mult, stride, part.stride)
        self._check_constant_reach(part, start, [length], [stride])
        is_restrided &= isinstance(stride, Scalar)
        return Slice(
            part.type,
            part.array,
            start,
            length,
            stride,
            bounds=part.bounds,
            is_restrided=is_restrided,
            is_backwards=part.is_backwards,
        )

    def walk(self, part: Slice, start: Whole, lengths: list[Whole], strides: list[Whole]) -> Walk:
        """The dimensions are given from the innermost out."""
        if any(isinstance(length, int) and length < 0 for length in lengths):
            raise CompileError("a dimension has a negative length", "give 0 or more")
        start = self.offset(part, start)
        strides = [self._compute(ast.Mult, stride, part.stride) for stride in strides]
        self._check_constant_reach(part, start, lengths, strides)
        with self.builder.free():  # the hardware needs no total
            total = reduce(partial(self._compute, ast.Mult), lengths)
        line = Slice(part.type, part.array, start, total, strides[0], bounds=part.bounds)
        return Walk(**vars(line), dimensions=tuple(zip(lengths, strides[1:], strict=False)))

    def _check_constant_reach(self, part: Slice, start: Any, lengths: list[Any], strides: list[Any]) -> None:
        """Refuse elements outside their array, if the compiler can tell where they lie."""
        is_known = all(isinstance(number, int) for number in (start, *lengths, *strides))
        if part.array and is_known and all(lengths):
            reaches = [(length - 1) * stride for length, stride in zip(lengths, strides, strict=True)]
            for side in (min, max):
                _check_index(
                    self._resources.storage(part.array), start + sum(side(each, 0) for each in reaches)
                )

    def circle(self, part: Slice, start: Whole, length: Whole) -> Walk:
        line = replace(part, length=length, descriptor=None, holder=None)
        return Walk(**vars(line), dimensions=((part.length, 0),), phase=start, is_circle=True)

    def length(self, part: Slice) -> Whole:
        """For `len`, which must not make a slice that leaves its array pass for a longer one."""
        if not isinstance(length := part.length, Scalar) or self._is_whole(part):
            return length

        def checked() -> Scalar:
            self.check_reach(part)
            return length

        return self._scalars.aside(length, checked)

    def check_length(self, length: Whole) -> None:
        if isinstance(length, Scalar) or not 0 <= length <= MAX_VECTOR_LENGTH:
            self._scalars.check(Bound.LENGTH, length, ~Order.GREATER, MAX_VECTOR_LENGTH)

    def check_reach(self, part: Slice) -> None:
        """At no cost, that a slice has a length, and that one in a line stays in its array."""
        if self._is_whole(part) or part.holder:
            return
        self.check_length(part.length)
        if isinstance(part, Walk):
            for length, _ in part.dimensions:
                self.check_length(length)
        elif not (part.array and all(isinstance(n, int) for n in (part.start, part.length, part.stride))):
            with self.builder.free():
                self._scalars.branch(ast.Eq, part.length, 0, is_empty := Label(), True)
                self._check_in_array(part, part.start)
                self._check_in_array(part, self.offset(part, self._compute(ast.Sub, part.length, 1)))
                self.builder.emit(is_empty)

    def held(self, fifo: Fifo) -> Scalar:
        """The number of elements in a FIFO."""
        return self._scalars.load(ir.Element(I32, self._resources.fifo_state(fifo), FifoWord.COUNT))

    def element(self, value: Any, index: Any) -> Slice:
        """The one-element slice that `load` and `store` take."""
        if isinstance(as_operand(value), Stream | FifoPart):
            fix = "move words to or from an array: word[:1] = queue"
            raise CompileError(f"{describe(value)} has no single elements", fix)
        part = as_slice(value, "what is indexed")
        return self.at(part, self.position(part, index))

    def position(self, part: Slice, index: Any) -> Whole:
        """An index, which must lie in the slice."""
        position = self._position(part, whole(index, "an index"), 0)
        if isinstance(position, int) and isinstance(part.length, int) and position >= part.length:
            raise CompileError(
                f"index {position} is outside an array of {part.length}", f"use 0 to {part.length - 1}"
            )
        if not self._is_whole(part) and not (isinstance(position, int) and isinstance(part.length, int)):
            self._scalars.check(Bound.POSITION, position, Order.LESS, part.length)
        return position

    def at(self, part: Slice, position: Whole) -> Slice:
        """Likewise, for a position that is known to lie in the slice."""
        start = self.offset(part, position)
        if part.bounds:
            self._check_in_array(part, start)
        elif isinstance(start, int):
            _check_index(self._resources.storage(part.array), start)
        return Slice(part.type, part.array, start, 1, part.stride, bounds=part.bounds)

    def load(self, element: Slice) -> Scalar:
        return self._scalars.load(self.first(element))

    def store(self, element: Slice, value: Any) -> None:
        self._scalars.store(self.first(element), value)

    def read_descriptor(self, descriptor: Descriptor) -> Slice:
        """At no cost, since the hardware keeps it in a descriptor register."""
        with self.builder.free():
            start, length, stride = (
                self._scalars.load(self._field(descriptor, field)) for field in DescriptorField
            )
            bounds = self._resources.bounds(descriptor)
            if descriptor.initial:
                low, high = map(partial(self._free, Op.ADD), bounds, self._ends(descriptor.initial.array))
                bounds = low, high
        is_restrided = descriptor in self._resources.findings.restrided
        return Slice(
            descriptor.type, None, start, length, stride, descriptor, bounds, is_restrided=is_restrided
        )

    def read_array(self, array: Array) -> Array | Slice:
        """One that the code swaps is reached through a pointer."""
        if not (pointer := self._resources.pointer(array)):
            return array
        start = self._scalars.load(ir.Element(U16, pointer, 0))
        bounds = self._free(Op.ADD, start, 0), self._free(Op.ADD, start, array.length)
        return replace(as_operand(array), array=None, start=start, bounds=bounds, holder=array)

    def swap(self, arrays: list[Array], values: list[Array | Slice]) -> None:
        holders = [value.holder if isinstance(value, Slice) else value for value in values]
        if len(set(arrays)) < len(arrays) or set(arrays) != set(holders):
            fix = "write self.a, self.b = self.b, self.a; to copy, write self.a[:] = ..."
            raise CompileError("arrays cannot be replaced, but only swapped", fix)
        if any(each.type is not arrays[0].type or each.shape != arrays[0].shape for each in arrays):
            raise CompileError("only arrays of one type and shape can be swapped", "declare them alike")
        self._resources.findings.swapped.update(arrays)
        for array, value in zip(arrays, values, strict=True):
            if (pointer := self._resources.pointer(array)) and isinstance(value, Slice):
                self._scalars.store(ir.Element(U16, pointer, 0), value.start)

    def rebind(self, descriptor: Descriptor, value: Any) -> None:
        part = as_slice(value, "what a descriptor holds")
        if part.type != descriptor.type:
            raise CompileError(
                f"a descriptor of {descriptor.type} cannot hold {describe(part)}", "match the types"
            )
        if (part.type is BOOL) != (descriptor.type is BOOL):
            raise CompileError("only one of a descriptor and its array is of bools", "declare both alike")
        with self.builder.free():
            bounds = self.bounds(part)
            if descriptor.initial:  # registers start as zero, so they hold only how far the bounds have moved
                bounds = tuple(
                    map(partial(self._free, Op.SUBTRACT), bounds, self._ends(descriptor.initial.array))
                )
            for register, bound in zip(self._resources.bounds(descriptor), bounds, strict=True):
                self.builder.emit(ir.Move(register, bound))
            contents = self.address(part), part.length, part.stride
            for field, content in zip(DescriptorField, contents, strict=True):
                self.builder.emit(ir.Store(self._field(descriptor, field), content))
        self.builder.emit(ir.Describe([ir.Descriptor(contents, ir.dimensions_for(part.stride))]))
        self._resources.overwrites.note_binding(descriptor, part)
        if part.is_restrided:
            self._resources.findings.restrided.add(descriptor)

    def bounds(self, part: Slice) -> tuple[ir.Word, ...]:
        """Where its array starts and ends, in elements from the start of SRAM."""
        return part.bounds or self._ends(part.array)

    def _ends(self, array: Any) -> tuple[ir.Word, ...]:
        storage = self._resources.storage(array)
        return ir.Address(storage), ir.Address(storage, storage.length)

    def _free(self, op: Op, a: ir.Word, b: ir.Word) -> Scalar:
        return self.builder.emit(ir.Arithmetic(temporary(I32), op, a, b, charge=ir.Charge.FREE)).result

    def address(self, part: Slice) -> ir.Word:
        """Of the first element, in elements from the start of SRAM."""
        if (array := self.first(part).storage) is None:
            return part.start
        if isinstance(part.start, int):
            return ir.Address(array, part.start)
        total = ir.Arithmetic(temporary(I32), Op.ADD, part.start, ir.Address(array), is_exact=True)
        return self.builder.emit(total).result

    def advance(self, part: Slice) -> None:
        """Move a self-advancing descriptor past its elements."""
        if not (part.descriptor and part.descriptor.advance):
            return
        if not (isinstance(part.start, Scalar) and part.start.register.lifetime is Lifetime.TEMPORARY):
            raise CompileError(
                "a name or a parameter holds a copy of a descriptor, which cannot advance",
                "use the descriptor as an attribute here: self.its_name",
            )
        with self.builder.free():
            self._scalars.store(
                self._field(part.descriptor, DescriptorField.START), self.offset(part, part.length)
            )

    def _is_whole(self, part: Slice) -> bool:
        """The engine checks every access against the array, so only a part of one needs more."""
        return bool(
            part.array
            and (part.start, part.length, part.stride) == (0, self._resources.length(part.array), 1)
        )

    def _check_part(self, part: Slice, low: Whole, high: Whole, ends_inside: bool) -> None:
        """A slice of a slice stays inside it, unless it is empty."""
        ends_inside |= isinstance(high, int) and isinstance(part.length, int)
        if self._is_whole(part) or (isinstance(low, int) and ends_inside):
            return
        with self.builder.free():
            is_empty = Label()
            self._scalars.branch(ast.GtE, low, high, is_empty, True)
            if isinstance(low, Scalar):
                self._scalars.check(Bound.POSITION, low, Order.LESS, part.length)
            if not ends_inside:
                self._scalars.check(Bound.POSITION, high, ~Order.GREATER, part.length)
            self.builder.emit(is_empty)

    def _check_in_array(self, part: Slice, index: Whole) -> None:
        low, high = part.bounds or (0, self._resources.length(part.array))
        with self.builder.free():
            position, length = self._compute(ast.Sub, index, low), self._compute(ast.Sub, high, low)
            self._scalars.check(Bound.ELEMENT, position, Order.LESS, length)

    def _field(self, descriptor: Descriptor, field: DescriptorField) -> ir.Element:
        return ir.Element(I32, self._resources.storage(descriptor), field)

    def offset(self, part: Slice, index: Whole) -> Whole:
        return self._compute(ast.Add, part.start, self._compute(ast.Mult, index, part.stride))

    def _position(self, part: Slice, given: Any, default: Whole) -> Whole:
        """A negative constant counts from the end. A negative run-time value is a fault."""
        position = default if given is None else whole(given, "an index")
        if isinstance(known := as_constant(position), int) and known < 0:
            position = known
        if not isinstance(position, int) or position >= 0:
            return position
        if isinstance(part.length, int) and -position > part.length:
            raise CompileError(f"index {position} is outside an array of {part.length}", "check the index")
        return self._compute(ast.Add, part.length, position)
