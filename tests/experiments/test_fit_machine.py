import runpy
import tomllib
from pathlib import Path
from types import SimpleNamespace

from wsesim import load_machine
from wsesim.validation import data_sets

script = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "experiments" / "fit_machine.py")))
HELD_OUT = {"meshgemv", "one-cell", "one-cell-dsl", "tiled-dsl", "multicast", "traces"}


def test_whole_kernels_stay_out_of_the_fit():
    assert not HELD_OUT & {kernel for fit in script.FITS for kernel in fit.kernels}
    assert not [case for found in data_sets(sorted(HELD_OUT)) for case in found.cases if case.fitted]


def test_each_fit_has_rows_and_its_file_marks_the_constants_as_fitted():
    for fit in script.FITS:
        assert [bool(found.cases) for found in fit.data_sets()] == [True] * len(fit.kernels)
        listed = tomllib.loads((script.MACHINES / f"{fit.file}.toml").read_text())
        for table, name in (key.split(".") for key in fit.ranges):
            assert listed[table][name]["status"] == "fitted"


def test_a_fit_recovers_a_constant_that_was_spoiled(tmp_path, monkeypatch):
    key = "core.loop_cycles"
    (fit,) = (each for each in script.FITS if each.machine == "wse3" and key in each.ranges)
    spoiled = tmp_path / "spoiled.toml"
    spoiled.write_text(script.with_value((script.MACHINES / "wse3.toml").read_text(), key, 6))
    assert load_machine(spoiled).constants() == load_machine("wse3").constants() | {key: 6}
    monkeypatch.setitem(script.best_values.__globals__, "load_machine", lambda _: load_machine(spoiled))
    assert script.best_values(fit) == {key: load_machine("wse3")[key]}
