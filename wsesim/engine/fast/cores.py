"""A visit to a tile: its core does what is due, and then runs ahead through all that is already certain.

It stops short of anything that its threads or its router could change or see in the meantime.
"""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from wsesim.engine.fast.lookup import color_at, plain_at, plain_number, threads_at, tile_at, wake
from wsesim.engine.fast.overlaps import any_uses
from wsesim.engine.fast.payloads import take_word, wavelets_of
from wsesim.engine.fast.plans import forget_threads, note_issue, open_plain_queues, plan, unblocked_queues
from wsesim.engine.fast.polling import catch_up
from wsesim.engine.fast.prefetching import habit_of
from wsesim.engine.fast.state import LAG, QUEUE, TIMED, Core, Fabric, Habit, Patch
from wsesim.engine.fast.threads import finish_ended
from wsesim.engine.fast.watched import look_after_taking, look_at_all
from wsesim.engine.jit.decorators import compiled, inline, intrinsic
from wsesim.engine.jit.planes import has, only
from wsesim.engine.jit.primitives import address_of, bits
from wsesim.engine.model.core import access_bytes, issue, stop_core
from wsesim.engine.model.operands import broken_rule, uses_fabric
from wsesim.engine.model.queues import end_flushes
from wsesim.engine.model.races import overwritten_sender, uses_unreceived
from wsesim.engine.model.recording.legs import next_leg_start
from wsesim.engine.model.recording.profiling import charge_time, charge_work, is_traced
from wsesim.engine.model.state import NEVER, Activity, Chip, Thread, Tile
from wsesim.engine.model.tasks import eligible_tasks, enter_task, pick_task, start_task
from wsesim.engine.model.threads import complete, complete_due
from wsesim.image.isa import (
    LAUNCH_TASK,
    MAIN_THREAD,
    NONE,
    QUEUE_TASKS,
    TEARDOWN_TASK,
    WAVELET,
    Instruction,
    Op,
    Place,
)


@compiled
def visit(chip: Chip, fabric: Fabric, patch: Patch, lane: int, now: int) -> None:
    """The routers and threads have done this cycle."""
    tile, core, hint = tile_at(chip, patch, lane), patch.cores[lane], patch.hints[lane]
    finish_ended(chip, fabric, patch, lane, tile, now)
    complete_due(chip, tile, tile.running & ~core.bulk, now)
    if tile.pc == NONE and max(tile.ready, core.clock) <= now:
        _start_any(chip, fabric, patch, lane, tile, now)
    habit = habit_of(patch, hint)
    habit.before, habit.touched, is_due = habit.touched, 0, tile.pc != NONE and tile.ready <= now
    while True:
        if not is_due:
            end_flushes(chip, tile, now)
        undisturbed = 0 if is_due else _find_work(chip, fabric, patch, lane, tile, now)
        if not (is_due or undisturbed):
            break
        if not (_execute(chip, fabric, patch, lane, tile, now, undisturbed) or is_due):
            break
        is_due = False
    habit.threads = core.issued | (tile.wide_until > now) << MAIN_THREAD
    hint.cause, hint.running, hint.key = TIMED, tile.running, tile.last_pc + 3 * tile.pc
    hint.listening = unblocked_queues(tile) & core.plain_inputs
    plan(chip, fabric, patch, lane, tile, now)


@inline
def _start_any(chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, now: int) -> None:
    core = patch.cores[lane]
    eligible, _ = eligible_tasks(chip, tile, tile.listening & ~core.plain_inputs, now)
    for queue in bits(open_plain_queues(chip, tile, core)):
        is_empty = has(plain_at(fabric, patch, core.input_colors[queue]).counters[QUEUE].is_zero, lane)
        eligible |= (not is_empty) << (QUEUE_TASKS + queue)
    if not eligible:
        return
    task = pick_task(chip, tile, eligible)
    queue = task - QUEUE_TASKS
    if not QUEUE_TASKS <= task < LAUNCH_TASK:
        start_task(chip, tile, task, now)
    elif core.plain_inputs >> queue & 1:
        number = plain_number(core.input_colors[queue])
        color_at(fabric, patch, number).taken |= only(lane)
        wake(patch.colors, 1 << number)
        tile.registers[WAVELET] = take_word(fabric, patch, lane, tile, queue)
        enter_task(chip, tile, task, chip.task_tables[tile.kernel].entries[task], now)
    else:
        start_task(chip, tile, task, now)
        look_after_taking(fabric, patch, lane, tile.inputs[queue].color, now)


@inline
def _find_work(chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, now: int) -> int:
    """Complete threads and start a task, in the order of their cycles.

    Returns 0 if the core cannot go on, or else a cycle before which only the core itself activates tasks.
    """
    core = patch.cores[lane]
    while tile.shared_until <= now + 1 and not tile.flushing:  # a completion may end a flush
        is_idle, eligible = tile.pc == NONE, tile.activated & ~tile.blocked
        if is_idle and (not (eligible or tile.running & ~core.bulk) or _is_exposed(chip, tile, core)):
            return 0
        first, completion = _next_completion(fabric, patch, lane, tile, now)
        free = max(tile.ready, core.clock, now + 1) if eligible or not is_idle else NEVER
        if first != NONE and completion <= free and completion < fabric.stop:
            complete(chip, tile, first, completion)
            core.clock = max(core.clock, completion)
        elif free >= fabric.stop or (is_idle and completion <= free):
            return 0
        else:
            if is_idle:
                _enter_next_task(chip, tile, free)
            may_be_exposed = tile.listening or _is_exposed(chip, tile, core)
            return 1 if may_be_exposed else min(completion, fabric.stop)
    return 0


@inline
def _enter_next_task(chip: Chip, tile: Tile, cycle: int) -> None:
    task = pick_task(chip, tile, tile.activated & ~tile.blocked)
    enter_task(chip, tile, task, chip.task_tables[tile.kernel].entries[task], cycle)


@inline
def _is_exposed(chip: Chip, tile: Tile, core: Core) -> bool:
    """Whether the host or a wavelet could start a task at any time."""
    if tile.launch != NEVER or tile.teardown_colors & ~tile.halted:
        return True
    watched = unblocked_queues(tile) & ~core.plain_inputs
    return watched != 0 or open_plain_queues(chip, tile, core) != 0


@inline
def _next_completion(fabric: Fabric, patch: Patch, lane: int, tile: Tile, now: int) -> tuple[int, int]:
    """A cycle before which no thread completes, and the thread that is sure to do so then, or NONE."""
    first, completion = NONE, NEVER
    for index in bits(tile.running):
        thread = tile.threads[index]
        if patch.cores[lane].bulk >> index & 1:
            threads = threads_at(fabric, patch, index)
            left = threads.movers[lane].remaining - LAG * has(threads.lagging, lane)
            bound = max(thread.ready, now + 1) + max(left, 1)
        elif not patch.cores[lane].issued >> index & 1 and has(threads_at(fabric, patch, index).easy, lane):
            bound = now + 2
        else:
            bound = _earliest_end(thread, now)
        is_unsure = thread.remaining or thread.task == TEARDOWN_TASK  # the router may activate that first
        if bound < completion or (bound == completion and is_unsure):
            first, completion = NONE if is_unsure else index, bound
    return first, completion


@inline
def _earliest_end(thread: Thread, now: int) -> int:
    if thread.is_irregular and thread.remaining:  # a FIFO or a control wavelet can activate a task
        return now + 1
    return max(thread.ready, now + 1) + wavelets_of(thread)


@inline
def _execute(
    chip: Chip, fabric: Fabric, patch: Patch, lane: int, tile: Tile, now: int, undisturbed: int
) -> bool:
    """Go on as far as possible, and with further tasks up to a cycle. Returns whether it has gone on."""
    core, before = patch.cores[lane], tile.counters.instructions
    may_go_native = not is_traced(chip, tile)
    if not tile.running:
        forget_threads(core)
    while tile.ready < fabric.stop and tile.shared_until <= now + 1:
        if tile.pc == NONE:
            if tile.ready >= undisturbed or not tile.activated & ~tile.blocked:
                break
            _enter_next_task(chip, tile, tile.ready)
        if may_go_native and fabric.native_entries[tile.pc]:
            _run_native(chip, fabric, tile, core, habit_of(patch, patch.hints[lane]))
        if tile.pc == NONE or tile.ready >= fabric.stop:
            continue
        instruction, running = chip.code[tile.pc], tile.running
        configures = _configures(instruction.op)
        if configures or _meets_others(chip, tile, core, instruction):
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
            undisturbed = min(undisturbed, _earliest_end(tile.threads[index], now))
        if configures:
            undisturbed = 0
            look_at_all(fabric, patch, lane, now + 1)
        if tile.pc == NONE and not instruction.cycles:  # no task starts in the cycle in which another ends
            core.clock, undisturbed = tile.ready + 1, 0
    return tile.counters.instructions != before


@inline
def _configures(op: int) -> bool:
    return Op.SET_ROUTE <= op <= Op.FLUSH or Op.READ_SETTING <= op <= Op.WRITE_SETTING


@inline
def _meets_others(chip: Chip, tile: Tile, core: Core, instruction: Instruction) -> bool:
    return _races_teardown(chip, tile, instruction) or _meets_threads(chip, tile, core, instruction)


@inline
def _races_teardown(chip: Chip, tile: Tile, instruction: Instruction) -> bool:
    """Whether it may activate the task that the router does. An operation can, through a FIFO."""
    if instruction.op == Op.VECTOR:
        return tile.teardown_colors != 0 and chip.vector_operations[instruction.target].is_irregular
    if instruction.op == Op.ACTIVATE:
        return tile.registers[instruction.b] + instruction.constant == TEARDOWN_TASK
    return False


@inline
def _meets_threads(chip: Chip, tile: Tile, core: Core, instruction: Instruction) -> bool:
    """Whether it matters in which order the instruction and the next cycles of the threads are done."""
    if not tile.running:
        return instruction.op == Op.VECTOR and tile.flushing != 0
    if instruction.op == Op.VECTOR:
        operation = chip.vector_operations[instruction.target]
        if tile.flushing or operation.is_irregular or not uses_fabric(operation):
            return True
        if not (tile.inputs_in_use or (tile.outputs_in_use and operation.destination.place != Place.QUEUE)):
            return False
        problem, _ = broken_rule(chip, tile, operation)
        return problem != 0 or overwritten_sender(tile, operation) != NONE or uses_unreceived(tile, operation)
    if Op.LOAD_16 <= instruction.op <= Op.STORE_32:
        size, base = access_bytes(instruction), tile.registers[instruction.b] + instruction.constant
        address = base + size * tile.registers[instruction.a]
        return any_uses(tile, tile.running, address, address + size)
    return instruction.op == Op.BLOCK and core.may_unblock


@inline
def _run_native(chip: Chip, fabric: Fabric, tile: Tile, core: Core, habit: Habit) -> None:
    start, recording, lines, stop = tile.ready, chip.recording, 0, fabric.stop
    flops, sram_bytes = tile.counters.flops, tile.counters.sram_bytes
    if recording.is_on:
        band = recording.observed[tile.index].band
        lines = address_of(recording.by_line[tile.index])
        core.executions = address_of(recording.executions[band * (chip.code.length + 1)])
        stop = min(stop, next_leg_start(chip, tile, start))  # the model goes through those
    sram = address_of(tile.words) + tile.words.start
    executed, touched = _call(fabric.native_entries[tile.pc], tile, core, habit, sram, lines, stop, start)
    tile.counters.instructions += executed
    tile.counters.cycles[Activity.SCALAR] += tile.ready - start
    tile.accounted, tile.finish = tile.ready, max(tile.finish, tile.ready)
    if recording.is_on:
        charge_time(chip, tile, Activity.SCALAR, start, tile.ready - start)
        flops, sram_bytes = tile.counters.flops - flops, tile.counters.sram_bytes - sram_bytes
        charge_work(chip, tile, 0, 0, NONE, flops, sram_bytes)
    habit.touched |= touched


@intrinsic(
    """
    %function = inttoptr i64 %code to ptr
    %outcome = call preserve_nonecc {i64, i64} %function(
        ptr %tile, ptr %core, ptr %habit, i64 %sram, i64 %lines, i64 %stop, i64 %clock, i64 0, i64 0)
    ret {i64, i64} %outcome
    """
)
def _call(
    code: int, tile: Tile, core: Core, habit: Habit, sram: int, lines: int, stop: int, clock: int
) -> tuple[int, int]:
    """Run a block of machine code, and those that it leads to. Returns their instructions and lines."""
