"""Declared costs fall on the PEs that would run the code, and nowhere by default."""

import numpy as np
import pytest

from wsesim import Kernel, Layout, Runtime, array, export, f32, pe, task
from wsesim.lib import Collectives, Stencil

ACTIVE = np.array([[1, 0, 1, 0, 1], [0, 0, 0, 0, 0], [1, 0, 1, 0, 1]])
FACES = np.array([[2, 0, 1, 0, 2], [0, 0, 0, 0, 0], [2, 0, 1, 0, 2]])
FORWARDS = np.array([[0, 2, 0, 2, 0], [2, 4, 2, 4, 2], [0, 2, 0, 2, 0]])
FOLDS = np.array(
    [[0, 0, 0, 0, 4], [0, 0, 0, 0, 4], [2, 2, 2, 2, 6]]
)  # along the rows, then down every column
BLOCKS = 2


class StencilThenSum(Kernel):
    def __init__(self, layout, costs):
        self.u, self.out, self.weights = array(f32, BLOCKS), array(f32, BLOCKS), array(f32, 7)
        self.stencil = Stencil(layout, 1, costs=costs)
        self.collectives = Collectives(layout, costs=costs)

    @export
    def go(self):
        self.stencil.set_stride(2)
        self.stencil.apply(self.out, self.u, self.weights, then=self.total)

    @task
    def total(self):
        self.collectives.sum_all(self.out, then=self.finish)

    @task
    def finish(self):
        pe.release_host()


def declared(costs):
    layout = Layout(5, 3)
    layout.place(StencilThenSum(layout, costs))
    with Runtime(layout) as runtime:
        runtime.launch("go")
        return runtime.counters()["declared_cycles"]


def test_nothing_is_spent_by_default():
    assert not declared(None).any()


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("stencil_entry", 1),
        ("stencil_terms", (BLOCKS + 1) * ACTIVE),
        ("stencil_face", BLOCKS * FACES),
        ("halo_forward", BLOCKS * FORWARDS),
        ("halo_close", BLOCKS * 2),
        ("fold", FOLDS),
        ("window_sum", 0),
    ],
)
def test_a_cost_falls_where_its_code_runs(name, times):
    np.testing.assert_array_equal(declared({name: 7}), 7 * times)
