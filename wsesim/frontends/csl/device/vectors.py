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
from wsesim.frontends.csl.device.descriptors import (
    PLAIN,
    Ending,
    Fabric,
    Fifo,
    Memory,
    Settings,
)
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
from wsesim.frontends.csl.device.tile import Tile
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import memory, types
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.values import Value
from wsesim.image.functions import Function
from wsesim.image.isa import (
    MAIN_THREAD,
    MICROTHREADS,
    Completion,
    Op,
    Option,
    Order,
    Setting,
)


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
        tile = code.unit
        assert isinstance(tile, Tile)
        fabric = [each.kind for each in operands if isinstance(each.kind, Fabric)]
        self._check(tile, operands, fabric)
        operation, length = self._combined(code, operands), length_of(code, operands)
        is_async = operation.settings.is_async
        _check_actions(operands, is_async)
        if is_async and fabric:
            operation._start_within_data(code, tile, operands, length)
        else:
            length = operation._run(code, tile, operands, length)
        for operand in operands:
            save_address(code, operand, length, self.type.bytes)

    def _vector(self, code: Code, tile: Tile, operands: list[Operand], length: Whole) -> ir.Vector:
        fabric = [each.kind for each in operands if isinstance(each.kind, Fabric)]
        sides = [self._side(code, tile, each, length, place == 0) for place, each in enumerate(operands)]
        vector = ir.Vector(self.function, self.type, sides[0], sides[1], sides[2] if len(sides) > 2 else None)
        vector.factor = self.factor
        vector.is_control = any(kind.is_control for kind in fabric)
        packings = {is_packed(code, kind) for kind in fabric if self.type.bytes == 2}
        if len(packings) > 1:
            what = "two operands a wavelet on only one of an operation's two fabric operands"
            raise unsupported(what, "give both one simd_mode")
        vector.is_packed = any(packings)
        vector.options = self._options(tile, code, operands)
        if self.settings.on_control and any(kind.is_input for kind in fabric):
            vector.options |= Option.END_ON_CONTROL
        return vector

    def _check(self, tile: Tile, operands: list[Operand], fabric: list[Fabric]) -> None:
        destination, *sources = (each.kind for each in operands)
        if isinstance(destination, Fabric) and destination.is_input:
            raise CslError("a fabin_dsd cannot be a destination", "use a fabout_dsd")
        if any(isinstance(kind, Fabric) and not kind.is_input for kind in sources):
            raise CslError("a fabout_dsd cannot be a source", "use a fabin_dsd")
        if sum(kind.is_input for kind in fabric) > 1:
            if not tile.machine["vector.two_inputs"]:
                rule = f"an operation cannot have two fabric inputs on {tile.machine.name}"
                raise CslError(rule, "receive one of them into memory or a FIFO first")
            if sources[0] == sources[1]:
                raise CslError("both sources read one queue", "use two colors")
        if len(sources) > 1 and isinstance(sources[0], Fifo):
            raise CslError("a FIFO cannot be the first of two sources", "swap the sources")
        if any(kind.queue is None and kind.color is None for kind in fabric):
            raise CslError("a fabric descriptor has neither a color nor a queue", "give it one")

    def _combined(self, code: Code, operands: list[Operand]) -> Operation:
        """The options with which a register was loaded come before the operation's."""
        settings, late = self.settings, dict(self.late)
        fabric = [each.settings.is_async for each in operands if isinstance(each.kind, Fabric)]
        if fabric and all(fabric):  # then only the registers say how it ends
            settings = replace(settings, ending=Ending())
        for operand in operands:
            loaded = {name: v for name, v in vars(operand.settings).items() if v != getattr(PLAIN, name)}
            settings = replace(settings, **loaded)
            late = {name: id for name, id in late.items() if name not in loaded}
            for name in operand.settings.late:
                assert operand.register
                with code.free():
                    late[name] = memory.load(code, operand.register.late_place(name)).data
        return replace(self, settings=settings, late=late)

    def _side(
        self, code: Code, tile: Tile, operand: Operand, length: Whole, is_destination: bool
    ) -> ir.VectorOperand:
        kind = operand.kind
        if isinstance(kind, Memory):
            first = first_element(code, operand, self.type, self.index)
            walk = operand.step, kind.dimensions, operand.phase
            return ir.InMemory(first, length, *walk, is_loaded=True)
        if isinstance(kind, Fabric):
            queue, takes_color = (tile.inputs if kind.is_input else tile.outputs).serve(
                kind.queue, kind.color, code.source
            )
            color = operand.stride if kind.color == ANY_COLOR else kind.color or 0
            if takes_color and kind.is_input:
                code.emit(ir.Configure(Op.TIE_INPUT, color, queue=queue, charge=Charge.FREE))
            return ir.OnQueue(
                queue,
                length,
                self.index if kind.takes_index else 0,
                color if takes_color else 0,
                is_loaded=True,
            )
        if isinstance(kind, Fifo):
            ring, state = (tile.address(each).storage for each in (kind.buffer, kind.state))
            if ring.type.bytes != self.type.bytes:
                raise unsupported(f"an operation on {8 * self.type.bytes} bits with a FIFO of {ring.type}")
            id = kind.on_push if is_destination else kind.on_pop
            id = id if id is None or id.type is types.LOCAL_TASK else tile.id_of(id)
            task = tile.task(types.LOCAL_TASK, id.data) if id else None
            if id and not task:
                rule = f"the FIFO in {kind.buffer.name} activates the id {id.data}, to which no task is bound"
                raise CslError(rule, "bind one with @bind_local_task")
            return ir.InFifo(ring, state, length, task)
        return operand.address

    def _options(self, tile: Tile, code: Code, operands: list[Operand]) -> int:
        options = Option(self.options)
        for kind in (each.kind for each in operands if isinstance(each.kind, Fabric)):
            options |= kind.options
            if not kind.is_input and tile.outputs.serve(kind.queue, kind.color, code.source)[1]:
                options |= Option.RECOLOR
        if len(operands) == 2 and Option.ZERO_B in options:  # a sole source counts as the second
            options ^= Option.ZERO_A | Option.ZERO_B
        return options

    def _run(self, code: Code, tile: Tile, operands: list[Operand], length: Whole) -> Whole:
        """On the main thread. Returns how many elements it has done."""
        fifos, settings = fifos_of(operands), self.settings
        if fifos and settings.is_async:
            raise unsupported("an async operation on a FIFO that has no fabric operand")
        if settings.on_control and settings.on_control.completion:
            raise unsupported("a task for on_control in a synchronous operation", "add .async = true")
        if any(fifo.actions[is_written] == "suspend" for fifo, is_written in fifos):
            self._retry(code, tile, operands, length)
        else:
            done = self._attempt(code, tile, operands, length)
            self._note_shortage(code, fifos, length, done)
            length = done
        op = Op.ACTIVATE if settings.ending.completion is Completion.ACTIVATE else Op.UNBLOCK
        self._with_task(code, tile, "ending", lambda _, task: task and code.emit(ir.Schedule(op, task)))
        return length

    def _attempt(self, code: Code, tile: Tile, operands: list[Operand], length: Whole) -> Whole:
        vector = self._vector(code, tile, operands, length)
        vector.priority = tile.kernel.main_priority
        vector.result = code.retyped(0, machine_types.I32) if fifos_of(operands) else None
        code.emit(vector)
        if any(isinstance(side, ir.OnQueue) and side.queue is tile.inputs.pool for side in vector.operands):
            _park(code, tile.inputs.pool)
        return vector.result or length

    def _retry(self, code: Code, tile: Tile, operands: list[Operand], length: Whole) -> None:
        """A simulated main thread cannot wait at a FIFO, so it goes on trying what is left."""
        if any(isinstance(each.kind, Memory) and each.kind.dimensions for each in operands):
            raise unsupported("the action suspend of a FIFO beside a mem4d_dsd or a circbuf_dsd")
        done, top = code.retyped(0, machine_types.I32), ir.Label()
        code.place(top)
        size, rest = code.aside(Op.MULTIPLY, done, self.type.bytes), []
        for each in operands:
            if isinstance(each.kind, Memory):
                each = replace(
                    each, address=code.aside(Op.ADD, code.aside(Op.MULTIPLY, size, each.stride), each.address)
                )
            rest.append(each)
        more = self._attempt(code, tile, rest, code.aside(Op.SUBTRACT, length, done))
        code.emit(ir.Arithmetic(done, Op.ADD, done, more, charge=Charge.FREE))
        code.emit(ir.Branch(Order.LESS, done, length, top))

    def _note_shortage(self, code: Code, fifos: list[tuple[Fifo, bool]], length: Whole, done: Whole) -> None:
        with code.free():
            for fifo, is_destination in fifos:
                left, is_done = code.aside(Op.SUBTRACT, length, done), ir.Label()
                code.emit(ir.Branch(Order.EQUAL, left, 0, is_done))
                if fifo.actions[is_destination] == "fault":
                    state = "full" if is_destination else "empty"
                    code.fail(f"the FIFO in {fifo.buffer.name} is {state}", f"change its {state}_action")
                memory.store(code, fifo_length(fifo, is_destination), Value(types.U16, left))
                if self.result:
                    code.emit(ir.Move(self.result, 0))
                code.place(is_done)

    def _start_within_data(self, code: Code, tile: Tile, operands: list[Operand], length: Whole) -> None:
        """One that a control wavelet is to end may be longer than the PE's data. It is cut to fit."""
        to = operands[0]
        if not (self.settings.on_control and isinstance(to.kind, Memory) and not to.kind.dimensions):
            self._start(code, tile, operands, length)
            return
        end, fits, done = tile.end_of_data(), ir.Label(), ir.Label()
        with code.free():
            code.emit(ir.Branch(~Order.GREATER, to.stride, 0, fits))
            step = code.aside(Op.MULTIPLY, to.stride, self.type.bytes)
            room = code.aside(
                Op.ADD, code.aside(Op.QUOTIENT, code.aside(Op.SUBTRACT, end, to.address), step), 1
            )
            code.emit(ir.Branch(~Order.LESS, room, length, fits))
        rule, fix = (
            "no control wavelet came before the end of the PE's data",
            "send one sooner, or enlarge the array",
        )
        overrun = tile.own_task("overrun", code.source, lambda code: code.fail(rule, fix))
        self._start(code, tile, operands, room, overrun)
        code.emit(ir.Jump(done, charge=Charge.FREE))
        code.place(fits)
        self._start(code, tile, operands, length)
        code.place(done)

    def _start(
        self, code: Code, tile: Tile, operands: list[Operand], length: Whole, overrun: ir.Task | None = None
    ) -> None:
        """On a microthread: by default that of the output queue, or else of the first input queue."""
        vector, settings = self._vector(code, tile, operands, length), self.settings
        kind, side = next(
            pair
            for pair in zip((o.kind for o in operands), vector.operands, strict=False)
            if isinstance(pair[0], Fabric)
        )
        assert isinstance(kind, Fabric) and isinstance(side, ir.OnQueue)
        default = side.queue.id if kind.queue is None else kind.queue
        priorities = [settings.priority, *(getattr(each.kind, "priority", None) for each in operands)]
        priorities += [
            tile.inputs.priorities.get(each.kind.queue)
            for each in operands
            if isinstance(each.kind, Fabric) and each.kind.is_input
        ]
        vector.priority = next(
            (each for each in priorities if each is not None), tile.machine["vector.default_priority"]
        )

        def start(thread: int, completion: Completion, task: ir.Task | None) -> None:
            own = replace(vector, thread=thread, completion=completion, task=task)
            if overrun:
                own.completion, own.task = Completion.ACTIVATE, overrun

            def emit(completion: Completion, task: ir.Task | None) -> None:
                code.emit(replace(own, control_completion=completion, control_task=task))

            if settings.on_control and settings.on_control.completion:
                self._with_task(code, tile, "on_control", emit)
            else:
                emit(completion, task)

        code.choose(
            self.late.get("thread", default if settings.thread is None else settings.thread),
            {thread: thread for thread in range(MICROTHREADS) if thread != MAIN_THREAD},
            lambda thread: self._with_task(code, tile, "ending", partial(start, thread)),
            lambda: code.fail("this ut_id is no microthread", f"use 0 to {MICROTHREADS - 1}"),
        )

    def _with_task(
        self, code: Code, tile: Tile, setting: str, emit: Callable[[Completion, ir.Task | None], object]
    ) -> None:
        """Emit something for each task that an ending may name."""
        ending: Ending = getattr(self.settings, setting)
        if not ending.completion:
            emit(Completion.NOTHING, None)
            return
        tile.with_task(
            code,
            ending.type,
            self.late[setting] if ending.id is None else ending.id,
            lambda task: emit(ending.completion if task else Completion.NOTHING, task),
            must_exist=ending.completion is Completion.ACTIVATE,
        )


def _park(code: Code, queue: ir.Queue | None) -> None:
    """If it is empty, give it a color on which nothing comes. Early wavelets then wait in the router."""
    assert queue
    status, is_filled = temporary(machine_types.U32), ir.Label()
    with code.free():
        code.emit(ir.Configure(Op.READ_SETTING, 0, position=Setting.INPUT_STATUS, result=status))
        code.emit(ir.Branch(Order.EQUAL, code.aside(Op.AND, status, 1 << queue.id), 0, is_filled))
        code.emit(ir.Configure(Op.TIE_INPUT, int(queue.colors.flat[0]), queue=queue))
        code.place(is_filled)


def _check_actions(operands: list[Operand], is_async: bool) -> None:
    """At a full or an empty FIFO, a simulated microthread always waits."""
    actions = [fifo.actions[is_written] for fifo, is_written in fifos_of(operands)]
    for action in actions:
        if is_async and action in ("terminate", "fault"):
            raise unsupported(f"the action {action} of a FIFO in an async operation", "use test_or_suspend")
        if not is_async and action in ("fault", "suspend") and len(actions) > 1:
            raise unsupported(f"the action {action} in an operation on two FIFOs", "use test_or_suspend")
