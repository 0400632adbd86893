"""The cache of `cslc`, which gives the files of an earlier compilation if nothing has changed since."""

from __future__ import annotations

import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import networkx
import numpy as np

from wsesim.caches import cache_root, digest_of, discard_unused, key_of, read_entry, write_entry
from wsesim.errors import InputError, ProgramWarning
from wsesim.frontends.csl.device.build import Watcher
from wsesim.machine import Machine
from wsesim.sdk.artifacts import (
    Description,
    artifact_files,
    is_library,
    read_description,
    restore_artifacts,
    write_description,
)

_HEADER, _MAX_BYTES = b"wsesim compilation 1\n", 1 << 31
_PACKAGE = Path(__file__).parents[1]


@dataclass
class _Entry:
    inputs: dict[bytes, str]  # the digest of each path that the compiler read, or found empty
    files: dict[str, bytes]
    description: Description
    sources: str
    printed: str
    warnings: list[str]


class Compilation(Watcher):
    """Paths count from the working folder, so that a copy of a project finds the entries of the original."""

    def __init__(
        self,
        file: str,
        machine: Machine,
        options: Mapping[str, Any],
        folder: str,
        progress: Callable[[str, int, int], None],
    ) -> None:
        self._folder, self._progress, self._inputs = folder, progress, dict[bytes, str]()
        path = os.path.relpath(file or ".")
        key = key_of([path, digest_of(file), machine.name, machine.constants(), options, _compiler()])
        self._path = cache_root() / "compilations" / f"{key}.compiled"

    def on_file(self, path: str) -> None:
        if not is_library(path) and (name := os.fsencode(os.path.relpath(path))) not in self._inputs:
            self._inputs[name] = digest_of(path)

    def on_progress(self, what: str, done: int, total: int) -> None:
        self._progress(what, done, total)

    def reuse(self, channels: int | None) -> bool:
        """The channels have no part in the image, so one entry serves any number."""
        entry = read_entry(self._path, _HEADER, _Entry, _MAX_BYTES)
        if entry is None or any(digest_of(os.fsdecode(path)) != was for path, was in entry.inputs.items()):
            return False
        restore_artifacts(self._folder, entry.files)
        write_description(self._folder, replace(entry.description, channels=channels), entry.sources)
        with suppress(OSError):
            os.utime(self._path)
        _say(entry.printed, entry.warnings)
        return True

    @contextmanager
    def recorded(self) -> Iterator[None]:
        """Keep what the body writes and says. A cache that cannot be written only costs time."""
        printed, caught = io.StringIO(), list[warnings.WarningMessage]()
        try:
            with warnings.catch_warnings(record=True) as caught, redirect_stdout(printed):
                yield
        finally:
            said = [str(each.message) for each in caught]
            _say(printed.getvalue(), said)
        with suppress(OSError, InputError, UnicodeError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            discard_unused(self._path.parent.glob("*.compiled"))
            (description, sources), files = read_description(self._folder), artifact_files(self._folder)
            entry = _Entry(
                self._inputs, files, description, os.path.relpath(sources), printed.getvalue(), said
            )
            write_entry(self._path, _HEADER, entry)


def _say(printed: str, said: list[str]) -> None:
    print(printed, end="", flush=True)
    for text in said:
        warnings.warn(ProgramWarning(text), stacklevel=1)


def _compiler() -> list[Any]:
    files = sorted(path for pattern in ("*.py", "*.csl") for path in _PACKAGE.rglob(pattern))
    own = [(str(path.relative_to(_PACKAGE)), digest_of(path)) for path in files]
    return [own, sys.version, np.__version__, networkx.__version__]
