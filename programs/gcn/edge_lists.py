"""Reading files with a pair of whole numbers on each line."""

import codecs
import io
import re
from decimal import Decimal
from pathlib import Path

import numpy as np

from wsesim import InputError

MAX_BYTES = 64 << 20
MAX_LINE = 200  # without its comment
_NUMBER = re.compile(r"\+?[0-9]{1,18}(\.[0-9]{0,30})?([eE]\+?[0-9]{1,2})?")


def read_pairs(path: Path, meaning: str) -> np.ndarray:
    """Spaces, tabs, commas or semicolons part the two. Comments and one line of headings are skipped."""
    fix = f"write {meaning} on each line, as whole numbers from 0 up, and nothing else"
    pairs, may_be_headings = [], True
    for number, line in enumerate(io.StringIO(_text(path), newline=None), 1):
        # networkx ends a line with the edge's attributes, and a spreadsheet may name its separator first.
        content = re.sub(r"[#%].*|\{\}\s*$|^sep=.$", "", line).rstrip()
        if len(content) > MAX_LINE:
            raise InputError(f"{path}:{number}: the line has over {MAX_LINE} characters", fix)
        if not (cells := re.findall(r"[^\s,;\"']+", content)):
            continue
        numbers = [Decimal(cell) for cell in cells if _NUMBER.fullmatch(cell)]
        wholes = [int(number) for number in numbers if number == int(number) and number < 10**18]
        has_gap = re.search(r"(^|[,;])\s*[,;].*[0-9]", content)
        if may_be_headings and all(cell[0].isalpha() or cell[0] == "_" for cell in cells):
            pass
        elif len(cells) == len(wholes) == 2 and not has_gap:
            pairs.append(wholes)
        else:
            raise InputError(f"{path}:{number}: cannot read {line.strip()[:60]!r}", fix)
        may_be_headings = False
    if not pairs:
        raise InputError(f"{path} has no pair of numbers", f"write {meaning} on each line")
    return np.array(pairs, np.int64)


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "check the path") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} has over {MAX_BYTES >> 20} MiB", "use a smaller graph")
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise InputError(f"{path} is compressed, or a spreadsheet", "unpack it, or save it as CSV")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Only comments and headings can hold other letters, so their encoding does not matter.
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
