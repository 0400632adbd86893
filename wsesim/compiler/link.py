"""Linking: giving procedures their addresses and frames, and writing the integer tables."""

from __future__ import annotations

from typing import Any

import networkx as nx
import numpy as np

from wsesim.compiler.kernels import KernelCompiler
from wsesim.compiler.procedure import MAX_INSTRUCTIONS, Draft, Label, Procedure
from wsesim.compiler.values import Register
from wsesim.errors import CompileError, Source
from wsesim.lowered import isa
from wsesim.lowered.image import Entry, Message
from wsesim.lowered.isa import Instruction, Op, VectorOperation

MAX_REGISTERS = 2048


def link(kernels: list[KernelCompiler]) -> tuple[np.ndarray, np.ndarray, list[Source], int, list[Message]]:
    """Returns the code, the vector operations, each instruction's source, a PE's registers, and messages."""
    linker = _Linker(kernels)
    for number, kernel in enumerate(kernels):
        linker.write(kernel, number)
    operations = VectorOperation.zeros(len(linker.operations))
    for row, fields in zip(operations, linker.operations, strict=True):
        linker.fill(row, fields)
    return linker.code, operations, linker.sources, linker.registers, list(linker.messages)


class _Linker:
    def __init__(self, kernels: list[KernelCompiler]) -> None:
        self.addresses: dict[Procedure, int] = {}
        self.frames: dict[Procedure, int] = {}
        self.operations: list[dict[str, Any]] = []
        self.messages: dict[Message, int] = {}
        self.registers = 0
        size = 1  # address 0 stays empty: it is the value of a continuation that was never set
        for kernel in kernels:
            self._stack_frames(kernel)
            for procedure in kernel.procedures:
                self.addresses[procedure], size = size, size + len(procedure.drafts)
                if size > MAX_INSTRUCTIONS:
                    rule = f"the program has over {MAX_INSTRUCTIONS:,} instructions"
                    raise CompileError(
                        rule, "unroll less, or place fewer different kernels", procedure.source
                    )
        self.code = Instruction.zeros(size)
        self.sources = [Source("", 0)]

    def _stack_frames(self, kernel: KernelCompiler) -> None:
        """Put each frame above those of all its callers."""
        graph = nx.DiGraph()
        continuations = [procedure for procedure in kernel.procedures if procedure.is_continuation]
        for procedure in kernel.procedures:
            graph.add_node(procedure)
            callees = procedure.callees + (continuations if procedure.calls_continuations else [])
            graph.add_edges_from((procedure, callee) for callee in callees)
        if not nx.is_directed_acyclic_graph(graph):
            caller = next(caller for caller, _ in nx.find_cycle(graph) if not caller.is_continuation)
            fix = "on_transition must not make a transition or call a continuation"
            raise CompileError(f"{caller.name} can call itself", fix, caller.source)
        floor = isa.FIRST_ARGUMENT + max((len(types) for _, types in kernel.exports.values()), default=0)
        for procedure in nx.topological_sort(graph):
            self.frames[procedure] = max(map(self._frame_end, graph.predecessors(procedure)), default=floor)
            self.registers = max(self.registers, self._frame_end(procedure))
            if self.registers > MAX_REGISTERS:
                rule = f"{procedure.name} and its callers hold over {MAX_REGISTERS} values at once"
                raise CompileError(rule, "keep values in arrays", procedure.source)
        self.registers = max(self.registers, floor)

    def _frame_end(self, procedure: Procedure) -> int:
        return self.frames[procedure] + procedure.locals + procedure.temporaries

    def write(self, kernel: KernelCompiler, number: int) -> None:
        image, instruction_bytes = kernel.image, kernel.machine["sram.instruction_bytes"]
        for procedure in kernel.procedures:
            for address, draft in enumerate(procedure.drafts, self.addresses[procedure]):
                self.fill(self.code[address], self._fields(draft, procedure))
                if draft.op is Op.RESUME:
                    self.code[address]["target"] = number
                self.sources.append(draft.source)
                image.code_bytes += (instruction_bytes if draft.cycles else 0) + draft.extra_bytes
        for name, entries in (("entries", kernel.entries), ("control_entries", kernel.control_entries)):
            image.table[name] = isa.NONE
            image.table[name][list(entries)] = [self.addresses[procedure] for procedure in entries.values()]
        addresses = (states.variable.address for states in image.state_machines)
        image.table["state_address"] = next(addresses, isa.NONE)
        for name, (procedure, types) in kernel.exports.items():
            parameters = {parameter: type.dtype for parameter, type in types.items()}
            image.exports[name] = Entry(self.addresses[procedure], parameters, procedure.source)

    def _fields(self, draft: Draft, procedure: Procedure) -> dict[str, Any]:
        fields = {
            name: value for name, value in vars(draft).items() if name in (Instruction.dtype.names or ())
        }
        if isinstance(draft.target, Label):
            fields["target"] = self.addresses[procedure] + draft.target.offset
        elif isinstance(draft.target, Message):
            fields["target"] = self.messages.setdefault(draft.target, len(self.messages))
        elif draft.op is Op.VECTOR:
            fields["target"] = len(self.operations)
            self.operations.append(draft.target)
        bits = 8 * draft.type.bytes
        lowest = -(1 << bits - 1) if draft.type.dtype.kind == "i" else 0
        return fields | {"type": draft.type.code, "lowest": lowest, "mask": (1 << bits) - 1}

    def fill(self, record: Any, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            if isinstance(value, dict):
                self.fill(record[name], value)
            elif isinstance(value, list):
                for element, its_fields in zip(record[name], value, strict=False):
                    self.fill(element, its_fields)
            elif isinstance(value, Register):
                owner = value.procedure
                record[name] = value.index + (
                    self.frames[owner] + value.temporary * owner.locals if owner else 0
                )
            else:
                record[name] = self.addresses[value] if isinstance(value, Procedure) else value
