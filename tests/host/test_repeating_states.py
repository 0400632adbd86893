"""A run whose whole state repeats is stopped, and no other."""

import re

import pytest

from csl_row import compile_row
from wsesim import (
    EAST,
    RAMP,
    WEST,
    CycleLimit,
    Kernel,
    Layout,
    Runtime,
    array,
    export,
    i16,
    i32,
    input_queue,
    output_queue,
    pe,
    routine,
    task,
    u16,
    var,
)

LIMIT = 400_000
both_engines = pytest.mark.parametrize("engine", ["fast", "tick"])


def launch(kernel, width=2, height=1, route=lambda layout: None, **settings):
    layout = Layout(width, height)
    route(layout)
    layout.place(kernel(layout))
    runtime = Runtime(layout, max_cycles=LIMIT, **settings)
    runtime.launch("main")
    return runtime


def failure(*arguments, **settings):
    with pytest.raises(CycleLimit) as caught:
        launch(*arguments, **settings)
    return caught.value


def period_of(error):
    return int(re.search(r"can never end: .* after ([\d,]+) cycle", str(error))[1].replace(",", ""))


class Poller(Kernel):
    """Each column takes its own time for a round."""

    def __init__(self, layout):
        self.flag, self.pause = var(i16), routine("pause", 12)

    @export
    def main(self):
        pe.activate(self.poll)

    @task
    def poll(self):
        if pe.x & 1:
            pe.spend(self.pause)
        if self.flag:
            pe.release_host()
        else:
            pe.activate(self.poll)


def test_both_engines_stop_polling_tasks_with_the_same_report():
    fast, tick = (failure(Poller, 4, 2, engine=engine) for engine in ("fast", "tick"))
    assert str(fast) == str(tick)
    assert fast.cycle < 50_000
    assert "look for tasks or states that start one another without end" in str(fast)


def test_the_period_is_a_multiple_of_each_pes_own():
    layout = Layout(2, 1)
    layout.place(Poller(layout))
    runtime = Runtime(layout, max_cycles=LIMIT)
    with pytest.raises(CycleLimit) as caught:
        runtime.launch("main")
    rounds = runtime.cycles / runtime.counters()["tasks"][0]
    assert rounds[0] != pytest.approx(rounds[1], abs=1)
    assert all(period_of(caught.value) % round(cycles) == 0 for cycles in rounds)


class Players(Kernel):
    """They pass a ball back and forth. It changes, but comes back to its old value."""

    mask = 3

    def __init__(self, layout):
        self.ball = array(i32, 1)
        self.inbox, self.outbox = input_queue(2, 1 - layout.x), output_queue(2, layout.x)

    @export
    def main(self):
        while self.ball[0] >= 0:
            if pe.x:
                self.ball[:] = self.inbox
                self.ball[0] = self.ball[0] + 1 & self.mask
            self.outbox[:] = self.ball
            if not pe.x:
                self.ball[:] = self.inbox
        pe.release_host()


class CountingPlayers(Players):
    mask = (1 << 30) - 1


def court(layout):
    for x, (there, back) in enumerate(((EAST, WEST), (WEST, EAST))):
        layout.route(x, RAMP, there, where=layout.x == x)
        layout.route(x, back, RAMP, where=layout.x != x)


@both_engines
def test_wavelets_may_be_part_of_what_repeats(engine):
    assert period_of(failure(Players, route=court, engine=engine)) > 4 * 24  # four round trips


class Timer(Kernel):
    """It forgets the time as soon as it has looked at it."""

    def __init__(self, layout):
        self.time = array(u16, 3)

    @export
    def main(self):
        while self.time[1] < 3:
            pe.timestamp(self.time)
            self.time[0] = 0
        pe.release_host()


@both_engines
def test_a_run_that_counts_or_reads_the_clock_goes_on(engine):
    assert failure(CountingPlayers, route=court, engine=engine).cycle == LIMIT
    assert launch(Timer, engine=engine).cycles > 3 << 16


class Circle(Kernel):
    """Once its word has left, the first PE closes the circle."""

    def __init__(self, layout):
        self.outbox, self.pause = output_queue(2, 0), routine("pause", 27)

    @export
    def main(self):
        if not pe.x:
            self.outbox[:] = 1
            pe.spend(self.pause)
            pe.set_route(0, EAST, EAST)
        pe.release_host()


@both_engines
def test_a_wavelet_that_goes_in_a_circle_is_found(engine):
    def route(layout):
        layout.route(0, RAMP, EAST, where=layout.x == 0)
        layout.route(0, WEST, WEST, where=layout.x == 1)

    assert "in routers alone" in str(error := failure(Circle, route=route, engine=engine))
    assert period_of(error) % 4 == 0


POLLING = """
    export var flag: u16; export var seen: u16;
    const id = @get_local_task_id(9);
    task poll() void { if (flag == 0) @activate(id) else seen = 1; }
    comptime { @bind_local_task(poll, id); }
"""


@pytest.mark.usefixtures("scratch_folder")
def test_csl_may_poll_while_its_host_has_more_to_do():
    start = "var began = false; fn main() void { if (!began) @activate(id); began = true; }"
    with Runtime(compile_row(POLLING + start)) as runtime:
        for _ in range(3):
            runtime.launch("go")
        runtime.write("flag", 1)
        runtime.launch("go")
        assert runtime.cycles > 100_000
        assert runtime.read("seen") == 1


@pytest.mark.usefixtures("scratch_folder")
def test_csl_that_keeps_its_host_waiting_is_stopped():
    runtime = Runtime(compile_row(POLLING + "fn main() void { while (flag == 0) {} }"))
    with pytest.raises(CycleLimit, match="can never end") as caught:
        runtime.launch("go")
    assert caught.value.cycle < 200_000
