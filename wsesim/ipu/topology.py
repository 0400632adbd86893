"""The ways between IPUs: a ladder of IPU-Links in each rack, and rings of gateway links between racks."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from wsesim.machine import Machine


@dataclass(frozen=True)
class Hop:
    channel: int  # one direction of the links between two places
    bytes_a_cycle: float
    offset: int  # the cycles from the send until the message gets here


class Topology:
    """Node n is IPU n. Node `ipus + n` is that IPU's streaming memory."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._ipus = machine, machine["system.ipus"]
        self._rack = min(machine["system.rack_ipus"], self._ipus)
        self._racks, self._rungs = -(-self._ipus // self._rack), -(-self._rack // 2)
        self._channels: dict[tuple[str, int, int], int] = {}

    @cached_property
    def global_sync_cycles(self) -> int:
        hops = max(len(self.route(0, ipu)[0]) for ipu in range(self._ipus))
        return self._machine["sync.global_cycles"] + self._cycles(hops * self._machine["sync.hop_ns"])

    def node_of(self, tiles: np.ndarray) -> np.ndarray:
        """Past the last tile come the streaming memories, one for each IPU."""
        count = self._machine["chip.tiles"]
        return np.where(tiles < self._ipus * count, tiles // count, tiles - self._ipus * (count - 1))

    def tile_latency(self, senders: np.ndarray, receivers: np.ndarray) -> np.ndarray:
        """Between two tiles of one IPU."""
        machine = self._machine
        (column, row), (other_column, other_row) = self._place(senders), self._place(receivers)
        across = abs(column - other_column) * machine["exchange.column_cycles"]
        along = abs(row - other_row) * machine["exchange.row_cycles"]
        return machine["exchange.latency_cycles"] + across + along

    def _place(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The column and the row in their IPU's exchange."""
        columns, rest = np.divmod(tiles % self._machine["chip.tiles"], self._machine["chip.column_tiles"])
        return columns, rest // self._machine["chip.row_tiles"]

    def route(self, start: int, end: int) -> tuple[list[Hop], int]:
        """The channels from one node to another, and the cycles that a word takes over them all."""
        machine = self._machine
        if max(start, end) >= self._ipus:
            hop = self._hop(("memory", min(start, end), 0), "remote.mb_s", 0)
            return [hop], self._cycles(machine["remote.latency_ns"])
        hops, nanoseconds = [], 0
        for channel in self._channels_between(start, end):
            is_gateway = channel[0] == "gateway"
            rate = "gateway.mb_s" if is_gateway else f"links.{channel[0]}_mb_s"
            hops.append(self._hop(channel, rate, nanoseconds))
            nanoseconds += machine["gateway.hop_ns" if is_gateway else "links.hop_ns"]
        nanoseconds += max(machine["links.latency_ns"] - machine["links.hop_ns"], 0) if hops else 0
        return hops, self._cycles(nanoseconds)

    def _channels_between(self, start: int, end: int) -> list[tuple[str, int, int]]:
        """First to the rack, then along the rail, then across the rung."""
        (rack, place), (last_rack, last_place) = divmod(start, self._rack), divmod(end, self._rack)
        gateway = place - place % self._machine["system.machine_ipus"]
        racks = _line(rack, last_rack, self._racks, is_ring=True)
        gateways = [each * self._rack + gateway for each in racks]
        channels = [("gateway", a, b) for a, b in pairwise(gateways)]
        rail = last_rack * self._rack + place % 2
        rungs = _line(place // 2, last_place // 2, self._rungs, self._machine["system.torus"])
        channels += [("rail", rail + 2 * a, rail + 2 * b) for a, b in pairwise(rungs)]
        return channels + [("rung", rail + 2 * rungs[-1], end)] * (place % 2 != last_place % 2)

    def _hop(self, channel: tuple[str, int, int], rate: str, nanoseconds: int) -> Hop:
        number = self._channels.setdefault(channel, len(self._channels))
        return Hop(number, self._machine[rate] / self._machine["clock_mhz"], self._cycles(nanoseconds))

    def _cycles(self, nanoseconds: int) -> int:
        return math.ceil(nanoseconds * self._machine["clock_mhz"] / 1000)


def _line(start: int, end: int, count: int, is_ring: bool) -> list[int]:
    """The places on the shorter way."""
    distance = end - start
    if is_ring and 2 * abs(distance) > count:
        distance -= count if distance > 0 else -count
    return [(start + step * (1 if distance > 0 else -1)) % count for step in range(abs(distance) + 1)]
