"""Writing files so that a failure never leaves half of one."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from wsesim.errors import InputError

PathLike = str | os.PathLike[str]


def _unwritable(path: PathLike, reason: str | None) -> InputError:
    return InputError(
        f"cannot write {os.fspath(path)}: {reason}", "choose another path, or make room or the folder"
    )


def _draft_of(target: Path) -> Path:
    return target.with_name(f".wsesim-{uuid.uuid4().hex}.tmp")


def check_writable(path: PathLike) -> None:
    """Refuse a path now, before a long run has made something to lose."""
    try:
        target = Path(os.path.realpath(path))
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise _unwritable(path, "it is a folder")
        if not Path(path).exists() or target.is_file():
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
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error.strerror) from None
