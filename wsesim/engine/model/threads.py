"""One cycle of the vector operations that have a fabric operand: the microthreads, and the main thread."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import bits, lowest_bit
from wsesim.engine.model.buffers import readable, receive, send, writable
from wsesim.engine.model.elements import next_element
from wsesim.engine.model.fifos import awaits_fifo
from wsesim.engine.model.hazards import check_end, note_hazard
from wsesim.engine.model.notices import is_nan, notice_nan
from wsesim.engine.model.options import (
    CONTROL_MARK,
    advance_after_last,
    awaits_color,
    take_color,
    zero_source,
)
from wsesim.engine.model.parts import operation_of, second_input
from wsesim.engine.model.recording.logs import log_completion
from wsesim.engine.model.recording.profiling import charge, record_end
from wsesim.engine.model.recording.work import count_thread
from wsesim.engine.model.state import NEVER, Activity, Chip, Hazard, Thread, Tile
from wsesim.engine.model.tasks import account_waiting, activate, control_task, takes_controls
from wsesim.image.functions import Function
from wsesim.image.isa import INDEX_SHIFT, MAIN_THREAD, NO_CONTROL_TASK, NONE, Completion, Option

# The halves of the datapath. A plain send or receive may need only one.
SENDING, RECEIVING, WHOLE_DATAPATH = 1, 2, 3


@inline
def inputs_of(thread: Thread) -> int:
    """The set of its input queues."""
    inputs = 0 if thread.input == NONE else 1 << thread.input
    return inputs if second_input(thread) == NONE else inputs | (1 << second_input(thread))


@inline
def run_threads(chip: Chip, tile: Tile, now: int) -> None:
    """Let threads complete, or move a wavelet each."""
    complete_due(chip, tile, tile.running, now)
    ready = 0
    for index in bits(tile.running):
        thread = tile.threads[index]
        if thread.remaining and thread_due(chip, tile, thread) <= now and not is_held(tile, thread, now):
            ready |= 1 << index
    for index in bits(_arbitrate(tile, ready)):
        advance(chip, tile, index, now)
    if ready and is_shared(tile, now):
        delay_main_thread(chip, tile)


@inline
def is_shared(tile: Tile, now: int) -> bool:
    return tile.shared_from <= now < tile.shared_until


@inline
def is_held(tile: Tile, thread: Thread, now: int) -> bool:
    """Whether it has to wait for the main thread's operation in memory."""
    return is_shared(tile, now) and thread.priority <= tile.main_priority


@inline
def thread_due(chip: Chip, tile: Tile, thread: Thread) -> int:
    """When the thread has its next wavelet, and room for the result."""
    due = _irregular_due(chip, tile, thread) if thread.is_irregular else input_due(chip, tile, thread.input)
    return max(thread.ready, due, output_due(chip, tile, thread.output))


@inline
def output_due(chip: Chip, tile: Tile, queue: int) -> int:
    return 0 if queue == NONE else writable(chip.slots[tile.outputs[queue].slot])


@inline
def input_due(chip: Chip, tile: Tile, queue: int) -> int:
    if queue == NONE:
        return 0
    slot = chip.slots[tile.inputs[queue].slot]
    return NEVER if slot.control and not chip.is_raw else readable(slot)  # then it is for a task


@compiled
def _irregular_due(chip: Chip, tile: Tile, thread: Thread) -> int:
    if awaits_fifo(tile, thread) or awaits_color(chip, tile, thread):
        return NEVER
    due = input_due(chip, tile, thread.input)
    if thread.input != NONE and takes_controls(chip, thread):
        due = readable(chip.slots[tile.inputs[thread.input].slot])
    return max(due, input_due(chip, tile, second_input(thread)))


@inline
def _arbitrate(tile: Tile, ready: int) -> int:
    """The highest priority goes first, and among equals the thread that has waited longest."""
    winners, taken = 0, 0
    while ready:
        first = lowest_bit(ready)
        for index in bits(ready):
            rival, best = tile.threads[index], tile.threads[first]
            is_older = rival.priority == best.priority and rival.ready < best.ready
            if rival.priority > best.priority or is_older:
                first = index
        if not tile.threads[first].needs & taken:
            winners |= 1 << first
            taken |= tile.threads[first].needs
        ready &= ~(1 << first)
    return winners


@inline
def advance(chip: Chip, tile: Tile, index: int, now: int) -> None:
    """Move the next wavelet of a thread that is due."""
    thread = tile.threads[index]
    if thread.is_irregular and operation_of(chip, thread).options:
        _advance_with_options(chip, tile, index, now)
        return
    payload = _take_and_compute(chip, tile, thread, now)
    if thread.output != NONE:
        send(chip, tile, thread.output, payload, thread.control, now)
    rest(chip, tile, index, now)


@inline
def rest(chip: Chip, tile: Tile, index: int, now: int) -> None:
    """After a move."""
    thread = tile.threads[index]
    goes_on = thread.remaining or index == MAIN_THREAD
    thread.ready = now + (1 if goes_on else chip.constants.completion_cycles)
    tile.finish = max(tile.finish, now + 1)


@inline
def _take_and_compute(chip: Chip, tile: Tile, thread: Thread, now: int) -> int:
    a = 0 if thread.input == NONE else receive(chip, tile, thread.input, now)
    b = a if second_input(thread) == NONE else receive(chip, tile, second_input(thread), now)
    payload, makes_nan = next_wavelet(tile, thread, a, b)
    if makes_nan:
        notice_nan(tile, thread.pc, NONE, now)  # the core may have gone on, so the state says nothing
    return payload


@compiled
def next_wavelet(tile: Tile, thread: Thread, a: int, b: int) -> tuple[int, bool]:
    """Compute the elements of one wavelet from those that have arrived. Also says whether one is a NaN.

    A 16-bit element lies in a wavelet's low half, and a packed second one or an index in its high half.
    """
    first = next_element(tile, thread, a, b)
    second = next_element(tile, thread, a >> 16, b >> 16) if thread.packed and thread.remaining else 0
    has_nan = is_nan(first, thread.type) or is_nan(second, thread.type)
    index = thread.destination.stride & 0xFFFF  # a queue has no stride, so the index is kept there
    return first | (second << 16) | (index << INDEX_SHIFT), has_nan and thread.function != Function.MOVE


@inline
def delay_main_thread(chip: Chip, tile: Tile) -> None:
    if chip.recording.is_on:
        charge(chip, tile, tile.pc - 1, Activity.VECTOR, tile.ready, 1)
    tile.shared_until += 1
    tile.ready += 1
    tile.accounted += 1
    tile.finish = max(tile.finish, tile.ready)
    tile.counters.cycles[Activity.VECTOR] += 1


@inline
def complete_due(chip: Chip, tile: Tile, threads: int, now: int) -> None:
    for index in bits(threads):
        if not tile.threads[index].remaining and tile.threads[index].ready <= now:
            complete(chip, tile, index, now)


@compiled
def complete(chip: Chip, tile: Tile, index: int, now: int) -> None:
    thread = tile.threads[index]
    account_waiting(chip, tile, now)
    count_thread(chip, tile, index)
    check_end(tile, thread, thread.pc, now)
    record_end(chip, tile, index, now)
    log_completion(chip, tile, index, now)
    tile.running &= ~(1 << index)
    tile.irregular &= ~(1 << index)
    tile.inputs_in_use &= ~inputs_of(thread)
    if thread.output != NONE:
        tile.outputs_in_use &= ~(1 << thread.output)
    for other in bits(tile.running if chip.shares_outputs else 0):
        if tile.threads[other].output != NONE:
            tile.outputs_in_use |= 1 << tile.threads[other].output
    if index == MAIN_THREAD:
        tile.ready = now
    elif thread.completion == Completion.ACTIVATE:
        activate(tile, thread.task)
    elif thread.completion == Completion.UNBLOCK:
        tile.blocked &= ~(1 << thread.task)
    tile.finish = max(tile.finish, now + 1)


@compiled
def _advance_with_options(chip: Chip, tile: Tile, index: int, now: int) -> None:
    thread = tile.threads[index]
    operation, remaining = operation_of(chip, thread), thread.remaining
    options, is_control = operation.options, thread.control
    if thread.input != NONE:
        arrived = chip.slots[tile.inputs[thread.input].slot]
        if arrived.control and options & Option.END_ON_CONTROL:
            if not chip.is_raw and control_task(arrived.payload) == NO_CONTROL_TASK:
                receive(chip, tile, thread.input, now)  # any other stays in the queue, for its task
            thread.completion, thread.task = operation.control_completion, operation.control_task
            complete(chip, tile, index, now)
            return
        if options & Option.DROP_DATA and not arrived.control:
            receive(chip, tile, thread.input, now)
            rest(chip, tile, index, now)
            return
        if options & Option.MARK_CONTROL:
            if not arrived.control and arrived.payload & CONTROL_MARK:
                note_hazard(tile, Hazard.MARKED_DATA, thread.pc, now)
            arrived.payload = arrived.payload & ~CONTROL_MARK | CONTROL_MARK * arrived.control
    take_color(chip, tile, thread, now)
    payload = _take_and_compute(chip, tile, thread, now)
    if options & (Option.ZERO_A | Option.ZERO_B):
        source = thread.a if options & Option.ZERO_A else thread.b
        zero_source(tile, thread, source, remaining - thread.remaining)
    if options & Option.RESTORE_CONTROL:
        is_control = payload & CONTROL_MARK == CONTROL_MARK
        if chip.is_raw or not is_control:  # or else the mark stays, as the form of a sentinel
            payload &= ~CONTROL_MARK
    if thread.output != NONE:
        send(chip, tile, thread.output, payload, is_control, now)
        if options & Option.ADVANCE_SWITCH and not thread.remaining:
            advance_after_last(chip, tile, thread.output)
    rest(chip, tile, index, now)
