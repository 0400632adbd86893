"""Typed scalar operations, as instructions."""

from __future__ import annotations

import ast
from typing import Any

import numpy as np

from wsesim.compiler.forms import BY_OPERATOR
from wsesim.compiler.procedure import Label, Procedure
from wsesim.compiler.values import (
    ZERO,
    FifoPart,
    Scalar,
    Stream,
    Whole,
    describe,
    is_integer,
    is_number,
    is_vector,
)
from wsesim.dsl.kernel import Task
from wsesim.dsl.storage import Fifo, Queue
from wsesim.dsl.types import CONTINUATION, F32, I16, I32, U32, ScalarType
from wsesim.errors import CompileError, quoted
from wsesim.lowered.functions import Function
from wsesim.lowered.isa import Op, Order

INTEGER_OPS: dict[type, Op] = {
    ast.Add: Op.ADD,
    ast.Sub: Op.SUBTRACT,
    ast.Mult: Op.MULTIPLY,
    ast.BitAnd: Op.AND,
    ast.BitOr: Op.OR,
    ast.BitXor: Op.XOR,
    ast.LShift: Op.SHIFT_LEFT,
    ast.RShift: Op.SHIFT_RIGHT,
    ast.FloorDiv: Op.QUOTIENT,
    ast.Mod: Op.REMAINDER,
}
_FLOAT_FUNCTIONS = {
    operator: function for operator, function in BY_OPERATOR.items() if function.meaning.floats
}
_FLOAT_COSTS = {
    **dict.fromkeys((Function.DIVIDE, Function.SQUARE_ROOT), "core.divide_cycles"),
    **{
        function: "core.maths_cycles"
        for function in Function
        if Function.EXPONENTIAL <= function <= Function.POWER
    },
}
_COMMUTATIVE = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)
_ORDERS: dict[type, Order] = {
    ast.Eq: Order.EQUAL,
    ast.NotEq: ~Order.EQUAL,
    ast.Lt: Order.LESS,
    ast.GtE: ~Order.LESS,
    ast.Gt: Order.GREATER,
    ast.LtE: ~Order.GREATER,
}
_MIRRORED: dict[type, type] = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}
_FLOAT_TESTS: dict[type, Function] = {
    ast.Lt: Function.LESS,
    ast.LtE: Function.LESS_EQUAL,
    ast.Eq: Function.EQUAL,
    ast.NotEq: Function.EQUAL,
}


def type_of(value: Any) -> ScalarType:
    """The type of a scalar, or the one that a constant takes when nothing else decides."""
    if isinstance(value, Scalar):
        return value.type
    if not is_number(value):
        raise CompileError(f"a scalar is needed here, not {describe(value)}", _how_to_get_a_scalar(value))
    if isinstance(value, bool | np.bool_):
        return I16
    return (I32 if value < 1 << 31 else U32) if is_integer(value) else F32


def _how_to_get_a_scalar(value: Any) -> str:
    if isinstance(value, np.ndarray | tuple | list):
        return "give one number, or store these with var(type, values) or array(type, length, values)"
    if isinstance(value, Queue | Stream | Fifo | FifoPart):
        return "receive into an array, as in word[:1] = queue, and read word[0]"
    if is_vector(value):
        return "pick one element, or go through them with `for value in vector`"
    if isinstance(value, Task):
        return "keep it in a Continuation; to change state, return the state or call self.goto"
    return "return a value from the function" if value is None else "use a number or a variable"


def bits_of(value: Any, type: ScalarType) -> int:
    """A constant as a register holds it."""
    if type.is_float:
        try:
            with np.errstate(over="raise"):
                return int(type(value).view(f"u{type.bytes}"))
        except (FloatingPointError, OverflowError):
            raise CompileError(f"{quoted(value)} is too large for {type}", "use a smaller number") from None
    if not is_integer(value):
        raise CompileError(
            f"the float {value} is used as {type}",
            "use an integer, or make the other side a float: f32(x), x = 0.0",
        )
    if not type.holds(int(value)):
        raise CompileError(f"{quoted(value)} does not fit in {type}", "use a wider type")
    return int(value)


def check_assignable(value: Any, type: ScalarType) -> None:
    """Integers convert to one another and wrap, as in C. Every other conversion is spelled out."""
    given = type_of(value)
    if CONTINUATION in (given, type) and given is not type:
        raise CompileError(
            f"{describe(value)} is used as {type}", "a Continuation holds a local task or a state"
        )
    if isinstance(value, Scalar) and given is not type and (given.is_float or type.is_float):
        raise CompileError(
            f"{describe(value)} is used as {type}", f"convert it with {type}(...), or change the type"
        )


def check_function(function: Function, type: ScalarType) -> None:
    if not (function.meaning.floats if type.is_float else function.meaning.integers):
        fix = "use an integer type" if type.is_float else "convert to a float with f32(...)"
        raise CompileError(f"there is no {function.meaning.form} on {type}", fix)


def common_type(a: Any, b: Any) -> ScalarType:
    """A constant takes the other side's type. Of two integer types the wider wins, then the unsigned one."""
    types = [type_of(a), type_of(b)]
    for constant, other in ((a, types[1]), (b, types[0])):
        fits = is_number(constant) and (
            other.is_float or not is_integer(constant) or other.holds(int(constant))
        )
        if fits and not (is_number(a) and is_number(b)):
            types = [other]
    chosen = max(types, key=lambda type: (type.is_float, type.bytes, type.dtype.kind == "u"))
    if CONTINUATION in types:
        raise CompileError("a Continuation is no number", "only assign it, pass it on or call it")
    check_assignable(a, chosen)
    check_assignable(b, chosen)
    return chosen


def whole(value: Any, what: str) -> Whole:
    if type_of(value).is_float or type_of(value) is CONTINUATION:
        raise CompileError(f"{what} must be an integer, not {describe(value)}", "convert it with i32(...)")
    return value if isinstance(value, Scalar) else bits_of(value, type_of(value))


class Scalars:
    """Emits into one procedure. An operand is a `Scalar` or a Python number."""

    def __init__(self, procedure: Procedure) -> None:
        self.procedure = procedure

    def operand(self, value: Any, type: ScalarType) -> dict[str, Any]:
        """The fields that make `value` an instruction's second operand."""
        return {"b": value.register} if isinstance(value, Scalar) else {"constant": bits_of(value, type)}

    def produce(self, op: Op, type: ScalarType, **fields: Any) -> Scalar:
        result = self.procedure.temporary(type)
        self.procedure.emit(op, result=result.register, type=type, **fields)
        return result

    def in_register(self, value: Any, type: ScalarType) -> Scalar:
        if isinstance(value, Scalar):
            return value
        constant = bits_of(value, type)
        return self.produce(Op.ADD, type, constant=constant) if constant else Scalar(ZERO, type)

    def assign(self, target: Scalar, value: Any) -> None:
        check_assignable(value, target.type)
        if (
            isinstance(value, Scalar)
            and value.type is target.type
            and self.procedure.redirect(value, target.register)
        ):
            return
        self.move(target, value)

    def move(self, target: Scalar, value: Any, cycles: int | None = None) -> Scalar:
        fields = self.operand(value, target.type)
        self.procedure.emit(Op.ADD, result=target.register, type=target.type, cycles=cycles, **fields)
        return target

    def binary(self, operator: type, a: Any, b: Any, type: ScalarType | None = None) -> Scalar:
        shifts = operator in (ast.LShift, ast.RShift) and not type_of(b).is_float and not type_of(a).is_float
        type = type or (type_of(a) if shifts else common_type(a, b))
        if not isinstance(a, Scalar) and operator in _COMMUTATIVE:
            a, b = b, a
        if operator not in (_FLOAT_FUNCTIONS if type.is_float else INTEGER_OPS):
            fix = "floats have + - * / **" if type.is_float else "integers have + - * // % & | ^ << >>"
            raise CompileError(f"PE code has no such operator for {type}", fix)
        if operator is ast.Pow and is_number(b) and b == 2:  # as any compiler would
            operator, b = ast.Mult, a
        if type.is_float:
            return self.compute(_FLOAT_FUNCTIONS[operator], type, a, b)
        if operator in (ast.FloorDiv, ast.Mod) and is_integer(b):
            if b == 0:
                raise CompileError("this divides by zero", "check the divisor")
            if b > 0 and b & (b - 1) == 0:  # as any compiler would
                operator, b = (
                    (ast.RShift, int(b).bit_length() - 1) if operator is ast.FloorDiv else (ast.BitAnd, b - 1)
                )
        first = self.in_register(a, type).register
        return self.produce(
            INTEGER_OPS[operator], type, a=first, **self.operand(b, type_of(b) if is_integer(b) else type)
        )

    def index_arithmetic(self, operator: type, a: Whole, b: Whole) -> Whole:
        """Sums and products for offsets and lengths: in 32 bits, and free where the answer is known."""
        if isinstance(a, int) and isinstance(b, int):
            return a + b if operator is ast.Add else a - b if operator is ast.Sub else a * b
        neutral = 1 if operator is ast.Mult else 0
        if b == neutral:
            return a
        if a == neutral and operator is not ast.Sub:
            return b
        return 0 if operator is ast.Mult and 0 in (a, b) else self.binary(operator, a, b, I32)

    def compute(self, function: Function, type: ScalarType, a: Any, b: Any = 0) -> Scalar:
        check_function(function, type)
        slow = _FLOAT_COSTS.get(function, "core.float_cycles")
        cycles = self.procedure.machine[slow if type.is_float else "core.alu_cycles"]
        first = self.in_register(a, type).register
        return self.produce(
            Op.COMPUTE, type, function=function, a=first, cycles=cycles, **self.operand(b, type)
        )

    def convert(self, value: Any, type: ScalarType) -> Scalar:
        given = type_of(value)
        if given is type and isinstance(value, Scalar):
            return value
        if CONTINUATION in (given, type):
            check_assignable(value, type)
        if not isinstance(value, Scalar) and (type.is_float or not given.is_float):
            return self.in_register(value, type)
        source = self.in_register(value, given).register
        if given.is_float or type.is_float:
            return self.produce(Op.CONVERT, type, a=source, constant=int(given.code))
        return self.produce(Op.ADD, type, a=source)

    def branch(self, operator: type, a: Any, b: Any, label: Label, when: bool) -> None:
        """Go to `label` if the comparison's outcome is `when`."""
        if operator not in _ORDERS:
            raise CompileError("`is` and `in` work only on constants", "compare with == or !=")
        type = common_type(a, b)
        if (operator in (ast.Gt, ast.GtE)) if type.is_float else not isinstance(a, Scalar):
            operator, a, b = _MIRRORED.get(operator, operator), b, a
        if type.is_float:
            outcome = self.compute(_FLOAT_TESTS[operator], type, a, b)
            when = when != (operator is ast.NotEq)
            self.procedure.emit(
                Op.BRANCH, orders=~Order.EQUAL if when else Order.EQUAL, a=outcome.register, target=label
            )
        else:
            second = self.operand(b, type_of(b) if is_integer(b) else type)
            self.procedure.emit(
                Op.BRANCH,
                orders=_ORDERS[operator] if when else ~_ORDERS[operator],
                a=self.in_register(a, type).register,
                target=label,
                **second,
            )

    def load(self, type: ScalarType, address: int, length: int, index: Whole) -> Scalar:
        op = Op.LOAD_32 if type.bytes == 4 else Op.LOAD_16
        cycles = self._access_cycles("core.load_cycles", index)
        return self.produce(op, type, cycles=cycles, **_element(type, address, length, index))

    def store(self, type: ScalarType, address: int, length: int, index: Whole, value: Any) -> None:
        check_assignable(value, type)
        op, register = Op.STORE_32 if type.bytes == 4 else Op.STORE_16, self.in_register(value, type).register
        cycles = self._access_cycles("core.store_cycles", index)
        self.procedure.emit(op, result=register, cycles=cycles, **_element(type, address, length, index))

    def _access_cycles(self, key: str, index: Whole) -> int:
        machine = self.procedure.machine
        return machine[key] + (machine["core.index_cycles"] if isinstance(index, Scalar) else 0)


def _element(type: ScalarType, address: int, length: int, index: Whole) -> dict[str, Any]:
    if isinstance(index, Scalar):
        return {"a": index.register, "constant": address, "target": length}
    if not 0 <= index < length:
        raise CompileError(f"index {index} is outside an array of {length}", f"use 0 to {length - 1}")
    return {"constant": address + index * type.bytes, "target": 1}
