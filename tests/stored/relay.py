"""The program of the stored checkpoints. They hold its hash, so it must not change."""

import numpy as np

from wsesim import (
    EAST,
    RAMP,
    WEST,
    Kernel,
    Layout,
    Program,
    array,
    export,
    i32,
    input_queue,
    output_queue,
    pe,
    task,
)


class Member(Kernel):
    def __init__(self):
        self.x = array(i32, 300)
        self.outbox, self.inbox = output_queue(2, color=0), input_queue(2, color=0)

    @export
    def add(self, extra: i32):
        if pe.x == 0:
            pe.start(self.outbox, self.x + extra, then=self.done)
        else:
            pe.start(self.x, self.x + self.inbox, then=self.done)

    @task
    def done(self):
        self.x[0] += 1000
        pe.release_host()


class Relay(Program):
    def layout(self):
        layout = Layout(2, 1)
        layout.place(Member())
        layout.route(0, RAMP, EAST, where=layout.x == 0)
        layout.route(0, WEST, RAMP, where=layout.x == 1)
        return layout

    def host(self, runtime):
        runtime.write("x", np.arange(300))
        runtime.launch("add", 5)
        return {"sums": runtime.read("x")[0, 1]}
