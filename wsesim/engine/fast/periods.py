"""Skipping whole periods of a steady stream.

Timing depends on the stamps, never on the payloads. If every stamp along a chain of simple stages is
as it was some words ago, only later by some cycles, then that repeats until a horizon or an end.
"""

from __future__ import annotations

from wsesim.engine.fast.state import MAX_PATTERN, Stage, Worker
from wsesim.engine.jit import compiled, inline
from wsesim.engine.primitives import lowest_bit
from wsesim.engine.state import NEVER, Chip, Thread, Tile
from wsesim.lowered.isa import NONE, RAMP

_WORTHWHILE = 16  # words still to send
_LONGEST_RING = 96


@inline
def _ring(tile: Tile, stage: Stage) -> int:
    """The slot that a stage reads next, or NONE if it reads memory."""
    if stage.thread == NONE:
        route = tile.routes[stage.color]
        return route.reader[route.source]
    queue = tile.threads[stage.thread].input
    return tile.inputs[queue].slot if queue != NONE else NONE


@inline
def _link(tile: Tile, stage: Stage) -> int:
    """The link that a stage sends on, or RAMP if there is none."""
    return RAMP if stage.thread != NONE else lowest_bit(tile.routes[stage.color].outputs)


@inline
def _ready(tile: Tile, stage: Stage) -> int:
    return tile.routes[stage.color].ready if stage.thread == NONE else tile.threads[stage.thread].ready


@inline
def _sink(chip: Chip, worker: Worker) -> Thread:
    stage = worker.stages[worker.sink]
    return chip.tiles[stage.tile].threads[stage.thread]


@compiled
def find_period(chip: Chip, worker: Worker) -> tuple[int, int]:
    """Compare the chain into the sink with the pattern taken before, and take it anew.

    Returns the words and the cycles of a period, or zeros.
    """
    words, origin = worker.stages[worker.sink].moves - worker.pattern_moves, _sink(chip, worker).ready
    period_cycles, same = origin - worker.pattern_cycle, worker.pattern_moves > 0
    worker.pattern_moves, worker.pattern_cycle = 0, origin
    place, size, first = int(worker.sink), 0, 0
    while first != NONE:
        if place == NONE or size > MAX_PATTERN - _LONGEST_RING - 3:
            return 0, 0
        stage = worker.stages[place]
        tile = chip.tiles[stage.tile]
        if not (stage.is_simple and stage.moves):
            return 0, 0
        same &= _note(worker, size, _ready(tile, stage) - origin)
        link, first, size = _link(tile, stage), _ring(tile, stage), size + 1
        if link != RAMP:
            same &= _note(worker, size, tile.links[link].free - origin)
            same &= _note(worker, size + 1, tile.links[link].burst)
            size += 2
        index = first
        while index != NONE:
            slot = chip.slots[index]
            if slot.control and slot.stamp < NEVER:
                return 0, 0
            same &= _note(worker, size, slot.stamp - origin)
            index, size = index + slot.next if index + slot.next != first else NONE, size + 1
        place = stage.feeder
    worker.pattern_moves = worker.stages[worker.sink].moves
    return (words, period_cycles) if same else (0, 0)


@inline
def _note(worker: Worker, place: int, value: int) -> bool:
    same = worker.pattern[place] == value
    worker.pattern[place] = value
    return same


@inline
def wants_pattern(chip: Chip, worker: Worker) -> bool:
    """Whether a period may just have ended, with enough of the stream left to gain from it."""
    if (
        worker.sink == NONE
        or worker.stages[worker.sink].is_done
        or _sink(chip, worker).remaining < 2 * _WORTHWHILE
    ):
        return False
    words = worker.stages[worker.sink].moves - worker.pattern_moves
    return worker.pattern_moves == 0 or (words > 0 and words % chip.constants.burst_words == 0)


@compiled
def skip_periods(chip: Chip, worker: Worker, words: int, cycles: int) -> bool:
    """Move the chain on by as many periods as fit. Returns whether that was any."""
    periods, place, source = NEVER, int(worker.sink), 0
    while place != NONE:
        stage, source = worker.stages[place], place
        tile = chip.tiles[stage.tile]
        periods = min(periods, (stage.horizon - _ready(tile, stage)) // cycles)
        if stage.thread != NONE:  # the last word takes the usual way, which ends the thread
            periods = min(periods, (tile.threads[stage.thread].remaining - 1) // words)
        place = stage.feeder
    if periods <= 0:
        return False
    _shift_payloads(chip, worker, source, periods * words)
    place = worker.sink
    while place != NONE:
        stage = worker.stages[place]
        _shift_times(chip, chip.tiles[stage.tile], stage, periods * words, periods * cycles)
        place = stage.feeder
    worker.pattern_moves += periods * words
    worker.pattern_cycle += periods * cycles
    return True


@inline
def _shift_payloads(chip: Chip, worker: Worker, source: int, words: int) -> None:
    """The words under way move `words` places towards the sink, and memory makes up the rest."""
    count, place = 0, int(worker.sink)
    while place != source:
        stage = worker.stages[place]
        first = index = _ring(chip.tiles[stage.tile], stage)
        while chip.slots[index].stamp < NEVER:
            worker.under_way[count] = index
            index, count = index + chip.slots[index].next, count + 1
            if index == first:
                break
        place = stage.feeder
    sender, receiver = chip.tiles[worker.stages[source].tile], chip.tiles[worker.stages[worker.sink].tile]
    given, stored = sender.threads[worker.stages[source].thread].a, _sink(chip, worker).destination
    at, stride, to, to_stride = given.at, given.stride, stored.at, stored.stride
    for word in range(min(count, words)):
        receiver.words[to + word * to_stride] = chip.slots[worker.under_way[word]].payload
    if stride == 1 and to_stride == 1:
        for word in range(words - count):
            receiver.words[to + count + word] = sender.words[at + word]
    else:
        for word in range(words - count):
            receiver.words[to + (count + word) * to_stride] = sender.words[at + word * stride]
    for word in range(count):
        later = word + words
        payload = (
            chip.slots[worker.under_way[later]].payload
            if later < count
            else sender.words[at + (later - count) * stride]
        )
        chip.slots[worker.under_way[word]].payload = payload
    given.at, stored.at = at + words * stride, to + words * to_stride


@inline
def _shift_times(chip: Chip, tile: Tile, stage: Stage, words: int, cycles: int) -> None:
    link, first = _link(tile, stage), _ring(tile, stage)
    if link != RAMP:
        tile.links[link].free += cycles
        tile.links[link].words += words
    index = first
    while index != NONE:
        slot = chip.slots[index]
        slot.stamp += cycles
        index = index + slot.next if index + slot.next != first else NONE
    if stage.thread == NONE:
        tile.routes[stage.color].ready += cycles
    else:
        thread = tile.threads[stage.thread]
        thread.ready += cycles
        thread.remaining -= words
        tile.counters.sent += words if thread.output != NONE else 0
        tile.counters.received += words if thread.input != NONE else 0
    stage.moves += words
    tile.finish = max(tile.finish, _ready(tile, stage))
