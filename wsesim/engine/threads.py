"""One cycle of the vector operations that have a fabric operand: the microthreads, and the main thread."""

from __future__ import annotations

from enum import IntEnum

from wsesim.engine.buffers import receive, send
from wsesim.engine.elements import next_element
from wsesim.engine.jit import compiled, inline
from wsesim.engine.primitives import bits, lowest_bit
from wsesim.engine.state import NEVER, Activity, Chip, Thread, Tile
from wsesim.engine.tasks import activate
from wsesim.lowered.isa import MAIN_THREAD, NONE, Completion

# The halves of the datapath. A plain send or receive may need only one.
SENDING, RECEIVING, WHOLE_DATAPATH = 1, 2, 3


class Shape(IntEnum):
    """The common 32-bit moves, which skip the general path."""

    GENERAL = 0
    SEND = 1
    RECEIVE = 2
    FORWARD = 3


@inline
def run_threads(chip: Chip, tile: Tile, now: int) -> int:
    """Let threads move a wavelet each. Returns the next cycle in which a thread might do or need more."""
    wake, ready, wanted, contested = NEVER, 0, 0, 0
    activity = Activity.IDLE.value
    held = tile.vector_from <= now < tile.vector_until
    for index in bits(tile.running):
        thread = tile.threads[index]
        due, waiting = _due(chip, tile, thread, now)
        if due <= now and thread.remaining == 0:
            _complete(tile, index, now)
        elif due > now:
            wake, activity = min(wake, due), max(activity, waiting)
        elif held and thread.priority <= tile.main_priority:
            wake = min(wake, tile.vector_until)
        else:
            ready, contested, wanted = (
                ready | 1 << index,
                contested | wanted & thread.needs,
                wanted | thread.needs,
            )
    if not ready:
        tile.activity = activity
        return wake
    for index in bits(_arbitrate(tile, ready) if contested else ready):
        _advance(chip, tile, index, now)
    if held:
        _delay_main_thread(tile)
    tile.activity = Activity.VECTOR.value
    tile.finish = max(tile.finish, now + 1)
    return now + 1


@inline
def _due(chip: Chip, tile: Tile, thread: Thread, now: int) -> tuple[int, int]:
    """When the first thing that the thread waits for is there, and what that is."""
    if thread.ready > now or thread.remaining == 0:
        return thread.ready, Activity.IDLE.value
    if thread.input != NONE:
        slot = chip.slots[tile.inputs[thread.input].slot]
        if slot.readable > now:
            return slot.readable, Activity.RECEIVE_WAIT.value
        if slot.control:  # it is for a control task
            return NEVER, Activity.RECEIVE_WAIT.value
    if thread.output != NONE:
        return chip.slots[tile.outputs[thread.output].slot].writable, Activity.SEND_WAIT.value
    return now, Activity.IDLE.value


@compiled
def _arbitrate(tile: Tile, ready: int) -> int:
    """The highest priority goes first, and among equals the thread that has waited longest."""
    winners, taken = 0, 0
    while ready:
        first = lowest_bit(ready)
        for index in bits(ready):
            rival, best = tile.threads[index], tile.threads[first]
            if rival.priority > best.priority or (
                rival.priority == best.priority and rival.served < best.served
            ):
                first = index
        if not tile.threads[first].needs & taken:
            winners, taken = winners | 1 << first, taken | tile.threads[first].needs
        ready &= ~(1 << first)
    return winners


@inline
def _advance(chip: Chip, tile: Tile, index: int, now: int) -> None:
    thread = tile.threads[index]
    payload = int(receive(chip, tile, thread.input, now)) if thread.input != NONE else 0
    if thread.shape == Shape.GENERAL:
        payload = _next_wavelet(tile, thread, payload)
    else:
        thread.remaining -= 1
        if thread.shape == Shape.SEND:
            payload = tile.words[thread.a.at]
            thread.a.at += thread.a.stride
        elif thread.shape == Shape.RECEIVE:
            tile.words[thread.destination.at] = payload
            thread.destination.at += thread.destination.stride
    if thread.output != NONE:
        send(chip, tile, thread.output, payload, thread.control, now)
    thread.served = now
    if thread.remaining == 0:
        thread.ready = now + (1 if index == MAIN_THREAD else chip.constants.completion_cycles)


@compiled
def _next_wavelet(tile: Tile, thread: Thread, arrived: int) -> int:
    """A 16-bit element lies in a wavelet's low half, and a packed second one in its high half."""
    payload = next_element(tile, thread, arrived)
    if thread.packed and thread.remaining:
        payload |= next_element(tile, thread, arrived >> 16) << 16
    return payload


@inline
def _delay_main_thread(tile: Tile) -> None:
    tile.vector_until += 1
    tile.ready += 1
    tile.accounted += 1
    tile.finish = max(tile.finish, tile.ready)
    tile.counters.cycles[Activity.VECTOR.value] += 1


@compiled
def _complete(tile: Tile, index: int, now: int) -> None:
    thread = tile.threads[index]
    tile.running &= ~(1 << index)
    if thread.input != NONE:
        tile.inputs_in_use &= ~(1 << thread.input)
    if thread.output != NONE:
        tile.outputs_in_use &= ~(1 << thread.output)
    if not tile.running:
        tile.streamed_from = tile.streamed_until = 0
    if index == MAIN_THREAD:
        tile.ready = now
    elif thread.completion == Completion.ACTIVATE:
        activate(tile, thread.task)
    elif thread.completion == Completion.UNBLOCK:
        tile.blocked &= ~(1 << thread.task)
    tile.finish = max(tile.finish, now + 1)
