"""Checking that a JSON document has what its reader relies on.

A shape is a type, a range of whole numbers, or a function that approves a value. `[shape]` is a list of such
items. A dict has a shape for each key that is needed, and under `...` one for all values.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from wsesim.errors import InputError, quoted

COUNT, POSITIVE = range(1 << 96), range(1, 1 << 96)


def between(low: float, high: float) -> Callable[[Any], bool]:
    return lambda value: type(value) in (int, float) and low <= value <= high


def check_shape(document: Any, shape: Any, rule: str, fix: str) -> None:
    for keys in _misfits(document, shape, ()):
        reason = f"its {quoted('.'.join(keys))} is missing or wrong" if keys else "it holds no JSON object"
        raise InputError(f"{rule}: {reason}", fix)


def _misfits(value: Any, shape: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if not _fits(value, shape):
        yield keys
    elif isinstance(shape, list):
        for item in value:
            yield from _misfits(item, shape[0], keys)
    elif isinstance(shape, dict):
        for wanted, part in shape.items():
            for key in value if wanted is ... else [wanted]:
                yield from _misfits(value.get(key, ...), part, (*keys, key))


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, list | dict):
        return type(value) is type(shape)
    if isinstance(shape, range):
        return type(value) is int and value in shape
    return type(value) is shape if isinstance(shape, type) else shape(value)
