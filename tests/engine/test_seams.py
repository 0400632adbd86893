"""Wavelets across the seams between wafers and around defective cores, against closed forms."""

import numpy as np
import pytest

from engine.parts import UNPACED, Receive, Script, Send, along, node, placed, value, vector, words_of
from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    CycleLimit,
    Deadlock,
    Runtime,
    array,
    input_queue,
    load_machine,
    u32,
)
from wsesim.errors import CheckpointError
from wsesim.machine.links import LinkMap

# The parts release the host at once, and the links here are slower than a copy.
pytestmark = pytest.mark.filterwarnings("ignore:.*(host runtime reserves|would race|leave no margin)")

PES = 6
SEAM = {"seam.crossing_cycles": 2000, "seam.word_cycles": 27}
# Wafers of 3 x 3 PEs, and of 2 x 2.
ONE_SEAM = SEAM | {"system.wafers_x": 2, "system.wafers_y": 2, "mesh.width": 3, "mesh.height": 3}
TWO_SEAMS = SEAM | {"system.wafers_x": 3, "system.wafers_y": 3, "mesh.width": 2, "mesh.height": 2}
DEFECTS = {"defects.percent": 25, "defects.seed": 3, "defects.detour_cycles": 7, "mesh.origin_y": 20}
BACK = {WEST: EAST, EAST: WEST, NORTH: SOUTH, SOUTH: NORTH}


def stream(count, side=EAST):
    line = [node(out=Send(0, count)), *[None] * (PES - 2), node(inp=Receive(0, count))]
    line = line[:: 1 if side in (EAST, SOUTH) else -1]
    layout = placed(line) if side in (WEST, EAST) else placed(*([kernel] for kernel in line))
    place = layout.x + layout.y if side in (EAST, SOUTH) else PES - 1 - layout.x - layout.y
    layout.route(0, np.where(place == 0, RAMP, BACK[side]), np.where(place == PES - 1, RAMP, side))
    return layout


def receiver(side):
    return (PES - 1) * (side == EAST), (PES - 1) * (side == SOUTH)


def arrival(simulate, count, constants, side=EAST):
    runtime = simulate(stream(count, side), constants)
    assert vector(runtime, "inp.words", *receiver(side)) == words_of(0, count).tolist()
    return value(runtime, "inp.end", *receiver(side))


@pytest.mark.parametrize("side", BACK)
def test_each_seam_adds_its_crossing_to_a_wavelets_latency(simulate, side):
    usual, one, two = (arrival(simulate, 1, constants, side) for constants in ({}, ONE_SEAM, TWO_SEAMS))
    assert (one - usual, two - usual) == (2000, 4000)


@pytest.mark.parametrize("cycles", [1, 2, 27])
def test_a_seam_sets_a_streams_rate_however_long_it_is(simulate, cycles):
    count, constants = 5000 // cycles, TWO_SEAMS | UNPACED | {"seam.word_cycles": cycles}  # over a round trip
    assert arrival(simulate, 1 + count, constants) - arrival(simulate, 1, constants) == count * cycles


@pytest.mark.parametrize(("origin", "extra"), [(756, 0), (757, 2000), (761, 2000), (762, 0), (762 + 60, 20)])
def test_the_origin_decides_which_borders_a_layout_meets(simulate, origin, extra):
    constants = SEAM | {"system.wafers_x": 2, "router.die_crossing_cycles": 20, "mesh.origin_x": origin}
    assert arrival(simulate, 1, constants) - arrival(simulate, 1, {}) == extra


@pytest.mark.parametrize(("side", "number"), [(EAST, 1), (NORTH, 2)])
@pytest.mark.parametrize("count", [1, 300])
def test_detours_add_their_latency_and_keep_the_rate(simulate, side, number, count):
    layout, machine = stream(1, side), load_machine("wse3", DEFECTS)
    links = LinkMap(machine, layout.width, layout.height).sides[number]
    detours = int((links["delay"] - machine["router.hop_cycles"]).sum())
    assert detours >= 7
    assert arrival(simulate, count, DEFECTS, side) - arrival(simulate, count, {}, side) == detours


def test_a_stalled_seam_holds_what_it_carries_in_a_round_trip(simulate):
    deaf = node()
    deaf.queue = input_queue(0, 0)
    layout = along(placed([node(out=Send(0, 600)), deaf]), 0, 0, 1)
    usual, across = (
        simulate(layout, constants).counters()["hops_east"][0, 0]
        for constants in ({}, ONE_SEAM | {"mesh.origin_x": 2})
    )
    assert across - usual == -(-2 * 2000 // 27)


@pytest.mark.parametrize("engine", ["fast", "tick"])
def test_a_wait_for_a_seam_is_no_deadlock_but_a_missing_wavelet_is(engine):
    def waits_for(count):
        def take(self):
            self.words[:] = self.queue

        taker = Script(take, queue=input_queue(0, 0), words=array(u32, count))
        layout = along(placed([node(out=Send(0, 3)), taker]), 0, 0, 1)
        slowest = ONE_SEAM | {
            "mesh.origin_x": 2,
            "seam.crossing_cycles": 100_000,
        }  # past the looks for a livelock
        runtime = Runtime(layout, overrides=slowest, engine=engine)
        runtime.launch("main")
        return runtime.cycles

    end = waits_for(3)
    with pytest.raises(Deadlock, match=r"PE \(1, 0\)") as caught:
        waits_for(4)
    assert 100_000 < caught.value.cycle <= end


def test_a_checkpoint_holds_what_is_under_way_on_a_seam(tmp_path):
    path, overrides = tmp_path / "run.npz", ONE_SEAM | DEFECTS | {"mesh.origin_y": 2}
    whole = Runtime(stream(200), overrides=overrides)
    whole.launch("main")
    with pytest.raises(CycleLimit):
        settings = {"checkpoint": path, "checkpoint_every": 0, "max_cycles": 4000}
        Runtime(stream(200), overrides=overrides, **settings).launch("main")
    resumed = Runtime(stream(200), overrides=overrides, resume=path)
    resumed.launch("main")
    assert (resumed.cycles, resumed.digest()) == (whole.cycles, whole.digest())
    with pytest.raises(CheckpointError, match="seed is 3"):
        Runtime(stream(200), overrides=overrides | {"defects.seed": 4}, resume=path)
