"""Where the cycles of a run went. docs/profiling.md explains how they are counted."""

import os
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from wsesim.engine.profile_arrays import NO_STATE
from wsesim.errors import Source, shortened
from wsesim.observe.critical_path import CriticalPath
from wsesim.observe.findings import Advice, Assumed, Clash, Latency, Operand, Work
from wsesim.observe.notebook import Part, parts_html

# In the order in which they are shown: work first.
ACTIVITIES = {
    "vector": "vector",
    "scalar": "scalar",
    "declared": "declared",
    "send_wait": "waiting to send",
    "receive_wait": "waiting to receive",
    "idle": "idle",
}
K = TypeVar("K", bound=Hashable)
TOP_ROWS = 8  # of a table
_SOURCE_WIDTH = 46  # there
MAX_TEXT = 160  # characters of a source line
_BARE_DECORATOR = re.compile(r"@\w+(\([^#]*\))?")
_BEFORE_COMMENT = re.compile(r"""(?:'[^']*'|"[^"]*"|[^#])*""")
_BEFORE_CSL_COMMENT = re.compile(r'(?:"[^"]*"|(?!//).)*')


@dataclass(frozen=True, eq=False)
class Profile:
    """Arrays over PEs are indexed [y, x, ...]. For each PE, `by_state` adds up to `cycles`."""

    cycles: int
    activities: list[str]
    states: list[str]
    by_state: np.ndarray = field(repr=False)  # [y, x, state, activity]
    lines: list[tuple[Source | None, str]] = field(repr=False)  # with an activity, or "bank_clash"
    by_line: np.ndarray = field(repr=False)  # [y, x, line]; adds up too, without the bank clashes
    hops: np.ndarray = field(repr=False)  # [y, x, color, side]: wavelets sent west, east, north and south
    copy_cycles: int  # of the host, which only the events and the critical path span
    frame_cycles: int
    busy: np.ndarray = field(repr=False)  # [y, x, frame]: cycles of vector, scalar and declared work
    waiting: np.ndarray = field(repr=False)  # likewise, of waiting to send or to receive
    events: np.ndarray = field(repr=False)  # of the traced PEs: x, y, start, end, thread, line, state
    traced_until: int | None  # the cycle from which the trace lacks events, if it ran out of room
    work: list[Work] = field(repr=False)
    work_by_state: np.ndarray = field(repr=False)  # [state]: FLOPs, and bytes of SRAM
    latencies: list[Latency] = field(repr=False)
    clashes: list[Clash] = field(repr=False)
    assumed: Assumed = field(repr=False)
    transitions: list[tuple[str, str]] = field(repr=False)  # that some PE has made
    final_routes: np.ndarray = field(repr=False)  # [y, x, color]: the masks of inputs and of outputs
    warnings: list[str] = field(repr=False)  # given when the run stopped
    critical_path: CriticalPath | None = None
    advice: list[Advice] = field(default_factory=list, repr=False)
    _traced_cycles: tuple[int, int] = field(default=(0, 0), repr=False)
    _is_traced: bool = field(default=False, repr=False)  # the traced cycles may hold no event

    def _repr_html_(self) -> str:
        return parts_html(top_parts(self))


PARTS = (Profile, Work, Latency, Clash, Operand, Assumed, CriticalPath, Advice)


@dataclass
class Line:
    """A source line, its columns of `Profile.by_line`, and their cycles on all PEs."""

    source: Source
    columns: list[int] = field(default_factory=list)
    activities: dict[str, int] = field(default_factory=dict)
    bank_clash: int = 0

    @property
    def cycles(self) -> int:
        return sum(self.activities.values())

    @property
    def waiting(self) -> int:
        return self.activities.get("send_wait", 0) + self.activities.get("receive_wait", 0)


def code_of(source: Source, most: int = MAX_TEXT) -> str:
    """A line without its comment, which was not written for those who are sent a report or a trace."""
    text, is_csl = source.text, source.file.endswith(".csl")
    if not is_csl and _BARE_DECORATOR.fullmatch(text):  # where a method is entered; the next line names it
        text += " " + Source(source.file, source.line + 1).text
    pattern = _BEFORE_CSL_COMMENT if is_csl else _BEFORE_COMMENT
    return pattern.findall(shortened(text, most))[0].rstrip()


def work_by(profile: Profile, key: Callable[[Work], K]) -> dict[K, dict[str, int]]:
    """The most FLOPs first, and then the most bytes."""
    totals: dict[K, dict[str, int]] = {}
    for work in profile.work:
        sums = totals.setdefault(key(work), dict.fromkeys(("elements", "flops", "sram_bytes"), 0))
        for name in sums:
            sums[name] += getattr(work, name)
    return dict(sorted(totals.items(), key=lambda item: (-item[1]["flops"], -item[1]["sram_bytes"])))


def cycles_by_state(profile: Profile) -> dict[str, dict[str, int]]:
    """Without the states that no PE entered."""
    totals = profile.by_state.sum(axis=(0, 1)).tolist()
    return {
        state: {name: row[profile.activities.index(name)] for name in ACTIVITIES}
        for state, row in zip(profile.states, totals, strict=True)
        if any(row)
    }


def all_activities(states: Mapping[str, Mapping[str, int]]) -> dict[str, int]:
    return {name: sum(row[name] for row in states.values()) for name in ACTIVITIES}


def ranked_states(states: Mapping[str, Mapping[str, int]]) -> list[str]:
    return sorted(states, key=lambda name: -sum(states[name].values()))


def ranked_lines(profile: Profile) -> list[Line]:
    lines: dict[Source, Line] = {}
    for column, cycles in enumerate(profile.by_line.sum(axis=(0, 1)).tolist()):
        source, kind = profile.lines[column]
        if source is None or not cycles:
            continue
        line = lines.setdefault(source, Line(source))
        if kind == "bank_clash":  # these are among the vector cycles already
            line.bank_clash = cycles
        else:
            line.columns.append(column)
            line.activities[kind] = cycles
    return sorted(lines.values(), key=lambda line: -line.cycles)


def top_parts(profile: Profile) -> list[Part]:
    """Shares by state and by source line."""
    return [_states(profile), _lines(profile)]


def _states(profile: Profile) -> Part:
    states = cycles_by_state(profile)
    overall = all_activities(states)
    total = sum(overall.values())
    keys = [key for key in ACTIVITIES if key != "declared" or overall[key]]  # few programs declare any
    shown = [("all", overall), *((name, states[name]) for name in ranked_states(states)[:TOP_ROWS])]
    rows = [
        [name, share(sum(cycles.values()), total), *(share(cycles[key], total) for key in keys)]
        for name, cycles in shown
    ]
    headers = ["top states", "share", *(key.replace("_", "\n") for key in keys)]
    text = f"Shares of the {profile.cycles:,} simulated cycles of all PEs"
    if any(name == NO_STATE for name, _ in shown):
        text += f", where {NO_STATE} is outside any state or task"
    return Part([f"{text}:"], headers, rows, ["top states"])


def _lines(profile: Profile) -> Part:
    lines, total = ranked_lines(profile), int(profile.by_state.sum())
    shown, rest = (sum(line.cycles for line in part) for part in (lines[:TOP_ROWS], lines[TOP_ROWS:]))
    rows = [
        [
            short_place(line.source),
            *(share(n, total) for n in (line.cycles, line.waiting, line.bank_clash)),
            short_code(line.source),
        ]
        for line in lines[:TOP_ROWS]
    ]
    text = (
        f"These lines take {share(shown, total)}, other lines {share(rest, total)}, "
        f"and idle cycles {share(total - shown - rest, total)}:"
    )
    return Part(
        [text], ["top lines", "share", "waiting", "bank\nclashes", "source"], rows, ["top lines", "source"]
    )


def short_place(source: Source | None) -> str:
    return os.path.basename(str(source)) if source else "(no line)"


def short_code(source: Source | None) -> str:
    return code_of(source, _SOURCE_WIDTH) if source else ""


def share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"
