"""The kinds of command: copies, launches and streams."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wsesim.errors import Source
from wsesim.host.commands.timeline import Trip
from wsesim.host.copies.streams import Stream
from wsesim.host.symbols import Arguments
from wsesim.host.windows import Window, everywhere, shape_of
from wsesim.image.contents import Image

if TYPE_CHECKING:
    from wsesim.host.simulation.base import Simulation


class Command:
    """Its masks cover its window. This kind does nothing, so it ends when its PEs are free."""

    takes_time = False
    is_ordered = True
    is_inflow = False  # it is an ordered stream from the host
    trip: Trip | None = None  # if it is timed

    def __init__(self, what: str, window: Window) -> None:
        self.what, self.window, self.source = what, window, Source.of_caller()
        shape = shape_of(window)
        self.waiting = np.ones(shape, bool)  # the PEs that it has yet to reach,
        self.working = np.zeros(shape, bool)  # those that it keeps from the next command,
        self.ending = np.zeros(shape, bool)  # and those that were through with it at the last look

    @property
    def is_done(self) -> bool:
        return not (self.waiting.any() or self.working.any())

    def mark_started(self) -> None:
        """All its PEs have got it by another way than `serve`."""
        self.working, self.waiting = self.waiting, np.zeros_like(self.waiting)

    def serve(self, simulation: Simulation, chosen: np.ndarray) -> np.ndarray:
        """Give it to those of some free PEs that can take it, and return them."""
        return chosen

    def holds(self, simulation: Simulation, holds_host: np.ndarray) -> np.ndarray:
        """The PEs that are not through with it."""
        return np.zeros_like(self.working)

    def awaits_all_of(self, earlier: Command) -> bool:
        """Whether it waits for an earlier command even on other PEs than its own."""
        return False

    def deliver(self) -> None:
        """Called once it is done."""


class Copy(Command):
    def __init__(
        self,
        what: str,
        window: Window,
        move: Callable[[np.ndarray, Source], None],
        deliver: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(what, window)
        self._move, self._deliver = move, deliver

    def serve(self, simulation: Simulation, chosen: np.ndarray) -> np.ndarray:
        self._move(chosen, self.source)
        return chosen

    def deliver(self) -> None:
        self._deliver()


class Launch(Command):
    takes_time = True

    def __init__(self, image: Image, name: str, arguments: Arguments) -> None:
        super().__init__(f"launch of '{name}'", everywhere(image))
        self.waiting = np.isin(image.placement, list(arguments))
        self._name, self._arguments = name, arguments

    def serve(self, simulation: Simulation, chosen: np.ndarray) -> np.ndarray:
        simulation.send(self._name, self._arguments, chosen)
        return chosen

    def holds(self, simulation: Simulation, holds_host: np.ndarray) -> np.ndarray:
        return holds_host


class Streaming(Command):
    """One that is not ordered neither waits for other commands nor holds them up, but for its own color's."""

    takes_time = True

    def __init__(self, image: Image, stream: Stream, is_ordered: bool = True) -> None:
        self.color, self.is_inbound = image.streams[stream.number]
        way = "to" if self.is_inbound else "from"
        super().__init__(f"stream {way} the PEs on color {self.color}", stream.window)
        self.stream, self.is_ordered, self.is_inflow = stream, is_ordered, is_ordered and self.is_inbound
        self._buffered = image.machine["host.stream_buffer_words"] if self.is_inbound else 0

    def serve(self, simulation: Simulation, chosen: np.ndarray) -> np.ndarray:
        self._simulation = simulation
        return simulation.attach(self.stream, chosen)

    def holds(self, simulation: Simulation, holds_host: np.ndarray) -> np.ndarray:
        return simulation.words_left(self.stream) > self._buffered

    def awaits_all_of(self, earlier: Command) -> bool:
        """The SDK starts a stream to the host only when those from the host have ended."""
        return earlier.is_inflow and self.is_ordered and not self.is_inbound

    def deliver(self) -> None:
        self._simulation.collect(self.stream)
        self.stream.deliver()


@dataclass(frozen=True)
class Handle:
    """A copy or a launch. Unless the image is raw, only a streaming copy can outlast its call."""

    _commands: tuple[Command, ...] = ()
    _trip: Trip | None = None
