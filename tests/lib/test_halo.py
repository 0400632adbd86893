"""Which block ends up in which halo, over several exchanges with no barrier between them."""

import itertools

import numpy as np
import pytest

from wsesim import Kernel, Layout, Runtime, array, export, f32, i16, pe, routine, task, var
from wsesim.lib import HaloExchange, RoutedExchange, StoringExchange

SIDES = [(-1, 0), (1, 0), (0, 1), (0, -1)]  # where each halo comes from, as (dx, dy)
STRIDES = [1, 2, 4, 8, 16, 2, 1, 4, 4]


class Exchanges(Kernel):
    """Exchanges a new block at each stride, after a delay of its own, and keeps the halos that it may use."""

    def __init__(self, layout, strides, n, capacity, kind=HaloExchange, **options):
        rng = np.random.default_rng(0)
        self.rounds, self.n, self.sets_stride = len(strides), n, strides != [1]
        self.exchange = kind(layout, capacity, self.keep, **options)
        self.strides = array(i16, self.rounds, strides)
        self.delays = array(i16, self.rounds, rng.choice([0, 0, 1, 9], (*layout.x.shape, self.rounds)))
        self.pause = routine("pause", 50)
        self.blocks = array(f32, self.rounds * n)
        self.kept = array(f32, self.rounds * len(SIDES) * n)
        self.round = var(i16)

    @export
    def go(self):
        pe.activate(self.begin)

    @task
    def begin(self):
        if self.round == self.rounds:
            pe.release_host()
            return
        for _ in range(self.delays[self.round]):
            pe.spend(self.pause)
        if self.sets_stride:
            self.exchange.set_stride(self.strides[self.round])
        self.exchange.start(self.blocks[self.round * self.n :][: self.n])

    def keep(self):
        for side in (0, 1, 2, 3):
            if self.exchange.active and self.exchange.has_neighbour(side):
                self.kept[(4 * self.round + side) * self.n :][: self.n] = self.exchange.halos[side][: self.n]
        self.round += 1
        pe.activate(self.begin)


def check(width, height, strides, n, capacity=None, overrides=None, **options):
    layout = Layout(width, height)
    layout.place(Exchanges(layout, strides, n, capacity or n, **options))
    blocks = 1 + np.arange(height * width * len(strides) * n).reshape(height, width, len(strides), n)
    with Runtime(layout, overrides=overrides) as runtime:
        runtime.write("blocks", blocks.reshape(height, width, -1))
        runtime.launch("go")

    expected = np.zeros((height, width, len(strides), len(SIDES), n))
    for (turn, stride), (side, (dx, dy)) in itertools.product(enumerate(strides), enumerate(SIDES)):
        for x, y in itertools.product(range(0, width, stride), range(0, height, stride)):
            if 0 <= x + dx * stride < width and 0 <= y + dy * stride < height:
                expected[y, x, turn, side] = blocks[y + dy * stride, x + dx * stride, turn]
    np.testing.assert_array_equal(runtime.read("kept").reshape(expected.shape), expected)
    return runtime


@pytest.mark.parametrize("n", [1, 40])
def test_active_pes_get_their_neighbours_blocks_at_every_stride(mesh, n):
    check(*mesh, STRIDES, n)


@pytest.mark.parametrize("n", [1, 40])
def test_any_machine_constants_will_do(random_constants, n):
    check(6, 9, STRIDES, n, overrides=random_constants)


@pytest.mark.parametrize("kind", [StoringExchange, RoutedExchange])
@pytest.mark.parametrize("mesh", [(8, 8), (11, 3), (1, 6), (1, 1)], ids=str)
def test_the_other_relays_give_the_same_halos(mesh, kind):
    check(*mesh, STRIDES, 20, kind=kind)


def test_routers_relay_on_reroutable_channels():
    def on_channels(layout, *arguments):
        return RoutedExchange(layout, *arguments, first_color=layout.channel(8, reroutable=True))

    check(5, 5, STRIDES, 3, kind=on_channels)


def test_rerouting_takes_any_machine_constants(random_constants):
    check(6, 9, STRIDES, 10, overrides=random_constants, kind=RoutedExchange)


@pytest.mark.parametrize(("kind", "words"), [(HaloExchange, 60), (StoringExchange, 60), (RoutedExchange, 0)])
def test_only_routers_spare_the_cores_in_between(kind, words):
    received = check(9, 1, [8], 30, kind=kind).counters()["received"]
    assert received[0].tolist() == [30, *[words] * 7, 30]


def test_storing_costs_the_blocks_length_at_every_pe_in_between():
    def growth(kind):
        long, short = (check(17, 1, [16], n, kind=kind).cycles for n in (400, 200))
        return (long - short) / 200

    # Each of the two directions has 16 hops, at 9 cycles for 8 words.
    assert growth(StoringExchange) > 16 * 9 / 8
    assert growth(HaloExchange) < 4


def test_the_stride_is_one_until_it_is_set(mesh):
    check(*mesh, [1], 3)


def test_a_block_may_be_shorter_than_the_halos():
    check(5, 5, STRIDES, 3, capacity=8)


def test_takes_the_documented_resources():
    (used,) = check(3, 3, [2], 2, first_color=10).footprint()
    assert used["colors"] == list(range(10, 18))
    assert used["input_queues"] == used["output_queues"] == [4, 5, 6, 7]
    assert used["microthreads"] == [1, 3, 4, 5, 6, 7]
    assert sum(name.startswith("exchange.") for name in used["local_tasks"].values()) == 3


def test_only_the_box_of_active_pes_carries_words():
    counters = check(7, 6, [4], 3).counters()
    hops = sum(count for name, count in counters.items() if name.startswith("hops_"))
    assert hops[:5, :5].all()
    assert hops.sum() == 4 * (5 * 4) * 3  # directions, links in each, words
