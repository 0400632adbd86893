"""The streams of an image that is not raw, whose other commands end within their calls.

They keep the SDK's order for as long as they can. Where that would stall, the next command goes ahead.
"""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

import numpy as np

from wsesim.errors import warn
from wsesim.host.commands.kinds import Command, Streaming
from wsesim.host.windows import overlap
from wsesim.image.contents import Image
from wsesim.image.isa import NONE, QUEUE_TASKS

if TYPE_CHECKING:
    from wsesim.host.simulation.base import Simulation


class StreamOrder:
    def __init__(self, image: Image, simulation: Simulation) -> None:
        self._image, self._simulation = image, simulation
        self._posted: deque[Streaming] = deque()
        self._under_way: list[Streaming] = []
        self._stalled: set[Streaming] = set()
        # Of those under way, so that a stream to other PEs need not be compared with each:
        self._covered = np.zeros(image.placement.shape, bool)  # their windows,
        self._inflow: Streaming | None = None  # and one that comes from the host

    def post(self, commands: tuple[Streaming, ...]) -> None:
        self._posted.extend(commands)

    def drain(self) -> None:
        """Let all streams go as far as they can."""
        while self._posted:
            self._await_turn(self._posted[0])
            self._start_next()
        self._run()

    def wait(self, command: Command) -> None:
        self.drain()
        if isinstance(command, Streaming) and not command.is_done:
            raise self._simulation.stall(command.stream)

    def wait_for_all(self) -> None:
        for command in [*self._under_way, *self._posted]:
            self.wait(command)

    def make_way(self, command: Command) -> None:
        """For a copy to or from memory."""
        self.drain()
        self._warn_of_stalls(command)

    def make_way_for_launch(self, launch: Command) -> None:
        """Data tasks may rely on what the launch sets up, so their streams start together with it."""
        if early := next(filter(self._feeds_a_task, self._posted), None):
            warn(
                f"the SDK would end this {early.what}, and run its data tasks, before the {launch.what}",
                "here both start at once; launch first, and let the launch release the host",
                early.source,
            )
            while self._posted:
                self._start_next()
        else:
            self.make_way(launch)

    def _await_turn(self, command: Streaming) -> None:
        if self._covered[command.window].any() or (self._inflow and command.awaits_all_of(self._inflow)):
            self._run()
            if not self._on_its_color(command):
                self._warn_of_stalls(command)

    def _start_next(self) -> None:
        command = self._posted.popleft()
        for earlier in self._on_its_color(command):
            self._run()
            if not earlier.is_done:
                raise self._simulation.stall(earlier.stream)
        command.working = command.serve(self._simulation, command.waiting)
        command.waiting = ~command.working
        self._note_under_way(command)

    def _on_its_color(self, command: Streaming) -> list[Streaming]:
        """Those under way that have its color on some of its PEs."""
        candidates = self._under_way if self._covered[command.window].any() else []
        return [each for each in candidates if each.stream.meets(command.stream)]

    def _note_under_way(self, command: Streaming) -> None:
        self._under_way.append(command)
        self._covered[command.window] = True
        if command.is_inflow:
            self._inflow = command

    def _run(self) -> None:
        if not self._under_way:
            return
        self._simulation.drain()
        commands, self._under_way, self._inflow = self._under_way, [], None
        self._covered[:] = False
        for command in commands:
            command.working = self._simulation.words_left(command.stream) > 0
            if command.is_done:
                self._stalled.discard(command)
                command.deliver()
            else:
                self._note_under_way(command)

    def _warn_of_stalls(self, later: Command) -> None:
        for earlier in self._under_way:
            if earlier not in self._stalled and self._holds_up(earlier, later):
                self._stalled.add(earlier)
                warn(
                    f"the SDK would stall here: it carries out the host's commands one after the other, "
                    f"and this {earlier.what} cannot end before the {later.what} at {later.source}",
                    "let the PEs take the whole stream first, into a FIFO or an array"
                    if earlier.is_inbound
                    else "ask for the stream after the commands that make the PEs send it",
                    earlier.source,
                )

    def _holds_up(self, earlier: Streaming, later: Command) -> bool:
        if not (later.awaits_all_of(earlier) or overlap(earlier.window, later.window)):
            return False
        held = np.zeros(self._image.placement.shape, bool)
        held[earlier.window] = earlier.holds(self._simulation, held)
        return bool((held if later.awaits_all_of(earlier) else held[later.window] & later.waiting).any())

    def _feeds_a_task(self, command: Streaming) -> bool:
        kernels = (self._image.kernels[number] for number in np.unique(self._image.placement[command.window]))
        return command.is_inbound and any(
            kernel.table["entries"][QUEUE_TASKS + queue] != NONE
            for kernel in kernels
            for queue, colors in kernel.input_colors.items()
            if (colors[command.window] == command.color).any()
        )
