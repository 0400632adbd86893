"""FLOPs, bytes and latencies, as the engine counts them."""

import json
from collections import Counter
from unittest import mock

import numpy as np
import pytest

from bottlenecks import Launched, Receiver, Sender, SharedLink
from csl_row import compile_row
from gmg_vcycle import GmgVcycle
from summa import Summa
from wsesim import (
    EAST,
    RAMP,
    WEST,
    Kernel,
    Layout,
    Runtime,
    array,
    export,
    f16,
    f32,
    i16,
    i32,
    input_queue,
    pe,
    routine,
    run,
    var,
)
from wsesim.observe.plots.roofline import OPERATIONS
from wsesim.observe.report.page import counted_roofline

pytestmark = pytest.mark.filterwarnings("ignore::wsesim.ProgramWarning")


class Mixed(Kernel):
    def __init__(self):
        self.x, self.y, self.h, self.n = array(f32, 50), array(f32, 50), array(f16, 30), array(i16, 7)
        self.passes, self.total = var(i32, 40), var(f32)

    @export
    def main(self):
        self.x += 2.0 * self.y
        self.h[:] = self.h * self.h
        self.n[:] = self.n + self.n
        total = self.total
        for i in range(self.passes):
            total += self.x[i] * self.y[i]
        self.total = total
        pe.release_host()


class Counted(Launched):
    def layout(self):
        layout = Layout(3)
        layout.place(Mixed())
        return layout


@pytest.mark.parametrize(("engine", "native_after"), [("tick", 10**9), ("fast", 10**9), ("fast", 0)])
def test_flops_and_bytes_by_type(engine, native_after):
    with (
        mock.patch("wsesim.engine.drivers._NATIVE_AFTER", native_after),
        mock.patch("wsesim.engine.fast.translations._keep"),
    ):
        plain, result = (run(Counted(), engine=engine, profile=profile) for profile in (False, True))
    work = json.loads(result.to_json())["profile"]["work"]
    assert {name: (each["flops"] // 3, each["sram_bytes"] // 3) for name, each in work["types"].items()} == {
        "f32 multiply_add": (100, 600),
        "f16 multiply": (30, 180),
        "i16 add": (0, 42),
        "f32 multiply": (40, 0),
        "f32 add": (40, 0),
        "scalar load": (0, 4 * 82),
        "scalar store": (0, 4),
    }
    for name in ("flops", "sram_bytes"):
        for parts in (work["types"].values(), work["states"].values(), work["lines"]):
            assert sum(each[name] for each in parts) == result.counters[name] == plain.counters[name]


def test_a_matrix_product_has_its_flops_and_a_point_under_the_roof():
    result = run(Summa(m=16, k=24, n=32, side=2), profile=True)
    assert result.counters["flops"] == 2 * 16 * 24 * 32
    roof = counted_roofline(result, result.profile)
    assert [point["name"] for point in roof["points"]] == ["the run", "MULTIPLY"]
    assert all(0 < point["flops"] / point["cycles"] < roof["peak"] for point in roof["points"])


def test_csl_is_counted_alike():
    code = """
    var a = @zeros([40]f32);
    var b = @zeros([40]f32);
    fn main() void { @fmacs(all(&a), all(&a), all(&b), 2.0); @fadds(all(&b), all(&a), all(&b)); }
    """
    with Runtime(compile_row(code)) as runtime:
        runtime.launch("go")
    assert runtime.counters()["flops"].tolist() == [[120]]
    assert runtime.counters()["sram_bytes"][0, 0] >= 2 * 12 * 40


def test_glows_own_counters_agree():
    """They pause while the residual is checked, which applies the stencil and subtracts once more."""
    size, program = 8, GmgVcycle(size=8, max_iterations=1, reference=False)
    with Runtime(program.layout(), profile=True) as runtime:
        program.host(runtime)
        own = dict.fromkeys(OPERATIONS, 0)
        for y, x in np.ndindex(size, size):
            for name, totals in program._kernel.meter.read(runtime, x, y).items():
                own[name] = own.get(name, 0) + sum(totals)
    counted = Counter()
    for work in runtime.profile().work:
        if work.sram_bytes:  # GLOW counts no scalar arithmetic
            counted[work.operation] += work.elements
    assert counted["f32 multiply_add"] == own["fmac"] + 7 * size**3
    assert counted["f32 subtract"] == own["fsub"] + size**3
    assert counted["f32 negate"] == own["fneg"] + 4 * size**2
    assert counted["f32 add"] == own["fadd"]
    assert counted["f32 multiply"] == own["fmul"]


class Late(Kernel):
    def __init__(self):
        self.x, self.inbox, self.pause = array(f32, 20), input_queue(2, 3), routine("pause", 500)

    @export
    def main(self):
        pe.spend(self.pause)
        self.x[:] = self.inbox
        pe.release_host()


def latency_to(receiver, words, engine):
    layout = Layout(4)
    layout.place(Sender(3, words), layout.x == 0)
    layout.place(receiver, layout.x == 3)
    layout.route(3, np.where(layout.x == 0, RAMP, WEST), np.where(layout.x == 3, RAMP, EAST))
    with Runtime(layout, engine=engine, profile=True) as runtime:
        runtime.launch("main")
    free = sum(
        runtime.machine[f"router.{name}_cycles"] for name in ("to_router", "hop", "hop", "hop", "to_core")
    )
    return runtime.profile().latencies[0], free


@pytest.mark.parametrize("engine", ["tick", "fast"])
def test_latency_is_the_way_and_the_time_held_back(engine):
    latency, free = latency_to(Receiver(3, 4), 4, engine)
    assert (latency.wavelets, latency.mean, latency.held, latency.p99, latency.longest) == (
        4,
        free,
        0,
        free,
        free,
    )
    latency, free = latency_to(Late(), 20, engine)  # its queue takes four, and the others wait for it
    assert latency.mean == pytest.approx(free + latency.held)
    assert latency.held == pytest.approx(500 * 16 / 20, rel=0.05)
    assert 490 < latency.p50 <= latency.p99 <= latency.longest < 530


def test_both_engines_time_the_same_sample_of_senders():
    with mock.patch("wsesim.engine.profile_arrays.TIMED_SENDERS", 3):
        found = [run(GmgVcycle(size=4, max_iterations=1), engine=e, profile=True) for e in ("tick", "fast")]
    assert found[0].profile.latencies == found[1].profile.latencies
    assert 0 < sum(each.wavelets for each in found[0].profile.latencies) < found[0].counters["received"]
    shared = run(SharedLink(), profile=True).profile.latencies
    assert [each.wavelets for each in shared] == [2000, 2000] and min(each.held for each in shared) > 1
