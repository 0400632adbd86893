"""The example programs. Each fails its own run if its answer is not NumPy's."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

from _checks import agreement
from _transformer import Layer
from cholesky import Cholesky
from conjugate_gradients import ConjugateGradients
from decode import Decode
from fft import Fft
from gemv import Gemv
from histogram import Histogram
from life import Life
from summa import Summa
from wsesim import InputError, ProgramWarning, Runtime, SimulationError, load_program, run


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
        ("cholesky", {"n": 14, "side": 4}, 1e-6),
        ("cholesky", {"n": 3, "side": 1}, 1e-6),
        ("fft", {"n": 16, "width": 4}, 1e-6),
        ("fft", {"n": 4, "width": 4}, 1e-6),
        ("decode", {"dim": 24, "hidden": 17, "heads": 4, "kv_heads": 2, "context": 13, "side": 5}, 1e-3),
        ("decode", {"dim": 8, "hidden": 3, "heads": 1, "kv_heads": 1, "context": 1, "side": 3}, 1e-3),
    ],
)
def test_agrees_with_numpy_on_both_engines(name, options, tolerance):
    fast, tick = (run(load_program(name)(**options), engine=engine, threads=1) for engine in ("fast", "tick"))
    assert fast.program["error"] <= tolerance
    assert all(values.any() for values in fast.arrays.values())
    assert (fast.cycles, fast.digest) == (tick.cycles, tick.digest)


@pytest.mark.parametrize(
    "program",
    [Cholesky(n=9, side=3), Fft(n=8, width=4), Decode(dim=32, hidden=20, context=9, side=4, pattern="tree")],
)
def test_runs_on_the_wse2_too(program):
    fast, tick = (run(program, "wse2", engine=engine, threads=1) for engine in ("fast", "tick"))
    assert fast.program["error"] < 1e-3
    assert (fast.cycles, fast.digest) == (tick.cycles, tick.digest)


@pytest.mark.parametrize(
    "name",
    ["two_pes", "gemv", "summa", "conjugate_gradients", "life", "histogram", "cholesky", "fft", "decode"],
)
def test_the_defaults_take_the_cycles_that_the_page_gives(name):
    page = (Path(__file__).parents[2] / "docs" / "programs.md").read_text("utf-8")
    (row,) = (line for line in page.splitlines() if line.startswith(f"| [`{name}`]"))
    with pytest.warns(ProgramWarning, match="bank clashes") if name == "summa" else nullcontext():
        assert row.endswith(f"| {run(load_program(name)()).cycles:,} |")


def test_a_decoded_token_stays_in_the_cache():
    program = Decode(dim=16, hidden=8, heads=2, kv_heads=1, context=4, side=2)
    layer = Layer(16, 8, 2, 1, cached=2)
    with Runtime(program.layout()) as runtime:
        program.load(runtime, layer)
        for position in 2, 3:
            runtime.launch("decode", position)
            layer.x = layer.decode()
    np.testing.assert_allclose(runtime.read("x", w=1).ravel(), layer.x, atol=0.02)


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
        (Cholesky, {"n": 1000}, "bytes of SRAM"),
        (Fft, {"n": 48}, "n cannot be 48"),
        (Fft, {"n": 4, "width": 8}, "width cannot be 8"),
        (Decode, {"heads": 7}, "heads cannot be 7"),
        (Decode, {"dim": 120}, "dim cannot be 120"),
        (Decode, {"side": 1}, "side cannot be 1"),
        (Histogram, {"bins": 0}, "bins cannot be 0"),
        (Histogram, {"distribution": "flat"}, "distribution cannot be 'flat'"),
    ],
)
def test_refuses_bad_options(program, options, message):
    with pytest.raises(InputError, match=message):
        run(program(**options))
