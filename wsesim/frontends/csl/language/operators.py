"""Arithmetic, comparisons and conversions: worked out now if the operands are known, and else emitted."""

from __future__ import annotations

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Label, Scalar, Whole
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import constants, types, varying
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.coercion import common_type, mismatch
from wsesim.frontends.csl.language.context import Context
from wsesim.frontends.csl.language.data import parts_of
from wsesim.frontends.csl.language.memory import narrowed
from wsesim.frontends.csl.language.types import Enum, Float, Handle, Integer, Pointer, Struct, Type
from wsesim.frontends.csl.language.values import BOOLS, DIRECTIONS, Place, Value, Varying, identity
from wsesim.image.forms import COMPARISONS
from wsesim.image.functions import Function
from wsesim.image.isa import Op, Order

_ON_INTEGERS = {
    "+": Op.ADD,
    "-": Op.SUBTRACT,
    "*": Op.MULTIPLY,
    "/": Op.QUOTIENT,
    "%": Op.REMAINDER,
    "&": Op.AND,
    "|": Op.OR,
    "^": Op.XOR,
    "<<": Op.SHIFT_LEFT,
    ">>": Op.SHIFT_RIGHT,
}
_ON_FLOATS = {"+": Function.ADD, "-": Function.SUBTRACT, "*": Function.MULTIPLY, "/": Function.DIVIDE}
_FLOAT_TESTS = {"<": Function.LESS, "<=": Function.LESS_EQUAL, "==": Function.EQUAL, "!=": Function.EQUAL}
_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "==": "==", "!=": "!="}


def binary(context: Context, sign: str, a: Value, b: Value) -> Value:
    if sign in ("<<", ">>"):
        if not types.is_integer(b.type):
            raise mismatch(b.type, "an integer")
        if a.type is types.INT and not b.is_known:
            a = context.coerce(a, b.type)
    else:
        a, b = _alike(context, a, b)
    type = a.type
    is_logic = type is types.BOOL and sign in "&|^"
    if not (types.is_integer(type) or (types.is_float(type) and sign in _ON_FLOATS) or is_logic):
        raise CslError(f"{sign} does not apply to {type}", "convert the operands with @as")
    if a.is_known and b.is_known:
        return varying.arithmetic(sign, a, b)
    if sign in ("<<", ">>"):
        b = _count(context, b)
    if type.parts:
        other = cast(context, b, types.U32) if sign in ("<<", ">>") else _halves(b)
        name = f"wide_{_ON_INTEGERS[sign].name.lower()}"
        return _from_halves(context, context.support(name, _halves(a), other, _is_signed(type)), type)
    is_cheap = sign in "/%" and isinstance(type, Integer) and _is_power_of_two(b)
    code = context.code
    x, y = code.word(a), code.word(b)
    assert type.scalar
    if isinstance(type, Float):
        return Value(type, code.emit(ir.Compute(temporary(type.scalar), _ON_FLOATS[sign], x, y)).result)
    if isinstance(type, Integer) and sign in "/%":
        result = _divided(code, _ON_INTEGERS[sign], type, x, y, is_cheap)
    else:
        result = code.operate(_ON_INTEGERS[sign], type.scalar, x, y)
    return Value(type, narrowed(code, result, type))


def _count(context: Context, count: Value) -> Value:
    """Of a shift, in one register."""
    if not count.is_known:
        return cast(context, count, types.U32) if count.type.parts else count
    constants.arithmetic(">>", 0, count.data, types.INT)  # which refuses a negative one
    return Value(types.U32, min(count.data, 64))


def _alike(context: Context, a: Value, b: Value) -> tuple[Value, Value]:
    if a.type is b.type:
        return a, b
    type = common_type(a, b)
    return context.coerce(a, type), context.coerce(b, type)


def _halves(value: Value) -> Value:
    """An integer of 64 bits as the struct that the supporting functions take."""
    return Value(types.Struct("struct", tuple(value.type.parts.items())), parts_of(value))


def _from_halves(context: Context, halves: Value, type: Type) -> Value:
    """The upper half wraps, if the type does not fill it."""
    assert isinstance(type, Integer)
    if type.bits == 64:
        return Value(type, halves.data)
    high = cast(context, halves.data["high"], types.integer(type.bits - 32, type.is_signed))
    return Value(type, {"low": halves.data["low"], "high": cast(context, high, types.U32)})


def _is_signed(type: Type) -> Value:
    return BOOLS[getattr(type, "is_signed", False)]


def _is_power_of_two(value: Value) -> bool:
    if not (value.is_known and varying.is_between(value, 1, 1 << 32)):
        return False
    lower = varying.arithmetic("-", value, Value(value.type, 1))
    return varying.is_between(varying.arithmetic("&", value, lower), 0, 1)


def _divided(code: Code, op: Op, type: Integer, a: Whole, b: Whole, is_cheap: bool) -> Scalar:
    """The instruction rounds down, and CSL towards zero. A power of two needs only a shift or a mask."""
    assert type.scalar
    if b == 0:
        raise CslError("this divides by zero", "check the divisor")
    result = code.operate(op, type.scalar, a, b, is_free=is_cheap)
    if type.is_signed:
        with (
            code.free(),
            code.only_if(code.aside(Op.XOR, a, b), Order.LESS, 0),  # the signs differ
            code.only_if(code.aside(Op.REMAINDER, a, b), ~Order.EQUAL, 0),
        ):
            correction = (Op.ADD, result, 1) if op is Op.QUOTIENT else (Op.SUBTRACT, result, b)
            code.emit(ir.Arithmetic(result, *correction))
    return code.operate(Op.ADD, type.scalar, result, 0) if is_cheap else result


def unary(context: Context, sign: str, value: Value) -> Value:
    type = value.type
    if not (types.is_integer(type) or (types.is_float(type) and sign != "~")):
        raise CslError(f"{sign} does not apply to {type}", "use ! on a bool, and convert others with @as")
    if sign == "+":
        return value
    if isinstance(value, Varying):
        return varying.each(lambda value: unary(context, sign, value), value)
    if value.is_known:
        return Value(type, constants.fitted(-value.data if sign == "-" else ~value.data, type))
    if isinstance(type, Float):
        return compute(context, Function.NEGATE, value)
    if sign == "-":
        return binary(context, "-", Value(type, 0), value)
    return binary(context, "^", value, Value(type, constants.fitted(-1, type)))


def compute(context: Context, function: Function, a: Value, b: Value | None = None) -> Value:
    code = context.code
    x, y = code.word(a), code.word(b) if b else 0
    assert a.type.scalar
    return Value(a.type, code.emit(ir.Compute(temporary(a.type.scalar), function, x, y)).result)


def compare(context: Context, sign: str, a: Value, b: Value, label: Label, when: bool) -> bool | None:
    """Go to the label if the comparison is `when`. If it is known, emit nothing and return it."""
    if not (a.is_known and b.is_known and types.is_integer(a.type) and types.is_integer(b.type)):
        a, b = _alike(context, a, b)
    type = a.type
    is_number = types.is_integer(type) or types.is_float(type)
    has_equality = isinstance(type, Handle | Enum | Pointer) or type in (types.TYPE, types.STRING)
    if not (is_number or (has_equality and sign in ("==", "!="))):
        raise CslError(f"{sign} does not apply to {type}", "compare numbers, or convert with @as or @get_int")
    if a.is_known and b.is_known:
        if isinstance(type, Pointer):
            return (_whereabouts(a) == _whereabouts(b)) == (sign == "==")
        return varying.holds(sign, a, b)
    if type.parts:
        order = context.support("order", _halves(a), _halves(b), _is_signed(type))
        return compare(context, sign, order, Value(order.type, 0), label, when)
    code = context.code
    # Floats have only tests for less, and of integers only the second can be a constant.
    must_swap = sign in (">", ">=") if isinstance(type, Float) else a.is_known
    if must_swap:
        a, b, sign = b, a, _MIRRORED[sign]
    x, y, orders = code.word(a), code.word(b), COMPARISONS[sign]
    if isinstance(type, Float):
        x = Scalar(compute(context, _FLOAT_TESTS[sign], a, b).data.register, machine_types.U16)
        y, orders = 0, Order.EQUAL if sign == "!=" else ~Order.EQUAL
    code.emit(ir.Branch(orders if when else ~orders, x, y, label))
    return None


def _whereabouts(pointer: Value) -> object:
    place = pointer.data
    return (place.variable, place.offset) if isinstance(place, Place) else identity(pointer)


def as_bool(code: Code, is_false: Label) -> Value:
    """After branches that go to the label unless a condition holds."""
    result, end = temporary(machine_types.U16), Label()
    with code.free():
        code.emit(ir.Move(result, 1))
        code.emit(ir.Jump(end))
        code.place(is_false)
        code.emit(ir.Move(result, 0))
        code.place(end)
    return Value(types.BOOL, result)


def cast(context: Context, value: Value, type: Type) -> Value:
    """`@as`."""
    given = value.type
    if given == type:
        return value
    if isinstance(given, Enum) and not isinstance(type, Enum):
        return cast(context, Value(given.base, value.data), type)
    if isinstance(type, Enum) and not isinstance(given, Enum):
        number = cast(context, value, type.base)
        if number.is_known and number.data not in type.numbers.values():
            raise CslError(f"{number.data} is no member of {type}", "check the number")
        return Value(type, number.data)
    if not all(
        types.is_integer(each) or types.is_float(each) or each is types.BOOL for each in (given, type)
    ):
        return context.coerce(value, type)
    if value.is_known:
        return varying.converted(value, type)
    if type is types.BOOL:
        is_false = Label()
        compare(context, "!=", value, Value(given, 0.0 if isinstance(given, Float) else 0), is_false, False)
        return as_bool(context.code, is_false)
    if type.is_comptime_only:
        raise CslError(f"a {type} exists only at compile time, and this depends on the run", "use i16 or f32")
    if isinstance(given, Float) and isinstance(type, Integer) and type.bits not in (16, 32, 64):
        return _saturated(context, value, type)
    if given.parts or type.parts:
        return _wide_cast(context, value, type)
    return _narrow_cast(context.code, value, type)


def _saturated(context: Context, value: Value, type: Integer) -> Value:
    """A float stops at the ends of a type that does not fill its registers, as it does at those of others."""
    whole = types.integer(32 if type.scalar else 64, type.is_signed)
    number = cast(context, value, whole)
    with context.code.free():
        number = context.support("clamped", number, Value(whole, type.lowest), Value(whole, type.highest))
    return cast(context, number, type)


def _wide_cast(context: Context, value: Value, type: Type) -> Value:
    given = value.type
    if isinstance(given, Float):
        halves = context.support("from_float", cast(context, value, types.F32), _is_signed(type))
        return Value(type, halves.data)
    if isinstance(type, Float):
        return cast(context, context.support("to_float", _halves(value), _is_signed(given)), type)
    if not type.parts:
        return cast(context, value.data["low"], type)
    return _from_halves(context, value if given.parts else context.support("widen", value), type)


def _narrow_cast(code: Code, value: Value, type: Type) -> Value:
    assert type.scalar
    if isinstance(type, Float) or isinstance(value.type, Float):
        return Value(type, code.emit(ir.Convert(temporary(type.scalar), value.data)).result)
    if value.data.type.bytes < type.scalar.bytes:
        word = code.emit(ir.Move(temporary(type.scalar), value.data)).result
    else:
        word = code.retyped(value.data, type.scalar)
    return Value(type, narrowed(code, word, type))


def bitcast(context: Context, value: Value, type: Type) -> Value:
    if isinstance(value, Varying):
        return varying.each(lambda value: bitcast(context, value, type), value)
    width = _width(type)
    if isinstance(type, Pointer) and types.is_integer(value.type) and not value.is_known:
        context.unit.has_raw_pointers = True
    if value.type is types.INT:
        value = cast(context, value, types.integer(width, False))
    elif value.type is types.FLOAT:
        value = cast(context, value, types.F16 if width == 16 else types.F32)
    if _width(value.type) != width:
        rule = f"{value.type} has {_width(value.type)} bits, and {type} has {width}"
        raise CslError(rule, "first convert it to a type of that width, with @as")
    if not value.is_known and value.type.scalar and type.scalar and width in (16, 32):
        return Value(type, context.code.retyped(value.data, type.scalar))
    return _from_bits(context, _bits_of(context, value), type)


def _bits_of(context: Context, value: Value) -> Value:
    """As an unsigned integer of the same width."""
    given, data = value.type, value.data
    whole = types.integer(_width(given), False)
    if isinstance(given, Struct):
        bits, first = Value(whole, 0), 0
        for field in data.values():
            widened = cast(context, _bits_of(context, field), whole)
            bits = binary(context, "|", bits, binary(context, "<<", widened, Value(types.INT, first)))
            first += _width(field.type)
        return bits
    if isinstance(given, Integer | Enum) or given is types.BOOL:
        return cast(context, value, whole)
    if not value.is_known:
        return bitcast(context, value, whole)
    if isinstance(given, Pointer):
        start = context.unit.pinned(data.variable) if data.variable else 0
        return Value(whole, (start + data.offset) & 0xFFFF)
    return Value(whole, constants.float_bits(data, given) if isinstance(given, Float) else data)


def _from_bits(context: Context, bits: Value, type: Type) -> Value:
    if isinstance(type, Struct):
        fields, first = {}, 0
        for key, part in type.parts.items():
            shifted = binary(context, ">>", bits, Value(types.INT, first))
            own_bits = cast(context, shifted, types.integer(_width(part), False))
            fields[key] = _from_bits(context, own_bits, part)
            first += _width(part)
        return Value(type, fields)
    if isinstance(type, Integer | Enum) or type is types.BOOL:
        return Value(type, cast(context, bits, getattr(type, "base", type)).data)
    if not bits.is_known:
        return bitcast(context, bits, type)
    if isinstance(type, Pointer):
        return Value(type, Place(type.target, None, None, bits.data))
    if type is types.DIRECTION and bits.data >= len(DIRECTIONS):
        raise CslError(f"{bits.data} is no direction", "check the number")
    return Value(type, constants.from_bits(bits.data, type) if isinstance(type, Float) else bits.data)


def _width(type: Type) -> int:
    if isinstance(type, Integer | Float):
        return type.bits
    if isinstance(type, Enum):
        return type.base.bits
    if type is types.BOOL:
        return 1
    if isinstance(type, Handle) or (
        isinstance(type, Pointer) and not isinstance(type.target, types.Signature)
    ):
        return 16
    if isinstance(type, Struct) and type.is_packed and type.name == "struct":
        return sum(map(_width, type.parts.values()))
    raise CslError(f"@bitcast does not apply to {type}", "give it numbers, pointers or packed structs")
