"""Choosing the instructions for a procedure. Their registers and the addresses of code are still symbolic."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from wsesim.backend import ir
from wsesim.backend.ir import ZERO, Charge, Label, Lifetime, Procedure, Register, Scalar, Storage, Task
from wsesim.backend.types import GHOST, I32, U32, ScalarType
from wsesim.backend.verify import verify
from wsesim.errors import Source
from wsesim.image.functions import Function
from wsesim.image.isa import NONE, QUEUES, RESUMED_FROM, Op, Place


@dataclass(frozen=True)
class Places:
    """Where the data of some code lies, and the scheduler's slot of each of its tasks."""

    addresses: Mapping[Storage, int]
    data_bytes: int
    slots: Mapping[Task, int] = field(default_factory=dict)

    def number(self, address: ir.Address) -> int:
        storage = address.storage
        number = self.addresses[storage] // (address.size or storage.type.bytes) + address.element
        return number & 0xFFFF if address.size == 1 else number  # a pointer has 16 bits


@dataclass
class Draft:
    """An `Instruction` before linking. `constant` may be a procedure, and `target` whatever it points to."""

    op: Op
    source: Source
    charge: Charge
    operation: ir.Operation | None  # that it is a part of
    result: Register = ZERO
    a: Register = ZERO
    b: Register = ZERO
    constant: Any = 0
    target: Any = 0
    type: ScalarType = I32
    function: Function = Function.MOVE
    orders: int = 0
    is_exact: bool = False
    loads: int = 0  # the descriptor registers that a vector operation fills
    cycles: int = 0
    taken_cycles: int = 0


@dataclass(eq=False)
class Code:
    procedure: Procedure
    drafts: list[Draft] = field(default_factory=list)
    labels: dict[Label, int] = field(default_factory=dict)  # their places among the drafts
    # From each of these places on: whose code it is, and the draft that stands for its call if it is inlined.
    segments: dict[int, tuple[Procedure, int | None]] = field(default_factory=dict)

    def loops(self) -> list[tuple[Label, int, int]]:
        """The top of each loop, with its first and last draft. An inner loop comes before those around it."""
        jumps = [
            (draft.target, at) for at, draft in enumerate(self.drafts) if isinstance(draft.target, Label)
        ]
        return [(label, self.labels[label], at) for label, at in jumps if self.labels[label] <= at]


def select(procedures: list[Procedure], places: Places) -> list[Code]:
    codes = [Code(procedure) for procedure in procedures]
    for code in codes:
        verify(code.procedure)
        _Selector(code, places).run()
    return codes


class _Selector:
    def __init__(self, code: Code, places: Places) -> None:
        self._code, self._places = code, places
        self._source, self._charge = code.procedure.source, Charge.FREE
        self._operation: ir.Operation | None = None
        self._inlined: list[tuple[Procedure, int | None]] = [(code.procedure, None)]
        code.segments[0] = self._inlined[0]

    def run(self) -> None:
        if self._code.procedure.is_indirect:  # its callers cannot know its frame
            self._emit(Op.RESUME, result=self._code.procedure.link, a=ir.fixed_register(RESUMED_FROM))
        for operation in self._code.procedure.body:
            self._source, self._charge, self._operation = operation.source, operation.charge, operation
            self._select(operation)
        if self._code.drafts[-1].op not in (Op.END, Op.JUMP):  # never reached, but the checker cannot tell
            self._operation = None
            self._emit(Op.END, is_free=True)

    def _select(self, operation: ir.Operation) -> None:
        match operation:
            case ir.Move(result, value, is_exact):
                self._move(result, value, is_exact=is_exact)
            case ir.Reinterpret(result, value, first):
                self._operate(Op.SHIFT_RIGHT, result, value, first)
            case ir.Arithmetic(result, op, a, b, is_exact):
                self._operate(op, result, a, b, is_exact=is_exact)
            case ir.Compute(result, function, a, b):
                self._operate(Op.COMPUTE, result, a, b, function=function)
            case ir.Convert(result, value):
                self._operate(Op.CONVERT, result, value, value.type.code)
            case ir.Load(result, element):
                op = Op.LOAD_32 if element.type.bytes == 4 else Op.LOAD_16
                self._emit(op, result=result.register, type=result.type, **self._element(element))
            case ir.Store(element, value):
                op = Op.STORE_32 if element.type.bytes == 4 else Op.STORE_16
                self._emit(op, result=self._register(value), **self._element(element))
            case ir.Label():
                self._code.labels[operation] = len(self._code.drafts)
            case ir.Branch(orders, a, b, label):
                self._operate(Op.BRANCH, None, a, b, orders=orders, target=label)
            case ir.Check(bound, value, orders, limit):
                self._operate(Op.CHECK, None, value, limit, orders=orders, target=bound)
            case ir.Jump(label):
                self._emit(Op.JUMP, target=label)
            case ir.Call():
                self._call(operation)
            case ir.Enter(procedure):
                self._inlined.append((procedure, len(self._code.drafts)))
                self._do_nothing()
                self._code.segments[len(self._code.drafts)] = self._inlined[-1]
            case ir.Leave():
                self._inlined.pop()
                self._code.segments[len(self._code.drafts)] = self._inlined[-1]
            case ir.Delay(is_vector_work=True):
                self._emit(Op.PACE)
            case ir.Describe() | ir.Delay():
                self._do_nothing()
            case ir.Return() if self._code.procedure.is_task:
                self._emit(Op.END)
            case ir.Return():
                self._emit(Op.JUMP, b=self._code.procedure.link)
            case ir.Report(message, values, fails):
                if fails:  # then the PRINTs are never reached: they tell the host which registers to read
                    self._emit(Op.FAIL, target=message)
                for register in [value.register for value in values] or [ZERO]:
                    self._emit(Op.PRINT, a=register, target=message)
            case ir.Vector():
                self._vector(operation)
            case ir.Schedule(op, task):
                self._emit(op, constant=self._places.slots[task])
            case ir.Flush(queue, task):
                number = queue.id if queue.is_input else QUEUES + queue.id
                self._emit(Op.FLUSH, target=number, constant=self._places.slots[task])
            case ir.Configure(op, color, settings, position, queue, result):
                self._operate(op, result, settings, color, target=queue.id if queue else position)
            case ir.Timestamp(result):
                self._operate(Op.TIMESTAMP, result, 0, 0)
            case ir.Spend():
                self._emit(Op.SPEND)
            case ir.ReleaseHost():
                self._emit(Op.RELEASE_HOST)

    def _emit(self, op: Op, is_free: bool = False, **fields: Any) -> None:
        charge = Charge.FREE if is_free else self._charge
        self._code.drafts.append(Draft(op, self._source, charge, self._operation, **fields))

    def _do_nothing(self) -> None:
        self._emit(Op.ADD, result=Register(Lifetime.TEMPORARY))

    def _operate(self, op: Op, result: Scalar | None, a: ir.Value, b: ir.Value, **fields: Any) -> None:
        """Only the second operand of an instruction can be a constant."""
        if result:
            fields |= {"result": result.register, "type": result.type}
        second = self._term(b)
        self._emit(op, a=self._register(a), b=second["register"], constant=second["constant"], **fields)

    def _move(self, result: Scalar, value: ir.Value, is_free: bool = False, is_exact: bool = False) -> None:
        self._operate(Op.ADD, result, 0, value, is_free=is_free or result.type is GHOST, is_exact=is_exact)

    def _register(self, value: ir.Value) -> Register:
        if isinstance(value, Scalar) or value == 0:
            return self._term(value)["register"]
        type = I32 if isinstance(value, int) and value < 0 else U32
        holder = Scalar(Register(Lifetime.TEMPORARY), type)
        self._move(holder, value, is_free=self._charge is not Charge.USUAL)
        return holder.register

    def _term(self, value: ir.Value) -> dict[str, Any]:
        if isinstance(value, Scalar):
            return {"register": value.register, "constant": 0}
        if isinstance(value, ir.Address):
            value = self._places.number(value)
        return {"register": ZERO, "constant": value}

    def _extent(self, element: ir.Element) -> tuple[int, int]:
        """The address and the length of the memory that an access must stay inside."""
        if element.storage is None:
            return 0, self._places.data_bytes // element.type.bytes
        return self._places.addresses[element.storage], element.storage.length

    def _element(self, element: ir.Element) -> dict[str, Any]:
        address, length = self._extent(element)
        if isinstance(element.index, Scalar):
            return {"a": element.index.register, "constant": address, "target": length}
        index = self._term(element.index)["constant"]
        if element.storage is None and not 0 <= index < length:  # a fault, if the run comes here
            return {"a": self._register(index), "constant": address, "target": length}
        return {"constant": address + index * element.type.bytes, "target": 1}

    def _call(self, call: ir.Call) -> None:
        callee, resumed_from = call.callee, ir.fixed_register(RESUMED_FROM)
        if isinstance(callee, Scalar):
            self._emit(Op.CALL, result=resumed_from, b=callee.register)
        elif not _is_empty(callee):
            for parameter, argument in zip(callee.parameters, call.arguments, strict=True):
                self._move(parameter, argument)
            link = resumed_from if callee.is_indirect else callee.link
            if call.is_last:
                self._move(Scalar(link, U32), Scalar(self._code.procedure.link, U32), is_free=True)
                self._emit(Op.JUMP, target=callee)
            else:
                self._emit(Op.CALL, result=link, target=callee)
            if call.result and callee.result:
                self._move(call.result, callee.result, is_free=True)

    def _vector(self, vector: ir.Vector) -> None:
        has_fifo = any(isinstance(operand, ir.InFifo) for operand in vector.operands)
        reads_two_queues = isinstance(vector.a, ir.OnQueue) and isinstance(vector.b, ir.OnQueue)
        row = {
            "function": vector.function,
            "type": vector.type.code,
            "thread": vector.thread,
            "priority": vector.priority,
            "packed": vector.is_packed,
            "control": vector.is_control,
            "completion": vector.completion,
            "task": self._places.slots[vector.task] if vector.task else 0,
            "is_irregular": has_fifo or reads_two_queues or vector.options != 0,
            "options": vector.options,
            "control_completion": vector.control_completion,
            "control_task": self._places.slots[vector.control_task] if vector.control_task else 0,
            "may_stop": vector.result is not None,
            "factor": self._term(vector.factor),
            **dict(zip(("destination", "a", "b"), map(self._operand, vector.operands), strict=True)),
        }
        result = vector.result.register if vector.result else ZERO
        self._emit(Op.VECTOR, target=row, result=result, loads=sum(map(_loads, vector.operands)))

    def _operand(self, operand: ir.VectorOperand) -> dict[str, Any]:
        term, addresses = self._term, self._places.addresses
        match operand:
            case None:
                return {"place": Place.ABSENT}
            case ir.OnQueue(queue, length, index, color):
                ends = {"start": term(queue.id), "length": term(length), "stride": term(index)}
                return {"place": Place.QUEUE, "phase": term(color), **ends}
            case ir.InFifo(ring, state, length, task):
                return {
                    "place": Place.FIFO,
                    "task": self._places.slots[task] if task else NONE,
                    "start": term(addresses[state] // 4),
                    "length": term(length),
                    "stride": term(1),
                    "base": addresses[ring],
                    "limit": ring.length,
                }
            case ir.InMemory(first, length, stride, dimensions, phase, bounds):
                return {
                    "place": Place.WALK if dimensions else Place.MEMORY,
                    "start": term(first.index),
                    "length": term(length),
                    "stride": term(stride),
                    "phase": term(phase),
                    "inner": len(dimensions),
                    "dimensions": [{"length": term(n), "next_stride": term(step)} for n, step in dimensions],
                    **dict(zip(("base", "limit"), self._extent(first), strict=True)),
                    **dict(zip(("low", "high"), (bound.register for bound in bounds or ()), strict=False)),
                }
        return {"place": Place.SCALAR, "start": term(operand)}


def _is_empty(procedure: Procedure) -> bool:
    """A call of such a procedure is left out, as any compiler would."""
    first = next(operation for operation in procedure.body if not isinstance(operation, Label))
    return isinstance(first, ir.Return) and not procedure.is_indirect


def _loads(operand: ir.VectorOperand) -> int:
    if isinstance(operand, ir.InMemory):
        return 0 if operand.is_loaded else 1 + len(operand.dimensions)
    return int(isinstance(operand, ir.InFifo) or (isinstance(operand, ir.OnQueue) and not operand.is_loaded))
