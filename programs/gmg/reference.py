"""GLOW's multigrid on the CPU, independent of the simulator.

Solves Laplace(u) = f on the cell centres of the unit cube, with u = 0 on its faces. Every float32 operation
rounds as the wafer kernel's does and comes in the same order, so the two can be compared bit for bit.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Solution:
    u: np.ndarray
    residuals: list[float]  # max|f - Au| after each cycle
    converged: bool


def default_rhs(size: int) -> np.ndarray:
    """Return sin(2 pi x) sin(2 pi y) sin(2 pi z) at the cell centres, in float32, indexed [x, y, z]."""
    centres = (np.arange(size, dtype=np.float32) + np.float32(0.5)) / np.float32(size)
    sines = _sine(np.float32(2 * np.pi) * centres)
    return np.multiply.outer(np.multiply.outer(sines, sines), sines)


def _sine(angles: np.ndarray) -> np.ndarray:
    """The float32 sine that NumPy computes on CPUs with FMA, with NumPy's constants.

    The CS-3's residuals depend on its last bit: a correctly rounded sine misses them, and `np.sin` itself
    differs between CPUs.
    """

    def fma(a: np.ndarray, b: np.ndarray | float, c: np.ndarray | float) -> np.ndarray:
        return (a.astype(np.float64) * b + c).astype(np.float32)

    def polynomial(x: np.ndarray, *coefficients: str) -> np.ndarray:
        total = np.zeros_like(x)
        for coefficient in coefficients:
            total = fma(total, x, float.fromhex(coefficient))
        return total

    quadrant = np.rint(angles.astype(np.float64) * float.fromhex("0x1.45f306p-1"))  # 2 / pi
    x = angles
    for part in ("0x1.921fb0p0", "0x1.5110b4p-22", "0x1.846988p-48"):  # they sum to pi / 2
        x = fma(quadrant, -float.fromhex(part), x)
    odd = polynomial(x * x, "0x1.7d3bbcp-19", "-0x1.a06bbap-13", "0x1.11119ap-7", "-0x1.555556p-3", "0")
    even = polynomial(x * x, "0x1.98e616p-16", "-0x1.6c06dcp-10", "0x1.55553cp-5", "-0x1p-1", "1")
    sines = np.where(quadrant % 2 == 0, fma(odd, x, x), even)
    return np.where(quadrant % 4 < 2, sines, -sines)


def solve(
    f: np.ndarray,
    *,
    levels: int,
    pre: int,
    post: int,
    bottom: int,
    tol: float,
    max_iterations: int,
    cycle: Literal["v", "w"],
) -> Solution:
    """Cycle from u = 0 until max|f - Au| <= tol * max|f| or `max_iterations`. One cycle always runs."""
    f = np.require(f, np.float32, ["C", "W"])  # any other array type would compile the kernels again
    if f.ndim != 3 or len(set(f.shape)) != 1:
        raise ValueError(f"f must be a cube, not of shape {f.shape}")
    size = len(f)
    if levels < 1 or size < 2**levels or size % 2 ** (levels - 1):
        raise ValueError(f"size {size} does not halve into {levels} levels of at least 2 cells a side")
    if min(pre, post, bottom) < 0:
        raise ValueError(f"sweep counts must not be negative: pre={pre}, post={post}, bottom={bottom}")
    if cycle not in ("v", "w"):
        raise ValueError(f"cycle must be 'v' or 'w', not {cycle!r}")

    from gmg import loops  # numba takes a while to import

    coarser = (np.empty((size >> level,) * 3, np.float32) for level in range(1, levels))
    grids = [loops.Level(each) for each in (f, *coarser)]

    def visit(level: int) -> None:
        grid = grids[level]
        if level == levels - 1:
            grid.smooth(bottom)
            return
        coarse = grids[level + 1]
        grid.smooth(pre)
        loops.restrict(grid.residual(), coarse.f)
        coarse.u.fill(0)
        for _ in range(2 if cycle == "w" else 1):
            visit(level + 1)
        loops.interpolate(coarse.u, grid.u)
        grid.smooth(post)

    threshold = float(np.float32(tol) * np.float32(max_abs(f)))
    residuals: list[float] = []
    while True:
        visit(0)
        residuals.append(max_abs(grids[0].residual()))
        converged = residuals[-1] <= threshold
        if converged or len(residuals) >= max_iterations:
            return Solution(grids[0].u, residuals, converged)


def max_abs(values: np.ndarray) -> float:
    return abs(float(max(values.max(), -values.min())))  # np.abs would copy the grid
