"""No index, stride or length takes a PE outside its own SRAM. `make fuzz` checks every access."""

import warnings
from functools import cache
from unittest import mock

import numpy as np

from fuzz.harness import SECONDS, fuzz
from random_programs import Case, differences
from wsesim import (
    RAMP,
    Continuation,
    Kernel,
    Layout,
    Runtime,
    SimulationError,
    array,
    descriptor,
    export,
    f16,
    f32,
    fifo,
    i16,
    i32,
    input_queue,
    ipu,
    output_queue,
    pe,
    task,
    u32,
    var,
)

LENGTH = 16
EDGES = [
    -1,
    LENGTH,
    LENGTH + 1,
    -LENGTH,
    100,
    1 << 15,
    1 << 16,
    1 << 30,
    (1 << 31) - 1,
    -1 << 31,
    1 - (1 << 31),
]
ACTIONS = 16


def wild_numbers(rng, count):
    return [rng.choice(EDGES) if rng.random() < 0.3 else rng.randrange(5) for _ in range(count)]


class Wild(Kernel):
    def __init__(self, type, index):
        self.index = index
        self.x, self.y, self.ring = array(type, LENGTH), array(type, LENGTH), fifo(type, 4)
        self.pointer, self.later = descriptor(type, advance=True), var(Continuation)
        self.outbox, self.inbox = output_queue(2, color=0), input_queue(2, color=0)

    @task
    def nothing(self):
        pass

    @export
    def act(self, action: i32, p: i32, q: i32, r: i32, s: i32, t: i32):
        a, b, c, d, e = self.index(p), self.index(q), self.index(r), self.index(s), self.index(t)
        if pe.x != 1:
            pass
        elif action == 0:
            self.x[a] = self.y[b] + 1
        elif action == 1:
            self.x[a:b] = self.y[c:d] + 1
        elif action == 2:
            pe.view(self.x, a, b, c)[:] = pe.view(self.y, d, b, e) + 1
        elif action == 3:
            pe.view(self.x, a, (b, c), (d, e))[:] = 1
        elif action == 4:
            pe.view(self.x, a, (b, c, b, c), (d, e, a, 0))[:] = 1
        elif action == 5:
            pe.circular(self.x[a:b], c, d)[:] = 1
        elif action == 6:
            self.pointer = pe.view(self.x, a, b, c)
        elif action == 7:
            self.pointer[:] = 1 + self.pointer  # may overwrite any of the kernel's data
        elif action == 8:
            self.pointer[a] = self.y[0] - 1
        elif action == 9:
            pe.attempt(self.ring, pe.view(self.y, a, b, c))
        elif action == 10:
            pe.attempt(pe.view(self.x, a, b, c), self.ring)
        elif action == 11:
            pe.start(self.outbox, pe.view(self.y, d, b, e))
            pe.view(self.x, a, b, c)[:] = self.inbox
        elif action == 12:
            pe.start(self.outbox, self.ring[:a])
            pe.start(pe.circular(self.x, b, c), self.inbox, thread=3)
        elif action == 13:
            self.later = self.nothing
        elif action == 14:
            self.later()
        else:
            pe.set_route(a, b, c)
        pe.release_host()


@cache
def wild_program(type, index):
    layout = Layout(3, 1)
    layout.place(Wild(type, index))
    layout.route(0, RAMP, RAMP)
    return layout.compile()


def test_a_pe_reaches_no_other_pe():
    def attempt(rng):
        image = wild_program(rng.choice([f32, f16, i16]), rng.choice([i32, u32]))
        with mock.patch("wsesim.engine.drivers._NATIVE_AFTER", 10**9):
            runtime = Runtime(
                image, engine=rng.choice(["fast", "tick"]), profile=rng.random() < 0.3, max_cycles=10_000
            )
            runtime.load()
        # The rows are the three PEs' SRAM, side by side in the host's memory and with their padding.
        memory = runtime._simulation.whole().sram.reshape(3, -1)
        own = image.kernels[0].data_bytes
        memory[:] = np.frombuffer(rng.randbytes(memory.size), np.uint8).reshape(memory.shape)
        memory[1, :own] *= rng.random() < 0.3
        expected = memory.copy()
        try:
            with warnings.catch_warnings(action="ignore"):
                for _ in range(4):
                    runtime.launch("act", rng.randrange(ACTIONS), *wild_numbers(rng, 5))
        finally:
            expected[1, :own] = memory[1, :own]
            assert np.array_equal(memory, expected)

    fuzz(attempt, 150)


def test_random_programs():
    def attempt(rng):
        case = Case(rng.randrange(1 << 30), large=bool(SECONDS) and rng.random() < 0.02)
        expected = case.run("tick")
        assert not differences(expected, case.run("fast", 2))
        if expected["ending"] != "finished":
            raise SimulationError(expected["ending"])

    fuzz(attempt, 6)


class WildVertex(ipu.Vertex):
    x, y, halves = ipu.updates(f32), ipu.inputs(f32), ipu.updates(f16)
    action, a, b, c, d, e = (ipu.parameter(i32) for _ in range(6))

    def compute(self):
        a, b, c, d, e = self.a, self.b, self.c, self.d, self.e
        if self.action == 0:
            self.x[a] = self.y[b] + 1
        elif self.action == 1:
            self.halves[a:b] = self.halves[c:d] + 1
        elif self.action == 2:
            pe.view(self.x, a, b, c)[:] = pe.view(self.y, d, b, e) + 1
        elif self.action == 3:
            ipu.convert(pe.view(self.halves, a, b, c), pe.view(self.y, d, b, e))
        else:
            ipu.matmul(self.x[a:b], self.y[c:d], self.y[:e], rows=b - a)


def test_a_vertex_reaches_only_its_fields():
    def attempt(rng):
        graph, ones = ipu.Graph("bow"), np.ones((3, LENGTH))
        types = {"x": f32, "y": f32, "halves": f16}
        tensors = {
            name: graph.tensor(name, type, ones.shape, 0, initial=ones) for name, type in types.items()
        }
        numbers = dict(zip("abcde", wild_numbers(rng, 5), strict=True), action=rng.randrange(5))
        middles = {name: tensor[1] for name, tensor in tensors.items()}
        graph.export("main", ipu.Execute(ipu.ComputeSet("wild").add(WildVertex(), 0, **middles, **numbers)))
        runtime = ipu.Runtime(graph)
        try:
            runtime.launch("main")
        finally:
            assert all((runtime.read(name)[::2] == 1).all() for name in types)

    fuzz(attempt, 15)
