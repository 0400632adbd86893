"""Which PEs hold which level. Columns and rows are chosen alike, so one axis says it all.

Level 0 is everywhere. Each coarser level gets rows and columns of its own, so that its halos can keep fixed
routes and no PE holds two of them. Neighbours in a level alternate between even and odd places, as at level
0, so that a PE's queues can keep their colors. At size 16, the columns belong to these levels:

    1 2 3 1 1 . 2 1 1 2 . 1 1 3 2 1
"""

from dataclasses import dataclass

import numpy as np

from wsesim import Layout


@dataclass(frozen=True)
class Line:
    """One level, along one axis. A window is a pair of cells; its head talks to the next coarser level."""

    level: int
    cells: np.ndarray  # the place of each
    heads: np.ndarray  # the place of each window's
    is_gathered: bool

    def square(self, layout: Layout) -> np.ndarray:
        """Whether each PE holds this level."""
        return np.isin(layout.x[:1], self.cells) & np.isin(layout.y[:, :1], self.cells)


def choose_places(size: int, gather: int) -> list[Line]:
    """The levels down to 2 cells a side.

    From level 2 on, those of up to `gather` cells lie side by side on extra PEs in the middle.
    """
    sizes = [size >> level for level in range(size.bit_length() - 1)]
    gathered = [n for n in sizes[2:] if n <= gather]
    free = np.arange(size)
    free[size // 2 :] += sum(gathered)
    places = [free]
    for level in range(1, len(sizes) - len(gathered)):
        pairs, cells = free.reshape(-1, 2), np.arange(sizes[level])
        # Each pair has an even place and an odd one. Starting with each in turn keeps the gaps narrowest.
        is_chosen = pairs % 2 == (cells[:, np.newaxis] + level + 1) % 2
        places.append(pairs[is_chosen])
        free = pairs[~is_chosen]
    for number, n in enumerate(gathered):
        places.append(size // 2 + sum(gathered[:number]) + np.arange(n))
    lines = []
    for level, (cells, parents) in enumerate(zip(places, [*places[1:], places[-1][:1]], strict=True)):
        first, second = cells[0::2], cells[1::2]
        heads = np.where(abs(first - parents) <= abs(second - parents), first, second)
        lines.append(Line(level, cells, heads, level >= len(sizes) - len(gathered)))
    return lines
