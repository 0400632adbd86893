"""Issuing the steps in order. One waits for what it reads, and the others overlap.

A branch takes longer than any of these waits, so one walk through the code finds them all.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import islice

from wsesim.backend import ir
from wsesim.backend.ir import Charge, Label
from wsesim.backend.timing.branches import Branches
from wsesim.backend.timing.instructions import Work, constant_words, work_of
from wsesim.backend.timing.steps import LONG_AGO, Body, Loop, Step, Value, around
from wsesim.backend.timing.unrolling import copies_of
from wsesim.image.isa import MAIN_THREAD
from wsesim.machine import Machine

_LONG = 8  # cycles of a vector operation of unknown length: enough to outlast every wait


def schedule(body: Body, machine: Machine) -> int:
    """Give each step its cycles. Returns the bytes of the code."""
    pipeline = _Pipeline(body, machine)
    pipeline.run()
    for loop in body.loops.values():
        _make_time_pass(body, loop)
    return pipeline.bytes


class _Pipeline:
    def __init__(self, body: Body, machine: Machine) -> None:
        self._body, self._machine, self._branches = body, machine, Branches(body, machine)
        self._clock, self._described = 0, LONG_AGO  # and when a descriptor register was last loaded
        self._arrivals: dict[int, tuple[int, int]] = {}  # both, as the first branch to a label leaves them
        self._written: dict[Hashable, int] = {}  # when the first element of a vector can be read again
        self._constants: set[Hashable] = set()  # the descriptors that lie ready in memory
        self._hoisted: dict[Loop, list[Step]] = defaultdict(list)
        self.bytes = 0

    def run(self) -> None:
        steps, goes_on = self._body.steps, True
        for step in steps:
            if step.is_paid and step.home is not step.loop:
                outermost_left = next(each for each in around(step.loop) if each.outer is step.home)
                self._hoisted[outermost_left].append(step)
        for step in steps:
            operation = step.operation
            if not step.is_reached:
                step.cycles = step.taken_cycles = _unforeseen(operation)
            elif isinstance(operation, Label):
                self._arrive(step, goes_on)
                goes_on = True
            elif isinstance(operation, ir.Branch | ir.Jump):
                self._transfer(step)
                goes_on = isinstance(operation, ir.Branch)
            elif step.is_paid and step.home is step.loop:
                step.cycles = self._issue(step)
                goes_on = not isinstance(operation, ir.Return)
            elif step.value and step.value.step is step and not step.is_paid:
                step.value.ready = _latest(step.inputs)

    def _count(self, step: Step, instructions: int) -> None:
        if step.payer.takes_room:
            self.bytes += instructions * copies_of(step.home) * self._machine["sram.instruction_bytes"]

    def _arrive(self, step: Step, goes_on: bool) -> None:
        if not goes_on:
            self._clock, self._described = self._arrivals[step.place]
        if loop := self._body.loops.get(step.place):
            cycles = sum(map(self._issue, self._hoisted[loop]))
            before = self._body.steps[max(step.place - 1, 0)]
            before.cycles += cycles
            self._clock += _LONG  # only a first round could wait for what came before

    def _transfer(self, step: Step) -> None:
        if step.is_paid:
            cost = self._branches.cost(step)
            wait = max(_latest(step.inputs) - self._clock, 0) if cost.taken_cycles else 0
            step.cycles, step.taken_cycles = wait + cost.cycles, wait + cost.taken_cycles
            if isinstance(step.operation, ir.Jump):
                step.cycles = step.taken_cycles
            self._count(step, cost.instructions)
        self._arrivals.setdefault(self._body.target(step), (self._clock + step.taken_cycles, self._described))
        self._clock += step.cycles

    def _issue(self, step: Step) -> int:
        """Returns its cycles, with its wait."""
        operation, machine, start = step.operation, self._machine, self._clock
        if isinstance(operation, ir.Vector):
            return self._vector(step, operation)
        if isinstance(operation, ir.Describe):
            return self._describe(step, operation)
        ready = _latest(step.inputs)
        if isinstance(operation, ir.Load | ir.Store):  # an earlier stage of the pipeline reads the address
            ready = max(ready, step.inputs[0].ready + machine["core.address_cycles"])
        work = self._return() if isinstance(operation, ir.Return) else work_of(step, machine)
        self._clock = max(start, ready) + work.cycles
        if step.value:
            step.value.ready = self._clock + work.latency
        self._count(step, work.instructions)
        return self._clock - start

    def _return(self) -> Work:
        if self._body.procedure.is_task:
            return Work(1, self._machine["core.task_exit_cycles"])
        return Work(self._machine["core.return_cycles"] // 2 + 1, self._machine["core.return_cycles"])

    def _describe(self, step: Step, operation: ir.Describe) -> int:
        """A descriptor register is loaded from memory: from among the constants, or else from the stack."""
        machine, cycles, inputs = self._machine, 0, iter(step.inputs)
        wait = max(_latest(step.inputs) - self._clock, 0)
        # A source's register can serve the destination too.
        loads = {tuple(islice(inputs, len(each.fields))): each for each in operation.descriptors}
        for fields, descriptor in loads.items():
            cycles += descriptor.registers * machine["vector.operand_cycles"]
            if not all(each.is_fixed for each in fields):
                cycles += machine["vector.rebind_cycles"]
                cycles += descriptor.has_options * machine["vector.option_cycles"]
            elif fields not in self._constants:
                self._constants.add(fields)
                self.bytes += machine["sram.operand_bytes"] * copies_of(step.home)
        self._count(step, cycles)
        self._clock = self._described = self._clock + wait + cycles
        return wait + cycles

    def _vector(self, step: Step, vector: ir.Vector) -> int:
        """The engine adds the time of the elements, and the first of them goes with the issue."""
        machine, start = self._machine, self._clock
        firsts, length, scalars = step.inputs[:3], step.inputs[3], step.inputs[4:]
        places = [
            (first, each.first.storage) if isinstance(each, ir.InMemory) else None
            for first, each in zip(firsts, vector.operands, strict=True)
        ]
        on_fabric = any(isinstance(each, ir.OnQueue) for each in vector.operands)
        lead = machine["vector.start_cycles"] if on_fabric else 0
        settled = self._described + machine["vector.settle_cycles"] + machine["vector.issue_cycles"]
        rewritten = max(self._written.get(place, LONG_AGO) for place in places[1:]) - lead
        setting = sum(constant_words(step, each, 1) for each in scalars)
        issue = max(start, settled, rewritten, _latest(scalars)) + setting
        if vector.thread != MAIN_THREAD:
            self._clock = issue = max(issue, start + machine["vector.issue_cycles"])
        else:
            self._clock = issue + lead + min(length.number or _LONG, _LONG)
            if places[0]:
                self._written[places[0]] = issue + lead + 1 + machine["core.reload_cycles"]
        step.taken_cycles = machine["vector.map_least_cycles"] * self._is_mapped(step)
        self._count(step, 1 + setting)
        return issue - start

    def _is_mapped(self, step: Step) -> bool:
        return step.loop is not None and self._body.steps[step.loop.last].operation.charge is Charge.MAP


def _latest(values: Sequence[Value]) -> int:
    return max((value.ready for value in values), default=LONG_AGO)


def _unforeseen(operation: ir.Operation) -> int:
    """The cycles of a step that only a write out of bounds could lead to."""
    return int(operation.charge is not Charge.FREE)


def _make_time_pass(body: Body, loop: Loop) -> None:
    """No cycle limit could stop a loop that goes round in no time."""
    reached, is_reached = {loop.first}, False
    for step in body.steps[loop.first : loop.last + 1]:
        is_reached |= step.place in reached
        operation = step.operation
        if is_reached and isinstance(operation, ir.Branch | ir.Jump) and not step.taken_cycles:
            reached.add(target := body.target(step))
            if target == loop.first and not _is_bounded(body, loop):
                step.taken_cycles = 1
                step.cycles += isinstance(operation, ir.Jump)
        is_reached &= not (step.cycles or isinstance(operation, ir.Jump | ir.Return))


def _is_bounded(body: Body, loop: Loop) -> bool:
    """Whether it has a counter that may not wrap, as a loop within a `print` has."""
    top = body.steps[loop.first].operation
    is_exact = getattr(body.steps[loop.last - 1].operation, "is_exact", False)
    return isinstance(top, Label) and top.is_counted and is_exact
