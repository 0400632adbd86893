"""Results and profiles as Jupyter shows them: a few plain tables, with no script or style sheet."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

from wsesim.analysis.summary import ACTIVITIES, ranked_states, share, shortened, summarise

if TYPE_CHECKING:
    from wsesim.runs.result import Result
    from wsesim.runtime.profile import Profile

ROWS, REPORTED, MAX_CELL = 8, 16, 120


def result_html(result: Result) -> str:
    facts = {"PEs": result.pes, "cycles": result.cycles, "wavelet hops": result.wavelet_hops}
    table = facts_html(result, {name: f"{value:,}" for name, value in facts.items()})
    return table + (profile_html(result.profile) if result.profile else "")


def facts_html(result: Result, facts: dict[str, str]) -> str:
    options = ", ".join(f"{name}={value}" for name, value in result.options.items())
    rows = [("options", options or "none"), *facts.items()]
    reported = [(name, str(value)) for name, value in result.program.items()]
    reported += [(name, f"{values.dtype} {values.shape}") for name, values in result.arrays.items()]
    if len(reported) > REPORTED:
        reported[REPORTED:] = [("...", f"and {len(reported) - REPORTED:,} more")]
    return _table([result.name, f"simulated on {result.machine}"], rows + reported)


def profile_html(profile: Profile) -> str:
    summary = summarise(profile)
    states, total = summary["states"], sum(summary["activities"].values())
    shown = [("all states", summary["activities"])]
    shown += [(name, states[name]) for name in ranked_states(states)[:ROWS]]
    by_state = (
        [name, *(share(cycles, total) for cycles in (sum(row.values()), *row.values()))]
        for name, row in shown
    )
    by_line = (
        [f"{os.path.basename(line['file'])}:{line['line']}", share(line["cycles"], total), line["text"]]
        for line in summary["lines"][:ROWS]
    )
    return (
        f"<p>Shares of {profile.cycles:,} simulated cycles, over all PEs</p>"
        + _table(["top states", "share", *ACTIVITIES.values()], by_state)
        + _table(["top lines", "share", "source"], by_line)
    )


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(_row("td", row) for row in rows)
    # The classes keep MathJax from reading what lies between two dollar signs.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<thead>{_row('th', headers)}</thead><tbody>{body}</tbody></table>"
    )


def _row(tag: str, cells: Sequence[str]) -> str:
    texts = (escape(shortened(cell, MAX_CELL)) for cell in cells)
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{text}</{tag}>' for text in texts) + "</tr>"
