"""Translating the scalar instructions of a program into machine code for the host.

The result is one function that a core can enter at the start of any basic block. It runs whole blocks, and
returns to the model's `issue` at anything else: another kind of instruction, the cycle at which to stop,
memory that a thread may be using, a NaN, or whatever would be a fault.
"""

from __future__ import annotations

from collections import Counter
from types import SimpleNamespace
from typing import Any

import numpy as np

from wsesim.engine.jit.values import Body
from wsesim.engine.model.state import Counters, Tile
from wsesim.image.functions import Function
from wsesim.image.isa import ACCESS_BYTES, NONE, TEARDOWN_TASK, TIMESTAMP_MASK, ZERO, Op, Order, Type

FUNCTION = "run"
_PARAMETERS = "ptr %tile, i64 %low, i64 %high, i64 %unblocks, i64 %stop, i64 %lines"
_UNLIKELY = '!prof !{!"branch_weights", i32 1, i32 999}'

_ARITHMETIC = {
    Op.ADD: "add",
    Op.SUBTRACT: "sub",
    Op.MULTIPLY: "mul",
    Op.AND: "and",
    Op.OR: "or",
    Op.XOR: "xor",
}
_FLOATS = {
    Function.ADD: "fadd",
    Function.SUBTRACT: "fsub",
    Function.MULTIPLY: "fmul",
    Function.DIVIDE: "fdiv",
}
_FLOAT_ORDERS = {Function.LESS: "olt", Function.LESS_EQUAL: "ole", Function.EQUAL: "oeq"}
_COMPARISONS = {
    Order.LESS: "slt",
    Order.EQUAL: "eq",
    Order.GREATER: "sgt",
    ~Order.LESS: "sge",
    ~Order.EQUAL: "ne",
    ~Order.GREATER: "sle",
}
_TRANSFERS = (Op.BRANCH, Op.JUMP, Op.CALL)
_SHIFTS = {Op.SHIFT_LEFT: ("shl", 32), Op.SHIFT_RIGHT: ("ashr", 63)}  # and by how much no bit is left
_OTHERS = (Op.END, Op.ACTIVATE, Op.UNBLOCK, Op.BLOCK, Op.TIMESTAMP, Op.SPEND, Op.CHECK, Op.RESUME)


class Program:
    """`columns` has each instruction's column in a profile, and is empty without one."""

    def __init__(self, code: np.ndarray, state_addresses: np.ndarray, columns: np.ndarray) -> None:
        self.code, self.columns, ops = code, columns, code["op"]
        self.is_translated = np.isin(ops, (*_ARITHMETIC, *_SHIFTS, *ACCESS_BYTES, *_TRANSFERS, *_OTHERS))
        is_single = (ops == Op.COMPUTE) & (code["type"] == Type.F32)
        self.is_translated |= is_single & np.isin(code["function"], (*_FLOATS, *_FLOAT_ORDERS))
        self.is_translated &= (ops != Op.CALL) | (code["b"] == ZERO)  # the model checks a continuation
        self.is_translated &= (ops != Op.ACTIVATE) | (
            code["constant"] != TEARDOWN_TASK
        )  # it races the router
        self.is_translated[0] = False  # it holds no instruction
        if columns.size:  # a whole run of machine code is charged to one state and one activity
            offsets = state_addresses[code["kernel"]] - code["constant"]
            reach = code["target"] * np.where(ops == Op.STORE_32, 4, 2)
            sets_state = np.isin(ops, (Op.STORE_16, Op.STORE_32)) & (offsets >= 0) & (offsets < reach)
            self.is_translated &= ~sets_state & (ops != Op.SPEND)
        transfers = np.isin(ops, _TRANSFERS)
        self.entries = np.roll(transfers | (ops == Op.END) | (ops == Op.BLOCK) | ~self.is_translated, 1)
        self.entries[code["target"][transfers]] = True
        self.entries &= self.is_translated


def assembly(program: Program) -> str:
    return f"define {{i64, i64}} @{FUNCTION}({_PARAMETERS}) nounwind {{\n{_Translator(program).body}\n}}"


class _Translator:
    def __init__(self, program: Program) -> None:
        names, self._program = program.code.dtype.names or (), program
        self._code = [SimpleNamespace(**dict(zip(names, row, strict=True))) for row in program.code.tolist()]
        self._kernels = program.code["kernel"][1:]  # in ascending order
        self.body = body = Body()
        self._pc, self._clock, self._count, self._declared = (body.emit("alloca i64") for _ in range(4))
        self._registers, self._sram = (self._own(name) for name in ("registers", "words"))
        self._lines = body.emit("inttoptr i64 %lines to ptr")
        self._store(self._pc, self._op("sext", f"i32 {self._load(self._field('pc'), 'i32')} to i64"))
        self._store(self._clock, self._load(self._field("ready")))
        self._store(self._count, 0)
        self._store(self._declared, 0)
        body.enter("dispatch")
        firsts = np.flatnonzero(program.entries).tolist()
        cases = " ".join(f"i64 {first}, label %pc{first}" for first in firsts)
        body.leave(f"switch i64 {self._load(self._pc)}, label %exit [{cases}]")
        for first in firsts:
            self._translate_block(first)
        body.enter("exit")
        self._store(self._field("pc"), self._op("trunc", f"i64 {self._load(self._pc)} to i32"), "i32")
        self._store(self._field("ready"), self._load(self._clock))
        outcome = body.emit(f"insertvalue {{i64, i64}} poison, i64 {self._load(self._count)}, 0")
        outcome = body.emit(f"insertvalue {{i64, i64}} {outcome}, i64 {self._load(self._declared)}, 1")
        body.leave(f"ret {{i64, i64}} {outcome}")

    def _translate_block(self, first: int) -> None:
        end, program = first + 1, self._program
        while end < len(self._code) and program.is_translated[end] and not program.entries[end]:
            end += 1
        block = self._code[first:end]
        self._known: dict[int, Any] = {ZERO: 0}  # the registers that this block has read or written
        self._owed: Counter[Any] = Counter()  # not yet added: to a variable, or to a column of the profile
        self.body.enter(f"pc{first}")
        last_issue = self._on("add", self._load(self._clock), sum(each.cycles for each in block[:-1]))
        self._leave_if(self._is("sge", last_issue, "%stop"), first)
        fixed = [each for each in block if each.op in ACCESS_BYTES and each.a == ZERO]
        if fixed:
            low, high = min(each.constant for each in fixed), max(each.constant for each in fixed) + 4
            self._leave_if(self._is_streamed(low, high), first)
        for pc, instruction in enumerate(block, first):
            self._translate(pc, instruction)
        self._go_to(end)

    def _translate(self, pc: int, instruction: Any) -> None:
        op, target, a = instruction.op, instruction.target, self._read(instruction.a)
        b = (
            instruction.constant
            if instruction.b == ZERO
            else self._on("add", self._read(instruction.b), instruction.constant)
        )
        destination = target + b if instruction.b == ZERO else self._on("add", b, target)
        if op in ACCESS_BYTES:
            self._access(pc, instruction, a, b)
        elif op in _ARITHMETIC or op in _SHIFTS:
            self._calculate(pc, instruction, a, b)
        elif op == Op.COMPUTE:
            self._compute(pc, instruction, a, b)
        elif op == Op.CHECK:
            fails = self._is(_COMPARISONS[~Order(instruction.orders)], a, b)
            self._leave_if(self._op("or", f"i1 {self._is('slt', a, 0)}, {fails}"), pc)
        elif op in (Op.ACTIVATE, Op.UNBLOCK, Op.BLOCK):
            self._steer_task(pc, op, b)
        elif op == Op.TIMESTAMP:
            now = self._on("add", self._load(self._clock), self._owed[self._clock])
            self._store(self._field("clock_read"), now)
            self._write(instruction.result, self._on("and", now, TIMESTAMP_MASK))
        elif op == Op.RESUME:
            self._write(instruction.result, a)
        elif op == Op.CALL:
            self._write(instruction.result, pc + 1)
        elif op == Op.JUMP and instruction.b != ZERO:
            first, end = (1 + np.searchsorted(self._kernels, instruction.kernel + np.arange(2))).tolist()
            self._leave_if(self._is("uge", self._on("sub", destination, first), end - first), pc)
        elif op == Op.BRANCH:
            self.body.jump_unless(
                self._is(_COMPARISONS[Order(instruction.orders)], a, b), skip := self.body.label()
            )
            self._go_to(target, self._owed + self._cost(pc, instruction.taken_cycles))
            self.body.enter(skip)
        self._owed += self._cost(pc, instruction.cycles)
        if op == Op.END:
            self._store(self._field("last_pc"), pc, "i32")
        if op in (Op.JUMP, Op.CALL, Op.END):
            self._go_to(NONE if op == Op.END else destination)

    def _cost(self, pc: int, cycles: int) -> Counter[Any]:
        cost: Counter[Any] = Counter(
            {self._count: 1, self._clock: cycles, self._declared: cycles * (self._code[pc].op == Op.SPEND)}
        )
        if self._program.columns.size:
            cost[int(self._program.columns[pc])] = cycles
        return cost

    def _calculate(self, pc: int, instruction: Any, a: Any, b: Any) -> None:
        if instruction.op in _SHIFTS:
            name, farthest = _SHIFTS[instruction.op]
            value = self._on(
                name, a, self._op("select", f"i1 {self._is('ult', b, 32)}, i64 {b}, i64 {farthest}")
            )
        else:
            value = self._on(_ARITHMETIC[instruction.op], a, b)
        wrapped = self._wrapped(instruction, value)
        if instruction.is_exact:
            self._leave_if(self._is("ne", wrapped, value), pc)
        self._write(instruction.result, wrapped)

    def _compute(self, pc: int, instruction: Any, a: Any, b: Any) -> None:
        x, y = (
            self._op("bitcast", f"i32 {self._op('trunc', f'i64 {bits} to i32')} to float") for bits in (a, b)
        )
        if instruction.function in _FLOAT_ORDERS:
            holds = self._op("fcmp", f"{_FLOAT_ORDERS[instruction.function]} float {x}, {y}")
            self._write(instruction.result, self._op("zext", f"i1 {holds} to i64"))
            return
        value = self._op(_FLOATS[instruction.function], f"float {x}, {y}")
        self._leave_if(self._op("fcmp", f"uno float {value}, {value}"), pc)
        self._write(
            instruction.result, self._op("zext", f"i32 {self._op('bitcast', f'float {value} to i32')} to i64")
        )

    def _access(self, pc: int, instruction: Any, index: Any, base: Any) -> None:
        size = ACCESS_BYTES[instruction.op]
        address, element = self._on("add", self._on("mul", index, size), base), f"i{8 * size}"
        if instruction.a != ZERO or not instruction.target:
            is_outside = self._is("uge", index, instruction.target)
            is_streamed = self._is_streamed(address, self._on("add", address, size))
            self._leave_if(self._op("or", f"i1 {is_outside}, {is_streamed}"), pc)
        place = self._moved(self._sram, address)
        if instruction.op in (Op.LOAD_16, Op.LOAD_32):
            loaded = self._op("zext", f"{element} {self._load(place, element)} to i64")
            self._write(instruction.result, self._wrapped(instruction, loaded))
        else:
            self._store(
                place, self._op("trunc", f"i64 {self._read(instruction.result)} to {element}"), element
            )

    def _steer_task(self, pc: int, op: int, task: Any) -> None:
        bit, field = (
            self._on("shl", 1, self._on("and", task, 63)),
            self._field("activated" if op == Op.ACTIVATE else "blocked"),
        )
        tasks = self._load(field)
        if op == Op.ACTIVATE:
            merges = self._on("and", tasks, bit)
            self._store(self._field("merged"), self._on("or", self._load(self._field("merged")), merges))
            counter = self._moved(self._field("counters"), _offset(Counters, "merged_activations"))
            self._add(counter, self._op("zext", f"i1 {self._is('ne', merges, 0)} to i64"))
        elif op == Op.BLOCK:
            self._leave_if(self._is("ne", "%unblocks", 0), pc)
        self._store(
            field,
            self._on("and", tasks, self._on("xor", bit, -1))
            if op == Op.UNBLOCK
            else self._on("or", tasks, bit),
        )

    def _is_streamed(self, low: Any, high: Any) -> str:
        return self._op("and", f"i1 {self._is('slt', low, '%high')}, {self._is('sgt', high, '%low')}")

    def _read(self, register: int) -> Any:
        if register not in self._known:
            self._known[register] = self._load(self._moved(self._registers, 8 * register))
        return self._known[register]

    def _write(self, register: int, value: Any) -> None:
        self._known[register] = value
        self._store(self._moved(self._registers, 8 * register), value)

    def _wrapped(self, instruction: Any, value: Any) -> str:
        narrow = f"i{instruction.mask.bit_length()}"
        low = self._op("trunc", f"i64 {value} to {narrow}")
        return self._op("sext" if instruction.lowest else "zext", f"{narrow} {low} to i64")

    def _leave_if(self, condition: str, pc: int) -> None:
        leaves, stays = self.body.label(), self.body.label()
        self.body.do(f"br i1 {condition}, label %{leaves}, label %{stays}, {_UNLIKELY}")
        self.body.do(f"{leaves}:")
        self._go_to(pc, label="exit")
        self.body.enter(stays)

    def _go_to(self, pc: Any, owed: Counter[Any] | None = None, label: str = "") -> None:
        """Add what is owed, and go on at `pc`, a number or a value."""
        for where, amount in (self._owed if owed is None else owed).items():
            if amount:
                self._add(self._moved(self._lines, 8 * where) if isinstance(where, int) else where, amount)
        self._store(self._pc, pc)
        if not isinstance(pc, int):
            self.body.jump("dispatch")
        else:
            self.body.jump(
                label or (f"pc{pc}" if 0 < pc < len(self._code) and self._program.entries[pc] else "exit")
            )

    def _op(self, name: str, operands: str) -> str:
        return self.body.emit(f"{name} {operands}")

    def _on(self, name: str, a: Any, b: Any) -> str:
        return self._op(name, f"i64 {a}, {b}")

    def _is(self, order: str, a: Any, b: Any) -> str:
        return self._on(f"icmp {order}", a, b)

    def _moved(self, address: str, offset: Any) -> str:
        return self._op("getelementptr", f"i8, ptr {address}, i64 {offset}")

    def _field(self, name: str) -> str:
        return self._moved("%tile", _offset(Tile, name))

    def _own(self, name: str) -> str:
        return self._moved(self._field(name), self._load(self._field(name)))

    def _load(self, address: str, type: str = "i64") -> str:
        return self._op("load", f"{type}, ptr {address}")

    def _store(self, address: str, value: Any, type: str = "i64") -> None:
        self.body.do(f"store {type} {value}, ptr {address}")

    def _add(self, address: str, amount: Any) -> None:
        self._store(address, self._on("add", self._load(address), amount))


def _offset(record: Any, name: str) -> int:
    return int(record.dtype.fields[name][1])
