"""Arrays over PEs, made small enough for a page and packed as text."""

import base64
from math import ceil

import numpy as np

MAX_CELLS, MAX_SIDE = 96 * 96, 512
ROUTE_EDGE = 48  # routes have no mean, so a large mesh keeps this many rows and columns along each edge


class Bins:
    """Squares of `side` x `side` PEs. The side is a power of two, as strides on a mesh tend to be."""

    def __init__(self, height: int, width: int) -> None:
        side = 1
        while ceil(height / side) * ceil(width / side) > MAX_CELLS or max(height, width) > side * MAX_SIDE:
            side *= 2
        self.side, self._starts = side, np.arange(0, width, side)
        self._widths = np.diff(self._starts, append=width)

    def mean(self, values: np.ndarray, columns: list[int] | None = None) -> np.ndarray:
        """Of [y, x, ...], or of its `columns`. A band at a time, since a copy could take gigabytes."""
        bands = []
        for y in range(0, len(values), self.side):
            band = values[y : y + self.side]
            band = band if columns is None else band[..., columns]
            sums = np.add.reduceat(band.sum(axis=0, dtype=np.float64), self._starts)
            bands.append((sums.T / (self._widths * len(band))).T)
        return np.stack(bands)


def near_the_edges(size: int) -> list[int]:
    return [place for place in range(size) if min(place, size - 1 - place) < ROUTE_EDGE]


def packed(values: np.ndarray, dtype: str = "<f4") -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
