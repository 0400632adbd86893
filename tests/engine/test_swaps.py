"""Color swap."""

import numpy as np
import pytest

from engine.parts import Receive, Send, along, node, placed, value, vector, words_of
from wsesim import EAST, NORTH, RAMP, SOUTH, WEST, CompileError, Deadlock

SWAPS = {"router.color_swap": True}


def row(swaps):
    """Colors 0 and 1 go east together."""
    ends = node(a=Send(0, 20), b=Send(1, 20)), node(a=Receive(0, 20), b=Receive(1, 20))
    layout = placed([ends[0], None, None, ends[1]])
    for color in (0, 1):
        layout.route(color, [RAMP, WEST, WEST, WEST], [EAST, EAST, EAST, RAMP], swap_x=swaps)
    return layout


@pytest.mark.parametrize("swaps", [[0, 1, 0, 0], [0, 1, 1, 0], [0, 1, 1, 1], [1, 0, 0, 0]])
def test_each_swap_on_the_way_exchanges_the_colors_at_no_cost(simulate, swaps):
    runtime, odd = simulate(row(swaps), SWAPS), sum(swaps[1:]) % 2
    assert vector(runtime, "a.words", 3) == words_of(odd, 20).tolist()
    assert vector(runtime, "b.words", 3) == words_of(1 - odd, 20).tolist()
    assert runtime.cycles == simulate(row(False)).cycles


@pytest.mark.parametrize("swap_x, arrives_as", [(False, 1), (True, 0)])
def test_the_ramp_swaps_only_with_both_axes(simulate, swap_x, arrives_as):
    layout = placed([node(send=Send(0, 5))], [node(receive=Receive(arrives_as, 5))])
    layout.route(1 - arrives_as, RAMP, SOUTH, where=layout.y == 0, swap_x=swap_x, swap_y=True)
    layout.route(arrives_as, NORTH, RAMP, where=layout.y == 1, swap_y=True)
    assert vector(simulate(layout, SWAPS), "receive.words", y=1) == words_of(0, 5).tolist()


def recolored(sent, received=5):
    layout = placed([node(send=Send(0, sent)), None, node(receive=Receive(1, received))])
    layout.route(0, RAMP, EAST, where=layout.x == 0)
    layout.route(1, WEST, np.where(layout.x == 1, EAST, RAMP), where=layout.x > 0, swap_x=layout.x == 1)
    return layout


def test_one_color_alone_is_renamed(simulate):
    plain = along(placed([node(send=Send(0, 5)), None, node(receive=Receive(0, 5))]), 0, 0, 2)
    assert value(simulate(recolored(5), SWAPS), "receive.end", 2) == value(simulate(plain), "receive.end", 2)


@pytest.mark.parametrize(
    "sent, rule", [(4, r"PE \(0, 0\) never sent .* color 0"), (90, r"PE \(2, 0\) never read .* color 1")]
)
def test_a_deadlock_is_followed_through_a_swap(simulate, sent, rule):
    with pytest.raises(Deadlock, match=rule):
        simulate(recolored(sent), SWAPS).stop()


def test_the_wse3_has_none(simulate):
    with pytest.raises(CompileError, match=r"at PE \(1, 0\), wse3 has no color swap"):
        simulate(recolored(5))


def test_half_a_swap_is_refused(simulate):
    layout = recolored(5)
    layout.route(0, WEST, EAST, where=layout.x == 1)
    with pytest.raises(CompileError, match="color 1 swaps and color 0 does not"):
        simulate(layout, SWAPS)


def test_a_neighbour_must_listen_to_the_twin(simulate):
    layout = placed([node(send=Send(0, 5)), node(receive=Receive(0, 5))])
    layout.route(0, [RAMP, WEST], [EAST, RAMP], swap_x=[False, True])
    layout.route(1)
    with pytest.raises(CompileError, match="route color 1 there with rx=WEST"):
        simulate(layout, SWAPS)


def test_a_circle_through_both_twins_is_refused(simulate):
    layout = placed([node(send=Send(0, 5)), None])
    layout.route(0, EAST, EAST, where=layout.x == 0, swap_x=True)
    layout.route(1, WEST, WEST, where=layout.x == 1, swap_x=True)
    with pytest.raises(CompileError, match="goes round in a circle"):
        simulate(layout, SWAPS)
