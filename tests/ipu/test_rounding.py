"""Between f32 and f16, and the overflow of f16."""

import numpy as np
import pytest

from ipu.parts import on_a_tile
from pe_code import cell
from wsesim import CompileError, f16, f32
from wsesim.engine.jit.library import Library
from wsesim.ipu import convert, matmul
from wsesim.ipu.engine.rounding import draw
from wsesim.ipu.engine.state import Generator


def narrow(self):
    convert(self.half, self.single)


def widen(self):
    convert(self.single, self.half)


def narrowed(values, **settings):
    return on_a_tile(narrow, half=np.zeros(len(values), np.float16), single=values, **settings).read("half")


HALVES = np.arange(1 << 16).astype(np.uint16).view(np.float16)


def test_every_f16_widens_as_in_numpy():
    singles = on_a_tile(widen, half=HALVES, single=np.zeros(len(HALVES), np.float32)).read("single")
    assert np.array_equal(singles, HALVES.astype(np.float32), equal_nan=True)


def test_rounding_to_nearest_is_numpys():
    finite = np.sort(HALVES[np.isfinite(HALVES)].astype(np.float32))
    anything = np.random.default_rng(0).integers(1 << 32, size=30_000).astype(np.uint32).view(np.float32)
    values = np.concatenate([(finite[1:] + finite[:-1]) / 2, anything, np.float32([65519, 65520, np.inf])])
    with np.errstate(all="ignore"):
        expected = values.astype(np.float16)
    assert np.array_equal(narrowed(values), np.where(np.isinf(expected), np.nan, expected), equal_nan=True)


@pytest.mark.parametrize("value", [1.0002, -300.07, 1e-7, 1e-8])
def test_the_chance_of_rounding_up_is_the_discarded_fraction(value):
    results = narrowed(np.full(50_000, value, np.float32), stochastic=True).astype(float)
    below, above = np.unique(results)
    assert np.nextafter(np.float16(below), np.float16(np.inf)) == above
    assert results.mean() == pytest.approx(np.float32(value), abs=4 * (above - below) / 2 / 50_000**0.5)


def test_what_is_exact_stays_as_it_is():
    finite = HALVES[np.isfinite(HALVES)]
    assert np.array_equal(narrowed(finite.astype(np.float32), stochastic=True), finite)


def add_in_a_loop(self):
    for i in range(len(self.sums)):
        for _ in range(1000):
            self.sums[i] = f16(f32(self.sums[i]) + 2.0**-12)


def add_on_the_amp(self):
    for _ in range(1000):
        matmul(self.sums, self.one, self.small, 1, accumulate=True)


@pytest.mark.parametrize("body", [add_in_a_loop, add_on_the_amp])
def test_stochastic_rounding_is_unbiased_where_nearest_stalls(body):
    """A quarter of the gap between two f16s is added a thousand times."""
    arrays = {
        "sums": np.ones(200, np.float16),
        "one": np.float16([1]),
        "small": np.full(200, 2**-12, np.float16),
    }
    assert (on_a_tile(body, **arrays).read("sums") == 1).all()
    sums = on_a_tile(body, stochastic=True, **arrays).read("sums").astype(float)
    deviation = 2**-10 * (1000 * 0.25 * 0.75) ** 0.5
    assert sums.mean() == pytest.approx(1 + 1000 * 2**-12, abs=4 * deviation / 200**0.5)
    assert sums.std() == pytest.approx(deviation, rel=0.2)


def overflowing(statement, **settings):
    prelude = "import math\nfrom wsesim.ipu import convert, matmul\nbig = f16(300)"
    body = cell(f"{prelude}\ndef body(self):\n    {statement}")["body"]
    arrays = {"a": np.float16([300]), "b": np.float16([-300]), "h": np.float16([-65504])}
    arrays |= {"wide": np.float32([-9e4]), "whole": np.int32([-90_000])}
    return on_a_tile(body, **arrays, **settings).read("h")[0]


@pytest.mark.parametrize("stochastic", [False, True])
@pytest.mark.parametrize(
    "statement",
    [
        "self.h[0] = self.a[0] * self.b[0]",
        "self.h[0] -= self.a[0]",
        "self.h[0] /= 0.5",
        "self.h[0] = -math.exp(self.a[0])",
        "self.h[0] = f16(300) * f16(-300)",
        "self.h[0] = f16(self.wide[0])",
        "self.h[0] = f16(self.whole[0])",
        "self.h[:] = self.a * self.b",
        "self.h += 2 * self.b",
        "convert(self.h, self.wide)",
        "matmul(self.h, self.a, self.b, 1)",
    ],
)
def test_an_f16_overflows_to_nan_or_is_clipped(statement, stochastic):
    assert np.isnan(overflowing(statement, stochastic=stochastic))
    assert (
        overflowing(statement, stochastic=stochastic, overrides={"worker.nan_on_overflow": False}) == -65504
    )


@pytest.mark.parametrize("value", ["300 * 300", "big * big", "np.float16(9e4)", "np.exp(big)", "f16(9e4)"])
def test_a_constant_that_overflows_is_refused(value):
    with pytest.raises(CompileError, match=r"too large for f16|overflow"):
        overflowing(f"self.h[0] = {value}")


def test_a_maximum_can_start_from_minus_infinity():
    assert overflowing("self.h[0] = -math.inf; self.h[:] = max(self.h, self.h)") == -np.inf


def test_the_seed_decides():
    first, again, other = (narrowed(np.full(99, 0.1, np.float32), stochastic=True, seed=s) for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


drawn = Library(__file__).entry_point(draw)


def test_the_generator_is_xoroshiro128aox():
    def rotated(word, places):
        return (word << places | word >> 64 - places) % 2**64

    low, high = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9
    state = np.array([low, high], np.uint64).view(Generator.dtype)
    for _ in range(50):
        assert drawn(state) % 2**64 == low ^ high ^ (rotated(low & high, 1) | rotated(low & high, 2))
        low, high = rotated(low, 55) ^ low ^ high ^ (low ^ high) << 14 & 2**64 - 1, rotated(low ^ high, 36)
