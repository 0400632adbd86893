"""The levels and loops of the CPU solver, which numba compiles."""

from functools import partial
from typing import Any

import numpy as np
from loky import cpu_count
from numba import float32, get_num_threads, njit, prange, set_num_threads
from numba.extending import intrinsic

# On smaller grids, waking the threads costs more than the work.
_THREADED_FROM = 64


def _compiled(function: Any, parallel: bool = False) -> Any:
    try:
        return njit(function, cache=True, parallel=parallel)
    except RuntimeError:  # numba has no folder that it can write
        return njit(function, parallel=parallel)


class Level:
    """One grid's right-hand side, iterate and coefficients."""

    def __init__(self, f: np.ndarray) -> None:
        self.f = f
        self.u = np.zeros(f.shape, np.float32)
        self.scratch = np.empty(f.shape, np.float32)
        self.weight = np.float32(len(f) ** 2)  # 1 / h^2
        self.jacobi = -np.float32(2 / 3) / (np.float32(6) * self.weight)
        if len(f) >= _THREADED_FROM:
            set_num_threads(min(get_num_threads(), cpu_count()))  # numba ignores a container's quota

    def smooth(self, sweeps: int) -> None:
        for _ in range(sweeps):
            stencil(self.u, self.f, self.scratch, self.weight, self.jacobi, True)
            self.u, self.scratch = self.scratch, self.u

    def residual(self) -> np.ndarray:
        """Return f - Au, valid until the next sweep."""
        stencil(self.u, self.f, self.scratch, self.weight, self.jacobi, False)
        return self.scratch


@intrinsic
def _fma(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once on any CPU."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fma(*args)

    return float32(float32, float32, float32), generate


@partial(_compiled, parallel=True)
def stencil(
    u: np.ndarray, f: np.ndarray, out: np.ndarray, weight: np.float32, jacobi: np.float32, sweep: bool
) -> None:
    """Write u + jacobi * (f - Au) to `out` if `sweep`, and otherwise f - Au."""
    if len(u) < _THREADED_FROM:
        for x in range(len(u)):
            _stencil_plane(u, f, out, weight, jacobi, sweep, x)
    else:
        for x in prange(len(u)):
            _stencil_plane(u, f, out, weight, jacobi, sweep, np.int64(x))  # prange counts unsigned


@_compiled
def _stencil_plane(
    u: np.ndarray, f: np.ndarray, out: np.ndarray, weight: np.float32, jacobi: np.float32, sweep: bool, x: int
) -> None:
    last = len(u) - 1
    centre = np.float32(-6) * weight
    # Beyond a face the neighbour is minus the cell itself: read the cell and negate the weight.
    west, west_weight = (x - 1, weight) if x > 0 else (x, -weight)
    east, east_weight = (x + 1, weight) if x < last else (x, -weight)
    for y in range(last + 1):
        south, south_weight = (y + 1, weight) if y < last else (y, -weight)
        north, north_weight = (y - 1, weight) if y > 0 else (y, -weight)
        own, au = u[x, y], out[x, y]
        for z in range(last + 1):
            total = _fma(west_weight, u[west, y, z], np.float32(0))
            total = _fma(east_weight, u[east, y, z], total)
            total = _fma(south_weight, u[x, south, z], total)
            au[z] = _fma(north_weight, u[x, north, z], total)
        for z in range(last - 1):
            total = _fma(weight, own[z], au[z + 1])
            total = _fma(weight, own[z + 2], total)
            au[z + 1] = _fma(centre, own[z + 1], total)
        for z, inner in ((0, 1), (last, last - 1)):
            total = _fma(weight, own[inner], au[z])
            total = _fma(centre, own[z], total)
            au[z] = _fma(-weight, own[z], total)
        for z in range(last + 1):
            r = f[x, y, z] - au[z]
            au[z] = _fma(jacobi, r, own[z]) if sweep else r


@_compiled
def restrict(r: np.ndarray, coarse: np.ndarray) -> None:
    """Average each cell's eight children as the mesh does: along x, then y, then z."""
    n = len(coarse)
    for x in range(n):
        for y in range(n):
            r00, r10 = r[2 * x, 2 * y], r[2 * x + 1, 2 * y]
            r01, r11 = r[2 * x, 2 * y + 1], r[2 * x + 1, 2 * y + 1]
            for z in range(n):
                even = (r00[2 * z] + r10[2 * z]) + (r01[2 * z] + r11[2 * z])
                odd = (r00[2 * z + 1] + r10[2 * z + 1]) + (r01[2 * z + 1] + r11[2 * z + 1])
                coarse[x, y, z] = (even + odd) * np.float32(0.125)


@_compiled
def interpolate(coarse: np.ndarray, u: np.ndarray) -> None:
    """Add each parent's value to its eight children."""
    for x in range(len(u)):
        for y in range(len(u)):
            parents, children = coarse[x // 2, y // 2], u[x, y]
            for z in range(len(coarse)):
                children[2 * z] += parents[z]
                children[2 * z + 1] += parents[z]
