"""A profile's events in the JSON trace format of Chrome, which Perfetto opens."""

import json
import os
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import numpy as np

from wsesim.errors import Source, shortened
from wsesim.image.isa import MAIN_THREAD, NONE
from wsesim.observe.critical_path import CAUSES, KINDS, MAX_SEGMENTS, CriticalPath, coarsened
from wsesim.observe.ipu_profile import Profile as IpuProfile
from wsesim.observe.profile import ACTIVITIES, Profile, code_of

STATES, CORE, FIRST_THREAD, PATH = 1, 2, 3, 100  # tracks
MAX_NAME = 80  # characters; the engine bounds the number of events, and this their size


def write_trace(profile: Profile, file: BinaryIO) -> None:
    _write(_events(profile), profile.traced_until, file)


def write_ipu_trace(profile: IpuProfile, file: BinaryIO) -> None:
    _write(_steps(profile), profile.traced_until, file)


def _write(events: Iterable[dict[str, Any]], traced_until: int | None, file: BinaryIO) -> None:
    """A cycle is written as a microsecond, since viewers round to nanoseconds and slices would overlap."""
    about = {"time": "simulated; 1 us stands for 1 cycle", "traced_until": traced_until}
    file.write(f'{{"otherData":{json.dumps(about)},"traceEvents":['.encode())
    encode = json.JSONEncoder(separators=(",", ":")).encode
    for number, event in enumerate(events):
        file.write(f"{',' if number else ''}\n{encode(event)}".encode())
    file.write(b"\n]}\n")


def _events(profile: Profile) -> Iterator[dict[str, Any]]:
    events, lines = profile.events, _lines(profile)
    places = dict.fromkeys(zip(events["x"].tolist(), events["y"].tolist(), strict=True))
    if profile.critical_path:
        pids = {pe: pid for pid, pe in enumerate(places, 1)}
        yield from _path(profile.critical_path, profile._traced_cycles, pids)
    for pid, (x, y) in enumerate(places, 1):
        own = events[(events["x"] == x) & (events["y"] == y)]
        yield _name_of_pe(pid, x, y)
        for tid, name in _tracks(own).items():
            yield _metadata("thread_name", pid, tid, name=name)
            yield _metadata("thread_sort_index", pid, tid, sort_index=tid)
        for start, end, state in _stays(own[own["thread"] == NONE]):
            yield _slice(shortened(profile.states[state], MAX_NAME), pid, STATES, start, end)
        for start, end, thread, line in own[["start", "end", "thread", "line"]].tolist():
            activity, text, place = lines[line]
            if thread == NONE:
                event = _slice(f"{activity}: {text}" if text else activity, pid, CORE, start, end)
            else:
                event = _slice(text or place, pid, FIRST_THREAD + thread, start, end)
            yield event | {"args": {"source": place}} if place else event


def _path(
    path: CriticalPath, span: tuple[int, int], pids: dict[tuple[int, int], int]
) -> Iterator[dict[str, Any]]:
    """A track on each PE where it does more than cross the router, with arrows from one to the next."""
    segments = path.segments.copy()
    segments["start"], segments["end"] = segments["start"].clip(*span), segments["end"].clip(*span)
    segments = segments[(segments["start"] < segments["end"]) & (segments["kind"] != KINDS.index("hop"))]
    last, tracked = None, set()
    for number, (x, y, start, end, kind, line) in enumerate(coarsened(segments, MAX_SEGMENTS).tolist()):
        if (x, y) not in pids:
            pids[x, y] = len(pids) + 1
            yield _name_of_pe(pids[x, y], x, y)
        if (pid := pids[x, y]) not in tracked:
            tracked.add(pid)
            yield _metadata("thread_name", pid, PATH, name="critical path")
        source, cause = path.lines[line], CAUSES[KINDS[kind]]
        event = _slice(f"{cause}: {code_of(source, MAX_NAME)}" if source else cause, pid, PATH, start, end)
        yield event | {"args": {"source": _place(source)}} if source else event
        if last and last[0] != pid:  # each end of an arrow must lie inside a slice
            arrow = {"name": "critical path", "cat": "path", "id": number, "tid": PATH}
            yield arrow | {"ph": "s", "pid": last[0], "ts": last[1] - 0.5}
            yield arrow | {"ph": "f", "bp": "e", "pid": pid, "ts": start + 0.5}
        last = pid, end


def _name_of_pe(pid: int, x: int, y: int) -> dict[str, Any]:
    return _metadata("process_name", pid, 0, name=f"PE ({x}, {y}), 1 us = 1 simulated cycle")


def _place(source: Source) -> str:
    return f"{shortened(os.path.basename(source.file), MAX_NAME)}:{source.line}"


def _steps(profile: IpuProfile) -> Iterator[dict[str, Any]]:
    """Some tiles start a step while others are in the last, so a slice begins once that has ended on all."""
    yield _metadata("process_name", 1, 0, name="IPU, 1 us = 1 simulated cycle")
    tids, ends = dict[str, int](), dict[str, int]()
    for number, is_io, start, end in profile.events.tolist():
        step = profile.steps[number]
        track = f"{'I/O' if is_io else 'compute'} tiles: {step.activity}"
        if track not in tids:
            tids[track], ends[track] = len(tids) + 1, 0
            yield _metadata("thread_name", 1, tids[track], name=track)
        begin, ends[track] = max(start, ends[track]), max(end, ends[track])
        event = _slice(shortened(step.name, MAX_NAME), 1, tids[track], begin, ends[track])
        yield event | {"args": {"cycles": end - start, "first_start": start, "last_end": end}}


def _lines(profile: Profile) -> list[tuple[str, str, str]]:
    """The activity, the text and the place of each."""
    return [
        (
            ACTIVITIES.get(kind, kind),
            code_of(source, MAX_NAME) if source else "",
            _place(source) if source else "",
        )
        for source, kind in profile.lines
    ]


def _tracks(events: np.ndarray) -> dict[int, str]:
    return {STATES: "state", CORE: "core"} | {
        FIRST_THREAD + thread: "main thread" if thread == MAIN_THREAD else f"microthread {thread}"
        for thread in np.unique(events["thread"]).tolist()
        if thread != NONE
    }


def _stays(core: np.ndarray) -> list[list[int]]:
    """The start, the end and the state of each run of events in one state."""
    stays: list[list[int]] = []
    for start, end, state in core[["start", "end", "state"]].tolist():
        if stays and stays[-1][2] == state:
            stays[-1][1] = end
        else:
            stays.append([start, end, state])
    return stays


def _slice(name: str, pid: int, tid: int, start: int, end: int) -> dict[str, Any]:
    return {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start, "dur": end - start}


def _metadata(kind: str, pid: int, tid: int, **args: object) -> dict[str, Any]:
    return {"ph": "M", "name": kind, "pid": pid, "tid": tid, "args": args}
