"""A visit to a tile: its core does what is due, and then runs ahead through all that is already certain.

It stops short of anything that its threads or its router could change or see in the meantime.
"""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from wsesim.engine.fast.overlaps import any_uses
from wsesim.engine.fast.payloads import catch_up, take_word, wavelets_of
from wsesim.engine.fast.places import color_at, threads_at, tile_at, wake
from wsesim.engine.fast.plans import note_issue, open_plain_queues, plan
from wsesim.engine.fast.state import EPOCH, INBOX, Core, Fabric, Patch
from wsesim.engine.fast.watched import look_after_taking, look_at_all
from wsesim.engine.jit.decorators import compiled, inline, intrinsic
from wsesim.engine.jit.planes import has, only
from wsesim.engine.jit.primitives import address_of, bits
from wsesim.engine.model.core import access_bytes, issue, stop_core
from wsesim.engine.model.operands import broken_rule, overwritten_sender, uses_fabric
from wsesim.engine.model.profiling import charge_time, is_traced
from wsesim.engine.model.queues import end_flushes
from wsesim.engine.model.state import NEVER, Activity, Chip, Tile
from wsesim.engine.model.tasks import eligible_tasks, enter_task, pick_task, start_task
from wsesim.engine.model.threads import complete, complete_due
from wsesim.image.isa import LAUNCH_TASK, NONE, QUEUE_TASKS, TEARDOWN_TASK, WAVELET, Instruction, Op, Place


@compiled
def visit(chip: Chip, fabric: Fabric, patch: Patch, lane: int, now: int) -> None:
    """The routers and threads have done this cycle."""
    tile, core = tile_at(chip, patch, lane), patch.cores[lane]
    complete_due(chip, tile, now)
    if max(tile.ready, core.clock) <= now:
        if tile.pc == NONE:
            _start_any(chip, fabric, patch, lane, tile, now)
        else:
            _execute(chip, fabric, patch, lane, tile, now)
    end_flushes(chip, tile, now)
    _run_ahead(chip, fabric, patch, lane, tile, now)
    plan(chip, fabric, patch, lane, tile, now)


@inline
def _start_any(chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, now: int) -> None:
    core = patch.cores[lane]
    eligible, _ = eligible_tasks(chip, tile, tile.listening & ~core.plain_inputs, now)
    for queue in bits(open_plain_queues(chip, tile, core)):
        is_empty = has(color_at(fabric, patch, 2 * tile.inputs[queue].color).counters[INBOX].is_zero, lane)
        eligible |= (not is_empty) << QUEUE_TASKS + queue
    if not eligible:
        return
    task = pick_task(chip, tile, eligible)
    queue = task - QUEUE_TASKS
    if not QUEUE_TASKS <= task < LAUNCH_TASK:
        start_task(chip, tile, task, now)
    elif core.plain_inputs >> queue & 1:
        number = 2 * tile.inputs[queue].color
        color_at(fabric, patch, number).taken |= only(lane)
        wake(patch.colors, 1 << number)
        tile.registers[WAVELET] = take_word(chip, fabric, tile, queue)
        enter_task(chip, tile, task, chip.task_tables[tile.kernel].entries[task], now)
    else:
        start_task(chip, tile, task, now)
        look_after_taking(fabric, patch, lane, tile, 1 << queue, now)


@inline
def _run_ahead(chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, now: int) -> None:
    """Complete threads, start tasks and execute them, in the order of their cycles."""
    core = patch.cores[lane]
    while tile.shared_until <= now + 1 and not tile.flushing:  # a completion may end a flush
        is_idle = tile.pc == NONE
        if is_idle and _is_exposed(chip, tile, core):
            return
        first, completion = _next_completion(fabric, patch, lane, tile, now)
        eligible = tile.activated & ~tile.blocked
        free = max(tile.ready, core.clock, now + 1) if eligible or not is_idle else NEVER
        if first != NONE and completion <= free and completion < fabric.stop:
            complete(chip, tile, first, completion)
            core.clock = max(core.clock, completion)
        elif free >= fabric.stop or (is_idle and completion <= free):
            return
        else:
            if is_idle:
                task = pick_task(chip, tile, eligible)
                enter_task(chip, tile, task, chip.task_tables[tile.kernel].entries[task], free)
            if not (_execute(chip, fabric, patch, lane, tile, now) or is_idle):
                return


@inline
def _is_exposed(chip: Chip, tile: Tile, core: Core) -> bool:
    """Whether the host or a wavelet could start a task at any time."""
    if tile.launch != NEVER or tile.teardown_colors & ~tile.halted:
        return True
    watched = tile.listening & ~core.plain_inputs & ~(tile.blocked >> QUEUE_TASKS)
    return watched != 0 or open_plain_queues(chip, tile, core) != 0


@inline
def _next_completion(fabric: Fabric, patch: Patch, lane: int, tile: Tile, now: int) -> tuple[int, int]:
    """A cycle before which no thread completes, and the thread that is sure to do so then, or NONE."""
    first, completion = NONE, NEVER
    for index in bits(tile.running):
        thread = tile.threads[index]
        if patch.cores[lane].bulk >> index & 1:
            bound = now + 1 + max(threads_at(fabric, patch, index).movers[lane].remaining - EPOCH, 1)
        elif thread.is_irregular and thread.remaining:  # a FIFO or a control wavelet can activate a task
            bound = now + 1
        else:
            bound = max(thread.ready, now + 1) + wavelets_of(thread)
        is_unsure = thread.remaining or thread.task == TEARDOWN_TASK  # the router may activate that first
        if bound < completion or (bound == completion and is_unsure):
            first, completion = NONE if is_unsure else index, bound
    return first, completion


@compiled
def _execute(chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, now: int) -> bool:
    """Go on with the current task as far as possible. Returns whether that was any further."""
    core, before = patch.cores[lane], tile.counters.instructions
    while tile.pc != NONE and tile.ready < fabric.stop and tile.shared_until <= now + 1:
        if fabric.native_code and fabric.native_entries[tile.pc] and not is_traced(chip, tile):
            _run_native(chip, fabric, tile, core)
            if tile.pc == NONE or tile.ready >= fabric.stop:
                break
        instruction, running = chip.code[tile.pc], tile.running
        configures = Op.SET_ROUTE <= instruction.op <= Op.FLUSH or instruction.op >= Op.READ_SETTING
        configures |= instruction.op == Op.ACTIVATE and instruction.constant == TEARDOWN_TASK
        if configures or _meets_threads(chip, tile, core, instruction):
            if tile.ready > now:
                break
            catch_up(chip, fabric, patch, lane, now)
        problem, bad_value = issue(chip, tile)
        patch.interpreted += 1
        if problem:
            if tile.ready <= now:  # ahead of time it is no fault yet: a thread may end first
                stop_core(chip, tile, problem, bad_value)
            break
        for index in bits(tile.running & ~running):
            note_issue(core, tile, index)
        if configures:
            look_at_all(fabric, patch, lane, now + 1)
    has_run = tile.counters.instructions != before
    if has_run and tile.pc == NONE and not chip.code[tile.last_pc].cycles:
        core.clock = tile.ready + 1  # no task starts in the cycle in which another ends
    return has_run


@inline
def _meets_threads(chip: Chip, tile: Tile, core: Core, instruction: Instruction) -> bool:
    """Whether it matters in which order the instruction and the next cycles of the threads are done."""
    if not tile.running:
        return instruction.op == Op.VECTOR and tile.flushing != 0
    if instruction.op == Op.VECTOR:
        operation = chip.vector_operations[instruction.target]
        if tile.flushing or operation.is_irregular or not uses_fabric(operation):
            return True
        if not tile.outputs_in_use or operation.destination.place == Place.QUEUE:
            return False
        problem, _ = broken_rule(tile, operation)
        return problem != 0 or overwritten_sender(tile, operation) != NONE
    if Op.LOAD_16 <= instruction.op <= Op.STORE_32:
        size, base = access_bytes(instruction), tile.registers[instruction.b] + instruction.constant
        address = base + size * tile.registers[instruction.a]
        return any_uses(tile, tile.running, address, address + size)
    return instruction.op == Op.BLOCK and core.may_unblock


@inline
def _run_native(chip: Chip, fabric: Fabric, tile: Tile, core: Core) -> None:
    start, recording, lines = tile.ready, chip.recording, 0
    if recording.is_on:
        lines = address_of(recording.by_line[tile.index * recording.columns])
    low, high = core.streamed_from, core.streamed_until if tile.running else 0
    unblocks = core.may_unblock and tile.running != 0
    executed, declared = _call(fabric.native_code, tile, low, high, unblocks, fabric.stop, lines)
    if executed:
        tile.counters.instructions += executed
        tile.counters.cycles[Activity.DECLARED] += declared
        tile.counters.cycles[Activity.SCALAR] += tile.ready - start - declared
        tile.accounted, tile.finish = tile.ready, max(tile.finish, tile.ready)
        if recording.is_on:
            charge_time(chip, tile, Activity.SCALAR, start, tile.ready - start)


@intrinsic(
    """
    %function = inttoptr i64 %code to ptr
    %outcome = call {i64, i64} %function(ptr %tile, i64 %low, i64 %high, i64 %unblocks, i64 %stop, i64 %lines)
    ret {i64, i64} %outcome
    """
)
def _call(
    code: int, tile: Tile, low: int, high: int, unblocks: bool, stop: int, lines: int
) -> tuple[int, int]:
    """Run a `NativeCode`. Returns the instructions and the declared cycles that it has done."""
