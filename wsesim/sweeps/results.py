"""What comes of a sweep, and its tidy table."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from wsesim.errors import InputError, suggest
from wsesim.files import PathLike, atomic_write

Status = Literal["ok", "failed", "refused", "crashed"]

_FIGURES = ("pes", "cycles", "wavelet_hops", "wall_seconds", "digest")
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Point:
    """One run of a sweep. It has either a `result`, which is the JSON of `wsesim run`, or an `error`."""

    settings: dict[str, Any]
    status: Status
    result: dict[str, Any] = field(default_factory=dict, repr=False)
    error: str = ""
    cached: bool = False


class Sweep(tuple[Point, ...]):
    """The points of a sweep, in the order in which they were asked for."""

    @property
    def failures(self) -> list[Point]:
        return [point for point in self if point.status != "ok"]

    def rows(self, each: str | None = None) -> list[dict[str, Any]]:
        """A row for each point, or for each item of one of its lists, such as "program.levels".

        All rows have the same keys, with None for what a point lacks.
        """
        values = [_flat(point.result) for point in self]
        lists = {name for found in values for name, value in found.items() if isinstance(value, list)}
        lists = {name for name in lists if name.startswith(("program.", "profile."))}
        if each is not None and each not in lists and any(values):
            fix = suggest(each, lists) if lists else "this program reports none"
            raise InputError(f"the results have no list '{each}'", fix)
        rows = [row for point in self for row in _rows(point, each)]
        names = dict.fromkeys(name for point in self for name in point.settings)
        names |= dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
        return [{name: row.get(name) for name in names} for row in rows]

    def to_csv(self, each: str | None = None) -> str:
        rows, text = self.rows(each), io.StringIO()
        lines = [*map(list, rows[:1]), *(row.values() for row in rows)]
        csv.writer(text).writerows(map(_cell, line) for line in lines)
        return text.getvalue()

    def write_csv(self, path: PathLike, each: str | None = None) -> None:
        text = self.to_csv(each)
        with atomic_write(path) as file:
            # Excel needs the mark to read UTF-8, and other readers are better off without it.
            file.write(text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace"))


def _rows(point: Point, each: str | None) -> Iterator[dict[str, Any]]:
    result = point.result
    defaults = {"machine": result["machine"], **result["options"]} if result else {}
    row = point.settings | {
        _column(name): value for name, value in defaults.items() if name not in point.settings
    }
    row = {_column(name): value for name, value in row.items()} | {"status": point.status}
    row |= {name: result[name] for name in _FIGURES if name in result}
    values = _flat({name: result[name] for name in ("program", "counters", "profile") if result.get(name)})
    if each is None:
        yield row | {k: v for k, v in values.items() if not isinstance(v, list)} | {"error": point.error}
    elif not isinstance(items := values.get(each), list) or not items:
        yield row | {"error": point.error}
    else:
        for index, item in enumerate(items):
            yield row | {"index": index} | _flat({each: item}) | {"error": point.error}


def _column(option: str) -> str:
    return f"options.{option}" if option in (*_FIGURES, "status", "index", "error") else option


def _flat(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    leaves = {}
    for name, value in tree.items():
        leaves |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return leaves


def _cell(value: Any) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if value is None:
        return ""
    if isinstance(value, str):
        return (
            f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r") else value
        )
    return json.dumps(value)
