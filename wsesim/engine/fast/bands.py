"""The order in which patches are stepped, and by which of the host's threads.

A change takes `lookahead` cycles to cross a link, so time is cut into slices of that length, within which
patches are independent. A band, which is a row of patches, may do a slice once the bands on both sides have
done the one before. Each thread prefers its own bands, and helps with others when those have to wait.
"""

from __future__ import annotations

from wsesim.engine.fast.agenda import next_visit
from wsesim.engine.fast.patches import step
from wsesim.engine.fast.places import color_at, wake
from wsesim.engine.fast.state import EPOCH, MOST_LOOKAHEAD, Fabric, Patch
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import EDGES, NO_LANES
from wsesim.engine.jit.primitives import acquire, bits, release, try_change
from wsesim.engine.model.state import NEVER, Chip
from wsesim.image.isa import EAST, NORTH, SOUTH, STEP_X, STEP_Y, WEST

CALLERS = 3  # of a patch: its own band, and those to the north and south


@inline
def run_alone(chip: Chip, fabric: Fabric, pause: int) -> None:
    """On one thread, all bands keep in step, and skip the cycles in which none has work."""
    start = earliest_work(fabric)
    while start < pause and not chip.faulted:
        end = min(start + fabric.lookahead, pause)
        for number in range(fabric.bands.length):
            _run_band(chip, fabric, number, fabric.first_slice & 1, start, end)
        fabric.first_slice += 1
        start = earliest_work(fabric)


@inline
def earliest_work(fabric: Fabric) -> int:
    due = NEVER
    for number in range(fabric.bands.length):
        due = min(due, fabric.bands[number].due)
    return due


@inline
def share_window(chip: Chip, fabric: Fabric, first: int, end: int, patience: int) -> bool:
    """Work on the window, from the bands `first` to `end` outwards. Returns False if others hold this up."""
    last_slice = fabric.first_slice + (fabric.end - fabric.start + fabric.lookahead - 1) // fabric.lookahead
    bands, looks = fabric.bands.length, 0
    while looks < patience:
        has_worked = False
        for number in range(first, end):
            has_worked |= _try_band(chip, fabric, number, last_slice)
        distance = 0
        while not has_worked and distance < max(first, bands - end):
            for number in (first - 1 - distance, end + distance):
                has_worked |= 0 <= number < bands and _try_band(chip, fabric, number, last_slice)
            distance += 1
        if not has_worked and _is_finished(fabric, last_slice):
            return True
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
    _run_band(chip, fabric, number, progress >> 1 & 1, start, min(start + fabric.lookahead, fabric.end))
    release(band.progress, progress + 2)
    return True


@inline
def _run_band(chip: Chip, fabric: Fabric, number: int, parity: int, start: int, end: int) -> None:
    if fabric.bands[number].due < end or fabric.bands[number].is_called[parity]:
        _run_patches(chip, fabric, number, parity, start, end)


@compiled
def _run_patches(chip: Chip, fabric: Fabric, number: int, parity: int, start: int, end: int) -> None:
    band, due = fabric.bands[number], NEVER
    band.is_called[parity] = False
    for index in range(number * fabric.columns, (number + 1) * fabric.columns):
        patch, called = fabric.patches[index], _take_calls(fabric, index, parity)
        if called or fabric.dues[index] < end:
            wake(patch.colors, called & patch.colors.present)
            for now in range(start, end):
                step(chip, fabric, patch, now)
            _call_neighbours(fabric, patch, number, 1 - parity, end)
            fabric.dues[index] = next_work(patch, end)
        due = min(due, fabric.dues[index])
    band.due = due


@inline
def next_work(patch: Patch, now: int) -> int:
    return now if patch.colors.live or patch.threads.live else next_visit(patch, now)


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
            moved |= color.rival.moved[end - age & EPOCH - 1]
        for port in (WEST, EAST, NORTH, SOUTH):
            if color.unwarned >> port & 1 and moved & EDGES[port]:
                color.unwarned ^= 1 << port
                column, row = patch.index - band * fabric.columns + STEP_X[port], band + STEP_Y[port]
                if 0 <= column < fabric.columns and 0 <= row < fabric.bands.length:
                    place = _call_at(fabric, row * fabric.columns + column, parity, 1 + STEP_Y[port])
                    fabric.calls[place] |= 1 << number | color.is_swapped << (number ^ 2)
                    fabric.bands[row].is_called[parity] = True
