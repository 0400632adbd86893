"""The order in which patches are stepped, and by which of the host's threads.

A change takes `lookahead` cycles to cross a link, so time is cut into slices of that length, within which
patches are independent. A band, which is a row of patches, may do a slice once the bands on both sides have
done the one before. Each thread prefers its own bands, and helps with others when those have to wait.
"""

from __future__ import annotations

from wsesim.engine.fast.agenda import next_start, next_visit
from wsesim.engine.fast.borders import hear, tell
from wsesim.engine.fast.cores import visit
from wsesim.engine.fast.lookup import color_at, in_epoch, split_lane, twin_of, wake
from wsesim.engine.fast.patches import begin_cycle, end_cycle
from wsesim.engine.fast.prefetching import fetch_payloads, fetch_tile
from wsesim.engine.fast.state import MOST_LOOKAHEAD, Band, Fabric, Patch
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import EDGES, LANES, NO_LANES, lanes
from wsesim.engine.jit.primitives import acquire, bits, release, try_change
from wsesim.engine.model.state import NEVER, Chip
from wsesim.image.isa import EAST, NORTH, SOUTH, STEP_X, STEP_Y, WEST

CALLERS = 3  # of a patch: its own band, and those to the north and south
_FETCHED_AHEAD = 3  # tiles


@inline
def run_alone(chip: Chip, fabric: Fabric, pause: int) -> None:
    """On one thread, windows are short, so that few idle cycles are stepped."""
    while open_window(fabric, earliest_work(fabric), pause, fabric.depth) and not chip.faulted:
        share_window(chip, fabric, 0, fabric.bands.length, False, 1)


@inline
def open_window(fabric: Fabric, start: int, pause: int, slices: int) -> bool:
    """Choose the next slices for the threads to share. Returns whether there is work before the pause."""
    fabric.first_slice = fabric.bands[0].progress.value >> 1
    fabric.start = min(start, pause)
    fabric.end = min(fabric.start + slices * fabric.lookahead, pause)
    return fabric.start < pause


@inline
def earliest_work(fabric: Fabric) -> int:
    due = NEVER
    for number in range(fabric.bands.length):
        due = min(due, fabric.bands[number].due)
    return due


@compiled
def share_window(chip: Chip, fabric: Fabric, first: int, end: int, upwards: bool, patience: int) -> bool:
    """Work on the window, from the bands `first` to `end` outwards. Returns False if others hold this up.

    A few bands at a time go through several slices, while they are in the cache.
    """
    last_slice = fabric.first_slice + (fabric.end - fabric.start + fabric.lookahead - 1) // fabric.lookahead
    bands, looks = fabric.bands.length, 0
    while looks < patience:
        has_worked = False
        for front in range(end - first + fabric.depth - 1):
            for place in range(min(front, end - first - 1), max(front - fabric.depth, -1), -1):
                number = end - 1 - place if upwards else first + place
                has_worked |= _try_band(chip, fabric, number, last_slice)
        if _is_finished(fabric, last_slice):
            return True
        distance = 0
        while not has_worked and distance < max(first, bands - end):
            for number in (first - 1 - distance, end + distance):
                has_worked |= 0 <= number < bands and _try_band(chip, fabric, number, last_slice)
            distance += 1
        looks = 0 if has_worked else looks + 1
    return False


@inline
def _is_finished(fabric: Fabric, last_slice: int) -> bool:
    for number in range(fabric.bands.length):
        if acquire(fabric.bands[number].progress) < 2 * last_slice:
            return False
    return True


@compiled
def _try_band(chip: Chip, fabric: Fabric, number: int, last_slice: int) -> bool:
    band = fabric.bands[number]
    progress = acquire(band.progress)
    if progress & 1 or progress >= 2 * last_slice:
        return False
    for neighbour in (max(number - 1, 0), min(number + 1, fabric.bands.length - 1)):
        if acquire(fabric.bands[neighbour].progress) < progress:
            return False
    if not try_change(band.progress, progress, progress + 1):
        return False
    start = fabric.start + ((progress >> 1) - fabric.first_slice) * fabric.lookahead
    if fabric.borders.length and not hear(chip, fabric, number, start):
        release(band.progress, progress)
        return False
    _run_band(chip, fabric, number, progress >> 1 & 1, start, min(start + fabric.lookahead, fabric.end))
    if fabric.borders.length:
        tell(chip, fabric, number)
    release(band.progress, progress + 2)
    return True


@inline
def _run_band(chip: Chip, fabric: Fabric, number: int, parity: int, start: int, end: int) -> None:
    if fabric.bands[number].due < end or fabric.bands[number].is_called[parity]:
        _run_patches(chip, fabric, number, parity, start, end)


@compiled
def _run_patches(chip: Chip, fabric: Fabric, number: int, parity: int, start: int, end: int) -> None:
    """A patch is parked where it has tiles to visit, so that those can be fetched while others go on."""
    band, first, parked = fabric.bands[number], number * fabric.columns, 0
    band.is_called[parity], band.due = False, NEVER
    for index in range(first, first + fabric.columns):
        patch, called = fabric.patches[index], _take_calls(fabric, index, parity)
        if not called and fabric.dues[index] >= end:
            band.due = min(band.due, fabric.dues[index])
            continue
        wake(patch.colors, called & patch.colors.present)
        patch.now, band.parked[parked] = start, index
        parked += not _go_on(chip, fabric, patch, number, parity, end, False)
    while parked:
        _visit_all(chip, fabric, band)
        count, parked = parked, 0
        for place in range(count):
            index = band.parked[parked] = band.parked[place]
            parked += not _go_on(chip, fabric, fabric.patches[index], number, parity, end, True)


@inline
def _list_visits(chip: Chip, fabric: Fabric, band: Band, patch: Patch) -> None:
    for lane in lanes(patch.due):
        if band.visit_count < _FETCHED_AHEAD:
            fetch_tile(chip, fabric, patch, lane)
        band.visits[band.visit_count] = patch.index * LANES + lane
        band.visit_count += 1


@inline
def _visit_all(chip: Chip, fabric: Fabric, band: Band) -> None:
    for number in range(band.visit_count):
        if chip.is_abandoned:
            break
        if number + _FETCHED_AHEAD < band.visit_count:
            index, lane = split_lane(band.visits[number + _FETCHED_AHEAD])
            fetch_tile(chip, fabric, fabric.patches[index], lane)
        if number + 1 < band.visit_count:
            index, lane = split_lane(band.visits[number + 1])
            fetch_payloads(fabric, fabric.patches[index], lane)
        index, lane = split_lane(band.visits[number])
        visit(chip, fabric, fabric.patches[index], lane, fabric.patches[index].now)
    band.visit_count = 0


@compiled
def _go_on(
    chip: Chip, fabric: Fabric, patch: Patch, band: int, parity: int, end: int, was_parked: bool
) -> bool:
    """Returns whether the patch has come to the end of the slice, or else is parked."""
    while patch.now < end:
        if not was_parked:
            begin_cycle(chip, fabric, patch, patch.now)
            if patch.due:
                _list_visits(chip, fabric, fabric.bands[band], patch)
                return False
        end_cycle(chip, fabric, patch, patch.now)
        patch.now, was_parked = patch.now + 1, False
    _call_neighbours(fabric, patch, band, 1 - parity, end)
    fabric.dues[patch.index] = due = next_work(patch, end)
    fabric.bands[band].due = min(fabric.bands[band].due, due)
    return True


@inline
def next_work(patch: Patch, now: int) -> int:
    if patch.colors.live or patch.threads.live:
        return now
    return min(next_visit(patch, now), next_start(patch, now))


@inline
def _call_at(fabric: Fabric, index: int, parity: int, caller: int) -> int:
    return (parity * CALLERS + caller) * fabric.patches.length + index


@inline
def _take_calls(fabric: Fabric, index: int, parity: int) -> int:
    called = 0
    for caller in range(CALLERS):
        called |= fabric.calls[_call_at(fabric, index, parity, caller)]
    for caller in range(CALLERS if called else 0):
        fabric.calls[_call_at(fabric, index, parity, caller)] = 0
    return called


@inline
def _call_neighbours(fabric: Fabric, patch: Patch, band: int, parity: int, end: int) -> None:
    """Wake a color where its moves along an edge will be felt. One call lasts for the rest of the epoch."""
    for number in bits(patch.colors.live):
        color, moved = color_at(fabric, patch, number), NO_LANES
        if not color.unwarned:
            continue
        for age in range(1, MOST_LOOKAHEAD + 1):
            moved |= color.rival.moved[in_epoch(end - age)]
        for port in (WEST, EAST, NORTH, SOUTH):
            if color.unwarned >> port & 1 and moved & EDGES[port]:
                color.unwarned ^= 1 << port
                column, row = patch.index - band * fabric.columns + STEP_X[port], band + STEP_Y[port]
                if 0 <= column < fabric.columns and 0 <= row < fabric.bands.length:
                    place = _call_at(fabric, row * fabric.columns + column, parity, 1 + STEP_Y[port])
                    fabric.calls[place] |= 1 << number | color.is_swapped << twin_of(number)
                    fabric.bands[row].is_called[parity] = True
