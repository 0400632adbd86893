"""Making an f16: rounding to the nearest or at random, and overflow. Values travel as bits."""

from __future__ import annotations

from wsesim.engine.jit.decorators import inline
from wsesim.engine.jit.primitives import as_float, as_word
from wsesim.engine.model.arithmetic import INFINITY_16, NAN_16, NAN_32, SIGN_16, SIGN_32, compute
from wsesim.image.functions import Function
from wsesim.image.isa import Type
from wsesim.ipu.engine.state import Device, Generator, Job, Worker

_INFINITY_32 = 0x7F800000
_MANTISSA_BITS, _DROPPED_BITS = 23, 13
_BIAS_GAP = 127 - 15
_WIDENING = 0x77800000  # 2 ** _BIAS_GAP
_MOST_DROPPED = 62


@inline
def widened(half: int) -> int:
    size, sign = half & ~SIGN_16 & 0xFFFF, (half & SIGN_16) << 16
    if size >= INFINITY_16:
        return NAN_32 if size > INFINITY_16 else sign | _INFINITY_32
    return sign | as_word(as_float(size << _DROPPED_BITS) * as_float(_WIDENING))


@inline
def narrowed(device: Device, job: Job, worker: Worker, number: int, word: int) -> int:
    """As worker `number` of the tile rounds it."""
    size, sign = word & ~SIGN_32, word >> 16 & SIGN_16
    if size > _INFINITY_32:
        return NAN_16
    exponent = size >> _MANTISSA_BITS
    if exponent > _BIAS_GAP:
        scaled, dropped = size - (_BIAS_GAP << _MANTISSA_BITS), _DROPPED_BITS
    else:
        hidden_bit = (exponent > 0) << _MANTISSA_BITS
        scaled = _low_bits(size, _MANTISSA_BITS) | hidden_bit
        dropped = min(_DROPPED_BITS + _BIAS_GAP + 1 - exponent, _MOST_DROPPED)
    if job.is_stochastic:
        generator = device.generators[worker.tile * device.constants.workers + number]
        nudge = _low_bits(draw(generator), dropped)
    else:
        half, is_odd = 1 << (dropped - 1), (scaled >> dropped) & 1
        nudge = half - 1 + is_odd  # a tie goes to the even side
    rounded = min((scaled + nudge) >> dropped, INFINITY_16)
    return in_range(device, Type.F16.value, sign | rounded)


@inline
def _low_bits(word: int, count: int) -> int:
    return word & ((1 << count) - 1)


@inline
def in_range(device: Device, type: int, result: int) -> int:
    """In place of an infinite f16, the chip gives NaN or the largest number of that sign."""
    if type != Type.F16 or result & ~SIGN_16 != INFINITY_16:
        return result
    return NAN_16 if device.constants.nan_on_overflow else result - 1


@inline
def computed(device: Device, function: int, type: int, a: int, b: int, factor: int) -> int:
    result = compute(function, type, a, b, factor)
    is_exact = function == Function.MOVE or Function.NEGATE <= function <= Function.MINIMUM
    return result if is_exact else in_range(device, type, result)


@inline
def _rotated(word: int, places: int) -> int:
    return (word << places) | _low_bits(word >> (64 - places), places)


@inline
def draw(generator: Generator) -> int:
    """64 bits of xoroshiro128aox, the IPU's generator (Hanlon and Felix, arXiv:2203.04058)."""
    either, both = generator.low ^ generator.high, generator.low & generator.high
    generator.low = _rotated(generator.low, 55) ^ either ^ either << 14
    generator.high = _rotated(either, 36)
    return either ^ (_rotated(both, 1) | _rotated(both, 2))
