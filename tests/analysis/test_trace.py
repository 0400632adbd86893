import dataclasses
import json
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from profiled_programs import Talk
from wsesim import ProgramWarning, run


def tracks_of(result, path):
    """The slices by PE and track."""
    result.write_trace(path)
    events = json.loads(path.read_text())["traceEvents"]
    pes = {e["pid"]: e["args"]["name"][:9] for e in events if e["name"] == "process_name"}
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
