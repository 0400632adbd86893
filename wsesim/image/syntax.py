"""The lines of the text form: a label, a word, and arguments that are written as Python's are."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from wsesim.image.isa import Type
from wsesim.image.routing import Port

_LINE = re.compile(r"\s*(?:(?P<label>[A-Za-z_]\w*):)?\s*(?P<word>\w*)(?P<arguments>.*)")
_REGISTER = re.compile(r"r\d{1,5}")
_NAMES = {type.name.lower(): type for type in Type} | {str(port.name): int(port) for port in Port}
_NAMES |= {"nan": math.nan, "inf": math.inf}  # type: ignore[dict-item]


@dataclass(frozen=True)
class Term:
    """A register plus a constant."""

    register: int
    constant: int = 0


def split_line(line: str) -> tuple[str, str, str]:
    """Its label, its word and the rest. Any of them may be empty."""
    parts = _LINE.match(line)
    assert parts
    return parts["label"] or "", parts["word"].lower(), parts["arguments"]


def is_reserved(name: str) -> bool:
    return name in _NAMES or bool(_REGISTER.fullmatch(name))


def read_arguments(
    text: str, labels: Mapping[str, int], operands: Mapping[str, Callable[..., Any]]
) -> tuple[list[Any], dict[str, Any]]:
    """Nothing is executed: they can hold only constants, known names, and calls of `operands`."""

    def arguments(call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        return list(map(value, call.args)), {str(each.arg): value(each.value) for each in call.keywords}

    def value(node: Any) -> Any:
        match node:
            case ast.Constant(int() | float() | str() | None as constant):
                return constant
            case ast.Name(name) if _REGISTER.fullmatch(name):
                return Term(int(name[1:]))
            case ast.Name(name) if name in _NAMES or name in labels:
                return _NAMES[name] if name in _NAMES else labels[name]
            case ast.Name(name):
                raise ValueError(f"{name} is no register, type, side or label")
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, ast.BitOr(), right):
                return value(left) | value(right)
            case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
                term, constant = value(left), value(right)
                if not (isinstance(term, Term) and isinstance(constant, int)):
                    raise ValueError("only a whole number can be added to a register, as in r6 + 4")
                return Term(term.register, term.constant + (-constant if type(sign) is ast.Sub else constant))
            case ast.List(items) | ast.Tuple(items):
                return list(map(value, items))
            case ast.Dict(keys, items):
                return dict(zip(map(value, keys), map(value, items), strict=True))
            case ast.Call(ast.Name(name)) if name in operands:
                args, named = arguments(node)
                return operands[name](*args, **named)
        raise ValueError(f"{ast.unparse(node):.60} is no argument")

    call = ast.parse(f"line({text}\n)", mode="eval").body
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise ValueError("its brackets do not match")
    return arguments(call)
