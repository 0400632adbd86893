"""The host's commands so far, and their answers. Python code cannot be saved, but it can be replayed."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
        self._done = 0  # of the commands
        self._file_bytes = 0
        self._unwritten = bytearray()  # the end of the answers, while the disk is full

    @property
    def is_replaying(self) -> bool:
        return self._done < len(self._commands)

    def expects(self, command: bytes) -> bool:
        return self.is_replaying and command == self._commands[self._done]

    def replay(self, what: str, command: bytes, answer: np.ndarray) -> np.ndarray:
        """Fill in the answer to the next command, which must be this one."""
        if not self.expects(command) or self._answers.readinto(_bytes(answer)) != answer.nbytes:
            raise departure(f"its command {self._done + 1:,}, {what}, differs")
        self._done += 1
        return answer

    def record(self, command: bytes, answer: np.ndarray) -> None:
        self._commands.append(command)
        self._done += 1
        with suppress(OSError):  # `arrays` tries again
            self._append(_bytes(answer))

    def arrays(self) -> Arrays:
        commands = np.frombuffer(b"".join(self._commands), np.uint8)
        yield "journal.commands", commands.reshape(-1, FINGERPRINT_BYTES)
        unwritten, self._unwritten = self._unwritten, bytearray()
        with _disk():
            self._append(memoryview(unwritten))
        size = self._file_bytes
        answers = np.memmap(self._answers, np.uint8, "r", shape=size) if size else np.empty(0, np.uint8)
        yield "journal.answers", answers

    def restore(self, reader: Reader) -> None:
        shape = reader.length("journal.commands"), FINGERPRINT_BYTES
        self._commands = [row.tobytes() for row in reader.read("journal.commands", shape, np.uint8)]
        with _disk():
            for piece in reader.pieces("journal.answers", (reader.length("journal.answers"),), np.uint8):
                self._append(piece.data)

    def _append(self, data: memoryview) -> None:
        """What the disk does not take waits in memory, with all that follows it."""
        try:
            while data and not self._unwritten:
                written = os.pwrite(self._answers.fileno(), data, self._file_bytes)
                self._file_bytes += written
                data = data[written:]
        finally:
            self._unwritten += data


def _bytes(values: np.ndarray) -> memoryview:
    return values.reshape(-1).view(np.uint8).data


@contextmanager
def _disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot keep the checkpoint's journal: {error.strerror}", "make room") from None
