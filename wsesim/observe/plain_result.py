"""The plain part of a run's result, which is all that reports and notebooks need of it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class PlainResult:
    name: str
    bundled: bool
    machine: str
    constants: dict[str, Any] = field(repr=False)
    engine: str
    options: dict[str, Any]
    pes: int
    cycles: int
    wavelet_hops: int
    wall_seconds: float
    digest: str
    counters: dict[str, int] = field(repr=False)
    program: dict[str, Any] = field(repr=False)
    arrays: dict[str, np.ndarray] = field(repr=False, compare=False)
    failure: str | None = None
    copy_cycles: int = 0
    wafers: int = 0  # that the layout touches
    messages: list[dict[str, int]] = field(default_factory=list, repr=False, compare=False)

    @property
    def kernel_cycles(self) -> int:
        return self.cycles - self.copy_cycles


def wafers_in_use(result: PlainResult) -> str:
    """Such as "1 of 2 wafers", or nothing if the machine has only one."""
    wafers = result.constants["system.wafers_x"] * result.constants["system.wafers_y"]
    return f"{result.wafers} of {wafers} wafers" if wafers > 1 else ""
