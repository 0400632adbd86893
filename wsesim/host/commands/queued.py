"""The host of a raw image, such as a CSL program's. All its commands wait in a queue."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from wsesim.errors import CallError, Source
from wsesim.host.commands.dispatcher import Dispatcher
from wsesim.host.commands.kinds import Command, Copy, Handle, Launch, Streaming
from wsesim.host.commands.queue import CommandQueue
from wsesim.host.commands.timeline import Load, Trip
from wsesim.host.copies.arguments import MemcpyDataType, MemcpyOrder, check_width, fill, holds_bits
from wsesim.host.copies.pointers import Pointee, check_holders, follow
from wsesim.host.copies.regions import Region
from wsesim.host.copies.sdk_rules import warn_if_converted
from wsesim.host.symbols import Arguments
from wsesim.host.windows import Window, shape_of
from wsesim.image.contents import Image

if TYPE_CHECKING:
    from wsesim.host.simulation.base import Simulation


class QueuedDispatcher(Dispatcher):
    """A copy follows each PE's exported pointer when its turn comes."""

    def __init__(self, image: Image, simulation: Simulation) -> None:
        super().__init__(image, simulation)
        self._queue = CommandQueue(image, simulation, self.timeline)
        self.first_tasks = Handle((self._queue.start,))  # those that are activated when the image is loaded

    def region(self, name: str, pes: Window) -> Region:
        check_holders(self.image, name, pes)
        self.wait(self._submit(Command(f"copy of '{name}'", pes), None))
        return follow(self.image, name, pes, np.ones(shape_of(pes), bool), self.simulation.read)

    def copy_in(
        self, name: str, pes: Window, values: np.ndarray, load: Load, data_type: MemcpyDataType | None
    ) -> Handle:
        check_holders(self.image, name, pes)
        values = values.copy()  # the host code may change its own before the copy's turn

        def move(chosen: np.ndarray, source: Source) -> None:
            region = self._pointee(name, pes, chosen, values, load, data_type, source)
            elements = (
                values.astype(region.dtype) if holds_bits(values, data_type) else region.elements(values)
            )
            self.simulation.write(region, elements)

        return self._submit(Copy(f"copy to '{name}'", pes, move), self._send(load))

    def copy_out(
        self, name: str, dest: np.ndarray, load: Load, data_type: MemcpyDataType | None, order: MemcpyOrder
    ) -> Handle:
        check_holders(self.image, name, load.pes)
        gathered = np.zeros((*shape_of(load.pes), load.count), dest.dtype)

        def move(chosen: np.ndarray, source: Source) -> None:
            region = self._pointee(name, load.pes, chosen, dest, load, data_type, source)
            values = region.numbers(self.simulation.read(region, load.count))
            fill(part := np.empty_like(gathered), values, MemcpyOrder.ROW_MAJOR, f"'{name}'")
            gathered[chosen] = part[chosen]

        def deliver() -> None:
            fill(dest, gathered, order, f"'{name}'")

        return self._submit(Copy(f"copy from '{name}'", load.pes, move, deliver), self._send(load))

    def launch(self, name: str, arguments: Arguments) -> Handle:
        return self._submit(Launch(self.image, name, arguments), self._send())

    def start(self, name: str, arguments: Arguments) -> Handle:
        self.finish()
        trip = self._begin()
        self._queue.add_started(Launch(self.image, name, arguments))
        self.simulation.start(name, arguments)
        self.is_paused = True
        return Handle(_trip=trip)

    def run_to_cycle(self, cycle: int) -> None:
        with self._running():
            self.is_paused = self.simulation.run_to_cycle(cycle)
            if not self.is_paused:
                self._queue.wait_for_all()

    def finish(self) -> None:
        with self._running():
            self._queue.wait_for_all()

    def wait_for_rest(self) -> None:
        with self._running():
            self._queue.wait_for_rest()

    def _pointee(
        self,
        name: str,
        pes: Window,
        chosen: np.ndarray,
        host: np.ndarray,
        load: Load,
        data_type: MemcpyDataType | None,
        source: Source,
    ) -> Pointee:
        bits = np.dtype(f"u{data_type.value}") if data_type and holds_bits(host, data_type) else None
        region = follow(self.image, name, pes, chosen, self.simulation.read, bits)
        check_width(region, data_type)
        if data_type:
            warn_if_converted(host, region.dtype, load.is_inbound, source)
        region.check_room(load.count, source)
        return region

    def _submit(self, command: Command, trip: Trip | None) -> Handle:
        if self.is_paused or self.ended or self._queue.is_running:  # memory can still be read and written
            command.waiting &= ~command.serve(self.simulation, command.waiting)
            command.deliver()
            return Handle((command,))
        command.trip = trip
        with self._running():
            self._queue.add(command)
        return Handle((command,), trip)

    def _post(self, commands: tuple[Streaming, ...], load: Load | None) -> Trip | None:
        trip = self._send(load) if load else None
        for command in commands:
            self._submit(command, trip)
        return trip

    def _wait_for(self, command: Command) -> None:
        self._queue.wait(command)

    def _wait_for_all(self) -> None:
        self._queue.wait_for_all()

    def _poll(self, handle: Handle) -> None:
        for command in handle._commands:
            if not (command.is_done or self.ended or self.is_paused):
                with self._running():
                    self._queue.poll(command)

    def _drain(self) -> None:
        """Here streams wait in the queue, like any command."""

    @property
    def _is_at_rest(self) -> bool:
        return self._queue.is_at_rest

    def _can_go_on_after(self, error: BaseException, was_paused: bool) -> bool:
        """A copy that is refused between two rounds leaves the wafer whole."""
        return isinstance(error, CallError) and not (self._queue.is_running or was_paused)
