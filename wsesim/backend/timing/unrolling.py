"""Short loops with a known count are unrolled. Their counters become constants, and going round is free."""

from __future__ import annotations

from math import prod

from wsesim.backend import ir
from wsesim.backend.folding import holds
from wsesim.backend.ir import Charge
from wsesim.backend.timing.instructions import work_of
from wsesim.backend.timing.steps import Body, Loop, Step, Value, around
from wsesim.image.isa import Op
from wsesim.machine import Machine

_FOLDABLE = (ir.Move, ir.Reinterpret, ir.Arithmetic, ir.Compute, ir.Convert, ir.Branch)


def unroll_loops(body: Body, machine: Machine) -> None:
    for loop in sorted(body.loops.values(), key=lambda loop: -loop.first):
        steps = [step for step in body.steps[loop.first : loop.last + 1] if step.is_needed]
        counters = {value: stride for value in loop.carried if (stride := _stride(value))}
        size = sum(
            work_of(step, machine).instructions * copies_of(step.home) for step in steps if step.is_paid
        )
        most = machine["compiler.unroll_instructions"] // max(size, 1)
        counts = (_rounds(body, step, loop, counters, most) for step in steps if step.loop is loop)
        if counters and (count := next(filter(None, counts), None)):
            loop.copies = count
            _fix(list(counters), steps)


def copies_of(loop: Loop | None) -> int:
    """How often a step in this loop stands in the code."""
    return prod(each.copies or 1 for each in around(loop))


def _stride(carried: Value) -> int | None:
    """Of a counter that starts from a known number."""
    start, *later = carried.inputs
    maker = later[0].step if len(set(later)) == 1 else None
    if start.number is None or not (maker and isinstance(maker.operation, ir.Arithmetic)):
        return None
    a, b = maker.inputs
    sign = {Op.ADD: 1, Op.SUBTRACT: -1}.get(maker.operation.op)
    return sign * b.number if sign and a is carried and b.number else None


def _rounds(body: Body, step: Step, loop: Loop, counters: dict[Value, int], most: int) -> int | None:
    """After how many rounds this step ends the loop, if it is sure to within so many."""
    branch = step.operation
    if not isinstance(branch, ir.Branch) or branch.charge not in (Charge.USUAL, Charge.LOOP):
        return None
    (tested, limit), target = step.inputs, body.target(step)
    if limit.number is None or (target in loop and target != loop.first):
        return None
    for counter, stride in counters.items():
        start = counter.inputs[0].number or 0
        is_advanced = tested is counter.inputs[1]
        if not (is_advanced or tested is counter):
            continue
        for done in range(1, most + 1):
            is_taken = holds(branch.orders, start + done * stride, limit.number)
            if is_taken != (target == loop.first):
                return done
    return None


def _fix(counters: list[Value], steps: list[Step]) -> None:
    for counter in counters:
        counter.is_fixed = True
    for step in steps:
        if isinstance(step.operation, _FOLDABLE) and all(each.is_fixed for each in step.inputs):
            step.is_spared = True
            if step.value:
                step.value.is_fixed = True
