"""What comes of a sweep, and its tidy table."""

import csv
import io
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Literal

from wsesim.errors import InputError, suggest
from wsesim.files import PathLike
from wsesim.outputs import SWEEP, SWEEP_TABLE
from wsesim.runs.result import flattened, plain

SCHEMA = 1

Status = Literal["ok", "failed", "refused", "crashed"]

_FIGURES = ("pes", "cycles", "wavelet_hops", "wall_seconds", "digest", "kernel_cycles", "copy_cycles")
_TAKEN = (*_FIGURES, "ipus", "wafers", "status", "index", "error")
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Point:
    """One run of a sweep. `result` is the JSON of `wsesim run`, if it came that far."""

    settings: dict[str, Any]
    status: Status
    result: dict[str, Any] = field(default_factory=dict, repr=False)
    error: str = ""
    cached: bool = False
    warnings: tuple[str, ...] = ()


class Sweep(tuple[Point, ...]):
    """The points of a sweep, in the order in which they were asked for."""

    @property
    def failures(self) -> list[Point]:
        return [point for point in self if point.status != "ok"]

    def rows(self, each: str | None = None) -> list[dict[str, Any]]:
        """A row for each point, or for each item of one of its lists, such as "program.levels".

        All rows have the same keys, with None for what a point lacks.
        """
        reports = [_report(point) for point in self]
        lists = {name for report in reports for name, value in report.items() if isinstance(value, list)}
        if each is not None and each not in lists and any(reports):
            fix = suggest(each, lists) if lists else "this program reports none"
            raise InputError(f"the results have no list '{each}'", fix)
        swept = list(dict.fromkeys(name for point in self for name in point.settings))
        rows = [
            (_choices(point, swept), _figures(point) | details, {"error": point.error})
            for point, report in zip(self._public(), reports, strict=True)
            for details in _details(report, each)
        ]
        groups = zip(*rows, strict=True)  # of columns: all rows' settings, then their figures, then the error
        blank = dict.fromkeys(name for group in groups for part in group for name in part)
        return [blank | choices | figures | error for choices, figures, error in rows]

    def to_csv(self, each: str | None = None) -> str:
        rows, text = self.rows(each), io.StringIO()
        lines = [*map(list, rows[:1]), *(row.values() for row in rows)]
        csv.writer(text).writerows(map(_cell, line) for line in lines)
        return text.getvalue()

    def to_json(self) -> str:
        points = [vars(point) | {"result": point.result or None} for point in self._public()]
        # Through text, to turn paths into strings, and the NaN that JSON lacks into null.
        points = json.loads(json.dumps(points, default=str), parse_constant=lambda _: None)
        return json.dumps({"schema": SCHEMA, "points": points}, indent=2) + "\n"

    def write_csv(self, path: PathLike, each: str | None = None) -> None:
        text = self.to_csv(each)
        # Excel needs the mark to read UTF-8, and other readers are better off without it.
        SWEEP_TABLE.write(path, text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace"))

    def write_json(self, path: PathLike) -> None:
        SWEEP.write(path, self.to_json().encode())

    def _public(self) -> list[Point]:
        """Without this computer's folders in their settings, as far as files can still be told apart."""
        values = (value for point in self for value in point.settings.values())
        paths = {value for value in values if isinstance(value, str | PurePath) and os.path.isabs(value)}
        names = {str(path): plain(path) for path in paths}
        if len(set(names.values())) < len(names):
            common = os.path.commonpath(list(names))
            names = {path: os.path.relpath(path, common) for path in names}

        def public(value: Any) -> Any:
            return names.get(str(value), value) if isinstance(value, str | PurePath) else plain(value)

        return [
            replace(p, settings={name: public(value) for name, value in p.settings.items()}) for p in self
        ]


def _choices(point: Point, swept: list[str]) -> dict[str, Any]:
    """A name that only other points give has the value with which this one ran."""
    result = point.result
    used = {"machine": result["machine"], **result["options"]} if result else {}
    known = result.get("constants", {}) | used | point.settings
    return {f"options.{name}" if name in _TAKEN else name: known.get(name) for name in (*swept, *used)}


def _figures(point: Point) -> dict[str, Any]:
    chips = "ipus" if "ipus" in point.result else "wafers"
    names = (*_FIGURES, chips) if chips in point.result else _FIGURES
    return {"status": point.status} | {name: point.result.get(name) for name in names}


def _report(point: Point) -> dict[str, Any]:
    return flattened({name: point.result.get(name) or {} for name in ("program", "counters", "profile")})


def _details(report: dict[str, Any], each: str | None) -> list[dict[str, Any]]:
    if each is None:
        return [{name: value for name, value in report.items() if not isinstance(value, list)}]
    items = report[each] if isinstance(report.get(each), list) else []
    return [{"index": index} | flattened({each: item}) for index, item in enumerate(items)] or [{}]


def _cell(value: Any) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if value is None:
        return ""
    if not isinstance(value, str | PurePath):
        return json.dumps(value, default=str)
    text = str(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text
