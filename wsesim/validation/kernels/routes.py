"""The two kinds of route that the kernels use."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

from wsesim import EAST, NORTH, RAMP, SOUTH, WEST, Layout
from wsesim.validation.kernels.harness import CslLayout

Place = tuple[int, int]  # x, y

_SIDES = {(1, 0): (EAST, WEST), (-1, 0): (WEST, EAST), (0, 1): (SOUTH, NORTH), (0, -1): (NORTH, SOUTH)}


def at(layout: Layout | CslLayout, *places: Place) -> np.ndarray:
    mask = np.zeros(layout.x.shape, bool)
    for x, y in places:
        mask[y, x] = True
    return mask


def row(width: int) -> list[Place]:
    return [(x, 0) for x in range(width)]


def route_path(
    layout: Layout | CslLayout, color: int, path: Sequence[Place], taps: Collection[Place] = ()
) -> None:
    """From the core of the first PE to that of the last. Routers at `taps` also copy to their cores."""
    rx, tx = at(layout, path[0]) * RAMP, at(layout, path[-1], *taps) * RAMP
    for (x, y), (to_x, to_y) in pairwise(path):
        leaves, enters = _SIDES[to_x - x, to_y - y]
        tx[y, x] |= leaves
        rx[to_y, to_x] = enters
    layout.route(color, rx, tx, where=rx != 0)


def route_chain(
    layout: Layout | CslLayout, color: int, path: Sequence[Place], every: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """From core to core along a path, with a core at `every` places, on `color` and the next in turn.

    Returns the color on which each PE receives, and that on which it sends.
    """
    second = at(layout, *path[every :: 2 * every])
    for stage, first in enumerate(range(0, len(path) - 1, every)):
        route_path(layout, color + stage % 2, path[first : first + every + 1])
    return color + ~second, color + second
