"""One cycle of a router."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import bits, lowest_bit
from wsesim.engine.model.buffers import MISSING, drop, put, readable, writable
from wsesim.engine.model.faults import fault
from wsesim.engine.model.hazards import note_hazard, waiting_inputs
from wsesim.engine.model.parts import filter_of, next_slot, with_ramp
from wsesim.engine.model.recording.latency import note_passing
from wsesim.engine.model.recording.profiling import count_hops
from wsesim.engine.model.state import NEVER, Chip, Hazard, Link, Problem, Route, Slot, Tile
from wsesim.engine.model.switches import after_pop, apply_command
from wsesim.engine.model.tasks import control_task
from wsesim.image.isa import (
    COMMAND_SHIFT,
    FORM_SHIFT,
    INDEX_SHIFT,
    KEEP_FROM_CORE,
    LINKS,
    NO_CONTROL_TASK,
    NONE,
    RAMP,
    Command,
    Form,
)
from wsesim.image.routing import Filter

ALL_LINKS = (1 << LINKS) - 1
_ANY_INDEX = 0xFFFF


@inline
def run_router(chip: Chip, tile: Tile, now: int) -> None:
    """Move at most one wavelet of each color."""
    ready = 0
    for color in bits(chip.colors & ~tile.halted):
        if route_due(chip, tile, color, now) <= now and _links_are_free(chip, tile, color, now):
            ready |= 1 << color
    for color in bits(_arbitrate(chip, tile, ready)):
        for port in bits(wanted_outputs(chip, tile, color) & ALL_LINKS):
            if tile.routes[color].writer[port] != MISSING:
                pace(tile.links[port], now)
        move(chip, tile, color, now)


@inline
def route_due(chip: Chip, tile: Tile, color: int, now: int) -> int:
    """When the color's next wavelet is here; or, once it is, when all its outputs have room for it."""
    route = tile.routes[color]
    if not route.inputs:
        return NEVER
    has_several_inputs = route.inputs & (route.inputs - 1)
    if has_several_inputs:
        _listen_to_earliest(chip, route)
    slot = next_slot(chip, route)
    due = readable(slot)
    if due > now:
        return due
    for port in bits(_outputs(chip, tile, color, slot)):
        due = max(due, writable(chip.slots[route.writer[port]]))
        if port == RAMP and chip.waits_for_queues and route.writer[RAMP] == MISSING:
            due = NEVER  # until the core ties a queue to the color
    return due


@inline
def _links_are_free(chip: Chip, tile: Tile, color: int, now: int) -> bool:
    are_free = True
    for port in bits(wanted_outputs(chip, tile, color) & ALL_LINKS):
        are_free &= tile.links[port].free <= now
    return are_free


@compiled
def _listen_to_earliest(chip: Chip, route: Route) -> None:
    earliest = NEVER
    for port in bits(route.inputs):
        arrival = readable(chip.slots[route.reader[port]])
        if arrival < earliest:
            route.source, earliest = port, arrival


@inline
def _outputs(chip: Chip, tile: Tile, color: int, slot: Slot) -> int:
    """Most control wavelets have nothing to tell the core, and only a raw image filters the others."""
    route = tile.routes[color]
    if slot.control and chip.is_raw:
        is_withheld = slot.payload & KEEP_FROM_CORE != 0
        if route.is_filtered:
            filter = filter_of(chip, tile, color)
            is_withheld |= filter.only_control and filter.count != filter.high
    elif slot.control:
        is_sentinel = slot.payload >> FORM_SHIFT == Form.SENTINEL
        is_withheld = control_task(slot.payload) == NO_CONTROL_TASK and not is_sentinel
    else:
        is_withheld = route.is_filtered and not _passes(filter_of(chip, tile, color), slot.payload)
    return route.outputs & ~(is_withheld << RAMP)


@inline
def _passes(filter: Filter, payload: int) -> bool:
    index = filter.count if filter.period else payload >> INDEX_SHIFT
    return filter.low <= index <= filter.high and not filter.only_control


@inline
def _advance_filter(filter: Filter, is_control: bool) -> None:
    counts = filter.counts_control if is_control else filter.counts_data
    if counts:
        filter.count = filter.count + 1 if filter.count + 1 < filter.period else 0
        if filter.is_sparse and not filter.count:
            filter.period, filter.next_period = filter.next_period, 0
            filter.high = filter.high if filter.period else _ANY_INDEX


@inline
def wanted_outputs(chip: Chip, tile: Tile, color: int) -> int:
    route = tile.routes[color]
    return with_ramp(route, _outputs(chip, tile, color, next_slot(chip, route)))


@inline
def _arbitrate(chip: Chip, tile: Tile, ready: int) -> int:
    """The color that has waited longest goes first, which is round robin among the ready ones."""
    winners, taken = 0, 0
    while ready:
        first = lowest_bit(ready)
        for color in bits(ready):
            if tile.routes[color].ready < tile.routes[first].ready:
                first = color
        needs = wanted_outputs(chip, tile, first)
        if not needs & taken:
            winners |= 1 << first
            taken |= needs
        ready &= ~(1 << first)
    return winners


@inline
def move(chip: Chip, tile: Tile, color: int, now: int) -> None:
    """Pass on the color's next wavelet, which is due."""
    route = tile.routes[color]
    source = route.source
    reader = route.reader[source]
    slot = chip.slots[reader]
    payload, control = slot.payload, slot.control
    if chip.recording.is_on:
        note_passing(chip, tile, color, _outputs(chip, tile, color, slot), now)
    if route.inputs != 1 << source and waiting_inputs(chip, route, now) != 1 << source:
        note_hazard(tile, Hazard.MEETING, color, now)
    if control and route.outputs >> RAMP and not chip.is_raw:
        _check_popped(tile, color, payload, now)
    onward = after_pop(chip, route.switch, payload) if control else payload
    for port in bits(_outputs(chip, tile, color, slot)):
        if route.writer[port] == MISSING:
            if port == RAMP or not control:  # a control wavelet has done its work at the edge
                problem = Problem.NO_INPUT_QUEUE if port == RAMP else Problem.OFF_THE_MESH
                fault(chip, tile, problem, color, NONE, now)
        elif port == RAMP:
            arrival = now + chip.constants.to_core_cycles
            route.writer[RAMP] = put(chip, route.writer[RAMP], payload, control, arrival)
        else:
            arrival = now + tile.links[port].delay
            route.writer[port] = put(chip, route.writer[port], onward, control, arrival)
            count_hops(chip, tile, color, port, 1)
    room = now + (1 if source == RAMP else tile.links[source].credit)
    route.reader[source] = drop(chip, reader, room)
    route.ready, tile.finish = now + 1, max(tile.finish, now + 1)
    if route.is_filtered and route.outputs >> RAMP:
        _advance_filter(filter_of(chip, tile, color), control)
    if control:
        apply_command(tile, color, payload)
    if route.advances and source == RAMP:
        if route.advances & 1:
            apply_command(tile, color, Command.ADVANCE << COMMAND_SHIFT)
        route.advances >>= 1


@inline
def _check_popped(tile: Tile, color: int, payload: int, now: int) -> None:
    form, has_task = payload >> FORM_SHIFT, control_task(payload) != NO_CONTROL_TASK
    if form == Form.COMMANDS and not (has_task or payload & KEEP_FROM_CORE):
        note_hazard(tile, Hazard.SPENT_CONTROL, color, now)
    elif form == Form.POPPED_DATA and has_task and payload & 0xFFFF:
        note_hazard(tile, Hazard.POPPED_DATA, color, now)


@inline
def pace(link: Link, now: int) -> None:
    """A link rests after a full burst. Any gap in the stream starts a new burst."""
    link.burst = link.burst + 1 if link.free == now else 1
    link.free = now + 1
    if link.burst == link.burst_words:
        link.burst, link.free = 0, now + 1 + link.rest_cycles
