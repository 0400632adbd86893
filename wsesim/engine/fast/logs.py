"""For a critical path: a log of each cycle's moves, and of what they lacked in the cycle before.

A row of the log is a word with the cycle, a fact and a mover, and then the lanes in which the fact holds.
"""

from __future__ import annotations

from wsesim.engine.fast.counters import lacking
from wsesim.engine.fast.lookup import color_at, color_of, in_epoch, is_watched, threads_at, tile_at
from wsesim.engine.fast.polling import reads_plain, writes_plain
from wsesim.engine.fast.state import ROOM, ROOMS, WAITING, Fabric, Patch, Rival
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import NO_LANES, WORDS, Plane, has, lanes, only, word_of
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.parts import next_slot
from wsesim.engine.model.recording.logs import new_entry
from wsesim.engine.model.router import wanted_outputs
from wsesim.engine.model.state import FROM_CORE, Chip, Happening, Log
from wsesim.engine.model.threads import inputs_of
from wsesim.image.isa import NONE, PORTS

ROW_WORDS = 1 + WORDS
CYCLE_SHIFT = 12
FIRST_THREAD = 32  # among the movers; the colors come before
MOVED = 0
HELD = 1  # it moves after a gap, although it had a wavelet,
BLOCKED = 2  # and it had no room,
FULL = 3  # behind this port and the next four. They are only given where the route does not tell
FACTS = FULL + PORTS


@compiled
def note_stalls(fabric: Fabric, patch: Patch) -> None:
    """Before a cycle, while the counters are still those of the last."""
    for number in bits(patch.colors.live):
        color, is_plain = color_at(fabric, patch, number), not is_watched(number)
        color.rival.starved = color.counters[WAITING].is_zero if is_plain else NO_LANES
        color.rival.blocked = color.counters[ROOM].is_zero if is_plain and not color.forks else NO_LANES
        for port in range(PORTS if color.forks or not is_plain else 0):
            full = color.counters[ROOMS + port].is_zero & color.rival.wants[port] if is_plain else NO_LANES
            color.full[port] = full
            color.rival.blocked |= full
    for index in bits(patch.threads.present):
        threads = threads_at(fabric, patch, index)
        threads.rival.starved, threads.rival.blocked = lacking(fabric, patch, threads)


@compiled
def note_watched_routes(chip: Chip, fabric: Fabric, patch: Patch, number: int, now: int) -> None:
    """Before they move. The slots tell what has only just come."""
    color = color_at(fabric, patch, number)
    for lane in lanes(color.rival.moved[in_epoch(now)]):
        tile = tile_at(chip, patch, lane)
        route, wants = tile.routes[color_of(number)], wanted_outputs(chip, tile, color_of(number))
        if color.logged[lane] != wants << 8 | route.source:
            color.logged[lane] = wants << 8 | route.source
            entry = new_entry(chip, tile, Happening.ROUTE, color_of(number), now)
            entry.input, entry.wants = route.source, wants
        if next_slot(chip, route).arrival == now:
            color.rival.starved |= only(lane)
        for port in bits(wants & ~(1 << FROM_CORE)):
            if chip.slots[route.writer[port]].room == now:
                color.full[port] |= only(lane)
                color.rival.blocked |= only(lane)


@compiled
def note_watched_threads(
    chip: Chip, fabric: Fabric, patch: Patch, index: int, moved: Plane, now: int
) -> None:
    """Likewise."""
    threads = threads_at(fabric, patch, index)
    for lane in lanes(moved):
        tile, core = tile_at(chip, patch, lane), patch.cores[lane]
        thread = tile.threads[index]
        for queue in bits(0 if reads_plain(core, thread) else inputs_of(thread)):
            is_easy = has(threads.easy, lane)
            slot = threads.movers[lane].source.position if is_easy else tile.inputs[queue].slot
            if chip.slots[slot].arrival == now:
                threads.rival.starved |= only(lane)
        writes_watched = thread.output != NONE and not writes_plain(core, thread)
        if writes_watched and chip.slots[tile.outputs[thread.output].slot].room == now:
            threads.rival.blocked |= only(lane)


@compiled
def log_moves(chip: Chip, fabric: Fabric, patch: Patch, now: int) -> None:
    """After the routers and the threads have done the cycle."""
    log = chip.logs[patch.index]
    for number in bits(patch.colors.live):
        color = color_at(fabric, patch, number)
        blocked = _log_rival(log, color.rival, color_of(number), now)
        for port in range(PORTS if blocked and (color.forks or is_watched(number)) else 0):
            _add_row(log, color_of(number), FULL + port, now, blocked & color.full[port])
    for index in bits(patch.threads.live):
        _log_rival(log, threads_at(fabric, patch, index).rival, FIRST_THREAD + index, now)


@inline
def _log_rival(log: Log, rival: Rival, mover: int, now: int) -> Plane:
    """Returns the lanes that had no room."""
    moved = rival.moved[in_epoch(now)]
    held = moved & ~rival.moved[in_epoch(now - 1)] & ~rival.starved
    _add_row(log, mover, MOVED, now, moved)
    _add_row(log, mover, HELD, now, held)
    _add_row(log, mover, BLOCKED, now, held & rival.blocked)
    return held & rival.blocked


@inline
def _add_row(log: Log, mover: int, fact: int, now: int, plane: Plane) -> None:
    if plane:
        at = log.row_count * ROW_WORDS
        log.row_count += 1
        log.rows[at] = now << CYCLE_SHIFT | fact << 8 | mover
        for word in range(WORDS):
            log.rows[at + 1 + word] = word_of(plane, word)
