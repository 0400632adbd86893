"""One cycle of the vector operations that have a fabric operand, in planes."""

from __future__ import annotations

from wsesim.engine.fast.payloads import move_words, put_word, take_word, update_thread
from wsesim.engine.fast.places import color_at, threads_at, tile_at, wake
from wsesim.engine.fast.plain import expect
from wsesim.engine.fast.rivals import arbitrate, stamp_epoch
from wsesim.engine.fast.state import EPOCH, INBOX, LEFT_BITS, OUTBOX, Core, Fabric, Patch, Threads
from wsesim.engine.fast.watched import look_after_taking, look_at
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import NO_LANES, Plane, lanes, only
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.buffers import receive, send
from wsesim.engine.model.notices import notice_nan
from wsesim.engine.model.state import Chip, Thread, Tile
from wsesim.engine.model.threads import (
    advance,
    complete_due,
    delay_main_thread,
    inputs_of,
    next_wavelet,
    rest,
)
from wsesim.image.isa import NONE


@inline
def run_threads(chip: Chip, fabric: Fabric, patch: Patch, now: int) -> None:
    contest, ready = patch.threads, 0
    sending = receiving = contested = NO_LANES
    for index in bits(contest.present):
        if contest.live >> index & 1 or patch.thread_colors[index] & patch.colors.live:
            threads = threads_at(fabric, patch, index)
            due = threads.rival.moved[now & EPOCH - 1] = _due(fabric, patch, threads)
            sends, receives = due & threads.rival.wants[0], due & threads.rival.wants[1]
            contested |= sending & sends | receiving & receives
            sending, receiving = sending | sends, receiving | receives
            ready |= bool(due) << index
    if contested:
        arbitrate(patch, contest, ready, contested, now)
    wake(contest, ready)
    for index in bits(ready):
        _move(chip, fabric, patch, index, now)
    for lane in lanes(patch.sharing & (sending | receiving)):
        delay_main_thread(chip, tile_at(chip, patch, lane))


@inline
def _due(fabric: Fabric, patch: Patch, threads: Threads) -> Plane:
    stuck = NO_LANES
    for number in bits(threads.inputs):
        stuck |= threads.reads[number >> 1] & color_at(fabric, patch, number).counters[INBOX].is_zero
    for number in bits(threads.outputs):
        stuck |= threads.writes[number >> 1] & color_at(fabric, patch, number).counters[OUTBOX].is_zero
    return threads.allowed & ~stuck


@inline
def _move(chip: Chip, fabric: Fabric, patch: Patch, index: int, now: int) -> None:
    threads, stirred = threads_at(fabric, patch, index), 0
    moved = threads.rival.moved[now & EPOCH - 1]
    for number in bits(threads.inputs):
        taken = moved & threads.reads[number >> 1]
        color_at(fabric, patch, number).taken |= taken
        stirred |= bool(taken) << number
    for number in bits(threads.outputs):
        color, put = color_at(fabric, patch, number), moved & threads.writes[number >> 1]
        color.put |= put
        expect(color, put, now + chip.constants.to_router_cycles)
        stirred |= bool(put) << number
    wake(patch.colors, stirred)
    bulk = ended = moved & ~threads.watched
    threads.lagging |= bulk
    for bit in range(LEFT_BITS):
        threads.left[bit] ^= ended
        ended &= threads.left[bit]
    if moved & (threads.watched | patch.entangled) | ended:
        _attend(chip, fabric, patch, index, ended, now)


@compiled
def _attend(chip: Chip, fabric: Fabric, patch: Patch, index: int, ended: Plane, now: int) -> None:
    """Do the moves that cannot wait."""
    threads = threads_at(fabric, patch, index)
    moved = threads.rival.moved[now & EPOCH - 1]
    watched, urgent = moved & threads.watched, ended | moved & patch.entangled & ~threads.watched
    threads.allowed &= ~(ended | watched)
    patch.due |= ended | watched | urgent & patch.unusual  # it may have written to a FIFO's state
    if urgent:
        move_words(chip, fabric, patch, index, urgent, now)
    for lane in lanes(ended):
        tile = tile_at(chip, patch, lane)
        update_thread(tile, tile.threads[index], threads.movers[lane])
        rest(chip, tile, index, now)
        patch.cores[lane].bulk &= ~(1 << index)
    for lane in lanes(watched):
        if not _advance_watched(chip, fabric, patch, lane, index, now):
            ended |= only(lane)
    for number in bits(threads.inputs):
        threads.reads[number >> 1] &= ~ended
    for number in bits(threads.outputs):
        threads.writes[number >> 1] &= ~ended


@inline
def reads_plain(core: Core, thread: Thread) -> bool:
    return thread.input != NONE and core.plain_inputs >> thread.input & 1 == 1


@inline
def writes_plain(core: Core, thread: Thread) -> bool:
    return thread.output != NONE and core.plain_outputs >> thread.output & 1 == 1


@inline
def _advance_watched(chip: Chip, fabric: Fabric, patch: Patch, lane: int, index: int, now: int) -> int:
    """Returns the elements that remain."""
    tile, core = tile_at(chip, patch, lane), patch.cores[lane]
    thread = tile.threads[index]
    if thread.is_irregular:  # it may end at once, and the order of that shows in a profile
        complete_due(chip, tile, now)
    if reads_plain(core, thread) or writes_plain(core, thread):
        _pass_between_kinds(chip, fabric, tile, core, index, now)
    else:
        advance(chip, tile, index, now)
    look_after_taking(fabric, patch, lane, tile, inputs_of(thread), now)
    if thread.output != NONE:
        look_at(fabric, patch, lane, tile.outputs[thread.output].color, now + chip.constants.to_router_cycles)
    return thread.remaining


@compiled
def _pass_between_kinds(chip: Chip, fabric: Fabric, tile: Tile, core: Core, index: int, now: int) -> None:
    """One of the thread's two queues is plain."""
    thread = tile.threads[index]
    is_plain = reads_plain(core, thread)
    word = take_word(chip, fabric, tile, thread.input) if is_plain else receive(chip, tile, thread.input, now)
    word, makes_nan = next_wavelet(tile, thread, word, word)
    if makes_nan:
        notice_nan(tile, thread.pc, NONE, now)
    if is_plain:
        send(chip, tile, thread.output, word, thread.control, now)
    else:
        put_word(chip, fabric, tile, thread.output, word)
    rest(chip, tile, index, now)


@inline
def move_lagging(chip: Chip, fabric: Fabric, patch: Patch, now: int) -> None:
    for index in bits(patch.threads.live):
        lagging = threads_at(fabric, patch, index).lagging
        if lagging:
            move_words(chip, fabric, patch, index, lagging, now)


@inline
def end_epoch_of_threads(fabric: Fabric, patch: Patch, now: int) -> None:
    """Forget the colors that no lane uses any more, and let the threads sleep that have not moved."""
    contest = patch.threads
    for index in bits(contest.live):
        threads = threads_at(fabric, patch, index)
        stamp_epoch(threads.rival, now)
        for number in bits(threads.inputs):
            threads.inputs ^= (not threads.reads[number >> 1]) << number
        for number in bits(threads.outputs):
            threads.outputs ^= (not threads.writes[number >> 1]) << number
        patch.thread_colors[index] = threads.inputs | threads.outputs
        if not (contest.kept >> index & 1 or patch.thread_colors[index]):
            contest.present &= ~(1 << index)
    contest.live, contest.kept = contest.kept, 0
