"""Python's operators and built-in functions on the values of compiled code, with Python's meaning.

An integer wraps at 64 bits, a shift goes by less than that, and a division by zero gives 0.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from wsesim.engine.jit.planes import ALL, Plane
from wsesim.engine.jit.values import Body, Value, as_value

IN_PYTHON: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.Gt: operator.gt,
}
_ON_INTEGERS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "shl",
    ast.RShift: "ashr",
}
_ON_FLOATS: dict[type, str] = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_COMPARISONS: dict[type, tuple[str, str]] = {
    ast.Eq: ("eq", "oeq"),
    ast.NotEq: ("ne", "une"),
    ast.Lt: ("slt", "olt"),
    ast.LtE: ("sle", "ole"),
    ast.Gt: ("sgt", "ogt"),
    ast.GtE: ("sge", "oge"),
}
_MATHS = {
    math.sqrt: "llvm.sqrt.f64",
    math.exp: "exp",
    math.log: "log",
    math.sin: "sin",
    math.cos: "cos",
    math.tanh: "tanh",
    math.pow: "pow",
    math.copysign: "llvm.copysign.f64",
    math.fabs: "llvm.fabs.f64",
    np.floor: "llvm.floor.f64",
    np.ceil: "llvm.ceil.f64",
    np.rint: "llvm.rint.f64",
}
DECLARATIONS = [
    f"declare double @{name}({'double, ' * (function in (math.pow, math.copysign))}double) memory(none)"
    for function, name in _MATHS.items()
]


def _alike(body: Body, left: Any, right: Any) -> tuple[Value, Value]:
    a, b = as_value(left), as_value(right)
    return (a, b) if a.type == b.type else (body.converted(a, float), body.converted(b, float))


def binary(body: Body, op: type, left: Any, right: Any) -> Value:
    a, b = _alike(body, left, right)
    if a.type not in (int, Plane):
        return body.value(a.type, f"{_ON_FLOATS[op]} {a}, {b.name}")
    if op in (ast.FloorDiv, ast.Mod):
        return _divmod(body, a, b)[op is ast.Mod]
    if op in (ast.LShift, ast.RShift):
        b = body.value(int, f"and {b}, 63")
    return body.value(a.type, f"{_ON_INTEGERS[op]} {a}, {b.name}")


def unary(body: Body, op: type, value: Value) -> Value:
    if op is ast.Not:
        return body.number(body.emit(f"xor i1 {body.truth(value)}, true"))
    if op is ast.Invert:
        return binary(body, ast.BitXor, value, ALL if value.type is Plane else -1)
    return binary(body, ast.Sub, 0, value) if value.type is int else body.value(value.type, f"fneg {value}")


def compare(body: Body, op: type, left: Any, right: Any) -> Value:
    a, b = _alike(body, left, right)
    whole, real = _COMPARISONS[op]
    return body.number(body.emit(f"{f'icmp {whole}' if a.type is int else f'fcmp {real}'} {a}, {b.name}"))


def _select(body: Body, condition: Value, left: Any, right: Any) -> Value:
    a, b = _alike(body, left, right)
    return body.value(a.type, f"select i1 {body.truth(condition)}, {a}, {b}")


def _divmod(body: Body, a: Any, b: Any) -> tuple[Value, Value]:
    a, b = _select(body, b, a, 0), _select(body, b, b, 1)
    quotient, rest = (body.value(int, f"{op} {a}, {b.name}") for op in ("sdiv", "srem"))
    has_other_sign = compare(body, ast.Lt, binary(body, ast.BitXor, rest, b), 0)
    goes_down = _select(body, rest, has_other_sign, 0)
    quotient = binary(body, ast.Sub, quotient, goes_down)
    return quotient, binary(body, ast.Add, rest, _select(body, goes_down, b, 0))


def _extreme(op: type, body: Body, *items: Any) -> Value:
    return reduce(lambda a, b: _select(body, compare(body, op, b, a), b, a), items)


def _maths(name: str, body: Body, *arguments: Any) -> Value:
    given = ", ".join(str(body.converted(argument, float)) for argument in arguments)
    return body.value(float, f"call double @{name}({given})")


def _absolute(body: Body, value: Value) -> Value:
    if value.type is int:
        return _extreme(ast.Gt, body, value, unary(body, ast.USub, value))
    return _maths(_MATHS[math.fabs], body, value)


BUILTINS: dict[Any, Callable[..., Any]] = {
    **{function: partial(_maths, name) for function, name in _MATHS.items()},
    min: partial(_extreme, ast.Lt),
    max: partial(_extreme, ast.Gt),
    abs: _absolute,
    divmod: _divmod,
    int: lambda body, value: value if value.type is int else body.value(int, f"fptosi {value} to i64"),
    bool: lambda body, value: body.converted(value, bool),
    float: lambda body, value: body.converted(value, float),
    np.float32: lambda body, value: body.value(np.float32, f"fptrunc {value} to float"),
    np.int32: lambda body, value: binary(body, ast.RShift, binary(body, ast.LShift, value, 32), 32),
}
