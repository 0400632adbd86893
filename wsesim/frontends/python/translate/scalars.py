"""Typed scalar operations, as instructions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from wsesim.backend import ir
from wsesim.backend.builder import Builder, temporary
from wsesim.backend.folding import holds
from wsesim.backend.ir import ZERO, Charge, Label, Scalar, Whole
from wsesim.backend.types import BF16, CONTINUATION, F32, I16, I32, U32, ScalarType
from wsesim.errors import CompileError, quoted
from wsesim.frontends.python.dsl.kernel import Task
from wsesim.frontends.python.dsl.storage import Fifo, Queue
from wsesim.frontends.python.dsl.types import BOOL
from wsesim.frontends.python.translate.known_locals import as_constant
from wsesim.frontends.python.translate.values import (
    FifoPart,
    Stream,
    describe,
    is_integer,
    is_number,
    is_vector,
)
from wsesim.image.contents import as_bf16
from wsesim.image.debug import Message, Piece
from wsesim.image.functions import Function
from wsesim.image.isa import Bound, Op, Order

# The arithmetic functions, by the way in which PE code writes them.
_FORMS = {function: ast.parse(function.meaning.form, mode="eval").body for function in Function}
BY_OPERATOR: dict[type, Function] = {
    type(form.op): function
    for function, form in _FORMS.items()
    if isinstance(form, ast.BinOp) and isinstance(form.right, ast.Name)
}
BY_NAME = {
    ast.unparse(form.func): function for function, form in _FORMS.items() if isinstance(form, ast.Call)
}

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
        return I16 if value.type is BOOL else value.type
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
        return "pick one element, or go through them with `for value in vector`; there are no masks"
    if isinstance(value, Task):
        return "keep it in a Continuation; to change state, return the state or call self.goto"
    return "return a value from the function" if value is None else "use a number or a variable"


def bits_of(value: Any, type: ScalarType) -> int:
    """A constant as a register holds it."""
    if type.is_float:
        try:
            if type is BF16:
                return int(as_bf16(float(value)))  # type: ignore[arg-type]
            with np.errstate(over="raise"):
                return int(type(value).view(f"u{type.bytes}"))
        except (FloatingPointError, OverflowError, TypeError):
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
    if CONTINUATION in (given, type) and given != type:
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


def contains(type: ScalarType, value: Any) -> bool:
    """Whether a type can hold a constant, or all that an integer scalar may be."""
    if type.is_float or type_of(value).is_float:
        return True
    return np.can_cast(value.type.dtype, type.dtype) if isinstance(value, Scalar) else type.holds(int(value))


def widened(type: ScalarType, values: list[Any]) -> ScalarType:
    """A type that holds each of these, if there is one: none holds both a u32 and a signed integer."""
    fitting = (wider for wider in (type, I32, U32) if all(contains(wider, value) for value in values))
    return next(fitting, type if type.bytes == 4 else I32)


def as_counter(bound: Whole) -> Whole:
    """Python has no narrow integers, so a loop costs what one with a counter of 16 bits does."""
    return Scalar(bound.register, I16) if isinstance(bound, Scalar) else bound


def whole(value: Any, what: str) -> Whole:
    if type_of(value).is_float or type_of(value) is CONTINUATION:
        raise CompileError(f"{what} must be an integer, not {describe(value)}", "convert it with i32(...)")
    return value if isinstance(value, Scalar) else bits_of(value, type_of(value))


def operand(value: Any, type: ScalarType) -> Whole:
    """A scalar or a Python number, as the intermediate code takes it."""
    return value if isinstance(value, Scalar) else bits_of(value, type)


class Scalars:
    """Emits into one procedure. An operand is a `Scalar` or a Python number."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.choices: dict[Scalar, list[ir.Move]] = {}  # the moves into the result of `if`, `and` or `or`
        self._narrow: dict[Scalar, ScalarType] = {}  # the types of 16 bits from which these f32s were made

    def in_register(self, value: Any, type: ScalarType) -> Scalar:
        if isinstance(value, Scalar):
            return value
        return self.move(temporary(type), value) if bits_of(value, type) else Scalar(ZERO, type)

    def assign(self, target: Scalar, value: Any, is_exact: bool = False) -> None:
        check_assignable(value, target.type)
        is_alike = isinstance(value, Scalar) and value.type == target.type
        if not (is_alike and self.builder.redirect(value, target)):
            self.move(target, value, is_exact)

    def move(self, target: Scalar, value: Any, is_exact: bool = False) -> Scalar:
        """If it `is_exact`, a value that would wrap is a fault."""
        is_exact = is_exact and not contains(target.type, value)
        return self.builder.emit(ir.Move(target, operand(value, target.type), is_exact)).result

    def let_wrap(self, value: Any) -> None:
        """A choice that goes straight to a type which the program names wraps like any other value."""
        for move in self.forget_choice(value):
            move.is_exact = False

    def forget_choice(self, value: Any) -> list[ir.Move]:
        return self.choices.pop(value, []) if isinstance(value, Scalar) else []

    def unchanged(self, value: Any, type: ScalarType) -> Any:
        """The same number as another type, at no cost. If it does not fit, that is a fault."""
        if not isinstance(value, Scalar) or contains(type, value):
            return value
        with self.builder.free():
            return self.move(temporary(type), value, is_exact=True)

    def check(self, bound: Bound, value: Whole, orders: Order, limit: Whole) -> None:
        """A fault, at no cost, if `value` is negative or does not compare so with `limit`."""
        self.builder.emit(ir.Check(bound, value, orders, limit, charge=Charge.FREE))

    def require(self, operator: type, a: Whole, b: Whole, rule: list[Any], fix: str) -> None:
        """A refusal or a fault, at no cost, unless the comparison holds. `rule` has text and numbers."""
        values = [piece for piece in rule if isinstance(piece, Scalar)]
        pieces: list[Piece] = [(p.type.code, "") if isinstance(p, Scalar) else str(p) for p in rule]
        message, passed = Message(tuple(pieces), (fix,)), Label()
        if a == b or (isinstance(a, int) and isinstance(b, int)):
            if holds(_ORDERS[operator], *((0, 0) if a == b else (a, b))):  # type: ignore[arg-type]
                return
            if not values:
                raise CompileError(*message.rule_and_fix([]))
        with self.builder.free():
            self.branch(operator, a, b, passed, True)
            self.builder.emit(ir.Report(message, values, fails=True))
            self.builder.emit(passed)

    def fitting(self, value: Any, type: ScalarType) -> Any:
        """A local variable that holds a constant serves as that, where its own type would not do."""
        if isinstance(value, Scalar) and value.type != type and type.is_float:
            return as_constant(value)
        return value

    def pair(self, a: Any, b: Any) -> tuple[Any, Any]:
        """Likewise, for the operands of one operation."""
        if not (is_number(as_constant(a)) or is_number(as_constant(b))):
            return a, b
        a = self.fitting(a, type_of(b))
        return a, self.fitting(b, type_of(a))

    def is_exactly(self, value: Any, type: ScalarType) -> bool:
        """Whether an f32 is sure to be a float of that type too."""
        if isinstance(value, Scalar):
            return self._narrow.get(value) == type
        with np.errstate(over="ignore"):
            return float(type(value)) == float(value)

    def truth(self, value: Any) -> Scalar:
        result, done = self.move(temporary(BOOL), 0), Label()
        self.branch(ast.Eq, value, 0, done, True)
        self.move(result, 1)
        self.builder.emit(done)
        return result

    def reinterpret(self, value: Scalar, type: ScalarType) -> Scalar:
        return self.builder.emit(ir.Reinterpret(temporary(type), value, charge=Charge.FREE)).result

    def aside(self, value: Scalar, work: Callable[[], Scalar]) -> Scalar:
        """Turn a value into another at no cost. Assigning that costs what assigning the first would."""
        is_fresh = self.builder.has_just_made(value)
        with self.builder.free():
            result = work()
            if is_fresh and result.type == value.type:
                return self.move(temporary(result.type), result)
        return result

    def stored_as(self, value: Any, type: ScalarType) -> Any:
        """A value that is about to be assigned. A bool gets its truth."""
        check_assignable(value := self.fitting(value, type), type)
        self.let_wrap(value)
        if type is not BOOL or type_of(value).is_float:
            return value
        if not isinstance(value, Scalar):
            return bool(value)
        return value if value.type is BOOL else self.aside(value, lambda: self.truth(value))

    def extreme(self, function: Function, a: Any, b: Any) -> Scalar:
        """The larger or the smaller of two numbers, by value."""
        type = common_type(a, b)
        if contains(type, a) and contains(type, b):
            return self.compute(function, type, a, b)
        # One is unsigned. The larger is then never negative, and the smaller never past the signed range.
        if function is Function.MINIMUM:
            type = I16 if type.bytes == 2 else I32
        winner, done = temporary(type), Label()
        with self.builder.free():
            a, b = (self.in_register(value, type_of(value)) for value in (a, b))
            self.move(winner, a)
            self.branch(ast.GtE if function is Function.MAXIMUM else ast.LtE, a, b, done, True)
            self.move(winner, b)
            self.builder.emit(done)
        return self.move(temporary(type), winner)

    def binary(
        self, operator: type, a: Any, b: Any, type: ScalarType | None = None, is_exact: bool = False
    ) -> Scalar:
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
                shift, mask = int(b).bit_length() - 1, b - 1
                operator, b = (ast.RShift, shift) if operator is ast.FloorDiv else (ast.BitAnd, mask)
        a, b = operand(a, type), operand(b, type_of(b) if is_integer(b) else type)
        return self.builder.emit(ir.Arithmetic(temporary(type), INTEGER_OPS[operator], a, b, is_exact)).result

    def index_arithmetic(self, operator: type, a: Whole, b: Whole) -> Whole:
        """Sums and products for offsets and lengths: in 32 bits, and free where the answer is known.

        They never wrap, since that could bring an index back into its array.
        """
        a, b = self.unchanged(a, I32), self.unchanged(b, I32)
        if isinstance(a, int) and isinstance(b, int):
            return bits_of(a + b if operator is ast.Add else a - b if operator is ast.Sub else a * b, I32)
        neutral = 1 if operator is ast.Mult else 0
        if b == neutral:
            return a
        if a == neutral and operator is not ast.Sub:
            return b
        if operator is ast.Mult and 0 in (a, b):
            return 0
        return self.binary(operator, a, b, I32, is_exact=True)

    def compute(self, function: Function, type: ScalarType, a: Any, b: Any = 0) -> Scalar:
        check_function(function, type)
        return self.builder.emit(
            ir.Compute(temporary(type), function, operand(a, type), operand(b, type))
        ).result

    def convert(self, value: Any, type: ScalarType) -> Scalar:
        given = type_of(value)
        if not type.is_float:
            self.let_wrap(value)
        if given is type and isinstance(value, Scalar):
            return value
        if CONTINUATION in (given, type):
            check_assignable(value, type)
        if not isinstance(value, Scalar) and (type.is_float or not given.is_float):
            return self.in_register(value, type)
        if given.is_float or type.is_float:
            result = self.builder.emit(ir.Convert(temporary(type), self.in_register(value, given))).result
            if given.is_float and given.bytes < type.bytes:
                self._narrow[result] = given
            return result
        return self.move(temporary(type), value)

    def branch(self, operator: type, a: Any, b: Any, label: Label, when: bool) -> None:
        """Go to `label` if the comparison's outcome is `when`."""
        if operator not in _ORDERS:
            raise CompileError(
                "`is` needs constants, and `in` a tuple or a list", "compare with ==, < and so on"
            )
        a, b = self.pair(a, b)
        type = common_type(a, b)
        # Floats have no test for "greater", and only the second integer of a branch can be a constant.
        is_mirrored = operator in (ast.Gt, ast.GtE) if type.is_float else not isinstance(a, Scalar)
        if is_mirrored:
            operator, a, b = _MIRRORED.get(operator, operator), b, a
        if type.is_float:
            outcome = self.compute(_FLOAT_TESTS[operator], type, a, b)
            when = when != (operator is ast.NotEq)
            self.builder.emit(
                ir.Branch(~Order.EQUAL if when else Order.EQUAL, Scalar(outcome.register, I32), 0, label)
            )
        else:
            orders = _ORDERS[operator] if when else ~_ORDERS[operator]
            a, b = (operand(value, type_of(value) if is_integer(value) else type) for value in (a, b))
            self.builder.emit(ir.Branch(orders, a, b, label))

    def load(self, element: ir.Element) -> Scalar:
        return self.builder.emit(ir.Load(temporary(element.type), element)).result

    def store(self, element: ir.Element, value: Any) -> None:
        self.builder.emit(ir.Store(element, operand(self.stored_as(value, element.type), element.type)))
