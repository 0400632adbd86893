"""Blocks, declarations, assignments, choices, and leaving them with break, continue or return."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce

from wsesim.backend import ir
from wsesim.backend.ir import Label
from wsesim.errors import Source
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.evaluator.expressions import Expressions
from wsesim.frontends.csl.evaluator.places import ELEMENTS_A_STEP
from wsesim.frontends.csl.language import memory, operators, types, varying
from wsesim.frontends.csl.language.code import Later, code_for
from wsesim.frontends.csl.language.coercion import common_type, mismatch
from wsesim.frontends.csl.language.types import Enum, Integer, Pointer, Type
from wsesim.frontends.csl.language.values import NOTHING, UNREACHED, Value, Variable, identity, place_of, zero
from wsesim.frontends.csl.syntax.tree import Declaration, Definition, Node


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

    def _assembly(self, node: Node, hint: Type | None) -> Value:
        raise unsupported("inline assembly")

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
            # Programs return an operation on DSDs from a void function, though it gives a bool.
            is_operation = given and given.kind == "builtin" and value.type is types.BOOL
            is_dropped = is_operation and exit.type is types.VOID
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
        are_known = all(value.is_known for value in values)
        if len(values) == 1 or (are_known and len(set(map(identity, values))) == 1):
            return values[0]
        type = reduce(lambda a, b: a if common_type(a, b) is a.type else b, values).type
        if type.is_comptime_only or (isinstance(type, Pointer) and isinstance(exit.type, Pointer)):
            type = exit.type or type
        result = memory.holder(code, type, "result")
        for value, later in exit.arrivals:
            with self.emitting(code_for(later, code.unit)):
                memory.put(self.code, result, self.coerce(value, type))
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
                is_last = otherwise is None and body is arms[-1][1]
                has_value = hint is not types.VOID and value.type is not types.VOID
                if has_value or not is_last:  # else control just goes on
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
            for body, numbers in bodies.items():
                if any(varying.is_between(subject, number, number + 1) for number in numbers):
                    return self.follow(body, hint)
            return self.follow(last, hint)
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
        is_whole_enum = isinstance(type, Enum) and len(seen) >= len(type.members) > 0
        if not (is_whole_enum or (isinstance(type, Integer) and len(seen) == 1 << type.bits)):
            raise CslError(f"this switch does not cover every {type}", "add an else branch")
        last, _ = bodies.popitem()
        return bodies, last


def first_value(declaration: Declaration, type: Type | None) -> Value:
    """Of a variable that is given none."""
    if declaration.word == "const" or type is None:
        raise CslError(f"{declaration.name} has no value", "give it one with =", declaration.source)
    return zero(type)
