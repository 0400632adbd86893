"""An .npz file of integer arrays, written and read a piece at a time. Zip gives each array a checksum."""

from __future__ import annotations

import math
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import IO, Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from wsesim.errors import CheckpointError, InputError
from wsesim.files import PathLike, atomic_write
from wsesim.image.contents import exactly_as

T = TypeVar("T")

_PIECE_BYTES = 1 << 24
# Patterns of the arrays that images and checkpoints have gained, such as "*.FIELD" for a record's field.
# Only append: a file says how many of them it has, and the others are read as zeros.
ADDED_ARRAYS: tuple[str, ...] = (
    "*.options",
    "*.control_completion",
    "*.control_task",
    "*.is_sparse",
    "*.only_control",
    "*.next_period",
    "counters.flops",
    "counters.sram_bytes",
    "threads.uncounted",
    "streaming",
    "streams.*",
    "threads.overflows",
    "hazards",
    "released",
)
_REVISION = "wsesim_revision"

Arrays = Iterable[tuple[str, np.ndarray]]


@dataclass(frozen=True)
class Pieces:
    """An array of bytes that is too large to hold, and so comes some rows at a time."""

    shape: tuple[int, int]
    rows: Iterable[np.ndarray]

    def write(self, file: IO[bytes]) -> None:
        header = {"descr": "|u1", "fortran_order": False, "shape": self.shape}
        np.lib.format.write_array_header_1_0(file, header)
        for piece in self.rows:
            file.write(piece.reshape(-1).data)


class Damage(Exception):
    """What is wrong with the file that is being read."""


def require(condition: np.ndarray | np.bool_ | bool, what: str) -> None:
    if not np.all(condition):
        raise Damage(f"it has impossible values in {what}")


def write_arrays(
    path: PathLike, arrays: Iterable[tuple[str, np.ndarray | Pieces]], comment: bytes = b""
) -> None:
    # np.savez wants all arrays at once, and takes their names as keywords, which rules out "file".
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.comment = comment
        for name, values in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if isinstance(values, Pieces):
                    values.write(member)
                else:
                    np.lib.format.write_array(member, values, allow_pickle=False)


def revision_array() -> tuple[str, np.ndarray]:
    return _REVISION, np.array(len(ADDED_ARRAYS))


def json_array(value: object, encode: Callable[[Any], Any] | None = None) -> np.ndarray:
    return np.frombuffer(msgspec.json.encode(value, enc_hook=encode), np.uint8)


class Reader:
    """Nothing is allocated for a size that the file merely claims."""

    def __init__(self, archive: zipfile.ZipFile, status: os.stat_result) -> None:
        self._archive, self._size = archive, status.st_size
        self.version = status.st_ino, status.st_mtime_ns  # changes when the file does
        self._lacking: tuple[str, ...] = ()
        revision = int(self.read(_REVISION)) if f"{_REVISION}.npy" in archive.namelist() else 0
        if not 0 <= revision <= len(ADDED_ARRAYS):
            rule = f"the file has the revision {revision}, and this wsesim reads up to {len(ADDED_ARRAYS)}"
            raise InputError(rule, "if a newer wsesim wrote it, upgrade this one")
        self._lacking = ADDED_ARRAYS[revision:]

    def length(self, name: str) -> int:
        with self._open(name) as (_, shape, _):
            return shape[0]

    def read(self, name: str, shape: tuple[int, ...] = (), dtype: DTypeLike = np.int64) -> np.ndarray:
        values: np.ndarray = np.empty(shape, dtype)
        self.read_into(name, values)
        return values

    def read_json(self, name: str, kind: type[T], decode: Callable[[type, Any], Any] | None = None) -> T:
        text = self.read(name, (self.length(name),), np.uint8)
        try:
            return msgspec.json.decode(text.data, type=kind, dec_hook=decode)
        except (msgspec.DecodeError, KeyError, RecursionError, UnicodeError) as error:
            raise Damage(f"its {name.rpartition('.')[2]} is wrong: {error!s:.200}") from None

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """Room for an array whose shape the file gives."""
        if min(shape, default=0) < 0 or max(math.prod(shape), *shape, 0) > self._size:
            raise Damage("it claims an array that is larger than itself")
        return np.zeros(shape, dtype)

    def read_into(self, name: str, out: np.ndarray) -> None:
        is_newer = any(fnmatchcase(name, pattern) for pattern in self._lacking)
        if is_newer and f"{name}.npy" not in self._archive.namelist():
            out[...] = 0
            return
        rows, first = np.atleast_1d(out), 0
        for piece in self.pieces(name, out.shape, out.dtype):
            rows[first : first + len(piece)] = piece
            first += len(piece)

    def pieces(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Iterator[np.ndarray]:
        """Some rows at a time. The file may use any type of integer, as long as the values fit."""
        with self._open(name) as (member, stored_shape, stored_type):
            if stored_shape != shape:
                raise Damage(f"{name} has the shape {stored_shape}, not {shape}")
            rows, *row = shape or (1,)
            row_bytes = math.prod(row) * stored_type.itemsize
            step = max(1, _PIECE_BYTES // max(row_bytes, 1))
            for first in range(0, rows, step):
                count = min(step, rows - first)
                stored = np.frombuffer(member.read(count * row_bytes), stored_type).reshape(count, *row)
                if (values := exactly_as(stored, np.dtype(dtype))) is None:
                    raise Damage(f"it has impossible values in {name}")
                yield values
            if member.read(1):  # reaching the end is what checks the sum
                raise Damage(f"{name} is too long")

    @contextmanager
    def _open(self, name: str) -> Iterator[tuple[IO[bytes], tuple[int, ...], np.dtype]]:
        try:
            with self._archive.open(f"{name}.npy") as member:
                np.lib.format.read_magic(member)
                shape, is_transposed, dtype = np.lib.format.read_array_header_1_0(member)
                is_possible = min(shape, default=0) >= 0 and math.prod(shape) <= self._size
                if is_transposed or dtype.kind not in "biu" or not is_possible:
                    raise Damage(f"{name} is not a plain array of integers")
                yield member, shape, np.dtype(np.uint8) if dtype.kind == "b" else dtype
        except (Damage, MemoryError):
            raise
        except KeyError:
            raise Damage(f"it has no array '{name}'") from None
        except Exception as error:  # zipfile and NumPy's parser of the header raise many kinds
            raise Damage(f"{name} cannot be read, or fails its checksum") from error


@contextmanager
def reading(
    path: PathLike, kind: str = "checkpoint", refusal: type[InputError] = CheckpointError
) -> Iterator[Reader]:
    name = os.fspath(path)
    if not os.path.isfile(path):
        raise refusal(f"there is no {kind} file {name:.1000}", "check the path")
    try:
        with open(path, "rb") as file:
            try:
                archive = zipfile.ZipFile(file)
            except Exception as error:
                raise Damage("it is cut short, or another kind of file") from error
            yield Reader(archive, os.fstat(file.fileno()))
    except OSError as error:
        raise refusal(f"cannot read {name}: {error.strerror}") from None
    except Damage as damage:
        raise refusal(
            f"{name} is damaged, or no {kind}: {damage}", "use another copy, or make it again"
        ) from damage
