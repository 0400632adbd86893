"""Inlining small procedures. By GLOW's timers, the vendor's compiler leaves large ones that have one call."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import networkx as nx

from wsesim.backend import ir
from wsesim.backend.ir import Call, Charge, Label, Lifetime, Operation, Procedure, Reach, Register, Scalar
from wsesim.backend.program import Program
from wsesim.machine import Machine

_DRAFTS_AN_OPERATION = 2
_FREE_TO_ONE = 16  # free operations count a little, since the image holds them too
# Of the operations that take several instructions.
_SIZES = {Call: 6, ir.Timestamp: 6, ir.Configure: 4, ir.Describe: 4}
_HAVE_REGISTERS = (ir.Element, ir.InMemory, ir.OnQueue, ir.InFifo, ir.Descriptor)


def inline_calls(program: Program, machine: Machine) -> None:
    """Where copies of small procedures would not fit in the image, they stay calls."""
    plans = [_Plan(kernel.procedures, machine["compiler.inline_operations"]) for kernel in program.kernels]
    if _DRAFTS_AN_OPERATION * sum(plan.length for plan in plans) > program.most_instructions:
        plans = [_Plan(kernel.procedures, 0) for kernel in program.kernels]
    for kernel, plan in zip(program.kernels, plans, strict=True):
        kernel.procedures = [each for each in kernel.procedures if each not in plan.inlined]
        for procedure in kernel.procedures:
            procedure.body = _expanded(procedure.body, plan.inlined)


class _Plan:
    """The procedures to inline, and how many operations the kernel then has."""

    def __init__(self, procedures: list[Procedure], small: int) -> None:
        callees = {each: [c for c in each.callees if isinstance(c, Procedure)] for each in procedures}
        called = {callee for own in callees.values() for callee in own}
        # What only a generated dispatcher calls is one of its arms, as a CSL program would have written it.
        arms = called - {callee for each, own in callees.items() if not each.is_generated for callee in own}
        groups = nx.condensation(nx.DiGraph(callees))
        self.inlined: set[Procedure] = set()
        sizes, lengths = dict[Procedure, float](), dict[Procedure, int]()
        for group in reversed(list(nx.topological_sort(groups))):
            members = groups.nodes[group]["members"]
            for procedure in members:
                within = [callee for callee in callees[procedure] if callee in self.inlined]
                growth = sum(sizes[each] - _SIZES[Call] for each in within)
                sizes[procedure] = sum(map(_size, procedure.body)) + growth
                lengths[procedure] = len(procedure.body) + sum(lengths[each] for each in within)
                is_on_circle = len(members) > 1 or procedure in callees[procedure]
                needs_address = procedure.is_task or procedure.is_indirect or procedure.is_pointed_to
                is_wanted = procedure in arms or sizes[procedure] <= small
                if procedure in called and is_wanted and not (is_on_circle or needs_address):
                    self.inlined.add(procedure)
        self.length = sum(length for each, length in lengths.items() if each not in self.inlined)


def _size(operation: Operation) -> float:
    """Local variables are in registers by the time that the compiler decides."""
    if isinstance(operation, Label) or operation.charge is Charge.FREE:
        return 1 / _FREE_TO_ONE
    if isinstance(operation, ir.Load | ir.Store) and (owner := operation.element.owner):
        return 3 if isinstance(operation.element.index, Scalar) else owner.reach is not Reach.STACK
    if isinstance(operation, ir.Vector):
        return 1 + sum(not getattr(each, "is_loaded", True) for each in operation.operands) * 2
    return _SIZES.get(type(operation), 1)


def _expanded(body: list[Operation], inlined: set[Procedure]) -> list[Operation]:
    done, waiting = list[Operation](), body[::-1]
    while waiting:
        operation = waiting.pop()
        if isinstance(operation, Call) and operation.callee in inlined:
            waiting += _in_place_of(operation)[::-1]
        else:
            done.append(operation)
    return done


def _in_place_of(call: Call) -> list[Operation]:
    callee, end = call.callee, Label()
    assert isinstance(callee, Procedure)
    rename = _renaming()

    def at_call(operation: Operation) -> Operation:
        operation.source, operation.charge = call.source, Charge.FREE
        return operation

    pairs = zip(callee.parameters, call.arguments, strict=True)
    body = [at_call(ir.Move(rename(parameter), argument)) for parameter, argument in pairs]
    body.append(at_call(ir.Enter(callee)))
    for operation in callee.body:
        if not isinstance(operation, ir.Return):
            body.append(rename(operation))
        elif operation is not callee.body[-1]:
            body.append(jump := ir.Jump(end))
            jump.source, jump.takes_room = operation.source, operation.takes_room
    body += [at_call(ir.Leave()), at_call(end)]
    if call.result and callee.result:
        body.append(at_call(ir.Move(call.result, rename(callee.result))))
    return body


def _renaming() -> Callable[[Any], Any]:
    """Each copy has labels and registers of its own, which it needs only while it runs."""
    fresh: dict[Any, Any] = {}

    def rename(part: Any) -> Any:
        kind = type(part)
        if kind is Scalar:
            return Scalar(rename(part.register), part.type)
        if kind is Label or (kind is Register and part.lifetime is not Lifetime.KERNEL):
            if part not in fresh:
                fresh[part] = copy(part) if kind is Label else replace(part, lifetime=Lifetime.TEMPORARY)
            return fresh[part]
        if kind is tuple or kind is list:
            return kind(map(rename, part))
        if kind in _HAVE_REGISTERS or isinstance(part, Operation):
            twin = object.__new__(kind)
            vars(twin).update({name: rename(each) for name, each in vars(part).items()})
            return twin
        return part

    return rename
