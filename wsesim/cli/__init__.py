"""The command line. A command is a line in COMMANDS and a module in `commands/`."""

import argparse
import importlib
import os
import sys
import threading
from collections.abc import Sequence

from wsesim.cli.failures import INTERRUPTED, TERMINATED, exit_status
from wsesim.cli.parser import Parser
from wsesim.errors import InputError, suggest

COMMANDS = {
    "run": "Simulate a program and print its report.",
    "check": "Compile a program and print what it uses of a PE, without running it.",
    "sdk": "Run a command with stand-ins for the Cerebras SDK: cslc, cs_python and cerebras.sdk.",
    "sweep": "Run a program over a grid of options and machine constants, with a cache.",
    "compare": "Show what changed between two JSON results.",
    "plot": "Draw the roofline of results, and the U-shape of those that have levels.",
    "copy": "Copy a bundled program, or the CSL project row_sum, into the working folder.",
    "machines": "List the machines, or the constants of one.",
    "validate": "Compare simulated cycles with published measurements.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    status = exit_status(lambda: _dispatch(list(sys.argv[1:] if argv is None else argv)))
    is_busy = sum(not thread.daemon for thread in threading.enumerate()) > 1
    if argv is None and status in (INTERRUPTED, TERMINATED) and is_busy:
        os._exit(status)  # Python would wait for the engine or the compiler that was abandoned
    return status


def _dispatch(words: list[str]) -> None:
    from wsesim.cli.output import write  # slow, and only from here on is Ctrl-C caught

    parser = Parser(
        "wsesim",
        "A cycle-accurate simulator of wafer-scale PE meshes.",
        usage="wsesim COMMAND [options]",
        epilog="commands:\n" + "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items()),
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    parser.add_argument("command", nargs="?", help=argparse.SUPPRESS)
    arguments = parser.parse(words[:1])
    name = arguments.command
    if arguments.version:
        write(f"wsesim {_version()}\n")
    elif name in COMMANDS:
        command = importlib.import_module(f"wsesim.cli.commands.{name}")
        command.main(Parser(f"wsesim {name}", COMMANDS[name]), words[1:])
    elif name is None:
        raise InputError("a command is missing", f"use one of: {', '.join(COMMANDS)}; --help says more")
    else:
        raise InputError(f"there is no command '{name}'", suggest(name, COMMANDS))


def _version() -> str:
    from importlib import metadata  # slow to import, and no other command needs it

    try:
        return metadata.version("wsesim")
    except metadata.PackageNotFoundError:
        return "(not installed)"
