"""The words of plain nets. They go from one core to another without a look at the routers in between.

A mover lags behind the planes, and then moves as many words at once as they have let it.

- One that passes words on is *prompt*: it catches up every few cycles, which is before they are needed.
- One that ends in memory is *lazy*: it waits until many words have come.
- One that copies from memory is lazy too, since it puts its words in the ring ahead of time.

A core that may touch their memory lets them catch up first.
"""

from __future__ import annotations

from wsesim.engine.fast.copies import (
    compute_singles,
    copy_words,
    fetch_sram,
    fetch_words,
    memory_operand,
    source_of,
    target_of,
)
from wsesim.engine.fast.lookup import end_at, in_epoch, thread_at, threads_at, tile_at, word_at
from wsesim.engine.fast.prefetching import fetch_thread
from wsesim.engine.fast.state import EPOCH, LAG, LEFT_BITS, LOG, End, Fabric, Mover, Patch, Shape, Threads
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import NO_LANES, Plane, has, lanes, only, with_lane
from wsesim.engine.jit.primitives import address_of, bits, prefetch
from wsesim.engine.model.arithmetic import element_bytes
from wsesim.engine.model.elements import has_walk
from wsesim.engine.model.notices import notice_nan
from wsesim.engine.model.state import Chip, Thread, Tile
from wsesim.engine.model.threads import next_wavelet
from wsesim.image.functions import Function
from wsesim.image.isa import NONE, Place, Type

_FULL = (1 << LEFT_BITS) - 1  # what `left` starts from, while the last move is further off
_LONGEST_STRIDE = (1 << 15) - 1


@inline
def wavelets_of(thread: Thread) -> int:
    return (thread.remaining + thread.packed) >> thread.packed


@inline
def take_word(fabric: Fabric, patch: Patch, lane: int, tile: Tile, queue: int) -> int:
    """One word from a plain queue, for a task or a thread that has no mover."""
    end = end_at(patch, lane, True, queue)
    end.position += 1
    tile.counters.received += 1
    return fabric.rings[word_at(end.ring, end.position - 1)]


@inline
def put_word(fabric: Fabric, patch: Patch, lane: int, tile: Tile, queue: int, word: int) -> None:
    end = end_at(patch, lane, False, queue)
    fabric.rings[word_at(end.ring, end.position)] = word
    end.position += 1
    tile.counters.sent += 1


@inline
def start_mover(fabric: Fabric, patch: Patch, lane: int, tile: Tile, index: int) -> None:
    threads, thread = threads_at(fabric, patch, index), tile.threads[index]
    mover = threads.movers[lane]
    aim_mover(fabric, mover, tile, thread)
    if thread.input != NONE:
        _reserve(end_at(patch, lane, True, thread.input), mover.source, mover.remaining)
    if thread.output != NONE:
        _reserve(end_at(patch, lane, False, thread.output), mover.target, mover.remaining)
        prefetch(address_of(fabric.rings[target_of(mover, mover.remaining)]))
    is_lazy = mover.shape == Shape.SEND or (mover.shape != Shape.GENERAL and thread.output == NONE)
    is_lazy &= not has(patch.entangled, lane)
    threads.prompt = with_lane(threads.prompt, lane, not is_lazy)
    threads.lazy = with_lane(threads.lazy, lane, is_lazy and mover.remaining > LAG)
    threads.computing = with_lane(threads.computing, lane, is_lazy and mover.shape == Shape.SINGLE)
    _set_left(threads, lane, mover.remaining)
    if mover.shape == Shape.RECEIVE or mover.shape == Shape.SINGLE:
        fetch_sram(fabric, mover, mover.remaining)
    elif mover.shape == Shape.SEND and is_lazy:
        _send_ahead(fabric, mover, 0)


@inline
def aim_mover(fabric: Fabric, mover: Mover, tile: Tile, thread: Thread) -> None:
    """At the thread's memory."""
    mover.source.ring = mover.target.ring = mover.stride = 0  # so that nothing needless is fetched
    mover.remaining, mover.shape, mover.ahead = wavelets_of(thread), shape_of(thread), 0
    mover.sram = (address_of(tile.words) + tile.words.start - fabric.words.start) >> 2
    cursor = memory_operand(thread)
    if mover.shape != Shape.GENERAL and cursor.place == Place.MEMORY:
        mover.sram, mover.stride = mover.sram + cursor.at + thread.remaining * cursor.stride, cursor.stride


@inline
def _reserve(end: End, final: End, words: int) -> None:
    end.position += words
    final.ring, final.position = end.ring, end.position


@inline
def shape_of(thread: Thread) -> int:
    has_index = thread.output != NONE and thread.destination.stride != 0
    is_far = abs(memory_operand(thread).stride) > _LONGEST_STRIDE
    if element_bytes(thread.type) != 4 or has_walk(thread) or has_index or is_far:
        return Shape.GENERAL
    if thread.function != Function.MOVE or thread.a.place == Place.SCALAR:
        is_single = thread.type == Type.F32 and thread.function <= Function.NEGATE
        return Shape.SINGLE if is_single or thread.function == Function.MOVE else Shape.GENERAL
    if thread.input == NONE:
        return Shape.SEND
    return Shape.RECEIVE if thread.output == NONE else Shape.FORWARD


@inline
def _first_left(remaining: int) -> int:
    return min(remaining - 1, _FULL)


@inline
def _set_left(threads: Threads, lane: int, remaining: int) -> None:
    for bit in range(LEFT_BITS):
        threads.left[bit] = with_lane(threads.left[bit], lane, _first_left(remaining) >> bit)


@inline
def lagging_too_far(threads: Threads, is_log_over: bool) -> Plane:
    """The lazy ones have then used up half of `left`."""
    is_due = threads.prompt | threads.lazy & ~threads.left[LEFT_BITS - 1]
    return threads.lagging & (is_due | (threads.computing if is_log_over else NO_LANES))


@compiled
def move_words(chip: Chip, fabric: Fabric, patch: Patch, index: int, chosen: Plane, now: int) -> None:
    """Let the movers of some lanes catch up with the planes, which have done the cycle `now`."""
    threads, closing = threads_at(fabric, patch, index), NO_LANES
    count = 0
    for lane in lanes(chosen):  # these loops start many loads at once, where the last would wait for each
        patch.listed[count], count = lane, count + 1
        prefetch(address_of(threads.movers[lane]))
    for number in range(count):
        lane = patch.listed[number]
        fetch_words(fabric, threads.movers[lane])
        if threads.movers[lane].shape == Shape.SINGLE:
            fetch_thread(chip, fabric, patch, lane, index)
    for number in range(count):
        lane = patch.listed[number]
        mover, left = threads.movers[lane], 0
        for bit in range(LEFT_BITS):
            left += has(threads.left[bit], lane) << bit
        _move(chip, fabric, patch, lane, index, (_first_left(mover.remaining) - left) & _FULL, now)
        if mover.remaining <= _FULL:
            closing |= only(lane)
    threads.lagging &= ~chosen
    for bit in range(LEFT_BITS):
        threads.left[bit] |= chosen & ~closing
    for lane in lanes(closing):
        _set_left(threads, lane, threads.movers[lane].remaining)
        if threads.movers[lane].remaining <= LAG:
            threads.lazy &= ~only(lane)


@inline
def finish_mover(
    chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, index: int, now: int
) -> None:
    mover = threads_at(fabric, patch, index).movers[lane]
    _move(chip, fabric, patch, lane, index, mover.remaining, now)
    update_thread(tile, tile.threads[index], mover)


@inline
def _move(chip: Chip, fabric: Fabric, patch: Patch, lane: int, index: int, count: int, now: int) -> None:
    mover = threads_at(fabric, patch, index).movers[lane]
    if mover.shape == Shape.FORWARD:
        copy_words(fabric, mover, Shape.FORWARD, mover.remaining, count)
    elif mover.shape == Shape.RECEIVE:
        copy_words(fabric, mover, Shape.RECEIVE, mover.remaining, count)
    elif mover.shape != Shape.SEND:
        _compute(chip, fabric, patch, lane, index, count, now)
    elif mover.ahead:
        _send_ahead(fabric, mover, count)
    else:
        copy_words(fabric, mover, Shape.SEND, mover.remaining, count)
    mover.remaining -= count


@inline
def _send_ahead(fabric: Fabric, mover: Mover, count: int) -> None:
    ahead = min(mover.remaining - count, LAG)
    copy_words(fabric, mover, Shape.SEND, mover.remaining - mover.ahead, count + ahead - mover.ahead)
    mover.ahead = ahead


@compiled
def _compute(chip: Chip, fabric: Fabric, patch: Patch, lane: int, index: int, count: int, now: int) -> None:
    threads = threads_at(fabric, patch, index)
    mover = threads.movers[lane]
    thread = thread_at(chip, fabric, patch, lane, index)
    if mover.shape == Shape.SINGLE:
        first_nan = compute_singles(fabric, mover, thread, count)
    else:
        first_nan = _compute_any(fabric, mover, tile_at(chip, patch, lane), thread, count)
    if first_nan < count:
        cycle = _cycle_of_move(threads, lane, count - first_nan, now)
        notice_nan(tile_at(chip, patch, lane), thread.pc, NONE, cycle)


@inline
def _compute_any(fabric: Fabric, mover: Mover, tile: Tile, thread: Thread, count: int) -> int:
    """Returns the number of the first wavelet that makes a NaN, or `count`."""
    first_nan = count
    for done in range(count):
        word = 0 if thread.input == NONE else fabric.rings[source_of(mover, mover.remaining - done)]
        word, makes_nan = next_wavelet(tile, thread, word, word)
        if thread.output != NONE:
            fabric.rings[target_of(mover, mover.remaining - done)] = word
        first_nan = min(first_nan, done if makes_nan else count)
    _count_wavelets(tile, thread, count)
    return first_nan


@compiled
def _cycle_of_move(threads: Threads, lane: int, back: int, now: int) -> int:
    """Of the lane's last move if `back` is 1, of the one before if it is 2, and so on."""
    for cycle in range(now, now - LOG, -1):
        is_recent = cycle > now - EPOCH
        moved = threads.rival.moved[in_epoch(cycle)] if is_recent else threads.log[cycle & (LOG - 1)]
        back -= has(moved, lane)
        if not back:
            return cycle
    return now


@inline
def _count_wavelets(tile: Tile, thread: Thread, count: int) -> None:
    tile.counters.received += 0 if thread.input == NONE else count
    tile.counters.sent += 0 if thread.output == NONE else count


@inline
def update_thread(tile: Tile, thread: Thread, mover: Mover) -> None:
    """Tell the tile of the words that its mover has moved."""
    if mover.shape != Shape.GENERAL:
        count = thread.remaining - mover.remaining
        thread.remaining = mover.remaining
        for cursor in (thread.destination, thread.a, thread.b):
            cursor.at += count * cursor.stride if cursor.place == Place.MEMORY else 0
        _count_wavelets(tile, thread, count)


@inline
def catch_up_movers(chip: Chip, fabric: Fabric, patch: Patch, lane: int, now: int) -> None:
    """What has been copied ahead of time may now be overwritten, so from here on such a mover is prompt."""
    tile = tile_at(chip, patch, lane)
    for index in bits(patch.cores[lane].bulk):
        threads = threads_at(fabric, patch, index)
        if has(threads.lagging, lane):
            move_words(chip, fabric, patch, index, only(lane), now)
        update_thread(tile, tile.threads[index], threads.movers[lane])
        if threads.movers[lane].ahead:
            threads.movers[lane].ahead = 0
            threads.prompt |= only(lane)
