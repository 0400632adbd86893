"""The way through the levels."""

from wsesim import Kernel, array, i16, i32
from wsesim.errors import quoted
from wsesim.frontends.python.dsl.arguments import refusal, whole_number
from wsesim.frontends.python.dsl.rules import rule
from wsesim.lib.multigrid.grid import Grid
from wsesim.lib.multigrid.smoothers import Smoother
from wsesim.lib.multigrid.transfers import Transfer

PHASES = ("smooth", "residual", "restriction", "interpolation")
MAX_COUNT = 10_000


class Cycle(Kernel):
    """A level corrects itself from the next coarser one `visits` times: once in a V-cycle, twice in a W."""

    def __init__(
        self,
        grid: Grid,
        smoother: Smoother,
        transfer: Transfer,
        *,
        pre: int = 4,
        post: int = 4,
        bottom: int = 4,
        visits: int = 1,
    ) -> None:
        if not isinstance(smoother, Smoother) or type(smoother).sweep is Smoother.sweep:
            fix = "give one such as Jacobi(grid), or make one of a subclass of Smoother that has `sweep`"
            raise refusal(f"the smoother cannot be {quoted(smoother)}", fix)
        if not isinstance(transfer, Transfer):
            fix = "give Transfer(grid), or make one of a subclass"
            raise refusal(f"the transfer cannot be {quoted(transfer)}", fix)
        self.grid, self.smoother, self.transfer = grid, smoother, transfer
        self.pre, self.post = whole_number(pre, "pre", 0, MAX_COUNT), whole_number(post, "post", 0, MAX_COUNT)
        self.bottom = whole_number(bottom, "bottom", 1, MAX_COUNT)
        self.visits = whole_number(visits, "visits", 1, MAX_COUNT)
        self.visited = array(i16, grid.levels)
        self.timers = {name: grid.meter.timer(name) for name in PHASES}

    @rule
    def _is_at(self, below: int, fix: str) -> None:
        """During a transfer, the meter's slot is the finer level. At a wrong one, the cycle would not end."""
        assert self.grid.level == self.grid.meter.slot + below, (
            f"the transfer ends at level {self.grid.level}, and not at {self.grid.meter.slot + below}",
            fix,
        )

    def run(self) -> None:
        """At the finest level, start u from zero and bring it near the solution of A u = f. f is kept."""
        grid = self.grid
        grid.u[:] = 0.0
        grid.count(fmov_zero=1)
        while True:
            while grid.level < grid.levels - 1:
                self._smooth(self.pre)
                self._descend()
            self._smooth(self.bottom)
            while grid.level and self._is_last_visit():
                self._ascend()
                self._smooth(self.post)
            if not grid.level:
                return

    def _is_last_visit(self) -> bool:
        level = self.grid.level
        self.visited[level] += 1
        if self.visited[level] < self.visits:
            return False
        self.visited[level] = 0
        return True

    def _smooth(self, sweeps: i32) -> None:
        self.grid.meter.slot = self.grid.level
        self.timers["smooth"].start()
        for number in range(sweeps):
            self.smoother.sweep(number)
        self.timers["smooth"].stop()

    def _descend(self) -> None:
        """A transfer's time counts for the finer of its two levels."""
        grid = self.grid
        self.timers["residual"].start()
        grid.find_residual()
        self.timers["residual"].stop()
        self.timers["restriction"].start()
        self.transfer.restrict()
        grid.f[:] = grid.r
        grid.u[:] = 0.0
        grid.count(fmov_mem=1, fmov_zero=1)
        self.timers["restriction"].stop()
        self._is_at(1, "call the grid's coarsen() once in restrict")

    def _ascend(self) -> None:
        grid = self.grid
        grid.meter.slot = grid.level - 1
        self.timers["interpolation"].start()
        grid.r[:] = grid.u
        grid.count(fmov_mem=1)
        self.transfer.interpolate()
        grid.u += grid.r
        grid.count(fadd=1)
        self.timers["interpolation"].stop()
        self._is_at(0, "call the grid's refine() once in interpolate")
