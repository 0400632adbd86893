"""Reading a baseline's times from a CSV file, as people and spreadsheets save one."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from experiments.paper.baselines import Baseline, Timing
from experiments.paper.settings import Setting, full_depth
from wsesim import InputError
from wsesim.errors import warn
from wsesim.files import read_text

MAX_MIB = 1
MAX_BASELINES = 6
MAX_NAME = 60
UNITS = {"s": 1e6, "sec": 1e6, "seconds": 1e6, "ms": 1e3, "milliseconds": 1e3, "us": 1, "microseconds": 1}
TIME = "time_per_cycle"
CHECK = "with_convergence_check"
REQUIRED = ("size", "pre", "post", "bottom", TIME)
COLUMNS = {name: name for name in (*REQUIRED, "levels", "cycle", "iterations", "name", CHECK)}
COLUMNS |= {"per_cycle": TIME, "one_cycle": TIME, "gpu": "name", "convergence_check": CHECK}
ANSWERS = dict.fromkeys(("1", "yes", "y", "true"), True) | dict.fromkeys(("0", "no", "n", "false"), False)
BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
SUMMARIES = ("total", "sum", "mean", "average")
HEADINGS = "name the columns size, pre, post, bottom and seconds_per_cycle (or ms_ or us_per_cycle)"


@dataclass(frozen=True)
class _Row:
    place: str
    cells: dict[str, str]  # by column; blank cells are left out
    decimal_marks: str  # those that the file may be using

    def error(self, column: str, fix: str) -> InputError:
        found = f"cannot be {self.cells[column]!r:.40}" if column in self.cells else "is missing"
        return InputError(f"{self.place}: {column} {found}", fix)

    def number(self, column: str) -> float:
        text = self.cells.get(column, "")
        readings = {_read_number(text, mark) for mark in self.decimal_marks} - {None}
        if len(readings) > 1:
            fix = "its mark could be a decimal one or group thousands: add a decimal zero, or drop the mark"
            raise self.error(column, fix)
        if not readings or not 0 < (number := readings.pop() or 0) < 1e12:
            raise self.error(column, "give a number above zero, with no unit")
        return number

    def count(self, column: str) -> int:
        if (number := self.number(column)) % 1:
            raise self.error(column, "give a whole number")
        return int(number)


def read_baselines(path: Path, check: bool | None = None, name: str = "") -> list[Baseline]:
    """One for each name and kind of time in the file. `check` and `name` are for rows that lack them."""
    unit, rows = _table(path)
    found: dict[tuple[str, bool], dict[Setting, Timing]] = {}
    for row in rows:
        label = row.cells.get("name") or name or path.stem
        if len(label) > MAX_NAME or re.search(r"[\x00-\x1f\x7f-\x9f]", label):
            raise row.error("name", f"give up to {MAX_NAME} characters, and no control codes")
        setting = _setting(row)
        if TIME not in row.cells:
            warn(f"{row.place}: left out, as it has no time")
            continue
        timings = found.setdefault((label, _has_check(row, check)), {})
        timing = Timing(
            unit * row.number(TIME), row.count("iterations") if "iterations" in row.cells else None
        )
        if timings.setdefault(setting, timing) != timing:
            raise InputError(
                f"{row.place}: a second time for {setting.name}", "keep one, or name the two apart"
            )
    if not 1 <= len(found) <= MAX_BASELINES:
        raise InputError(
            f"{path} holds the times of {len(found)} baselines", f"give those of 1 to {MAX_BASELINES}"
        )
    return [Baseline(*key, timings) for key, timings in sorted(found.items())]


def _has_check(row: _Row, default: bool | None) -> bool:
    answer = ANSWERS.get(row.cells[CHECK].lower()) if CHECK in row.cells else default
    if answer is None:
        raise row.error(CHECK, "say yes or no in that column, or give --check yes or --check no")
    return answer


def _setting(row: _Row) -> Setting:
    size, cycle = row.count("size"), row.cells.get("cycle", "v").lower()
    if size.bit_count() != 1:
        raise row.error("size", "give the cells a side, a power of two")
    if cycle not in ("v", "w"):
        raise row.error("cycle", "give V or W")
    levels = row.count("levels") if "levels" in row.cells else full_depth(size)
    return Setting(size, levels, row.count("pre"), row.count("post"), row.count("bottom"), cycle)


def _table(path: Path) -> tuple[float, list[_Row]]:
    """The microseconds in the file's unit of time, and the rows below its headings."""
    text, nearest = read_text(path, MAX_MIB), set[str]()
    for delimiter in ",;\t|":
        lines = _lines(path, text, delimiter)
        for number, headings in lines:
            columns, units = zip(*map(_column, headings), strict=True)
            if set(REQUIRED) <= set(columns):
                if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
                    raise InputError(f"{path}:{number}: two columns give {twice[0]}", "keep one")
                if (unit := units[columns.index(TIME)]) is None:
                    raise InputError(f"{path}:{number}: the time per cycle has no unit", HEADINGS)
                return unit, _rows(path, columns, [line for line in lines if line[1] != headings], delimiter)
            nearest = max(nearest, set(columns) & set(REQUIRED), key=len)
    missing = ", ".join(name for name in REQUIRED if name not in nearest)
    raise InputError(f"{path} has no column for {missing}", HEADINGS)


def _rows(
    path: Path, columns: tuple[str, ...], lines: list[tuple[int, list[str]]], delimiter: str
) -> list[_Row]:
    table = {}
    for number, line in lines:
        if len(line) > len(columns):
            fix = "put quotes around a cell that holds the delimiter"
            raise InputError(f"{path}:{number}: {len(line)} cells stand under {len(columns)} headings", fix)
        is_note = len(list(filter(None, line))) == 1 and not line[-1][0].isdigit()
        if not is_note and line[0].lower().rstrip(":") not in SUMMARIES:
            cells = zip(columns, line, strict=False)
            table[f"{path}:{number}"] = {
                name: cell for name, cell in cells if name and cell.lower() not in BLANKS
            }
    marks = _decimal_marks([cells[TIME] for cells in table.values() if TIME in cells], delimiter)
    return [_Row(place, cells, marks) for place, cells in table.items()]


def _decimal_marks(times: list[str], delimiter: str) -> str:
    """One time such as 0,25 settles how to read another such as 1,250."""
    if delimiter == "," and not any("," in time for time in times):
        return "."
    fitting = [mark for mark in ".," if all(_read_number(time, mark) is not None for time in times)]
    return "".join(fitting) or ".,"


def _lines(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are neither empty nor comments, by number, without the empty cells at their ends."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for line in reader:
            cells = [" ".join(cell.split()).strip("\x1a\u200b\ufeff") for cell in line]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not cells[0].startswith("# "):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}:{reader.line_num}: {error}", "check its quotes") from None


def _column(heading: str) -> tuple[str, float | None]:
    """What a heading such as "Time per cycle (ms)" means, and its unit. Unknown columns have no name."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading)).lower()
    words = re.findall(r"[^\W_]+", text.replace("μ", "u").replace("/", " per "))
    unit = next((UNITS[word] for word in words if word in UNITS), None)
    return COLUMNS.get("_".join(word for word in words if word not in UNITS), ""), unit


def _read_number(text: str, mark: str) -> float | None:
    """`mark` is the decimal one. The other, a space or an apostrophe may group thousands."""
    text = unicodedata.normalize("NFKC", text)
    group = f"[{',' if mark == '.' else '.'} '\u2019]"
    if not re.fullmatch(rf"\+?([1-9]\d?\d?({group}\d\d\d)+|\d*)(\{mark}\d*)?([eE][-+]?\d+)?", text):
        return None
    try:
        return float(re.sub(group, "", text).replace(mark, "."))
    except ValueError:
        return None
