"""Arithmetic on the PEs, against NumPy and exact fractions, bit for bit."""

from fractions import Fraction

import numpy as np
import pytest

from engine.parts import Script
from wsesim import RAMP, Layout, array, f16, f32, i16, i32, input_queue, output_queue, pe, u16, u32

NANS = {2: 0x7E00, 4: 0x7FC00000}
ROOMY = {"sram.bytes": 1 << 22}
ALL_F16 = np.arange(1 << 16, dtype=np.uint16).view(np.float16)


@pytest.fixture(autouse=True)
def _allow_overflow():
    with np.errstate(all="ignore"):
        yield


def operands(type, count=2000):
    """Every pair of edge cases, then random bits, then numbers of like size."""
    rng, dtype = np.random.default_rng(0), type.dtype
    if type.is_float:
        limits = np.finfo(dtype)
        sizes = [0, 1, 3, limits.eps, limits.max, limits.tiny, limits.smallest_subnormal, np.inf, np.nan]
        edges = np.array([*sizes, *np.negative(sizes)], dtype)
    else:
        edges = np.array([0, 1, 2, -1, np.iinfo(dtype).min, np.iinfo(dtype).max]).astype(dtype)
    noise = np.frombuffer(rng.bytes(2 * count * type.bytes), dtype).reshape(2, count)
    alike = (100 * rng.normal(size=(2, count))).astype(dtype if type.is_float else int).astype(dtype)
    return np.hstack([np.reshape(np.meshgrid(edges, edges), (2, -1)), noise, alike])


def evaluate(simulate, body, type, a, b=None, result=None):
    arrays = {"a": array(type, len(a), a), "b": array(type, len(a), b), "out": array(result or type, len(a))}
    layout = Layout(1)
    layout.place(Script(body, outbox=output_queue(0, 0), inbox=input_queue(1, 0), **arrays))
    layout.route(0, RAMP, RAMP)
    return simulate(layout, ROOMY).read("out")[0, 0]


def assert_same_bits(actual, expected, one_nan=True):
    assert actual.dtype == expected.dtype
    bits = expected.view(f"u{expected.itemsize}")
    wanted = np.where(np.isnan(expected) & one_nan, NANS[expected.itemsize], bits)
    np.testing.assert_array_equal(actual.view(bits.dtype), wanted)


def add(out, a, b):
    out[:] = a + b


def subtract(out, a, b):
    out[:] = a - b


def multiply(out, a, b):
    out[:] = a * b


def maximum(out, a, b):
    out[:] = max(a, b)


def minimum(out, a, b):
    out[:] = min(a, b)


def whole(operation):
    def body(self):
        operation(self.out, self.a, self.b)

    return body


def in_place(operation):
    def body(self):
        self.out[:] = self.a
        operation(self.out, self.out, self.b)

    return body


def strided(operation):
    def body(self):
        for first in (0, 1):
            operation(self.out[first::2], self.a[first::2], self.b[first::2])

    return body


def from_the_fabric(operation):
    def body(self):
        pe.start(self.outbox, self.b)
        operation(self.out, self.a, self.inbox)

    return body


# Of two equal zeros the first wins, where NumPy's choice depends on the processor.
OPERATIONS = {
    add: np.add,
    subtract: np.subtract,
    multiply: np.multiply,
    maximum: lambda a, b: np.where(a == b, a, np.maximum(a, b)),
    minimum: lambda a, b: np.where(a == b, a, np.minimum(a, b)),
}


@pytest.mark.parametrize("type", [f32, f16, i16, u16, i32, u32], ids=str)
@pytest.mark.parametrize("operation", OPERATIONS)
def test_vector_operations_match_numpy(simulate, operation, type):
    a, b = operands(type)
    for form in (whole, in_place, strided, from_the_fabric):
        assert_same_bits(evaluate(simulate, form(operation), type, a, b), OPERATIONS[operation](a, b))


@pytest.mark.parametrize("type", [f32, f16], ids=str)
def test_scalar_floats_round_after_every_step(simulate, type):
    def body(self):
        for i in range(len(self.out)):
            a, b = self.a[i], self.b[i]
            self.out[i] = a * b + a if a < b else a / b - b

    a, b = operands(type)
    assert_same_bits(evaluate(simulate, body, type, a, b), np.where(a < b, a * b + a, a / b - b))


@pytest.mark.parametrize("type", [i16, u16, i32, u32], ids=str)
def test_scalar_integers_wrap_and_divide_as_numpys_do(simulate, type):
    def body(self):
        for i in range(len(self.out)):
            a, b = self.a[i], self.b[i] | 1
            self.out[i] = (a * b - (a << 3)) ^ (a // b + a % b) ^ a >> (b & 15)

    a, b = operands(type)
    expected = (a * (b | 1) - (a << 3)) ^ (a // (b | 1) + a % (b | 1)) ^ a >> ((b | 1) & 15)
    assert_same_bits(evaluate(simulate, body, type, a, b), expected)


@pytest.mark.parametrize("type", [f32, f16], ids=str)
def test_moves_and_signs_keep_a_nans_bits(simulate, type):
    def move(out, a, b):
        out[:] = a

    def negate(out, a, b):
        out[:] = -a

    def absolute(out, a, b):
        out[:] = abs(a)

    a, _ = operands(type)
    for operation, expected in ((move, a), (negate, -a), (absolute, abs(a))):
        assert_same_bits(evaluate(simulate, whole(operation), type, a), expected, one_nan=False)


def nearest(exact, dtype):
    """The float next to a fraction; of two, the even one."""
    guess = dtype.type(float(exact))
    near = [np.nextafter(guess, dtype.type(toward)) for toward in (-np.inf, np.inf)] + [guess]
    return min(near, key=lambda x: (abs(Fraction(float(x)) - exact), x.view(f"u{x.itemsize}") & 1))


@pytest.mark.parametrize("type", [f32, f16], ids=str)
@pytest.mark.parametrize("form", [whole, in_place, strided, from_the_fabric])
def test_a_multiply_add_rounds_once(simulate, form, type):
    def multiply_add(out, a, b):
        out[:] = a + 1.7 * b

    a, b = np.random.default_rng(1).normal(size=(2, 300)).astype(type.dtype)
    factor = Fraction(float(type(1.7)))
    sums = [Fraction(x) + factor * Fraction(y) for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    expected = np.array([nearest(exact, type.dtype) for exact in sums])
    assert np.any(expected != a + type(1.7) * b)
    assert_same_bits(evaluate(simulate, form(multiply_add), type, a, b), expected)


def test_overlapping_operands_are_computed_first_element_first(simulate):
    def body(self):
        self.out[:] = self.a
        self.out[1:] = self.out[:-1] + self.a[1:]

    a = np.random.default_rng(2).normal(size=200).astype(np.float32)
    assert_same_bits(evaluate(simulate, body, f32, a), np.cumsum(a))


def convert(simulate, values, source, target):
    def body(self):
        for i in range(len(self.out)):
            self.out[i] = target(self.a[i])

    return evaluate(simulate, body, source, values, result=target)


def test_every_f16_widens_exactly(simulate):
    assert_same_bits(convert(simulate, ALL_F16, f16, f32), ALL_F16.astype(np.float32))


def test_f32_narrows_to_the_nearest_f16_on_both_sides_of_every_tie(simulate):
    steps = np.append(ALL_F16[:0x7C00].astype(np.float32), np.float32(65536))
    ties = (steps[:-1] + steps[1:]) / 2
    values = np.concatenate(
        [steps, -ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf), *operands(f32)]
    )
    assert_same_bits(convert(simulate, values, f32, f16), values.astype(np.float16))


@pytest.mark.parametrize("integer", [i16, u16, i32, u32], ids=str)
@pytest.mark.parametrize("real", [f32, f16], ids=str)
def test_conversions_round_to_floats_and_truncate_and_saturate_to_integers(simulate, real, integer):
    wholes, reals, limits = operands(integer)[0], operands(real)[0], np.iinfo(integer.dtype)
    assert_same_bits(convert(simulate, wholes, integer, real), wholes.astype(real.dtype))
    clipped = np.clip(np.nan_to_num(reals.astype(float)), limits.min, limits.max)
    assert_same_bits(convert(simulate, reals, real, integer), clipped.astype(integer.dtype))
