"""The vector operations of the image."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from wsesim.backend import ir
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Scalar, Whole
from wsesim.backend.types import I16, I32, U16, U32, ScalarType
from wsesim.errors import CompileError
from wsesim.frontends.python.dsl.types import BOOL
from wsesim.frontends.python.translate.known_locals import as_constant
from wsesim.frontends.python.translate.resources import Resources
from wsesim.frontends.python.translate.scalars import (
    Scalars,
    bits_of,
    check_assignable,
    check_function,
    type_of,
)
from wsesim.frontends.python.translate.slices import Slices, as_operand
from wsesim.frontends.python.translate.values import (
    ControlWavelet,
    FifoPart,
    Formula,
    Slice,
    Stream,
    describe,
    is_bool,
    is_vector,
)
from wsesim.frontends.python.translate.vectors.formulas import formula, one_type
from wsesim.image.functions import Function
from wsesim.image.isa import MAIN_THREAD, Completion, Option
from wsesim.machine import Machine

_KEEPS_BOOLS = (
    Function.MOVE,
    Function.MULTIPLY,
    Function.MAXIMUM,
    Function.MINIMUM,
    Function.AND,
    Function.OR,
    Function.XOR,
)


@dataclass(frozen=True)
class Threading:
    """Which thread runs an operation, and what its end does."""

    priority: int
    thread: int = MAIN_THREAD
    completion: Completion = Completion.NOTHING
    task: ir.Task | None = None
    may_stop: bool = False
    on_control: tuple[Completion, ir.Task | None] | None = None  # if a control wavelet ends it


class Operations:
    def __init__(self, scalars: Scalars, slices: Slices, resources: Resources) -> None:
        self._scalars, self._slices, self._resources = scalars, slices, resources

    def _factor(self, work: Formula, type: ScalarType) -> Whole:
        given = _scalar(0 if work.factor is None else self._scalars.fitting(work.factor, type), type)
        if not work.subtracts:
            return given
        if isinstance(given, Scalar):
            return self._scalars.compute(Function.NEGATE, type, given)
        return bits_of(-float(as_constant(work.factor)), type) if type.is_float else -given

    def issue(self, destination: Any, source: Any, threading: Threading) -> Scalar | None:
        """Returns the elements done, if the operation may stop."""
        destination, is_control = as_operand(destination), isinstance(source, ControlWavelet)
        if is_control:
            if not isinstance(destination, Stream):
                raise CompileError("a control wavelet can only be sent", "assign it to an output queue")
            source = source.payload
        work = _fifo_last(source if isinstance(source, Formula) else formula(Function.MOVE, source))
        operands = [destination, work.a, work.b]
        has_fifo = any(isinstance(each, FifoPart) for each in operands)
        _check_sources([work.a, work.b], self._resources.machine)
        if threading.may_stop and not has_fifo:
            raise CompileError("an attempt needs a FIFO among its operands", "write destination[:] = source")
        is_indexed = isinstance(destination, Stream) and destination.index is not None
        packed = _packing(operands) and not is_control
        type = U32 if is_control else _element_type(operands, work, packed or is_indexed)
        if is_indexed and (packed or type.bytes > 2):
            rule = f"an index leaves room for one 16-bit element, not for {'two' if packed else type}"
            raise CompileError(rule, "send f16, i16 or u16 through a queue that is not packed")
        assert isinstance(work.function, Function)
        check_function(work.function, type)
        check_bools(destination, work)
        operands[1:] = (self._as_element(source, work.function, destination, type) for source in operands[1:])
        length = common_length(operands)
        done = temporary(I32) if threading.may_stop else None
        to, a, b = (self._operand(each, type, length, is_written=not n) for n, each in enumerate(operands))
        vector = ir.Vector(work.function, type, to, a, b, self._factor(work, type), result=done)
        vector.is_packed, vector.is_control = packed and type.bytes == 2, is_control
        vector.thread, vector.priority = threading.thread, threading.priority
        vector.completion, vector.task = threading.completion, threading.task
        _add_options(vector, operands, threading)
        self._scalars.builder.emit(vector)
        return done

    def _as_element(self, source: Any, function: Function, destination: Any, type: ScalarType) -> Any:
        """A scalar wraps to the elements' type, except where that would change an order or a truth."""
        if source is None or is_vector(source):
            return source
        source = self._scalars.fitting(source, type)
        if function in (Function.MAXIMUM, Function.MINIMUM):
            return self._scalars.unchanged(source, type)
        is_fill = function is Function.MOVE and isinstance(destination, Slice | FifoPart)
        return self._scalars.stored_as(source, type) if is_fill else source

    def _operand(self, given: Any, type: ScalarType, length: Whole, is_written: bool) -> ir.VectorOperand:
        """`length` is the operation's, for an operand that has none of its own."""
        resources = self._resources
        if isinstance(given, Stream | FifoPart) and given.length is not None:
            length = given.length
        match given:
            case None:
                return None
            case Slice():
                return self._slices.in_memory(given)
            case Stream(queue, _, index):
                return ir.OnQueue(resources.queue(queue), length, _scalar(0 if index is None else index, U16))
            case FifoPart(fifo):
                task = fifo.on_push if is_written else fifo.on_pop
                ring, state = resources.storage(fifo), resources.fifo_state(fifo)
                return ir.InFifo(ring, state, length, task and resources.task(task))
        return _scalar(given, type)


def _add_options(vector: ir.Vector, operands: list[Any], threading: Threading) -> None:
    streams = [operand for operand in operands if isinstance(operand, Stream)]
    for stream in streams:
        vector.options |= stream.options
    is_plain_move = vector.function == Function.MOVE and vector.type.bytes == 4 and not vector.is_control
    if vector.options & (Option.MARK_CONTROL | Option.RESTORE_CONTROL) and not is_plain_move:
        raise CompileError(
            "a transformed queue only moves whole wavelets", "copy elements of u32 as they are"
        )
    if threading.on_control:
        if sum(stream.queue.is_input for stream in streams) != 1 or vector.options & Option.MARK_CONTROL:
            fix = "leave it out, or receive from one queue that is not transformed"
            raise CompileError(
                "on_control needs one input queue whose control wavelets end the operation", fix
            )
        vector.options |= Option.END_ON_CONTROL
        vector.control_completion, vector.control_task = threading.on_control


def _fifo_last(work: Formula) -> Formula:
    """The hardware takes a FIFO only as the last source."""
    if not isinstance(work.a, FifoPart) or work.b is None:
        return work
    commutes = isinstance(work.function, Function) and work.function.meaning.commutes
    if isinstance(work.b, FifoPart) or not commutes:
        fix = "put it last, or move its elements into an array first"
        raise CompileError("a FIFO cannot be the first of two sources", fix)
    return replace(work, a=work.b, b=work.a)


def _scalar(value: Any, type: ScalarType) -> Whole:
    check_assignable(value, type)
    return value if isinstance(value, Scalar) else bits_of(value, type)


def check_destination(destination: Any) -> None:
    if not isinstance(destination, Slice | Stream | FifoPart):
        raise CompileError(
            f"a vector operation cannot write to {describe(destination)}", "use an array or a queue"
        )
    if isinstance(destination, Stream) and destination.queue.is_input:
        raise CompileError("an input queue cannot be written", "send through an output_queue")


def _check_sources(sources: list[Any], machine: Machine) -> None:
    streams = [source for source in sources if isinstance(source, Stream)]
    if any(not stream.queue.is_input for stream in streams):
        raise CompileError("an output queue cannot be read", "receive through an input_queue")
    if len(streams) > 1 and (not machine["vector.two_inputs"] or streams[0].queue is streams[1].queue):
        what = "a queue twice" if streams[0].queue is streams[1].queue else f"two queues on {machine.name}"
        raise CompileError(f"one operation cannot read {what}", "receive one of them into an array first")


def check_bools(destination: Any, work: Formula) -> None:
    """No vector operation takes the truth of its results, so they must be 0 or 1 of themselves."""
    if not isinstance(destination, Slice | FifoPart) or destination.type is not BOOL:
        return
    if work.function is Function.MOVE and not is_vector(work.a):
        return  # a scalar's truth is taken beforehand
    if not _holds_bools(work):
        fix = "declare the destination as i16, or assign its elements in a loop"
        raise CompileError("this could put numbers other than 0 and 1 into a vector of bools", fix)


def _holds_bools(source: Any) -> bool:
    if isinstance(source, Formula):
        keeps = isinstance(source.function, Function) and source.function in _KEEPS_BOOLS
        return keeps and all(_holds_bools(each) for each in (source.a, source.b) if each is not None)
    if isinstance(source, Slice | FifoPart):
        return source.type is BOOL
    # Wavelets have no type, and are taken for the destination's.
    return isinstance(source, Stream) or is_bool(source) or source in (0, 1)


def _packing(operands: list[Any]) -> bool:
    choices = {bool(operand.queue.packed) for operand in operands if isinstance(operand, Stream)}
    if len(choices) > 1:
        raise CompileError("one of these queues is packed and the other is not", "declare both alike")
    return True in choices


def _element_type(operands: list[Any], work: Formula, is_narrow: bool) -> ScalarType:
    type = one_type([work.type, *(each.type for each in operands if isinstance(each, Slice | FifoPart))])
    if type == I16 and getattr(operands[0], "type", None) is BOOL:
        return BOOL
    scalars = [value for value in (work.a, work.b, work.factor) if value is not None and not is_vector(value)]
    if type or scalars:
        return type or type_of(scalars[0])
    if work.function is not Function.MOVE:
        raise CompileError("nothing here gives the type of the elements", "receive them into an array first")
    return U16 if is_narrow else U32


def common_length(operands: list[Any], may_be_one: bool = True) -> Whole:
    """It `may_be_one` for a scalar that goes to a queue or a FIFO."""
    vectors = [operand for operand in operands if is_vector(operand)]
    lengths = [vector.length for vector in vectors if vector.length is not None]
    if len(known := sorted({length for length in lengths if isinstance(length, int)})) > 1:
        raise CompileError(
            f"the operands have {known[0]} and {known[-1]} elements", "slice them to one length"
        )
    if known and known[0] < 0:
        raise CompileError(f"a length cannot be {known[0]}", "give 0 or more")
    if not lengths and (len(vectors) > 1 or not may_be_one):
        raise CompileError("nothing here gives the number of elements", "write queue[:count]")
    return lengths[0] if lengths else 1
