"""Local variables that are known to hold a constant.

They stay variables, with their types and registers. The constant only travels with their values, for the
places that need one.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from wsesim.backend.ir import Scalar
from wsesim.backend.types import F32
from wsesim.errors import CompileError
from wsesim.frontends.python.translate.constants import fold
from wsesim.frontends.python.translate.values import is_integer, is_known, is_number


def as_constant(value: Any) -> Any:
    """The constant that a local variable is known to hold, for where one is needed or better."""
    if type(value) in (tuple, list) and any(as_constant(item) is not item for item in value):
        return type(value)(map(as_constant, value))
    return value.constant if isinstance(value, Scalar) and value.constant is not None else value


def with_constant(value: Scalar, constant: Any) -> Scalar:
    """With the constant that it holds, unless its type has wrapped that."""
    if value.type is F32 and is_number(constant) and abs(constant) < 1 << 128:
        return replace(value, constant=float(constant))
    is_held = not value.type.is_float and is_integer(constant) and value.type.holds(int(constant))
    return replace(value, constant=constant if is_held else None)


def as_integer_constant(value: Any) -> Any:
    """Like `as_constant`, but it leaves a float alone, since its type may have rounded the constant."""
    if type(value) in (tuple, list) and any(as_integer_constant(item) is not item for item in value):
        return type(value)(map(as_integer_constant, value))
    return as_constant(value) if isinstance(value, Scalar) and not value.type.is_float else value


def with_folded(result: Any, function: Callable[..., Any], *operands: Any) -> Any:
    """A function's result, with the constant that it holds if all operands hold one."""
    if isinstance(result, Scalar):
        constants = as_constant(operands) if result.type.is_float else as_integer_constant(operands)
        with suppress(CompileError), np.errstate(all="ignore"):
            return with_constant(result, fold(function, *constants)) if is_known(constants) else result
    return result
