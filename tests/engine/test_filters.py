"""Counter and range filters."""

import numpy as np
import pytest

from wsesim import (
    EAST,
    RAMP,
    WEST,
    Command,
    CompileError,
    CounterFilter,
    CycleLimit,
    Deadlock,
    Kernel,
    Layout,
    RangeFilter,
    Runtime,
    SparseFilter,
    array,
    export,
    input_queue,
    output_queue,
    pe,
    u32,
    var,
)


class Listener(Kernel):
    """PE 0 sends all the words, with a control wavelet after `cut` of them. The others take `count`."""

    def __init__(self, words, count, cut):
        self.words, self.got, self.cut = array(u32, len(words), words), array(u32, count), cut
        self.inbox, self.outbox, self.ended = input_queue(2, 1), output_queue(2, 1), var(u32)

    @export
    def main(self):
        if pe.x:
            self.got[:] = self.inbox
        elif self.cut:
            self.outbox[:] = self.words[: self.cut]
            self.outbox[:] = pe.control(Command.NOP)
            self.outbox[:] = self.words[self.cut :]
        else:
            self.outbox[:] = self.words
        self.ended = pe.clock()
        pe.release_host()


def broadcast(filter, words, count, cut=0):
    """To PEs 1 to 4."""
    layout = Layout(5)
    layout.place(Listener(words, count, cut))
    layout.route(1, RAMP, EAST, where=layout.x == 0)
    layout.route(1, WEST, np.where(layout.x < 4, RAMP | EAST, RAMP), where=layout.x > 0, filter=filter)
    return layout


def received(layout, engine, launches=1):
    with Runtime(layout, engine=engine) as runtime:
        for _ in range(launches):
            runtime.launch("main")
    return runtime.read("got")[0, 1:].tolist(), runtime.read("ended").ravel().astype(int)


SHARES = CounterFilter(400, 100, start=-100 * np.arange(-1, 4) % 400)


@pytest.mark.parametrize("launches", [1, 2])
def test_a_counter_filter_scatters_a_broadcast(engine, launches):
    got, _ = received(broadcast(SHARES, np.arange(400), 100), engine, launches)
    assert got == np.arange(400).reshape(4, 100).tolist()


def test_a_filter_costs_no_cycle_and_what_it_holds_back_needs_no_room(engine):
    _, filtered = received(broadcast(SHARES, np.arange(400), 100), engine)
    _, plain = received(broadcast(None, np.arange(400), 400), engine)
    assert (filtered[0], filtered[4]) == (plain[0], plain[4])
    # Each share ends 100 words, their rests and one hop after the one before.
    assert set(np.diff(filtered[1:])) <= {100 + 12 + 2, 100 + 13 + 2}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 3, 6]),
        ({"counts_control": True}, [0, 2, 5]),
        ({"counts_control": True, "counts_data": False, "start": 2}, [2, 3, 4, 5, 6]),
    ],
)
def test_a_counter_counts_the_wavelets_that_it_is_told_to(engine, options, expected):
    got, _ = received(broadcast(CounterFilter(3, 1, **options), np.arange(7), len(expected), cut=2), engine)
    assert got == [expected] * 4


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 1, 5, 6, 7, 8, 9, 10]),
        ({"next_period": 4}, [0, 1, 5, 6, 9, 10]),
        ({"start": 3}, [*range(2, 11)]),
    ],
)
def test_a_sparse_filter_ends_after_its_periods(engine, options, expected):
    got, _ = received(broadcast(SparseFilter(5, 2, **options), np.arange(11), len(expected)), engine)
    assert got == [expected] * 4


def test_a_range_filter_picks_by_the_upper_half(engine):
    words = np.random.default_rng(1).permutation(40) << 16 | 0xFFFF
    first = 10 * np.arange(-1, 4)
    got, _ = received(broadcast(RangeFilter(first, first + 9), words, 10), engine)
    assert got == [words[(words >> 16) // 10 == share].tolist() for share in range(4)]


def test_a_deadlock_points_to_the_filter(engine):
    with pytest.raises(Deadlock, match="through a filter"):
        received(broadcast(SHARES, np.arange(400), 101), engine)


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        (CounterFilter(7, 3), [word for word in range(420) if word % 7 < 3]),
        (SparseFilter(7, 3, next_period=400), [0, 1, 2, 7, 8, 9, *range(407, 420)]),
    ],
)
def test_a_checkpoint_keeps_the_count(engine, tmp_path, filter, expected):
    layout = broadcast(filter, np.arange(420), len(expected))
    with pytest.raises(CycleLimit):
        Runtime(layout, max_cycles=400, checkpoint=tmp_path / "saved", checkpoint_every=0).launch("main")
    resumed = Runtime(layout, engine=engine, resume=tmp_path / "saved")
    resumed.launch("main")
    assert resumed.read("got")[0, 4].tolist() == expected


@pytest.mark.parametrize(
    ("filter", "message"),
    [
        (CounterFilter(0, 0), "period is impossible"),
        (CounterFilter(4, 5), "passes are impossible"),
        (CounterFilter(4, 1, start=np.arange(5)), r"PE \(4, 0\), the filter's start is impossible"),
        (SparseFilter(4, 1, next_period=-1), "next period is impossible"),
        (RangeFilter(3, 2), "range is impossible"),
        (RangeFilter(0, 1 << 16), "range is impossible"),
        (RangeFilter(0.5, 2), "low must be a whole number"),
        ((0, 4), "is not a filter"),
    ],
)
def test_impossible_filters_are_refused(filter, message):
    with pytest.raises(CompileError, match=message):
        Runtime(broadcast(filter, np.arange(4), 4))


def test_a_router_has_only_so_many_filters():
    layout = broadcast(SHARES, np.arange(400), 100)
    for color in range(2, 6):
        layout.route(color, filter=RangeFilter(0, 9))
    Runtime(layout, "wse3")
    with pytest.raises(CompileError, match="over 4 colors have filters"):
        Runtime(layout, "wse2")
