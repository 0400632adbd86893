"""The `tick` engine, which defines a cycle: every tile is stepped in every cycle."""

from __future__ import annotations

from wsesim.engine.jit.decorators import inline
from wsesim.engine.model.state import NEVER, Chip
from wsesim.engine.model.tile import step


@inline
def run_tick(chip: Chip, start: int, stop: int, settle: int) -> int:
    """Simulate from `start` up to `stop`. Returns `stop`, or NEVER once the wafer is at rest.

    It is at rest when nothing has happened for `settle` cycles, the longest that anything is under way.
    """
    for now in range(start, stop):
        busy_until = 0
        for index in range(chip.tiles.length):
            tile = chip.tiles[index]
            if chip.is_abandoned:
                return NEVER
            step(chip, tile, now)
            busy_until = max(busy_until, tile.finish, tile.launch if tile.launch != NEVER else 0)
        if chip.faulted or now > busy_until + settle:
            return NEVER
    return stop
