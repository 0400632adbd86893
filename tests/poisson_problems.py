"""Problems for `poisson` with known answers: SciPy's direct solve, and a manufactured solution.

Run as a module, it makes the table of errors in docs/multigrid.md.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from wsesim import load_program, run

FACES = ("x0", "x1", "y0", "y1", "z0", "z1")
SMOOTHERS = ("jacobi", "chebyshev", "red-black")


def matrix(k):
    """-div(k grad u) on cells of side 1, with u = 0 on the faces."""
    numbers, rows, columns, weights = np.arange(k.size).reshape(k.shape), [], [], []
    for axis in range(3):
        cells, along = np.moveaxis(numbers, axis, 0), np.moveaxis(k.astype(float), axis, 0)
        low, high, between = cells[:-1], cells[1:], 2 / (1 / along[:-1] + 1 / along[1:])
        rows += [low, high, low, high, cells[0], cells[-1]]
        columns += [low, high, high, low, cells[0], cells[-1]]
        weights += [between, between, -between, -between, 2 * along[0], 2 * along[-1]]
    rows, columns, weights = (np.concatenate([a.ravel() for a in each]) for each in (rows, columns, weights))
    return sparse.csc_array((weights, (rows, columns)))


def direct(rhs, coefficient=None, boundary=0.0, spacing=None, guess=None):
    k = np.ones(rhs.shape) if coefficient is None else coefficient.astype(float)
    b = -np.array(rhs, float) * (spacing or 1 / max(rhs.shape)) ** 2
    for number, name in enumerate(FACES):
        axis, end = divmod(number, 2)
        face = boundary[name] if isinstance(boundary, dict) else boundary
        np.moveaxis(b, axis, 0)[-end] += 2 * np.moveaxis(k, axis, 0)[-end] * face
    return spsolve(matrix(k), b.ravel()).reshape(b.shape)


def saved(folder, problem):
    """The options for a problem, with its arrays in files."""
    options = dict(problem)
    for name, value in problem.items():
        if isinstance(value, np.ndarray):
            np.save(path := folder / f"{name}.npy", value)
            options[name] = path
        elif isinstance(value, dict):
            np.savez(path := folder / f"{name}.npz", **value)
            options[name] = path
    return options


def solve(folder, problem, settings=None, program=None, **options):
    program = program or load_program("poisson")
    return run(program(**saved(folder, problem), **options), threads=1, **(settings or {}))


def error(result, expected):
    return abs(result.arrays["u"] - expected).max() / abs(expected).max()


def random_problem(shape, seed=0):
    rng = np.random.default_rng(seed)
    faces = {name: rng.normal(size=np.delete(shape, number // 2)) for number, name in enumerate(FACES)}
    return {"rhs": 100 * rng.normal(size=shape), "coefficient": rng.uniform(1, 3, shape), "boundary": faces}


def inclusion(shape, contrast):
    """A ball of another k, which touches no face."""
    x, y, z = np.meshgrid(*((np.arange(n) + 0.5) / n for n in shape), indexing="ij")
    k = np.where((x - 0.5) ** 2 + (y - 0.45) ** 2 + (z - 0.55) ** 2 < 0.08, contrast, 1.0)
    boundary = dict.fromkeys(FACES, 0.0) | {"x0": 1.0, "z1": y[:, :, 0]}
    return {"rhs": -10 * x, "coefficient": k, "boundary": boundary}


def manufactured(n):
    """u = exp(x) sin(2y + 1) cos(3z) and k = 1 + x + y z, in the unit cube. Returns the problem and u."""

    def u(x, y, z):
        return np.exp(x) * np.sin(2 * y + 1) * np.cos(3 * z)

    centres = (np.arange(n) + 0.5) / n
    x, y, z = np.meshgrid(centres, centres, centres, indexing="ij")
    k = 1 + x + y * z
    du_dy = 2 * np.exp(x) * np.cos(2 * y + 1) * np.cos(3 * z)
    du_dz = -3 * np.exp(x) * np.sin(2 * y + 1) * np.sin(3 * z)
    f = (1 - 12 * k) * u(x, y, z) + z * du_dy + y * du_dz
    a, b = np.meshgrid(centres, centres, indexing="ij")
    faces = u(0, a, b), u(1, a, b), u(a, 0, b), u(a, 1, b), u(a, b, 0), u(a, b, 1)
    return {"rhs": f, "coefficient": k, "boundary": dict(zip(FACES, faces, strict=True))}, u(x, y, z)


def main(folder, sizes):
    for smoother in SMOOTHERS:
        for n in sizes:
            problem, exact = manufactured(n)
            result = solve(folder, problem, smoother=smoother)
            print(f"{smoother}, {n}^3: {_outcome(result, exact)}", flush=True)
        problem = inclusion((24, 16, 40), 1000)
        result = solve(folder, problem, smoother=smoother, cg=True)
        print(f"{smoother}, a jump of 1,000: {_outcome(result, direct(**problem))}", flush=True)


def _outcome(result, expected):
    cycles = f"{result.program['iterations']} cycles, {result.wall_seconds:.0f} s"
    return f"error {error(result, expected):.3g} of max|u|, {cycles}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), list(map(int, sys.argv[1:])) or [16, 32, 64])
