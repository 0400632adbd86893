"""Two ways to sum the blocks of a PE's four neighbours. Beyond a face lies minus the PE's own block."""

from collections.abc import Callable
from typing import Any

from tuned.routes import halo_color
from wsesim import Kernel, Layout, array, descriptor, f32, i16, input_queue, output_queue, pe, task, var
from wsesim.lib import Costs, routines

SIDES = (0, 1, 2, 3)  # west, east, south and north: the order in which GLOW adds them
# Each of GLOW's routines is spent wherever this kernel does the same job. Only halo_forward has none.
ROUTINES = (
    *("stencil_entry", "stencil_face", "stencil_terms", "halo_send", "halo_receive", "halo_close"),
    *("set_up", "update", "next_sweep", "residual", "average"),
    *("expand_z", "interpolate", "correct", "next_level", "norm"),
    *("window_sum", "window_broadcast", "reroute", "broadcast", "fold"),
)


class Shared(Kernel):
    """What a PE's levels use in turn: the queues of the four sides, descriptors, and room to work in."""

    def __init__(self, layout: Layout, cells: int, block: int, costs: Costs) -> None:
        self.costs = routines(costs, *ROUTINES)
        places = [layout.x[:1]] * 2 + [layout.y[:, :1]] * 2
        self.outboxes = [output_queue(4 + side, halo_color(side, places[side])) for side in SIDES]
        self.inboxes = [input_queue(4 + side, halo_color(side ^ 1, places[side] + 1)) for side in SIDES]
        self.buffers = {side: array(f32, min(block, cells)) for side in SIDES[1:]}
        self.spare, self.norm = array(f32, cells), array(f32, 1)
        self.block, self.halos = descriptor(f32), [descriptor(f32) for _ in SIDES]
        self.u, self.f, self.r = (descriptor(f32) for _ in range(3))
        self.lower_u, self.upper_u, self.lower_r, self.upper_r = (descriptor(f32) for _ in range(4))

    def aim(self, block: Any, sums: Any) -> None:
        """The western halo lands where the sums are to be, which saves a buffer and an add."""
        self.block, self.halos[0] = block, sums
        for side in SIDES[1:]:
            self.halos[side] = self.buffers[side][: len(block)]


class Exchange(Kernel):
    """Its task `run` sends the block, leaves the sums in the first halo, and calls `done`."""

    run: Any

    def __init__(self, shared: Shared, has: list[Any], done: Callable[[], None]) -> None:
        self.shared, self.costs, self.has, self.done = shared, shared.costs, has, done


class DirectExchange(Exchange):
    """For a block that fits in an output queue. The main thread sends, and adds straight from the fabric."""

    @task
    def run(self) -> None:
        for side in SIDES:
            if self.has[side]:
                pe.spend(self.costs["halo_send"])
                self.shared.outboxes[side][:] = self.shared.block
        pe.spend(self.costs["halo_close"])
        self._add_sides()
        self.done()

    def _add_sides(self) -> None:
        pe.spend(self.costs["stencil_terms"])
        for side in SIDES:
            self._add(side)
        pe.spend(self.costs["halo_close"])

    def _add(self, side: Any) -> None:
        sums, inbox = self.shared.halos[0], self.shared.inboxes[side]
        if self.has[side]:
            pe.spend(self.costs["halo_receive"])
            sums[:] = sums + inbox if side else inbox
            return
        pe.spend(self.costs["stencil_face"])
        sums[:] = sums - self.shared.block if side else -self.shared.block


class ThreadedExchange(Exchange):
    """Four sends and four receives at once. They are plain moves, since only those can share a cycle."""

    def __init__(self, shared: Shared, has: list[Any], done: Callable[[], None]) -> None:
        super().__init__(shared, has, done)
        self.joins = [Join(self._close_side) for _ in SIDES]
        self.open_sides = var(i16)

    @task
    def run(self) -> None:
        self.open_sides = len(SIDES)
        for side in SIDES:
            self._send(side)
        pe.spend(self.costs["halo_close"])
        for side in SIDES:
            self._receive(side)

    def _send(self, side: Any) -> None:
        if self.has[side]:
            pe.spend(self.costs["halo_send"])
            pe.start(self.shared.outboxes[side], self.shared.block, then=self.joins[side].both)
            return
        pe.activate(self.joins[side].both)

    def _receive(self, side: Any) -> None:
        halo, inbox, both = self.shared.halos[side], self.shared.inboxes[side], self.joins[side].both
        if self.has[side]:
            pe.spend(self.costs["halo_receive"])
            if side == SIDES[-1]:  # on the main thread, since the host's runtime keeps one microthread
                halo[:] = inbox
                pe.unblock(both)
            else:
                pe.start(halo, inbox, unblock=both, thread=1 + side)
            return
        pe.spend(self.costs["stencil_face"])
        halo[:] = -self.shared.block
        pe.unblock(both)

    def _close_side(self) -> None:
        self.open_sides = still_open = self.open_sides - 1
        if still_open:
            return
        pe.spend(self.costs["halo_close"])
        pe.spend(self.costs["stencil_terms"])
        self._add_halos()
        self.done()

    def _add_halos(self) -> None:
        for side in SIDES[1:]:
            self.shared.halos[0] += self.shared.halos[side]


class Join(Kernel):
    """Calls `then` once `both` has been activated and unblocked."""

    def __init__(self, then: Callable[[], None]) -> None:
        self.then = then

    @task(blocked=True)
    def both(self) -> None:
        pe.block(self.both)
        self.then()
