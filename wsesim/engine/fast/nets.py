"""Finding the plain nets. A net is the tree of routers that one color takes from one core.

It is plain if no route of it can ever change, no control wavelet can enter it, and the cores at its ends
only send, receive and start data tasks.
"""

from __future__ import annotations

from collections.abc import Iterator

from wsesim.engine.fast.lookup import stop_at
from wsesim.engine.fast.state import LAG, SMALLEST_RING, Fabric
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import bit_length, bits, lowest_bit
from wsesim.engine.model.buffers import MISSING, after
from wsesim.engine.model.router import ALL_LINKS
from wsesim.engine.model.state import Chip, Tile
from wsesim.image.isa import NONE, QUEUES, RAMP, SWITCH_POSITIONS

_MOST_WORDS = 1 << 32  # in all rings


@inline
def routers(chip: Chip, source: int, color: int) -> Iterator[Tile]:
    """Those of a net, each before the ones that it feeds."""
    index = source
    while index != NONE:
        yield chip.tiles[index]
        index = _next_router(chip, source, index, color)


@inline
def _next_router(chip: Chip, source: int, index: int, color: int) -> int:
    branches = chip.tiles[index].routes[color].outputs & ALL_LINKS
    while not branches:
        if index == source:
            return NONE
        back = chip.tiles[index].routes[color].source
        index += chip.neighbour[back]
        later_ports = -2 << (back ^ 1)
        branches = chip.tiles[index].routes[color].outputs & ALL_LINKS & later_ports
    return index + chip.neighbour[lowest_bit(branches)]


@inline
def depth_of(chip: Chip, first: int) -> int:
    """Of the ring that has this slot."""
    slot, depth = after(chip, first), 1
    while slot != first:
        slot, depth = after(chip, slot), depth + 1
    return depth


@inline
def queue_of(tile: Tile, is_input: bool, color: int) -> int:
    """The one that is tied to a color, or NONE."""
    for queue in range(QUEUES):
        end = tile.inputs[queue] if is_input else tile.outputs[queue]
        if end.slot != MISSING and end.color == color:
            return queue
    return NONE


@inline
def find_nets(chip: Chip, fabric: Fabric) -> int:
    """Give each plain net a place among the rings. Returns their words."""
    words = 0
    for index in range(chip.tiles.length):
        tile = chip.tiles[index]
        for queue in range(QUEUES):
            color = tile.outputs[queue].color
            is_source = tile.outputs[queue].slot != MISSING and tile.routes[color].inputs == 1 << RAMP
            if not (is_source and fabric.steady_colors >> color & 1):
                continue
            size = _ring_size(chip, fabric, index, color)
            if size and words + size <= _MOST_WORDS:
                for router in routers(chip, index, color):
                    stop_at(chip, fabric, router.index, color).ring = words + lowest_bit(size)
                words += size
    return words


@compiled
def _ring_size(chip: Chip, fabric: Fabric, source: int, color: int) -> int:
    """Room for all that the net holds, and for movers that lag or are ahead; or 0 if it is not plain."""
    words = 2 * LAG
    for tile in routers(chip, source, color):
        if not _is_plain(chip, fabric, tile, color):
            return 0
        route = tile.routes[color]
        words += depth_of(chip, route.reader[route.source])
        words += depth_of(chip, route.writer[RAMP]) if route.outputs >> RAMP else 0
    return max(1 << bit_length(words - 1), SMALLEST_RING)


@inline
def _is_plain(chip: Chip, fabric: Fabric, tile: Tile, color: int) -> bool:
    route = tile.routes[color]
    is_plain = route.inputs == 1 << route.source and not (route.is_filtered or tile.halted >> color & 1)
    for position in range(1, SWITCH_POSITIONS):
        is_plain &= not route.switch.inputs[position] | route.switch.outputs[position]
    for port in bits(route.outputs & ALL_LINKS):
        if route.writer[port] == MISSING:
            return False
        neighbour = chip.tiles[tile.index + chip.neighbour[port]]
        is_plain &= neighbour.routes[color].inputs == 1 << (port ^ 1)
        is_plain &= neighbour.links[port ^ 1].credit == fabric.credit
        is_plain &= tile.links[port].delay <= fabric.longest_delay
    if route.source == RAMP:
        is_plain &= fabric.tame[tile.kernel] >> (QUEUES + queue_of(tile, False, color)) & 1 == 1
    if route.outputs >> RAMP:
        queue = queue_of(tile, True, color)
        is_plain &= queue != NONE and fabric.tame[tile.kernel] >> queue & 1 == 1
    return is_plain and route.outputs != 0
