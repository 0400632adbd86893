"""An IPU's program that computes and exchanges between its first tile and its last, in few cycles."""

import numpy as np

from wsesim import Program, f32
from wsesim.ipu import ComputeSet, Copy, Execute, Vertex, inputs, outputs


class Halve(Vertex):
    new, old = outputs(f32), inputs(f32)

    def compute(self):
        self.new[:] = self.old * 0.5


class TinyIpu(Program):
    def build(self, graph):
        tiles = np.array([0, graph.tiles - 1])
        old, new = (graph.tensor(name, f32, (2, 4), tiles=tiles) for name in ("old", "new"))
        halve = ComputeSet("halve").add(Halve(), new=new[:], old=old[np.array([1, 0])])
        graph.export("main", [Execute(halve), Copy(new[:], old[:])])

    def host(self, runtime):
        runtime.write("old", np.ones((2, 4)))
        runtime.launch("main")
        return {"old": runtime.read("old")}
