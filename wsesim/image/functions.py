"""The arithmetic on one element, with a row for each function.

The DSL's syntax, CSL's builtins, the costs and the engines' code all follow from this table.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from typing import Any

import numpy as np

Formula = Callable[[Any, Any, Any], Any]


@dataclass(frozen=True)
class Meaning:
    """The formulas take the operands a and b, and the factor s. The engine compiles them.

    The engine wraps an integer to its type. It rounds a float, which is computed in 64 bits.
    """

    form: str  # as the DSL writes it
    integers: Formula | None = None
    floats: Formula | None = None
    _: KW_ONLY
    # The chip's vector instructions for it, by their names in CSL. The ending gives the type: h or s for
    # floats, and 16 or 32 for integers. On other types, the DSL pays for a loop over the elements.
    builtins: tuple[str, ...] = ()
    on_vectors: bool = True  # whether an image can apply it to vectors at all
    commutes: bool = False
    flops: int = 1
    # These name machine constants.
    width_16: str = "vector.width_16"
    width_32: str = "vector.width_32"
    scalar_cycles: str | None = None  # of the routine that does it on floats, if no instruction does


def _either(form: str, formula: Formula, **more: Any) -> Meaning:
    return Meaning(form, formula, formula, **more)


def _extreme(form: str, formula: Formula, **more: Any) -> Meaning:
    widths = {"width_16": "vector.compare_width_16", "width_32": "vector.compare_width_32"}
    return _either(form, formula, commutes=True, **widths, **more)


def _scalar(form: str, floats: Formula, **more: Any) -> Meaning:
    return Meaning(form, floats=floats, on_vectors=False, **more)


def _maths(form: str, floats: Formula) -> Meaning:
    return _scalar(form, floats, scalar_cycles="core.maths_cycles")


class Function(IntEnum):
    """Checkpoints hold these numbers, so a new function takes the next one."""

    meaning: Meaning

    def __new__(cls, number: int, meaning: Meaning) -> Function:
        member = int.__new__(cls, number)
        member._value_, member.meaning = number, meaning
        return member

    MOVE = 0, _either("a", lambda a, b, s: a, builtins=("fmovh", "fmovs", "mov16", "mov32"), flops=0)
    ADD = 1, _either("a + b", lambda a, b, s: a + b, builtins=("faddh", "fadds", "add16"), commutes=True)
    SUBTRACT = 2, _either("a - b", lambda a, b, s: a - b, builtins=("fsubh", "fsubs", "sub16"))
    MULTIPLY = (
        3,
        Meaning(
            "a * b",
            # Signed factors give the same low 32 bits, and cannot overflow 64.
            integers=lambda a, b, s: np.int32(a) * np.int32(b),
            floats=lambda a, b, s: a * b,
            builtins=("fmulh", "fmuls"),
            commutes=True,
            width_32="vector.multiply_width_32",
        ),
    )
    MULTIPLY_ADD = (
        4,
        Meaning(
            "a + s * b",
            integers=lambda a, b, s: a + np.int32(s) * np.int32(b),
            floats=lambda a, b, s: a + s * b,
            builtins=("fmach", "fmacs"),
            flops=2,
            width_32="vector.multiply_width_32",
        ),
    )
    NEGATE = 5, _either("-a", lambda a, b, s: -a, builtins=("fnegh", "fnegs"))
    ABSOLUTE = 6, _either("abs(a)", lambda a, b, s: abs(a), builtins=("fabsh", "fabss"))
    MAXIMUM = (
        7,
        _extreme("max(a, b)", lambda a, b, s: b if b > a or b != b else a, builtins=("fmaxh", "fmaxs")),
    )
    MINIMUM = 8, _extreme("min(a, b)", lambda a, b, s: b if b < a or b != b else a)
    AND = 9, Meaning("a & b", lambda a, b, s: a & b, builtins=("and16",), commutes=True)
    OR = 10, Meaning("a | b", lambda a, b, s: a | b, builtins=("or16",), commutes=True)
    XOR = 11, Meaning("a ^ b", lambda a, b, s: a ^ b, builtins=("xor16",), commutes=True)
    DIVIDE = 12, _scalar("a / b", lambda a, b, s: a / b, scalar_cycles="core.divide_cycles")
    LESS = 13, _scalar("a < b", lambda a, b, s: a < b, flops=0)
    LESS_EQUAL = 14, _scalar("a <= b", lambda a, b, s: a <= b, flops=0)
    EQUAL = 15, _scalar("a == b", lambda a, b, s: a == b, flops=0)
    SQUARE_ROOT = 16, _scalar("sqrt(a)", lambda a, b, s: math.sqrt(a), scalar_cycles="core.divide_cycles")
    FLOOR = 17, _scalar("floor(a)", lambda a, b, s: np.floor(a))
    CEILING = 18, _scalar("ceil(a)", lambda a, b, s: np.ceil(a))
    EXPONENTIAL = 19, _maths("exp(a)", lambda a, b, s: math.exp(a))
    LOGARITHM = 20, _maths("log(a)", lambda a, b, s: math.log(a))
    SINE = 21, _maths("sin(a)", lambda a, b, s: math.sin(a))
    COSINE = 22, _maths("cos(a)", lambda a, b, s: math.cos(a))
    HYPERBOLIC_TANGENT = 23, _maths("tanh(a)", lambda a, b, s: math.tanh(a))
    POWER = 24, _maths("a ** b", lambda a, b, s: math.pow(a, b))

    @property
    def is_unary(self) -> bool:
        return not re.search(r"\bb\b", self.meaning.form)

    def has_builtin(self, ending: str) -> bool:
        return any(name.endswith(ending) for name in self.meaning.builtins)
