"""What branches and jumps cost, once the compiler has threaded, inverted, predicated and merged them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from wsesim.backend import ir
from wsesim.backend.ir import Charge, Label
from wsesim.backend.timing.instructions import work_of
from wsesim.backend.timing.needs import WHOLE, words_of
from wsesim.backend.timing.steps import Body, Loop, Step, Value
from wsesim.image.isa import Order
from wsesim.machine import Machine

_FEWEST_CASES = 4  # that are worth a table
_TABLE = 6  # instructions that check a number, look it up and jump
_WIDE_TEST = 2  # further instructions that compare integers of 32 bits
_PREDICABLE = (ir.Move, ir.Reinterpret, ir.Arithmetic, ir.Compute, ir.Convert, ir.Store, ir.Schedule)


class Transfer(NamedTuple):
    instructions: int
    cycles: int  # if it goes on to the next step
    taken_cycles: int


_GONE = Transfer(0, 0, 0)


class Branches:
    def __init__(self, body: Body, machine: Machine) -> None:
        self._body, self._machine = body, machine
        self._test = machine["core.branch_cycles"]
        self._refill = max(machine["core.jump_cycles"] - self._test, 0)  # of the pipeline, after a jump
        # The first paid step from each place on.
        self._following: list[Step | None] = [None] * (len(body.steps) + 1)
        for step in reversed(body.steps):
            is_paid = step.is_paid and step.home is step.loop
            self._following[step.place] = step if is_paid else self._following[step.place + 1]
        self._cases: dict[Step, Transfer] = {}
        self._rotated: set[Loop] = set()

    def cost(self, step: Step) -> Transfer:
        """Ask in the order of the steps."""
        operation, target = step.operation, self._body.target(step)
        if target <= step.place or operation.charge is not Charge.USUAL:
            return self._round(step, goes_back=target <= step.place)
        if isinstance(operation, ir.Jump):
            return self._jump(step, target)
        if step not in self._cases:
            self._find_switch(step)
        if case := self._cases.get(step):
            return case
        if self._repeats_a_choice(step) or self._moves_to_the_end(step, target):
            return _GONE
        return self._branch(step, target)

    def _paid(self, first: int, end: int) -> Iterator[Step]:
        step = self._following[first]
        while step and step.place < end:
            yield step
            step = self._following[step.place + 1]

    def _widening(self, step: Step) -> int:
        branch = step.operation
        return _WIDE_TEST * (isinstance(branch, ir.Branch) and words_of(branch.a, branch.b) == WHOLE)

    def _round(self, step: Step, goes_back: bool) -> Transfer:
        machine, loop, charge = self._machine, step.loop, step.operation.charge
        if loop and loop.copies:
            return _GONE
        if charge is Charge.MAP:  # the jump back overlaps with a vector operation before it
            jump = 0 if self._ends_in_vector(step) else 1 + self._refill
            return Transfer(1, machine["core.map_cycles"], machine["core.map_cycles"] + jump)
        # In any other loop, the counting is a step of its own.
        counting = 0 if charge is Charge.LOOP else machine["core.alu_cycles"]
        again = max(machine["core.loop_cycles"] - counting, 1) + self._widening(step)
        leaving = max(again - self._refill, 0)
        return Transfer(3, leaving, again) if goes_back else Transfer(3, again, leaving)

    def _ends_in_vector(self, step: Step) -> bool:
        assert step.loop
        paid = list(self._paid(step.loop.first, step.place))
        return bool(paid) and isinstance(paid[-1].operation, ir.Vector)

    def _jump(self, step: Step, target: int) -> Transfer:
        landing = self._following[target]
        if landing and isinstance(landing.operation, ir.Jump | ir.Return):  # a copy of that takes its place
            return Transfer(int(self._following[step.place + 1] is not landing), 0, 0)
        cycles = self._skipping(step, target, 1 + self._refill)
        return Transfer(int(cycles > self._refill), cycles, cycles)

    def _branch(self, step: Step, target: int) -> Transfer:
        skipped, wide = list(islice(self._paid(step.place + 1, target), 2)), self._widening(step)
        test = self._test + wide
        if not skipped:
            return _GONE
        if len(skipped) == 1 and isinstance(skipped[0].operation, ir.Jump):  # inverted, the two are one
            return Transfer(1 + wide, test - 1, test)
        return Transfer(2 + wide, test, test + self._skipping(step, target, self._refill))

    def _skipping(self, step: Step, target: int, jumping: int) -> int:
        """A few simple instructions are predicated, and pass through the pipeline without an effect."""
        cycles = 0
        for skipped in self._paid(step.place + 1, target):
            if not isinstance(skipped.operation, ir.Jump):
                is_simple = isinstance(skipped.operation, _PREDICABLE)
                cycles += work_of(skipped, self._machine).cycles if is_simple else jumping
            if cycles >= jumping:
                return jumping
        return cycles

    def _repeats_a_choice(self, step: Step) -> bool:
        """Whether it tests a flag that the branches just before it have set. They lead on directly."""
        flag, other = step.inputs
        merge = flag.step
        if not (other.is_fixed and merge and isinstance(merge.operation, Label)):
            return False
        return self._following[merge.place] is step and _is_chosen(flag)

    def _moves_to_the_end(self, step: Step, target: int) -> bool:
        """Whether it is the test of a loop that ends in a jump. That jump then pays for it."""
        loop = step.loop
        if not loop or target in loop or loop in self._rotated:
            return False
        self._rotated.add(loop)
        return isinstance(self._body.steps[loop.last].operation, ir.Jump)

    def _find_switch(self, first: Step) -> None:
        """A chain of tests of one value for equality becomes a table."""
        chain: list[tuple[Step, bool]] = []  # each with whether it is taken on a match
        step: Step | None = first
        while step and isinstance(branch := step.operation, ir.Branch) and branch.charge is Charge.USUAL:
            is_case = step.inputs[0] is first.inputs[0] and step.inputs[1].is_fixed
            is_equality = branch.orders in (Order.EQUAL, ~Order.EQUAL)
            if not (is_case and is_equality) or self._body.target(step) < step.place:
                break
            is_taken = branch.orders == Order.EQUAL
            chain.append((step, is_taken))
            step = self._following[step.place + 1 if is_taken else self._body.target(step)]
        if len(chain) < _FEWEST_CASES:
            return
        cycles = self._machine["core.switch_cycles"]
        for step, is_taken in chain:
            missed = cycles if step is chain[-1][0] else 0
            ways = (missed, cycles) if is_taken else (cycles, missed)
            self._cases[step] = Transfer(_TABLE if step is first else 1, *ways)


def _is_chosen(flag: Value, depth: int = 4) -> bool:
    """Whether it is one of some constants."""
    is_merged = flag.step is not None and isinstance(flag.step.operation, Label)
    return flag.is_fixed or (
        is_merged and depth > 0 and all(_is_chosen(each, depth - 1) for each in flag.inputs)
    )
