"""Copies, barriers and their schedules."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ipu.parts import One, launched
from wsesim import CycleLimit, Fault, f16, f32, i32, load_machine, u32
from wsesim.ipu import (
    ComputeSet,
    Copy,
    Execute,
    Graph,
    If,
    Repeat,
    Timestamp,
    While,
    inputs,
    outputs,
    parameter,
    updates,
)
from wsesim.ipu.exchange import collision, compile_exchange
from wsesim.ipu.topology import Topology
from wsesim.ipu.transfers import TRANSFER

SYNC, LATENCY, GAP = 150, 59, 1
SMALL_POD = {"chip.tiles": 3, "system.ipus": 12, "system.rack_ipus": 4, "system.machine_ipus": 2}


def copied(senders, receivers, words, machine="bow", rows=None, overrides=None):
    graph = Graph(machine, overrides)
    source = graph.tensor("source", u32, (len(senders), words), senders, initial=np.arange(words))
    destination = graph.tensor("destination", u32, (len(receivers), words), receivers)
    runtime = launched(graph, Copy(source if rows is None else source[rows], destination))
    assert (runtime.read(destination) == np.arange(words)).all()
    return runtime


def test_a_word_a_cycle_follows_the_barrier_and_the_latency():
    assert copied([0], [1], 500).cycles == SYNC + LATENCY + 500 + GAP
    assert copied([0], [1471], 500).cycles == SYNC + LATENCY + 22 * 2 + 15 * 4 + 500 + GAP


def test_a_tile_sends_and_receives_at_once():
    assert copied([0, 1], [1, 0], 500).cycles == copied([0], [1], 500).cycles


def test_messages_take_turns_at_a_port():
    alone = copied([0], [1], 500).cycles
    assert (
        copied([0, 2, 3], [1, 1, 1], 500).cycles == copied([0, 0, 0], [1, 2, 3], 500).cycles == alone + 1002
    )


def test_a_multicast_is_sent_once():
    runtime = copied([0], [1, 2, 3], 500, rows=[0, 0, 0])
    assert runtime.cycles == copied([0], [1], 500).cycles
    assert runtime.memory()["exchange code"][:5].tolist() == [8 + 12, 8 + 8, 8 + 8, 8 + 8, 0]


def test_a_copy_within_a_tile_is_work_and_needs_no_barrier():
    short, long = (copied([5], [5], words) for words in (100, 300))
    assert long.cycles - short.cycles == 200
    assert long.profile().shares == {"compute": 1, "sync": 0, "exchange": 0}


def test_all_to_all_comes_near_the_busiest_port():
    graph, tiles = Graph(), np.arange(0, 1280, 20)
    source, destination = (graph.tensor(name, f32, (64 * 64, 100), np.repeat(tiles, 64)) for name in "ab")
    runtime = launched(graph, Copy(source[np.arange(64 * 64).reshape(64, 64).T], destination))
    exchange = next(step for step in runtime.profile().steps if step.activity == "exchange")
    assert 63 * 100 < exchange.cycles < 1.35 * 63 * 100


@pytest.mark.parametrize(
    "machine, ipu, hops, gateways",
    [("bow-2000", 1, 1, 0), ("bow-2000", 3, 2, 0), ("bow-pod16", 15, 8, 0), ("bow-pod64", 62, 1, 0)],
)
def test_links_add_their_latency(machine, ipu, hops, gateways):
    diameter = {"bow-2000": 2, "bow-pod16": 8, "bow-pod64": 17}[machine]
    nanoseconds = 520 + 160 * (hops - 1) + 15 * diameter
    assert copied([0], [1472 * ipu], 10, machine).cycles == pytest.approx(
        600 + 1.85 * nanoseconds + 11, abs=2
    )


@pytest.mark.parametrize(
    "machine, ipu, gigabytes", [("bow-2000", 1, 96), ("bow-2000", 2, 32), ("bow-pod256", 64, 12.5)]
)
def test_tiles_share_a_links_rate(machine, ipu, gigabytes):
    short, long = (copied(np.arange(64), 1472 * ipu + np.arange(64), n, machine).cycles for n in (2000, 6000))
    assert 64 * 4 * 4000 * 1.85 / (long - short) == pytest.approx(gigabytes, rel=0.2)
    assert 64 * 4 * 4000 * 1.85 / (long - short) <= gigabytes


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([f16, f32]))
def test_any_copy_between_any_mappings_is_numpys(seed, type):
    rng, graph = np.random.default_rng(seed), Graph("bow-pod64", SMALL_POD)
    values = rng.standard_normal(300).astype(type.dtype)
    source = graph.tensor("source", type, 300, np.repeat(rng.integers(36, size=30), 10), initial=values)
    destination = graph.tensor("destination", type, (100, 4), rng.integers(36, size=100))
    starts, rows = rng.choice(rng.integers(280, size=9), 20), rng.permutation(100)[:60]
    runtime = launched(graph, Copy(source.pieces(starts, 12), destination[rows]))
    expected = np.zeros((100, 4))
    expected[rows] = values[starts[:, np.newaxis] + np.arange(12)].reshape(60, 4)
    assert np.array_equal(runtime.read(destination), expected)


def random_schedule(seed):
    rng = np.random.default_rng(seed)
    machine = load_machine("bow-pod64", SMALL_POD)
    transfers = np.zeros(200, TRANSFER)
    transfers["sender"] = rng.integers(36, size=200)
    transfers["receiver"] = (transfers["sender"] + rng.integers(1, 36, 200)) % 36
    transfers["source"], transfers["bytes"] = 1000 * transfers["sender"], rng.choice([4, 40, 400], 200)
    return compile_exchange(transfers, machine, Topology(machine))


def is_ever_shared(schedule):
    taken = [
        (resource, cycle)
        for resource, start, cycles in zip(
            schedule.claims["resource"], schedule.starts, schedule.claims["cycles"], strict=True
        )
        for cycle in range(start, start + cycles)
    ]
    return len(set(taken)) < len(taken)


@pytest.mark.parametrize("seed", range(5))
def test_the_checker_agrees_with_a_count_of_every_cycle(seed):
    schedule, rng, verdicts = random_schedule(seed), np.random.default_rng(seed), set()
    assert not is_ever_shared(schedule)
    for message in [*rng.integers(len(schedule.sends), size=6), schedule.sends.argmax()]:
        sends = schedule.sends.copy()
        sends[message] += 30
        verdicts.add(is_shared := is_ever_shared(moved := replace(schedule, sends=sends)))
        assert (collision(moved) is not None) == is_shared
    assert verdicts == {True, False}


def test_the_checker_says_where():
    schedule = random_schedule(0)
    assert "at the sending port of tile 0 in cycle 0" in collision(
        replace(schedule, sends=0 * schedule.sends)
    )
    assert "before the barrier" in collision(replace(schedule, sends=schedule.sends - 1))


def work(self):
    for _ in range(self.passes):
        pass


def busy(tiles, passes):
    return Execute(ComputeSet("work").add(One(work, passes=parameter(i32)), tiles, passes=passes))


def test_tiles_run_on_their_own_until_an_exchange():
    def cycles(between):
        graph = Graph()
        x = graph.tensor("x", f32, (2, 1), [7, 8])
        return launched(graph, [busy([0, 1], [1000, 0]), *between(x), busy([0, 1], [0, 1000])]).cycles

    assert 12_000 < cycles(lambda x: []) < 13_000
    assert 24_000 < cycles(lambda x: [Copy(x[0], x[1])]) < 25_000


@pytest.mark.parametrize("tiles, waits", [([1472, 1473], False), ([1472, 3000], True)])
def test_only_an_exchange_across_ipus_stops_them_all(tiles, waits):
    graph = Graph("bow-2000")
    x, stamps = graph.tensor("x", f32, (2, 1), tiles), graph.tensor("stamps", u32, 1, 1472)
    runtime = launched(graph, [busy(0, 1000), Copy(x[0], x[1]), Timestamp(stamps)])
    assert (runtime.read(stamps)[0] > 12_000) == waits


def test_fields_on_other_tiles_are_fetched_and_returned():
    def total(self):
        self.out[:] = 0
        for value in self.values:
            self.out += value
        self.calls[0] += 1

    graph, values = Graph(), np.arange(12).reshape(6, 2)
    x, out = graph.tensor("x", i32, (6, 2), initial=values), graph.tensor("out", i32, (3, 2), [9, 1, 9])
    calls = graph.tensor("calls", i32, 3, 20, initial=5)
    vertex = One(total, values=inputs(i32), out=outputs(i32), calls=updates(i32))
    fields = {"values": x[[5, 0, 0, 2, 3]].grouped([3, 0, 2]), "out": out[:], "calls": calls[:]}
    runtime = launched(graph, Execute(ComputeSet("total").add(vertex, [1, 1, 2], **fields)))
    assert runtime.read(out)[:, 0].tolist() == [values[[5, 0, 0]].sum(), 0, values[2:4].sum()]
    assert runtime.read(calls).tolist() == [6, 6, 6]
    assert [step.name for step in runtime.profile().steps if step.activity == "sync"] == [
        "total: fetch",
        "total: return",
    ]


def change(self):
    self.x[0] += self.amount


def adding(tensor, amount):
    return Execute(ComputeSet("add").add(One(change, x=updates(i32), amount=amount), x=tensor))


def test_loops_and_branches_follow_a_tensor():
    graph = Graph()
    left, tally = graph.tensor("left", i32, 1, 3, initial=4), graph.tensor("tally", i32, 1, 700)
    body = [adding(left, -1), Repeat(3, If(left, adding(tally, 1), adding(tally, 100)))]
    runtime = launched(graph, While(left, body))
    assert runtime.read(tally)[0] == 3 * 3 + 3 * 100
    assert sum(step.runs for step in runtime.profile().steps if step.activity == "sync") == 5 + 4 * 3


def test_a_loop_that_never_ends_meets_the_limit():
    graph = Graph()
    with pytest.raises(CycleLimit, match="in the step 'test forever'"):
        launched(graph, While(graph.tensor("forever", i32, 1, 0, initial=1), []), max_cycles=10_000)


def remote_rows(row):
    graph = Graph()
    buffer, near = graph.remote_buffer("buffer", f32, (4, 1000)), graph.tensor("near", f32, (10, 100))
    index = graph.tensor("index", i32, 1, 0, initial=row)
    graph.export("fill", Copy(graph.tensor("ramp", f32, 4000, 9, initial=np.arange(4000)), buffer))
    return graph, [Copy(buffer[0], near, row=index), adding(index, 1), Copy(near, buffer[0], row=index)]


def test_a_remote_buffers_row_is_chosen_at_run_time():
    runtime = launched(*remote_rows(1))
    runtime.launch("fill")
    runtime.launch("main")
    assert runtime.read("buffer")[:, 5].tolist() == [5, 1005, 2005, 2005]
    with pytest.raises(Fault, match="row 4 takes this copy outside 'buffer'"):
        runtime.launch("main")


def test_a_remote_copy_has_its_latency_and_rate():
    graph, (fetch, *_) = remote_rows(0)
    assert launched(graph, fetch).cycles == pytest.approx(SYNC + 1.85 * (8800 + 4000 / 4), abs=15)


@pytest.mark.parametrize("reserved", [0, 8])
def test_only_io_tiles_overlap_a_remote_copy_with_work(reserved):
    graph = Graph()
    graph.reserve_io_tiles(reserved)
    fetch = Copy(graph.remote_buffer("buffer", f32, 100), graph.tensor("landing", f32, 100, 1471))
    runtime = launched(graph, [fetch, busy(0, 2000)])
    assert runtime.cycles == pytest.approx(24_000 + (0 if reserved else 8800 * 1.85), abs=700)
