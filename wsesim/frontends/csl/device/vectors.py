"""Emitting an operation on descriptors, once the kind of each operand is settled."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Scalar, Whole
from wsesim.backend.types import ScalarType
from wsesim.frontends.csl.device.descriptors import PLAIN, Ending, Fabric, Fifo, Memory, Settings
from wsesim.frontends.csl.device.operands import (
    Operand,
    fifo_length,
    fifos_of,
    first_element,
    is_packed,
    length_of,
    save_address,
)
from wsesim.frontends.csl.device.queues import ANY_COLOR
from wsesim.frontends.csl.device.tile import tile_of
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import memory, types
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.values import Value
from wsesim.image.functions import Function
from wsesim.image.isa import MAIN_THREAD, MICROTHREADS, Completion, Op, Option, Order, Setting


@dataclass(frozen=True)
class Operation:
    """destination = function(a, b, factor). `late` has the numbers that `settings` leaves to run time."""

    function: Function
    type: ScalarType
    settings: Settings = PLAIN
    factor: Whole = 0
    index: Whole = 0
    late: Mapping[str, Whole] = field(default_factory=dict)
    result: Scalar | None = None  # whether a FIFO let it finish
    options: int = 0

    def emit(self, code: Code, operands: list[Operand]) -> None:
        _Emitter(self, code, operands).emit()


class _Emitter:
    """Of one operation on one choice of operands, whose destination comes first."""

    def __init__(self, operation: Operation, code: Code, operands: list[Operand]) -> None:
        self.operation, self.code, self.tile, self.operands = operation, code, tile_of(code), operands
        self.settings, self.late = operation.settings, dict(operation.late)
        self.fabric = [each.kind for each in operands if isinstance(each.kind, Fabric)]
        self.fifos = fifos_of(operands)

    def emit(self) -> None:
        self._check_kinds()
        self._take_loaded_settings()
        length = length_of(self.code, self.operands)
        self._check_fifo_actions()
        if self.settings.is_async and self.fabric:
            self._start_within_data(length)
        else:
            length = self._run(length)
        for operand in self.operands:
            save_address(self.code, operand, length, self.operation.type.bytes)

    def _check_kinds(self) -> None:
        destination, *sources = (each.kind for each in self.operands)
        if isinstance(destination, Fabric) and destination.is_input:
            raise CslError("a fabin_dsd cannot be a destination", "use a fabout_dsd")
        if any(isinstance(kind, Fabric) and not kind.is_input for kind in sources):
            raise CslError("a fabout_dsd cannot be a source", "use a fabin_dsd")
        if sum(kind.is_input for kind in self.fabric) > 1:
            if not self.tile.machine["vector.two_inputs"]:
                rule = f"an operation cannot have two fabric inputs on {self.tile.machine.name}"
                raise CslError(rule, "receive one of them into memory or a FIFO first")
            if sources[0] == sources[1]:
                raise CslError("both sources read one queue", "use two colors")
        if len(sources) > 1 and isinstance(sources[0], Fifo):
            raise CslError("a FIFO cannot be the first of two sources", "swap the sources")
        if any(kind.queue is None and kind.color is None for kind in self.fabric):
            raise CslError("a fabric descriptor has neither a color nor a queue", "give it one")

    def _check_fifo_actions(self) -> None:
        """At a full or an empty FIFO, a simulated microthread always waits."""
        for fifo, is_written in self.fifos:
            action, is_async = fifo.actions[is_written], self.settings.is_async
            if is_async and action in ("terminate", "fault"):
                raise unsupported(
                    f"the action {action} of a FIFO in an async operation", "use test_or_suspend"
                )
            if not is_async and action in ("fault", "suspend") and len(self.fifos) > 1:
                raise unsupported(f"the action {action} in an operation on two FIFOs", "use test_or_suspend")

    def _take_loaded_settings(self) -> None:
        """The options with which a register was loaded come before the operation's."""
        were_async = [each.settings.is_async for each in self.operands if isinstance(each.kind, Fabric)]
        if were_async and all(were_async):  # then only the registers say how it ends
            self.settings = replace(self.settings, ending=Ending())
        for operand in self.operands:
            loaded = {name: v for name, v in vars(operand.settings).items() if v != getattr(PLAIN, name)}
            self.settings = replace(self.settings, **loaded)
            self.late = {name: id for name, id in self.late.items() if name not in loaded}
            for name in operand.settings.late:
                assert operand.register
                with self.code.free():
                    self.late[name] = memory.load(self.code, operand.register.late_place(name)).data

    def _with_task(self, setting: str, emit: Callable[[Completion, ir.Task | None], object]) -> None:
        """Emit something for each task that an ending may name."""
        ending: Ending = getattr(self.settings, setting)
        if not ending.completion:
            emit(Completion.NOTHING, None)
            return
        self.tile.with_task(
            self.code,
            ending.type,
            self.late[setting] if ending.id is None else ending.id,
            lambda task: emit(ending.completion if task else Completion.NOTHING, task),
            must_exist=ending.completion is Completion.ACTIVATE,
        )

    # The instruction

    def _vector(self, operands: list[Operand], length: Whole) -> ir.Vector:
        operation = self.operation
        destination, a, *b = [self._side(each, length, place == 0) for place, each in enumerate(operands)]
        vector = ir.Vector(operation.function, operation.type, destination, a, b[0] if b else None)
        vector.factor, vector.options = operation.factor, self._options()
        vector.is_control = any(kind.is_control for kind in self.fabric)
        packings = {is_packed(self.code, kind) for kind in self.fabric if operation.type.bytes == 2}
        if len(packings) > 1:
            what = "two operands a wavelet on only one of an operation's two fabric operands"
            raise unsupported(what, "give both one simd_mode")
        vector.is_packed = any(packings)
        return vector

    def _side(self, operand: Operand, length: Whole, is_destination: bool) -> ir.VectorOperand:
        kind = operand.kind
        if isinstance(kind, Memory):
            first = first_element(self.code, operand, self.operation.type, self.operation.index)
            return ir.InMemory(first, length, operand.step, kind.dimensions, operand.phase, is_loaded=True)
        if isinstance(kind, Fabric):
            return self._on_queue(
                kind, operand.stride if kind.color == ANY_COLOR else kind.color or 0, length
            )
        if isinstance(kind, Fifo):
            return self._in_fifo(kind, kind.on_push if is_destination else kind.on_pop, length)
        return operand.address

    def _queue(self, kind: Fabric) -> tuple[ir.Queue, bool]:
        queues = self.tile.inputs if kind.is_input else self.tile.outputs
        return queues.serve(kind.queue, kind.color, self.code.source)

    def _on_queue(self, kind: Fabric, color: Whole, length: Whole) -> ir.OnQueue:
        queue, takes_color = self._queue(kind)
        if takes_color and kind.is_input:
            self.code.emit(ir.Configure(Op.TIE_INPUT, color, queue=queue, charge=Charge.FREE))
        index = self.operation.index if kind.takes_index else 0
        return ir.OnQueue(queue, length, index, color if takes_color else 0, is_loaded=True)

    def _in_fifo(self, fifo: Fifo, woken: Value | None, length: Whole) -> ir.InFifo:
        ring, state = (self.tile.address(each).storage for each in (fifo.buffer, fifo.state))
        if ring.type.bytes != (size := self.operation.type.bytes):
            raise unsupported(f"an operation on {8 * size} bits with a FIFO of {ring.type}")
        if woken is None:
            return ir.InFifo(ring, state, length, None)
        id = woken if woken.type is types.LOCAL_TASK else self.tile.id_of(woken)
        if not (task := self.tile.task(types.LOCAL_TASK, id.data)):
            rule = f"the FIFO in {fifo.buffer.name} activates the id {id.data}, to which no task is bound"
            raise CslError(rule, "bind one with @bind_local_task")
        return ir.InFifo(ring, state, length, task)

    def _options(self) -> int:
        options = Option(self.operation.options)
        for kind in self.fabric:
            _, takes_color = self._queue(kind)
            options |= kind.options
            if takes_color and not kind.is_input:
                options |= Option.RECOLOR
            if self.settings.on_control and kind.is_input:
                options |= Option.END_ON_CONTROL
        if len(self.operands) == 2 and Option.ZERO_B in options:  # a sole source counts as the second
            options ^= Option.ZERO_A | Option.ZERO_B
        return options

    # On the main thread

    def _run(self, length: Whole) -> Whole:
        """Returns how many elements it has done."""
        settings = self.settings
        if self.fifos and settings.is_async:
            raise unsupported("an async operation on a FIFO that has no fabric operand")
        if settings.on_control and settings.on_control.completion:
            raise unsupported("a task for on_control in a synchronous operation", "add .async = true")
        if any(fifo.actions[is_written] == "suspend" for fifo, is_written in self.fifos):
            self._retry(length)
        else:
            done = self._attempt(self.operands, length)
            self._note_shortage(length, done)
            length = done
        op = Op.ACTIVATE if settings.ending.completion is Completion.ACTIVATE else Op.UNBLOCK
        self._with_task("ending", lambda _, task: task and self.code.emit(ir.Schedule(op, task)))
        return length

    def _attempt(self, operands: list[Operand], length: Whole) -> Whole:
        vector, pool = self._vector(operands, length), self.tile.inputs.pool
        vector.priority = self.tile.kernel.main_priority
        vector.result = self.code.retyped(0, machine_types.I32) if self.fifos else None
        self.code.emit(vector)
        if pool and any(isinstance(side, ir.OnQueue) and side.queue is pool for side in vector.operands):
            self._park(pool)
        return vector.result or length

    def _park(self, queue: ir.Queue) -> None:
        """If it is empty, give it a color on which nothing comes. Early wavelets then wait in the router."""
        code, status = self.code, temporary(machine_types.U32)
        with code.free():
            code.emit(ir.Configure(Op.READ_SETTING, 0, position=Setting.INPUT_STATUS, result=status))
            with code.only_if(code.aside(Op.AND, status, 1 << queue.id), ~Order.EQUAL, 0):
                code.emit(ir.Configure(Op.TIE_INPUT, int(queue.colors.flat[0]), queue=queue))

    def _retry(self, length: Whole) -> None:
        """A simulated main thread cannot wait at a FIFO, so it goes on trying what is left."""
        if any(isinstance(each.kind, Memory) and each.kind.dimensions for each in self.operands):
            raise unsupported("the action suspend of a FIFO beside a mem4d_dsd or a circbuf_dsd")
        code = self.code
        done, top = code.retyped(0, machine_types.I32), ir.Label()
        code.place(top)
        done_bytes, rest = code.aside(Op.MULTIPLY, done, self.operation.type.bytes), []
        for each in self.operands:
            if isinstance(each.kind, Memory):
                reach = code.aside(Op.MULTIPLY, done_bytes, each.stride)
                each = replace(each, address=code.aside(Op.ADD, reach, each.address))
            rest.append(each)
        more = self._attempt(rest, code.aside(Op.SUBTRACT, length, done))
        code.emit(ir.Arithmetic(done, Op.ADD, done, more, charge=Charge.FREE))
        code.emit(ir.Branch(Order.LESS, done, length, top))

    def _note_shortage(self, length: Whole, done: Whole) -> None:
        code = self.code
        for fifo, is_written in self.fifos:
            with code.free(), code.only_if(left := code.aside(Op.SUBTRACT, length, done), ~Order.EQUAL, 0):
                if fifo.actions[is_written] == "fault":
                    state = "full" if is_written else "empty"
                    code.fail(f"the FIFO in {fifo.buffer.name} is {state}", f"change its {state}_action")
                memory.store(code, fifo_length(fifo, is_written), Value(types.U16, left))
                if self.operation.result:
                    code.emit(ir.Move(self.operation.result, 0))

    # On a microthread

    def _start_within_data(self, length: Whole) -> None:
        """One that a control wavelet is to end may be longer than the PE's data. It is cut to fit."""
        code, to = self.code, self.operands[0]
        if not (self.settings.on_control and isinstance(to.kind, Memory) and not to.kind.dimensions):
            self._start(length)
            return
        end, fits, done = self.tile.end_of_data(), ir.Label(), ir.Label()
        with code.free():
            code.emit(ir.Branch(~Order.GREATER, to.stride, 0, fits))
            step = code.aside(Op.MULTIPLY, to.stride, self.operation.type.bytes)
            steps = code.aside(Op.QUOTIENT, code.aside(Op.SUBTRACT, end, to.address), step)
            room = code.aside(Op.ADD, steps, 1)
            code.emit(ir.Branch(~Order.LESS, room, length, fits))
        rule = "no control wavelet came before the end of the PE's data"
        fail = partial(Code.fail, rule=rule, fix="send one sooner, or enlarge the array")
        self._start(room, overrun=self.tile.hidden_task("overrun", code.source, fail))
        code.emit(ir.Jump(done, charge=Charge.FREE))
        code.place(fits)
        self._start(length)
        code.place(done)

    def _start(self, length: Whole, overrun: ir.Task | None = None) -> None:
        code, vector = self.code, self._vector(self.operands, length)
        vector.priority = self._priority()

        def start(thread: int, completion: Completion, task: ir.Task | None) -> None:
            started = replace(vector, thread=thread, completion=completion, task=task)
            if overrun:
                started.completion, started.task = Completion.ACTIVATE, overrun

            def emit(completion: Completion, task: ir.Task | None) -> None:
                code.emit(replace(started, control_completion=completion, control_task=task))

            if self.settings.on_control and self.settings.on_control.completion:
                self._with_task("on_control", emit)
            else:
                emit(completion, task)

        code.choose(
            self._thread(),
            {thread: thread for thread in range(MICROTHREADS) if thread != MAIN_THREAD},
            lambda thread: self._with_task("ending", partial(start, thread)),
            lambda: code.fail("this ut_id is no microthread", f"use 0 to {MICROTHREADS - 1}"),
        )

    def _thread(self) -> Whole:
        """By default it is that of the output queue, or else of the first input queue."""
        if "thread" in self.late:
            return self.late["thread"]
        if self.settings.thread is not None:
            return self.settings.thread
        kind = self.fabric[0]
        return self._queue(kind)[0].id if kind.queue is None else kind.queue

    def _priority(self) -> int:
        """The first that is given: by the operation, by an operand, or for an input queue."""
        given = [self.settings.priority]
        given += [each.kind.priority for each in self.operands if isinstance(each.kind, Fabric | Fifo)]
        given += [self.tile.inputs.priorities.get(kind.queue) for kind in self.fabric if kind.is_input]
        return next(
            (each for each in given if each is not None), self.tile.machine["vector.default_priority"]
        )
