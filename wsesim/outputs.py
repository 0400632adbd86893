"""An output replaces only a file of its own kind, which is told by what the file holds."""

from __future__ import annotations

import mmap
import os
import re
import zipfile
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import BinaryIO

import msgspec

from wsesim.errors import InputError
from wsesim.files import PathLike, atomic_write, check_writable

ARRAYS_MARK = b"arrays of a wsesim run"  # the archive's comment, which NumPy ignores
PLOT_MARK = {"Creator": "a plot of wsesim"}  # metadata that PNG, SVG and PDF all take


@dataclass(frozen=True)
class Kind:
    """A kind of file. `is_in` tells whether the file at a path is of it."""

    name: str
    is_in: Callable[[PathLike], object]

    @classmethod
    def starting(cls, name: str, pattern: bytes) -> Kind:
        return cls(name, lambda path: re.match(pattern, _start(path)))

    @classmethod
    def with_keys(cls, name: str, *keys: str) -> Kind:
        return cls(name, lambda path: _keys(path) >= set(keys))

    def check(self, path: PathLike) -> None:
        check_writable(path)
        with suppress(Exception):  # parsers raise many kinds, and whatever cannot be read is kept
            if not os.path.isfile(path) or not os.path.getsize(path) or self.is_in(path):
                return
        rule = f"{os.fspath(path)} would be overwritten, and is not {self.name}"
        raise InputError(rule, "choose another path, or delete that file first")

    def open(self, path: PathLike) -> AbstractContextManager[BinaryIO]:
        self.check(path)
        return atomic_write(path)

    def write(self, path: PathLike, content: bytes) -> None:
        with self.open(path) as file:
            file.write(content)


def prepare(path: Path, kind: Kind) -> None:
    """Make a file's folder, and refuse the path now if it cannot be written after the work."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {path.parent}: {error.strerror}", "name another") from None
    kind.check(path)


def same_file(one: PathLike, other: PathLike) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)
    except ValueError:  # a NUL, from a file of points
        return False


def _start(path: PathLike) -> bytes:
    with open(path, "rb") as file:
        return file.read(1 << 20)


def _keys(path: PathLike) -> set[str]:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return set(msgspec.json.decode(content, type=dict[str, msgspec.Raw]))


def unmarked_arrays(path: PathLike) -> set[str] | None:
    """The names in an .npz file without the mark. It may be a user's own, or an output of release efba341."""
    if not (os.path.isfile(path) and os.path.getsize(path)):
        return None
    with zipfile.ZipFile(path) as archive:
        names = {name.removesuffix(".npy") for name in archive.namelist()}
        return None if archive.comment == ARRAYS_MARK else names


def unused_name(path: PathLike, label: str) -> str:
    """Beside the path: u.new.npz for u.npz, or else u.new2.npz, and so on."""
    stem, suffix = os.path.splitext(path)
    names = (f"{stem}.{label}{number if number > 1 else ''}{suffix}" for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _is_arrays(path: PathLike) -> bool:
    with zipfile.ZipFile(path) as archive:
        is_plain = all(
            item.filename.endswith(".npy") and not item.compress_type for item in archive.infolist()
        )
        return is_plain and "wsesim_checkpoint.npy" not in archive.namelist()


def _is_plot(path: PathLike) -> bool:
    start = _start(path)
    is_figure = re.match(rb"\x89PNG|<\?xml|%PDF-1\.\d\n%\xac\xdc", start)  # and no paper that embeds one
    return bool(is_figure) and PLOT_MARK["Creator"].encode() in start


RESULT = Kind.with_keys("a result of a run", "schema", "machine", "cycles", "digest")
ARRAYS = Kind("the saved arrays of a run", _is_arrays)
REPORT = Kind.starting(
    "a report of a run", rb"(?s)<!doctype html>.{,400}default-src 'none'; style-src 'unsafe"
)
TRACE = Kind.starting("a trace of a run", rb'\{"(otherData|traceEvents)":.{,400}("simulated|compute tiles)')
SWEEP = Kind.with_keys("the results of a sweep", "schema", "points")
SWEEP_TABLE = Kind.starting("the table of a sweep", rb".*status,pes,cycles,wavelet_hops,.*,error\r?\n")
SCORES = Kind.with_keys("the scores of a validation", "schema", "data_sets")
PLOT = Kind("a plot that wsesim made", _is_plot)
