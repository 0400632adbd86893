"""div(k grad u) = f on a box of cells, by multigrid, wholly on the wafer. See docs/multigrid.md."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from _checks import number, one_of, require, whole
from _poisson_problem import Problem, in_units
from gmg.report import table
from wsesim import (
    InputError,
    Layout,
    Machine,
    Program,
    Result,
    Runtime,
    StateMachine,
    array,
    export,
    f32,
    i32,
    option,
    pe,
    state,
    var,
)
from wsesim.lib import Chebyshev, Cycle, Grid, Jacobi, RedBlack, Smoother, Transfer

SMOOTHERS = {"jacobi": Jacobi, "chebyshev": Chebyshev, "red-black": RedBlack}
PHASES = ("smooth", "residual", "restriction", "interpolation", "convergence")
VISITS = {"v": 1, "w": 2}
DEFAULT_LIMIT, MAX_COUNT = 300, 10_000
LEAST_TOL = 1e-7  # float32 keeps no more of u
LARGE_STEP = 2**-8  # as a share of max|u|


class Solver(StateMachine):
    """Each iteration lets a cycle guess the error, and takes the best step in that direction.

    The grid's f is the residual b - A u. It is updated with each step, and so goes on falling where
    the true one would drown in the rounding of u. Only large steps make it drift from the true one.
    """

    def __init__(self, grid: Grid, cycle: Cycle, conjugates: bool, limit: int) -> None:
        self.grid, self.cycle, self.conjugates = grid, cycle, conjugates
        self.b, self.u = grid.cell_array(), grid.cell_array()
        if conjugates:
            self.direction = grid.cell_array()  # p, of the last step
            self.product = grid.cell_array()  # -A p
        self.sums, self.norms = array(f32, 2), array(f32, 3)
        self.curvature, self.length = var(f32), var(f32)  # p . A p, and the step's multiple of p
        self.residuals, self.iterations, self.converged = array(f32, limit), var(i32), var(bool)
        self.goal, self.patience = var(f32), var(i32)
        self.record, self.waited = var(f32), var(i32)  # the residual when it last halved, and the wait since
        self.timer = grid.meter.timer("convergence")

    @export
    def set_up(self) -> None:
        self.grid.set_up()
        self.b[: self.grid.cells] += self.grid.f
        pe.release_host()

    @export
    def solve(self, goal: f32, patience: i32) -> None:
        """Until max|r| <= goal * max|u|, or until `patience` iterations have not halved max|r|."""
        self.goal, self.patience, self.record = goal, patience, math.inf
        self.pause_counters()
        self.goto(self.RESIDUAL)

    @state
    def RESIDUAL(self) -> Any:
        grid = self.grid
        grid.u[:] = self.u[: grid.cells]
        grid.r[:] = self.b[: grid.cells]
        grid.subtract_product()
        grid.f[:] = grid.r
        return self.CYCLE

    @state
    def CYCLE(self) -> Any:
        self.timer.stop()
        self.grid.meter.counting = True
        self.cycle.run()
        self.pause_counters()
        return self.STEP

    @state
    def STEP(self) -> Any:
        grid, sums = self.grid, self.sums
        if self.conjugates and self.curvature > 0.0:
            # In this form, conjugate gradients also take a cycle that is not symmetric.
            self.dot(0, grid.u, self.product[: grid.cells])
            grid.all_reduce(sums[:1])
            grid.u += sums[0] / self.curvature * self.direction[: grid.cells]
        grid.r[:] = 0.0
        grid.subtract_product()
        self.dot(0, grid.u, grid.r)
        self.dot(1, grid.u, grid.f)
        grid.all_reduce(sums)
        self.curvature = -sums[0]
        self.length = sums[1] / self.curvature if self.curvature > 0.0 else 0.0
        self.u[: grid.cells] += self.length * grid.u
        grid.f += self.length * grid.r
        if self.conjugates:
            self.direction[: grid.cells] = grid.u
            self.product[: grid.cells] = grid.r
        return self.CHECK

    @state
    def CHECK(self) -> Any:
        grid, norms = self.grid, self.norms
        self.norm(0, grid.f)
        self.norm(1, self.u[: grid.cells])
        self.norm(2, grid.u)
        grid.all_reduce(norms, takes_maximum=True)  # all PEs get the same bits, and so stop together
        residual, size = norms[0], max(norms[1], 1.0)
        was_large = abs(self.length) * norms[2] > LARGE_STEP * size
        self.converged = residual <= self.goal * size and not was_large
        self.note(residual)
        is_stuck = self.waited == self.patience or not residual < math.inf
        if self.converged or is_stuck or self.iterations == len(self.residuals):
            return self.EXIT
        if was_large:
            return self.RESIDUAL
        return self.CYCLE

    @state
    def EXIT(self) -> None:
        self.timer.stop()
        pe.release_host()

    def pause_counters(self) -> None:
        """What lies between two cycles has a timer of its own, and is no part of a level's roofline."""
        self.grid.meter.counting = False
        self.timer.start()

    def note(self, residual: f32) -> None:
        self.residuals[self.iterations] = residual
        self.iterations += 1
        self.waited += 1
        if residual <= 0.5 * self.record:
            self.record, self.waited = residual, 0

    def dot(self, place: i32, a: Any, b: Any) -> None:
        self.grid.spare[:] = a * b
        self.sums[place] = 0.0
        total = pe.view(self.sums, place, len(a), 0)
        total += self.grid.spare

    def norm(self, place: i32, values: Any) -> None:
        self.grid.spare[:] = abs(values)
        self.norms[place] = 0.0
        largest = pe.view(self.norms, place, len(values), 0)
        largest[:] = max(largest, self.grid.spare)


class Poisson(Program):
    """Solves div(k grad u) = f on a box of cubic cells, with u known on the box's faces."""

    rhs: Path | None = option(None, "an .npy file with f, indexed [x, y, z] (default: 1, in 16^3 cells)")
    spacing: float | None = option(None, "the side of a cell (default: 1 over the longest side of the box)")
    boundary: str = option("0", "u on the faces: a number, or an .npz file with x0, x1, y0, y1, z0 and z1")
    coefficient: Path | None = option(None, "an .npy file with k for each cell (default: 1)")
    guess: Path | None = option(None, "an .npy file with the first u, or what --save wrote (default: 0)")
    smoother: Literal["jacobi", "chebyshev", "red-black"] = option("jacobi", "what a sweep does")
    cg: bool = option(False, "use the cycle to precondition conjugate gradients")
    tol: float = option(1e-6, "stop once the error is below this share of max|u|")
    max_iterations: int | None = option(None, "stop after this many cycles (default: fail if it stalls)")
    cycle: Literal["v", "w"] = option("v", "the shape of a cycle")
    levels: int | None = option(None, "multigrid levels (default: down to one cell)")
    pre: int = option(4, "sweeps on the way down")
    post: int = option(4, "sweeps on the way up")
    bottom: int = option(4, "sweeps on the coarsest level")
    pencils: int | None = option(None, "a PE holds N x N pencils, N a power of two (default: the fewest)")
    timers: bool = option(True, "run the timers and the operation counters")

    def __post_init__(self) -> None:
        one_of(self.smoother, "the smoother", tuple(SMOOTHERS))
        one_of(self.cycle, "the cycle", tuple(VISITS))
        require(self, "pre post", 0, MAX_COUNT)
        require(self, "bottom", 1, MAX_COUNT)
        if not self.pre + self.post:
            raise InputError("a cycle with no sweep cannot converge", "raise --pre or --post")
        if self.max_iterations is not None:
            require(self, "max_iterations", 1, MAX_COUNT)
        number(self.tol, "tol", 0, 1)
        if self.tol < LEAST_TOL and (self.tol or self.max_iterations is None):
            fix = f"give {LEAST_TOL} or more, or 0 with --max-iterations for a fixed number of cycles"
            raise InputError(f"float32 cannot hold u to a tol of {self.tol}", fix)
        if self.pencils is not None and whole(self.pencils, "pencils", 1, 4096).bit_count() > 1:
            raise InputError(f"pencils cannot be {self.pencils}", "give a power of two")
        self._problem = Problem(self.rhs, self.spacing, self.boundary, self.coefficient, self.guess)
        if self.levels is not None:
            most = Grid.most_levels(self._problem.shape)
            whole(self.levels, f"for {_sides(self._problem.shape)} cells, levels", 1, most)

    def make_smoother(self, grid: Grid) -> Smoother:
        return SMOOTHERS[self.smoother](grid)

    def make_transfer(self, grid: Grid) -> Transfer:
        return Transfer(grid)

    def layout_for(self, machine: Machine) -> Layout:
        shape, mesh = self._problem.shape, [max(pes, 1) for pes in machine.room]
        # The least power of two of cells on a PE with which the box fits, along x and along y.
        fewest = [1 << ((cells - 1) // pes).bit_length() for cells, pes in zip(shape, mesh, strict=False)]
        if self.pencils is not None and self.pencils < max(fewest):
            rule = (
                f"with {self.pencils} x {self.pencils} pencils on a PE, the box is wider than {machine.name}"
            )
            raise InputError(rule, f"give --pencils {max(fewest)}, or leave it out")
        pencils = fewest if self.pencils is None else [self.pencils] * 2
        layout = Layout(*(-(-cells // share) for cells, share in zip(shape, pencils, strict=False)))
        grid = Grid(layout, shape, pencils, levels=self.levels, timers=self.timers)
        sweeps = {"pre": self.pre, "post": self.post, "bottom": self.bottom}
        smoother, transfer = self.make_smoother(grid), self.make_transfer(grid)
        cycle = Cycle(grid, smoother, transfer, visits=VISITS[self.cycle], **sweeps)
        self._solver = Solver(grid, cycle, self.cg, self.max_iterations or DEFAULT_LIMIT)
        _check_room(grid, machine, has_fewest=pencils == fewest)
        layout.place(self._solver)
        return layout

    def host_bytes(self) -> int:
        """The guess or u, an array in float64, and its two copies on the way to the PEs."""
        return 20 * math.prod(self._problem.shape)

    def host(self, runtime: Runtime) -> dict[str, Any]:
        problem, solver, grid = self._problem, self._solver, self._solver.grid
        faces = [in_units(face, problem.u_unit) for face in problem.faces]
        grid.load(runtime, in_units(problem.k, problem.k_unit), faces)
        grid.write(runtime, solver.b, in_units(problem.f, -problem.f_unit))
        grid.write(runtime, solver.u, in_units(problem.guess, problem.u_unit))
        runtime.launch("set_up")
        setup_cycles = runtime.cycles
        # By the maximum principle, a residual of 1 leaves an error of at most `reach` where k is 1.
        reach = (min(problem.shape) ** 2 + 1) / 8
        runtime.launch("solve", self.tol / reach, self._patience())

        def corner(symbol: Any) -> np.ndarray:
            return runtime.read(symbol, 0, 0, 1, 1).ravel()

        iterations = int(corner(solver.iterations)[0])
        with np.errstate(over="ignore"):
            u = grid.read(runtime, solver.u) * np.float32(problem.u_unit)
        return {
            "iterations": iterations,
            "converged": bool(corner(solver.converged)[0]),
            "residuals": [problem.f_unit * each for each in corner(solver.residuals)[:iterations].tolist()],
            "setup_cycles": setup_cycles,
            "total_cycles": runtime.cycles - setup_cycles,
            "pencils": grid.pencils,
            "levels": grid.level_rows(runtime),
            "u": u,
        }

    def _patience(self) -> int:
        """The residual of conjugate gradients rests for long before it falls."""
        return self.max_iterations or (100 if self.cg else 15)

    def find_failure(self, result: Result) -> str | None:
        report = result.program
        residuals = report["residuals"]
        if not (np.isfinite(result.arrays["u"]).all() and math.isfinite(residuals[-1])):
            return "the answer is NaN or infinite: the smoother diverges, or u is too large for float32"
        if report["converged"] or self.max_iterations is not None:
            return None
        trend = f"max|r| went from {residuals[0]:.2g} to {residuals[-1]:.2g} in {len(residuals)} cycles"
        if self.levels is not None and self.levels < Grid.most_levels(self._problem.shape):
            return f"not converged: {trend}; raise --levels or --bottom"
        if not self.cg:
            return f"not converged: {trend}; add --cg"
        return f"not converged: {trend}; raise --pre and --post, or give --max-iterations 1000"

    def show(self, result: Result) -> Iterator[Any]:
        report = result.program
        if self.timers:
            yield _level_table(report["levels"])
        outcome, count = "Converged" if report["converged"] else "Not converged", report["iterations"]
        yield f"{outcome} after {count} cycle{'s' * (count != 1)}: max|r| = {report['residuals'][-1]:.3e}"
        yield f"u lies from {result.arrays['u'].min():.6g} to {result.arrays['u'].max():.6g}"
        cycles, clock = report["total_cycles"], result.constants["clock_mhz"]
        yield f"Solve: {cycles:,} simulated cycles, or {cycles / clock:,.1f} us at {clock} MHz"
        yield f"Making the operators: {report['setup_cycles']:,} simulated cycles"


def _level_table(levels: list[dict[str, int]]) -> Any:
    rows = []
    for level in levels:
        cells = _sides((level["nx"], level["ny"], level["nz"]), "x")
        rows.append([level["level"], cells, *(level[phase] for phase in PHASES)])
    return table("Simulated cycles on PE (0, 0), by level and operation", ["level", "cells", *PHASES], rows)


def _sides(shape: tuple[int, ...], by: str = " x ") -> str:
    return by.join(map(str, shape))


def _check_room(grid: Grid, machine: Machine, has_fewest: bool) -> None:
    """The compiler would refuse it too, but could not say what to change."""
    room = machine["sram.bytes"] - machine["sram.runtime_data_bytes"] - machine["sram.runtime_code_bytes"]
    if grid.cell_bytes > room:
        rule = (
            f"a box of {_sides(grid.shape)} cells does not fit in SRAM: {grid.most_cells:,} cells on a PE "
            f"need {grid.cell_bytes:,} bytes, and it has {room:,} for data and code"
        )
        fix = "use fewer cells, transpose the arrays so that z is the shortest side, or raise sram.bytes"
        raise InputError(rule, fix if has_fewest else "lower --pencils, or leave it out")
