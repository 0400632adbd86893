"""One cycle of one tile."""

from __future__ import annotations

from wsesim.engine.jit.decorators import inline
from wsesim.engine.model.core import run_core
from wsesim.engine.model.queues import end_flushes
from wsesim.engine.model.router import run_router
from wsesim.engine.model.state import Chip, Tile
from wsesim.engine.model.streams import run_streams
from wsesim.engine.model.threads import run_threads


@inline
def step(chip: Chip, tile: Tile, now: int) -> None:
    """A tile writes only its own state. Of a neighbour it sees what is a link's delay old, or a credit's."""
    run_router(chip, tile, now)
    run_streams(chip, tile, now)
    run_threads(chip, tile, now)
    run_core(chip, tile, now)
    end_flushes(chip, tile, now)
