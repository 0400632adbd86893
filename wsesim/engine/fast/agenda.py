"""When to visit which tiles of a patch, and when to start their threads. A needless visit does no harm."""

from __future__ import annotations

from collections.abc import Iterator

from wsesim.engine.fast.lookup import split_lane
from wsesim.engine.fast.state import START_WHEEL, WHEEL, Patch
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import LANES, NO_LANES, WORD_LANES, Plane, has, lanes, only, word_of
from wsesim.engine.jit.primitives import lowest_bit
from wsesim.engine.model.state import NEVER
from wsesim.image.isa import NONE


@inline
def book(patch: Patch, lane: int, cycle: int, now: int) -> None:
    patch.cores[lane].wake = cycle
    if cycle - now < WHEEL:
        patch.wheel[cycle & (WHEEL - 1)] |= only(lane)
        patch.booked |= 1 << (cycle & (WHEEL - 1))
    elif cycle != NEVER:
        patch.far |= only(lane)
        patch.far_due = min(patch.far_due, cycle)


@inline
def take_visits(patch: Patch, now: int) -> Plane:
    if patch.far_due <= now:
        _bring_closer(patch, now)
    place, due = now & (WHEEL - 1), NO_LANES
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
    place = now & (WHEEL - 1)
    later = patch.booked & (-1 << place)
    cycles = (lowest_bit(later or patch.booked) - place) & (WHEEL - 1)
    return min(now + cycles, patch.far_due)


@inline
def book_start(patch: Patch, lane: int, index: int, cycle: int) -> None:
    """A thread may move from the cycle after this one, which lies less than START_WHEEL ahead."""
    place, entry = cycle & (START_WHEEL - 1), index * LANES + lane
    patch.next_starts[entry] = patch.starts[place] if has(patch.starting, place) else entry
    patch.starts[place] = entry
    patch.starting |= only(place)


@inline
def take_starts(patch: Patch, now: int) -> Iterator[tuple[int, int]]:
    """Threads and lanes. The last of a list leads to itself."""
    place, done = now & (START_WHEEL - 1), NONE
    if has(patch.starting, place):
        patch.starting ^= only(place)
        entry = patch.starts[place]
        while entry != done:
            yield split_lane(entry)
            done, entry = entry, patch.next_starts[entry]


@inline
def next_start(patch: Patch, now: int) -> int:
    """The first from `now` on, or else an earlier cycle."""
    if not patch.starting:
        return NEVER
    place = now & (START_WHEEL - 1)
    later = word_of(patch.starting, place >> 6) & (-1 << place)
    return now + (lowest_bit(later) - (place & (WORD_LANES - 1)))
