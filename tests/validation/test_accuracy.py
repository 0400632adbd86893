from pathlib import Path

import pytest

from wsesim import load_machine, run
from wsesim.validation import MODULES, data_sets
from wsesim.validation.scores import AS_PUBLISHED, score_all

PAGE = (Path(__file__).parents[2] / "docs/accuracy.md").read_text("utf-8")
QUICK = data_sets(quick=True)
MISSING_THEIR_TARGET = {"heat-wse2", "one-cell-wse2"}  # as docs/accuracy.md says


def name(data_set):
    return f"{data_set.name}-{data_set.machine}"


def cells(errors):
    return f"{errors.rows}: {errors.median:.1%} / {errors.worst:.1%}" if errors.rows else "none"


def check_the_manual(result):
    """It gives each copy and launch a row of its own, and has GLOW's figures for all runs together."""
    data_set = result.data_set
    if data_set.name in ("copies", "empty-launch"):
        table = PAGE.partition("## The host's copies")[2]
        errors = [f"{row.error:+.1%}".replace("+0.0", "0.0") for row in result.rows]
        assert data_set.machine == "wse2" or [error for error in errors if error not in table] == []
    elif not data_set.name.startswith(("glow", "ipu")):
        held_out = "all" if result.held_out == result.overall else cells(result.held_out)
        assert f"| `{data_set.name}` | `{data_set.machine}` | {cells(result.overall)} | {held_out} |" in PAGE


def checked():
    """Every row, but for GLOW's larger runs, which tests/programs checks."""
    for whole, quick in zip(data_sets(), QUICK, strict=True):
        if whole.name.startswith("glow"):
            yield quick
        else:
            yield pytest.param(whole, marks=[pytest.mark.slow] * (len(whole.cases) > len(quick.cases)))


@pytest.mark.parametrize("data_set", list(checked()), ids=name)
def test_every_row_is_within_its_bound_and_the_median_within_the_target(data_set):
    (result,) = score_all([data_set])
    assert {row.case.label: row.error for row in result.rows if abs(row.error) > row.case.bound} == {}
    assert result.meets_target == (name(data_set) not in MISSING_THEIR_TARGET)
    check_the_manual(result)


@pytest.mark.parametrize("data_set", [found for found in QUICK if found.machine != "bow"], ids=name)
@pytest.mark.filterwarnings(f"ignore:{AS_PUBLISHED}")
def test_fast_equals_tick(data_set):
    machine, seen = load_machine(data_set.machine), {}

    def simulate(program, **settings):
        if (key := repr((program, settings))) not in seen:
            fast, tick = (run(program, machine, engine=e, threads=1, **settings) for e in ("fast", "tick"))
            for field in ("cycles", "counters", "digest", "program"):
                assert getattr(fast, field) == getattr(tick, field), (field, program)
            seen[key] = fast
        return seen[key]

    for case in data_set.cases:
        case.predict(simulate)


def test_the_quick_subset_has_every_data_set():
    assert set(map(name, QUICK)) == {name(found) for module in MODULES for found in module.data_sets()}


@pytest.mark.parametrize("data_set", data_sets(), ids=name)
def test_labels_tell_rows_apart(data_set):
    assert len({case.label for case in data_set.cases}) == len(data_set.cases)
