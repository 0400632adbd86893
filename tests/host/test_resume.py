"""A run that is interrupted again and again, and changes engine as it goes, ends as an unbroken one."""

import dataclasses
import io
import os
import random
import signal
from functools import partial
from itertools import count, cycle

import numpy as np
import pytest

from gmg_vcycle import GmgVcycle
from random_programs import Case, differences
from two_pes import TwoPes
from wsesim import Runtime, run
from wsesim.host.simulation import base as simulation

FIRST_SEED, SEEDS = map(int, os.environ.get("RESUME_SEEDS", "0 30").split())  # set it for a wider sample


@pytest.fixture
def relay(tmp_path, ctrl_c, monkeypatch):
    """Calls `attempt` until it ends without Ctrl-C. Returns its result, and the cycles of the cuts."""
    path = tmp_path / "run.checkpoint"

    def finish(attempt, marks, engines, eager=True):
        if eager:
            monkeypatch.setattr(simulation, "_PAUSE_SECONDS", 0)
        cuts, marks = [], sorted(marks)

        def progress(reached):
            if marks and reached >= marks[0]:
                marks.pop(0)
                ctrl_c()

        for engine, threads in cycle(engines):
            files = {"checkpoint": path, "resume": path if path.exists() else None}
            try:
                return attempt(engine, threads, progress=progress, **files), cuts
            except KeyboardInterrupt:
                if path.exists():  # a fault leaves none
                    with np.load(path) as arrays:
                        cuts.append(int(arrays["cycle"]))

    return finish


def check_random_program(seed, large, engines, relay, monkeypatch):
    def attempt(engine, threads, **settings):
        monkeypatch.setattr("random_programs.cases.Runtime", partial(Runtime, **settings))
        path, length = settings.get("checkpoint"), printed and printed.tell()
        saved = path and path.exists() and path.read_bytes()
        try:
            return case.run(engine, threads, printed)
        except KeyboardInterrupt:
            if saved == (path.exists() and path.read_bytes()):  # a fault came first, so this part runs again
                printed.truncate(printed.seek(length))
            raise

    case, rng, reached = Case(seed, large), random.Random(seed), []
    case.is_profiled, printed = False, None
    expected = attempt("fast", 1, progress=reached.append)
    printed = io.StringIO()  # the parts together print what the unbroken run does
    marks = [rng.randint(0, reached[-1]) for _ in range(4)]
    seen, cuts = relay(attempt, marks, rng.sample(engines, len(engines)))
    assert not differences(expected, seen)
    assert cuts or expected["ending"] == "Fault"


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_random_programs(seed, relay, monkeypatch):
    check_random_program(seed, False, [("fast", 1), ("fast", 1), ("tick", 1)], relay, monkeypatch)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_large_random_programs_across_thread_counts(seed, relay, monkeypatch):
    check_random_program(seed, True, [("fast", 1), ("fast", 2), ("fast", 3), ("tick", 1)], relay, monkeypatch)


def comparable(result, array="u"):
    return dataclasses.replace(result, engine="", wall_seconds=0), result.arrays[array].tobytes()


def glow(size):
    return GmgVcycle(size=size, max_iterations=1, pre=2, post=2, bottom=2, reference=False)


@pytest.mark.parametrize(
    ("size", "engines", "cuts"), [(8, [("fast", 1), ("tick", 1)], 10), (32, [("fast", 2), ("fast", 1)], 3)]
)
def test_glow(relay, size, engines, cuts):
    def attempt(engine, threads, **settings):
        return run(glow(size), engine=engine, threads=threads, **settings)

    expected = run(glow(size))
    marks = range(0, expected.cycles, expected.cycles // cuts)
    result, cycles = relay(attempt, marks, engines, eager=size < 32)
    assert comparable(result) == comparable(expected)
    assert len(set(cycles)) >= cuts


def test_periodic_checkpoints_change_nothing_and_can_be_resumed(tmp_path):
    path, copies = tmp_path / "latest", set()

    def keep(_):
        if path.exists():
            copies.add(path.read_bytes())

    expected = comparable(run(glow(4)))
    assert comparable(run(glow(4), checkpoint=path, checkpoint_every=0, progress=keep)) == expected
    assert len(copies) > 4
    for copy in sorted(copies)[:5]:
        path.write_bytes(copy)
        assert comparable(run(glow(4), resume=path)) == expected


def test_no_checkpoint_is_written_before_its_time(tmp_path):
    run(glow(4), checkpoint=tmp_path / "latest", checkpoint_every=np.inf)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_the_host_code_saves_the_launches_before_it(tmp_path, ctrl_c, number):
    calls = count()

    class Interrupted(TwoPes):
        def host(self, runtime):
            report = super().host(runtime)
            if next(calls) == 1:
                signal.raise_signal(number)
            return report

    expected, reached = run(Interrupted()), []
    with pytest.raises(KeyboardInterrupt):
        run(Interrupted(), checkpoint=tmp_path / "latest")
    result = run(Interrupted(), resume=tmp_path / "latest", progress=reached.append)
    assert comparable(result, "sum") == comparable(expected, "sum")
    assert not reached
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
