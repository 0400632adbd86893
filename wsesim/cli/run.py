"""wsesim run"""

from __future__ import annotations

import argparse
import inspect
import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext, redirect_stdout
from pathlib import Path

from wsesim.cli.options import add_machine_options, add_run_options, chosen_machine
from wsesim.cli.output import show, write
from wsesim.cli.parser import Parser
from wsesim.cli.program import parse_program
from wsesim.cli.progress import progress_bar
from wsesim.cli.report import plain_report, summary
from wsesim.errors import InputError, warn
from wsesim.files import PathLike, check_writable
from wsesim.runtime.loader import blaming_the_program
from wsesim.runtime.program import Program
from wsesim.runtime.result import Result, run


def main(parser: Parser, words: list[str]) -> None:
    add_machine_options(parser)
    add_run_options(parser)
    program, arguments = parse_program(parser, words)
    machine = chosen_machine(arguments)
    _check_outputs(program, arguments)
    only_json = arguments.json == "-"
    with redirect_stdout(sys.stderr) if only_json else nullcontext(), progress_bar() as progress:
        settings = {name: getattr(arguments, name) for name in ("engine", "threads", "max_cycles")}
        with blaming_the_program():
            result = run(program, machine, progress=progress, **settings)
    # Files come first, so that neither a closed pipe nor a mistake in `show` loses a long run.
    if arguments.json and not only_json:
        result.write_json(arguments.json)
    if arguments.save:
        if not result.arrays:
            warn(f"{arguments.save} holds no arrays", "return NumPy arrays in the dict from host")
        result.save(arguments.save)
    if only_json:
        write(result.to_json())
        print(summary(result), file=sys.stderr)
    else:
        _print_report(program, result)


def _print_report(program: Program, result: Result) -> None:
    with blaming_the_program():
        items = program.show(result)
        if items is None:
            items = plain_report(result)
        report = list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
        show([*report, "", summary(result)] if report else [summary(result)])


def _check_outputs(program: Program, arguments: argparse.Namespace) -> None:
    if arguments.save == "-":
        raise InputError("--save cannot write to standard output", "name an .npz file")
    taken: dict[str, PathLike] = {"the program": inspect.getfile(type(program))}
    if os.path.isfile(arguments.machine):
        taken["the machine file"] = arguments.machine
    taken |= {f"the program's {name}": v for name, v in vars(program).items() if isinstance(v, Path)}
    for flag, path in (("--json", arguments.json), ("--save", arguments.save)):
        if path in (None, "-"):
            continue
        if not path:
            raise InputError(f"{flag} has an empty path", "name a file")
        for role, other in taken.items():
            if _same_file(path, other):
                raise InputError(f"{flag} {path} would overwrite {role}", "choose another path")
        check_writable(path)
        taken[f"the output of {flag}"] = path


def _same_file(one: PathLike, other: PathLike) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
