"""The bursts and rests of links, in planes."""

from __future__ import annotations

from wsesim.engine.fast.lookup import tile_at
from wsesim.engine.fast.state import BURST_BITS, LOW_BITS, Links, Patch
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import NO_LANES, Plane, lanes, only
from wsesim.engine.model.state import Chip
from wsesim.image.isa import LINKS


@inline
def pace_links(chip: Chip, patch: Patch, port: int, now: int) -> None:
    """After this cycle's moves."""
    links, used = patch.links[port], patch.used[port] & patch.links[port].paced
    if patch.has_long_bursts:  # with a constant width, the loops are unrolled
        ends = _count_bursts(links, used, BURST_BITS)
    else:
        ends = _count_bursts(links, used, LOW_BITS)
    links.resting = links.resting & links.long | ends
    if patch.has_long_rests:
        for lane in lanes(ends & links.long):
            link = tile_at(chip, patch, lane).links[port]
            link.burst, link.free = 0, now + 1 + link.rest_cycles


@inline
def _count_bursts(links: Links, used: Plane, width: int) -> Plane:
    """Returns the lanes whose burst ends."""
    goes_on = NO_LANES
    for bit in range(width):
        goes_on |= links.burst[bit] ^ links.last[bit]
    goes_on = carry = goes_on & used
    for bit in range(width):
        old = links.burst[bit]
        links.burst[bit] = (old ^ carry) & goes_on
        carry &= old
    return used ^ goes_on


@compiled
def end_long_rests(chip: Chip, patch: Patch, now: int) -> None:
    """The tile itself knows when such a rest is over."""
    for port in range(LINKS):
        links = patch.links[port]
        for lane in lanes(links.resting & links.long):
            if tile_at(chip, patch, lane).links[port].free <= now:
                links.resting &= ~only(lane)
