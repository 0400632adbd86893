"""Loops: unrolled at compile time, or emitted for the run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Label
from wsesim.errors import CompileError
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.evaluator.batches import run_rounds
from wsesim.frontends.csl.evaluator.statements import Exit, Leaving, Statements
from wsesim.frontends.csl.language import memory, operators, types, varying
from wsesim.frontends.csl.language.coercion import mismatch
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.types import Array, Type
from wsesim.frontends.csl.language.values import (
    NOTHING,
    UNREACHED,
    Place,
    Value,
    Variable,
    constant_variable,
    place_of,
)
from wsesim.frontends.csl.syntax.tree import Node
from wsesim.image.isa import Op, Order

STEPS_A_ROUND = 6  # of a loop, or for a call

Round = Callable[[Value, Value], bool]  # takes an element and its index, and tells if the loop can go on


class Loops(Statements):
    def _round(self, label: str, end: Exit, body: Node) -> bool:
        """Returns whether control can come to its end."""
        self.build.count(STEPS_A_ROUND)
        again = Exit(types.VOID)
        exits = {
            ("break", ""): end,
            ("break", label): end,
            ("continue", ""): again,
            ("continue", label): again,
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
                self.bind(constant_variable(name, value, node.source))
            return self._round(label, end, body)

        try:
            if is_unrolled:
                return self._over_known(end, *self._elements(self.read(place)), run)
            with self._at_run_time():
                if not is_range:
                    self._over_array(place, run)
                elif place.type.parts["start"].scalar:
                    self._over_range(node, self.read(place), run, has_index=len(names) > 1)
                else:
                    self._over_wide_range(self.read(place), run)
            return self.joined(end, NOTHING)
        finally:
            self.names = outer

    def _over_known(self, end: Exit, count: int, element: Callable[[Value], Value], run: Round) -> Value:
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
            type = items.type.parts["start"]

            def number(index: Value) -> Value:
                reach = varying.arithmetic("*", index, Value(types.INT, step))
                return varying.arithmetic("+", reach, Value(types.INT, start)).retyped(type)

            return -((start - stop) // step), number
        if isinstance(items.type, Array) and items.lies_in_memory:
            return items.type.length, lambda index: self.read(self.element(items.data, index.data))
        parts = items.data if isinstance(items.type, Array) else self.fields(items).values()
        kept = [part if part.is_known else memory.copied(self.code, part) for part in parts]
        return len(kept), lambda index: kept[index.data]

    def _over_array(self, array: Place, run: Round) -> None:
        assert isinstance(array.type, Array)
        code, length = self.code, array.type.length
        if memory.is_held(array) and not memory.held(array).is_known:  # its elements may be variables
            array = memory.in_memory(code, memory.held(array))
        with code.repeating(length) as number:
            element = self.read(self.element(array, number))
            run(element, Value(types.U16, code.retyped(number, machine_types.U16)))

    def _over_range(self, node: Node, range: Value, run: Round, has_index: bool) -> None:
        """The counter has 32 bits, so that a last step cannot wrap a narrower type around."""
        code, type = self.code, range.type.parts["start"]
        assert type.scalar
        start, stop, step = (code.word(memory.copied(code, each)) for each in range.data.values())
        counter = temporary(type.scalar if type.size == 4 else machine_types.I32)
        code.emit(ir.Move(counter, start))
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

    def _over_wide_range(self, range: Value, run: Round) -> None:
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
