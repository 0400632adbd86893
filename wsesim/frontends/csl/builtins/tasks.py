"""Builtins on colors, queues and tasks."""

from __future__ import annotations

from collections.abc import Container
from functools import partial

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.ir import TaskKind
from wsesim.frontends.csl.builtins.table import builtin
from wsesim.frontends.csl.device.build import Function
from wsesim.frontends.csl.device.fields import Fields
from wsesim.frontends.csl.device.operands import with_queue
from wsesim.frontends.csl.device.queues import Queues, unassigned
from wsesim.frontends.csl.device.scope import Scope
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import types
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.coercion import mismatch
from wsesim.frontends.csl.language.constants import spelled
from wsesim.frontends.csl.language.context import Phase
from wsesim.frontends.csl.language.types import Type
from wsesim.frontends.csl.language.values import UNASSIGNED, Value
from wsesim.image import isa
from wsesim.image.isa import Op


def _handle(scope: Scope, number: Value, type: Type, valid: range) -> Value:
    if not types.is_integer(number.type):
        raise mismatch(number.type, "an integer")
    if not number.is_known:
        scope.unit.handles[type].update(valid)
        return Value(type, scope.code.retyped(scope.coerce(number, types.U16).data, machine_types.U16))
    if number.data not in valid:
        rule = f"there is no {type} {spelled(number.data)} on {scope.build.machine.name}"
        raise CslError(rule, f"use {valid[0]} to {valid[-1]}")
    return Value(type, number.data)


def _needs(scope: Scope, constant: str, what: str) -> None:
    if not scope.build.machine[constant]:
        raise CslError(f"{scope.build.machine.name} has no {what}", 'guard it with @is_arch("wse3")')


@builtin("get_color")
def _get_color(scope: Scope, number: Value) -> Value:
    colors = range(scope.build.machine["router.colors"])
    color = _handle(scope, number, types.COLOR, colors)
    scope.build.colors.update([color.data] if color.is_known else colors)
    return color


@builtin("get_input_queue")
def _get_input_queue(scope: Scope, number: Value) -> Value:
    return _handle(scope, number, types.INPUT_QUEUE, range(len(scope.build.machine["queues.input_words"])))


@builtin("get_output_queue")
def _get_output_queue(scope: Scope, number: Value) -> Value:
    return _handle(scope, number, types.OUTPUT_QUEUE, range(len(scope.build.machine["queues.output_words"])))


@builtin("get_local_task_id")
def _get_local_task_id(scope: Scope, number: Value) -> Value:
    ids = range(scope.build.machine["core.first_local_task"], isa.LAST_LOCAL_TASK + 1)
    return _handle(scope, number, types.LOCAL_TASK, ids)


@builtin("get_control_task_id")
def _get_control_task_id(scope: Scope, number: Value) -> Value:
    return _handle(scope, number, types.CONTROL_TASK, range(isa.CONTROL_TASKS))


@builtin("get_ut_id")
def _get_ut_id(scope: Scope, number: Value) -> Value:
    _needs(scope, "core.named_microthreads", "ut_id")
    return _handle(scope, number, types.MICROTHREAD, range(scope.build.machine["core.microthreads"]))


@builtin("get_data_task_id")
def _get_data_task_id(scope: Scope, source: Value) -> Value:
    wanted = types.COLOR if scope.build.machine["core.data_tasks_by_color"] else types.INPUT_QUEUE
    if source.type is not wanted:
        rule = f"on {scope.build.arch} a data task's id is made from its {wanted}, and this is {source.type}"
        raise CslError(rule, 'choose with @is_arch("wse2")')
    return Value(types.DATA_TASK, source.data)


def _function(value: Value, is_task: bool, parameters: Container[int]) -> Value:
    if not (isinstance(value.data, Function) and value.data.definition.is_task == is_task):
        raise mismatch(value.type, "a task" if is_task else "a function")
    if (count := len(value.data.definition.parameters)) not in parameters:
        raise CslError(f"{value.data} cannot have {count} parameters here", "only a wavelet brings arguments")
    return value


@builtin("bind_local_task", Phase.SETUP)
def _bind_local_task(scope: Scope, task: Value, id: Value) -> None:
    number = scope.constant(id, types.LOCAL_TASK, "the id")
    if number == isa.TEARDOWN_TASK:
        if scope.build.has_memcpy:
            rule = f"task id {number} is the teardown task's, which memcpy needs"
            raise CslError(rule, "use another, or @set_teardown_handler")
        scope.unit.kernel.handles_teardowns = True
    scope.unit.bind(types.LOCAL_TASK, number, _function(task, True, [0]), TaskKind.LOCAL, scope.source)


@builtin("bind_data_task", Phase.SETUP)
def _bind_data_task(scope: Scope, task: Value, id: Value) -> None:
    number = scope.constant(id, types.DATA_TASK, "the id")
    scope.unit.bind(types.DATA_TASK, number, _function(task, True, [1, 2, 4]), TaskKind.DATA, scope.source)


@builtin("bind_control_task", Phase.SETUP)
def _bind_control_task(scope: Scope, task: Value, id: Value) -> None:
    number, function = scope.constant(id, types.CONTROL_TASK, "the id"), _function(task, True, [0, 1, 2])
    scope.unit.bind(types.CONTROL_TASK, number, function, TaskKind.CONTROL, scope.source)


@builtin("set_teardown_handler", Phase.SETUP)
def _set_teardown_handler(scope: Scope, handler: Value, color: Value) -> None:
    number = scope.constant(color, types.COLOR, "the color")
    _handle(scope, Value(types.INT, number), types.COLOR, range(scope.build.machine["router.colors"]))
    scope.unit.bind(types.COLOR, number, _function(handler, False, [0]), TaskKind.TEARDOWN, scope.source)


@builtin("set_control_task_table", Phase.SETUP)
def _set_control_task_table(scope: Scope, config: Value | None = None) -> None:
    """Control tasks always have a table of their own here."""
    Fields(config, "a control task table", "instructions", "stride")


def task_id(scope: Scope, value: Value, op: Op) -> Value:
    """A task may be named in its id's place."""
    id = scope.unit.id_of(value) if isinstance(value.data, Function) else value
    if id.type is types.INPUT_QUEUE:
        queues_of(scope, id)
    if id.type is types.MICROTHREAD:
        raise unsupported("blocking a microthread")
    if op is Op.ACTIVATE and id.type is not types.LOCAL_TASK:
        raise mismatch(id.type, "a local_task_id")
    if id.type not in (types.LOCAL_TASK, types.DATA_TASK, types.COLOR, types.INPUT_QUEUE):
        raise mismatch(id.type, "a task's id, a color or an input queue")
    return id


def schedule(scope: Scope, value: Value, *, op: Op) -> None:
    id, tile = task_id(scope, value, op), scope.unit
    if scope.phase is Phase.SETUP:
        tile.schedule(op, id.type, id.data, scope.source)
        return
    number = scope.code.word(id)

    def fill(code: Code) -> None:
        def emit(task: ir.Task | None) -> None:
            if task:
                code.emit(ir.Schedule(op, task))

        if id.is_known and tile.opens_color(op, id.type):
            tile.inputs.serve(None, id.data, code.source)
        tile.with_task(code, id.type, number, emit, must_exist=op is Op.ACTIVATE)

    scope.code.later(fill)


for _op in (Op.ACTIVATE, Op.BLOCK, Op.UNBLOCK):
    builtin(_op.name.lower(), Phase.RUN, Phase.SETUP)(partial(schedule, op=_op))


def queues_of(scope: Scope, queue: Value) -> Queues:
    if queue.type not in (types.INPUT_QUEUE, types.OUTPUT_QUEUE):
        raise mismatch(queue.type, "an input_queue or an output_queue")
    if queue.data == UNASSIGNED:
        raise unassigned(queue.type)
    return scope.unit.inputs if queue.type is types.INPUT_QUEUE else scope.unit.outputs


@builtin("initialize_queue", Phase.SETUP)
def _initialize_queue(scope: Scope, queue: Value, given: Value | None = None) -> None:
    queues = queues_of(scope, queue)
    config = Fields(given, "a queue's configuration", "color", "priority", "ctrl_table_id", "dense_mode")
    if config.number("ctrl_table_id") or config.flag("dense_mode"):
        raise unsupported("a queue's own table of control tasks, or its dense mode")
    if queue.type is types.INPUT_QUEUE or scope.build.arch == "wse3":
        config.need("color")
    if queue.data in queues.initial:
        raise CslError(
            f"{queues.side} queue {queue.data} is already initialized at {queues.initial[queue.data][1]}",
            "use another",
        )
    queues.priorities[queue.data] = config.priority()
    if (color := config.known("color", types.COLOR)) is not None:
        queues.initial[queue.data] = color, scope.source


@builtin("set_empty_queue_handler", Phase.SETUP)
def _set_empty_queue_handler(scope: Scope, handler: Value, queue: Value) -> None:
    """The handler becomes a local task, with an id that the program leaves free."""
    _needs(scope, "queues.flush", "queue flush")
    queues_of(scope, queue)
    task = scope.unit.bind(
        queue.type, queue.data, _function(handler, False, [0]), TaskKind.LOCAL, scope.source
    )
    task.id = None


@builtin("queue_flush", Phase.RUN)
def _queue_flush(scope: Scope, queue: Value) -> None:
    _needs(scope, "queues.flush", "queue flush")
    queues, tile = queues_of(scope, queue), scope.unit

    def emit(code: Code, id: int) -> None:
        if (task := tile.flush_task(queue.type, id)) is None:
            rule = f"{queues.side} queue {id} has no handler"
            fix = "give it one with @set_empty_queue_handler"
            if queue.is_known:
                raise CslError(rule, fix)
            code.fail(rule, fix)
        else:
            code.emit(ir.Flush(queues.serve(id, None, code.source)[0], task))

    scope.code.later(lambda code: with_queue(code, queue, partial(emit, code)))
