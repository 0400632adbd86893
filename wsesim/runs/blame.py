"""Tracing an exception back to a line of the user's program."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from wsesim.errors import CallError, InputError, Source, WsesimError, is_installed

MODULE_PREFIX = "_wsesim_program_"  # of the modules that the loader makes


@contextmanager
def blaming_the_program() -> Iterator[None]:
    """Turn an exception from a program's own code into an `InputError` that quotes the line."""
    try:
        yield
    except CallError as error:  # it does not know which of the program's lines made the call
        own = _users_lines(list(traceback.walk_tb(error.__traceback__)))
        if own and not error.source:
            error.source = own[-1]
        raise
    except (WsesimError, MemoryError, BrokenPipeError):
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, SyntaxError) and error.filename and os.path.isfile(error.filename):
            where = Source(error.filename, error.lineno or 1)
            raise InputError(f"{type(error).__name__}: {error.msg}", source=where) from error
        frames = list(traceback.walk_tb(error.__traceback__))
        own = _users_lines(frames)
        if not own:
            raise
        fix = ""
        if isinstance(error, SystemExit):
            fix = "raise InputError to refuse something, and keep script code under if __name__ == '__main__'"
        elif isinstance(error, ModuleNotFoundError) and error.name == "cerebras":
            fix = "run host code for the SDK like this: wsesim sdk -- cs_python run.py"
        elif isinstance(error, RecursionError) and len(own) > len(frames) // 4:
            fix = "see that this does not call itself without end"
        elif _package_of(frames[-1][0]) == "wsesim":
            fix = "check this call's arguments; if they are right, this is a bug in wsesim"
        raise InputError(f"{type(error).__name__}: {error}".removesuffix(": "), fix, own[-1]) from error


def _users_lines(frames: list[tuple[FrameType, int]]) -> list[Source]:
    return [Source(frame.f_code.co_filename, line) for frame, line in frames if _is_the_users(frame)]


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_the_users(frame: FrameType) -> bool:
    package, file = _package_of(frame), frame.f_code.co_filename
    if not os.path.isfile(file) or package == "wsesim" or package in sys.stdlib_module_names:
        return False
    return package.startswith(MODULE_PREFIX) or not is_installed(file)
