"""For a profile: the latencies on plain nets, whose wavelets lie in no slot.

A net keeps its words in order, so a second ring beside theirs holds the cycles in which they were sent.
"""

from __future__ import annotations

from wsesim.engine.fast.lookup import (
    color_at,
    color_of,
    in_epoch,
    index_at,
    locate,
    plain_at,
    stop_at,
    word_at,
)
from wsesim.engine.fast.nets import routers
from wsesim.engine.fast.state import WATCHED, Fabric, Patch
from wsesim.engine.fast.under_way import delay_to
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import lanes, only
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.recording.latency import count_delivery
from wsesim.engine.model.state import Chip
from wsesim.image.isa import RAMP


@inline
def measure_net(chip: Chip, fabric: Fabric, source: int, color: int) -> None:
    first = color * chip.tiles.length
    for tile in routers(chip, source, color):
        patch, lane = locate(chip, fabric, tile.index)
        plain_at(fabric, patch, color).timed |= only(lane)
        timing, back = fabric.timings[first + tile.index], tile.routes[color].source
        timing.ring, timing.least = stop_at(chip, fabric, source, color).ring, chip.constants.to_router_cycles
        if back != RAMP:
            feeder = tile.index + chip.neighbour[back]
            timing.least = fabric.timings[first + feeder].least + delay_to(chip, tile, back)


@compiled
def time_plain(chip: Chip, fabric: Fabric, patch: Patch, now: int) -> None:
    """After the routers and the threads have done the cycle."""
    band, colors = chip.recording.observed[patch.first_tile].band, chip.tiles[0].routes.length
    for number in bits(patch.colors.live & ~WATCHED):
        color, first = color_at(fabric, patch, number), color_of(number) * chip.tiles.length
        latencies = chip.recording.latencies[band * colors + color_of(number)]
        for lane in lanes(color.put & color.timed):
            timing = fabric.timings[first + index_at(chip, patch, lane)]
            fabric.sent[word_at(timing.ring, timing.sent)] = now
            timing.sent += 1
        for lane in lanes(color.rival.moved[in_epoch(now)] & color.rival.wants[RAMP] & color.timed):
            timing = fabric.timings[first + index_at(chip, patch, lane)]
            sent = fabric.sent[word_at(timing.ring, timing.delivered)]
            count_delivery(chip, latencies, now - sent, timing.least)
            timing.delivered += 1
