"""Expressions of compiled code, from Python's syntax trees to LLVM's text. Constants are folded by Python."""

from __future__ import annotations

import ast
import builtins
import inspect
import linecache
from collections import ChainMap
from collections.abc import Callable
from functools import cache, reduce
from itertools import pairwise
from typing import Any, Protocol, get_origin, get_type_hints

from wsesim.engine.jit import operators
from wsesim.engine.jit.memory import Memory, Place
from wsesim.engine.jit.values import Body, Value, as_value, is_constant, llvm_type

Function = Callable[..., Any]


class Module(Protocol):
    memory: Memory

    def symbol(self, function: Function) -> str:
        """The name by which to call a function. It is compiled too."""


@cache
def _functions_in(file: str) -> list[ast.FunctionDef | ast.Lambda]:
    nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.Lambda)]


def syntax_of(function: Function) -> Any:
    """Of several lambdas on a line, it is the one in which the function's code starts."""
    code = function.__code__
    for node in _functions_in(code.co_filename):
        if isinstance(node, ast.FunctionDef):
            first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            if first_line == code.co_firstlineno:
                return node
        elif node.lineno == code.co_firstlineno:
            starts = {(line, column) for line, _, column, _ in code.co_positions()}
            parts = [part for part in ast.walk(node.body) if isinstance(part, ast.expr)]
            if any((part.lineno, part.col_offset) in starts for part in parts):
                return node
    raise OSError(f"the source of {code.co_name} is not in {code.co_filename}")


@cache
def signature(function: Function) -> tuple[dict[str, Any], Any]:
    hints = get_type_hints(function, include_extras=True)
    return hints, hints.pop("return")


class Expressions:
    """`variables` can be assigned to. `names` stand for a tuple, or for an item of an unrolled loop."""

    def __init__(self, module: Module, body: Body, function: Function) -> None:
        self.module, self.body, self.memory = module, body, module.memory
        self.variables: dict[str, Value] = {}
        self.names: dict[str, Any] = {}
        self._outside = ChainMap(self.names, function.__globals__, vars(builtins))

    def result(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant():
                return node.value
            case ast.Name():
                is_variable = node.id in self.variables and node.id not in self.names
                return self.body.read(self.variables[node.id]) if is_variable else self._outside[node.id]
            case ast.Tuple():
                return tuple(map(self.result, node.elts))
            case ast.Attribute() | ast.Subscript():
                place = self.place(node)
                return self.memory.load(self.body, place) if isinstance(place, Place) else place
            case ast.BinOp():
                return self.binary(node.op, self.result(node.left), self.result(node.right))
            case ast.UnaryOp():
                operand = self.result(node.operand)
                if is_constant(operand):
                    return operators.IN_PYTHON[type(node.op)](operand)
                return operators.unary(self.body, type(node.op), operand)
            case ast.Compare():
                pairs = zip(node.ops, pairwise(map(self.result, (node.left, *node.comparators))), strict=True)
                outcomes = (self._compare(op, a, b) for op, (a, b) in pairs)
                return reduce(lambda a, b: self.binary(ast.BitAnd(), a, b), outcomes)
            case ast.BoolOp():
                return self._first_that_decides(node)
            case ast.IfExp():
                return self._choice(node)
            case ast.Call(func=ast.Name(id="address_of"), args=[ast.Attribute() | ast.Subscript() as part]):
                return self.body.value(int, f"ptrtoint ptr {self.place(part).address} to i64")
            case ast.Call():
                return self._call(self.result(node.func), [*map(self.result, node.args)])
        raise TypeError(f"{ast.unparse(node)} cannot be compiled")

    def place(self, node: ast.Attribute | ast.Subscript) -> Any:
        """A `Place`, or else the result itself if it has none."""
        whole = self.result(node.value)
        if isinstance(node, ast.Subscript):
            index = self.result(node.slice)
            if isinstance(whole, Value):
                return self.memory.element(self.body, whole, self.body.converted(index, int))
            return whole[index]
        if not isinstance(whole, Value):
            return getattr(whole, node.attr)
        if get_origin(whole.type):
            return self.memory.header(self.body, whole, node.attr)
        return self.memory.field(self.body, whole, node.attr)

    def binary(self, op: ast.operator, a: Any, b: Any) -> Any:
        if is_constant((a, b)) and type(op) in operators.IN_PYTHON:
            return operators.IN_PYTHON[type(op)](a, b)
        return operators.binary(self.body, type(op), a, b)

    def _compare(self, op: ast.cmpop, a: Any, b: Any) -> Any:
        if is_constant((a, b)) and type(op) in operators.IN_PYTHON:
            return operators.IN_PYTHON[type(op)](a, b)
        return operators.compare(self.body, type(op), a, b)

    def _first_that_decides(self, node: ast.BoolOp) -> Value:
        body, done, outcome = self.body, self.body.label(), self.body.variable(as_value(0))
        for operand in node.values:
            value = as_value(self.result(operand))
            body.write(outcome, value if value.type is int else body.converted(value, bool))
            goes_on = value if isinstance(node.op, ast.And) else operators.unary(body, ast.Not, value)
            body.jump_unless(body.truth(goes_on), done)
        body.enter(done)
        return body.read(outcome)

    def _choice(self, node: ast.IfExp) -> Any:
        body, condition = self.body, self.result(node.test)
        if is_constant(condition):
            return self.result(node.body if condition else node.orelse)
        otherwise, done = body.label(), body.label()
        body.jump_unless(body.truth(condition), otherwise)
        outcome = body.variable(first := as_value(self.result(node.body)))
        body.write(outcome, first)
        body.jump(done)
        body.enter(otherwise)
        body.write(outcome, self.result(node.orelse))
        body.enter(done)
        return body.read(outcome)

    def _call(self, function: Any, arguments: list[Any]) -> Any:
        if hasattr(function, "attribute"):
            parameters, result = signature(function)
            pairs = zip(arguments, parameters.values(), strict=True)
            given = ", ".join(str(self.body.converted(*pair)) for pair in pairs)
            call = f"call {llvm_type(result)} @{self.module.symbol(function)}({given})"
            if result is type(None):
                return self.body.do(call)
            return self.body.unpacked(result, self.body.emit(call))
        if function is enumerate:
            return tuple(enumerate(*arguments))
        if is_constant(tuple(arguments)):
            return function(*arguments)
        if function in operators.BUILTINS:
            return operators.BUILTINS[function](self.body, *arguments)
        formula = Expressions(self.module, self.body, function)  # a lambda, for any types
        formula.names |= zip(inspect.signature(function).parameters, arguments, strict=True)
        return formula.result(syntax_of(function).body)
