"""Channels: colors that the compiler chooses."""

import numpy as np
import pytest

from wsesim import (
    EAST,
    RAMP,
    WEST,
    CompileError,
    Kernel,
    Layout,
    Runtime,
    StateMachine,
    Switch,
    array,
    control_task,
    data_task,
    export,
    f32,
    input_queue,
    load_machine,
    output_queue,
    pe,
    state,
    task,
)
from wsesim.lib import Collectives, Stencil

WSE3 = load_machine("wse3")
FREE = set(range(WSE3["router.colors"])) - set(WSE3["host.reserved_colors"])
WITH_SWITCHES = FREE & set(WSE3["router.switch_colors"])


class Listener(Kernel):
    def __init__(self, *colors):
        self.queues = [input_queue(id, color) for id, color in enumerate(colors, 2)]


class Hop(Kernel):
    def __init__(self, colors):
        self.x = array(f32, 1)
        self.inbox, self.outbox = input_queue(2, colors), output_queue(2, colors)

    @export
    def go(self):
        if pe.x % 2:
            self.x += self.inbox
        else:
            self.outbox[:] = self.x
        pe.release_host()


def claim(layout, color, where=True):
    layout.route(color, where=where, teardown=True)


def colors_of(layout, machine=WSE3):
    if not layout.placements:
        layout.place(Listener())
    return set(layout.compile(machine).switches)


def test_a_channel_for_each_of_100_pairs_takes_one_color():
    layout = Layout(20, 10)
    channels = layout.channel(100) + layout.y * 10 + layout.x // 2
    sends = layout.x % 2 == 0
    layout.route(channels, np.where(sends, RAMP, WEST), np.where(sends, EAST, RAMP))
    layout.place(Hop(channels))
    values = np.arange(200).reshape(10, 20)
    with Runtime(layout) as runtime:
        runtime.write("x", values[..., np.newaxis])
        runtime.launch("go")
    np.testing.assert_array_equal(runtime.read("x")[:, 1::2, 0], values[:, ::2] + values[:, 1::2])
    assert len(colors_of(layout)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_stretches_of_a_row_take_as_many_colors_as_meet_at_one_router(seed):
    rng, layout = np.random.default_rng(seed), Layout(60)
    spans = [
        (layout.x >= start) & (layout.x < start + rng.integers(1, 12)) for start in rng.integers(60, size=50)
    ]
    for span in spans:
        claim(layout, layout.channel(), span)
    layout.place(Listener())
    image, crowd = layout.compile(WSE3), np.sum(spans, axis=0)
    np.testing.assert_array_equal(np.bitwise_count(image.halted), crowd)
    assert len(image.switches) == crowd.max()


def test_channels_whose_queues_meet_differ_though_their_routes_do_not():
    layout = Layout(2)
    first = layout.channel(2)
    claim(layout, first + layout.x)
    layout.place(Listener(first, first + 1))
    assert len(colors_of(layout)) == 2


def test_channels_leave_reserved_and_numbered_colors_alone():
    layout = Layout(2)
    claim(layout, 10, layout.x == 0)
    layout.route(11, where=False)
    for _ in range(len(FREE) - 2):
        claim(layout, layout.channel(), layout.x == 1)
    assert colors_of(layout) == FREE
    claim(layout, layout.channel(), layout.x == 1)
    with pytest.raises(CompileError) as refused:
        colors_of(layout)
    assert (
        f"no color is left for this channel: wse3 has {len(FREE) - 2} that are neither" in refused.value.rule
    )
    assert "it meets channels from" in refused.value.rule
    assert "let fewer channels meet" in refused.value.fix
    assert "layout.channel()" in refused.value.source.text


def test_colors_with_switches_go_to_the_channels_that_need_them():
    layout, receivers = Layout(1, len(WITH_SWITCHES)), []
    for _ in FREE - WITH_SWITCHES:
        claim(layout, layout.channel())
    for row in range(layout.height):  # each meets all others, and has its switch in a row of its own
        channel, here = layout.channel(), layout.y == row
        layout.route(channel, here * WEST, here * RAMP, switches=[Switch(rx=here * EAST)])
        receivers.append(channel)
    layout.place(Listener(np.array(receivers)[:, np.newaxis]))
    switches = layout.compile(WSE3).switches
    assert set(switches) == FREE
    assert {color for color, routes in switches.items() if routes["last"].any()} == WITH_SWITCHES


@pytest.mark.parametrize(("machine", "fits"), [("wse3", False), ("wse2", True)])
def test_the_machine_decides_how_many_have_switches(machine, fits):
    layout = Layout(1)
    for _ in range(len(WITH_SWITCHES) + 1):
        claim(layout, layout.channel(reroutable=True))
    if fits:
        assert len(colors_of(layout, load_machine(machine))) == len(WITH_SWITCHES) + 1
    else:
        with pytest.raises(CompileError, match="no color with switches is left"):
            colors_of(layout, load_machine(machine))


def test_a_reroutable_channel_shares_with_none():
    layout = Layout(2)
    claim(layout, layout.channel(reroutable=True), layout.x == 0)
    claim(layout, layout.channel(), layout.x == 1)
    assert len(colors_of(layout, load_machine("wse2"))) == 2


class Rerouter(Kernel):
    def __init__(self, channel):
        self.channel = channel

    @export
    def go(self):
        pe.release_color(self.channel)


def test_pe_code_cannot_reach_a_channel_by_the_number_of_its_color():
    def layout(color):
        layout = Layout(1)
        claim(layout, layout.channel())
        layout.place(Listener() if color is None else Rerouter(color))
        return layout

    (chosen,) = colors_of(layout(None))
    with pytest.raises(CompileError, match=f"color {chosen} has no route") as refused:
        colors_of(layout(chosen))
    assert refused.value.source.text == "pe.release_color(self.channel)"


def test_pe_code_cannot_name_a_channel_that_may_share():
    layout = Layout(1)
    claim(layout, channel := layout.channel())
    layout.place(Rerouter(channel))
    with pytest.raises(CompileError, match=r"make it with reroutable=True at") as refused:
        colors_of(layout)
    assert refused.value.source.text == "pe.release_color(self.channel)"


def test_refuses_a_channel_that_nobody_asked_for():
    layout = Layout(2)
    claim(layout, layout.channel() + layout.x)
    with pytest.raises(CompileError, match="is neither a color nor a channel of this layout"):
        colors_of(layout)
    with pytest.raises(CompileError, match="a count of channels cannot be 0"):
        layout.channel(0)


def test_libraries_that_take_colors_take_channels():
    class Both(Kernel):
        def __init__(self, layout, first_color, color):
            self.u, self.out = array(f32, 2, layout.x[..., np.newaxis]), array(f32, 2)
            self.weights = array(f32, 7, range(7))
            self.stencil = Stencil(layout, 2, first_color=first_color)
            self.collectives = Collectives(layout, color=color)

        @export
        def go(self):
            self.stencil.apply(self.out, self.u, self.weights, self.add_up)

        @task
        def add_up(self):
            self.collectives.sum_all(self.out, self.finish)

        @task
        def finish(self):
            pe.release_host()

    by_hand, chosen = Layout(4, 3), Layout(4, 3)
    by_hand.place(Both(by_hand, 0, 8))
    chosen.place(Both(chosen, chosen.channel(8), chosen.channel(reroutable=True)))
    sums = []
    for layout in (by_hand, chosen):
        with Runtime(layout) as runtime:
            runtime.launch("go")
        sums.append(runtime.read("out"))
    assert sums[0].all()
    np.testing.assert_array_equal(*sums)


class Served(StateMachine):
    state_task_id = 1

    def __init__(self, layout):
        self.links = layout.channel(2) + layout.x % 2
        self.later = layout.channel(reroutable=True)
        claim(layout, self.links), claim(layout, self.later)
        self.inbox = input_queue(2, self.links, task=self.arrived)

    @export
    def go(self):
        pe.tie(self.inbox, self.later)
        pe.activate(self.first)
        pe.activate(self.any)
        self.goto(self.DONE)

    @data_task
    def arrived(self):
        pass

    @task(id=0)
    def first(self):
        pass

    @task
    def any(self):
        pass

    @control_task(id=2)
    def controlled(self):
        pass

    @state
    def DONE(self):
        pe.release_host()


def test_on_wse2_no_choice_of_the_compiler_gives_two_tasks_one_id():
    layout = Layout(2)
    layout.place(Served(layout))
    image = layout.compile("wse2")
    ids = {name: id for id, name in image.kernels[0].task_names.items()}
    assert set(image.switches) == {3, 4} and ids["first"] == 0 and ids["any"] not in (0, 1, 3, 4)
