"""Simulating the paper's runs, and storing their results."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import wsesim
from experiments.paper import stored
from experiments.paper.settings import BY_LEVEL_FROM, DEEP, Setting, full_depth
from wsesim.outputs import prepare

WHOLE_UP_TO = 64
CLOSE = 0.1  # a residual this near to the threshold could fall on its other side with other rounding


def simulate(settings: Sequence[Setting], folder: Path, whole_up_to: int, **sweeping: Any) -> list[str]:
    """Above `whole_up_to`, simulate one cycle. Returns the names of the stored results that changed."""
    for setting in settings:
        prepare(folder / f"{setting.name}.json", stored.KIND)
    changed: list[str] = []

    def store(point: wsesim.Point) -> None:
        setting = settings[points.index(point.settings)]
        print(f"{setting.name}: {point.status}{', cached' * point.cached}", file=sys.stderr, flush=True)
        if point.status == "ok":
            notes = outcome(setting, point.result)
            if stored.write(folder, setting.name, point.result, **notes):
                changed.append(setting.name)

    points = [
        asdict(setting) | {"reference": False} | ({"max_iterations": 1} if setting.size > whole_up_to else {})
        for setting in settings
    ]
    _require(wsesim.sweep("gmg_vcycle", points=points, on_point=store, **sweeping))
    for size in (each.size for each in settings if each == DEEP.at(each.size) and each.size >= BY_LEVEL_FROM):
        if stored.write(folder, name := stored.smoother_name(size), smoother(size, **sweeping)):
            changed.append(name)
    return changed


def smoother(size: int, **sweeping: Any) -> dict[str, Any]:
    grid = {"size": size, "level": range(full_depth(size))}
    _require(points := wsesim.sweep(Path(__file__).with_name("smoother.py"), grid, **sweeping))
    return {"program": {"levels": [point.result["program"] for point in points]}}


def outcome(setting: Setting, result: dict[str, Any]) -> dict[str, Any]:
    """How the whole solve ends. The CPU solver, which rounds as the kernel does, completes a partial one."""
    glow = wsesim.load_program("gmg_vcycle")
    problem, report = glow(**asdict(setting)), result["program"]
    f, residuals = problem.right_hand_side(), report["residuals"]
    if not report["converged"]:
        simulated, residuals = residuals, problem.solve_on_cpu(f).residuals
        if residuals[: len(simulated)] != simulated:
            rule = f"{setting.name} has the residuals {simulated}, and the CPU solver {residuals}"
            raise wsesim.SimulationError(rule)
    threshold = float(problem.threshold(f))
    return {
        "whole_solve": report["converged"],
        "iterations": len(residuals),
        "close_call": is_close_call(residuals, threshold),
        "threshold": threshold,
        "residuals": residuals,
    }


def is_close_call(residuals: Sequence[float], threshold: float) -> bool:
    return any(abs(residual - threshold) <= CLOSE * threshold for residual in residuals)


def _require(points: wsesim.Sweep) -> None:
    if failures := points.failures:
        details = [f"{point.settings}: {point.error}" for point in failures]
        raise wsesim.SimulationError(f"{len(failures)} of {len(points)} runs failed", details=details)
