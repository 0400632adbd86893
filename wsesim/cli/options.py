"""The options that are common to all programs."""

import argparse
from itertools import pairwise
from typing import Any

from wsesim.cli.parser import Parser
from wsesim.cli.trace_options import cycles_in, pes_in
from wsesim.errors import InputError, quoted
from wsesim.host.settings import DEFAULT_CHECKPOINT_SECONDS, DEFAULT_MAX_CYCLES, ENGINE_NAMES
from wsesim.host.strips.joining import leave_to_the_first
from wsesim.machine import Machine, machine_names
from wsesim.runs.program import Program, machine_for

MACHINES = f"{', '.join(machine_names())}, or a TOML file (default: wse3, or bow for an IPU's program)"


def add_machine_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--machine", metavar="NAME|FILE", help=MACHINES)
    add("--set", action="append", metavar="KEY=VALUE", help="override a machine constant; repeatable")


def add_engine_options(parser: Parser, default_threads: str) -> None:
    add = parser.add_argument
    add("--engine", default="fast", type=str.lower, metavar="|".join(ENGINE_NAMES), help="(default: fast)")
    add("--threads", type=int, metavar="N", help=f"host threads (default: {default_threads})")
    limit = "fail if still running after this many cycles (default: %(default)s)"
    add("--max-cycles", type=int, default=DEFAULT_MAX_CYCLES, metavar="N", help=limit)


def add_run_options(parser: Parser) -> None:
    add_engine_options(parser, "one for each core")
    add = parser.add_argument
    add("--json", metavar="PATH|-", help="write the result; - puts it, and nothing else, on standard output")
    add("--save", metavar="PATH.npz", help="write the program's output arrays")
    add("--profile", action="store_true", help="print where the cycles went, and put that in the result")
    add("--critical-path", action="store_true", help="print that, and what the run's length depends on")
    add("--report", metavar="PATH.html", help="write the profile as a web page")
    add("--trace", metavar="PATH.json", help="write a trace for Perfetto")
    pes = "a PE to trace, or several like 0:4,0; repeatable (default: two corners and the centre)"
    add("--trace-pes", action="append", metavar="X,Y", help=pes)
    add("--trace-cycles", metavar="FIRST:END", help="the cycles to trace (default: all that fit)")
    add("--checkpoint", metavar="PATH", help="save the run here from time to time, and on Ctrl-C or SIGTERM")
    interval = f"the time between checkpoints (default: {DEFAULT_CHECKPOINT_SECONDS:.0f})"
    add("--checkpoint-every", type=float, metavar="SECONDS", help=interval)
    add("--resume", metavar="PATH", help="go on from a checkpoint of this program, with the same options")


def join_processes(words: list[str]) -> None:
    """Before all else, so that only one process loads the program or finds fault with the command."""
    lowered = [word.lower() for word in words]
    if "--engine=mpi" in lowered or ("--engine", "mpi") in pairwise(lowered):
        leave_to_the_first("mpi")


def common_flags() -> list[str]:
    parser = Parser("wsesim")
    add_machine_options(parser)
    add_run_options(parser)
    return list(parser.flags)


def chosen_machine(program: Program, arguments: argparse.Namespace) -> Machine:
    return machine_for(type(program), arguments.machine, chosen_overrides(arguments))


def chosen_overrides(arguments: argparse.Namespace) -> dict[str, str]:
    return dict(split_setting(text, "VALUE", "1") for text in arguments.set or ())


def prints_profile(arguments: argparse.Namespace) -> bool:
    return arguments.profile or arguments.critical_path


def run_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `Runtime`."""
    if arguments.checkpoint_every is not None and arguments.checkpoint is None:
        raise InputError("--checkpoint-every has no file to write", "add --checkpoint PATH")
    names = "engine", "threads", "max_cycles", "checkpoint", "checkpoint_every", "resume", "critical_path"
    settings = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    settings["profile"] = arguments.profile or arguments.report is not None
    return settings | _trace_settings(arguments)


def _trace_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.trace is None:
        for flag, value in (("--trace-pes", arguments.trace_pes), ("--trace-cycles", arguments.trace_cycles)):
            if value is not None:
                raise InputError(f"{flag} has no file to write", "add --trace PATH.json")
        return {}
    pes = [pe for text in arguments.trace_pes or () for pe in pes_in(text)]
    cycles = None if arguments.trace_cycles is None else cycles_in(arguments.trace_cycles)
    return {"trace_pes": list(dict.fromkeys(pes)) or "auto", "trace_cycles": cycles}


def split_setting(text: str, metavar: str, example: str) -> tuple[str, str]:
    """The key and the value that follow --set."""
    key, _, value = text.partition("=")
    if not (key.strip() and value.strip()):
        fix = f"write it like --set router.hop_cycles={example}"
        raise InputError(f"--set takes KEY={metavar}, not {quoted(text)}", fix)
    return key.strip().lower(), value
