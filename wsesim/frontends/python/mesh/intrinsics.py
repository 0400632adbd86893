"""The instructions behind each function of `pe`."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from wsesim.backend import ir
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Scalar
from wsesim.backend.types import CONTINUATION, U16, U32
from wsesim.errors import CompileError, quoted, suggest
from wsesim.frontends.python.dsl import pe
from wsesim.frontends.python.dsl.arguments import is_among
from wsesim.frontends.python.dsl.kernel import Kind, StateMachine, Task
from wsesim.frontends.python.dsl.rules import type_number
from wsesim.frontends.python.dsl.storage import Queue, Routine
from wsesim.frontends.python.mesh.unit import KernelUnit
from wsesim.frontends.python.translate.scalars import whole
from wsesim.frontends.python.translate.scope import Scope
from wsesim.frontends.python.translate.slices import as_operand, as_slice
from wsesim.frontends.python.translate.values import ControlWavelet, Slice, Stream, describe, is_integer
from wsesim.frontends.python.translate.vectors.formulas import leaves
from wsesim.frontends.python.translate.vectors.operations import Threading
from wsesim.image import isa
from wsesim.image.isa import Completion, Op, Option

INTRINSICS: dict[Any, Callable[..., Any]] = {}
THREAD_PRIORITIES = {"low": 0, "medium": 2, "high": 4}
_DECORATORS = {
    Kind.LOCAL: "@task",
    Kind.DATA: "@data_task",
    Kind.CONTROL: "@control_task",
    Kind.STATE: "@state",
}


def _lowers(function: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda lowering: INTRINSICS.setdefault(function, lowering)


def _task(value: Any, *kinds: Kind) -> Task:
    if not isinstance(value, Task) or value.kind not in kinds:
        wanted = " or ".join(f"a {kind.value}" for kind in kinds)
        fix = (
            f"name a method that is marked {' or '.join(_DECORATORS[kind] for kind in kinds)}: self.its_name"
        )
        raise CompileError(f"{wanted} is needed here, not {describe(value)}", fix)
    return value


def _constant(value: Any, what: str, low: int, high: int) -> int:
    if not is_integer(value) or not low <= value <= high:
        raise CompileError(f"{what} cannot be {describe(value)}", f"give a constant from {low} to {high}")
    return int(value)


@_lowers(pe.activate)
def _activate(scope: Scope, task: Any) -> None:
    if isinstance(task, Scalar) and task.type is CONTINUATION:
        raise CompileError("a Continuation cannot be activated", "call it, as in self.then()")
    scope.builder.emit(ir.Schedule(Op.ACTIVATE, scope.unit.task(_task(task, Kind.LOCAL))))


@_lowers(pe.block)
def _block(scope: Scope, task: Any) -> None:
    scope.builder.emit(ir.Schedule(Op.BLOCK, scope.unit.task(_task(task, Kind.LOCAL, Kind.DATA))))


@_lowers(pe.unblock)
def _unblock(scope: Scope, task: Any) -> None:
    scope.builder.emit(ir.Schedule(Op.UNBLOCK, scope.unit.task(_task(task, Kind.LOCAL, Kind.DATA))))


@_lowers(StateMachine.goto)
def goto(scope: Scope, self: Any, state: Any) -> None:
    if isinstance(state, Scalar) and state.type is CONTINUATION:
        scope.builder.emit(ir.Call(state))
    else:
        scope.builder.emit(
            ir.Call(scope.unit.continuation(_task(state, Kind.STATE), scope.builder.procedure))
        )


@_lowers(pe.release_host)
def _release_host(scope: Scope) -> None:
    scope.builder.emit(ir.ReleaseHost())


@_lowers(pe.start)
def _start(
    scope: Scope,
    destination: Any,
    source: Any,
    then: Any,
    unblock: Any,
    on_control: Any,
    thread: Any,
    priority: Any,
) -> None:
    machine = scope.unit.machine
    streams = [
        operand
        for operand in (as_operand(destination), *leaves(as_operand(source)))
        if isinstance(operand, Stream)
    ]
    if not streams:
        raise CompileError(
            "a microthread needs a queue among its operands", "write destination[:] = source instead"
        )
    usual = streams[0].queue.id
    thread = _constant(
        usual if thread is None else thread, "the microthread", 0, machine["core.microthreads"] - 1
    )
    if thread != usual and not machine["core.named_microthreads"]:
        rule = f"on {machine.name}, this operation can only have its queue's microthread, {usual}"
        raise CompileError(rule, "leave thread= out, and choose the queue's id instead")
    if not is_among(priority, THREAD_PRIORITIES):
        raise CompileError(
            f"the priority cannot be {describe(priority)}", suggest(quoted(priority), THREAD_PRIORITIES)
        )
    ending = _completion(scope, then, unblock)
    threading = Threading(THREAD_PRIORITIES[priority], thread, *ending)
    if on_control is True:
        threading = replace(threading, on_control=ending)
    elif on_control is not None and on_control is not False:
        if isinstance(then, Task) and then.kind is Kind.STATE:
            fix = "give on_control=True, or name a task in then= too"
            raise CompileError(
                "a state in then= becomes current at once, so on_control cannot replace it", fix
            )
        threading = replace(threading, on_control=_completion(scope, _task(on_control, Kind.LOCAL), None))
    scope.vectors.issue(destination, source, threading)


def _completion(scope: Scope, then: Any, unblock: Any) -> tuple[Completion, ir.Task | None]:
    if then is not None and unblock is not None:
        raise CompileError(
            "an operation cannot both activate and unblock", "give then= or unblock=, not both"
        )
    if unblock is not None:
        return Completion.UNBLOCK, scope.unit.task(_task(unblock, Kind.LOCAL, Kind.DATA))
    if then is None:
        return Completion.NOTHING, None
    return Completion.ACTIVATE, _activated(scope, then)


def _activated(scope: Scope, then: Any) -> ir.Task:
    """The task that the hardware is to activate later. A state becomes current at once."""
    if isinstance(then, Scalar):
        fix = "name a task that calls the continuation"
        raise CompileError("an operation's then= must be known at compile time", fix)
    if _task(then, Kind.LOCAL, Kind.STATE).kind is Kind.STATE:
        _kernel(scope).enter_later(then, scope.builder)
    return scope.unit.task(then)


def _kernel(scope: Scope) -> KernelUnit:
    assert isinstance(scope.unit, KernelUnit)
    return scope.unit


@_lowers(pe.attempt)
def _attempt(scope: Scope, destination: Any, source: Any) -> Scalar | None:
    return scope.vectors.issue(destination, source, Threading(scope.unit.main_priority, may_stop=True))


@_lowers(pe.indexed)
def _indexed(scope: Scope, queue: Any, index: Any) -> Stream:
    if not isinstance(stream := as_operand(queue), Stream) or stream.queue.is_input:
        fix = "name an output_queue; a data task receives an index as its second parameter"
        raise CompileError(f"only what is sent can be given an index, not {describe(queue)}", fix)
    return replace(stream, index=whole(index, "an index"))


@_lowers(pe.advancing)
def _advancing(scope: Scope, queue: Any) -> Stream:
    if not isinstance(stream := as_operand(queue), Stream) or stream.queue.is_input:
        raise CompileError(
            f"only a send can advance its switch, not {describe(queue)}", "name an output_queue"
        )
    return replace(stream, options=stream.options | Option.ADVANCE_SWITCH)


@_lowers(pe.transformed)
def _transformed(scope: Scope, queue: Any) -> Stream:
    if not isinstance(stream := as_operand(queue), Stream):
        raise CompileError(f"{describe(queue)} is not a queue", "name an input_queue or an output_queue")
    option = Option.MARK_CONTROL if stream.queue.is_input else Option.RESTORE_CONTROL
    return replace(stream, options=stream.options | option)


@_lowers(pe.control)
def _control(scope: Scope, commands: tuple[Any, ...], task: Any, data: Any, sentinel: Any) -> ControlWavelet:
    if len(commands) > isa.COMMANDS or not all(isinstance(command, isa.Command) for command in commands):
        fix = f"give up to {isa.COMMANDS} of Command.ADVANCE, RESET, TEARDOWN and NOP; name task= and data="
        raise CompileError("these are not the switch commands of one wavelet", fix)
    if isinstance(task, Task):
        task = _task(task, Kind.CONTROL).id
    task = _constant(
        isa.NO_CONTROL_TASK if task is None else task, "a control task's id", 0, isa.CONTROL_TASKS - 1
    )
    head, is_sentinel = task << isa.CONTROL_TASK_SHIFT, _constant(sentinel, "sentinel", 0, 1)
    if (data := whole(data, "a control wavelet's data")) == 0:
        form = isa.Form.SENTINEL if is_sentinel else isa.Form.COMMANDS
        is_kept = task == isa.NO_CONTROL_TASK and not is_sentinel
        return ControlWavelet(form << isa.FORM_SHIFT | head | _command_bits(commands, is_kept))
    if any(commands[1:]):
        fix = "send the data in a wavelet of its own"
        raise CompileError("a control wavelet that carries data has room for only one command", fix)
    if is_sentinel and task == isa.NO_CONTROL_TASK:
        raise CompileError("only a control task can take a sentinel's data", "name one with task=")
    head |= _command_bits(commands, is_kept=False)
    if isinstance(data, int):
        return ControlWavelet(head | _constant(data, "a control wavelet's data", -0x8000, 0xFFFF) & 0xFFFF)
    return ControlWavelet(scope.scalars.binary(ast.BitOr, scope.scalars.convert(data, U16), head, U32))


def _command_bits(commands: tuple[isa.Command, ...], is_kept: bool) -> int:
    """`is_kept` from the cores, for as long as a command is left. A last NOP fills the rest of the row."""
    if not commands or commands[-1] is isa.Command.NOP:
        commands += (isa.Command.NOP,) * (isa.COMMANDS - len(commands))
    fields = [command | (is_kept << 2) for command in commands]
    row = sum(field << (place * isa.COMMAND_BITS) for place, field in enumerate(fields))
    start, rest = row & 0xFF, row >> 8  # the rest lies in the place of the data
    return (start << isa.COMMAND_SHIFT) | rest


@_lowers(pe.view)
def _view(scope: Scope, array: Any, start: Any, length: Any, stride: Any) -> Slice:
    part, start = as_slice(array, "what is viewed"), whole(start, "a start")
    lengths, strides = _from_innermost(length, "a length"), _from_innermost(stride, "a stride")
    if len(lengths) != len(strides) or not 1 <= len(lengths) <= isa.DIMENSIONS:
        fix = f"give a length and a stride for each of up to {isa.DIMENSIONS} dimensions"
        raise CompileError(
            f"the lengths and strides of this view number {len(lengths)} and {len(strides)}", fix
        )
    if len(lengths) == 1:
        return scope.slices.view(part, start, lengths[0], strides[0])
    return scope.slices.walk(part, start, lengths, strides)


def _from_innermost(given: Any, what: str) -> list[ir.Whole]:
    numbers = given[::-1] if isinstance(given, tuple | list) else [given]
    return [whole(number, what) for number in numbers]


@_lowers(pe.circular)
def _circular(scope: Scope, array: Any, start: Any, length: Any) -> Slice:
    numbers = whole(start, "a start"), whole(length, "a length")
    return scope.slices.circle(as_slice(array, "a circular buffer"), *numbers)


@_lowers(pe.timestamp)
def _timestamp(scope: Scope, into: Any) -> None:
    words = as_slice(into, "a timestamp's place")
    if words.type is not U16 or (isinstance(words.length, int) and words.length != 3):
        raise CompileError("a timestamp takes three elements of u16", "declare array(u16, 3)")
    parts = scope.builder.timestamp()
    with scope.builder.free():
        for word, part in enumerate(parts):
            scope.slices.store(scope.slices.element(words, word), part)


@_lowers(pe.clock)
def _clock(scope: Scope) -> Scalar:
    counter = scope.builder.emit(ir.Timestamp(temporary(U32))).result
    return scope.builder.emit(ir.Reinterpret(temporary(U32), counter, charge=Charge.FREE)).result


@_lowers(pe.spend)
def _spend(scope: Scope, routine: Any) -> None:
    if not isinstance(routine, Routine):
        raise CompileError(f"{describe(routine)} is not a routine", "declare it with routine(name, cycles)")
    _kernel(scope).kernel.routines[routine.name] = routine.cycles
    if routine.cycles:
        scope.builder.emit(ir.Spend(routine.cycles))


def _configure(scope: Scope, op: Op, color: Any, low: Any = 0, high: Any = 0, **target: Any) -> None:
    """An operation on a color, with two settings packed into the bytes of one operand."""
    color, compute = whole(color, "a color"), scope.scalars.index_arithmetic
    settings = compute(ast.Add, whole(low, "this"), compute(ast.Mult, whole(high, "this"), 256))
    scope.builder.emit(ir.Configure(op, color, settings, **target))


def _sides(scope: Scope, value: Any, what: str) -> Any:
    if not isinstance(value, Scalar):
        return _constant(value, what, 0, (1 << isa.PORTS) - 1)
    scope.scalars.check(isa.Bound.SIDES, whole(value, what), isa.Order.LESS, 1 << isa.PORTS)
    return value


@_lowers(pe.set_route)
def _set_route(scope: Scope, color: Any, rx: Any, tx: Any) -> None:
    _configure(scope, Op.SET_ROUTE, color, _sides(scope, rx, "rx"), _sides(scope, tx, "tx"))


@_lowers(pe.set_switch)
def _set_switch(scope: Scope, color: Any, position: Any, rx: Any, tx: Any) -> None:
    machine = scope.unit.machine
    position = _constant(position, "a switch position", 1, isa.SWITCH_POSITIONS - 1)
    if is_integer(rx) and int(rx).bit_count() > 1:
        rule = "a switch position listens to several sides, which only a base route can do"
        raise CompileError(rule, "give each side a position of its own")
    if is_integer(rx) and is_integer(tx) and rx and tx and not machine["router.switch_both_sides"]:
        raise CompileError(
            f"a switch position of {machine.name} cannot change both rx and tx", "use two positions"
        )
    _configure(
        scope, Op.SET_SWITCH, color, _sides(scope, rx, "rx"), _sides(scope, tx, "tx"), position=position
    )


@_lowers(pe.set_switch_mode)
def _set_switch_mode(scope: Scope, color: Any, ring: Any, pop: Any) -> None:
    modes = _constant(ring, "ring", 0, 1), _constant(pop, "pop", 0, max(isa.Pop))
    _configure(scope, Op.SET_SWITCH_MODE, color, *modes)


@_lowers(pe.release_color)
def _release_color(scope: Scope, color: Any) -> None:
    _configure(scope, Op.RELEASE_COLOR, color)


def _queue(value: Any) -> Queue:
    if not isinstance(value, Queue):
        raise CompileError(f"{describe(value)} is not a queue", "name an input_queue or an output_queue")
    return value


@_lowers(pe.tie)
def _tie(scope: Scope, queue: Any, color: Any) -> None:
    op = Op.TIE_INPUT if _queue(queue).is_input else Op.TIE_OUTPUT
    _configure(scope, op, color, queue=scope.unit.queue(queue))


@_lowers(type_number)
def _type_number(scope: Scope, words: Any, types: list[Any]) -> int:
    own = as_slice(words, "what a library works on").type
    return next((number for number, type in enumerate(types) if type is own), len(types))


@_lowers(pe.flush)
def _flush(scope: Scope, queue: Any, then: Any) -> None:
    if not (machine := scope.unit.machine)["queues.flush"]:
        raise CompileError(f"{machine.name} cannot flush a queue", "let the receiver answer when it has all")
    scope.builder.emit(ir.Flush(scope.unit.queue(_queue(queue)), _activated(scope, then)))
