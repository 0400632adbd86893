"""The paper's stored results against measurements and fresh runs, and what is made of them."""

import csv
import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from experiments import page
from experiments.paper import baselines, draw, exchange_model, levels, roofline, simulate, speedup, stored
from experiments.paper.__main__ import main
from experiments.paper.settings import DEEP, SETTINGS, SHALLOW, W_CYCLE
from experiments.paper.solves import Results, measured, simulated
from wsesim import InputError, ProgramWarning, SimulationError, load_program, run
from wsesim.validation.data_set import read_table

RESULTS = Results()


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_the_39_runs_hold_the_20_of_the_cs3():
    logged = [setting for setting in SETTINGS if measured(setting)]
    assert (len(set(SETTINGS)), len(logged)) == (39, 20)
    for setting in logged:
        ours, theirs = RESULTS[setting], RESULTS[setting].logged
        assert ours.is_whole == (setting.size <= 64)
        assert ours.residuals == pytest.approx(theirs.residuals, rel=1e-6)
        assert ours.cycles() == pytest.approx(theirs.cycles(), rel=0.03)


@pytest.mark.parametrize("setting", SETTINGS, ids=lambda setting: setting.name)
def test_a_stored_run_converges_as_on_the_h200(setting):
    solve = RESULTS[setting]
    (gpu,) = read_table("glow_h200", **vars(setting) | {"cycle": setting.cycle.upper()})
    assert solve.setting == setting
    assert solve.residuals[0] == pytest.approx(
        float(str(gpu.residual_history).split()[0]), rel=2e-3, abs=1e-6
    )
    assert abs(solve.iterations - gpu.iterations) <= solve.close_call


def test_one_fresh_cycle_predicts_the_stored_solve(tmp_path):
    folder, setting = tmp_path / "results", DEEP.at(8)
    words = f"simulate V_S4_L2_6_6_6 {setting.name} V_S16_L4_6_6_6 --up-to 8 --whole-up-to 4 --jobs 1"
    main([*words.split(), "--results", str(folder), "--cache", str(tmp_path / "cache")])
    assert len(list(folder.iterdir())) == 2
    whole, cut = Results(folder)[DEEP.at(4)], Results(folder)[setting]
    assert (whole.marks, cut.marks, cut.timed) == ("", "†", 1)
    assert cut.residuals == pytest.approx(measured(setting).residuals, rel=1e-6)
    stale = "the stored results are out of date: run `make paper-full`"
    assert whole.cycles() == pytest.approx(RESULTS[DEEP.at(4)].cycles(), rel=0.005), stale
    assert cut.time_to_solution() == pytest.approx(RESULTS[setting].time_to_solution(), rel=0.01)


def test_a_cycle_that_departs_from_the_cpu_solver_is_not_completed():
    with pytest.raises(SimulationError, match="the CPU solver"):
        simulate.outcome(DEEP.at(8), {"program": {"converged": False, "residuals": [0.5]}})


@pytest.mark.parametrize(
    ("residuals", "is_close"), [([5, 1.05, 0.2], True), ([5, 0.95], True), ([1.15, 0.85], False)]
)
def test_close_calls(residuals, is_close):
    assert simulate.is_close_call(residuals, threshold=1) == is_close


def test_only_other_figures_replace_a_stored_result(tmp_path):
    results = [
        {"program": {"cycles": cycles}, "wall_seconds": wall} for cycles, wall in ((5, 1), (5, 2), (6, 3))
    ]
    seen = [
        (stored.write(tmp_path, "a", result), stored.read(tmp_path, "a")["wall_seconds"])
        for result in results
    ]
    assert seen == [(False, 1), (False, 1), (True, 3)]
    machines = [{"clock_mhz": 875}, {"clock_mhz": 875, "newer": [1]}, {"clock_mhz": 500}]
    assert [stored.write(tmp_path, "b", {"constants": each}) for each in machines] == [False, False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "is not JSON"),
        ("[]", "not a stored result"),
        (json.dumps({"paper": {"format": 2}}), "format 2"),
    ],
)
def test_a_damaged_result_is_refused(tmp_path, text, message):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=message):
        stored.read(tmp_path, "a")


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ('"clock_mhz"', '"clock"', "clock_mhz.*constants"),
        ('"smooth": ', '"smooth": NaN, "was": ', "program.levels.0..smooth"),
        ('"pre": 6', '"pre": 4', "options.pre"),
    ],
)
def test_a_result_that_lacks_what_is_drawn_is_refused(tmp_path, old, new, key):
    setting = DEEP.at(4)
    name = f"{setting.name}.json"
    (tmp_path / name).write_text((stored.RESULTS / name).read_text().replace(old, new))
    with pytest.raises(InputError, match=f"not a stored result: .*{key}"):
        Results(tmp_path)[setting]


def test_the_model_by_hand():
    assert [exchange_model.modelled(512, level) for level in (0, 4, 5, 8)] == [522, 42, 46, 270]
    assert exchange_model.modelled(512, 8, forwarding=False) == 260 + 5 * 256


@pytest.mark.parametrize("solve", RESULTS.deep(), ids=lambda solve: solve.setting.name)
def test_the_counters_add_up_to_a_sweep_within_the_v_cycle(solve):
    totals = [
        sum(exchange_model.parts(counters).values()) for counters in RESULTS.smoother(solve.setting.size)
    ]
    assert totals == pytest.approx(list(solve.sweep_cycles), rel=0.05)


def test_the_roofline_of_a_cs3_log_by_hand():
    finest = roofline.points(measured(DEEP.at(4)))[0]
    flops, cycles = 52 + 2 * 412 + 2 + 14 + 104, 25325 + 1849 + 1534 + 1182 + 1033
    assert finest["% of peak"] == pytest.approx(100 * flops / (2 * cycles))
    assert finest["FLOPs per fabric byte"] == pytest.approx(flops / (4 * 113))
    assert finest["GFLOP/s of all"] == pytest.approx(16 * flops / cycles * 0.875)


def test_speed_ups_of_a_cs3_log_treat_the_check_alike():
    checked, unchecked, h200 = (speedup.speed_up(gpu, measured(SHALLOW.at(32))) for gpu in baselines.gpus())
    with_check, without = 295_719 / 3 / 875, (295_719 - 27_255) / 3 / 875
    # The GH200 has no shallow run, and the H200 has.
    assert (checked, unchecked, h200) == pytest.approx((847 / with_check, 875 / without, 50 / without))


@pytest.mark.filterwarnings("ignore:runs without a result")
def test_everything_is_drawn_with_a_users_baseline(tmp_path):
    largest = RESULTS.deep()[-1]
    (tmp_path / "own.csv").write_text(
        f"name,size,pre,post,bottom,ms_per_cycle\n=$x^$,{largest.setting.size},6,6,6,30"
    )
    main(["draw", "--out", str(tmp_path), "--baseline", str(tmp_path / "own.csv"), "--check", "yes"])
    for name in draw.OUTPUTS.keys() - (set() if W_CYCLE in RESULTS else {"v_against_w"}):
        assert {path.suffix for path in tmp_path.glob(f"{name}.*")} in ({".png", ".pdf"}, {".csv", ".md"})
    own = next(row for row in rows_of(tmp_path / "table4_speed_up.csv") if row["Baseline"] == "'=$x^$")
    assert own["Speed-up to solution"] == ""
    assert float(own["Speed-up per cycle"]) == pytest.approx(30_000 * 875 / largest.cycles())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("draw fig6_ushape", "did you mean fig6_u_shape"),
        ("draw claims --results nowhere", "make paper-full"),
        ("draw --baseline own.csv --check no", "has none of the paper's runs"),
        ("simulate V_S64_L6_6_6_7", "there is no run"),
        ("simulate V_S64_L6_6_6_6 --up-to 8", "all larger than 8"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    Path("own.csv").write_text("size,pre,post,bottom,ms_per_cycle\n64,1,2,3,4\n")
    with pytest.raises(InputError, match=message):
        main(words.split())


def test_missing_runs_leave_gaps_and_a_warning(tmp_path):
    shutil.copy(stored.RESULTS / "V_S32_L5_6_6_6.json", tmp_path)
    with pytest.warns(ProgramWarning, match="(?s)V_S512_L9_6_6_6.*outputs left out: fig6_u_shape\n"):
        main(["draw", "fig6_u_shape", "claims", "runs", "--results", str(tmp_path), "--out", str(tmp_path)])
    assert {row["Simulated"] for row in rows_of(tmp_path / "claims.csv")} == {"No result"}
    assert [row["CS-3 iterations"] for row in rows_of(tmp_path / "runs.csv")] == ["2"]


def fresh(program="gmg_vcycle", overrides=None, **options):
    result = run(load_program(program)(size=4, reference=False, **options), overrides=overrides)
    return simulated(json.loads(result.to_json()))


def shown(solve):
    """The captions of every figure by level, and whether each of those and the tables shows the CS-3."""
    figures = [make([solve]) for make in (levels.u_shape, levels.stencil, levels.interpolation)]
    figures.append(roofline.figure(solve))
    has_cs3 = {any(line.get_marker() == "s" for line in figure.axes[0].lines) for figure in figures}
    has_cs3 |= {"measured on a CS-3" in str(figure.legends[0].texts) for figure in figures}
    has_cs3 |= {
        table.rows[-1]["Origin"] == "CS-3" for table in (levels.table([solve]), roofline.table(solve))
    }
    return [" ".join(figure.get_supxlabel().split()) for figure in figures], has_cs3


@pytest.mark.parametrize(
    ("changes", "caption"),
    [
        ({}, "GLOW on wse3 at 875 MHz, V-cycles with 6 sweeps down, 6 up and 6 at the bottom"),
        ({"pre": 3, "post": 2, "bottom": 4, "cycle": "w"}, "W-cycles with 3 sweeps down, 2 up and 4 at"),
        ({"overrides": {"router.hop_cycles": 9}}, "router.hop_cycles=9"),
        ({"overrides": {"clock_mhz": 500}}, "at 500 MHz"),
        ({"relay": "routers"}, "relay=routers"),
        ({"routines": False}, "routines=False"),
        ({"block": 2}, "block=2"),
        ({"rhs": "f.npy"}, "rhs=f.npy"),
        ({"program": "copy.py"}, "a modified GLOW"),
    ],
)
def test_captions_and_measurements_are_those_of_the_run(scratch_folder, changes, caption):
    np.save("f.npy", -load_program("gmg_vcycle")(size=4).right_hand_side())  # it has the same residuals
    shutil.copy(Path(__file__).parents[2] / "programs/gmg_vcycle.py", "copy.py")
    captions, has_cs3 = shown(fresh(**changes))
    assert all(caption in text for text in captions) and has_cs3 == {not changes}


def test_a_solve_that_was_cut_short_is_neither_whole_nor_the_logged_one():
    result = run(load_program("gmg_vcycle")(size=8, max_iterations=1, reference=False))
    figure = levels.u_shape([solve := simulated(json.loads(result.to_json())), RESULTS[SHALLOW.at(16)]])
    assert figure.axes[0].get_title() == "8³, one cycle simulated" and solve.logged is None


def test_a_kernel_without_the_timers_is_refused():
    with pytest.raises(InputError, match=r"GmgTuned on wse3 .* has no timer 'smooth'"):
        levels.u_shape([fresh("gmg_tuned")])


def test_a_w_cycle_counts_every_visit_of_a_level():
    v, w = (RESULTS[DEEP.at(256, cycle)] for cycle in "vw")
    assert list(w.sweep_cycles) == pytest.approx(list(v.sweep_cycles), rel=0.1)
    assert list(w.exchange_cycles) == pytest.approx(list(v.exchange_cycles), rel=0.1)


def test_a_stored_run_on_another_machine_gets_no_measurements(tmp_path):
    name = f"{DEEP.at(64).name}.json"
    text = (stored.RESULTS / name).read_text()
    (tmp_path / name).write_text(text.replace('"router.hop_cycles": 2', '"router.hop_cycles": 5'))
    for output in ("runs", "table5_memory", "shallow_against_deep_values", "fig6_to_8_values"):
        table = draw.OUTPUTS[output](Results(tmp_path), [])
        assert "CS-3" not in str(table.rows) and "router.hop_cycles=5" in table.notes


def test_the_docs_show_the_stored_results():
    text = (Path(__file__).parents[2] / "experiments" / "paper" / "README.md").read_text("utf-8")
    assert len(page.TABLE.findall(text)) == 5
    assert page.with_tables(text, partial(draw.make, RESULTS)) == text, (
        "run `python -m experiments.paper docs`"
    )
