"""Evaluating constants at compile time, without letting one short expression take hours or gigabytes."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, SupportsIndex

from wsesim.errors import CompileError
from wsesim.image.debug import MAX_FORMAT_WIDTH

MAX_BITS = 4096
MAX_ITEMS = 1 << 20

_SEQUENCES = (str, bytes, tuple, list)
_LAZY = (bool, enumerate, isinstance, len, operator.getitem, reversed, zip)  # they go through no items
_COUNTING = (math.comb, math.factorial, math.perm)
_FIX = "compute it in __init__, and keep only what PE code needs"


def fold(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    try:
        is_lookup = function is operator.contains and type(args[1]) is int and type(args[0]) is range
        if function not in _LAZY and not is_lookup:
            args = tuple(map(_bounded, args))
            _check_growth(function, (*args, *keywords.values()))
        return function(*args, **keywords)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise CompileError(f"this constant expression fails: {error!s:.200}", "check its operands") from None


def check_format(spec: str) -> None:
    if any(float(digits) > MAX_FORMAT_WIDTH for digits in re.findall(r"\d+", spec)):
        raise CompileError(f"a format is wider than {MAX_FORMAT_WIDTH} characters", "use a smaller width")


def check_size(items: Sequence[Any]) -> Sequence[Any]:
    """Sequences that hold one another twice would double at each step."""
    _check_items(_size(items))
    return items


def _size(value: Any) -> int:
    if isinstance(value, str | bytes):
        return len(value)
    return sum(map(_size, value)) + 1 if isinstance(value, tuple | list) else 1


def _check_items(count: int) -> None:
    if count > MAX_ITEMS:
        raise CompileError(f"this constant has over {MAX_ITEMS:,} items", _FIX)


def _bounded(value: Any) -> Any:
    if isinstance(value, range):
        _check_items(len(value[: MAX_ITEMS + 1]))
    elif isinstance(value, Iterator):
        items = list(islice(value, MAX_ITEMS + 1))
        _check_items(len(items))
        return iter(items)
    return value


def _check_growth(function: Callable[..., Any], args: tuple[Any, ...]) -> None:
    a, b = (*args, None, None)[:2]
    if function is operator.mod and isinstance(a, str | bytes):
        check_format(" ".join(re.findall(r"%(?:\(.*?\))?([^a-zA-Z%]*)", str(a))))
    if function is operator.add and isinstance(a, _SEQUENCES):
        _check_items(_size(a) + _size(b))
    for items, times in (a, b), (b, a):
        if function is operator.mul and isinstance(items, _SEQUENCES) and isinstance(times, SupportsIndex):
            _check_items(_size(items) * operator.index(times))
    if _bits(function, a, b) > MAX_BITS:
        raise CompileError(f"this constant needs over {MAX_BITS:,} bits", _FIX)


def _bits(function: Callable[..., Any], a: Any, b: Any) -> int:
    """Roughly the size of the integer that Python would have to build."""
    if function in _COUNTING:
        return int(min(a, a if b is None else b))
    if function is math.prod:
        return sum(item.bit_length() - 1 for item in a) if isinstance(a, range) else 0
    if not (isinstance(a, int) and isinstance(b, int)):
        return 0
    sizes = {
        operator.pow: max(a.bit_length() - 1, 0) * b,
        operator.lshift: a.bit_length() + b,
        operator.mul: a.bit_length() + b.bit_length(),
        round: -b,
    }
    return sizes.get(function, 0)
