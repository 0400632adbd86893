"""A vector statement on one worker: a hardware loop, whose pace the loads and stores set."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.model.arithmetic import compute_32, element_bytes, is_float
from wsesim.engine.model.state import Cursor
from wsesim.image.functions import Function
from wsesim.image.isa import Place, Type, VectorOperation
from wsesim.ipu.engine.fields import aim, binding_at, code_of, load, store, type_of, value_of
from wsesim.ipu.engine.isa import Special
from wsesim.ipu.engine.marks import watch
from wsesim.ipu.engine.rounding import computed, narrowed, widened
from wsesim.ipu.engine.state import Device, Job, Worker


@compiled
def run_vector(device: Device, job: Job, worker: Worker, operation: VectorOperation) -> int:
    """Returns the slots of its loop."""
    length, function = value_of(worker, operation.destination.length), operation.function
    aim(job, worker, worker.destination, operation.destination, length)
    aim(job, worker, worker.a, operation.a, length)
    aim(job, worker, worker.b, operation.b, length)
    if worker.problem or not length:
        return 0
    _watch_operands(device, job, worker, operation, length)
    factor = value_of(worker, operation.factor)
    if function == Special.CONVERT:
        _convert(device, job, worker, operation.type, length)
    elif operation.type != Type.F32 or function > Function.NEGATE:
        _any_loop(device, worker, function, operation.type, length, factor)
    # Naming the function in each branch gives each its own vectorised loop.
    elif function == Function.MULTIPLY_ADD:
        _loop(device, worker, Function.MULTIPLY_ADD.value, length, factor)
    elif function == Function.ADD:
        _loop(device, worker, Function.ADD.value, length, factor)
    else:
        _strided_loop(device, worker, function, length, factor)
    return _slots(device, job, worker, operation, length)


@inline
def _watch_operands(
    device: Device, job: Job, worker: Worker, operation: VectorOperation, length: int
) -> None:
    """One element at a time, if a source may read what the statement itself has written."""
    to, field, count = worker.destination, operation.destination.base, length
    sources = (worker.a, operation.a.base), (worker.b, operation.b.base)
    for cursor, base in sources:
        is_shifted = cursor.at != to.at or cursor.stride != to.stride
        if cursor.place == Place.MEMORY and base == field and is_shifted:
            count = 1
    for i in range(length if count == 1 else 1):
        for cursor, base in sources:
            if cursor.place == Place.MEMORY:
                watch(device, job, worker, base, cursor.at + i * cursor.stride, cursor.stride, count, False)
        watch(device, job, worker, field, to.at + i * to.stride, to.stride, count, True)


@inline
def _slots(device: Device, job: Job, worker: Worker, operation: VectorOperation, length: int) -> int:
    """A group fills the widest access. Its arithmetic shares a slot with a load or a store."""
    constants, converts = device.constants, operation.function == Special.CONVERT
    is_integer = not is_float(operation.type) and operation.function != Function.MOVE
    width = 1 if is_integer else constants.access_bytes // (2 if converts else element_bytes(operation.type))
    wide, narrow = 0, 0
    for number, operand in enumerate((operation.destination, operation.a, operation.b)):
        stride = value_of(worker, operand.stride)
        if operand.place == Place.MEMORY and stride:
            size = element_bytes(type_of(device, job, worker, operand))
            address = binding_at(job, worker, operand.base).phase + value_of(worker, operand.start) * size
            if stride == 1 and address & (constants.access_bytes - 1) == 0 and not is_integer:
                wide += width * size // constants.access_bytes
            else:
                narrow += width * (constants.narrow_store_slots if number == 0 and size == 2 else 1)
    if code_of(device, job, worker).is_assembly and not converts:
        wide = min(wide, 1)  # one instruction makes two loads and a store
    return (length + width - 1) // width * max(wide + narrow + is_integer, 1)


@inline
def _loop(device: Device, worker: Worker, function: int, length: int, factor: int) -> None:
    words, to, a, b = device.words, worker.destination.at, worker.a.at, worker.b.at
    if worker.destination.stride != 1 or worker.a.stride != 1 or worker.b.stride != 1:
        _strided_loop(device, worker, function, length, factor)
    elif to == a:  # LLVM would take this for an overlap, and not vectorise
        for i in range(length):
            words[to + i] = compute_32(function, words[to + i], words[b + i], factor)
    else:
        for i in range(length):
            words[to + i] = compute_32(function, words[a + i], words[b + i], factor)


@inline
def _element(device: Device, cursor: Cursor, type: int, number: int) -> int:
    return (
        load(device, type, cursor.at + number * cursor.stride) if cursor.place == Place.MEMORY else cursor.at
    )


@compiled
def _strided_loop(device: Device, worker: Worker, function: int, length: int, factor: int) -> None:
    to, stride, single = worker.destination.at, worker.destination.stride, Type.F32.value
    for i in range(length):
        a, b = _element(device, worker.a, single, i), _element(device, worker.b, single, i)
        device.words[to + i * stride] = compute_32(function, a, b, factor)


@compiled
def _any_loop(device: Device, worker: Worker, function: int, type: int, length: int, factor: int) -> None:
    for i in range(length):
        a, b = _element(device, worker.a, type, i), _element(device, worker.b, type, i)
        value = computed(device, function, type, a, b, factor)
        store(device, type, worker.destination.at + i * worker.destination.stride, value)


@compiled
def _convert(device: Device, job: Job, worker: Worker, type: int, length: int) -> None:
    for i in range(length):
        to, at = worker.destination.at + i * worker.destination.stride, worker.a.at + i * worker.a.stride
        if type == Type.F32:
            device.words[to] = widened(device.halves[at])
        else:
            device.halves[to] = narrowed(device, job, worker, worker.number, device.words[at])
