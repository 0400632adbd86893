"""Control wavelets, switches, teardown, and routes that the code rewrites."""

import numpy as np
import pytest

from engine.parts import Hear, Say, Script, along, heard, node, placed, value, vector
from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Command,
    Kernel,
    Pop,
    ProgramWarning,
    Switch,
    array,
    control_task,
    output_queue,
    pe,
    routine,
    teardown_task,
    u16,
    u32,
    var,
)

NOP = Command.NOP
ADVANCE, RESET, TEARDOWN = (
    (command, NOP, NOP) for command in (Command.ADVANCE, Command.RESET, Command.TEARDOWN)
)
ARMS = ((2, 1), (1, 2), (0, 1), (1, 0))  # of a cross: east, south, west, north


def cross(centre):
    """A kernel with a listener on each side. Only its own router still needs a route."""
    north, west, east, south = (node(hear=Hear()) for _ in range(4))
    layout = placed([None, north, None], [west, centre, east], [None, south, None])
    rx = np.array([[0, SOUTH, 0], [EAST, 0, WEST], [0, NORTH, 0]])
    layout.route(0, rx, RAMP, where=rx != 0)
    return layout, (layout.x == 1) & (layout.y == 1)


@pytest.mark.parametrize(
    ("items", "options", "expected"),
    [
        ([1, ADVANCE, 2, 3, ADVANCE, ADVANCE, 4], {}, [[1], [2, 3], [], [4]]),
        ([1, *[ADVANCE] * 5, 2], {}, [[1], [], [], [2]]),
        ([1, *[ADVANCE] * 5, 2], {"ring": True}, [[1], [2], [], []]),
        ([ADVANCE, ADVANCE, 1, RESET, 2], {}, [[2], [], [1], []]),
        ([1, ADVANCE, 2, RESET, 3], {"start": 2}, [[3], [], [1], [2]]),
        ([1, (NOP, Command.ADVANCE, NOP), 2], {}, [[1, 2], [], [], []]),
    ],
    ids=["advance", "stop at the last", "ring", "reset", "start", "only the first command"],
)
def test_commands_turn_a_switch(simulate, items, options, expected):
    layout, centre = cross(node(say=Say(items)))
    switches = [Switch(tx=side) for side in (SOUTH, WEST, NORTH)]
    layout.route(0, RAMP, EAST, where=centre, switches=switches, **options)
    runtime = simulate(layout)
    assert [heard(runtime, *arm) for arm in ARMS] == expected


def test_a_control_wavelet_leaves_by_the_old_position(simulate):
    layout, centre = cross(node(say=Say([ADVANCE])))
    layout.route(0, RAMP, EAST, where=centre, switches=[Switch(tx=SOUTH)])
    counters = simulate(layout).counters()
    assert (counters["hops_east"][1, 1], counters["hops_south"][1, 1]) == (1, 0)


def test_a_switch_accepts_only_its_selected_input(simulate):
    far, near = node(say=Say([3, 4])), node(say=Say([1, 2, ADVANCE], delay=200))
    layout = placed([far, near, node(hear=Hear())])
    layout.route(0, [RAMP, RAMP, WEST], [EAST, EAST, RAMP], switches=[Switch(rx=[0, WEST, 0])])
    assert heard(simulate(layout), 2) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("pop", "commands", "advanced"),
    [
        (Pop.NEVER, "ANN", [1, 2, 3]),
        (Pop.NEVER, "NAA", []),
        (Pop.ALWAYS, "ANA", [1, 3]),
        (Pop.ALWAYS, "RAN", [2]),
        (Pop.ON_ADVANCE, "AAN", [1, 2]),
        (Pop.ON_ADVANCE, "ANA", [1]),
        (Pop.ON_ADVANCE_OR_NOP, "NAA", [2, 3]),
        (Pop.ON_ADVANCE_OR_NOP, "RAA", []),
    ],
)
def test_pop_modes_decide_which_routers_see_which_command(simulate, pop, commands, advanced):
    """A router that has advanced also hands the next word to its own core."""
    wavelet = tuple({"A": Command.ADVANCE, "N": NOP, "R": Command.RESET}[letter] for letter in commands)
    layout = placed([node(say=Say([wavelet, 7])), *(node(hear=Hear()) for _ in range(4))])
    layout.route(
        0,
        [RAMP, WEST, WEST, WEST, WEST],
        [EAST, EAST, EAST, EAST, RAMP],
        switches=[Switch(tx=[0, *[EAST | RAMP] * 3, 0])],
        pop=[Pop.NEVER, pop, pop, pop, Pop.NEVER],
    )
    runtime = simulate(layout)
    assert [x for x in (1, 2, 3, 4) if heard(runtime, x) == [7]] == [*advanced, 4]


class Marked(Hear):
    @control_task(id=3)
    def three(self, data: u16):
        self.words[self.count] = 3000 + data
        self.count += 1

    @control_task(id=40)
    def forty(self):
        self.words[self.count] = 40
        self.count += 1


def test_control_tasks_run_in_their_place_among_the_data(simulate):
    def send(self):
        self.queue[:] = 1
        self.queue[:] = pe.control(task=3, data=21)
        self.queue[:] = pe.control(Command.ADVANCE)
        self.queue[:] = 2
        self.queue[:] = pe.control(task=40)

    runtime = simulate(along(placed([Script(send, queue=output_queue(0, 0)), node(hear=Marked())]), 0, 0, 1))
    runtime.stop()
    assert heard(runtime, 1) == [1, 3021, 2, 40]


class Divert(Kernel):
    """After a teardown, keeps color 0 for its own core."""

    def __init__(self):
        self.calls, self.pause = var(u32), routine("pause", 300)

    def begin(self):
        pass

    @teardown_task(color=0)
    def handle(self):
        self.calls += 1
        pe.spend(self.pause)
        pe.set_route(0, WEST, RAMP)
        pe.release_color(0)


def test_teardown_holds_the_color_until_its_handler_has_rerouted_it(simulate):
    row = [node(say=Say([1, 2, (NOP, Command.TEARDOWN, NOP), 3, 4])), node(hear=Hear(), divert=Divert())]
    layout = placed([*row, node(hear=Hear())])
    layout.route(0, [RAMP, WEST, WEST], [EAST, EAST, RAMP], pop=[Pop.ALWAYS, Pop.NEVER, Pop.NEVER])
    runtime = simulate(layout)
    runtime.stop()
    assert (heard(runtime, 1), heard(runtime, 2)) == ([3, 4], [1, 2])
    assert value(runtime, "divert.calls", 1) == 1


def test_without_a_handler_a_color_stays_torn_down(simulate):
    runtime = simulate(along(placed([node(say=Say([1, TEARDOWN, 2])), node(hear=Hear())]), 0, 0, 1))
    assert heard(runtime, 1) == [1]
    with pytest.warns(ProgramWarning, match=r"color 0 wait at PE \(0, 0\), where the color is in teardown"):
        runtime.stop()


def test_a_color_that_starts_in_teardown_flows_from_its_release(simulate):
    def release(self):
        pe.spend(self.pause)
        pe.release_color(0)

    def run(pause):
        layout = placed(
            [node(say=Say([1, 2])), Script(release, pause=routine("pause", pause)), node(hear=Hear())]
        )
        layout.route(0, [RAMP, WEST, WEST], [EAST, EAST, RAMP], teardown=layout.x == 1)
        return simulate(layout)

    early, late = run(200), run(450)
    assert (heard(late, 2), late.cycles - early.cycles) == ([1, 2], 250)


def test_code_rewrites_routes_and_switches(simulate):
    def send(self):
        self.queue[:] = 1
        pe.spend(self.drain)
        pe.set_route(0, RAMP, WEST | NORTH)
        pe.set_switch(0, 1, tx=SOUTH)
        pe.set_switch_mode(0, ring=True)
        for word in range(2, 5):
            self.queue[:] = word
            self.queue[:] = pe.control(Command.ADVANCE)

    layout, centre = cross(Script(send, queue=output_queue(0, 0), drain=routine("drain", 50)))
    layout.route(0, RAMP, EAST, where=centre, switches=[Switch(tx=EAST)] * 3)
    runtime = simulate(layout)
    assert [heard(runtime, *arm) for arm in ARMS] == [[1], [3], [2, 4], [2, 4]]


def test_a_queue_can_be_tied_to_another_color(simulate):
    def send(self):
        self.queue[:] = 1
        pe.spend(self.drain)
        pe.tie(self.queue, 1)
        self.queue[:] = 2

    def receive(self):
        self.words[:1] = self.hear.queue
        pe.tie(self.hear.queue, 1)
        self.words[1:] = self.hear.queue

    sender = Script(send, queue=output_queue(0, 0), drain=routine("drain", 100))
    layout = placed([sender, None, Script(receive, hear=Hear(), words=array(u32, 2))])
    runtime = simulate(along(along(layout, 0, 0, 2), 1, 0, 2))
    assert vector(runtime, "words", 2) == [1, 2]
