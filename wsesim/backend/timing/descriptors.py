"""The DSL names no descriptor registers, so its compiler keeps a loop's constant operands in them."""

from __future__ import annotations

from wsesim.backend import ir
from wsesim.backend.timing.steps import Body
from wsesim.image.isa import MAIN_THREAD


def keep_descriptors(body: Body) -> None:
    for loop in sorted(body.loops.values(), key=lambda loop: -loop.first):
        steps = [step for step in body.steps[loop.first : loop.last + 1] if step.is_paid]
        loads = [step for step in steps if isinstance(step.operation, ir.Describe)]
        if loop.has_call or len(loads) > ir.FILE_REGISTERS:
            continue
        for step in loads:
            is_blocking = isinstance(step.payer, ir.Vector) and step.payer.thread == MAIN_THREAD
            is_constant = all(each.is_fixed and each.loop is None for each in step.inputs)
            if is_blocking and is_constant and step.home is loop:  # a microthread uses its registers up
                step.home = loop.outer
