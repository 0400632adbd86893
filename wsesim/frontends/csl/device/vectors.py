"""Emitting an operation on descriptors.

The instruction set fixes an operation's queues and tasks. In CSL they travel with a descriptor, through
variables and registers. So this finds all the kinds that each operand may have, emits one operation for
each combination, and lets free branches choose.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from wsesim.backend import ir
from wsesim.backend import types as machine_types
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Scalar, Whole
from wsesim.backend.types import ScalarType
from wsesim.frontends.csl.device.descriptors import (
    ENDLESS,
    PLAIN,
    Ending,
    Fabric,
    Fifo,
    Load,
    Memory,
    Register,
    Settings,
)
from wsesim.frontends.csl.device.queues import ANY_COLOR, ANY_QUEUE, unassigned
from wsesim.frontends.csl.device.tile import Tile
from wsesim.frontends.csl.errors import CslError, unsupported
from wsesim.frontends.csl.language import memory, types
from wsesim.frontends.csl.language.code import Code
from wsesim.frontends.csl.language.values import Place, Value, place_of
from wsesim.image.functions import Function
from wsesim.image.isa import (
    MAIN_THREAD,
    MAX_VECTOR_LENGTH,
    MICROTHREADS,
    Bound,
    Completion,
    Op,
    Option,
    Order,
    Setting,
)


@dataclass(frozen=True)
class InRegister:
    """An operand in a descriptor register. `load` is the one that is sure to have come last, if any is."""

    register: Register
    load: Load | None


@dataclass(frozen=True)
class Operand:
    """One of a known kind. A kind of None is a scalar, whose bits are in `address`."""

    kind: Memory | Fabric | Fifo | None
    address: Whole = 0
    length: Whole | None = None  # None for a scalar, and for a pointer to one
    stride: Whole = 0
    settings: Settings = PLAIN
    register: Register | None = None

    @property
    def is_circle(self) -> bool:
        return isinstance(self.kind, Memory) and self.kind.is_circle

    @property
    def step(self) -> Whole:
        return 1 if self.is_circle else self.stride

    @property
    def phase(self) -> Whole:
        """The elements that earlier operations have passed."""
        return self.stride if self.is_circle else 0


Given = Value | InRegister | Operand  # a descriptor, or what stands in its place


def with_kinds(code: Code, given: Sequence[Given], emit: Callable[[list[Operand]], object]) -> None:
    """Emit something for each combination of kinds that the operands may have."""

    def go_on(chosen: list[Operand], is_sure: bool) -> None:
        if chosen and isinstance(kind := chosen[-1].kind, Fabric) and kind.queue == ANY_QUEUE:
            *earlier, last = chosen
            queue = Value(types.INPUT_QUEUE if kind.is_input else types.OUTPUT_QUEUE, last.address)
            with_queue(
                code, queue, lambda id: go_on([*earlier, replace(last, kind=replace(kind, queue=id))], False)
            )
            return
        if len(chosen) < len(given):
            _with_kind(
                code, given[len(chosen)], lambda each, is_only: go_on([*chosen, each], is_sure and is_only)
            )
            return
        try:
            emit(chosen)
        except CslError as error:
            if is_sure:
                raise
            code.fail(error.rule, error.fix)  # the run may never come to this combination

    go_on([], True)


def with_queue(code: Code, queue: Value, emit: Callable[[int], object]) -> None:
    """Emit something for each queue that a value may hold: those that the kernel has as numbers."""
    ids = [queue.data] if queue.is_known else sorted(code.unit.handles[queue.type])
    error = unassigned(queue.type)
    code.choose(queue.data, {id: id for id in ids}, emit, lambda: code.fail(error.rule, error.fix))


def _with_kind(code: Code, given: Given, emit: Callable[[Operand, bool], object]) -> None:
    if isinstance(given, Operand):
        emit(given, True)
    elif isinstance(given, InRegister):
        _with_loaded_kind(code, given, emit)
    else:
        kind, address, length, stride = given.data.values()
        numbers = code.word(address), code.word(length), code.word(stride)
        kinds = code.unit.possible_kinds(code.unit.origin(kind))
        code.choose(
            code.word(kind),
            kinds,
            lambda each: emit(Operand(each, *numbers), len(kinds) == 1),
            lambda: code.fail("a descriptor is used before it is assigned", "make it with @get_dsd"),
        )


def _with_loaded_kind(code: Code, given: InRegister, emit: Callable[[Operand, bool], object]) -> None:
    register = given.register
    cases: dict[int, tuple[Any, Settings]] = {
        load.number << 16 | number: (kind, load.settings)
        for load in ([given.load] if given.load else register.loads)
        for number, kind in code.unit.possible_kinds(load.origin).items()
    }
    with code.free():
        state = {name: part.data for name, part in memory.load(code, place_of(register.state)).data.items()}
        key = code.aside(Op.OR, code.aside(Op.SHIFT_LEFT, state["load"], 16), state["kind"])
    numbers = state["address"], state["length"], state["stride"]
    code.choose(
        key,
        cases,
        lambda case: emit(Operand(case[0], *numbers, case[1], register), len(cases) == 1),
        lambda: code.fail(f"{register.state.name} is used before it is loaded", "use @load_to_dsr first"),
    )


def is_packed(code: Code, kind: Fabric) -> bool:
    """Whether a wavelet holds two operands of 16 bits."""
    tile = code.unit
    assert isinstance(tile, Tile)
    if kind.is_packed is not None or not tile.packing:
        return bool(kind.is_packed)
    queues = tile.inputs if kind.is_input else tile.outputs
    color = queues.initial.get(kind.queue or 0, (None,))[0] if kind.color is None else kind.color
    default = None if color in (None, ANY_COLOR) else tile.packing.get(color, False)
    if default is None:
        rule = "on the host's stream, SDK 1.4 puts one operand of 16 bits into a wavelet, and SDK 2.10 two"
        raise CslError(rule, "say which, with .simd_mode = .{ .simd_off = true } or .{ .simd_32 = true }")
    return default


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
        kind, is_loaded = operand.kind, operand.register is not None
        if isinstance(kind, Memory):
            first = first_element(code, operand, self.type, self.index)
            is_loaded = is_loaded or operand.length is None
            walk = operand.step, kind.dimensions, operand.phase
            return ir.InMemory(first, length, *walk, is_loaded=is_loaded)
        if isinstance(kind, Fabric):
            queue, takes_color = (tile.inputs if kind.is_input else tile.outputs).serve(
                kind.queue, kind.color, code.source
            )
            color = operand.stride if kind.color == ANY_COLOR else kind.color or 0
            if takes_color and kind.is_input:
                code.emit(ir.Configure(Op.TIE_INPUT, color, queue=queue, charge=Charge.FREE))
            return ir.OnQueue(
                queue, length, self.index if kind.takes_index else 0, color if takes_color else 0, is_loaded
            )
        if isinstance(kind, Fifo):
            for variable in (kind.buffer, kind.state):
                tile.address(variable)
            ring, state = kind.storage(tile.storage)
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
        fifos, settings = _fifos(operands), self.settings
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
        vector.result = code.retyped(0, machine_types.I32) if _fifos(operands) else None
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
        vector.priority = next((each for each in priorities if each is not None), 0)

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


def _fifos(operands: list[Operand]) -> list[tuple[Fifo, bool]]:
    """Each with whether it is written."""
    return [(each.kind, place == 0) for place, each in enumerate(operands) if isinstance(each.kind, Fifo)]


def _check_actions(operands: list[Operand], is_async: bool) -> None:
    """At a full or an empty FIFO, a simulated microthread always waits."""
    actions = [fifo.actions[is_written] for fifo, is_written in _fifos(operands)]
    for action in actions:
        if is_async and action in ("terminate", "fault"):
            raise unsupported(f"the action {action} of a FIFO in an async operation", "use test_or_suspend")
        if not is_async and action in ("fault", "suspend") and len(actions) > 1:
            raise unsupported(f"the action {action} in an operation on two FIFOs", "use test_or_suspend")


def fifo_length(fifo: Fifo, is_written: bool) -> Place:
    return place_of(fifo.lengths).part(types.U16, int(is_written), 2 * is_written)


def length_of(code: Code, operands: list[Operand]) -> Whole:
    """A fabric input decides, and else the last source of a send. In memory the shortest operand does."""
    sized = [each for each in reversed(operands) if each.length is not None]
    if not sized:
        fifos = _fifos(operands)
        with code.free():
            return memory.load(code, fifo_length(*fifos[-1])).data if fifos else 1
    first = next((each for each in sized if isinstance(each.kind, Fabric) and each.kind.is_input), sized[0])
    length = first.length
    assert length is not None
    if not any(isinstance(each.kind, Fabric) for each in operands):
        for other in sized[1:]:
            if other.length != length:
                length = _shorter(code, length, other.length or 0)
    elif isinstance(length, int):
        return MAX_VECTOR_LENGTH if length == ENDLESS else length
    elif all(not isinstance(each.kind, Memory) for each in operands):
        with code.free():
            length, is_finite = code.aside(Op.ADD, length, 0), ir.Label()
            code.emit(ir.Branch(~Order.EQUAL, length, ENDLESS, is_finite))
            code.emit(ir.Move(length, MAX_VECTOR_LENGTH))
            code.place(is_finite)
    return length


def _shorter(code: Code, a: Whole, b: Whole) -> Whole:
    with code.free():
        code.emit(ir.Check(Bound.LENGTHS, a, Order.EQUAL, b))
        if isinstance(a, int) and isinstance(b, int):
            return min(a, b)
        length, is_shorter = code.aside(Op.ADD, a, 0), ir.Label()
        code.emit(ir.Branch(Order.LESS, length, b, is_shorter))
        code.emit(ir.Move(length, b))
        code.place(is_shorter)
    return length


def first_element(code: Code, operand: Operand, type: ScalarType, index: Whole = 0) -> ir.Element:
    assert isinstance(operand.kind, Memory)
    at = operand.address
    if operand.kind.takes_index and index != 0:
        at = code.aside(Op.ADD, at, code.aside(Op.MULTIPLY, index, 2))
    place = Place(types.U16, None, None, *((at, None) if isinstance(at, int) else (0, at)))
    return memory.element_at(code, place, type)


def save_address(code: Code, operand: Operand, length: Whole, size: int) -> None:
    """Move a register that was loaded with `save_address` past the elements of an operation."""
    if not (operand.settings.saves_address and operand.register and isinstance(operand.kind, Memory)):
        return
    rounds, stride = length, operand.stride
    with code.free():
        if operand.is_circle:
            passed = code.aside(Op.ADD, operand.phase, length)
            position = code.aside(Op.REMAINDER, passed, operand.kind.dimensions[0][0])
            memory.store(code, operand.register.place("stride"), Value(types.I16, position))
            return
        for inner, outer_stride in operand.kind.dimensions:
            rounds, stride = code.aside(Op.QUOTIENT, rounds, max(inner, 1)), outer_stride
        reach = code.aside(Op.MULTIPLY, code.aside(Op.MULTIPLY, rounds, stride), size)
        address = code.aside(Op.ADD, operand.address, reach)
        memory.store(code, operand.register.place("address"), Value(types.ADDRESS, address))


def element_of(code: Code, operand: Operand, number: Scalar, type: ScalarType) -> ir.Element:
    """An operand in memory, after so many elements."""
    assert isinstance(operand.kind, Memory)
    index, stride = first_element(code, operand, type).index, operand.step
    rest = code.aside(Op.ADD, number, operand.phase) if operand.is_circle else number
    for length, next_stride in operand.kind.dimensions:
        steps = code.aside(Op.REMAINDER, rest, max(length, 1))
        index = code.aside(Op.ADD, index, code.aside(Op.MULTIPLY, steps, stride))
        rest, stride = code.aside(Op.QUOTIENT, rest, max(length, 1)), next_stride
    return ir.Element(type, None, code.aside(Op.ADD, index, code.aside(Op.MULTIPLY, rest, stride)))
