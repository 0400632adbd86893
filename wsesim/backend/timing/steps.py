"""A procedure as the optimiser sees it: a row of steps, the values that they make, and the loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from wsesim.backend import ir
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Label, Operation, Procedure, Register, Scalar, Storage
from wsesim.backend.types import U16
from wsesim.image.isa import Op

LONG_AGO = -1 << 30  # as a cycle


@dataclass(eq=False, slots=True)
class Value:
    """What a register holds. Where ways meet, at a label or in a loop, it is one of its inputs."""

    inputs: list[Value]
    step: Step | None = None
    loop: Loop | None = None  # the innermost one in which it changes from round to round
    is_fixed: bool = False  # the vendor's compiler knows it, though it may differ by PE or by round
    number: int | None = None
    storage: Storage | None = None  # that a number points into
    words: int = 0  # of 16 bits, from the lowest, that anything needs
    ready: int = LONG_AGO  # the cycle from which an instruction can read it


@dataclass(eq=False, slots=True)
class Step:
    operation: Operation
    payer: Operation  # the one in the image that takes its cycles
    place: int = 0
    loop: Loop | None = None  # the innermost one around it
    home: Loop | None = None  # the same, once it has been hoisted
    address: Scalar | None = None  # that earlier steps have worked out for an access
    inputs: list[Value] = field(default_factory=list)
    value: Value | None = None
    storage: Storage | None = None  # that it accesses
    is_reached: bool = False
    is_spared: bool = False  # since its outcome is known, or at hand
    is_needed: bool = False
    cycles: int = 0
    taken_cycles: int = 0

    @property
    def is_paid(self) -> bool:
        return self.is_needed and not self.is_spared and self.operation.charge is not Charge.FREE


@dataclass(eq=False)
class Loop:
    first: int  # the place of its label
    last: int  # and of the last step that goes there
    outer: Loop | None = None
    depth: int = 1
    registers: set[Register] = field(default_factory=set)  # that it assigns
    written: set[Storage | None] = field(default_factory=set)  # None stands for what any pointer leads to
    indexed: set[Storage | None] = field(default_factory=set)  # accessed at places that the run decides
    has_call: bool = False
    carried: list[Value] = field(default_factory=list)  # from round to round, each with its first value first
    copies: int | None = None  # of its body, if it is unrolled

    def __contains__(self, place: int) -> bool:
        return self.first <= place <= self.last


def around(loop: Loop | None) -> Iterator[Loop]:
    while loop:
        yield loop
        loop = loop.outer


def deepest(values: Sequence[Value], place: int) -> Loop | None:
    """Of the loops around a place, the innermost one in which any of the values changes."""
    found = None
    for value in values:
        loop = value.loop
        while loop and place not in loop:
            loop = loop.outer
        if loop and (found is None or loop.depth > found.depth):
            found = loop
    return found


class Body:
    def __init__(self, procedure: Procedure) -> None:
        self.procedure = procedure
        self.steps = [step for operation in procedure.body for step in _lowered(operation)]
        self.places: dict[Label, int] = {}
        self.loops: dict[int, Loop] = {}  # by their first places
        for place, step in enumerate(self.steps):
            step.place, operation = place, step.operation
            if isinstance(operation, Label):
                self.places[operation] = place
            elif isinstance(operation, ir.Branch | ir.Jump) and operation.label in self.places:
                first = self.places[operation.label]
                self.loops.setdefault(first, Loop(first, place)).last = place
        if self.loops:
            self._nest()

    def target(self, step: Step) -> int:
        """Where a branch or a jump leads."""
        assert isinstance(step.operation, ir.Branch | ir.Jump)
        return self.places[step.operation.label]

    def _nest(self) -> None:
        loop = None
        for step in self.steps:
            while loop and step.place not in loop:
                loop = loop.outer
            if inner := self.loops.get(step.place):
                inner.outer = loop
                inner.depth = loop.depth + 1 if loop else 1
                loop = inner
            step.loop = step.home = loop
            for each in around(loop):
                _note(each, step.operation)


def _note(loop: Loop, operation: Operation) -> None:
    if result := getattr(operation, "result", None):
        loop.registers.add(result.register)
    loop.has_call |= isinstance(operation, ir.Call)
    for element, is_written in accesses(operation):
        if is_written:
            loop.written.add(element.owner)
        if isinstance(element.index, Scalar) or isinstance(operation, ir.Vector):
            loop.indexed.add(element.owner)


def accesses(operation: Operation) -> list[tuple[ir.Element, bool]]:
    """Each with whether it is written."""
    if isinstance(operation, ir.Load | ir.Store):
        return [(operation.element, isinstance(operation, ir.Store))]
    if isinstance(operation, ir.Vector):
        operands = enumerate(operation.operands)
        return [(each.first, place == 0) for place, each in operands if isinstance(each, ir.InMemory)]
    return []


def _lowered(operation: Operation) -> list[Step]:
    """The core has instructions of their own for what the image does in one."""
    step = Step(operation, operation)
    if isinstance(operation, ir.Vector) and (descriptors := _descriptors(operation)):
        return [Step(ir.Describe(descriptors, charge=operation.charge), operation), step]
    if not isinstance(operation, ir.Load | ir.Store) or operation.charge is Charge.FREE:
        return [step]
    element = operation.element
    index = element.index if element.storage else element.subscript
    if not (isinstance(index, Scalar) and element.owner):
        return [step]
    scaling = ir.Arithmetic(temporary(U16), Op.MULTIPLY, index, element.type.bytes)
    adding = ir.Arithmetic(
        temporary(U16), Op.ADD, scaling.result, ir.Address(element.owner), charge=Charge.INDEX
    )
    step.address = adding.result
    return [Step(scaling, operation), Step(adding, operation), step]


def _descriptors(vector: ir.Vector) -> list[ir.Descriptor]:
    """Of the operands that do not lie in descriptor registers yet."""
    found = []
    for operand in vector.operands:
        if isinstance(operand, ir.InMemory) and not operand.is_loaded:
            found.append(operand.descriptor())
        elif isinstance(operand, ir.OnQueue) and not operand.is_loaded:
            found.append(ir.Descriptor((operand.queue.id, operand.queue.is_input, operand.length)))
    return found
