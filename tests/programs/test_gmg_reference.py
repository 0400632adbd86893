"""The CPU reference against the CS-3's logs, the H200's runs and a plain float64 multigrid."""

import csv
from pathlib import Path

import numpy as np
import pytest

from gmg.reference import default_rhs, solve

DATA = Path(__file__).parents[2] / "wsesim" / "validation" / "data"
SETTINGS = {"levels": 3, "pre": 2, "post": 2, "bottom": 4, "tol": 0.01, "max_iterations": 100, "cycle": "v"}


def table(name):
    with (DATA / f"glow_{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def run(f, **changes):
    return solve(f, **(SETTINGS | changes))


def rerun(row):
    counts = {name: int(row[name]) for name in ("levels", "pre", "post", "bottom")}
    return run(default_rhs(int(row["size"])), cycle=row["cycle"].lower(), **counts)


def random_rhs(size):
    return np.random.default_rng(size).standard_normal((size,) * 3, dtype=np.float32)


def laplacian(u):
    total = -6 * u
    for axis in range(3):
        along = np.moveaxis(u, axis, 0)
        padded = np.concatenate([-along[:1], along, -along[-1:]])
        total += np.moveaxis(padded[:-2] + padded[2:], 0, axis)
    return total * len(u) ** 2


def plain_cycle(u, f, levels, pre, post, bottom, visits):
    n = len(u)

    def smooth(u, sweeps):
        for _ in range(sweeps):
            u = u - (f - laplacian(u)) / (9 * n**2)
        return u

    if levels == 1:
        return smooth(u, bottom)
    u = smooth(u, pre)
    coarse_f = (f - laplacian(u)).reshape((n // 2, 2) * 3).mean(axis=(1, 3, 5))
    correction = np.zeros_like(coarse_f)
    for _ in range(visits):
        correction = plain_cycle(correction, coarse_f, levels - 1, pre, post, bottom, visits)
    return smooth(u + np.kron(correction, np.ones((2, 2, 2))), post)


@pytest.mark.parametrize(
    "row", [row for row in table("runs") if int(row["size"]) <= 64], ids=lambda row: row["run_id"]
)
def test_matches_every_digit_of_the_cs3_logs(row):
    logged = [line["rho_inf"] for line in table("residuals") if line["run_id"] == row["run_id"]]
    solution = rerun(row)
    assert [f"{residual:.6e}" for residual in solution.residuals] == logged
    assert len(solution.residuals) == int(row["iterations"])
    assert solution.converged
    # The logs fit the float64 product. At size 64 the float32 one is a unit lower in the last place.
    peak = float(np.abs(default_rhs(int(row["size"]))).max())
    assert f"{0.01 * peak:.6e}" == row["stop_threshold"]


@pytest.mark.parametrize(
    "row",
    [row for row in table("h200") if row["cycle"] == "W" and int(row["size"]) <= 64],
    ids=lambda row: row["size"],
)
def test_w_cycles_match_the_h200(row):
    measured = [float(value) for value in row["residual_history"].split()]
    # The GPU rounds differently, and the rounding noise in Au grows as 1 / h^2.
    noise = float(np.finfo(np.float32).eps) * int(row["size"]) ** 2 / 32
    assert rerun(row).residuals == pytest.approx(measured, rel=1e-3, abs=noise)


@pytest.mark.parametrize(("cycle", "visits"), [("v", 1), ("w", 2)])
@pytest.mark.parametrize(
    ("size", "levels", "pre", "post", "bottom"),
    [
        (2, 1, 1, 1, 1),
        (4, 2, 1, 0, 1),
        (8, 3, 0, 3, 5),
        (12, 3, 2, 1, 3),
        (16, 4, 3, 1, 5),
        (64, 4, 1, 3, 7),
    ],
)
def test_matches_a_plain_float64_multigrid(size, levels, pre, post, bottom, cycle, visits):
    f = random_rhs(size)
    solution = run(f, levels=levels, pre=pre, post=post, bottom=bottom, tol=0, max_iterations=2, cycle=cycle)
    u, residuals = np.zeros(f.shape), []
    for _ in range(2):
        u = plain_cycle(u, f, levels, pre, post, bottom, visits)
        residuals.append(np.abs(f - laplacian(u)).max())
    assert solution.u.dtype == np.float32
    np.testing.assert_allclose(solution.u, u, rtol=0, atol=2e-6 * np.abs(u).max())
    assert solution.residuals == pytest.approx(residuals, rel=1e-4)
    assert not solution.converged
    np.testing.assert_array_equal(f, random_rhs(size))


@pytest.mark.parametrize("size", [2, 12, 128])
def test_default_rhs_is_the_product_of_sines(size):
    sines = np.sin(2 * np.pi * (np.arange(size) + 0.5) / size)
    f = default_rhs(size)
    assert f.dtype == np.float32
    np.testing.assert_allclose(f, np.einsum("x,y,z->xyz", sines, sines, sines), rtol=0, atol=2e-6)


def test_stops_at_a_residual_equal_to_the_threshold():
    f = random_rhs(8).clip(-1, 1)  # max|f| = 1, so the threshold is tol
    second = run(f).residuals[1]
    assert len(run(f, tol=second).residuals) == 2
    assert len(run(f, tol=float(np.nextafter(np.float32(second), np.float32(0)))).residuals) == 3


@pytest.mark.parametrize("changes", [{"tol": 1e9}, {"max_iterations": 0}])
def test_one_cycle_always_runs(changes):
    assert len(run(random_rhs(8), **changes).residuals) == 1


def test_nan_never_converges():
    f = random_rhs(8)
    f[1, 2, 3] = np.nan
    assert not run(f, max_iterations=2).converged


@pytest.mark.parametrize(
    ("shape", "changes", "message"),
    [
        ((8, 8), {}, "cube"),
        ((8, 8, 4), {}, "cube"),
        ((8, 8, 8), {"levels": 0}, "levels"),
        ((8, 8, 8), {"levels": 4}, "levels"),
        ((10, 10, 10), {}, "levels"),
        ((8, 8, 8), {"post": -1}, "negative"),
        ((8, 8, 8), {"cycle": "f"}, "'v' or 'w'"),
    ],
)
def test_rejects_bad_settings(shape, changes, message):
    with pytest.raises(ValueError, match=message):
        run(np.ones(shape, np.float32), **changes)
