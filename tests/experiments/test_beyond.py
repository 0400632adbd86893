"""The studies beyond the paper: their programs at small sizes, and the stored results against the docs."""

import json
import shutil
from pathlib import Path

import pytest

from experiments.beyond import results, studies, tables
from experiments.beyond.__main__ import main
from experiments.output import markdown
from wsesim import InputError, SimulationError, load_program, run

PAGE = Path(__file__).parents[2] / "experiments" / "beyond" / "README.md"


def stored(name):
    return results.read(results.RESULTS, name)


@pytest.mark.parametrize("name", studies.STUDIES)
def test_the_page_shows_the_stored_results(name):
    assert stored(name)["size"] == studies.STUDIES[name].size
    assert f"<!-- {name} -->\n{markdown(tables.table(stored(name), name).rows)}\n\n" in PAGE.read_text(
        "utf-8"
    )


def test_the_stored_headline_meets_its_targets():
    runs = stored("headline")["runs"]
    cycles = {label: run["cycles"] for label, run in runs.items()}
    assert len({run["residual"] for run in runs.values()}) == 1
    assert 3 * cycles["Tuned"] <= cycles["GLOW"]
    assert 2 * cycles["Tuned"] <= cycles["GLOW, timers off"]
    bare = {label: run["cycles"] for label, run in stored("steps")["runs"].items()}
    assert 2 * bare["Two coarsest levels gathered, no routines"] <= bare["Timers off, no routines"]


def test_undoing_the_steps_keeps_the_answer_and_doing_all_gives_the_tuned_kernel():
    def solved(program, **settings):
        # Blocks of 8 stand for long pencils, to keep the mesh small. `essentials` checks the answer.
        settings["direct"] = min(settings["direct"], 4)
        options = {"size": 8, "pre": 2, "post": 1, "bottom": 2, "tol": 0, "max_iterations": 2}
        return results.essentials(json.loads(run(load_program(program)(**options, **settings)).to_json()))

    _, _, _, untuned, *_, tuned, rejected = studies.ladder()
    found = [solved(studies.UNTUNED, **step.settings) for step in (untuned, tuned, rejected)]
    assert len({step["cycles"] for step in found}) == 3
    assert found[1] == solved(studies.TUNED, direct=8)


def test_a_wrong_answer_is_not_stored():
    report = {"residuals": [1.0], "reference": {"max_difference": 1e-9, "residuals": [1.0]}}
    with pytest.raises(SimulationError, match="differs from the CPU solver's"):
        results.essentials({"program": report, "options": {}})


def test_simulates_and_draws_at_another_size(tmp_path):
    where = ["--results", str(tmp_path)]
    small = ["--size", "8", "--jobs", "1", "--cache", str(tmp_path)]
    main(["simulate", "ablations", "footprints", *small, *where])
    main(["draw", "ablations", "footprints", "--out", str(tmp_path), *where])
    runs = results.read(tmp_path, "ablations")["runs"]
    assert runs["Timers off"]["cycles"] < runs["GLOW"]["cycles"] < runs["Blocks of 2"]["cycles"]
    assert (tmp_path / "ablations.png").read_bytes().startswith(b"\x89PNG")
    assert "| Tuned | 10 |" in (tmp_path / "footprints.md").read_text("utf-8")


def test_draws_the_stored_results(tmp_path):
    main(["draw", "steps", "what_ifs", "wafers", "--out", str(tmp_path)])
    assert {path.name for path in tmp_path.glob("*.png")} == {"steps.png", "what_ifs.png", "wafers.png"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("draw step", "did you mean steps"),
        ("simulate --size 8", "add --results"),
        ("simulate --size 9", "9"),
    ],
)
def test_refuses_a_bad_command(words, message):
    with pytest.raises(InputError, match=message):
        main(words.split())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "format 2"),
        ("Timers off", "Other", "other runs"),
        ("}}", "", "is not JSON"),
    ],
)
def test_refuses_a_spoilt_result(old, new, message, tmp_path):
    path = Path(shutil.copy(results.RESULTS / "steps.json", tmp_path))
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        results.read(tmp_path, "steps")
