"""Finding races between workers, and reads of what nothing wrote. Every 16 bits of the tensors have a mark.

A vertex's workers are simulated one after another, so of two accesses that race, the second sees the mark
of the first. Between vertices a mark is CLEAN, or UNWRITTEN where an output was left unfilled.
"""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.arithmetic import element_bytes
from wsesim.ipu.engine.fields import binding_at, code_of, stop
from wsesim.ipu.engine.isa import FIELD_SHIFT, Team
from wsesim.ipu.engine.state import Device, Job, Problem, Worker

CLEAN, UNWRITTEN = 0, 1
READ_BY = 2  # plus twice the worker's number, and plus 1 once it has written
_UNDEFINED = 0xFFFF  # a NaN in either float type


@inline
def _halves(device: Device, job: Job, worker: Worker, field: int) -> tuple[int, int]:
    binding = binding_at(job, worker, field << FIELD_SHIFT)
    size = element_bytes(code_of(device, job, worker).types[field]) // 2
    return binding.start * size, (binding.start + binding.value) * size


@inline
def begin_vertex(device: Device, job: Job, worker: Worker) -> None:
    """Outputs are spoilt, or what they held would show through on their own tile and on no other."""
    code, halves, marks = code_of(device, job, worker), device.halves, device.marks
    if device.has_unwritten:
        worker.watched = -1  # any field may hold such an element
    else:
        worker.watched = code.written if code.team == Team.EACH else code.outputs
    for field in bits(code.outputs):
        first, end = _halves(device, job, worker, field)
        for half in range(first, end):
            halves[half], marks[half] = _UNDEFINED, UNWRITTEN


@inline
def end_vertex(device: Device, job: Job, worker: Worker) -> None:
    marks = device.marks
    for field in bits(code_of(device, job, worker).written & worker.watched):
        (first, end), unwritten = _halves(device, job, worker, field), 0
        for half in range(first, end):
            marks[half] = UNWRITTEN if marks[half] == UNWRITTEN else CLEAN
            unwritten |= marks[half]
        if unwritten:
            device.has_unwritten = True


@inline
def watch(
    device: Device, job: Job, worker: Worker, address: int, at: int, stride: int, count: int, writes: bool
) -> None:
    """Mark so many elements of the field at `address`, or stop the worker."""
    field = address >> FIELD_SHIFT
    if worker.watched >> field & 1 and count:
        size, last = element_bytes(code_of(device, job, worker).types[field]) // 2, at + (count - 1) * stride
        if min(at, last) * size < worker.own_first or max(at, last) * size >= worker.own_end:
            _mark_all(device, job, worker, field, size, at * size, stride * size, count, writes)


@compiled
def _mark_all(
    device: Device,
    job: Job,
    worker: Worker,
    field: int,
    size: int,
    at: int,
    step: int,
    count: int,
    writes: bool,
) -> None:
    marks, end, differences = device.marks, at + count * size, 1
    if step == size:
        differences = 0
        for half in range(at, end):
            differences |= marks[half] ^ marks[at]
    if differences:
        for number in range(count):
            _mark(device, job, worker, field, size, at + number * step, writes)
    else:  # the usual case, in which a run fares as its ends do
        _mark(device, job, worker, field, size, at, writes)
        _mark(device, job, worker, field, size, end - size, writes)
        mark = marks[at]
        for half in range(at, end):
            marks[half] = mark
    if writes and step == size:
        worker.own_first, worker.own_end = at, end


@inline
def _mark(device: Device, job: Job, worker: Worker, field: int, size: int, half: int, writes: bool) -> None:
    marks, (first, end) = device.marks, _halves(device, job, worker, field)
    mark, own, problem = marks[half], READ_BY + 2 * worker.number, Problem.NONE.value
    if READ_BY <= mark < own and (writes or mark & 1):
        problem = Problem.RACE.value
    elif writes:
        marks[half] = marks[half + size - 1] = own + 1
        partner = first + ((half - first) ^ 1)  # a written field starts with a word
        if partner < end and READ_BY <= marks[partner] < own and marks[partner] & 1:
            mark, problem = marks[partner], Problem.SHARED_WORD.value
    elif mark == UNWRITTEN:
        problem = Problem.UNWRITTEN.value
    elif mark == CLEAN and code_of(device, job, worker).written >> field & 1:
        marks[half] = marks[half + size - 1] = own
    if problem and not worker.problem:
        worker.mark = mark
        stop(worker, problem, (half - first) // size, field << FIELD_SHIFT)
