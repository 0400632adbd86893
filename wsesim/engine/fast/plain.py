"""The routers and queues of plain nets, as counters that learn of each move after the model's delay."""

from __future__ import annotations

from wsesim.engine.fast.counters import count
from wsesim.engine.fast.places import moves_across
from wsesim.engine.fast.state import EPOCH, INBOX, OUTBOX, WAITING, Color, Fabric, Patch
from wsesim.engine.jit.decorators import inline
from wsesim.engine.jit.planes import NO_LANES, Plane
from wsesim.engine.model.state import FROM_CORE, Chip
from wsesim.image.isa import EAST, NORTH, RAMP, SOUTH, WEST


@inline
def due_plain(chip: Chip, fabric: Fabric, patch: Patch, color: Color, now: int) -> Plane:
    """Bring the counters up to this cycle. Returns the lanes that have a wavelet, and room for it."""
    rival, needs = color.rival, color.needs
    last = rival.moved[now - 1 & EPOCH - 1]
    stuck = count(patch, color, WAITING, _arrivals(fabric, patch, color, now), last)
    for port in (WEST, EAST, NORTH, SOUTH):
        if needs >> port & 1:
            senders = rival.wants[port]
            freed = moves_across(color, fabric.colors[color.beyond[port]], port, now - fabric.credit)
            stuck |= senders & count(patch, color, port, freed & senders, last & senders)
    if needs >> RAMP & 1:
        senders, taken = rival.wants[RAMP], color.taken
        stuck |= senders & count(patch, color, RAMP, taken, last & senders)
        delivered = rival.moved[now - chip.constants.to_core_cycles & EPOCH - 1] & senders
        count(patch, color, INBOX, delivered, taken)
        color.taken = NO_LANES
    if needs >> FROM_CORE & 1:
        count(patch, color, OUTBOX, last & rival.wants[FROM_CORE], color.put)
        color.put = NO_LANES
    return ~stuck


@inline
def _arrivals(fabric: Fabric, patch: Patch, color: Color, now: int) -> Plane:
    arrived = NO_LANES
    for port in (WEST, EAST, NORTH, SOUTH):
        if color.inputs >> port & 1:
            sent = moves_across(color, fabric.colors[color.beyond[port]], port, now - fabric.delay)
            arrived |= sent & color.sources[port]
    for index in range(patch.slow_links.length if color.is_delayed else 0):
        slow = patch.slow_links[index]
        late = arrived & slow.lanes & color.sources[slow.port]
        expect(color, late, now + slow.delay)
        arrived ^= late
    return arrived | take_incoming(color, now)


@inline
def expect(color: Color, chosen: Plane, cycle: int) -> None:
    color.incoming[cycle & color.incoming.length - 1] |= chosen


@inline
def take_incoming(color: Color, now: int) -> Plane:
    place = now & color.incoming.length - 1
    incoming = color.incoming[place]
    color.incoming[place] = NO_LANES
    return incoming


@inline
def expects_any(color: Color) -> bool:
    incoming = NO_LANES
    for place in range(color.incoming.length):
        incoming |= color.incoming[place]
    return bool(incoming)
