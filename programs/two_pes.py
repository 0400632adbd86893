"""The smallest program: one PE sends a vector east, and its neighbour adds it to its own."""

import numpy as np

from wsesim import EAST, RAMP, WEST, Kernel, Layout, Program, Runtime
from wsesim import array, export, f32, input_queue, output_queue, pe


class Pair(Kernel):
    def __init__(self, n: int) -> None:
        self.x = array(f32, n)
        self.outbox = output_queue(2, color=0)
        self.inbox = input_queue(2, color=0)

    @export
    def add(self) -> None:
        if pe.x == 0:
            self.outbox[:] = self.x
        else:
            self.x += self.inbox
        pe.release_host()


class TwoPes(Program):
    n: int = 8

    def layout(self) -> Layout:
        layout = Layout(2, 1)
        layout.place(Pair(self.n))
        layout.route(0, RAMP, EAST, where=layout.x == 0)
        layout.route(0, WEST, RAMP, where=layout.x == 1)
        return layout

    def host(self, runtime: Runtime) -> dict:
        runtime.write("x", np.arange(self.n))
        runtime.launch("add")
        return {"sum": runtime.read("x")[0, 1]}
