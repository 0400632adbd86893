"""The collectives against NumPy, each called straight from the end of the one before."""

import itertools

import numpy as np
import pytest

from wsesim import Kernel, Layout, Runtime, array, export, f32, i16, pe, routine, task, u32, var
from wsesim.lib import Collectives, Meter

SUM_WINDOWS, BROADCAST_WINDOWS, SUM_ALL, MAX_ALL = range(4)
STRIDES = [1, 2, 4, 8]
CALLS = [*itertools.product((SUM_WINDOWS, BROADCAST_WINDOWS), STRIDES), (SUM_ALL, 0), (MAX_ALL, 0)]
EVERY_PAIR = [call for pair in itertools.product(CALLS, CALLS) for call in pair]


class Calls(Kernel):
    """Makes each call on a slice of its own, after a delay that differs from PE to PE."""

    def __init__(self, layout, calls, n, **options):
        rng = np.random.default_rng(0)
        self.count, self.n = len(calls), n
        self.collectives = Collectives(layout, **options)
        self.kinds, self.strides = (array(i16, self.count, column) for column in zip(*calls, strict=True))
        self.delays = array(i16, self.count, rng.choice([0, 0, 0, 1, 9], (*layout.x.shape, self.count)))
        self.pause = routine("pause", 50)
        self.words = array(f32, self.count * n)
        self.made, self.entered, self.left = var(i16), var(u32), var(u32)

    @export
    def go(self):
        pe.activate(self.call)

    @task
    def call(self):
        index = self.made
        if index == self.count:
            self.left = pe.clock()
            pe.release_host()
            return
        self.made += 1
        for _ in range(self.delays[index]):
            pe.spend(self.pause)
        self.entered = pe.clock()
        words = self.words[index * self.n :][: self.n]
        if self.kinds[index] == SUM_WINDOWS:
            self.collectives.sum_windows(words, self.strides[index], then=self.call)
        elif self.kinds[index] == BROADCAST_WINDOWS:
            self.collectives.broadcast_windows(words, self.strides[index], then=self.call)
        elif self.kinds[index] == SUM_ALL:
            self.collectives.sum_all(words, then=self.call)
        else:
            self.collectives.max_all(words, then=self.call)


def expected(kind, stride, words):
    """What each PE holds afterwards, and NaN where nothing is promised."""
    if kind in (SUM_ALL, MAX_ALL):
        return np.broadcast_to((np.sum if kind == SUM_ALL else np.max)(words, axis=(0, 1)), words.shape)
    result, side = words.astype(float), 2 * stride
    for y, x in itertools.product(*(range(0, size, side) for size in words.shape[:2])):
        given, window = words[y : y + side, x : x + side], result[y : y + side, x : x + side]
        if kind == BROADCAST_WINDOWS:
            window[:] = given[0, 0]
        else:
            window[0] = window[:, 0] = np.nan
            window[0, 0] = given[::stride, ::stride].sum(axis=(0, 1))
    return result


def check(width, height, calls, n, overrides=None, **options):
    layout = Layout(width, height)
    layout.place(Calls(layout, calls, n, **options))
    words = np.random.default_rng(1).integers(-999, 100, (height, width, len(calls), n))
    with Runtime(layout, overrides=overrides) as runtime:
        runtime.write("words", words.reshape(height, width, -1))
        runtime.launch("go")
    results = runtime.read("words").reshape(words.shape)
    for index, call in enumerate(calls):
        wanted = expected(*call, words[:, :, index])
        promised = ~np.isnan(wanted)
        np.testing.assert_array_equal(results[:, :, index][promised], wanted[promised], f"{index}: {call}")
    return runtime


def test_any_collective_may_follow_any_other(mesh):
    check(*mesh, EVERY_PAIR, 1)


def test_vectors_may_be_longer_than_the_queues(mesh):
    check(*mesh, CALLS + CALLS[::-1], 70)


def test_any_machine_constants_will_do(random_constants):
    check(7, 5, EVERY_PAIR, 2, overrides=random_constants, meter=Meter())
    check(5, 6, CALLS + CALLS[::-1], 70, overrides=random_constants)


def test_no_pe_leaves_a_global_sum_before_all_have_entered():
    runtime = check(6, 5, [(SUM_ALL, 0)], 1, overrides={"host.skew_x_cycles": 1000})
    assert runtime.read("entered").max() < runtime.read("left").min()


def test_takes_the_documented_resources():
    (used,) = check(3, 3, CALLS, 2, color=12, queue=3).footprint()
    assert used["colors"] == [12]
    assert used["input_queues"] == used["output_queues"] == used["microthreads"] == [3]
    assert sum(name.startswith("collectives.") for name in used["local_tasks"].values()) == 4


@pytest.mark.parametrize(
    ("call", "x", "y", "added", "received"),
    [
        ((SUM_WINDOWS, 1), 0, 0, 2, 2),
        ((SUM_WINDOWS, 1), 1, 1, 0, 0),
        ((BROADCAST_WINDOWS, 1), 0, 0, 0, 0),
        ((BROADCAST_WINDOWS, 1), 1, 1, 0, 1),
        ((SUM_ALL, 0), 0, 0, 0, 1),
        ((SUM_ALL, 0), 3, 2, 5, 5),
        ((MAX_ALL, 0), 3, 2, 0, 5),
    ],
)
def test_meters_the_work_of_each_pe(call, x, y, added, received):
    meter = Meter()
    totals = meter.read(check(4, 3, [call], 6, meter=meter), x, y)
    assert (totals["fadd"], totals["fmov32"]) == ([6 * added], [6 * received])
    for timer in ("interp_reset_routes", "interp_send_data"):
        assert (totals[timer][0] > 0) == (call[0] == BROADCAST_WINDOWS)
