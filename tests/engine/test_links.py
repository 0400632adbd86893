"""Links that have a delay and a rate of their own, against closed forms."""

import tracemalloc

import numpy as np
import pytest

from engine.parts import UNPACED, Receive, Send, along, node, placed, value, vector, words_of
from random_programs.machines import changed_links
from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    CycleLimit,
    InputError,
    Kernel,
    Runtime,
    export,
    input_queue,
    load_machine,
    pe,
    u32,
    var,
)
from wsesim.engine.wafer import Cut, state_bytes
from wsesim.machine.links import LinkMap

# The parts release the host at once, and the links here are slower than a copy.
pytestmark = pytest.mark.filterwarnings("ignore:.*(host runtime reserves|would race)")

HOPS = 3
SIDES = (WEST, EAST, NORTH, SOUTH)


def link(x, y=0, side=EAST, **timing):
    """While this lasts, the link that leaves (x, y) by a side has another timing."""

    def change(sides):
        for field, number in timing.items():
            sides[SIDES.index(side)][field][y, x] = number

    return changed_links(change)


def stream(count, delay=0):
    row = [node(out=Send(0, count)), *[None] * (HOPS - 1), node(inp=Receive(0, count, delay))]
    return along(placed(row), 0, 0, HOPS)


def arrival(runtime):
    return value(runtime, "inp.end", HOPS)


@pytest.mark.parametrize("count", [1, 9000])
@pytest.mark.parametrize("timing", [{"delay": 1}, {"delay": 3000}, {"delay": 3000, "credit": 4000}])
def test_a_links_delay_adds_latency_and_keeps_the_rate(simulate, count, timing):
    constants = {"router.hop_cycles": 2}
    usual = simulate(stream(count), constants)
    with link(1, **timing):
        runtime = simulate(stream(count), constants)
    assert arrival(runtime) - arrival(usual) == timing["delay"] - 2
    assert vector(runtime, "inp.words", HOPS) == words_of(0, count).tolist()


@pytest.mark.parametrize("delay", [2, 3000])
@pytest.mark.parametrize(("burst", "rest"), [(1, 9), (3, 2), (40, 100)])
def test_the_slowest_link_sets_a_streams_rate(simulate, delay, burst, rest):
    with link(1, delay=delay, burst_words=burst, rest_cycles=rest):
        short, long = (arrival(simulate(stream(count), UNPACED)) for count in (120, 120 + 240))
    assert long - short == 240 // burst * (burst + rest)


@pytest.mark.parametrize("side", SIDES)
def test_a_link_is_slow_in_its_own_direction_only(simulate, side):
    def ends():
        """A word goes each way between two neighbours."""
        pair = [node(out=Send(color, 1), inp=Receive(1 - color, 1)) for color in (0, 1)]
        layout = placed(pair) if side in (WEST, EAST) else placed(pair[:1], pair[1:])
        back, forth = (WEST, EAST) if side in (WEST, EAST) else (NORTH, SOUTH)
        is_first = layout.x + layout.y == 0
        layout.route(0, np.where(is_first, RAMP, back), np.where(is_first, forth, RAMP))
        layout.route(1, np.where(is_first, forth, RAMP), np.where(is_first, RAMP, back))
        return simulate(layout, {"router.hop_cycles": 100}).read("inp.end").ravel().astype(int)

    usual = ends()
    with link(int(side == WEST), int(side == NORTH), side, delay=600):
        assert (ends() - usual).tolist() == ([500, 0] if side in (WEST, NORTH) else [0, 500])


def test_room_travels_back_at_the_speed_of_each_links_credit(simulate):
    def sender_ends(**timing):
        """The round trip stays the same, and so the link holds as much."""
        with link(1, **timing):
            return value(simulate(stream(3000, delay=9000), UNPACED), "out.end")

    assert sender_ends(delay=100, credit=900) - sender_ends(delay=800, credit=200) == 700


def test_a_stalled_link_holds_what_is_under_way_in_its_round_trip(simulate):
    deaf = node()
    deaf.queue = input_queue(0, 0)
    layout = along(placed([node(out=Send(0, 6000)), deaf]), 0, 0, 1)
    constants = {"router.hop_cycles": 2, "router.credit_cycles": 2, "router.buffer_words": 4}
    usual = simulate(layout, constants).counters()["hops_east"][0, 0]
    with link(0, delay=3000, credit=2000):
        assert simulate(layout, constants).counters()["hops_east"][0, 0] - usual == 5000 - 4


class Clock(Kernel):
    def __init__(self):
        self.started = var(u32)

    @export
    def main(self):
        self.started = pe.clock()
        pe.release_host()


def test_a_launch_is_held_up_by_the_slow_links_on_its_way():
    def starts():
        runtime = Runtime(placed(*[[Clock()] * 3] * 2), overrides={"host.skew_y_cycles": 1})
        runtime.launch("main")
        return runtime.read("started")[..., 0].astype(int)

    usual, hop = starts(), load_machine()["router.hop_cycles"]
    with link(1, delay=hop + 5000):
        assert (starts() - usual).tolist() == [[0, 0, 5000], [0, 0, 5000]]
    with link(1, 0, SOUTH, delay=hop + 70):
        assert (starts() - usual).tolist() == [[0, 0, 0], [0, 70, 0]]


def test_a_checkpoint_holds_what_is_under_way_on_links_of_several_depths(tmp_path):
    def change(sides):
        sides[SIDES.index(EAST)]["delay"][0, 1:3] = 700, 300

    with changed_links(change):
        whole = Runtime(stream(2000))
        whole.launch("main")
        path = tmp_path / "run.npz"
        with pytest.raises(CycleLimit):
            Runtime(stream(2000), checkpoint=path, checkpoint_every=0, max_cycles=2000).launch("main")
        with np.load(path) as saved:
            assert min(saved[f"{kind}.0.east.count"][0] for kind in ("crossings", "crossings2")) > 200
        resumed = Runtime(stream(2000), resume=path)
        resumed.launch("main")
    assert (resumed.cycles, resumed.digest()) == (whole.cycles, whole.digest())


def test_a_slow_link_costs_memory_only_for_the_colors_that_cross_it():
    machine = load_machine()
    image = stream(1).compile(machine)

    def buffer_bytes():
        return state_bytes(image, machine, Cut.whole(image, machine).links)[1]

    usual = buffer_bytes()
    with link(1, delay=50_000):
        assert buffer_bytes() - usual == pytest.approx(50_000 * 25, rel=0.001)
    with link(1, side=WEST, delay=50_000):
        assert buffer_bytes() == usual


def test_links_too_slow_for_the_hosts_memory_are_refused(monkeypatch):
    monkeypatch.setattr("wsesim.host.memory.available_bytes", lambda: 2_000_000)
    Runtime(stream(1)).launch("main")
    with pytest.raises(InputError, match=r"7\.6 MB for routers and cores"):
        Runtime(stream(1), overrides={"router.hop_cycles": 100_000}).launch("main")


def test_the_map_of_a_whole_wafer_is_small_and_has_the_borders_of_its_dies():
    machine = load_machine("wse3", {"mesh.die_width": 64, "mesh.die_height": 168})
    tracemalloc.start()
    sides = LinkMap(machine, 762, 1172).sides
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200_000
    west, east, north, south = (side["delay"] > machine["router.hop_cycles"] for side in sides)
    assert np.flatnonzero(west[500]).tolist() == list(range(64, 762, 64))
    assert np.flatnonzero(east[500]).tolist() == list(range(63, 761, 64))
    assert np.flatnonzero(north[:, 500]).tolist() == list(range(168, 1172, 168))
    assert np.flatnonzero(south[:, 500]).tolist() == list(range(167, 1171, 168))
