"""Microthreads, and how they and the main thread share the datapath."""

import numpy as np
import pytest

from engine.parts import UNPACED, Receive, Script, Send, along, node, placed, value, vector, words_of
from wsesim import array, f32, i16, input_queue, output_queue, pe, routine, u32, var


def between(middle, count, overrides, simulate, feed=True):
    """Color 0 comes to `middle` from the west, and color 1 leaves it to the east."""
    layout = along(
        placed([node(out=Send(0, count)) if feed else None, middle, node(inp=Receive(1, count))]), 1, 1, 2
    )
    return simulate(along(layout, 0, 0, 1) if feed else layout, UNPACED | overrides)


def fan_out(simulate, count, priorities):
    """When each of two sends from one core ends."""
    sends = {name: Send(c, count, 0, p) for c, (name, p) in enumerate(zip("ab", priorities, strict=True))}
    layout = placed([node(inp=Receive(0, count)), node(**sends), node(inp=Receive(1, count))])
    runtime = simulate(along(along(layout, 0, 1, 0), 1, 1, 2), UNPACED)
    return np.array([value(runtime, f"{name}.end", 1) for name in "ab"])


@pytest.mark.parametrize(
    ("priorities", "cycles_a_word"),
    [(("low", "low"), [2, 2]), (("high", "medium"), [1, 2]), (("low", "medium"), [2, 1])],
)
def test_sends_share_the_datapath_by_priority(simulate, priorities, cycles_a_word):
    short, long = (fan_out(simulate, count, priorities) for count in (100, 200))
    assert ((long - short) / 100).tolist() == cycles_a_word


@pytest.mark.parametrize(("paired", "cycles_a_word"), [(True, 1), (False, 2)])
def test_a_plain_send_and_receive_may_share_a_cycle(simulate, paired, cycles_a_word):
    def cycles(count):
        middle = node(inp=Receive(0, count), out=Send(1, count))
        return between(middle, count, {"vector.paired_moves": paired}, simulate).cycles

    assert cycles(200) - cycles(100) == 100 * cycles_a_word


@pytest.mark.parametrize(
    ("main", "thread", "yields"),
    [
        ("default", "low", False),
        ("default", "medium", True),
        ("medium", "medium", False),
        ("medium-high", "high", True),
        ("high", "high", False),
    ],
)
def test_the_main_thread_yields_only_to_a_higher_priority(simulate, main, thread, yields):
    def work(self):
        self.out.begin()
        self.data[:] = self.data * 2.0

    def run(count):
        middle = Script(work, out=Send(1, count, priority=thread), data=array(f32, 1000), main_priority=main)
        return between(middle, count, {}, simulate, feed=False)

    short, long = run(100), run(200)
    assert value(long, "took", 1) - value(short, "took", 1) == (100 if yields else 0)
    assert (value(long, "inp.end", 2) < long.cycles - 500) == yields


def test_scalar_code_runs_beside_a_microthread(simulate):
    def work(self):
        self.out.begin()
        for _ in range(200):
            self.sum += 1

    def took(count):
        runtime = between(Script(work, out=Send(1, count), sum=var(u32)), count, {}, simulate, feed=False)
        return value(runtime, "took", 1), value(runtime, "inp.end", 2)

    assert np.subtract(took(200), took(100)).tolist() == [0, 100]


def forward(self):
    self.outbox[: len(self.own)] = self.inbox


def add_and_send(self):
    pe.start(self.outbox, self.own + self.inbox)


def scale_and_send(self):
    self.outbox[:] = self.own + 3 * self.inbox


@pytest.mark.parametrize(
    ("body", "own", "factor"), [(forward, 0, 1), (add_and_send, 1, 1), (scale_and_send, 1, 3)]
)
def test_a_relay_passes_on_a_word_a_cycle(simulate, body, own, factor):
    def run(count):
        queues = {"inbox": input_queue(0, 0), "outbox": output_queue(1, 1)}
        numbers = np.arange(count, dtype=np.uint32).view(np.float32)  # so small that their bits add up
        return between(Script(body, own=array(f32, count, numbers), **queues), count, {}, simulate)

    short, long = run(100), run(200)
    assert long.cycles - short.cycles == 100
    assert vector(long, "inp.words", 2) == (own * np.arange(200) + factor * words_of(0, 200)).tolist()


@pytest.mark.parametrize(("packed", "wavelets"), [(False, 7), (True, 4)])
def test_strided_16_bit_elements_travel_singly_or_in_pairs(simulate, packed, wavelets):
    def send(self):
        self.queue[:] = pe.view(self.data, 20, 7, -3)

    def receive(self):
        self.data[::2] = self.queue

    sender = Script(send, data=array(i16, 21, -np.arange(21)), queue=output_queue(0, 0, packed=packed))
    receiver = Script(receive, data=array(i16, 14, 99), queue=input_queue(0, 0, packed=packed))
    runtime = simulate(along(placed([sender, receiver]), 0, 0, 1))
    assert vector(runtime, "data", 1) == [n for element in range(-20, 0, 3) for n in (element, 99)]
    assert runtime.counters()["sent"][0, 0] == wavelets


def test_a_send_reads_each_word_only_when_its_turn_comes(simulate):
    def overwrite(self):
        self.out.begin()
        pe.spend(self.pause)
        self.out.words[0] = 1
        self.out.words[399] = 2

    middle = Script(overwrite, out=Send(1, 400), pause=routine("pause", 50))
    words = vector(between(middle, 400, {}, simulate, feed=False), "inp.words", 2)
    assert words == [*words_of(1, 399), 2]


def test_scalar_code_sees_a_receive_in_progress(simulate):
    def poll(self):
        self.inp.begin()
        while self.inp.words[99] == 0:
            pass
        self.later = self.inp.words[399]

    layout = placed([node(out=Send(0, 400)), Script(poll, inp=Receive(0, 400), later=var(u32, 1))])
    assert value(simulate(along(layout, 0, 0, 1)), "later", 1) == 0


@pytest.mark.parametrize("constant", ["vector.start_cycles", "vector.completion_cycles"])
def test_a_microthread_pays_to_start_and_to_complete(simulate, constant):
    def end(cycles):
        return value(
            between(node(out=Send(1, 60)), 60, {constant: cycles}, simulate, feed=False), "out.end", 1
        )

    assert end(12) - end(2) == 10


def test_waiting_is_counted_by_its_reason(simulate):
    def counters(send_delay, receive_delay):
        layout = placed([node(out=Send(0, 100, send_delay)), node(inp=Receive(0, 100, receive_delay))])
        return simulate(along(layout, 0, 0, 1)).counters()

    def growth(before, after):
        changes = {name: (after[name] - before[name])[0].tolist() for name in before}
        return {name: change for name, change in changes.items() if any(change)}

    late_sender, late_receiver = (counters(200, 0), counters(500, 0)), (counters(0, 200), counters(0, 500))
    assert growth(*late_sender) == {"declared_cycles": [300, 0], "receive_wait_cycles": [0, 300]}
    assert growth(*late_receiver) == {"declared_cycles": [0, 300], "send_wait_cycles": [300, 0]}
