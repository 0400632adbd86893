"""Statements and whole functions of compiled code, from Python's syntax trees to LLVM's text."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from typing import Any

from wsesim.engine.jit import operators
from wsesim.engine.jit.expressions import Expressions, Function, Module, signature, syntax_of
from wsesim.engine.jit.memory import Memory
from wsesim.engine.jit.values import Body, as_value, is_constant, llvm_type


class Assembly:
    """Some functions, which keep their names, and all that they call."""

    def __init__(self, functions: Iterable[Function]) -> None:
        self.memory = Memory()
        self._symbols = {function: function.__name__ for function in functions}
        self._functions, self._exported = list(self._symbols), set(self._symbols)

    def symbol(self, function: Function) -> str:
        if function not in self._symbols:
            self._symbols[function] = f"{function.__module__}.{function.__name__}"
            self._functions.append(function)
        return self._symbols[function]

    def __str__(self) -> str:
        definitions = [self._define(function) for function in self._functions]  # which grows
        declarations = {getattr(function, "declaration", "") for function in self._functions}
        return "\n".join([*definitions, *sorted(declarations), *operators.DECLARATIONS, str(self.memory)])

    def _define(self, function: Function) -> str:
        parameters, result = signature(function)
        body = getattr(function, "assembly", None) or self._translated(function)
        listed = ", ".join(f"{llvm_type(hint)} %{name}" for name, hint in parameters.items())
        linkage = "" if function in self._exported else "internal"
        attribute = getattr(function, "attribute", "")
        head = f"define {linkage} {llvm_type(result)} @{self.symbol(function)}({listed}) nounwind {attribute}"
        return f"{head} {{\n{body}\n}}"

    def _translated(self, function: Function) -> Body:
        body, (parameters, result) = Body(), signature(function)
        statements = _Statements(self, body, function)
        statements.run({name: body.unpacked(hint, f"%{name}") for name, hint in parameters.items()})
        if result is type(None):
            body.leave("ret void")
        return body


class _Statements(Expressions):
    def __init__(self, module: Module, body: Body, function: Function) -> None:
        super().__init__(module, body, function)
        self._function = function
        self._loops: list[tuple[str, str]] = []  # where `continue` and `break` go
        self.on_yield: Callable[[Any], None]

    def run(self, arguments: dict[str, Any]) -> None:
        for name, argument in arguments.items():
            self._assign(ast.Name(name), argument)
        self._block(syntax_of(self._function).body)

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            try:
                self._statement(statement)
            except (TypeError, KeyError, ValueError, AttributeError) as error:
                error.add_note(f"in {self._function.__code__.co_filename}:{statement.lineno}")
                raise

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value=ast.Yield(value=ast.expr() as item)):
                self.on_yield(self.result(item))
            case ast.Expr():
                self.result(node.value)
            case ast.Assign():
                result = self.result(node.value)
                for target in node.targets:
                    self._assign(target, result)
            case ast.AugAssign(target=ast.Name()):
                result = self.binary(node.op, self.result(node.target), self.result(node.value))
                self._assign(node.target, result)
            case ast.AugAssign(target=ast.Attribute() | ast.Subscript() as target):
                place = self.place(target)
                result = self.binary(node.op, self.memory.load(self.body, place), self.result(node.value))
                self.memory.store(self.body, place, result)
            case ast.If():
                self._if(node)
            case ast.While():
                again, done = self.body.label(), self.body.label()
                self.body.enter(again)
                self.body.jump_unless(self.body.truth(self.result(node.test)), done)
                self._pass(node.body, done)
                self.body.jump(again)
                self.body.enter(done)
            case ast.For():
                self._for(node)
            case ast.Continue() | ast.Break():
                self.body.jump(self._loops[-1][isinstance(node, ast.Break)])
            case ast.Return(value=None):
                self.body.leave("ret void")
            case ast.Return(value=ast.expr() as value):
                _, returned = signature(self._function)
                self.body.leave(f"ret {self.body.converted(self.result(value), returned)}")
            case _:
                raise TypeError(f"{ast.unparse(node)} cannot be compiled")

    def _assign(self, target: ast.expr, result: Any, is_fixed: bool = False) -> None:
        if isinstance(target, ast.Tuple):
            for part, item in zip(target.elts, result, strict=True):
                self._assign(part, item, is_fixed)
        elif isinstance(target, ast.Attribute | ast.Subscript):
            self.memory.store(self.body, self.place(target), result)
        elif isinstance(target, ast.Name) and (is_fixed or isinstance(result, tuple)):
            self.names[target.id] = result
        elif isinstance(target, ast.Name):
            self.names.pop(target.id, None)
            if target.id not in self.variables:
                self.variables[target.id] = self.body.variable(as_value(result))
            self.body.write(self.variables[target.id], result)

    def _if(self, node: ast.If) -> None:
        condition = self.result(node.test)
        if is_constant(condition):
            self._block(node.body if condition else node.orelse)
            return
        otherwise, done = self.body.label(), self.body.label()
        self.body.jump_unless(self.body.truth(condition), otherwise)
        self._block(node.body)
        self.body.jump(done)
        self.body.enter(otherwise)
        self._block(node.orelse)
        self.body.enter(done)

    def _pass(self, statements: list[ast.stmt], done: str) -> None:
        """One pass of a loop."""
        self._loops.append((following := self.body.label(), done))
        self._block(statements)
        self._loops.pop()
        self.body.enter(following)

    def _for(self, node: ast.For) -> None:
        """Over a range or a generator; or over a tuple, with a copy of the body for each item."""
        done = self.body.label()

        def take(item: Any, is_fixed: bool = False) -> None:
            self._assign(node.target, item, is_fixed)
            self._pass(node.body, done)

        source = self.result(node.iter.func) if isinstance(node.iter, ast.Call) else enumerate
        if source is enumerate:
            for item in self.result(node.iter):
                take(item, is_fixed=True)
        else:
            arguments = [*map(self.result, node.iter.args)]  # type: ignore[attr-defined]
            if source is range:
                start = [0] if len(arguments) == 1 else []
                source, arguments = _range, [*start, *arguments, 1][:3]
            generator = _Statements(self.module, self.body, source)
            generator.on_yield = take
            generator.run(dict(zip(signature(source)[0], arguments, strict=True)))
        self.body.enter(done)


def _range(number: int, stop: int, step: int) -> Iterable[int]:
    while number < stop if step > 0 else number > stop:
        yield number
        number += step
