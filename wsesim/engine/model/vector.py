"""Issuing a vector operation, once `operands` has found no broken rule."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.model.arithmetic import element_bytes
from wsesim.engine.model.banks import throttled_cycles, vector_cycles
from wsesim.engine.model.elements import all_elements, has_walk
from wsesim.engine.model.fifos import fifo_allowance, note_shortage, plan_fifo
from wsesim.engine.model.hazards import check_end, check_start
from wsesim.engine.model.notices import check_results, notice_clashes
from wsesim.engine.model.operands import queue_of
from wsesim.engine.model.recording.logs import log_start
from wsesim.engine.model.recording.profiling import charge_clashes, record_start
from wsesim.engine.model.recording.work import count_work
from wsesim.engine.model.state import OPERANDS, Activity, Chip, Cursor, Thread, Tile
from wsesim.engine.model.threads import RECEIVING, SENDING, WHOLE_DATAPATH, inputs_of
from wsesim.engine.model.walks import first_index, is_walk, plan_walk, value_of
from wsesim.image.functions import Function
from wsesim.image.isa import MAIN_THREAD, NONE, Operand, Place, VectorOperation


@inline
def _load_thread(chip: Chip, tile: Tile, operation: VectorOperation, pc: int) -> Thread:
    thread = tile.threads[operation.thread]
    thread.function, thread.type = operation.function, operation.type
    thread.remaining = value_of(tile, operation.destination.length)
    thread.factor = value_of(tile, operation.factor)
    size = element_bytes(operation.type)
    _set_cursor(tile, thread.destination, operation.destination, size)
    _set_cursor(tile, thread.a, operation.a, size)
    _set_cursor(tile, thread.b, operation.b, size)
    if has_walk(thread):
        _plan_walks(tile, thread, operation)
    if operation.may_stop:
        thread.remaining = _length_that_fits(tile, operation, thread.remaining)
        tile.registers[chip.code[pc].result] = thread.remaining
    return thread


@inline
def _set_cursor(tile: Tile, cursor: Cursor, operand: Operand, size: int) -> None:
    cursor.place, cursor.stride = operand.place, value_of(tile, operand.stride)
    cursor.at = first_index(tile, operand, size)


@compiled
def _plan_walks(tile: Tile, thread: Thread, operation: VectorOperation) -> None:
    cursors, size = (thread.destination, thread.a, thread.b), element_bytes(operation.type)
    for number, operand in enumerate((operation.destination, operation.a, operation.b)):
        if is_walk(operand.place):
            cursors[number].at = at = OPERANDS * operation.thread + number
            if operand.place == Place.FIFO:
                plan_fifo(tile, tile.walks[at], operand, size, number == 0)
            else:
                plan_walk(tile, tile.walks[at], operand, size)


@compiled
def _length_that_fits(tile: Tile, operation: VectorOperation, length: int) -> int:
    """How many elements the operation's FIFOs allow. Those that fall short remember it."""
    fitting = length
    for number, operand in enumerate((operation.destination, operation.a, operation.b)):
        if operand.place == Place.FIFO:
            allowed = fifo_allowance(tile, operand.start.constant, operand.limit, number == 0)
            fitting = min(fitting, allowed)
            if allowed < length:
                note_shortage(tile, operand.start.constant, number == 0)
    return fitting


@compiled
def run_in_memory(chip: Chip, tile: Tile, operation: VectorOperation, pc: int, start: int) -> int:
    """Do a memory-to-memory operation at once, and return the cycles for which it holds the datapath."""
    thread = _load_thread(chip, tile, operation, pc)
    cycles, clashes = vector_cycles(chip, tile, thread)
    cycles += throttled_cycles(chip, tile, thread, cycles, clashes, start)
    cycles = max(cycles, chip.code[pc].taken_cycles)
    tile.wide_until = start + cycles
    at, count = thread.destination.at, thread.remaining
    count_work(chip, tile, pc, count, NONE)
    if chip.recording.is_on and clashes:
        charge_clashes(chip, tile, thread, pc, clashes)
    all_elements(tile, thread)
    check_results(chip, tile, thread, at, count, pc, start)
    check_end(tile, thread, pc, start)
    if tile.running:
        tile.shared_from, tile.shared_until = start, start + cycles
    tile.counters.cycles[Activity.VECTOR] += cycles
    if clashes:
        notice_clashes(tile, pc, clashes)
    return cycles


@compiled
def start_thread(chip: Chip, tile: Tile, operation: VectorOperation, pc: int, issued: int) -> int:
    """Returns the cycles for which the core waits. It sends words itself until the way ahead is full."""
    thread = _load_thread(chip, tile, operation, pc)
    thread.pc, thread.uncounted = pc, thread.remaining
    thread.ready = max(issued + chip.constants.start_cycles, tile.ready + 1)  # threads have done this cycle
    thread.priority, thread.packed, thread.control = operation.priority, operation.packed, operation.control
    thread.completion, thread.task = operation.completion, operation.task
    thread.input = queue_of(operation.a if operation.a.place == Place.QUEUE else operation.b)
    thread.output, thread.is_irregular = queue_of(operation.destination), operation.is_irregular
    thread.color = min(value_of(tile, operation.destination.phase) & 0xFFFF, 127)
    thread.needs = _needs(chip, thread)
    check_start(chip, tile, thread, operation.thread, issued)
    record_start(chip, tile, operation.thread, issued)
    log_start(chip, tile, operation.thread, issued)
    tile.running |= 1 << operation.thread
    tile.irregular |= operation.is_irregular << operation.thread
    tile.inputs_in_use |= inputs_of(thread)
    if thread.output != NONE:
        tile.outputs_in_use |= 1 << thread.output
    if operation.thread == MAIN_THREAD or thread.input != NONE or thread.is_irregular:
        return 0
    held = max(min(thread.remaining >> thread.packed, chip.constants.eager_words) - 1, 0)
    tile.counters.cycles[Activity.VECTOR] += held
    return held


@inline
def _needs(chip: Chip, thread: Thread) -> int:
    sends, receives = thread.output != NONE, thread.input != NONE
    if thread.function == Function.MOVE and sends != receives and chip.constants.paired_moves:
        return SENDING if sends else RECEIVING
    return WHOLE_DATAPATH
