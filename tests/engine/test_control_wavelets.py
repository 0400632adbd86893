"""Rows of commands, sends that advance their switch, and control wavelets that meet a receive."""

import pytest

from engine.parts import Hear, Say, Script, along, heard, node, placed, value, vector
from wsesim import (
    EAST,
    RAMP,
    WEST,
    Command,
    Kernel,
    Layout,
    Pop,
    Switch,
    array,
    control_task,
    fifo,
    i16,
    input_queue,
    output_queue,
    pe,
    routine,
    task,
    u16,
    u32,
    var,
)

NOP, ADVANCE, RESET = Command.NOP, Command.ADVANCE, Command.RESET


@pytest.mark.parametrize("chosen", [[1, 4, 8], [3, 5, 6, 7], [2]])
def test_each_of_eight_routers_obeys_its_own_command(simulate, chosen):
    c = [ADVANCE if x in chosen else NOP for x in range(1, 9)]

    def send(self):
        self.queue[:] = pe.control(c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7])
        self.queue[:] = 7

    layout = Layout(11)
    x = layout.x
    layout.place(Script(send, queue=output_queue(0, 0)), x == 0)
    layout.place(node(hear=Hear()), x > 0)
    layout.route(0, RAMP, EAST, where=x == 0)
    layout.route(0, WEST, EAST, where=(x > 0) & (x < 10), switches=[Switch(tx=EAST | RAMP)], pop=Pop.ALWAYS)
    layout.route(0, WEST, RAMP, where=x == 10)
    runtime = simulate(layout)
    assert [x for x in range(1, 11) if heard(runtime, x) == [7]] == [*chosen, 10]


@pytest.mark.parametrize("pop", [Pop.ON_ADVANCE, Pop.ON_ADVANCE_OR_NOP])
def test_a_switch_at_its_last_position_does_not_pop_an_advance(simulate, pop):
    """As in the SDK's Cholesky, each PE in turn sends to all that follow, and then lets the next one send."""

    def take_turn(self):
        for sender in range(pe.x):
            self.words[sender : sender + 1] = self.inbox
        if pe.x < 4:
            self.outbox[:] = 10 + pe.x
            self.outbox[:] = pe.control(ADVANCE, NOP)
            self.outbox[:] = pe.control(ADVANCE, NOP)

    layout = Layout(5)
    layout.place(Script(take_turn, words=array(u32, 4), inbox=input_queue(0, 0), outbox=output_queue(0, 0)))
    layout.route(0, RAMP, EAST, where=layout.x == 0)
    switches = [Switch(tx=EAST), Switch(rx=RAMP)]
    layout.route(0, WEST, EAST | RAMP, where=layout.x % 4 > 0, switches=switches, pop=pop)
    layout.route(0, WEST, RAMP, where=layout.x == 4)
    runtime = simulate(layout)
    runtime.stop()
    assert vector(runtime, "words", 4) == [10, 11, 12, 13]


def test_a_send_advances_its_own_switch_and_no_other(simulate):
    def send(self):
        self.words[:] = 10 * pe.x + self.words
        if pe.x == 1:
            pe.advancing(self.queue)[:] = self.words
        else:
            pe.start(pe.advancing(self.queue), self.words)

    layout = placed(
        [Script(send, queue=output_queue(0, 0), words=array(u32, 3, [1, 2, 3]))] * 3 + [node(hear=Hear())]
    )
    switches = [Switch(rx=[0, WEST, WEST, 0]), Switch(rx=[0, 0, 0, 0])]
    layout.route(0, [RAMP, RAMP, RAMP, WEST], [EAST, EAST, EAST, RAMP], switches=switches, ring=True)
    runtime = simulate(layout)
    runtime.stop()
    assert heard(runtime, 3) == [21, 22, 23, 11, 12, 13, 1, 2, 3]
    assert runtime.counters()["sent"].sum() == 9


class Messages(Kernel):
    """Receives three messages of up to four words."""

    def __init__(self, is_told, delay):
        self.inbox, self.words = input_queue(0, 0), array(u32, 12)
        self.count, self.cuts, self.is_told, self.delay = var(i16), var(i16), is_told, routine("delay", delay)

    def begin(self):
        pe.activate(self.next)

    @task
    def next(self):
        pe.spend(self.delay)
        if self.count < 3:
            part = self.words[4 * self.count :][:4]
            pe.start(part, self.inbox, then=self.next, on_control=self.cut if self.is_told else True)
        self.count += 1

    @task
    def cut(self):
        self.cuts += 1
        pe.activate(self.next)

    @control_task(id=40)
    def unused(self):
        """It must not make the scheduler take sentinels."""


@pytest.mark.parametrize(("is_told", "delay"), [(True, 0), (True, 200), (False, 0)])
def test_a_sentinel_ends_a_receive(simulate, is_told, delay):
    def send(self):
        self.queue[:2] = 5
        self.queue[:] = pe.control(NOP)
        self.queue[:] = pe.control(sentinel=True)
        self.queue[:] = pe.control(ADVANCE, sentinel=True)
        self.queue[:4] = 6

    row = [Script(send, queue=output_queue(0, 0)), node(messages=Messages(is_told, delay))]
    runtime = simulate(along(placed(row), 0, 0, 1))
    runtime.stop()
    assert vector(runtime, "messages.words", 1) == [5, 5, 0, 0, 0, 0, 0, 0, 6, 6, 6, 6]
    assert value(runtime, "messages.cuts", 1) == 2 * is_told


class Counted(Kernel):
    """The wavelet that ends a message says how long that was."""

    def __init__(self):
        self.inbox, self.words, self.length = input_queue(0, 0), array(u32, 6), var(u16)

    def begin(self):
        pe.start(self.words, self.inbox, on_control=True)

    @control_task(id=40)
    def ended(self, length: u16):
        self.length = length


def send_a_message(self):
    self.queue[:3] = 9
    self.queue[:] = pe.control(task=40, data=3)


def test_a_wavelet_that_ends_a_receive_goes_on_to_its_task(simulate):
    runtime = simulate(
        along(placed([Script(send_a_message, queue=output_queue(0, 0)), node(it=Counted())]), 0, 0, 1)
    )
    runtime.stop()
    assert (vector(runtime, "it.words", 1), value(runtime, "it.length", 1)) == ([9, 9, 9, 0, 0, 0], 3)


def test_control_wavelets_pass_through_a_fifo_if_they_are_transformed(simulate):
    def relay(self):
        pe.start(self.buffer, pe.transformed(self.inbox)[:4])
        pe.start(pe.transformed(self.outbox), self.buffer[:4])

    middle = Script(relay, inbox=input_queue(0, 1), outbox=output_queue(1, 0), buffer=fifo(u32, 2))
    layout = placed([Script(send_a_message, queue=output_queue(0, 1)), middle, node(it=Counted())])
    runtime = simulate(along(along(layout, 1, 0, 1), 0, 1, 2))
    runtime.stop()
    assert (vector(runtime, "it.words", 2), value(runtime, "it.length", 2)) == ([9, 9, 9, 0, 0, 0], 3)


def test_wavelets_wait_in_the_router_until_a_queue_is_tied_to_their_color(simulate):
    def receive(self):
        pe.spend(self.pause)
        pe.tie(self.inbox, 0)
        self.words[:] = self.inbox

    late = Script(receive, inbox=input_queue(0, 1), words=array(u32, 2), pause=routine("pause", 300))
    layout = along(placed([node(say=Say([4, 5])), late]), 0, 0, 1)
    layout.route(1, where=False)
    assert vector(simulate(layout), "words", 1) == [4, 5]
