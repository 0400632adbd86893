"""What the two ways of giving commands have in common. direct.py and queued.py have one each."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from wsesim.errors import CallError
from wsesim.host.commands.kinds import Command, Handle, Streaming
from wsesim.host.commands.timeline import Load, Timeline, Trip
from wsesim.host.copies.arguments import MemcpyDataType, MemcpyOrder
from wsesim.host.copies.regions import Region
from wsesim.host.copies.streams import Stream
from wsesim.host.symbols import Arguments
from wsesim.host.windows import Window
from wsesim.image.contents import Image

if TYPE_CHECKING:
    from wsesim.host.simulation.base import Simulation


class Dispatcher(ABC):
    """Takes a `Runtime`'s commands, whose arguments have been checked, to its simulation.

    A command returns as soon as it may. Host code that blocks then calls `wait` with its handle.
    """

    def __init__(self, image: Image, simulation: Simulation) -> None:
        self.image, self.simulation, self.timeline = image, simulation, Timeline(image, simulation)
        self.ended: str | None = None  # why it takes no more launches
        self.is_paused = False
        self._is_running = False  # so that a command comes from a callback

    @abstractmethod
    def region(self, name: str, pes: Window) -> Region:
        """What a symbol's name stands for, once the earlier commands for these PEs have had their turn."""

    @abstractmethod
    def copy_in(
        self, name: str, pes: Window, values: np.ndarray, load: Load, data_type: MemcpyDataType | None
    ) -> Handle: ...

    @abstractmethod
    def copy_out(
        self, name: str, dest: np.ndarray, load: Load, data_type: MemcpyDataType | None, order: MemcpyOrder
    ) -> Handle: ...

    @abstractmethod
    def launch(self, name: str, arguments: Arguments) -> Handle: ...

    @abstractmethod
    def start(self, name: str, arguments: Arguments) -> Handle:
        """Pause before the launch's first cycle."""

    @abstractmethod
    def run_to_cycle(self, cycle: int) -> None: ...

    @abstractmethod
    def finish(self) -> None:
        """Run a paused launch to its end."""

    @abstractmethod
    def _post(self, commands: tuple[Streaming, ...], load: Load | None) -> Trip | None: ...

    @abstractmethod
    def _wait_for(self, command: Command) -> None: ...

    @abstractmethod
    def _wait_for_all(self) -> None: ...

    @abstractmethod
    def _poll(self, handle: Handle) -> None:
        """Let its commands go as far as they can."""

    @abstractmethod
    def _drain(self) -> None:
        """Run the streams that only start when the host code next launches or waits."""

    @property
    def _is_at_rest(self) -> bool:
        """Whether nothing moves on the mesh between two commands."""
        return True

    def _can_go_on_after(self, error: BaseException, was_paused: bool) -> bool:
        return False

    def stream(self, streams: list[Stream], load: Load | None = None) -> Handle:
        """The parts of one copy. Without a `load` it goes to a port, and keeps no order with commands."""
        self.check_can_run("stream")
        commands = tuple(Streaming(self.image, stream, is_ordered=load is not None) for stream in streams)
        return Handle(commands, self._post(commands, load))

    def wait_for_rest(self) -> None:
        """For a program without launches, in which nothing else says that the PEs are done."""
        with self._running():
            self._wait_for_all()

    def take_time(self, load: Load) -> Handle:
        """For a copy that has been carried out at once."""
        return Handle(_trip=self._begin(load))

    def run_to_state(self, state: str, chosen: np.ndarray) -> list[tuple[int, int]]:
        with self._running():
            pes = self.simulation.run_to_state(state, chosen)
        self.is_paused = bool(pes)
        self._drain()
        return pes

    def wait(self, handle: Handle) -> None:
        for command in handle._commands:
            if not command.is_done:
                self.check_can_run("wait")
                with self._running():
                    self._wait_for(command)
        self._await_answer(handle._trip)

    def is_done(self, handle: Handle) -> bool:
        self._poll(handle)
        if is_done := all(command.is_done for command in handle._commands):
            self._await_answer(handle._trip)
        return is_done

    def stop(self) -> None:
        if self.ended:
            return
        with self._running():
            self._wait_for_all()
        if self._is_at_rest:
            self.timeline.finish()
        self.ended = "the runtime has been stopped"
        self.simulation.stop()

    def check_can_run(self, what: str) -> None:
        if self.ended:
            raise CallError(f"cannot {what}: {self.ended}", "make a new Runtime")
        if self.is_paused:
            raise CallError(f"cannot {what}: another launch is paused", "call runtime.finish() first")

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Around all that may simulate."""
        was_paused, self.is_paused = self.is_paused, False
        was_running, self._is_running = self._is_running, True
        try:
            yield
        except BaseException as error:  # also Ctrl-C, and whatever `progress` raises
            if not self._can_go_on_after(error, was_paused):
                self.ended = "an earlier launch did not finish"
            if isinstance(error, KeyboardInterrupt):
                self.simulation.save()  # unless it has been cut short, or has saved already
            raise
        finally:
            self._is_running = was_running

    @property
    def _is_between_commands(self) -> bool:
        """At a pause, in a callback and after the end, a look at memory takes no time and runs nothing."""
        return not (self.is_paused or self.ended or self._is_running)

    def _send(self, load: Load | None = None) -> Trip | None:
        return self.timeline.send(load) if self._is_between_commands else None

    def _begin(self, load: Load | None = None) -> Trip | None:
        """Bring the clock to the start of a command that waits in no queue."""
        trip = self._send(load)
        if self.timeline.is_early(trip):
            self._drain()
        self.timeline.begin(trip, self._is_at_rest)
        return trip

    def _await_answer(self, trip: Trip | None) -> None:
        if trip and self._is_between_commands:
            self._drain()
            self.timeline.wait(trip, self._is_at_rest)
