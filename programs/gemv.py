"""y = A x, with a block of A on each PE. Both x and y lie on the north-west PE."""

import numpy as np

from _checks import MAX_SIDE, agreement, require
from wsesim import Layout, Program, Runtime, StateMachine, array, descriptor, export, f32, option, pe, state
from wsesim.lib import Broadcast, Gather, Reduce, Scatter


class Block(StateMachine):
    def __init__(self, layout: Layout, rows: int, columns: int) -> None:
        self.a = array(f32, (columns, rows))  # transposed
        self.column = descriptor(f32, advance=True)
        self.x, self.x_part = array(f32, columns * layout.width), array(f32, columns)
        self.y, self.y_part = array(f32, rows * layout.height), array(f32, rows)
        self.scatter = Scatter(layout, where=layout.y == 0, queue=2)
        self.broadcast = Broadcast(layout, groups=layout.x, queue=3)
        self.reduce = Reduce(layout, groups=layout.y, queue=4)
        self.gather = Gather(layout, where=layout.x == 0, queue=5)

    @export
    def multiply(self) -> None:
        self.goto(self.SCATTER)

    @state
    def SCATTER(self) -> None:
        self.scatter.start(self.x_part, self.x, then=self.BROADCAST)

    @state
    def BROADCAST(self) -> None:
        self.broadcast.start(self.x_part, then=self.MULTIPLY)

    @state
    def MULTIPLY(self) -> None:
        self.y_part[:] = 0.0
        self.column = self.a[0]
        for factor in self.x_part:
            self.y_part += factor * self.column
        self.reduce.start(self.y_part, then=self.GATHER)

    @state
    def GATHER(self) -> None:
        self.gather.start(self.y, self.y_part, then=self.DONE)

    @state
    def DONE(self) -> None:
        pe.release_host()


class Gemv(Program):
    """A matrix times a vector."""

    m: int = option(128, "rows of A")
    n: int = option(96, "columns of A")
    width: int = option(4, "columns of PEs")
    height: int = option(4, "rows of PEs")

    def __post_init__(self) -> None:
        require(self, "m n")
        require(self, "width height", high=MAX_SIDE)
        self.rows, self.columns = -(-self.m // self.height), -(-self.n // self.width)  # of a block

    def layout(self) -> Layout:
        layout = Layout(self.width, self.height)
        layout.place(Block(layout, self.rows, self.columns))
        return layout

    def host(self, runtime: Runtime) -> dict:
        rng = np.random.default_rng(0)
        a, x = rng.random((self.m, self.n), np.float32), rng.random(self.n, np.float32)
        more_rows, more_columns = -self.m % self.height, -self.n % self.width  # zeros fill the last blocks
        padded = np.pad(a, ((0, more_rows), (0, more_columns)))
        blocks = padded.reshape(self.height, self.rows, self.width, -1)
        runtime.write("a", blocks.transpose(0, 2, 3, 1))
        runtime.write("x", np.pad(x, (0, more_columns)), w=1, h=1)
        runtime.launch("multiply")
        y = runtime.read("y", w=1, h=1).ravel()[: self.m]
        return {"error": agreement(y, a @ x.astype(float), 1e-5), "y": y}
