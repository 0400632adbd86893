"""wsesim compare"""

from collections.abc import Iterator
from typing import Any

from wsesim.cli.output import one_line, pairs, show, table
from wsesim.cli.parser import Parser
from wsesim.errors import public_path
from wsesim.runs.comparison import Change, by_activity, by_state, changed_settings, totals
from wsesim.runs.saved import SavedResult, read_result

MAX_ROWS = 40
COLUMNS = ("A", "B", "change", "%")


def main(parser: Parser, words: list[str]) -> None:
    parser.add_argument("a", metavar="A.json", help="a result of `wsesim run --json`, before the change")
    parser.add_argument("b", metavar="B.json", help="the result after it")
    arguments = parser.parse(words)
    a, b = read_result(arguments.a), read_result(arguments.b)
    names = f"A: {public_path(arguments.a)}", f"B: {public_path(arguments.b)}"
    show([*names, *_settings(a, b), *_figures(a, b), "", *_states(a, b)])


def _settings(a: SavedResult, b: SavedResult) -> Iterator[str]:
    changes = changed_settings(a, b)
    lines = {one_line(key): f"{one_line(old)} -> {one_line(new)}" for key, old, new in changes[:MAX_ROWS]}
    yield from pairs(lines, indent="  ")
    yield from _left_out(len(changes))
    for name, result in (("A", a), ("B", b)):
        if result.failure:
            yield f"{name} failed: {one_line(result.failure, 200)}"
    if a.digest == b.digest:
        yield "The digests are equal: every PE ends with the same memory, in the same cycle."


def _figures(a: SavedResult, b: SavedResult) -> Iterator[Any]:
    for title, changes, places in (
        ("simulated totals", totals(a, b), 0),
        ("cycles of a mean PE", by_activity(a, b), 1),
    ):
        yield from ("", table([title, *COLUMNS], (_cells(c, places) for c in changes), left=[title]))


def _states(a: SavedResult, b: SavedResult) -> Iterator[Any]:
    if lacking := [name for name, result in (("A", a), ("B", b)) if result.states is None]:
        verb = "has" if len(lacking) == 1 else "have"
        yield f"{' and '.join(lacking)} {verb} no profile. Run with --profile to compare by state."
    elif changes := by_state(a, b):
        rows = (
            [*_cells(state, 1), f"{reason.name} {reason.amount:+,.1f}"]
            for state, reason in changes[:MAX_ROWS]
        )
        yield table(["by state", *COLUMNS, "mostly"], rows, left=["by state", "mostly"])
        yield from _left_out(len(changes))
    else:
        yield "No state's cycles changed."


def _cells(change: Change, places: int) -> list[str]:
    cells = [one_line(change.name), f"{change.before:,.{places}f}", f"{change.after:,.{places}f}"]
    if not change.amount:
        return [*cells, "0", ""]
    relative = f"{change.amount / change.before:+,.1%}" if change.before else "new"
    return [*cells, f"{change.amount:+,.{places}f}", relative]


def _left_out(count: int) -> list[str]:
    return [f"and {count - MAX_ROWS:,} more"] if count > MAX_ROWS else []
