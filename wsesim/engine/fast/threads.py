"""One cycle of the vector operations that have a fabric operand, in planes."""

from __future__ import annotations

from wsesim.engine.fast.counters import lacking
from wsesim.engine.fast.logs import note_watched_threads
from wsesim.engine.fast.lookup import color_at, color_of, in_epoch, threads_at, tile_at, wake
from wsesim.engine.fast.payloads import finish_mover, lagging_too_far, move_words
from wsesim.engine.fast.plain import expect
from wsesim.engine.fast.polling import advance_watched, ask_polled
from wsesim.engine.fast.rivals import arbitrate, stamp_epoch
from wsesim.engine.fast.state import EPOCH, LEFT_BITS, LOG, Fabric, Patch
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import NO_LANES, Plane, has, lanes, only
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.state import Chip, Tile
from wsesim.engine.model.threads import delay_main_thread, rest


@inline
def run_threads(chip: Chip, fabric: Fabric, patch: Patch, now: int) -> None:
    contest, ready = patch.threads, 0
    sending = receiving = contested = NO_LANES
    for index in bits(contest.present):
        threads = threads_at(fabric, patch, index)
        if contest.live >> index & 1 or (threads.inputs | threads.outputs) & patch.colors.live:
            if patch.polling >> index & 1:
                ask_polled(chip, fabric, patch, index, now)
            empty, full = lacking(fabric, patch, threads)
            due = threads.rival.moved[in_epoch(now)] = threads.allowed & ~(empty | full)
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
def _move(chip: Chip, fabric: Fabric, patch: Patch, index: int, now: int) -> None:
    threads, stirred = threads_at(fabric, patch, index), 0
    moved = threads.rival.moved[in_epoch(now)]
    for number in bits(threads.inputs):
        taken = moved & threads.reads[color_of(number)]
        color_at(fabric, patch, number).taken |= taken
        stirred |= bool(taken) << number
    for number in bits(threads.outputs):
        color, put = color_at(fabric, patch, number), moved & threads.writes[color_of(number)]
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
    moved = threads.rival.moved[in_epoch(now)]
    watched, urgent = moved & threads.watched, moved & patch.entangled & ~threads.watched
    threads.ended |= ended
    threads.lagging &= ~ended
    threads.allowed &= ~(ended | watched)
    patch.due |= ended | urgent & patch.unusual  # it may have written to a FIFO's state
    if urgent:
        move_words(chip, fabric, patch, index, urgent, now)
    for lane in lanes(ended):
        patch.hints[lane].cause = index
    if watched:
        if chip.logs.length:
            note_watched_threads(chip, fabric, patch, index, watched, now)
        ended |= advance_watched(chip, fabric, patch, index, watched, now)
    if not ended:
        return
    for number in bits(threads.inputs):
        threads.reads[color_of(number)] &= ~ended
    for number in bits(threads.outputs):
        threads.writes[color_of(number)] &= ~ended


@inline
def finish_ended(chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, now: int) -> None:
    """Tell a tile of the threads whose last move was in this cycle."""
    for index in bits(patch.cores[lane].bulk):
        threads = threads_at(fabric, patch, index)
        if has(threads.ended, lane):
            threads.ended &= ~only(lane)
            finish_mover(chip, fabric, patch, lane, tile, index, now)
            rest(chip, tile, index, now)
            patch.cores[lane].bulk ^= 1 << index


@inline
def move_lagging(chip: Chip, fabric: Fabric, patch: Patch, now: int) -> None:
    for index in bits(patch.threads.live):
        ends_log = (now + 1) & (LOG - 1) == 0 or not patch.threads.kept >> index & 1
        lagging = lagging_too_far(threads_at(fabric, patch, index), ends_log)
        if lagging:
            move_words(chip, fabric, patch, index, lagging, now)


@inline
def end_epoch_of_threads(fabric: Fabric, patch: Patch, now: int) -> None:
    """Forget the colors that no lane uses any more, and let the threads sleep that have not moved."""
    contest = patch.threads
    for index in bits(contest.live):
        threads = threads_at(fabric, patch, index)
        stamp_epoch(threads.rival, now)
        for age in range(EPOCH if threads.computing & threads.lagging else 0):
            threads.log[(now - age) & (LOG - 1)] = threads.rival.moved[in_epoch(now - age)]
        for number in bits(threads.inputs):
            threads.inputs ^= (not threads.reads[color_of(number)]) << number
        for number in bits(threads.outputs):
            threads.outputs ^= (not threads.writes[color_of(number)]) << number
        if not (contest.kept >> index & 1 or threads.allowed):
            contest.present &= ~(1 << index)
    contest.live, contest.kept = contest.kept, 0
