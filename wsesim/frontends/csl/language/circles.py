"""Recursion. A procedure has one frame, so a call that may come back to it first saves that on a stack."""

from __future__ import annotations

from collections.abc import Iterator

import networkx as nx

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.ir import Label, Lifetime, Procedure, Register, Scalar
from wsesim.frontends.csl.language import types
from wsesim.frontends.csl.language.code import Code, Unit
from wsesim.frontends.csl.language.values import Variable, own_variable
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

    def keep_frame(self, procedure: Procedure, circle: set[Procedure]) -> None:
        body, procedure.body = procedure.body, []
        code = Code(self._unit, procedure)
        for place, operation in enumerate(body):
            code.source = operation.source
            if not (isinstance(operation, ir.Call) and operation.callee in circle):
                procedure.body.append(operation)
            elif operation.result is None and _returns_from(body, place + 1):
                operation.is_last = True
                procedure.body.append(operation)
            else:
                self._call(code, operation, _alive(procedure, body, place))

    def _call(self, code: Code, call: ir.Call, alive: list[Scalar]) -> None:
        """What a call costs covers the saving."""
        type = types.Array((STACK_WORDS,), types.U32)
        self._words = self._words or own_variable("wsesim.stack", type, code.source)
        storage, depth, has_room = self._unit.stored(self._words), self._depth, Label()

        def word(back: int, scalar: Scalar) -> ir.Element:
            return ir.Element(scalar.type, storage, code.aside(Op.SUBTRACT, depth, back))

        with code.free():
            code.emit(ir.Arithmetic(depth, Op.ADD, depth, len(alive)))
            code.emit(ir.Branch(~Order.GREATER, depth, STACK_WORDS, has_room))
            code.fail(f"the recursion needs over {4 * STACK_WORDS:,} bytes of stack", "write it as a loop")
            code.place(has_room)
            for back, scalar in enumerate(alive, 1):
                code.emit(ir.Store(word(back, scalar), scalar))
        code.procedure.body.append(call)
        with code.free():
            for back, scalar in enumerate(alive, 1):
                code.emit(ir.Load(scalar, word(back, scalar)))
            code.emit(ir.Arithmetic(depth, Op.SUBTRACT, depth, len(alive)))


def _returns_from(body: list[ir.Operation], place: int) -> bool:
    """Whether nothing is left to do from there on."""
    while isinstance(operation := body[place], Label | ir.Jump):
        following = body.index(operation.label) if isinstance(operation, ir.Jump) else place + 1
        if not place < following < len(body):
            return False
        place = following
    return isinstance(operation, ir.Return)


def _alive(procedure: Procedure, body: list[ir.Operation], place: int) -> list[Scalar]:
    """The return address, and the registers that may be read after a call. Each is as wide as a word."""
    places = {operation: at for at, operation in enumerate(body) if isinstance(operation, Label)}
    tops = [places[each.label] for each in body[place:] if isinstance(each, ir.Branch | ir.Jump)]
    later = {scalar.register for each in body[min([place + 1, *tops]) :] for scalar in _scalars(each)}
    earlier = [*procedure.parameters, *filter(None, (getattr(each, "result", None) for each in body[:place]))]
    signed = {each.register: each.type.dtype.kind == "i" for each in earlier if each.register in later}
    return [
        Scalar(register, machine_types.I32 if is_signed else machine_types.U32)
        for register, is_signed in ({procedure.link: False} | signed).items()
        if register.lifetime is not Lifetime.KERNEL
    ]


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
    code, is_idle = Code(unit, procedure), Label()
    is_running = Scalar(Register(Lifetime.KERNEL), machine_types.U16)
    with code.free():
        code.emit(ir.Branch(Order.EQUAL, is_running, 0, is_idle))
        rule = f"{procedure.name} calls itself, and has a local array or takes a local's address"
        code.fail(rule, "make that variable global, or write a loop")
        code.place(is_idle)
        code.emit(ir.Move(is_running, 1))
    for operation in body:
        if isinstance(operation, ir.Return):
            code.emit(ir.Move(is_running, 0, charge=ir.Charge.FREE))
        procedure.body.append(operation)
