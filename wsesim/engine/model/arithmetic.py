"""Arithmetic on elements, defined once so that every engine agrees to the bit.

Values travel as bits. Floats round to nearest even, multiply-adds round once, and every computed
NaN has the same bits. f16 is done in software.
"""

from __future__ import annotations

import math

import numpy as np

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import as_float, as_word, fused_multiply_add
from wsesim.image.functions import Function
from wsesim.image.isa import Instruction, Op, Type

NAN_32, SIGN_32 = 0x7FC00000, 0x80000000
NAN_16, SIGN_16, INFINITY_16 = 0x7E00, 0x8000, 0x7C00
MANTISSA_BITS_16, LOWEST_EXPONENT_16 = 10, -14

_INTEGER_FORMULAS = [(each, each.meaning.integers) for each in Function if each.meaning.integers]
_FLOAT_FORMULAS = [(each, each.meaning.floats) for each in Function if each.meaning.floats]


@inline
def element_bytes(type: int) -> int:
    return 4 if Type.I32 <= type <= Type.F32 else 2


@inline
def is_float(type: int) -> bool:
    return type == Type.F16 or type >= Type.F32


@inline
def wrap(value: int, type: int) -> int:
    """The integer of that type which has the same low bits."""
    if type == Type.I16:
        return ((value + 0x8000) & 0xFFFF) - 0x8000
    if type == Type.I32:
        return ((value + 0x80000000) & 0xFFFFFFFF) - 0x80000000
    return value & (0xFFFFFFFF if element_bytes(type) == 4 else 0xFFFF)


@inline
def result_32(value: np.float32) -> int:
    return as_word(value) if value == value else NAN_32


@inline
def compute_32(function: int, a: int, b: int, factor: int) -> int:
    """The f32 operations of vector loops, small enough to vectorise."""
    if function == Function.MOVE:
        return a
    if function == Function.NEGATE:
        return a ^ SIGN_32
    x, y = as_float(a), as_float(b)
    if function == Function.ADD:
        return result_32(x + y)
    if function == Function.SUBTRACT:
        return result_32(x - y)
    if function == Function.MULTIPLY:
        return result_32(x * y)
    return result_32(fused_multiply_add(y, as_float(factor), x))


@compiled
def decode(bits: int, type: int) -> float:
    """The exact value of an element."""
    if type == Type.F32:
        return float(as_float(bits))
    if type == Type.BF16:
        return float(as_float((bits & 0xFFFF) << 16))
    if type != Type.F16:
        return float(wrap(bits, type))
    leading_one = 1 << MANTISSA_BITS_16
    exponent, mantissa = (bits & INFINITY_16) >> MANTISSA_BITS_16, bits & (leading_one - 1)
    if bits & INFINITY_16 == INFINITY_16:
        size = math.nan if mantissa else math.inf
    elif exponent:
        size = ((leading_one | mantissa) << (exponent - 1)) * 2.0**-24
    else:
        size = mantissa * 2.0**-24
    return -size if bits & SIGN_16 else size


@compiled
def encode(value: float, type: int) -> int:
    """The nearest float; or the integer towards zero, where NaN gives 0 and overflow saturates."""
    if type == Type.F32:
        return result_32(np.float32(value))
    if type == Type.F16:
        return _encode_16(value)
    if type == Type.BF16:
        return _encode_brain(value)
    span = 1 << (8 * element_bytes(type))
    lowest = -span // 2 if type == Type.I16 or type == Type.I32 else 0
    return int(min(max(value, lowest), lowest + span - 1)) if value == value else 0


@inline
def _encode_brain(value: float) -> int:
    """Where rounding to f32 has made a tie, the value itself says which way to go."""
    word = result_32(np.float32(value))
    excess = abs(value) - abs(float(as_float(word)))
    goes_up = excess > 0 or (excess == 0 and word >> 16 & 1 == 1)
    return (word + 0x7FFF + int(goes_up)) >> 16


@inline
def _encode_16(value: float) -> int:
    if value != value:
        return NAN_16
    sign, size = SIGN_16 if math.copysign(1.0, value) < 0 else 0, abs(value)
    if size >= 65536.0:
        return sign | INFINITY_16
    steps, units = 0, size * 2.0 ** (MANTISSA_BITS_16 - LOWEST_EXPONENT_16)
    while units >= 2 << MANTISSA_BITS_16:
        steps, units = steps + 1, units / 2
    # A mantissa that rounds up to the next power of two carries into the exponent by itself.
    return sign | ((steps << MANTISSA_BITS_16) + int(np.rint(units)))


@inline
def _on_integers(function: int, a: int, b: int, factor: int) -> int:
    for number, formula in _INTEGER_FORMULAS:
        if function == number:
            return formula(a, b, factor)
    return a


@inline
def _on_floats(function: int, a: float, b: float, factor: float) -> float:
    for number, formula in _FLOAT_FORMULAS:
        if function == number:
            return formula(a, b, factor)
    return a


@inline
def compute(function: int, type: int, a: int, b: int, factor: int) -> int:
    """function(a, b, factor) on elements of one type."""
    if function == Function.MOVE:
        return a
    if type == Type.F32 and function <= Function.NEGATE:
        return compute_32(function, a, b, factor)
    return _by_formula(function, type, a, b, factor)


@compiled
def _by_formula(function: int, type: int, a: int, b: int, factor: int) -> int:
    if not is_float(type):
        return wrap(_on_integers(function, wrap(a, type), wrap(b, type), wrap(factor, type)), type)
    sign = SIGN_32 if type == Type.F32 else SIGN_16
    if function == Function.NEGATE or function == Function.ABSOLUTE:  # these keep a NaN's other bits
        return a ^ sign if function == Function.NEGATE else a & ~sign
    # float64 has enough spare bits that rounding twice gives the same as rounding once.
    value = _on_floats(function, decode(a, type), decode(b, type), decode(factor, type))
    return int(value) if Function.LESS <= function <= Function.EQUAL else encode(value, type)


@inline
def fit(value: int, instruction: Instruction) -> int:
    """Wrap an integer to an instruction's type."""
    return ((value - instruction.lowest) & instruction.mask) + instruction.lowest


@inline
def integer_result(instruction: Instruction, a: int, b: int) -> int:
    """Of the instructions up to REMAINDER, before it wraps. A divisor is not 0."""
    op = instruction.op
    if op == Op.ADD:
        value = a + b
    elif op == Op.SUBTRACT:
        value = a - b
    elif op == Op.MULTIPLY:
        value = a * b  # past 64 bits it keeps its low ones
    elif op == Op.AND:
        value = a & b
    elif op == Op.OR:
        value = a | b
    elif op == Op.XOR:
        value = a ^ b
    elif op == Op.SHIFT_LEFT:
        value = a << b if 0 <= b < 32 else 0
    elif op == Op.SHIFT_RIGHT:
        value = a >> (b if 0 <= b < 32 else 63)
    else:
        value = a // b if op == Op.QUOTIENT else a % b
    return value


@inline
def has_order(instruction: Instruction, a: int, b: int) -> bool:
    """Whether a's order against b is among those that a branch or a check names."""
    order = (a >= b) + (a > b)  # 0 for less, 1 for equal, 2 for greater
    return instruction.orders >> order & 1 == 1
