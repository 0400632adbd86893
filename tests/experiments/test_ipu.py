"""The IPU's experiments."""

import pytest

from experiments.ipu import __main__ as command
from experiments.ipu import balance, multigrid, peaks
from experiments.ipu.__main__ import stored


def test_saturating_kernels_come_within_five_percent_of_the_peaks():
    """A sixteenth of the tiles give a sixteenth of each rate."""
    for row, whole in zip(peaks.simulate(tiles=92), stored("peaks"), strict=True):
        assert 95 <= 16 * row["share, %"] <= 100
        assert 16 * row["simulated"] == pytest.approx(whole["simulated"], rel=0.01)


def test_the_stored_multigrid_results_are_current():
    fresh = multigrid.simulate(largest=32)
    assert fresh == stored("multigrid")[: len(fresh)]


def test_the_stored_balance_is_current(monkeypatch):
    monkeypatch.setattr(balance, "EXPONENTS", balance.EXPONENTS[-1:])
    monkeypatch.setattr(balance, "MAPPINGS", ["dealt"])
    assert balance.simulate() == stored("balance")[-1:]


def test_hubs_lower_the_balance_and_dealing_helps(monkeypatch):
    monkeypatch.setattr(balance, "EXPONENTS", (2.1, 8.0))
    found = {(row["exponent"], row["mapping"]): row["sparse_balance"] for row in balance.simulate(nodes=512)}
    assert found[2.1, "blocks"] < found[8.0, "blocks"] < found[8.0, "dealt"]


@pytest.mark.parametrize("name", command.STUDIES)
def test_drawing(name, tmp_path):
    command.draw(name, tmp_path)
    assert len((tmp_path / f"{name}.csv").read_text().splitlines()) > 3
    assert (tmp_path / f"{name}.png").exists() == (name != "peaks")
