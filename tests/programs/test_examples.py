"""The example programs. Each fails its own run if its answer is not NumPy's."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

from _checks import agreement
from conjugate_gradients import ConjugateGradients
from gemv import Gemv
from histogram import Histogram
from life import Life
from summa import Summa
from wsesim import InputError, Runtime, SimulationError, load_program, run


@pytest.mark.parametrize(
    ("name", "options", "tolerance"),
    [
        ("gemv", {"m": 13, "n": 11, "width": 5, "height": 3}, 1e-6),
        ("gemv", {"m": 1, "n": 2, "width": 3, "height": 2}, 1e-6),
        ("gemv", {"m": 4, "n": 3, "width": 1, "height": 1}, 1e-6),
        ("summa", {"m": 7, "k": 10, "n": 5, "side": 3}, 1e-6),
        ("summa", {"m": 2, "k": 3, "n": 4, "side": 1}, 1e-6),
        ("conjugate_gradients", {"width": 4, "height": 3, "depth": 5}, 1e-5),
        ("conjugate_gradients", {"width": 2, "height": 1, "depth": 130, "max_iterations": 3}, 1e-5),
        ("conjugate_gradients", {"width": 1, "height": 1, "depth": 1}, 1e-5),
        ("life", {"width": 9, "height": 7, "generations": 5}, 0),
        ("life", {"width": 6, "height": 1, "generations": 1, "density": 1.0}, 0),
        ("histogram", {"width": 4, "height": 3, "samples": 12, "bins": 2}, 0),
        ("histogram", {"width": 5, "height": 5, "samples": 30, "distribution": "normal"}, 0),
        ("histogram", {"width": 1, "height": 1, "samples": 9}, 0),
    ],
)
def test_agrees_with_numpy_on_both_engines(name, options, tolerance):
    fast, tick = (run(load_program(name)(**options), engine=engine, threads=1) for engine in ("fast", "tick"))
    assert fast.program["error"] <= tolerance
    assert all(values.any() for values in fast.arrays.values())
    assert (fast.cycles, fast.digest) == (tick.cycles, tick.digest)


@pytest.mark.parametrize("wrong", [2.1, np.nan])
def test_a_wrong_answer_fails_the_run(wrong):
    with pytest.raises(SimulationError, match="differs from NumPy's"):
        agreement(np.array([1, wrong]), np.array([1.0, 2.0]), 0.01)


def test_summa_sends_each_block_once_along_its_row_or_column():
    side, blocks = 4, (2 * 3 + 1) + (3 * 5 + 1)  # of A and of B, each with its teardown wavelet
    assert run(Summa(m=8, k=12, n=20, side=side)).wavelet_hops == side * side * (side - 1) * blocks


def test_conjugate_gradients_reach_the_direct_solution():
    def second_difference(n):
        return sparse.diags([-1.0, np.r_[3, [2] * (n - 2), 3.0], -1.0], [-1, 0, 1], (n, n))

    a = sparse.kronsum(sparse.kronsum(second_difference(6), second_difference(4)), second_difference(3))
    b = np.random.default_rng(0).standard_normal((3, 4, 6), np.float32)
    result = run(ConjugateGradients(width=4, height=3, depth=6, tol=1e-6))
    np.testing.assert_allclose(result.arrays["u"].ravel(), spsolve(a.tocsc(), b.ravel()), atol=1e-5)
    assert result.program["converged"]
    cut_short = run(ConjugateGradients(width=4, height=3, depth=6, max_iterations=2)).program
    assert (cut_short["iterations"], cut_short["converged"]) == (2, False)


def test_a_glider_moves_one_cell_in_four_generations():
    cells = np.zeros((7, 8, 1), int)
    cells[1:4, 1:4, 0] = [[0, 1, 0], [0, 0, 1], [1, 1, 1]]
    with Runtime(Life(width=8, height=7).layout()) as runtime:
        runtime.write("alive", cells)
        runtime.launch("live", 8)
    np.testing.assert_array_equal(runtime.read("alive"), np.roll(cells, (2, 2), (0, 1)))


def test_samples_that_cross_on_their_way_to_two_corners_all_arrive():
    layout = Histogram(width=4, height=3, samples=40, bins=1).layout()
    samples = np.random.default_rng(1).choice([0, 11], (3, 4, 40))
    with Runtime(layout) as runtime:
        runtime.write("samples", samples)
        runtime.launch("count")
    assert runtime.read("counts")[[0, 2], [0, 3], 0].tolist() == [(samples == 0).sum(), (samples == 11).sum()]
    assert runtime.read("counted").sum() == samples.size


@pytest.mark.parametrize(
    ("program", "options", "message"),
    [
        (Gemv, {"m": 0}, "m cannot be 0"),
        (Gemv, {"width": 5000}, "width cannot be 5000"),
        (Gemv, {"m": 4000, "n": 4000}, "bytes of SRAM"),
        (Summa, {"side": -1}, "side cannot be -1"),
        (Summa, {"k": 2.5}, "k cannot be 2.5"),
        (ConjugateGradients, {"tol": float("nan")}, "tol cannot be nan"),
        (ConjugateGradients, {"max_iterations": 0}, "max-iterations cannot be 0"),
        (Life, {"density": 1.5}, "density cannot be 1.5"),
        (Life, {"generations": -1}, "generations cannot be -1"),
        (Histogram, {"bins": 0}, "bins cannot be 0"),
        (Histogram, {"distribution": "flat"}, "distribution cannot be 'flat'"),
    ],
)
def test_refuses_bad_options(program, options, message):
    with pytest.raises(InputError, match=message):
        run(program(**options))
