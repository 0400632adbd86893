"""The `fast` engine: a tile is stepped only in the cycles in which it can change, and cores run ahead.

A change takes `lookahead` cycles to cross a link, so time is cut into slices of that length, within
which tiles are independent. To keep tiles in the cache, a block of them runs a whole window of
slices before the next block starts. The block slides one tile north-west with each slice, away from
the tiles that are still behind in time.

Host threads take one window each. A thread follows the one with the window before across the mesh,
just far enough behind that the two never touch the same tile.
"""

from __future__ import annotations

from wsesim.engine.jit import compiled, inline
from wsesim.engine.primitives import observe, publish
from wsesim.engine.state import NEVER, Chip
from wsesim.engine.tile import step

_PATIENCE = 200_000  # looks at another thread's progress, before giving up the processor


@inline
def run_alone(chip: Chip, stop: int) -> int:
    """Simulate up to `stop`. Returns the next cycle in which anything happens, or NEVER."""
    while True:
        start = earliest(chip, 0, chip.width, 0, chip.height)
        if start >= stop or chip.faulted:
            return start
        for block in range(chip.sweep.rows * chip.sweep.columns):
            _run_block(chip, block, start, stop)


@inline
def run_window(chip: Chip, window: int, start: int, stop: int) -> bool:
    """Go on with one of the windows that threads share. Returns False if the one before holds it up."""
    sweep = chip.sweep
    blocks = sweep.rows * sweep.columns
    for block in range(sweep.progress[window], blocks):
        needed, looks = min(block + sweep.columns + 2, blocks), 0
        while window and observe(sweep.progress, window - 1) < needed:
            looks += 1
            if looks > _PATIENCE:
                return False
        _run_block(chip, block, start + window * sweep.slices * sweep.lookahead, stop)
        publish(sweep.progress, window, block + 1)
    return True


@compiled
def _run_block(chip: Chip, block: int, start: int, stop: int) -> None:
    side, slices, lookahead = chip.sweep.side, chip.sweep.slices, chip.sweep.lookahead
    top, left = block // chip.sweep.columns * side, block % chip.sweep.columns * side
    first = earliest(chip, left - slices + 1, left + side, top - slices + 1, top + side)
    for shift in range(max(first - start, 0) // lookahead, slices):
        until = min(start + (shift + 1) * lookahead, stop)
        west, east = max(left - shift, 0), min(left - shift + side, chip.width)
        for y in range(max(top - shift, 0), min(top - shift + side, chip.height)):
            for index in range(y * chip.width + west, y * chip.width + east):
                while chip.wake[index] < until:
                    chip.wake[index] = step(chip, chip.tiles[index], chip.wake[index], stop)


@compiled
def earliest(chip: Chip, west: int, east: int, north: int, south: int) -> int:
    """The first cycle in which a tile of this rectangle needs a step."""
    first = NEVER
    for y in range(max(north, 0), min(south, chip.height)):
        for index in range(y * chip.width + max(west, 0), y * chip.width + min(east, chip.width)):
            first = min(first, chip.wake[index])
    return first
