"""Threads that have a watched queue. The model says when they can move, and moves them word by word.

A plain receive is *easy* between its first word and its last: its mover stands in for the tile.
"""

from __future__ import annotations

from wsesim.engine.fast.copies import in_sram
from wsesim.engine.fast.lookup import threads_at, tile_at, wake, wake_thread
from wsesim.engine.fast.payloads import (
    aim_mover,
    catch_up_movers,
    put_word,
    shape_of,
    take_word,
    update_thread,
)
from wsesim.engine.fast.state import Core, Fabric, Patch, Shape, Threads
from wsesim.engine.fast.watched import look_after_taking, look_at
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import NO_LANES, Plane, has, lanes, only
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.buffers import drop, readable, receive, send
from wsesim.engine.model.notices import notice_nan
from wsesim.engine.model.state import NEVER, Chip, Thread, Tile
from wsesim.engine.model.threads import (
    advance,
    complete_due,
    input_due,
    inputs_of,
    is_held,
    next_wavelet,
    output_due,
    rest,
    thread_due,
)
from wsesim.image.isa import NONE


@inline
def reads_plain(core: Core, thread: Thread) -> bool:
    return thread.input != NONE and core.plain_inputs >> thread.input & 1 == 1


@inline
def writes_plain(core: Core, thread: Thread) -> bool:
    return thread.output != NONE and core.plain_outputs >> thread.output & 1 == 1


@inline
def poll(fabric: Fabric, patch: Patch, index: int, chosen: Plane) -> None:
    threads_at(fabric, patch, index).polled |= chosen
    patch.polling |= 1 << index
    wake_thread(patch, index)


@inline
def feed(fabric: Fabric, patch: Patch, chosen: Plane) -> None:
    """A wavelet has entered or left a watched queue of these lanes."""
    for index in bits(patch.starving):
        starved = threads_at(fabric, patch, index).starved
        if starved & chosen:
            poll(fabric, patch, index, starved & chosen)
        patch.starving ^= (not starved) << index


@compiled
def ask_polled(chip: Chip, fabric: Fabric, patch: Patch, index: int, now: int) -> None:
    """A lane that is allowed stays so until it moves, or its core has a say."""
    threads = threads_at(fabric, patch, index)
    polled = threads.polled
    allowed = starved = waiting = NO_LANES
    for lane in lanes(polled & threads.easy):
        mover = threads.movers[lane]
        slot = chip.slots[mover.source.position]
        due = readable(slot)
        if due == NEVER:
            starved |= only(lane)
        elif due > now:
            waiting |= only(lane)
        elif slot.control or mover.remaining == 1:
            _end_ease(chip, patch, threads, lane, index)
        else:
            allowed |= only(lane)
    for lane in lanes(polled & ~threads.easy):
        tile = tile_at(chip, patch, lane)
        thread = tile.threads[index]
        due = _watched_due(chip, tile, patch.cores[lane], thread)
        if due == NEVER:
            starved |= only(lane)
        elif due > now:
            waiting |= only(lane)
        elif not is_held(tile, thread, now):  # or else the visit at the end of that asks again
            allowed |= only(lane)
    threads.polled, threads.allowed = waiting, threads.allowed & ~polled | allowed
    threads.starved = threads.starved & ~polled | starved
    patch.starving |= bool(starved) << index
    patch.polling ^= (not waiting) << index
    wake(patch.threads, 1 << index)


@inline
def _watched_due(chip: Chip, tile: Tile, core: Core, thread: Thread) -> int:
    """The planes know about a plain queue."""
    if reads_plain(core, thread):
        return output_due(chip, tile, thread.output)
    if writes_plain(core, thread):
        return input_due(chip, tile, thread.input)
    return thread_due(chip, tile, thread)


@inline
def advance_watched(chip: Chip, fabric: Fabric, patch: Patch, index: int, moved: Plane, now: int) -> Plane:
    """Returns the lanes in which that was the last move."""
    threads, ended = threads_at(fabric, patch, index), NO_LANES
    for lane in lanes(moved & threads.easy):
        mover = threads.movers[lane]
        fabric.words[in_sram(mover, mover.remaining)] = chip.slots[mover.source.position].payload
        mover.source.position = drop(chip, mover.source.position, now + 1)
        mover.remaining -= 1
        look_after_taking(fabric, patch, lane, mover.source.ring, now)
    for lane in lanes(moved & ~threads.easy):
        tile, core = tile_at(chip, patch, lane), patch.cores[lane]
        thread = tile.threads[index]
        if thread.is_irregular:  # it may end at once, and the order of that shows in a profile
            complete_due(chip, tile, tile.running & ~core.bulk, now)
        if reads_plain(core, thread) or writes_plain(core, thread):
            _pass_between_kinds(chip, fabric, patch, lane, index, now)
        else:
            advance(chip, tile, index, now)
        for queue in bits(inputs_of(thread)):
            look_after_taking(fabric, patch, lane, tile.inputs[queue].color, now)
        if thread.output != NONE:
            color, arrival = tile.outputs[thread.output].color, now + chip.constants.to_router_cycles
            look_at(fabric, patch, lane, color, arrival, thread.is_irregular)
        if not (thread.remaining and tile.running >> index & 1):
            ended |= only(lane)
            patch.hints[lane].cause = index
        elif shape_of(thread) == Shape.RECEIVE and not has(patch.unusual, lane) and tile.shared_until <= now:
            _begin_ease(fabric, threads, lane, tile, thread)
    poll(fabric, patch, index, moved & ~ended)
    patch.due |= ended | moved & patch.unusual
    return ended


@inline
def _begin_ease(fabric: Fabric, threads: Threads, lane: int, tile: Tile, thread: Thread) -> None:
    """The mover's source is then a color and a slot."""
    mover, end = threads.movers[lane], tile.inputs[thread.input]
    aim_mover(fabric, mover, tile, thread)
    mover.source.ring, mover.source.position = end.color, end.slot
    threads.easy |= only(lane)


@compiled
def _end_ease(chip: Chip, patch: Patch, threads: Threads, lane: int, index: int) -> None:
    tile, mover = tile_at(chip, patch, lane), threads.movers[lane]
    update_thread(tile, tile.threads[index], mover)
    tile.inputs[tile.threads[index].input].slot = mover.source.position
    threads.easy &= ~only(lane)


@compiled
def catch_up(chip: Chip, fabric: Fabric, patch: Patch, lane: int, now: int) -> None:
    """Bring a tile's memory and threads to the end of the cycle `now`."""
    catch_up_movers(chip, fabric, patch, lane, now)
    for index in bits(tile_at(chip, patch, lane).running & ~patch.cores[lane].bulk):
        if has(threads_at(fabric, patch, index).easy, lane):
            _end_ease(chip, patch, threads_at(fabric, patch, index), lane, index)


@compiled
def _pass_between_kinds(chip: Chip, fabric: Fabric, patch: Patch, lane: int, index: int, now: int) -> None:
    """One of the thread's two queues is plain."""
    tile = tile_at(chip, patch, lane)
    thread = tile.threads[index]
    is_plain = reads_plain(patch.cores[lane], thread)
    if is_plain:
        word = take_word(fabric, patch, lane, tile, thread.input)
    else:
        word = receive(chip, tile, thread.input, now)
    word, makes_nan = next_wavelet(tile, thread, word, word)
    if makes_nan:
        notice_nan(tile, thread.pc, NONE, now)
    if is_plain:
        send(chip, tile, thread.output, word, thread.control, now)
    else:
        put_word(fabric, patch, lane, tile, thread.output, word)
    rest(chip, tile, index, now)
