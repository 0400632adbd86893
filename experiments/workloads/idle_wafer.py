"""A mostly idle wafer: every PE is launched, and two of them pass a number back and forth across it."""

import numpy as np

from wsesim import (
    EAST,
    RAMP,
    WEST,
    Kernel,
    Layout,
    Program,
    Runtime,
    array,
    export,
    i32,
    input_queue,
    option,
    output_queue,
    pe,
)

EASTWARD, WESTWARD = 0, 1


class Bystander(Kernel):
    @export
    def play(self) -> None:
        pe.release_host()


class Player(Kernel):
    def __init__(self, serves: bool, rounds: int) -> None:
        self.serves, self.rounds = serves, rounds
        self.ball = array(i32, 1)
        self.inbox = input_queue(2, WESTWARD if serves else EASTWARD)
        self.outbox = output_queue(2, EASTWARD if serves else WESTWARD)

    @export
    def play(self) -> None:
        for _ in range(self.rounds):
            if self.serves:
                self.outbox[:] = self.ball
                self.ball[:] = self.inbox
            else:
                self.ball[:] = self.inbox
                self.outbox[:] = self.ball + 1
        pe.release_host()


class IdleWafer(Program):
    # The most that leaves room for the vendor's memcpy.
    width: int = 755
    height: int = 1170
    rounds: int = option(50, "round trips")

    def layout(self) -> Layout:
        layout = Layout(self.width, self.height)
        row, west, east = layout.y == self.height // 2, layout.x == 0, layout.x == self.width - 1
        layout.route(EASTWARD, np.where(west, RAMP, WEST), np.where(east, RAMP, EAST), where=row)
        layout.route(WESTWARD, np.where(east, RAMP, EAST), np.where(west, RAMP, WEST), where=row)
        layout.place(Player(True, self.rounds), row & west)
        layout.place(Player(False, self.rounds), row & east)
        layout.place(Bystander(), ~(row & (west | east)))
        return layout

    def host(self, runtime: Runtime) -> None:
        runtime.launch("play")
        np.testing.assert_array_equal(runtime.read("ball", 0, self.height // 2, 1, 1), self.rounds)
