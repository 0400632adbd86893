"""Reading files that may hold anything, and writing them so that a failure never leaves half of one."""

import json
import os
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from wsesim.errors import InputError, quoted

PathLike = str | os.PathLike[str]
T = TypeVar("T")

MAX_DEPTH = 100
_DRAFT_SECONDS = 86_400  # a draft that nothing has touched for so long was left by a killed process
_ARCHIVES = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")


def read_bytes(path: PathLike, max_mib: int) -> bytes:
    """The bytes of a file that should hold text."""
    name = f"{os.fspath(path):.1000}"
    try:
        with open(path, "rb") as file:
            data = file.read((max_mib << 20) + 1)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}", "check the path") from None
    if data.startswith(_ARCHIVES):
        raise InputError(f"{name} is a workbook or an archive", "unpack it, or save the sheet as CSV")
    if len(data) > max_mib << 20:
        raise InputError(f"{name} has over {max_mib} MiB", "check that it is the right file, or split it")
    return data


def read_text(path: PathLike, max_mib: int, errors: str = "strict") -> str:
    """UTF-8, or the UTF-16 that Windows writes, with every end of a line as a line feed."""
    data = read_bytes(path, max_mib)
    try:
        return re.sub(r"\r\r\n|\r\n?", "\n", data.decode(json.detect_encoding(data), errors))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text", 'save it as UTF-8, or a sheet as "CSV UTF-8"') from None


def read_json(path: PathLike, max_mib: int, fix: str) -> Any:
    """What it returns is shallow enough to print, copy and compare."""
    try:
        document = json.loads(read_text(path, max_mib))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON: line {error.lineno}: {error.msg}", fix) from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is not JSON that can be read", fix) from None
    if _is_deeper(document, MAX_DEPTH):
        raise InputError(f"{path} is nested over {MAX_DEPTH} deep", fix)
    return document


def _is_deeper(document: Any, depth: int) -> bool:
    level: list[Any] = [[document]]  # the lists and dicts at one depth
    for _ in range(depth + 1):
        groups = (group.values() if isinstance(group, dict) else group for group in level)
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
    return bool(level)


def convert(document: Any, kind: type[T], rule: str, fix: str) -> T:
    """A JSON document as a type that msgspec knows."""
    try:
        return msgspec.convert(document, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{rule}: {error!s:.200}", fix) from None


def check_version(path: PathLike, key: str, found: object, known: int) -> None:
    if type(found) is int and found > known:
        rule = f"{path} has the {key} {quoted(found)}, and this wsesim reads {known}"
        raise InputError(rule, "a newer wsesim wrote it, so upgrade this one")
    if type(found) is not int or found != known:
        raise InputError(f"{path}: the {key} cannot be {quoted(found)}", f"this wsesim reads {key} {known}")


class Unwritable(InputError):
    reason: str | None


def _unwritable(path: PathLike, reason: str | None) -> Unwritable:
    fix = "choose another path, or make room or the folder"
    error = Unwritable(f"cannot write {os.fspath(path):.1000}: {reason}", fix)
    error.reason = reason
    return error


def _draft_of(target: Path, unique: str = "") -> Path:
    """Its name has a hash of the target's, which may itself be as long as a name can be."""
    owner = zlib.crc32(os.fsencode(target.name))
    return target.with_name(f".wsesim-{owner:08x}-{unique or uuid.uuid4().hex}.tmp")


def discard_drafts_of(target: Path) -> None:
    """Those that killed processes have left, for a caller that knows that no other is writing."""
    for draft in target.parent.glob(_draft_of(target, "*").name):
        with suppress(OSError):
            draft.unlink()


def discard_older(paths: Iterable[Path], seconds: float) -> None:
    for path in paths:
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > seconds:
                path.unlink()


def check_writable(path: PathLike) -> None:
    """Refuse a path now, before a long run has made something to lose."""
    try:
        target = Path(os.path.realpath(path))
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise _unwritable(path, "it is a folder")
        if target.is_file() and not os.access(target, os.W_OK):  # renaming a draft would not mind
            raise _unwritable(path, "it is read-only")
        if not Path(path).exists() or target.is_file():
            discard_older(target.parent.glob(".wsesim-*.tmp"), _DRAFT_SECONDS)
            draft = _draft_of(target)
            draft.touch()
            draft.unlink()
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """The file appears whole under its name, or not at all. A pipe or a device is written directly."""
    target = Path(os.path.realpath(path))
    try:
        if Path(path).exists() and not target.is_file():
            with open(path, "wb") as stream:
                yield stream
            return
        draft = _draft_of(target)
        try:
            with draft.open("wb") as file:
                with suppress(OSError):  # a private file stays so, if there is one and its disk has modes
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
