"""Transfers, which carry a residual down a level and a correction up."""

from wsesim import Kernel
from wsesim.lib.multigrid.grid import Grid


class Transfer(Kernel):
    """Sums the children on the way down, and copies the parent on the way up.

    Both methods take their values from the grid's r, and leave them in the r of the level that they enter.
    """

    def __init__(self, grid: Grid) -> None:
        self.grid = grid

    def restrict(self) -> None:
        self.grid.coarsen()

    def interpolate(self) -> None:
        self.grid.refine()
