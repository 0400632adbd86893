"""Expressions on vectors. They are trees, which become instructions once they have a destination."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from wsesim.backend.types import BF16, CONTINUATION, F16, F32, I16, ScalarType
from wsesim.errors import CompileError
from wsesim.frontends.python.dsl.types import BOOL
from wsesim.frontends.python.translate.scalars import BY_OPERATOR, INTEGER_OPS, check_function, type_of
from wsesim.frontends.python.translate.slices import as_operand
from wsesim.frontends.python.translate.values import Formula, Slice, Stream, is_number, is_vector
from wsesim.image.functions import Function
from wsesim.image.isa import Op

HALVES = (F16, BF16)
SHIFTS = (Op.SHIFT_LEFT, Op.SHIFT_RIGHT)


def formula(function: Function | Op, *given: Any) -> Formula:
    for operand in given:
        if not is_vector(operand):
            type_of(operand)  # refuses None, which would pass for an absent operand
    operands = list(map(unwrapped, given))
    if function is Function.ADD or function is Function.MULTIPLY_ADD:
        operands[:2] = _widened(*operands[:2])
    deciding = operands[:1] if is_shift(function) and is_vector(operands[0]) else operands
    type = one_type([element_type(operand) for operand in deciding])
    return Formula(function, *operands, type=type)  # type: ignore[misc]


def binary(operator: type, a: Any, b: Any) -> Formula:
    if operator is ast.Mult and not is_vector(a):
        a, b = b, a
    if operator is ast.Pow and is_number(b) and b == 2 and isinstance(unwrapped(a), Slice):
        operator, b = ast.Mult, a
    if operator is ast.Add and _is_scaled(a) and not _is_scaled(b):
        a, b = b, a
    if operator in (ast.Add, ast.Sub) and _is_scaled(b):
        return replace(formula(Function.MULTIPLY_ADD, a, b.a, b.b), subtracts=operator is ast.Sub)
    return formula(BY_OPERATOR[operator] if operator in BY_OPERATOR else INTEGER_OPS[operator], a, b)


def converted(value: Any, type: ScalarType) -> Any:
    if type is BOOL or type is CONTINUATION:
        raise CompileError("a vector converts only to a type of numbers", "assign its elements in a loop")
    if (given := element_type(value := unwrapped(value))) is None:
        fix = f"name their type first, as in {type}(queue.view(i16))"
        raise CompileError("wavelets have no type to convert from", fix)
    if given != type and (given.bytes != type.bytes or given.is_float or type.is_float):
        return Formula(Op.CONVERT, value, type=type)
    same = value if given == type else reinterpreted(value, type)
    return Formula(Function.MOVE, same, type=type) if isinstance(same, Slice) else same  # a copy, and no view


def unwrapped(value: Any) -> Any:
    """An operand needs no copy."""
    is_copy = isinstance(value, Formula) and value.function is Function.MOVE and isinstance(value.a, Slice)
    return value.a if is_copy else as_operand(value)


def reinterpreted(value: Any, type: ScalarType) -> Any:
    """The same bits as another type."""
    check_width(element_type(value := unwrapped(value)) or type, type)
    return replace(value, type=type) if isinstance(value, Slice) else Formula(Function.MOVE, value, type=type)


def check_width(given: ScalarType, type: ScalarType) -> None:
    if type is BOOL or CONTINUATION in (given, type):
        raise CompileError("only types of numbers can share their bits", "use an integer type")
    if given.bytes != type.bytes:
        rule = f"{given} has {8 * given.bytes} bits, and cannot be viewed as {type}"
        raise CompileError(rule, f"choose a type that is as wide, or convert it with {type}(...)")


def element_type(value: Any) -> ScalarType | None:
    """Scalars and queues have none of their own here: they take that of the other operands."""
    return getattr(as_operand(value), "type", None) if is_vector(value) else None


def one_type(types: list[ScalarType | None]) -> ScalarType | None:
    known = {I16 if type is BOOL else type for type in types if type}
    if len(known) > 1:
        names = sorted(type.name for type in known)
        fix = f"give them one type, or convert one, as in {names[-1]}(x)"
        raise CompileError(f"this mixes vectors of {' and '.join(names)}", fix)
    return known.pop() if known else None


def typed(work: Formula, type: ScalarType) -> Formula:
    """With a type at every node. Those that read only queues take the one around them."""
    type = work.type or type
    if isinstance(work.function, Function):
        check_function(work.function, type)
    elif work.function is not Op.CONVERT and any(
        each and each.is_float for each in (type, element_type(work.b))
    ):
        raise CompileError("floats have no shift, // or %", "use an integer type")
    a, b = (typed(each, type) if isinstance(each, Formula) else each for each in (work.a, work.b))
    return replace(work, a=a, b=b, type=type)


def leaves(value: Any) -> Iterator[Any]:
    """The vectors in a tree that are no formulas."""
    if isinstance(value, Formula):
        yield from (*leaves(value.a), *leaves(value.b))
    elif is_vector(value):
        yield value


def nodes(value: Any) -> Iterator[Formula]:
    if isinstance(value, Formula):
        yield from (value, *nodes(value.a), *nodes(value.b))


def with_leaves(value: Any, change: Callable[[Any, ScalarType], Any], type: ScalarType | None = None) -> Any:
    """`change` gets each leaf of a typed tree, and the type of its elements."""
    if isinstance(value, Formula):
        a, b = (with_leaves(each, change, value.type) for each in (value.a, value.b))
        return replace(value, a=a, b=b)
    if not is_vector(value):
        return value
    assert type
    return change(value, type if isinstance(value, Stream) else value.type)


def is_shift(function: Function | Op) -> bool:
    return isinstance(function, Op) and function in SHIFTS


def is_widening(value: Any) -> bool:
    """Whether it turns floats of 16 bits into f32."""
    is_conversion = isinstance(value, Formula) and value.function is Op.CONVERT
    return is_conversion and value.type == F32 and element_type(value.a) in HALVES


def _is_scaled(value: Any) -> bool:
    return isinstance(value, Formula) and value.function is Function.MULTIPLY and not is_vector(value.b)


def _widened(a: Any, b: Any) -> list[Any]:
    """The chip adds floats of 16 bits to an f32 directly, so these two types do mix."""
    types = [element_type(a), element_type(b)]
    pairs = zip((a, b), types, strict=True)
    return [converted(each, F32) if type in HALVES and F32 in types else each for each, type in pairs]
