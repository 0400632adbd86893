import numpy as np
import pytest

from engine.parts import UNPACED, Receive, Send, along, node, placed, value, vector, words_of
from wsesim import EAST, NORTH, RAMP, SOUTH, WEST, Deadlock, ProgramWarning, input_queue


def stream(count, hops=1, delay=0):
    row = [node(out=Send(0, count)), *[None] * (hops - 1), node(inp=Receive(0, count, delay))]
    return along(placed(row), 0, 0, hops)


def arrival(runtime, x, y=0):
    return value(runtime, "inp.end", x, y)


@pytest.mark.parametrize("hop", [1, 2, 5])
def test_each_hop_adds_its_latency(simulate, hop):
    near, far = (arrival(simulate(stream(1, hops), {"router.hop_cycles": hop}), hops) for hops in (1, 8))
    assert far - near == 7 * hop


@pytest.mark.parametrize("ramp", ["router.to_router_cycles", "router.to_core_cycles"])
def test_each_ramp_adds_its_latency_once(simulate, ramp):
    short, long = (arrival(simulate(stream(1, 3), {ramp: cycles}), 3) for cycles in (2, 13))
    assert long - short == 11


def test_turns_cost_nothing_and_every_direction_is_as_fast(simulate):
    layout = placed([node(out=Send(0, 1)), None, None], [node(inp=Receive(0, 1)), None, None], [None] * 3)
    rx = [[RAMP, WEST, WEST], [SOUTH, 0, NORTH], [EAST, EAST, NORTH]]
    tx = [[EAST, EAST, SOUTH], [RAMP, 0, SOUTH], [NORTH, WEST, WEST]]
    layout.route(0, rx, tx)
    runtime = simulate(layout)
    assert arrival(runtime, 0, 1) == arrival(simulate(stream(1, 7)), 7)
    for side in (WEST, EAST, NORTH, SOUTH):
        assert np.array_equal(runtime.counters()[f"hops_{side.name.lower()}"], np.equal(tx, side))


@pytest.mark.parametrize(("burst", "rest"), [(8, 0), (8, 1), (3, 2), (1, 1)])
def test_a_link_rests_after_each_burst(simulate, burst, rest):
    pace = {"router.burst_words": burst, "router.rest_cycles": rest}
    short, long = (arrival(simulate(stream(count, 4), pace), 4) for count in (48, 48 + 240))
    assert long - short == 240 // burst * (burst + rest)


def test_the_wse3_streams_eight_words_in_nine_cycles(simulate):
    short, long = (arrival(simulate(stream(count, 3)), 3) for count in (80, 880))
    assert long - short == 900


def test_shallow_buffers_still_stream_at_full_rate(simulate):
    slow = UNPACED | {"router.buffer_words": 2, "router.hop_cycles": 5, "router.credit_cycles": 7}
    short, long = (arrival(simulate(stream(count, 3), slow), 3) for count in (50, 150))
    assert long - short == 100


@pytest.mark.parametrize("delay", [0, 230, 700])
@pytest.mark.parametrize("hops", [1, 6])
def test_words_arrive_once_and_in_order_however_late_the_receiver(simulate, hops, delay):
    runtime = simulate(stream(200, hops, delay))
    runtime.stop()
    assert vector(runtime, "inp.words", hops) == words_of(0, 200).tolist()
    assert runtime.counters()["hops_east"].tolist() == [[200] * hops + [0]]


@pytest.mark.parametrize(("hops", "buffer", "inbox", "outbox"), [(1, 4, 4, 8), (5, 4, 4, 8), (3, 9, 6, 11)])
def test_a_stalled_path_holds_its_queues_and_one_buffer_a_hop(simulate, hops, buffer, inbox, outbox):
    depths = {"router.buffer_words": buffer, "queues.input_words": [inbox], "queues.output_words": [outbox]}
    depths |= {f"router.{name}_cycles": 2 for name in ("hop", "credit", "to_router", "to_core")}
    deaf = node()
    deaf.queue = input_queue(0, 0)
    runtime = simulate(
        along(placed([node(out=Send(0, 100)), *[None] * (hops - 1), deaf]), 0, 0, hops), depths
    )
    assert runtime.counters()["sent"][0, 0] == outbox + hops * buffer + inbox
    with pytest.raises(Deadlock):
        runtime.stop()


def test_room_travels_back_at_the_speed_of_credits(simulate):
    def sender_ends(credit):
        constants = UNPACED | {"router.credit_cycles": credit, "router.buffer_words": 8}
        return value(simulate(stream(100, 4, delay=700), constants), "out.end")

    assert sender_ends(5) - sender_ends(2) == 4 * 3


def two_colors(count, stall=0):
    """Colors 0 and 1 have their own cores, and share only the link from column 1 to 2."""
    senders = [node(out=Send(color, count)) for color in (0, 1)]
    layout = placed([*senders, node(inp=Receive(0, count, stall)), node(inp=Receive(1, count))])
    return along(along(layout, 0, 0, 2), 1, 1, 3)


def test_two_colors_share_a_link_evenly(simulate):
    short, long = (simulate(two_colors(count), UNPACED) for count in (100, 300))
    assert [arrival(long, x) - arrival(short, x) for x in (2, 3)] == [400, 400]
    assert [vector(long, "inp.words", 2 + c) for c in (0, 1)] == [words_of(c, 300).tolist() for c in (0, 1)]


def test_a_stalled_color_does_not_hold_up_another(simulate):
    short, long = (simulate(two_colors(count, stall=2000), UNPACED) for count in (100, 300))
    assert arrival(long, 3) - arrival(short, 3) == 200
    assert arrival(long, 3) < arrival(long, 2) - 1000


def test_three_colors_take_turns(simulate):
    def ends(count):
        layout = placed(
            [node(out=Send(c, count)) for c in range(3)] + [node(inp=Receive(c, count)) for c in range(3)]
        )
        for color in range(3):
            along(layout, color, color, 3 + color)
        runtime = simulate(layout, UNPACED)
        return np.array([arrival(runtime, x) for x in (3, 4, 5)])

    assert (ends(200) - ends(100)).tolist() == [300] * 3


def test_opposite_directions_do_not_share_a_link(simulate):
    def end(count):
        west, east = ([node(out=Send(c, count)), node(inp=Receive(1 - c, count))] for c in (0, 1))
        return arrival(simulate(along(along(placed(west + east), 0, 0, 3), 1, 2, 1), UNPACED), 3)

    assert end(200) - end(100) == 100


def test_colors_share_the_ramp_down(simulate):
    """The queues are deep enough for all, so the datapath plays no part."""

    def last_delivery(count):
        middle = node()
        middle.queues = [input_queue(color, color) for color in (0, 1)]
        layout = placed([node(out=Send(0, count)), middle, node(out=Send(1, count))])
        slow_links = {"router.hop_cycles": 32, "queues.input_words": [64, 64], "core.task_exit_cycles": 1}
        runtime = simulate(along(along(layout, 0, 0, 1), 1, 2, 1), UNPACED | slow_links)
        with pytest.warns(ProgramWarning, match="never received"):
            runtime.stop()
        return runtime.cycles

    assert last_delivery(60) - last_delivery(40) == 2 * 20


def multicast(count, delays):
    """From the west of a cross to its middle and to its other three arms."""
    north, middle, east, south = (node(inp=Receive(0, count, delay)) for delay in delays)
    layout = placed([None, north, None], [node(out=Send(0, count)), middle, east], [None, south, None])
    rx = [[0, SOUTH, 0], [RAMP, WEST, WEST], [0, NORTH, 0]]
    layout.route(0, rx, [[0, RAMP, 0], [EAST, NORTH | EAST | SOUTH | RAMP, RAMP], [0, RAMP, 0]])
    return layout


def test_multicast_costs_no_more_than_one_route(simulate):
    runtime = simulate(multicast(100, [0] * 4))
    assert arrival(runtime, 1, 1) == arrival(simulate(stream(100, 1)), 1)
    assert {arrival(runtime, *at) for at in ((1, 0), (2, 1), (1, 2))} == {
        arrival(simulate(stream(100, 2)), 2)
    }


@pytest.mark.parametrize("slowest", range(4))
def test_multicast_moves_at_the_pace_of_its_slowest_branch(simulate, slowest):
    early, late = (simulate(multicast(100, delay * np.eye(4, dtype=int)[slowest])) for delay in (500, 900))
    for at in ((1, 0), (1, 1), (2, 1), (1, 2)):
        assert arrival(late, *at) - arrival(early, *at) == 400
        assert vector(late, "inp.words", *at) == words_of(0, 100).tolist()


def test_a_router_that_listens_to_two_sides_merges_them_in_order(simulate):
    west, east = Send(0, 50), Send(0, 50)
    east.words.initial = np.arange(50)
    layout = placed([node(out=west), node(inp=Receive(0, 100)), node(out=east)])
    layout.route(0, [RAMP, WEST | EAST, RAMP], [EAST, RAMP, WEST])
    words = np.array(vector(simulate(layout, {"router.several_inputs": True}), "inp.words", 1))
    assert np.array_equal(words[words < 50], np.arange(50))
    assert np.array_equal(words[words >= 50], words_of(0, 50))
    assert 20 <= np.sum(words[:50] < 50) <= 30


@pytest.mark.parametrize("count", [1, 200])
def test_crossing_to_another_die_adds_latency_and_keeps_the_rate(simulate, count):
    dies = {"mesh.die_width": 3}
    joined, apart = (simulate(stream(count, 7), dies | {"router.die_crossing_cycles": c}) for c in (0, 13))
    assert arrival(apart, 7) - arrival(joined, 7) == 2 * 13
