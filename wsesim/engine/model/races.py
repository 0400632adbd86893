"""Whether the core touches elements that a running thread has yet to send, or to receive."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.arithmetic import element_bytes
from wsesim.engine.model.state import SPARE_WALK, Cursor, Thread, Tile
from wsesim.engine.model.walks import first_index, index_in, plan_walk, value_of
from wsesim.image.isa import NONE, Operand, Place, VectorOperation


@inline
def overwritten_sender(tile: Tile, operation: VectorOperation) -> int:
    """A thread that has yet to send an element which the operation writes, or NONE."""
    to, size = operation.destination, element_bytes(operation.type)
    if to.place == Place.WALK and tile.outputs_in_use:
        return _sender_along(tile, to, size)
    if to.place != Place.MEMORY or not tile.outputs_in_use:
        return NONE
    at = first_index(tile, to, size)
    return sender_of(tile, size, at, value_of(tile, to.stride), value_of(tile, to.length))


@compiled
def _sender_along(tile: Tile, operand: Operand, size: int) -> int:
    walk = tile.walks[SPARE_WALK]
    plan_walk(tile, walk, operand, size)
    for number in range(value_of(tile, operand.length)):
        sender = sender_of(tile, size, index_in(walk, number), 0, 1)
        if sender != NONE:
            return sender
    return NONE


@compiled
def uses_unreceived(tile: Tile, operation: VectorOperation) -> bool:
    """Whether the operation reads or writes an element that a running receive has yet to write."""
    size = element_bytes(operation.type)
    for operand in (operation.destination, operation.a, operation.b):
        if operand.place == Place.MEMORY:
            at = first_index(tile, operand, size)
            if is_unreceived(tile, size, at, value_of(tile, operand.stride), value_of(tile, operand.length)):
                return True
        elif operand.place == Place.WALK and _is_unreceived_along(tile, operand, size):
            return True
    return False


@compiled
def _is_unreceived_along(tile: Tile, operand: Operand, size: int) -> bool:
    walk, length = tile.walks[SPARE_WALK], value_of(tile, operand.length)
    plan_walk(tile, walk, operand, size)
    if not (length and is_unreceived(tile, size, walk.low // size, 1, (walk.high - walk.low) // size)):
        return False
    for number in range(length):  # noqa: SIM110
        if is_unreceived(tile, size, index_in(walk, number), 0, 1):
            return True
    return False


@compiled
def sender_of(tile: Tile, size: int, at: int, stride: int, count: int) -> int:
    """A thread that has yet to send one of these elements, or NONE."""
    for index in bits(tile.running):
        thread = tile.threads[index]
        if thread.output != NONE and thread.remaining and element_bytes(thread.type) == size:
            for cursor in (thread.a, thread.b):
                if _will_use(tile, thread, cursor, at, stride, count):
                    return index
    return NONE


@compiled
def is_unreceived(tile: Tile, size: int, at: int, stride: int, count: int) -> bool:
    """Whether a thread has yet to write one of these elements. An irregular one may never get there."""
    for index in bits(tile.running & ~tile.irregular):
        thread = tile.threads[index]
        is_alike = thread.remaining and element_bytes(thread.type) == size
        if is_alike and _will_use(tile, thread, thread.destination, at, stride, count):
            return True
    return False


@inline
def _will_use(tile: Tile, thread: Thread, cursor: Cursor, at: int, stride: int, count: int) -> bool:
    if cursor.place == Place.MEMORY:
        return _runs_over(thread, cursor, at, stride, count)
    return cursor.place == Place.WALK and _walks_over(tile, thread, cursor, at, stride, count)


@inline
def _runs_over(thread: Thread, cursor: Cursor, at: int, stride: int, count: int) -> bool:
    own_last, last = cursor.at + (thread.remaining - 1) * cursor.stride, at + (count - 1) * stride
    low, high = min(cursor.at, own_last), max(cursor.at, own_last)
    if max(at, last) < low or min(at, last) > high:
        return False
    for number in range(count):
        index = at + number * stride
        if low <= index <= high and (index - low) % max(abs(cursor.stride), 1) == 0:
            return True
    return False


@compiled
def _walks_over(tile: Tile, thread: Thread, cursor: Cursor, at: int, stride: int, count: int) -> bool:
    walk, size, last = tile.walks[cursor.at], element_bytes(thread.type), at + (count - 1) * stride
    low, high = min(at, last), max(at, last)
    if count == 0 or high * size < walk.low or low * size >= walk.high:
        return False
    for ahead in range(thread.remaining):
        index = index_in(walk, ahead)
        if low <= index <= high and (index - low) % max(abs(stride), 1) == 0:
            return True
    return False
