"""The parts of `fast` that are worked out in Python, and races that random programs seldom draw."""

from unittest import mock

import numpy as np
import pytest

from wsesim import (
    EAST,
    RAMP,
    WEST,
    Kernel,
    Layout,
    Runtime,
    array,
    export,
    f32,
    i32,
    input_queue,
    output_queue,
    pe,
    routine,
    task,
    var,
)
from wsesim.engine import drivers
from wsesim.engine.fast import translations

WAIT = routine("wait", 40)


class Chores(Kernel):
    def __init__(self):
        self.count, self.data, self.log = var(i32), array(f32, 100), array(i32, 4)

    @export
    def main(self):
        pe.activate(self.indirect)
        pe.activate(self.harmless)
        pe.activate(self.branching)
        for _ in range(50):
            self.count += 3
        pe.release_host()

    def pause(self):
        self.log[1] += 1
        pe.spend(WAIT)

    @task
    def direct(self):
        self.pause()
        self.data[:] = 1.0

    @task
    def indirect(self):
        self.pause()
        pe.activate(self.direct)

    @task
    def branching(self):
        if self.count:
            self.pause()
        self.data[:] = 2.0

    @task
    def harmless(self):
        self.count += 1


def layout():
    chores = Layout(1, 1)
    chores.place(Chores())
    return chores


class Peeker(Kernel):
    """When its own send ends, it looks at how far the words that it receives have come."""

    def __init__(self, mesh):
        self.given, self.got, self.seen = array(i32, 100, 1), array(i32, 100), var(i32)
        self.inbox, self.outbox = input_queue(2, 1 - mesh.x), output_queue(3, mesh.x)

    @export
    def main(self):
        few = 20 + pe.y
        pe.start(self.got[: few if pe.x else 100], self.inbox)
        pe.start(self.outbox, self.given[: 100 if pe.x else few], then=self.peek)
        pe.release_host()

    @task
    def peek(self):
        self.seen = self.got[30]
        pe.spend(WAIT)


def test_a_stream_does_not_run_past_a_task_that_reads_its_memory():
    mesh = Layout(2, 40)
    mesh.route(0, np.where(mesh.x, WEST, RAMP), np.where(mesh.x, RAMP, EAST))
    mesh.route(1, np.where(mesh.x, RAMP, EAST), np.where(mesh.x, WEST, RAMP))
    mesh.place(Peeker(mesh))
    seen = {}
    for engine in ("tick", "fast"):
        runtime = Runtime(mesh, engine=engine)
        runtime.launch("main")
        seen[engine] = runtime.read("seen")[:, 0].ravel().tolist()
    assert seen["fast"] == seen["tick"]
    assert set(seen["tick"]) == {0, 1}


class Junction(Kernel):
    """PE 3 receives a long stream from PE 4, and a few words that PE 0 sends later, through two cores."""

    def __init__(self, mesh):
        self.words, self.few = array(i32, 200, 1), array(i32, 4)
        self.inbox, self.outbox = input_queue(2, (mesh.x + 1) % 2), output_queue(2, mesh.x % 2)
        self.from_east, self.to_west = input_queue(3, 2), output_queue(3, 2)

    @export
    def main(self):
        if pe.x == 0:
            for _ in range(2 * pe.y):
                pass
            pe.start(self.outbox, self.few)
        elif pe.x < 3:
            pe.start(self.outbox, self.inbox[:4])
        elif pe.x == 3:
            self.words[:] = self.from_east
            self.few[:] = self.inbox
        else:
            pe.start(self.to_west, self.words)
        pe.release_host()


def test_a_stream_yields_its_ramp_to_words_that_come_through_other_cores():
    mesh = Layout(5, 30)
    for x in range(3):
        mesh.route(x % 2, RAMP, EAST, where=mesh.x == x)
        mesh.route(x % 2, WEST, RAMP, where=mesh.x == x + 1)
    mesh.route(2, RAMP, WEST, where=mesh.x == 4)
    mesh.route(2, EAST, RAMP, where=mesh.x == 3)
    mesh.place(Junction(mesh))
    waits = {}
    for engine in ("tick", "fast"):
        runtime = Runtime(mesh, engine=engine, overrides={"router.rest_cycles": 0})
        runtime.launch("main")
        waits[engine] = runtime.counters()["send_wait_cycles"][:, 4].tolist()
    assert waits["fast"] == waits["tick"]
    assert len(set(waits["tick"])) > 1


def digest():
    runtime = Runtime(layout())
    runtime.launch("main")
    return runtime.digest()


@pytest.fixture
def translate(tmp_path, monkeypatch):
    monkeypatch.setattr(translations, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(translations, "translate", mock.Mock(wraps=translations.translate))
    return translations.translate


def test_machine_code_is_kept_for_the_next_run_and_replaced_if_damaged(translate, tmp_path, monkeypatch):
    interpreted = digest()
    monkeypatch.setattr(drivers, "_NATIVE_AFTER", 0)
    assert (digest(), digest(), translate.call_count) == (interpreted, interpreted, 1)
    (kept,) = (tmp_path / "programs").iterdir()
    kept.write_bytes(kept.read_bytes()[:-100])
    assert (digest(), digest(), translate.call_count) == (interpreted, interpreted, 2)


def test_only_a_kernel_that_runs_enough_is_translated(translate, monkeypatch):
    class Counter(Kernel):
        def __init__(self, rounds):
            self.rounds, self.total = rounds, var(i32)

        @export
        def main(self):
            for _ in range(self.rounds):
                self.total += 3
            pe.release_host()

    monkeypatch.setattr(drivers, "_NATIVE_AFTER", 200)
    mesh = Layout(2, 1)
    mesh.place(Counter(20), where=mesh.x == 0)
    mesh.place(Counter(20_000), where=mesh.x == 1)
    runtime = Runtime(mesh)
    runtime.launch("main")
    assert runtime.read("total").ravel().tolist() == [60, 60_000]
    assert [call.args[1] for call in translate.call_args_list] == [1]


def test_a_cache_that_cannot_be_written_only_costs_time(translate, tmp_path, monkeypatch):
    interpreted = digest()
    (tmp_path / "programs").touch()
    monkeypatch.setattr(drivers, "_NATIVE_AFTER", 0)
    assert (digest(), digest(), translate.call_count) == (interpreted, interpreted, 2)
