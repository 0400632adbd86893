"""What a vector operation's `Option`s add to the moving of a wavelet."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.model.arithmetic import element_bytes
from wsesim.engine.model.buffers import MISSING, after
from wsesim.engine.model.faults import fault
from wsesim.engine.model.parts import has_option, is_color, store_element
from wsesim.engine.model.queues import is_empty, move_queue
from wsesim.engine.model.state import Chip, Cursor, Problem, Thread, Tile
from wsesim.engine.model.walks import index_of
from wsesim.image.isa import RAMP, Option, Place

CONTROL_MARK = 3 << 30  # the top of the index says that a stored word was a control wavelet
_MOST_PENDING = 62


@inline
def _needs_another_color(chip: Chip, tile: Tile, thread: Thread) -> bool:
    return has_option(chip, thread, Option.RECOLOR) and tile.outputs[thread.output].color != thread.color


@compiled
def awaits_color(chip: Chip, tile: Tile, thread: Thread) -> bool:
    """Whether its output queue still holds wavelets of another color."""
    return _needs_another_color(chip, tile, thread) and not is_empty(chip, tile, False, thread.output)


@compiled
def take_color(chip: Chip, tile: Tile, thread: Thread, now: int) -> None:
    if not _needs_another_color(chip, tile, thread):
        return
    color = thread.color
    if not is_color(chip, tile, color):
        fault(chip, tile, Problem.UNKNOWN_COLOR, color, thread.pc, now)
    elif tile.routes[color].reader[RAMP] != MISSING:
        fault(chip, tile, Problem.COLOR_TIED, color, thread.pc, now)
    else:
        move_queue(tile, False, thread.output, color)


@compiled
def zero_source(tile: Tile, thread: Thread, cursor: Cursor, elements: int) -> None:
    """Clear the elements that the cursor has just passed."""
    if cursor.place == Place.MEMORY or cursor.place == Place.WALK:
        for back in range(1, elements + 1):
            store_element(tile, element_bytes(thread.type), index_of(tile, cursor, -back), 0)


@compiled
def advance_after_last(chip: Chip, tile: Tile, queue: int) -> None:
    """Have the router advance its switch once the newest wavelet of an output queue has left."""
    end = tile.outputs[queue]
    route, ahead = tile.routes[end.color], 0
    slot = route.reader[RAMP]
    while after(chip, slot) != end.slot and ahead < _MOST_PENDING:
        slot, ahead = after(chip, slot), ahead + 1
    route.advances |= 1 << ahead
