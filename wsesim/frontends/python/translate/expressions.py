"""Expressions of PE code. What is known at compile time is evaluated; the rest becomes instructions."""

from __future__ import annotations

import ast
import inspect
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from wsesim.backend import ir
from wsesim.backend.builder import Builder, temporary
from wsesim.backend.ir import Label, Scalar
from wsesim.backend.types import CONTINUATION, I32, ScalarType
from wsesim.errors import CompileError, Source, suggest
from wsesim.frontends.python.dsl.kernel import Kind, Task
from wsesim.frontends.python.dsl.storage import Array, Descriptor, Part, Variable
from wsesim.frontends.python.dsl.types import BOOL
from wsesim.frontends.python.translate import calls, functions
from wsesim.frontends.python.translate.constants import check_size, fold
from wsesim.frontends.python.translate.fingerprint import is_reading
from wsesim.frontends.python.translate.known_locals import (
    as_constant,
    as_integer_constant,
    with_constant,
    with_folded,
)
from wsesim.frontends.python.translate.scalars import common_type, contains, operand, type_of, widened
from wsesim.frontends.python.translate.scope import Scope, Unit
from wsesim.frontends.python.translate.slices import as_operand
from wsesim.frontends.python.translate.syntax import surroundings
from wsesim.frontends.python.translate.values import describe, is_constant, is_known, is_vector
from wsesim.frontends.python.translate.vectors import formulas
from wsesim.frontends.python.translate.vectors.formulas import formula
from wsesim.image.functions import Function

_PYTHON: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: fold(operator.contains, items, item),
    ast.NotIn: lambda item, items: not fold(operator.contains, items, item),
}


class Expressions(Scope):
    """Compiles the expressions of one function into its procedure."""

    def __init__(self, unit: Unit, builder: Builder, function: FunctionType) -> None:
        super().__init__(unit, builder, function)
        self.assigned: set[str] = set()  # on every path to here
        self.constants: dict[str, Any] = {}  # that local variables hold on every path to here
        self._surroundings = surroundings(function)

    @contextmanager
    def at(self, node: ast.stmt | ast.expr) -> Iterator[None]:
        """Attribute operations and errors to a node's line."""
        outer = self.builder.source
        self.builder.source = here = Source(outer.file, node.lineno, node.col_offset + 1)
        try:
            self.builder.budget.count_node()
            yield
        except CompileError as error:
            error.source = error.source or here
            raise
        finally:
            self.builder.source = outer

    def evaluate(self, node: ast.expr) -> Any:
        with self.at(node):
            value = self.read(self.locate(node))
        if is_reading(node, value):
            self.unit.readings.append((self.function.__code__.co_filename, node, value))
        return value

    def locate(self, node: ast.expr) -> Any:
        """Like `evaluate`, but a variable or a descriptor is left unread, so that it can be assigned."""
        match node:
            case ast.Constant():
                return node.value
            case ast.Name():
                return self._name(node.id)
            case ast.Attribute():
                return self._attribute(self.evaluate(node.value), node.attr)
            case ast.Subscript():
                place, is_element = self.subscript(node)
                return self.slices.load(place) if is_element else place
            case ast.Slice():
                return slice(*(part and self.evaluate(part) for part in (node.lower, node.upper, node.step)))
            case ast.Tuple():
                return check_size(tuple(map(self.evaluate, node.elts)))
            case ast.List():
                return check_size(list(map(self.evaluate, node.elts)))
            case ast.BinOp():
                return self.binary(type(node.op), self.evaluate(node.left), self.evaluate(node.right))
            case ast.BoolOp() if not _gives_a_bool(node):
                return self._either(node)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
                return self._truth(node)
            case ast.UnaryOp():
                return self._unary(type(node.op), self.evaluate(node.operand))
            case ast.IfExp():
                return self._choice(node)
            case ast.Call():
                return calls.call(self, node)
        raise unsupported(node)

    def read(self, place: Any) -> Any:
        match place := self.unit.resolve(place):
            case Variable():
                return self.scalars.load(self.slices.variable(place))
            case Descriptor():
                return self.slices.read_descriptor(place)
            case Array():
                return self.slices.read_array(place)
            case Part(array, start, axes):
                return self.shapes.arranged(as_operand(array), start, axes)
        return place

    def as_type(self, value: Any, type: ScalarType) -> Any:
        if type is CONTINUATION and isinstance(value, Task):
            procedure = self.unit.continuation(value, self.builder.procedure)
            return self.builder.emit(ir.Move(temporary(type), procedure)).result
        return self.scalars.stored_as(value, type)

    def binary(self, operator: type, a: Any, b: Any) -> Any:
        if is_vector(a) or is_vector(b):
            return functions.dot(self, a, b) if operator is ast.MatMult else formulas.binary(operator, a, b)
        if is_constant(a) and is_constant(b):
            return fold(_PYTHON[operator], a, b)
        if not is_known(known := as_constant((a, b))):
            return self.scalars.binary(operator, *self.scalars.pair(a, b))
        try:
            result = self.scalars.binary(operator, *self.scalars.pair(a, b))
        except CompileError:  # such as n / 2, which only constants have
            return fold(_PYTHON[operator], *known)
        return with_folded(result, _PYTHON[operator], a, b)

    def branch(self, node: ast.expr, label: Label, when: bool) -> bool | None:
        with self.at(node):
            match node:
                case ast.UnaryOp(op=ast.Not()):
                    known = self.branch(node.operand, label, not when)
                    return None if known is None else not known
                case ast.BoolOp():
                    tests = [partial(self.branch, part) for part in node.values]
                    return self._short_circuit(tests, isinstance(node.op, ast.Or), label, when)
                case ast.Compare():
                    return self._short_circuit(self._comparisons(node), False, label, when)
            value = as_integer_constant(self.evaluate(node))
            if is_constant(value) and not is_vector(value):
                return fold(bool, value)
            self.scalars.branch(ast.NotEq, value, 0, label, when)
            return None

    def _short_circuit(self, tests: list[Any], decisive: bool, label: Label, when: bool) -> bool | None:
        """The first test that comes out `decisive` decides; otherwise the outcome is the opposite."""
        past, emitted = Label(), False
        for test in tests:
            is_last = test is tests[-1]
            known = test(label, when) if is_last or when == decisive else test(past, decisive)
            emitted |= known is None
            if known == decisive or is_last:
                break
        if not emitted:
            return known
        if known == when:
            self.builder.emit(ir.Jump(label))
        self.builder.emit(past)
        return None

    def _comparisons(self, node: ast.Compare) -> list[Any]:
        values = [self.evaluate(node.left)]

        def compare(operator: type, right: ast.expr, label: Label, when: bool) -> bool | None:
            values.append(self.evaluate(right))
            return self._compare(operator, values[-2], values[-1], label, when)

        pairs = zip(node.ops, node.comparators, strict=True)
        return [partial(compare, type(op), right) for op, right in pairs]

    def _compare(self, operator: type, a: Any, b: Any, label: Label, when: bool) -> bool | None:
        if is_known(known := as_integer_constant((a, b))):
            a, b = known
        if _is_decided(operator, a, b):
            return fold(lambda: bool(_PYTHON[operator](a, b)))
        if operator in (ast.In, ast.NotIn) and isinstance(b, tuple | list):
            is_wanted = operator is ast.In
            tests = [partial(self._compare, ast.Eq, a, self.read(item)) for item in b]
            is_found = self._short_circuit(tests, True, label, when == is_wanted) if tests else False
            return None if is_found is None else is_found == is_wanted
        self.scalars.branch(operator, self._comparable(a), self._comparable(b), label, when)
        return None

    def _comparable(self, value: Any) -> Any:
        """A state is compared by its number."""
        is_state = isinstance(value, Task) and value.kind is Kind.STATE
        return self.unit.state_number(value) if is_state else value

    def _truth(self, node: ast.expr) -> Any:
        result, done = temporary(BOOL), Label()
        self.scalars.move(result, 0)
        first_move = self.builder.last
        if (known := self.branch(node, done, False)) is not None:
            if self.builder.last is first_move:
                self.builder.retract()
            return known
        self.scalars.move(result, 1)
        self.builder.emit(done)
        return result

    def _choice(self, node: ast.IfExp) -> Any:
        otherwise = Label()
        if (known := self.branch(node.test, otherwise, False)) is not None:
            return self.evaluate(node.body if known else node.orelse)
        return self._merge(self._chosen(node.body), otherwise, node.orelse)

    def _either(self, node: ast.BoolOp) -> Any:
        """As in Python, `and` and `or` give the operand that decides."""
        head, *tail = node.values
        rest = tail[0] if len(tail) == 1 else ast.copy_location(ast.BoolOp(node.op, tail), tail[0])
        first, decisive, otherwise = self.evaluate(head), isinstance(node.op, ast.Or), Label()
        if is_constant(first) and not is_vector(first):
            return first if fold(bool, first) == decisive else self.evaluate(rest)
        self.scalars.branch(ast.NotEq, first, 0, otherwise, not decisive)
        return self._merge(first, otherwise, rest)

    def _merge(self, first: Any, otherwise: Label, other: ast.expr) -> Scalar:
        """The value `first`, or `other` for whoever has gone to `otherwise`."""
        done = Label()
        first_move = self.builder.emit(ir.Move(temporary(I32), 0))  # filled in once both types are known
        self.builder.emit(ir.Jump(done))
        self.builder.emit(otherwise)
        second = self._chosen(other)
        usual = type_of(first) if type_of(first) is type_of(second) else common_type(first, second)
        result = temporary(widened(usual, [first, second]))
        moves = [first_move, self.builder.emit(ir.Move(result, 0))]
        for move, value in zip(moves, (first, second), strict=True):
            move.result, move.value = result, operand(value, result.type)
            move.is_exact = not contains(result.type, value)
        self.scalars.choices[result] = moves
        self.builder.emit(done)
        return result

    def _chosen(self, node: ast.expr) -> Any:
        value = self.evaluate(node)
        if is_vector(value):
            raise CompileError("vectors cannot be chosen at run time", "use an if statement, or a descriptor")
        return self.as_type(value, CONTINUATION) if isinstance(value, Task) else value

    def _unary(self, operator: type, value: Any) -> Any:
        if is_constant(value) and not is_vector(value):
            return fold(_PYTHON[operator], value)
        if operator is ast.UAdd:
            return value
        if operator is ast.Invert:
            return self._inverted(value)
        if is_vector(value):
            return formula(Function.NEGATE, value)
        return with_folded(
            self.scalars.compute(Function.NEGATE, common_type(value, 0), value), _PYTHON[operator], value
        )

    def _inverted(self, value: Any) -> Any:
        if not is_vector(value):
            result = self.scalars.binary(ast.BitXor, value, -1, common_type(value, 0))
            return with_folded(result, operator.invert, value)
        type = formulas.element_type(value)
        return formula(
            Function.XOR, value, (1 << 8 * type.bytes) - 1 if type and type.dtype.kind == "u" else -1
        )

    def _name(self, name: str) -> Any:
        if name in self.assigned and name in self.constants:
            return with_constant(self.names[name], self.constants[name])
        if name in self.assigned:
            return self.names[name]
        if name in self.function.__code__.co_varnames:
            raise CompileError(
                f"{name} may have no value here", "assign it on every path, or before the if or the loop"
            )
        if name not in self._surroundings:
            raise CompileError(
                f"the name {name} is not defined", _nearest(name, [*self.names, *self._surroundings])
            )
        return self._surroundings[name]

    def _attribute(self, owner: Any, name: str) -> Any:
        if not is_constant(owner) or is_vector(owner):
            return functions.attribute(self, owner, name)
        if isinstance(owner, super) and (inherited := _inherited_export(owner, name)):
            return inherited
        if isinstance(inspect.getattr_static(owner, name, None), property):
            try:
                return getattr(owner, name)
            except Exception as error:
                rule = (
                    f"the property {name} runs on the host, and fails there: {getattr(error, 'rule', error)}"
                )
                raise CompileError(rule, "make it a plain method, which is PE code") from None
        if not hasattr(owner, name):
            known = [known for known in dir(owner) if not known.startswith("__")]
            what = "state" if name.isupper() and hasattr(owner, "goto") else "attribute"
            holder = getattr(owner, "__name__", type(owner).__name__)
            raise CompileError(f"{holder} has no {what} {name}", _nearest(name, known))
        return getattr(owner, name)

    def subscript(self, node: ast.Subscript) -> tuple[Any, bool]:
        """What it stands for, and whether that is a single element of an array."""
        container, key = self.evaluate(node.value), self.evaluate(node.slice)
        return (
            self.shapes.index(container, key) if is_vector(container) else (self.item(container, key), False)
        )

    def item(self, container: Any, key: Any) -> Any:
        """An item of a Python list, tuple or dict."""
        if not is_constant(container):
            raise CompileError(
                f"{describe(container)} has no elements", "leave the index out, or use array()"
            )
        key = (
            slice(*as_constant((key.start, key.stop, key.step)))
            if isinstance(key, slice)
            else as_constant(key)
        )
        if not is_constant(key):
            fix = "unroll with `for item in items`, or put the numbers in array(type, length, values)"
            raise CompileError(f"{describe(container)} cannot be indexed at run time", fix)
        return fold(operator.getitem, container, key)


def _inherited_export(owner: Any, name: str) -> MethodType | None:
    """`super()` would give the kernel's own copy of the task, which is the overriding one."""
    classes = type(owner.__self__).__mro__
    later = classes[classes.index(owner.__thisclass__) + 1 :]
    found = next((vars(each)[name] for each in later if name in vars(each)), None)
    return (
        MethodType(found.function, owner.__self__)
        if isinstance(found, Task) and found.kind is Kind.EXPORT
        else None
    )


def _gives_a_bool(node: ast.expr) -> bool:
    if isinstance(node, ast.BoolOp):  # an operand that decides an `and` is 0 anyway
        return all(map(_gives_a_bool, node.values if isinstance(node.op, ast.Or) else node.values[-1:]))
    return isinstance(node, ast.Compare) or (isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not))


def _is_decided(operator: type, a: Any, b: Any) -> bool:
    """Whether a comparison has its outcome at compile time."""
    if operator in (ast.Is, ast.IsNot):
        return a is None or b is None or (is_constant(a) and is_constant(b))
    return is_known(a) and is_known(b)


def _nearest(name: str, known: list[str]) -> str:
    fix = suggest(name, known)
    return fix if fix.endswith("?") else "define it first; a kernel declares its variables in __init__"


def unsupported(node: ast.AST) -> CompileError:
    fixes = {
        (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp): (
            "a comprehension",
            "write a for loop over an array",
        ),
        (ast.Dict, ast.Set): ("a dict or a set", "build it in __init__, or use an array"),
        (ast.JoinedStr,): ("an f-string", "PE code has no strings"),
        (ast.Lambda, ast.FunctionDef, ast.ClassDef): (
            "a nested definition",
            "make it a method of the kernel",
        ),
        (ast.Try, ast.Raise): ("exceptions", "use assert, or test with if and store a status for the host"),
        (ast.Import, ast.ImportFrom): ("import", "import at the top of the file"),
        (ast.Global, ast.Nonlocal): ("global or nonlocal", "declare a var() in __init__"),
        (ast.Yield, ast.YieldFrom, ast.Await): (
            "yield or await",
            "continue in a task or a state, with then=",
        ),
        (ast.Match,): ("match", "use if and elif"),
        (ast.NamedExpr,): (":=", "assign in a statement of its own"),
        (ast.With,): ("with", "call a function before the block, and one after it"),
        (ast.Delete,): ("del", "remove it"),
        (ast.AnnAssign,): ("this annotation", "write `name: type = value`, or declare a var() in __init__"),
        (ast.Starred,): ("* unpacking", "write the items out"),
    }
    generic = (f"this kind of Python ({type(node).__name__})", "docs/dsl.md lists what it can use")
    what, fix = next((found for kinds, found in fixes.items() if isinstance(node, kinds)), generic)
    return CompileError(f"PE code cannot use {what}", fix)
