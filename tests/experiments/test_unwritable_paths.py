"""Every experiment refuses an output that it cannot write before it simulates anything."""

import importlib
import sys

import pytest

from wsesim import InputError

LONG = "x" * 300  # too long a name, even for root


def too_late(*_, **__):
    raise AssertionError("the work has begun")


@pytest.mark.parametrize(
    ("script", "words", "work", "constant"),
    [
        ("paper.__main__", ["simulate", "--results", LONG], "wsesim.sweep", None),
        ("beyond.__main__", ["simulate", "--results", LONG], "experiments.beyond.results.make", None),
        ("decode.__main__", ["simulate", "--results", LONG], "experiments.decode.runs.simulate", None),
        ("ipu.__main__", ["simulate"], "experiments.ipu.peaks.simulate", "RESULTS"),
        ("reduce", ["--plot", f"{LONG}.png"], "experiments.reduce.simulate", None),
        ("benchmark", ["--json", LONG], "experiments.benchmark.simulate", None),
        ("fit_glow", [], "experiments.fit_glow.errors", "COSTS"),
    ],
)
def test_the_path_is_refused_first(script, words, work, constant, monkeypatch, tmp_path):
    module = importlib.import_module(f"experiments.{script}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(work, too_late)
    monkeypatch.setattr(sys, "argv", [script, *words])
    if constant:
        monkeypatch.setattr(module, constant, tmp_path / LONG)
    with pytest.raises(InputError, match="too long"):
        module.main(words) if script.endswith("__main__") else module.main()
