"""A sum over the whole wafer: along the rows, up the first column, and back to every PE by multicast."""

import numpy as np

from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Kernel,
    Layout,
    Program,
    Runtime,
    array,
    export,
    f32,
    input_queue,
    option,
    output_queue,
    pe,
)

ROW, COLUMN, BROADCAST = 0, 2, 4  # a chain alternates between its color and the next


class Member(Kernel):
    def __init__(self, layout: Layout, words: int) -> None:
        x, y = layout.x, layout.y
        self.last_x, self.last_y = layout.width - 1, layout.height - 1
        self.data = array(f32, words)
        self.from_east, self.from_south = input_queue(2, ROW + 1 - x % 2), input_queue(3, COLUMN + 1 - y % 2)
        self.total = input_queue(4, BROADCAST)
        self.outbox = output_queue(2, np.select([x > 0, y > 0], [ROW + x % 2, COLUMN + y % 2], BROADCAST))

    @export
    def all_reduce(self) -> None:
        if pe.x == self.last_x:
            self.outbox[:] = self.data
        elif pe.x > 0 or pe.y == self.last_y:
            self.outbox[:] = self.data + self.from_east
        else:
            self.data += self.from_east
            self.data += self.from_south
            self.outbox[:] = self.data
        if pe.x > 0 or pe.y > 0:
            self.data[:] = self.total
        pe.release_host()


class AllReduce(Program):
    # The most that leaves room for the vendor's memcpy.
    width: int = 755
    height: int = 1170
    words: int = option(8, "elements of a vector")

    def layout(self) -> Layout:
        layout = Layout(self.width, self.height)
        x, y = layout.x, layout.y
        has_east, has_south = x < self.width - 1, (x == 0) & (y < self.height - 1)
        layout.route(ROW + x % 2, RAMP, WEST, where=x > 0)
        layout.route(ROW + 1 - x % 2, EAST, RAMP, where=has_east)
        layout.route(COLUMN + y % 2, RAMP, NORTH, where=(x == 0) & (y > 0))
        layout.route(COLUMN + 1 - y % 2, SOUTH, RAMP, where=has_south)
        source = np.select([x > 0, y > 0], [WEST, NORTH], RAMP)
        layout.route(BROADCAST, source, has_east * EAST | has_south * SOUTH | (x + y > 0) * RAMP)
        layout.place(Member(layout, self.words))
        return layout

    def host(self, runtime: Runtime) -> None:
        # Whole numbers this small add up exactly in float32, in any order.
        shape = self.height, self.width, self.words
        data = np.random.default_rng(0).integers(8, size=shape, dtype=np.uint8)
        runtime.write("data", data)
        runtime.launch("all_reduce")
        np.testing.assert_array_equal(runtime.read("data"), np.broadcast_to(data.sum(axis=(0, 1)), shape))
