"""An image's instructions, as the tuples of their records. That is far quicker than the assembler."""

from contextlib import contextmanager

import numpy as np

from wsesim.image.contents import wrapping
from wsesim.image.isa import NONE, ZERO, Instruction, Op, Place, Type, VectorOperation

NOTHING = (ZERO, 0)  # a term: a register and a constant
_TARGET = Instruction.dtype.names.index("target")


def operand(place, start=NOTHING, length=NOTHING, stride=NOTHING, *, array=(0, 0), **more):
    dimensions = more.get("dimensions", [])
    inner, padded = len(dimensions), (dimensions + [(NOTHING, NOTHING)] * 3)[:3]
    bounds, phase = more.get("bounds", (ZERO, ZERO)), more.get("phase", NOTHING)
    return place, inner, more.get("task", NONE), start, length, stride, *array, *bounds, phase, padded


ABSENT = operand(Place.ABSENT)


class Code:
    """`kernel` is the one whose instructions come next. One that names no cost takes one of `costs`."""

    def __init__(self, rng, costs):
        self._rng, self._costs, self.kernel = rng, costs, 0
        self._instructions, self._operations = [[0] * len(Instruction.dtype)], []

    @property
    def here(self):
        return len(self._instructions)

    def add(self, op, result=ZERO, a=ZERO, b=NOTHING, target=0, type=Type.I32, **more):
        cycles = more["cycles"] if "cycles" in more else self._rng.choice(self._costs)
        kind = op, type, more.get("function", 0), more.get("orders", 0), more.get("is_exact", False)
        timing = cycles, more.get("taken_cycles", 0)
        self._instructions.append(
            [*kind, result, a, b[0], *timing, self.kernel, target, *wrapping(type), b[1]]
        )

    def set(self, register, value):
        self.add(Op.ADD, register, ZERO, (ZERO, value), type=Type.U32)

    def branch(self, a, orders, value, target, **more):
        taken = self._rng.choice(self._costs) + 1
        self.add(Op.BRANCH, ZERO, a, (ZERO, value), target, orders=orders, taken_cycles=taken, **more)

    @contextmanager
    def unless(self, a, orders, value, **more):
        """Skips the block if a register has one of these orders against a value."""
        self.branch(a, orders, value, 0, **more)
        branch = self._instructions[-1]
        yield
        branch[_TARGET] = self.here

    def operation(self, **fields):
        """Returns its row."""
        self._operations.append(tuple(fields.get(name, 0) for name in VectorOperation.dtype.names))
        return len(self._operations) - 1

    def tables(self):
        code = np.array([*map(tuple, self._instructions)], Instruction.dtype)
        return code, np.array(self._operations, VectorOperation.dtype)
