"""The routers and queues of plain nets, as counters that learn of each move after the model's delay."""

from __future__ import annotations

from wsesim.engine.fast.counters import count
from wsesim.engine.fast.lookup import in_epoch, moves_across
from wsesim.engine.fast.state import OUTBOX, QUEUE, ROOM, ROOMS, WAITING, Color, Fabric, Patch
from wsesim.engine.jit.decorators import inline
from wsesim.engine.jit.planes import NO_LANES, Plane
from wsesim.engine.model.state import FROM_CORE, Chip
from wsesim.image.isa import EAST, NORTH, RAMP, SOUTH, WEST


@inline
def due_plain(chip: Chip, fabric: Fabric, patch: Patch, color: Color, now: int) -> Plane:
    """Bring the counters up to this cycle. Returns the lanes that have a wavelet, and room for it."""
    rival, taken, put = color.rival, color.taken, color.put
    color.taken = color.put = NO_LANES
    last, freed = rival.moved[in_epoch(now - 1)], taken
    stuck = count(color, WAITING, _arrivals(fabric, patch, color, now), last)
    for port in (WEST, EAST, NORTH, SOUTH):
        if color.needs >> port & 1:
            senders, beyond = rival.wants[port], fabric.colors[color.beyond[port]]
            credits = senders & moves_across(color, beyond, port, now - fabric.credit)
            freed |= credits
            if color.forks:
                stuck |= senders & count(color, ROOMS + port, credits, last & senders)
    delivered = rival.moved[in_epoch(now - chip.constants.to_core_cycles)] & rival.wants[RAMP]
    emptied = last & rival.wants[FROM_CORE]
    if color.forks:
        stuck |= rival.wants[RAMP] & count(color, ROOMS + RAMP, taken, last & rival.wants[RAMP])
        count(color, QUEUE, delivered, taken)
        count(color, OUTBOX, emptied, put)
    else:
        stuck |= count(color, ROOM, freed, last)
        count(color, QUEUE, delivered | emptied, taken | put)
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
    color.incoming[cycle & (color.incoming.length - 1)] |= chosen


@inline
def take_incoming(color: Color, now: int) -> Plane:
    place = now & (color.incoming.length - 1)
    incoming = color.incoming[place]
    color.incoming[place] = NO_LANES
    return incoming


@inline
def expects_any(color: Color) -> bool:
    incoming = NO_LANES
    for place in range(color.incoming.length):
        incoming |= color.incoming[place]
    return bool(incoming)
