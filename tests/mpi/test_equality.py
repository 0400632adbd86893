"""Whatever the host can see of a run on several processes is as on one."""

import os
from unittest import mock

import numpy as np
import pytest

from gmg_vcycle import GmgVcycle
from host_code import IN, OUT, Negate, streamed
from random_programs import Case, differences
from random_programs.machines import random_links
from two_pes import TwoPes
from wsesim import (
    NORTH,
    RAMP,
    SOUTH,
    CycleLimit,
    Deadlock,
    InputError,
    Layout,
    Runtime,
    StateMachine,
    array,
    export,
    i32,
    input_queue,
    output_queue,
    pe,
    run,
    state,
    sweep,
    var,
)

FIRST_SEED, SEEDS = map(int, os.environ.get("MPI_SEEDS", "0 12").split())  # set it for a wider sample
SMALL_SOLVE = GmgVcycle(size=4, pre=1, post=1, bottom=1, max_iterations=1)


class Rain(StateMachine):
    """Each PE adds its row's number to what comes from the north, and passes that on."""

    def __init__(self, layout):
        self.x, self.last, self.rounds = array(i32, 40, np.arange(40)), layout.height - 1, var(i32)
        self.expected = var(i32, 40)
        layout.route(layout.y % 2, RAMP, SOUTH, where=layout.y < self.last)
        layout.route(1 - layout.y % 2, NORTH, RAMP, where=layout.y > 0)
        self.outbox, self.inbox = output_queue(2, layout.y % 2), input_queue(2, 1 - layout.y % 2)

    @export
    def main(self, rounds: i32):
        self.rounds = rounds
        self.goto(self.RECEIVE)

    @state
    def RECEIVE(self):
        if pe.y > 0:
            self.x[: self.expected] = self.inbox
        return self.SEND

    @state
    def SEND(self):
        if self.rounds > 0:  # or else it goes on for ever
            self.x[0] += pe.y
            self.rounds -= 1
        elif pe.y == 0:
            self.x[0] = 0
        if pe.y < self.last:
            self.outbox[:] = self.x
        if self.rounds != 0:
            return self.RECEIVE
        pe.release_host()


def rain(engine, **settings):
    layout = Layout(3, 5)
    layout.place(Rain(layout))
    return Runtime(layout, engine=engine, **settings)


def failure(kind, action):
    with pytest.raises(kind) as caught:
        action()
    return str(caught.value)


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEEDS))
def test_random_programs(seed, on_processes):
    """With their profiles, streams, prints, warnings and failures."""
    on_processes(2 + seed % 5 % 2)
    case = Case(seed)
    if seed % 4:
        assert not differences(case.run("tick"), case.run("mpi"))
    else:
        with random_links(seed):
            assert not differences(case.run("tick"), case.run("mpi"))


def test_a_large_random_program_on_threads_too(on_processes):
    on_processes(2)
    case = Case(2, large=True)
    assert case.layout.height >= 128, "too few rows for two threads in each process"
    assert not differences(case.run("fast"), case.run("mpi", threads=2))


@pytest.mark.parametrize("count", [2, 3])
def test_glow_with_its_profile(count, on_processes):
    on_processes(count)
    one, several = (run(SMALL_SOLVE, engine=engine, profile=True) for engine in ("fast", "mpi"))
    assert several.engine == "mpi"
    assert (several.digest, several.counters, several.program) == (one.digest, one.counters, one.program)
    # Each wavelet that crosses is one record of 32 bytes, and so is its credit. Each message has one more.
    assert len(several.messages) == 2 * (count - 1) and not one.messages
    north, south = several.profile.hops[..., 2:].sum(axis=(1, 2)).T
    row = 4 // count  # the second strip's first
    for sent in several.messages[:2]:
        assert sent["bytes"] == 32 * (sent["count"] + south[row - 1] + north[row])
    assert several._profile_summary() == one._profile_summary()


def test_copies_reach_their_rows(on_processes):
    on_processes(3)
    values = np.random.default_rng(0).integers(1000, size=(3, 2, 40))
    with rain("mpi") as runtime:
        runtime.write("x", values, px=1, py=1, h=3)
        expected = np.tile(np.arange(40), (5, 3, 1))
        expected[1:4, 1:] = values
        assert np.array_equal(runtime.read("x"), expected)
        runtime.launch("main", 1)
        assert runtime.read("x")[:, 0, 0].tolist() == [0, 1, 3, 6, 10]


def test_a_deadlock_across_a_border_has_the_same_report(on_processes):
    def report(engine):
        runtime = rain(engine)
        runtime.write("expected", 0, py=3, h=1)
        return failure(Deadlock, lambda: runtime.launch("main", 1))

    on_processes(3)
    assert report("mpi") == report("fast")
    assert "PE (0, 3) never read what was sent to it" in report("fast")


def test_a_livelock_is_found_in_the_same_cycle(on_processes, monkeypatch):
    on_processes(2)
    monkeypatch.setattr("wsesim.host.simulation.livelocks.FIRST_LOOK", 2048)
    one, several = (failure(CycleLimit, lambda e=e: rain(e).launch("main", -1)) for e in ("fast", "mpi"))
    assert several == one and "can never end" in one


def test_a_paused_launch_can_be_inspected(on_processes):
    def seen(engine):
        runtime = rain(engine)
        runtime.start("main", 2)
        hits = runtime.run_to_state("SEND", y=3)
        return hits, runtime.cycles, [str(runtime.inspect(1, y)) for y in range(5)]

    on_processes(3)
    assert seen("mpi") == seen("fast")


def test_a_checkpoint_goes_on_with_another_number_of_processes(on_processes, tmp_path):
    with rain("tick") as whole:
        whole.launch("main", 12)
    path, engines = tmp_path / "rain.npz", [("mpi", 3), ("mpi", 2), ("fast", 2), ("mpi", 3)]
    for number, (engine, count) in enumerate(engines):
        on_processes(count)

        def progress(cycle, mark=300 + 200 * number):
            if cycle > mark:
                raise KeyboardInterrupt

        files = {"checkpoint": path, "resume": path if number else None, "checkpoint_every": 0}
        with pytest.raises(KeyboardInterrupt), rain(engine, progress=progress, **files) as runtime:
            runtime.launch("main", 12)
    with np.load(path) as arrays:
        assert 300 < arrays["cycle"] < whole.cycles and arrays["buffers.0.south.count"].any()
    on_processes(2)
    with rain("mpi", resume=path) as last:
        last.launch("main", 12)
    assert (last.cycles, last.digest()) == (whole.cycles, whole.digest())
    assert not differences(whole.counters(), last.counters())


def test_a_checkpoint_holds_the_streams_of_all_strips(on_processes, tmp_path):
    def host(**settings):
        x, y = np.arange(600.0), np.zeros(600)
        with streamed(Negate(200, is_buffered=True), 1, 3, **settings) as runtime:
            runtime.launch("main")
            runtime.memcpy_h2d(IN, x, 0, 0, 1, 3, 200, streaming=True)
            runtime.memcpy_d2h(y, OUT, 0, 0, 1, 3, 200, streaming=True)
        assert np.array_equal(y, -x)
        return runtime.cycles, runtime.digest()

    def progress(cycle):
        if cycle > whole[0] - 100:
            raise KeyboardInterrupt

    whole, path = host(), tmp_path / "run.npz"
    on_processes(3)
    with pytest.raises(KeyboardInterrupt), mock.patch("wsesim.host.simulation.base._PAUSE_SECONDS", 0):
        host(engine="mpi", checkpoint=path, checkpoint_every=0, progress=progress)
    with np.load(path) as arrays:
        assert 0 < arrays["streams.done"][1].min() < 200
    on_processes(2)
    assert host(engine="mpi", resume=path) == host(resume=path) == whole


def test_a_mesh_with_fewer_rows_than_processes_leaves_some_idle(on_processes):
    on_processes(3)
    assert run(TwoPes(), engine="mpi").digest == run(TwoPes()).digest


def test_what_needs_one_process_is_refused(on_processes):
    on_processes(2)
    assert "whole mesh in one process" in failure(InputError, lambda: rain("mpi", critical_path=True))
    assert "spread the points" in failure(InputError, lambda: sweep("two_pes", {"n": [4]}, engine="mpi"))
