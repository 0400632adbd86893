"""Programs whose bottleneck is known by construction. `cured` removes it, and changes nothing else."""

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
    array,
    export,
    f32,
    i32,
    input_queue,
    output_queue,
    pe,
    routine,
    task,
    var,
)
from wsesim.lib import Broadcast


class Launched(Program):
    cured: bool = False

    def host(self, runtime):
        runtime.launch("main")


class Looping(Kernel):
    def __init__(self, layout, passes):
        self.passes, self.x, self.news = var(i32, passes), array(f32, 64), array(f32, 1)
        self.broadcast = Broadcast(layout, root=6)

    @export
    def main(self):
        for _ in range(self.passes):
            self.x[:] = self.x * 0.5  # slow
        self.broadcast.start(self.news, then=self.done)

    @task
    def done(self):
        pe.release_host()


class SlowPe(Launched):
    """PE (2, 1) has ten times the work of the others, which wait for its broadcast. The cure evens it out."""

    def layout(self):
        layout = Layout(4, 3)
        is_slow = (layout.x == 2) & (layout.y == 1)
        layout.place(Looping(layout, 35 if self.cured else np.where(is_slow, 200, 20)))
        return layout


class Sender(Kernel):
    def __init__(self, color, words=2000):
        self.x, self.outbox = array(f32, words), output_queue(2, color)

    @export
    def main(self):
        self.outbox[:] = self.x  # sends
        pe.release_host()


class Receiver(Kernel):
    def __init__(self, color, words=2000):
        self.x, self.inbox = array(f32, words), input_queue(2, color)

    @export
    def main(self):
        self.x[:] = self.inbox
        pe.release_host()


def lay(layout, color, start, steps):
    """A route from a core to a core."""
    (x, y), source = start, RAMP
    moves = {EAST: (1, 0, WEST), SOUTH: (0, 1, NORTH), NORTH: (0, -1, SOUTH)}
    layout.place(Sender(color), (layout.x == x) & (layout.y == y))
    for side in steps:
        layout.route(color, source, side, where=(layout.x == x) & (layout.y == y))
        x, y, source = x + moves[side][0], y + moves[side][1], moves[side][2]
    layout.route(color, source, RAMP, where=(layout.x == x) & (layout.y == y))
    layout.place(Receiver(color), (layout.x == x) & (layout.y == y))


class SharedLink(Launched):
    """Two colors go east from PE (1, 0), unless one goes round by the second row."""

    def layout(self):
        layout = Layout(4, 2)
        lay(layout, 3, (1, 0), [EAST])
        lay(layout, 5, (0, 0), [SOUTH, EAST, EAST, EAST, NORTH] if self.cured else [EAST] * 3)
        return layout


class Relay(Kernel):
    def __init__(self, layout):
        self.x, self.last = array(f32, 200), layout.width - 1
        self.inbox, self.outbox = input_queue(2, (layout.x + 1) % 2), output_queue(2, layout.x % 2)

    @export
    def main(self):
        if pe.x > 0:
            self.x[:] = self.inbox
        if pe.x < self.last:
            self.outbox[:] = self.x  # passes on
        pe.release_host()


class Tree(Kernel):
    """PEs that have the data each pass it to one more, at half the distance of the round before."""

    def __init__(self, layout):
        self.x, self.own = array(f32, 200), var(i32, np.where(layout.x, layout.x & -layout.x, 16))
        self.inbox = input_queue(2, np.log2(np.maximum(layout.x & -layout.x, 1)).astype(int))
        self.outboxes = [output_queue(2 + color, color) for color in range(4)]

    @export
    def main(self):
        if pe.x > 0:
            self.x[:] = self.inbox
        for color in (3, 2, 1, 0):
            if self.own > 1 << color:
                self.outboxes[color][:] = self.x
        pe.release_host()


class Chain(Launched):
    """Sixteen PEs pass an array on from one to the next, or else in a tree."""

    def layout(self):
        layout = Layout(16)
        layout.place((Tree if self.cured else Relay)(layout))
        if self.cured:
            for color in range(4):
                place, far = layout.x % (2 << color), 1 << color
                layout.route(color, RAMP, EAST, where=place == 0)
                layout.route(color, WEST, EAST, where=(place > 0) & (place < far))
                layout.route(color, WEST, RAMP, where=place == far)
            return layout
        for color in range(2):
            layout.route(color, RAMP, EAST, where=(layout.x % 2 == color) & (layout.x < 15))
            layout.route(color, WEST, RAMP, where=(layout.x % 2 != color) & (layout.x > 0))
        return layout


class Saxpy(Kernel):
    def __init__(self, padding, rival):
        self.first, self.second = array(f32, 256 + padding), array(f32, 256)
        self.rival = routine("rival", rival)

    @export
    def main(self):
        if pe.x == 0:
            for _ in range(20):
                self.first[:256] += 2.0 * self.second  # clashes
        else:
            pe.spend(self.rival)
        pe.release_host()


class BankClash(Launched):
    """The sources of a multiply-add start in the same bank. A second PE is busy for `rival` cycles."""

    rival: int = 1

    def layout(self):
        layout = Layout(2)
        layout.place(Saxpy(int(self.cured), self.rival))
        return layout


class SendsThenWorks(Kernel):
    def __init__(self, in_background):
        self.x, self.outbox = array(f32, 2000), output_queue(2, 3)
        self.work, self.in_background = routine("work", 3000), in_background

    @export
    def main(self):
        if self.in_background:
            pe.start(self.outbox, self.x)
        else:
            self.outbox[:] = self.x  # blocks
        pe.spend(self.work)
        pe.release_host()


class BlockingSend(Launched):
    def layout(self):
        layout = Layout(2)
        layout.place(SendsThenWorks(self.cured), layout.x == 0)
        layout.place(Receiver(3), layout.x == 1)
        layout.route(3, RAMP, EAST, where=layout.x == 0)
        layout.route(3, WEST, RAMP, where=layout.x == 1)
        return layout


class Copies(BankClash):
    """It needs timed copies."""

    def host(self, runtime):
        if not self.cured:
            runtime.write("second", 1.0)  # copies
        runtime.launch("main")

    def layout(self):
        layout = Layout(2)
        layout.place(Saxpy(1, 1))
        return layout
