"""The study of the decode step: its stored results against the simulator and against its page."""

from pathlib import Path

import pytest

from experiments.decode import draw, runs
from experiments.decode.__main__ import main
from experiments.output import markdown
from wsesim import InputError

PAGE = Path(__file__).parents[2] / "experiments" / "decode" / "README.md"


@pytest.mark.parametrize("table", ["scaling", "waferllm"])
def test_the_page_shows_the_stored_results(table):
    steps = {name: runs.read(runs.RESULTS, name) for name in runs.RUNS}
    assert f"<!-- {table} -->\n{markdown(draw.tables(steps)[table].rows)}\n\n" in PAGE.read_text("utf-8")


def test_the_smallest_run_takes_its_stored_cycles(tmp_path):
    main(["simulate", "one-head-16", "--results", str(tmp_path), "--threads", "1"])
    new, stored = (runs.read(folder, "one-head-16") for folder in (tmp_path, runs.RESULTS))
    assert (new.cycles, new.working_cycles) == (stored.cycles, stored.working_cycles)


def test_draws_the_stored_results(tmp_path):
    main(["draw", "--out", str(tmp_path)])
    assert (tmp_path / "decode.png").read_bytes().startswith(b"\x89PNG")
    assert "Cycles of WaferLLM" in (tmp_path / "waferllm.csv").read_text("utf-8")


def test_the_result_of_another_run_is_refused(tmp_path):
    (tmp_path / "llama-128.json").write_bytes((runs.RESULTS / "llama-256.json").read_bytes())
    with pytest.raises(InputError, match="other options than the run llama-128"):
        runs.read(tmp_path, "llama-128")
