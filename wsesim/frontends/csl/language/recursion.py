"""Recursion. A procedure has one frame, so a call that may come back to it first saves that on a stack."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate

import networkx as nx

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.ir import Label, Lifetime, Procedure, Register, Scalar
from wsesim.frontends.csl.language import types
from wsesim.frontends.csl.language.code import Code, Unit
from wsesim.frontends.csl.language.values import Variable, hidden_variable
from wsesim.image.isa import Op, Order

STACK_WORDS = 512


def allow_recursion(unit: Unit) -> None:
    calls = nx.DiGraph({procedure: procedure.callees for procedure in unit.procedures})
    stack = _Stack(unit)
    groups = {each: group for group in nx.strongly_connected_components(calls) for each in group}
    for procedure in unit.procedures:
        if len(groups[procedure]) > 1 or calls.has_edge(procedure, procedure):
            procedure.is_recursive = True
            if procedure in unit.have_memory:
                _guard(unit, procedure)
            else:
                stack.keep_frame(procedure, groups[procedure])


class _Stack:
    def __init__(self, unit: Unit) -> None:
        self._unit, self._depth = unit, Scalar(Register(Lifetime.KERNEL), machine_types.I32)
        self._words: Variable | None = None

    def keep_frame(self, procedure: Procedure, group: set[Procedure]) -> None:
        body, procedure.body = procedure.body, []
        code, frame = Code(self._unit, procedure), _Frame(procedure, body)
        for place, operation in enumerate(body):
            code.source = operation.source
            if not (isinstance(operation, ir.Call) and operation.callee in group):
                procedure.body.append(operation)
            elif operation.result is None and frame.returns_from(place + 1):
                operation.is_last = True
                procedure.body.append(operation)
            else:
                self._call(code, operation, frame.alive_at(place))
            if result := getattr(operation, "result", None):
                frame.note(result)

    def _call(self, code: Code, call: ir.Call, alive: list[Scalar]) -> None:
        """What a call costs covers the saving."""
        type = types.Array((STACK_WORDS,), types.U32)
        self._words = self._words or hidden_variable("wsesim.stack", type, code.source)
        storage, depth = self._unit.stored(self._words), self._depth

        def word(back: int, scalar: Scalar) -> ir.Element:
            return ir.Element(scalar.type, storage, code.aside(Op.SUBTRACT, depth, back))

        with code.free():
            code.emit(ir.Arithmetic(depth, Op.ADD, depth, len(alive)))
            with code.only_if(depth, Order.GREATER, STACK_WORDS):
                rule = f"the recursion needs over {4 * STACK_WORDS:,} bytes of stack"
                code.fail(rule, "write it as a loop")
            for back, scalar in enumerate(alive, 1):
                code.emit(ir.Store(word(back, scalar), scalar))
        code.procedure.body.append(call)
        with code.free():
            for back, scalar in enumerate(alive, 1):
                code.emit(ir.Load(scalar, word(back, scalar)))
            code.emit(ir.Arithmetic(depth, Op.SUBTRACT, depth, len(alive)))


class _Frame:
    """The registers of a procedure that have a value, as one walks through its body."""

    def __init__(self, procedure: Procedure, body: list[ir.Operation]) -> None:
        self._body, self._link = body, Scalar(procedure.link, machine_types.U32)
        self._labels = {each: at for at, each in enumerate(body) if isinstance(each, Label)}
        self._last_use = {scalar.register: at for at, each in enumerate(body) for scalar in _scalars(each)}
        targets = [
            self._labels[each.label] if isinstance(each, ir.Branch | ir.Jump) else len(body) for each in body
        ]
        self._first_target = list(accumulate(reversed(targets), min))[::-1]  # of the jumps from each place on
        self._words: dict[Register, Scalar] = {}
        for parameter in procedure.parameters:
            self.note(parameter)

    def note(self, scalar: Scalar) -> None:
        if scalar.register.lifetime is not Lifetime.KERNEL:
            word = machine_types.I32 if scalar.type.dtype.kind == "i" else machine_types.U32
            self._words[scalar.register] = Scalar(scalar.register, word)

    def alive_at(self, place: int) -> list[Scalar]:
        """The return address, and the registers that may be read after a call. Each is as wide as a word."""
        first = min(place + 1, self._first_target[place])  # that control can come to
        self._words = {key: word for key, word in self._words.items() if self._last_use.get(key, -1) >= first}
        return [self._link, *self._words.values()]

    def returns_from(self, place: int) -> bool:
        """Whether nothing is left to do from there on."""
        while isinstance(operation := self._body[place], Label | ir.Jump):
            following = self._labels[operation.label] if isinstance(operation, ir.Jump) else place + 1
            if not place < following < len(self._body):
                return False
            place = following
        return isinstance(operation, ir.Return)


def _scalars(part: object) -> Iterator[Scalar]:
    if isinstance(part, Scalar):
        yield part
    elif isinstance(part, list | tuple):
        for each in part:
            yield from _scalars(each)
    elif isinstance(part, ir.Operation | ir.Element | ir.InMemory | ir.OnQueue | ir.InFifo | ir.Descriptor):
        yield from _scalars(list(vars(part).values()))


def _guard(unit: Unit, procedure: Procedure) -> None:
    """Its locals in memory have one place each, so it is a fault to enter it before it has returned."""
    body, procedure.body = procedure.body, []
    code = Code(unit, procedure)
    is_running = Scalar(Register(Lifetime.KERNEL), machine_types.U16)
    with code.free():
        with code.only_if(is_running, ~Order.EQUAL, 0):
            rule = f"{procedure.name} calls itself, and has a local array or takes a local's address"
            code.fail(rule, "make that variable global, or write a loop")
        code.emit(ir.Move(is_running, 1))
    for operation in body:
        if isinstance(operation, ir.Return):
            code.emit(ir.Move(is_running, 0, charge=ir.Charge.FREE))
        procedure.body.append(operation)
