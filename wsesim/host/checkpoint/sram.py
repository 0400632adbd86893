"""The SRAM in a checkpoint. It goes between the file and the strips a piece at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wsesim.engine.wafer import pes_of_kernels
from wsesim.host.strips.strip import Strip
from wsesim.host.strips.strips import Strips
from wsesim.image.archive import Pieces, Reader
from wsesim.image.contents import Image


def sram_arrays(strips: Strips) -> Iterator[tuple[str, Pieces]]:
    for name, pes, size in _kernels(strips.image):
        yield name, Pieces((len(pes), size), strips.memory(pes, size))


def restore_sram(strips: Strips, reader: Reader) -> None:
    for name, pes, size in _kernels(strips.image):
        first = 0
        for piece in reader.pieces(name, (len(pes), size), np.uint8):
            strips.write(pes[first : first + len(piece)], 0, piece, Strip.fill)
            first += len(piece)


def _kernels(image: Image) -> Iterator[tuple[str, np.ndarray, int]]:
    """For each: the name of its array, its PEs, and the bytes of its data."""
    for number, pes in enumerate(pes_of_kernels(image)):
        yield f"sram.{number}", pes, image.kernels[number].data_bytes
