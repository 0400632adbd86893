"""What runs well here and may go otherwise on the chip, and what the chip's routers cannot do."""
# ruff: noqa: E501

import math
import warnings

import numpy as np
import pytest

from broken_programs import Peer, assert_says, diagnosis, pair, placed, release
from wsesim import (
    EAST,
    RAMP,
    WEST,
    Command,
    CompileError,
    Fault,
    Layout,
    Pop,
    ProgramWarning,
    Runtime,
    Switch,
    array,
    control_task,
    data_task,
    f16,
    f32,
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

ADVANCE, NOP = Command.ADVANCE, Command.NOP


def warning(layout, **options):
    return diagnosis(layout, ProgramWarning, **options)


def assert_quiet(layout, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with Runtime(layout, threads=1, **options) as runtime:
            runtime.launch("main")


def peer(body, sends_on=4, receives_on=4, kind=Peer, **members):
    kernel = kind(body, sends_on, receives_on)
    vars(kernel).update(members)
    return kernel


def row(*kernels):
    layout = Layout(len(kernels))
    for x, kernel in enumerate(kernels):
        layout.place(kernel, layout.x == x)
    return layout


def send(self):
    pe.spend(self.pause)
    self.outbox[:] = self.data[:20]
    pe.release_host()


def receive_40(self):
    self.data[:40] = self.inbox
    pe.release_host()


def merging(pause):
    senders = (peer(send, pause=routine("pause", cycles)) for cycles in (0, pause))
    layout = row(next(senders), peer(receive_40), next(senders))
    layout.route(4, [RAMP, WEST | EAST, RAMP], [EAST, RAMP, WEST])
    return layout


def test_two_sources_that_meet_at_a_router():
    assert_says(
        warning(merging(0), machine="wse2"),
        """
        PE (1, 0), cycle N: wavelets of color 4 meet at this router from two sides at once, and the chip's behaviour is then not known
          such wavelets are sent at
            LINE: self.outbox[:] = self.data[:20]
          fix: let the senders take turns, for example through a switch, or give each its own color
        """,
    )
    assert_quiet(merging(200), machine="wse2")


class Counting(Peer):
    def __init__(self, body, sends_on, receives_on):
        super().__init__(body, sends_on, receives_on)
        self.inbox, self.count = input_queue(3, receives_on, task=self.arrived), var(i16)

    @data_task
    def arrived(self):
        self.count += 1


def stream(self):
    for _ in range(20):
        pe.spend(self.gap)
        self.outbox[:] = self.data[:2]
    pe.release_host()


def rerouting(gap, pause, tx=RAMP):
    def reroute(self):
        pe.spend(self.pause)
        pe.set_route(4, WEST, tx)
        pe.release_host()

    middle = peer(reroute, kind=Counting, pause=routine("pause", pause))
    layout = row(peer(stream, gap=routine("gap", gap)), middle, peer(release, kind=Counting))
    layout.route(4, [RAMP, WEST, WEST], [EAST, EAST, RAMP])
    return layout


@pytest.mark.parametrize("gap", [0, 40])
def test_a_route_that_is_rewritten_in_mid_stream(gap):
    found = warning(rerouting(gap, 100))
    assert "in mid-stream, with no teardown" in found.rule
    assert (found.pe, found.source.text) == ((1, 0), "pe.set_route(4, WEST, tx)")


def test_a_route_may_be_rewritten_after_its_stream_or_to_itself():
    assert_quiet(rerouting(0, 2000))
    assert_quiet(rerouting(0, 100, tx=EAST))


def test_a_sender_that_reroutes_before_its_words_have_left():
    def hasty(self):
        self.outbox[:] = self.data[:2]
        pe.set_route(4, RAMP, RAMP | EAST)
        pe.release_host()

    layout = row(peer(hasty, kind=Counting), peer(release, kind=Counting))
    layout.route(4, [RAMP, WEST], [EAST, RAMP])
    assert "in mid-stream" in warning(layout).rule


def forwarding(count, is_blocking=True, type=f16):
    def work(self):
        if pe.x == 0:
            self.out[:] = self.halves
        elif pe.x == 2:
            self.halves[:] = self.into
        elif is_blocking:
            self.out[:] = self.into[:count]
        else:
            pe.start(self.out, self.into[: self.count])
        pe.release_host()

    layout = Layout(3)
    mine, theirs = layout.x % 2, 1 - layout.x % 2
    queues = {"into": input_queue(4, theirs, packed=True), "out": output_queue(4, mine, packed=True)}
    layout.place(peer(work, halves=array(type, count), count=var(i16, count), **queues))
    layout.route(mine, RAMP, EAST, where=layout.x < 2)
    layout.route(theirs, WEST, RAMP, where=layout.x > 0)
    layout.route(4)
    return layout


@pytest.mark.parametrize(("is_blocking", "type"), [(True, f16), (False, u16)])
def test_an_odd_number_of_16_bit_elements_from_the_fabric_to_the_fabric(is_blocking, type):
    found = warning(forwarding(7, is_blocking, type))
    assert (found.pe, "an odd number" in found.rule, "unreviewed report" in found.rule) == (
        (1, 0),
        True,
        True,
    )


def test_an_even_number_or_a_wse2_forwards_without_a_warning():
    assert_quiet(forwarding(8))
    assert_quiet(forwarding(7), machine="wse2")


class Told(Peer):
    @control_task(id=9)
    def told(self, data: u16):
        self.data[50] = f32(data)


def popping(send, receive=release, pop=Pop.ALWAYS):
    layout = placed(peer(send), peer(receive, kind=Told), 3)
    layout.route(4, [RAMP, WEST, WEST], [EAST, EAST, RAMP], pop=[pop, pop, Pop.NEVER])
    return layout


def test_a_control_wavelet_whose_commands_are_used_up():
    def spent(self):
        self.outbox[:] = pe.control(ADVANCE, ADVANCE)
        pe.release_host()

    found = warning(popping(spent))
    assert (found.pe, "commands are used up" in found.rule) == ((2, 0), True)
    assert found.details[-1].endswith("self.outbox[:] = pe.control(ADVANCE, ADVANCE)")


def test_a_last_nop_or_a_task_never_runs_out():
    def safe(self):
        self.outbox[:] = pe.control(NOP)
        self.outbox[:] = pe.control(ADVANCE, NOP)
        self.outbox[:] = pe.control(ADVANCE, task=9)
        pe.release_host()

    assert_quiet(popping(safe))


def send_data(self):
    self.outbox[:] = pe.control(ADVANCE, task=9, data=77)
    self.outbox[:] = self.data[:2]
    pe.release_host()


def test_data_in_a_control_wavelet_that_was_popped():
    def later(self):
        pe.activate(self.finish)
        pe.start(self.data[:2], self.inbox, unblock=self.finish)

    with pytest.warns(ProgramWarning) as caught, Runtime(popping(send_data, later), threads=1) as runtime:
        runtime.launch("main")
    popped, interrupted = (each.message.rule for each in caught)
    assert "brings data after its command was popped" in popped
    assert "in the middle of a receive, which on the chip would take it as data" in interrupted
    assert runtime.read("data", 2, 0)[0, 0, 50] == 77


def test_data_whose_top_bits_a_transform_clears():
    def send(self):
        self.outbox[:] = -1.0
        pe.release_host()

    def receive(self):
        self.data[:1] = pe.transformed(self.inbox)
        pe.release_host()

    assert "clears the top two bits" in warning(pair(send, receive)).rule


def streaming(body):
    layout = row(peer(body, 4, 5))
    layout.stream(4)
    layout.stream(5)
    return layout


def blocking_receive(self):
    self.data[:2] = self.inbox
    pe.start(self.outbox, self.data[:2])
    pe.release_host()


def blocking_send(self):
    pe.start(self.data[:2], self.inbox)
    self.outbox[:] = self.data[2:4]
    pe.release_host()


def control_to_host(self):
    pe.start(self.data[:2], self.inbox)
    pe.start(self.outbox, pe.control(task=3))
    pe.release_host()


def stream_two(body, engine):
    with Runtime(streaming(body), engine=engine, threads=1) as runtime:
        runtime.memcpy_h2d(5, np.ones(2, "f4"), 0, 0, 1, 1, 2, streaming=True, nonblock=True)
        runtime.launch("main")
        runtime.memcpy_d2h(np.ones(2, "f4"), 4, 0, 0, 1, 1, 2, streaming=True)


@pytest.mark.parametrize(
    ("body", "line"),
    [(blocking_receive, "self.data[:2] = self.inbox"), (blocking_send, "self.outbox[:] = self.data[2:4]")],
)
def test_a_blocking_operation_on_a_color_of_the_hosts(engine, body, line):
    with pytest.warns(ProgramWarning, match="blocking operation is on a color of the host's") as caught:
        stream_two(body, engine)
    assert [each.message.source.text for each in caught] == [line]


def test_a_control_wavelet_to_the_host_is_a_fault(engine):
    with pytest.raises(Fault, match=r"(?s)the host's color 4, which carries only data.*pe.control\(task=3\)"):
        stream_two(control_to_host, engine)


def scalar(self):
    self.halves[0] = self.halves[1] * self.halves[2]


def in_memory(self):
    self.halves[:] = self.halves * -300.0


def conversion(self):
    self.halves[0] = f16(self.data[0] + 70_000.0)


def vector_conversion(self):
    self.data[:3] = 80_000.0
    self.halves[:] = f16(self.data[:3])


def total(self):
    self.more[:] = 30_000.0
    self.halves[0] = sum(self.more)


def on_arrival(self):
    pe.start(self.outbox, self.halves)
    self.more[:] = self.inbox * 300.0


def infinite_already(self):
    self.more[:] = -math.inf
    self.more[:] = self.more + self.halves
    self.halves[0] = f16(self.data[0] + math.inf) * self.halves[1]


def with_halves(body):
    def work(self):
        body(self)
        pe.release_host()

    layout = row(peer(work, halves=array(f16, 3, 300.0), more=array(f16, 3)))
    layout.route(4, RAMP, RAMP)
    return layout


@pytest.mark.parametrize(
    ("body", "part"),
    [
        (scalar, "[1] *"),
        (in_memory, "-300.0"),
        (conversion, "70_000"),
        (vector_conversion, "f16("),
        (total, "sum("),
        (on_arrival, "inbox"),
    ],
)
def test_the_first_overflow_of_an_f16(body, part):
    found = warning(with_halves(body))
    assert "overflow a 16-bit float to infinity" in found.rule
    assert part in found.source.text


def test_an_infinity_that_is_passed_on_is_no_overflow():
    assert_quiet(with_halves(infinite_already))


def load(self):
    self.data[90] = self.data[19]


def store(self):
    self.data[19] = 1.0


def add(self):
    self.data[50:60] += self.data[10:20]


def walk(self):
    self.data[50:54] = pe.view(self.data, 18, (2, 2), (10, 1))


def pass_on(self):
    pe.start(self.outbox, self.data[19:20])


def beside(self):
    self.data[50:60] += self.data[20:30]
    self.data[90] = self.data[20]


def racing(use):
    def receive(self):
        pe.start(self.data[:20], self.inbox)
        use(self)
        pe.release_host()

    return pair(peer(send, 4, 5, Counting, pause=routine("pause", 300)), receive)


@pytest.mark.parametrize("use", [load, store, add, walk, pass_on])
def test_a_buffer_that_is_used_while_it_is_received(use):
    found = warning(racing(use))
    assert "has yet to receive, so the result depends on a race" in found.rule
    assert found.source.line == use.__code__.co_firstlineno + 1


def test_the_rest_of_such_a_buffer_is_free():
    assert_quiet(racing(beside))


def test_on_a_wse2_a_data_task_is_blocked_while_a_microthread_reads_its_queue():
    def layout(blocks):
        def receive(self):
            if blocks:
                pe.block(self.arrived)
            pe.start(self.data, self.inbox)

        return pair(release, peer(receive, 5, 4, Counting))

    with pytest.warns(ProgramWarning, match="the data task arrived would take wavelets from this receive"):
        layout(False).compile("wse2")
    layout(True).compile("wse2")
    layout(False).compile("wse3")


def test_a_switch_position_has_one_rx():
    layout = row(peer(release), peer(release))
    layout.route(4, RAMP, RAMP, where=layout.x == 0, switches=[Switch(rx=RAMP | EAST)])
    with pytest.raises(CompileError, match="a switch position listens to several sides"):
        layout.compile("wse2")

    def constant(self):
        pe.set_switch(4, 1, rx=RAMP | EAST)

    def variable(self):
        pe.set_switch(4, 1, rx=RAMP | EAST + pe.x)

    with pytest.raises(CompileError, match="a switch position listens to several sides"):
        pair(constant, release).compile("wse2")
    assert "cannot take this route" in diagnosis(pair(variable, release), Fault, machine="wse2").rule


class Joining(Peer):
    """Two sends activate one task, which counts them."""

    def __init__(self, body, sends_on, receives_on):
        super().__init__(body, sends_on, receives_on)
        self.second, self.count, self.pause = output_queue(3, 6), var(u32), routine("pause", 100)
        self.back = input_queue(4, 6)

    @task
    def one_more(self):
        self.count += 1
        if self.count == 2:
            self.outbox[:] = self.data[:1]
            pe.release_host()


@pytest.mark.parametrize("is_released", [False, True])
def test_a_deadlock_names_merged_activations(is_released):
    def twice(self):
        pe.start(self.outbox, self.data[:2], then=self.one_more)
        pe.start(self.second, self.data[:2], then=self.one_more)
        pe.spend(self.pause)
        if is_released:
            pe.release_host()

    def receive(self):
        self.data[: 2 + is_released] = self.inbox
        pe.release_host()

    layout = placed(peer(twice, 4, 5, Joining), receive)
    layout.route(4, [RAMP, WEST], [EAST, RAMP])
    layout.route(5)
    layout.route(6, RAMP, RAMP, where=layout.x == 0)
    error = diagnosis(layout)
    where = " on PE (0, 0)" * is_released
    assert error.rule.endswith(f"1 activation{where} merged with an earlier one, so one_more ran less often")
    assert "give each cause a task of its own" in error.fix
