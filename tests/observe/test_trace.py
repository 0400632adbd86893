import dataclasses
import json
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from bottlenecks import Chain
from gmg_vcycle import GmgVcycle
from ipu_gcn import IpuGcn
from ipu_gmg import IpuGmg
from ipu_stream import IpuStream
from profiled_programs import Talk
from random_programs.cases import Case
from wsesim import ProgramWarning, run


def tracks_of(result, path):
    """The slices by PE and track."""
    result.write_trace(path)
    events = json.loads(path.read_text())["traceEvents"]
    pes = {e["pid"]: e["args"]["name"].partition(", 1 us")[0] for e in events if e["name"] == "process_name"}
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[pes[event["pid"]], names[event["pid"], event["tid"]]].append(event)
    return tracks


def test_each_pe_has_tracks_for_its_states_its_core_and_its_threads(talk, tmp_path):
    tracks = tracks_of(talk, tmp_path / "trace.json")
    sender, receiver = "PE (0, 0)", "PE (2, 0)"
    gapless = {(pe, name) for pe in (sender, receiver) for name in ("state", "core")}
    assert tracks.keys() == gapless | {(sender, "microthread 2"), (receiver, "main thread")}
    for slices in map(tracks.get, gapless):
        assert all(a["ts"] + a["dur"] == b["ts"] for a, b in pairwise(slices))
        assert sum(event["dur"] for event in slices) == talk.cycles
    assert [event["name"] for event in tracks[sender, "state"]] == ["(none)", "THINK", "TALK", "DONE"]
    longest = max(tracks[sender, "core"], key=lambda event: event["dur"])
    assert (longest["name"], longest["dur"]) == ("declared: pe.spend(self.think)", 5000)
    assert longest["args"]["source"].startswith("profiled_programs.py:")
    assert [event["name"] for event in tracks[receiver, "main thread"]] == ["self.x[:] = self.inbox"]


SOME_PES = {"trace_pes": [(0, 0), (1, 2), (3, 3)]}
KINDS = {
    "mesh": (GmgVcycle(size=4), SOME_PES),
    "some cycles": (GmgVcycle(size=4), SOME_PES | {"trace_cycles": (1003, 9001)}),
    "ipu": (IpuGmg(size=16), {"overrides": {"chip.tiles": 7}}),
    "pod": (IpuGmg(size=8), {"machine": "bow-2000"}),
    "launches": (IpuGcn(nodes=96, features=8, hidden=8, steps=2), {}),
    "I/O tiles": (IpuStream(rows=5, tiles=6, elements=100, io_tiles=4), {}),
}


@pytest.mark.parametrize("program, settings", KINDS.values(), ids=KINDS)
def test_no_slice_overlaps_another_on_its_track(program, settings, tmp_path):
    """Perfetto drops those that partly do."""
    result = run(program, **settings)
    tracks = tracks_of(result, tmp_path / "trace.json")
    assert sum(map(len, tracks.values())) >= len(result.profile.events) > 20
    for slices in tracks.values():
        times = [time for event in slices for time in (event["ts"], event["ts"] + event["dur"])]
        assert times == sorted(times)
        assert all(isinstance(time, int) for time in times)  # which no viewer rounds


@pytest.mark.parametrize("seed", range(0, 60, 3))
def test_nor_does_one_in_a_random_program(seed):
    seen = Case(seed).run("fast")
    for events in (value for name, value in seen.items() if name.startswith("profile.events")):
        for thread in np.unique(events["thread"]):
            times = np.ravel(events[events["thread"] == thread][["start", "end"]].tolist())
            assert (np.diff(times) >= 0).all()


def test_a_full_trace_of_an_ipu_warns(tmp_path, monkeypatch):
    monkeypatch.setattr("wsesim.ipu.simulation.MAX_EVENTS", 10)
    with pytest.warns(ProgramWarning, match="the trace is full"):
        run(IpuGmg(size=4)).write_trace(tmp_path / "trace.json")


def test_a_trace_of_cycles_after_the_end_warns(tmp_path):
    result = run(Talk(), trace_pes="auto", trace_cycles=(10**6, 10**7))
    with pytest.warns(ProgramWarning, match="holds no events"):
        assert not tracks_of(result, tmp_path / "trace.json")


def test_a_full_trace_warns_and_long_names_are_cut(talk, tmp_path):
    states, events = ["S" * 10_000] * len(talk.profile.states), np.tile(talk.profile.events, 20)
    profile = dataclasses.replace(talk.profile, states=states, events=events, traced_until=1234)
    with pytest.warns(ProgramWarning, match="lacks events from cycle 1,234"):
        dataclasses.replace(talk, profile=profile).write_trace(tmp_path / "trace.json")
    assert (tmp_path / "trace.json").stat().st_size < 200 * len(events)


def test_the_critical_path_has_arrows_between_its_slices(tmp_path):
    run(Chain(), critical_path=True, trace_pes="auto").write_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {e["pid"]: e["args"]["name"].split(", 1 us")[0] for e in events if e["name"] == "process_name"}
    starts, ends = ([e for e in events if e["ph"] == phase] for phase in "sf")
    assert [(names[a["pid"]], names[b["pid"]]) for a, b in zip(starts, ends, strict=True)] == [
        (f"PE ({x}, 0)", f"PE ({x + 1}, 0)") for x in range(15)
    ]
    for start, end in zip(starts, ends, strict=True):
        assert start["id"] == end["id"] and start["ts"] < end["ts"]
        for arrow in (start, end):
            own = [
                e for e in events if e["ph"] == "X" and (e["pid"], e["tid"]) == (arrow["pid"], arrow["tid"])
            ]
            assert sum(e["ts"] < arrow["ts"] < e["ts"] + e["dur"] for e in own) == 1
