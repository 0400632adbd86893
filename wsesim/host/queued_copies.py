"""The copies of a raw image, which follow each PE's exported pointer when their turn comes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wsesim.errors import Source
from wsesim.host.commands import Copy
from wsesim.host.copies import MemcpyDataType, MemcpyOrder, fill, holds_bits, of_width
from wsesim.host.pointers import Pointee, follow
from wsesim.host.symbols import Window
from wsesim.image.contents import Image

if TYPE_CHECKING:
    from wsesim.host.simulation import Simulation


@dataclass(frozen=True)
class Target:
    """An exported name on a rectangle of PEs."""

    image: Image
    simulation: Simulation
    name: str
    pes: Window
    data_type: MemcpyDataType | None

    def copy_in(self, given: np.ndarray) -> Copy:
        values = given.copy()

        def move(chosen: np.ndarray, source: Source) -> None:
            region = self._pointee(chosen, values)
            region.check_room(values.shape[-1], source)
            is_bits = holds_bits(values, self.data_type)
            self.simulation.write(
                region, values.astype(region.dtype) if is_bits else region.converted(values)
            )

        return Copy(f"copy to '{self.name}'", self.pes, move)

    def copy_out(self, dest: np.ndarray, shape: tuple[int, int, int], order: MemcpyOrder) -> Copy:
        gathered, origin = np.zeros(shape, dest.dtype), f"'{self.name}'"

        def move(chosen: np.ndarray, source: Source) -> None:
            region, part = self._pointee(chosen, dest), np.empty_like(gathered)
            region.check_room(shape[-1], source)
            fill(part, self.simulation.read(region, shape[-1]), MemcpyOrder.ROW_MAJOR, origin)
            gathered[chosen] = part[chosen]

        return Copy(f"copy from {origin}", self.pes, move, lambda: fill(dest, gathered, order, origin))

    def _pointee(self, chosen: np.ndarray, host: np.ndarray) -> Pointee:
        data_type = self.data_type
        bits = np.dtype(f"u{data_type.value}") if data_type and holds_bits(host, data_type) else None
        region = follow(self.image, self.name, self.pes, chosen, self.simulation.read, bits)
        of_width(region, data_type)
        return region
