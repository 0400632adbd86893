"""Fixed routes on which each PE of a group sends to a parent, and so in the end to the root.

A parent hears all its children on one color, one after another, so one input queue is enough. Each
child follows its words with a control wavelet, and those turn the switches:

- Children on one side share a line of routers, and go nearest first. ADVANCE turns a child's own
  switch from its ramp to those behind it.
- The last of them sends RESET and ADVANCE. The first makes the line ready for the next call. The router
  next to the parent pops it, so that the second turns the parent's switch to its next side.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Command,
    Kernel,
    Pop,
    Switch,
    input_queue,
    output_queue,
    pe,
    var,
)
from wsesim.lib.groups import Groups, in_turn

Shape = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""For the distances 0, 1, 2, ... along a line: each PE's parent, and the lane on which it hears children.

A parent's first child is its neighbour. Two parents on one lane must not need the same router.
"""


def chain(distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return distance - 1, distance % 2


def binomial(distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lowest_bit = distance & -distance
    lanes = np.bitwise_count(lowest_bit - 1).astype(np.int64)
    lanes[0] = int(distance[-1]).bit_length()
    return distance - lowest_bit, lanes


def two_phase(distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A chain in each stretch of about sqrt(PEs), and a chain of the stretches' first PEs."""
    stretch = math.isqrt(len(distance))
    leads = distance % stretch == 0
    parents = distance - np.where(leads, stretch, 1)
    lanes = np.where(leads, 2 + distance // stretch % 2, distance % 2)
    return parents, lanes


class Tree(Kernel):
    """A tree of one shape along the rows, and then along the root's column. Parents take sides in `order`.

    The root's output queue and the leaves' input queues are idle, and get the channel `spare`, if any.
    """

    def __init__(
        self,
        groups: Groups,
        shape: Shape,
        order: Sequence[Any],
        queue: int,
        packed: bool = False,
        spare: int | None = None,
    ) -> None:
        layout, dx, dy = groups.layout, abs(groups.dx), abs(groups.dy)
        (x_parents, x_lanes), (y_parents, y_lanes) = (shape(np.arange(d.max() + 1)) for d in (dx, dy))
        count = int(max(x_lanes.max(), y_lanes.max())) + 1
        first = layout.channel(count)
        # Each row's lanes are rotated, so that its first PE hears the row and the column on one color.
        turn = y_lanes[dy] - x_lanes[0]
        hears = first + (x_lanes[dx] + turn) % count
        along_row = (x_lanes[x_parents[dx]] + turn) % count
        speaks = first + np.where(dx > 0, along_row, y_lanes[y_parents[dy]])

        is_last = np.zeros(dx.shape, bool)
        # The group's PEs that lie beyond this one, seen from the root.
        behind_x = np.where(groups.dx > 0, groups.width - 1 - groups.x, groups.x)
        behind_y = np.where(groups.dy > 0, groups.height - 1 - groups.y, groups.y)
        for lane in range(count):
            color = first + (lane + turn) % count
            is_last |= _route_lane(groups, color, x_parents, x_lanes == lane, dx, behind_x)
            is_last |= _route_lane(groups, first + lane, y_parents, y_lanes == lane, dy * (dx == 0), behind_y)

        parent_x = layout.x - np.sign(groups.dx) * (dx - x_parents[dx])
        parent_y = layout.y - np.sign(groups.dy) * (dy - y_parents[dy]) * (dx == 0)
        parents = (parent_y * layout.width + parent_x)[~groups.is_root]
        self.children = np.bincount(parents, minlength=dx.size).reshape(dx.shape)
        # A leaf of the column hears only its row, though the column goes on behind it.
        sides = np.where(np.isin(dy, y_parents[1:]), groups.outward, groups.outward & (WEST | EAST))
        side, *others = in_turn(sides, order)
        switches = [Switch(rx=other) for other in others]
        layout.route(hears, side, RAMP, where=self.children > 0, switches=switches, ring=True)

        # Without a spare channel, an idle queue takes a color that its PE has anyway.
        idle = spare or np.where(groups.is_root, hears, speaks)
        self.inbox = input_queue(queue, np.where(self.children > 0, hears, idle), packed=packed)
        self.outbox = output_queue(queue, np.where(groups.is_root, idle, speaks), packed=packed)
        self.is_root, self.is_last = var(bool, groups.is_root), var(bool, is_last)

    def close(self, then: Any) -> None:
        """Follows a child's words."""
        if self.is_last:
            pe.start(self.outbox, pe.control(Command.RESET, Command.ADVANCE), then=then)
        else:
            pe.start(self.outbox, pe.control(Command.ADVANCE, Command.NOP), then=then)


def _route_lane(
    groups: Groups,
    color: Any,
    parents: np.ndarray,
    listens: np.ndarray,
    distance: np.ndarray,
    behind: np.ndarray,
) -> np.ndarray:
    """Route one lane along one axis, for the PEs at a `distance` above 0. Returns the last children."""
    speaks = listens[parents] & (np.arange(len(parents)) > 0)
    if not speaks.any():
        return np.zeros(distance.shape, bool)
    senders = np.flatnonzero(speaks)
    # The next sender further from the root, and whether its words pass this router on their way.
    following = senders[np.searchsorted(senders, distance, side="right").clip(max=len(senders) - 1)]
    is_in_group = following <= distance + behind
    passes = is_in_group & (parents[following] < distance) & (distance < following)
    sends = speaks[distance]
    inward = groups.inward
    back = np.select([inward == WEST, inward == EAST, inward == NORTH], [EAST, WEST, SOUTH], NORTH)
    groups.layout.route(
        color,
        np.where(sends, RAMP, back),
        inward,
        where=sends | passes,
        switches=[Switch(rx=back * (sends & passes))],
        pop=np.where(parents[distance] == distance - 1, sends * Pop.ALWAYS, Pop.NEVER),
    )
    return sends & ~passes
