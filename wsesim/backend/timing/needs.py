"""Which steps anything depends on, and on how many words of each value. The core has 16 bits."""

from __future__ import annotations

from collections import defaultdict

from wsesim.backend import ir
from wsesim.backend.ir import Charge, Lifetime, Reach, Scalar, Storage
from wsesim.backend.timing.memory import Usage
from wsesim.backend.timing.steps import Body, Step, Value
from wsesim.image.isa import Op

LOW, WHOLE = 1, 2
# The low word of their result depends only on the low words of their operands.
CLOSED = (Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.AND, Op.OR, Op.XOR, Op.SHIFT_LEFT)
_PURE = (ir.Move, ir.Reinterpret, ir.Arithmetic, ir.Compute, ir.Convert, ir.Load, ir.Check, ir.Label)
_PLACES_AND_LENGTH = 4  # the first inputs of a vector operation


def find_needs(body: Body, usage: Usage) -> None:
    waiting: list[tuple[Value, int]] = []
    on_stack: dict[Storage | None, list[Step]] = defaultdict(list)  # stores that nothing is known to read

    def need(step: Step, words: int) -> None:
        step.is_needed = True
        waiting.extend(_demands(step, words))

    for step in body.steps:
        operation = step.operation
        if not step.is_reached:
            continue
        result = getattr(operation, "result", None)
        if step.value and result and result.register.lifetime is Lifetime.KERNEL:
            waiting.append((step.value, WHOLE))
        if step.is_spared or isinstance(operation, _PURE):
            continue
        if isinstance(operation, ir.Store) and step.storage and step.storage.reach is Reach.STACK:
            on_stack[step.storage].append(step)
        elif not (isinstance(operation, ir.Store) and usage.is_unread(step.storage)):
            need(step, WHOLE)
    while waiting:
        value, words = waiting.pop()
        if words <= value.words:
            continue
        value.words, maker = words, value.step
        for store in on_stack.pop(maker.storage if maker else value.storage, ()):
            need(store, WHOLE)
        if maker is None or isinstance(maker.operation, ir.Label):
            waiting.extend((each, words) for each in value.inputs)
        elif not maker.is_spared:
            need(maker, words)


def words_of(*operands: object) -> int:
    return WHOLE if any(isinstance(each, Scalar) and each.type.bytes == 4 for each in operands) else LOW


def _demands(step: Step, words: int) -> list[tuple[Value, int]]:
    operation, inputs = step.operation, step.inputs
    if isinstance(operation, ir.Load | ir.Store):
        # A fixed address lies in the instruction, so it does not give its variable away.
        address, *stored = inputs
        demands = [] if address.is_fixed else [(address, LOW)]
        return demands + [(each, operation.element.type.bytes // 2) for each in stored]
    if isinstance(operation, ir.Vector):
        return [(each, LOW if place < _PLACES_AND_LENGTH else WHOLE) for place, each in enumerate(inputs)]
    if isinstance(operation, ir.Arithmetic):
        is_closed = operation.op in CLOSED or operation.charge is Charge.FREE
        words = min(words, words_of(operation.result)) if is_closed else words_of(operation.a, operation.b)
    elif isinstance(operation, ir.Branch):
        words = 0 if operation.charge is Charge.FREE else words_of(operation.a, operation.b)
    elif isinstance(operation, ir.Move | ir.Reinterpret):
        words = words_of(operation.value)
    else:
        words = LOW if isinstance(operation, ir.Describe | ir.Configure) else WHOLE
    return [(each, words) for each in inputs]
