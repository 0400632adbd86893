"""Smoothers, which damp the errors that are too rough for the next coarser level."""

import numpy as np

from wsesim import Kernel, f32, i32, pe, var
from wsesim.errors import quoted
from wsesim.frontends.python.dsl.arguments import refusal
from wsesim.lib.multigrid.grid import Grid


class Smoother(Kernel):
    """A subclass writes `sweep`."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid

    def sweep(self, number: i32) -> None:
        """Bring the grid's u closer to solving A u = f. `number` counts a level's sweeps in a row from 0."""
        raise NotImplementedError


class Jacobi(Smoother):
    """The default weight damps rough errors best where k is constant."""

    def __init__(self, grid: Grid, weight: float = 6 / 7) -> None:
        super().__init__(grid)
        self.weight = weight

    def sweep(self, number: i32) -> None:
        grid = self.grid
        grid.find_step()
        grid.u += self.weight * grid.r
        grid.count(fmac=1)


class Chebyshev(Smoother):
    """Its sweeps together are the polynomial that best damps the eigenvalues from `lowest` to 2.

    Those are the eigenvalues of A / diag(A). None exceeds 2, and the rough errors have those above 1/3.
    """

    def __init__(self, grid: Grid, lowest: float = 0.3) -> None:
        super().__init__(grid)
        if not (isinstance(lowest, int | float | np.floating) and 0 < lowest < 2):
            raise refusal(f"lowest cannot be {quoted(lowest)}", "give a number between 0 and 2")
        self.centre, self.radius = (2 + lowest) / 2, (2 - lowest) / 2
        self.changes, self.weight = grid.cell_array(), var(f32)

    def sweep(self, number: i32) -> None:
        grid = self.grid
        change = self.changes[: grid.cells]
        grid.find_step()
        if number == 0:
            change[:] = grid.r * (1 / self.centre)
            self.weight = 2 / self.centre
        else:
            self.weight = 1.0 / (self.centre - self.radius**2 / 4 * self.weight)
            change *= self.centre * self.weight - 1.0
            change += self.weight * grid.r
            grid.count(fmac=1)
        grid.u += change
        grid.count(fmul=1, fadd=1)


class RedBlack(Smoother):
    """Gauss-Seidel on the cells whose x + y + z is even, and then on the others."""

    def sweep(self, number: i32) -> None:
        grid = self.grid
        x, y, z = grid.axes
        for color in range(2):
            grid.find_step()
            for i in range(x.count):
                for j in range(y.count):
                    skipped = (x.first + i + y.first + j + color) % 2
                    start, count = (i * y.count + j) * z.count + skipped, (z.count + 1 - skipped) // 2
                    if count:
                        cells = pe.view(grid.u, start, count, 2)
                        cells += pe.view(grid.r, start, count, 2)
        grid.count(fadd=1)
