"""A kernel's tasks, queues and microthreads: checked against the machine, and given the scheduler's slots."""

from __future__ import annotations

import numpy as np

from wsesim.backend import ir
from wsesim.backend.budget import Budget
from wsesim.backend.builder import Builder, temporary
from wsesim.backend.ir import Task, TaskKind
from wsesim.backend.pes import core_of
from wsesim.backend.program import Kernel
from wsesim.backend.types import U16
from wsesim.errors import CompileError, Source, quoted, warn
from wsesim.image import isa
from wsesim.image.isa import Op, Order
from wsesim.machine import Machine


def warn_if_reserved(machine: Machine, key: str, what: str, number: int, source: Source) -> None:
    reserved = machine[f"host.reserved_{key}"]
    is_the_runtime = source.is_in_library and source.file.endswith(".csl")
    if number in reserved and not is_the_runtime:
        taken = ", ".join(map(str, reserved))
        rule = f"the vendor's host runtime reserves {what} {number}"
        warn(rule, f"to run on hardware, avoid {taken}", source)


def tasks_of(kernel: Kernel, kind: TaskKind) -> list[Task]:
    return [task for task in kernel.tasks if task.kind is kind]


def control_tasks(kernel: Kernel) -> dict[int, Task]:
    """By id."""
    return {int(task.id or 0): task for task in tasks_of(kernel, TaskKind.CONTROL)}


def check_queues(kernel: Kernel, machine: Machine) -> None:
    names: dict[tuple[str, int], str] = {}
    for queue in kernel.queues:
        count = len(machine[f"queues.{queue.side}_words"])
        if queue.id >= count:
            rule = f"there is no {queue.side} queue {queue.id} on {machine.name}"
            raise CompileError(rule, f"use 0 to {count - 1}", queue.source)
        if (queue.side, queue.id) in names:
            rule = f"{queue.side} queue {queue.id} is already {names[queue.side, queue.id]}"
            raise CompileError(rule, "give each queue its own id, or share the queue", queue.source)
        names[queue.side, queue.id] = queue.name
        if queue.is_named:
            warn_if_reserved(machine, f"{queue.side}_queues", f"{queue.side} queue", queue.id, queue.source)


def warn_of_rival_readers(kernel: Kernel, machine: Machine) -> None:
    """Where a data task belongs to a color, it takes that color's wavelets unless it is blocked."""
    blocked = {each.task for each in kernel.operations(ir.Schedule) if each.op is Op.BLOCK}
    tasks = [task for task in tasks_of(kernel, TaskKind.DATA) if task.procedure and not task.is_blocked]
    rivals = {task.id: task for task in tasks if task not in blocked}
    for vector in kernel.operations(ir.Vector):
        if vector.thread == isa.MAIN_THREAD:
            continue
        for source in (vector.a, vector.b):
            if isinstance(source, ir.OnQueue) and (task := rivals.pop(source.queue.id, None)):
                rule = f"on {machine.name}, the data task {task.name} would take wavelets from this receive"
                warn(rule, "block that task until the receive has ended", vector.source)


def find_microthreads(kernel: Kernel, machine: Machine) -> set[int]:
    first_uses: dict[int, Source] = {}
    for vector in kernel.operations(ir.Vector):
        first_uses.setdefault(vector.thread, vector.source)
    first_uses.pop(isa.MAIN_THREAD, None)
    for thread, source in first_uses.items():
        warn_if_reserved(machine, "microthreads", "microthread", thread, source)
    return set(first_uses)


def check_control_tasks(kernel: Kernel, machine: Machine) -> None:
    free = set(range(isa.CONTROL_TASKS)) - {isa.NO_CONTROL_TASK}
    for task in tasks_of(kernel, TaskKind.CONTROL):
        if task.id is None or task.id not in free:
            fix = f"give each its own id from 0 to {isa.CONTROL_TASKS - 1}, except {isa.NO_CONTROL_TASK}"
            raise CompileError(f"control task id {quoted(task.id)} is not available", fix, task.source)
        free.remove(task.id)
        warn_if_reserved(machine, "control_tasks", "control task id", task.id, task.source)


def data_task_colors(kernel: Kernel) -> set[int]:
    """Those that its queues with data tasks start on, or that code ties them to by name."""
    bound = {task.id for task in tasks_of(kernel, TaskKind.DATA) if task.procedure}
    served = [queue for queue in kernel.queues if queue.is_input and queue.id in bound]
    ties = [each for each in kernel.operations(ir.Configure) if each.op is Op.TIE_INPUT]
    colors = {color for queue in served for color in np.unique(core_of(queue.colors)).tolist()}
    return colors | {tie.color for tie in ties if tie.queue in served and isinstance(tie.color, int)}


def choose_slots(kernel: Kernel, machine: Machine) -> dict[Task, int]:
    """For the data tasks and the local ones. The queues must have their colors."""
    slots = {task: isa.QUEUE_TASKS + int(task.id or 0) for task in tasks_of(kernel, TaskKind.DATA)}
    taken = set() if kernel.handles_teardowns else {isa.TEARDOWN_TASK}
    if machine["core.data_tasks_by_color"]:
        taken |= data_task_colors(kernel)
    holders = _control_task_ids(kernel, machine) if kernel.has_one_task_table else {}
    taken |= {id for id in holders if id <= isa.LAST_LOCAL_TASK}
    ids = range(machine["core.first_local_task"], isa.LAST_LOCAL_TASK + 1)
    fix = f"use {ids[0]} to {ids[-1]} except {', '.join(map(str, sorted(taken)))}, or leave the id out"
    legal = sorted(set(ids) - taken, key=lambda id: (id in machine["host.reserved_tasks"], id))
    wanted = tasks_of(kernel, TaskKind.LOCAL)
    for task in sorted(wanted, key=lambda task: task.id is None):  # those with an id choose first
        slot = next((id for id in legal if id not in holders), None) if task.id is None else task.id
        if slot is None:
            rule = f"the kernel has {len(wanted)} local tasks, and only {len(legal)} ids"
            raise CompileError(rule, "merge tasks, for example into a state machine", task.source)
        if slot in holders:
            rule = f"{task.name} and {holders[slot].name} both have task id {slot}"
            raise CompileError(rule, fix, task.source)
        if slot not in legal:
            raise CompileError(f"{quoted(slot)} is no local task id on {machine.name}", fix, task.source)
        warn_if_reserved(machine, "tasks", "task id", slot, task.source)
        holders[slot], slots[task] = task, slot
    return slots


def _control_task_ids(kernel: Kernel, machine: Machine) -> dict[int, Task]:
    """They must differ from those of the data tasks, and from the teardown's."""
    holders = {isa.TEARDOWN_TASK: "the teardown"}
    queues = {each.id: each for each in kernel.queues if each.is_input}
    for task in tasks_of(kernel, TaskKind.DATA):
        queue = queues[int(task.id or 0)]
        ids = np.unique(queue.colors).tolist() if machine["core.data_tasks_by_color"] else [queue.id]
        holders |= dict.fromkeys(ids, task.name)
    tasks = control_tasks(kernel)
    for id, task in tasks.items():
        if id in holders:
            fix = f"give the control task an id from 38 to {isa.CONTROL_TASKS - 1}"
            raise CompileError(f"{task.name} and {holders[id]} both have task id {id}", fix, task.source)
        warn_if_reserved(machine, "tasks", "task id", id, task.source)
    return tasks


def teardown_dispatcher(handlers: list[Task]) -> ir.Procedure:
    """The one teardown task, which calls the handler of each color that is torn down."""
    builder = Builder(ir.Procedure("teardown", handlers[0].source, is_task=True, is_generated=True), Budget())
    builder.emit(ir.Delay("core.teardown_cycles"))
    colors = set()
    for handler in handlers:
        if handler.id in colors:
            raise CompileError(f"color {handler.id} has two teardown handlers", "merge them", handler.source)
        colors.add(handler.id)
        builder.source, is_pending, skip = handler.source, temporary(U16), ir.Label()
        builder.emit(ir.Configure(Op.TAKE_TEARDOWN, int(handler.id or 0), result=is_pending))
        builder.emit(ir.Branch(Order.EQUAL, is_pending, 0, skip))
        assert handler.procedure
        builder.emit(ir.Call(handler.procedure))
        builder.emit(skip)
    builder.emit(ir.Return())
    return builder.procedure
