"""When to visit which tiles of a patch. A visit that has become needless does no harm."""

from __future__ import annotations

from wsesim.engine.fast.state import WHEEL, Patch
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import NO_LANES, Plane, lanes, only
from wsesim.engine.jit.primitives import lowest_bit
from wsesim.engine.model.state import NEVER


@inline
def book(patch: Patch, lane: int, cycle: int, now: int) -> None:
    patch.cores[lane].wake = cycle
    if cycle - now < WHEEL:
        patch.wheel[cycle & WHEEL - 1] |= only(lane)
        patch.booked |= 1 << (cycle & WHEEL - 1)
    elif cycle != NEVER:
        patch.far |= only(lane)
        patch.far_due = min(patch.far_due, cycle)


@inline
def take_visits(patch: Patch, now: int) -> Plane:
    if patch.far_due <= now:
        _bring_closer(patch, now)
    place, due = now & WHEEL - 1, NO_LANES
    if patch.booked >> place & 1:
        due, patch.wheel[place] = patch.wheel[place], NO_LANES
        patch.booked ^= 1 << place
    return due


@compiled
def _bring_closer(patch: Patch, now: int) -> None:
    far = patch.far
    patch.far, patch.far_due = NO_LANES, NEVER
    for lane in lanes(far):
        book(patch, lane, patch.cores[lane].wake, now)


@inline
def next_visit(patch: Patch, now: int) -> int:
    """The first from `now` on."""
    if not patch.booked:
        return patch.far_due
    place = now & WHEEL - 1
    later = patch.booked & -1 << place
    return min(now + (lowest_bit(later or patch.booked) - place & WHEEL - 1), patch.far_due)
