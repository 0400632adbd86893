"""Known values that may differ from lane to lane: arithmetic on them, and taking them apart.

`each` gives any function on plain values its meaning for lanes. The common cases have a quicker way.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import constants, types
from wsesim.frontends.csl.language.lanes import Lanes, keys_of
from wsesim.frontends.csl.language.types import Integer, Type
from wsesim.frontends.csl.language.values import Value, Varying, identity

_LONGEST = 64  # of the arrays in whose numbers PEs may differ, and still share their code
_SMALL = 1 << 31  # the product of two such numbers fits in NumPy's integers
_FLOATS = {types.F16: np.float16, types.F32: np.float32, types.FLOAT: np.float64}
_ON_POSITIVES = {"/": operator.floordiv, "%": operator.mod, "<<": operator.lshift, ">>": operator.rshift}


def numbers_of(value: Value) -> Any:
    """An array, or the one number of all lanes."""
    return value.numbers if isinstance(value, Varying) else value.data


def as_array(numbers: Sequence[Any]) -> np.ndarray:
    try:
        return np.array(numbers, np.float64 if isinstance(numbers[0], float) else np.int64)
    except OverflowError:
        return np.array(numbers, object)


def made(type: Type, numbers: np.ndarray, lanes: Lanes) -> Value:
    keys = keys_of(numbers)
    return Value(type, numbers.item(0)) if (keys == keys[0]).all() else Varying(type, numbers, lanes)


def lanes_of(*values: Value) -> Lanes | None:
    for value in values:
        if isinstance(value, Varying):
            return value.lanes
    return None


# Structs and arrays


def _is_number(value: Value) -> bool:
    """A direction counts as one. A NaN does not, since an array would lose its bits."""
    if isinstance(value, Varying) or types.is_integer(value.type) or value.type is types.DIRECTION:
        return True
    return types.is_float(value.type) and value.data == value.data


def _parts(value: Value) -> Any:
    data = None if isinstance(value, Varying) else value.data
    return data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()


def _is_long(value: Value) -> bool:
    return isinstance(value.type, types.Array) and value.type.length > _LONGEST


def _with_parts(value: Value, change: Callable[[Value], Value]) -> Value:
    if isinstance(value.data, dict):
        return Value(value.type, {key: change(part) for key, part in value.data.items()})
    return Value(value.type, list(map(change, value.data))) if isinstance(value.data, list) else value


def within(value: Value) -> list[Varying]:
    return (
        [value] if isinstance(value, Varying) else [leaf for part in _parts(value) for leaf in within(part)]
    )


def at_lane(value: Value, lane: int) -> Value:
    if isinstance(value, Varying):
        return Value(value.type, value.numbers.item(lane))
    return _with_parts(value, lambda part: at_lane(part, lane))


def agreed(value: Value) -> Value:
    """A plain value, for which the lanes that have another drop out."""
    leaves = within(value)
    for leaf in leaves:
        leaf.lanes.agree(leaf.numbers)
    return at_lane(value, 0) if leaves else value


def pattern(value: Value, numbers: list[Value]) -> Hashable:
    """Like `identity`, but the value's numbers go to the list instead."""
    if _is_number(value):
        numbers.append(value)
        return value.type.name
    if not (parts := _parts(value)) or _is_long(value):
        return identity(agreed(value) if parts else value)
    keys = tuple(value.data) if isinstance(value.data, dict) else None
    return value.type, keys, *[pattern(part, numbers) for part in parts]


def filled(value: Value, numbers: Iterator[Value]) -> Value:
    """With other numbers in the places of those that `pattern` lists."""
    if _is_number(value):
        return next(numbers)
    if _is_long(value):
        return at_lane(value, 0)
    return _with_parts(value, lambda part: filled(part, numbers))


# Arithmetic


def each(function: Callable[..., Value], *values: Value) -> Value:
    """Lanes for which the function fails, or gives no number, drop out to be evaluated one by one."""
    leaves = [leaf for value in values for leaf in within(value)]
    if not leaves:
        return function(*values)
    lanes = leaves[0].lanes
    rows = list(zip(*(keys_of(leaf.numbers).tolist() for leaf in leaves), strict=True))
    one_lane_each = {row: lane for lane, row in enumerate(rows)}
    results: dict[Hashable, Value] = {}
    for row, lane in one_lane_each.items():
        try:
            result = function(*[at_lane(value, lane) for value in values])
        except CslError:
            continue
        if _is_number(result):
            results[row] = result
    if not lanes.agree(np.array([row in results for row in rows])):
        return function(*map(agreed, values))
    return made(results[rows[0]].type, as_array([results[row].data for row in rows if row in results]), lanes)


def holds(sign: str, a: Value, b: Value) -> bool:
    outcome = constants.COMPARISONS[sign](numbers_of(a), numbers_of(b))
    return lanes.agree(outcome) if (lanes := lanes_of(a, b)) else outcome


def is_between(value: Value, low: int, high: int) -> bool:
    """Whether an integer is one of `range(low, high)`."""
    numbers = numbers_of(value)
    outcome = (low <= numbers) & (numbers < high)
    return value.lanes.agree(outcome) if isinstance(value, Varying) else outcome


def _is_narrow(type: Type) -> bool:
    return isinstance(type, Integer) and type.bits <= 32


def _is_small(value: Value) -> bool:
    if _is_narrow(value.type):
        return True
    numbers = np.asarray(numbers_of(value))
    return numbers.dtype == np.int64 and numbers.min() > -_SMALL and numbers.max() < _SMALL


def _fitted(numbers: np.ndarray, type: Type, lanes: Lanes) -> Value | None:
    if type in _FLOATS:
        with np.errstate(all="ignore"):
            rounded = numbers.astype(np.float64).astype(_FLOATS[type]).astype(np.float64)
        return made(type, rounded, lanes) if np.isfinite(rounded).all() else None
    if isinstance(type, Integer) and _is_narrow(type):
        return made(type, type.wrapped(numbers), lanes)  # type: ignore[arg-type]
    return made(type, numbers, lanes) if type is types.INT else None


def arithmetic(sign: str, a: Value, b: Value) -> Value:
    if (lanes := lanes_of(a, b)) is None:
        return Value(a.type, constants.arithmetic(sign, a.data, b.data, a.type))
    x, y, function = numbers_of(a), numbers_of(b), None
    if a.type in _FLOATS:
        function = constants.PLAIN.get(sign, operator.truediv)
    elif _is_small(a) and _is_small(b):
        is_usual = np.min(x) >= 0 and np.min(y) > 0 and (sign in "/%" or np.max(y) < 31)
        function = constants.PLAIN.get(sign) or (_ON_POSITIVES[sign] if is_usual else None)
    with np.errstate(all="ignore"):
        result = function and _fitted(function(x, y), a.type, lanes)
    return result or each(lambda a, b: arithmetic(sign, a, b), a, b)


def converted(value: Value, type: Type) -> Value:
    """As `@as` converts."""
    if not isinstance(value, Varying):
        return Value(type, constants.converted(value.data, type))
    if type is types.BOOL:
        return Value(type, holds("!=", value, Value(types.INT, 0)))
    numbers, result = value.numbers, None
    if _is_small(value) or (types.is_float(value.type) and type in _FLOATS):
        result = _fitted(numbers, type, value.lanes)
    elif types.is_float(value.type) and isinstance(type, Integer) and _is_narrow(type):
        result = made(type, np.clip(numbers, type.lowest, type.highest).astype(np.int64), value.lanes)
    return result or each(lambda value: converted(value, type), value)


def bits_of(value: Varying) -> np.ndarray:
    """The bytes that each lane has in memory."""
    type, numbers = value.type, value.numbers
    if type is types.BF16:
        return numbers.astype(np.float32)[:, None].view(np.uint8)[:, 2:]
    if numbers.dtype == object:
        numbers = numbers % (1 << 64)
    return numbers.astype(_FLOATS.get(type, f"u{type.size}"))[:, None].view(np.uint8)
