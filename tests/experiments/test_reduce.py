"""The experiment on reductions, at small sizes. Its simulations check their own sums."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from wsesim import load_machine

experiment = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "experiments" / "reduce.py")))
WSE2 = load_machine("wse2", experiment.TOGETHER)


@pytest.mark.parametrize(
    ("pattern", "words", "cycles"),
    [
        ("chain", 10, 10 + 6 * 63),
        ("tree", 1, 32 * 6 / 63 + 63 + 5 * 6),
        ("tree", 100, 6 * 100 + 5 * 6),
        ("two-phase", 9, 9 * (8 * 7 + 7 * 8) / 63 + 63 + 5 * 14),
        ("two-phase", 1000, 2 * 1000 + 5 * 14),
    ],
)
def test_the_model_on_64_pes(pattern, words, cycles):
    assert experiment.model(WSE2, pattern, 64, words) == pytest.approx(cycles)


def test_a_chain_is_the_model_plus_a_constant():
    excess = {
        cycles - experiment.model(WSE2, "chain", pes, words)
        for pes in (3, 20)
        for words, cycles in zip([1, 50], experiment.simulate(WSE2, "chain", pes, [1, 50]), strict=True)
    }
    assert len(excess) == 1


def test_each_pattern_wins_somewhere(tmp_path, capsys):
    experiment.main(["--pes", "256", "--words", "1", "64", "2048", "--plot", str(tmp_path / "plot.svg")])
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()[2:5]]
    assert [row[-2:] for row in rows] == [["tree"] * 2, ["two-phase"] * 2, ["chain"] * 2]
    assert "<svg" in (tmp_path / "plot.svg").read_text("utf-8")


def test_a_tie_names_all_its_winners(tmp_path, capsys):
    experiment.main(["--pes", "4", "--words", "1", "--plot", str(tmp_path / "plot.svg")])
    assert capsys.readouterr().out.splitlines()[2].endswith("| chain | tree = two-phase |")


@pytest.mark.parametrize(
    ("words", "message"), [("--pes 1", "at least 2 PEs"), ("--words 0", "1 word"), ("--plot a.txt", ".png")]
)
def test_refuses_bad_options(words, message, capsys):
    with pytest.raises(SystemExit):
        experiment.main(words.split())
    assert message in capsys.readouterr().err.splitlines()[-1]
