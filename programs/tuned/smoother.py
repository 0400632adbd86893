"""Jacobi sweeps on one level, with GLOW's roundings in GLOW's order.

`u` holds the solution times 1 / h^2. That is a power of two, so no digit changes. A neighbour's weight is
then 1: it takes an add, which is faster than a multiply-add.
"""

from typing import Any

from gmg.wafer import JACOBI
from tuned.halos import Exchange, Shared
from wsesim import Continuation, Kernel, array, f32, i32, pe, var
from wsesim.lib import Meter


class Smoother(Kernel):
    # A multiply-add is at half speed if its sources share their banks, so r lies half a row of them from u.
    gap_words = 2

    def __init__(
        self, shared: Shared, n: int, block: int, has: list[Any], exchange: type[Exchange], timed: bool
    ) -> None:
        self.shared, self.costs, self.n, self.block = shared, shared.costs, n, min(block, n)
        self.u, self.f = (array(f32, n, align=16) for _ in range(2))
        self.gap = array(f32, self.gap_words, align=16)
        self.r = array(f32, n)
        self.exchange = exchange(shared, has, self._end_block)
        self.steps, self.exchanged, self.then = var(i32), var(i32), var(Continuation)
        self.meter = Meter(int(timed))
        self.timer = self.meter.timer("sweeps")

    def load(self) -> None:
        """Point the PE's descriptors at this level. An operation issues sooner on them than on a slice."""
        shared = self.shared
        pe.spend(self.costs["set_up"])
        shared.u, shared.f, shared.r = self.u, self.f, self.r
        shared.lower_u, shared.upper_u = self.u[:-1], self.u[1:]
        shared.lower_r, shared.upper_r = self.r[:-1], self.r[1:]
        if self.block == self.n:
            shared.aim(self.u, self.r)

    def begin(self, sweeps: Any, then: Any, residual: Any) -> None:
        """`smooth` from u = 0, where the residual is f."""
        pe.spend(self.costs["update"])
        self.shared.u[:] = JACOBI * self.shared.f
        pe.spend(self.costs["next_sweep"])
        self.smooth(sweeps - 1, then, residual)

    def resume(self, sweeps: Any, then: Any, residual: Any) -> None:
        """`smooth` when r is up to date."""
        self._update()
        self.smooth(sweeps - 1, then, residual)

    def smooth(self, sweeps: Any, then: Any, residual: Any) -> None:
        """A sweep has two steps, the residual and the update. With `residual`, r is up to date at the end."""
        self.timer.start()
        self.then = then
        self._go_on(2 * sweeps + residual)

    def _go_on(self, steps: i32) -> None:
        if steps > 0:
            self.steps = steps
            pe.spend(self.costs["stencil_entry"])
            self._start_block(0)
            return
        self.timer.stop()
        self.then()

    def _start_block(self, first: Any) -> None:
        if self.block < self.n:
            count = min(self.n - first, self.block)
            self.shared.aim(pe.view(self.u, first, count), pe.view(self.r, first, count))
            self.exchanged = first + count
        pe.activate(self.exchange.run)

    def _end_block(self) -> None:
        if self.block < self.n and self.exchanged < self.n:
            self._start_block(self.exchanged)
            return
        pe.spend(self.costs["stencil_terms"])
        self._add_along_z()
        self.shared.r += -6.0 * self.shared.u
        self.r[0] -= self.u[0]
        self.r[-1] -= self.u[-1]
        self.shared.r[:] = self.shared.f - self.shared.r
        if self.steps > 1:
            self._update()
            self._go_on(self.steps - 2)
            return
        pe.spend(self.costs["residual"])
        self._go_on(0)

    def _add_along_z(self) -> None:
        self.shared.upper_r += self.shared.lower_u
        self.shared.lower_r += self.shared.upper_u

    def _update(self) -> None:
        pe.spend(self.costs["update"])
        self.shared.u += JACOBI * self.shared.r
        pe.spend(self.costs["next_sweep"])
