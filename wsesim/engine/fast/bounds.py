"""Lower bounds on when things can next happen, from which a stage's horizon follows.

`present` is always a cycle before which the tile in question has nothing left to do.
"""

from __future__ import annotations

from wsesim.engine.buffers import MISSING, readable, writable
from wsesim.engine.jit import compiled, inline
from wsesim.engine.primitives import bits
from wsesim.engine.state import FROM_CORE, NEVER, Chip, Cursor, Route, Thread, Tile
from wsesim.engine.vector import extent
from wsesim.lowered.isa import LINKS, MAIN_THREAD, NONE, RAMP, Place

_LONGEST_SILENCE = 0xFFFF
_WORTH_TRUSTING = 4  # cycles; an older promise may be much weaker than a look at the tile


@inline
def completion_bound(thread: Thread, present: int) -> int:
    """Exact once no element remains."""
    if thread.remaining == 0:
        return thread.ready
    return max(thread.ready, present) + (thread.remaining + thread.packed >> thread.packed)


@inline
def is_exposed(tile: Tile) -> bool:
    """Whether a wavelet can start a task, other than by completing a thread."""
    return tile.listening != 0 or tile.teardown_colors & ~tile.halted != 0


@inline
def core_bound(chip: Chip, tile: Tile, present: int, with_leads: bool) -> int:
    """The core executes nothing, and takes no wavelet for a task, before this cycle.

    With leads, it may do scalar work that touches only the memory which they list.
    """
    if tile.pc != NONE:
        return tile.ready if tile.ready != NEVER else completion_bound(tile.threads[MAIN_THREAD], present)
    free = max(tile.ready, present)
    if tile.listening:
        return free
    leads = chip.leads[tile.kernel].cycles
    bound = free if is_exposed(tile) else max(tile.launch, tile.ready)
    for task in bits(tile.activated & ~tile.blocked):
        bound = min(bound, free + leads[task] * with_leads)
    for index in bits(tile.running):
        thread = tile.threads[index]
        lead = leads[thread.task] * with_leads
        bound = min(bound, max(completion_bound(thread, present), tile.ready) + lead)
    return bound + chip.constants.task_entry_cycles


@inline
def _is_touched(chip: Chip, tile: Tile, thread: Thread, cursor: Cursor) -> bool:
    """Whether a task may use the memory of an operand during its lead."""
    if cursor.place != Place.MEMORY:
        return False
    leads, is_touched = chip.leads[tile.kernel], False
    low, high = extent(thread, cursor)
    for number in range(leads.ranges):
        is_touched |= (low < leads.touched[number].high) & (leads.touched[number].low < high)
    return is_touched


@inline
def writer_of(tile: Tile, color: int) -> int:
    """The thread that has wavelets left to send on a color, or NONE."""
    for index in bits(tile.running):
        thread = tile.threads[index]
        if thread.remaining and thread.output != NONE and tile.outputs[thread.output].color == color:
            return index
    return NONE


@inline
def reader_of(tile: Tile, color: int) -> int:
    for index in bits(tile.running):
        thread = tile.threads[index]
        if thread.remaining and thread.input != NONE and tile.inputs[thread.input].color == color:
            return index
    return NONE


@inline
def is_plain(route: Route) -> bool:
    """Whether the route listens to exactly one side."""
    return route.inputs == 1 << route.source


@compiled
def thread_horizon(chip: Chip, tile: Tile, index: int, present: int) -> int:
    """Before this cycle, nothing else wants the thread's part of the datapath or touches its memory."""
    if tile.entangled or tile.shared_until > tile.clock:
        return 0
    thread = tile.threads[index]
    is_touched = _is_touched(chip, tile, thread, thread.destination)
    is_touched |= _is_touched(chip, tile, thread, thread.a) | _is_touched(chip, tile, thread, thread.b)
    horizon = core_bound(chip, tile, present, not is_touched)
    for other in bits(tile.running & ~(1 << index)):
        rival = tile.threads[other]
        if rival.remaining and rival.needs & thread.needs:
            horizon = min(horizon, max(rival.ready, present))
    return horizon


@compiled
def route_horizon(
    chip: Chip, tile: Tile, color: int, present: int, neighbours_present: int, wanted: int
) -> int:
    """Before this cycle, the color's route stays as it is and no other color wants its outputs.

    It is 0 if it does not lie past `wanted`.
    """
    route = tile.routes[color]
    if not is_plain(route) or tile.halted >> color & 1:
        return 0
    if route.outputs >> RAMP and route.writer[RAMP] == MISSING:
        return 0
    rivals = 0
    for port in bits(route.outputs | (route.source == RAMP) << FROM_CORE):
        rivals |= tile.users[port]
    horizon = core_bound(chip, tile, present, True)
    rivals &= ~(tile.halted | 1 << color)
    absent = rivals & ~(tile.occupied | tile.sending)
    rivals &= ~(absent & tile.fixed[RAMP])
    for port in range(LINKS):
        expected = absent & tile.fixed[port]
        if expected:
            note = chip.notes[tile.index + chip.neighbour[port]]
            arrival = max(note.silent_until, neighbours_present + note.silent_for) + chip.constants.hop_cycles
            if note.silent_for or arrival > wanted + _WORTH_TRUSTING:
                horizon, rivals = min(horizon, arrival), rivals & ~(expected & note.silent)
    for rival in bits(rivals):
        if horizon <= wanted:
            return 0
        horizon = min(horizon, _move_bound(chip, tile, rival, present, neighbours_present))
    return horizon


@inline
def _reaction(chip: Chip, tile: Tile) -> int:
    """How long after the tile goes on its core can act. It holds until one of the tile's threads moves."""
    if tile.pc != NONE or tile.listening:
        return 0
    soonest = 0 if is_exposed(tile) or tile.activated & ~tile.blocked or tile.launch != NEVER else NEVER
    for index in bits(tile.running):
        thread = tile.threads[index]
        lead = chip.leads[tile.kernel].cycles[thread.task]
        soonest = min(soonest, (thread.remaining >> thread.packed) + lead)
    return soonest + chip.constants.task_entry_cycles


@inline
def take_note(chip: Chip, tile: Tile) -> None:
    note, constants = chip.notes[tile.index], chip.constants
    note.silent = tile.fixed[RAMP] & ~(tile.occupied | tile.sending)
    delay = constants.start_cycles + constants.to_router_cycles
    note.silent_until = core_bound(chip, tile, tile.clock, True) + delay
    note.silent_for = min(_reaction(chip, tile) + delay, _LONGEST_SILENCE)
    partners = 0
    for index in bits(tile.running):
        thread = tile.threads[index]
        if thread.remaining and thread.input != NONE:
            route = tile.routes[tile.inputs[thread.input].color]
            partners |= (route.reader[route.source] != MISSING) << route.source
        if thread.remaining and thread.output != NONE:
            partners |= tile.routes[tile.outputs[thread.output].color].outputs
    note.partners = partners & ~(1 << RAMP)


@inline
def _move_bound(chip: Chip, tile: Tile, color: int, present: int, neighbours_present: int) -> int:
    """The color does not move before this cycle, unless the tile's own core acts first."""
    route = tile.routes[color]
    if not is_plain(route):
        return present if route.inputs else NEVER
    head = chip.slots[route.reader[route.source]]
    if readable(head) != NEVER and not head.control and _is_dammed(chip, tile, color):
        return NEVER
    if readable(head) != NEVER or route.source == RAMP:
        return _local_bound(chip, tile, color, present)
    if route.reader[route.source] == MISSING:
        return NEVER
    neighbour = chip.tiles[tile.index + chip.neighbour[route.source]]
    return (
        _departure_bound(chip, neighbour, color, max(neighbours_present, neighbour.clock))
        + chip.constants.hop_cycles
    )


@inline
def _is_dammed(chip: Chip, tile: Tile, color: int) -> bool:
    """Whether the color's input queue is full, and no thread reads it."""
    route = tile.routes[color]
    is_full = route.outputs >> RAMP != 0 and writable(chip.slots[route.writer[RAMP]]) == NEVER
    return is_full and reader_of(tile, color) == NONE


@inline
def _local_bound(chip: Chip, tile: Tile, color: int, present: int) -> int:
    """The next move of a wavelet that is already in the router, or that a running thread will send."""
    route = tile.routes[color]
    arrival = readable(chip.slots[route.reader[route.source]])
    if arrival != NEVER:
        return max(arrival, route.ready, present)
    writer = writer_of(tile, color)
    if writer == NONE:
        return NEVER
    return max(tile.threads[writer].ready, present) + chip.constants.to_router_cycles


@inline
def _departure_bound(chip: Chip, tile: Tile, color: int, present: int) -> int:
    """The color does not move before this cycle, whatever the tile's core or its neighbours do."""
    route, constants = tile.routes[color], chip.constants
    acts = core_bound(chip, tile, present, True)
    if tile.halted >> color & 1 or not route.inputs:
        return acts
    if route.inputs != 1 << RAMP:
        return present
    if not chip.rewritten >> color & 1:
        acts += constants.start_cycles + constants.to_router_cycles
    return min(acts, _local_bound(chip, tile, color, present))
