"""Arithmetic at compile time. On a type that the PE has, it gives what the PE would."""

from __future__ import annotations

import math
import operator
import struct
from typing import Any

import numpy as np

from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import types
from wsesim.frontends.csl.language.types import Float, Integer, Type

MAX_BITS = 4096  # of a comptime_int

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
PLAIN = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


class _NaN(float):
    """One that keeps its bits, since a program may carry any word as a float."""

    bits: int
    type: Float

    def __repr__(self) -> str:
        return f"nan {self.bits}"


def float_bits(number: float, type: Float) -> int:
    if type.name == "cb16":
        raise unsupported("cb16, whose format is not public", "use f16")
    if isinstance(number, _NaN) and number.type is type:
        return number.bits
    format = "<e" if type is types.F16 else "<f"
    try:
        bits = int.from_bytes(struct.pack(format, number), "little")
    except OverflowError:
        return float_bits(number * math.inf, type)
    if type is types.BF16:
        return 0x7FC0 if math.isnan(number) else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return bits


def from_bits(bits: int, type: Float) -> float:
    if type.name == "cb16":
        raise unsupported("cb16, whose format is not public", "use f16")
    data = bits.to_bytes(type.bits // 8, "little")
    (number,) = struct.unpack("<e", data) if type is types.F16 else struct.unpack("<f", data.rjust(4, b"\0"))
    if math.isnan(number):
        number = _NaN(number)
        number.bits, number.type = bits, type
    return number


def fitted(number: Any, type: Type) -> Any:
    """Wrapped or rounded to a numeric type."""
    if isinstance(type, Integer):
        return type.wrapped(number)
    if isinstance(type, Float):
        return from_bits(float_bits(number, type), type)
    if type is types.INT and number.bit_length() > MAX_BITS:
        raise CslError(f"an integer has over {MAX_BITS:,} bits", "check the arithmetic that leads here")
    if type is types.FLOAT and math.isnan(number):
        raise CslError("this gives a NaN, which a comptime_float cannot be", "compute it as an f32")
    return number


def arithmetic(sign: str, a: Any, b: Any, type: Type) -> Any:
    if sign in PLAIN:
        return fitted(PLAIN[sign](a, b), type)
    if sign in ("<<", ">>"):
        if b < 0:
            raise CslError(f"this shifts by {spelled(b)} bits", "shift by 0 or more, the other way")
        return fitted(a << min(b, MAX_BITS + 1), type) if sign == "<<" else a >> min(b, MAX_BITS + 1)
    if b == 0 and not isinstance(type, Float):
        raise CslError("this divides by zero", "check the divisor")
    if types.is_float(type):
        with np.errstate(all="ignore"):
            return fitted(float(np.float64(a) / b), type)
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)  # towards zero
    return fitted(quotient if sign == "/" else a - quotient * b, type)


def converted(number: Any, type: Type) -> Any:
    """As `@as` converts. A float goes towards zero, and stops at the ends of an integer's range."""
    if type is types.BOOL:
        return number != 0
    if types.is_float(type):
        return fitted(number if isinstance(number, float) else _as_double(number, type), type)
    if isinstance(number, float):
        if isinstance(type, Integer):
            return 0 if math.isnan(number) else int(min(max(number, type.lowest), type.highest))
        if not math.isfinite(number):
            raise CslError(f"{number} is no integer", "check the arithmetic that leads here")
    return fitted(int(number), type)


def _as_double(number: int, type: Type) -> float:
    """For a narrower type, the bits that do not fit leave their mark in the last, so that it rounds once."""
    size, sign = abs(number), -1 if number < 0 else 1
    if size.bit_length() > 1023:
        return sign * math.inf
    if type is not types.FLOAT and (excess := size.bit_length() - 53) > 0:
        size = (size >> excess | (size % (1 << excess) != 0)) << excess
    return float(sign * size)


def spelled(number: int) -> str:
    """For a message."""
    return str(number) if number.bit_length() < 200 else f"a number of {number.bit_length()} bits"
