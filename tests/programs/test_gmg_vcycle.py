"""GLOW on the simulator, against the CS-3's logs and the CPU reference."""

import csv
import functools
import io
import json
import statistics
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console

from gmg import reference, report
from gmg_vcycle import GmgVcycle
from wsesim import CompileError, InputError, ProgramWarning, Runtime, run

DATA = Path(__file__).parents[2] / "wsesim" / "validation" / "data"

# GLOW's states by number, and where each may lead. Only a W-cycle goes from 21 to 2.
STATES = {
    27: ("SYNC", {22}),
    0: ("INIT", {1}),
    1: ("DOWN_INIT", {2}),
    2: ("DOWN_SMOOTH_APPLY", {3}),
    3: ("DOWN_SMOOTH_UPDATE", {4}),
    4: ("DOWN_SMOOTH_CHECK", {2, 5}),
    5: ("DOWN_RESIDUAL_APPLY", {6}),
    6: ("DOWN_RESIDUAL_COMPUTE", {7}),
    7: ("DOWN_RESTRICT_REDUCE", {8}),
    8: ("DOWN_RESTRICT_DIV", {9}),
    9: ("DOWN_LEVEL_CHECK", {1, 10}),
    10: ("COARSE_INIT", {11}),
    11: ("COARSE_SMOOTH_APPLY", {12}),
    12: ("COARSE_SMOOTH_UPDATE", {13}),
    13: ("COARSE_SMOOTH_CHECK", {11, 14}),
    14: ("UP_INIT", {15}),
    15: ("UP_EXPAND_Z", {16}),
    16: ("UP_BCAST", {17}),
    17: ("UP_INTERP_ADD", {18}),
    18: ("UP_SMOOTH_APPLY", {19}),
    19: ("UP_SMOOTH_UPDATE", {20}),
    20: ("UP_SMOOTH_CHECK", {18, 21}),
    21: ("UP_LEVEL_CHECK", {2, 14, 25}),
    25: ("RESIDUAL_AFTER_V_CYCLE_APPLY", {26}),
    26: ("RESIDUAL_AFTER_V_CYCLE_COMPUTE", {24}),
    24: ("CALC_RHO", {23}),
    23: ("CONV_CHECK", {0, 22}),
    22: ("EXIT", set()),
}


def table(name, run_id=None):
    with (DATA / f"glow_{name}.csv").open(newline="") as file:
        return [row for row in csv.DictReader(file) if run_id is None or row["run_id"] == run_id]


@functools.cache
def solved(engine="fast", **options):
    return run(GmgVcycle(**options), engine=engine)


def random_rhs(size):
    return np.random.default_rng(size).standard_normal((size,) * 3)


def saved(folder, f):
    np.save(folder / "f.npy", f)
    return folder / "f.npy"


def shown(result):
    console = Console(file=io.StringIO(), width=120)
    console.print(*GmgVcycle().show(result), sep="\n")
    return console.file.getvalue()


def assert_equals_reference(result, f):
    names = ("levels", "pre", "post", "bottom", "tol", "max_iterations", "cycle")
    solution = reference.solve(f, **{name: result.options[name] for name in names})
    np.testing.assert_array_equal(result.arrays["u"], solution.u, strict=True)
    assert result.program["residuals"] == solution.residuals
    assert result.program["converged"] is solution.converged


def solved_as(row):
    return solved(**{name: int(row[name]) for name in ("size", "levels", "pre", "post", "bottom")}).program


def marks(row):
    if int(row["size"]) == 64 and row["run_id"] != "V_S64_L6_6_6_6":
        return [pytest.mark.slow, pytest.mark.extra]
    return [pytest.mark.slow] if int(row["size"]) >= 32 else []


every_logged_run = pytest.mark.parametrize(
    "row",
    [
        pytest.param(row, id=row["run_id"], marks=marks(row))
        for row in table("runs")
        if int(row["size"]) <= 64
    ],
)


@every_logged_run
def test_reproduces_the_cs3_logs(row):
    program = solved_as(row)
    assert program["converged"]
    assert program["iterations"] == int(row["iterations"])
    assert [f"{residual:.6e}" for residual in program["residuals"]] == [
        line["rho_inf"] for line in table("residuals", row["run_id"])
    ]
    assert [{name: level[name] for name in report.COUNTERS} for level in program["levels"]] == [
        {name: int(line[name]) for name in report.COUNTERS} for line in table("counters", row["run_id"])
    ]
    for level, line in zip(program["levels"], table("timers", row["run_id"]), strict=True):
        logged = {name: int(value) for name, value in line.items() if name not in ("run_id", "iterations")}
        assert level.keys() == {*logged, *report.COUNTERS}
        assert all(level[name] == logged[name] for name in ("level", "nz", "stride"))
        assert {name for name in logged if level[name]} == {name for name in logged if logged[name]}


@every_logged_run
def test_takes_the_cs3s_cycles(row):
    program = solved_as(row)
    assert program["total_cycles"] == pytest.approx(int(row["total_cycles"]), rel=0.03)
    errors = [
        (level["nz"], name, abs(level[name] / int(line[name]) - 1))
        for level, line in zip(program["levels"], table("timers", row["run_id"]), strict=True)
        for name in level.keys() - {*report.COUNTERS, "level", "nz", "stride"}
        if level[name]
    ]
    assert statistics.median(error for *_, error in errors) <= 0.03
    assert max(error for *_, error in errors) <= 0.12
    missed = [
        (nz, name)
        for nz, name, error in errors
        if error > 0.1 and name.startswith(("smooth", "residual", "spmv"))
    ]
    # The one miss of the target, as docs/accuracy.md says.
    assert missed == [(32, "spmv_comm_per_iter")] * (row["size"] == "64")


@pytest.mark.parametrize("row", table("memory")[-3:], ids=lambda row: row["size"])
def test_takes_the_cs3s_data_bytes(row):
    (used,) = Runtime(GmgVcycle(size=int(row["size"])).layout()).footprint()
    assert used["data_bytes"] == pytest.approx(int(row["data_bytes"]), rel=0.1)


@pytest.mark.parametrize("levels", range(2, 8))
def test_au_shares_its_banks_with_the_halos_at_every_fourth_level_count(levels):
    (used,) = Runtime(GmgVcycle(size=128, levels=levels).layout()).footprint()
    halos = (f"stencil.exchange.halos[{side}]" for side in range(4))
    offsets = {used["symbols"][name]["address"] % 16 for name in ("au", *halos)}
    assert (len(offsets) == 1) is (levels in (3, 7))


@pytest.mark.parametrize("levels", [2, 3])
@pytest.mark.parametrize(("placement", "au"), [("apart", 8), ("together", 0)])
def test_a_placement_holds_at_any_level_count(levels, placement, au):
    (used,) = Runtime(GmgVcycle(size=8, levels=levels, placement=placement).layout()).footprint()
    halos = [f"stencil.exchange.halos[{side}]" for side in range(4)]
    offsets = [used["symbols"][name]["address"] % 16 for name in ("r", "au", "u", *halos)]
    assert offsets == [au, au, 0, 0, 0, 0, 0]


def test_without_timers_there_are_no_levels_to_show():
    result = solved(size=8, timers=False)
    assert result.program["levels"] == []
    assert result.program["total_cycles"] < solved(size=8).program["total_cycles"]
    assert shown(result).startswith("Converged after 2 cycles")


def test_the_file_of_costs_names_the_routines_that_are_spent():
    program = GmgVcycle(size=4)
    unused = {"stencil_face": 0, "halo_send": 0}  # the libraries offer them
    assert Runtime(program.layout()).image.kernels[0].routines == program.costs | unused
    assert len(program.costs) <= 20


def test_routines_change_the_time_and_nothing_else():
    usual, bare = solved(size=8), solved(size=8, routines=False)
    assert bare.counters["declared_cycles"] == 0 < usual.counters["declared_cycles"]
    assert bare.program["total_cycles"] < usual.program["total_cycles"]
    assert_equals_reference(bare, reference.default_rhs(8))


@pytest.mark.parametrize(
    "options",
    [
        {"size": 4},
        {"size": 4, "cycle": "w", "bottom": 1},
        {"size": 8, "pre": 3, "post": 1, "bottom": 5},
        {"size": 8, "pre": 1, "post": 2, "bottom": 3, "cycle": "w", "block": 3},
        {"size": 8, "block": 1, "tol": 0, "max_iterations": 2},
        {"size": 8, "relay": "memory", "block": 5, "placement": "apart"},
        {"size": 8, "relay": "routers", "cycle": "w", "placement": "together", "timers": False},
        {"size": 16, "levels": 2, "block": 4},
        {"size": 16, "pre": 1, "post": 1, "bottom": 1, "cycle": "w", "max_iterations": 2},
    ],
    ids=lambda options: ",".join(f"{name}={value}" for name, value in options.items()),
)
def test_equals_the_reference_in_every_element(options, tmp_path):
    f = random_rhs(options["size"]).astype(np.float32)  # the sines' symmetry would hide swapped axes
    assert_equals_reference(run(GmgVcycle(**options, rhs=saved(tmp_path, f))), f)


def test_solves_the_sines_by_default():
    assert_equals_reference(solved(size=8), reference.default_rhs(8))


@pytest.mark.parametrize(
    "f",
    [
        random_rhs(4),
        np.asfortranarray(random_rhs(4), ">f4"),
        np.arange(64).reshape(4, 4, 4),
        np.zeros((4, 4, 4)),
    ],
    ids=["float64", "fortran-big-endian", "integers", "zeros"],
)
def test_reads_any_real_rhs(f, tmp_path):
    assert_equals_reference(run(GmgVcycle(size=4, rhs=saved(tmp_path, f))), f)


def test_an_overflow_does_not_pass_for_convergence(tmp_path):
    f = np.zeros((4, 4, 4))
    f[:2, :2, :2] = 3e38
    with pytest.warns(ProgramWarning, match="the first operation to give a NaN|the answer is NaN"):
        result = run(GmgVcycle(size=4, max_iterations=2, rhs=saved(tmp_path, f)))
    assert not np.isfinite(result.arrays["u"]).all()
    assert not result.program["converged"]
    assert "Not converged after 2 cycles" in shown(result)


def test_machine_constants_change_the_time_and_nothing_else():
    slow_fabric = {"router.hop_cycles": 32, "vector.completion_cycles": 90, "host.skew_y_cycles": 500}
    usual, result = solved(size=8), run(GmgVcycle(size=8), overrides=slow_fabric)
    assert result.program["total_cycles"] > usual.program["total_cycles"]
    assert result.wavelet_hops == usual.wavelet_hops
    assert_equals_reference(result, reference.default_rhs(8))


@pytest.mark.parametrize(
    "options", [{"size": 4}, {"size": 8}, {"size": 8, "cycle": "w", "block": 3, "max_iterations": 1}], ids=str
)
def test_fast_equals_tick(options):
    fast, tick = solved(**options), solved("tick", **options)
    for field in ("cycles", "counters", "digest", "program"):
        assert getattr(fast, field) == getattr(tick, field)


def test_timers_nest():
    program = solved(size=8).program
    levels = program["levels"]
    disjoint = set(report.PHASES) - {"setup"}  # the convergence check holds a set-up
    assert program["total_cycles"] > sum(level[phase] for level in levels for phase in disjoint)
    for level in levels:
        assert level["smooth"] > level["smooth_apply"] + level["smooth_update"]
        assert level["spmv_total_per_iter"] > level["spmv_comm_per_iter"] + level["spmv_compute_per_iter"]
        callers = level["smooth_apply"] + level["residual"] + level["convergence"]
        assert callers > level["spmv_total_per_iter"] * program["iterations"]
    for level in levels[:-1]:
        assert level["interp_bcast_total"] > level["interp_reset_routes"] + level["interp_send_data"]
        parts = level["interp_expand_z"] + level["interp_bcast_total"] + level["interp_add"]
        assert level["interpolation"] > parts


def test_the_state_machine_is_glows():
    (machine,) = Runtime(GmgVcycle(size=4).layout()).image.kernels[0].state_machines
    assert list(machine.names.items()) == [(number, name) for number, (name, _) in STATES.items()]
    assert set(machine.transitions) == {
        (name, STATES[following][0]) for name, successors in STATES.values() for following in successors
    }


def test_takes_glows_colors_queues_and_tasks():
    (used,) = Runtime(GmgVcycle(size=4).layout()).footprint()
    assert used["colors"] == list(range(9))
    assert used["input_queues"] == used["output_queues"] == [2, 4, 5, 6, 7]
    assert used["microthreads"] == list(range(1, 8))
    tasks = ["forwarded", "send", "receive", "next_block", "control", "data", "entry", "lock"]
    assert [used["local_tasks"][number].rpartition(".")[2] for number in range(13, 21)] == tasks
    assert "state task" in used["local_tasks"][12]


def test_the_result_has_the_documented_keys():
    result = solved(size=8)
    written = json.loads(result.to_json())
    assert written.keys() >= {"schema", "machine", "engine", "options", "pes", "cycles", "wavelet_hops"}
    assert written.keys() >= {"wall_seconds", "digest", "program"}
    program = written["program"]
    assert program.keys() == {
        *("iterations", "converged", "residuals", "total_cycles", "data_bytes", "code_bytes", "levels"),
        "reference",
    }
    assert (written["pes"], written["options"]["levels"], written["options"]["block"]) == (64, 3, 8)
    assert 0 < program["total_cycles"] < written["cycles"]
    assert program["reference"]["max_difference"] == 0
    assert result.arrays.keys() == {"u"}


def test_shows_the_cycles_and_the_agreement():
    result = solved(size=8)
    text = shown(result)
    assert "Converged after 2 cycles: max|r| = 1.870614e-02, 3.828406e-04" in text
    assert f"{result.program['levels'][1]['restriction']:,}" in text
    assert "equal in every element" in text
    assert "CPU reference: 1 cycle," in shown(solved(size=4))
    assert "reference" not in shown(solved(size=4, reference=False))


def test_reports_a_difference_from_the_reference():
    u = reference.default_rhs(4)
    other = u.copy()
    other[3, 1, 2] = u[3, 1, 2] - 2
    agreement = report.against_reference(other, reference.Solution(u, [0.5], True))
    assert agreement["max_difference"] == pytest.approx(2)


def test_options_may_be_numpy_integers():
    program = GmgVcycle(size=np.int64(4), levels=np.int8(2), pre=np.uint8(6), block=np.int32(4))
    assert run(program).digest == solved(size=4).digest


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("size", size) for size in (-8, 0, 2, 12, 8.0, "8", 1 << 40)),
        *(("levels", levels) for levels in (0, 1, 4, 2.5)),
        *(
            (name, count)
            for name in ("pre", "post", "bottom", "max_iterations")
            for count in (0, 40_000, "3")
        ),
        *(("tol", tol) for tol in (-0.1, float("nan"), float("inf"), "0.1")),
        *(("block", block) for block in (0, 9, 2.5)),
        ("cycle", "f"),
        ("relay", "none"),
        ("placement", "Glow"),
    ],
)
def test_refuses_a_bad_option(name, value):
    with pytest.raises(InputError, match=f"{name} cannot be {value!r}\n  fix: give"):
        GmgVcycle(**{"size": 8} | {name: value})


def test_names_the_only_level_count_of_the_smallest_size():
    with pytest.raises(InputError, match=r"fix: give 2$"):
        GmgVcycle(size=4, levels=3)


def with_element(value):
    f = np.zeros((4, 4, 4))
    f[1, 2, 3] = value
    return f


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (np.zeros((4, 4, 8)), r"shape \(4, 4, 8\), not \(4, 4, 4\)"),
        (np.zeros(64), r"shape \(64,\)"),
        (np.zeros((0, 4, 4)), r"shape \(0, 4, 4\)"),
        (with_element(np.nan), r"nan at \(1, 2, 3\)"),
        (with_element(-np.inf), r"-inf at \(1, 2, 3\)"),
        (with_element(1e39), r"1e\+39 at \(1, 2, 3\)"),
        (np.zeros((4, 4, 4), complex), "complex128, not real numbers"),
        (np.full((4, 4, 4), "1"), "not real numbers"),
        (np.zeros((4, 4, 4), object), "not a whole .npy file of numbers"),
    ],
)
def test_refuses_a_bad_rhs(f, message, tmp_path):
    with pytest.raises(InputError, match=message):
        GmgVcycle(size=4, rhs=saved(tmp_path, f))


@pytest.mark.parametrize(
    "spoil",
    [lambda data: data[:-1], lambda data: data[:20], lambda data: b"", lambda data: b"1,2,3\n" * 99],
    ids=["short of data", "short of header", "empty", "text"],
)
def test_refuses_a_file_that_is_no_whole_npy(spoil, tmp_path):
    path = saved(tmp_path, random_rhs(4))
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=r"f\.npy is not a whole \.npy file"):
        GmgVcycle(size=4, rhs=path)


@pytest.mark.parametrize("name", ["missing.npy", "."])
def test_refuses_an_rhs_that_cannot_be_read(name, tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        GmgVcycle(size=4, rhs=tmp_path / name)


@pytest.mark.parametrize(
    ("size", "overrides", "message"),
    [(1024, {}, "1024 x 1024 PEs do not fit"), (512, {"sram.bytes": 16384}, "bytes of SRAM")],
)
def test_refuses_a_size_beyond_the_machine_before_building_the_problem(size, overrides, message):
    tracemalloc.start()
    try:
        with pytest.raises(CompileError, match=message):
            run(GmgVcycle(size=size), overrides=overrides)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < size**3  # a quarter of f
