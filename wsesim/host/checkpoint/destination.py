"""The path that a run's checkpoints go to. It must hold nobody's work, and only one run may write there."""

from __future__ import annotations

import fcntl
import os
import weakref
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from wsesim.errors import CheckpointError, Spelling
from wsesim.files import PathLike, Unwritable, check_writable, discard_drafts_of

_KIND, _ENDED = "wsesim_checkpoint.npy", "ended.npy"


class InUse(CheckpointError):
    """Another run has the path."""


class Destination:
    """Making one claims the path, until `release`."""

    def __init__(self, path: PathLike, resume: PathLike | None) -> None:
        try:
            check_writable(path)
        except Unwritable as error:
            raise CheckpointError(error.rule, error.fix) from None
        self.path, self._file = os.fspath(path), Path(os.path.realpath(path))
        self.release = weakref.finalize(self, _unlock, self._lock())
        is_resumed = resume is not None and Path(os.path.realpath(resume)) == self._file
        if not is_resumed and (refusal := self._refusal()):
            self.release()
            raise refusal
        discard_drafts_of(self._file)  # each may be as large as a checkpoint

    def mark_ended(self) -> None:
        """The checkpoint can still be resumed, but a new run may replace it."""
        if self.release.alive and self._members() & {_KIND, _ENDED} == {_KIND}:
            with suppress(OSError):
                _append_mark(self._file)

    def _refusal(self) -> CheckpointError | None:
        members = self._members()
        if not self._file.is_file() or not self._file.stat().st_size or {_KIND, _ENDED} <= members:
            return None
        if _KIND not in members:
            return CheckpointError(
                f"{self.path} exists, and is no checkpoint", "choose another path, or delete it"
            )
        return CheckpointError(
            f"{self.path} is the checkpoint of a run that has not ended, and this run would overwrite it",
            f"go on with {Spelling.of('resume', str(self.path))}; to start anew, delete the file",
        )

    def _members(self) -> set[str]:
        if self._file.is_file():
            with suppress(Exception), zipfile.ZipFile(self._file) as archive:  # damage raises many kinds
                return set(archive.namelist())
        return set()

    def _lock(self) -> BinaryIO | None:
        """Each checkpoint is a new file, so the lock is on another beside it. It ends with the process."""
        try:
            lock = self._file.with_name(f".{self._file.name}.lock").open("ab")
        except OSError:  # as beside /dev/null
            return None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise InUse(
                f"another run is writing its checkpoints to {self.path}",
                f"choose another path, or stop that run and go on with {Spelling.of('resume')}",
            ) from None
        except OSError:  # some network file systems have no locks
            pass
        return lock


def _append_mark(path: Path) -> None:
    """It overwrites the archive's directory, which is put back if the disk has no room for the new one."""
    with zipfile.ZipFile(path) as archive, path.open("r+b") as file:
        file.seek(archive.start_dir)
        directory = file.read()
        try:
            with zipfile.ZipFile(path, "a") as longer, longer.open(_ENDED, "w") as member:
                np.save(member, 1)
        except BaseException:
            file.seek(archive.start_dir)
            file.write(directory)
            file.truncate()
            raise


def _unlock(lock: BinaryIO | None) -> None:
    if lock:
        with lock, suppress(OSError):
            os.unlink(lock.name)
