"""Pausing a launch, looking at its PEs, and going on to the end of an unbroken run."""

import dataclasses
import random
from functools import partial

import numpy as np
import pytest

from broken_programs import flood, pair, plain, receive, release, send_two
from gmg_vcycle import GmgVcycle
from random_programs import Case, differences
from wsesim import (
    EAST,
    RAMP,
    WEST,
    CycleLimit,
    Deadlock,
    Fault,
    InputError,
    Layout,
    Runtime,
    StateMachine,
    export,
    i32,
    pe,
    run,
    state,
    u32,
    var,
)


class Counter(StateMachine):
    """Each state first notes the time. PEs further south take longer."""

    def __init__(self):
        self.passes, self.began, self.divisor = var(i32), var(u32), var(i32, 1)

    @export
    def main(self):
        self.goto(self.COUNT)

    @state
    def COUNT(self):
        self.began = pe.clock()
        for _ in range(5 * pe.y):
            pass
        self.passes += 1
        return self.COUNT if self.passes < 3 else self.DONE

    @state
    def DONE(self):
        self.began = pe.clock()
        self.passes //= self.divisor
        pe.release_host()


def started(layout=None, **options):
    if layout is None:
        layout = Layout(3, 2)
        layout.place(Counter())
    runtime = Runtime(layout, threads=1, **options)
    runtime.start("main")
    return runtime


def test_a_state_is_met_each_time_that_it_is_entered_and_before_its_code(engine):
    runtime, passes = started(engine=engine), []
    while pes := runtime.run_to_state("COUNT", 2, 1):
        seen = runtime.inspect(2, 1)
        assert (pes, seen.state, seen.cycle) == ([(2, 1)], "COUNT", runtime.cycles)
        passes.append(seen.variables["passes"])
    assert passes == [0, 1, 2]
    assert runtime.inspect(2, 1).state == "DONE"


@pytest.mark.parametrize("jump", [1, 6, 40])
def test_the_pause_is_in_the_very_cycle(engine, jump):
    runtime, entries = started(engine=engine, overrides={"core.jump_cycles": jump}), {}
    while pes := runtime.run_to_state("DONE"):
        entries |= dict.fromkeys(pes, runtime.cycles)
    assert entries == {(x, y): began for (y, x, _), began in np.ndenumerate(runtime.read("began"))}


def test_all_pes_that_enter_in_one_cycle_are_returned(engine):
    runtime = started(engine=engine)
    assert runtime.run_to_state("COUNT", x=1) == [(1, 0), (1, 1)]
    assert runtime.run_to_state("DONE", y=1) == [(0, 1)]


def test_a_write_at_a_pause_takes_effect_and_a_fault_leaves_its_pe_to_look_at(engine):
    runtime = started(engine=engine)
    runtime.run_to_state("DONE", 1, 1)
    runtime.write("divisor", 0, 1, 1, 1, 1)
    with pytest.raises(Fault) as caught:
        runtime.run_to_cycle(10**6)
    seen = runtime.inspect(*caught.value.pe)
    assert (seen.pe, seen.cycle, seen.stack) == ((1, 1), caught.value.cycle, [caught.value.source])
    with pytest.raises(InputError, match="no launch is paused"):
        runtime.run_to_cycle(10**6)


def test_a_cycle_past_the_end_ends_the_launch(engine):
    runtime, unbroken = started(engine=engine), started(engine=engine)
    unbroken.finish()
    assert runtime.run_to_cycle(unbroken.cycles - 1)
    assert runtime.cycles == unbroken.cycles - 1
    assert not runtime.run_to_cycle(10**6)
    assert (runtime.cycles, runtime.digest()) == (unbroken.cycles, unbroken.digest())


def test_stop_finishes_a_paused_launch():
    with started() as runtime:
        runtime.run_to_cycle(250)
    assert runtime.read("passes").min() == 3


@pytest.mark.parametrize("go_on", [lambda r: r.run_to_cycle(10**6), lambda r: r.run_to_state("DONE")])
def test_the_cycle_limit_holds(engine, go_on):
    with pytest.raises(CycleLimit):
        go_on(started(engine=engine, max_cycles=250))


def test_a_deadlock_on_the_way_is_raised_and_can_be_looked_at(engine):
    runtime = started(pair(flood, release), engine=engine)
    runtime.write("data", np.arange(100))
    runtime.run_to_state("WORK", x=1)
    with pytest.raises(Deadlock):
        runtime.run_to_state("WORK")
    west, east = runtime.inspect(0, 0), runtime.inspect(1, 0)
    path = east.inputs[3].wavelets + east.routes[4].wavelets[WEST] + west.outputs[2].wavelets
    assert np.array([wavelet.bits for wavelet in path], np.uint32).view(np.float32).tolist() == [*range(16)]
    assert (west.threads["main"].remaining, west.threads["main"].output) == (100 - 16, 2)
    assert (west.routes[4].rx, west.routes[4].tx, west.holds_host, east.holds_host) == (
        RAMP,
        EAST,
        True,
        False,
    )


def test_a_snapshot_as_text_and_as_a_copy():
    runtime = started(pair(send_two, receive, width=3))
    runtime.write("data", 1, w=1)
    with pytest.raises(Deadlock):
        runtime.finish()
    seen = runtime.inspect(2, 0)
    runtime.write("data", 5, px=2)
    assert plain(seen).splitlines() == [
        "PE (2, 0), cycle N, state WORK: Peer, holding the host",
        "  at LINE: self.data[:3] = self.inbox",
        "  called from LINE: self.body(self)",
        "  state = 0",
        "  data = [1. 1. 0. ... 0. 0. 0.]",
        "  blocked: finish",
        "  main thread: 1 to go in LINE: self.data[:3] = self.inbox",
        "  input queue 3, color 4: empty",
        "  output queue 2, color 5: empty",
        "  color 4: WEST -> RAMP",
        "  color 5: RAMP -> WEST",
    ]
    router = ["PE (1, 0), cycle N: no kernel", "  color 4: WEST -> EAST", "  color 5: EAST -> WEST"]
    assert plain(runtime.inspect(1, 0)).splitlines() == router


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda r: r.run_to_cycle(99), "cannot run to cycle 99\n  fix: give a whole number from 100 up"),
        (lambda r: r.run_to_cycle(1e3), "cannot run to cycle 1000.0"),
        (lambda r: r.run_to_state("DONNE"), "did you mean DONE"),
        (lambda r: r.run_to_state(["DONE"]), "no kernel has a state"),
        (lambda r: r.run_to_state("DONE", y=2), "no PE has y = 2"),
        (lambda r: r.inspect(-1, 0), "no PE has x = -1"),
        (lambda r: r.launch("main"), "another launch is paused"),
        (lambda r: r.start("main"), "another launch is paused"),
    ],
)
def test_a_mistake_is_refused_and_the_launch_stays_paused(mistake, message):
    runtime = started()
    runtime.run_to_cycle(100)
    with pytest.raises(InputError, match=message):
        mistake(runtime)
    assert runtime.run_to_state("DONE") == [(0, 0)]


def test_what_cannot_be_paused_is_refused(tmp_path):
    with pytest.raises(InputError, match="none of these PEs has the state WORK"):
        started(pair(release, release, width=3)).run_to_state("WORK", x=1)
    with pytest.raises(InputError, match="a run with checkpoints cannot be paused"):
        started(checkpoint=tmp_path / "saved")
    with pytest.raises(InputError, match="on_launch cannot be 3"):
        started(on_launch=3)


def check_random_program(seed, large, engines, monkeypatch):
    """Engines agree on what the pauses show, and end as if there had been none."""
    case = Case(seed, large)
    expected, views = case.run("fast", 1), []
    height, width = case.layout.x.shape
    for engine, threads in engines:
        rng, view = random.Random(seed), {}
        plans = [sorted(rng.sample(range(600), 8)) for _ in case.launches]

        def pause(runtime, _, plans=plans, view=view):
            began = runtime.cycles
            for cycle in (began + offset for offset in plans.pop()):
                if not runtime.run_to_cycle(cycle):
                    break
                pes = [(cycle * step % width, cycle * step // 7 % height) for step in range(1, 5)]
                view[began, cycle] = runtime.digest(), [repr(runtime.inspect(*place)) for place in pes]

        monkeypatch.setattr("random_programs.cases.Runtime", partial(Runtime, on_launch=pause))
        assert not differences(expected, case.run(engine, threads))
        views.append(view)
    assert all(views[0][key] == views[1][key] for key in views[0].keys() & views[1].keys())
    assert views[0] or expected["ending"] != "finished" or expected["cycles"] < 600


@pytest.mark.parametrize("seed", range(16))
def test_random_programs(seed, monkeypatch):
    check_random_program(seed, False, [("fast", 1), ("tick", 1)], monkeypatch)


def test_a_large_random_program_on_two_threads(monkeypatch):
    check_random_program(1, True, [("fast", 2), ("fast", 1)], monkeypatch)


def test_a_whole_program_can_be_paused_at_each_launch():
    program = GmgVcycle(size=4, max_iterations=1, pre=1, post=1, bottom=1, reference=False)
    stops = {"fast": [], "tick": []}

    def pause(runtime, name, engine):
        for state_name in runtime.footprint()[0]["states"][:3]:
            if not runtime.run_to_state(state_name, 1, 2):
                break
            stops[engine].append((name, state_name, repr(runtime.inspect(1, 2))))

    expected = dataclasses.replace(run(program), engine="", wall_seconds=0)
    for engine in stops:
        result = run(program, engine=engine, on_launch=partial(pause, engine=engine))
        assert dataclasses.replace(result, engine="", wall_seconds=0) == expected
    assert stops["fast"] == stops["tick"] != []
