"""A long stream: each PE along a snake adds its vector to the one that passes through it."""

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
    var,
)


class Stage(Kernel):
    def __init__(self, place: np.ndarray, words: int, rounds: int) -> None:
        self.rounds = rounds
        self.is_first, self.is_last = var(bool, place == 0), var(bool, place == place.max())
        self.data = array(f32, words)
        self.inbox, self.outbox = input_queue(2, 1 - place % 2), output_queue(2, place % 2)

    @export
    def stream(self) -> None:
        for _ in range(self.rounds):
            if self.is_first:
                self.outbox[:] = self.data
            elif self.is_last:
                self.data += self.inbox
            else:
                self.outbox[:] = self.data + self.inbox
        pe.release_host()


class Pipeline(Program):
    width: int = 64
    height: int = 16
    words: int = option(4096, "elements of a vector")
    rounds: int = option(16, "vectors that pass")

    def layout(self) -> Layout:
        layout = Layout(self.width, self.height)
        eastward = layout.y % 2 == 0
        along = np.where(eastward, layout.x, self.width - 1 - layout.x)
        place = layout.y * self.width + along
        ahead = np.where(along == self.width - 1, SOUTH, np.where(eastward, EAST, WEST))
        behind = np.where(along == 0, NORTH, np.where(eastward, WEST, EAST))
        layout.route(place % 2, RAMP, ahead, where=place < place.max())
        layout.route(1 - place % 2, behind, RAMP, where=place > 0)
        layout.place(Stage(place, self.words, self.rounds))
        return layout

    def host(self, runtime: Runtime) -> None:
        data = np.random.default_rng(0).integers(8, size=(self.height, self.width, self.words))
        runtime.write("data", data)
        runtime.launch("stream")
        last = self.height - 1, (self.width - 1) * (self.height % 2)
        expected = data[last] + self.rounds * (data.sum(axis=(0, 1)) - data[last])
        np.testing.assert_array_equal(runtime.read("data")[last], expected)
