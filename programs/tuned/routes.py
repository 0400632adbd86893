"""The routes, which never change: lines for the halos, and links from each level to the next."""

from itertools import pairwise
from typing import Any

import numpy as np

from tuned.places import Line
from wsesim import EAST, NORTH, RAMP, SOUTH, WEST, Layout, Switch

SIDES = (WEST, EAST, SOUTH, NORTH)  # in the order in which the stencil adds; side ^ 1 is the opposite one
TOWARDS = ((0, 1), (3, 2))  # along x and along y, the sides towards lower and towards higher places


def halo_color(side: int, sender: Any) -> Any:
    """Of the words that the PE at the place `sender` sends to this side."""
    return 2 * side + sender % 2


def route_halos(layout: Layout, lines: list[Line]) -> None:
    """Level 0 and the coarse levels share eight colors. Where their routes differ, a switch holds both."""
    for side in range(4):
        for parity in (0, 1):
            fine, coarse = np.zeros((2, 2, layout.height, layout.width), np.int16)  # each is rx and tx
            for line in lines:
                routes = _along(line.cells, side, parity, layout.width)
                (coarse if line.level else fine)[:, line.cells] = routes[:, np.newaxis]
            if side not in TOWARDS[0]:
                fine, coarse = fine.transpose(0, 2, 1), coarse.transpose(0, 2, 1)
            rx, tx = np.where(fine, fine, coarse)
            other = coarse * (coarse != (rx, tx)).any(axis=0)
            switches = [Switch(rx=other[0], tx=other[1])]
            layout.route(halo_color(side, parity), rx, tx, where=rx, switches=switches, ring=True)


def _along(cells: np.ndarray, side: int, parity: int, length: int) -> np.ndarray:
    """rx and tx at each place of a row or a column, for the senders of one parity."""
    rx, tx = routes = np.zeros((2, length), np.int16)
    for low, high in pairwise(cells):
        sender, receiver = (low, high) if SIDES[side] in (EAST, SOUTH) else (high, low)
        if sender % 2 == parity:
            rx[low : high + 1], tx[low : high + 1] = SIDES[side ^ 1], SIDES[side]
            rx[sender] = tx[receiver] = RAMP
    return routes


def route_links(layout: Layout, children: Line, parents: Line) -> np.ndarray:
    """Join each window's head to its parent, along the head's row and then the parent's column.

    Returns the channel to the parent on both ends and on the rest of the window. The next one leads back.
    """
    channels = np.zeros(layout.x.shape, np.int32)
    # A parent lies within its window, so links never meet, unless the parents are gathered.
    bundles = np.arange(len(parents.cells)).reshape((-1, 1) if parents.is_gathered else (1, -1))
    windows = children.cells.reshape(-1, 2)
    for rows in bundles:
        for columns in bundles:
            channel = layout.channel(2)
            heads = children.heads[columns], children.heads[rows]
            ends = parents.cells[columns], parents.cells[rows]
            onward, back = _ways(layout, heads, ends)
            layout.route(channel, back, onward, where=onward)
            layout.route(channel + 1, onward, back, where=onward)
            channels[np.ix_(windows[rows].ravel(), windows[columns].ravel())] = channel
            channels[np.ix_(ends[1], ends[0])] = channel
    return channels


def _ways(layout: Layout, heads: Any, ends: Any) -> tuple[np.ndarray, np.ndarray]:
    """At each router of the links, the side towards the parent and the side towards the head."""
    onward, back = np.zeros((2, layout.height, layout.width), np.int16)
    for sides, starts, stops in ((onward, heads, ends), (back, ends, heads)):
        sides[heads[1]] |= _heading(starts[0], stops[0], 0, layout.width)
        sides[:, ends[0]] |= _heading(starts[1], stops[1], 1, layout.height)[:, np.newaxis]
        sides[np.ix_(stops[1], stops[0])] = RAMP
    return onward, back


def _heading(starts: np.ndarray, stops: np.ndarray, axis: int, length: int) -> np.ndarray:
    sides = np.zeros(length, np.int16)
    lower, higher = (SIDES[side] for side in TOWARDS[axis])
    for start, stop in zip(starts, stops, strict=True):
        sides[start:stop], sides[stop + 1 : start + 1] = higher, lower
    return sides
