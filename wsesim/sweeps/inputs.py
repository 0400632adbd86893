"""Everything that a result depends on, found by watching what the program reads.

This module imports nothing else of wsesim, so that a worker can start to watch before the simulator loads.
"""

from __future__ import annotations

import hashlib
import os
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec, source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

MISSING = "missing"

Digests = dict[str, str]

_PACKAGE = Path(__file__).parents[1]
_NOT_THE_SIMULATOR = ("cli", "programs", "validation")  # these count only for a program that reads them
_BY_VERSION = ("numpy", "numba", "llvmlite", "networkx")
_OF_NO_CONSEQUENCE = ("rich", "platformdirs")
_HOUSEKEEPERS = (
    "numba.",
    "llvmlite.",
    "wsesim.engine.",
    "wsesim.runtime.checkpoint.",
    "wsesim.runs.loader.bundled_programs",
)
_READS = {"open": 0, "import": 1, "ctypes.dlopen": 0, "sqlite3.connect": 0}  # audit events, and their paths
_LISTINGS = ("os.listdir", "os.scandir")


def digest(path: str | Path) -> str:
    """Of a file's bytes, or of the names in a folder."""
    try:
        if os.path.isdir(path):
            names = sorted(set(os.listdir(path)) - {"__pycache__"})
            return hashlib.sha256(ascii(names).encode()).hexdigest()
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError):
        return MISSING
    return os.urandom(8).hex() if os.path.exists(path) else MISSING  # a pipe is never the same twice


def differences(ours: Mapping[str, str], theirs: Mapping[str, str]) -> list[str]:
    return sorted(name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name))


@dataclass(frozen=True)
class Site:
    """Where a program runs. An input is named `KIND:WHERE`, and this says what such a name stands for."""

    folder: Path  # the program's
    search_path: tuple[str, ...]

    def digest(self, name: str) -> str:
        kind, _, where = name.partition(":")
        if kind != "module":
            return digest(self.folder / where if kind == "beside" else where)
        spec = PathFinder.find_spec(where, [str(self.folder), *self.search_path])
        return (spec.origin or "").removeprefix(str(self.folder)) if spec else MISSING

    def names(self, path: Path, was_relative: bool, cwd: Path) -> Iterator[str]:
        """A path that may have come from the working folder must also hold when that is another."""
        is_beside = path.is_relative_to(self.folder) and not was_relative
        if is_beside:
            yield f"beside:{path.relative_to(self.folder).as_posix()}"
        elif not was_relative:
            yield f"file:{path}"
        if not is_beside and path.is_relative_to(cwd):
            yield f"file:{path.relative_to(cwd)}"
        elif was_relative:
            yield f"file:{path}"


@dataclass
class _Read:
    stamp: object
    digest: str
    was_relative: bool


class Watch:
    """Hashes each file as it is opened. Python cannot remove an audit hook, so this is for workers."""

    def __init__(self) -> None:
        self.changed: list[str] = []  # files that were not the same each time they were read
        self._cwd = Path.cwd()
        self._simulator = {path: digest(path) for path in _simulator_files()}
        self._versions = {name: metadata.version(name) for name in _BY_VERSION}
        self._reads: dict[Path, _Read] = {}
        self._loaded: set[Path] = set()
        self._named: dict[Path, _Read] = {}
        self._unopened: set[Path] = set()  # of those
        self._written: set[Path] = set()
        self._ignored = tuple(
            f"{path}{os.sep}" for path in ("/proc", "/sys", os.devnull, *_library_folders())
        )
        self._standard = sysconfig.get_path("stdlib") + os.sep
        self._busy = threading.local()
        sys.addaudithook(self._hear)

    def identity(self, site: Site) -> Digests:
        """The simulator, and what the program read as it loaded, under names that hold on any computer."""
        self._loaded = set(self._reads)
        found = {"Python": sysconfig.get_python_version(), **self._versions}
        found |= {path.relative_to(_PACKAGE.parent).as_posix(): v for path, v in self._simulator.items()}
        for path, read in sorted(self._reads.items()):
            parts = (
                path.relative_to(site.folder).parts if path.is_relative_to(site.folder) else path.parts[-2:]
            )
            name = "/".join(parts)
            found[name] = found.get(name, "") + read.digest
        return found

    def name_files(self, options: Iterable[object]) -> None:
        """A file that an option names counts however it is read, and for this point alone."""
        paths = [
            Path(v) for v in options if isinstance(v, Path) or (isinstance(v, str) and os.path.isfile(v))
        ]
        with self._deaf():
            self._named = {p.absolute(): _read(p, not p.is_absolute()) for p in paths if not os.path.isdir(p)}
        self._unopened = set(self._named)

    def inputs(self, site: Site) -> Digests:
        """What has been read since the program loaded. Earlier points count, since a library may remember."""
        later = {path: read for path, read in self._reads.items() if path not in self._loaded}
        found = {
            name: read.digest
            for path, read in (*later.items(), *self._named.items())
            for name in site.names(path, read.was_relative, self._cwd)
        }
        modules = {f"module:{name.partition('.')[0]}" for name, file in _modules() if file in later}
        return found | {name: site.digest(name) for name in sorted(modules)}

    def check(self) -> None:
        """Look for edits to what has been read."""
        with self._deaf():
            for path, read in (*self._reads.items(), *self._named.items()):
                self._compare(path, read)

    def own_modules(self, site: Site) -> list[str]:
        """The imported modules that are Python files in the program's folder, or in packages there."""
        return [
            name
            for name, file in _modules()
            if file in self._reads
            and file.suffix == ".py"
            and (file.parent == site.folder or file.is_relative_to(site.folder / name.partition(".")[0]))
            and not name.startswith("wsesim.")
        ]

    @contextmanager
    def _deaf(self) -> Iterator[None]:
        self._busy.now = True
        try:
            yield
        finally:
            self._busy.now = False

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (event not in _READS and event not in _LISTINGS) or getattr(self._busy, "now", False):
            return
        given = "." if event in _LISTINGS and arguments[0] is None else arguments[_READS.get(event, 0)]
        if not isinstance(given, str | bytes | os.PathLike) or self._is_ignored(name := os.fsdecode(given)):
            return
        caller = sys._getframe(1)
        if event in _READS or "importlib" not in _function_of(caller):  # which lists all of sys.path
            with self._deaf():
                self._opened(name, arguments[2] if event == "open" else os.O_RDONLY, caller)

    def _opened(self, given: str, flags: int, caller: FrameType) -> None:
        path, was_relative = Path(given).absolute(), not os.path.isabs(given)
        if flags & (os.O_TRUNC | os.O_EXCL):  # whatever is read from it later, the program wrote
            self._written.add(path)
        is_output = flags & os.O_WRONLY or path in self._written
        if is_output and path in self._unopened:
            del self._named[path]
        self._unopened.discard(path)
        if is_output:
            return
        bytecode = None
        if path.suffix == ".pyc":
            with suppress(ValueError):  # it has no source
                bytecode, path = path, Path(source_from_cache(path))
            if self._is_ignored(str(path)):
                return
        if path in self._simulator:
            if digest(path) != self._simulator[path]:
                self.changed.append(str(path))
        elif _is_housekeeping(caller):
            return
        elif read := self._named.get(path) or self._reads.get(path):
            read.was_relative |= was_relative
            self._compare(path, read)
        else:
            self._reads[path] = _read(path, was_relative)
        # Python trusts bytecode whose source has the same size and second. The error makes it compile anew.
        if bytecode and bytecode.stat().st_mtime_ns <= path.stat().st_ctime_ns:
            raise FileNotFoundError(bytecode)

    def _compare(self, path: Path, read: _Read) -> None:
        if _stamp(path) != read.stamp and digest(path) != read.digest:
            self.changed.append(str(path))

    def _is_ignored(self, name: str) -> bool:
        name += os.sep
        return name.startswith(self._ignored) or (
            name.startswith(self._standard) and "site-packages" not in name
        )


def _read(path: Path, was_relative: bool) -> _Read:
    return _Read(_stamp(path), digest(path), was_relative)


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _function_of(frame: FrameType) -> str:
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"


def _is_housekeeping(frame: FrameType | None) -> bool:
    """Compiled code, checkpoints and the list of bundled programs change no result."""
    while frame and not _function_of(frame).startswith(_HOUSEKEEPERS):
        frame = frame.f_back
    return frame is not None


def _modules() -> list[tuple[str, Path]]:
    files = {
        name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())
    }
    return [(name, Path(file).absolute()) for name, file in files.items() if isinstance(file, str)]


def _library_folders() -> Iterator[Path]:
    for name in (*_BY_VERSION, *_OF_NO_CONSEQUENCE):
        if (spec := find_spec(name)) and spec.origin:
            yield Path(spec.origin).parent


def _simulator_files() -> Iterator[Path]:
    for path in sorted(_PACKAGE.rglob("[!.]*[!~]")):
        parts = path.relative_to(_PACKAGE).parts
        if parts[0] not in _NOT_THE_SIMULATOR and "__pycache__" not in parts and path.is_file():
            yield path
