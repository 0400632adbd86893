"""The instructions of the text form, from their operands to records."""

from __future__ import annotations

from typing import Any

import numpy as np

from wsesim.image import isa
from wsesim.image.contents import KernelImage, Symbol, wrapping
from wsesim.image.forms import COMPARISONS, OPERANDS
from wsesim.image.functions import Function
from wsesim.image.isa import (
    ACCESS_BYTES,
    NONE,
    ZERO,
    Completion,
    Instruction,
    Op,
    Operand,
    Option,
    Place,
    Type,
    VectorOperation,
)
from wsesim.image.syntax import Term

_ARITHMETIC = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.QUOTIENT, Op.REMAINDER)


class Assembler:
    """`kernel` is the one whose code comes next."""

    kernel: KernelImage

    def __init__(self) -> None:
        self.code, self.vector_operations = [Instruction.zeros(())], list[np.ndarray]()
        self.registers = isa.FIRST_ARGUMENT
        self._named: list[Symbol] = []  # by the instruction that is being read
        self.operands: dict[str, Any] = {"memory": self._memory, "queue": self._queue, "fifo": self._fifo}

    def add(
        self,
        op: Op,
        *args: Any,
        cycles: int = 1,
        taken_cycles: int | None = None,
        exact: bool = False,
        **options: Any,
    ) -> np.ndarray:
        fields: dict[str, Any] = {"op": op, "type": Type.I32, "cycles": cycles, "is_exact": exact}
        if op is Op.VECTOR:
            fields["taken_cycles"] = options.pop("least_cycles", 0)
            fields |= self._vector(*args, **options)
        elif options or len(args) != len(OPERANDS[op]):
            raise ValueError(f"{op.name.lower()} takes ({', '.join(OPERANDS[op])}), and cycles=")
        else:
            fields |= self._fields(op, dict(zip(OPERANDS[op], args, strict=True)))
        self._check_types(op, fields)
        if op is Op.BRANCH:
            fields["taken_cycles"] = cycles if taken_cycles is None else taken_cycles
        elif taken_cycles is not None:
            raise ValueError("only a branch has taken_cycles")
        fields["lowest"], fields["mask"] = wrapping(fields["type"])
        self.code.append(_filled(Instruction.zeros(()), fields))
        return self.code[-1]

    def _check_types(self, op: Op, fields: dict[str, Any]) -> None:
        """The engine would run these, but on the bits and not on the values that were meant."""
        type = Type(int(self.vector_operations[-1]["type"])) if op is Op.VECTOR else fields["type"]
        size = ACCESS_BYTES.get(op, type.dtype.itemsize)
        while self._named:
            if (symbol := self._named.pop()).dtype.itemsize != size:
                raise ValueError(f"{symbol.name} holds {symbol.dtype}, not elements of {8 * size} bits")
        if op in _ARITHMETIC and type.dtype.kind == "f":
            is_move = op is Op.ADD and (fields["a"] == ZERO or (fields["b"], fields["constant"]) == (ZERO, 0))
            if not is_move:
                raise ValueError("it works on integers, so use compute for floats")

    def symbol(self, name: str) -> Symbol:
        if name not in self.kernel.symbols:
            raise ValueError(f"the kernel has no symbol {name}")
        return self.kernel.symbols[name]

    def register(self, given: Any) -> int:
        if not isinstance(given, Term) or given.constant:
            raise ValueError("a register such as r6 is needed where something else stands")
        return self._term(given)["register"]

    def _term(self, given: Any) -> dict[str, int]:
        term = given if isinstance(given, Term) else Term(ZERO, given)
        self.registers = max(self.registers, term.register + 1)
        return vars(term)

    def _fields(self, op: Op, given: dict[str, Any]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for kind, value in given.items():
            match kind:
                case "type" | "from_type":
                    fields["type" if kind == "type" else "constant"] = _type(value)
                case "function":
                    fields[kind] = _function(value)
                case "result" | "a":
                    fields[kind] = self.register(value)
                case "b":
                    fields["b"], fields["constant"] = self._term(value).values()
                case "orders":
                    fields[kind] = COMPARISONS[value]
                case "destination" if isinstance(value, Term):
                    fields["b"] = self.register(value)
                case "array":
                    fields["constant"], fields["target"] = self._extent(value)
                case "index" if isinstance(value, Term):
                    fields["a"] = self.register(value)
                case "index":
                    if not 0 <= value < fields["target"]:
                        raise ValueError(f"index {value} is outside an array of {fields['target']}")
                    fields["constant"], fields["target"] = fields["constant"] + value * ACCESS_BYTES[op], 1
                case _:
                    fields["target"] = value
        return fields

    def _extent(self, array: Any) -> tuple[int, int]:
        """A symbol's name, or an address and a length."""
        if not isinstance(array, str):
            address, length = array
            return address, length
        self._named.append(symbol := self.symbol(array))
        return symbol.address, symbol.length

    def _vector(
        self,
        type: Type,
        function: str,
        destination: Any,
        a: Any,
        b: Any = None,
        *,
        factor: Any = 0,
        thread: int = isa.MAIN_THREAD,
        priority: int = 0,
        packed: bool = False,
        control: bool = False,
        activate: int | None = None,
        unblock: int | None = None,
        result: Any = None,
        options: Any = (),
        on_control: Any = (Completion.NOTHING, 0),
    ) -> dict[str, Any]:
        if activate is not None and unblock is not None:
            raise ValueError("an operation cannot both activate and unblock")
        row = {"type": _type(type), "function": _function(function), "thread": thread, "priority": priority}
        row |= {"packed": packed, "control": control, "may_stop": result is not None}
        row["options"] = sum({Option[name.upper()] for name in options})
        row["control_completion"], row["control_task"] = on_control
        operands = {"destination": destination, "a": a, "b": b}
        record = _filled(VectorOperation.zeros(()), row | {"factor": self._term(factor)})
        for role, operand in operands.items():
            if isinstance(operand, np.ndarray):
                record[role] = operand
            elif operand is not None:
                _filled(record[role], {"place": Place.SCALAR, "start": self._term(operand)})
        for completion, task in ((Completion.ACTIVATE, activate), (Completion.UNBLOCK, unblock)):
            if task is not None:
                _filled(record, {"completion": completion, "task": task})
        places = [record[role]["place"] for role in operands]
        record["is_irregular"] = Place.FIFO in places or places[1:] == [Place.QUEUE] * 2 or bool(options)
        if thread != isa.MAIN_THREAD:
            self.kernel.microthreads.add(thread)
        self.vector_operations.append(record)
        return {
            "target": len(self.vector_operations) - 1,
            "result": ZERO if result is None else self.register(result),
        }

    def _memory(
        self,
        array: Any,
        start: Any = 0,
        length: Any = None,
        stride: Any = 1,
        dimensions: Any = (),
        phase: Any = 0,
        bounds: Any = None,
    ) -> np.ndarray:
        base, limit = self._extent(array)
        terms = {
            "start": start,
            "length": limit if length is None else length,
            "stride": stride,
            "phase": phase,
        }
        fields: dict[str, Any] = {name: self._term(term) for name, term in terms.items()}
        fields |= {"place": Place.WALK if dimensions else Place.MEMORY, "base": base, "limit": limit}
        if bounds:
            fields["low"], fields["high"] = map(self.register, bounds)
        operand = _filled(Operand.zeros(()), fields | {"inner": len(dimensions)})
        for number, (count, next_stride) in enumerate(dimensions):
            _filled(
                operand["dimensions"][number],
                {"length": self._term(count), "next_stride": self._term(next_stride)},
            )
        return operand

    def _queue(self, id: int, length: Any, index: Any = 0, color: Any = 0) -> np.ndarray:
        terms = {"start": self._term(id), "length": self._term(length), "stride": self._term(index)}
        return _filled(Operand.zeros(()), {"place": Place.QUEUE, "phase": self._term(color), **terms})

    def _fifo(self, array: Any, state: int, length: Any, task: int = NONE) -> np.ndarray:
        if state % 4:
            raise ValueError("a FIFO's state must lie at a multiple of 4 bytes")
        base, limit = self._extent(array)
        terms = {"start": self._term(state // 4), "length": self._term(length), "stride": self._term(1)}
        return _filled(
            Operand.zeros(()), {"place": Place.FIFO, "base": base, "limit": limit, "task": task, **terms}
        )


def _filled(record: Any, fields: dict[str, Any]) -> Any:
    for name, value in fields.items():
        if isinstance(value, dict):
            _filled(record[name], value)
        elif isinstance(value, int):
            record[name] = int(value)  # NumPy refuses one that does not fit
        else:
            raise ValueError(f"{name} must be a whole number; a float is written as its bits")
    return record


def _type(given: Any) -> Type:
    if not isinstance(given, Type):
        raise ValueError("a type such as i32 is needed where something else stands")
    return given


def _function(name: str) -> Function:
    if str(name).upper() not in Function.__members__:
        raise ValueError(f"there is no function {name!r:.60}")
    return Function[name.upper()]
