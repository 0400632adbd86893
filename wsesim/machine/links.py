"""The delay and the rate of every link of a mesh. Only this file knows why some are slower than others."""

from __future__ import annotations

from copy import copy
from functools import cached_property

import numpy as np

from wsesim.machine.defects import repairs
from wsesim.machine.spec import Machine
from wsesim.machine.system import Axis, axes

TIMING = np.dtype(
    [
        ("delay", np.int32),  # cycles from a wavelet's departure to its arrival
        ("credit", np.int32),  # cycles until the sender learns of room at the far end
        ("burst_words", np.int32),  # wavelets that it carries back to back,
        ("rest_cycles", np.int32),  # and the rest that follows
    ]
)
_USUAL = ("hop_cycles", "credit_cycles", "burst_words", "rest_cycles")  # the constants behind those fields


class LinkMap:
    """`sides` has the `TIMING` of the links that leave to the west, east, north and south.

    Each array is indexed by the sender's [y, x], and may hold any timing for any link. Where all rows or all
    columns are alike, it is a view of a single one. A link that would leave the mesh has the usual timing.
    """

    def __init__(self, machine: Machine, width: int, height: int) -> None:
        self._machine = machine
        self._columns, self._rows = axes(machine, width, height)
        self._usual = np.array(tuple(machine[f"router.{name}"] for name in _USUAL), TIMING)
        self.usual_depth = max(machine["router.buffer_words"], int(_round_trip(self._usual)))
        across = np.broadcast_to(self._gaps(self._columns), (height, width + 1))
        down = np.broadcast_to(self._gaps(self._rows)[:, np.newaxis], (height + 1, width))
        if machine["defects.percent"]:
            self._add_detours(across := across.copy(), down := down.copy())
        self.sides = [across[:, :-1], across[:, 1:], down[:-1], down[1:]]

    def _gaps(self, axis: Axis) -> np.ndarray:
        """The links of one row or column, which are alike both ways. Gap n lies before PE n."""
        gaps = np.full(len(axis.places) + 1, self._usual)
        inner, seam = gaps[1:-1], self._usual.copy()
        inner["delay"][axis.on_die[1:] == 0] += self._machine["router.die_crossing_cycles"]
        for field in ("delay", "credit"):
            seam[field] += self._machine["seam.crossing_cycles"]
        seam["burst_words"], seam["rest_cycles"] = 1, self._machine["seam.word_cycles"] - 1
        inner[axis.on_wafer[1:] == 0] = seam
        return gaps

    def _add_detours(self, across: np.ndarray, down: np.ndarray) -> None:
        """A link skips the defective cores of its column, or climbs to a neighbour that has moved less."""
        skipped, moved = repairs(self._machine, self._columns, self._rows)
        cycles = self._machine["defects.detour_cycles"]
        across["delay"][:, 1:-1] += cycles * abs(np.diff(moved)) * (self._columns.on_wafer[1:] > 0)
        down["delay"][1:-1] += cycles * skipped[1:] * (self._rows.on_wafer[1:, np.newaxis] > 0)

    def of_rows(self, rows: slice) -> LinkMap:
        """Only its `sides`, and what follows from them, are those of the rows."""
        part = copy(self)
        part.sides = [side[rows] for side in self.sides]
        return part

    def least(self, field: str) -> int:
        return min(int(side[field].min()) for side in self.sides)

    def most(self, field: str) -> int:
        return max(int(side[field].max()) for side in self.sides)

    def depths(self, side: int) -> np.ndarray:
        """The wavelets that each link holds of one color: more if its round trip is longer than usual."""
        longer = np.maximum(_round_trip(self.sides[side]) - _round_trip(self._usual), 0)
        spacing = self.spacings(side)
        return self.usual_depth + (longer + spacing - 1) // spacing

    def spacings(self, side: int) -> np.ndarray:
        """The cycles that a wavelet takes of a link that rests longer than usual after each, or else 1."""
        links = self.sides[side]
        is_slow = (links["burst_words"] == 1) & (links["rest_cycles"] > self._usual["rest_cycles"])
        return 1 + links["rest_cycles"] * is_slow

    def is_seam(self, x: int, y: int, side: int) -> bool:
        """Whether the link that leaves a PE by a side leads to another wafer."""
        axis, after = self._gap_at(x, y, side)
        return bool(axis.on_wafer[after] == 0)

    def causes_of_delay(self, x: int, y: int, side: int, delay: int) -> dict[str, int]:
        """That link's delay, by the constants that it comes from."""
        (axis, after), hop = self._gap_at(x, y, side), min(delay, self._machine["router.hop_cycles"])
        if axis.on_wafer[after] == 0:
            return {"router.hop_cycles": hop, "seam.crossing_cycles": delay - hop}
        crossing = 0 if axis.on_die[after] else min(delay - hop, self._machine["router.die_crossing_cycles"])
        detour = delay - hop - crossing
        return {
            "router.hop_cycles": hop,
            "router.die_crossing_cycles": crossing,
            "defects.detour_cycles": detour,
        }

    def _gap_at(self, x: int, y: int, side: int) -> tuple[Axis, int]:
        return (self._columns, x + side % 2) if side < 2 else (self._rows, y + side % 2)

    @cached_property
    def launch_skew(self) -> np.ndarray:
        """How much later than a wafer's first PE a launch reaches each: by the first row, then a column."""
        _, east, _, south = (side["delay"] for side in self.sides)
        across = self._skew(east[self._rows.first].T, self._columns, self._machine["host.skew_x_cycles"])
        return across.T + self._skew(south, self._rows, self._machine["host.skew_y_cycles"])

    @cached_property
    def command_skew(self) -> np.ndarray:
        """The same with timed copies, where a command may come from a wafer's last row."""
        southward = self._skew(self.sides[-1]["delay"], self._rows, self._machine["host.skew_north_cycles"])
        return self.launch_skew + southward[self._rows.last] - southward

    def _skew(self, delays: np.ndarray, axis: Axis, cycles_a_hop: int) -> np.ndarray:
        """A launch meets the slow links of an axis only if it is skewed along it, and so travels that way.

        It crosses no seam, since the host is connected to each wafer.
        """
        extra = np.maximum(delays - self._usual["delay"], 0)
        hops = cycles_a_hop + extra * (cycles_a_hop > 0)
        skew = np.cumsum(hops, axis=0) - hops
        return skew - skew[axis.first]


def _round_trip(links: np.ndarray) -> np.ndarray:
    return links["delay"] + links["credit"]
