"""A declaration copies what it is given."""

import tracemalloc
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from wsesim import (
    EAST,
    RAMP,
    WEST,
    CounterFilter,
    Kernel,
    Layout,
    Runtime,
    Switch,
    array,
    export,
    f32,
    i32,
    input_queue,
    output_queue,
    pe,
    var,
)


@dataclass(frozen=True)
class Settings:
    values: list


class Holder(Kernel):
    def __init__(self, given):
        self.x, self.v, self.seen = array(f32, 2, given), var(f32, given), array(f32, 5)
        self.plain, self.nested = given, {"key": [(given,)]}
        self.spaces = SimpleNamespace(values=given), Settings(given)

    @export
    def main(self):
        self.seen[0], self.seen[1], self.seen[2] = self.plain[0], self.nested["key"][0][0][0], self.later[0]
        self.seen[3], self.seen[4] = self.spaces[0].values[0], self.spaces[1].values[0]
        pe.release_host()


@pytest.mark.parametrize("buffer", [np.zeros(2, "f4"), np.zeros(2), [0.0, 0.0]], ids=["f4", "f8", "list"])
def test_one_buffer_serves_two_kernels(buffer):
    layout, kernels = Layout(2), []
    for x in range(2):
        buffer[:] = [x + 1.0] * 2
        kernels.append(Holder(buffer))
    for x, kernel in enumerate(kernels):
        buffer[:] = [x + 1.0] * 2
        kernel.later = buffer
        layout.place(kernel, layout.x == x)
    buffer[:] = [9.0] * 2
    with Runtime(layout) as runtime:
        runtime.launch("main")
    for name in ("x", "v", "seen"):
        assert [set(values) for values in runtime.read(name)[0].tolist()] == [{1}, {2}]


def test_a_constructor_can_still_fill_what_it_has_assigned():
    class Base(Kernel):
        def __init__(self, table):
            self.table = self.alias = table

    class Filler(Base):
        def __init__(self):
            super().__init__(table := [])
            table.append(7)

    kernel = Filler()
    assert kernel.table == [7]
    assert kernel.alias is kernel.table


class Sender(Kernel):
    def __init__(self, color):
        self.x, self.inbox, self.outbox = array(i32, 1), input_queue(2, color), output_queue(2, color)

    @export
    def main(self):
        if pe.x == 0:
            self.outbox[:] = pe.view(self.x, 0, 1) + 5
            self.outbox[:] = 6
        else:
            self.x[:] = self.inbox
        pe.release_host()


def test_routes_queues_switches_and_filters_keep_their_arguments():
    layout = Layout(2)
    color, rx, tx, where, start, side = given = [
        np.array(values) for values in ([3, 3], [RAMP, WEST], [EAST, RAMP], [True, True], [0, 1], [0, 0])
    ]
    switch, filter = Switch(rx=side), CounterFilter(2, 1, start=start)
    start[:], side[:] = 0, 99
    layout.route(color, rx, tx, where=where, switches=[switch], filter=filter)
    layout.place(Sender(color), where)
    for values in given:
        values[:] = 0
    with Runtime(layout) as runtime:
        runtime.launch("main")
    assert runtime.read("x").ravel().tolist() == [0, 6]


def test_copies_of_what_repeats_take_no_memory():
    layout, kept = Layout(512, 512), []
    tracemalloc.start()
    kept.append(array(f32, 64, np.broadcast_to(np.arange(64.0), (512, 512, 64))))
    for row in range(50):
        layout.route(layout.x % 2, WEST, EAST, where=layout.y == row)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 1_000_000


def test_a_type_error_within_a_constructor_stays_what_it_is():
    class Wrong(Kernel):
        def __init__(self):
            len(3)

    with pytest.raises(TypeError, match="has no len"):
        Wrong()
