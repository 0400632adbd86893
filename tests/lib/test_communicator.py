"""Reductions and broadcasts of several types on one pair of queues, against NumPy."""

import numpy as np
import pytest

from random_programs.machines import lopsided_constants
from wsesim import CompileError, Fault, Kernel, Layout, Runtime, array, export, f16, f32, i16, pe, task, var
from wsesim.lib import AllReduce, AnyRootBroadcast, Broadcast, Communicator, Reduce

NUMPY = {"sum": np.sum, "max": np.max, "min": np.min}
TYPES = f32, f16, i16


class Caller(Kernel):
    """Makes the calls (communicator, method, operation, type, length), and dawdles before each."""

    def __init__(self, communicators, calls):
        self.communicators, self.calls, self.call = communicators, calls, var(i16)
        self.data = [array(type, max(length, 1)) for *_, type, length in calls]
        self.delays, self.waste = array(i16, len(calls) + 1), array(f32, 400)

    @export
    def go(self):
        self.call = 0
        pe.activate(self.next)

    @task
    def next(self):
        call = self.call
        self.call += 1
        self.waste[: self.delays[call]] *= 2.0
        if call == len(self.calls):
            pe.release_host()
        for number, (which, method, operation, _, length) in enumerate(self.calls):
            if call == number:
                communicator, words = self.communicators[which], self.data[number][:length]
                if method == "broadcast":
                    communicator.broadcast(words, self.next)
                elif method == "reduce":
                    communicator.reduce(words, self.next, operation)
                else:
                    communicator.all_reduce(words, self.next, operation)


def check(layout, groupings, calls, seed, engines=("fast", "tick"), **settings):
    """`groupings` has the keywords of each communicator."""
    rng, shape = np.random.default_rng(seed), layout.x.shape
    communicators = [Communicator(layout, queue=2 + n, **each) for n, each in enumerate(groupings)]
    layout.place(kernel := Caller(communicators, calls))
    given = [rng.integers(-9, 9, (*shape, len(data))) for data in kernel.data]
    delays, outcomes = rng.choice([0, 0, 30, 400], (*shape, len(calls) + 1)), set()
    for engine in engines:
        with Runtime(layout, engine=engine, threads=1, **settings) as runtime:
            runtime.write("delays", delays)
            for data, values in zip(kernel.data, given, strict=True):
                runtime.write(data, values)
            runtime.launch("go")
        outcomes.add((runtime.cycles, runtime.digest()))
    assert len(outcomes) == 1
    for (which, method, operation, _, length), data, before in zip(calls, kernel.data, given, strict=True):
        after, is_root = runtime.read(data), runtime.read(communicators[which].is_root).reshape(shape) == 1
        members = np.broadcast_to(groupings[which].get("where", True), shape) & (length > 0)
        labels = np.broadcast_to(groupings[which].get("groups", 0), shape)
        np.testing.assert_array_equal(after[~members], before[~members])
        for group in ((labels == label) & members for label in np.unique(labels[members])):
            (own,) = before[group & is_root]
            expected = own if method == "broadcast" else NUMPY[operation](before[group], axis=0)
            assert (after[group & is_root if method == "reduce" else group] == expected).all()
    return runtime


def random_calls(seed, communicators, count=9):
    rng = np.random.default_rng(seed)
    methods, lengths = ["reduce", "broadcast", "all_reduce"], [0, 1, 1, 2, 7, 30]
    choices = range(communicators), methods, list(NUMPY), TYPES, lengths
    return [tuple(each[rng.integers(len(each))] for each in choices) for _ in range(count)]


@pytest.mark.parametrize(
    ("width", "height", "pattern", "root", "machine"),
    [
        (1, 1, "chain", None, "wse3"),
        (11, 1, "two-phase", 0, "wse3"),
        (5, 6, "chain", -1, "wse2"),
        (9, 5, "tree", None, "wse3"),
        (6, 9, "two-phase", 8, "wse2"),
    ],
)
def test_any_calls_back_to_back(width, height, pattern, root, machine):
    grouping = {"pattern": pattern, "root": root, "types": TYPES}
    check(Layout(width, height), [grouping], random_calls(width, 1), height, machine=machine)


def test_rows_columns_and_a_rectangle_at_once():
    layout = Layout(6, 5)
    groupings = [{"groups": layout.y}, {"groups": layout.x, "root": 0}, {"where": layout.x > 1}]
    check(layout, [each | {"types": TYPES} for each in groupings], random_calls(1, 3), 1)


@pytest.mark.parametrize("seed", range(20, 23))
def test_whichever_part_wins_the_races(seed):
    methods = ["broadcast", "broadcast", "reduce", "reduce", "broadcast", "all_reduce", "reduce"]
    calls = [(0, method, "sum", f16, 3) for method in methods]
    check(Layout(9, 3), [{}], calls, seed, overrides=lopsided_constants(seed))


def test_six_fit_on_a_pe():
    groupings = [{"pattern": "chain", "types": [f32], "operations": ["sum"]}] * 6
    calls = [(which, "all_reduce", "sum", f32, 2) for which in range(6)]
    check(Layout(4, 3), groupings, calls, 0, ["fast"])


def test_the_root_is_in_the_middle_unless_it_is_given():
    runtime = check(Layout(5, 3), [{}], [], 0, ["fast"])
    assert np.argwhere(runtime.read("communicators[0].is_root").reshape(3, 5)).tolist() == [[1, 2]]


class Once(Kernel):
    def __init__(self, library, call, type=f16):
        self.library, self.call, self.words = library, call, array(type, 400)

    @export
    def go(self, length: i16):
        self.call(self.library, self.words[:length], self.done)

    @task
    def done(self):
        pe.release_host()


def start(library, words, then):
    library.start(words, then)


def start_at_0(library, words, then):
    library.start(words, 0, then)


def all_reduce(library, words, then):
    library.all_reduce(words, then)


@pytest.mark.parametrize(
    ("kind", "options", "call", "wavelets"),
    [
        (Communicator, {"pattern": "chain", "root": 0}, all_reduce, 2),
        (AllReduce, {"pattern": "chain", "type": f16}, start, 2),
        (Reduce, {"pattern": "chain", "type": f16}, start, 1),
        (Broadcast, {}, start, 1),
        (AnyRootBroadcast, {}, start_at_0, 1),
    ],
)
def test_a_wavelet_carries_two_16_bit_elements(kind, options, call, wavelets):
    layout = Layout(2)
    layout.place(Once(kind(layout, **options), call))
    with Runtime(layout, threads=1) as runtime:
        received = []
        for length in (400, 399):
            runtime.launch("go", length)
            received.append(runtime.counters()["received"].sum())
    assert received == [200 * wavelets, 400 * wavelets]


def product(library, words, then):
    library.reduce(words, then, "product")


def maximum(library, words, then):
    library.reduce(words, then, operation="max")


@pytest.mark.parametrize(
    ("options", "call", "message"),
    [
        ({"types": [f32]}, all_reduce, "does not reduce slices of this type"),
        ({}, product, "has no operation product"),
        ({"operations": ["sum"]}, maximum, "has no operation max"),
    ],
)
def test_a_call_that_it_was_not_made_for_is_refused_at_its_line(options, call, message):
    layout = Layout(2)
    layout.place(Once(Communicator(layout, **options), call))
    with pytest.raises(CompileError, match=message) as refused:
        Runtime(layout)
    assert refused.value.source.text.startswith("library.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": f16}, "types cannot be"),
        ({"operations": "max"}, "operations cannot be"),
        ({"types": [str]}, "not a type"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(CompileError, match=message):
        Communicator(Layout(2), **options)


def test_pes_that_disagree_on_the_operation_are_a_fault():
    def disagree(library, words, then):
        if pe.x:
            library.all_reduce(words, then, "max")
        else:
            library.all_reduce(words, then, "min")

    layout = Layout(2)
    layout.place(Once(Communicator(layout), disagree))
    with pytest.raises(Fault, match="differ in a library's calls"):
        Runtime(layout).launch("go", 4)
