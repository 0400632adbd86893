"""Routes that are not plain. Their wavelets lie in the model's slots, and planes say where to look.

A lane is *easy* while its route only passes wavelets on, over links of the usual timing. It then needs no
look at its tile, which learns of the hops later. The model does everything else.
"""

from __future__ import annotations

from wsesim.engine.fast.lookup import (
    color_at,
    color_of,
    in_epoch,
    index_at,
    moves_across,
    tile_at,
    twin_of,
    wake,
    watched_number,
)
from wsesim.engine.fast.plain import expect, take_incoming
from wsesim.engine.fast.state import EPOCH, RESOURCES, WATCHED, Color, Fabric, Patch
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import NO_LANES, Plane, has, lanes, only, with_lane
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.buffers import MISSING, drop, put, readable, writable
from wsesim.engine.model.parts import next_slot, with_ramp
from wsesim.engine.model.recording.latency import note_passing
from wsesim.engine.model.recording.profiling import count_hops
from wsesim.engine.model.router import ALL_LINKS, move, route_due, wanted_outputs
from wsesim.engine.model.state import FROM_CORE, NEVER, Chip, Route, Slot, Tile
from wsesim.engine.model.switches import is_idle_control
from wsesim.image.isa import EAST, LINKS, NORTH, RAMP, SOUTH, WEST


@inline
def _route_at(chip: Chip, fabric: Fabric, patch: Patch, lane: int, number: int) -> Route:
    return fabric.routes[color_of(number) * chip.tiles.length + index_at(chip, patch, lane)]


@compiled
def due_watched(chip: Chip, fabric: Fabric, patch: Patch, number: int, now: int) -> None:
    """Bring `due` up to this cycle. A lane that is due stays so until it moves, or its core has a say."""
    color = color_at(fabric, patch, number)
    changed = take_incoming(color, now) | _stirred(fabric, color, now)
    due, blocked, hard = color.due & ~changed, color.blocked & ~changed, changed & ~color.easy
    for lane in lanes(changed & color.easy):
        route = _route_at(chip, fabric, patch, lane, number)
        slot = next_slot(chip, route)
        cycle = readable(slot)
        if cycle <= now and not _only_passes(route, slot):
            hard |= only(lane)
            continue
        for port in bits(route.outputs if cycle <= now else 0):
            cycle = max(cycle, writable(chip.slots[route.writer[port]]))
        if cycle <= now:
            due |= only(lane)
        else:
            blocked |= _put_off(color, lane, slot, cycle, now)
    color.due, color.blocked = due, blocked
    for lane in lanes(hard):
        _ask_model(chip, fabric, patch, lane, number, now)
    color.needs |= color.known_needs if color.due else 0


@inline
def _stirred(fabric: Fabric, color: Color, now: int) -> Plane:
    """The lanes for which a neighbour's move may have brought a wavelet, or room."""
    changed = NO_LANES
    for port in (WEST, EAST, NORTH, SOUTH):
        moved = moves_across(color, fabric.colors[color.beyond[port]], port, now - fabric.lookahead)
        if color.is_swapped:
            twin, beyond = fabric.colors[color.twins[LINKS]], fabric.colors[color.twins[port]]
            moved |= moves_across(twin, beyond, port, now - fabric.lookahead)
        changed |= moved & (color.sources[port] | color.blocked)
    return changed & ~color.due


@inline
def _only_passes(route: Route, slot: Slot) -> bool:
    return not slot.control or (not route.outputs >> RAMP and is_idle_control(route.switch, slot.payload))


@inline
def _put_off(color: Color, lane: int, slot: Slot, cycle: int, now: int) -> Plane:
    """Returns the lane if its wavelet has to wait for room, and nobody can tell how long."""
    if cycle != NEVER:
        expect(color, only(lane), min(cycle, now + EPOCH - 1))
    return only(lane) if cycle == NEVER and readable(slot) != NEVER else NO_LANES


@compiled
def _ask_model(chip: Chip, fabric: Fabric, patch: Patch, lane: int, number: int, now: int) -> None:
    color, tile = color_at(fabric, patch, number), tile_at(chip, patch, lane)
    route = tile.routes[color_of(number)]
    count_easy_hops(chip, color, lane, tile, color_of(number))
    color.easy &= ~only(lane)
    if tile.halted >> color_of(number) & 1:
        return
    cycle, is_easy = route_due(chip, tile, color_of(number), now), _is_easy(chip, fabric, tile, route)
    slot, wants = next_slot(chip, route), with_ramp(route, route.outputs)
    if cycle <= now:
        color.due |= only(lane)
        wants, is_easy = wanted_outputs(chip, tile, color_of(number)), is_easy and _only_passes(route, slot)
    else:
        color.blocked |= _put_off(color, lane, slot, cycle, now)
    color.easy = with_lane(color.easy, lane, is_easy)
    color.known_needs |= wants
    _describe(color, lane, route.inputs & ALL_LINKS | wants << LINKS)


@inline
def _is_easy(chip: Chip, fabric: Fabric, tile: Tile, route: Route) -> bool:
    is_easy = route.inputs == 1 << route.source and not (route.is_filtered or route.advances)
    is_easy &= route.source == RAMP or tile.links[route.source & (LINKS - 1)].credit == fabric.credit
    for port in bits(route.outputs):
        is_easy &= route.writer[port] != MISSING and (port == RAMP or tile.links[port].delay == fabric.hop)
    return is_easy


@inline
def _describe(color: Color, lane: int, known: int) -> None:
    if color.known[lane] != known:
        color.known[lane] = known
        for port in range(LINKS):
            color.sources[port] = with_lane(color.sources[port], lane, known >> port)
        for resource in range(RESOURCES):
            wants = color.rival.wants[resource]
            color.rival.wants[resource] = with_lane(wants, lane, known >> (LINKS + resource))


@inline
def count_easy_hops(chip: Chip, color: Color, lane: int, tile: Tile, number: int) -> None:
    if color.hops[lane]:
        for port in bits(color.known[lane] >> LINKS & ALL_LINKS):
            count_hops(chip, tile, number, port, color.hops[lane])
        color.hops[lane], tile.finish = 0, max(tile.finish, tile.routes[number].ready)


@compiled
def move_watched(chip: Chip, fabric: Fabric, patch: Patch, number: int, now: int) -> Plane:
    """Returns the lanes whose queues that has changed."""
    color = color_at(fabric, patch, number)
    moved = color.rival.moved[in_epoch(now)]
    again = moved & ~color.easy
    for lane in lanes(again):
        tile = tile_at(chip, patch, lane)
        move(chip, tile, color_of(number), now)
        if tile.torn_down:
            patch.due |= only(lane)
    for lane in lanes(moved & color.easy if chip.recording.is_on else NO_LANES):
        tile = tile_at(chip, patch, lane)
        note_passing(chip, tile, color_of(number), tile.routes[color_of(number)].outputs, now)
    for lane in lanes(moved & color.easy):
        color.hops[lane] += 1
        if _pass_on(chip, fabric, _route_at(chip, fabric, patch, lane, number), now):
            again |= only(lane)
    color.due &= ~moved
    expect(color, again, now + 1)
    if color.is_swapped:
        wake(patch.colors, 1 << twin_of(number) & patch.colors.present)
    return moved & (color.rival.wants[RAMP] | color.rival.wants[FROM_CORE])


@inline
def _pass_on(chip: Chip, fabric: Fabric, route: Route, now: int) -> bool:
    """The model's `move`, for an easy lane. Returns whether another wavelet is on its way."""
    source = route.source
    reader = route.reader[source]
    payload, control = chip.slots[reader].payload, chip.slots[reader].control
    for port in bits(route.outputs):
        arrival = now + (chip.constants.to_core_cycles if port == RAMP else fabric.hop)
        route.writer[port] = put(chip, route.writer[port], payload, control, arrival)
    route.reader[source] = reader = drop(chip, reader, now + (1 if source == RAMP else fabric.credit))
    route.ready = now + 1
    return readable(chip.slots[reader]) != NEVER


@inline
def look_at(fabric: Fabric, patch: Patch, lane: int, color: int, cycle: int, is_changed: bool) -> None:
    """A color's router soon gets a wavelet or room, or else its route may have changed."""
    number = watched_number(color)
    planes = color_at(fabric, patch, number)
    if has(planes.members, lane):
        expect(planes, only(lane), cycle)
        wake(patch.colors, 1 << number)
        if is_changed:
            planes.easy &= ~only(lane)


@inline
def look_at_all(fabric: Fabric, patch: Patch, lane: int, cycle: int) -> None:
    for number in bits(patch.colors.present & WATCHED):
        look_at(fabric, patch, lane, color_of(number), cycle, True)


@inline
def look_after_taking(fabric: Fabric, patch: Patch, lane: int, color: int, now: int) -> None:
    if has(color_at(fabric, patch, watched_number(color)).blocked, lane):
        look_at(fabric, patch, lane, color, now + 1, False)
