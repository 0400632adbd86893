"""Tying a queue to another color, and learning when it is empty."""

from __future__ import annotations

from wsesim.engine.jit.decorators import inline
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.buffers import MISSING, readable
from wsesim.engine.model.faults import fault
from wsesim.engine.model.state import NEVER, Chip, Problem, Tile
from wsesim.engine.model.tasks import activate
from wsesim.image.isa import QUEUES, RAMP


@inline
def is_empty(chip: Chip, tile: Tile, is_input: bool, queue: int) -> bool:
    reader = tile.inputs[queue].slot if is_input else tile.routes[tile.outputs[queue].color].reader[RAMP]
    return readable(chip.slots[reader]) == NEVER


@inline
def _is_in_use(tile: Tile, is_input: bool, queue: int) -> bool:
    in_use = tile.inputs_in_use if is_input else tile.outputs_in_use
    return in_use >> queue & 1 == 1


@inline
def tie(chip: Chip, tile: Tile, is_input: bool, queue: int, color: int, pc: int, now: int) -> None:
    end = tile.inputs[queue] if is_input else tile.outputs[queue]
    routers_end = tile.routes[color].writer[RAMP] if is_input else tile.routes[color].reader[RAMP]
    if chip.is_raw and color == end.color:
        return
    if _is_in_use(tile, is_input, queue):
        fault(chip, tile, Problem.INPUT_QUEUE_BUSY if is_input else Problem.OUTPUT_QUEUE_BUSY, queue, pc, now)
    elif not is_empty(chip, tile, is_input, queue):
        fault(chip, tile, Problem.QUEUE_NOT_EMPTY, queue, pc, now)
    elif color != end.color and routers_end != MISSING:
        fault(chip, tile, Problem.COLOR_TIED, color, pc, now)
    else:
        move_queue(tile, is_input, queue, color)


@inline
def move_queue(tile: Tile, is_input: bool, queue: int, color: int) -> None:
    """The queue is empty, and the color has none."""
    end = tile.inputs[queue] if is_input else tile.outputs[queue]
    old, new = tile.routes[end.color], tile.routes[color]
    if is_input:
        old.writer[RAMP], new.writer[RAMP] = MISSING, end.slot
    else:
        old.reader[RAMP], new.reader[RAMP] = MISSING, end.slot
    end.color = color


@inline
def end_flushes(chip: Chip, tile: Tile, now: int) -> None:
    """Activate the tasks that wait for a queue which is now empty and unused."""
    for number in bits(tile.flushing):
        is_input, queue = number < QUEUES, number % QUEUES
        if is_empty(chip, tile, is_input, queue) and not _is_in_use(tile, is_input, queue):
            tile.flushing &= ~(1 << number)
            activate(tile, tile.flush_tasks[number])
            tile.finish = max(tile.finish, now + 1)
