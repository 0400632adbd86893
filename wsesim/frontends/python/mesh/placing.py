"""Translating the kernels that a layout places."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from wsesim.backend import ir, program
from wsesim.backend.budget import Budget
from wsesim.backend.pes import first_pe
from wsesim.backend.types import BF16, F16, ScalarType
from wsesim.errors import CompileError, Source
from wsesim.frontends.python.dsl.kernel import Kernel
from wsesim.frontends.python.dsl.storage import Queue
from wsesim.frontends.python.mesh.kernels import translate_kernel
from wsesim.frontends.python.mesh.unit import KernelUnit
from wsesim.frontends.python.translate.fingerprint import Readings
from wsesim.image.debug import Terms
from wsesim.image.isa import NONE
from wsesim.machine import Machine

TERMS = Terms(
    route="layout.route",
    set_route="pe.set_route",
    release_color="pe.release_color",
    release_host="pe.release_host()",
    start="pe.start",
    thread="thread=",
    attempt="pe.attempt",
    fifo_length="len(fifo)",
    view="pe.view",
    control_task="@control_task",
    export="@export",
    stream="layout.stream(color)",
    input_queue="an input_queue",
    output_queue="an output_queue",
    where="`where`",
)


@dataclass(frozen=True)
class Placement:
    kernel: Kernel
    pes: program.Pes
    source: Source


def translate_kernels(
    placements: list[Placement], shape: tuple[int, ...], machine: Machine, source: Source
) -> tuple[list[program.Kernel], np.ndarray, list[program.Agreement], list[Readings]]:
    """Also returns the number of each PE's kernel, the calls on which PEs must agree, and what was read."""
    firsts, numbers = _place(placements, shape)
    if not firsts:
        raise CompileError("no PE of the layout has a kernel", "call layout.place(kernel)", source)
    units, budget, queues = [], Budget(), dict[Queue, ir.Queue]()
    for placed in firsts:
        try:
            units.append(translate_kernel(placed.kernel, placed.source, shape, machine, budget, queues))
        except CompileError as error:
            error.source = error.source or placed.source
            raise
    _check_one_half_format([unit.kernel for unit in units])
    return [unit.kernel for unit in units], numbers, _agreements(units), [unit.readings for unit in units]


def _place(placements: list[Placement], shape: tuple[int, ...]) -> tuple[list[Placement], np.ndarray]:
    """Each kernel's first placement, and the number of each PE's kernel."""
    firsts: list[Placement] = []
    number_of: dict[int, int] = {}  # by the id() of a kernel
    numbers = np.full(shape, NONE, np.int32)
    for placed in placements:
        if (taken := numbers[placed.pes] != NONE).any():
            rule = f"{first_pe(taken, placed.pes)} already has a kernel"
            raise CompileError(rule, "narrow `where`", placed.source)
        if not taken.size:
            continue
        if id(placed.kernel) not in number_of:
            number_of[id(placed.kernel)] = len(firsts)
            firsts.append(placed)
        numbers[placed.pes] = number_of[id(placed.kernel)]
    return firsts, numbers


def _agreements(units: list[KernelUnit]) -> list[program.Agreement]:
    agreements = []
    for history in dict.fromkeys(history for unit in units for history in unit.library_calls):
        users = (pair for pair in enumerate(units) if history in pair[1].library_calls)
        calls = {number: unit.library_calls[history] for number, unit in users}
        agreements.append(program.Agreement(history.groups, history.calls.register, history.register, calls))
    return agreements


def _check_one_half_format(kernels: list[program.Kernel]) -> None:
    """The chip reads all floats of 16 bits in one format, which is chosen for the whole program."""
    first: dict[ScalarType, Source] = {}
    for kernel in kernels:
        uses = [(storage.type, storage.source) for storage in kernel.storage]
        for operation in kernel.operations(ir.Operation):
            uses += [(type, operation.source) for type in ir.types_of(operation)]
        for type, source in uses:
            if type is F16 or type is BF16:
                first.setdefault(type, source)
    if len(first) > 1:
        rule = f"a program has one format for its floats of 16 bits: this uses bf16, and {first[F16]} f16"
        fix = "choose one of the two, and use f32 or the bits in a u16 for the other"
        raise CompileError(rule, fix, first[BF16])
