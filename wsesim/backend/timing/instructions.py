"""The core's instructions for one step. The instruction set is not public, so their count is an estimate.

The core has 16 bits. It takes a float of 32 bits at once, and an integer a word at a time.
"""

from __future__ import annotations

from typing import NamedTuple

from wsesim.backend import ir
from wsesim.backend.ir import Charge, Scalar
from wsesim.backend.timing.needs import CLOSED, WHOLE, words_of
from wsesim.backend.timing.steps import Step, Value
from wsesim.image.functions import Function
from wsesim.image.isa import Op
from wsesim.machine import Machine

_ROUTINE = 4  # instructions that call the runtime's code for something slow
_WIDE_SHIFT, _ANY_WIDE_SHIFT = 3, 8  # by a constant, and by a register
_WIDE_PRODUCT = 8  # three products of words, and their sum. A division by a constant is such a product
_TESTS = (Function.LESS, Function.LESS_EQUAL, Function.EQUAL)
_BY_CHARGE = {Charge.FIELD: "vector.field_cycles", Charge.COORDINATE: "core.coordinate_cycles"}
_SEQUENCES = {  # whose cycles are known, and of which about every other one is an instruction
    ir.Timestamp: "core.timestamp_cycles",
    ir.Configure: "core.configure_cycles",
    ir.Flush: "core.configure_cycles",
}


class Work(NamedTuple):
    instructions: int
    cycles: int  # until the next can issue
    latency: int = 0  # and from then until the result can be read


def work_of(step: Step, machine: Machine) -> Work:
    """Branches and vector operations cost more, by what lies around them."""
    operation, alu = step.operation, machine["core.alu_cycles"]
    if key := _BY_CHARGE.get(operation.charge):
        return Work(machine[key], machine[key])
    if operation.charge is Charge.INDEX:  # the scaling before it is one of those cycles
        return Work(1, max(machine["core.index_cycles"] - alu, 0))
    match operation:
        case ir.Load(result):
            count = 1 + (not result.type.is_float and words_of(result) == WHOLE and _needs_whole(step))
            return Work(count, count * machine["core.load_cycles"])
        case ir.Store(element):
            setting = constant_words(step, step.inputs[1], element.type.bytes // 2)
            count = 1 if element.type.is_float else element.type.bytes // 2
            return Work(count + setting, count * machine["core.store_cycles"] + setting * alu)
        case ir.Arithmetic():
            return _on_integers(step, operation, machine)
        case ir.Compute(result, function) if result.type.is_float:
            return _on_floats(step, function, machine)
        case ir.Compute(result):  # a comparison, and a move if it holds
            count = 2 * words_of(result)
            return Work(count, (count - 1) * alu + machine["core.branch_cycles"] - 1)
        case ir.Convert():
            return Work(1, 1, machine["core.float_cycles"] - 1)
        case ir.Move(_, Scalar() as value) | ir.Reinterpret(_, value, 0):  # it widens
            count = (1 + (value.type.dtype.kind == "i")) * _needs_whole(step)
            return Work(count, count * alu)
        case ir.Call(_, arguments):
            moves = sum(map(words_of, arguments))
            return Work(moves + 2, moves * alu + machine["core.call_cycles"])
        case ir.Schedule():
            return Work(1, machine["core.task_control_cycles"])
        case ir.Spend(cycles):
            return Work(1, cycles)
        case ir.Delay(constant):
            return Work(1, machine[constant])
        case ir.Describe(descriptors):
            return Work(sum(each.registers for each in descriptors), 0)
    if key := _SEQUENCES.get(type(operation)):
        return Work(-(-machine[key] // 2), machine[key])
    return Work(1, alu)


def constant_words(step: Step, value: Value, words: int) -> int:
    """The moves that put a constant into a register. A loop finds it there."""
    if step.loop or not value.is_fixed:
        return 0
    return 1 if value.number == 0 else words


def _needs_whole(step: Step) -> bool:
    return step.value is not None and step.value.words == WHOLE


def _on_integers(step: Step, operation: ir.Arithmetic, machine: Machine) -> Work:
    op, second = operation.op, step.inputs[1]
    is_wide = words_of(operation.result) == WHOLE and (op not in CLOSED or _needs_whole(step))
    if op in (Op.QUOTIENT, Op.REMAINDER) and not second.is_fixed:
        return Work(_ROUTINE, machine["core.divide_cycles"] * (1 + is_wide))
    if op in (Op.QUOTIENT, Op.REMAINDER):
        count = _WIDE_PRODUCT * (1 + is_wide)
    elif not is_wide:
        count = 1
    elif op is Op.MULTIPLY:
        terms = second.number.bit_count() if second.number else _WIDE_PRODUCT  # of a sum of shifts
        count = min(_WIDE_SHIFT + 2 * (terms - 1), _WIDE_PRODUCT)
    elif op in (Op.SHIFT_LEFT, Op.SHIFT_RIGHT):
        by_constant = 1 if second.number == 16 else _WIDE_SHIFT
        count = by_constant if second.is_fixed else _ANY_WIDE_SHIFT
    else:
        count = 2
    return Work(count, count * machine["core.alu_cycles"])


def _on_floats(step: Step, function: Function, machine: Machine) -> Work:
    if key := function.meaning.scalar_cycles:
        return Work(_ROUTINE, machine[key])
    if function in _TESTS:  # the branch pays for the comparison
        return Work(0, 0)
    operands = step.inputs[: 1 if function.is_unary else 2]
    words = words_of(getattr(step.operation, "result", None))
    setting = sum(constant_words(step, each, words) for each in operands)
    return Work(1 + setting, 1 + setting * machine["core.alu_cycles"], machine["core.float_cycles"] - 1)
