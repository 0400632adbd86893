"""A five-point stencil with one cell on each PE, in CSL and in the DSL. It reports when PE (1, 1) ends."""

from typing import Any

import numpy as np

from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Kernel,
    Layout,
    Machine,
    Program,
    Runtime,
    array,
    export,
    f32,
    input_queue,
    output_queue,
    pe,
    u16,
)
from wsesim.image.contents import Image
from wsesim.validation.kernels.harness import CslLayout, sample, stamp

WEIGHTS = 0.5, 0.125  # of the cell itself, and of a neighbour
SIDES = {"east": (EAST, 1, 0), "west": (WEST, -1, 0), "north": (NORTH, 0, -1), "south": (SOUTH, 0, 1)}


class Cell(Kernel):
    def __init__(self, steps: int, own: np.ndarray, around: list[np.ndarray], two_inputs: bool) -> None:
        self.steps, self.two_inputs = steps, two_inputs
        self.ended = array(u16, 3)
        self.weights, self.value = array(f32, 2), array(f32, 1)
        self.across, self.along = array(f32, 1), array(f32, 1)
        self.outbox = output_queue(1, own)
        self.east, self.west, self.north, self.south = map(input_queue, (3, 2, 4, 5), around)

    @export
    def go(self) -> None:
        for _ in range(self.steps):
            self.outbox[:] = self.value * self.weights[1]
            self.value *= self.weights[0]
            if self.two_inputs:
                self.across[:] = self.east + self.west
                self.along[:] = self.north + self.south
                self.value += self.across
                self.value += self.along
            else:
                self.value += self.east
                self.value += self.west
                self.value += self.north
                self.value += self.south
        pe.timestamp(self.ended)
        pe.release_host()


class Edge(Kernel):
    def __init__(self, steps: int, own: np.ndarray, inner: np.ndarray) -> None:
        self.steps = steps
        self.weights, self.value, self.discarded = array(f32, 2), array(f32, 1), array(f32, 1)
        self.outbox, self.inbox = output_queue(1, own), input_queue(2, inner)

    @export
    def go(self) -> None:
        for _ in range(self.steps):
            self.outbox[:] = self.value * self.weights[1]
            self.discarded[:] = self.inbox
        pe.release_host()


def _color(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A PE and its four neighbours have five different ones."""
    return (x + 2 * y) % 5


class OneCellStencil(Program):
    side: int  # PEs, with the fixed cells on the edges
    steps: int
    in_dsl: bool = False

    def layout_for(self, machine: Machine) -> Layout | Image:
        layout: Any = (Layout if self.in_dsl else CslLayout)(self.side, self.side)
        is_inner, is_edge, inner_color = self._route(layout)
        own = _color(layout.x, layout.y)
        around = {
            f"{name}_color": _color(layout.x + dx, layout.y + dy) for name, (_, dx, dy) in SIDES.items()
        }
        if self.in_dsl:
            layout.place(Cell(self.steps, own, list(around.values()), machine["vector.two_inputs"]), is_inner)
            layout.place(Edge(self.steps, own, inner_color), is_edge)
            return layout
        layout.place("stencil_one_cell", is_inner, steps=self.steps, own_color=own, **around)
        layout.place(
            "stencil_one_cell_edge", is_edge, steps=self.steps, own_color=own, inner_color=inner_color
        )
        return layout.compile(machine)

    def _route(self, layout: Layout | CslLayout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the interior, the edges, and the color on which each edge hears from the interior."""

        def inside(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            return (np.minimum(x, y) > 0) & (np.maximum(x, y) < self.side - 1)

        x, y = layout.x, layout.y
        outward, inner_color = np.zeros((2, *x.shape), int)
        for side, dx, dy in SIDES.values():
            is_linked, theirs = inside(x, y) | inside(x + dx, y + dy), _color(x + dx, y + dy)
            outward[is_linked] |= side
            inner_color[is_linked] = theirs[is_linked]
            for color in range(5):
                layout.route(color, side, RAMP, where=is_linked & (theirs == color))
        for color in range(5):
            layout.route(color, RAMP, outward, where=(outward != 0) & (_color(x, y) == color))
        return inside(x, y), (outward != 0) & ~inside(x, y), inner_color

    def host(self, runtime: Runtime) -> dict:
        u, inner = sample(self.side, self.side), self.side - 2
        for x, y, w, h in ((0, 1, self.side, inner), (1, 0, inner, self.side)):  # the corners have no cell
            runtime.write("value", u[y : y + h, x : x + w, np.newaxis], x, y, w, h)
            runtime.write("weights", WEIGHTS, x, y, w, h)
        runtime.launch("go")
        for _ in range(self.steps):
            around = u[1:-1, 2:] + u[1:-1, :-2] + u[2:, 1:-1] + u[:-2, 1:-1]
            u[1:-1, 1:-1] = WEIGHTS[0] * u[1:-1, 1:-1] + WEIGHTS[1] * around
        np.testing.assert_array_equal(runtime.read("value", 1, 1, inner, inner)[..., 0], u[1:-1, 1:-1])
        return {"cycles": stamp(runtime, "ended", 1, 1)}
