"""Value numbering: one pass that folds constants and branches, and finds the steps that repeat others.

Both front ends nest their control flow, and go back only to the top of a loop. So what holds at a label is
what held at the first branch to it, and has held ever since.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import reduce
from typing import Any

from wsesim.backend import ir
from wsesim.backend.folding import folded, holds, initial_number, wrapped
from wsesim.backend.ir import ZERO, Charge, Label, Lifetime, Register, Scalar, Storage
from wsesim.backend.select import Places
from wsesim.backend.timing.memory import Fact, Facts, Usage, changing_loop, keeping_loop, may_meet
from wsesim.backend.timing.steps import Body, Loop, Step, Value, accesses, deepest
from wsesim.backend.types import ScalarType

# Steps with these charges can serve later ones. The work on one descriptor serves no other.
_SHARED = (Charge.USUAL, Charge.FREE, Charge.INDEX, Charge.COORDINATE)


def number_values(body: Body, usage: Usage, places: Places) -> None:
    _Numbering(body, usage, places).run()


class _Numbering:
    def __init__(self, body: Body, usage: Usage, places: Places) -> None:
        self._body, self._usage, self._places = body, usage, places
        self._constants: dict[tuple[int, Storage | None], Value] = {}
        self._registers: dict[Register, Value] = {ZERO: self._constant(0)}
        self._replaced: list[tuple[int, Register, Value]] = []  # where a register has lost a value
        self._expressions: dict[Hashable, Step] = {}  # in the order of their places
        self._facts = Facts()
        self._stores: dict[Hashable, Step] = {}  # since the last branch, by the element that they write
        self._last_loads: dict[Storage | None, int] = {}  # the place of the latest one from each
        self._arrivals: dict[Label, list[tuple[int, Facts]]] = defaultdict(list)  # from these places
        self._carried: dict[Loop, dict[Register, Value]] = {}
        self._is_reached = True
        self._lasting: set[Register] = set()  # those that a callee may change

    def run(self) -> None:
        for step in self._body.steps:
            operation = step.operation
            if isinstance(operation, Label):
                self._arrive(step, operation)
            elif self._is_reached:
                step.is_reached = True
                _HANDLERS.get(type(operation), _Numbering._act)(self, step, operation)

    # Registers

    def _constant(self, number: int, storage: Storage | None = None) -> Value:
        if (value := self._constants.get((number, storage))) is None:
            value = self._constants[number, storage] = Value([], None, None, True, number, storage)
        return value

    def _read(self, given: Any) -> Value:
        if isinstance(given, Scalar):
            if (value := self._registers.get(given.register)) is None:
                value = self._registers[given.register] = Value([])
            return value
        if isinstance(given, ir.Address):
            return self._constant(self._places.number(given), given.storage)
        return self._constant(given) if isinstance(given, int) else Value([], is_fixed=True)

    def _assign(self, step: Step, register: Register, value: Value) -> None:
        if old := self._registers.get(register):
            self._replaced.append((step.place, register, old))
        self._registers[register] = value
        if register.lifetime is Lifetime.KERNEL:
            self._lasting.add(register)

    def _made(self, step: Step, result: Scalar | None, loop: Loop | None) -> Value:
        value = step.value = Value(step.inputs, step, loop)
        if result:
            self._assign(step, result.register, value)
        return value

    def _spare(self, step: Step, result: Scalar, value: Value) -> None:
        step.is_spared, step.value = True, value
        self._assign(step, result.register, value)

    # Control

    def _arrive(self, step: Step, label: Label) -> None:
        if arrivals := self._arrivals.pop(label, None):
            ways = [facts for _, facts in arrivals] + [self._facts] * self._is_reached
            self._facts, self._is_reached = reduce(operator.and_, ways), True
            self._merge(step, origin=arrivals[0][0], is_only_way=len(ways) == 1)
        step.is_reached = self._is_reached
        if self._is_reached and (loop := self._body.loops.get(step.place)):
            self._enter(step, loop)

    def _merge(self, step: Step, origin: int, is_only_way: bool) -> None:
        """Keep only what does not depend on the way here."""
        expressions, earlier = self._expressions, defaultdict(list)
        while expressions and next(reversed(expressions.values())).place > origin:
            expressions.popitem()
        while self._replaced and self._replaced[-1][0] > origin:
            _, register, old = self._replaced.pop()
            earlier[register].append(old)
        for register, values in earlier.items():
            merged = _either([*values, self._registers[register]], step)
            self._registers[register] = values[-1] if is_only_way else merged
            self._replaced.append((step.place, register, merged))

    def _enter(self, step: Step, loop: Loop) -> None:
        self._facts = self._facts.throughout(loop)
        self._forget_stores()
        registers = loop.registers & self._registers.keys()
        carried = self._carried[loop] = {
            each: Value([self._registers[each]], loop=loop) for each in registers
        }
        for register, value in carried.items():
            self._assign(step, register, value)
        loop.carried = list(carried.values())

    def _go(self, step: Step, label: Label) -> None:
        if self._body.places[label] > step.place:
            self._arrivals[label].append((step.place, self._facts))
            return
        for register, value in self._carried.get(self._body.loops[self._body.places[label]], {}).items():
            value.inputs.append(self._registers[register])

    def _branch(self, step: Step, branch: ir.Branch) -> None:
        a, b = step.inputs = [self._read(branch.a), self._read(branch.b)]
        is_forward = self._body.places[branch.label] > step.place
        step.is_spared = a.is_fixed and b.is_fixed
        if a.number is None or b.number is None or not is_forward:
            self._go(step, branch.label)
            if branch.charge is not Charge.FREE:
                self._forget_stores()
        elif holds(branch.orders, a.number, b.number):
            self._go(step, branch.label)
            self._is_reached = False

    def _jump(self, step: Step, jump: ir.Jump) -> None:
        self._go(step, jump.label)
        self._end(step, jump)

    def _end(self, step: Step, operation: ir.Operation) -> None:
        if isinstance(operation, ir.Return) and (result := self._body.procedure.result):
            step.inputs = [self._read(result)]
        self._forget_stores()
        self._is_reached = False

    # Arithmetic

    def _copy(self, step: Step, operation: ir.Move | ir.Reinterpret) -> None:
        result, given = operation.result, operation.value
        value, shift = self._read(given), getattr(operation, "first", 0)
        step.inputs = [value]
        is_widening = isinstance(given, Scalar) and given.type.bytes < result.type.bytes
        if value.number is not None:
            self._spare(
                step, result, self._constant(wrapped(value.number >> shift, result.type), value.storage)
            )
        elif shift or (is_widening and operation.charge is not Charge.FREE):
            self._derive(step, result, ("part", shift))
        else:
            self._spare(step, result, value)

    def _arithmetic(self, step: Step, operation: ir.Arithmetic) -> None:
        a, b = step.inputs = [self._read(operation.a), self._read(operation.b)]
        if a.number is None or b.number is None:
            self._derive(step, operation.result, operation.op)
            return
        number = wrapped(folded(operation.op, a.number, b.number), operation.result.type)
        self._spare(step, operation.result, self._constant(number, a.storage or b.storage))

    def _compute(self, step: Step, operation: ir.Compute) -> None:
        step.inputs = [self._read(operation.a), self._read(operation.b)]
        self._derive(step, operation.result, operation.function.name)

    def _convert(self, step: Step, operation: ir.Convert) -> None:
        step.inputs = [self._read(operation.value)]
        self._derive(step, operation.result, "convert")

    def _derive(self, step: Step, result: Scalar, how: Hashable) -> None:
        """The result depends on the inputs alone."""
        charge, inputs = step.operation.charge, step.inputs
        key = how, charge is Charge.FREE, result.type.code, *inputs
        if charge in _SHARED and (earlier := self._expressions.get(key)):
            assert earlier.value
            self._spare(step, result, earlier.value)
            return
        step.home = deepest(inputs, step.place) if step.loop else None
        value = self._made(step, result, step.home)
        step.is_spared = value.is_fixed = all(each.is_fixed for each in inputs)
        if charge in _SHARED:
            self._expressions[key] = step

    # Memory

    def _locate(self, step: Step, element: ir.Element) -> Hashable:
        index = self._read(element.index)
        step.inputs = [self._read(step.address) if step.address else index]
        step.storage = element.owner or index.storage
        if index.number is None:
            return index, step.storage
        base = self._places.addresses[element.storage] if element.storage else 0
        return base + index.number * element.type.bytes

    def _load(self, step: Step, load: ir.Load) -> None:
        where = self._locate(step, load.element)
        never_changes = self._usage.is_constant(step.storage) and step.inputs[0].is_fixed
        if never_changes or load.result.register.is_constant:
            self._spare(step, load.result, self._initial(step.storage, where, load.result.type))
            return
        if known := self._facts.get(where, load.element.type.bytes):
            self._spare(step, load.result, known)
            return
        value = self._made(step, load.result, None)
        if step.loop:
            value.loop = step.home = deepest([*step.inputs, Value([], loop=changing_loop(step))], step.place)
            if isinstance(where, int) and step.home:
                step.home = keeping_loop(step)
        self._facts = self._facts.with_fact(where, load.element.type.bytes, Fact(value, step.storage))
        self._last_loads[step.storage] = step.place

    def _initial(self, storage: Storage | None, where: Hashable, type: ScalarType) -> Value:
        assert storage
        offset = where - self._places.addresses[storage] if isinstance(where, int) else None
        number = None if offset is None else initial_number(storage, offset, type)
        return Value([], is_fixed=True) if number is None else self._constant(number)

    def _store(self, step: Step, store: ir.Store) -> None:
        where, value = self._locate(step, store.element), self._read(store.value)
        step.inputs.append(value)
        size = store.element.type.bytes
        if self._facts.get(where, size) is value:
            step.is_spared = True
            return
        if (earlier := self._stores.get((where, size))) and not self._may_have_been_read(earlier):
            earlier.is_spared = True
        self._stores[where, size] = step
        if isinstance(where, int) and step.loop:
            step.home = keeping_loop(step)

        others = self._facts.after_writing(where, size, step.storage)
        self._facts = others.with_fact(where, size, Fact(value, step.storage))

    def _may_have_been_read(self, store: Step) -> bool:
        loads = self._last_loads.items()
        return any(place > store.place and may_meet(store.storage, storage) for storage, place in loads)

    def _forget_stores(self) -> None:
        """From here on, other code may read them."""
        self._stores.clear()
        self._last_loads.clear()

    # All else has effects of its own

    def _act(self, step: Step, operation: ir.Operation) -> None:
        step.inputs = [self._read(each) for each in _operands(operation)]
        if isinstance(operation, ir.Call):
            self._facts = Facts()
            self._registers |= {each: Value([], loop=step.loop) for each in self._lasting}
        for element, is_written in accesses(operation):
            if is_written:
                self._facts = self._facts.after_writing(None, 0, element.owner)
        if isinstance(operation, ir.Call | ir.Vector | ir.Describe):
            self._forget_stores()
        if isinstance(operation, ir.Report) and operation.fails:
            self._is_reached = False
        self._made(step, getattr(operation, "result", None), step.loop)


_HANDLERS: dict[type, Callable[[_Numbering, Step, Any], None]] = {
    ir.Move: _Numbering._copy,
    ir.Reinterpret: _Numbering._copy,
    ir.Arithmetic: _Numbering._arithmetic,
    ir.Compute: _Numbering._compute,
    ir.Convert: _Numbering._convert,
    ir.Load: _Numbering._load,
    ir.Store: _Numbering._store,
    ir.Branch: _Numbering._branch,
    ir.Jump: _Numbering._jump,
    ir.Return: _Numbering._end,
}


def _operands(operation: ir.Operation) -> list[Any]:
    """What an operation with effects of its own reads. The simulator's own checks need nothing."""
    match operation:
        case ir.Call(callee, arguments):
            return [*arguments, *([callee] if isinstance(callee, Scalar) else [])]
        case ir.Describe(descriptors):
            return [field for descriptor in descriptors for field in descriptor.fields]
        case ir.Vector():
            firsts = [
                each.first.index if isinstance(each, ir.InMemory) else None for each in operation.operands
            ]
            length = getattr(operation.destination, "length", 0)
            return [*firsts, length, *operation.scalars]
        case ir.Configure(_, color, settings):
            return [color, settings]
        case ir.Report(_, values):
            return values
    return []


def _either(values: list[Value], step: Step) -> Value:
    if all(each is values[0] for each in values):
        return values[0]
    return Value(values, step, step.loop)
