"""wsesim sweep"""

import argparse
import dataclasses
import inspect
import sys
from collections import Counter
from contextlib import closing, redirect_stdout
from typing import Any

from wsesim.cli.options import MACHINES, add_engine_options
from wsesim.cli.output import one_line, show, table, write
from wsesim.cli.output_files import check_outputs, files_first
from wsesim.cli.parser import Parser
from wsesim.cli.program_options import program_class
from wsesim.cli.progress import SweepProgress
from wsesim.cli.sweep_points import Axis, add_program_axes, parameter, read_points
from wsesim.errors import InputError, SimulationError, counted
from wsesim.files import PathLike
from wsesim.outputs import SWEEP, SWEEP_TABLE
from wsesim.runs.bundled import bundled_programs
from wsesim.runs.program import Program, input_files
from wsesim.runs.result import flattened
from wsesim.sweeps.api import sweep
from wsesim.sweeps.points import PointSettings, expand
from wsesim.sweeps.results import Sweep

MAX_REPORTED = 8  # columns in the terminal
_PASSED_ON = ("program", "engine", "max_cycles", "profile", "jobs", "threads", "scheduler", "cache", "fresh")


def main(parser: Parser, words: list[str]) -> None:
    _add_options(parser)
    own, command = _split(words)
    if command:
        parser.usage = "%(prog)s [options] -- COMMAND ..."
        meaning = "a list for a parameter of cslc, or for {NAME} in the command; repeatable"
        parser.add_argument("--param", action=Axis, read=parameter, metavar="NAME=VALUES", help=meaning)
        parser.set_defaults(program=command)
    elif words and (words[0].endswith(".sh") or words[0].split("=")[0] == "--param"):
        raise InputError(
            "the command of a CSL project must stand behind --", "write it like -- ./commands.sh"
        )
    cls = None if command else program_class(parser, words)
    readers = add_program_axes(parser, cls) if cls else {}
    arguments = parser.parse(own)
    listed = None if arguments.points is None else read_points(arguments.points, readers, bool(command))
    points = expand(vars(arguments).get("grid"), listed)
    settings = {name: getattr(arguments, name) for name in _PASSED_ON}
    _check_outputs(arguments, cls, points)
    with redirect_stdout(sys.stderr), closing(SweepProgress(len(points))) as bar:
        try:
            results = sweep(points=points, on_point=bar.on_point, on_cycles=bar.on_cycles, **settings)
        except KeyboardInterrupt as interrupt:
            again = "the same command without --fresh" if arguments.fresh else "the same command"
            interrupt.add_note(f"{bar.done:,} of {len(points):,} points are done, and {again} goes on")
            raise
    _deliver(results, arguments)
    if failures := results.failures:
        kind = InputError if all(point.status == "refused" for point in results) else SimulationError
        lack = "usable result" if any(point.result for point in failures) else "result"
        raise kind(
            f"{len(failures):,} of {counted(len(results), 'point')} gave no {lack}; the reasons are above"
        )


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """The options, and the command of a CSL project. What follows `--` may also be a program."""
    at = words.index("--") if "--" in words else len(words)
    rest = words[at + 1 :]
    is_program = not rest or (len(rest) == 1 and (rest[0].endswith(".py") or rest[0] in bundled_programs()))
    return (words, []) if is_program else (words[:at], rest)


def _add_options(parser: Parser) -> None:
    parser.description = (
        f"{parser.description}\nFor a CSL project: %(prog)s --param N=4,8 [options] -- COMMAND ..."
    )
    parser.epilog = "A list is written 8,16,32. Every combination of the lists runs."
    add = parser.add_argument
    add("--machine", action=Axis, metavar="NAMES|FILES", help=f"a list, each one of {MACHINES}")
    add("--set", action=Axis, metavar="KEY=VALUES", help="a list for a machine constant; repeatable")
    add("--points", metavar="PATH.csv", help="points, one to a row, each combined with all the lists")
    add("--csv", metavar="PATH|-", help="write a row for each point")
    add("--each", metavar="LIST", help="give the CSV a row for each item of a list, such as program.levels")
    add("--json", metavar="PATH|-", help="write every point with its whole result")
    add("--jobs", type=int, metavar="N", help="the most points that run at once (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="run the points on this Dask cluster")
    add("--cache", metavar="FOLDER", help="keep the simulator's answers here (default: in wsesim's cache)")
    add("--fresh", action="store_true", help="run every point again, and replace its cached result")
    add_engine_options(parser, "each point's share of the cores")
    add("--profile", action="store_true", help="put a summary of the profile in each result")


def _check_outputs(
    arguments: argparse.Namespace, cls: type[Program] | None, points: list[PointSettings]
) -> None:
    if arguments.each is not None and arguments.csv is None:
        raise InputError("--each has no file to write", "add --csv PATH")
    if arguments.csv == arguments.json == "-":
        raise InputError("--csv and --json cannot both write to standard output", "name a file for one")
    inputs: dict[PathLike, str] = {inspect.getfile(cls): "the program"} if cls else {}
    if arguments.points:
        inputs[arguments.points] = "the file of points"
    defaults = {field.name: field.default for field in dataclasses.fields(cls)} if cls else {}
    for point in (defaults, *points):
        inputs |= input_files(point, "the file given as")
    check_outputs(arguments, {"csv": SWEEP_TABLE, "json": SWEEP}, inputs)


def _deliver(results: Sweep, arguments: argparse.Namespace) -> None:
    with files_first(
        (arguments.json, results.write_json),
        (arguments.csv, lambda path: results.write_csv(path, arguments.each)),
    ):
        if "-" in (arguments.csv, arguments.json):
            write(results.to_json() if arguments.json == "-" else results.to_csv(arguments.each))
            print(_summary(results), file=sys.stderr)
        else:
            show([_table(results), "", _summary(results)])


def _table(results: Sweep) -> Any:
    names = list(dict.fromkeys(name for point in results for name in point.settings))
    is_ipu = any("ipus" in point.result for point in results)
    figures = {"cycles": "cycles"}
    if any(point.result.get("copy_cycles") for point in results):
        figures |= {"kernel_cycles": "in kernels", "copy_cycles": "in copies"}
    figures |= {"ipus": "IPUs"} if is_ipu else {"wavelet_hops": "wavelet hops"}
    constants = [point.result.get("constants", {}) for point in results]
    if any(each.get(f"system.wafers_{axis}", 1) > 1 for each in constants for axis in "xy"):
        figures["wafers"] = "wafers"
    reports = [flattened(point.result.get("program") or {}) for point in results]
    reported = _reported(reports)
    rows = (
        [
            *(one_line(point.settings.get(name, "")) for name in names),
            *(f"{point.result[key]:,}" if key in point.result else "" for key in figures),
            *(_cell(report.get(name, "")) for name in reported),
            f"{point.status}, cached" if point.cached else point.status,
        ]
        for point, report in zip(results, reports, strict=True)
    )
    return table([*names, *figures.values(), *map(one_line, reported), "status"], rows, left=["status"])


def _reported(reports: list[dict[str, Any]]) -> list[str]:
    """The program's single values. If they are too many, those are preferred that differ between points."""
    cells = [
        {name: _cell(value) for name, value in each.items() if not isinstance(value, list)}
        for each in reports
    ]
    names = list(dict.fromkeys(name for each in cells for name in each))
    is_constant = {name: len({each[name] for each in cells if name in each}) == 1 for name in names}
    kept = sorted(names, key=is_constant.__getitem__)[:MAX_REPORTED]
    return [name for name in names if name in kept]


def _cell(value: Any) -> str:
    if type(value) is int:
        return f"{value:,}"
    return f"{value:.4g}" if isinstance(value, float) else one_line("" if value is None else value, 24)


def _summary(results: Sweep) -> str:
    counts = ", ".join(f"{count:,} {status}" for status, count in Counter(p.status for p in results).items())
    return f"{counted(len(results), 'point')}: {counts}; {sum(p.cached for p in results):,} from the cache"
