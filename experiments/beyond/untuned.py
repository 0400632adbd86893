"""gmg_tuned with a switch to undo each step, so that the steps can be timed and the kernel stay plain."""

from collections.abc import Callable
from typing import Any

from wsesim import InputError, load_program, option, pe, task

load_program("gmg_tuned")  # which puts the bundled programs on the path

from gmg_tuned import FineSolver, GmgTuned  # noqa: E402
from tuned.halos import SIDES, DirectExchange, Join, Shared, ThreadedExchange  # noqa: E402
from tuned.routes import TOWARDS  # noqa: E402
from tuned.smoother import Smoother  # noqa: E402


class InTurn(ThreadedExchange):
    """One direction after another, as in GLOW."""

    def __init__(self, shared: Shared, has: list[Any], done: Callable[[], None]) -> None:
        super().__init__(shared, has, done)
        self.joins = [Join(self._next_side)] * len(SIDES)

    @task
    def run(self) -> None:
        self.open_sides = len(SIDES) + 1
        self._next_side()

    def _next_side(self) -> None:
        for side in SIDES:
            if self.open_sides == len(SIDES) + 1 - side:
                self.open_sides -= 1
                self._send(side ^ 1)
                self._receive(side)
                return
        pe.spend(self.costs["halo_close"])
        self._close_side()


class Fused(ThreadedExchange, DirectExchange):
    """Microthreads send, and the main thread adds straight from the fabric, however long the block is."""

    @task
    def run(self) -> None:
        self.open_sides = len(SIDES)
        for side in SIDES:
            self._send(side)
            pe.unblock(self.joins[side].both)
        pe.spend(self.costs["halo_close"])
        self._add_sides()

    def _close_side(self) -> None:
        self.open_sides -= 1
        if self.open_sides == 0:
            self.done()


class Weighted:
    """Multiply-adds for the neighbours, as in GLOW."""

    shared: Shared

    def _add_halos(self) -> None:
        for side in SIDES[1:]:
            self.shared.halos[0] += 1.0 * self.shared.halos[side]

    def _add_along_z(self) -> None:
        self.shared.upper_r += 1.0 * self.shared.lower_u
        self.shared.lower_r += 1.0 * self.shared.upper_u


class Clashing(Smoother):
    gap_words = 4


class Repeating(Smoother):
    """Every sweep applies the stencil, as in GLOW: also to zeros, and after the norm."""

    def begin(self, sweeps: Any, then: Any, residual: Any) -> None:
        self.shared.u[:] = 0.0
        self.smooth(sweeps, then, residual)

    def resume(self, sweeps: Any, then: Any, residual: Any) -> None:
        self.smooth(sweeps, then, residual)


class ChainedNorm(FineSolver):
    """From core to core along the rows and the columns, and back."""

    def share_norm(self) -> None:
        shared, has = self.shared, self.fine.has
        for behind, ahead in TOWARDS:
            if has[behind]:
                pe.spend(shared.costs["fold"])
                shared.norm[:] = max(shared.norm, shared.inboxes[behind])
            if has[ahead]:
                shared.outboxes[ahead][:] = shared.norm
        pe.spend(shared.costs["broadcast"])
        for behind, ahead in TOWARDS:
            if has[ahead]:
                shared.norm[:] = shared.inboxes[ahead]
            if has[behind]:
                shared.outboxes[behind][:] = shared.norm


class Untuned(GmgTuned):
    """The tuned multigrid solver, with steps undone."""

    at_once: bool = option(True, "exchange halos in the four directions at once")
    adds: bool = option(True, "add the neighbours, in place of multiply-adds")
    apart: bool = option(True, "keep u and r on different banks")
    reuse: bool = option(True, "skip the stencil where the residual is known")
    tree: bool = option(True, "find the norm on a tree")
    fused: bool = option(False, "add straight from the fabric in long blocks too")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gather and not self.tree:
            raise InputError("only the tree takes the norm to the gathered levels", "add --gather 0")

    def fine_solver(self, shared: Shared, fine: Any, coarse: Any) -> FineSolver:
        return (FineSolver if self.tree else ChainedNorm)(shared, fine, coarse, self)

    def smoother(self, shared: Shared, n: int, has: list[Any]) -> Smoother:
        long = Fused if self.fused else ThreadedExchange if self.at_once else InTurn
        weighted = [Weighted] * (not self.adds)
        exchange = _mixed(*weighted, DirectExchange if min(n, self.block_cells) <= self.direct else long)
        kind = _mixed(*weighted, *[Clashing] * (not self.apart), *[Repeating] * (not self.reuse), Smoother)
        return kind(shared, n, self.block_cells, has, exchange, self.timers)


def _mixed(*classes: type) -> Any:
    return type(classes[-1].__name__, classes, {})
