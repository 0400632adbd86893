"""A roofline from the operation counts that a program reports. The engine counts neither FLOPs nor bytes."""

from collections.abc import Mapping
from typing import Any

from wsesim.observe.levels import cycles_of, is_count, level_rows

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
ROOF_CONSTANTS = ("vector.multiply_width_32", "sram.banks", "sram.bank_bytes")  # which an IPU lacks


def roofline(report: Mapping[str, Any], constants: Mapping[str, Any]) -> dict[str, Any] | None:
    """A point for each of the report's `levels` that has FLOPs and cycles, or None without any."""
    points = [point for number, row in enumerate(level_rows(report)) if (point := _point(number, row))]
    if not (points and all(is_count(value := constants.get(name)) and value for name in ROOF_CONSTANTS)):
        return None
    peak = 2 * constants["vector.multiply_width_32"]
    return {"peak": peak, "memory": memory_bytes(constants), "fabric": FABRIC_BYTES, "points": points}


def memory_bytes(constants: Mapping[str, Any]) -> int:
    """In a cycle, each bank serves a read and a write."""
    return 2 * constants["sram.banks"] * constants["sram.bank_bytes"]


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
