"""The groups that a collective works on: disjoint rectangles of PEs, each with a root."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wsesim import EAST, NORTH, RAMP, SOUTH, WEST, Layout
from wsesim.frontends.python.dsl.arguments import refusal
from wsesim.lib.rules import checked_layout


def zeros_last(values: np.ndarray) -> np.ndarray:
    """Each PE's values along the last axis, in their order but for the zeros."""
    return np.take_along_axis(values, np.argsort(values == 0, axis=-1, kind="stable"), axis=-1)


def in_turn(sides: np.ndarray, order: Sequence[Any]) -> list[np.ndarray]:
    """The first, second, third and fourth of each PE's sides in this order; zero where it has fewer."""
    return list(np.moveaxis(zeros_last(sides[..., np.newaxis] & np.array(order)), -1, 0))


class Groups:
    """Each PE's place in its group, as arrays over the layout. A PE that is no member is a group of one.

    The way to the root goes along a PE's row to the root's column, and then along that column.
    A `root` of None is the middle PE, from which all others are nearest.
    """

    def __init__(self, layout: Layout, labels: ArrayLike, where: ArrayLike, root: ArrayLike | None) -> None:
        self.layout = checked_layout(layout)
        self.member = layout.spread(where, "where") != 0
        self._labels = layout.spread(labels, "groups")
        names, self._numbers = np.unique(self._labels[self.member], return_inverse=True)
        self._count = len(names)
        self.numbers = np.full(layout.x.shape, -1)
        """Of each PE's group, from 0."""
        self.numbers[self.member] = self._numbers

        (west, east), (north, south) = self._range(layout.x), self._range(layout.y)
        self.x, self.y = layout.x - west, layout.y - north
        self.width, self.height = east - west + 1, south - north + 1
        self.rank, self.size = self.y * self.width + self.x, self.width * self.height
        has_holes = self.size[self.member] != np.bincount(self._numbers)[self._numbers]
        self._refuse(has_holes, "is no rectangle", "give each rectangle of PEs its own number in `groups`")
        self.sides = (
            (self.x > 0) * WEST
            | (self.x < self.width - 1) * EAST
            | (self.y > 0) * NORTH
            | (self.y < self.height - 1) * SOUTH
        )
        """The sides on which the group goes on."""

        if root is None:
            root_y, root_x = self.height // 2, self.width // 2
        else:
            root_y, root_x = np.divmod(self._rank_of(layout.spread(root, "root")), self.width)
        dx, dy = self.dx, self.dy = self.x - root_x, self.y - root_y
        self.inward = np.select([dx > 0, dx < 0, dy > 0, dy < 0], [WEST, EAST, NORTH, SOUTH], RAMP)
        """The side that leads to the root, and on the root its ramp."""
        self.outward = np.where(dx == 0, self.sides, self.sides & (WEST | EAST)) & ~self.inward
        """The sides whose way to the root leads through this PE."""
        self.is_root = self.inward == RAMP

    def _range(self, values: np.ndarray) -> list[np.ndarray]:
        """For each PE, the least and the greatest value in its group."""
        bounds = []
        for extreme in (np.minimum, np.maximum):
            spread, by_group = values.astype(np.int64), np.zeros(self._count, np.int64)
            by_group[self._numbers] = own = spread[self.member]
            extreme.at(by_group, self._numbers, own)
            spread[self.member] = by_group[self._numbers]
            bounds.append(spread)
        return bounds

    def _rank_of(self, root: np.ndarray) -> np.ndarray:
        is_outside = (root < -self.size) | (root >= self.size)
        fix = "count the group's PEs row by row from 0, or back from -1"
        self._refuse(is_outside[self.member], "has no PE with the rank of its root", fix)
        least, greatest = self._range(root.astype(np.int64) % self.size)
        differs = least != greatest
        self._refuse(differs[self.member], "has several roots", "give all its PEs the same `root`")
        return least

    def _refuse(self, wrong: np.ndarray, rule: str, fix: str) -> None:
        """`wrong` has a value for each member."""
        if wrong.any():
            y, x = np.argwhere(self.member)[wrong.argmax()]
            raise refusal(f"group {self._labels[y, x]}, which holds PE ({x}, {y}), {rule}", fix)
