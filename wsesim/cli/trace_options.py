"""The values of `--trace-pes` and `--trace-cycles`."""

import re
from collections.abc import Iterator
from itertools import islice

from wsesim.errors import InputError, quoted
from wsesim.host.settings import MAX_CYCLES, MAX_TRACED_PES

_AXIS = r"(\d{1,9})(?::(\d{1,9}))?"
_RECTANGLE = re.compile(rf"\(?{_AXIS}\s*,\s*{_AXIS}\)?")
_BETWEEN_RECTANGLES = re.compile(r"(?<![,\s])[\s;]+(?![,\s])")  # but not the space in `3, 0`


def pes_in(text: str) -> Iterator[tuple[int, int]]:
    for word in _BETWEEN_RECTANGLES.split(text.strip()):
        match = _RECTANGLE.fullmatch(word)
        xs = _axis(match[1], match[2]) if match else ()
        ys = _axis(match[3], match[4]) if match else ()
        if not (xs and ys):
            fix = "write X,Y, like 3,0; 0:4,0 is the first four of a row"
            raise InputError(f"--trace-pes cannot be {quoted(word)}", fix)
        # One too many is enough for the runtime to refuse them.
        yield from islice(((x, y) for y in ys for x in xs), MAX_TRACED_PES + 1)


def _axis(first: str, end: str | None) -> range:
    return range(int(first), int(first) + 1 if end is None else int(end))


def cycles_in(text: str) -> tuple[int, int]:
    ungrouped = re.sub(r"[,_\s]", "", text)
    if match := re.fullmatch(r"(\d{0,18}):(\d{0,18})", ungrouped):
        first = int(match[1] or 0)
        end = min(int(match[2] or MAX_CYCLES), MAX_CYCLES)
        if first < end:
            return first, end
    fix = "write FIRST:END, like 1000:5000; either may be left out"
    raise InputError(f"--trace-cycles cannot be {quoted(text)}", fix)
