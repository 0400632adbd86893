"""The SRAM in a checkpoint. It goes between the file and the strips a piece at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wsesim.engine.wafer import pes_of_kernels
from wsesim.host.strips.strip import Strip
from wsesim.host.strips.strips import Strips
from wsesim.image.archive import Pieces, Reader


def sram_arrays(strips: Strips) -> Iterator[tuple[str, Pieces]]:
    for number, (kernel, pes) in enumerate(
        zip(strips.image.kernels, pes_of_kernels(strips.image), strict=True)
    ):
        yield f"sram.{number}", Pieces((len(pes), kernel.data_bytes), strips.memory(pes, kernel.data_bytes))


def restore_sram(strips: Strips, reader: Reader) -> None:
    for number, (kernel, pes) in enumerate(
        zip(strips.image.kernels, pes_of_kernels(strips.image), strict=True)
    ):
        first = 0
        for piece in reader.pieces(f"sram.{number}", (len(pes), kernel.data_bytes), np.uint8):
            strips.write(pes[first : first + len(piece)], 0, piece, Strip.fill)
            first += len(piece)
