"""The benchmark's programs check their own values. Nothing here looks at a time."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from wsesim import Runtime, load_program, run

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
benchmark = SimpleNamespace(**runpy.run_path(str(EXPERIMENTS / "benchmark.py")))

TINY = [
    ("pipeline", {"width": 4, "height": 3, "words": 20, "rounds": 2}),
    ("pipeline", {"width": 3, "height": 2, "words": 5, "rounds": 3}),
    ("congestion", {"size": 5, "words": 20}),
    *(("streams", {"pattern": name, "size": 4, "words": 9}) for name in ("halos", "chain", "multicasts")),
    ("idle_wafer", {"width": 6, "height": 3, "rounds": 3}),
    ("all_reduce", {"width": 5, "height": 4}),
]


@pytest.fixture(params=TINY, ids=lambda case: case[0])
def program(request, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    name, options = request.param
    return load_program(EXPERIMENTS / "workloads" / f"{name}.py")(**options)


def test_a_program_is_right_on_both_engines(program):
    fast, tick = run(program), run(program, engine="tick")
    assert fast.wavelet_hops and fast.digest == tick.digest


def test_a_program_notices_wrong_values(program, monkeypatch):
    monkeypatch.setattr(Runtime, "launch", lambda *_: None)
    with pytest.raises(AssertionError):
        run(program)


def test_a_case_is_compared_with_tick_and_the_native_solver():
    fast, tick, other = benchmark.measure("tiny", benchmark.v_cycle(4, benchmark.TICK), EXPERIMENTS.parent)
    assert (other["case"], other["cycles"]) == ("tiny, other", fast["cycles"])
    assert fast.keys() | tick.keys() >= benchmark.COLUMNS.keys()
    assert (fast["pes"], tick["case"], tick["same_digest"]) == (16, "tiny, tick", True)


def test_halo_exchanges_count_blocks():
    options = {"size": 8, "levels": 3, "block": 4, "pre": 2, "post": 1, "bottom": 5}
    assert benchmark.halo_exchanges(options) == 4 * 2 + 4 + 5 + 2
