"""What each instruction costs on a mesh's core: its cycles, and its bytes of code."""

from __future__ import annotations

from wsesim.backend.ir import ZERO, Charge
from wsesim.backend.select import Code, Draft
from wsesim.image.functions import Function
from wsesim.image.isa import ACCESS_BYTES, Op
from wsesim.machine import Machine

_BY_CHARGE = {
    Charge.LOOP: "core.loop_cycles",
    Charge.MAP: "core.map_cycles",
    Charge.REBIND: "vector.rebind_cycles",
}
_BY_OP = {
    **dict.fromkeys((Op.QUOTIENT, Op.REMAINDER), "core.divide_cycles"),
    **dict.fromkeys((Op.LOAD_16, Op.LOAD_32), "core.load_cycles"),
    **dict.fromkeys((Op.STORE_16, Op.STORE_32), "core.store_cycles"),
    **dict.fromkeys((Op.ACTIVATE, Op.BLOCK, Op.UNBLOCK), "core.task_control_cycles"),
    **{op: "core.configure_cycles" for op in Op if Op.SET_ROUTE <= op <= Op.FLUSH},
    **dict.fromkeys((Op.READ_SETTING, Op.WRITE_SETTING), "core.configure_cycles"),
    Op.CONVERT: "core.float_cycles",
    Op.BRANCH: "core.branch_cycles",
    Op.JUMP: "core.jump_cycles",
    Op.CALL: "core.call_cycles",
    Op.END: "core.task_exit_cycles",
    Op.TIMESTAMP: "core.timestamp_cycles",
}
_BY_FLOAT_FUNCTION = {
    **dict.fromkeys((Function.DIVIDE, Function.SQUARE_ROOT), "core.divide_cycles"),
    **{each: "core.maths_cycles" for each in Function if Function.EXPONENTIAL <= each <= Function.POWER},
}


def charge_cycles(code: Code, machine: Machine) -> None:
    for draft in code.drafts:
        if draft.charge is Charge.USUAL:
            draft.cycles, draft.taken_cycles = _usual_cycles(draft, machine), machine["core.jump_cycles"]
        else:
            cycles = 0 if draft.charge is Charge.FREE else machine[_BY_CHARGE[draft.charge]]
            draft.cycles = draft.taken_cycles = cycles


def _usual_cycles(draft: Draft, machine: Machine) -> int:
    if draft.op is Op.SPEND:
        return draft.cycles
    if draft.op is Op.VECTOR:
        loading = draft.loads * machine["vector.operand_cycles"] + machine["vector.settle_cycles"]
        return machine["vector.issue_cycles"] + (loading if draft.loads else 0)
    if draft.op is Op.COMPUTE and draft.type.is_float:
        return machine[_BY_FLOAT_FUNCTION.get(draft.function, "core.float_cycles")]
    if draft.op is Op.JUMP and draft.b is not ZERO:
        return machine["core.return_cycles"]
    is_indexed = draft.op in ACCESS_BYTES and draft.a is not ZERO and not draft.a.is_constant
    return machine[_BY_OP.get(draft.op, "core.alu_cycles")] + is_indexed * machine["core.index_cycles"]


def estimate_bytes(codes: list[Code], machine: Machine) -> int:
    """The instruction set is not public. What takes no cycle is taken to need no room."""
    drafts = [draft for code in codes for draft in code.drafts]
    instructions, loads = sum(draft.cycles > 0 for draft in drafts), sum(draft.loads for draft in drafts)
    return instructions * machine["sram.instruction_bytes"] + loads * machine["sram.operand_bytes"]
