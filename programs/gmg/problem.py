"""The options of the multigrid problem, checked before anything is built."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from _arrays import open_array
from _checks import disagreement, number, one_of, whole
from gmg.reference import Solution, default_rhs, max_abs, solve
from gmg.report import against_reference
from wsesim import InputError, Program, Result, option

MAX_SIZE = 4096
SIZES = [1 << power for power in range(2, MAX_SIZE.bit_length())]
MAX_COUNT = 10_000
DEFAULT_LIMIT = 100  # cycles


class GlowProblem(Program):
    """GLOW's problem, which the solvers for the wafer and for the IPU share."""

    size: int = option(64, "cells a side, a power of two; the solver uses size x size PEs")
    levels: int | None = option(None, "multigrid levels (default: log2 of the size, down to 2 cells a side)")
    pre: int = option(6, "Jacobi sweeps on the way down")
    post: int = option(6, "sweeps on the way up")
    bottom: int = option(6, "sweeps on the coarsest level")
    tol: float = option(0.01, "stop once max|r| <= tol * max|f|")
    max_iterations: int = option(None, f"stop after this many cycles (default: fail after {DEFAULT_LIMIT})")
    cycle: Literal["v", "w"] = option("v", "the shape of a cycle")
    rhs: Path | None = option(None, "an .npy file with f, indexed [x, y, z] (default: a product of sines)")
    reference: bool = option(True, "also solve on the CPU, and compare")

    def __post_init__(self) -> None:
        if not isinstance(self.size, int | np.integer) or self.size not in SIZES:
            raise InputError(f"the size cannot be {self.size!r}", f"give a power of two from 4 to {MAX_SIZE}")
        self.size = int(self.size)
        most = self.size.bit_length() - 1
        levels = most if self.levels is None else self.levels
        self.levels = whole(levels, f"at size {self.size}, levels", 2, most)
        self._must_converge = self.max_iterations is None
        if self._must_converge:
            self.max_iterations = DEFAULT_LIMIT
        for name in ("pre", "post", "bottom", "max_iterations"):
            setattr(self, name, whole(getattr(self, name), name, 1, MAX_COUNT))
        number(self.tol, "tol", 0, 1_000_000)
        one_of(self.cycle, "the cycle", ("v", "w"))
        self._given = None if self.rhs is None else _read_rhs(Path(self.rhs), self.size)

    @property
    def depth(self) -> int:
        """`levels`, with its default filled in."""
        return int(self.levels or 0)

    def right_hand_side(self) -> np.ndarray:
        return default_rhs(self.size) if self._given is None else self._given

    def threshold(self, f: np.ndarray) -> np.float32:
        with np.errstate(over="ignore"):
            return np.float32(self.tol) * np.float32(max_abs(f))

    def solve_on_cpu(self, f: np.ndarray) -> Solution:
        sweeps = {"pre": self.pre, "post": self.post, "bottom": self.bottom}
        return solve(
            f, levels=self.depth, tol=self.tol, max_iterations=self.max_iterations, cycle=self.cycle, **sweeps
        )

    def host_bytes(self) -> int:
        """The host code holds f and u, and the reference solver three more such arrays."""
        return (5 if self.reference else 2) * 4 * self.size**3

    def solution(self, u: np.ndarray) -> dict[str, Any]:
        if not self.reference:
            return {"u": u}
        return {"u": u, "reference": against_reference(u, self.solve_on_cpu(self.right_hand_side()))}

    def find_failure(self, result: Result) -> str | None:
        report, u = result.program, result.arrays["u"]
        residuals, largest = report["residuals"], max_abs(u)
        if not np.isfinite([largest, residuals[-1]]).all():
            return "the answer is NaN or infinite, since float32 overflowed; scale f down, or sweep more"
        if reference := report.get("reference"):
            error = reference["max_difference"] / (reference["max_u"] or 1)
            if cause := disagreement(error, 1e-5, "the CPU solver"):
                return cause
        if report["converged"] or not self._must_converge:
            return None
        outcome = f"not converged after {len(residuals)} cycles: max|r|"
        # Rounding u changes A u by this much, since the sizes of a row's weights add up to 12 / h^2.
        floor = 12 * self.size**2 * float(np.spacing(np.float32(largest)))
        if residuals[-1] > max(residuals[0], floor):
            return f"{outcome} has grown to {residuals[-1]:.2g}; raise --pre and --post"
        if residuals[-1] > floor:
            return f"{outcome} is still {residuals[-1]:.2g}; raise --max-iterations"
        return f"{outcome} stalls at {residuals[-1]:.2g}, which is float32's floor; raise --tol"


def _read_rhs(path: Path, size: int) -> np.ndarray:
    stored = open_array(path, "the right-hand side")
    if stored.shape != (shape := (size,) * 3):
        raise InputError(f"{path} has the shape {stored.shape}, not {shape}", "make it and --size agree")
    with np.errstate(all="ignore"):
        f = np.array(stored, np.float32, order="C")
    if not np.isfinite(f).all():
        index = tuple(int(i) for i in np.unravel_index(np.isfinite(f).argmin(), f.shape))
        fix = "give finite numbers that fit in float32"
        raise InputError(f"{path} holds {stored[index]} at {index}", fix)
    return f
