"""Translating the scalar instructions of a kernel into machine code for the host.

Each block becomes a function that ends by jumping to the next. They return to the model's `issue` at
anything else: another kind of instruction, the cycle at which to stop, memory that a thread may be using,
a NaN, or whatever would be a fault.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from wsesim.engine.fast.blocks import ARITHMETIC, FLOAT_ORDERS, FLOATS, NOT_SCALAR, SHIFTS, Blocks
from wsesim.engine.fast.state import REGISTER_LINES, SRAM_LINES, Core, Habit
from wsesim.engine.jit.values import Body
from wsesim.engine.model.state import Activity, Counters, Tile
from wsesim.image.isa import ACCESS_BYTES, NONE, TEARDOWN_TASK, TIMESTAMP_MASK, ZERO, Op, Order
from wsesim.image.records import LINE_BYTES

TABLE = "blocks"
_KIND = "preserve_nonecc {i64, i64}"  # all arguments stay in registers
_FIXED = "ptr %tile, ptr %core, ptr %habit, ptr %sram, ptr %lines, i64 %stop"
_NEAR_BYTES = 256  # accesses that lie so close share one look at the memory of threads
_UNLIKELY = '!prof !{!"branch_weights", i32 1, i32 999}'

_COMPARISONS = {
    Order.LESS: "slt",
    Order.EQUAL: "eq",
    Order.GREATER: "sgt",
    ~Order.LESS: "sge",
    ~Order.EQUAL: "ne",
    ~Order.GREATER: "sle",
}


@dataclass(frozen=True)
class _Owed:
    """What a block's instructions so far have yet to add to the clock, the counters and a profile."""

    instructions: int = 0
    cycles: int = 0
    flops: int = 0
    sram_bytes: int = 0
    by_column: Counter[int] = field(default_factory=Counter)


def assembly(blocks: Blocks, kernel: int) -> str:
    own = blocks.part(kernel)
    translator, places = _Translator(blocks, own), range(own.start, own.stop)
    functions = [translator.block(pc) for pc in places if blocks.entries[pc]]
    table = ", ".join(f"ptr @pc{pc}" if blocks.entries[pc] else "ptr @leave" for pc in places)
    ops = ", ".join(f"i8 {op}" for op in blocks.code["op"][own].tolist())
    data = (
        f"@{TABLE} = constant [{len(places)} x ptr] [{table}]",
        f"@ops = internal constant [{len(places)} x i8] [{ops}]",
    )
    return "\n".join([*functions, translator.leaving(), *data])


class _Translator:
    def __init__(self, blocks: Blocks, own: slice) -> None:
        names, self._blocks, self._first = blocks.code.dtype.names or (), blocks, own.start
        self._code = {
            pc: SimpleNamespace(**dict(zip(names, row, strict=True)))
            for pc, row in enumerate(blocks.code[own].tolist(), own.start)
        }
        self._entries: dict[tuple[int, ...], int] = {}  # in a habit, by line or array

    def leaving(self) -> str:
        """Stands in the table for the instructions that start no block."""
        self._begin(NONE)
        self._go_to(None, leaves=True)
        return self._function("leave")

    def block(self, first: int) -> str:
        """It goes on past the branches that are not taken."""
        end, blocks = first + 1, self._blocks
        while end in self._code and blocks.is_translated[end] and not blocks.entries[end]:
            end += 1
        block = [self._code[pc] for pc in range(first, end)]
        self._begin(first)
        last_issue = self._on("add", "%clock", sum(each.cycles for each in block[:-1]))
        self._leave_if(self._is("sge", last_issue, "%stop"), first)
        fixed = np.unique([each.constant for each in block if each.op in ACCESS_BYTES and each.a == ZERO])
        for near in np.split(fixed, 1 + np.flatnonzero(np.diff(fixed) > _NEAR_BYTES)) if fixed.size else ():
            self._leave_if(self._is_streamed(near[0], near[-1] + 4), first)
        for pc, instruction in enumerate(block, first):
            self._translate(pc, instruction)
        self._go_to(end)
        return self._function(f"pc{first}")

    def _begin(self, first: int) -> None:
        self.body, self._block_start = Body(), first
        self._known: dict[int, Any] = {ZERO: 0}  # the registers that this block has read or written
        self._owed = _Owed()
        self._touched = 0

    def _function(self, name: str) -> str:
        parameters = f"{_FIXED}, i64 %clock, i64 %count, i64 %touched"
        return f"define internal {_KIND} @{name}({parameters}) nounwind {{\n{self.body}\n}}"

    def _translate(self, pc: int, instruction: Any) -> None:
        op, target, a = instruction.op, instruction.target, self._read(instruction.a)
        if instruction.b == ZERO:
            b, destination = instruction.constant, target + instruction.constant
        else:
            b = self._on("add", self._read(instruction.b), instruction.constant)
            destination = self._on("add", b, target)
        if op in ACCESS_BYTES:
            self._access(pc, instruction, a, b)
        elif op in ARITHMETIC or op in SHIFTS:
            self._calculate(pc, instruction, a, b)
        elif op == Op.COMPUTE:
            self._compute(pc, instruction, a, b)
        elif op == Op.CHECK:
            fails = self._is(_COMPARISONS[~Order(instruction.orders)], a, b)
            self._leave_if(self._op("or", f"i1 {self._is('slt', a, 0)}, {fails}"), pc)
        elif op in (Op.ACTIVATE, Op.UNBLOCK, Op.BLOCK):
            self._steer_task(pc, op, b)
        elif op == Op.TIMESTAMP:
            now = self._on("add", "%clock", self._owed.cycles)
            self._store(self._field("clock_read"), now)
            self._write(instruction.result, self._on("and", now, TIMESTAMP_MASK))
        elif op in NOT_SCALAR:  # the caller counts all cycles as scalar ones
            for activity, sign in ((NOT_SCALAR[op], 1), (Activity.SCALAR, -1)):
                self._add(self._moved(self._field("counters"), 8 * activity), sign * instruction.cycles)
        elif op == Op.RESUME:
            self._write(instruction.result, a)
        elif op == Op.CALL:
            if instruction.b != ZERO:
                self._leave_unless_own(pc, b)
                kind = self._load(self._moved("@ops", self._on("sub", b, self._first)), "i8")
                self._leave_if(self._op("icmp ne", f"i8 {kind}, {Op.RESUME.value}"), pc)
            self._write(instruction.result, pc + 1)
        elif op == Op.JUMP and instruction.b != ZERO:
            self._leave_unless_own(pc, destination)
        elif op == Op.BRANCH:
            not_taken = self.body.label()
            self.body.jump_unless(self._is(_COMPARISONS[Order(instruction.orders)], a, b), not_taken)
            self._go_to(target, self._owed_after(pc, instruction.taken_cycles))
            self.body.enter(not_taken)
        self._owed = self._owed_after(pc, instruction.cycles)
        if op == Op.END:
            self._store(self._field("last_pc"), pc, "i32")
        if op in (Op.JUMP, Op.CALL, Op.END):
            self._go_to(NONE if op == Op.END else destination)

    def _leave_unless_own(self, pc: int, address: Any) -> None:
        self._leave_if(self._is("uge", self._on("sub", address, self._first), len(self._code)), pc)

    def _owed_after(self, pc: int, cycles: int) -> _Owed:
        owed, columns = self._owed, self._blocks.columns
        flops, sram_bytes = self._blocks.work[pc].tolist()
        by_column = owed.by_column + Counter({int(columns[pc]): cycles} if columns.size else {})
        return _Owed(
            owed.instructions + 1,
            owed.cycles + cycles,
            owed.flops + flops,
            owed.sram_bytes + sram_bytes,
            by_column,
        )

    def _calculate(self, pc: int, instruction: Any, a: Any, b: Any) -> None:
        if instruction.op in SHIFTS:
            name, farthest = SHIFTS[instruction.op]
            distance = self._op("select", f"i1 {self._is('ult', b, 32)}, i64 {b}, i64 {farthest}")
            value = self._on(name, a, distance)
        else:
            value = self._on(ARITHMETIC[instruction.op], a, b)
        wrapped = self._wrapped(instruction, value)
        if instruction.is_exact:
            self._leave_if(self._is("ne", wrapped, value), pc)
        self._write(instruction.result, wrapped)

    def _compute(self, pc: int, instruction: Any, a: Any, b: Any) -> None:
        x, y = (self._op("bitcast", f"i32 {self._narrowed(bits, 'i32')} to float") for bits in (a, b))
        if instruction.function in FLOAT_ORDERS:
            holds = self._op("fcmp", f"{FLOAT_ORDERS[instruction.function]} float {x}, {y}")
            self._write(instruction.result, self._op("zext", f"i1 {holds} to i64"))
            return
        value = self._op(FLOATS[instruction.function], f"float {x}, {y}")
        self._leave_if(self._op("fcmp", f"uno float {value}, {value}"), pc)
        bits = self._op("bitcast", f"float {value} to i32")
        self._write(instruction.result, self._op("zext", f"i32 {bits} to i64"))

    def _access(self, pc: int, instruction: Any, index: Any, base: Any) -> None:
        size = ACCESS_BYTES[instruction.op]
        address, element = self._on("add", self._on("mul", index, size), base), f"i{8 * size}"
        if instruction.a != ZERO or not instruction.target:
            is_outside = self._is("uge", index, instruction.target)
            is_streamed = self._is_streamed(address, self._on("add", address, size))
            self._leave_if(self._op("or", f"i1 {is_outside}, {is_streamed}"), pc)
        place = self._moved("%sram", address)
        self._note_line(instruction, address)
        if instruction.op in (Op.LOAD_16, Op.LOAD_32):
            loaded = self._op("zext", f"{element} {self._load(place, element)} to i64")
            self._write(instruction.result, self._wrapped(instruction, loaded))
        else:
            self._store(place, self._narrowed(self._read(instruction.result), element), element)

    def _note_line(self, instruction: Any, address: str) -> None:
        """So that it can be fetched for the next tile. An array has one place in the habit."""
        what = instruction.constant // LINE_BYTES, instruction.a != ZERO and instruction.target
        entry = self._entries.setdefault(what, len(self._entries) % SRAM_LINES)
        mark = 1 << (REGISTER_LINES + entry)
        if not self._touched & mark:
            self._touched |= mark
            line = self._narrowed(self._on("lshr", address, LINE_BYTES.bit_length() - 1), "i16")
            self._store(self._moved("%habit", Habit.offset_of("lines") + 2 * entry), line, "i16")

    def _steer_task(self, pc: int, op: int, task: Any) -> None:
        bit = self._on("shl", 1, self._on("and", task, 63))
        place = self._field("activated" if op == Op.ACTIVATE else "blocked")
        tasks = self._load(place)
        if op == Op.ACTIVATE:
            self._leave_if(self._is("eq", task, TEARDOWN_TASK), pc)  # that races the router
            self._leave_if(self._is("ne", self._on("and", tasks, bit), 0), pc)  # the model counts merges
        elif op == Op.BLOCK:
            self._leave_if(self._op("trunc", f"i8 {self._of_core('may_unblock', 'i8')} to i1"), pc)
        if op == Op.UNBLOCK:
            self._store(place, self._on("and", tasks, self._on("xor", bit, -1)))
        else:
            self._store(place, self._on("or", tasks, bit))

    def _is_streamed(self, low: Any, high: Any) -> str:
        first, end = (
            self._op("sext", f"i32 {self._of_core(name, 'i32')} to i64")
            for name in ("streamed_from", "streamed_until")
        )
        return self._op("and", f"i1 {self._is('slt', low, end)}, {self._is('sgt', high, first)}")

    def _of_core(self, name: str, type: str) -> str:
        return self._load(self._moved("%core", Core.offset_of(name)), type)

    def _read(self, register: int) -> Any:
        if register not in self._known:
            self._known[register] = self._load(self._register(register))
        return self._known[register]

    def _write(self, register: int, value: Any) -> None:
        self._known[register] = value
        self._store(self._register(register), value)

    def _register(self, number: int) -> str:
        """The registers lie behind their tile."""
        self._touched |= 1 << min(8 * number // LINE_BYTES, REGISTER_LINES - 1)
        return self._moved("%tile", Tile.dtype.itemsize + 8 * number)

    def _wrapped(self, instruction: Any, value: Any) -> str:
        narrow = f"i{instruction.mask.bit_length()}"
        widening = "sext" if instruction.lowest else "zext"
        return self._op(widening, f"{narrow} {self._narrowed(value, narrow)} to i64")

    def _leave_if(self, condition: str, pc: int) -> None:
        leaves, stays = self.body.label(), self.body.label()
        self.body.do(f"br i1 {condition}, label %{leaves}, label %{stays}, {_UNLIKELY}")
        self.body.do(f"{leaves}:")
        self._go_to(pc, leaves=True)
        self.body.enter(stays)

    def _count(self, owed: _Owed) -> None:
        for column, cycles in owed.by_column.items():
            self._add(self._moved("%lines", 8 * column), cycles)
        for name, amount in (("flops", owed.flops), ("sram_bytes", owed.sram_bytes)):
            if amount:
                self._add(self._moved(self._field("counters"), Counters.offset_of(name)), amount)
        if owed.instructions and self._blocks.columns.size:
            executions = self._of_core("executions", "ptr")
            self._add(self._moved(executions, 8 * self._block_start), 1)
            self._add(self._moved(executions, 8 * (self._block_start + owed.instructions)), -1)

    def _go_to(self, pc: Any, owed: _Owed | None = None, leaves: bool = False) -> None:
        """Add what is owed, and go on at `pc`: a number, a value, or None if the tile has it."""
        owed = owed or self._owed
        self._count(owed)
        clock = self._on("add", "%clock", owed.cycles)
        count = self._on("add", "%count", owed.instructions)
        touched = self._on("or", "%touched", self._touched)
        is_block = pc in self._code and self._blocks.entries[pc] and not leaves
        if not is_block and pc is not None:
            self._store(self._field("pc"), self._narrowed(pc, "i32"), "i32")
        if is_block or isinstance(pc, str):
            block = f"@pc{pc}" if is_block else self._block_at(pc)
            arguments = f"{_FIXED}, i64 {clock}, i64 {count}, i64 {touched}"
            outcome = self._op("musttail call", f"{_KIND} {block}({arguments})")
        else:
            self._store(self._field("ready"), clock)
            outcome = self._op("insertvalue", f"{{i64, i64}} poison, i64 {count}, 0")
            outcome = self._op("insertvalue", f"{{i64, i64}} {outcome}, i64 {touched}, 1")
        self.body.leave(f"ret {{i64, i64}} {outcome}")

    def _block_at(self, pc: str) -> str:
        place = self._on("sub", pc, self._first)
        return self._load(self._op("getelementptr", f"ptr, ptr @{TABLE}, i64 {place}"), "ptr")

    def _op(self, name: str, operands: str) -> str:
        return self.body.emit(f"{name} {operands}")

    def _on(self, name: str, a: Any, b: Any) -> str:
        return self._op(name, f"i64 {a}, {b}")

    def _is(self, order: str, a: Any, b: Any) -> str:
        return self._on(f"icmp {order}", a, b)

    def _narrowed(self, value: Any, type: str) -> str:
        return self._op("trunc", f"i64 {value} to {type}")

    def _moved(self, address: str, offset: Any) -> str:
        return self._op("getelementptr", f"i8, ptr {address}, i64 {offset}")

    def _field(self, name: str) -> str:
        return self._moved("%tile", Tile.offset_of(name))

    def _load(self, address: str, type: str = "i64") -> str:
        return self._op("load", f"{type}, ptr {address}")

    def _store(self, address: str, value: Any, type: str = "i64") -> None:
        self.body.do(f"store {type} {value}, ptr {address}")

    def _add(self, address: str, amount: Any) -> None:
        self._store(address, self._on("add", self._load(address), amount))
