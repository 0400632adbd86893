"""The cycles that a profile puts down to an assumed constant, against what doubling that constant costs."""

import math

import pytest

from bottlenecks import Launched
from gmg_vcycle import GmgVcycle
from wsesim import Kernel, Layout, export, f32, load_machine, pe, run, var
from wsesim.validation.kernels.spmv_chain import SpmvChain

pytestmark = pytest.mark.filterwarnings("ignore::wsesim.ProgramWarning")

ASSUMED_IN_THE_CORE = [
    key
    for key, setting in load_machine("wse3").settings.items()
    if key.startswith("core.") and key.endswith("_cycles") and setting.status == "assumed"
]


class Exponentials(Kernel):
    def __init__(self):
        self.x = var(f32)

    @export
    def main(self):
        for _ in range(10 + 20 * pe.x):
            self.x = math.exp(-self.x)
        pe.release_host()


class Assuming(Launched):
    def layout(self):
        layout = Layout(2)
        layout.place(Exponentials())
        return layout


def test_a_path_counts_its_own_cycles_and_a_profile_those_of_all_pes():
    result = run(Assuming(), critical_path=True)
    assumed, cost = result.profile.assumed, result.constants["core.maths_cycles"]
    dearer = run(Assuming(), overrides={"core.maths_cycles": 2 * cost})
    assert assumed.cycles["core.maths_cycles"] == dearer.cycles - result.cycles == 30 * cost
    assert assumed.share == pytest.approx(30 * cost / result.cycles, abs=0.01)
    assert run(Assuming(), profile=True).profile.assumed.cycles["core.maths_cycles"] == 40 * cost


@pytest.mark.parametrize(
    "program",
    [GmgVcycle(size=4, max_iterations=1, reference=False), SpmvChain(pes=3, words=4, nonzeros=16)],
    ids=["DSL", "CSL"],
)
def test_the_estimates_follow_the_compiler(program):
    assumed = run(program, profile=True).profile.assumed
    for key in ASSUMED_IN_THE_CORE:
        doubled = run(program, overrides={key: 2 * load_machine("wse3")[key]}, profile=True)
        cost = doubled.profile.assumed.whole - assumed.whole
        assert assumed.cycles.get(key, 0) == pytest.approx(cost, rel=0.12), key
