"""FIFOs: rings of elements in SRAM, each followed by the words of its state."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.state import Cursor, Thread, Tile, Walk
from wsesim.engine.model.tasks import activate
from wsesim.image.isa import NONE, FifoWord, Operand, Place

_STATE_BYTES = 4 * len(FifoWord)


@inline
def fifo_allowance(tile: Tile, state: int, capacity: int, pushes: bool) -> int:
    """The elements that there is room for, or that are there to take."""
    count = min(tile.words[state + FifoWord.COUNT], capacity)
    return capacity - count if pushes else count


@compiled
def plan_fifo(tile: Tile, walk: Walk, operand: Operand, size: int, pushes: bool) -> None:
    state = operand.start.constant
    walk.fifo, walk.task, walk.inner = state, operand.task, 1
    walk.start, walk.low, walk.high = operand.base // size, operand.base, 4 * state + _STATE_BYTES
    walk.lengths[0], walk.strides[0], walk.strides[1] = operand.limit, 1, 0
    walk.position = tile.words[state + FifoWord.HEAD]
    walk.position += tile.words[state + FifoWord.COUNT] if pushes else 0


@inline
def note_shortage(tile: Tile, state: int, pushes: bool) -> None:
    """The other end's next move then activates its task."""
    tile.words[state + (FifoWord.WAS_FULL if pushes else FifoWord.WAS_EMPTY)] = 1


@compiled
def count_move(tile: Tile, walk: Walk, pushes: bool) -> None:
    """One element has been pushed or popped, and the walk is past it."""
    tile.words[walk.fifo + FifoWord.COUNT] += 1 if pushes else -1
    if not pushes:
        tile.words[walk.fifo + FifoWord.HEAD] = walk.position % walk.lengths[0]
    shortage = walk.fifo + (FifoWord.WAS_EMPTY if pushes else FifoWord.WAS_FULL)
    if tile.words[shortage] and walk.task != NONE:
        activate(tile, walk.task)
    tile.words[shortage] = 0


@inline
def _holds_up(tile: Tile, cursor: Cursor, pushes: bool, elements: int) -> bool:
    if cursor.place != Place.FIFO:
        return False
    walk = tile.walks[cursor.at]
    return fifo_allowance(tile, walk.fifo, walk.lengths[0], pushes) < elements


@compiled
def awaits_fifo(tile: Tile, thread: Thread) -> bool:
    """Whether a FIFO lacks the elements of the thread's next wavelet, or room for them."""
    elements = min(thread.remaining, 1 + thread.packed)
    return (
        _holds_up(tile, thread.destination, True, elements)
        or _holds_up(tile, thread.a, False, elements)
        or _holds_up(tile, thread.b, False, elements)
    )


@inline
def _uses(tile: Tile, cursor: Cursor, state: int) -> bool:
    return cursor.place == Place.FIFO and tile.walks[cursor.at].fifo == state


@compiled
def user_of(tile: Tile, state: int, pushes: bool) -> int:
    """The running thread that has this end of a FIFO, or NONE."""
    for index in bits(tile.irregular):
        thread = tile.threads[index]
        pops = _uses(tile, thread.a, state) or _uses(tile, thread.b, state)
        has_this_end = _uses(tile, thread.destination, state) if pushes else pops
        if has_this_end:
            return index
    return NONE
