import pytest

from wsesim import load_machine, run
from wsesim.validation import MODULES, data_sets
from wsesim.validation.scores import score_all

QUICK = data_sets(quick=True)


def name(data_set):
    return f"{data_set.name}-{data_set.machine}"


@pytest.mark.parametrize("data_set", [found for found in QUICK if found.is_scored], ids=name)
def test_the_median_error_is_within_the_target(data_set):
    (result,) = score_all([data_set])
    assert result.overall.median <= data_set.target
    assert not [row.case.label for row in result.rows if abs(row.error) > 0.06 and not row.case.note]


@pytest.mark.parametrize("data_set", [found for found in QUICK if found.machine != "bow"], ids=name)
@pytest.mark.filterwarnings("ignore:.*bank clashes")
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
