"""The arithmetic on one element. The compiler's syntax and the engines' code both follow from this table."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

Formula = Callable[[Any, Any, Any], Any]


@dataclass(frozen=True)
class Meaning:
    """The formulas take the operands a and b, and the factor s. The engine compiles them.

    The engine wraps an integer to its type. It rounds a float, which is computed in 64 bits.
    """

    form: str  # as PE code writes it
    integers: Formula | None = None
    floats: Formula | None = None
    on_vectors: bool = True


def _either(form: str, formula: Formula) -> Meaning:
    return Meaning(form, formula, formula)


def _scalar(form: str, floats: Formula) -> Meaning:
    return Meaning(form, floats=floats, on_vectors=False)


class Function(IntEnum):
    """Checkpoints hold these numbers, so a new function takes the next one."""

    meaning: Meaning

    def __new__(cls, number: int, meaning: Meaning) -> Function:
        member = int.__new__(cls, number)
        member._value_, member.meaning = number, meaning
        return member

    MOVE = 0, _either("a", lambda a, b, s: a)
    ADD = 1, _either("a + b", lambda a, b, s: a + b)
    SUBTRACT = 2, _either("a - b", lambda a, b, s: a - b)
    # Signed factors give the same low 32 bits, and cannot overflow 64.
    MULTIPLY = 3, Meaning("a * b", lambda a, b, s: np.int32(a) * np.int32(b), lambda a, b, s: a * b)
    MULTIPLY_ADD = (
        4,
        Meaning("a + s * b", lambda a, b, s: a + np.int32(s) * np.int32(b), lambda a, b, s: a + s * b),
    )
    NEGATE = 5, _either("-a", lambda a, b, s: -a)
    ABSOLUTE = 6, _either("abs(a)", lambda a, b, s: abs(a))
    MAXIMUM = 7, _either("max(a, b)", lambda a, b, s: b if b > a or b != b else a)
    MINIMUM = 8, _either("min(a, b)", lambda a, b, s: b if b < a or b != b else a)
    AND = 9, Meaning("a & b", lambda a, b, s: a & b)
    OR = 10, Meaning("a | b", lambda a, b, s: a | b)
    XOR = 11, Meaning("a ^ b", lambda a, b, s: a ^ b)
    DIVIDE = 12, _scalar("a / b", lambda a, b, s: a / b)
    LESS = 13, _scalar("a < b", lambda a, b, s: a < b)
    LESS_EQUAL = 14, _scalar("a <= b", lambda a, b, s: a <= b)
    EQUAL = 15, _scalar("a == b", lambda a, b, s: a == b)
    SQUARE_ROOT = 16, _scalar("sqrt(a)", lambda a, b, s: math.sqrt(a))
    FLOOR = 17, _scalar("floor(a)", lambda a, b, s: np.floor(a))
    CEILING = 18, _scalar("ceil(a)", lambda a, b, s: np.ceil(a))
    EXPONENTIAL = 19, _scalar("exp(a)", lambda a, b, s: math.exp(a))
    LOGARITHM = 20, _scalar("log(a)", lambda a, b, s: math.log(a))
    SINE = 21, _scalar("sin(a)", lambda a, b, s: math.sin(a))
    COSINE = 22, _scalar("cos(a)", lambda a, b, s: math.cos(a))
    HYPERBOLIC_TANGENT = 23, _scalar("tanh(a)", lambda a, b, s: math.tanh(a))
    POWER = 24, _scalar("a ** b", lambda a, b, s: math.pow(a, b))

    @property
    def is_unary(self) -> bool:
        return not re.search(r"\bb\b", self.meaning.form)
