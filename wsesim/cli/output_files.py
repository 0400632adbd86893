"""A command's files: checked before the work, and all tried after it."""

import argparse
import importlib.util
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from wsesim.errors import InputError
from wsesim.files import PathLike, check_writable
from wsesim.outputs import ARRAYS, REPORT, RESULT, TRACE, Kind, same_file

Writer = Callable[[str], object]


def check_outputs(
    arguments: argparse.Namespace, kinds: Mapping[str, Kind | None], inputs: Mapping[PathLike, str]
) -> None:
    """`kinds` are by option, and `inputs` say what each file is that must not be overwritten."""
    taken = dict(inputs)
    for name, kind in kinds.items():
        flag, path = f"--{name}", getattr(arguments, name)
        if path is None or path == "-":
            continue
        if not path:
            raise InputError(f"{flag} has an empty path", "name a file")
        for other, role in taken.items():
            if same_file(path, other):
                raise InputError(f"{flag} {path} would overwrite {role}", "choose another path")
        check = kind.check if kind else check_writable
        check(path)
        taken[path] = f"the output of {flag}"


def check_run_outputs(arguments: argparse.Namespace, inputs: dict[PathLike, str]) -> None:
    for name in ("save", "checkpoint", "report", "trace"):
        if getattr(arguments, name) == "-":
            raise InputError(f"--{name} cannot write to standard output", "name a file")
    if arguments.machine and os.path.isfile(arguments.machine):
        inputs = {arguments.machine: "the machine file"} | inputs
    kinds = {"json": RESULT, "save": ARRAYS, "report": REPORT, "trace": TRACE}
    if arguments.resume:  # only a newer checkpoint may replace it
        check_outputs(arguments, kinds, inputs | {arguments.resume: "the checkpoint to resume"})
    check_outputs(arguments, {"checkpoint": None} | kinds, inputs)


def check_can_plot(what: str) -> None:
    if not importlib.util.find_spec("matplotlib"):
        raise InputError(f"{what} needs matplotlib", "install it: pip install matplotlib")


@contextmanager
def files_first(*outputs: tuple[str | None, Writer]) -> Iterator[None]:
    """Write the files, and then let the body print, so that no mishap loses all of a long run."""
    failures = []
    for path, write in outputs:
        try:
            if path is not None and path != "-":
                write(path)
        except InputError as error:
            failures.append(error)
    try:
        yield
    finally:
        if failures:
            first, *others = failures
            first.details += [error.rule for error in others]
            raise first
