"""The values of vector operations: reading, computing and writing their elements."""

from __future__ import annotations

from wsesim.engine.arithmetic import compute, compute_32, element_bytes
from wsesim.engine.jit import compiled, inline
from wsesim.engine.state import Cursor, Thread, Tile
from wsesim.lowered.isa import Function, Place, Type


@inline
def _fetch(tile: Tile, cursor: Cursor, size: int, arrived: int) -> int:
    if cursor.place == Place.QUEUE:
        return arrived
    at = cursor.at
    if cursor.place != Place.MEMORY:
        return at
    cursor.at = at + cursor.stride
    return int(tile.words[at] if size == 4 else tile.halves[at])


@compiled
def next_element(tile: Tile, thread: Thread, arrived: int) -> int:
    """Compute one element, and store it if the destination is memory. `arrived` stands in for a queue."""
    size, destination = element_bytes(thread.type), thread.destination
    a, b = _fetch(tile, thread.a, size, arrived), _fetch(tile, thread.b, size, arrived)
    value = compute(thread.function, thread.type, a, b, thread.factor) & (1 << 8 * size) - 1
    if destination.place == Place.MEMORY:
        if size == 4:
            tile.words[destination.at] = value
        else:
            tile.halves[destination.at] = value
        destination.at += destination.stride
    thread.remaining -= 1
    return value


@compiled
def all_elements(tile: Tile, thread: Thread) -> None:
    """Compute a whole memory-to-memory operation, first element first."""
    function = thread.function
    if thread.type != Type.F32 or function > Function.NEGATE:
        while thread.remaining:
            next_element(tile, thread, 0)
    # Naming the function in each branch gives each its own vectorised loop.
    elif function == Function.MOVE:
        _loop(tile, thread, Function.MOVE.value)
    elif function == Function.MULTIPLY_ADD:
        _loop(tile, thread, Function.MULTIPLY_ADD.value)
    elif function == Function.SUBTRACT:
        _loop(tile, thread, Function.SUBTRACT.value)
    elif function == Function.ADD:
        _loop(tile, thread, Function.ADD.value)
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
        x = int(words[a.at + i * a.stride]) if a.place == Place.MEMORY else a.at
        y = int(words[b.at + i * b.stride]) if b.place == Place.MEMORY else b.at
        words[destination.at + i * destination.stride] = compute_32(function, x, y, thread.factor)
