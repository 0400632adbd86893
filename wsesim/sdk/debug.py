"""`debug_util`: variables and the traces of `<debug>`, from a run that this process has made."""

from __future__ import annotations

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wsesim.errors import CallError
from wsesim.files import PathLike
from wsesim.host.windows import check_numbers
from wsesim.sdk.runtime import LATEST

# A trace is a count of words, and then records. Each is a tag and a value, with its low word first.
_NUMBERS = dict(enumerate(map(np.dtype, ("?", "u1", "i1", "u2", "i2", "f2", "u4", "i4", "f4")), 1))
_STRING, _TIMESTAMP = 10, 11


class debug_util:
    """Its coordinates are the fabric's, so the rectangle starts at `cslc`'s offsets."""

    def __init__(self, bindir: PathLike, **_: Any) -> None:
        self._folder = Path(bindir).resolve()

    def get_symbol(self, col: int, row: int, symbol: str, dtype: DTypeLike) -> np.ndarray:
        if (runtime := LATEST.get(self._folder)) is None:
            rule = f"this process has not run the program in {self._folder.name}"
            raise CallError(rule, "use debug_util in the script that runs it")
        check_numbers(col=col, row=row)
        (left, top), image = runtime.coord_logical_to_physical((0, 0)), runtime._runtime.image
        if not (0 <= col - left < image.width and 0 <= row - top < image.height):
            fix = f"give the fabric's coordinates, in which the rectangle starts at ({left}, {top})"
            raise CallError(f"({col}, {row}) is outside the program's rectangle", fix)
        return runtime.read_symbol(col - left, row - top, symbol, dtype)

    def get_symbol_rect(self, rectangle: Any, symbol: str, dtype: DTypeLike) -> np.ndarray:
        """`rectangle` is ((col, row), (width, height)), and the result is indexed [col, row, element]."""
        (col, row), (width, height) = rectangle
        columns, rows = range(col, col + width), range(row, row + height)
        return np.array([[self.get_symbol(x, y, symbol, dtype) for y in rows] for x in columns])

    def read_trace(self, px: int, py: int, name: str) -> list[Any]:
        words = self.get_symbol(px, py, f"debug.{name}", np.uint16)
        return list(trace_values(words[1 : 1 + int(words[0])]))


def trace_values(words: np.ndarray) -> Iterator[Any]:
    trace = io.BytesIO(words.tobytes())

    def take(size: int) -> bytes:
        if len(data := trace.read(size + size % 2)) < size:  # a value fills whole words
            raise _damaged()
        return data[:size]

    while start := trace.read(2):
        tag = int.from_bytes(start, "little")
        if tag in _NUMBERS:
            yield np.frombuffer(take(_NUMBERS[tag].itemsize), _NUMBERS[tag]).item()
        elif tag == _STRING:
            length = int.from_bytes(take(2), "little")
            yield take(length).decode(errors="replace")
        elif tag == _TIMESTAMP:
            yield int.from_bytes(take(6), "little")
        else:
            raise _damaged()


def _damaged() -> CallError:
    return CallError("the trace is damaged", "look for a write outside an array on this PE")
