"""The PEs that the vendor's memcpy takes around a program. They are not simulated."""

from __future__ import annotations

from wsesim.errors import Source, warn
from wsesim.machine import Machine

BEFORE, BEHIND = (4, 1), (3, 1)  # columns and rows


def warn_if_no_margin(width: int, height: int, machine: Machine, source: Source, buffers: int = 0) -> None:
    """`buffers` are the further columns in which memcpy buffers the host's words."""
    columns = machine["system.wafers_x"] * machine["mesh.width"]
    rows = machine["system.wafers_y"] * machine["mesh.height"]
    most = columns - BEFORE[0] - BEHIND[0] - buffers, rows - BEFORE[1] - BEHIND[1]
    if width > most[0] or height > most[1]:
        warn(
            f"{width} x {height} PEs leave no margin on {machine.name} for the vendor's memcpy, "
            f"which takes {columns - most[0]} columns and {rows - most[1]} rows",
            f"to run on hardware, use at most {max(most[0], 0)} x {max(most[1], 0)}",
            source,
        )
