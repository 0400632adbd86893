"""`fast` against `tick`, on random programs and machines."""

import re
from collections import Counter
from functools import cache

import numpy as np
import pytest

from random_programs import Case, differences
from random_programs.machines import random_links

SMALL = range(160)
LARGE = range(10, 21)


@cache
def reference(seed, large=False):
    case = Case(seed, large)
    return case, case.run("tick")


@pytest.mark.parametrize("seed", SMALL)
def test_fast_equals_tick(seed):
    case, expected = reference(seed)
    assert not differences(expected, case.run("fast"))


@pytest.mark.parametrize("seed", LARGE)
def test_fast_equals_tick_on_large_meshes_with_any_number_of_threads(seed):
    case, expected = reference(seed, large=True)
    for threads in (1, 2, 3, 8):
        assert not differences(expected, case.run("fast", threads)), f"{threads} threads"


@pytest.mark.parametrize(("seed", "large"), [*((seed, False) for seed in range(40)), (11, True), (13, True)])
def test_fast_equals_tick_where_each_link_has_its_own_timing(seed, large):
    case, _ = reference(seed, large=True) if large else reference(seed)
    with random_links(seed):
        assert not differences(case.run("tick"), case.run("fast", threads=2))


def finished():
    return [(case, seen) for case, seen in map(reference, SMALL) if seen["ending"] == "finished"]


def test_each_pes_activities_add_up_to_the_run():
    activities = ("idle", "receive_wait", "send_wait", "vector", "scalar", "declared")
    for _, seen in finished():
        cycles = np.array([seen[f"{activity}_cycles"] for activity in activities])
        assert np.all(cycles >= 0)
        assert np.all(cycles.sum(axis=0) == seen["cycles"])


def test_a_profile_adds_up_to_the_run_by_state():
    for case, seen in finished():
        assert not case.is_profiled or np.all(
            seen["profile.by_state"].sum(axis=(2, 3)) == seen["kernel_cycles"]
        )


def test_the_sample_prints_and_draws_every_warning():
    assert sum(bool(seen["printed"]) for _, seen in finished()) >= 20
    for kind in ("merged with", "give a NaN", "has yet to send", "never received"):
        assert any(kind in warning for _, seen in finished() for warning in seen["warnings"]), kind


def test_most_of_the_sample_finishes_and_the_rest_fails_in_every_way():
    endings = Counter(reference(seed)[1]["ending"] for seed in SMALL)
    assert endings.keys() == {"finished", "Deadlock", "Fault", "CycleLimit"}
    assert endings["finished"] > 0.7 * len(SMALL)


def test_the_sample_moves_every_counter():
    for name, counts in finished()[0][1].items():
        if isinstance(counts, np.ndarray) and "launch" not in name and "profile" not in name:
            assert sum(seen[name].any() for _, seen in finished()) >= 20, name


def test_the_sample_has_pes_for_every_kind_of_transfer():
    kinds = Counter(t.kind for case, _ in finished() for t in case.traffic.transfers if t.roles)
    assert len(kinds) == 16
    assert min(kinds.values()) >= 5, kinds


def test_the_sample_has_every_kind_of_filter():
    kinds = Counter(type(channel.filter) for case, _ in finished() for channel in case.traffic.channels)
    assert len(kinds) == 4
    assert min(kinds.values()) >= 3, kinds


@pytest.mark.parametrize(
    "feature", [r"start\(self.fifo", "attempt", "circular", r"view\(\S+ \d+, \[", "indexed", "flush"]
)
def test_the_sample_uses_every_kind_of_operand(feature):
    assert sum(bool(re.search(feature, case.source)) for case, _ in finished()) >= 5


def test_most_large_meshes_finish():
    assert sum(reference(seed, large=True)[1]["ending"] == "finished" for seed in LARGE) > len(LARGE) / 2
