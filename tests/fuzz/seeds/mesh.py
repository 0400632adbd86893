"""A program to mutate, with those parts of the DSL that the examples lack."""

import wsesim as w
from wsesim import EAST, RAMP, WEST, Command, Program, f16, f32, i16, i32, pe, u16
from wsesim.lib import AllReduce, AnyRootBroadcast, Meter, RoutedExchange, Scatter, Stencil


class Everything(w.StateMachine):
    def __init__(self, layout):
        self.x, self.k, self.h = w.array(f32, 8, 1.0), w.array(i32, 8, align=16), w.array(f16, 4)
        self.v, self.i, self.then = w.var(f32, 2), w.var(i16, layout.x), w.var(w.Continuation)
        self.d, self.time = w.descriptor(f32, advance=True), w.array(u16, 3)
        self.fifo, self.cost = w.fifo(f32, 4, on_push=self.later), w.routine("cost", 5)
        self.inbox, self.outbox = w.input_queue(2, 0), w.output_queue(2, 0)
        self.tap, self.spout = w.input_queue(3, 1, task=self.heard), w.output_queue(3, 1, packed=False)
        self.table = {"a": (1, 2), "b": [self.x, self.x]}

    @w.export
    def main(self, n: i32):
        self.then = self.later
        self.then()
        self.goto(self.COMPUTE if n else self.TALK)

    def scaled(self, vector, factor: f32 = 2.0) -> f32:
        total = 0.0
        for value in vector:
            total += value * factor
        return total

    @w.state
    def COMPUTE(self):
        self.d = self.x[:4]
        self.d[:] = self.x[4:] + self.v * pe.view(self.x, 0, (2, 2), (1, 2))
        self.k[:] = pe.circular(self.k, self.i, 8) ^ 5
        for number, vector in enumerate(self.table["b"]):
            self.v = self.scaled(vector[number:])
        while self.i < 3 and self.v > 0:
            self.i, self.h[self.i] = self.i + 1, f16(self.v)
        self.k[0] = pe.attempt(self.fifo, self.x) + len(self.fifo)
        assert self.k[0] >= 0, f"{self.k[:2]} {self.v:.2f}"
        return self.TALK

    @w.state(number=7)
    def TALK(self):
        pe.timestamp(self.time)
        pe.spend(self.cost)
        pe.set_route(1, RAMP, RAMP)
        pe.release_color(1)
        self.spout[:] = pe.control(Command.NOP, task=self.told, data=self.i)
        pe.indexed(self.spout, 3)[:] = self.time[:1]
        if pe.x == 0:
            pe.start(self.outbox, self.x, then=self.DONE, priority="high")
        else:
            pe.start(self.x[:4], self.inbox, then=self.DONE)

    @w.state
    def DONE(self):
        pe.release_host()

    @w.task(priority="high")
    def later(self):
        print("later", self.i, pe.clock())

    @w.data_task
    def heard(self, data: u16, index: u16):
        self.k[index] = data

    @w.control_task(id=40)
    def told(self, data: u16):
        self.i = data


class Libraries(w.Kernel):
    def __init__(self, layout):
        self.x, self.whole, self.meter = w.array(f32, 2), w.array(f32, 7), Meter(1)
        self.timer = self.meter.timer("all")
        self.reduce = AllReduce(layout, groups=layout.y, pattern="tree", operation="max")
        self.scatter = Scatter(layout, where=layout.y == 0, root=-1, queue=4)
        self.broadcast = AnyRootBroadcast(layout, queue=5)

    @w.export
    def main(self, n: i32):
        self.timer.start()
        self.reduce.start(self.x, self.deal)

    @w.task
    def deal(self):
        self.scatter.start(self.x, self.whole, self.tell)

    @w.task
    def tell(self):
        self.broadcast.start(self.x, 1, self.finish)

    @w.task
    def finish(self):
        pe.release_host()


class Smoother(w.Kernel):
    def __init__(self, layout):
        self.u, self.out = w.array(f32, 7), w.array(f32, 7)
        costs = {"halo_send": 3}
        self.stencil = Stencil(layout, 4, exchange=RoutedExchange, first_color=0, meter=Meter(1), costs=costs)

    @w.export
    def main(self, n: i32):
        self.stencil.apply(self.out, self.u, self.u, self.finish)

    @w.task
    def finish(self):
        pe.release_host()


class Seed(Program):
    part: str = "everything"

    def layout(self):
        layout = w.Layout(2, 1)
        if self.part != "everything":
            layout.place(Libraries(layout) if self.part == "libraries" else Smoother(layout))
            return layout
        layout.place(Everything(layout), where=layout.y == 0)
        layout.route(0, RAMP, EAST, where=layout.x == 0, switches=[w.Switch(tx=RAMP)], ring=True)
        layout.route(0, WEST, RAMP, where=layout.x == 1, filter=w.CounterFilter(2, 1, start=0))
        layout.route(1, teardown=True)
        return layout

    def host(self, runtime):
        runtime.launch("main", 1)
