"""The words of plain nets. They go from one core to another without a look at the routers in between.

A thread's words are moved only every few cycles, as many as the planes have let it move since. That is soon
enough, since a word takes longer from core to core. A core that may touch their memory catches up first.
"""

from __future__ import annotations

from wsesim.engine.fast.counters import with_lane
from wsesim.engine.fast.places import stop_at, threads_at, tile_at
from wsesim.engine.fast.state import EPOCH, LEFT_BITS, Fabric, Mover, Patch, Shape, Threads
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import WORD_LANES, Plane, busy_words, has, only, word_of
from wsesim.engine.jit.primitives import address_of, bits, lowest_bit
from wsesim.engine.model.arithmetic import element_bytes
from wsesim.engine.model.elements import has_walk
from wsesim.engine.model.notices import notice_nan
from wsesim.engine.model.state import Chip, Cursor, Thread, Tile
from wsesim.engine.model.threads import next_wavelet
from wsesim.image.functions import Function
from wsesim.image.isa import NONE, Place

_FULL = (1 << LEFT_BITS) - 1  # what `left` starts from, while the last move is more than an epoch away
_LONGEST_STRIDE = 127


@inline
def wavelets_of(thread: Thread) -> int:
    return thread.remaining + thread.packed >> thread.packed


@inline
def take_word(chip: Chip, fabric: Fabric, tile: Tile, queue: int) -> int:
    """One word from a plain queue, for a task or a thread that has no mover."""
    stop = stop_at(chip, fabric, tile.index, tile.inputs[queue].color)
    stop.taken += 1
    tile.counters.received += 1
    return fabric.rings[stop.ring + (stop.taken - 1 & stop.size - 1)]


@inline
def put_word(chip: Chip, fabric: Fabric, tile: Tile, queue: int, word: int) -> None:
    stop = stop_at(chip, fabric, tile.index, tile.outputs[queue].color)
    fabric.rings[stop.ring + (stop.sent & stop.size - 1)] = word
    stop.sent += 1
    tile.counters.sent += 1


@inline
def start_mover(chip: Chip, fabric: Fabric, threads: Threads, lane: int, tile: Tile, thread: Thread) -> None:
    mover = threads.movers[lane]
    mover.remaining, mover.shape = wavelets_of(thread), _shape_of(thread)
    if thread.input != NONE:
        stop = stop_at(chip, fabric, tile.index, tile.inputs[thread.input].color)
        stop.taken += mover.remaining
        mover.source, mover.source_end, mover.source_bits = stop.ring, stop.taken, lowest_bit(stop.size)
    elif mover.shape == Shape.SEND:
        mover.source, mover.stride = _end_in_sram(fabric, tile, thread, thread.a), thread.a.stride
    if thread.output != NONE:
        stop = stop_at(chip, fabric, tile.index, tile.outputs[thread.output].color)
        stop.sent += mover.remaining
        mover.target, mover.target_end, mover.target_bits = stop.ring, stop.sent, lowest_bit(stop.size)
    elif mover.shape == Shape.RECEIVE:
        mover.target, mover.stride = (
            _end_in_sram(fabric, tile, thread, thread.destination),
            thread.destination.stride,
        )
    _set_left(threads, lane, mover.remaining)


@inline
def _shape_of(thread: Thread) -> int:
    is_move = thread.function == Function.MOVE and element_bytes(thread.type) == 4 and not has_walk(thread)
    has_index = thread.output != NONE and thread.destination.stride != 0
    if (
        not is_move
        or has_index
        or max(abs(thread.a.stride), abs(thread.destination.stride)) > _LONGEST_STRIDE
    ):
        return Shape.GENERAL
    if thread.input == NONE:
        return Shape.SEND if thread.a.place == Place.MEMORY else Shape.GENERAL
    return Shape.RECEIVE if thread.output == NONE else Shape.FORWARD


@inline
def _end_in_sram(fabric: Fabric, tile: Tile, thread: Thread, cursor: Cursor) -> int:
    first = address_of(tile.words[cursor.at]) - address_of(fabric.words[0]) >> 2
    return first + thread.remaining * cursor.stride


@inline
def _first_left(remaining: int) -> int:
    return _FULL if remaining > EPOCH else remaining - 1


@inline
def _set_left(threads: Threads, lane: int, remaining: int) -> None:
    for bit in range(LEFT_BITS):
        threads.left[bit] = with_lane(threads.left[bit], lane, _first_left(remaining) >> bit)


@compiled
def move_words(chip: Chip, fabric: Fabric, patch: Patch, index: int, chosen: Plane, now: int) -> None:
    """Let the movers of some lanes catch up with the planes, which have done the cycle `now`."""
    threads = threads_at(fabric, patch, index)
    ones, twos, fours, eights = threads.left[0], threads.left[1], threads.left[2], threads.left[3]
    for bit in range(LEFT_BITS):
        threads.left[bit] |= chosen
    threads.lagging &= ~chosen
    for word in bits(busy_words(chosen)):
        one, two, four, eight = (
            word_of(ones, word),
            word_of(twos, word),
            word_of(fours, word),
            word_of(eights, word),
        )
        for bit in bits(word_of(chosen, word)):
            lane = word * WORD_LANES + bit
            mover = threads.movers[lane]
            left = (one >> bit & 1) + 2 * (two >> bit & 1) + 4 * (four >> bit & 1) + 8 * (eight >> bit & 1)
            count = _first_left(mover.remaining) - left & _FULL
            if mover.shape == Shape.GENERAL:
                _compute(chip, fabric, threads, lane, tile_at(chip, patch, lane), index, count, now)
            else:
                _copy(fabric, mover, count)
            mover.remaining -= count
            if 0 < mover.remaining <= EPOCH:
                _set_left(threads, lane, mover.remaining)


@inline
def _in_ring(first: int, end: int, size_bits: int, remaining: int) -> int:
    return first + (end - remaining & (1 << size_bits) - 1)


@inline
def _source(mover: Mover, remaining: int) -> int:
    """Where the word lies that has so many after it, itself included."""
    return _in_ring(mover.source, mover.source_end, mover.source_bits, remaining)


@inline
def _target(mover: Mover, remaining: int) -> int:
    return _in_ring(mover.target, mover.target_end, mover.target_bits, remaining)


@inline
def _copy(fabric: Fabric, mover: Mover, count: int) -> None:
    rings, words, first = fabric.rings, fabric.words, mover.remaining
    if mover.shape == Shape.FORWARD:
        for remaining in range(first, first - count, -1):
            rings[_target(mover, remaining)] = rings[_source(mover, remaining)]
    elif mover.shape == Shape.SEND:
        for remaining in range(first, first - count, -1):
            rings[_target(mover, remaining)] = words[mover.source - remaining * mover.stride]
    else:
        for remaining in range(first, first - count, -1):
            words[mover.target - remaining * mover.stride] = rings[_source(mover, remaining)]


@compiled
def _compute(
    chip: Chip, fabric: Fabric, threads: Threads, lane: int, tile: Tile, index: int, count: int, now: int
) -> None:
    mover, thread = threads.movers[lane], tile.threads[index]
    for done in range(count):
        word = 0 if thread.input == NONE else fabric.rings[_source(mover, mover.remaining - done)]
        word, makes_nan = next_wavelet(tile, thread, word, word)
        if thread.output != NONE:
            fabric.rings[_target(mover, mover.remaining - done)] = word
        if makes_nan:
            notice_nan(tile, thread.pc, NONE, _cycle_of_move(threads, lane, count - done, now))
    _count_wavelets(tile, thread, count)


@compiled
def _cycle_of_move(threads: Threads, lane: int, back: int, now: int) -> int:
    """Of the lane's last move if `back` is 1, of the one before if it is 2, and so on."""
    for cycle in range(now, now - EPOCH, -1):
        back -= has(threads.rival.moved[cycle & EPOCH - 1], lane)
        if not back:
            return cycle
    return now


@inline
def _count_wavelets(tile: Tile, thread: Thread, count: int) -> None:
    tile.counters.received += 0 if thread.input == NONE else count
    tile.counters.sent += 0 if thread.output == NONE else count


@inline
def update_thread(tile: Tile, thread: Thread, mover: Mover) -> None:
    """Tell the tile of the words that its mover has copied."""
    if mover.shape != Shape.GENERAL:
        count = thread.remaining - mover.remaining
        thread.remaining = mover.remaining
        thread.a.at += count * thread.a.stride if mover.shape == Shape.SEND else 0
        thread.destination.at += count * thread.destination.stride
        _count_wavelets(tile, thread, count)


@compiled
def catch_up(chip: Chip, fabric: Fabric, patch: Patch, lane: int, now: int) -> None:
    """Bring a tile's memory and threads to the end of the cycle `now`."""
    tile = tile_at(chip, patch, lane)
    for index in bits(patch.cores[lane].bulk):
        threads = threads_at(fabric, patch, index)
        if has(threads.lagging, lane):
            move_words(chip, fabric, patch, index, only(lane), now)
        update_thread(tile, tile.threads[index], threads.movers[lane])
