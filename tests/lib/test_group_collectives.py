"""Broadcast, scatter, gather and the reductions, against NumPy and closed forms."""

import numpy as np
import pytest

from wsesim import (
    CompileError,
    Fault,
    Kernel,
    Layout,
    Runtime,
    array,
    export,
    f16,
    f32,
    i16,
    i32,
    pe,
    task,
    u32,
    var,
)
from wsesim.lib import AllReduce, AnyRootBroadcast, Broadcast, Gather, Reduce, Scatter

PATTERNS = ["chain", "tree", "two-phase"]
NUMPY = {"sum": np.sum, "max": np.max, "min": np.min}
CALLS = 3


class Caller(Kernel):
    """Calls a collective on one slice after another, with no barrier, and dawdles before each call."""

    def __init__(self, library, words, parts=1, type=i32, calls=CALLS):
        self.library, self.words, self.parts, self.calls = library, words, parts, calls
        self.data, self.whole = array(type, max(1, calls * words)), array(type, max(1, calls * words * parts))
        self.roots, self.delays, self.waste = array(i32, calls), array(i16, calls), array(f32, 300)
        self.call, self.began, self.ended = var(i16), var(u32), var(u32)

    @export
    def go(self):
        self.call = 0
        pe.activate(self.next)

    @task
    def next(self):
        call, n = self.call, self.words
        if call == self.calls:
            self.ended = pe.clock()
            pe.release_host()
            return
        self.call += 1
        self.waste[: self.delays[call]] *= 2.0
        self.began = pe.clock()
        part, whole = self.data[call * n :][:n], self.whole[call * n * self.parts :][: n * self.parts]
        if isinstance(self.library, Scatter):
            self.library.start(part, whole, self.next)
        elif isinstance(self.library, Gather):
            self.library.start(whole, part, self.next)
        elif isinstance(self.library, AnyRootBroadcast):
            self.library.start(part, self.roots[call], self.next)
        else:
            self.library.start(part, self.next)


class Case:
    """A mesh cut into rectangles at random, some of which take no part, each with a random root."""

    def __init__(self, width, height, cuts=0, seed=0, words=5):
        rng = self.rng = np.random.default_rng(seed)
        layout = self.layout = Layout(width, height)
        columns, rows = (np.sort(rng.integers(side, size=cuts)) for side in (width, height))
        self.labels = np.searchsorted(columns, layout.x) - 7 * np.searchsorted(rows, layout.y)
        self.groups = [self.labels == label for label in np.unique(self.labels)]
        self.outside = (
            self.groups.pop(rng.integers(len(self.groups))) if len(self.groups) > 2 else layout.x < 0
        )
        self.roots = np.zeros((height, width, CALLS), int)
        for group in self.groups:
            self.roots[group] = rng.integers(group.sum(), size=CALLS)
        self.words, self.parts = words, max(group.sum() for group in self.groups)

    def run(self, kind, type=i32, settings=None, **options):
        """Keeps `data` and `whole` from before, and returns them from after, as [y, x, call, element]."""
        if kind not in (AllReduce, AnyRootBroadcast):
            options["root"] = self.roots[..., 0]
        if kind not in (Broadcast, AnyRootBroadcast):
            options["type"] = type
        library = kind(self.layout, groups=self.labels, where=~self.outside, **options)
        parts = int(self.parts) if kind in (Scatter, Gather) else 1
        self.layout.place(Caller(library, self.words, parts, type))
        shape = (*self.labels.shape, CALLS)
        self.data = self.rng.integers(-20, 20, (*shape, self.words))
        self.whole = self.rng.integers(-20, 20, (*shape, self.words * parts))
        delays = self.rng.choice([0, 0, 30, 300], shape)
        outcomes = []
        for engine in ("fast", "tick"):
            with Runtime(self.layout, engine=engine, threads=1, **(settings or {})) as runtime:
                for name, values in (
                    ("data", self.data),
                    ("whole", self.whole),
                    ("roots", self.roots),
                    ("delays", delays),
                ):
                    runtime.write(name, values.reshape(*shape[:2], -1))
                runtime.launch("go")
            outcomes.append((runtime.cycles, runtime.digest()))
        assert outcomes[0] == outcomes[1]
        data, whole = (runtime.read(name).reshape(*shape, -1) for name in ("data", "whole"))
        np.testing.assert_array_equal(data[self.outside], self.data[self.outside])
        np.testing.assert_array_equal(whole[self.outside], self.whole[self.outside])
        return data, whole

    def check(self, kind, **options):
        data, whole = self.run(kind, **options)
        for group in self.groups:
            given, roots, used = self.data[group], self.roots[group][0], group.sum() * self.words
            root, expected_whole = roots[0], self.whole[group]
            if kind in (Reduce, AllReduce):
                expected = NUMPY[options.get("operation", "sum")](given, axis=0)
            elif kind is Broadcast:
                expected = given[root]
            elif kind is AnyRootBroadcast:
                expected = given[roots, range(CALLS)]
            elif kind is Scatter:
                expected = expected_whole[root, :, :used].reshape(CALLS, -1, self.words).swapaxes(0, 1)
            else:
                expected = given
                expected_whole[root, :, :used] = given.swapaxes(0, 1).reshape(CALLS, -1)
            got = data[group][root] if kind is Reduce else data[group]
            np.testing.assert_array_equal(got, np.broadcast_to(expected, got.shape))
            np.testing.assert_array_equal(whole[group], expected_whole)


every_collective = pytest.mark.parametrize(
    ("kind", "options"),
    [
        pytest.param(kind, {}, id=kind.__name__)
        for kind in (Broadcast, AnyRootBroadcast, Scatter, Gather, AllReduce)
    ]
    + [pytest.param(Reduce, {"pattern": pattern}, id=pattern) for pattern in PATTERNS],
)


@every_collective
@pytest.mark.parametrize(
    ("width", "height", "cuts", "words"),
    [(1, 1, 0, 2), (21, 1, 0, 1), (1, 13, 0, 30), (10, 11, 0, 2), (13, 12, 2, 5)],
)
def test_calls_back_to_back(kind, options, width, height, cuts, words):
    Case(width, height, cuts, seed=width, words=words).check(kind, **options)


@every_collective
def test_on_a_wse2_with_16_bit_elements(kind, options):
    Case(6, 5, cuts=1, seed=3).check(kind, type=f16, settings={"machine": "wse2"}, **options)


def test_whichever_part_wins_the_races(random_constants):
    seed = sum(value for key, value in random_constants.items() if key.endswith("_cycles"))
    for kind, options in (
        (AnyRootBroadcast, {}),
        (Scatter, {}),
        (Gather, {}),
        (AllReduce, {"pattern": "tree"}),
    ):
        case = Case(9, 4, seed=seed, words=1 + seed % 7)
        case.check(kind, settings={"overrides": random_constants}, **options)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_every_rank_can_be_the_root(pattern):
    case = Case(5 * 5, 3 * 3, words=1)
    case.labels = case.layout.y // 3 * 5 + case.layout.x // 5
    case.groups = [case.labels == label for label in range(15)]
    case.roots[:] = case.labels[..., np.newaxis]
    case.check(Reduce, pattern=pattern)


@pytest.mark.parametrize(("operation", "type"), [("max", f32), ("min", i16)])
def test_other_operations(operation, type):
    Case(5, 4).check(AllReduce, operation=operation, type=type)


def once(layout, library, words, parts=1, delays=0, **settings):
    layout.place(Caller(library, words, parts, f32, calls=1))
    with Runtime(layout, threads=1, **settings) as runtime:
        runtime.write("delays", delays)
        runtime.launch("go")
    return runtime


@every_collective
def test_empty_slices(kind, options):
    layout = Layout(3, 3)
    assert once(layout, kind(layout, **options), 0).read("ended").all()


@pytest.mark.parametrize(
    ("kind", "options", "hops"),
    [
        (Broadcast, {}, 15 * 10),
        (AnyRootBroadcast, {}, 15 * 11),  # each message ends with a control wavelet
        (Scatter, {}, sum(range(16)) * 10 + 15),
        (Gather, {}, sum(range(16)) * 10 + 15),
        (Reduce, {"pattern": "chain"}, 15 * 11),
        (Reduce, {"pattern": "tree"}, 4 * 8 * 11),  # four rounds, each over half the links
        (Reduce, {"pattern": "two-phase"}, (4 * 3 + 3 * 4) * 11),
    ],
)
def test_hops_along_a_row_of_16(kind, options, hops):
    layout = Layout(16)
    counters = once(layout, kind(layout, **options), 10, 16).counters()
    assert counters["hops_east"].sum() + counters["hops_west"].sum() == hops


def reduce_cycles(pattern, pes, words):
    layout = Layout(pes)
    runtime = once(
        layout, Reduce(layout, pattern=pattern), words, machine="wse2", overrides={"host.skew_x_cycles": 0}
    )
    return int(runtime.read("ended")[0, 0, 0]) - int(runtime.read("began")[0, 0, 0])


@pytest.mark.parametrize(("pattern", "vectors"), [("chain", 1), ("two-phase", 2), ("tree", 4)])
def test_a_long_vector_costs_a_cycle_for_each_word_that_the_root_hears(pattern, vectors):
    assert reduce_cycles(pattern, 16, 600) - reduce_cycles(pattern, 16, 500) == 100 * vectors


def test_a_link_of_a_chain_costs_a_hop_and_both_ramps():
    assert reduce_cycles("chain", 30, 8) - reduce_cycles("chain", 20, 8) == 10 * (1 + 3 + 2)


def test_a_root_of_none_is_the_middle_pe():
    layout = Layout(5, 3)
    runtime = once(layout, Reduce(layout, root=None), 1)
    assert np.argwhere(runtime.read("library.tree.is_root")[..., 0]).tolist() == [[1, 2]]


def test_all_reduce_is_a_barrier():
    layout = Layout(4, 3)
    runtime = once(layout, AllReduce(layout), 1, delays=(300 * (layout.x + layout.y == 0))[..., np.newaxis])
    assert runtime.read("ended").min() > runtime.read("began").max() > runtime.read("began").min() + 250


@pytest.mark.parametrize(("pattern", "row", "square"), [("chain", 2, 2), ("two-phase", 4, 4), ("tree", 5, 6)])
def test_colors_for_32_pes_a_side(pattern, row, square):
    for layout, colors in (Layout(32), row), (Layout(32, 32), square):
        layout.place(Caller(Reduce(layout, pattern=pattern), 1, type=f32))
        assert len(Runtime(layout).footprint()[0]["colors"]) == colors


def test_kernels_share_a_library_and_only_the_root_holds_the_whole():
    layout = Layout(4, 2)
    gather = Gather(layout, root=-1, type=i32)
    is_root = (layout.x == 3) & (layout.y == 1)
    layout.place(Caller(gather, 1, parts=8, calls=1), where=is_root)
    layout.place(Caller(gather, 1, calls=1), where=~is_root)
    with Runtime(layout) as runtime:
        runtime.write("data", (10 * layout.y + layout.x)[..., np.newaxis])
        runtime.launch("go")
    assert runtime.read("whole", 3, 1).ravel().tolist() == [0, 1, 2, 3, 10, 11, 12, 13]


@pytest.mark.parametrize("kind", [Scatter, Gather])
def test_a_whole_that_is_too_short_faults(kind):
    layout = Layout(4)
    with pytest.raises(Fault, match="too few for 4 parts of 2"):
        once(layout, kind(layout), 2, parts=3)


@every_collective
def test_a_clash_of_queues_names_the_users_line(kind, options):
    layout = Layout(3)
    caller = Caller(Broadcast(layout), 1)
    caller.second = kind(layout, **options)
    layout.place(caller)
    with pytest.raises(CompileError, match=r"input queue 2 is already library\.inbox") as refused:
        Runtime(layout)
    assert refused.value.source.text == "caller.second = kind(layout, **options)"


def test_a_root_that_is_no_rank_faults():
    case = Case(3, 2)
    case.roots[:] = 6
    with pytest.raises(Fault, match="no PE of rank 6"):
        case.run(AnyRootBroadcast)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [[0, 1, 0]]}, r"group 0, which holds PE \(0, 0\), is no rectangle"),
        ({"where": [[1, 1, 1], [1, 1, 0]]}, "is no rectangle"),
        (
            {"groups": [[5], [8]], "root": [[2], [3]]},
            r"group 8, which holds PE \(0, 1\), has no PE with the rank",
        ),
        ({"root": -7}, "has no PE with the rank"),
        ({"root": [[0], [1]]}, "has several roots"),
        ({"root": (1, 1)}, "root must be a whole number"),
        ({"groups": "rows"}, "groups must be a whole number"),
        ({"pattern": "two_phase"}, "did you mean two-phase"),
        ({"operation": "product"}, "use one of: max, min, sum"),
    ],
)
def test_refusals_name_the_users_line(options, message):
    with pytest.raises(CompileError, match=message) as refused:
        Reduce(Layout(3, 2), **options)
    assert refused.value.source.file == __file__
