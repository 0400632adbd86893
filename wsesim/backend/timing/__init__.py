"""What a kernel's code costs on a mesh's core, once a compiler like the vendor's has optimised it.

The image keeps every operation, so values and faults are always those of the source. These passes only
decide which operations the optimiser would keep, and how long the core takes to issue them. A mistake here
can therefore cost cycles, but never change a result.
"""

from __future__ import annotations

from wsesim.backend.select import Code, Places
from wsesim.backend.timing.descriptors import keep_descriptors
from wsesim.backend.timing.memory import Usage
from wsesim.backend.timing.needs import find_needs
from wsesim.backend.timing.numbering import number_values
from wsesim.backend.timing.pipeline import schedule
from wsesim.backend.timing.steps import Body
from wsesim.backend.timing.unrolling import unroll_loops
from wsesim.image.isa import Op
from wsesim.machine import Machine

__all__ = ["Usage", "charge_cycles"]


def charge_cycles(code: Code, usage: Usage, places: Places, machine: Machine) -> int:
    """Give each instruction its cycles. Returns the bytes of the code."""
    body = Body(code.procedure)
    number_values(body, usage, places)
    find_needs(body, usage)
    unroll_loops(body, machine)
    keep_descriptors(body)
    size = schedule(body, machine)
    # Of an operation's instructions, the last one pays, unless an earlier one leaves.
    payers = {draft.operation: draft for draft in code.drafts}
    payers |= {draft.operation: draft for draft in code.drafts if draft.op is Op.CALL}
    for step in body.steps:
        if draft := payers.get(step.payer):
            draft.cycles += step.cycles
            draft.taken_cycles += step.taken_cycles
    return size
