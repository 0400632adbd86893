"""Calls in PE scope: of helpers, continuations, conversions and Python's built-in functions."""

from __future__ import annotations

import ast
import inspect
import operator
import os
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from wsesim.backend import ir
from wsesim.backend.builder import temporary
from wsesim.backend.ir import ZERO, Scalar
from wsesim.backend.types import CONTINUATION, ScalarType
from wsesim.errors import CompileError, Source, is_internal
from wsesim.frontends.python.dsl.kernel import Kind, StateMachine, Task
from wsesim.frontends.python.dsl.storage import Fifo
from wsesim.frontends.python.dsl.types import find_type
from wsesim.frontends.python.translate.constants import fold
from wsesim.frontends.python.translate.functions import FUNCTIONS, convert
from wsesim.frontends.python.translate.known_locals import as_constant, as_integer_constant, with_folded
from wsesim.frontends.python.translate.messages import emit_print
from wsesim.frontends.python.translate.randomness import RANDOM
from wsesim.frontends.python.translate.scalars import BY_NAME, operand, type_of
from wsesim.frontends.python.translate.scope import Scope
from wsesim.frontends.python.translate.slices import as_operand, as_slice, is_matrix
from wsesim.frontends.python.translate.syntax import annotation
from wsesim.frontends.python.translate.values import (
    FifoPart,
    Method,
    Range,
    Slice,
    Stream,
    describe,
    is_constant,
    is_known,
    is_vector,
)

_ON_SEQUENCES = (enumerate, len, reversed, tuple, zip)  # these never look inside the items
_PURE = (*_ON_SEQUENCES, abs, bool, float, int, isinstance, max, min, range, round, sorted, sum)


def call(scope: Scope, node: ast.Call) -> Any:
    callee = scope.evaluate(node.func)
    if callee is super and not node.args:
        return fold(super, _defining_class(scope), next(iter(scope.names.values()), None))
    if callee is print:
        emit_print(scope, node)
        return None
    args = [scope.evaluate(arg) for arg in node.args]
    if any(keyword.arg is None for keyword in node.keywords):
        raise CompileError("PE code cannot use ** unpacking", "write the arguments out")
    keywords = {str(keyword.arg): scope.evaluate(keyword.value) for keyword in node.keywords}
    if isinstance(callee, MethodType) and callee not in RANDOM:
        args, callee = [callee.__self__, *args], callee.__func__
    if isinstance(callee, Task) and callee.kind is Kind.EXPORT:
        args, callee = args if callee.owner is None else [callee.owner, *args], callee.function
    if isinstance(callee, Task):
        fix = (
            "return it, or use self.goto"
            if callee.kind is Kind.STATE
            else "name a task without (), as in pe.activate(self.task); or call a plain method"
        )
        raise CompileError(f"{describe(callee)} cannot be called", fix)
    if isinstance(callee, Scalar) and callee.type is CONTINUATION and not args and not keywords:
        scope.builder.emit(ir.Call(callee))
        return None
    if isinstance(callee, FunctionType):
        if callee in scope.unit.intrinsics:
            return _call_intrinsic(scope, scope.unit.intrinsics[callee], _bind(callee, args, keywords))
        if not _is_host_code(callee):
            arguments = _bind(callee, args, keywords)
            if _is_in_library(callee):
                arguments = {name: _flattened(value) for name, value in arguments.items()}
            is_rule = scope.unit.check_call(scope, callee, arguments)
            return None if is_rule else _call_helper(scope, callee, arguments)
    return _call_builtin(scope, callee, args, keywords)


def _call_intrinsic(scope: Scope, lowering: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """A local variable counts as the constant that it holds. What is sent keeps its type, though."""
    settings = {name: as_integer_constant(value) for name, value in arguments.items() if name != "source"}
    try:
        return lowering(scope, **arguments | settings)
    except CompileError as error:
        if all(arguments[name] is value for name, value in settings.items()):
            raise
        with suppress(CompileError):  # with variables, it is wrong only if the run comes here
            return lowering(scope, **arguments)
        raise error


def _is_host_code(function: FunctionType) -> bool:
    """Whether it is Python's, NumPy's or the simulator's own: an error inside it would help nobody."""
    file, package = function.__code__.co_filename, str(function.__module__).partition(".")[0]
    standard = package in sys.stdlib_module_names and file.startswith(
        (os.path.dirname(ast.__file__), "<frozen")
    )
    return (
        standard or package == "numpy" or (is_internal(file) and function is not StateMachine.on_transition)
    )


def _defining_class(scope: Scope) -> type:
    cells = dict(zip(scope.function.__code__.co_freevars, scope.function.__closure__ or (), strict=True))
    if "__class__" not in cells:
        raise CompileError("super() works only in a method", "call the function by its name")
    return cells["__class__"].cell_contents


def _bind(function: FunctionType, args: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    signature = inspect.signature(function)
    try:
        bound = signature.bind(*args, **keywords)
    except TypeError as error:
        names = ", ".join(name for name in signature.parameters if name != "self")
        raise CompileError(
            f"this call of {function.__name__} is wrong: {error}", f"it takes ({names})"
        ) from None
    bound.apply_defaults()
    return dict(bound.arguments)


def map_scalars(value: Any, change: Callable[[Scalar], Any]) -> Any:
    """A copy of `value` with each run-time scalar inside it changed."""
    if isinstance(value, Scalar):
        return change(value)
    if type(value) in (tuple, list):
        items = [map_scalars(item, change) for item in value]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    if isinstance(value, Slice | Stream | FifoPart):
        return replace(value, **{name: map_scalars(part, change) for name, part in vars(value).items()})
    if not is_constant(value):
        raise CompileError(
            f"{describe(value)} cannot be named or passed on", "use it in the statement that makes it"
        )
    return value


def _call_helper(scope: Scope, function: FunctionType, arguments: dict[str, Any]) -> Scalar | None:
    """Scalars travel in registers. For every other argument the helper is compiled afresh."""
    passed: list[Any] = []

    def by_register(value: Any, type: ScalarType | None = None) -> Scalar:
        passed.append(value)
        # It stands in until the callee has a register for it.
        return Scalar(ZERO, type) if type else Scalar(ZERO, type_of(value), value.constant)

    shapes = {}
    for name, value in arguments.items():
        if type := find_type(annotation(function, name)):
            shapes[name] = by_register(scope.as_type(value, type), type)
        else:
            shapes[name] = map_scalars(value, by_register)
    callee = scope.unit.helper(function, shapes, scope.builder.source)
    values = tuple(map(operand, passed, (parameter.type for parameter in callee.parameters)))
    return scope.builder.emit(ir.Call(callee, values, callee.result and temporary(callee.result.type))).result


def _call_builtin(scope: Scope, callee: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    name = getattr(callee, "__name__", describe(callee))
    is_pure = any(callee is pure for pure in _PURE) or isinstance(callee, np.ufunc)
    is_pure |= getattr(callee, "__module__", None) == "math" or (
        isinstance(callee, type) and issubclass(callee, np.number)
    )
    if is_pure and _are_constants(callee, args, keywords):
        return fold(callee, *args, **keywords)
    # Local variables that hold constants count as those wherever the PE has nothing better.
    known, named = as_constant(args), {key: as_constant(value) for key, value in keywords.items()}
    has_constants, lowering = _are_constants(callee, known, named), _lowering(callee)
    if lowering and not (has_constants and callee is range):
        try:
            result = _lower(scope, name, lowering, args, keywords)
        except CompileError:
            if not (is_pure and has_constants):
                raise
        else:
            return with_folded(result, callee, *args) if is_pure or find_type(callee) else result
    if is_pure and has_constants:
        return fold(callee, *known, **named)
    if any(callee is each for each in (enumerate, reversed, zip)):
        fix = "give it constants; or loop over range(len(x)) and index, with a step of -1 to go backwards"
        raise CompileError(f"PE code cannot call {name} like this", fix)
    if is_pure:
        fix = f"give it constants; at run time there are {', '.join(BY_NAME)}, sum, dot, len and range"
        raise CompileError(f"PE code cannot call {name} like this", fix)
    if getattr(callee, "__module__", None) == Fifo.__module__:
        raise CompileError(f"PE code cannot call {name}", "declare it in __init__, as an attribute of self")
    fix = "PE code can call its own functions, those of pe, the types, and those that docs/dsl.md lists"
    raise CompileError(f"PE code cannot call {name}", fix)


def _are_constants(callee: Any, args: list[Any], keywords: dict[str, Any]) -> bool:
    given = [*args, *keywords.values()]
    if any(callee is function for function in _ON_SEQUENCES):
        return all(is_constant(value) and not is_vector(value) for value in given)
    return is_known(given)


def _lowering(callee: Any) -> Callable[..., Any] | None:
    if isinstance(callee, Method):
        return lambda scope, *args, **keywords: _lower(
            scope, callee.name, callee.lowering, [callee.owner, *args], keywords
        )
    if type := find_type(callee):
        return lambda scope, value, /: convert(scope, value, type)
    return _LOWERINGS.get(callee) if isinstance(callee, Hashable) else None


def _lower(
    scope: Scope, name: str, lowering: Callable[..., Any], args: list[Any], keywords: dict[str, Any]
) -> Any:
    try:
        inspect.signature(lowering).bind(scope, *args, **keywords)
    except TypeError as error:
        fix = "docs/dsl.md has the forms that PE code can use; for one axis of a matrix, loop over its rows"
        raise CompileError(f"PE code cannot call {name} like this: {error}", fix) from None
    return lowering(scope, *args, **keywords)


def _range(scope: Scope, first: Any, stop: Any = None, step: Any = 1, /) -> Range:
    return Range(0, first, step) if stop is None else Range(first, stop, step)


def _len(scope: Scope, value: Any, /) -> Any:
    if isinstance(value, Fifo):
        return scope.slices.held(value)
    if not isinstance(part := as_operand(value), Slice):
        raise CompileError(
            f"PE code cannot call len on {describe(value)}", "give it an array, a slice or a FIFO"
        )
    if part.axes:
        return part.axes[0][0]
    # A library goes on to use the slice, which checks it. Checking twice would slow every run down.
    return part.length if _is_in_library(scope.function) else scope.slices.length(part)


def _is_in_library(function: FunctionType) -> bool:
    return Source(function.__code__.co_filename, 0).is_in_library


def _flattened(value: Any) -> Any:
    """A library takes a matrix for the line of all its elements."""
    return as_slice(value, "what a library works on") if is_matrix(value) else value


_LOWERINGS = FUNCTIONS | RANDOM | {range: _range, len: _len}
