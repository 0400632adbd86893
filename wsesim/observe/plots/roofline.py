"""Rooflines: from the engine's counts for any program, and by level from a program's own.

A roofline has the `peak` in FLOPs a cycle, the bytes a cycle of `memory` and of the `fabric`, and `points`.
Each point has a PE's `flops`, its bytes of `memory` and of the `fabric`, and the `cycles` that they took.
"""

from collections.abc import Mapping
from typing import Any

from wsesim.observe.plots.levels import cycles_of, is_count, level_rows

# The accounting and the fabric's bandwidth are those of the GLOW paper (S. Joshi et al.), for a PE of a CS-3.
# Of an element: FLOPs, bytes of memory, and bytes of fabric.
OPERATIONS = {
    "fmac": (2, 16, 0),
    "fsub": (1, 12, 0),
    "fmul": (1, 12, 0),
    "fadd": (1, 12, 0),
    "fneg": (1, 8, 0),
    "fmov_mem": (0, 8, 0),
    "fmov_zero": (0, 4, 0),
    "fmov32": (0, 4, 4),
}
FABRIC_BYTES = 16  # a cycle: 14 GB/s at 875 MHz
RAMP_BYTES = 4  # a cycle: a wavelet from the router to the core

Roofline = dict[str, Any]


def run_roofline(
    counters: Mapping[str, int], pes: int, cycles: int, constants: Mapping[str, Any]
) -> Roofline | None:
    """A point for the mean PE over so many cycles, or None without FLOPs or bytes."""
    flops, memory, received = (counters.get(name, 0) / pes for name in ("flops", "sram_bytes", "received"))
    if not (flops and cycles and (memory or received)):
        return None
    point = {"flops": flops, "memory": memory, "fabric": RAMP_BYTES * received, "cycles": cycles}
    return _under_the_roofs([{"name": "the run"} | point], RAMP_BYTES, constants)


def roofline(report: Mapping[str, Any], constants: Mapping[str, Any]) -> Roofline | None:
    """A point for each of the report's `levels` that has FLOPs and cycles, or None without any."""
    points = [point for number, row in enumerate(level_rows(report)) if (point := _point(number, row))]
    return _under_the_roofs(points, FABRIC_BYTES, constants) if points else None


def _under_the_roofs(points: list[dict], fabric_bytes: int, constants: Mapping[str, Any]) -> Roofline | None:
    """None for an IPU, which lacks these constants."""
    sizes = [constants.get(key, 0) for key in ("vector.multiply_width_32", "sram.banks", "sram.bank_bytes")]
    if not all(is_count(size) and size for size in sizes):
        return None
    multipliers, banks, bank_bytes = sizes
    memory_bytes = 2 * banks * bank_bytes  # in a cycle, each bank serves a read and a write
    return {"peak": 2 * multipliers, "memory": memory_bytes, "fabric": fabric_bytes, "points": points}


def _point(level: int, row: Mapping[str, Any]) -> dict[str, float] | None:
    counts, cycles = {name: row.get(name, 0) for name in OPERATIONS}, cycles_of(row)
    if not (cycles and all(map(is_count, counts.values()))):
        return None
    flops, memory, fabric = (
        sum(count * OPERATIONS[name][kind] for name, count in counts.items()) for kind in range(3)
    )
    if not flops:
        return None
    return {"level": level, "flops": flops, "memory": memory, "fabric": fabric, "cycles": cycles}
