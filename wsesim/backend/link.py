"""Linking: giving code its addresses, and writing the integer tables and their debug information."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from wsesim.backend.budget import MAX_INSTRUCTIONS, check_size
from wsesim.backend.ir import Label, Procedure, Register
from wsesim.backend.registers import number_registers
from wsesim.backend.select import Code, Draft
from wsesim.errors import Source
from wsesim.image.contents import wrapping
from wsesim.image.debug import Debug, Loop, Message, Subroutine
from wsesim.image.isa import Instruction, Op, VectorOperation

_in_order = itemgetter(*Instruction.dtype.names or ())


class Linked:
    """The code of some kernels or vertices, each given with its first register that has no fixed meaning."""

    def __init__(self, units: Sequence[tuple[list[Code], int]], most: int = MAX_INSTRUCTIONS) -> None:
        self.numbers = [number_registers(codes, first) for codes, first in units]
        fixed = [first for _, first in units]
        self.registers = max(fixed + [max(own.values(), default=0) + 1 for own in self.numbers], default=0)
        self.addresses: dict[Procedure | Label, int] = {}
        size = 1  # address 0 stays empty: it is the value of a continuation that was never set
        for code in (code for codes, _ in units for code in codes):
            self.addresses |= {label: size + place for label, place in code.labels.items()}
            self.addresses[code.procedure], size = size, size + len(code.drafts)
        check_size(size, most)

        self.code, self.debug = Instruction.zeros(size), Debug([Source("", 0)])
        self._messages: dict[Message, int] = {}
        self._rows: list[tuple[dict[str, Any], int]] = []
        for unit, (codes, _) in enumerate(units):
            for code in codes:
                self._write(code, unit)
        self.debug.messages = list(self._messages)
        self.vector_operations = VectorOperation.zeros(len(self._rows))
        for record, (row, unit) in zip(self.vector_operations, self._rows, strict=True):
            self._fill(record, row, unit)

    def _write(self, code: Code, unit: int) -> None:
        procedure, start = code.procedure, self.addresses[code.procedure]
        self.code[start : start + len(code.drafts)] = [
            self._instruction(draft, unit) for draft in code.drafts
        ]
        self.debug.sources += [draft.source for draft in code.drafts]
        for place, (owner, call) in code.segments.items():
            link = None if procedure.is_task or call is not None else self.numbers[unit][procedure.link]
            caller = None if call is None else start + call
            self.debug.subroutines.append(
                Subroutine(owner.name, start + place, link, owner.is_generated, caller)
            )
        self.debug.loops += [
            Loop(start + top, start + end, label.is_counted) for label, top, end in code.loops()
        ]

    def _instruction(self, draft: Draft, unit: int) -> tuple[int, ...]:
        numbers, target = self.numbers[unit], draft.target
        if isinstance(target, Message):
            target = self._messages.setdefault(target, len(self._messages))
        elif draft.op is Op.VECTOR:
            self._rows.append((target, unit))
            target = len(self._rows) - 1
        lowest, mask = wrapping(draft.type.code)
        fields = vars(draft) | {
            "type": draft.type.code,
            "result": numbers[draft.result],
            "a": numbers[draft.a],
            "b": numbers[draft.b],
            "taken_cycles": draft.taken_cycles if draft.op in (Op.BRANCH, Op.VECTOR) else 0,
            "kernel": unit,
            "target": self.addresses.get(target, target),
            "lowest": lowest,
            "mask": mask,
            "constant": self.addresses.get(draft.constant, draft.constant),
        }
        return _in_order(fields)

    def _fill(self, record: Any, fields: dict[str, Any], unit: int) -> None:
        for name, value in fields.items():
            if isinstance(value, dict):
                self._fill(record[name], value, unit)
            elif isinstance(value, list):
                for element, its_fields in zip(record[name], value, strict=False):
                    self._fill(element, its_fields, unit)
            elif isinstance(value, Register):
                record[name] = self.numbers[unit][value]
            else:
                record[name] = self.addresses[value] if isinstance(value, Procedure | Label) else value
