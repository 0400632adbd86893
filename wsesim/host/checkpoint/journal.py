"""The host's commands so far, and their answers. Python code cannot be saved, but it can be replayed."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from wsesim.errors import CheckpointError, InputError, Source
from wsesim.host.checkpoint.fingerprints import FINGERPRINT_BYTES
from wsesim.image.archive import Arrays, Reader


def departure(what: str) -> CheckpointError:
    return CheckpointError(
        f"the host code departs from the run in the checkpoint: {what}",
        "resume with the same options and inputs, and seed any random numbers",
        Source.of_caller(),
    )


class Journal:
    """Commands are kept as fingerprints. Answers can be large, so they go to a file without a name."""

    def __init__(self, folder: Path | None) -> None:
        with _disk():
            self._answers = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._answers.close)
        self._commands: list[bytes] = []
        self._done = self._answered_bytes = 0
        self._unwritten: dict[int, bytes] = {}  # the answers that met a full disk, by their place in the file

    @property
    def is_replaying(self) -> bool:
        return self._done < len(self._commands)

    def expects(self, command: bytes) -> bool:
        return self.is_replaying and command == self._commands[self._done]

    def replay(self, what: str, command: bytes, answer: np.ndarray) -> np.ndarray:
        """Fill in the answer to the next command, which must be this one."""
        if not self.expects(command) or self._answers.readinto(_bytes(answer)) != answer.nbytes:
            raise departure(f"its command {self._done + 1:,}, {what}, differs")
        self._count(answer)
        return answer

    def record(self, command: bytes, answer: np.ndarray) -> None:
        try:
            self._write(_bytes(answer), self._answered_bytes)
        except OSError:  # the run goes on, and each checkpoint tries again
            self._unwritten[self._answered_bytes] = answer.tobytes()
        self._count(answer)
        self._commands.append(command)

    def arrays(self) -> Arrays:
        commands = np.frombuffer(b"".join(self._commands), np.uint8)
        yield "journal.commands", commands.reshape(-1, FINGERPRINT_BYTES)
        with _disk():
            for place in list(self._unwritten):
                self._write(memoryview(self._unwritten[place]), place)
                del self._unwritten[place]
        size = self._answered_bytes
        answers = np.memmap(self._answers, np.uint8, "r", shape=size) if size else np.empty(0, np.uint8)
        yield "journal.answers", answers

    def restore(self, reader: Reader) -> None:
        shape = reader.length("journal.commands"), FINGERPRINT_BYTES
        self._commands = [row.tobytes() for row in reader.read("journal.commands", shape, np.uint8)]
        place = 0
        with _disk():
            for piece in reader.pieces("journal.answers", (reader.length("journal.answers"),), np.uint8):
                self._write(piece.data, place)
                place += piece.nbytes

    def _count(self, answer: np.ndarray) -> None:
        self._done += 1
        self._answered_bytes += answer.nbytes

    def _write(self, data: memoryview, place: int) -> None:
        """Past the file's buffer, which would keep what the disk refuses, and fail again later."""
        while data:
            written = os.pwrite(self._answers.fileno(), data, place)
            data, place = data[written:], place + written


def _bytes(values: np.ndarray) -> memoryview:
    return values.reshape(-1).view(np.uint8).data


@contextmanager
def _disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot keep the checkpoint's journal: {error.strerror}", "make room") from None
