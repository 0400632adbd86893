"""How a command ends: its warnings, at most one error message, and an exit status."""

import io
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import Any, cast

from wsesim.errors import (
    CallError,
    InputError,
    ProgramWarning,
    SimulationError,
    Source,
    Spelling,
    WsesimError,
    is_internal,
)
from wsesim.frontends.csl.errors import CslError
from wsesim.host.interrupts import Terminated, interrupting_on_sigterm

DONE, FAILED, REFUSED, BUG = range(4)
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143  # what a shell reports for SIGINT, SIGPIPE and SIGTERM


def exit_status(command: Callable[[], None]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), interrupting_on_sigterm(), Spelling.with_flags():
            warnings.simplefilter("default", ProgramWarning)
            warnings.showwarning = cast(Any, _show_warning)
            command()
    except SystemExit as stop:  # argparse after --help, or the status of a user's command
        return int(stop.code or DONE)
    except BrokenPipeError:
        return PIPE_CLOSED
    except (Exception, KeyboardInterrupt) as error:
        status, message = _explain(error)
        if _wants_traceback():
            message = traceback.format_exc() + message
        tell(message)
        return status
    finally:
        _discard_unwritable_output()
    return DONE


def report_plainly() -> None:
    """Have a user's own script show wsesim's errors and warnings as a command does."""
    usual_hook, usual_thread_hook, usual_show = sys.excepthook, threading.excepthook, warnings.showwarning

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if _wants_traceback() or not isinstance(error, WsesimError | Terminated):
            return usual_hook(kind, error, trace)
        _locate(error)
        status, message = _explain(error)
        tell(message)
        if not hasattr(sys, "ps1"):  # a prompt goes on
            sys.exit(status)

    def thread_hook(ending: threading.ExceptHookArgs) -> None:
        if _wants_traceback() or not isinstance(ending.exc_value, WsesimError):
            usual_thread_hook(ending)
        else:
            _locate(ending.exc_value)
            tell(_explain(ending.exc_value)[1])

    def show(message: Any, category: type[Warning], *rest: Any) -> None:
        (_show_warning if issubclass(category, ProgramWarning) else usual_show)(message, category, *rest)

    Spelling.has_flags = True  # its options are those of `wsesim sdk`
    sys.excepthook, threading.excepthook, warnings.showwarning = hook, thread_hook, cast(Any, show)


def _locate(error: BaseException) -> None:
    """A refused call does not know which line of the script made it."""
    if isinstance(error, CallError) and not error.source:
        calls = [each for each in traceback.extract_tb(error.__traceback__) if not is_internal(each.filename)]
        if calls:
            error.source = Source(calls[-1].filename, calls[-1].lineno or 0)


def _wants_traceback() -> bool:
    return os.environ.get("WSESIM_TRACEBACK", "") not in ("", "0")


def _explain(error: BaseException) -> tuple[int, str]:
    if isinstance(error, KeyboardInterrupt):
        notes = "".join(f"; {note}" for note in getattr(error, "__notes__", []))
        if isinstance(error, Terminated):
            return TERMINATED, f"terminated{notes}"
        return INTERRUPTED, f"interrupted{notes}"
    if isinstance(error, WsesimError):
        text = str(error) if isinstance(error, CslError) else f"error: {error}"
        return FAILED if isinstance(error, SimulationError) else REFUSED, text
    if isinstance(error, MemoryError):
        return _explain(InputError("this computer ran out of memory", "use fewer PEs or smaller arrays"))
    fix = "run again with WSESIM_TRACEBACK=1, and report what that prints"
    return BUG, f"error: a bug in wsesim: {type(error).__name__}: {error}\n  fix: {fix}"


def _show_warning(message: object, category: type[Warning], filename: str, lineno: int, *_: object) -> None:
    place = "" if issubclass(category, ProgramWarning) else f"{Source(filename, lineno)}: "
    tell(f"warning: {place}{message}")


def tell(message: str) -> None:
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def _discard_unwritable_output() -> None:
    """Python would try again on its way out, complain, and change the exit status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
