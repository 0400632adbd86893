"""wsesim validate"""

import argparse
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from wsesim.cli.output import compact_table, show, write
from wsesim.cli.output_files import check_can_plot, check_outputs, files_first
from wsesim.cli.parser import Parser
from wsesim.errors import InputError
from wsesim.outputs import PLOT, SCORES
from wsesim.validation import data_sets
from wsesim.validation.scores import Errors, Score, score_all, to_json

PLOT_FORMATS = ("png", "svg", "pdf")
WIDTH = 80


def main(parser: Parser, words: list[str]) -> None:
    parser.add_argument("names", nargs="*", metavar="DATA_SET", help="the data sets to rerun; all by default")
    parser.add_argument("--quick", action="store_true", help="rerun only a subset of the rows")
    parser.add_argument("--rows", action="store_true", help="print every row, with the reasons for misses")
    parser.add_argument("--json", metavar="PATH", help="write every row as JSON; - for standard output")
    parser.add_argument("--plot", metavar="PATH", help="plot simulated against measured: .png, .svg or .pdf")
    arguments = parser.parse(words)
    chosen = data_sets(arguments.names, arguments.quick)
    _check_outputs(arguments)
    scores = score_all(chosen)
    with files_first(
        (arguments.json, lambda path: SCORES.write(path, to_json(scores).encode())),
        (arguments.plot, lambda path: _write_plot(path, scores)),
    ):
        if arguments.json == "-":
            write(to_json(scores))
        else:
            show([*(item for score in scores if arguments.rows for item in _rows(score)), *_summary(scores)])


def _write_plot(path: str, scores: list[Score]) -> None:
    from wsesim.validation.plot import plot  # matplotlib is optional

    PLOT.write(path, plot(scores, _format(path)))


def _format(path: str) -> str:
    return Path(path).suffix.lower().removeprefix(".")


def _check_outputs(arguments: argparse.Namespace) -> None:
    if arguments.plot is not None:
        if _format(arguments.plot) not in PLOT_FORMATS:
            raise InputError(f"--plot cannot write '{arguments.plot}'", "end the name in .png, .svg or .pdf")
        check_can_plot("--plot")
    check_outputs(arguments, {"json": SCORES, "plot": PLOT}, {})


def _rows(score: Score) -> Iterator[Any]:
    notes = list(dict.fromkeys(row.case.note for row in score.rows if row.case.note))
    yield f"{score.data_set.name} on {score.data_set.machine} ({score.data_set.origin.value})"
    lines = (
        [
            row.case.label,
            f"{row.case.measured:,.1f}".removesuffix(".0"),
            f"{row.simulated:,.1f}".removesuffix(".0"),
            f"{row.error:+.1%}",
            "yes" if row.case.fitted else "no",
            str(notes.index(row.case.note) + 1) if row.case.note else "",
        ]
        for row in score.rows
    )
    yield compact_table(["row", "measured", "simulated", "error", "fitted", "note"], lines, left=["row"])
    for number, note in enumerate(notes, 1):
        yield textwrap.fill(f"{number}: {note}", WIDTH, subsequent_indent="   ")
    yield ""


def _summary(scores: Sequence[Score]) -> Iterator[Any]:
    headers = ["data set", "machine", "source", "rows", "median", "worst", "held\nout", "median", "worst"]
    groups = groupby(scores, lambda score: (score.data_set.origin, score.data_set.target))
    for (origin, target), group in groups:
        aim = "not scored, since it depends on a compiler"
        if target:
            aim = f"target: a median error of {target:.0%}"
        yield f"{origin.title} ({aim})"
        yield compact_table(headers, map(_line, group), left=headers[:3])
        yield ""
    yield "Held-out rows were not used for fitting, and the others were."
    if not all(score.meets_target for score in scores):
        yield "* misses the target. --rows gives the reasons."


def _line(score: Score) -> list[str]:
    data_set = score.data_set
    name = data_set.name if score.meets_target else f"{data_set.name}*"
    return [name, data_set.machine, data_set.source, *_cells(score.overall), *_cells(score.held_out)]


def _cells(errors: Errors) -> list[str]:
    return [
        str(errors.rows),
        *("-" if size is None else f"{size:.1%}" for size in (errors.median, errors.worst)),
    ]
