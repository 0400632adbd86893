"""A = R'R by Cholesky's method, with a tile of the upper triangle on each PE of a triangle.

In step s, row s of PEs finishes its tiles of R and broadcasts them down the columns. Each PE on the diagonal
passes the one that it gets along its row, and every PE below row s subtracts the product of the two.
"""

import math
from typing import Any

import numpy as np

from _checks import MAX_SIDE, agreement, require
from wsesim import Layout, Program, Runtime, StateMachine, array, export, f32, i16, option, pe, state, var
from wsesim.lib import AnyRootBroadcast, Broadcast


class Tile(StateMachine):
    def __init__(self, layout: Layout, size: int) -> None:
        self.size = size
        self.a, self.from_above, self.from_diagonal = (array(f32, (size, size)) for _ in range(3))
        triangle = layout.x >= layout.y
        self.along_row = Broadcast(layout, groups=layout.y, where=triangle, queue=2)
        self.along_column = AnyRootBroadcast(layout, groups=layout.x, where=triangle, queue=3)
        self.step = var(i16)

    @export
    def factorise(self) -> None:
        self.step = 0
        self.goto(self.BEGIN)

    @state
    def BEGIN(self) -> Any:
        if pe.y != self.step:
            return self.SEND_DOWN
        if pe.x == pe.y:
            self.factorise_tile()
            self.from_diagonal[:] = self.a
        self.along_row.start(self.from_diagonal, then=self.SOLVE)

    def factorise_tile(self) -> None:
        a = self.a
        for k in range(self.size):
            a[k, :k] = 0.0
            a[k, k:] *= 1 / math.sqrt(a[k, k])
            for i in range(k + 1, self.size):
                a[i, i:] -= a[k, i] * a[k, i:]

    @state
    def SOLVE(self) -> Any:
        if pe.x == pe.y:
            return self.DONE
        a, r = self.a, self.from_diagonal
        for k in range(self.size):
            a[k] *= 1 / r[k, k]
            for i in range(k + 1, self.size):
                a[i] -= r[k, i] * a[k]
        self.from_above[:] = a
        return self.SEND_DOWN

    @state
    def SEND_DOWN(self) -> Any:
        if pe.x == self.step:
            return self.DONE
        self.along_column.start(self.from_above, self.step, then=self.SEND_ALONG)

    @state
    def SEND_ALONG(self) -> Any:
        if pe.y <= self.step:
            return self.NEXT
        if pe.x == pe.y:
            self.from_diagonal[:] = self.from_above
        self.along_row.start(self.from_diagonal, then=self.UPDATE)

    @state
    def UPDATE(self) -> Any:
        for i in range(self.size):
            for k in range(self.size):
                self.a[i] -= self.from_diagonal[k, i] * self.from_above[k]
        return self.NEXT

    @state
    def NEXT(self) -> Any:
        self.step += 1
        return self.BEGIN

    @state
    def DONE(self) -> None:
        pe.release_host()


class Cholesky(Program):
    """The Cholesky factor of a symmetric, positive definite matrix."""

    n: int = option(64, "rows and columns of A")
    side: int = option(4, "PEs along a side of the triangle")

    def __post_init__(self) -> None:
        require(self, "n")
        require(self, "side", high=MAX_SIDE)
        self.size = -(-self.n // self.side)  # of a tile

    def layout(self) -> Layout:
        layout = Layout(self.side, self.side)
        layout.place(Tile(layout, self.size), where=layout.x >= layout.y)
        return layout

    def host(self, runtime: Runtime) -> dict:
        n, side, size = self.n, self.side, self.size
        samples = np.random.default_rng(0).standard_normal((2 * n, n))
        a = (samples.T @ samples).astype(np.float32)
        padded = np.eye(side * size, dtype=np.float32)
        padded[:n, :n] = a
        tiles = padded.reshape(side, size, side, size).swapaxes(1, 2)
        for y in range(side):
            runtime.write("a", tiles[y, y:], px=y, py=y, h=1)
        runtime.launch("factorise")
        factor = np.zeros_like(tiles)
        for y in range(side):
            factor[y, y:] = runtime.read("a", px=y, py=y, h=1)
        r = factor.swapaxes(1, 2).reshape(padded.shape)[:n, :n]
        return {"error": agreement(r, np.linalg.cholesky(a.astype(float)).T, 1e-5), "r": r}
