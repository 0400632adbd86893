"""How the text form writes each instruction. Its writer and its parser both follow this table."""

from __future__ import annotations

from wsesim.image.isa import Op, Order

TEXT_FORMAT = 1

# Most operands are fields of the instruction. `b` is register b plus the constant, `array` and `index` name
# an element, and `destination` is a label or a register.
OPERANDS: dict[Op, tuple[str, ...]] = {
    **{op: ("type", "result", "a", "b") for op in Op if op <= Op.REMAINDER},
    Op.COMPUTE: ("type", "function", "result", "a", "b"),
    Op.CONVERT: ("type", "result", "a", "from_type"),
    **dict.fromkeys((Op.LOAD_16, Op.LOAD_32), ("type", "result", "array", "index")),
    **dict.fromkeys((Op.STORE_16, Op.STORE_32), ("result", "array", "index")),
    Op.BRANCH: ("a", "orders", "b", "label"),
    Op.CALL: ("result", "destination"),
    Op.JUMP: ("destination",),
    **dict.fromkeys((Op.END, Op.RELEASE_HOST, Op.SPEND, Op.PACE), ()),
    **dict.fromkeys((Op.ACTIVATE, Op.UNBLOCK, Op.BLOCK, Op.RELEASE_COLOR), ("b",)),
    Op.TIMESTAMP: ("type", "result"),
    **dict.fromkeys((Op.SET_ROUTE, Op.SET_SWITCH_MODE), ("b", "a")),
    Op.SET_SWITCH: ("b", "a", "target"),
    Op.TAKE_TEARDOWN: ("type", "result", "b"),
    **dict.fromkeys((Op.TIE_INPUT, Op.TIE_OUTPUT, Op.FLUSH), ("target", "b")),
    Op.RESUME: ("result", "a"),
    Op.PRINT: ("target", "a"),
    Op.FAIL: ("target",),
    Op.CHECK: ("a", "orders", "b", "target"),
    Op.READ_SETTING: ("type", "result", "target", "b"),
    Op.WRITE_SETTING: ("target", "b", "a"),
}
COMPARISONS = {
    "<": Order.LESS,
    "==": Order.EQUAL,
    ">": Order.GREATER,
    ">=": ~Order.LESS,
    "!=": ~Order.EQUAL,
    "<=": ~Order.GREATER,
}
