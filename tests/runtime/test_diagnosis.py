"""What a run says when it deadlocks, never ends, or leaves wavelets behind."""

import re

import numpy as np
import pytest

from wsesim import (
    EAST,
    RAMP,
    WEST,
    CycleLimit,
    Deadlock,
    Layout,
    ProgramWarning,
    Runtime,
    StateMachine,
    Switch,
    array,
    control_task,
    data_task,
    export,
    f32,
    input_queue,
    output_queue,
    pe,
    state,
    task,
)


class Peer(StateMachine):
    """Runs `body` in a state, sends on color 4 and receives on color 5; or, in the east, the reverse."""

    def __init__(self, body, east=False):
        self.body, self.data = body, array(f32, 100)
        self.outbox, self.inbox = output_queue(2, 4 + east), input_queue(3, 5 - east)

    @export
    def main(self):
        self.goto(self.WORK)

    @state
    def WORK(self):
        self.body(self)

    @task(blocked=True)
    def finish(self):
        pe.release_host()


class Listener(Peer):
    def __init__(self, body, east=False):
        super().__init__(body, east)
        self.extra = input_queue(4, 6, task=self.take)

    @data_task
    def take(self, word: f32):
        pe.release_host()


def pair(west, east, engine, **options):
    layout = Layout(2)
    for x, kernel in enumerate((west, east)):
        layout.place(kernel if isinstance(kernel, Peer) else Peer(kernel, east=x), layout.x == x)
    layout.route(4, [RAMP, WEST], [EAST, RAMP])
    layout.route(5, [EAST, RAMP], [RAMP, WEST])
    layout.route(6)
    return Runtime(layout, engine=engine, **options)


def report(runtime, error=Deadlock):
    """The message's lines, with this file's line numbers and the cycle left out."""
    with pytest.raises(error) as caught, runtime:
        runtime.launch("main")
    text = re.sub(r"\S*test_diagnosis\.py:\d+", "HERE", caught.value.rule)
    return re.sub(r"at cycle [\d,]+", "at cycle N", text).splitlines()


def release(self):
    pe.release_host()


def receive(self):
    self.data[:3] = self.inbox
    pe.release_host()


def send_two(self):
    self.outbox[:] = self.data[:2]
    pe.release_host()


def test_two_pes_that_wait_for_each_other(engine):
    assert report(pair(receive, receive, engine)) == [
        "deadlock at cycle N: nothing can move, and 2 PEs have not finished",
        "  PE (0, 0), Peer, state WORK:",
        "    the main thread waits to receive 3 more elements on color 5 (input queue 3)",
        "      HERE: self.data[:3] = self.inbox",
        "  PE (1, 0), Peer, state WORK:",
        "    the main thread waits to receive 3 more elements on color 4 (input queue 3)",
        "      HERE: self.data[:3] = self.inbox",
    ]


def test_a_receive_that_is_too_long(engine):
    lines = report(pair(send_two, receive, engine))
    assert lines[0].endswith("1 PE has not finished")
    assert lines[2] == "    the main thread waits to receive 1 more element on color 4 (input queue 3)"


def test_a_send_that_nobody_receives(engine):
    def flood(self):
        self.outbox[:] = self.data

    lines = report(pair(flood, release, engine))
    assert re.fullmatch(
        r" +the main thread waits to send \d+ more elements on color 4 \(output queue 2\)", lines[2]
    )
    assert lines[-1] == "  wavelets of color 4 wait at PE (1, 0), in an input queue that nothing reads"


def test_a_pe_that_never_releases_the_host(engine):
    def forget(self):
        pe.activate(self.finish)

    assert report(pair(release, forget, engine))[1:4] == [
        "  PE (1, 0), Peer, state WORK:",
        "    the task finish is activated, but is blocked",
        "    has not released the host; its last task ended at",
    ]


def test_a_data_task_that_gets_nothing(engine):
    def wait(self):
        pass

    assert "its data tasks get no wavelet of color 6" in report(pair(Listener(wait), release, engine))[2]


def test_a_task_that_a_waiting_main_thread_keeps_from_running(engine):
    def hog(self):
        pe.unblock(self.finish)
        pe.activate(self.finish)
        receive(self)

    lines = report(pair(hog, release, engine))
    assert lines[4:] == ["    the task finish is activated, but cannot start while the main thread waits"]


def test_a_receive_behind_a_control_wavelet(engine):
    class Marked(Peer):
        @control_task(id=1)
        def mark(self):
            pass

    def mark_first(self):
        self.outbox[:] = pe.control(task=1)
        self.outbox[:] = self.data[:3]
        pe.release_host()

    lines = report(pair(mark_first, Marked(receive, east=True), engine))
    assert lines[2].endswith("behind a control wavelet")
    assert (
        lines[4]
        == "    a control task has a wavelet of color 4, but cannot start while the main thread waits"
    )


def test_a_switch_that_never_turns(engine):
    layout = Layout(2)
    layout.place(Peer(send_two), layout.x == 0)
    layout.place(Peer(receive, east=True), layout.x == 1)
    layout.route(4, RAMP, [EAST, RAMP], switches=[Switch(rx=[0, WEST])])
    layout.route(5)
    last = report(Runtime(layout, engine=engine))[-1]
    assert last == "  wavelets of color 4 wait at PE (1, 0), whose router does not listen to the west"


def arm(self):
    pe.start(self.data[:2], self.inbox)
    pe.release_host()


def test_a_microthread_may_wait_for_a_later_launch(engine):
    class Later(Peer):
        @export
        def feed(self):
            send_two(self)

    with pair(Later(release), arm, engine) as runtime:
        runtime.write("data", 7, w=1)
        runtime.launch("main")
        runtime.launch("feed")
    assert runtime.read("data")[0, 1, :3].tolist() == [7, 7, 0]


def test_but_not_past_the_last(engine):
    runtime = pair(release, arm, engine)
    runtime.launch("main")
    with pytest.raises(Deadlock, match="microthread 3 waits to receive 2 more elements on color 4"):
        runtime.stop()


def test_leftover_wavelets_are_a_warning(engine):
    runtime = pair(send_two, release, engine)
    runtime.launch("main")
    with pytest.warns(ProgramWarning, match=r"never received\n  wavelets of color 4 wait at PE \(1, 0\)"):
        runtime.stop()


def mesh(body, engine):
    layout = Layout(48, 40)
    layout.place(Peer(body))
    layout.route(4)
    layout.route(5)
    return Runtime(layout, engine=engine, threads=2)


def test_like_pes_are_grouped_and_the_odd_one_comes_first(engine):
    def body(self):
        if pe.x == 30 and pe.y == 7:
            return
        if pe.y >= 2:
            receive(self)
        pe.release_host()

    lines = report(mesh(body, engine))
    assert lines[0].endswith("1,824 PEs have not finished")
    assert [line for line in lines if line.startswith("  PE")] == [
        "  PE (30, 7), Peer, state WORK:",
        "  PE (0, 2) and 1,822 more in x 0..47, y 2..39, Peer, state WORK:",
    ]


def test_a_report_of_many_groups_stays_short(engine):
    def body(self):
        for column in columns:
            if pe.x == column:
                self.data[:3] = self.inbox

    columns = np.arange(48).tolist()
    lines = report(mesh(body, engine))
    assert len(lines) < 30
    assert re.fullmatch(r"  and \d+ other groups of PEs", lines[-1])


def spin(self):
    while True:
        pass


def test_an_endless_loop_meets_the_cycle_limit(engine):
    runtime = pair(release, spin, engine, max_cycles=5000)
    assert report(runtime, CycleLimit) == [
        "still running at the limit of 5,000 cycles",
        "  PE (1, 0), Peer, state WORK:",
        "    is executing",
        "      HERE: while True:",
    ]
    assert runtime.cycles >= 5000


def test_a_run_may_use_the_limit_to_the_last_cycle(engine):
    def exchange(self):
        self.outbox[:] = self.data[:3]
        receive(self)

    free = pair(exchange, exchange, engine)
    free.launch("main")
    pair(exchange, exchange, engine, max_cycles=free.cycles).launch("main")
    for limit in range(free.cycles - 1, free.cycles - 60, -4):
        lines = report(pair(exchange, exchange, engine, max_cycles=limit), CycleLimit)
        assert lines[1].startswith("  PE")


class Forgetful(StateMachine):
    @export
    def main(self):
        self.goto(self.LAST)

    @state
    def LAST(self):
        pe.block(self.unused)

    @task
    def unused(self):
        pass


def test_a_state_that_leads_nowhere_is_shown_by_its_last_line():
    layout = Layout(1)
    layout.place(Forgetful())
    with pytest.raises(Deadlock, match=r"state LAST:\n.*ended at\n.*: pe\.block\(self\.unused\)"):
        Runtime(layout).launch("main")
