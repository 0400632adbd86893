"""Arrays of several dimensions: their elements, rows, columns and blocks."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from wsesim.backend.ir import Whole
from wsesim.errors import CompileError, counted
from wsesim.frontends.python.translate.known_locals import as_integer_constant
from wsesim.frontends.python.translate.scalars import Scalars, whole
from wsesim.frontends.python.translate.slices import Slices, as_operand, as_slice, is_matrix
from wsesim.frontends.python.translate.values import Axis, Slice, describe
from wsesim.image.isa import DIMENSIONS


def axes_of(value: Any) -> tuple[Axis, ...]:
    if isinstance(part := as_operand(value), Slice) and part.axes:
        return part.axes
    line = as_slice(value, "what has a shape")
    return ((line.length, line.stride),)


class Shapes:
    def __init__(self, scalars: Scalars, slices: Slices) -> None:
        self._scalars, self._slices, self._compute = scalars, slices, scalars.index_arithmetic

    def index(self, value: Any, key: Any) -> tuple[Any, bool]:
        """What a subscript picks from a vector, and whether that is a single element."""
        part, keys = as_operand(value), list(key) if isinstance(key, tuple) else [key]
        axes = part.axes if isinstance(part, Slice) else ()
        rank = len(axes) or 1
        if (place := next((place for place, each in enumerate(keys) if each is ...), None)) is not None:
            keys[place : place + 1] = [slice(None)] * (rank + 1 - len(keys))
        if len(keys) > rank:
            rule = f"{describe(part)} has {counted(rank, 'dimension')}, and this gives {len(keys)} indices"
            raise CompileError(
                rule, "declare it with array(type, (rows, columns)), or use x.reshape(rows, columns)"
            )
        keys += [slice(None)] * (rank - len(keys))
        if not axes and isinstance(only := keys[0], slice):
            return self._slices.cut(part, only.start, only.stop, only.step), False
        if not axes:
            return self._slices.element(part, keys[0]), True
        if all(each == slice(None) for each in keys):
            return part, False
        start, kept = part.start, []
        for (length, stride), each in zip(axes, keys, strict=True):
            axis: Any = Slice(part.type, None, 0, length, stride)
            if isinstance(each, slice):
                axis = self._slices.cut(axis, *as_integer_constant((each.start, each.stop, each.step)))
                kept.append((axis.length, axis.stride))
                if axis.is_backwards:
                    part = replace(part, is_backwards=True)
                start = self._compute(ast.Add, start, axis.start)
            else:
                position = self._slices.position(axis, as_integer_constant(each))
                start = self._compute(ast.Add, start, self._slices.offset(axis, position))
        if not kept:
            return self._slices.at(self.arranged(part, start, [(1, 1)]), 0), True
        return self.arranged(part, start, kept), False

    def row(self, part: Slice, number: Whole) -> Slice:
        """For a number that is known to be one."""
        start = self._compute(ast.Add, part.start, self._compute(ast.Mult, number, part.axes[0][1]))
        return self.arranged(part, start, part.axes[1:])

    def arranged(self, part: Slice, start: Whole, axes: Sequence[Axis]) -> Slice:
        """Elements of the same array. Axes that go on where the next ends need no dimension of their own."""
        merged: list[Axis] = []  # from the innermost
        for length, stride in [axis for axis in reversed(axes) if axis[0] != 1] or [(1, 1)]:
            inner, step = merged[-1] if merged else (None, None)
            if isinstance(inner, int) and isinstance(step, int) and inner * step == stride:
                merged[-1] = self._compute(ast.Mult, length, inner), step
            else:
                merged.append((length, stride))
        if len(axes) > 1:
            for length, _ in axes:
                self._slices.check_length(length)
        origin = Slice(part.type, part.array, start, 0, 1, bounds=part.bounds)
        if len(merged) == 1:
            found = self._slices.view(origin, 0, *merged[0])
        else:
            found = self._slices.walk(origin, 0, [axis[0] for axis in merged], [axis[1] for axis in merged])
        return replace(found, axes=tuple(axes) if len(axes) > 1 else (), is_backwards=part.is_backwards)

    def transposed(self, value: Any) -> Slice:
        part = as_operand(value)
        return self.arranged(part, part.start, axes[::-1]) if len(axes := axes_of(value)) > 1 else part

    def reshaped(self, value: Any, shape: Sequence[Any]) -> Slice:
        part = as_slice(value, "what is reshaped")
        lengths = [whole(as_integer_constant(each), "a length") for each in shape]
        if not 1 <= len(lengths) <= DIMENSIONS or lengths.count(-1) > 1:
            fix = f"give 1 to {DIMENSIONS} lengths, of which one may be -1"
            raise CompileError("this is no shape of an array", fix)
        if lengths == [-1]:
            return part
        if -1 in lengths:
            others = self.size([(length, 0) for length in lengths if length != -1])
            if isinstance(part.length, int) and isinstance(others, int) and others:
                lengths[lengths.index(-1)] = part.length // others
            else:
                lengths[lengths.index(-1)] = self._scalars.binary(ast.FloorDiv, part.length, others)
        axes = [(lengths[-1], part.stride)]
        for length in reversed(lengths[:-1]):
            axes.insert(0, (length, self._compute(ast.Mult, *axes[0])))
        for length in lengths:
            self._slices.check_length(length)
        with self._scalars.builder.free():
            size = self.size(axes)
        rule = ["this shape has ", size, " elements, and the vector ", part.length]
        self._scalars.require(ast.Eq, size, part.length, rule, "match the two")
        return replace(part, axes=tuple(axes) if len(axes) > 1 else ())

    def size(self, axes: Sequence[Axis]) -> Whole:
        return reduce(partial(self._compute, ast.Mult), (length for length, _ in axes))

    def check_alike(self, operands: list[Any]) -> None:
        """A vector without a shape goes with any that has as many elements."""
        shapes = [[length for length, _ in each.axes] for each in operands if is_matrix(each)]
        for shape in shapes[1:]:
            rule = ["the operands have the shapes ", *_spelled(shapes[0]), " and ", *_spelled(shape)]
            fix = "slice them alike, or use reshape or .T; vectors do not broadcast"
            pairs = [(len(shapes[0]), len(shape)), *zip(shapes[0], shape, strict=False)]
            for a, b in pairs:
                self._scalars.require(ast.Eq, a, b, rule, fix)


def _spelled(shape: list[Whole]) -> list[Any]:
    return ["(", *[piece for length in shape for piece in (", ", length)][1:], ")"]
