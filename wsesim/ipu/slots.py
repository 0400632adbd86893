"""What a worker's instructions cost, in slots, and which pairs of them share one."""

from __future__ import annotations

from itertools import pairwise

from wsesim.backend.ir import ZERO, Charge, Label
from wsesim.backend.select import Code, Draft
from wsesim.image.functions import Function
from wsesim.image.isa import Op
from wsesim.machine import Machine

_SLOW = {
    Function.DIVIDE: "worker.divide_slots",
    Function.SQUARE_ROOT: "worker.root_slots",
    Function.EXPONENTIAL: "worker.exp_slots",
    Function.HYPERBOLIC_TANGENT: "worker.tanh_slots",
    Function.LOGARITHM: "worker.log_slots",
    **dict.fromkeys((Function.SINE, Function.COSINE, Function.POWER), "worker.maths_slots"),
}
_STORES = (Op.STORE_16, Op.STORE_32)
_TRANSFERS = (Op.BRANCH, Op.JUMP, Op.CALL, Op.END)


def charge_slots(code: Code, machine: Machine) -> None:
    """Taking turns hides every latency, so most instructions cost one slot."""
    for draft in code.drafts:
        if draft.charge is Charge.FREE:
            slots = 0
        elif draft.op is Op.VECTOR:
            slots = machine["worker.vector_slots"] + draft.loads * machine["worker.operand_slots"]
        else:
            slots = machine[key] if (key := _cost_key(draft)) else 1
        draft.cycles, draft.taken_cycles = slots, slots * (draft.op is Op.BRANCH)


def _cost_key(draft: Draft) -> str | None:
    if draft.charge is Charge.LOOP:
        return "worker.loop_slots"
    if draft.op in (Op.QUOTIENT, Op.REMAINDER):
        return "worker.constant_quotient_slots" if draft.b == ZERO else "worker.quotient_slots"
    if draft.op is Op.STORE_16:
        return "worker.narrow_store_slots"
    return _SLOW.get(draft.function) if draft.op is Op.COMPUTE else None


def bundle(code: Code) -> None:
    """Neighbours issue together if one is for each pipeline, and the second needs nothing from the first."""
    drafts = code.drafts
    landings = {code.labels[draft.target] for draft in drafts if isinstance(draft.target, Label)}
    paid = [address for address, draft in enumerate(drafts) if draft.cycles]
    is_paired = False  # the previous two were, so the first of these is not free
    for here, there in pairwise(paid):
        first, second, between = drafts[here], drafts[there], drafts[here:there]
        made = {draft.result for draft in between if draft.op not in _STORES} - {ZERO}
        needed = {second.a, second.b, second.result if second.op in _STORES else ZERO}
        is_paired = (
            not is_paired
            and _is_auxiliary(first) != _is_auxiliary(second)
            and Op.VECTOR not in (first.op, second.op)
            and not any(draft.op in _TRANSFERS for draft in between)
            and landings.isdisjoint(range(here + 1, there + 1))
            and made.isdisjoint(needed)
        )
        if is_paired:
            first.cycles -= 1


def _is_auxiliary(draft: Draft) -> bool:
    return draft.op is Op.CONVERT or (draft.op is Op.COMPUTE and draft.type.is_float)


def estimate_bytes(codes: list[Code], machine: Machine) -> int:
    """What takes no slot is taken to need no room."""
    drafts = [draft for code in codes for draft in code.drafts]
    instructions, loads = sum(draft.cycles > 0 for draft in drafts), sum(draft.loads for draft in drafts)
    return instructions * machine["sram.instruction_bytes"] + loads * machine["sram.operand_bytes"]
