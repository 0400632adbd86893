"""The host of an image that is not raw, such as the DSL's. Only its streams can outlast their calls."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from wsesim.errors import Source
from wsesim.host.commands.dispatcher import Dispatcher
from wsesim.host.commands.kinds import Command, Handle, Launch, Streaming
from wsesim.host.commands.stream_order import StreamOrder
from wsesim.host.commands.timeline import Load, Trip
from wsesim.host.copies.arguments import MemcpyDataType, MemcpyOrder, check_width, fill, from_bits, holds_bits
from wsesim.host.copies.regions import Region
from wsesim.host.copies.sdk_rules import warn_if_converted
from wsesim.host.symbols import Arguments
from wsesim.host.windows import Window
from wsesim.image.contents import Image

if TYPE_CHECKING:
    from wsesim.host.simulation.base import Simulation


class DirectDispatcher(Dispatcher):
    def __init__(self, image: Image, simulation: Simulation) -> None:
        super().__init__(image, simulation)
        self._streams = StreamOrder(image, simulation)

    def region(self, name: str, pes: Window) -> Region:
        if self._may_stream:
            with self._running():
                self._streams.make_way(Command(f"copy of '{name}'", pes))
        return Region(self.image, name, pes)

    def copy_in(
        self, name: str, pes: Window, values: np.ndarray, load: Load, data_type: MemcpyDataType | None
    ) -> Handle:
        region = self._copied_region(name, pes, load, data_type)
        if holds_bits(values, data_type):
            values = region.numbers(from_bits(values, region.dtype))
        elif data_type:
            warn_if_converted(values, region.dtype, True, Source.of_caller())
        self.simulation.write(region, region.elements(values))
        return self.take_time(load)

    def copy_out(
        self, name: str, dest: np.ndarray, load: Load, data_type: MemcpyDataType | None, order: MemcpyOrder
    ) -> Handle:
        region = self._copied_region(name, load.pes, load, data_type)
        elements = self.simulation.read(region, load.count)
        if holds_bits(dest, data_type):
            values = elements.view(f"u{region.dtype.itemsize}")
        else:
            values = region.numbers(elements)
            if data_type:
                warn_if_converted(dest, region.dtype, False, Source.of_caller())
        fill(dest, values, order, f"'{name}'")
        return self.take_time(load)

    def launch(self, name: str, arguments: Arguments) -> Handle:
        trip = self._begin_launch(name, arguments)
        with self._running():
            self.simulation.launch(name, arguments)
        self._drain()
        self.timeline.end(trip)
        return Handle(_trip=trip)

    def start(self, name: str, arguments: Arguments) -> Handle:
        trip = self._begin_launch(name, arguments)
        self.simulation.start(name, arguments)
        self.is_paused = True
        return Handle(_trip=trip)

    def run_to_cycle(self, cycle: int) -> None:
        with self._running():
            self.is_paused = self.simulation.run_to_cycle(cycle)
        self._drain()

    def finish(self) -> None:
        with self._running():
            self.simulation.finish()
        self._drain()

    def _copied_region(self, name: str, pes: Window, load: Load, data_type: MemcpyDataType | None) -> Region:
        region = self.region(name, pes)
        check_width(region, data_type)
        region.check_count(load.count)
        return region

    def _begin_launch(self, name: str, arguments: Arguments) -> Trip | None:
        trip = self._begin()
        if self.image.streams:
            with self._running():
                self._streams.make_way_for_launch(Launch(self.image, name, arguments))
        return trip

    def _post(self, commands: tuple[Streaming, ...], load: Load | None) -> Trip | None:
        trip = self._begin(load)
        self._streams.post(commands)
        return trip

    def _wait_for(self, command: Command) -> None:
        self._streams.wait(command)

    def _wait_for_all(self) -> None:
        self._streams.wait_for_all()

    def _poll(self, handle: Handle) -> None:
        self._drain()

    def _drain(self) -> None:
        if self._may_stream:
            with self._running():
                self._streams.drain()

    @property
    def _may_stream(self) -> bool:
        return bool(self.image.streams) and self._is_between_commands
