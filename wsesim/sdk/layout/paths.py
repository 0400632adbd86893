"""Finding paths for one color. A router has one route for it, so no two paths may meet."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product

from wsesim.image.isa import LINKS
from wsesim.sdk.layout.geometry import Pe, distance, neighbour, opposite


@dataclass(frozen=True)
class End:
    """A PE of a port, and the sides through which a path may reach it. That of the port's edge is first."""

    pe: Pe
    sides: tuple[int, ...]


Lane = tuple[End, End]  # a sender and its receiver
Path = list[int]  # the side through which it leaves each PE, from the sender on


class NoPath(Exception):
    def __init__(self, lane: Lane) -> None:
        self.lane = lane


def find_paths(lanes: Sequence[Lane], taken: set[Pe], mesh: tuple[int, int]) -> dict[Lane, Path]:
    """Each lane takes the shortest way that is left. Where that shuts another out, all form a ribbon."""
    margin = len(lanes) + 1  # around all obstacles, and no path gains by going further out
    room = [
        range(max(min(places) - margin, 0), min(max(places) + margin + 1, size))
        for places, size in zip(zip(*taken, strict=True), mesh, strict=False)
    ]
    try:
        return _in_order(lanes, set(taken), {}, room, is_upright=False)
    except NoPath:
        if len(lanes) > 1 and (paths := _as_ribbon(lanes, taken, room)):
            return paths
        raise


def _as_ribbon(lanes: Sequence[Lane], taken: set[Pe], room: list[range]) -> dict[Lane, Path] | None:
    """Try each shape. Whether a port is met from its front or from behind decides which lane is outside."""
    for is_winding, *behind, is_deep, is_reversed, is_upright in product((False, True), repeat=6):
        order = lanes[::-1] if is_reversed else lanes
        ribbon = {(_from(start, behind[0]), _from(goal, behind[1])): (start, goal) for start, goal in order}
        kept = _approaches(list(ribbon), is_deep)
        if is_winding:
            kept |= _turn([start for start, _ in ribbon])
        with suppress(NoPath):
            paths = _in_order(list(ribbon), set(taken), kept, room, is_upright)
            return {ribbon[lane]: path for lane, path in paths.items()}
    return None


def _from(end: End, is_behind: bool) -> End:
    """The end with only one side left."""
    if is_behind and end.sides and (back := opposite(end.sides[0])) in end.sides:
        return End(end.pe, (back,))
    return End(end.pe, end.sides[:1])


def _approaches(lanes: list[Lane], is_deep: bool) -> dict[Pe, int]:
    """The PEs that are kept free before the ends, with the number of the lane that needs them.

    Deep ones form stairs, so that an outer lane leaves room for the inner ones that come after it.
    """
    kept: dict[Pe, int] = {}
    for number, lane in enumerate(lanes):
        for pe, side in ((end.pe, side) for end in lane for side in end.sides):
            for _ in range(len(lanes) - number if is_deep else 1):
                kept[pe := neighbour(pe, side)] = number
    return kept


def _turn(starts: list[End]) -> dict[Pe, int]:
    """Likewise for lanes that turn back around the last one's PE, as between two ports in one line."""
    kept: dict[Pe, int] = {}
    onward = min(range(LINKS), key=lambda side: distance(neighbour(starts[0].pe, side), starts[-1].pe))
    pe = starts[0].pe
    for _ in range(len(starts) + 1):  # a wall, or the first lane would turn the other way
        kept[pe := neighbour(pe, opposite(onward))] = len(starts)
    for number, start in enumerate(starts):
        pe, depth = start.pe, len(starts) - number
        for out in start.sides:
            for side in [out] * depth + [onward] * (2 * depth - 1) + [opposite(out)] * depth:
                kept[pe := neighbour(pe, side)] = number
    return kept


def _in_order(
    lanes: Sequence[Lane], taken: set[Pe], reserved: dict[Pe, int], room: list[range], is_upright: bool
) -> dict[Lane, Path]:
    def is_free(number: int, pe: Pe) -> bool:
        is_inside = pe[0] in room[0] and pe[1] in room[1]
        return is_inside and pe not in taken and reserved.get(pe, 0) <= number

    sides = range(LINKS)[:: -1 if is_upright else 1]
    paths = {}
    for number, lane in enumerate(lanes):
        if not (path := _shortest(*lane, partial(is_free, number), sides)):
            raise NoPath(lane)
        paths[lane], pe = path, lane[0].pe
        for side in path:
            taken.add(pe := neighbour(pe, side))
    return paths


def _shortest(start: End, goal: End, is_free: Callable[[Pe], bool], sides: range) -> Path:
    """A* search. Among equals it goes on from the longest path, so that open ground costs no search."""
    entered: dict[Pe, int] = {}  # the direction of the step that led there
    frontier = [(0, 0, 0, start.pe, 0)]
    while frontier and goal.pe not in entered:
        _, minus_steps, _, pe, step = heapq.heappop(frontier)
        if pe in entered:
            continue
        entered[pe] = step
        for rank, side in enumerate(start.sides if pe == start.pe else sides):
            beyond = neighbour(pe, side)
            can_enter = opposite(side) in goal.sides if beyond == goal.pe else is_free(beyond)
            if can_enter:
                length = 1 - minus_steps + distance(beyond, goal.pe)
                heapq.heappush(frontier, (length, minus_steps - 1, rank, beyond, side))
    path, pe = [], goal.pe
    while pe != start.pe and pe in entered:
        path.append(entered[pe])
        pe = neighbour(pe, opposite(entered[pe]))
    return path[::-1]
