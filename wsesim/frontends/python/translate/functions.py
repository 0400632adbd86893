"""What Python and NumPy call the arithmetic on scalars and vectors, and the methods of those."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from wsesim.backend.ir import Scalar
from wsesim.backend.types import F32, I32, ScalarType
from wsesim.errors import CompileError, suggest
from wsesim.frontends.python.dsl.types import BOOL, find_type
from wsesim.frontends.python.translate.scalars import BY_NAME, common_type, type_of
from wsesim.frontends.python.translate.scope import Scope
from wsesim.frontends.python.translate.shapes import axes_of
from wsesim.frontends.python.translate.slices import as_operand, is_matrix
from wsesim.frontends.python.translate.values import FifoPart, Method, Stream, describe, is_vector
from wsesim.frontends.python.translate.vectors import formulas
from wsesim.frontends.python.translate.vectors.operations import common_length
from wsesim.image.functions import Function


def apply(scope: Scope, function: Function, *operands: Any) -> Any:
    if any(map(is_vector, operands)):
        return formulas.formula(function, *operands)
    a, b = scope.scalars.pair(*(*operands, 0)[:2])
    if function in (Function.MAXIMUM, Function.MINIMUM):
        return scope.scalars.extreme(function, a, b)
    return scope.scalars.compute(function, common_type(a, b), a, b)


def convert(scope: Scope, value: Any, dtype: Any) -> Any:
    type = type_named(dtype)
    if is_vector(value):
        return formulas.converted(value, type)
    return scope.scalars.truth(value) if type is BOOL else scope.scalars.convert(value, type)


def dot(scope: Scope, a: Any, b: Any) -> Scalar:
    for operand in (a, b):
        if not is_vector(operand) or any(map(is_matrix, formulas.leaves(operand))):
            fix = "for a matrix, add up its columns in a loop: y += x[j] * a[:, j]"
            raise CompileError(
                f"a dot product takes two vectors of one dimension, not {describe(operand)}", fix
            )
    return _sum(scope, formulas.binary(ast.Mult, a, b))


def type_named(spelling: Any) -> ScalarType:
    if not (type := find_type(spelling)):
        raise CompileError(
            f"{describe(spelling)} is not a type of PE code", "use i16, u16, i32, u32, f16, bf16 or f32"
        )
    return type


def _view(scope: Scope, value: Any, dtype: Any) -> Any:
    if is_vector(value):
        return formulas.reinterpreted(value, type_named(dtype))
    formulas.check_width(type_of(value), type_named(dtype))
    return scope.scalars.reinterpret(value, type_named(dtype))


def _reduce(function: Function, scope: Scope, a: Any) -> Scalar:
    if not is_vector(a):
        raise CompileError(f"a vector is needed here, not {describe(a)}", "give an array or a slice")
    return scope.vectors.reduce(function, a)


def _sum(scope: Scope, a: Any, *, dtype: Any = None) -> Scalar:
    return _reduce(Function.ADD, scope, a if dtype is None else convert(scope, a, dtype))


def _mean(scope: Scope, a: Any) -> Scalar:
    """Of any vector but one of 16-bit floats, it is an f32."""
    type = formulas.element_type(a)
    total = _sum(scope, a, dtype=F32)
    count = common_length(list(formulas.leaves(as_operand(a))))
    mean = scope.binary(ast.Div, total, scope.scalars.convert(count, F32))
    return scope.scalars.convert(mean, type) if type in formulas.HALVES else mean


def _extreme(function: Function, scope: Scope, first: Any, *others: Any) -> Any:
    if others:
        return reduce(partial(apply, scope, function), others, first)
    if isinstance(first, tuple | list) and first:
        return reduce(partial(apply, scope, function), first)
    return _reduce(function, scope, first)


def _reshape(scope: Scope, a: Any, *shape: Any) -> Any:
    is_packed = len(shape) == 1 and isinstance(shape[0], tuple | list)
    return scope.shapes.reshaped(a, shape[0] if is_packed else shape)


def _unary(function: Function, scope: Scope, x: Any, /) -> Any:
    return apply(scope, function, x)


def _binary(function: Function, scope: Scope, a: Any, b: Any, /) -> Any:
    return apply(scope, function, a, b)


def _rounded(function: Function, scope: Scope, x: Any, /) -> Any:
    return convert(scope, apply(scope, function, x), I32)


def _operator(operator: type, scope: Scope, a: Any, b: Any, /) -> Any:
    return scope.binary(operator, a, b)


# By the function that PE code names. Each takes the scope, and the call's arguments.
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{
        getattr(module, name): partial(_unary if function.is_unary else _binary, function)
        for name, function in BY_NAME.items()
        for module in (math, np)
        if hasattr(module, name)
    },
    **dict.fromkeys((abs, math.fabs), partial(_unary, Function.ABSOLUTE)),
    math.floor: partial(_rounded, Function.FLOOR),
    math.ceil: partial(_rounded, Function.CEILING),
    max: partial(_extreme, Function.MAXIMUM),
    min: partial(_extreme, Function.MINIMUM),
    np.max: partial(_reduce, Function.MAXIMUM),
    np.min: partial(_reduce, Function.MINIMUM),
    np.maximum: partial(_binary, Function.MAXIMUM),
    np.minimum: partial(_binary, Function.MINIMUM),
    np.add: partial(_operator, ast.Add),
    np.subtract: partial(_operator, ast.Sub),
    np.multiply: partial(_operator, ast.Mult),
    np.divide: partial(_operator, ast.Div),
    np.power: partial(_operator, ast.Pow),
    np.square: lambda scope, x: scope.binary(ast.Pow, x, 2),
    **dict.fromkeys((sum, np.sum), _sum),
    **dict.fromkeys((np.dot, np.matmul), dot),
    np.mean: _mean,
    np.reshape: _reshape,
}
_OF_SCALARS: dict[str, Callable[..., Any]] = {"astype": convert, "view": _view}
_METHODS = _OF_SCALARS | {
    name: FUNCTIONS[getattr(np, name)] for name in ("sum", "mean", "max", "min", "dot", "reshape")
}
_METHODS["ravel"] = lambda scope, a: _reshape(scope, a, -1)
_PROPERTIES: dict[str, Callable[[Scope, Any], Any]] = {
    "T": lambda scope, a: scope.shapes.transposed(a),
    "shape": lambda scope, a: tuple(length for length, _ in axes_of(a)),
    "size": lambda scope, a: scope.shapes.size(axes_of(a)),
    "ndim": lambda scope, a: len(axes_of(a)),
}


def attribute(scope: Scope, owner: Any, name: str) -> Any:
    """Of a value that is the PE's."""
    methods = _METHODS if is_vector(owner) else _OF_SCALARS if isinstance(owner, Scalar) else {}
    if name in methods:
        return Method(name, methods[name], owner)
    if name in _PROPERTIES and is_vector(owner):
        return _PROPERTIES[name](scope, owner)
    known = [*methods, *_PROPERTIES] if is_vector(owner) else [*methods]
    is_queue = isinstance(as_operand(owner), Stream | FifoPart)
    fix = "send with queue[:] = x, and receive with x[:] = queue" if is_queue else suggest(name, known)
    raise CompileError(f"{describe(owner)} has no attribute {name}", fix)
