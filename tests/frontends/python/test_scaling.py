"""The time and memory of compiling grow no faster than the program does."""

import itertools
import sys
import tracemalloc

import numpy as np
import pytest

from pe_code import cell, kernel_text
from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    CounterFilter,
    Kernel,
    Layout,
    Switch,
    input_queue,
    output_queue,
)


class Ends(Kernel):
    def __init__(self, *colors):
        self.inboxes = [input_queue(id, color) for id, color in enumerate(colors, 2)]
        self.outbox = output_queue(2, colors[0])


def linked(side):
    """Each PE sends to the east and to the south, on a channel for each link."""
    layout = Layout(side, side)
    arriving = np.full((2, side, side), layout.channel())
    layout.route(arriving[0], teardown=True, where=layout.x == 0)
    arriving[1] = layout.channel()
    layout.route(arriving[1], teardown=True, where=layout.y == 0)
    for y, x in np.ndindex(side, side):
        for axis, (to_x, to_y, out, back) in enumerate([(x + 1, y, EAST, WEST), (x, y + 1, SOUTH, NORTH)]):
            if max(to_x, to_y) < side:
                arriving[axis, to_y, to_x] = link = layout.channel()
                layout.route(link, RAMP, out, where=(layout.x == x) & (layout.y == y))
                layout.route(link, back, RAMP, where=(layout.x == to_x) & (layout.y == to_y))
    kernel = Ends(*arriving)
    del kernel.outbox
    layout.place(kernel)
    return layout


def compiled(layout):
    """The image, and the calls that making it took. Unlike the time, they are the same in every run."""
    events = itertools.count()
    sys.setprofile(lambda *_: next(events))
    try:
        return layout.compile(), next(events)
    finally:
        sys.setprofile(None)


def test_a_channel_for_each_link_takes_work_in_proportion():
    def work(side):
        image, calls = compiled(layout := linked(side))
        assert len(image.switches) <= 6
        return calls / len(layout.channels)

    assert work(16) < 1.2 * work(6)


GROWING = {
    "stores": (
        "self.a, self.b = array(i32, N), array(i32, N)",
        "for i in tuple(range(N)): self.a[i] = self.b[i]",
    ),
    "descriptors": ("self.a = array(i32, 1)\nself.d = [descriptor(i32, self.a) for _ in range(N)]", "pass"),
}


@pytest.mark.parametrize("name", GROWING)
def test_a_larger_kernel_takes_work_in_proportion(name):
    def work(count):
        (layout := Layout(1)).place(cell(f"N = {count}\n" + kernel_text(*GROWING[name]))["K"]())
        return compiled(layout)[1] / count

    assert work(600) < 1.05 * work(150)


def a_route(layout, row, here):
    layout.route(0, np.where(here, RAMP, 0), np.where(here, RAMP, 0), where=here)


def a_switch_and_a_filter(layout, row, here):
    options = {"switches": [Switch(rx=np.where(here, WEST, 0))], "filter": CounterFilter(1 + here, 1)}
    layout.route(0, RAMP, RAMP, where=here, ring=here, **options)


def a_kernel(layout, row, here):
    layout.route(channel := layout.channel(), RAMP, RAMP, where=here)
    layout.place(Ends(channel), here)


def the_same_again(layout, row, here):
    layout.route(0, RAMP, RAMP, where=layout.x != layout.y)


@pytest.mark.parametrize("call", [a_route, a_switch_and_a_filter, a_kernel, the_same_again])
def test_memory_follows_the_routes_and_not_the_calls(call):
    def peak(calls):
        tracemalloc.start()
        layout = Layout(256, 256)
        for row in range(calls):
            call(layout, row, (layout.y == row) & (layout.x > 0))
        if not layout.placements:
            layout.place(Ends(0))
        layout.compile()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert (peak(22) - peak(2)) / 20 < 256 * 256 / 2  # a mask alone would take a byte for each PE
