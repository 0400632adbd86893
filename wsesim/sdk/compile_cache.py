"""The work of `cslc`, which gives the files of an earlier compilation if nothing has changed since.

Paths count from the working folder, so that a copy of a project finds the entries of the original.
"""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx
import numpy as np

from wsesim.caches import cache_root, digest_of, discard_unused, key_of, read_entry, write_entry
from wsesim.errors import InputError, ProgramWarning
from wsesim.frontends.csl.compiler import compile_csl
from wsesim.frontends.csl.device.build import Watcher
from wsesim.machine import Machine
from wsesim.sdk.artifacts import Artifacts, is_library

_HEADER, _MAX_BYTES = b"wsesim compilation 2\n", 1 << 31
_PACKAGE = Path(__file__).parents[1]

Progress = Callable[[str, int, int], None]  # what is counted, how many are done, and of how many


@dataclass
class _Entry:
    inputs: dict[bytes, str]  # the digest of each path that the compiler read, or found empty
    artifacts: Artifacts
    printed: str
    warnings: list[str]

    def is_current(self) -> bool:
        return all(digest_of(os.fsdecode(path)) == digest for path, digest in self.inputs.items())


class _Watcher(Watcher):
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.inputs: dict[bytes, str] = {}

    def on_file(self, path: str) -> None:
        if not is_library(path) and (name := os.fsencode(os.path.relpath(path))) not in self.inputs:
            self.inputs[name] = digest_of(path)

    def on_progress(self, what: str, done: int, total: int) -> None:
        self._progress(what, done, total)


def compile_cached(file: str, machine: Machine, options: Mapping[str, Any], progress: Progress) -> Artifacts:
    """`options` are those of `compile_csl`. A cache that cannot be read or written only costs time."""
    source = os.path.relpath(file or "."), digest_of(file)
    key = key_of([source, machine.name, machine.constants(), options, _compiler()])
    path = cache_root() / "compilations" / f"{key}.compiled"
    entry = read_entry(path, _HEADER, _Entry, _MAX_BYTES)
    if entry and entry.is_current():
        _say(entry.printed, entry.warnings)
        with suppress(OSError):
            os.utime(path)  # it is in use
        return entry.artifacts
    entry = _compile(file, machine, options, _Watcher(progress))
    with suppress(OSError, InputError, UnicodeError):
        path.parent.mkdir(parents=True, exist_ok=True)
        discard_unused(path.parent.glob("*.compiled"))
        write_entry(path, _HEADER, entry)
    return entry.artifacts


def _compile(file: str, machine: Machine, options: Mapping[str, Any], watcher: _Watcher) -> _Entry:
    printed, caught = io.StringIO(), list[warnings.WarningMessage]()
    try:
        with warnings.catch_warnings(record=True) as caught, redirect_stdout(printed):
            image = compile_csl(file, machine, _watcher=watcher, **options)
    finally:
        warned = [str(each.message) for each in caught]
        _say(printed.getvalue(), warned)
    return _Entry(watcher.inputs, Artifacts.of(image), printed.getvalue(), warned)


def _say(printed: str, warned: list[str]) -> None:
    print(printed, end="", flush=True)
    for text in warned:
        warnings.warn(ProgramWarning(text), stacklevel=1)


def _compiler() -> list[Any]:
    """All that decides what the compiler does."""
    files = sorted(path for pattern in ("*.py", "*.csl") for path in _PACKAGE.rglob(pattern))
    own = [(str(path.relative_to(_PACKAGE)), digest_of(path)) for path in files]
    return [own, sys.version, np.__version__, networkx.__version__]
