"""Translating one kernel: its tasks, and every procedure that they reach."""

from __future__ import annotations

import inspect
from typing import Any

from wsesim.backend import ir, program
from wsesim.backend.budget import Budget
from wsesim.backend.builder import Builder, local
from wsesim.backend.ir import Procedure, Scalar
from wsesim.backend.types import BF16, CONTINUATION, F32, I16, U32, ScalarType
from wsesim.errors import CompileError, Source
from wsesim.frontends.python.dsl.kernel import Kernel, Kind, StateMachine, Task
from wsesim.frontends.python.dsl.storage import Queue
from wsesim.frontends.python.dsl.types import BOOL, find_type
from wsesim.frontends.python.mesh.channels import check_channels
from wsesim.frontends.python.mesh.intrinsics import INTRINSICS
from wsesim.frontends.python.mesh.states import check_reachable, dispatch, find_transitions
from wsesim.frontends.python.mesh.tasks import class_source
from wsesim.frontends.python.mesh.unit import KernelUnit
from wsesim.frontends.python.translate.resources import Findings
from wsesim.frontends.python.translate.scalars import Scalars
from wsesim.frontends.python.translate.statements import Statements
from wsesim.frontends.python.translate.syntax import annotation
from wsesim.image import isa
from wsesim.machine import Machine

MAX_ARGUMENTS = 64


def translate_kernel(
    kernel: Kernel,
    source: Source,
    shape: tuple[int, ...],
    machine: Machine,
    budget: Budget,
    queues: dict[Queue, ir.Queue],
) -> KernelUnit:
    """It is translated again for as long as that finds out more about its declarations."""
    spent, findings = vars(budget).copy(), Findings()
    while True:
        known = Findings(set(findings.swapped), set(findings.restrided))
        unit = _translate_tasks(KernelUnit(kernel, source, shape, machine, budget, queues, findings))
        if findings == known:
            break
        vars(budget).update(spent)
    check_channels(unit.kernel)
    unit.overwrites.warn()
    return unit


def _translate_tasks(unit: KernelUnit) -> KernelUnit:
    unit.intrinsics, members = INTRINSICS, unit.members
    roots = []
    for task in [*members.tasks(Kind.LOCAL, Kind.DATA), *members.tasks(Kind.CONTROL)]:
        roots.append(_translate(unit, task))
        unit.task(task).procedure = roots[-1]
    for task in members.tasks(Kind.EXPORT):
        roots.append(_translate(unit, task))
        parameters = {name: (F32 if type is BF16 else type).dtype for name, type in _parameters(task).items()}
        unit.kernel.exports[members.name(task)] = program.Export(roots[-1], parameters)
    for task in members.tasks(Kind.TEARDOWN):
        roots.append(_translate(unit, task))
        unit.task(task).procedure = roots[-1]

    bodies = {state: _translate(unit, state) for state in members.tasks(Kind.STATE)}
    transitions = find_transitions(unit.procedures, unit.enters, bodies, roots)
    check_reachable(transitions, bodies)
    for owner in members.state_machines():
        own = {state: body for state, body in bodies.items() if state.owner is owner}
        pairs = [(a.name, b.name) for a in own for b in transitions[a] if b in own]
        _add_state_machine(unit, owner, own, pairs)
    return unit


def _add_state_machine(
    unit: KernelUnit, owner: StateMachine, bodies: dict[Task, Procedure], transitions: list[tuple[str, str]]
) -> None:
    builder = unit.new_procedure(
        "state task", class_source(owner, unit.members), is_task=True, is_generated=True
    )
    unit.tasks[id(owner)].procedure = builder.procedure
    variable, numbers = unit.storage(owner.state), {state: unit.state_number(state) for state in bodies}
    entries = dispatch(builder, unit.current_states[id(owner)], numbers, bodies)
    names = {number: state.name for state, number in numbers.items()}
    unit.kernel.state_machines.append(program.StateMachine(variable, names, transitions, entries))


def _translate(unit: KernelUnit, task: Task) -> Procedure:
    is_called = task.kind in (Kind.STATE, Kind.TEARDOWN)  # by a dispatcher
    builder = unit.new_procedure(unit.members.name(task), task.source, is_task=not is_called)
    code = task.function.__code__
    names: dict[str, Any] = {code.co_varnames[0]: task.owner} if code.co_argcount else {}
    with builder.free():
        for place, (name, type) in enumerate(_parameters(task).items()):
            names[name] = _argument(builder, task.kind, place, type)
    Statements(unit, builder, task.function, task).compile(names)
    return builder.procedure


def _argument(builder: Builder, kind: Kind, place: int, type: ScalarType) -> Scalar:
    """A launch has a register for each, and a wavelet has two halves."""
    register = isa.FIRST_ARGUMENT + place if kind is Kind.EXPORT else isa.WAVELET
    first_bit = isa.INDEX_SHIFT if kind is Kind.DATA and place else 0
    value = local(type)
    if kind is Kind.EXPORT and type is BF16:  # the host has no such type, and sends an f32
        return builder.emit(ir.Convert(value, Scalar(ir.fixed_register(register), F32))).result
    builder.emit(ir.Reinterpret(value, Scalar(ir.fixed_register(register), U32), first_bit))
    if type is BOOL:
        scalars = Scalars(builder)
        scalars.move(value, scalars.stored_as(Scalar(value.register, I16), BOOL))
    return value


def _parameters(task: Task) -> dict[str, ScalarType]:
    """The parameters after `self`, with their types."""
    parameters = list(inspect.signature(task.function).parameters.values())
    if not parameters or any(p.kind not in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters):
        raise CompileError(
            f"{task.name} must be a plain method", f"write def {task.name}(self):", task.source
        )
    most = {Kind.EXPORT: MAX_ARGUMENTS, Kind.DATA: 2, Kind.CONTROL: 1}.get(task.kind, 0)
    if len(parameters) - 1 > most:
        rule = f"a {task.kind.value} takes {f'at most {most}' if most else 'no'} parameters besides self"
        raise CompileError(rule, "pass other values in variables", task.source)
    has_half = task.kind is Kind.CONTROL or (task.kind is Kind.DATA and len(parameters) > 2)  # of a wavelet
    types = {}
    for parameter in parameters[1:]:
        type = find_type(annotation(task.function, parameter.name))
        if type is None or type is CONTINUATION or (has_half and type.bytes > 2):
            example = "u16" if has_half else "f32 or i32"
            raise CompileError(
                f"{parameter.name} needs a type{' of 16 bits' * has_half}",
                f"annotate it, with {example} for example",
                task.source,
            )
        types[parameter.name] = type
    return types
