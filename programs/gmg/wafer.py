"""What the solvers on a wafer share: their options, their declared costs and the way that they are timed."""

import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from _checks import whole
from gmg.problem import GlowProblem
from wsesim import Runtime, option

JACOBI = float(np.float32(-2 / 3) / 6)  # a sweep's factor, over h^2
COSTS = Path(__file__).with_name("costs.toml")


class WaferSolver(GlowProblem):
    """PE (0, 0) has `iterations` and `residuals`, and stamps `started` and `stopped` when it is asked to."""

    block: int | None = option(None, "cells of a pencil exchanged at a time (default: the size, up to 256)")
    routines: bool = option(True, "charge the fitted costs of the compiled code that is not spelled out")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.block = whole(min(self.size, 256) if self.block is None else self.block, "block", 1, self.size)
        self.costs: dict[str, int] = tomllib.loads(COSTS.read_text("utf-8")) if self.routines else {}

    @property
    def block_cells(self) -> int:
        """`block`, with its default filled in."""
        return int(self.block or 0)

    def timed_solve(self, runtime: Runtime, threshold: np.float32, *arguments: Any) -> dict[str, Any]:
        """Launch `solve` with these arguments and then the threshold."""
        runtime.launch("start_clock")
        runtime.launch("solve", *arguments, threshold)
        runtime.launch("stop_clock")

        def corner(name: str) -> np.ndarray:
            return runtime.read(name, 0, 0, 1, 1).ravel()

        iterations = int(corner("iterations")[0])
        residuals = corner("residuals")[:iterations]
        elapsed = corner("stopped").astype(np.int64) - corner("started")
        fullest = max(runtime.footprint(), key=lambda used: used["data_bytes"] + used["code_bytes"])
        return {
            "iterations": iterations,
            "converged": residuals[-1] <= threshold,
            "residuals": residuals.tolist(),
            "total_cycles": (elapsed << 16 * np.arange(3)).sum(),
            "data_bytes": fullest["data_bytes"],
            "code_bytes": fullest["code_bytes"],
        }
