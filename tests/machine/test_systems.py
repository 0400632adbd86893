"""Machines of several wafers, as the host, the results and the critical path see them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from bottlenecks import Chain, SharedLink
from profiled_programs import WORDS, Talk
from wsesim import CompileError, Kernel, Layout, Runtime, array, export, f32, load_machine, pe, run, u32, var
from wsesim.machine.links import LinkMap

pytestmark = pytest.mark.filterwarnings("ignore::wsesim.ProgramWarning")

STAGES = ("link_word", "channel_in", "channel_out", "out_hop", "row_word", "pe_out", "copy", "transaction")
FREE = {f"host.{name}_cycles": 0 for name in STAGES}
CORNER = {"mesh.origin_x": 762 - 3, "mesh.origin_y": 1172 - 4}  # of 4 x 6 PEs, 3 x 4 lie on the first wafer


class Clock(Kernel):
    def __init__(self):
        self.started, self.data = var(u32), array(f32, 100)

    @export
    def main(self):
        self.started = pe.clock()
        pe.release_host()


def clocks(width=4, height=6):
    (layout := Layout(width, height)).place(Clock())
    return layout


@pytest.mark.parametrize(
    ("name", "overrides", "room"),
    [
        ("wse3", {}, (762, 1172)),
        ("wse3x2", {}, (1524, 1172)),
        ("wse3x4", CORNER, (765, 1176)),
        ("wse3x8", {}, (3048, 2344)),
        ("wse2", {"system.wafers_y": 9, "mesh.origin_x": 1000}, (0, 4096)),
    ],
)
def test_a_layout_has_room_from_its_origin_to_the_last_wafers_edge(name, overrides, room):
    assert load_machine(name, overrides).room == room


def test_a_layout_that_does_not_fit_is_refused():
    Runtime(clocks(1524, 1), "wse3x2")
    with pytest.raises(CompileError, match="1525 x 1 PEs do not fit on the 1524 x 1172 of wse3x2"):
        Runtime(clocks(1525, 1), "wse3x2")
    with pytest.raises(CompileError, match=r"3 x 4 of wse3 that start at the layout's origin \(759, 1168\)"):
        Runtime(clocks(), "wse3", overrides=CORNER)


@pytest.mark.parametrize("name", ["wse3x2", "wse3x4", "wse3x8"])
def test_the_figures_of_a_seam_are_marked_as_assumed(name):
    settings = load_machine(name).settings
    assert {settings[key].status for key in settings if key.startswith(("seam.", "system."))} == {"assumed"}


@pytest.mark.parametrize(
    ("options", "wafers", "words"),
    [
        ("", 1, "wavelet hops, simulated"),
        ("--machine wse3x2", 1, "on 1 of 2 wafers"),
        ("--machine wse3x2 --set mesh.origin_x=761", 2, "on 2 of 2 wafers"),
        ("--machine wse3x8 --set mesh.origin_x=1523", 2, "on 2 of 8 wafers"),
    ],
)
def test_a_run_says_how_many_wafers_it_touches(cli, tmp_path, options, wafers, words):
    assert words in cli(f"run two_pes {options} --json {tmp_path / 'result.json'}").out
    assert json.loads((tmp_path / "result.json").read_text())["wafers"] == wafers


def test_reports_comparisons_and_sweeps_say_so_too(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("run two_pes --machine wse3x2 --json a.json --report a.html")
    cli("run two_pes --machine wse3x2 --json b.json --set mesh.origin_x=761")
    assert "1 of 2 wafers" in Path("a.html").read_text("utf-8")
    assert "1 of 2 wafers" in run(Talk(), "wse3x2")._repr_html_()
    assert ["wafers", "1", "2"] in [
        line.split()[:3] for line in cli("compare a.json b.json").out.splitlines()
    ]
    sweep = "sweep two_pes --machine wse3x2 --set mesh.origin_x=0,761 --jobs 1 --cache cache --csv a.csv"
    assert "wafers" in cli(sweep).out
    assert [row["wafers"] for row in csv.DictReader(Path("a.csv").read_text().splitlines())] == ["1", "2"]


@pytest.mark.parametrize(("timed", "rows"), [(False, [0, 1, 2, 3, 0, 1]), (True, [30, 21, 12, 3, 10, 1])])
def test_a_launch_starts_on_all_wafers_at_once(timed, rows):
    skews = {"host.skew_x_cycles": 100, "host.skew_y_cycles": 1, "host.skew_north_cycles": 10}
    runtime = Runtime(clocks(), "wse3x4", overrides=CORNER | skews, timed_copies=timed)
    runtime.launch("main")
    started = runtime.read("started")[..., 0].astype(int)
    expected = np.add.outer(rows, [0, 100, 200, 0])
    assert (started - started[0, 0]).tolist() == (expected - expected[0, 0]).tolist()


@pytest.mark.parametrize(
    ("is_inbound", "host", "cycles"),
    [
        (True, {"channel_in_cycles": 5}, 5 * 3 * 4 * 100),
        (True, {"channel_in_cycles": 5, "channels": 2}, 5 * 3 * 2 * 100),
        (True, {"row_word_cycles": 7}, 7 * 3 * 100),
        (True, {"link_word_cycles": 2}, 2 * 4 * 6 * 100),
        (False, {"channel_out_cycles": 5, "out_hop_cycles": 2}, (5 + 2 * 1) * 3 * 4 * 100),
    ],
)
def test_each_wafer_has_its_own_channels_to_the_host(is_inbound, host, cycles):
    overrides = CORNER | FREE | {f"host.{name}": value for name, value in host.items()}
    runtime = Runtime(clocks(), "wse3x4", overrides=overrides, timed_copies=True)
    runtime.write("data", np.zeros((6, 4, 100), np.float32)) if is_inbound else runtime.read("data")
    assert runtime.copy_cycles == cycles


def test_the_critical_path_names_the_seam():
    result = run(Talk(), "wse3x2", overrides={"mesh.origin_x": 761}, critical_path=True)
    assumed, path = result.profile.assumed.cycles, result.profile.critical_path
    assert (assumed["seam.crossing_cycles"], assumed["seam.word_cycles"]) == (2000, 27 * (WORDS - 1))
    assert "mesh.die_width" not in assumed and "other" not in path.causes
    assert sum(path.causes.values()) == result.cycles


def test_the_critical_path_counts_the_turns_on_a_seam():
    result = run(SharedLink(), "wse3x2", overrides={"mesh.origin_x": 760}, critical_path=True)
    words = result.profile.hops[0, 1].sum()
    assert result.profile.assumed.cycles["seam.word_cycles"] == 27 * (words - 1)


def test_the_critical_path_tells_detours_from_die_crossings():
    dies = {"mesh.origin_x": 63, "mesh.origin_y": 100, "router.die_crossing_cycles": 500}
    machine = load_machine("wse3", dies | {"defects.percent": 25})
    detours = LinkMap(machine, 3, 1).sides[1]["delay"].sum() - 3 * machine["router.hop_cycles"] - 500
    assumed = run(Talk(), machine, critical_path=True).profile.assumed.cycles
    assert (assumed["router.die_crossing_cycles"], assumed["defects.detour_cycles"]) == (500, detours)


def test_the_advice_does_not_promise_that_a_tree_saves_the_seam():
    overrides = {"mesh.origin_x": 762 - 8, "seam.word_cycles": 1}
    chain, tree = (
        run(Chain(cured=cured), "wse3x2", overrides=overrides, critical_path=True) for cured in (False, True)
    )
    (advice,) = (each for each in chain.profile.advice if each.kind == "chain")
    assert advice.gain == pytest.approx(chain.cycles - tree.cycles, rel=0.05)
