"""GLOW's runs on a CS-3: their totals, their timers by level, and the data in a PE's SRAM."""

from collections.abc import Callable, Iterator
from functools import cache
from types import SimpleNamespace
from typing import Any

from wsesim import Program, Runtime, load_program
from wsesim.validation.data_set import Case, DataSet, Origin, Simulate, read_table, reported

MACHINE = "wse3"
FITTED = (
    "V_S4_L2_6_6_6",
    "V_S4_L2_6_6_100",
    "V_S8_L3_6_6_6",
    "V_S16_L2_6_6_6",
    "V_S16_L4_6_6_6",
    "V_S32_L3_6_6_6",
    "V_S32_L5_6_6_6",
)
"""The runs to which experiments/fit_glow.py fits the program's routine costs."""

LARGEST = 64  # the larger runs are never fitted to, and take too long here: experiments/paper compares them
QUICK = ("V_S4_L2_6_6_6", "V_S8_L3_4_4_6")
NOT_TIMERS = ("run_id", "iterations", "level", "nz", "stride")
WAITING = "it includes a wait for PEs that lag behind, which a few cycles of their code can shift"
NOTES = {
    **dict.fromkeys(("restriction", "residual", "spmv_comm_per_iter"), WAITING),
    "interp_send_data": "scalar code hides the first 16 words here, and only 8 on a CS-3",
    "interp_expand_z": "its three copies may slow down as one burst of wide SIMD, not as three",
}


def data_sets() -> Iterator[DataSet]:
    runs = [run for run in read_table("glow_runs") if run.size <= LARGEST]
    totals = [_case(run, "", run.total_cycles, reported(program_of(run), "total_cycles")) for run in runs]
    timers = [case for run in runs for case in _timers(run)]
    memory = [_memory(row) for row in read_table("glow_memory") if row.size >= 128]
    for name, cases in (("totals", totals), ("timers", timers), ("memory", memory)):
        yield DataSet(f"glow-{name}", MACHINE, Origin.HARDWARE, "Joshi et al.", cases)


def program_of(run: SimpleNamespace, **options: Any) -> Program:
    """The bundled program, with the settings of a row of glow_runs.csv."""
    settings = {name: getattr(run, name) for name in ("size", "levels", "pre", "post", "bottom")}
    return _glow()(**settings, reference=False, **options)


def logged_timers(run: SimpleNamespace) -> Iterator[tuple[int, str, int]]:
    """The level, the name and the cycles of each timer that ran."""
    for row in read_table("glow_timers", run_id=run.run_id):
        for name, cycles in vars(row).items():
            if cycles and name not in NOT_TIMERS:
                yield row.level, name, cycles


@cache
def _glow() -> Callable[..., Program]:
    return load_program("gmg_vcycle")


def _case(
    run: SimpleNamespace, part: str, measured: int, predict: Callable[[Simulate], float], note: str = ""
) -> Case:
    label = f"{run.run_id.removeprefix('V_')} {part}".strip()
    bound = 0.12 if note == WAITING else 0.1 if part else 0.03
    is_fitted, is_quick = run.run_id in FITTED, run.run_id in QUICK
    return Case(label, measured, predict, fitted=is_fitted, note=note, quick=is_quick, bound=bound)


def _timers(run: SimpleNamespace) -> Iterator[Case]:
    program = program_of(run)

    def timer(level: int, name: str) -> Callable[[Simulate], float]:
        return lambda simulate: simulate(program).program["levels"][level][name]

    for level, name, cycles in logged_timers(run):
        part = f"{level} {name.removesuffix('_per_iter')}"
        yield _case(run, part, cycles, timer(level, name), NOTES.get(name, ""))


def _memory(row: SimpleNamespace) -> Case:
    def data_bytes(_: Simulate) -> float:
        return Runtime(_glow()(size=row.size).layout(), MACHINE).footprint()[0]["data_bytes"]

    return Case(
        f"data bytes at size {row.size}", row.data_bytes, data_bytes, quick=row.size == 128, bound=0.1
    )
