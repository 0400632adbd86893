"""How a library checks its own rules, at no cycle and with no byte of SRAM."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wsesim.backend.ir import Lifetime, Register
from wsesim.frontends.python.dsl.pe import F, on_pe

RULES: set[Callable[..., None]] = set()
GUARDS: dict[Callable[..., Any], tuple[Callable[..., None], ...]] = {}


def rule(function: F) -> F:
    """Mark PE code that only checks. It is compiled into the line that calls it, and takes no cycles.

    An assertion's message is the pair (problem, fix). One that is false at compile time is refused then.
    It can ask a slice for its `address`, `stride` and `kind`, and a continuation whether it `is_set`.
    """
    RULES.add(function)
    return function


def guarded(*rules: Callable[..., None]) -> Callable[[F], F]:
    """Check rules wherever a program calls this method.

    Each takes those of the method's arguments that it names, and as `method` a number that stands for it.
    """

    def mark(method: F) -> F:
        GUARDS[method] = rules
        return method

    return mark


@on_pe
def type_number(words: Any, types: list[Any]) -> Any:
    """The place of a slice's type in a list, as a constant; or the list's length."""


@dataclass(eq=False)
class Witness:
    """An i32 that only rules read and write. It starts as zero, and lives in a register."""

    register: Register = field(default_factory=lambda: Register(Lifetime.KERNEL), init=False)


@dataclass(eq=False)
class History(Witness):
    """A hash of a PE's calls of a library. PEs of one group with as many `calls` must agree on it."""

    calls: Witness
    groups: np.ndarray  # a number for each PE, or -1 where it takes no part
