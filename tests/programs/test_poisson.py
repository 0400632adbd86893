import json

import numpy as np
import pytest

from poisson_problems import (
    FACES,
    SMOOTHERS,
    direct,
    error,
    inclusion,
    manufactured,
    random_problem,
    saved,
    solve,
)
from wsesim import InputError, ProgramWarning, load_program
from wsesim.lib import Jacobi

pytestmark = pytest.mark.usefixtures("scratch_folder")
FLOAT32 = 1e-6  # of max|u|: what the default tolerance promises


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((1, 1, 1), {}),
        ((7, 5, 9), {"smoother": "chebyshev"}),
        ((11, 1, 3), {"cg": True, "timers": False}),
        ((13, 10, 6), {"pencils": 4, "smoother": "red-black", "cg": True}),
        ((9, 6, 5), {"pencils": 2, "cycle": "w", "pre": 0, "post": 2}),
        ((4, 6, 7), {"levels": 2, "bottom": 12}),
    ],
)
def test_it_agrees_with_a_direct_solve(tmp_path, shape, options):
    problem = random_problem(shape) | {"spacing": 0.3}
    result = solve(tmp_path, problem, **options)
    assert result.program["converged"] and result.arrays["u"].dtype == np.float32
    assert error(result, direct(**problem)) < FLOAT32


@pytest.mark.parametrize("smoother", SMOOTHERS)
def test_the_error_falls_as_h_squared(tmp_path, smoother):
    errors = []
    for n in (8, 16):
        problem, exact = manufactured(n)
        result = solve(tmp_path, problem, smoother=smoother, pencils=4)
        assert result.program["iterations"] <= 8
        errors.append(error(result, exact))
    assert 3.5 < errors[0] / errors[1] < 4.5


@pytest.mark.parametrize("contrast", [1e3, 1e8, 1e-8])
def test_a_jump_in_k(tmp_path, contrast):
    problem = inclusion((12, 8, 10), contrast)
    assert error(solve(tmp_path, problem, cg=True, pencils=4), direct(**problem)) < FLOAT32


def test_a_solve_that_stalls_fails_early_and_its_advice_works(tmp_path):
    grains = np.where(np.random.default_rng(0).random((8, 8, 8)) < 0.2, 1e5, 1)
    problem = random_problem((8, 8, 8)) | {"coefficient": grains}
    with pytest.warns(ProgramWarning, match="not converged.*add --cg"):
        result = solve(tmp_path, problem, pencils=4)
    assert not result.program["converged"] and result.program["iterations"] < 50
    assert error(solve(tmp_path, problem, pencils=4, cg=True), direct(**problem)) < FLOAT32


def test_a_smoother_that_diverges_is_a_failure(tmp_path):
    class Diverging(load_program("poisson")):
        def make_smoother(self, grid):
            return Jacobi(grid, weight=1000)

    with pytest.warns(ProgramWarning):
        result = solve(tmp_path, random_problem((4, 4, 4)), program=Diverging)
    assert "the smoother diverges" in result.failure and result.program["iterations"] == 1


@pytest.mark.filterwarnings("ignore:.*leave no margin")
def test_a_box_wider_than_the_mesh_on_both_engines(tmp_path):
    problem, mesh = random_problem((19, 5, 4)), {"machine": "wse2", "overrides": {"mesh.width": 3}}
    fast, tick = (solve(tmp_path, problem, mesh | {"engine": engine}) for engine in ("fast", "tick"))
    assert (fast.program["pencils"], fast.pes, fast.digest) == ([8, 1], 15, tick.digest)
    assert error(fast, direct(**problem)) < FLOAT32


@pytest.mark.parametrize(
    "change",
    [
        lambda p: {"rhs": p["rhs"].astype(">i2", order="F"), "coefficient": np.ones((4, 5, 6), bool)},
        lambda p: {"rhs": p["rhs"] * 1e-30, "coefficient": p["coefficient"] * 1e-50, "spacing": 1e3},
        lambda p: {"rhs": p["rhs"] * 1e-22, "boundary": 0.0},
        lambda p: {"guess": 1e5 * p["coefficient"], "boundary": -300.0},
    ],
    ids=["integers in Fortran's order", "units beyond float32", "a tiny u", "a wild guess"],
)
def test_types_and_units_do_not_matter(tmp_path, change):
    problem = random_problem((4, 5, 6))
    problem |= change(problem)
    assert error(solve(tmp_path, problem, cg=True), direct(**problem)) < FLOAT32


def test_a_solution_of_zero(tmp_path):
    zeros = np.zeros((3, 4, 5))
    assert not solve(tmp_path, {"rhs": zeros}, cg=True).arrays["u"].any()
    assert abs(solve(tmp_path, {"rhs": zeros, "guess": zeros + 1}).arrays["u"]).max() < FLOAT32


def test_the_residuals_are_in_the_users_units(tmp_path):
    problem = {
        "rhs": random_problem((4, 5, 6))["rhs"],
        "spacing": 0.5,
        "coefficient": np.full((4, 5, 6), 5.0),
    }
    result = solve(tmp_path, problem, tol=0, max_iterations=1, pre=1, post=1)
    u = np.pad(result.arrays["u"].astype(float), 1)
    for axis in range(3):
        layers = np.moveaxis(u, axis, 0)
        layers[0], layers[-1] = -layers[1], -layers[-2]
    sums = sum(np.roll(u, step, axis) - u for axis in range(3) for step in (-1, 1))[1:-1, 1:-1, 1:-1]
    assert result.program["residuals"] == pytest.approx([abs(problem["rhs"] - 5 * sums / 0.25).max()], 1e-4)
    assert not result.program["converged"] and result.failure is None


def test_the_command_goes_on_from_what_it_saved(cli, tmp_path):
    problem = {"rhs": random_problem((4, 4, 6))["rhs"], "boundary": -1.5}
    saved(tmp_path, problem)
    line = "run poisson --rhs rhs.npy --boundary -1.5 --threads 1"
    status, out, err = cli(f"{line} --save u.npz --json first.json")
    assert (status, err) == (0, "") and "4x4x6" in out and "Converged after" in out
    np.testing.assert_allclose(np.load("u.npz")["u"], direct(**problem), atol=1e-5)
    first = json.loads((tmp_path / "first.json").read_text())["program"]
    second = json.loads(cli(f"{line} --guess u.npz --json -").out)["program"]
    assert second["iterations"] < first["iterations"] == len(first["residuals"])
    assert [(row["nx"], row["nz"]) for row in first["levels"]] == [(4, 6), (2, 3), (1, 2), (1, 1)]


def holding(value):
    cells = np.ones((4, 5, 6))
    cells[1, 2, 3] = value
    return cells


ZEROS = dict.fromkeys(FACES, 0)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"rhs": holding(np.nan)}, "rhs.npy holds nan at (1, 2, 3)"),
        ({"rhs": np.ones((4, 5))}, "(4, 5), which is no box"),
        ({"rhs": np.ones((4, 0, 5))}, "which is no box"),
        ({"rhs": holding(1).astype(complex)}, "holds complex128"),
        ({"rhs": holding(1e60)}, "choose other units"),
        ({"rhs": None, "coefficient": holding(2)}, "--rhs is missing"),
        ({"coefficient": holding(0)}, "holds 0.0 at (1, 2, 3)"),
        ({"coefficient": holding(-np.inf)}, "holds -inf at (1, 2, 3)"),
        ({"coefficient": holding(1e-9)}, "within 1e+08 times"),
        ({"coefficient": holding(1).T}, "(6, 5, 4), and the right-hand side has (4, 5, 6)"),
        ({"guess": holding(1e20)}, "far beyond any solution"),
        ({"guess": {"v": holding(1)}}, "guess.npz lacks u"),
        ({"guess": {"u": np.zeros((64, 64, 64))}}, "too many for 120 cells"),
        ({"boundary": {"x0": 1, "x1": 2}}, "lacks y0, y1, z0, z1"),
        ({"boundary": ZEROS | {"y1": np.ones((6, 4))}}, "that face of the box has (4, 6)"),
        ({"boundary": ZEROS | {"y1": np.ones(6)}}, "indexed [x, z]"),
        ({"boundary": ZEROS | {"z0": np.nan}}, "boundary.npz holds nan"),
        ({"boundary": holding(1)}, "not a whole .npz file"),
        ({"boundary": "1,5"}, "neither a number nor a file"),
        ({"boundary": "inf"}, "the boundary cannot be inf"),
        ({"spacing": 0.0}, "the spacing cannot be 0.0"),
        ({"tol": 1e-9}, "float32 cannot hold u"),
        ({"tol": 0}, "--max-iterations"),
        ({"levels": 5}, "from 1 to 4"),
        ({"pre": 0, "post": 0}, "no sweep"),
        ({"pencils": 3}, "a power of two"),
        ({"rhs": np.ones((2, 2, 2000))}, "z is the shortest side"),
        ({"rhs": np.ones((16, 16, 16)), "pencils": 16}, "lower --pencils"),
        ({"rhs": np.ones((800, 1, 1)), "pencils": 1}, "give --pencils 2"),
    ],
)
def test_what_is_refused(tmp_path, given, words):
    with pytest.raises(InputError) as refusal:
        solve(tmp_path, {"rhs": holding(1)} | given)
    assert words in str(refusal.value)
