"""Which instructions become machine code for the host, and where their blocks start."""

from __future__ import annotations

import numpy as np

from wsesim.engine.model.state import Activity
from wsesim.image.functions import Function
from wsesim.image.isa import ACCESS_BYTES, Op, Type

# With LLVM's names for them.
ARITHMETIC = {
    Op.ADD: "add",
    Op.SUBTRACT: "sub",
    Op.MULTIPLY: "mul",
    Op.AND: "and",
    Op.OR: "or",
    Op.XOR: "xor",
}
FLOATS = {
    Function.ADD: "fadd",
    Function.SUBTRACT: "fsub",
    Function.MULTIPLY: "fmul",
    Function.DIVIDE: "fdiv",
}
FLOAT_ORDERS = {Function.LESS: "olt", Function.LESS_EQUAL: "ole", Function.EQUAL: "oeq"}
SHIFTS = {Op.SHIFT_LEFT: ("shl", 32), Op.SHIFT_RIGHT: ("ashr", 63)}  # and by how much no bit is left
NOT_SCALAR = {Op.SPEND: Activity.DECLARED, Op.PACE: Activity.VECTOR}  # they only take time
_TRANSFERS = (Op.BRANCH, Op.JUMP, Op.CALL)
_OTHERS = (Op.END, Op.ACTIVATE, Op.UNBLOCK, Op.BLOCK, Op.TIMESTAMP, Op.CHECK, Op.RESUME)


class Blocks:
    """`columns` has the start of each instruction's column in a profile, and is empty without one."""

    def __init__(
        self, code: np.ndarray, work: np.ndarray, state_addresses: np.ndarray, columns: np.ndarray
    ) -> None:
        self.code, self.work, self.columns = code, work, columns
        self.is_translated = _can_be_translated(code)
        if columns.size:  # a whole run of machine code is charged to one state and one activity
            self.is_translated &= ~_may_set_state(code, state_addresses) & ~np.isin(code["op"], [*NOT_SCALAR])
        self.entries = _entries(code, self.is_translated)
        kernels = np.arange(len(state_addresses) + 1)
        self.starts = 1 + np.searchsorted(code["kernel"][1:], kernels)  # they are in ascending order

    def part(self, kernel: int) -> slice:
        """No jump leads out of it."""
        return slice(*self.starts[kernel : kernel + 2].tolist())


def _can_be_translated(code: np.ndarray) -> np.ndarray:
    ops = code["op"]
    can = np.isin(ops, (*ARITHMETIC, *SHIFTS, *ACCESS_BYTES, *NOT_SCALAR, *_TRANSFERS, *_OTHERS))
    is_single = (ops == Op.COMPUTE) & (code["type"] == Type.F32)
    can |= is_single & np.isin(code["function"], (*FLOATS, *FLOAT_ORDERS))
    can &= (ops != Op.END) | (code["cycles"] > 0)  # or else it races the next task
    can[0] = False  # it holds no instruction
    return can


def _may_set_state(code: np.ndarray, state_addresses: np.ndarray) -> np.ndarray:
    offsets = state_addresses[code["kernel"]] - code["constant"]
    reach = code["target"] * np.where(code["op"] == Op.STORE_32, 4, 2)
    return np.isin(code["op"], (Op.STORE_16, Op.STORE_32)) & (offsets >= 0) & (offsets < reach)


def _entries(code: np.ndarray, is_translated: np.ndarray) -> np.ndarray:
    ops = code["op"]
    ends_block = np.isin(ops, (Op.JUMP, Op.CALL, Op.END, Op.BLOCK)) | ~is_translated
    entries = np.roll(ends_block, 1) | (ops == Op.RESUME)
    entries[code["target"][np.isin(ops, _TRANSFERS)]] = True
    return entries & is_translated
