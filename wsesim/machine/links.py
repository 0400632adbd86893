"""The delay and the rate of every link of a mesh. Only this file knows why some are slower than others."""

from __future__ import annotations

from copy import copy
from functools import cached_property

import numpy as np

from wsesim.machine.spec import Machine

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
        self._usual = np.array(tuple(machine[f"router.{name}"] for name in _USUAL), TIMING)
        self.usual_depth = max(machine["router.buffer_words"], int(_round_trip(self._usual)))
        west, east = self._along(width, machine["mesh.die_width"])
        north, south = self._along(height, machine["mesh.die_height"])
        lines = west, east, north[:, np.newaxis], south[:, np.newaxis]
        self.sides = [np.broadcast_to(line, (height, width)) for line in lines]

    def _along(self, pes: int, pes_of_a_die: int) -> tuple[np.ndarray, np.ndarray]:
        """The links of one row or column, backwards and forwards."""
        gaps = np.full(pes + 1, self._usual)  # gap n lies before PE n
        gaps["delay"][pes_of_a_die:pes:pes_of_a_die] += self._machine["router.die_crossing_cycles"]
        return gaps[:-1], gaps[1:]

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
        """The wavelets that each link holds of one color: one more for each cycle of a longer round trip."""
        longer = _round_trip(self.sides[side]) - _round_trip(self._usual)
        return self.usual_depth + np.maximum(longer, 0)

    @cached_property
    def launch_skew(self) -> np.ndarray:
        """How much later than PE (0, 0) a launch reaches each PE, by the first row and then a column."""
        _, east, _, south = self.sides
        across = self._skew(east[0], self._machine["host.skew_x_cycles"])
        return across + self._skew(south, self._machine["host.skew_y_cycles"])

    @cached_property
    def command_skew(self) -> np.ndarray:
        """The same with timed copies, where a command may come from the last row."""
        southward = self._skew(self.sides[-1], self._machine["host.skew_north_cycles"])
        return self.launch_skew + southward[-1] - southward

    def _skew(self, links: np.ndarray, cycles_a_hop: int) -> np.ndarray:
        """A launch meets the slow links of an axis only if it is skewed along it, and so travels that way."""
        extra = np.maximum(links["delay"] - self._usual["delay"], 0)
        hops = cycles_a_hop + extra * (cycles_a_hop > 0)
        return np.cumsum(hops, axis=0) - hops


def _round_trip(links: np.ndarray) -> np.ndarray:
    return links["delay"] + links["credit"]
