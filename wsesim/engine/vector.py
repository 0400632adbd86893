"""Issuing a vector operation: checking its descriptors and setting it going."""

from __future__ import annotations

from wsesim.engine.arithmetic import element_bytes
from wsesim.engine.banks import throttled_cycles, vector_cycles
from wsesim.engine.elements import all_elements
from wsesim.engine.jit import compiled, inline
from wsesim.engine.notices import check_results, notice_clashes, sender_of
from wsesim.engine.primitives import bits
from wsesim.engine.recorder import charge_line, record_start
from wsesim.engine.state import BANK_CLASH, Activity, Chip, Cursor, Problem, Thread, Tile
from wsesim.engine.threads import RECEIVING, SENDING, WHOLE_DATAPATH, Shape
from wsesim.lowered.isa import NONE, Function, Operand, Place, Term, VectorOperation


@inline
def _value(tile: Tile, term: Term) -> int:
    return tile.registers[term.register] + term.constant


@inline
def _queue(operand: Operand) -> int:
    return operand.start.constant if operand.place == Place.QUEUE else NONE


@inline
def _input_queue(operation: VectorOperation) -> int:
    return max(_queue(operation.a), _queue(operation.b))


@inline
def uses_fabric(operation: VectorOperation) -> bool:
    return _input_queue(operation) != NONE or _queue(operation.destination) != NONE


@compiled
def objection(tile: Tile, operation: VectorOperation) -> tuple[int, int]:
    """The rule that issuing the operation now would break, if any, and the value that breaks it."""
    length = _value(tile, operation.destination.length)
    if length < 0:
        return Problem.NEGATIVE_LENGTH.value, length
    for operand in (operation.destination, operation.a, operation.b):
        if operand.place != Place.MEMORY and operand.place != Place.QUEUE:
            continue
        if _value(tile, operand.length) != length:
            return Problem.LENGTH_MISMATCH.value, _value(tile, operand.length)
        if operand.place == Place.MEMORY and length:
            first = _value(tile, operand.start)
            last = first + (length - 1) * _value(tile, operand.stride)
            if min(first, last) < 0 or max(first, last) >= operand.limit:
                return Problem.VECTOR_BOUNDS.value, last if 0 <= first < operand.limit else first
    source, sink = _input_queue(operation), _queue(operation.destination)
    if tile.running >> operation.thread & 1:
        return Problem.THREAD_BUSY.value, int(operation.thread)
    if source != NONE and tile.inputs_in_use >> source & 1:
        return Problem.INPUT_QUEUE_BUSY.value, source
    if sink != NONE and tile.outputs_in_use >> sink & 1:
        return Problem.OUTPUT_QUEUE_BUSY.value, sink
    return Problem.NONE.value, 0


@inline
def endangered_sender(tile: Tile, operation: VectorOperation) -> int:
    """A thread that has yet to send an element which the operation writes, or NONE."""
    to, size = operation.destination, element_bytes(operation.type)
    if to.place != Place.MEMORY or not tile.outputs_in_use:
        return NONE
    at = _value(tile, to.start) + (to.base >> size // 2)
    return sender_of(tile, size, at, _value(tile, to.stride), _value(tile, to.length))


@inline
def _load(tile: Tile, operation: VectorOperation) -> Thread:
    thread = tile.threads[operation.thread]
    thread.function, thread.type = operation.function, operation.type
    thread.remaining = _value(tile, operation.destination.length)
    thread.factor = _value(tile, operation.factor)
    size = element_bytes(operation.type)
    _aim(tile, thread.destination, operation.destination, size)
    _aim(tile, thread.a, operation.a, size)
    _aim(tile, thread.b, operation.b, size)
    return thread


@inline
def _aim(tile: Tile, cursor: Cursor, operand: Operand, size: int) -> None:
    cursor.place, cursor.stride = operand.place, _value(tile, operand.stride)
    cursor.at = _value(tile, operand.start) + (operand.base >> size // 2)


@compiled
def run_in_memory(chip: Chip, tile: Tile, operation: VectorOperation, pc: int, start: int) -> int:
    """Do a memory-to-memory operation at once, and return the cycles for which it holds the datapath."""
    thread = _load(tile, operation)
    cycles, clashes = vector_cycles(chip, thread)
    cycles += throttled_cycles(chip, tile, thread, cycles - clashes, start)
    tile.wide_until = start + cycles
    at, count = thread.destination.at, thread.remaining
    all_elements(tile, thread)
    check_results(chip, tile, thread, at, count, pc, start)
    if tile.running:
        tile.shared_from, tile.shared_until = start, start + cycles
    tile.counters.cycles[Activity.VECTOR.value] += cycles
    notice_clashes(tile, pc, clashes)
    if chip.recording.is_on:
        charge_line(chip, tile, pc, BANK_CLASH, clashes)
    return cycles


@compiled
def start_thread(chip: Chip, tile: Tile, operation: VectorOperation, pc: int, issued: int) -> None:
    thread = _load(tile, operation)
    thread.ready, thread.pc = issued + chip.constants.start_cycles, pc
    thread.priority, thread.packed, thread.control = operation.priority, operation.packed, operation.control
    thread.completion, thread.task = operation.completion, operation.task
    thread.input, thread.output = _input_queue(operation), _queue(operation.destination)
    _classify(chip, thread)
    record_start(chip, tile, operation.thread, issued)
    tile.running |= 1 << operation.thread
    if thread.input != NONE:
        tile.inputs_in_use |= 1 << thread.input
    if thread.output != NONE:
        tile.outputs_in_use |= 1 << thread.output
        tile.sending |= 1 << tile.outputs[thread.output].color
    if thread.remaining:
        _mark_streamed(tile, thread, thread.destination)
        _mark_streamed(tile, thread, thread.a)
        _mark_streamed(tile, thread, thread.b)
    for other in bits(tile.running & ~(1 << operation.thread)):
        tile.entangled |= _overwrites(thread, tile.threads[other]) or _overwrites(tile.threads[other], thread)


@inline
def _classify(chip: Chip, thread: Thread) -> None:
    moves = thread.function == Function.MOVE
    sends, receives = thread.output != NONE, thread.input != NONE
    thread.needs, thread.shape = WHOLE_DATAPATH, Shape.GENERAL.value
    if moves and sends != receives and chip.constants.paired_moves:
        thread.needs = SENDING if sends else RECEIVING
    if moves and element_bytes(thread.type) == 4 and thread.a.place != Place.SCALAR:
        thread.shape = (Shape.FORWARD if sends and receives else Shape.SEND if sends else Shape.RECEIVE).value


@inline
def extent(thread: Thread, cursor: Cursor) -> tuple[int, int]:
    """The addresses from which and up to which an operand has yet to go."""
    size, last = element_bytes(thread.type), cursor.at + (thread.remaining - 1) * cursor.stride
    return min(cursor.at, last) * size, (max(cursor.at, last) + 1) * size


@inline
def _mark_streamed(tile: Tile, thread: Thread, cursor: Cursor) -> None:
    if cursor.place == Place.MEMORY:
        low, high = extent(thread, cursor)
        tile.streamed_from = min(tile.streamed_from, low) if tile.streamed_until else low
        tile.streamed_until = max(tile.streamed_until, high)


@compiled
def _overwrites(writer: Thread, other: Thread) -> bool:
    if writer.destination.place != Place.MEMORY or not writer.remaining or not other.remaining:
        return False
    low, high = extent(writer, writer.destination)
    for cursor in (other.destination, other.a, other.b):
        other_low, other_high = extent(other, cursor)
        if cursor.place == Place.MEMORY and low < other_high and other_low < high:
            return True
    return False
