"""A mesh's kernel as its PE code sees it."""

from __future__ import annotations

from collections import defaultdict
from types import FunctionType
from typing import Any

import numpy as np

from wsesim.backend import ir, program
from wsesim.backend.budget import Budget
from wsesim.backend.builder import Builder
from wsesim.backend.ir import Lifetime, Procedure, Register, Scalar, Storage
from wsesim.backend.types import GHOST, I32, U32, ScalarType
from wsesim.errors import CompileError, Source, quoted, suggest
from wsesim.frontends.python.dsl import pe
from wsesim.frontends.python.dsl.arguments import is_among, spread
from wsesim.frontends.python.dsl.kernel import Kernel, Kind, StateMachine, Task
from wsesim.frontends.python.dsl.storage import Array, Descriptor, Fifo, Queue
from wsesim.frontends.python.mesh.members import Members
from wsesim.frontends.python.mesh.memory import FIFO_STATE, find_storage
from wsesim.frontends.python.mesh.states import CurrentState, number_states
from wsesim.frontends.python.mesh.tasks import find_tasks
from wsesim.frontends.python.translate.helpers import Helpers
from wsesim.frontends.python.translate.resources import Findings
from wsesim.frontends.python.translate.values import describe
from wsesim.image.isa import Op
from wsesim.machine import Machine

MAIN_PRIORITIES = {"default": 1, "medium": 2, "medium-high": 3, "high": 4}
MAX_FIFOS = ir.FILE_REGISTERS - 1  # each keeps one in two of the three files, and other operands need one
_FREE_REGISTERS = 3 * MAX_FIFOS


class KernelUnit(Helpers):
    """`queues` has those of the layout's other kernels, since a library may be shared."""

    how_to_declare = "declare it in __init__ with var(type) or array(type, length), so that it lives in SRAM"

    def __init__(
        self,
        kernel: Kernel,
        source: Source,
        shape: tuple[int, ...],
        machine: Machine,
        budget: Budget,
        queues: dict[Queue, ir.Queue],
        findings: Findings,
    ) -> None:
        super().__init__(machine, budget)
        name, self.members = type(kernel).__name__, Members(kernel)
        if not is_among(kernel.main_priority, MAIN_PRIORITIES):
            rule = f"{name}.main_priority cannot be {quoted(kernel.main_priority)}"
            raise CompileError(rule, suggest(quoted(kernel.main_priority), MAIN_PRIORITIES))
        self.main_priority = MAIN_PRIORITIES[kernel.main_priority]
        self._storage = find_storage(self.members, shape, machine, findings.swapped)
        self.findings, self._shape = findings, shape
        if len(fifos := self.members.declared(Fifo)) > MAX_FIFOS:
            rule = f"a PE has descriptor registers for at most {MAX_FIFOS} FIFOs"
            raise CompileError(rule, "share a FIFO, or use arrays", fifos[MAX_FIFOS].source)
        self._in_registers = set(self.members.declared(Descriptor)[: _FREE_REGISTERS - 2 * len(fifos)])
        self._queues = queues
        for queue in self.members.declared(Queue):
            colors = spread(queue.color, shape, "a queue's color", queue.source)
            queues.setdefault(
                queue, ir.Queue(self.members.name(queue), queue.is_input, queue.id, colors, queue.source)
            )
        self.tasks = find_tasks(self.members, machine)
        self.kernel = program.Kernel(
            name,
            source,
            self.main_priority,
            has_one_task_table=True,
            storage=list(self._storage.values()),
            queues=[queues[queue] for queue in self.members.declared(Queue)],
            tasks=list(self.tasks.values()),
            procedures=self.procedures,
        )
        self.enters: dict[Procedure, list[Task]] = defaultdict(list)  # the states that each can make current
        self.current_states = {
            id(owner): CurrentState(self.storage(owner.state)) for owner in self.members.state_machines()
        }
        self._state_numbers = number_states(self.members)
        self._continuations: dict[Task, Procedure] = {}
        self._bounds = defaultdict[Descriptor, tuple[Scalar, Scalar]](lambda: (_ghost(), _ghost()))

    def resolve(self, place: Any) -> Any:
        if isinstance(place, pe.Coordinate):
            return Scalar(ir.fixed_register(place.register), I32)
        if isinstance(place, Queue):
            self.members.name(place)
        return place

    def storage(self, declaration: Any) -> Storage:
        return (
            declaration if isinstance(declaration, Storage) else self._storage[self.members.name(declaration)]
        )

    def own(self, name: str, type: ScalarType, length: int) -> Storage:
        if (name := f"<{name}>") not in self._storage:
            self._storage[name] = Storage(name, type, length, U32.bytes, self.kernel.source)
            self.kernel.storage.append(self._storage[name])
        self._storage[name].length = max(self._storage[name].length, length)
        return self._storage[name]

    def generator(self) -> Storage:
        """Each PE starts at its own place in the sequence, whatever the size of the layout."""
        if (state := self.own("random", U32, 1)).initial is None:
            y, x = np.indices((*self._shape, 1), np.uint32)[:2]
            mixed = (y << 16 | x) * np.uint32(0x9E3779B1) + np.uint32(0xDEADBEEF)
            mixed = (mixed ^ mixed >> 15) * np.uint32(0x85EBCA6B)
            state.initial = mixed >> 9 | (mixed >> 9 == 0)
        return state

    def pointer(self, array: Array) -> Storage | None:
        return self.storage(array).pointer if array in self.findings.swapped else None

    def has_register(self, descriptor: Descriptor) -> bool:
        return descriptor in self._in_registers

    def all_storage(self) -> list[Storage]:
        return self.kernel.storage

    def bounds(self, descriptor: Descriptor) -> tuple[Scalar, Scalar]:
        return self._bounds[descriptor]

    def fifo_state(self, fifo: Fifo) -> Storage:
        return self._storage[self.members.name(fifo) + FIFO_STATE]

    def queue(self, queue: Queue) -> ir.Queue:
        self.members.name(queue)
        return self._queues[queue]

    def task(self, task: Task) -> ir.Task:
        self.members.name(task)
        return self.tasks[id(task.owner if task.kind is Kind.STATE else task)]

    def state_number(self, state: Task) -> int:
        self.members.name(state)
        return self._state_numbers[state]

    def continuation(self, target: Task, user: Procedure) -> Procedure:
        self.members.name(target)
        if target.kind not in (Kind.LOCAL, Kind.STATE):
            raise CompileError(f"{describe(target)} cannot be a continuation", "use a local task or a state")
        if target.kind is Kind.STATE:
            self.enters[user].append(target)
        if target not in self._continuations:
            builder = self.new_procedure(target.name, target.source, is_indirect=True, is_generated=True)
            self._continuations[target] = builder.procedure
            if target.kind is Kind.STATE:
                builder.emit(ir.Call(self._on_transition(target)))
                self._set_state(target, builder, is_later=False)
            builder.emit(ir.Schedule(Op.ACTIVATE, self.task(target)))
            builder.emit(ir.Return())
        return self._continuations[target]

    def enter_later(self, state: Task, builder: Builder) -> None:
        """Make a state current, for the end of a microthread or a flush to start it."""
        self.members.name(state)
        if type(state.owner).on_transition is not StateMachine.on_transition:
            fix = "name a task here, and let it call self.goto"
            raise CompileError("a microthread cannot run on_transition on its way to a state", fix)
        self.enters[builder.procedure].append(state)
        self._set_state(state, builder, is_later=True)

    def _on_transition(self, state: Task) -> Procedure:
        hook = type(state.owner).on_transition
        if not isinstance(hook, FunctionType) or hook.__code__.co_argcount != 1:
            raise CompileError("on_transition must be a plain method", "write def on_transition(self):")
        return self.helper(hook, {hook.__code__.co_varnames[0]: state.owner}, state.source)

    def _set_state(self, state: Task, builder: Builder, is_later: bool) -> None:
        self.current_states[id(state.owner)].enter(builder, state.name, self.state_number(state), is_later)


def _ghost() -> Scalar:
    return Scalar(Register(Lifetime.KERNEL), GHOST)
