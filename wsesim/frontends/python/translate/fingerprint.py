"""The values that PE code takes from Python. They tell programs apart, whatever the compiler."""

import ast
from collections import defaultdict
from types import FunctionType
from typing import Any

import numpy as np

from wsesim.backend.types import ScalarType
from wsesim.frontends.python.dsl.storage import Routine

Readings = list[tuple[str, ast.expr, Any]]  # a file, an expression in it, and its value

_MOST_ITEMS = 64  # of a sequence; those that the code uses are read singly too
_LOOKUPS = ast.Name | ast.Attribute | ast.Subscript | ast.Call
_PLAIN = int | float | str | None | np.number | np.bool_ | ScalarType | Routine | FunctionType


def is_reading(node: ast.expr, value: object) -> bool:
    items = value if isinstance(value, tuple | list) else [value]
    return isinstance(node, _LOOKUPS) and all(isinstance(item, _PLAIN) for item in items[:_MOST_ITEMS])


def constants_in(kernels: list[Readings]) -> dict[tuple[str, str], set[str]]:
    constants = defaultdict(set)
    for number, readings in enumerate(kernels):
        for file, node, value in readings:
            constants[file, ast.unparse(node)].add(f"{number} {_spelled(value)}")
    return constants


def _spelled(value: Any) -> str:
    match value:
        case tuple() | list():
            return " ".join(map(_spelled, value[:_MOST_ITEMS]))
        case np.generic():
            return _spelled(value.item())
        case int():
            return hex(value)  # which has no limit on digits
        case ScalarType():
            return value.name
        case Routine():
            return f"{value.name} {value.cycles}"
        case FunctionType():
            return value.__name__
    return str(value)
