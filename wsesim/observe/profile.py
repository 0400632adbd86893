"""Where the cycles of a run went. docs/profiling.md explains how they are counted."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wsesim.errors import Source, public_path, shortened
from wsesim.observe.notebook import html_table

# In the order in which they are shown: work first.
ACTIVITIES = {
    "vector": "vector",
    "scalar": "scalar",
    "declared": "declared",
    "send_wait": "waiting to send",
    "receive_wait": "waiting to receive",
    "idle": "idle",
}
TOP_LINES = 20
TOP_ROWS = 8  # of a table
MAX_TEXT = 160  # characters of a source line
_BEFORE_COMMENT = re.compile(r"""(?:'[^']*'|"[^"]*"|[^#])*""")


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
    copy_cycles: int  # of the host, which only the frames and the events span
    frame_cycles: int
    busy: np.ndarray = field(repr=False)  # [y, x, frame]: cycles of vector, scalar and declared work
    waiting: np.ndarray = field(repr=False)  # likewise, of waiting to send or to receive
    events: np.ndarray = field(repr=False)  # of the traced PEs: x, y, start, end, thread, line, state
    traced_until: int | None  # the cycle from which the trace lacks events, if it ran out of room
    _is_traced: bool = field(default=False, repr=False)  # the traced cycles may hold no event

    def _repr_html_(self) -> str:
        by_state, by_line = top_rows(self, "all states")
        return (
            f"<p>Shares of {self.cycles:,} simulated cycles, over all PEs</p>"
            + html_table(["top states", "share", *ACTIVITIES.values()], by_state)
            + html_table(["top lines", "share", "source"], by_line)
        )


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

    def as_json(self) -> dict[str, Any]:
        return {
            "file": public_path(self.source.file),
            "line": self.source.line,
            "cycles": self.cycles,
            "activities": self.activities,
            "bank_clash": self.bank_clash,
        }


def code_of(source: Source, most: int = MAX_TEXT) -> str:
    """A line without its comment, which was not written for those who are sent a report or a trace."""
    return _BEFORE_COMMENT.findall(shortened(source.text, most))[0].rstrip()


def summarise(profile: Profile) -> dict[str, Any]:
    """Summed over the PEs, which makes it small enough for the JSON result."""
    states = cycles_by_state(profile)
    return {
        "activities": {name: sum(row[name] for row in states.values()) for name in ACTIVITIES},
        "states": states,
        "lines": [line.as_json() for line in ranked_lines(profile)[:TOP_LINES]],
    }


def top_rows(profile: Profile, whole: str) -> tuple[list[list[str]], list[list[str]]]:
    """The cells of two tables of shares: by state, under a first row named `whole`, and by source line."""
    summary = summarise(profile)
    states, total = summary["states"], sum(summary["activities"].values())
    shown = [(whole, summary["activities"])]
    shown += [(name, states[name]) for name in ranked_states(states)[:TOP_ROWS]]
    by_state = [
        [name, *(_share(cycles, total) for cycles in (sum(row.values()), *row.values()))]
        for name, row in shown
    ]
    by_line = [
        [os.path.basename(str(line.source)), _share(line.cycles, total), code_of(line.source)]
        for line in ranked_lines(profile)[:TOP_ROWS]
    ]
    return by_state, by_line


def cycles_by_state(profile: Profile) -> dict[str, dict[str, int]]:
    """Without the states that no PE entered."""
    totals = profile.by_state.sum(axis=(0, 1)).tolist()
    return {
        state: {name: row[profile.activities.index(name)] for name in ACTIVITIES}
        for state, row in zip(profile.states, totals, strict=True)
        if any(row)
    }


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


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"
