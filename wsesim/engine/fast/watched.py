"""Routes that are not plain. The model moves their wavelets, and planes say where it is worth asking."""

from __future__ import annotations

from wsesim.engine.fast.counters import with_lane
from wsesim.engine.fast.places import color_at, moves_across, tile_at, wake
from wsesim.engine.fast.plain import expect, take_incoming
from wsesim.engine.fast.state import EPOCH, RESOURCES, WATCHED, Color, Fabric, Patch
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import has, lanes, only
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.buffers import readable
from wsesim.engine.model.router import ALL_LINKS, move, route_due, wanted_outputs
from wsesim.engine.model.state import FROM_CORE, NEVER, Chip, Tile
from wsesim.image.isa import EAST, LINKS, NORTH, RAMP, SOUTH, WEST


@compiled
def due_watched(chip: Chip, fabric: Fabric, patch: Patch, number: int, now: int) -> None:
    """Bring `due` up to this cycle. A lane that is due stays so until it moves, or its core has a say."""
    color = color_at(fabric, patch, number)
    changed = take_incoming(color, now)
    for port in (WEST, EAST, NORTH, SOUTH):
        stirred = moves_across(color, fabric.colors[color.beyond[port]], port, now - fabric.lookahead)
        if color.is_swapped:
            twin, beyond = fabric.colors[color.twins[LINKS]], fabric.colors[color.twins[port]]
            stirred |= moves_across(twin, beyond, port, now - fabric.lookahead)
        changed |= stirred & (color.sources[port] | color.blocked) & ~color.due
    due, blocked = color.due & ~changed, color.blocked & ~changed
    for lane in lanes(changed):
        tile = tile_at(chip, patch, lane)
        if tile.halted >> (number >> 1) & 1:
            continue
        route, cycle = tile.routes[number >> 1], route_due(chip, tile, number >> 1, now)
        wants = color.known[lane] >> LINKS
        if cycle <= now:
            due |= only(lane)
            wants = wanted_outputs(chip, tile, number >> 1)
            color.needs |= wants
        elif cycle != NEVER:
            expect(color, only(lane), min(cycle, now + EPOCH - 1))
        elif readable(chip.slots[route.reader[route.source]]) != NEVER:
            blocked |= only(lane)
        _describe(color, lane, route.inputs & ALL_LINKS | wants << LINKS)
    color.due, color.blocked = due, blocked


@inline
def _describe(color: Color, lane: int, known: int) -> None:
    if color.known[lane] != known:
        color.known[lane] = known
        for port in range(LINKS):
            color.sources[port] = with_lane(color.sources[port], lane, known >> port)
        for resource in range(RESOURCES):
            color.rival.wants[resource] = with_lane(
                color.rival.wants[resource], lane, known >> LINKS + resource
            )


@compiled
def move_watched(chip: Chip, fabric: Fabric, patch: Patch, number: int, now: int) -> None:
    color = color_at(fabric, patch, number)
    moved = color.rival.moved[now & EPOCH - 1]
    color.due &= ~moved
    expect(color, moved, now + 1)
    if color.is_swapped and moved:
        wake(patch.colors, 1 << (number ^ 2) & patch.colors.present)
    patch.due |= moved & (color.rival.wants[RAMP] | color.rival.wants[FROM_CORE])
    for lane in lanes(moved):
        tile = tile_at(chip, patch, lane)
        move(chip, tile, number >> 1, now)
        if tile.torn_down:
            patch.due |= only(lane)


@inline
def look_at(fabric: Fabric, patch: Patch, lane: int, color: int, cycle: int) -> None:
    """Something changes for a color's router in one of the next cycles."""
    number = 2 * color + 1
    planes = color_at(fabric, patch, number)
    if has(planes.members, lane):
        expect(planes, only(lane), cycle)
        wake(patch.colors, 1 << number)


@inline
def look_at_all(fabric: Fabric, patch: Patch, lane: int, cycle: int) -> None:
    for number in bits(patch.colors.present & WATCHED):
        look_at(fabric, patch, lane, number >> 1, cycle)


@inline
def look_after_taking(fabric: Fabric, patch: Patch, lane: int, tile: Tile, queues: int, now: int) -> None:
    for queue in bits(queues):
        color = tile.inputs[queue].color
        if has(color_at(fabric, patch, 2 * color + 1).blocked, lane):
            look_at(fabric, patch, lane, color, now + 1)
