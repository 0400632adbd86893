"""Vector statements. Each is exactly one operation of the hardware."""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace
from typing import Any

from wsesim.compiler.scalars import Scalars, bits_of, check_assignable, type_of
from wsesim.compiler.slices import Slices, as_operand
from wsesim.compiler.values import (
    ZERO,
    ControlWavelet,
    Formula,
    Scalar,
    Slice,
    Stream,
    Whole,
    describe,
    is_vector,
)
from wsesim.dsl.types import U16, U32, ScalarType
from wsesim.errors import CompileError
from wsesim.lowered.isa import MAIN_THREAD, Completion, Function, Op, Place

_FUNCTIONS: dict[type, Function] = {
    ast.Add: Function.ADD,
    ast.Sub: Function.SUBTRACT,
    ast.Mult: Function.MULTIPLY,
    ast.BitAnd: Function.AND,
    ast.BitOr: Function.OR,
    ast.BitXor: Function.XOR,
}
_FORMS = (
    "one statement does one of: a, -a, abs(a), a + b, a - b, a * b, a + s * b, max(a, b), min(a, b), & | ^"
)


@dataclass(frozen=True)
class Schedule:
    """Which thread runs an operation, and what its end does."""

    priority: int
    thread: int = MAIN_THREAD
    completion: Completion = Completion.NOTHING
    task: int = 0


def formula(function: Function, *operands: Any) -> Formula:
    for operand in operands:
        if isinstance(operand, Formula):
            raise CompileError("this is more than one vector operation", f"split it up; {_FORMS}")
        if not is_vector(operand):
            type_of(operand)  # refuses None, which would pass for an absent operand
    return Formula(function, *map(as_operand, operands))


def inputs_of(source: Any) -> list[Any]:
    return [source.a, source.b] if isinstance(source, Formula) else [as_operand(source)]


class Vectors:
    def __init__(self, scalars: Scalars, slices: Slices) -> None:
        self._scalars, self._slices = scalars, slices

    def binary(self, operator: type, a: Any, b: Any) -> Formula:
        if operator not in _FUNCTIONS:
            raise CompileError("vectors have no such operator", _FORMS)
        if operator is ast.Mult and not is_vector(a):
            a, b = b, a
        if operator is ast.Add and isinstance(a, Formula):
            a, b = b, a
        scaled = isinstance(b, Formula) and b.function is Function.MULTIPLY and not is_vector(b.b)
        if scaled and operator in (ast.Add, ast.Sub) and not isinstance(a, Formula):
            return replace(formula(Function.MULTIPLY_ADD, a, b.a, b.b), subtracts=operator is ast.Sub)
        return formula(_FUNCTIONS[operator], a, b)

    def _factor(self, work: Formula, type: ScalarType) -> dict[str, Any]:
        term = _term(0 if work.factor is None else work.factor, type)
        if not work.subtracts:
            return term
        if isinstance(work.factor, Scalar):
            return _term(self._scalars.compute(Function.NEGATE, type, work.factor))
        return _term(bits_of(-float(work.factor), type) if type.is_float else -term["constant"])

    def issue(self, destination: Any, source: Any, schedule: Schedule) -> None:
        destination, is_control = as_operand(destination), isinstance(source, ControlWavelet)
        if is_control:
            if not isinstance(destination, Stream):
                raise CompileError("a control wavelet can only be sent", "assign it to an output queue")
            source = source.payload
        work = source if isinstance(source, Formula) else formula(Function.MOVE, source)
        operands = [destination, work.a, work.b]
        _check_directions(destination, [work.a, work.b])
        packed = _packing(operands) and not is_control
        type = U32 if is_control else _element_type(operands, work, packed)
        if type.is_float and work.function in (Function.AND, Function.OR, Function.XOR):
            raise CompileError(f"there are no bit operations on {type}", "use an integer type")
        length = _length(operands)
        row = {
            "function": work.function,
            "type": type.code,
            "packed": packed and type.bytes == 2,
            "control": is_control,
            "factor": self._factor(work, type),
            **vars(schedule),
            **{
                name: self._operand(operand, type, length)
                for name, operand in zip(("destination", "a", "b"), operands, strict=True)
            },
        }
        machine = self._scalars.procedure.machine
        loads = sum(isinstance(o, Stream) or (isinstance(o, Slice) and not o.descriptor) for o in operands)
        cycles = machine["vector.issue_cycles"] + loads * machine["vector.operand_cycles"]
        cycles += machine["vector.settle_cycles"] if loads else 0
        extra_bytes = loads * machine["sram.operand_bytes"]
        self._scalars.procedure.emit(Op.VECTOR, target=row, cycles=cycles, extra_bytes=extra_bytes)
        for part in {o.descriptor: o for o in operands if isinstance(o, Slice)}.values():
            self._slices.advance(part)

    def _operand(self, operand: Any, type: ScalarType, length: Whole) -> dict[str, Any]:
        if operand is None:
            return {"place": Place.ABSENT}
        if isinstance(operand, Stream):
            own = length if operand.length is None else operand.length
            return {"place": Place.QUEUE, "start": _term(operand.queue.id), "length": _term(own)}
        if isinstance(operand, Slice):
            base, limit = self._slices.extent(operand)
            terms = {name: _term(getattr(operand, name)) for name in ("start", "length", "stride")}
            return {"place": Place.MEMORY, "base": base, "limit": limit, **terms}
        return {"place": Place.SCALAR, "start": _term(operand, type)}


def _term(value: Any, type: ScalarType | None = None) -> dict[str, Any]:
    if type:
        check_assignable(value, type)
    if isinstance(value, Scalar):
        return {"register": value.register}
    return {"register": ZERO, "constant": bits_of(value, type) if type else value}


def _check_directions(destination: Any, sources: list[Any]) -> None:
    if not isinstance(destination, Slice | Stream):
        raise CompileError(
            f"a vector operation cannot write to {describe(destination)}", "use an array or a queue"
        )
    if isinstance(destination, Stream) and destination.queue.is_input:
        raise CompileError("an input queue cannot be written", "send through an output_queue")
    streams = [source for source in sources if isinstance(source, Stream)]
    if any(not stream.queue.is_input for stream in streams):
        raise CompileError("an output queue cannot be read", "receive through an input_queue")
    if len(streams) > 1:
        raise CompileError("one operation cannot read two queues", "receive one of them into an array first")


def _packing(operands: list[Any]) -> bool:
    choices = {bool(operand.queue.packed) for operand in operands if isinstance(operand, Stream)}
    if len(choices) > 1:
        raise CompileError("one of these queues is packed and the other is not", "declare both alike")
    return True in choices


def _element_type(operands: list[Any], work: Formula, packed: bool) -> ScalarType:
    types = {operand.type for operand in operands if isinstance(operand, Slice)}
    if len(types) > 1:
        names = " and ".join(sorted(type.name for type in types))
        raise CompileError(
            f"this mixes vectors of {names}", "give them one type, or convert in a scalar loop"
        )
    scalars = [value for value in (work.a, work.b, work.factor) if value is not None and not is_vector(value)]
    if types or scalars:
        return types.pop() if types else type_of(scalars[0])
    if work.function is not Function.MOVE:
        raise CompileError("nothing here gives the type of the elements", "receive them into an array first")
    return U16 if packed else U32


def _length(operands: list[Any]) -> Whole:
    lengths = [o.length for o in operands if isinstance(o, Slice | Stream) and o.length is not None]
    if len(known := sorted({length for length in lengths if isinstance(length, int)})) > 1:
        raise CompileError(
            f"the operands have {known[0]} and {known[-1]} elements", "slice them to one length"
        )
    if known and known[0] < 0:
        raise CompileError(f"a length cannot be {known[0]}", "give 0 or more")
    if not lengths and any(isinstance(source, Stream) for source in operands[1:]):
        raise CompileError("nothing here gives the number of elements", "write queue[:count]")
    return lengths[0] if lengths else 1
