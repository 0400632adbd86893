"""From a grid to a list of points, and from a point to its options and its machine."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Set
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from wsesim.errors import InputError, quoted, suggest
from wsesim.machine import Machine

MAX_POINTS = 100_000

PointSettings = dict[str, Any]  # options, machine constants and `machine`, by name


def expand(grid: Mapping[str, Any] | None, points: Iterable[Mapping[str, Any]] | None) -> list[PointSettings]:
    if not isinstance(grid, Mapping | None):
        raise InputError(
            f"the grid cannot be {quoted(grid)}", "give a dict of lists; a list of dicts is `points`"
        )
    axes = {name: _axis(name, values) for name, values in (grid or {}).items()}
    points = [{}] if points is None else points
    listed = _at_most(points) if isinstance(points, Iterable) else None
    if listed is None or not all(isinstance(point, Mapping) for point in listed):
        raise InputError(f"the points cannot be {quoted(points)}", "give a list of dicts")
    if not listed:
        raise InputError("the list of points is empty", "give at least one")
    if math.prod(map(len, (listed, *axes.values()))) > MAX_POINTS:
        raise InputError(f"a sweep cannot have over {MAX_POINTS:,} points", "use fewer values, or split it")
    if twice := [name for point in listed for name in point if name in axes]:
        raise InputError(f"{twice[0]!s:.60} is both in the grid and in a point", "keep one of the two")
    rows = [{name: _plain(name, value) for name, value in point.items()} for point in listed]
    return [
        row | dict(zip(axes, values, strict=True))
        for row in rows
        for values in itertools.product(*axes.values())
    ]


def check_names(points: list[PointSettings], known: Collection[str], required: list[str]) -> None:
    for name in dict.fromkeys(name for point in points for name in point):
        if name not in known:
            hint = suggest(str(name), [key for key in known if key.endswith(f".{name}")] or known)
            if len(hint) >= 100:
                hint = "`wsesim run PROGRAM --help` and `wsesim machines wse3` list them"
            raise InputError(f"there is no option or machine constant {quoted(name)}", hint)
    for name in required:
        if not all(name in point for point in points):
            raise InputError(f"the option {name} has no default", "give it a value in every point")


def as_option(value: Any, kind: type | None) -> Any:
    """As the command line would pass it, so that both share their cache entries."""
    if kind is float and type(value) is int and abs(value) < 1 << 53:
        return float(value)
    return Path(value) if kind is Path and isinstance(value, str) else value


def is_plain(value: Any) -> bool:
    """Whether its `repr` says all about it."""
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    if type(value) is dict:
        return is_plain(list(value.items()))
    return value is None or type(value) in (bool, int, float, str) or isinstance(value, PurePath)


def _axis(name: str, values: Any) -> list[Any]:
    if isinstance(values, Set):
        raise InputError(f"the values of {name!s:.60} are a set, which has no order", "give a list")
    is_single = isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", 1) == 0
    found = [values] if is_single or not isinstance(values, Iterable) else _at_most(values)
    if not found:
        raise InputError(f"{name!s:.60} has no values", "give at least one")
    return [_plain(name, value) for value in found]


def _at_most(values: Iterable[Any]) -> list[Any]:
    return list(itertools.islice(values, MAX_POINTS + 1))  # one too many is enough to refuse them


def _plain(name: str, value: Any) -> Any:
    with suppress(ValueError, RecursionError):  # thousands of digits or of levels, which no key can spell
        value = _builtin(value)
        if (is_plain(value) and repr(value)) or (name == "machine" and isinstance(value, Machine)):
            return value
    fix = "give a number, text, a path, True, False or None"
    raise InputError(f"{name!s:.60} cannot be {quoted(value)}", fix)


def _builtin(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    return type(value)(map(_builtin, value)) if type(value) in (list, tuple) else value
