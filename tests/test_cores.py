"""Threads and jobs follow a container's CPU quota."""

import builtins
import io
import os

import pytest

from two_pes import TwoPes
from wsesim import run
from wsesim.engine.drivers import ENGINES
from wsesim.sweeps.jobs import Job, Origin
from wsesim.sweeps.local import Pool

QUOTA = "/sys/fs/cgroup/cpu.max"


@pytest.fixture(autouse=True)
def three_of_64_cores(monkeypatch):
    exists, real_open = os.path.exists, builtins.open

    def opened(path, *args, **keywords):
        return io.StringIO("300000 100000\n") if path == QUOTA else real_open(path, *args, **keywords)

    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(os.path, "exists", lambda path: path == QUOTA or exists(path))
    monkeypatch.setattr(builtins, "open", opened)
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)


def test_a_run_has_a_thread_for_each_core_of_the_quota(monkeypatch):
    given, fast = [], ENGINES["fast"]
    monkeypatch.setitem(ENGINES, "fast", lambda wafer, n, now: given.append(n) or fast(wafer, n, now))
    run(TwoPes())
    assert given == [3]


def test_a_sweep_has_as_many_jobs(monkeypatch):
    def no_round(self, waiting, width, *_):
        yield width

    monkeypatch.setattr(Pool, "_round", no_round)
    monkeypatch.setattr("wsesim.sweeps.local.available_bytes", lambda: None)
    jobs = [Job(number, {}, None, {}, {}, None, None, None) for number in range(10)]
    assert list(Pool(Origin("two_pes", ".", ())).run(jobs, None, print)) == [3]
