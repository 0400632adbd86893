"""Sets of PEs, and naming those at which a layout is wrong."""

from __future__ import annotations

import numpy as np

from wsesim.backend.program import Pes, Routing
from wsesim.errors import CompileError


def first_pe(mask: np.ndarray, among: Pes | None = None) -> str:
    """The mask covers the mesh, or else some PEs."""
    first, others = mask.argmax(), int(mask.sum()) - 1
    y, x = (axis[first] for axis in among) if among else np.unravel_index(first, mask.shape)
    return f"PE ({x}, {y})" + (f" (and {others:,} more)" if others else "")


def refuse_where(routing: Routing, wrong: np.ndarray, rule: str, fix: str) -> None:
    if wrong.any():
        raise CompileError(f"at {first_pe(wrong, routing.pes)}, {rule}", fix, routing.source)


def pes_of(mask: np.ndarray) -> Pes:
    y, x = np.divmod(np.flatnonzero(mask), mask.shape[1])
    return y.astype(np.int32), x.astype(np.int32)


def some_of(pes: Pes, chosen: np.ndarray) -> Pes:
    return pes[0][chosen], pes[1][chosen]


def core_of(values: np.ndarray) -> np.ndarray:
    """What a broadcast array repeats."""
    return values[tuple(slice(None if stride else 1) for stride in values.strides)]
