"""From the planes at the start of a cycle to the model's state. The planes stay valid."""

from __future__ import annotations

from wsesim.engine.fast.counters import count_of
from wsesim.engine.fast.lookup import (
    color_at,
    color_of,
    end_at,
    locate,
    plain_at,
    stop_at,
    threads_at,
    tile_at,
    word_at,
)
from wsesim.engine.fast.nets import depth_of, queue_of, routers
from wsesim.engine.fast.polling import catch_up
from wsesim.engine.fast.rivals import ready_of
from wsesim.engine.fast.state import BURST_BITS, QUEUE, WAITING, WATCHED, Color, Fabric, Patch, Stop
from wsesim.engine.fast.under_way import arrivals, count_arrivals, count_moves, recent_moves
from wsesim.engine.fast.watched import count_easy_hops
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import NO_LANES, has, lanes, with_lane
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.buffers import after
from wsesim.engine.model.recording.profiling import count_hops
from wsesim.engine.model.router import ALL_LINKS
from wsesim.engine.model.state import FROM_CORE, Chip, Tile
from wsesim.image.isa import LINKS, RAMP

_POSITIONS = (1 << 32) - 1


@inline
def store(chip: Chip, fabric: Fabric, now: int) -> None:
    is_moving = False
    for index in range(fabric.patches.length):
        patch = fabric.patches[index]
        is_moving |= patch.colors.live != 0
        _store_links(chip, patch, now)
        for number in bits(patch.colors.present & WATCHED):
            planes = color_at(fabric, patch, number)
            for lane in lanes(planes.members):
                count_easy_hops(chip, planes, lane, tile_at(chip, patch, lane), color_of(number))
        for lane in lanes(patch.tiles if patch.has_had_threads else NO_LANES):
            _store_threads(chip, fabric, patch, lane, now)
    for index in range(fabric.patches.length):
        patch = fabric.patches[index]
        for number in bits(patch.colors.present & ~WATCHED):
            for lane in lanes(color_at(fabric, patch, number).rival.wants[FROM_CORE]):
                _store_net(chip, fabric, patch, lane, color_of(number), now, is_moving)


@inline
def _store_links(chip: Chip, patch: Patch, now: int) -> None:
    """What is not written here lies in the past, and no longer matters."""
    for port in range(LINKS if patch.colors.live else 0):
        links = patch.links[port]
        changed = links.resting & ~links.long
        for bit in range(BURST_BITS):
            changed |= links.burst[bit]
        for lane in lanes(changed):
            link = tile_at(chip, patch, lane).links[port]
            link.free, link.burst = now + has(links.resting & ~links.long, lane), 0
            for bit in range(BURST_BITS):
                link.burst |= has(links.burst[bit], lane) << bit


@inline
def _store_threads(chip: Chip, fabric: Fabric, patch: Patch, lane: int, now: int) -> None:
    tile = tile_at(chip, patch, lane)
    if tile.running:
        catch_up(chip, fabric, patch, lane, now - 1)
    for index in bits(tile.running):
        thread, ready = tile.threads[index], ready_of(threads_at(fabric, patch, index).rival, lane, now)
        if ready > thread.ready:
            thread.ready, tile.finish = ready, max(tile.finish, ready)


@compiled
def _store_net(
    chip: Chip, fabric: Fabric, patch: Patch, lane: int, color: int, now: int, is_moving: bool
) -> None:
    source, planes = tile_at(chip, patch, lane), plain_at(fabric, patch, color)
    stop, was_unsettled = stop_at(chip, fabric, source.index, color), has(planes.unsettled, lane) == 1
    queue = queue_of(source, False, color)
    sent = end_at(patch, lane, False, queue).position
    for index in bits(patch.cores[lane].bulk):
        if source.threads[index].output == queue:
            sent -= threads_at(fabric, patch, index).movers[lane].remaining
    if (sent - stop.passed) & _POSITIONS == 0 and not was_unsettled:
        return
    is_unsettled = is_moving
    for tile in routers(chip, source.index, color):
        back = tile.routes[color].source
        fed = sent if back == RAMP else stop_at(chip, fabric, tile.index + chip.neighbour[back], color).passed
        is_unsettled |= _store_router(chip, fabric, tile, color, fed, now, is_moving, was_unsettled)
    planes.unsettled = with_lane(planes.unsettled, lane, is_unsettled)


@inline
def _store_router(
    chip: Chip,
    fabric: Fabric,
    tile: Tile,
    color: int,
    fed: int,
    now: int,
    is_moving: bool,
    was_unsettled: bool,
) -> bool:
    """`fed` wavelets have set out towards it. Returns whether it or its input queue holds any."""
    patch, lane = locate(chip, fabric, tile.index)
    planes = plain_at(fabric, patch, color)
    route = tile.routes[color]
    stop = stop_at(chip, fabric, tile.index, color)
    waiting, coming, queued = count_of(planes, WAITING, lane), 0, 0
    if is_moving:
        waiting -= count_moves(planes, lane, 1, now)
        coming = count_arrivals(chip, fabric, planes, lane, tile, route.source, now)
    moves = (fed - waiting - coming - stop.passed) & _POSITIONS
    if moves:
        stop.passed += moves
        route.ready = ready_of(planes.rival, lane, now)
        tile.finish = max(tile.finish, route.ready)
        for port in bits(route.outputs & ALL_LINKS):
            count_hops(chip, tile, color, port, moves)
    if route.outputs >> RAMP:
        queued = count_of(planes, QUEUE, lane) - has(planes.taken, lane)
    if is_moving or was_unsettled or waiting or queued:
        _store_source(chip, fabric, planes, lane, tile, color, waiting, coming, now)
        if route.outputs >> RAMP:
            _store_inbox(chip, fabric, planes, lane, tile, color, queued, now)
    return waiting + queued != 0


@compiled
def _store_source(
    chip: Chip,
    fabric: Fabric,
    planes: Color,
    lane: int,
    tile: Tile,
    color: int,
    waiting: int,
    coming: int,
    now: int,
) -> None:
    route, stop = tile.routes[color], stop_at(chip, fabric, tile.index, color)
    source, reader = route.source, route.reader[route.source]
    writer = _fill(chip, fabric, stop, reader, stop.passed, waiting + coming)
    slot = _skip(chip, reader, waiting)
    for cycle in arrivals(chip, fabric, planes, lane, tile, source, now):
        chip.slots[slot].arrival, slot = cycle, after(chip, slot)
    if source == RAMP:
        tile.outputs[queue_of(tile, False, color)].slot = writer
        return
    chip.tiles[tile.index + chip.neighbour[source]].routes[color].writer[source ^ 1] = writer
    slot = _skip(chip, reader, depth_of(chip, reader) - count_moves(planes, lane, fabric.credit, now))
    for cycle in recent_moves(planes, lane, fabric.credit, now):
        chip.slots[slot].room, slot = cycle + fabric.credit, after(chip, slot)


@compiled
def _store_inbox(
    chip: Chip, fabric: Fabric, planes: Color, lane: int, tile: Tile, color: int, queued: int, now: int
) -> None:
    stop, delay = stop_at(chip, fabric, tile.index, color), chip.constants.to_core_cycles
    reader = tile.inputs[queue_of(tile, True, color)].slot
    held = queued + count_moves(planes, lane, delay, now)
    tile.routes[color].writer[RAMP] = _fill(chip, fabric, stop, reader, stop.passed - held, held)
    slot = _skip(chip, reader, queued)
    for cycle in recent_moves(planes, lane, delay, now):
        chip.slots[slot].arrival, slot = cycle + delay, after(chip, slot)


@inline
def _fill(chip: Chip, fabric: Fabric, stop: Stop, reader: int, first: int, count: int) -> int:
    """Put words in a ring of slots, as if they had long been there. Returns the first empty slot."""
    index = reader
    for number in range(depth_of(chip, reader)):
        slot = chip.slots[index]
        slot.payload, slot.control = fabric.rings[word_at(stop.ring, first + number)], False
        slot.arrival, slot.room, index = number < count, 0, after(chip, index)
    return _skip(chip, reader, count)


@inline
def _skip(chip: Chip, slot: int, count: int) -> int:
    for _ in range(count):
        slot = after(chip, slot)
    return slot
