"""Numbers in planes: one plane for each bit, so that all lanes count at once."""

from __future__ import annotations

from wsesim.engine.fast.lookup import color_at, color_of
from wsesim.engine.fast.state import LOW_BITS, OUTBOX, QUEUE, ROOM, ROOMS, Color, Fabric, Patch, Threads
from wsesim.engine.jit.decorators import inline
from wsesim.engine.jit.planes import NO_LANES, Plane, has, with_lane
from wsesim.engine.jit.primitives import bit_length, bits


@inline
def count(color: Color, which: int, up: Plane, down: Plane) -> Plane:
    """Add and subtract one in some lanes. Returns those that are then at zero."""
    counter, carry = color.counters[which], up ^ down
    for bit in range(LOW_BITS):
        old = counter.low[bit]
        counter.low[bit] = old ^ carry
        carry &= old ^ down
    for bit in range(color.high_bits[which]):
        old = color.high[which].bits[bit]
        color.high[which].bits[bit] = old ^ carry
        carry &= old ^ down
    counter.is_zero ^= carry
    return counter.is_zero


@inline
def count_of(color: Color, which: int, lane: int) -> int:
    counter, number = color.counters[which], 1
    if has(counter.is_zero, lane):
        return 0
    for bit in range(LOW_BITS):
        number += has(counter.low[bit], lane) << bit
    for bit in range(color.high_bits[which]):
        number += has(color.high[which].bits[bit], lane) << (LOW_BITS + bit)
    return number


@inline
def set_count(color: Color, which: int, lane: int, number: int) -> None:
    counter, high = color.counters[which], color.high[which]
    counter.is_zero = with_lane(counter.is_zero, lane, number == 0)
    for bit in range(LOW_BITS):
        counter.low[bit] = with_lane(counter.low[bit], lane, (number - 1) >> bit)
    for bit in range(color.high_bits[which]):
        high.bits[bit] = with_lane(high.bits[bit], lane, (number - 1) >> (LOW_BITS + bit))


@inline
def widen(color: Color, which: int, most: int) -> None:
    """Let a counter hold so many."""
    color.high_bits[which] = max(color.high_bits[which], bit_length(most - 1) - LOW_BITS)


@inline
def room_behind(color: Color, port: int) -> int:
    return ROOMS + port if color.forks else ROOM


@inline
def outbox_of(color: Color) -> int:
    return OUTBOX if color.forks else QUEUE


@inline
def lacking(fabric: Fabric, patch: Patch, threads: Threads) -> tuple[Plane, Plane]:
    """The lanes whose plain input queue is empty, and those whose plain output queue is full."""
    empty = full = NO_LANES
    for number in bits(threads.inputs):
        empty |= threads.reads[color_of(number)] & color_at(fabric, patch, number).counters[QUEUE].is_zero
    for number in bits(threads.outputs):
        color = color_at(fabric, patch, number)
        full |= threads.writes[color_of(number)] & color.counters[outbox_of(color)].is_zero
    return empty, full
