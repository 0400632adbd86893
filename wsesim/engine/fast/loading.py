"""From the model's state at the start of a cycle to the planes."""

from __future__ import annotations

from collections.abc import Iterator

from wsesim.engine.fast.bands import next_work
from wsesim.engine.fast.counters import outbox_of, room_behind, set_count, widen
from wsesim.engine.fast.latency import measure_net
from wsesim.engine.fast.lookup import (
    color_at,
    color_of,
    end_at,
    locate,
    plain_at,
    stop_at,
    threads_at,
    tile_at,
    wake,
    word_at,
)
from wsesim.engine.fast.nets import depth_of, queue_of, routers
from wsesim.engine.fast.plain import expect
from wsesim.engine.fast.plans import note_issue, plan
from wsesim.engine.fast.rivals import note_move, set_ready
from wsesim.engine.fast.state import (
    BURST_BITS,
    OUTBOX,
    QUEUE,
    ROOM,
    ROOMS,
    WAITING,
    WATCHED,
    Color,
    End,
    Fabric,
    Patch,
    Stop,
)
from wsesim.engine.fast.under_way import count_arrivals, count_moves, delay_to, is_expected
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import lanes, only, with_lane
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.buffers import after, readable
from wsesim.engine.model.parts import with_ramp
from wsesim.engine.model.recording.latency import is_timed
from wsesim.engine.model.router import ALL_LINKS
from wsesim.engine.model.state import NEVER, Chip, Route, Slot, Tile
from wsesim.image.isa import LINKS, NONE, RAMP


@inline
def load(chip: Chip, fabric: Fabric, now: int) -> None:
    """In cycle 0 all buffers are empty, and their memory is left untouched."""
    for source, color in _sources(chip, fabric):
        for tile in routers(chip, source, color):
            _describe(chip, fabric, tile, color, now)
        if chip.recording.is_on and is_timed(chip, chip.tiles[source], color):
            measure_net(chip, fabric, source, color)
    # The counters leave out what the remembered moves will yet add to them, so those had to come first.
    for source, color in _sources(chip, fabric):
        for tile in routers(chip, source, color):
            _load_buffers(chip, fabric, tile, color, now)
    for number in range(fabric.patches.length):
        patch = fabric.patches[number]
        wake(patch.colors, patch.colors.present)
        _load_watched(chip, fabric, patch, now)
        for lane in lanes(patch.tiles):
            _load_tile(chip, fabric, patch, lane, now)
    _list_work(fabric, now)


@inline
def heed_host(chip: Chip, fabric: Fabric, now: int) -> None:
    """The host has sent a launch or a stream. It may go on from before the planes came to rest."""
    for number in range(fabric.patches.length):
        patch = fabric.patches[number]
        for port in range(LINKS):
            patch.links[port].resting |= patch.links[port].long
        for lane in lanes(patch.tiles):
            tile = tile_at(chip, patch, lane)
            if tile.streaming or tile.launch != NEVER:
                _plan_start(chip, fabric, patch, lane, now)
    _list_work(fabric, now)


@compiled
def _plan_start(chip: Chip, fabric: Fabric, patch: Patch, lane: int, now: int) -> None:
    plan(chip, fabric, patch, lane, tile_at(chip, patch, lane), now - 1)


@inline
def _list_work(fabric: Fabric, now: int) -> None:
    for row in range(fabric.bands.length):
        fabric.bands[row].due = NEVER
        for number in range(row * fabric.columns, (row + 1) * fabric.columns):
            fabric.dues[number] = next_work(fabric.patches[number], now)
            fabric.bands[row].due = min(fabric.bands[row].due, fabric.dues[number])


@inline
def _load_tile(chip: Chip, fabric: Fabric, patch: Patch, lane: int, now: int) -> None:
    tile = tile_at(chip, patch, lane)
    for port in range(LINKS if now else 0):
        link, links = tile.links[port], patch.links[port]
        links.resting = with_lane(links.resting, lane, link.free > now)
        for bit in range(BURST_BITS if link.free == now and link.rest_cycles else 0):
            links.burst[bit] = with_lane(links.burst[bit], lane, link.burst >> bit)
    for index in bits(tile.running):
        note_issue(patch.cores[lane], tile, index)
        if tile.threads[index].ready <= now:
            set_ready(threads_at(fabric, patch, index).rival, lane, tile.threads[index].ready, now)
    has_work = tile.pc != NONE or tile.activated or tile.launch != NEVER
    if has_work or tile.listening or (now and tile.kernel != NONE):
        _plan_start(chip, fabric, patch, lane, now)


@inline
def _load_watched(chip: Chip, fabric: Fabric, patch: Patch, now: int) -> None:
    for number in bits(patch.colors.present & WATCHED):
        color = color_at(fabric, patch, number)
        expect(color, color.members, now)
        color.needs = ALL_LINKS  # so that their bursts and rests end
        for lane in lanes(color.members):
            set_ready(color.rival, lane, tile_at(chip, patch, lane).routes[color_of(number)].ready, now)


@inline
def _sources(chip: Chip, fabric: Fabric) -> Iterator[tuple[int, int]]:
    """The tile and the color at which each plain net starts."""
    for color in bits(fabric.steady_colors):
        for index in range(chip.tiles.length):
            if stop_at(chip, fabric, index, color).ring and chip.tiles[index].routes[color].source == RAMP:
                yield index, color


@compiled
def _describe(chip: Chip, fabric: Fabric, tile: Tile, color: int, now: int) -> None:
    patch, lane = locate(chip, fabric, tile.index)
    planes, route, core = plain_at(fabric, patch, color), tile.routes[color], patch.cores[lane]
    wants = with_ramp(route, route.outputs)
    planes.needs |= wants
    loops_back = route.source == RAMP and route.outputs >> RAMP != 0
    planes.forks |= route.outputs & (route.outputs - 1) != 0 or loops_back
    _widen_counters(chip, planes, route)
    for resource in bits(wants):
        planes.rival.wants[resource] |= only(lane)
    if route.outputs >> RAMP:
        queue = queue_of(tile, True, color)
        core.plain_inputs, core.input_colors[queue] = core.plain_inputs | 1 << queue, color
    if route.source == RAMP:
        queue = queue_of(tile, False, color)
        core.plain_outputs, core.output_colors[queue] = core.plain_outputs | 1 << queue, color
    else:
        planes.inputs |= 1 << route.source
        planes.sources[route.source] |= only(lane)
        planes.is_delayed |= delay_to(chip, tile, route.source) != fabric.delay
    planes.unwarned = planes.inputs | planes.needs & ALL_LINKS
    if now:
        _remember_moves(chip, fabric, planes, lane, tile, color, now)


@inline
def _widen_counters(chip: Chip, planes: Color, route: Route) -> None:
    depth = depth_of(chip, route.reader[route.source])
    widen(planes, WAITING, depth)
    for which in (QUEUE, OUTBOX):
        widen(planes, which, depth if route.source == RAMP else 1)
    for port in bits(route.outputs):
        depth = depth_of(chip, route.writer[port])
        for which in (ROOM, ROOMS + port, QUEUE if port == RAMP else ROOM):
            widen(planes, which, depth)


@inline
def _slots(chip: Chip, first: int) -> Iterator[Slot]:
    for _ in range(depth_of(chip, first)):
        yield chip.slots[first]
        first = after(chip, first)


@compiled
def _remember_moves(
    chip: Chip, fabric: Fabric, planes: Color, lane: int, tile: Tile, color: int, now: int
) -> None:
    """The stamps that lie ahead tell when the router moved."""
    route, rival = tile.routes[color], planes.rival
    set_ready(rival, lane, route.ready, now)
    for slot in _slots(chip, route.reader[route.source]):
        if readable(slot) == NEVER:
            if route.source != RAMP and slot.room >= now:
                note_move(rival, lane, slot.room - fabric.credit, now)
        elif slot.arrival >= now and is_expected(chip, fabric, tile, route.source, slot.arrival, now):
            expect(planes, only(lane), slot.arrival)
    for port in bits(route.outputs):
        delay = chip.constants.to_core_cycles if port == RAMP else tile.links[port].delay
        for slot in _slots(chip, route.writer[port]):
            if now <= readable(slot) < NEVER:
                note_move(rival, lane, slot.arrival - delay, now)


@compiled
def _load_buffers(chip: Chip, fabric: Fabric, tile: Tile, color: int, now: int) -> None:
    """Those that this router reads, and its input queue."""
    patch, lane = locate(chip, fabric, tile.index)
    planes = plain_at(fabric, patch, color)
    route = tile.routes[color]
    stop = stop_at(chip, fabric, tile.index, color)
    source, last = route.source, count_moves(planes, lane, 1, now)
    held, depth = _held(chip, route.reader[source], now), depth_of(chip, route.reader[source])
    coming = count_arrivals(chip, fabric, planes, lane, tile, source, now) if now else 0
    set_count(planes, WAITING, lane, held + last - coming)
    if source == RAMP:
        _load_end(end_at(patch, lane, False, queue_of(tile, False, color)), stop, held)
        planes.unsettled = with_lane(planes.unsettled, lane, now != 0)
        set_count(planes, outbox_of(planes), lane, depth - held - last)
    else:
        feeder = tile.index + chip.neighbour[source]
        stop.passed = stop_at(chip, fabric, feeder, color).passed - held
        its_patch, its_lane = locate(chip, fabric, feeder)
        its_planes = plain_at(fabric, its_patch, color)
        unknown = count_moves(planes, lane, fabric.credit, now)  # credits that are still under way
        room = depth - held + count_moves(its_planes, its_lane, 1, now) - unknown
        set_count(its_planes, room_behind(its_planes, source ^ 1), its_lane, room)
    _copy_words(chip, fabric, stop, route.reader[source], stop.passed, held)
    if route.outputs >> RAMP:
        queue = queue_of(tile, True, color)
        reader = tile.inputs[queue].slot
        held = _held(chip, reader, now)
        _load_end(end_at(patch, lane, True, queue), stop, stop.passed - held)
        set_count(planes, room_behind(planes, RAMP), lane, depth_of(chip, reader) - held + last)
        set_count(planes, QUEUE, lane, held - count_moves(planes, lane, chip.constants.to_core_cycles, now))
        _copy_words(chip, fabric, stop, reader, stop.passed - held, held)


@inline
def _load_end(end: End, stop: Stop, position: int) -> None:
    end.ring, end.position = stop.ring, position


@inline
def _held(chip: Chip, reader: int, now: int) -> int:
    held = 0
    if now:
        for slot in _slots(chip, reader):
            held += readable(slot) != NEVER
    return held


@inline
def _copy_words(chip: Chip, fabric: Fabric, stop: Stop, slot: int, first: int, count: int) -> None:
    for position in range(first, first + count):
        fabric.rings[word_at(stop.ring, position)] = chip.slots[slot].payload
        slot = after(chip, slot)
