"""Statements of PE code, and the flow of control between them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from types import FunctionType
from typing import Any

import numpy as np

from wsesim.backend import ir
from wsesim.backend.budget import MAX_INSTRUCTIONS
from wsesim.backend.builder import Builder, local, temporary
from wsesim.backend.ir import Charge, Label, Scalar, Whole
from wsesim.backend.types import CONTINUATION, I32, U32
from wsesim.errors import CompileError
from wsesim.frontends.python.dsl.kernel import Kind, StateMachine, Task
from wsesim.frontends.python.dsl.types import find_type
from wsesim.frontends.python.translate.assignments import Assignments
from wsesim.frontends.python.translate.calls import map_scalars
from wsesim.frontends.python.translate.constants import fold
from wsesim.frontends.python.translate.expressions import unsupported
from wsesim.frontends.python.translate.functions import type_named
from wsesim.frontends.python.translate.known_locals import as_constant, with_constant
from wsesim.frontends.python.translate.messages import emit_assert
from wsesim.frontends.python.translate.scalars import as_counter, type_of, whole, widened
from wsesim.frontends.python.translate.scope import Unit
from wsesim.frontends.python.translate.slices import as_operand, as_slice, is_matrix
from wsesim.frontends.python.translate.syntax import annotation, definition, source_of
from wsesim.frontends.python.translate.values import Range, Slice, describe, is_constant, is_vector
from wsesim.image.isa import Op, Order


@dataclass
class _Loop:
    again: Label = field(default_factory=Label)
    done: Label = field(default_factory=Label)
    continues: bool = False
    breaks: list[set[str]] = field(default_factory=list)  # the variables that have a value at each


class Statements(Assignments):
    """Compiles the body of one function. `task` is what the function is, if it is no helper."""

    def __init__(
        self, unit: Unit, builder: Builder, function: FunctionType, task: Task | None = None
    ) -> None:
        super().__init__(unit, builder, function)
        self._task = task
        self._reachable = True
        self._returns_nothing = False
        self._results: list[Any] = []  # of the returns so far
        self._loops: list[_Loop] = []

    def compile(self, arguments: dict[str, Any]) -> None:
        scalars = {name: value for name, value in arguments.items() if isinstance(value, Scalar)}
        self._variables = {name: with_constant(value, None) for name, value in scalars.items()}
        self.constants = {name: value.constant for name, value in scalars.items()}
        self.names.update(arguments | self._variables)
        self.assigned.update(arguments)
        tree = definition(self.function)
        try:
            self._block(tree.body)
        except RecursionError:
            fix = "split long expressions, and long chains of elif, into several statements"
            raise CompileError(f"{tree.name} is nested too deeply", fix, source_of(self.function)) from None
        if self._reachable:
            with self.at(tree.body[-1]):
                if self.builder.procedure.result:
                    raise CompileError(
                        f"{tree.name} can end without returning a value", "return one on every path"
                    )
                self.builder.emit(ir.Return())

    def _block(self, body: list[ast.stmt]) -> None:
        for node in body:
            if self._reachable:
                with self.at(node):
                    self._statement(node)

    @contextmanager
    def _sometimes(self) -> Iterator[None]:
        """Code that may or may not run. What it assigns counts only once `_join` has had its say."""
        fixed, self._fixed = self._fixed, set(self.assigned)
        yield
        self.assigned, self._fixed = self._fixed, fixed

    def _assigned_variables(self) -> set[str]:
        return set(filter(self._is_variable, self.assigned))

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Expr(value=ast.Constant()):
                pass
            case ast.Expr():
                value = self.evaluate(node.value)
                if not isinstance(node.value, ast.Call) or not isinstance(value, Scalar | None):
                    raise CompileError("this has no effect", "assign it, call it, or remove it")
            case ast.Assign():
                value = self.evaluate(node.value)
                if isinstance(value, tuple | list) or len(node.targets) > 1:
                    value = map_scalars(value, self._copy)
                for target in node.targets:
                    self._assign(target, value)
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                declared = type_named(self.evaluate(node.annotation))
                self._assign_name(name, self.evaluate(value), declared)
            case ast.AugAssign():
                self._update(node)
            case ast.If():
                self._if(node)
            case ast.While(orelse=[]):
                self._while(node)
            case ast.For(orelse=[]):
                self._for(node)
            case ast.While() | ast.For():
                raise CompileError("PE code cannot use else after a loop", "use a flag")
            case ast.Break():
                self._loops[-1].breaks.append(self._assigned_variables())
                self._jump(self._loops[-1].done)
            case ast.Continue():
                self._loops[-1].continues = True
                self._jump(self._loops[-1].again)
            case ast.Assert():
                self._reachable = emit_assert(self, node)
            case ast.Return():
                self._return(node.value and self.evaluate(node.value))
            case _:
                raise unsupported(node)

    def _jump(self, label: Label) -> None:
        self.builder.emit(ir.Jump(label))
        self._reachable = False

    def _if(self, node: ast.If) -> None:
        otherwise, done = Label(), Label()
        if (known := self.branch(node.test, otherwise, False)) is not None:
            self._block(node.body if known else node.orelse)
            return
        outcomes, constants = [], self.constants
        for body in (node.body, node.orelse):
            self._reachable, self.constants = True, dict(constants)
            with self._sometimes():
                self._block(body)
                if self._reachable:
                    outcomes.append(self._assigned_variables())
            if body is node.body:
                if self._reachable and node.orelse:
                    self._jump(done)
                self.builder.emit(otherwise)
        self.builder.emit(done)
        self.constants = constants
        self._forget_constants(node)
        self._join(outcomes)

    def _join(self, outcomes: list[set[str]]) -> None:
        """Paths meet. Each outcome holds the variables that have a value on one of them."""
        self._reachable = bool(outcomes)
        if not outcomes:
            return
        for name in set.intersection(*outcomes):
            if not (name in self.assigned and self._is_variable(name)):
                self._bind(name, self._variables[name])

    def _loop_body(
        self, loop: _Loop, node: ast.For | ast.While, bind: Callable[[], None] = lambda: None
    ) -> bool:
        """Returns whether another pass can follow."""
        self._loops.append(loop)
        self._forget_constants(node)
        with self._sometimes():
            bind()
            self._block(node.body)
        self._forget_constants(node)
        self._loops.pop()
        self.builder.emit(loop.again)
        return self._reachable or loop.continues

    def _end_loop(self, loop: _Loop, can_finish: bool) -> None:
        self.builder.emit(loop.done)
        self._join([set()] if can_finish else loop.breaks)

    def _while(self, node: ast.While) -> None:
        loop, top = _Loop(), Label()
        self._forget_constants(node)
        if (known := self.branch(node.test, loop.done, False)) is False:
            return
        self.builder.emit(top)
        if self._loop_body(loop, node) and self.branch(node.test, top, True):
            self.builder.emit(ir.Jump(top))
        self._end_loop(loop, can_finish=not known)

    def _for(self, node: ast.For) -> None:
        items = self.evaluate(node.iter)
        if isinstance(items, range | Range):
            self._count(node, items, lambda index: index, Charge.LOOP)
        elif is_matrix(items):
            matrix = map_scalars(as_operand(items), self._copy)
            self._count(node, Range(0, matrix.axes[0][0], 1), partial(self.shapes.row, matrix), Charge.LOOP)
        elif is_vector(items):
            self._map(node, map_scalars(as_slice(items, "what a loop goes through"), self._copy))
        elif is_constant(items) and isinstance(items, Iterable):
            self._unroll(node, items)
        else:
            raise CompileError(
                f"a loop cannot go through {describe(items)}", "use range(), an array or a constant list"
            )

    def _count(
        self, node: ast.For, steps: range | Range, item: Callable[[Scalar], Any], charge: Charge
    ) -> None:
        """A counted loop. `charge` is the whole cost of going round."""
        bounds = steps.start, steps.stop, as_constant(steps.step)
        start, stop, step = (whole(bound, "a bound of range") for bound in bounds)
        self.scalars.require(ast.NotEq, step, 0, ["range's step is 0"], "give another, or use a while loop")
        loop, top = _Loop(), Label(is_counted=True)
        stop = self._copy(stop) if isinstance(stop, Scalar) else stop
        index = self.scalars.move(temporary(I32), start, is_exact=True)
        if isinstance(step, Scalar):
            step = self._copy(step)
            left, size = self._distance(index, stop, step, loop.done)
        elif isinstance(start, Scalar) or isinstance(stop, Scalar) or not range(start, stop, step):
            self.scalars.branch(ast.Lt if step > 0 else ast.Gt, index, stop, loop.done, False)
        self.builder.emit(top)
        if charge is Charge.MAP:
            self.builder.emit(ir.Delay("core.alu_cycles"))  # fetching the elements

        def bind() -> None:
            row = item(index) if charge is Charge.LOOP else None  # finding an element is the map's own work
            with self.builder.free():
                self._assign(node.target, row or item(index))

        # A loop's own variable shares no type with earlier or later ones of the same name.
        others = self._variables
        self._variables = {name: others[name] for name in self._assigned_variables()}
        goes_round = self._loop_body(loop, node, bind)
        self._variables = others
        if goes_round:
            emit = self.builder.emit
            advance = ir.Arithmetic(index, Op.ADD, index, step, is_exact=True, charge=Charge.FREE)
            if isinstance(step, Scalar):
                emit(ir.Branch(~Order.GREATER, as_counter(left), as_counter(size), loop.done, charge=charge))
                emit(ir.Arithmetic(left, Op.SUBTRACT, left, size, charge=Charge.FREE))
                emit(advance)
                emit(ir.Jump(top, charge=Charge.FREE))
            elif _may_step_out_of_i32(stop, step):  # so it tests before it steps
                high, low = (stop, index) if step > 0 else (index, stop)
                gap = temporary(U32)
                emit(ir.Arithmetic(gap, Op.SUBTRACT, high, low, is_exact=True, charge=Charge.FREE))
                emit(ir.Branch(~Order.GREATER, gap, abs(step), loop.done, charge=charge))
                emit(advance)
                emit(ir.Jump(top, charge=Charge.FREE))
            else:
                emit(advance)
                orders = Order.LESS if step > 0 else Order.GREATER
                emit(ir.Branch(orders, as_counter(index), as_counter(stop), top, charge=charge))
        self._end_loop(loop, can_finish=True)

    def _distance(self, start: Scalar, stop: Whole, step: Scalar, done: Label) -> tuple[Scalar, Scalar]:
        """How far a loop has to go, and by how much in each round, whichever way its step leads."""
        left, size, downwards, ready = temporary(U32), temporary(U32), Label(), Label()
        self.scalars.branch(ast.Lt, as_counter(step), 0, downwards, True)
        for high, low, ahead, back in (stop, start, step, 0), (start, stop, 0, step):
            self.builder.emit(ir.Branch(~Order.GREATER, as_counter(high), as_counter(low), done))
            self.builder.emit(ir.Arithmetic(left, Op.SUBTRACT, high, low, is_exact=True))
            self.builder.emit(ir.Arithmetic(size, Op.SUBTRACT, ahead, back))
            if ahead is step:
                self.builder.emit(ir.Jump(ready))
                self.builder.emit(downwards)
        self.builder.emit(ready)
        return left, size

    def _map(self, node: ast.For, items: Slice) -> None:
        """The hardware map, which fetches each element and goes round at almost no cost."""
        steps = Range(0, items.length, 1)
        self.vectors.pay_for_operands([items], items.length)
        self._count(node, steps, lambda i: self.slices.load(self.slices.at(items, i)), Charge.MAP)

    def _unroll(self, node: ast.For, items: Iterable[Any]) -> None:
        done, breaks = Label(), list[set[str]]()
        items = fold(lambda: tuple(islice(items, MAX_INSTRUCTIONS + 1)))
        if len(items) > MAX_INSTRUCTIONS:
            raise CompileError("this loop is too long to unroll", "loop with range()")
        for item in map_scalars(items, self._copy):
            loop = _Loop(done=done, breaks=breaks)
            self._reachable = self._loop_body(loop, node, partial(self._name_items, node.target, item))
            if not self._reachable:
                break
        self._end_loop(_Loop(done=done, breaks=breaks), can_finish=self._reachable)

    def _name_items(self, target: ast.expr, item: Any) -> None:
        """The items of an unrolled loop stay constants."""
        if isinstance(target, ast.Name):
            self._bind(target.id, self.read(item))
        elif (
            isinstance(target, ast.Tuple) and isinstance(item, tuple | list) and len(item) == len(target.elts)
        ):
            for part, content in zip(target.elts, item, strict=True):
                self._name_items(part, content)
        else:
            raise CompileError(
                f"{describe(item)} does not unpack into {ast.unparse(target)}", "match the two"
            )

    def _return(self, value: Any) -> None:
        if self._task and self._task.kind is Kind.STATE and value is not None:
            self.unit.intrinsics[StateMachine.goto](self, self._task.owner, value)
        elif self._task and value is not None:
            is_state = isinstance(value, Task) and value.kind is Kind.STATE
            fix = f"call self.goto(self.{value.name})" if is_state else "store the result in a variable"
            raise CompileError(f"{describe(self._task)} cannot return a value", fix)
        elif value is not None:
            self._return_value(value)
        elif self.builder.procedure.result:
            raise CompileError(
                "this returns nothing, and another path returns a value", "return one on every path"
            )
        else:
            self._returns_nothing = True
        self.builder.emit(ir.Return())
        self._reachable = False

    def _return_value(self, value: Any) -> None:
        if self._returns_nothing:
            raise CompileError(
                "this returns a value, and another path returns nothing", "return one on every path"
            )
        if isinstance(value, tuple | list) or is_vector(value):
            rule = f"a function returns one scalar, not {describe(value)}"
            raise CompileError(rule, "store results in variables, or in an array that the caller passes")
        declared = find_type(annotation(self.function, "return"))
        inferred = CONTINUATION if isinstance(value, Task) else type_of(value)
        result = self.builder.procedure.result or local(declared or inferred)
        self._results.append(value)
        if not declared:
            self.scalars.forget_choice(value)  # the program has not named the type
        if not declared and CONTINUATION not in (inferred, result.type):
            result = Scalar(result.register, widened(result.type, self._results))
        self.builder.procedure.result = result
        self.scalars.assign(result, self.as_type(value, result.type), is_exact=not declared)


def _may_step_out_of_i32(stop: Whole, step: int) -> bool:
    """Whether the step after a loop's last round could overflow its index."""
    if isinstance(stop, Scalar):
        limits = np.iinfo(stop.type.dtype)
        stop = limits.max if step > 0 else limits.min
    last = stop - 1 if step > 0 else stop + 1
    return not I32.holds(last + step)
