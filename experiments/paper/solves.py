"""A solve's figures, in one form whether it was simulated or measured on a CS-3."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from experiments.paper import schema, stored
from experiments.paper.settings import BY_LEVEL_FROM, DEEP, SETTINGS, SIZES, Setting
from wsesim import InputError, load_machine
from wsesim.validation.data_set import read_table

CS3_MHZ = 875  # the rate by which the paper turns cycles into seconds
AS_LOGGED = {
    "tol": 0.01,
    "rhs": None,
    "routines": True,
    "timers": True,
    "relay": "cores",
    "placement": "glow",
}
CLOSE_CALL = "‡ A residual within 10% of the threshold decides the count."
MARKS = f"† One cycle was simulated, and the count of iterations is the CPU solver's. {CLOSE_CALL}"


@dataclass(frozen=True)
class Solve:
    setting: Setting
    residuals: list[float]  # after each cycle of the whole solve
    timed: int  # the multigrid cycles that `total_cycles` and `levels` cover
    total_cycles: int
    levels: list[dict[str, Any]]  # PE (0, 0)'s timers and counters
    clock_mhz: float
    is_whole: bool = True  # whether those are all the cycles of a solve that converged
    close_call: bool = False
    peak: int = 2  # a PE's FLOPs in a clock cycle
    kernel: str = "GLOW"
    machine: str = "a CS-3"
    departures: tuple[str, ...] = ()  # the options and constants that differ from the paper's
    is_glow_on_cs3: bool = True  # with no departure, be it simulated or measured

    @property
    def origin(self) -> str:
        departures = f" ({', '.join(self.departures)})" * bool(self.departures)
        return f"{self.kernel} on {self.machine} at {self.clock_mhz:g} MHz{departures}"

    @property
    def logged(self) -> "Solve | None":
        """The CS-3's measurement of this very run, if there is one."""
        run = measured(self.setting) if self.is_glow_on_cs3 else None
        if run and run.iterations == self.iterations:
            return run if np.allclose(self.residuals, run.residuals, rtol=1e-5, atol=0) else None
        return None

    @property
    def iterations(self) -> int:
        return len(self.residuals)

    @property
    def marks(self) -> str:
        return "†" * (not self.is_whole) + "‡" * self.close_call

    @property
    def digits_per_cycle(self) -> float | None:
        """The paper's rate of convergence."""
        first, last = self.residuals[0], self.residuals[-1]
        return math.log10(first / last) / (self.iterations - 1) if self.iterations > 1 else None

    @property
    def sweep_cycles(self) -> np.ndarray:
        """Of one sweep, by level."""
        return self.timer("smooth") / self.setting.sweeps

    @property
    def exchange_cycles(self) -> np.ndarray:
        """Of the halo exchange in one stencil call, by level."""
        return self.timer("spmv_comm_per_iter") / self.setting.stencil_calls

    def timer(self, name: str) -> np.ndarray:
        """Clock cycles in one multigrid cycle, by level."""
        if not self.levels or name not in self.levels[0]:
            raise InputError(f"{self.origin} has no timer '{name}'", "draw a run that has GLOW's timers")
        cycles_covered = 1 if name.endswith("_per_iter") else self.timed
        return np.array([row[name] for row in self.levels]) / cycles_covered

    def cycles(self, check: bool = True) -> float:
        """Clock cycles of one multigrid cycle, with or without its convergence check."""
        return self.total_cycles / self.timed - (0 if check else self.timer("convergence")[0])

    def microseconds(self, check: bool = True) -> float:
        return self.cycles(check) / self.clock_mhz

    def time_to_solution(self, check: bool = True) -> float:
        """In microseconds."""
        return self.iterations * self.microseconds(check)


@dataclass(frozen=True)
class Results:
    """What is stored in a folder."""

    folder: Path = stored.RESULTS

    def __getitem__(self, setting: Setting) -> Solve:
        return simulated(self.document(setting))

    def __contains__(self, setting: Setting) -> bool:
        return (self.folder / f"{setting.name}.json").exists()

    def among(self, settings: Iterable[Setting]) -> list[Solve]:
        """Those that are stored."""
        return [self[setting] for setting in settings if setting in self]

    @property
    def origins(self) -> str:
        return origins(self.among(SETTINGS))

    def deep(self) -> list[Solve]:
        """The 6/6/6 runs that figures by level show: from 64 cells a side to the largest stored."""
        return [
            self[DEEP.at(BY_LEVEL_FROM)],
            *self.among(DEEP.at(size) for size in SIZES if size > BY_LEVEL_FROM),
        ]

    def document(self, setting: Setting) -> dict[str, Any]:
        return stored.read(self.folder, setting.name, schema.of_solve(setting))

    def smoother(self, size: int) -> list[dict[str, float]]:
        """What smoother.py reports, by level."""
        document = stored.read(self.folder, stored.smoother_name(size), schema.of_smoother(size))
        return document["program"]["levels"]


def simulated(result: dict[str, Any]) -> Solve:
    """From a JSON result of gmg_vcycle, stored or fresh."""
    options, report = result["options"], result["program"]
    whole, constants = result.get("paper", report), result["constants"]
    setting = Setting(*(options[name] for name in Setting.__annotations__))
    name, machine = result.get("name"), str(result.get("machine"))
    is_glow = name == "GmgVcycle" and result.get("bundled", True)
    harmless = {key: options.get(key) for key in ("max_iterations", "reference")}  # they change no cycle
    usual = asdict(setting) | AS_LOGGED | harmless | {"block": min(setting.size, 256)}
    departures = _departures(options, usual)
    changed = _departures(constants, _cs3_constants())
    if len(changed) > 4:
        changed[4:] = [f"{len(changed) - 4} more constants"]
    return Solve(
        setting,
        [math.nan if residual is None else residual for residual in whole["residuals"]],
        report["iterations"],
        report["total_cycles"],
        report["levels"],
        constants["clock_mhz"],
        is_whole=bool(report.get("converged")),
        close_call=whole.get("close_call", False),
        peak=2 * constants.get("vector.multiply_width_32", 1),
        kernel="GLOW" if is_glow else "a modified GLOW" if name == "GmgVcycle" else str(name),
        machine=machine,
        departures=(*departures, *changed),
        is_glow_on_cs3=is_glow and not departures and not changed,
    )


def origins(solves: Iterable[Solve]) -> str:
    """What was simulated. Runs are named where they differ from the most."""
    runs = defaultdict(list)
    for solve in solves:
        runs[solve.origin].append(solve.setting.name)
    ranked = sorted(runs, key=lambda origin: -len(runs[origin]))
    lines = [f"Simulated: {origin}." for origin in ranked[:1]]
    return " ".join(lines + [f"But {', '.join(runs[origin])}: {origin}." for origin in ranked[1:]])


def _departures(found: dict[str, Any], usual: dict[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in found.items() if key not in usual or usual[key] != value]


@cache
def _cs3_constants() -> dict[str, Any]:
    return json.loads(json.dumps(load_machine("wse3").constants()))  # as a result holds them


@cache
def measured(setting: Setting) -> Solve | None:
    """The CS-3's run, if there is a log of it."""
    for run in read_table("glow_runs", run_id=setting.name):
        timers, counters, residuals = (
            read_table(f"glow_{table}", run_id=run.run_id) for table in ("timers", "counters", "residuals")
        )
        levels = [vars(times) | vars(counts) for times, counts in zip(timers, counters, strict=True)]
        history = [row.rho_inf for row in residuals]
        return Solve(setting, history, run.iterations, run.total_cycles, levels, CS3_MHZ)
    return None
