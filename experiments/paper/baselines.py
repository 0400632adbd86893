"""The GPU times with which the wafer is compared, from CSV files as people and spreadsheets save them."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from experiments.paper.settings import Setting, full_depth
from wsesim import InputError, TableFile, validation
from wsesim.errors import warn

MAX_MIB = 1
MAX_BASELINES = 6
MAX_NAME = 60
UNITS = {"s": 1e6, "sec": 1e6, "seconds": 1e6, "ms": 1e3, "milliseconds": 1e3, "us": 1, "microseconds": 1}
TIME = "time_per_cycle"
CHECK = "with_convergence_check"
REQUIRED = ("size", "pre", "post", "bottom", TIME)
NUMBERS = (*REQUIRED, "levels", "iterations")
COLUMNS = {name: name for name in (*NUMBERS, "cycle", "name", CHECK)}
COLUMNS |= {"per_cycle": TIME, "one_cycle": TIME, "gpu": "name", "convergence_check": CHECK}
ANSWERS = dict.fromkeys(("1", "yes", "y", "true"), True) | dict.fromkeys(("0", "no", "n", "false"), False)
BLANKS = ("-", "na", "n/a", "nan", "null", "none")
SUMMARIES = ("total", "sum", "mean", "average")
HEADINGS = "name the columns size, pre, post, bottom and seconds_per_cycle (or ms_ or us_per_cycle)"


@dataclass(frozen=True)
class Timing:
    microseconds: float  # of one multigrid cycle
    iterations: int | None = None

    @property
    def time_to_solution(self) -> float | None:
        return self.iterations and self.iterations * self.microseconds


@dataclass(frozen=True)
class Baseline:
    name: str
    check: bool  # whether its times include the convergence check; the wafer's are taken alike
    timings: dict[Setting, Timing]

    @property
    def label(self) -> str:
        return f"{self.name}, {'with' if self.check else 'without'} the convergence check"

    def timing(self, setting: Setting) -> Timing | None:
        """As in the paper, the time at full depth stands in for a shallow run that was not measured."""
        deep = replace(setting, levels=full_depth(setting.size))
        return self.timings.get(setting) or self.timings.get(deep)


@dataclass(frozen=True)
class _Row:
    place: str
    cells: dict[str, str]  # by column; blank cells are left out

    def error(self, column: str, fix: str) -> InputError:
        found = f"cannot be {self.cells[column]!r:.40}" if column in self.cells else "is missing"
        return InputError(f"{self.place}: {column} {found}", fix)

    def number(self, column: str) -> float:
        with suppress(KeyError, ValueError):
            if 0 < (number := float(self.cells[column])) < 1e12:
                return number
        raise self.error(column, "give a number above zero, with no unit")

    def count(self, column: str) -> int:
        if (number := self.number(column)) % 1:
            raise self.error(column, "give a whole number")
        return int(number)


def gpus() -> tuple[Baseline, Baseline, Baseline]:
    """The GH200 with the convergence check, which is the paper's baseline; without it; and the H200."""
    hpgmg = Path(__file__).with_name("data") / "gh200_hpgmg.csv"
    unchecked, checked = read_baselines(hpgmg, name="HPGMG on a GH200")
    (h200,) = read_baselines(Path(validation.__file__).with_name("data") / "glow_h200.csv", check=False)
    return checked, unchecked, Baseline("GLOW's algorithm on an H200", h200.check, h200.timings)


def read_baselines(path: Path, check: bool | None = None, name: str = "") -> list[Baseline]:
    """One for each name and kind of time in the file. `check` and `name` are for rows that lack them."""
    unit, rows = _table(path)
    found: dict[tuple[str, bool], dict[Setting, Timing]] = {}
    for row in rows:
        label = " ".join(row.cells.get("name", "").split()) or name or path.stem
        if len(label) > MAX_NAME or re.search(r"[\x00-\x1f\x7f-\x9f]", label):
            raise row.error("name", f"give up to {MAX_NAME} characters, and no control codes")
        setting = _setting(row)
        if TIME not in row.cells:
            warn(f"{row.place}: left out, as it has no time")
            continue
        timings = found.setdefault((label, _has_check(row, check)), {})
        microseconds = unit * row.number(TIME)
        timing = Timing(microseconds, row.count("iterations") if "iterations" in row.cells else None)
        if timings.setdefault(setting, timing) != timing:
            fix = "keep one, or name the two apart"
            raise InputError(f"{row.place}: a second time for {setting.name}", fix)
    if not 1 <= len(found) <= MAX_BASELINES:
        fix = f"give those of 1 to {MAX_BASELINES}"
        raise InputError(f"{path} holds the times of {len(found)} baselines", fix)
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
    table = TableFile(path, lambda heading: _column(heading)[0], MAX_MIB)
    names = [_column(heading)[0] for heading in table.headings]
    if missing := [name for name in REQUIRED if name not in names]:
        raise InputError(f"{path} has no column for {', '.join(missing)}", HEADINGS)
    if (unit := _column(table.headings[names.index(TIME)])[1]) is None:
        raise InputError(f"{table.place}: the time per cycle has no unit", HEADINGS)
    names[0] = first = names[0] or "the first cell"
    rows = []
    for place, cells in table.rows(names, NUMBERS):
        is_note = len(cells) == 1 and not min(cells.values())[0].isdigit()
        if not is_note and cells.get(first, "").lower().rstrip(":") not in SUMMARIES:
            filled = {name: cell for name, cell in cells.items() if cell.lower() not in BLANKS}
            rows.append(_Row(place, filled))
    return unit, rows


def _column(heading: str) -> tuple[str | None, float | None]:
    """What a heading such as "Time per cycle (ms)" means, and its unit. Unknown columns have no name."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading)).lower()
    words = re.findall(r"[^\W_]+", text.replace("μ", "u").replace("/", " per "))
    unit = next((UNITS[word] for word in words if word in UNITS), None)
    return COLUMNS.get("_".join(word for word in words if word not in UNITS)), unit
