"""wsesim sdk"""

import argparse
import glob
import json
import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress

import psutil

from wsesim.cli.failures import tell
from wsesim.cli.options import (
    add_machine_options,
    add_run_options,
    chosen_overrides,
    join_processes,
    prints_profile,
    run_settings,
)
from wsesim.cli.output import show, write
from wsesim.cli.output_files import check_run_outputs, files_first
from wsesim.cli.parser import Parser
from wsesim.cli.profile_tables import shown_parts
from wsesim.errors import InputError, warn
from wsesim.host.settings import Settings
from wsesim.host.strips.relay import relaying
from wsesim.outputs import RESULT
from wsesim.sdk.environment import environment_for
from wsesim.sdk.session import Run, Session

_OUTPUTS = ("save", "report", "trace")
_STANDARD_ERROR = 2
_NOT_FOUND, _NOT_RUNNABLE, _SIGNALLED = 127, 126, 128  # as a shell has them


def main(parser: Parser, words: list[str]) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND ..."
    parser.epilog = "With no command, it starts a shell. The options apply to each SdkRuntime."
    add_machine_options(parser)
    add_run_options(parser)
    parser.add_argument("--simprint", action="store_true", help="also show the lines that go to sim.log")
    own, command = _split(words, parser)
    join_processes(own)
    arguments = parser.parse(own)
    with tempfile.TemporaryDirectory(prefix="wsesim-sdk-") as folder, ExitStack() as cleanup:
        session = _session(arguments, folder)
        shell = [os.environ.get("SHELL") or "/bin/sh"]
        relay = cleanup.enter_context(relaying(folder)) if arguments.engine == "mpi" else {}
        status = _run(command or shell, environment_for(session) | relay, arguments.json == "-")
        runs = session.runs()
    if runs:
        _report(runs, arguments)
        if not (status or prints_profile(arguments)):  # standard output stays the command's own
            tell(runs[-1].summary + (f" (the last of {len(runs):,} runs)" if len(runs) > 1 else ""))
    elif session.wants_results and not status:
        warn("no SdkRuntime has come to its stop(), so there is no result to write")
    raise SystemExit(status)


def _split(words: list[str], parser: Parser) -> tuple[list[str], list[str]]:
    """The command starts behind `--`, or at the first word that belongs to no option."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        if words[at] == "--":
            return words[:at], words[at + 1 :]
        at += 2 if parser.takes_value(words[at]) else 1
    return words[:at], words[at:]


def _session(arguments: argparse.Namespace, folder: str) -> Session:
    """All that can be refused without the program is refused before the command starts."""
    check_run_outputs(arguments, {})
    settings = run_settings(arguments)
    Settings(**settings)  # which checks them
    for name in settings.keys() & {"checkpoint", "resume"}:
        settings[name] = os.path.abspath(settings[name])
    if arguments.resume and not _has_checkpoint(arguments.resume):
        fix = "check the path, or leave out --resume"
        raise InputError(f"there is no checkpoint {arguments.resume}", fix)
    outputs = {name: os.path.abspath(path) for name in _OUTPUTS if (path := getattr(arguments, name))}
    is_file = arguments.machine and os.path.isfile(arguments.machine)
    session = Session(
        machine=os.path.abspath(arguments.machine) if is_file else arguments.machine,
        overrides=chosen_overrides(arguments),
        settings=settings,
        shows_prints=arguments.simprint,
        wants_results=bool(prints_profile(arguments) or arguments.json or outputs),
        outputs=outputs,
        folder=folder,
    )
    session.machine_for("wse3")  # which checks --machine and --set
    return session


def _has_checkpoint(path: str) -> bool:
    """Of any of the command's runs. The second has PATH.2, and so on."""
    return os.path.exists(path) or bool(glob.glob(f"{glob.escape(path)}.[0-9]*"))


def _run(command: list[str], environment: dict[str, str], only_json: bool) -> int:
    """The command's exit status."""
    try:
        child = subprocess.Popen(command, env=environment, stdout=_STANDARD_ERROR if only_json else None)
    except OSError as error:
        tell(f"error: cannot run {command[0]:.200}: {error.strerror}\n  fix: {_how_to_run(command[0])}")
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
    return _wait_for(child)


def _how_to_run(name: str) -> str:
    if not os.path.isfile(name):
        return "check its name"
    starter = {".py": "cs_python", ".csl": "cslc"}.get(os.path.splitext(name)[1], "bash")
    return f"start it with `{starter} {name:.200}`"


def _wait_for(child: subprocess.Popen[bytes]) -> int:
    family: list[psutil.Process] = []

    def pass_on(number: int, _: object) -> None:
        """A script would end without telling its run, which may have a checkpoint to write."""
        with suppress(psutil.Error):
            first = psutil.Process(child.pid)
            family.extend([first, *first.children(recursive=True)])
        if number == signal.SIGINT:  # the terminal has told them all
            return
        for process in family:
            with suppress(psutil.Error):
                process.send_signal(number)

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    usual = {n: signal.signal(n, pass_on) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    status = child.wait()
    for number, handler in usual.items():
        signal.signal(number, handler)
    if status < 0:
        psutil.wait_procs(family)
    return status if status >= 0 else _SIGNALLED - status


def _report(runs: list[Run], arguments: argparse.Namespace) -> None:
    document = runs[-1].result
    if len(runs) > 1:
        document = document | {"runs": [run.result for run in runs]}
    text = json.dumps(document, indent=2) + "\n"
    with files_first((arguments.json, lambda path: RESULT.write(path, text.encode()))):
        if arguments.json == "-":
            write(text)
        elif prints_profile(arguments):
            for run in runs:
                show(["", *shown_parts(run.profile), "", run.summary])
