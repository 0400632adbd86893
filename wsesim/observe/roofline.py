"""Rooflines: from the engine's counts for any program, and by level from a program's own."""

from collections.abc import Mapping
from typing import Any

from wsesim.observe.figures import Figures
from wsesim.observe.levels import cycles_of, is_count, level_rows
from wsesim.observe.profile import Profile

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
RAMP_BYTES = 4  # a cycle: a wavelet from the router to the core
MAX_STATES = 8


def run_roofline(
    counters: Mapping[str, int], pes: int, cycles: int, constants: Mapping[str, Any]
) -> dict[str, Any] | None:
    """A point for the mean PE over so many cycles, or None without FLOPs or bytes."""
    has_bytes = counters.get("sram_bytes") or counters.get("received")
    if not (counters.get("flops") and has_bytes and cycles and _has_roofs(constants)):
        return None
    counts = {
        "flops": counters["flops"],
        "memory": counters.get("sram_bytes", 0),
        "fabric": RAMP_BYTES * counters.get("received", 0),
    }
    point = {"name": "the run", "cycles": cycles} | {name: count / pes for name, count in counts.items()}
    peak = 2 * constants["vector.multiply_width_32"]
    return {"peak": peak, "memory": memory_bytes(constants), "fabric": RAMP_BYTES, "points": [point]}


def counted_roofline(result: Figures, profile: Profile) -> dict[str, Any] | None:
    """With points for states too. The peak is that of the width of float which has most FLOPs."""
    if not (roof := run_roofline(result.counters, result.pes, result.kernel_cycles, result.constants)):
        return None
    if 2 * sum(work.flops for work in profile.work if "f16" in work.operation) > result.counters["flops"]:
        roof["peak"] = 2 * result.constants["vector.width_16"]
    cycles = profile.by_state.sum(axis=(0, 1, 3)) / result.pes
    states = [
        {"name": name, "flops": flops, "memory": memory, "fabric": 0, "cycles": time}
        for name, (flops, memory), time in zip(
            profile.states, (profile.work_by_state / result.pes).tolist(), cycles.tolist(), strict=True
        )
        if flops and time
    ]
    roof["points"] += sorted(states, key=lambda point: -point["flops"])[:MAX_STATES]
    return roof


def _has_roofs(constants: Mapping[str, Any]) -> bool:
    return all(is_count(value := constants.get(name)) and value for name in ROOF_CONSTANTS)


def roofline(report: Mapping[str, Any], constants: Mapping[str, Any]) -> dict[str, Any] | None:
    """A point for each of the report's `levels` that has FLOPs and cycles, or None without any."""
    points = [point for number, row in enumerate(level_rows(report)) if (point := _point(number, row))]
    if not (points and _has_roofs(constants)):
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
