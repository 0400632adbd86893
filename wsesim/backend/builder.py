"""How a front end writes a procedure."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from wsesim.backend import ir
from wsesim.backend.budget import Budget
from wsesim.backend.ir import Charge, Label, Lifetime, Operation, Procedure, Register, Scalar
from wsesim.backend.types import U16, U32, ScalarType
from wsesim.image.isa import Op

T = TypeVar("T", bound=Operation)


def temporary(type: ScalarType) -> Scalar:
    """For a value that is used once."""
    return Scalar(Register(Lifetime.TEMPORARY), type)


def local(type: ScalarType) -> Scalar:
    return Scalar(Register(Lifetime.PROCEDURE), type)


class Builder:
    def __init__(self, procedure: Procedure, budget: Budget) -> None:
        self.procedure, self.budget = procedure, budget
        self.source = procedure.source  # of the operations that follow
        self.is_free = False

    @property
    def last(self) -> Operation:
        return self.procedure.body[-1]

    def emit(self, operation: T) -> T:
        if not isinstance(operation, Label):
            self.budget.count_operation()
        operation.source = self.source
        self.procedure.body.append(operation)
        return operation

    def retract(self) -> None:
        """Take the last operation back."""
        self.procedure.body.pop()
        self.budget.operations -= 1

    @contextmanager
    def free(self) -> Iterator[None]:
        """What is emitted in here costs nothing."""
        first, was_free, self.is_free = len(self.procedure.body), self.is_free, True
        try:
            yield
        finally:
            self.is_free = was_free
        for operation in self.procedure.body[first:]:
            operation.charge = Charge.FREE

    @contextmanager
    def without_room(self) -> Iterator[None]:
        """What is emitted in here is another way to do a job, of which a real PE has only one."""
        first = len(self.procedure.body)
        yield
        for operation in self.procedure.body[first:]:
            operation.takes_room = False

    def timestamp(self) -> list[Scalar]:
        """The three words of the cycle counter, from its lowest."""
        counter = self.emit(ir.Timestamp(temporary(U32))).result
        # The top word needs a division, since a shift by 32 leaves nothing.
        steps = (Op.SHIFT_RIGHT, 0), (Op.SHIFT_RIGHT, 16), (Op.QUOTIENT, 1 << 32)
        with self.free():
            return [self.emit(ir.Arithmetic(local(U16), op, counter, by)).result for op, by in steps]

    def has_just_made(self, value: Scalar) -> bool:
        """Whether the last operation, and no other, gives a temporary its value."""
        if value.register.lifetime is not Lifetime.TEMPORARY:
            return False
        result = getattr(self.last, "result", None)
        return result is not None and result.register is value.register

    def redirect(self, value: Scalar, into: Scalar) -> bool:
        """Spare a move by having the last operation write `into`, if it has just made `value`."""
        if is_fresh := self.has_just_made(value):
            vars(self.last)["result"] = into
        return is_fresh
