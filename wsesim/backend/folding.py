"""What instructions on integers give, when their operands are known."""

from __future__ import annotations

import operator
from collections.abc import Callable

from wsesim.backend.ir import Storage
from wsesim.backend.types import ScalarType
from wsesim.image.contents import wrapping
from wsesim.image.isa import Op, Order

_RESULTS: dict[Op, Callable[[int, int], int]] = {
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.SHIFT_LEFT: lambda a, b: a << b if 0 <= b < 32 else 0,
    Op.SHIFT_RIGHT: lambda a, b: a >> (b if 0 <= b < 32 else 63),
    Op.QUOTIENT: lambda a, b: b and a // b,
    Op.REMAINDER: lambda a, b: b and a % b,
}


def folded(op: Op, a: int, b: int) -> int:
    return _RESULTS[op](a, b)


def holds(orders: int, a: int, b: int) -> bool:
    return bool(orders & (Order.LESS if a < b else Order.GREATER if a > b else Order.EQUAL))


def wrapped(number: int, type: ScalarType) -> int:
    lowest, mask = wrapping(type.code)
    return (number - lowest & mask) + lowest


def initial_number(storage: Storage, offset: int, type: ScalarType) -> int | None:
    """What some bytes of a variable hold at first, unless that differs from PE to PE."""
    if storage.initial is None:
        return 0
    if storage.initial.ndim > 1:
        return None
    data = storage.initial.data.cast("B")[offset : offset + type.bytes]
    return wrapped(int.from_bytes(data, "little"), type)
