"""Copies that take simulated time. The expected cycles are worked out from the rules in docs/timing.md."""

import contextvars
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from random_programs import Case, differences
from two_pes import TwoPes
from wsesim import (
    CycleLimit,
    InputError,
    Kernel,
    Layout,
    MemcpyDataType,
    Runtime,
    array,
    compile_csl,
    data_task,
    export,
    f32,
    input_queue,
    load_machine,
    output_queue,
    pe,
    run,
    u16,
)
from wsesim.host.cache.answers import ANSWERS, Answers

WORDS = 100
STAGES = ("link_word", "channel_in", "channel_out", "out_hop", "row_word", "pe_out", "copy", "transaction")
FREE = {f"host.{name}_cycles": 0 for name in STAGES}
LAUNCH = load_machine()["host.launch_cycles"]


class Stamper(Kernel):
    def __init__(self):
        self.data, self.stamp = array(f32, WORDS), array(u16, 3)

    @export
    def mark(self):
        pe.timestamp(self.stamp)
        pe.release_host()

    @export
    def spin(self):
        for _ in range(10_000):
            self.data[0] += 1.0
        pe.release_host()


def timed(engine="fast", settings=None, **host):
    """4 x 6 PEs, on which only the given stages take time."""
    layout = Layout(4, 6)
    layout.place(Stamper())
    overrides = FREE | {f"host.{name}": value for name, value in host.items()}
    return Runtime(layout, overrides=overrides, engine=engine, timed_copies=True, **settings or {})


def copy(runtime, way, area=(0, 0, 4, 6), **options):
    values = np.zeros(area[2] * area[3] * WORDS, np.float32)
    if way == "in":
        return runtime.memcpy_h2d("data", values, *area, WORDS, **options)
    return runtime.memcpy_d2h(values, "data", *area, WORDS, **options)


def stamps(runtime):
    return runtime.read("stamp").astype(np.int64) @ [1, 1 << 16, 1 << 32]


@pytest.mark.parametrize(
    ("way", "area", "host", "cycles"),
    [
        ("in", (0, 0, 4, 6), {"channel_in_cycles": 3}, 3 * 2400),
        ("in", (0, 0, 4, 6), {"channel_in_cycles": 3, "channels": 4}, 3 * 800),
        ("in", (0, 0, 4, 6), {"channel_in_cycles": 3, "channels": 16}, 3 * 400),
        ("in", (0, 0, 4, 2), {"channel_in_cycles": 3, "channels": 2}, 3 * 800),  # within one band
        ("in", (0, 2, 4, 2), {"channel_in_cycles": 3, "channels": 2}, 3 * 400),
        ("in", (0, 0, 4, 6), {"channel_in_cycles": 1, "channels": 6, "link_word_cycles": 0.5}, 1200),
        ("in", (1, 0, 3, 6), {"row_word_cycles": 7, "channel_in_cycles": 1}, 7 * 300),
        ("in", (0, 0, 1, 1), {"copy_cycles": 555, "channel_in_cycles": 1, "pe_out_cycles": 60}, 555),
        ("out", (0, 0, 4, 6), {"channel_out_cycles": 5, "channel_in_cycles": 9}, 5 * 2400),
        ("out", (0, 0, 1, 1), {"channel_out_cycles": 5, "out_hop_cycles": 2}, (5 + 2 * 3) * 100),
        ("out", (3, 0, 1, 1), {"channel_out_cycles": 5, "out_hop_cycles": 2}, 5 * 100),
        ("out", (0, 0, 4, 6), {"channel_out_cycles": 1, "pe_out_cycles": 60}, 60 * 100),
    ],
)
def test_the_slowest_stage_sets_the_time(way, area, host, cycles):
    copy(runtime := timed(**host), way, area)
    assert (runtime.cycles, runtime.copy_cycles, runtime.kernel_cycles) == (cycles, cycles, 0)


def test_only_the_option_gives_copies_time():
    plain, slow = run(TwoPes()), run(TwoPes(), timed_copies=True)
    assert plain.copy_cycles == 0 and "copies" not in str(plain)
    assert slow.copy_cycles >= 2 * slow.constants["host.transaction_cycles"]
    assert slow.kernel_cycles == plain.cycles and f"{slow.copy_cycles:,} in copies" in str(slow)
    with pytest.raises(InputError, match="true or false"):
        run(TwoPes(), timed_copies=3)


def test_copies_that_do_not_block_share_a_transaction():
    runtime = timed(copy_cycles=100, transaction_cycles=5000)
    *_, last = [copy(runtime, "in", nonblock=True) for _ in range(3)]
    runtime.task_wait(last)
    runtime.task_wait(last)
    assert runtime.cycles == 200 + 5000
    runtime.write("data", 1)
    copy(runtime, "out", nonblock=True)
    runtime.stop()
    runtime.read("data")
    assert runtime.cycles == runtime.copy_cycles == 200 + 2 * 5000 + 100


def test_stamps_see_a_copy_that_no_engine_steps_through_and_no_limit_counts(engine):
    marks = []
    for cycles in (1000, 10**9):
        runtime = timed(engine, settings={"max_cycles": 2000}, copy_cycles=cycles)
        for _ in range(5):
            copy(runtime, "in", nonblock=True)
        runtime.launch("mark")
        marks.append(stamps(runtime))
    assert (marks[1] - marks[0] == 5 * (10**9 - 1000)).all()
    assert (marks[0] - marks[0][5, 0] == 2 * np.add.outer(np.arange(6)[::-1], range(4))).all()
    assert 0 <= marks[0][5, 0] - 5000 - LAUNCH < 20
    with pytest.raises(CycleLimit, match="limit of 2,000 cycles"):
        runtime.launch("spin")


def test_a_launch_follows_the_last_one_across_the_mesh(engine):
    periods = set()
    for skew in (0, 20):
        runtime = timed(engine, skew_x_cycles=skew)
        runtime.launch("mark")
        first = runtime.cycles
        runtime.launch("mark")
        periods.add(runtime.cycles - first)
    assert len(periods) == 1


def test_a_profile_leaves_the_copies_out(engine):
    runtime = timed(engine, settings={"profile": True}, copy_cycles=10**6)
    for _ in range(2):
        runtime.launch("mark")
        copy(runtime, "out")
    profile, counters = runtime.profile(), runtime.counters()
    assert (profile.by_state.sum(axis=(2, 3)) == runtime.cycles - 2 * 10**6).all()
    assert (profile.cycles, profile.copy_cycles) == (runtime.kernel_cycles, 2 * 10**6)
    assert (sum(counters[f"{name}_cycles"] for name in profile.activities) == runtime.cycles).all()


class Echo(Kernel):
    def __init__(self):
        self.inbox, self.outbox = input_queue(2, 4, task=self.echo), output_queue(2, 5)

    @data_task
    def echo(self, x: f32):
        self.outbox[:] = x


@pytest.mark.filterwarnings("ignore:(?s).*the SDK would stall")
def test_streams_in_and_out_overlap_and_end_no_sooner_than_their_channels_allow(engine):
    layout = Layout(1)
    layout.place(Echo())
    layout.stream(4)
    layout.stream(5)
    overrides = FREE | {"host.channel_in_cycles": 300, "host.channel_out_cycles": 400}
    runtime = Runtime(layout, overrides=overrides, engine=engine, timed_copies=True)
    values, back = np.arange(WORDS, dtype=np.float32), np.zeros(WORDS, np.float32)
    runtime.memcpy_h2d(4, values, 0, 0, 1, 1, WORDS, streaming=True, nonblock=True)
    runtime.memcpy_d2h(back, 5, 0, 0, 1, 1, WORDS, streaming=True)
    assert (back.tolist(), runtime.cycles) == (values.tolist(), 400 * WORDS)


@cache
def queue_program():
    return compile_csl(Path(__file__).parent / "queue_program" / "layout.csl")


def queued(**settings):
    """Its transactions are short, since a mesh that never rests has to run through them."""
    overrides = {"clock_mhz": 10, "host.transaction_cycles": 2000, "host.copy_cycles": 3000}
    return Runtime(queue_program(), overrides=overrides, timed_copies=True, **settings)


def host_code(runtime, nonblock=True):
    values, bits = np.arange(16, dtype=np.float32), {"data_type": MemcpyDataType.MEMCPY_32BIT}
    runtime.memcpy_h2d("data", values, 0, 0, 2, 2, 4, nonblock=nonblock, **bits)
    runtime.launch("work", 200, nonblock=True)
    runtime.launch("receive", nonblock=True)
    runtime.memcpy_h2d("data", values[:8], 0, 0, 1, 2, 4, nonblock=True, **bits)  # past the held PEs
    runtime.launch("send")
    early = runtime.read("data").tolist()
    runtime.launch("poll", nonblock=True)
    runtime.memcpy_h2d("data", values, 0, 0, 2, 2, 4, nonblock=True, **bits)  # to a mesh that never rests
    runtime.launch("scale", 2, 0)
    runtime.stop()
    return early, runtime.read("data").ravel().tolist(), runtime.cycles, runtime.copy_cycles, runtime.digest()


def test_the_queue_keeps_its_order_on_both_engines():
    early, late, _, copy_cycles, _ = whole = host_code(queued())
    assert early == [[[0, 1, 2, 3]] * 2, [[4, 5, 6, 7]] * 2] and late == list(range(0, 32, 2))
    assert copy_cycles == 3 * 3000 and host_code(queued(engine="tick")) == whole


def test_every_checkpoint_ends_as_the_run_does(engine, tmp_path):
    path, kept = tmp_path / "run.npz", []

    def keep(_):
        if path.exists():
            kept.append(shutil.copy(path, tmp_path / f"{len(kept)}.npz"))

    whole = host_code(queued(checkpoint=path, checkpoint_every=0, progress=keep))
    assert whole == host_code(queued()) and len(kept) > 8
    for file in kept[:: len(kept) // 6]:
        assert host_code(queued(engine=engine, resume=file)) == whole
    with pytest.raises(InputError, match="departs"):
        host_code(queued(resume=kept[-1]), nonblock=False)


def test_a_cached_run_has_the_same_times():
    first = Answers("", None, {})
    outcomes = []
    for answers in (first, second := Answers("", None, first.used)):
        context = contextvars.copy_context()
        context.run(ANSWERS.set, answers)
        outcomes.append(context.run(lambda: host_code(queued())))
    assert outcomes == [host_code(queued())] * 2 and not second.has_simulated


@pytest.mark.parametrize("seed", range(20))
def test_fast_equals_tick_on_random_programs(seed):
    case = Case(seed)
    case.constants["host.timed_copies"] = True
    assert not differences(case.run("tick"), case.run("fast"))
