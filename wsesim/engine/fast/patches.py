"""One cycle of a patch, in the order of the model's `step`."""

from __future__ import annotations

from wsesim.engine.fast.agenda import take_starts, take_visits
from wsesim.engine.fast.borders import note_crossings
from wsesim.engine.fast.latency import time_plain
from wsesim.engine.fast.links import end_long_rests, pace_links
from wsesim.engine.fast.logs import log_moves, note_stalls, note_watched_routes
from wsesim.engine.fast.lookup import color_at, color_of, in_epoch, is_watched, tile_at
from wsesim.engine.fast.plain import due_plain, expects_any
from wsesim.engine.fast.plans import start
from wsesim.engine.fast.polling import feed
from wsesim.engine.fast.rivals import arbitrate, stamp_epoch
from wsesim.engine.fast.state import QUEUE, RESOURCES, WATCHED, Color, Fabric, Patch
from wsesim.engine.fast.threads import end_epoch_of_threads, move_lagging, run_threads
from wsesim.engine.fast.watched import due_watched, look_at_all, move_watched
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import NO_LANES, Plane, lanes, only
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.router import ALL_LINKS
from wsesim.engine.model.state import FROM_CORE, Chip
from wsesim.engine.model.streams import run_streams
from wsesim.image.isa import EAST, LINKS, NORTH, RAMP, SOUTH, WEST


@inline
def begin_cycle(chip: Chip, fabric: Fabric, patch: Patch, now: int) -> None:
    """Step the routers and threads, and find the tiles that are due a visit."""
    patch.due = take_visits(patch, now)
    if chip.logs.length:
        note_stalls(fabric, patch)
    if patch.colors.live:
        _run_routers(chip, fabric, patch, now)
    if patch.due & patch.unusual:
        _run_streams(chip, fabric, patch, now)
    run_threads(chip, fabric, patch, now)
    if chip.logs.length:
        log_moves(chip, fabric, patch, now)
    if chip.recording.is_on:
        time_plain(chip, fabric, patch, now)


@inline
def end_cycle(chip: Chip, fabric: Fabric, patch: Patch, now: int) -> None:
    """After those visits."""
    for index, lane in take_starts(patch, now):
        start(chip, fabric, patch, lane, index, now + 1, now + 1)
    if (now + 1) & (fabric.period - 1) == 0:
        move_lagging(chip, fabric, patch, now)
    if in_epoch(now + 1) == 0:
        _end_epoch(fabric, patch, now)


@inline
def _run_routers(chip: Chip, fabric: Fabric, patch: Patch, now: int) -> None:
    live, needs, contested = patch.colors.live, 0, NO_LANES
    if patch.has_long_rests:
        end_long_rests(chip, patch, now)
    for resource in range(RESOURCES):
        patch.used[resource] = NO_LANES
    for number in bits(live):
        color = color_at(fabric, patch, number)
        if is_watched(number):
            due_watched(chip, fabric, patch, number, now)
            due = color.due
        else:
            due = due_plain(chip, fabric, patch, color, now)
            _start_data_tasks(patch, color)
        patch.colors.kept |= bool(due) << number
        contested |= _claim(patch, color, due, now)
        needs |= color.needs
    if contested:
        _settle(fabric, patch, contested, now)
    for port in bits(needs & ALL_LINKS):
        pace_links(chip, patch, port, now)
    for number in bits(live & WATCHED):
        moving = color_at(fabric, patch, number).rival.moved[in_epoch(now)]
        if moving:
            if moving & patch.frontier:
                note_crossings(chip, fabric, patch, color_of(number), moving & patch.frontier)
            if chip.logs.length:
                note_watched_routes(chip, fabric, patch, number, now)
            stirred = move_watched(chip, fabric, patch, number, now)
            patch.due |= stirred & patch.unusual
            feed(fabric, patch, stirred)


@inline
def _start_data_tasks(patch: Patch, color: Color) -> None:
    arrived = color.awaited & ~color.counters[QUEUE].is_zero
    color.awaited ^= arrived
    patch.due |= arrived


@inline
def _claim(patch: Patch, color: Color, due: Plane, now: int) -> Plane:
    """Enter the moves of the lanes whose links are free. Returns those that another color has claimed."""
    rival, contested = color.rival, NO_LANES
    for port in (WEST, EAST, NORTH, SOUTH):
        if color.needs >> port & 1:
            due &= ~(rival.wants[port] & patch.links[port].resting)
    rival.moved[in_epoch(now)] = due
    for resource in (WEST, EAST, NORTH, SOUTH, RAMP, FROM_CORE):
        if color.needs >> resource & 1:
            wanted = due & rival.wants[resource]
            contested |= patch.used[resource] & wanted
            patch.used[resource] |= wanted
    return contested


@compiled
def _settle(fabric: Fabric, patch: Patch, contested: Plane, now: int) -> None:
    arbitrate(patch, patch.colors, patch.colors.live, contested, now)
    for port in range(LINKS):
        patch.used[port] = NO_LANES
    for number in bits(patch.colors.live):
        rival = color_at(fabric, patch, number).rival
        for port in range(LINKS):
            patch.used[port] |= rival.moved[in_epoch(now)] & rival.wants[port]


@compiled
def _run_streams(chip: Chip, fabric: Fabric, patch: Patch, now: int) -> None:
    for lane in lanes(patch.due & patch.unusual):
        if tile_at(chip, patch, lane).streaming:
            run_streams(chip, tile_at(chip, patch, lane), now)
            look_at_all(fabric, patch, lane, now + 1)
            feed(fabric, patch, only(lane))


@compiled
def _end_epoch(fabric: Fabric, patch: Patch, now: int) -> None:
    """A color goes to sleep once it has nothing to remember and nothing to expect."""
    contest = patch.colors
    for number in bits(contest.live):
        color = color_at(fabric, patch, number)
        if stamp_epoch(color.rival, now) or (not contest.kept >> number & 1 and expects_any(color)):
            contest.kept |= 1 << number
        color.unwarned = ALL_LINKS if is_watched(number) else color.inputs | color.needs & ALL_LINKS
        if is_watched(number) and not contest.kept >> number & 1:
            color.needs = 0
    contest.live, contest.kept = contest.kept, 0
    end_epoch_of_threads(fabric, patch, now)
