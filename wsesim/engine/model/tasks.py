"""The task scheduler: which task a free core runs next."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import bits, lowest_bit
from wsesim.engine.model.buffers import readable, receive
from wsesim.engine.model.faults import fault
from wsesim.engine.model.hazards import note_hazard
from wsesim.engine.model.parts import has_option
from wsesim.engine.model.recording.logs import log_task
from wsesim.engine.model.recording.profiling import charge
from wsesim.engine.model.recording.work import count_thread
from wsesim.engine.model.state import NEVER, Activity, Chip, Hazard, Problem, Slot, Thread, Tile
from wsesim.image.isa import (
    CONTROL_TASK_SHIFT,
    CONTROL_TASKS,
    LAUNCH_TASK,
    NO_CONTROL_TASK,
    NONE,
    QUEUE_TASKS,
    WAVELET,
    Option,
)


@inline
def control_task(payload: int) -> int:
    return (payload >> CONTROL_TASK_SHIFT) & (CONTROL_TASKS - 1)


@inline
def activate(tile: Tile, task: int) -> None:
    if tile.activated >> task & 1:
        tile.counters.merged_activations += 1
        tile.merged |= 1 << task
    tile.activated |= 1 << task


@inline
def account_waiting(chip: Chip, tile: Tile, now: int) -> None:
    """Count the cycles up to now in which the core had nothing to execute, under their reason."""
    if tile.accounted < now:
        reason = Activity.IDLE
        if tile.inputs_in_use:
            reason = Activity.RECEIVE_WAIT
        elif tile.outputs_in_use:
            reason = Activity.SEND_WAIT
        tile.counters.cycles[reason] += now - tile.accounted
        if chip.recording.is_on:
            charge(chip, tile, _awaited_operation(tile), reason, tile.accounted, now - tile.accounted)
        tile.accounted = now


@compiled
def _awaited_operation(tile: Tile) -> int:
    """The operation that a wait is charged to: the main thread's, or else the highest microthread's."""
    pc = 0
    for index in bits(tile.running):
        if tile.threads[index].input != NONE or not tile.inputs_in_use:
            pc = tile.threads[index].pc
    return pc


@inline
def close_accounts(chip: Chip, cycle: int) -> None:
    for index in range(chip.tiles.length):
        account_waiting(chip, chip.tiles[index], cycle)
        for thread in bits(chip.tiles[index].running):
            count_thread(chip, chip.tiles[index], thread)


@inline
def eligible_tasks(chip: Chip, tile: Tile, queues: int, now: int) -> tuple[int, int]:
    """The tasks that could start now, and the next cycle in which the host or one of some queues adds one."""
    eligible, later = tile.activated, tile.launch
    if tile.launch <= now:
        eligible, later = eligible | (1 << LAUNCH_TASK), NEVER
    for queue in bits(queues):
        slot = chip.slots[tile.inputs[queue].slot]
        if readable(slot) > now:
            later = min(later, readable(slot))
        elif tile.inputs_in_use >> queue & 1:
            if _starts_task(chip, slot) and not _is_for_thread(chip, tile, queue):
                eligible |= 1 << (QUEUE_TASKS + queue)
        elif _starts_task(chip, slot) or has_data_task(chip, tile, queue):
            eligible |= 1 << (QUEUE_TASKS + queue)
    return eligible & ~tile.blocked, later


@inline
def _starts_task(chip: Chip, slot: Slot) -> bool:
    """Outside raw images, a sentinel waits for the operation that it is to end."""
    return slot.control and (chip.is_raw or control_task(slot.payload) != NO_CONTROL_TASK)


@compiled
def _is_for_thread(chip: Chip, tile: Tile, queue: int) -> bool:
    """Whether the operation that reads a queue sees to its control wavelets."""
    for index in bits(tile.running):
        if tile.threads[index].input == queue and takes_controls(chip, tile.threads[index]):
            return True
    return chip.is_raw


@inline
def takes_controls(chip: Chip, thread: Thread) -> bool:
    return chip.is_raw or has_option(chip, thread, Option.END_ON_CONTROL | Option.MARK_CONTROL)


@inline
def has_data_task(chip: Chip, tile: Tile, queue: int) -> bool:
    return chip.task_tables[tile.kernel].entries[QUEUE_TASKS + queue] != NONE


@inline
def pick_task(chip: Chip, tile: Tile, eligible: int) -> int:
    """High priority goes first, and equals take turns."""
    urgent = eligible & (chip.task_tables[tile.kernel].urgent ^ tile.reprioritised)
    candidates = urgent or eligible
    later = candidates & (-1 << (tile.last_task + 1))
    return lowest_bit(later or candidates)


@compiled
def start_task(chip: Chip, tile: Tile, task: int, now: int) -> None:
    table = chip.task_tables[tile.kernel]
    pc = table.entries[task]
    if task == LAUNCH_TASK:
        pc, tile.launch = tile.launch_pc, NEVER
    elif task >= QUEUE_TASKS:
        is_control = chip.slots[tile.inputs[task - QUEUE_TASKS].slot].control
        payload = tile.registers[WAVELET] = receive(chip, tile, task - QUEUE_TASKS, now)
        if is_control:
            _check_bystanders(tile, task - QUEUE_TASKS, now)
            pc = table.control_entries[control_task(payload)]
            if pc == NONE and control_task(payload) != NO_CONTROL_TASK:
                fault(chip, tile, Problem.UNBOUND_CONTROL_TASK, control_task(payload), NONE, now)
    enter_task(chip, tile, task, pc, now)


@inline
def _check_bystanders(tile: Tile, queue: int, now: int) -> None:
    for index in bits(tile.running if tile.inputs_in_use >> queue & 1 else 0):
        if tile.threads[index].input == queue and tile.threads[index].remaining:
            note_hazard(tile, Hazard.CONTROL_IN_RECEIVE, tile.inputs[queue].color, now)


@inline
def enter_task(chip: Chip, tile: Tile, task: int, pc: int, now: int) -> None:
    account_waiting(chip, tile, now)
    log_task(chip, tile, task, now)
    tile.pc, tile.last_task = pc, task
    tile.activated &= ~(1 << task)
    tile.counters.tasks += 1
    tile.counters.cycles[Activity.SCALAR] += chip.constants.task_entry_cycles
    if chip.recording.is_on:
        charge(chip, tile, max(pc, 0), Activity.SCALAR, now, chip.constants.task_entry_cycles)
    tile.ready = tile.accounted = now + chip.constants.task_entry_cycles
    tile.finish = max(tile.finish, tile.ready)
