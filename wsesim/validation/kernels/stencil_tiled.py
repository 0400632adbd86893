"""One tile of a star stencil, in CSL and in the DSL, between four neighbours that are never late.

The published period barely depends on the number of tiles, so one stands for all.
"""

from typing import Any

import numpy as np

from wsesim import (
    Kernel,
    Layout,
    Machine,
    Program,
    Runtime,
    array,
    export,
    f32,
    i16,
    i32,
    input_queue,
    output_queue,
    pe,
    task,
    u16,
    var,
)
from wsesim.image.contents import Image
from wsesim.validation.kernels.harness import CslLayout, sample, span
from wsesim.validation.kernels.routes import at, route_path

FEW, MANY = 2, 4  # iterations
TILE, NEIGHBOURS = (1, 1), ((0, 1), (2, 1), (1, 0), (1, 2))  # west, east, north, south
ALL_THREADS: dict[str, Any] = {"host.reserved_microthreads": [], "host.reserved_output_queues": []}
"""Overrides for the DSL. Eight transfers at once need the host's microthread, as in the original."""


class Tile(Kernel):
    def __init__(self, width: int, height: int, radius: int, waits: bool) -> None:
        self.shape, self.waits = (height, width), waits
        self.pitch = pitch = width + 2 * radius + 1
        self.centre = centre = radius * pitch + radius
        strips = centre, centre + width - radius, centre, centre + (height - radius) * pitch
        halos = centre - radius, centre + width, radius, centre + height * pitch
        shapes = (height, radius), (height, radius), (radius, width), (radius, width)
        self.strips = list(zip(strips, shapes, strict=True))
        self.halos = list(zip(halos, shapes, strict=True))
        self.terms = [
            (far, centre + far * step) for far in range(1, radius + 1) for step in (-pitch, pitch, -1, 1)
        ]
        self.began, self.ended = array(u16, 3), array(u16, 3)
        self.iterations, self.done, self.pending = var(i32), var(i32), var(i16)
        self.own_share, self.weights = var(f32), array(f32, radius + 1)
        self.sums, self.cells = (array(f32, (height + 2 * radius) * pitch) for _ in range(2))
        self.outboxes = [output_queue(id, side) for side, id in enumerate((1, 0, 2, 3))]
        self.inboxes = [input_queue(id, 4 + side) for side, id in enumerate((5, 4, 6, 7))]

    @export
    def go(self) -> None:
        self.own_share = self.weights[0] / self.weights[1]
        pe.timestamp(self.began)
        pe.activate(self.exchange)

    @task
    def exchange(self) -> None:
        if self.done >= self.iterations:
            pe.timestamp(self.ended)
            pe.release_host()
            return
        self.pending = 8
        sent = self.sent_west, self.sent_east, self.sent_north, self.sent_south
        for outbox, (first, shape), then in zip(self.outboxes, self.strips, sent, strict=True):
            strip = pe.view(self.cells, first, shape, (self.pitch, 1))
            pe.start(outbox, strip, then=then if self.waits else None, priority="high")
        received = self.got_west, self.got_east, self.got_north, self.got_south
        for inbox, (first, shape), then in zip(self.inboxes, self.halos, received, strict=True):
            halo = pe.view(self.cells, first, shape, (self.pitch, 1))
            pe.start(halo, inbox, then=then if self.waits else None, priority="high")
        if not self.waits:
            pe.activate(self.compute)
        self.done += 1

    def count_down(self) -> None:
        self.pending -= 1
        if self.pending == 0:
            pe.activate(self.compute)

    # A task for each transfer, since activations of one task would merge.
    sent_west, sent_east, sent_north, sent_south = map(task, [count_down] * 4)
    got_west, got_east, got_north, got_south = map(task, [count_down] * 4)

    @task
    def compute(self) -> None:
        cells = pe.view(self.cells, self.centre, self.shape, (self.pitch, 1))
        sums = pe.view(self.sums, self.centre, self.shape, (self.pitch, 1))
        if len(self.weights) == 2:  # with one weight for all neighbours, adds do, and they are faster
            sums[:] = self.own_share * cells
            for _, first in self.terms:
                sums += pe.view(self.cells, first, self.shape, (self.pitch, 1))
            cells[:] = self.weights[1] * sums
        else:
            sums[:] = self.weights[1] * pe.view(self.cells, self.terms[0][1], self.shape, (self.pitch, 1))
            for far, first in self.terms[1:]:
                sums += self.weights[far] * pe.view(self.cells, first, self.shape, (self.pitch, 1))
            cells[:] = sums + self.weights[0] * cells
        pe.activate(self.exchange)


class Neighbour(Kernel):
    def __init__(self, words: int, side: int) -> None:
        self.halos, self.strips = array(f32, words), array(f32, words)
        self.inbox, self.outbox = input_queue(2, side), output_queue(3, 4 + side)

    @export
    def arm(self) -> None:
        pe.start(self.outbox, self.halos)
        pe.start(self.strips, self.inbox)
        pe.release_host()


class TiledStencil(Program):
    width: int
    height: int
    radius: int
    waits: bool = True  # for the transfers, before it computes
    in_dsl: bool = False

    @property
    def strip_shapes(self) -> list[tuple[int, int]]:
        return [(self.height, self.radius)] * 2 + [(self.radius, self.width)] * 2

    def layout_for(self, machine: Machine) -> Layout | Image:
        layout: Any = (Layout if self.in_dsl else CslLayout)(3, 3)
        for side, (place, (rows, columns)) in enumerate(zip(NEIGHBOURS, self.strip_shapes, strict=True)):
            route_path(layout, side, [TILE, place])
            route_path(layout, 4 + side, [place, TILE])
            words = (FEW + MANY) * rows * columns
            if self.in_dsl:
                layout.place(Neighbour(words, side), at(layout, place))
            else:
                layout.place("stencil_neighbour", at(layout, place), words=words, side=side)
        shape, where = {"width": self.width, "height": self.height, "radius": self.radius}, at(layout, TILE)
        if self.in_dsl:
            layout.place(Tile(**shape, waits=self.waits), where)
            return layout
        if self.radius == 1:
            return layout.place("stencil_tiled_near", where, shape=shape, waits=self.waits).compile(machine)
        return layout.place("stencil_tiled", where, shape=shape).compile(machine)

    def host(self, runtime: Runtime) -> dict:
        r = self.radius
        weights = np.arange(r + 1, 0, -1) / (2 * (r + 1) ** 2)
        cells = sample(self.height + 2 * r, self.width + 2 * r + 1)
        halos = [side + sample(FEW + MANY, *shape) for side, shape in enumerate(self.strip_shapes)]
        runtime.write("weights", weights, *TILE, 1, 1)
        runtime.write("cells", cells.ravel(), *TILE, 1, 1)
        for place, halo in zip(NEIGHBOURS, halos, strict=True):
            runtime.write("halos", halo.ravel(), *place, 1, 1)
        runtime.launch("arm")
        few, many = (self._time(runtime, iterations) for iterations in (FEW, FEW + MANY))
        strips = [_iterate(cells[:, :-1], weights, each) for each in zip(*halos, strict=True)]
        np.testing.assert_allclose(runtime.read("cells", *TILE, 1, 1)[0, 0], cells.ravel(), atol=1e-4)
        for place, sent in zip(NEIGHBOURS, zip(*strips, strict=True), strict=True):
            np.testing.assert_allclose(runtime.read("strips", *place, 1, 1)[0, 0], np.ravel(sent), atol=1e-4)
        return {"cycles": (many - few) / (MANY - FEW)}

    def _time(self, runtime: Runtime, until: int) -> int:
        runtime.write("iterations", until, *TILE, 1, 1)
        runtime.launch("go")
        return span(runtime, *TILE)


def _iterate(cells: np.ndarray, weights: np.ndarray, halos: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    """One iteration in place. Returns the strips that it sends."""
    r = len(weights) - 1
    old = cells[r:-r, r:-r].copy()
    cells[r:-r, :r], cells[r:-r, -r:], cells[:r, r:-r], cells[-r:, r:-r] = halos
    around = (
        weights[abs(far)] * np.roll(cells, far, axis) for far in range(-r, r + 1) if far for axis in (0, 1)
    )
    cells[r:-r, r:-r] = (weights[0] * cells + sum(around))[r:-r, r:-r]
    return [old[:, :r], old[:, -r:], old[:r], old[-r:]]
