"""`print` and `assert` in PE scope. They are for the host's eyes, and so take no cycles."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from wsesim.backend import ir
from wsesim.backend.ir import Label, Scalar
from wsesim.backend.types import BF16, CONTINUATION, F32
from wsesim.errors import CompileError, quoted
from wsesim.frontends.python.translate.constants import check_format
from wsesim.frontends.python.translate.known_locals import as_constant
from wsesim.frontends.python.translate.scope import Scope
from wsesim.frontends.python.translate.shapes import axes_of
from wsesim.frontends.python.translate.slices import as_operand
from wsesim.frontends.python.translate.values import Slice, describe, is_known, is_vector
from wsesim.image.debug import Message

MAX_PRINTED_ELEMENTS = 64

Piece = str | tuple[Scalar, str]  # text, or a value and its format


def emit_print(scope: Scope, node: ast.Call) -> None:
    if node.keywords:
        raise CompileError("print takes no keywords in PE code", "format the line with an f-string")
    with scope.builder.free():
        pieces = [piece for arg in node.args for piece in (" ", *_pieces(scope, arg))][1:]
        scope.builder.emit(_report(pieces, [], fails=False))


def emit_assert(scope: Scope, node: ast.Assert, is_rule: bool = False) -> bool:
    """Returns whether the code after it can be reached. A rule's message is the pair (problem, fix)."""
    passed = Label()
    with scope.builder.free():
        if (known := scope.branch(node.test, passed, True)) is True:
            return True
        if is_rule and isinstance(node.msg, ast.Tuple):
            rule, fix = (list(_pieces(scope, part)) for part in node.msg.elts)
        else:
            rule, fix = list(_pieces(scope, node.msg)) if node.msg else [ast.unparse(node.test)], []
        report = scope.builder.emit(_report(rule, fix, fails=True))
    if is_rule and known is False and not report.values:
        raise CompileError(*report.message.rule_and_fix([]))
    scope.builder.emit(passed)
    return known is None


def _report(pieces: list[Piece], fix: list[Piece], fails: bool) -> ir.Report:
    parts = (
        tuple(piece if isinstance(piece, str) else (piece[0].type.code, piece[1]) for piece in part)
        for part in (pieces, fix)
    )
    values = [piece[0] for piece in (*pieces, *fix) if not isinstance(piece, str)]
    return ir.Report(Message(*parts), values, fails)


def _pieces(scope: Scope, node: ast.expr) -> Iterator[Piece]:
    match node:
        case ast.JoinedStr():
            for part in node.values:
                yield from _pieces(scope, part)
        case ast.FormattedValue():
            spec = list(_pieces(scope, node.format_spec)) if node.format_spec else []
            if not all(isinstance(piece, str) for piece in spec):
                raise CompileError("a format must be known at compile time", "write it out, as in {x:.3f}")
            yield from _formatted(scope, scope.evaluate(node.value), "".join(map(str, spec)))
        case _:
            yield from _formatted(scope, scope.evaluate(node), "")


def _formatted(scope: Scope, value: Any, spec: str) -> Iterator[Piece]:
    if isinstance(part := as_operand(value), Slice):
        lengths: list[Any] = [as_constant(length) for length, _ in axes_of(part)]
        if not all(isinstance(each, int) for each in lengths) or math.prod(lengths) > MAX_PRINTED_ELEMENTS:
            rule = f"a printed vector needs a constant length, up to {MAX_PRINTED_ELEMENTS}"
            raise CompileError(rule, "print a slice such as x[:8], or its elements in a loop")
        yield "["
        for index in range(lengths[0]):
            yield ", " if index else ""
            item, is_element = scope.shapes.index(part, index)
            yield from _formatted(scope, scope.slices.load(item) if is_element else item, spec)
        yield "]"
    elif isinstance(value, Scalar) and value.type is not CONTINUATION:
        value = scope.scalars.convert(value, F32) if value.type is BF16 else value
        for example in (0, -1):  # not every integer is a character
            _format(np.array(example).astype(value.type.dtype)[()], spec)
        yield value, spec
    elif is_known(value) and not is_vector(value):
        yield _format(value, spec)
    else:
        raise CompileError(
            f"{describe(value)} cannot be printed", "print numbers, text or a slice of an array"
        )


def _format(value: Any, spec: str) -> str:
    check_format(spec)
    try:
        return format(value, spec)
    except (OverflowError, TypeError, ValueError) as error:
        raise CompileError(
            f"the format {quoted(spec)} does not fit: {error!s:.200}", "use one of Python's formats"
        ) from None
