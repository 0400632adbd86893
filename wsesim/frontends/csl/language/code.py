"""Writing one procedure's intermediate code, and what all the procedures of a kernel share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.budget import Budget
from wsesim.backend.builder import Builder, temporary
from wsesim.backend.ir import Charge, Label, Scalar, Whole, Word
from wsesim.backend.types import ScalarType
from wsesim.frontends.csl.language.data import Data
from wsesim.frontends.csl.language.values import Value, Varying
from wsesim.image.debug import Message
from wsesim.image.isa import Op, Order

T = TypeVar("T")


@dataclass(eq=False)
class Later(ir.Operation):
    """Stands for operations that depend on what has yet to be compiled."""

    fill: Callable[[Code], object] | None = None
    operations: list[ir.Operation] = field(default_factory=list)


class Unit(Data):
    """One kernel's data and procedures."""

    def __init__(self) -> None:
        super().__init__()
        self.budget = Budget()
        self.procedures: list[ir.Procedure] = []
        self.have_memory: set[ir.Procedure] = set()  # those with locals in memory
        self.compiled: dict[Hashable, Any] = {}  # functions, by their comptime arguments
        self.deferred: list[Later] = []


class Code(Builder):
    def __init__(self, unit: Unit, procedure: ir.Procedure) -> None:
        super().__init__(procedure, unit.budget)
        self.unit = unit
        self.loaded: dict[Any, Any] = {}  # what the descriptor registers are sure to hold here

    def word(self, value: Value) -> Whole:
        word = self.word_or_address(value)
        return self.retyped(word, machine_types.U16) if isinstance(word, ir.Address) else word

    def word_or_address(self, value: Value) -> Word:
        if isinstance(value, Varying) and (element := self.unit.per_pe_number(value)):
            result = Scalar(ir.Register(ir.Lifetime.TEMPORARY, is_constant=True), element.type)
            return self.emit(ir.Load(result, element, charge=Charge.FREE)).result
        return value.data if isinstance(value.data, Scalar) else self.unit.number(value)

    def operate(self, op: Op, type: ScalarType, a: Word, b: Word, is_free: bool = False) -> Scalar:
        if ir.is_constant(a) and op in (Op.ADD, Op.MULTIPLY, Op.AND, Op.OR, Op.XOR):
            a, b = b, a  # only the second can be a constant
        charge = Charge.FREE if is_free else Charge.USUAL
        return self.emit(ir.Arithmetic(temporary(type), op, a, b, charge=charge)).result

    def aside(self, op: Op, a: Word, b: Word) -> Scalar:
        """Arithmetic that the chip does as a part of another instruction, such as on an address."""
        return self.operate(op, machine_types.I32, a, b, is_free=True)

    def retyped(self, value: Word, type: ScalarType) -> Scalar:
        """The same low bits."""
        if not isinstance(value, Scalar):
            return self.emit(ir.Move(temporary(type), value, charge=Charge.FREE)).result
        if value.type == type:
            return value
        return self.emit(ir.Reinterpret(temporary(type), value, charge=Charge.FREE)).result

    def place(self, label: Label) -> None:
        self.loaded = {}
        self.emit(label)

    def call(self, call: ir.Call) -> None:
        self.loaded = {}
        self.emit(call)

    @contextmanager
    def only_if(self, a: Whole, orders: Order, b: Whole) -> Iterator[None]:
        """What is emitted in here runs only if `a` is so to `b`. The test is free. It may load no DSR."""
        self.emit(ir.Branch(~orders, a, b, skip := Label(), charge=Charge.FREE))
        yield
        self.emit(skip)

    def fail(self, rule: str, fix: str, *values: Scalar) -> None:
        """End the run with a fault. The values follow the rule."""
        message = Message((rule, *((value.type.code, "") for value in values)), (fix,))
        self.emit(ir.Report(message, list(values), fails=True, charge=Charge.FREE))

    def require(self, condition: Value, rule: str, fix: str) -> None:
        with self.only_if(self.word(condition), Order.EQUAL, 0):
            self.fail(rule, fix)

    def choose(
        self,
        key: Whole,
        cases: Mapping[int, T],
        emit: Callable[[T], object],
        otherwise: Callable[[], object] | None,
    ) -> None:
        """Emit each case, to run if `key` has its number. The chip needs no such choice, so it is free."""
        if isinstance(key, int):
            if key in cases:
                emit(cases[key])
            elif otherwise:
                otherwise()
            return
        end = Label()
        for place, (number, case) in enumerate(cases.items(), 1):
            following, has_more = Label(), otherwise or place < len(cases)
            if has_more:
                self.emit(ir.Branch(~Order.EQUAL, key, number, following, charge=Charge.FREE))
            first = len(self.procedure.body)
            emit(case)
            for operation in self.procedure.body[first:]:
                operation.takes_room &= place == 1  # a real PE has one copy of the code
            if has_more:
                self.emit(ir.Jump(end, charge=Charge.FREE))
            self.place(following)
        if otherwise:
            otherwise()
        self.place(end)

    @contextmanager
    def repeating(self, count: Whole, charge: Charge = Charge.LOOP) -> Iterator[Scalar]:
        """A loop, with the number of its round."""
        round, top, end = self.retyped(0, machine_types.I32), Label(is_counted=True), Label()
        self.emit(ir.Branch(~Order.LESS, round, count, end, charge=Charge.FREE))
        self.place(top)
        yield round
        self.emit(ir.Arithmetic(round, Op.ADD, round, 1, is_exact=True, charge=Charge.FREE))
        self.emit(ir.Branch(Order.LESS, round, count, top, charge=charge))
        self.place(end)

    def later(self, fill: Callable[[Code], object]) -> None:
        """`fill` runs once the whole kernel is known. It may run twice, so it must only emit."""
        self.unit.deferred.append(self.emit(Later(fill)))


def code_for(later: Later, unit: Unit) -> Code:
    """For emitting, afresh, what `later` stands for."""
    unit.budget.operations -= len(later.operations)
    later.operations = []
    return Code(unit, ir.Procedure("", later.source, body=later.operations))


def flattened(operations: list[ir.Operation], is_free: bool = False) -> Iterator[ir.Operation]:
    for operation in operations:
        if isinstance(operation, Later):
            yield from flattened(operation.operations, is_free or operation.charge is Charge.FREE)
        else:
            operation.charge = Charge.FREE if is_free else operation.charge
            yield operation
