"""What the planes say about the wavelets that are under way in a plain net, between two cycles."""

from __future__ import annotations

from collections.abc import Iterator

from wsesim.engine.fast.lookup import in_epoch, moves_across
from wsesim.engine.fast.state import Color, Fabric
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import has
from wsesim.engine.model.state import Chip, Tile
from wsesim.image.isa import RAMP


@inline
def recent_moves(color: Color, lane: int, cycles: int, now: int) -> Iterator[int]:
    """The cycles in which a router has moved, among so many before `now`."""
    for cycle in range(now - cycles, now):
        if has(color.rival.moved[in_epoch(cycle)], lane):
            yield cycle


@compiled
def count_moves(color: Color, lane: int, cycles: int, now: int) -> int:
    count = 0
    for _ in recent_moves(color, lane, cycles, now):
        count += 1
    return count


@inline
def delay_to(chip: Chip, tile: Tile, port: int) -> int:
    """Of the link that comes in by a port."""
    return chip.tiles[tile.index + chip.neighbour[port]].links[port ^ 1].delay


@inline
def is_expected(chip: Chip, fabric: Fabric, tile: Tile, port: int, arrival: int, now: int) -> bool:
    """Whether a wavelet is in its color's `incoming`. If not, only its sender's moves tell of it."""
    return port == RAMP or arrival - delay_to(chip, tile, port) < now - fabric.delay


@inline
def arrivals(
    chip: Chip, fabric: Fabric, color: Color, lane: int, tile: Tile, port: int, now: int
) -> Iterator[int]:
    """The cycles from `now` on in which wavelets will reach a router."""
    delay = chip.constants.to_router_cycles if port == RAMP else delay_to(chip, tile, port)
    for cycle in range(now, now + delay):
        if is_expected(chip, fabric, tile, port, cycle, now):
            is_coming = has(color.incoming[cycle & (color.incoming.length - 1)], lane)
        else:
            is_coming = has(moves_across(color, fabric.colors[color.beyond[port]], port, cycle - delay), lane)
        if is_coming:
            yield cycle


@compiled
def count_arrivals(
    chip: Chip, fabric: Fabric, color: Color, lane: int, tile: Tile, port: int, now: int
) -> int:
    count = 0
    for _ in arrivals(chip, fabric, color, lane, tile, port, now):
        count += 1
    return count
