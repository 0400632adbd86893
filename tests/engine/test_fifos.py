"""FIFOs."""

from collections import deque

import numpy as np
import pytest

from broken_programs import assert_says
from engine.parts import UNPACED, Receive, Script, Send, along, node, nothing, placed, value, vector, words_of
from wsesim import (
    Deadlock,
    Fault,
    Kernel,
    array,
    export,
    f16,
    fifo,
    i32,
    input_queue,
    output_queue,
    pe,
    routine,
    task,
    u32,
    var,
)


def test_attempts_follow_a_deque(simulate):
    steps = np.random.default_rng(0).integers(-6, 7, 40)  # pushes, and pops as negative numbers

    def body(self):
        for step in self.steps:
            if step > 0:
                self.pushed += pe.attempt(self.buffer, pe.view(self.x, self.pushed, step))
            else:
                self.popped += pe.attempt(pe.view(self.out, self.popped, -step), 2 * self.buffer)
            self.held = self.held * 3 + len(self.buffer)

    counters = {name: var(u32) for name in ("pushed", "popped", "held")}
    arrays = {"steps": array(i32, 40, steps), "x": array(i32, 200, np.arange(200)), "out": array(i32, 200)}
    runtime = simulate(Script(body, buffer=fifo(i32, 7), **arrays, **counters))
    model, out, held = deque(), [], 0
    for step in steps:
        for _ in range(min(step, 7 - len(model))):
            model.append(len(out) + len(model))
        out += [2 * model.popleft() for _ in range(min(-step, len(model)))]
        held = (held * 3 + len(model)) % 2**32
    assert vector(runtime, "out")[: value(runtime, "popped")] == out
    assert value(runtime, "held") == held


class Relay(Kernel):
    """Passes `count` elements from color 0 to color 1 through a FIFO, and sends only after `delay` cycles."""

    def __init__(self, count, room, delay=0, type=u32, packed=False):
        self.inbox, self.outbox = input_queue(0, 0, packed=packed), output_queue(1, 1, packed=packed)
        self.count, self.buffer, self.delay = count, fifo(type, room), routine("delay", delay)

    def begin(self):
        pe.start(self.buffer, self.inbox[: self.count])
        pe.spend(self.delay)
        pe.start(self.outbox, self.buffer[: self.count])


def relayed(relay, sent=100, received=100):
    layout = placed([node(send=Send(0, sent)), node(relay=relay), node(receive=Receive(1, received))])
    return along(along(layout, 0, 0, 1), 1, 1, 2)


@pytest.mark.parametrize("room, cycles_a_word", [(1, 2), (2, 1), (64, 1)])
def test_a_push_can_be_popped_a_cycle_later(simulate, room, cycles_a_word):
    short, long = (simulate(relayed(Relay(n, room), n, n), UNPACED) for n in (50, 100))
    assert vector(long, "receive.words", 2) == words_of(0, 100).tolist()
    assert value(long, "receive.end", 2) - value(short, "receive.end", 2) == 50 * cycles_a_word


def test_a_fifo_frees_the_sender_while_the_way_on_is_held_up(simulate):
    small, large = (simulate(relayed(Relay(100, room, delay=2000)), UNPACED) for room in (4, 100))
    assert value(large, "send.end") < 600 < 2000 < value(small, "send.end")


def test_packed_elements_go_through_two_at_a_time(simulate):
    runtime = simulate(relayed(Relay(200, 3, type=f16, packed=True)))
    assert vector(runtime, "receive.words", 2) == words_of(0, 100).tolist()


class Sleeper(Kernel):
    def __init__(self, body):
        self.buffer = fifo(i32, 2, on_push=self.pushed, on_pop=self.popped)
        self.body, self.x, self.calls = body, array(i32, 3), array(i32, 2)

    @export
    def main(self):
        self.body(self)
        pe.release_host()

    @task
    def pushed(self):
        self.calls[0] += 1

    @task
    def popped(self):
        self.calls[1] += 1


def never_short(self):
    self.buffer[:] = self.x[:2]
    pe.attempt(self.x[:2], self.buffer)
    self.buffer[:] = 1


def push_after_empty(self):
    pe.attempt(self.x, self.buffer)
    self.buffer[:] = 1
    self.buffer[:] = 2


def pop_after_full(self):
    pe.attempt(self.buffer, self.x)
    self.x[:2] = self.buffer


@pytest.mark.parametrize(
    "body, calls", [(never_short, [0, 0]), (push_after_empty, [1, 0]), (pop_after_full, [0, 1])]
)
def test_tasks_run_once_and_only_after_an_attempt_fell_short(simulate, body, calls):
    runtime = simulate(Sleeper(body))
    assert vector(runtime, "calls") == calls
    assert not runtime.counters()["merged_activations"].any()


def test_a_fifo_moves_as_fast_as_an_array(simulate):
    def body(self):
        self.buffer[:] = self.x

    runs = [simulate(Script(body, x=array(i32, 32), buffer=make(i32, 32))) for make in (array, fifo)]
    assert value(runs[0], "took") == value(runs[1], "took") + 1  # a FIFO's descriptor is always loaded


@pytest.mark.parametrize("machine_align", [8, 16])
def test_a_fifo_is_aligned(simulate, machine_align):
    runtime = simulate(Script(nothing, buffer=fifo(i32, 3)), {"sram.fifo_align_bytes": machine_align})
    assert runtime.footprint()[0]["symbols"]["buffer"]["address"] == machine_align


def underflow(self):
    self.buffer[:] = 5
    self.x[:] = self.buffer


def overflow(self):
    self.buffer[:] = self.x


@pytest.mark.parametrize(
    "body, message",
    [(underflow, r"holds only 1 of(.|\n)*self.x\[:\] ="), (overflow, r"room for only 2 of(.|\n)*= self.x")],
)
def test_a_blocking_statement_that_does_not_fit_is_a_fault(simulate, body, message):
    with pytest.raises(Fault, match=message):
        simulate(Sleeper(body))


def test_two_operations_at_one_end_are_a_fault(simulate):
    class Meddler(Relay):
        def begin(self):
            pe.start(self.buffer, self.inbox[:100])
            self.buffer[:] = 7

    with pytest.raises(Fault) as caught:
        simulate(relayed(Meddler(100, 8)))
    assert "microthread 0 still has this end of the FIFO" in caught.value.rule
    assert caught.value.source.text == "self.buffer[:] = 7"


def test_a_deadlock_names_the_fifo(simulate):
    class Forgetful(Relay):
        def begin(self):
            pe.start(self.buffer, self.inbox[:100])

    with pytest.raises(Deadlock) as caught:
        simulate(relayed(Forgetful(100, 8), received=1)).stop()
    assert_says(
        "\n".join(str(caught.value).splitlines()[:3]),
        """
        LINE: PE (1, 0), cycle N: deadlock: this waits for a FIFO, and nothing uses its other end
            pe.start(self.buffer, self.inbox[:100])
          PE (1, 0), Script: microthread 0 waits with 92 more elements to go, since the FIFO relay.buffer is full
        """,  # noqa: E501
    )


def test_a_deadlock_is_followed_through_a_fifo_to_the_sender(simulate):
    with pytest.raises(Deadlock, match=r"PE \(0, 0\) never sent"):
        simulate(relayed(Relay(100, 8), sent=90)).stop()
