"""What a run says at its cycle limit."""
# ruff: noqa: E501

import pytest

from broken_programs import assert_says, diagnosis, pair, receive
from wsesim import CycleLimit, Kernel, Layout, Runtime, StateMachine, export, i32, pe, state, task, var


def alone(kernel, width=1, height=1):
    layout = Layout(width, height)
    layout.place(kernel)
    return layout


class Poller(Kernel):
    def __init__(self):
        self.arrived, self.looks = var(i32), var(i32)

    @export
    def main(self):
        self.wait()
        pe.release_host()

    def wait(self):
        while self.arrived == 0:
            self.look()

    def look(self):
        for _ in range(20):
            self.looks += 1


@pytest.mark.parametrize("limit", [5000, 5100])
def test_pes_at_different_lines_of_one_loop_are_one_group(limit):
    error = diagnosis(alone(Poller(), 30, 2), CycleLimit, max_cycles=limit)
    assert (error.cycle, error.source.text) == (limit, "while self.arrived == 0:")
    if limit == 5000:
        assert_says(
            error,
            """
        LINE: PE (0, 0), cycle N: still running at the limit of 5,000 cycles
            while self.arrived == 0:
          called from LINE: self.wait()
          PE (0, 0) and 59 more in x 0..29, y 0..1, Poller: is in the loop
              LINE: while self.arrived == 0:
          fix: raise the limit (max_cycles), or see that this loop can end: no other task runs until it does
        """,
        )


def test_the_pe_that_spins_comes_before_those_that_wait():
    def spin(self):
        while True:
            pass

    assert_says(
        diagnosis(pair(receive, spin), CycleLimit, max_cycles=5000),
        """
        LINE: PE (1, 0), cycle N, state WORK: still running at the limit of 5,000 cycles
            while True:
          called from LINE: self.body(self)
          PE (1, 0), Peer, state WORK: is in the loop
              LINE: while True:
          PE (0, 0), Peer, state WORK: the main thread waits to receive 3 more elements on color 5 (input queue 3)
              LINE: self.data[:3] = self.inbox
          fix: raise the limit (max_cycles), or see that this loop can end: no other task runs until it does
        """,
    )


class Shuttle(StateMachine):
    @export
    def main(self):
        self.goto(self.THERE)

    @state
    def THERE(self):
        return self.BACK

    @state
    def BACK(self):
        return self.THERE


def test_states_that_follow_one_another_without_end():
    error = diagnosis(alone(Shuttle()), CycleLimit, max_cycles=5000)
    one, other = ("THERE", "BACK") if "state THERE" in str(error) else ("BACK", "THERE")
    assert_says(
        error,
        f"""
        LINE: PE (0, 0), cycle N, state {one}: still running at the limit of 5,000 cycles
            return self.{other}
          PE (0, 0), Shuttle, state {one}: is executing
              LINE: return self.{other}
            has started N tasks, and its states can repeat: {one} -> {other} -> {one}
          fix: raise the limit (max_cycles), or look for tasks or states that start one another without end
        """,
    )


def test_a_task_that_activates_itself_is_shown_at_any_cycle():
    class Again(Kernel):
        @export
        def main(self):
            pe.activate(self.again)
            pe.release_host()

        @task
        def again(self):
            pe.activate(self.again)

    for limit in range(1000, 1009):
        error = diagnosis(alone(Again()), CycleLimit, max_cycles=limit)
        assert error.source.text == "pe.activate(self.again)"
        assert any(line.startswith("  has started ") for line in error.details)


def test_a_run_may_use_the_limit_to_the_last_cycle():
    def exchange(self):
        self.outbox[:] = self.data[:3]
        receive(self)

    layout = pair(exchange, exchange)
    free = Runtime(layout)
    free.launch("main")
    for engine in ("fast", "tick"):
        Runtime(layout, engine=engine, max_cycles=free.cycles).launch("main")
    for limit in range(free.cycles - 1, free.cycles - 60, -4):
        assert "PE (" in "".join(diagnosis(layout, CycleLimit, max_cycles=limit).details)
