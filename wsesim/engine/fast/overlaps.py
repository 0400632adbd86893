"""Which memory a tile's running threads use. Their records may lag, and then cover more than is left."""

from __future__ import annotations

from wsesim.engine.fast.state import Core
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.state import Thread, Tile
from wsesim.engine.model.walks import extent
from wsesim.image.isa import Place


@inline
def cover(core: Core, tile: Tile, thread: Thread) -> None:
    for cursor in (thread.destination, thread.a, thread.b):
        if cursor.place >= Place.MEMORY:
            low, high = extent(tile, thread, cursor)
            core.streamed_from = min(core.streamed_from, low) if core.streamed_until else low
            core.streamed_until = max(core.streamed_until, high)


@compiled
def any_uses(tile: Tile, threads: int, low: int, high: int) -> bool:
    """Whether one of these threads has yet to use some of these addresses."""
    for index in bits(threads):
        thread = tile.threads[index]
        for cursor in (thread.destination, thread.a, thread.b):
            if cursor.place >= Place.MEMORY and thread.remaining:
                own_low, own_high = extent(tile, thread, cursor)
                if low < own_high and own_low < high:
                    return True
    return False


@inline
def overwrites(tile: Tile, writer: Thread, others: int) -> bool:
    """An irregular thread may also write to its sources."""
    for number, cursor in enumerate((writer.destination, writer.a, writer.b)):
        if cursor.place >= Place.MEMORY and writer.remaining and (number == 0 or writer.is_irregular):
            low, high = extent(tile, writer, cursor)
            if any_uses(tile, others, low, high):
                return True
    return False
