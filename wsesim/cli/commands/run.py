"""wsesim run"""

import inspect
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

from rich.text import Text

from wsesim.cli.options import (
    add_machine_options,
    add_run_options,
    chosen_machine,
    join_processes,
    prints_profile,
    run_settings,
)
from wsesim.cli.output import diverted, show, write
from wsesim.cli.output_files import check_run_outputs, files_first
from wsesim.cli.parser import Parser
from wsesim.cli.plain_report import plain_report
from wsesim.cli.profile_tables import profile_tables
from wsesim.cli.program_options import parse_program
from wsesim.cli.progress import progress_bar
from wsesim.errors import SimulationError, warn
from wsesim.runs.api import run
from wsesim.runs.blame import blaming_the_program
from wsesim.runs.program import Program, input_files
from wsesim.runs.result import FailureWarning, Result


def main(parser: Parser, words: list[str]) -> None:
    join_processes(words)
    add_machine_options(parser)
    add_run_options(parser)
    program, arguments = parse_program(parser, words)
    machine = chosen_machine(program, arguments)
    inputs = {inspect.getfile(type(program)): "the program"} | input_files(vars(program))
    check_run_outputs(arguments, inputs)
    settings = run_settings(arguments)
    warnings.simplefilter("ignore", FailureWarning)  # it ends the command, below
    only_json = arguments.json == "-"
    with (
        diverted() if only_json else nullcontext(),
        progress_bar() as progress,
        blaming_the_program(),
        _naming_the_checkpoint(arguments.checkpoint),
    ):
        result = run(program, machine, progress=progress, **settings)
    with files_first(
        (arguments.json, result.write_json),
        (arguments.save, result.save),
        (arguments.report, result.write_report),
        (arguments.trace, result.write_trace),
    ):
        if arguments.save and not result.arrays:
            warn(f"{arguments.save} holds no arrays", "return NumPy arrays in the dict from host")
        if only_json:
            write(result.to_json())
            print(result, file=sys.stderr)
        else:
            _print_report(program, result, with_profile=prints_profile(arguments))
    if result.failure:
        raise SimulationError(result.failure)


@contextmanager
def _naming_the_checkpoint(path: str | None) -> Iterator[None]:
    """Tell whoever interrupts a run whether it has left something to resume."""

    def version() -> int | None:
        return os.stat(path).st_mtime_ns if path and os.path.isfile(path) else None

    before = version()
    try:
        yield
    except KeyboardInterrupt as interrupt:
        if path:
            interrupt.add_note(
                "no checkpoint was written" if version() == before else f"go on with --resume {path}"
            )
        raise


def _print_report(program: Program, result: Result, with_profile: bool) -> None:
    tables = [*profile_tables(result.profile), ""] if with_profile else []
    with blaming_the_program():
        items = program.show(result)
        if items is None:
            items = plain_report(result)
        is_single = isinstance(items, str) or not isinstance(items, Iterable)
        report = [items] if is_single else list(items)
        show([*report, *([""] if report else []), *tables, str(result)])
    if result.failure:  # the cause follows on standard error
        show(["", Text("FAILED: the answer above cannot be used", style="bold red")])
