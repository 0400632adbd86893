"""GLOW's multigrid, tuned: the same numbers in fewer cycles. See experiments/beyond/README.md."""

from collections.abc import Iterable, Iterator
from itertools import pairwise, product
from typing import Any

import numpy as np

from _checks import one_of, whole
from gmg import report
from gmg.wafer import WaferSolver
from tuned.halos import DirectExchange, Shared, ThreadedExchange
from tuned.levels import CoarseLevel, Level
from tuned.places import Line, choose_places
from tuned.routes import route_halos, route_links
from tuned.smoother import Smoother
from wsesim import (
    InputError,
    Kernel,
    Layout,
    Result,
    Runtime,
    array,
    export,
    f32,
    i16,
    option,
    pe,
    task,
    u16,
    var,
)

GATHERS = (0, 2, 4)  # the links to a gathered level of 8 cells a side would need more colors than there are


class Solver(Kernel):
    """What every PE does: it starts its clock, solves until the norm says stop, and stops its clock."""

    def __init__(self, shared: Shared, coarse: Any, program: "GmgTuned") -> None:
        self.shared, self.coarse, self.max_iterations = shared, coarse, program.max_iterations
        self.started, self.stopped = array(u16, 3), array(u16, 3)
        self.residuals, self.iterations, self.threshold = array(f32, self.max_iterations), var(i16), var(f32)

    @export
    def start_clock(self) -> None:
        pe.timestamp(self.started)
        pe.release_host()

    @export
    def solve(self, threshold: f32) -> None:
        self.threshold, self.iterations = threshold, 0
        self.begin()

    @export
    def stop_clock(self) -> None:
        pe.timestamp(self.stopped)
        pe.release_host()

    def begin(self) -> None:
        raise NotImplementedError

    def is_done(self) -> bool:
        norm = self.shared.norm[0]
        self.residuals[self.iterations] = norm
        self.iterations += 1
        return norm <= self.threshold or self.iterations == self.max_iterations


class FineSolver(Solver):
    """A PE of level 0. Between going down and coming up it works on its coarse level, if it has one."""

    def __init__(self, shared: Shared, fine: Level, coarse: Any, program: "GmgTuned") -> None:
        super().__init__(shared, coarse, program)
        self.fine, self.pre, self.post = fine, program.pre, program.post
        self.halves = [fine.n >> level for level in range(1, fine.n.bit_length())]
        is_head = coarse is not None and coarse.finer is None
        self.coarse_f = coarse.smoother.f if is_head else None
        self.coarse_u = coarse.smoother.u if is_head else None

    def begin(self) -> None:
        self.fine.smoother.load()
        self.fine.smoother.begin(self.pre, then=self.descend, residual=True)

    @task
    def descend(self) -> None:
        self.fine.restrict(self.coarse_f)
        self.fine.hand_over()
        if self.coarse is None:
            pe.activate(self.ascend)
        else:
            self.coarse.solve(then=self.ascend)

    @task
    def ascend(self) -> None:
        self.fine.correct(self.coarse_u)
        if self.coarse is not None:
            self.fine.smoother.load()
        self.fine.smoother.smooth(self.post, then=self.check, residual=True)

    @task
    def check(self) -> None:
        spare, smoother = self.shared.spare, self.fine.smoother
        pe.spend(self.shared.costs["norm"])
        spare[:] = abs(smoother.r)
        for half in self.halves:
            spare[:half] = max(spare[:half], spare[half : 2 * half])
        self.shared.norm[0] = spare[0]
        self.share_norm()
        if self.is_done():
            smoother.u *= 1 / smoother.n**2
            pe.release_host()
        else:
            smoother.resume(self.pre, then=self.descend, residual=True)

    def share_norm(self) -> None:
        self.fine.collect_norm()
        self.fine.hand_over()
        if self.coarse is not None:
            self.coarse.share_norm()
        self.fine.spread(self.shared.norm)


class GatheredSolver(Solver):
    """One of the extra PEs, which hold only a coarse level."""

    def begin(self) -> None:
        self.coarse.solve(then=self.check)

    @task
    def check(self) -> None:
        self.coarse.share_norm()
        if self.is_done():
            pe.release_host()
        else:
            self.begin()


class GmgTuned(WaferSolver):
    """GLOW's multigrid solver, tuned for speed. Its solution and its residuals are GLOW's."""

    block: int | None = option(None, "cells of a pencil exchanged at a time (default: the size)")
    timers: bool = option(False, "time each level's sweeps")
    direct: int = option(8, "blocks of up to this many cells take no microthreads; they must fit in a queue")
    gather: int = option(4, "levels of up to this many cells a side lie on extra PEs", choices=GATHERS)

    def __post_init__(self) -> None:
        self.block = self.size if self.block is None else self.block
        super().__post_init__()
        self.direct = whole(self.direct, "direct", 0, 64)
        one_of(self.gather, "gather", GATHERS)
        self._lines = choose_places(self.size, int(self.gather))

    def layout(self) -> Layout:
        finest, *lines = self._lines
        layout = Layout(finest.cells[-1] + 1, finest.cells[-1] + 1)
        route_halos(layout, self._lines)
        links = [None, *(route_links(layout, *pair) for pair in pairwise(lines)), None]
        self._kernels = [self._kernel(layout, *level) for level in zip(lines, pairwise(links), strict=True)]
        only_fine = finest.square(layout)
        for line, kernel in zip(lines, self._kernels, strict=True):
            layout.place(kernel, line.square(layout))
            only_fine &= ~line.square(layout)
        layout.place(self._kernel(layout), only_fine)
        return layout

    def _kernel(self, layout: Layout, line: Line | None = None, links: Any = ()) -> Any:
        """For the PEs of one coarse level, or of none. So every length in it is a constant."""
        finest = line if line and line.is_gathered else self._lines[0]
        shared = Shared(layout, len(finest.cells), self.block_cells, self.costs)
        coarse = CoarseLevel(layout, line, shared, self, *links) if line else None
        if finest.is_gathered:
            return GatheredSolver(shared, coarse, self)
        return self.fine_solver(shared, Level(layout, finest, shared, self), coarse)

    def fine_solver(self, shared: Shared, fine: Level, coarse: CoarseLevel | None) -> FineSolver:
        return FineSolver(shared, fine, coarse, self)

    def smoother(self, shared: Shared, n: int, has: list[Any]) -> Smoother:
        exchange = DirectExchange if min(n, self.block_cells) <= self.direct else ThreadedExchange
        return Smoother(shared, n, self.block_cells, has, exchange, self.timers)

    def host(self, runtime: Runtime) -> dict[str, Any]:
        if self.direct > (room := min(runtime.machine["queues.output_words"][4:])):
            rule = f"blocks of {self.direct} cells do not fit in an output queue of {runtime.machine.name}"
            raise InputError(rule, f"give --direct {room} or less")
        runtime.load()
        f = self.right_hand_side()
        for cells, pes in self._quarters():
            runtime.write("fine.smoother.f", f[cells].transpose(1, 0, 2), *pes)
        outcome = self.timed_solve(runtime, self.threshold(f))
        u = np.empty_like(f)
        for cells, pes in self._quarters():
            u[cells] = runtime.read("fine.smoother.u", *pes).transpose(1, 0, 2)
        return outcome | {"levels": self._level_rows(runtime) if self.timers else []} | self.solution(u)

    def _quarters(self) -> Iterator[tuple[Any, Any]]:
        """The gathered levels' rows and columns cut level 0 in four. Gives each part's cells and PEs."""
        half, places = self.size // 2, self._lines[0].cells
        for x, y in product((0, half), repeat=2):
            yield np.s_[x : x + half, y : y + half], (places[x], places[y], half, half)

    def _level_rows(self, runtime: Runtime) -> list[dict[str, int]]:
        """Each level's timer, on the PE of its first cell. That of level 0 also holds level 1."""
        levels = [self._kernels[0].fine, *(kernel.coarse for kernel in self._kernels)]
        rows = []
        for line, level in zip(self._lines[: self.depth], levels, strict=False):
            (cycles,) = level.smoother.meter.read(runtime, line.cells[0], line.cells[0])["sweeps"]
            rows.append({"level": line.level, "nz": level.n, "sweeps": cycles})
        return rows

    def show(self, result: Result) -> Iterable[Any]:
        if rows := [list(row.values()) for row in result.program["levels"]]:
            yield report.table("Simulated cycles of the sweeps", ["level", "n", "cycles"], rows)
        yield from report.summary(result.program, result.constants["clock_mhz"])
