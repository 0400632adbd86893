"""One kernel: all that a file and its parameters ask of the PEs that run it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from wsesim.backend import ir, program
from wsesim.backend import types as machine_types
from wsesim.backend.ir import TaskKind, Whole
from wsesim.backend.timing import Usage
from wsesim.errors import Source, warn
from wsesim.frontends.csl.device.descriptors import DSR_STATE, Register
from wsesim.frontends.csl.device.queues import Queues
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.language import memory, types
from wsesim.frontends.csl.language.code import Code, Unit, code_for, flattened
from wsesim.frontends.csl.language.recursion import allow_recursion
from wsesim.frontends.csl.language.types import Type
from wsesim.frontends.csl.language.values import Value, Variable, hidden_variable, place_of, zero
from wsesim.image.isa import QUEUES, TEARDOWN_TASK, Op
from wsesim.machine import Machine

DEFAULT_MAIN_PRIORITY = 1  # between low and medium microthreads
_FIRST_HIDDEN_ID = 0x100
# Room behind the data, so that a small overrun of the last array is no worse than that of any other.
_SLACK = types.Array((64,), types.U32)


@dataclass
class Binding:
    """`function` is compiled once the comptime blocks are through."""

    function: Value
    task: ir.Task


class Tile(Unit):
    def __init__(self, name: str, source: Source, machine: Machine) -> None:
        super().__init__()
        self.machine, self.source = machine, source
        self.kernel = program.Kernel(name, source, DEFAULT_MAIN_PRIORITY)
        self.inputs, self.outputs = Queues(True, machine), Queues(False, machine)
        self.bindings: dict[tuple[Type, int], Binding] = {}  # by the type of an id, a color or a queue
        self.exports: dict[str, Variable | Value] = {}
        self.configs: list[tuple[int, Value]] = []  # colors, and the numbers of their configurations
        self.streams: dict[int, Source] = {}
        self.at_start: list[Callable[[], object]] = []  # what comptime blocks do to tasks, in their order
        self.packing: Mapping[int, bool | None] = {}  # as a `TileCode` has it
        self.flushed = hidden_variable("wsesim.flushed", types.U16, source, zero(types.U16))
        self.wavelet = hidden_variable("wavelet", types.U32, source)  # the chip would keep it in a register
        self._slack = hidden_variable("wsesim.slack", _SLACK, source)
        self._hidden_tasks: dict[str, ir.Task] = {}
        self._hidden_ids: dict[int, ir.Task] = {}
        self._registers: dict[tuple[str, int], Register] = {}
        self._queue_tasks: dict[ir.Queue, ir.Task] = {}

    def bind(self, type: Type, id: int, function: Value, kind: TaskKind, source: Source) -> ir.Task:
        name = function.data.name
        if earlier := self.bindings.get((type, id)):
            raise CslError(f"{type} {id} is already bound to {earlier.task.name}", "use another, or drop one")
        self.bindings[type, id] = Binding(function, ir.Task(name, kind, id, source))
        return self.bindings[type, id].task

    def end_of_data(self) -> ir.Address:
        """The address behind all variables."""
        return self.address(self._slack)

    def hidden_task(self, name: str, source: Source, emit: Callable[[Code], object]) -> ir.Task:
        """One that the program has not written. It gets an id that the program leaves free."""
        if name not in self._hidden_tasks:
            procedure = ir.Procedure(name, source, is_task=True, is_generated=True)
            self.procedures.append(procedure)
            self._hidden_tasks[name] = ir.Task(name, TaskKind.LOCAL, None, source, procedure=procedure)
            emit(code := Code(self, procedure))
            code.emit(ir.Return())
        return self._hidden_tasks[name]

    def new_hidden_id(self, name: str, source: Source, emit: Callable[[Code], object]) -> Value:
        """A new hidden task, as a `local_task_id` that no program can spell."""
        id = _FIRST_HIDDEN_ID + len(self._hidden_ids)
        self._hidden_ids[id] = self.hidden_task(f"{name}#{len(self._hidden_ids)}", source, emit)
        return Value(types.LOCAL_TASK, id)

    def flush_task(self, type: Type, id: int) -> ir.Task | None:
        """A queue's handler, or else one that goes on to the program's own teardown task."""
        if binding := self.bindings.get((type, id)):
            return binding.task
        if (teardown := self.task(types.LOCAL_TASK, TEARDOWN_TASK)) is None:
            return None

        def emit(code: Code) -> None:
            self.note_flush(code, type, id)
            code.emit(ir.Schedule(Op.ACTIVATE, teardown))

        return self.hidden_task(f"flush of {type} {id}", teardown.source, emit)

    def note_flush(self, code: Code, type: Type, id: int) -> None:
        if id < QUEUES:
            with code.free():
                place, bit = place_of(self.flushed), id + QUEUES if type is types.OUTPUT_QUEUE else id
                bits = code.aside(Op.OR, memory.load(code, place).data, 1 << bit)
                memory.store(code, place, Value(types.U16, bits))

    def id_of(self, function: Value) -> Value:
        for (type, id), binding in self.bindings.items():
            if binding.function.data is function.data and type in (types.LOCAL_TASK, types.DATA_TASK):
                return Value(type, id)
        raise CslError(f"{function.data.name} is bound to no id", "bind it with @bind_local_task before this")

    def register(self, type: Type, number: int, source: Source) -> Register:
        file = type.name.replace("fifo_", "")
        if (file, number) not in self._registers:
            state = hidden_variable(f"{file}[{number}]", DSR_STATE, source, zero(DSR_STATE))
            self._registers[file, number] = Register(state)
        return self._registers[file, number]

    def queue_for(self, type: Type, id: int) -> tuple[int | None, int | None]:
        """The input queue, or else the color, that a data task's id, a color or a queue stands for."""
        is_color = type is types.COLOR or (
            type is types.DATA_TASK and self.machine["core.data_tasks_by_color"]
        )
        return (None, id) if is_color else (id, None)

    def task(self, type: Type, id: int) -> ir.Task | None:
        """Those of queues exist only once the queues are planned."""
        if type is types.LOCAL_TASK:
            return self.bindings[type, id].task if (type, id) in self.bindings else self._hidden_ids.get(id)
        queue = self.inputs.existing(*self.queue_for(type, id))
        return self._queue_tasks.get(queue) if queue else None

    def with_task(
        self, code: Code, type: Type, id: Whole, emit: Callable[[ir.Task | None], object], must_exist: bool
    ) -> None:
        """Emit something for the task with an id that may be known only at run time."""
        ids = [id] if isinstance(id, int) else range(max(self.machine["router.colors"], 32))
        tasks = {each: task for each in ids if (task := self.task(type, each))}

        def otherwise() -> None:
            if must_exist:
                fix = "bind one with @bind_local_task"
                code.fail(f"no task is bound to the {type} ", fix, code.retyped(id, machine_types.U16))
            else:
                emit(None)

        code.choose(id, tasks, emit, otherwise)

    def opens_color(self, op: Op, type: Type) -> bool:
        """Unblocking a color of a WSE-2 lets its control wavelets in, so it needs a queue."""
        return op is Op.UNBLOCK and type is types.COLOR and self.machine["core.data_tasks_by_color"]

    def schedule(self, op: Op, type: Type, id: int, source: Source) -> None:
        """Activate, block or unblock a task before the run begins."""
        if self.opens_color(op, type):
            self.inputs.serve(None, id, source)
            self.inputs.awaited.add(id)

        def act() -> None:
            if (task := self.task(type, id)) and op is Op.ACTIVATE:
                task.is_activated = True
            elif task:
                task.is_blocked = op is Op.BLOCK
            elif op is Op.ACTIVATE:
                warn(f"no task is bound to the {type} {id}", "bind one with @bind_local_task", source)

        self.at_start.append(act)

    def finish(
        self, shape: tuple[int, int], routed: set[int], spread: Callable[[np.ndarray], np.ndarray]
    ) -> program.Kernel:
        """All of its code has been compiled. `routed` has the colors that the layout block configures."""
        self._plan_queues(shape, routed | {color for color, _ in self.configs})
        for act in self.at_start:
            act()
        self._fill()
        for procedure in self.procedures:
            procedure.body = list(flattened(procedure.body))
        self.end_of_data()  # which gives the slack its room
        allow_recursion(self)
        kernel = self.kernel
        kernel.procedures = self.procedures
        kernel.storage = self.in_address_order(Usage(self.procedures).is_object, self._slack, spread)
        kernel.queues = self.inputs.queues + self.outputs.queues
        bound = [each.task for each in self.bindings.values()]
        kernel.tasks = list(
            dict.fromkeys([*bound, *self._hidden_tasks.values(), *self._queue_tasks.values()])
        )
        return kernel

    def _plan_queues(self, shape: tuple[int, int], routed: set[int]) -> None:
        data_tasks = {id: each.task for (type, id), each in self.bindings.items() if type is types.DATA_TASK}
        for id, task in data_tasks.items():
            self.inputs.serve(*self.queue_for(types.DATA_TASK, id), task.source)
        self.inputs.awaited |= data_tasks.keys()
        self._open_colors(routed)
        self._fill()  # a rehearsal, in which the operations claim their queues
        for id, task in data_tasks.items():
            if not self.machine["core.data_tasks_by_color"] and self.inputs.lacks_color(id):
                rule = f"input queue {id} has no color, so the data task {task.name} never runs"
                warn(rule, "give it one with @initialize_queue", task.source)
        busy = {*routed, *self.streams, *self.machine["host.reserved_colors"]}
        for queues in (self.inputs, self.outputs):
            unused = set(range(self.machine["router.colors"])) - queues.colors()
            queues.plan(shape, iter(sorted(unused, key=lambda color: color in busy)))
        self._give_queues_tasks(data_tasks)

    def _open_colors(self, routed: set[int]) -> None:
        """On a WSE-2 a color shares its id with a local task. Binding that lets its control wavelets in."""
        has_control_tasks = any(type is types.CONTROL_TASK for type, _ in self.bindings)
        if has_control_tasks and self.machine["core.data_tasks_by_color"]:
            later, self.at_start = self.at_start, []
            for color in sorted(routed):
                if task := self.task(types.LOCAL_TASK, color):
                    self.schedule(Op.UNBLOCK, types.COLOR, color, task.source)
            self.at_start += later

    def _give_queues_tasks(self, data_tasks: dict[int, ir.Task]) -> None:
        """A queue without a data task starts blocked, so that control wavelets wait in it."""
        for queue in self.inputs.queues:
            self._queue_tasks[queue] = ir.Task(
                queue.name, TaskKind.DATA, queue.id, queue.source, is_blocked=True
            )
        for id, task in data_tasks.items():
            queue, _ = self.inputs.serve(*self.queue_for(types.DATA_TASK, id), task.source)
            if (other := self._queue_tasks[queue]).procedure:
                rule = f"{task.name} and {other.name} would take their wavelets from one queue"
                raise CslError(rule, "give each data task its own color and queue", task.source)
            task.id, self._queue_tasks[queue] = queue.id, task

    def _fill(self) -> None:
        for later in self.deferred:
            assert later.fill
            try:
                later.fill(code_for(later, self))
            except CslError as error:
                error.source = error.source or later.source
                raise


def tile_of(code: Code) -> Tile:
    assert isinstance(code.unit, Tile)
    return code.unit
