"""The order in which tiles are stepped.

A change takes `lookahead` cycles to cross a link, so time is cut into slices of that length, within
which tiles are independent. To keep tiles in the cache, a block of them runs a whole window of
slices before the next block starts. The block slides one tile north-west with each slice, away from
the tiles that are still behind in time.

Host threads take one window each. A thread follows the one with the window before down the mesh,
far enough behind that the two never touch the same tile.
"""

from __future__ import annotations

from wsesim.engine.fast.ahead import next_wake, run_ahead
from wsesim.engine.fast.bounds import is_exposed
from wsesim.engine.fast.cache import fetch_with_partners
from wsesim.engine.fast.flows import run_flow
from wsesim.engine.fast.processor import SCAN_WIDTH, below, observe, publish
from wsesim.engine.fast.state import Worker
from wsesim.engine.jit import compiled, inline
from wsesim.engine.primitives import bits
from wsesim.engine.router import route_due
from wsesim.engine.state import NEVER, Chip, Tile
from wsesim.engine.threads import thread_due
from wsesim.engine.tile import step
from wsesim.lowered.isa import NONE

_BLOCK_NUMBERS = 65521  # a prime that fits a note; a number that comes up again only costs time
_MAX_FAILURES = 8
LAG = 3  # rows of blocks between two threads
_PATIENCE = 200_000  # looks at another thread's progress, before giving up the processor


@inline
def run_alone(chip: Chip, worker: Worker, pause: int) -> int:
    """Simulate up to `pause` at least. Returns the next cycle in which anything happens, or NEVER."""
    while True:
        start = NEVER
        for index in range(chip.tiles.length):
            start = min(start, chip.wake[index])
        if start >= pause or chip.faulted:
            return start
        for row in range(worker.rows):
            _run_row(chip, worker, row, start)


@inline
def run_shared(chip: Chip, worker: Worker, window: int, start: int) -> bool:
    """Go on with one of the windows that threads share. Returns False if the one before holds it up."""
    for row in range(worker.progress[window], worker.rows):
        looks = 0
        while window and observe(worker.progress, window - 1) < min(row + LAG, worker.rows):
            looks += 1
            if looks > _PATIENCE:
                return False
        _run_row(chip, worker, row, start)
        publish(worker.progress, window, row + 1)
    return True


@compiled
def _run_row(chip: Chip, worker: Worker, row: int, start: int) -> None:
    slices, top = worker.slices, row * worker.slices
    worker.first = max(top - slices + 1 - worker.margin, 0) * chip.width
    worker.end = min(top + slices + worker.margin, chip.height) * chip.width
    for column in range(worker.columns):
        left = column * SCAN_WIDTH
        if _is_idle(chip, left, top, slices, start + slices * worker.lookahead):
            continue
        worker.block = ((start * worker.rows + row) * worker.columns + column) % _BLOCK_NUMBERS
        for shift in range(slices):
            until = min(start + (shift + 1) * worker.lookahead, worker.stop)
            for y in range(max(top - shift, 0), min(top - shift + slices, chip.height)):
                _run_slice(chip, worker, left - shift, y, until)


@inline
def _due(chip: Chip, left: int, y: int, until: int) -> int:
    """Which of the SCAN_WIDTH tiles from (left, y) on are on the mesh and need a step before `until`."""
    west, east = max(left, 0), min(left + SCAN_WIDTH, chip.width)
    if west >= east:
        return 0
    return (below(chip.wake, y * chip.width + west, until) & (1 << east - west) - 1) << west - left


@inline
def _is_idle(chip: Chip, left: int, top: int, slices: int, until: int) -> bool:
    """Whether no tile that a block slides over needs a step in its window."""
    for y in range(max(top - slices + 1, 0), min(top + slices, chip.height)):
        if _due(chip, left - SCAN_WIDTH, y, until) >> SCAN_WIDTH - slices + 1 or _due(chip, left, y, until):
            return False
    return True


@inline
def _run_slice(chip: Chip, worker: Worker, left: int, y: int, until: int) -> None:
    soon, first = _due(chip, left, y, until + worker.lookahead), y * chip.width + left
    if soon:
        for offset in bits(soon):
            fetch_with_partners(chip, worker, first + offset)
        for offset in bits(_due(chip, left, y, until)):
            while chip.wake[first + offset] < until:
                _visit(chip, worker, chip.tiles[first + offset])


@compiled
def _visit(chip: Chip, worker: Worker, tile: Tile) -> None:
    """Step a tile, and then let its core and its streams run on as far as they can."""
    now = chip.wake[tile.index]
    chip.notes[tile.index].silent_for = 0
    chip.wake[tile.index] = step(chip, tile, now, worker.stop)
    if (tile.pc != NONE or tile.activated) and run_ahead(chip, tile, now + 1, worker.stop):
        chip.wake[tile.index] = next_wake(chip, tile)
    if now >= tile.retry and (tile.running or tile.occupied) and not is_exposed(tile):
        worker.now, worker.visited, worker.x, worker.y = now, tile.index, tile.x, tile.y
        moves = _run_flows(chip, worker, tile)
        if moves > 1:
            tile.failures = 0
        elif worker.stopped_threads or worker.stopped_colors:
            # Where streams contend, looking for horizons costs more than it brings.
            tile.retry, tile.failures = now + (1 << tile.failures), min(tile.failures + 1, _MAX_FAILURES)


@inline
def _run_flows(chip: Chip, worker: Worker, tile: Tile) -> int:
    """Run the tile's streams, and those that its core starts when they end. Returns the moves here."""
    worker.stopped_threads = worker.stopped_colors = 0
    moves, issued = 0, NONE
    while issued != tile.counters.instructions:
        issued = tile.counters.instructions
        for index in bits(tile.running):
            thread = tile.threads[index]
            can_move = (tile.running & ~worker.stopped_threads) >> index & 1 and thread.remaining
            if can_move and thread_due(chip, tile, thread) != NEVER:
                moves += run_flow(chip, worker, tile, index, NONE)
        for color in bits(tile.occupied & ~tile.halted):
            if not worker.stopped_colors >> color & 1 and route_due(chip, tile, color) != NEVER:
                moves += run_flow(chip, worker, tile, NONE, color)
    return moves
