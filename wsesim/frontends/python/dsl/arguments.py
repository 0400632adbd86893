"""Checking what a program passes to a declaration, and refusing it at the program's own line."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import numpy as np

from wsesim.errors import CompileError, Source, quoted
from wsesim.frontends.python.dsl.copying import own_array


def refusal(rule: str, fix: str) -> CompileError:
    return CompileError(rule, fix, Source.of_caller(past_libraries=True))


def whole_number(value: object, what: str, low: int, high: int) -> int:
    """A count or an id."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise refusal(f"{what} cannot be {quoted(value)}", f"give a whole number from {low} to {high}")
    return int(value)


def spread(value: Any, shape: tuple[int, ...], what: str, source: Source | None = None) -> np.ndarray:
    """A whole number for each PE."""
    try:
        values = np.asarray(value)
        if values.dtype.kind in "biu":
            # Narrow or unsigned types would wrap in the compiler's arithmetic.
            return np.broadcast_to(own_array(values, bool if values.dtype == bool else np.int64), shape)
    except ValueError:
        pass
    rule = f"{what} must be a whole number, or an array of them with the shape {shape}"
    fix = "compute it from layout.x and layout.y"
    if what in ("rx", "tx"):
        fix = "use WEST, EAST, NORTH, SOUTH, RAMP, joined with |"
    raise CompileError(rule, fix, source or Source.of_caller(past_libraries=True))


def flag(value: object, what: str) -> bool:
    if not isinstance(value, int | np.integer | np.bool_ | None):
        raise refusal(f"{what} cannot be {quoted(value)}", "give True or False")
    return bool(value)


def label(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise refusal(f"{what} cannot be {quoted(value)}", "give a string")
    return value


def is_among(value: object, names: Container[str]) -> bool:
    """Unlike `in`, it takes any value, even a list or an array."""
    return isinstance(value, str) and value in names
