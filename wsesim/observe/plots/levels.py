"""The times by level that a program reports, whose curve is a multigrid's U-shape."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

# The timers that add up to a level's time: those of GLOW and `poisson`, of `ipu_gmg`, and of `gmg_tuned`.
PHASES = ("smooth", "residual", "stencil", "update", "sweeps", "restriction", "interpolation", "setup")
MAX_LEVELS = 64


@dataclass(frozen=True)
class UShape:
    """Clock cycles by level. They are those of one iteration, if the program says how many it took."""

    total: list[float]
    phases: dict[str, list[float]]
    span: str

    @property
    def curves(self) -> dict[str, list[float]]:
        """A single phase would only hide the total."""
        return {"total": self.total} | (self.phases if len(self.phases) > 1 else {})


def u_shape(report: Mapping[str, Any]) -> UShape | None:
    """None unless each of the report's `levels` has a time, and some have taken any."""
    rows = level_rows(report)
    totals = [cycles for row in rows if (cycles := cycles_of(row)) is not None]
    if len(totals) < len(rows) or not any(totals):
        return None
    count = report.get("iterations")
    iterations, span = (count, "per iteration") if is_count(count) and count else (1, "in all")
    phases = {
        name: [row[name] / iterations for row in rows]
        for name in PHASES
        if all(is_count(row.get(name)) for row in rows)
    }
    return UShape([cycles / iterations for cycles in totals], phases, span)


def level_rows(report: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A report may hold anything. What is no row counts as an empty one."""
    rows = report.get("levels")
    if not isinstance(rows, list):
        return []
    return [row if isinstance(row, dict) else {} for row in rows[:MAX_LEVELS]]


def cycles_of(row: Mapping[str, Any]) -> float | None:
    times = [row["cycles"]] if "cycles" in row else [row[name] for name in PHASES if name in row]
    return sum(times) if times and all(map(is_count, times)) else None


def is_count(value: object) -> bool:
    """It may be a mean, and so no whole number."""
    return isinstance(value, int | float) and (value == 0 or 1e-6 <= value < 2**63)
