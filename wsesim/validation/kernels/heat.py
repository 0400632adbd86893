"""Explicit steps of the heat equation on a row of PEs, which exchange one ghost cell each way."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wsesim import Layout, Program, Runtime, array, export, f32, i16, input_queue, output_queue, pe, task, var
from wsesim.validation.kernels.harness import Timed, sample, span
from wsesim.validation.kernels.routes import route_chain, row

ALPHA = 0.25
FEW_STEPS, MANY_STEPS = 10, 100


class Segment(Timed):
    def __init__(self, options: Heat, has_west: bool, has_east: bool, eastward: Any, westward: Any) -> None:
        super().__init__()
        self.has_west, self.has_east, self.computes = has_west, has_east, options.computes
        self.moves = 2 * (has_west + has_east)
        self.alpha, self.pending, self.steps = var(f32, ALPHA), var(i16), var(i16)
        self.u = array(f32, options.cells + 2)
        if options.padded:
            self.padding = array(f32, 1)
        self.work = array(f32, options.cells)
        if has_east:
            self.to_east, self.from_east = output_queue(2, eastward[1]), input_queue(5, westward[0])
        if has_west:
            self.to_west, self.from_west = output_queue(3, westward[1]), input_queue(4, eastward[0])

    @export
    def go(self, steps: i16) -> None:
        """The host has loaded the first ghost cells, so this stands for the last move of an exchange."""
        self.steps, self.pending = steps, 1
        pe.timestamp(self.began)
        pe.activate(self.sent_east)

    def count_down(self) -> None:
        pending = self.pending - 1
        self.pending = pending
        if pending != 0:
            return
        if self.computes:
            centre = self.u[1:-1]
            self.work[:] = self.u[:-2] + self.u[2:]
            self.work += -2.0 * centre
            centre += self.alpha * self.work
        steps = self.steps - 1
        self.steps = steps
        if steps != 0:
            self.pending = self.moves
            if self.has_east:
                pe.start(self.to_east, self.u[-2:-1], then=self.sent_east)
                pe.start(self.u[-1:], self.from_east, then=self.received_east)
            if self.has_west:
                pe.start(self.to_west, self.u[1:2], then=self.sent_west)
                pe.start(self.u[:1], self.from_west, then=self.received_west)
            return
        pe.timestamp(self.ended)
        pe.release_host()

    # A task for each move, since activations of one task would merge.
    sent_east = task(count_down)
    received_east = task(count_down)
    sent_west = task(count_down)
    received_west = task(count_down)


class Heat(Program):
    cells: int
    pes: int = 8
    padded: bool = False
    computes: bool = True

    def layout(self) -> Layout:
        layout, last = Layout(self.pes), self.pes - 1
        colors = route_chain(layout, 0, row(self.pes)), route_chain(layout, 2, row(self.pes)[::-1])
        layout.place(Segment(self, False, True, *colors), layout.x == 0)
        layout.place(Segment(self, True, False, *colors), layout.x == last)
        if self.pes > 2:
            layout.place(Segment(self, True, True, *colors), (layout.x > 0) & (layout.x < last))
        return layout

    def host(self, runtime: Runtime) -> dict:
        few, many = (self._time(runtime, steps) for steps in (FEW_STEPS, MANY_STEPS))
        return {"cycles": (many - few) / (MANY_STEPS - FEW_STEPS)}

    def _time(self, runtime: Runtime, steps: int) -> int:
        u = sample(self.pes * self.cells)
        runtime.write("u", sliding_window_view(np.pad(u, 1), self.cells + 2)[:: self.cells])
        runtime.launch("go", steps)
        for _ in range(steps):
            before = np.pad(u, 1)
            u = u + self.computes * ALPHA * np.diff(before, 2)
        found = runtime.read("u")[0]
        np.testing.assert_allclose(found[:, 1:-1].ravel(), u, atol=1e-4)
        np.testing.assert_allclose(found[:, 0], before[: -2 : self.cells], atol=1e-4)
        np.testing.assert_allclose(found[:, -1], before[self.cells + 1 :: self.cells], atol=1e-4)
        return max(span(runtime, x) for x in range(self.pes))
