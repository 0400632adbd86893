"""Declarations, assignments and control flow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import reduce

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Label
from wsesim.errors import CompileError, Source
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.evaluator.expressions import ELEMENTS_A_STEP, Expressions
from wsesim.frontends.csl.evaluator.rounds import run_rounds
from wsesim.frontends.csl.language import memory, operators, types, varying
from wsesim.frontends.csl.language.code import Later, code_for
from wsesim.frontends.csl.language.coercion import common_type, mismatch
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.types import Array, Enum, Integer, Pointer, Type
from wsesim.frontends.csl.language.values import (
    NOTHING,
    UNREACHED,
    Place,
    Value,
    Variable,
    identity,
    place_of,
    zero,
)
from wsesim.frontends.csl.syntax.tree import Declaration, Definition, Node
from wsesim.image.isa import Op, Order

STEPS_A_ROUND = 6  # of a loop, or for a call

Round = Callable[[Value, Value], bool]  # takes an element and its index, and tells if the loop can go on


@dataclass(eq=False)
class Exit:
    """A place at which ways of control meet, each with a value."""

    type: Type | None  # that the value is wanted as. If it is void, values are dropped
    label: Label = field(default_factory=Label)
    arrivals: list[tuple[Value, Later]] = field(default_factory=list)


class Leaving(Exception):
    """How control goes to an exit at compile time."""

    def __init__(self, exit: Exit, value: Value) -> None:
        self.exit, self.value = exit, value


class Statements(Expressions):
    definition: Definition | None
    exits: dict[tuple[str, str], Exit]  # by "break", "continue" or "return", and a label

    def at(self, source: Source) -> None:
        """What a library does in line with its caller's code counts as that line's."""
        self.source = source
        if self._code and not (source.is_in_library and not self._code.source.is_in_library):
            self._code.source = source

    def follow(self, node: Node, hint: Type | None) -> Value:
        """Evaluate what control need not come back from."""
        return self.evaluate(node, hint, may_leave=True)

    def _block(self, node: Node, hint: Type | None, label: str, statements: list[Node]) -> Value:
        if not label:
            return self._sequence(statements)
        with self._exits({("break", label): (exit := Exit(hint))}):
            return self.joined(exit, self._until(exit, lambda: self._sequence(statements)))

    def _sequence(self, statements: list[Node]) -> Value:
        outer, self.names = self.names, dict(self.names)
        try:
            for statement in statements:
                self.at(statement.source)
                if self.follow(statement, types.VOID).type is types.NEVER:
                    return UNREACHED
        finally:
            self.names = outer
        return NOTHING

    def _comptime(self, node: Node, hint: Type | None, inner: Node) -> Value:
        try:
            return self.known(inner, may_leave=True)
        except Leaving as leaving:
            return self.leave(leaving.exit, leaving.value)

    # Variables

    def _declare(self, node: Node, hint: Type | None, declaration: Declaration) -> Value:
        type = self.type_of(declaration.type) if declaration.type else None
        if declaration.value is None:
            value = first_value(declaration, type)
        elif declaration.is_comptime:
            value = self.known(declaration.value, type)
        else:
            value = self.follow(declaration.value, type)
            value = self.converted(declaration.value, value, type) if type else value
        if value.type is types.NEVER:
            return value
        variable = Variable(
            declaration.name, value.type, declaration.source, value, declaration.word == "const"
        )
        variable.align = self.alignment(declaration)
        if declaration.value is None:
            self.build.count(value.type.weight // ELEMENTS_A_STEP)
        if not variable.is_const and (self.is_comptime or declaration.is_comptime):
            variable.type, variable.branching = type or value.type, self.branching
            self.names[declaration.name] = variable
        else:
            self.bind(variable, is_set=declaration.value is not None)
        return NOTHING

    def alignment(self, declaration: Declaration) -> int:
        align = self.known(declaration.align, types.U16).data if declaration.align else 1
        if align.bit_count() != 1:
            raise CslError(f"the alignment {align} is no power of two", "use 2, 4, 8 and so on")
        return align

    def bind(self, variable: Variable, is_set: bool = True) -> None:
        """A local variable lives in registers, unless it holds an array or its address is taken."""
        value, name, type = variable.value, variable.name, variable.type
        assert value
        self.names[name] = variable
        if variable.is_const and (value.is_known or self.is_comptime):
            return
        code, definition = self.code, self.definition
        is_addressed = definition and (
            name in definition.addressed
            or (name in definition.addressed_within and not isinstance(type, Pointer))
        )
        if variable.is_const and type.is_comptime_only:
            variable.value = memory.copied(code, value)
        elif (type.is_bulky or is_addressed) and not type.is_comptime_only:
            variable.name, variable.in_memory = f"{definition.name if definition else ''}.{name}", True
            variable.value, variable.reach = None if is_set else value, ir.Reach.STACK
            code.unit.have_memory.add(code.procedure)
            if is_set:
                memory.store(code, place_of(variable), value)
        elif variable.is_const:
            variable.value = memory.copied(code, value)
        else:
            variable.value = memory.registers_for(type)
            memory.move(code, variable.value, value)

    def _assign(self, node: Node, hint: Type | None, sign: str, target: Node, source: Node) -> Value:
        if target.kind == "name" and target.parts[0] == "_":
            self.evaluate(source)
            return NOTHING
        place = self.place(target, "write")
        value = self.follow(source, place.type if sign not in ("<<", ">>") else types.U16)
        if value.type is types.NEVER:
            return value
        if sign:
            value = operators.binary(self, sign, self.read(place), value)
        self.write(place, self.converted(source, value, place.type))
        return NOTHING

    # Exits

    @contextmanager
    def _exits(self, exits: dict[tuple[str, str], Exit]) -> Iterator[None]:
        for word, label in exits:
            if label and (word, label) in self.exits:
                raise CslError(f"the label {label} is already in use here", "rename one")
        outer, self.exits = self.exits, self.exits | exits
        try:
            yield
        finally:
            self.exits = outer

    @contextmanager
    def _at_run_time(self) -> Iterator[None]:
        self.branching += 1
        yield
        self.branching -= 1

    def _leave(self, node: Node, hint: Type | None, word: str, label: str, given: Node | None) -> Value:
        if (exit := self.exits.get((word, label))) is None:
            around = "function" if word == "return" else f"block or loop called {label}" if label else "loop"
            raise CslError(f"no {around} encloses this {word}", "remove it")
        value = self.follow(given, exit.type) if given else NOTHING
        if word == "return" and exit.type:
            is_dropped = (
                exit.type is types.VOID and value.type is types.BOOL and given and given.kind == "builtin"
            )
            value = NOTHING if is_dropped else self.converted(given or node, value, exit.type)
        return self.leave(exit, value)

    def leave(self, exit: Exit, value: Value) -> Value:
        if value.type is types.NEVER:
            return value
        if self.is_comptime:
            raise Leaving(exit, value)
        exit.arrivals.append((NOTHING if exit.type is types.VOID else value, self.code.emit(Later())))
        self.code.emit(ir.Jump(exit.label))
        return UNREACHED

    def _until(self, exit: Exit, evaluate: Callable[[], Value]) -> Value:
        try:
            return evaluate()
        except Leaving as leaving:
            if leaving.exit is not exit:
                raise
            return leaving.value

    def joined(self, exit: Exit, last: Value) -> Value:
        """The value at an exit, which the code at hand comes to with `last`."""
        if not exit.arrivals:
            return last
        code = self.code
        self.leave(exit, last)
        if isinstance(code.last, ir.Jump) and code.last.label is exit.label:
            code.retract()
            if len(exit.arrivals) == 1:
                return exit.arrivals[0][0]
        code.place(exit.label)
        values = [value for value, _ in exit.arrivals]
        if len(values) == 1 or (
            all(value.is_known for value in values) and len(set(map(identity, values))) == 1
        ):
            return values[0]
        type = reduce(lambda a, b: a if common_type(a, b) is a.type else b, values).type
        if type.is_comptime_only or (isinstance(type, Pointer) and isinstance(exit.type, Pointer)):
            type = exit.type or type
        result = memory.holder(code, type, "result")
        for value, later in exit.arrivals:
            self._code = code_for(later, code.unit)
            memory.put(self._code, result, self.coerce(value, type))
        self._code = code
        return result

    # Choices

    def _if(
        self, node: Node, hint: Type | None, arms: list[tuple[Node, Node]], otherwise: Node | None
    ) -> Value:
        exit, branching = Exit(hint), self.branching
        for condition, body in arms:
            self.at(condition.source)
            outcome = self.branch(condition, skip := Label(), False)
            if outcome:
                otherwise = body
                break
            if outcome is None:
                self.branching += 1
                value = self.follow(body, hint)
                is_last = otherwise is None and body is arms[-1][1] and value.type is not types.NEVER
                if not is_last or (hint is not types.VOID and value.type is not types.VOID):
                    self.leave(exit, value)
                self.code.place(skip)
        last = self.follow(otherwise, hint) if otherwise else NOTHING
        self.branching = branching
        return self.joined(exit, last)

    def _switch(
        self, node: Node, hint: Type | None, given: Node, arms: list[tuple[list[Node] | None, Node]]
    ) -> Value:
        subject = self.evaluate(given)
        type = subject.type
        if not (types.is_integer(type) or isinstance(type, Enum)):
            raise mismatch(type, "an integer or an enum to switch on")
        bodies, last = self._cases(type, arms)
        if subject.is_known:
            matching = (
                body for body in bodies for n in bodies[body] if varying.is_between(subject, n, n + 1)
            )
            return self.follow(next(matching, last), hint)
        exit = Exit(hint)
        with self._at_run_time():
            for body, numbers in bodies.items():
                taken, skip = Label(), Label()
                for number in numbers[:-1]:
                    operators.compare(self, "==", subject, Value(type, number), taken, True)
                operators.compare(self, "==", subject, Value(type, numbers[-1]), skip, False)
                self.code.place(taken)
                self.leave(exit, self.follow(body, hint))
                self.code.place(skip)
            return self.joined(exit, self.follow(last, hint))

    def _cases(
        self, type: Type, arms: list[tuple[list[Node] | None, Node]]
    ) -> tuple[dict[Node, list[int]], Node]:
        """The numbers that lead to each arm, and the arm for all others."""
        bodies, seen, others = dict[Node, list[int]](), set[int](), []
        for cases, body in arms:
            if cases is None:
                others.append(body)
            for case in cases or ():
                if (number := self.known(case, type).data) in seen:
                    raise CslError("this case is given twice", "drop one", case.source)
                seen.add(number)
                bodies.setdefault(body, []).append(number)
        if len(others) > 1:
            raise CslError("this switch has two else branches", "drop one")
        if others:
            return bodies, others[0]
        count = len(type.members) if isinstance(type, Enum) else isinstance(type, Integer) and 1 << type.bits
        if not count or len(seen) < count:
            raise CslError(f"this switch does not cover every {type}", "add an else branch")
        last, _ = bodies.popitem()
        return bodies, last

    # Loops

    def _round(self, label: str, end: Exit, body: Node) -> bool:
        """Returns whether control can come to its end."""
        self.build.count(STEPS_A_ROUND)
        again = Exit(types.VOID)
        exits = {
            (word, name): exit for word, exit in (("break", end), ("continue", again)) for name in {"", label}
        }
        with self._exits(exits):
            last = self._until(again, lambda: self.follow(body, types.VOID))
        return self.joined(again, last).type is not types.NEVER

    def _unrolled(self, end: Exit, goes_on: Callable[[], bool], go_round: Callable[[], bool]) -> Value:
        def run() -> Value:
            if self.phase is Phase.LAYOUT and self.is_comptime and self.build.postponed is None:
                run_rounds(self.build, goes_on, go_round, (CompileError, Leaving))
                return NOTHING
            while goes_on():
                if not go_round():
                    return UNREACHED
            return NOTHING

        return self.joined(end, self._until(end, run))

    def _while(
        self,
        node: Node,
        hint: Type | None,
        label: str,
        is_inline: bool,
        condition: Node,
        step: Node | None,
        body: Node,
    ) -> Value:
        end = Exit(types.VOID)

        def go_round() -> bool:
            if (goes_on := self._round(label, end, body)) and step:
                self.evaluate(step, types.VOID)
            return goes_on

        if is_inline or self.is_comptime:
            return self._unrolled(end, lambda: self.known(condition, types.BOOL).data, go_round)
        code, top, is_over = self.code, Label(), Label()
        code.place(top)
        with self._at_run_time():
            outcome = self.branch(condition, is_over, False)
            if outcome is not False and self._round(label, end, body):
                self.at(node.source)
                if step:
                    self.evaluate(step, types.VOID)
                code.emit(ir.Jump(top))
        code.place(is_over)
        return self.joined(end, UNREACHED if outcome else NOTHING)

    def _for(
        self,
        node: Node,
        hint: Type | None,
        label: str,
        is_inline: bool,
        given: Node,
        names: list[str],
        body: Node,
    ) -> Value:
        end, outer = Exit(types.VOID), self.names
        place = self._through(self.place(given))
        is_range = place.type.name == "range"
        is_unrolled = is_inline or self.is_comptime or (is_range and place.type.is_comptime_only)
        if not (isinstance(place.type, Array) or is_range or (place.type.name == "struct" and is_unrolled)):
            raise mismatch(place.type, "an array or a @range to loop over")
        if place.index:  # the body may assign to the variable that it is
            place = replace(place, index=self.code.aside(Op.ADD, place.index, 0))

        def run(element: Value, index: Value) -> bool:
            self.names = dict(outer)
            for name, value in zip(names, (element, index), strict=False):
                self.bind(Variable(name, value.type, node.source, value, is_const=True))
            return self._round(label, end, body)

        try:
            if is_unrolled:
                return self._walk(end, *self._elements(self.read(place)), run)
            with self._at_run_time():
                if not is_range:
                    self._visit(place, run)
                elif place.type.parts["start"].scalar:
                    self._count(node, self.read(place), run, has_index=len(names) > 1)
                else:
                    self._count_wide(self.read(place), run)
            return self.joined(end, NOTHING)
        finally:
            self.names = outer

    def _walk(self, end: Exit, count: int, element: Callable[[Value], Value], run: Round) -> Value:
        """Its index is a comptime var, so that the rounds of a layout's loop can go at once."""
        index = Variable("", types.INT, self.source, Value(types.INT, 0), branching=self.branching)
        place, limit = place_of(index), Value(types.INT, count)

        def go_round() -> bool:
            number = self.read(place)
            self.write(place, varying.arithmetic("+", number, Value(types.INT, 1)))
            return run(element(number), number)

        return self._unrolled(end, lambda: varying.holds("<", self.read(place), limit), go_round)

    def _elements(self, items: Value) -> tuple[int, Callable[[Value], Value]]:
        """How many there are, and how to get one by its index."""
        if items.type.name == "range":
            start, stop, step = (
                self.constant(each, types.INT, "an inline loop's range") for each in items.data.values()
            )
            if step == 0:  # it is a variable that was given no value
                raise CslError("a range has the step 0", "give another")

            def number(index: Value) -> Value:
                reach = varying.arithmetic("*", index, Value(types.INT, step))
                return varying.arithmetic("+", reach, Value(types.INT, start)).retyped(
                    items.type.parts["start"]
                )

            return -((start - stop) // step), number
        if isinstance(items.type, Array) and items.lies_in_memory:
            return items.type.length, lambda index: self.read(self.element(items.data, index.data))
        parts = items.data if isinstance(items.type, Array) else self.fields(items).values()
        kept = [part if part.is_known else memory.copied(self.code, part) for part in parts]
        return len(kept), lambda index: kept[index.data]

    def _visit(self, array: Place, run: Round) -> None:
        assert isinstance(array.type, Array)
        code, length = self.code, array.type.length
        if memory.is_held(array) and not memory.held(array).is_known:  # its elements may be variables
            array = memory.in_memory(code, memory.held(array))
        with code.repeating(length) as number:
            run(
                self.read(self.element(array, number)),
                Value(types.U16, code.retyped(number, machine_types.U16)),
            )

    def _count(self, node: Node, range: Value, run: Round, has_index: bool) -> None:
        """The counter has 32 bits, so that a last step cannot wrap a narrower type around."""
        code, type = self.code, range.type.parts["start"]
        assert type.scalar
        start, stop, step = (code.word(memory.copied(code, each)) for each in range.data.values())
        counter = code.emit(
            ir.Move(temporary(type.scalar if type.size == 4 else machine_types.I32), start)
        ).result
        index = code.retyped(0, machine_types.U16) if has_index else None
        narrow, top, end = ir.Scalar(counter.register, type.scalar), Label(is_counted=True), Label()

        def branch(limit: ir.Whole, label: Label, is_before: bool, charge: Charge) -> None:
            """Go to the label if the counter `is_before` the limit, in the direction of the steps."""

            def emit(is_down: int) -> None:
                orders = Order.GREATER if is_down else Order.LESS
                code.emit(ir.Branch(orders if is_before else ~orders, narrow, limit, label, charge=charge))

            if isinstance(step, int) or not getattr(type, "is_signed", False):
                emit(isinstance(step, int) and step < 0)
            else:
                code.choose(code.aside(Op.SHIFT_RIGHT, step, 31), {0: False, -1: True}, emit, None)

        branch(stop, end, False, Charge.FREE if range.is_known else Charge.USUAL)
        code.place(top)
        if run(Value(type, narrow), Value(types.U16, index or 0)):
            self.at(node.source)
            may_wrap = type.size == 4 and step not in (1, -1)
            old = code.operate(Op.ADD, counter.type, counter, 0, is_free=True) if may_wrap else None
            code.emit(ir.Arithmetic(counter, Op.ADD, counter, step, charge=Charge.FREE))
            if index:
                code.emit(ir.Arithmetic(index, Op.ADD, index, 1, charge=Charge.FREE))
            if old:
                branch(old, end, True, Charge.FREE)
            branch(stop, top, True, Charge.LOOP)
        code.place(end)

    def _count_wide(self, range: Value, run: Round) -> None:
        """Over integers that take two registers."""
        code, top, end = self.code, Label(), Label()
        start, stop, step = (memory.copied(code, each) for each in range.data.values())
        memory.move(code, counter := memory.registers_for(start.type), start)
        index = code.retyped(0, machine_types.U16)

        def end_unless_before(a: Value, b: Value) -> None:
            code.emit(ir.Branch(Order.EQUAL, code.word(self.support("is_before", a, b, step)), 0, end))

        code.place(top)
        end_unless_before(counter, stop)
        if run(counter, Value(types.U16, index)):
            following = operators.binary(self, "+", counter, step)
            end_unless_before(counter, following)  # it has wrapped around
            memory.move(code, counter, following)
            code.emit(ir.Arithmetic(index, Op.ADD, index, 1, charge=Charge.FREE))
            code.emit(ir.Jump(top))
        code.place(end)


def first_value(declaration: Declaration, type: Type | None) -> Value:
    """Of a variable that is given none."""
    if declaration.word == "const" or type is None:
        raise CslError(f"{declaration.name} has no value", "give it one with =", declaration.source)
    return zero(type)
