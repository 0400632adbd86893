"""Copies as commands. In a raw image they follow each PE's exported pointer when their turn comes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wsesim.errors import Source
from wsesim.host.commands.kinds import Copy
from wsesim.host.copies.arguments import MemcpyDataType, MemcpyOrder, elements_for, fill, holds_bits, of_width
from wsesim.host.copies.pointers import Pointee, Steps, follow
from wsesim.host.copies.sdk_rules import warn_if_converted
from wsesim.host.symbols import Window
from wsesim.image.contents import Image

if TYPE_CHECKING:
    from wsesim.host.simulation.base import Simulation


@dataclass(frozen=True)
class Target:
    """An exported name on a rectangle of PEs."""

    image: Image
    simulation: Simulation
    name: str
    pes: Window
    data_type: MemcpyDataType | None

    def copy_in(self, given: np.ndarray, steps: Steps = (1, 1)) -> Copy:
        values = given.copy()

        def move(chosen: np.ndarray, source: Source) -> None:
            if not self.image.is_raw:
                region = follow(self.image, self.name, self.pes, chosen, self.simulation.read)
                return self._write(region, elements_for(region, values, self.data_type), steps)
            region = self._pointee(chosen, values, True, source)
            region.check_room(values.shape[-1], source)
            is_bits = holds_bits(values, self.data_type)
            self._write(region, values.astype(region.dtype) if is_bits else region.converted(values), steps)

        copy = Copy(f"copy to '{self.name}'", self.pes, move)
        copy.waiting[...] = False
        copy.waiting[:: steps[0], :: steps[1]] = True
        return copy

    def copy_out(self, dest: np.ndarray, shape: tuple[int, int, int], order: MemcpyOrder) -> Copy:
        gathered, origin = np.zeros(shape, dest.dtype), f"'{self.name}'"

        def move(chosen: np.ndarray, source: Source) -> None:
            region, part = self._pointee(chosen, dest, False, source), np.empty_like(gathered)
            region.check_room(shape[-1], source)
            fill(part, self.simulation.read(region, shape[-1]), MemcpyOrder.ROW_MAJOR, origin)
            gathered[chosen] = part[chosen]

        return Copy(f"copy from {origin}", self.pes, move, lambda: fill(dest, gathered, order, origin))

    def _write(self, region: Pointee, elements: np.ndarray, steps: Steps) -> None:
        if steps == (1, 1):
            return self.simulation.write(region, elements)
        for row, given in enumerate(elements):  # so that the gaps take little memory
            spread = np.zeros((1, region.width, given.shape[-1]), given.dtype)
            spread[0, :: steps[1]] = given
            self.simulation.write(region.row(row * steps[0]), spread)

    def _pointee(self, chosen: np.ndarray, host: np.ndarray, is_inbound: bool, source: Source) -> Pointee:
        data_type = self.data_type
        bits = np.dtype(f"u{data_type.value}") if data_type and holds_bits(host, data_type) else None
        region = follow(self.image, self.name, self.pes, chosen, self.simulation.read, bits)
        of_width(region, data_type)
        if data_type:
            warn_if_converted(host, region.dtype, is_inbound, source)
        return region
