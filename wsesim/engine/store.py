"""Keeping more bytes than memory has room for."""

import weakref
from array import array
from tempfile import SpooledTemporaryFile, gettempdir

import numpy as np
import zstandard

from wsesim.errors import InputError

_SPOOLED_BYTES = 1 << 24


class Store:
    """Pieces of bytes. The first lie in so much memory, and the others compressed in a temporary file."""

    def __init__(self, memory: int = 0) -> None:
        self._memory = np.empty(memory, np.uint8)
        self._file = SpooledTemporaryFile(_SPOOLED_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts, self._ends = array("q"), array("q")  # the file's addresses follow the memory's
        self._packer, self._unpacker = zstandard.ZstdCompressor(1), zstandard.ZstdDecompressor()

    def add(self, values: np.ndarray) -> int:
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        start = self._ends[-1] if self._ends else 0
        if (end := start + len(data)) < len(self._memory):
            self._memory[start:end] = data
        else:
            start = max(start, len(self._memory))
            end = start + self._write(start - len(self._memory), self._packer.compress(data.data))
        self._starts.append(start)
        self._ends.append(end)
        return len(self._ends) - 1

    def get(self, number: int) -> bytes:
        start, end = self._starts[number], self._ends[number]
        if start < len(self._memory):
            return self._memory[start:end].tobytes()
        self._file.seek(start - len(self._memory))
        return self._unpacker.decompress(self._file.read(end - start))

    def _write(self, place: int, data: bytes) -> int:
        try:
            self._file.seek(place)
            return self._file.write(data)
        except OSError as error:
            rule = f"cannot write the critical path's log in {gettempdir()}: {error.strerror}"
            raise InputError(rule, "set TMPDIR to a folder with more room, or shorten the run") from None
