"""The critical path and its advice, on programs whose bottleneck is known."""

import json
import re
import warnings
from contextlib import suppress
from unittest import mock

import numpy as np
import pytest

import random_images
import random_programs
from bottlenecks import BankClash, BlockingSend, Chain, Copies, Launched, Looping, SharedLink, SlowPe
from csl_row import compile_row, eastwards
from profiled_programs import WORDS, Talk
from wsesim import (
    InputError,
    Kernel,
    Layout,
    Runtime,
    SimulationError,
    export,
    f32,
    load_machine,
    pe,
    run,
    var,
)
from wsesim.host.settings import Settings
from wsesim.host.simulation.base import Simulation
from wsesim.host.simulation.critical_path import Replayable
from wsesim.observe.profile import code_of

pytestmark = pytest.mark.filterwarnings("ignore::wsesim.ProgramWarning")


def check_sums(path, cycles):
    starts, ends = path.segments["start"], path.segments["end"]
    assert [0, *ends] == [*starts, cycles] and (ends > starts).all()
    assert path.cycles == sum(path.causes.values()) == cycles


def traced(program, **settings):
    result = run(program, critical_path=True, **settings)
    check_sums(result.profile.critical_path, result.cycles)
    return result


def best_advice(result, kind):
    """In most of these programs one PE also works more than the others."""
    return next(each for each in result.profile.advice if each.kind != "slow_pe" or kind == "slow_pe")


@pytest.mark.parametrize(
    ("program", "kind", "cause", "mark", "place", "settings"),
    [
        (SlowPe, "slow_pe", "vector", "# slow", (2, 1), {}),
        (SharedLink, "link", "link", "# sends", (1, 0), {}),
        (Chain, "chain", "transfer", "# passes on", (0, 0), {}),
        (BankClash, "bank_clash", "bank_clash", "# clashes", (0, 0), {}),
        (BlockingSend, "blocking_send", "transfer", "# blocks", (0, 0), {}),
        (Copies, "host", "copy", "# copies", None, {"timed_copies": True}),
    ],
)
def test_the_advice_names_the_bottleneck_and_its_gain(program, kind, cause, mark, place, settings):
    result = traced(program(), **settings)
    advice, path = best_advice(result, kind), result.profile.critical_path
    assert (advice.kind, advice.pe) == (kind, place) and advice.source.text.endswith(mark)
    assert path.causes[cause] >= 0.9 * advice.gain > 0.3 * result.cycles
    assert "other" not in path.causes
    gain = result.cycles - run(program(cured=True), **settings).cycles
    assert gain == pytest.approx(advice.gain, rel=0.05)


def test_the_advice_names_a_seam_and_what_a_single_wafer_would_gain():
    result = traced(Talk(), machine="wse3x2", overrides={"mesh.origin_x": 761})
    advice = best_advice(result, "seam")
    assert (advice.kind, advice.pe) == ("seam", (0, 0)) and "self.outbox" in advice.source.text
    assert result.cycles - run(Talk()).cycles == pytest.approx(advice.gain, rel=0.05)


def test_it_says_what_takes_over():
    before, after = (traced(BankClash(cured=cured, rival=8000)) for cured in (False, True))
    advice = best_advice(before, "bank_clash")
    assert advice.kind == "bank_clash" and advice.then.startswith("PE (1, 0) has 8,0")
    assert before.cycles - after.cycles == pytest.approx(advice.gain, abs=5)
    assert advice.gain < before.profile.critical_path.causes["bank_clash"] / 2
    assert after.profile.critical_path.causes["declared"] == 8000


def test_a_clash_has_its_arrays_and_a_cure():
    result = run(BankClash(), profile=True)
    (clash,), symbols = result.profile.clashes, Runtime(BankClash().layout()).footprint()[0]["symbols"]
    assert {each.name: each.address for each in clash.operands} == {
        name: symbols[name]["address"] for name in ("first", "second")
    }
    assert clash.cure == "put 4 bytes of padding before 'second', such as 1 more element in 'first'"
    assert (clash.cycles, clash.cured) == (20 * 256, 1)
    assert run(BankClash(cured=True), profile=True).profile.clashes == []


@pytest.mark.parametrize("engine", ["fast", "tick"])
def test_the_path_follows_the_wavelets(engine):
    result, machine = traced(Talk(), engine=engine), load_machine("wse3")
    path = result.profile.critical_path
    way = (
        2 * machine["router.hop_cycles"]
        + machine["router.to_router_cycles"]
        + machine["router.to_core_cycles"]
    )
    assert (path.causes["launch"], path.causes["declared"]) == (machine["host.launch_cycles"], 5000)
    assert path.causes["hop"] == way
    assert path.causes["transfer"] == WORDS - 1 + (WORDS - 1) // machine["router.burst_words"]
    assert result.profile.assumed.declared == 5000
    assert list(dict.fromkeys(path.segments["x"])) == [0, 1, 2]
    plain = run(Talk(), profile=True)
    assert result.digest == plain.digest and np.array_equal(result.profile.by_line, plain.profile.by_line)


def test_the_json_has_the_segments():
    result = traced(Talk())
    path = json.loads(result.to_json())["profile"]["critical_path"]
    assert path["cycles"] == result.cycles == sum(each["end"] - each["start"] for each in path["segments"])
    longest = max(path["segments"], key=lambda each: each["end"] - each["start"])
    assert (longest["pe"], longest["kind"], longest["file"]) == ([0, 0], "declared", "profiled_programs.py")
    assert path["lines"][0]["line"] == longest["line"]


def test_a_long_path_is_coarsened_and_keeps_its_totals():
    whole = traced(SlowPe()).profile.critical_path
    with (
        mock.patch("wsesim.engine.profile_arrays.MAX_STEPS", 50),
        mock.patch("wsesim.observe.summary.MAX_SEGMENTS", 20),
        mock.patch("wsesim.engine.store._SPOOLED_BYTES", 1),
        mock.patch("wsesim.engine.history._MOST_UNPACKED_BYTES", 1000),
        mock.patch("wsesim.engine.history._LONGEST_WINDOW", 16),
        mock.patch("wsesim.engine.drivers._NATIVE_AFTER", 0),
        mock.patch("wsesim.engine.fast.translations._keep"),
    ):
        result = traced(SlowPe())
        listed = json.loads(result.to_json())["profile"]["critical_path"]["segments"]
    coarse = result.profile.critical_path
    assert len(listed) == 20 < len(coarse.segments) < len(whole.segments)
    assert sum(each["end"] - each["start"] for each in listed) == whole.cycles
    assert coarse.ranked_lines() == whole.ranked_lines()


def test_a_csl_programs_path_crosses_a_data_task():
    code = """
    var a = @zeros([40]f32);
    export var total: f32 = 0.0;
    task take(value: f32) void { total = total / 3.0 + value; }
    fn main() void { if (x == 0) @fmovs(to(40, .{}), all(&a)); }
    comptime {
      @initialize_queue(iq, .{ .color = c[0] });
      @initialize_queue(oq, .{ .color = c[0] });
      if (x == 1) @bind_data_task(take, @get_data_task_id(iq));
    }
    """
    with Runtime(compile_row(code, 2, eastwards(0)), critical_path=True) as runtime:
        runtime.launch("go")
    path = runtime.profile().critical_path
    check_sums(path, runtime.cycles)
    source, causes = path.ranked_lines()[0]
    assert (
        source.text.startswith("task take") and causes["scalar"] >= 40 * runtime.machine["core.divide_cycles"]
    )
    assert path.by_pe[0, 0] > 0 and "other" not in path.causes


def test_the_cure_of_a_clash_works_in_csl():
    code = """
    var y = @zeros([%d]f32);
    var v = @zeros([%d]f32);
    const ys = @get_dsd(mem1d_dsd, .{ .base_address = &y, .extent = 256 });
    const vs = @get_dsd(mem1d_dsd, .{ .base_address = &v, .extent = 256 });
    fn main() void { for (@range(u16, 10)) |_| @fmacs(ys, ys, vs, 2.0); } // a private remark
    """

    def profile_of(*lengths):
        with Runtime(compile_row(code % lengths), critical_path=True) as runtime:
            runtime.launch("go")
        return runtime.profile()

    before = profile_of(256, 256)
    advice = before.advice[0]
    longer = re.search(r"such as 1 more element in '(\w)'", advice.change)[1]
    after = profile_of(256 + (longer == "y"), 256 + (longer == "v"))
    assert before.cycles - after.cycles == advice.gain == 2560 and not after.clashes
    assert code_of(advice.source).endswith("2.0); }")


def test_a_path_is_the_same_on_any_number_of_threads_and_with_checkpoints(tmp_path):
    class Tall(Launched):
        def layout(self):
            layout = Layout(16, 64)
            layout.place(Looping(layout, 1 + layout.x * layout.y % 7))
            return layout

    one = traced(Tall(), threads=1)
    two = traced(Tall(), threads=2, checkpoint=tmp_path / "c", checkpoint_every=0)
    assert np.array_equal(one.profile.critical_path.segments, two.profile.critical_path.segments)
    assert one.profile.latencies == two.profile.latencies


def test_the_replay_is_silent_and_has_the_hosts_old_values(capsys):
    class Printing(Kernel):
        def __init__(self):
            self.count = var(f32)

        @export
        def main(self):
            print("once")
            while self.count > 0:
                self.count -= 1
            pe.release_host()

    layout, values = Layout(1), np.array([50], np.float32)
    layout.place(Printing())
    with Runtime(layout, critical_path=True) as runtime:
        runtime.write("count", values)
        values[:] = 0
        runtime.launch("main")
    check_sums(runtime.profile().critical_path, runtime.cycles)
    assert capsys.readouterr().out.count("once") == 1


def test_an_ipu_refuses_it():
    from ipu_stream import IpuStream

    with pytest.raises(InputError, match="critical path"):
        run(IpuStream(), critical_path=True)


def path_of_program(seed, large=False):
    case = random_programs.Case(seed, large)
    runtime = Runtime(
        case.layout, overrides=case.constants, max_cycles=20_000, critical_path=True, on_print=lambda *_: None
    )
    with suppress(SimulationError):
        for launch in case.launches:
            if launch[0] == "main":
                case._stream(runtime)
            runtime.launch(*launch)
        runtime.stop()
        return runtime.profile().critical_path, runtime.cycles
    return None


def path_of_image(seed, large=False):
    """Few of them come to rest, so the run is cut off."""
    case, settings = random_images.Case(seed, large), Settings(critical_path=True, on_print=lambda *_: None)
    simulation = Replayable(Simulation(case.image, settings), settings)
    arguments = {number: [case.rounds[0].fuel] for number in range(len(case.image.kernels))}
    with suppress(SimulationError), warnings.catch_warnings(action="ignore"):
        simulation.send("main", arguments, case.image.placement >= 0)
        simulation.run_round(3000, False)
        simulation.stop()
        return simulation.profile(0, True).critical_path, simulation.cycles
    return None


@pytest.mark.parametrize(("path_of", "seeds"), [(path_of_program, 12), (path_of_image, 40)])
def test_every_cycle_of_a_random_run_is_explained(path_of, seeds):
    found = [*filter(None, map(path_of, range(seeds)))]
    assert len(found) > seeds // 2
    for path, cycles in found:
        check_sums(path, cycles)
        # Only a random image has tasks whose end takes no cycle, after which the core waits for one.
        other = path.segments[path.segments["kind"] == path.kinds.index("other")]
        assert (other["end"] - other["start"] <= (path_of is path_of_image)).all()
