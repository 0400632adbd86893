"""The time that the host's copies take. docs/timing.md, "The host", gives the model in words.

A copy is no traffic on the simulated mesh. Its length comes from a formula, and a mesh at rest skips it.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from wsesim.host.windows import Window
from wsesim.image.contents import Image
from wsesim.machine.system import Axis, axes

if TYPE_CHECKING:
    from wsesim.host.simulation.base import Simulation


@dataclass(frozen=True)
class Load:
    """The words of a copy: `count` for the PE in each of these rows and columns."""

    pes: Window  # its slices may have a step
    count: int
    is_inbound: bool
    is_stream: bool = False


def copy_cycles(image: Image, load: Load) -> int:
    """The words pass through a pipeline, whose slowest stage sets the time."""
    machine, count = image.machine, int(load.count)
    across, down = axes(machine, image.width, image.height)
    rows, columns = np.arange(image.height)[load.pes[0]], np.arange(image.width)[load.pes[1]]
    busiest_band = _rows_of_the_busiest_channel(down, rows, machine["host.channels"])
    stages = [
        machine["host.copy_cycles"],
        machine["host.link_word_cycles"] * (len(columns) * count) * len(rows),
    ]
    for east_edge in np.unique(across.last[columns]):  # each wafer has its own rows and channels
        on_wafer = columns[across.last[columns] == east_edge]
        row_words = len(on_wafer) * count
        if load.is_inbound:
            a_word = machine["host.channel_in_cycles"]
        else:
            hops = east_edge - on_wafer.mean()
            a_word = machine["host.channel_out_cycles"] + machine["host.out_hop_cycles"] * hops
        stages += [machine["host.row_word_cycles"] * row_words, a_word * (row_words * busiest_band)]
    if not load.is_inbound:
        stages.append(machine["host.pe_out_cycles"] * count)
    return ceil(max(stages))


def _rows_of_the_busiest_channel(down: Axis, rows: np.ndarray, channels: int) -> int:
    first, last = down.first[rows], down.last[rows]
    band = (rows - first) * channels // (last + 1 - first)
    return int(np.bincount(first * channels + band).max())


@dataclass
class Trip:
    """The times of one command."""

    sent: int
    load: Load | None  # a launch has none
    start: int | None = None
    answer: int = 0  # when host code that waits for it can go on


class Timeline:
    """It knows only the commands and the simulation's clock, so checkpoints and caches need not keep it."""

    def __init__(self, image: Image, simulation: Simulation) -> None:
        self._image, self._simulation = image, simulation
        self.is_on: bool = image.machine["host.timed_copies"]
        self.skipped = 0  # cycles in which the mesh rested and waited for the host
        self._host = 0  # the cycle that the host code has come to
        self._copied = 0  # the end of the last copy to or from memory
        self._streamed = {True: 0, False: 0}  # and of the last stream, inbound and outbound

    def send(self, load: Load | None = None) -> Trip | None:
        return Trip(self._host, load) if self.is_on else None

    def is_early(self, trip: Trip | None) -> bool:
        """Whether the command is still on its way, or behind a copy."""
        return trip is not None and self._due(trip) > self._simulation.cycles

    def begin(self, trip: Trip | None, is_at_rest: bool = True) -> None:
        """Call this just before PEs get the command."""
        if trip is None:
            return
        due = self._due(trip)
        if is_at_rest or due <= self._simulation.cycles:
            self._await_host(due)
        if trip.start is None:
            trip.start = max(due, self._simulation.cycles)
            if trip.load:
                transaction_end = trip.start + self._image.machine["host.transaction_cycles"]
                trip.answer = max(self._carry(trip.load, trip.start), transaction_end)

    def end(self, trip: Trip | None) -> None:
        """Call this once all PEs are through with the command."""
        if trip and not trip.load and (cycles := self._image.machine["host.launch_wait_cycles"]):
            trip.answer = self._simulation.cycles + cycles

    def wait(self, trip: Trip | None, is_at_rest: bool = True) -> None:
        """The host code has waited for a command, which is done."""
        if trip and trip.answer > self._host:
            if is_at_rest:  # a busy mesh has run on for a transaction already
                self._await_host(trip.answer)
            self._host = self._simulation.cycles

    def finish(self) -> None:
        """Let a mesh at rest wait for the copies that are under way."""
        if self.is_on:
            self._await_host(max(self._copied, *self._streamed.values()))

    def _due(self, trip: Trip) -> int:
        if trip.start is not None:
            return trip.start
        if trip.load and trip.load.is_stream:  # PEs may take one stream to make another
            return max(trip.sent, self._copied)
        return max(trip.sent, self._copied, *self._streamed.values())

    def _carry(self, load: Load, start: int) -> int:
        """Book the links, and return the cycle in which the last word is through."""
        cycles = copy_cycles(self._image, load)
        if not load.is_stream:
            self._copied = start + cycles
            return self._copied
        self._streamed[load.is_inbound] = max(start, self._streamed[load.is_inbound]) + cycles
        return self._streamed[load.is_inbound]

    def _await_host(self, cycle: int) -> None:
        self.skipped += max(cycle - self._simulation.cycles, 0)
        self._simulation.await_host(cycle)
