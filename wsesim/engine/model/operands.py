"""Checking a vector operation's descriptors before it issues."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.model.arithmetic import element_bytes
from wsesim.engine.model.fifos import fifo_allowance, user_of
from wsesim.engine.model.state import SPARE_WALK, Chip, Problem, Tile
from wsesim.engine.model.walks import bounds_of, plan_walk, value_of
from wsesim.image.isa import MAIN_THREAD, MAX_VECTOR_LENGTH, NONE, Operand, Place, VectorOperation

_FARTHEST = 1 << 32  # a longer stride could overflow, and leaves any array just as surely


@inline
def queue_of(operand: Operand) -> int:
    return operand.start.constant if operand.place == Place.QUEUE else NONE


@inline
def uses_fabric(operation: VectorOperation) -> bool:
    return max(queue_of(operation.a), queue_of(operation.b), queue_of(operation.destination)) != NONE


@compiled
def broken_rule(chip: Chip, tile: Tile, operation: VectorOperation) -> tuple[int, int]:
    """The rule that issuing the operation now would break, if any, and the value that breaks it."""
    length = value_of(tile, operation.destination.length)
    if not 0 <= length <= MAX_VECTOR_LENGTH:
        return Problem.BAD_LENGTH, length
    for operand in (operation.destination, operation.a, operation.b):
        if operand.place < Place.QUEUE:
            continue
        if value_of(tile, operand.length) != length:
            return Problem.LENGTH_MISMATCH, value_of(tile, operand.length)
        if operand.place == Place.MEMORY and length:
            first, stride = value_of(tile, operand.start), value_of(tile, operand.stride)
            last = first + (length - 1) * max(min(stride, _FARTHEST), -_FARTHEST)
            lowest, end = bounds_of(tile, operand)
            if min(first, last) < lowest or max(first, last) >= end:
                outside = last if lowest <= first < end else first
                return Problem.VECTOR_BOUNDS, outside - lowest
        elif operand.place == Place.WALK:
            size = element_bytes(operation.type)
            problem, bad_value = plan_walk(tile, tile.walks[SPARE_WALK], operand, size)
            if problem:
                return problem, bad_value
    if tile.running >> operation.thread & 1:
        return Problem.THREAD_BUSY, operation.thread
    for source in (queue_of(operation.a), queue_of(operation.b)):
        if source != NONE and tile.inputs_in_use >> source & 1:
            return Problem.INPUT_QUEUE_BUSY, source
    sink = queue_of(operation.destination)
    if sink != NONE and tile.outputs_in_use >> sink & 1 and not chip.shares_outputs:
        return Problem.OUTPUT_QUEUE_BUSY, sink
    if operation.is_irregular:
        return _broken_fifo_rule(tile, operation, length)
    return Problem.NONE, 0


@compiled
def _broken_fifo_rule(tile: Tile, operation: VectorOperation, length: int) -> tuple[int, int]:
    must_fit = operation.thread == MAIN_THREAD and not operation.may_stop
    for number, operand in enumerate((operation.destination, operation.a, operation.b)):
        if operand.place == Place.FIFO:
            pushes = number == 0
            user = user_of(tile, operand.start.constant, pushes)
            allowed = fifo_allowance(tile, operand.start.constant, operand.limit, pushes)
            if user != NONE:
                return Problem.FIFO_BUSY, user
            if must_fit and allowed < length:
                return Problem.FIFO_FULL if pushes else Problem.FIFO_EMPTY, allowed
    return Problem.NONE, 0
