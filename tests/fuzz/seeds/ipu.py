"""A graph to mutate, with every kind of step and of field."""

import numpy as np

from wsesim import Program, f16, f32, i32, ipu, pe, u32


class Product(ipu.Vertex):
    def __init__(self):
        self.out, self.left, self.half = ipu.outputs(f32), ipu.inputs(f32), ipu.updates(f16)
        self.rows = ipu.parameter(i32)

    def compute(self):
        ipu.matmul(self.out, self.left, self.left, self.rows)
        ipu.convert(self.half, self.out)
        self.out[0] = self.total(pe.view(self.left, 3, 2, -1))
        print(f"{self.out[:2]}", pe.clock())

    def total(self, values):
        total = 0.0
        for value in values:
            total += value
        return total


class Count(ipu.MultiVertex):
    left, values = ipu.updates(i32), ipu.updates(f32)

    def compute(self, worker):
        low, high = ipu.share(len(self.values), worker)
        self.values[low:high] += 2.0 * self.values[low:high]
        if worker == 0:
            assert self.left[0] > 0
            self.left[0] -= 1


class Seed(Program):
    def build(self, graph):
        graph.seed = 1
        graph.reserve_io_tiles(2)
        a, b = graph.tensor("a", f32, (3, 4), initial=1.0), graph.tensor("b", f32, (3, 4), np.arange(3) + 1)
        half, times = graph.tensor("half", f16, (3, 4)), graph.tensor("times", u32, 3)
        left, far = graph.tensor("left", i32, 1, 0, initial=2), graph.remote_buffer("far", f32, (3, 4), 0)
        products = ipu.ComputeSet("products", stochastic_rounding=True)
        products.add(Product(), out=b[:], left=a.pieces(np.arange(6) * 2, 2).grouped(2), half=half[:], rows=2)
        count = ipu.Execute(ipu.ComputeSet("count").add(Count(), 5, left=left, values=a[1, 1:3]))
        fetch = ipu.Copy(far[0], a[[2]], row=left, name="fetch")
        loop = ipu.While(left, [count, ipu.If(left, fetch, ipu.Timestamp(times))])
        graph.export("main", [ipu.Repeat(2, [ipu.Execute(products), ipu.Copy(b, a)]), loop])

    def host(self, runtime):
        runtime.launch("main")
