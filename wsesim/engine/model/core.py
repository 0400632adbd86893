"""The core: picks tasks and executes their instructions, in order.

An instruction takes effect in the cycle in which it issues, and the core then stays busy for its cost.
"""

from __future__ import annotations

import math

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.model.arithmetic import compute, decode, encode, fit, has_order, integer_result
from wsesim.engine.model.faults import fault
from wsesim.engine.model.hazards import is_narrow_infinity, note_hazard, overflows
from wsesim.engine.model.notices import is_nan, notice_doubt, notice_nan, notice_overwrite, print_value
from wsesim.engine.model.operands import broken_rule, uses_fabric
from wsesim.engine.model.parts import load_element, state_of, store_element
from wsesim.engine.model.races import is_unreceived, overwritten_sender, sender_of, uses_unreceived
from wsesim.engine.model.recording.profiling import charge, count_execution
from wsesim.engine.model.recording.work import count_work
from wsesim.engine.model.state import NEVER, Activity, Chip, Hazard, Problem, Tile
from wsesim.engine.model.switches import configure
from wsesim.engine.model.tasks import activate, eligible_tasks, pick_task, start_task
from wsesim.engine.model.vector import run_in_memory, start_thread
from wsesim.image.isa import MAIN_THREAD, NONE, TIMESTAMP_MASK, ZERO, Bound, Instruction, Op


@inline
def run_core(chip: Chip, tile: Tile, now: int) -> None:
    """Start a task, or go on with one, if the core is free now. Some instructions take no cycle."""
    if tile.ready <= now and tile.pc == NONE:
        eligible, _ = eligible_tasks(chip, tile, tile.listening, now)
        if eligible:
            start_task(chip, tile, pick_task(chip, tile, eligible), now)
    while tile.ready <= now and tile.pc != NONE:
        problem, bad_value = issue(chip, tile)
        if problem:
            stop_core(chip, tile, problem, bad_value)


@inline
def stop_core(chip: Chip, tile: Tile, problem: int, bad_value: int) -> None:
    fault(chip, tile, problem, bad_value, tile.pc, tile.ready)
    tile.ready = NEVER


@compiled
def issue(chip: Chip, tile: Tile) -> tuple[int, int]:
    """Execute the next instruction, in the cycle `tile.ready`.

    If it breaks a rule, it has no effect, and this returns the rule and the value that breaks it.
    """
    registers, pc, now = tile.registers, tile.pc, tile.ready
    instruction = chip.code[pc]
    op, cycles, following = instruction.op, instruction.cycles, pc + 1
    a, b = registers[instruction.a], registers[instruction.b] + instruction.constant
    activity = Activity.SCALAR
    busy = 0  # the cycles for which a vector operation holds the core
    if op <= Op.REMAINDER:
        if op >= Op.QUOTIENT and b == 0:
            return Problem.DIVISION_BY_ZERO, 0
        value = integer_result(instruction, a, b)
        if instruction.is_exact and fit(value, instruction) != value:
            return Problem.OVERFLOW, value
        registers[instruction.result] = fit(value, instruction)
    elif op == Op.COMPUTE:
        registers[instruction.result] = value = compute(instruction.function, instruction.type, a, b, 0)
        count_work(chip, tile, pc, 1, NONE)
        if is_nan(value, instruction.type):
            notice_nan(tile, pc, state_of(chip, tile), now)
        if overflows(value, instruction.type, a, b, 0):
            note_hazard(tile, Hazard.OVERFLOW, pc, now)
    elif op == Op.CONVERT:
        exact = decode(a, b)
        registers[instruction.result] = value = encode(exact, instruction.type)
        if is_narrow_infinity(value, instruction.type) and abs(exact) < math.inf:
            note_hazard(tile, Hazard.OVERFLOW, pc, now)
    elif op <= Op.STORE_32:
        if not 0 <= a < instruction.target:
            return Problem.INDEX, a
        count_work(chip, tile, pc, 1, NONE)
        _access(chip, tile, instruction, a, b)
    elif op == Op.BRANCH:
        if has_order(instruction, a, b):
            cycles, following = instruction.taken_cycles, instruction.target
    elif op == Op.CHECK:
        if a < 0 or not has_order(instruction, a, b):
            if instruction.target < Bound.SYMBOL:
                return Problem.OUT_OF_BOUNDS, a
            notice_doubt(tile, pc, a, now)
    elif op == Op.JUMP:
        following = instruction.target + b
        if not _is_own(chip, tile, following):
            return Problem.LOST_RETURN, following
    elif op == Op.CALL:
        if instruction.b != ZERO and not (_is_own(chip, tile, b) and chip.code[b].op == Op.RESUME):
            return Problem.UNSET_CONTINUATION, 0
        registers[instruction.result], following = following, instruction.target + b
    elif op == Op.RESUME:
        registers[instruction.result] = a
    elif op == Op.END:
        tile.last_pc, following = pc, NONE
    elif op == Op.ACTIVATE:
        activate(tile, b)
    elif op == Op.UNBLOCK:
        tile.blocked &= ~(1 << b)
    elif op == Op.BLOCK:
        tile.blocked |= 1 << b
    elif op == Op.TIMESTAMP:
        registers[instruction.result], tile.clock_read = now & TIMESTAMP_MASK, now
    elif op == Op.RELEASE_HOST:
        tile.holds_host, tile.released = False, now
    elif op == Op.VECTOR:
        operation = chip.vector_operations[instruction.target]
        problem, bad_value = broken_rule(chip, tile, operation)
        if problem:
            return problem, bad_value
        if tile.outputs_in_use:
            notice_overwrite(chip, tile, overwritten_sender(tile, operation), pc, now)
        if tile.inputs_in_use and uses_unreceived(tile, operation):
            note_hazard(tile, Hazard.EARLY_USE, pc, now)
        if uses_fabric(operation):
            busy = start_thread(chip, tile, operation, pc, now + cycles)
        else:
            busy = run_in_memory(chip, tile, operation, pc, now + cycles)
    elif op == Op.PRINT:
        print_value(chip, tile, pc, a, now)
    elif op == Op.FAIL:
        return Problem.ASSERTION, 0
    elif op == Op.SPEND:
        activity = Activity.DECLARED
    elif op == Op.PACE:
        activity = Activity.VECTOR
    else:
        configure(chip, tile, instruction, pc, now)
        if tile.trouble.problem:
            return tile.trouble.problem, 0
    _spend(chip, tile, activity, cycles, busy)
    tile.pc = following
    return Problem.NONE, 0


@inline
def _access(chip: Chip, tile: Tile, instruction: Instruction, element: int, address: int) -> None:
    op, size = instruction.op, access_bytes(instruction)
    index = (address >> size // 2) + element
    if tile.inputs_in_use and is_unreceived(tile, size, index, 0, 1):
        note_hazard(tile, Hazard.EARLY_USE, tile.pc, tile.ready)
    if op <= Op.LOAD_32:
        tile.registers[instruction.result] = fit(load_element(tile, size, index), instruction)
        return
    if tile.outputs_in_use:
        notice_overwrite(chip, tile, sender_of(tile, size, index, 0, 1), tile.pc, tile.ready)
    store_element(tile, size, index, tile.registers[instruction.result])


@inline
def access_bytes(instruction: Instruction) -> int:
    return 4 if instruction.op == Op.LOAD_32 or instruction.op == Op.STORE_32 else 2


@inline
def _spend(chip: Chip, tile: Tile, activity: int, cycles: int, busy: int) -> None:
    """Count the instruction's own cycles, and then those for which its operation keeps the datapath busy."""
    now = tile.ready
    tile.counters.instructions += 1
    tile.counters.cycles[activity] += cycles
    if chip.recording.is_on:
        count_execution(chip, tile, tile.pc, now)
        charge(chip, tile, tile.pc, activity, now, cycles)
        charge(chip, tile, tile.pc, Activity.VECTOR, now + cycles, busy)
    tile.accounted = now + cycles + busy
    tile.finish = max(tile.finish, tile.accounted)
    tile.ready = NEVER if tile.running >> MAIN_THREAD else tile.accounted


@inline
def _is_own(chip: Chip, tile: Tile, pc: int) -> bool:
    """An address from SRAM or from a checkpoint's registers may be anything."""
    return 0 < pc < chip.code.length and chip.code[pc].kernel == tile.kernel
