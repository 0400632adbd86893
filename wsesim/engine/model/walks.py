"""Vector operands that do not go through memory in one line: several dimensions, circles and FIFOs."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import lowest_bit
from wsesim.engine.model.arithmetic import element_bytes, wrap
from wsesim.engine.model.state import Cursor, Problem, Thread, Tile, Walk
from wsesim.image.isa import ZERO, Operand, Place, Term, Type


@inline
def value_of(tile: Tile, term: Term) -> int:
    return tile.registers[term.register] + term.constant


@inline
def bounds_of(tile: Tile, operand: Operand) -> tuple[int, int]:
    """The elements, counted from its base, at which an operand's array starts and ends."""
    if operand.high == ZERO:
        return 0, operand.limit
    return max(tile.registers[operand.low], 0), min(tile.registers[operand.high], operand.limit)


@inline
def is_walk(place: int) -> bool:
    return place >= Place.WALK


@inline
def first_index(tile: Tile, operand: Operand, size: int) -> int:
    """Of an operand in memory, in elements from address 0."""
    return value_of(tile, operand.start) + (operand.base >> lowest_bit(size))


@compiled
def plan_walk(tile: Tile, walk: Walk, operand: Operand, size: int) -> tuple[int, int]:
    """Fill in a walk. Returns the rule that it breaks, if any, and the value that breaks it."""
    start, length = value_of(tile, operand.start), value_of(tile, operand.length)
    walk.inner, walk.position = operand.inner, value_of(tile, operand.phase)
    walk.strides[0] = value_of(tile, operand.stride)
    for number in range(operand.inner):
        walk.lengths[number] = wrap(value_of(tile, operand.dimensions[number].length), Type.I32)
        walk.strides[number + 1] = value_of(tile, operand.dimensions[number].next_stride)
        if walk.lengths[number] < (1 if length else 0):
            return Problem.BAD_LENGTH, walk.lengths[number]
    if not length:
        return Problem.NONE, 0
    walk.position %= walk.lengths[0]
    low, high, last = start, start, walk.position + length - 1
    lowest, end = bounds_of(tile, operand)
    for number in range(operand.inner + 1):
        steps = last if number == operand.inner else walk.lengths[number] - 1
        last //= steps + 1
        reach = steps * walk.strides[number]
        low, high = low + min(reach, 0), high + max(reach, 0)
        if low < lowest or high >= end:
            return Problem.VECTOR_BOUNDS, (low if low < lowest else high) - lowest
    first = operand.base // size
    walk.start, walk.low, walk.high = first + start, (first + low) * size, (first + high + 1) * size
    return Problem.NONE, 0


@compiled
def index_in(walk: Walk, ahead: int) -> int:
    """Where a walk is after so many more elements."""
    index, rest = walk.start, walk.position + ahead
    for number in range(walk.inner):
        rest, step = divmod(rest, walk.lengths[number])
        index += step * walk.strides[number]
    return index + rest * walk.strides[walk.inner]


@inline
def index_of(tile: Tile, cursor: Cursor, ahead: int) -> int:
    """Where any operand in memory is after so many more elements."""
    if is_walk(cursor.place):
        return index_in(tile.walks[cursor.at], ahead)
    return cursor.at + ahead * cursor.stride


@inline
def row_left(tile: Tile, cursor: Cursor, ahead: int, most: int) -> int:
    """How many elements, up to `most`, follow in one line from there."""
    if not is_walk(cursor.place):
        return most
    walk = tile.walks[cursor.at]
    return min(most, walk.lengths[0] - (walk.position + ahead) % walk.lengths[0])


@inline
def extent(tile: Tile, thread: Thread, cursor: Cursor) -> tuple[int, int]:
    """Addresses that cover all which an operand in memory has yet to use."""
    if is_walk(cursor.place):
        return tile.walks[cursor.at].low, tile.walks[cursor.at].high
    size, last = element_bytes(thread.type), cursor.at + (thread.remaining - 1) * cursor.stride
    return min(cursor.at, last) * size, (max(cursor.at, last) + 1) * size
