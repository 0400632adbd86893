"""The commands of a raw image. Each PE takes the commands that are meant for it, in their order."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from wsesim.errors import CallError, SimulationError
from wsesim.host.commands.kinds import Command, Launch, Streaming
from wsesim.host.commands.timeline import Timeline
from wsesim.host.windows import everywhere
from wsesim.image.contents import Image

if TYPE_CHECKING:
    from wsesim.host.simulation.base import Simulation

# The documented time of a host transaction. A wafer that does not come to rest runs on for half of it to
# all of it, between the end of a command and the next.
TRANSACTION_MICROSECONDS = 200


class CommandQueue:
    """It sees the wafer only through the simulation's commands, which a checkpoint can replay."""

    def __init__(self, image: Image, simulation: Simulation, timeline: Timeline) -> None:
        self._simulation, self._timeline, self._shape = simulation, timeline, image.placement.shape
        self._round_cycles = max(round(TRANSACTION_MICROSECONDS / 2 * image.machine["clock_mhz"]), 1)
        self.start = Command("start", everywhere(image))  # for the tasks that are activated at first
        self.start.mark_started()
        self._pending = [self.start]
        # Later commands are not even looked at while all their PEs are taken, so a long queue costs little.
        self._backlog: deque[Command] = deque()
        self._wanted = np.zeros(self._shape, np.int32)  # by so many commands of the backlog
        self.is_at_rest = self.is_running = False
        self._has_news = False  # a command has come, or gone to a PE, since the last round

    def add(self, command: Command) -> None:
        is_alone = not (self._pending or self._backlog)
        self._backlog.append(command)
        self._wanted[command.window] += command.waiting
        self._has_news = True
        while self._backlog and not command.is_ordered:  # it needs no free PE
            self._promote()
        if self.is_at_rest and is_alone:  # so that a mistake shows in its own call
            self._serve()

    def add_started(self, launch: Launch) -> None:
        launch.mark_started()
        self._pending.append(launch)
        self.is_at_rest = False

    def poll(self, command: Command, is_awaited: bool = False) -> bool:
        """Whether it is done, once the wafer has gone as far as it can, or has been busy for a round."""
        while not command.is_done:
            if not self.is_at_rest:
                self._run_round(is_awaited)
            was_busy = not self.is_at_rest
            self._serve()
            if was_busy or self.is_at_rest:
                break
        return command.is_done

    def wait(self, command: Command) -> None:
        while not self.poll(command, is_awaited=True):
            if self.is_at_rest:
                raise self._stall()

    def wait_for_all(self) -> None:
        for command in [*self._pending, *self._backlog]:
            self.wait(command)

    def wait_for_rest(self) -> None:
        self.wait_for_all()
        while not self.is_at_rest:
            self._run_round(is_awaited=True)

    def _serve(self) -> None:
        free, inflow = np.ones(self._shape, bool), None  # an unfinished stream from the host
        try:
            for command in self._in_turn(free):
                was_done = command.is_done
                chosen = command.waiting & (free[command.window] | (not command.is_ordered))
                if chosen.any() and not (inflow and command.awaits_all_of(inflow)):
                    self._give(command, chosen)
                if command.is_inflow and not command.is_done:
                    inflow = command
                if command.is_ordered:
                    free[command.window] &= ~(command.waiting | command.working)
                if command.is_done and not was_done:
                    self._end(command)
        finally:
            self._pending = [command for command in self._pending if not command.is_done]

    def _in_turn(self, free: np.ndarray) -> Iterator[Command]:
        """The caller takes each command's PEs out of `free` before it asks for the next."""
        yield from self._pending
        while self._backlog and (free[self._backlog[0].window].all() or self._wanted[free].any()):
            yield self._promote()

    def _promote(self) -> Command:
        command = self._backlog.popleft()
        self._wanted[command.window] -= command.waiting
        self._pending.append(command)
        return command

    def _give(self, command: Command, chosen: np.ndarray) -> None:
        if not self.is_at_rest and self._timeline.is_early(command.trip):
            self._has_news = True  # time alone will bring it, so the host is not stuck
            return
        self._timeline.begin(command.trip)
        try:
            chosen = command.serve(self._simulation, chosen)
        except CallError as error:
            command.waiting[:], error.source = False, error.source or command.source
            raise
        command.waiting &= ~chosen
        self._has_news |= bool(chosen.any())
        if command.takes_time and chosen.any():
            command.working |= chosen
            self.is_at_rest = False

    def _run_round(self, is_awaited: bool) -> None:
        is_stuck = is_awaited and not (self._has_news or any(each.ending.any() for each in self._pending))
        self.is_running, self._has_news = True, False
        self.is_at_rest, holds_host = self._simulation.run_round(self._round_cycles, is_stuck)
        self.is_running = False
        for command in (command for command in self._pending if command.working.any()):
            through = command.working & ~command.holds(self._simulation, holds_host)
            command.working &= ~(through & (command.ending | self.is_at_rest))
            command.ending = through
            if command.is_done:
                self._end(command)

    def _end(self, command: Command) -> None:
        self._timeline.end(command.trip)
        command.deliver()

    def _stall(self) -> SimulationError:
        first, *later = *self._pending, *self._backlog
        stream = first.stream if isinstance(first, Streaming) else None
        error = self._simulation.stall(stream)
        error.details.append(first.source.quote(f"the host's {first.what} is from "))
        if behind := next((command for command in later if command.waiting.any()), None):
            error.details.append(behind.source.quote(f"its {behind.what} waits behind that, from "))
            if stream or isinstance(behind, Streaming):
                error.details.append(
                    "a stream to the host starts only when those from the host have ended"
                    if behind.awaits_all_of(first)
                    else "a PE takes a command only when it is through with the one before"
                )
            if stream and first.working.any() and isinstance(behind, Streaming):
                error.fix = "a PE that passes a stream on must hold all of it: use a FIFO, or shorter streams"
        return error
