"""For a critical path: a log of when cores wake, and when their threads start and end."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import SIDE
from wsesim.engine.model.parts import has_option, second_input
from wsesim.engine.model.state import Chip, Entry, Happening, Tile
from wsesim.image.isa import LAUNCH_TASK, MAIN_THREAD, NONE, QUEUE_TASKS, Completion, Option


@compiled
def new_entry(chip: Chip, tile: Tile, kind: int, number: int, cycle: int) -> Entry:
    """A log that is full keeps counting, so that its reader knows."""
    y, x = divmod(tile.index, chip.width)
    log = chip.logs[y // SIDE * ((chip.width + SIDE - 1) // SIDE) + x // SIDE]
    entry = log.entries[min(log.entry_count, log.entries.length - 1)]
    log.entry_count += 1
    entry.cycle, entry.kind, entry.number, entry.lane = cycle, kind, number, y % SIDE * SIDE + x % SIDE
    entry.pc = entry.delay = entry.wants = 0
    entry.input = entry.second_input = entry.output = NONE
    return entry


@inline
def log_task(chip: Chip, tile: Tile, task: int, now: int) -> None:
    if chip.logs.length and tile.ready < now:
        entry = new_entry(chip, tile, Happening.WAKE, task, now)
        if QUEUE_TASKS <= task < LAUNCH_TASK:
            entry.input = tile.inputs[task - QUEUE_TASKS].color


@inline
def log_start(chip: Chip, tile: Tile, index: int, issued: int) -> None:
    if chip.logs.length:
        _log_start(chip, tile, index, issued)


@compiled
def _log_start(chip: Chip, tile: Tile, index: int, issued: int) -> None:
    thread = tile.threads[index]
    entry = new_entry(chip, tile, Happening.START, index, thread.ready)
    entry.pc, entry.delay, entry.wants = thread.pc, thread.ready - issued, thread.needs
    if thread.input != NONE:
        entry.input = tile.inputs[thread.input].color
    if second_input(thread) != NONE:
        entry.second_input = tile.inputs[second_input(thread)].color
    if thread.output != NONE:
        recolors = has_option(chip, thread, Option.RECOLOR)
        entry.output = thread.color if recolors else tile.outputs[thread.output].color


@inline
def log_completion(chip: Chip, tile: Tile, index: int, now: int) -> None:
    """It matters only if the core waits."""
    if chip.logs.length and (index == MAIN_THREAD or tile.ready < now):
        thread = tile.threads[index]
        kind = Happening.RESUME if index == MAIN_THREAD else Happening.END
        entry = new_entry(chip, tile, kind, index, now)
        entry.output = NONE if thread.completion == Completion.NOTHING else thread.task
