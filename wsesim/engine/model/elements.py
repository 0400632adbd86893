"""The values of vector operations: reading, computing and writing their elements."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.model.arithmetic import compute, compute_32, element_bytes
from wsesim.engine.model.fifos import count_move
from wsesim.engine.model.hazards import overflows
from wsesim.engine.model.parts import load_element, store_element
from wsesim.engine.model.state import Cursor, Thread, Tile
from wsesim.engine.model.walks import index_in, is_walk
from wsesim.image.functions import Function
from wsesim.image.isa import Place, Type


@inline
def has_walk(thread: Thread) -> bool:
    return is_walk(max(thread.destination.place, thread.a.place, thread.b.place))


@inline
def _step(tile: Tile, cursor: Cursor, is_destination: bool) -> int:
    """The index of the next element in memory. The cursor moves past it."""
    if is_walk(cursor.place):
        return _walk_on(tile, cursor, is_destination)
    cursor.at += cursor.stride
    return cursor.at - cursor.stride


@compiled
def _walk_on(tile: Tile, cursor: Cursor, is_destination: bool) -> int:
    walk = tile.walks[cursor.at]
    index = index_in(walk, 0)
    walk.position += 1
    if cursor.place == Place.FIFO:
        count_move(tile, walk, is_destination)
    return index


@inline
def _fetch(tile: Tile, cursor: Cursor, size: int, arrived: int) -> int:
    if cursor.place == Place.QUEUE:
        return arrived
    if cursor.place < Place.MEMORY:
        return cursor.at
    return load_element(tile, size, _step(tile, cursor, False))


@inline
def next_element(tile: Tile, thread: Thread, arrived_a: int, arrived_b: int) -> int:
    """Compute one element, and store it if the destination is memory. What has arrived stands for a queue."""
    size, destination = element_bytes(thread.type), thread.destination
    a, b = _fetch(tile, thread.a, size, arrived_a), _fetch(tile, thread.b, size, arrived_b)
    mask = (1 << (8 * size)) - 1
    value = compute(thread.function, thread.type, a, b, thread.factor) & mask
    if size == 2 and overflows(value, thread.type, a, b, thread.factor):
        thread.overflows = True
    if destination.place >= Place.MEMORY:
        store_element(tile, size, _step(tile, destination, True), value)
    thread.remaining -= 1
    return value


@compiled
def all_elements(tile: Tile, thread: Thread) -> None:
    """Compute a whole memory-to-memory operation, first element first."""
    function = thread.function
    if thread.type != Type.F32 or function > Function.NEGATE or has_walk(thread):
        while thread.remaining:
            next_element(tile, thread, 0, 0)
    # Naming the function in each branch gives each its own vectorised loop.
    elif function == Function.MOVE:
        _loop(tile, thread, Function.MOVE)
    elif function == Function.MULTIPLY_ADD:
        _loop(tile, thread, Function.MULTIPLY_ADD)
    elif function == Function.SUBTRACT:
        _loop(tile, thread, Function.SUBTRACT)
    elif function == Function.ADD:
        _loop(tile, thread, Function.ADD)
    else:
        _strided_loop(tile, thread, function)


@inline
def _loop(tile: Tile, thread: Thread, function: int) -> None:
    words, length, factor = tile.words, thread.remaining, thread.factor
    to, a, b = thread.destination.at, thread.a.at, thread.b.at
    unary = function == Function.MOVE
    if thread.destination.stride == 1 and thread.a.place == Place.SCALAR and unary:
        for i in range(length):
            words[to + i] = a
    elif thread.destination.stride != 1 or thread.a.stride != 1 or (thread.b.stride != 1 and not unary):
        _strided_loop(tile, thread, function)
    elif to == a:  # LLVM would take this for an overlap, and not vectorise
        for i in range(length):
            words[to + i] = compute_32(function, words[to + i], 0 if unary else words[b + i], factor)
    else:
        for i in range(length):
            words[to + i] = compute_32(function, words[a + i], 0 if unary else words[b + i], factor)


@compiled
def _strided_loop(tile: Tile, thread: Thread, function: int) -> None:
    words, destination, a, b = tile.words, thread.destination, thread.a, thread.b
    for i in range(thread.remaining):
        x = words[a.at + i * a.stride] if a.place == Place.MEMORY else a.at
        y = words[b.at + i * b.stride] if b.place == Place.MEMORY else b.at
        words[destination.at + i * destination.stride] = compute_32(function, x, y, thread.factor)
