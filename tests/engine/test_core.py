"""The clock, tasks and launches."""

import numpy as np
import pytest

from engine.parts import Hear, Say, Script, along, heard, node, nothing, placed, value, vector
from wsesim import Kernel, Layout, array, export, pe, routine, task, u16, u32, var


def test_two_looks_at_the_clock_differ_by_the_cost_of_one(simulate):
    runtime = simulate(Script(nothing))
    assert value(runtime, "took") == runtime.machine["core.timestamp_cycles"]


def test_a_timestamp_holds_the_counter_lowest_word_first(simulate):
    def late(self):
        for _ in range(5):
            pe.spend(self.pause)
        self.before = pe.clock()
        pe.timestamp(self.stamp)

    runtime = simulate(Script(late, pause=routine("pause", 30_000), before=var(u32), stamp=array(u16, 3)))
    cost = runtime.machine["core.timestamp_cycles"] + 2 * runtime.machine["core.store_cycles"]
    high, low = divmod(value(runtime, "before") + cost, 1 << 16)
    assert vector(runtime, "stamp") == [low, 2, 0] == [low, high, 0]
    assert runtime.counters()["declared_cycles"][0, 0] == 150_000


class Log(Kernel):
    """Three tasks that hint the order in which they run."""

    def __init__(self, high="", blocked=""):
        self.order, self.count = array(u32, 16), var(u32)
        for name in high:
            getattr(self, name).priority = "high"
        for name in blocked:
            getattr(self, name).blocked = True

    def hint(self, letter: u32):
        self.order[self.count] = letter
        self.count += 1

    @task(id=10)
    def a(self):
        self.hint(0xA)

    @task(id=11)
    def b(self):
        self.hint(0xB)

    @task(id=12)
    def c(self):
        self.hint(0xC)


def order(runtime):
    return "".join(f"{letter:x}" for letter in vector(runtime, "log.order") if letter)


def activate_all(self):
    for each in (self.log.c, self.log.a, self.log.b):
        pe.activate(each)
    self.log.hint(1)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "1abc"), ({"high": "c"}, "1cab"), ({"high": "bc"}, "1bca"), ({"blocked": "b"}, "1ac")],
)
def test_tasks_run_to_completion_by_priority(simulate, options, expected):
    assert order(simulate(Script(activate_all, log=Log(**options)))) == expected


class Greedy(Log):
    @task(id=10)
    def a(self):
        self.hint(0xA)
        if self.count < 6:
            pe.activate(self.a)


@pytest.mark.parametrize(("high", "expected"), [("", "1abcaa"), ("a", "1aaaaabc")])
def test_a_task_that_activates_itself_starves_only_lower_priorities(simulate, high, expected):
    assert order(simulate(Script(activate_all, log=Greedy(high)))) == expected


def test_activations_merge_until_the_task_runs(simulate):
    def thrice(self):
        for _ in range(3):
            pe.activate(self.log.a)

    runtime = simulate(Script(thrice, log=Log()))
    counters = runtime.counters()
    assert (order(runtime), counters["merged_activations"][0, 0], counters["tasks"][0, 0]) == ("a", 2, 2)


class Opener(Log):
    @task(id=12)
    def c(self):
        self.hint(0xC)
        pe.unblock(self.a)


def test_a_blocked_task_keeps_its_activation(simulate):
    def block_first(self):
        activate_all(self)
        pe.block(self.log.a)

    assert order(simulate(Script(block_first, log=Opener()))) == "1bca"


@pytest.mark.parametrize("constant", ["core.task_entry_cycles", "core.task_exit_cycles"])
def test_each_task_pays_for_its_entry_and_exit(simulate, constant):
    cheap, dear = (simulate(Script(activate_all, log=Log()), {constant: n}).cycles for n in (2, 12))
    assert dear - cheap == 4 * 10


def test_a_data_task_runs_once_for_each_wavelet(simulate):
    runtime = simulate(along(placed([node(say=Say(list(range(20)))), node(hear=Hear())]), 0, 0, 1))
    assert heard(runtime, 1) == list(range(20))
    assert runtime.counters()["tasks"].tolist() == [[1, 21]]


class Held(Hear):
    def __init__(self):
        super().__init__()
        self.keep.blocked = True

    @export
    def open(self):
        pe.unblock(self.keep)
        pe.release_host()


def test_a_blocked_data_task_leaves_its_wavelets_in_the_queue(simulate):
    runtime = simulate(along(placed([node(say=Say([4, 5, 6])), node(hear=Held())]), 0, 0, 1))
    assert heard(runtime, 1) == []
    runtime.launch("hear.open")
    assert heard(runtime, 1) == [4, 5, 6]


class Punctual(Kernel):
    def __init__(self):
        self.began = var(u32)

    @export
    def main(self):
        self.began = pe.clock()
        pe.release_host()


@pytest.mark.parametrize("delay", [1, 100])
def test_a_launch_spreads_from_the_corner(simulate, delay):
    layout = Layout(5, 4)
    layout.place(Punctual())
    runtime = simulate(
        layout, {"host.launch_cycles": delay, "host.skew_x_cycles": 3, "host.skew_y_cycles": 7}
    )
    expected = delay + runtime.machine["core.task_entry_cycles"] + 3 * layout.x + 7 * layout.y
    assert np.array_equal(runtime.read("began")[..., 0], expected)
    first = runtime.cycles
    runtime.launch("main")
    assert np.array_equal(runtime.read("began")[..., 0], first + expected)
    assert runtime.cycles == 2 * first
    counters = runtime.counters()
    assert np.all(counters["idle_cycles"] + counters["scalar_cycles"] == runtime.cycles)
