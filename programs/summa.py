"""C = A B by SUMMA, with a block of each matrix on each PE of a square.

In step s, column s of PEs broadcasts its blocks of A along the rows, row s broadcasts its blocks of B
along the columns, and every PE adds the product of the two to its block of C.
"""

from typing import Any

import numpy as np

from _checks import MAX_SIDE, agreement, require
from wsesim import (
    Layout,
    Program,
    Runtime,
    StateMachine,
    array,
    descriptor,
    export,
    f32,
    i16,
    option,
    pe,
    state,
    task,
    var,
)
from wsesim.lib import AnyRootBroadcast


class Blocks(StateMachine):
    def __init__(self, layout: Layout, m: int, k: int, n: int) -> None:
        self.steps = layout.width
        self.a, self.b, self.c = array(f32, (m, k)), array(f32, (k, n)), array(f32, (m, n))
        self.their_a, self.their_b = array(f32, (m, k)), array(f32, (k, n))
        self.b_row = descriptor(f32, advance=True)
        self.along_rows = AnyRootBroadcast(layout, groups=layout.y, queue=2)
        self.along_columns = AnyRootBroadcast(layout, groups=layout.x, queue=3)
        self.step = var(i16)

    @export
    def multiply(self) -> None:
        self.c[:] = 0.0
        self.step = 0
        self.goto(self.BROADCAST)

    @state
    def BROADCAST(self) -> None:
        if pe.x == self.step:
            self.their_a[:] = self.a
        if pe.y == self.step:
            self.their_b[:] = self.b
        pe.block(self.both_arrived)
        self.along_rows.start(self.their_a, self.step, then=self.both_arrived)
        self.along_columns.start(self.their_b, self.step, then=self.b_arrived)

    @task
    def b_arrived(self) -> None:
        pe.unblock(self.both_arrived)

    @task
    def both_arrived(self) -> None:
        self.goto(self.MULTIPLY)

    @state
    def MULTIPLY(self) -> Any:
        for i in range(len(self.c)):
            c_row = self.c[i]
            self.b_row = self.their_b[0]
            for factor in self.their_a[i]:
                c_row += factor * self.b_row
        self.step += 1
        return self.BROADCAST if self.step < self.steps else self.DONE

    @state
    def DONE(self) -> None:
        pe.release_host()


class Summa(Program):
    """A matrix times a matrix."""

    m: int = option(64, "rows of A and C")
    k: int = option(64, "columns of A, and rows of B")
    n: int = option(64, "columns of B and C")
    side: int = option(4, "PEs along a side of the square")

    def __post_init__(self) -> None:
        require(self, "m k n")
        require(self, "side", high=MAX_SIDE)

    def layout(self) -> Layout:
        layout = Layout(self.side, self.side)
        layout.place(Blocks(layout, *(-(-length // self.side) for length in (self.m, self.k, self.n))))
        return layout

    def host(self, runtime: Runtime) -> dict:
        rng, side = np.random.default_rng(0), self.side
        a, b = rng.random((self.m, self.k), np.float32), rng.random((self.k, self.n), np.float32)
        for name, matrix in ("a", a), ("b", b):
            padded = np.pad(matrix, [(0, -length % side) for length in matrix.shape])
            runtime.write(name, padded.reshape(side, len(padded) // side, side, -1).swapaxes(1, 2))
        runtime.launch("multiply")
        c = np.block([list(row) for row in runtime.read("c")])[: self.m, : self.n]
        return {"error": agreement(c, a @ b.astype(float), 1e-5), "c": c}
