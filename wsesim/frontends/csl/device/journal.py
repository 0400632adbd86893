"""What some rounds of a layout's loop do to the world outside them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from wsesim.frontends.csl.language.values import Value, Variable, next_serial

Pes = tuple[Any, Any]  # y and x: numbers, or arrays of them


@dataclass
class Postponed:
    """Giving PEs their code, or the configuration of a color."""

    color: int | None
    x: Value
    y: Value
    apply: Callable[[Pes], None]


@dataclass
class Journal:
    """It heeds only the comptime vars that are older than itself."""

    before: dict[Variable, Value] = field(default_factory=dict)  # of those that are written
    inputs: set[Variable] = field(default_factory=set)  # those whose earlier value counts
    serial: int = field(default_factory=next_serial)

    def note_read(self, variable: Variable | None) -> None:
        is_heeded = variable and variable.branching is not None and variable.serial < self.serial
        if variable and is_heeded and variable not in self.before:
            self.inputs.add(variable)

    def note_write(self, variable: Variable, is_whole: bool = True) -> None:
        if variable.serial < self.serial and variable not in self.before:
            assert variable.value
            self.before[variable] = variable.value
            variable.unshared_arrays.clear()  # so that the value kept here stays as it is
            if not is_whole:
                self.inputs.add(variable)
