"""Single calls of small vertices on an IPU, between two reads of the tile's cycle counter."""

from typing import Any

import numpy as np

from wsesim import Program, f16, f32, pe, u32
from wsesim.ipu import (
    ComputeSet,
    Copy,
    Execute,
    Graph,
    MultiVertex,
    Runtime,
    Timestamp,
    Vertex,
    inputs,
    matmul,
    outputs,
    share,
    updates,
)

AMP_SIDE = 16
WORKERS = 6


class Elementwise(MultiVertex):
    def __init__(self, type: Any = f32) -> None:
        self.a, self.b, self.c = updates(type), updates(type), updates(type)


class Add(Elementwise):
    def compute(self, worker: int) -> None:
        low, high = share(len(self.a), worker)
        self.a[low:high] = self.b[low:high] + self.c[low:high]


class ScaledAdd(Elementwise):
    def compute(self, worker: int) -> None:
        low, high = share(len(self.a), worker)
        self.a[low:high] += 0.5 * self.b[low:high]


class Rotation(Elementwise):
    """Two passes of a * x + b * y, each of two statements."""

    assembly = True

    def compute(self, worker: int) -> None:
        low, high = share(len(self.a), worker)
        a, b, c = self.a[low:high], self.b[low:high], self.c[low:high]
        c[:] = 0.6 * a
        c -= 0.8 * b
        b *= 0.6
        b += 0.8 * a


class Triad(Vertex):
    assembly = True
    a, b, c = outputs(f32), inputs(f32), inputs(f32)

    def compute(self) -> None:
        self.a[:] = self.b + 3.0 * self.c


class Matmul(Vertex):
    out, x, w = outputs(f16), inputs(f16), inputs(f16)

    def compute(self) -> None:
        matmul(self.out, self.x, self.w, len(self.x) // AMP_SIDE)


class Dot(Vertex):
    total, x, y = outputs(f32), inputs(f32), inputs(f32)

    def compute(self) -> None:
        total = 0.0
        for i in range(len(self.x)):
            total += self.x[i] * self.y[i]
        self.total[0] = total


class Pi(Vertex):
    cycles, total = outputs(u32), outputs(f32)

    def __init__(self, slices: int) -> None:
        self.slices = slices

    def compute(self) -> None:
        began, total = pe.clock(), 0.0
        for i in range(self.slices):
            x = (f32(i) - 0.5) * (1 / self.slices)
            total += 4 / (1 + x * x)
        self.cycles[0] = pe.clock() - began
        self.total[0] = total


ELEMENTWISE: dict[str, type[Elementwise]] = {"add": Add, "scaled add": ScaledAdd, "rotation": Rotation}


class IpuCall(Program):
    """Reports `cycles` with the timer's cost, `net_cycles` without, and for pi the vertex's own count."""

    kernel: str
    n: int = 1
    half: bool = False
    tiles: int = 1

    def build(self, graph: Graph) -> None:
        stamps = graph.tensor("stamps", u32, 3, 0)
        self._inner = graph.tensor("inner", u32, 1, 0)
        first, second, third = (Timestamp(stamps[number]) for number in range(3))
        graph.export("main", [first, second, self._step(graph), third])

    def _step(self, graph: Graph) -> Any:
        def rows(name: str, type: Any, length: int, count: int = 1) -> Any:
            """`count` on each tile."""
            shape = (self.tiles * count, length)
            return graph.tensor(name, type, shape, np.repeat(np.arange(self.tiles), count), initial=1)[:]

        call, n = ComputeSet(self.kernel), self.n
        if self.kernel in ELEMENTWISE:
            type = f16 if self.half else f32
            call.add(ELEMENTWISE[self.kernel](type), **{name: rows(name, type, n) for name in "abc"})
        elif self.kernel == "triad":
            call.add(Triad(), **{name: rows(name, f32, n // WORKERS, WORKERS) for name in "abc"})
        elif self.kernel == "matmul":
            matrices = {name: rows(name, f16, n * AMP_SIDE) for name in ("out", "x")}
            call.add(Matmul(), **matrices, w=rows("w", f16, AMP_SIDE**2))
        elif self.kernel == "dot":
            vectors = {name: rows(name, f32, n // WORKERS, WORKERS) for name in "xy"}
            call.add(Dot(), **vectors, total=rows("total", f32, 1, WORKERS))
        elif self.kernel == "pi":
            call.add(Pi(n), cycles=self._inner, total=rows("total", f32, 1))
        elif self.kernel == "copy":
            return Copy(rows("from", f32, n), rows("to", f32, n))
        return Execute(call)

    def host(self, runtime: Runtime) -> dict[str, int]:
        runtime.launch("main")
        timer, timed = np.diff(runtime.read("stamps")).tolist()
        inner = int(runtime.read(self._inner)[0])
        return {"timer": timer, "cycles": timed, "net_cycles": timed - timer, "inner_cycles": inner}
