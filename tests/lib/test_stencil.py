"""The stencil against NumPy. Whole numbers keep every sum exact, in any order."""

import numpy as np
import pytest

from wsesim import Kernel, Layout, Runtime, array, export, f32, i16, pe, task
from wsesim.lib import Meter, Stencil

COEFFICIENTS = [2, 3, 5, 7, 11, 13, -17]
NEIGHBOURS = [(1, -1), (1, 1), (0, 1), (0, -1), (2, -1), (2, 1)]  # as (axis of [y, x, z], step)
CAPACITY = 40
UNTOUCHED = 99


class Twice(Kernel):
    """The second call starts from the end of the first, while other PEs may still be in theirs."""

    def __init__(self, layout, block, meter):
        self.stencil = Stencil(layout, block, meter=meter)
        self.coefficients = array(f32, len(COEFFICIENTS), COEFFICIENTS)
        self.u, self.once, self.twice = (array(f32, CAPACITY) for _ in range(3))

    @export
    def go(self, stride: i16, n: i16):
        self.stencil.set_stride(stride)
        self.stencil.apply(self.once[:n], self.u[:n], self.coefficients, then=self.again)

    @task
    def again(self):
        n = len(self.stencil.u)
        self.stencil.apply(self.twice[:n], self.once[:n], self.coefficients, then=self.finish)

    @task
    def finish(self):
        pe.release_host()


def applied(u, stride):
    cells = u[::stride, ::stride]
    total = COEFFICIENTS[-1] * cells
    for coefficient, (axis, step) in zip(COEFFICIENTS, NEIGHBOURS, strict=False):
        along = np.moveaxis(cells, axis, 0)
        padded = np.concatenate([-along[:1], along, -along[-1:]])
        total += coefficient * np.moveaxis(padded[1 + step :][: len(along)], 0, axis)
    out = np.zeros_like(u)
    out[::stride, ::stride] = total
    return out


def check(width, height, block, calls, overrides=None, meter=None):
    layout = Layout(width, height)
    layout.place(Twice(layout, block, meter))
    rng = np.random.default_rng(0)
    with Runtime(layout, overrides=overrides) as runtime:
        for stride, n in calls:
            expected = rng.integers(-99, 100, (height, width, n))
            runtime.memcpy_h2d("u", expected, 0, 0, width, height, n)
            runtime.write("once", UNTOUCHED)
            runtime.write("twice", UNTOUCHED)
            runtime.launch("go", stride, n)
            for name in ("once", "twice"):
                expected, out = applied(expected, stride), runtime.read(name)
                np.testing.assert_array_equal(out[..., :n], expected, f"{name}, stride {stride}, n {n}")
                assert (out[..., n:] == UNTOUCHED).all()
    return runtime


def test_equals_numpy_at_every_stride(mesh):
    check(*mesh, block=4, calls=[(stride, n) for stride in (1, 2, 4, 8, 16, 1) for n in (1, 2, 6)])


@pytest.mark.parametrize("block", [1, 5, 13, 39, 40, 64])
def test_the_block_does_not_change_the_result(block):
    check(5, 3, block, calls=[(1, 40), (2, 40), (2, 1), (1, 14)])


@pytest.mark.filterwarnings("ignore:.*would race")  # a random machine's copies take hardly any time
def test_any_machine_constants_will_do(random_constants):
    calls = [(1, 33), (2, 33), (4, 17), (4, 1), (8, 2)]
    check(9, 6, 16, calls, overrides=random_constants, meter=Meter())


@pytest.mark.parametrize(("x", "y", "neighbours"), [(0, 0, 2), (2, 0, 3), (2, 2, 4), (1, 2, None)])
def test_meters_the_work_of_each_pe(x, y, neighbours):
    meter, elements = Meter(), 2 * 7
    totals = meter.read(check(5, 5, 3, [(2, 7)], meter=meter), x, y)
    (whole,), (exchange,), (compute,) = (totals.pop(f"spmv_{part}") for part in ("total", "comm", "compute"))
    assert 0 < exchange < whole - compute
    assert (compute > 0) == bool(neighbours)
    each = {"fmac": 7, "fmov32": neighbours, "fneg": 4 - neighbours} if neighbours else {}
    assert {name: count for name, (count,) in totals.items() if count} == {
        name: count * elements for name, count in (each | {"fmov_zero": 1}).items() if count
    }
