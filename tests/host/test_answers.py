"""A run that is answered from an earlier one cannot be told from one that is simulated."""

import dataclasses
import random
from functools import partial

import numpy as np
import pytest

from host_code import answered, progress
from random_programs import Case, differences
from two_pes import TwoPes
from wsesim import Kernel, Layout, ProgramWarning, Runtime, array, export, f32, ipu, pe, run
from wsesim.errors import Diagnosis, public_text
from wsesim.host.cache import answers as module
from wsesim.host.cache.values import Values


class Adder(Kernel):
    def __init__(self, initial):
        self.x = array(f32, 2, initial)

    @export
    def add(self, step: f32):
        self.x += step
        print("sum", self.x[0])
        pe.release_host()


def host(initial=0, first=1, second=2, step=10, **settings):
    layout = Layout(1, 1)
    layout.place(Adder(initial))
    values, seen = np.zeros(1, np.float32), []
    with Runtime(layout, progress=progress, **settings) as runtime:
        for values[0] in (first, second):  # one buffer, filled again
            runtime.write("x", values)
            runtime.launch("add", step)
            seen.append((runtime.read("x").tolist(), runtime.cycles, runtime.digest()))
    return seen


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"threads": 2},
        {"initial": 5},
        {"first": 5},
        {"second": 5},
        {"step": 5},
        {"engine": "tick"},
        {"overrides": {"host.launch_cycles": 7}},
    ],
    ids=str,
)
def test_a_departure_at_any_command_gives_the_values_and_prints_of_a_simulation(change, capsys):
    _, earlier = answered(host)
    capsys.readouterr()
    expected, printed = host(**change), capsys.readouterr().out
    seen, answers = answered(partial(host, **change), earlier)
    assert (seen, capsys.readouterr().out) == (expected, printed) and printed.count("sum") == 2
    assert answers.has_simulated == (change not in ({}, {"threads": 2}))
    seen, again = answered(partial(host, **change), answers)
    assert (seen, capsys.readouterr().out, again.has_simulated) == (expected, printed, False)


def test_the_answers_of_another_simulator_are_not_used():
    assert answered(host, answered(host)[1], simulator="newer")[1].has_simulated


def test_a_warning_is_repeated():
    earlier = None
    for has_simulated in (True, False):
        with pytest.warns(ProgramWarning, match="NaN") as warned:
            _, earlier = answered(partial(host, second=np.inf, step=-np.inf), earlier)
        assert (earlier.has_simulated, warned[0].message.source.file) == (has_simulated, __file__)


def test_memory_is_bounded(monkeypatch):
    expected, earlier = answered(host)
    monkeypatch.setattr(module, "MAX_BYTES", 7)  # the second write is over it
    seen, answers = answered(host, earlier)
    assert seen == expected and answers.has_simulated and not answers.used


def test_a_runtime_with_its_own_progress_is_simulated():
    heard, earlier = [], answered(lambda: run(TwoPes(), progress=progress))[1]
    assert answered(lambda: run(TwoPes(), progress=heard.append), earlier)[1].has_simulated and heard


def test_pauses_are_answered_and_a_look_at_a_pe_is_simulated():
    def pause(look):
        runtime = Runtime(TwoPes().layout(), progress=progress)
        runtime.start("add")
        return runtime.run_to_cycle(210), runtime.cycles, look and repr(runtime.inspect(1, 0))

    for look in (False, True):
        seen, answers = answered(partial(pause, look), answered(partial(pause, look))[1])
        assert (seen, answers.has_simulated) == (pause(look), look)


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_with_streams_and_faults(seed, monkeypatch):
    monkeypatch.setattr("random_programs.cases.Runtime", partial(Runtime, progress=progress))
    monkeypatch.setattr(Diagnosis, "__str__", public_text)  # the cache holds no source text
    attempt = partial(Case(seed, False).run, "fast", 1)
    expected, (first, answers) = attempt(), answered(attempt)
    again, _ = answered(attempt, answers)
    answers.used = dict(list(answers.used.items())[: random.Random(seed).randrange(8)])
    for seen in (first, again, answered(attempt, answers)[0]):
        assert not differences(expected, seen)


def test_a_hash_tells_values_apart_and_refuses_what_it_does_not_know():
    @dataclasses.dataclass
    class Box:
        content: int

    zeros = np.zeros(2, np.int32)
    values = [0, 0.0, -0.0, False, "0", None, [0], (0,), [[], 0], [[0]], {0: 0}, Box(0), Box(1)]
    values += [zeros, zeros + 1, zeros.view(np.float32), zeros.reshape(1, 2), zeros.view([("a", np.int32)])]
    assert len({Values([]).hash(value) for value in values}) == len(values)
    with pytest.raises(TypeError):
        Values([]).hash([print])


class Scale(ipu.Vertex):
    def __init__(self, factor):
        self.x, self.factor = ipu.updates(f32), factor

    def compute(self):
        self.x[:] = self.x * self.factor
        print("scaled", self.x[0])


def ipu_host(factor=2.0, initial=1, tile=0, second=3, repeats=1):
    graph = ipu.Graph("bow")
    x = graph.tensor("x", f32, (1, 4), tiles=[tile], initial=initial)
    scale = ipu.ComputeSet("scale")
    scale.add(Scale(factor), x=x)
    graph.export("go", ipu.Repeat(repeats, ipu.Execute(scale)))
    runtime = ipu.Runtime(graph, progress=progress)
    runtime.launch("go")
    first = runtime.read(x).tolist()
    runtime.write(x, second)
    runtime.launch("go")
    profile = runtime.profile()
    return first, runtime.read(x).tolist(), runtime.digest(), profile.summary(), profile.events.tolist()


@pytest.mark.parametrize(
    "change", [{}, {"factor": 3.0}, {"initial": 2}, {"tile": 1}, {"second": 4}, {"repeats": 2}], ids=str
)
def test_an_ipu_is_answered_alike(change, capsys):
    _, earlier = answered(ipu_host)
    capsys.readouterr()
    expected, printed = ipu_host(**change), capsys.readouterr().out
    seen, answers = answered(partial(ipu_host, **change), earlier)
    assert (seen, capsys.readouterr().out, answers.has_simulated) == (expected, printed, bool(change))
