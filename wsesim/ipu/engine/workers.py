"""A tile's part of a compute set: the supervisor hands out vertices, and the workers execute them.

Worker w issues in the cycles that are w modulo the number of workers, whatever the others do. No worker
may read what another writes, so each can be simulated from start to end.
"""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.model.arithmetic import decode, encode, fit, has_order, integer_result
from wsesim.image.isa import TIMESTAMP_MASK, Instruction, Op, Type
from wsesim.ipu.engine.amp import run_matmul
from wsesim.ipu.engine.fields import binding_at, code_of, stop
from wsesim.ipu.engine.isa import FIELD_SHIFT, FIRST_FIELD, WORKER, Special, Team
from wsesim.ipu.engine.marks import begin_vertex, end_vertex, watch
from wsesim.ipu.engine.rounding import computed, in_range, narrowed
from wsesim.ipu.engine.state import Device, Job, Problem, Worker
from wsesim.ipu.engine.vectors import run_vector


@inline
def run_tile(device: Device, job: Job, worker: Worker, place: int) -> None:
    """Vertices start in their order, each on the first worker that is free, or once all are."""
    workers, free = device.constants.workers, worker.free
    worker.tile = tile = job.tiles[place]
    issue = device.clocks[tile] + device.constants.launch_cycles
    for number in range(workers):
        free[number] = issue
    for instance in range(job.firsts[place], job.firsts[place + 1]):
        worker.instance = instance
        begin_vertex(device, job, worker)
        team, first, latest = code_of(device, job, worker).team, 0, issue
        for number in range(workers):
            first = number if free[number] < free[first] else first
            latest = max(latest, free[number])
        issue = (max(issue, free[first]) if team == Team.ONE else latest) + device.constants.vertex_cycles
        for number in range(workers):
            if team == Team.EACH or number == first:
                first_turn = issue + (number - issue) % workers
                free[number] = _execute(device, job, worker, number, first_turn)
                device.busy[tile] += (free[number] - issue) * (workers if team == Team.WHOLE else 1)
            if worker.problem:
                return
        end_vertex(device, job, worker)
        issue = free[first] if team == Team.WHOLE else issue
    for number in range(workers):
        device.clocks[tile] = max(device.clocks[tile], free[number])


@compiled
def _execute(device: Device, job: Job, worker: Worker, number: int, clock: int) -> int:
    """Returns the cycle in which the worker is free again."""
    registers, turn, code = worker.registers, device.constants.workers, code_of(device, job, worker)
    for member in range(code.members):
        registers[FIRST_FIELD + member] = binding_at(job, worker, member << FIELD_SHIFT).value
    registers[WORKER] = number
    worker.number, worker.own_end, pc = number, 0, int(code.entry)
    while True:
        instruction = device.code[pc]
        op, slots, following = instruction.op, int(instruction.cycles), pc + 1
        a, b = registers[instruction.a], registers[instruction.b] + instruction.constant
        if clock > device.max_cycles:
            stop(worker, Problem.CYCLE_LIMIT.value, 0, 0)
        elif op <= Op.REMAINDER:
            if op >= Op.QUOTIENT and b == 0:
                stop(worker, Problem.DIVISION_BY_ZERO.value, 0, 0)
            else:
                value = integer_result(instruction, a, b)
                if instruction.is_exact and fit(value, instruction) != value:
                    stop(worker, Problem.OUT_OF_BOUNDS.value, value, 0)
                registers[instruction.result] = fit(value, instruction)
        elif op == Op.COMPUTE:
            registers[instruction.result] = computed(device, instruction.function, instruction.type, a, b, 0)
        elif op == Op.CONVERT and b == Type.F32 and instruction.type == Type.F16:
            registers[instruction.result] = narrowed(device, job, worker, number, a)
        elif op == Op.CONVERT:
            registers[instruction.result] = in_range(
                device, instruction.type, encode(decode(a, b), instruction.type)
            )
        elif op <= Op.STORE_32:
            _access(device, job, worker, instruction, a, b)
        elif op == Op.BRANCH:
            if has_order(instruction, a, b):
                slots, following = instruction.taken_cycles, instruction.target
        elif op == Op.CHECK:
            if a < 0 or not has_order(instruction, a, b):
                stop(worker, Problem.OUT_OF_BOUNDS.value, a, 0)
        elif op == Op.JUMP:
            following = instruction.target + b
        elif op == Op.CALL:
            registers[instruction.result], following = following, instruction.target + b
        elif op == Op.END:
            return clock + slots * turn
        elif op == Op.TIMESTAMP:
            registers[instruction.result] = clock & TIMESTAMP_MASK
        elif op == Op.VECTOR:
            operation = device.vector_operations[instruction.target]
            if operation.function >= Special.MATMUL:
                slots += -(-run_matmul(device, job, worker, operation) // turn)
            else:
                slots += run_vector(device, job, worker, operation)
        elif op == Op.PRINT:
            _print(worker, pc, a, clock)
        else:
            stop(worker, Problem.ASSERTION.value, 0, 0)
        if worker.problem:
            worker.pc, worker.clock = pc, clock
            return clock
        pc, clock = following, clock + slots * turn


@inline
def _access(
    device: Device, job: Job, worker: Worker, instruction: Instruction, index: int, address: int
) -> None:
    op, binding = instruction.op, binding_at(job, worker, address)
    is_word = op == Op.LOAD_32 or op == Op.STORE_32
    byte_in_field = address & ((1 << FIELD_SHIFT) - 1)
    index += byte_in_field >> (2 if is_word else 1)
    at = binding.start + index
    if not 0 <= index < binding.value:
        stop(worker, Problem.INDEX.value, index, address)
        return
    watch(device, job, worker, address, at, 0, 1, op > Op.LOAD_32)
    if op <= Op.LOAD_32:
        worker.registers[instruction.result] = fit(
            device.words[at] if is_word else device.halves[at], instruction
        )
    elif is_word:
        device.words[at] = worker.registers[instruction.result]
    else:
        device.halves[at] = worker.registers[instruction.result]


@inline
def _print(worker: Worker, pc: int, value: int, cycle: int) -> None:
    if worker.printed_count < worker.printed.length:
        entry = worker.printed[worker.printed_count]
        entry.tile, entry.pc, entry.cycle, entry.value = worker.tile, pc, cycle, value
    worker.printed_count += 1
