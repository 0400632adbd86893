"""What the vendor's memcpy needs: a margin of PEs, which are not simulated, and colors to stream on."""

from __future__ import annotations

import numpy as np

from wsesim.backend.program import Program
from wsesim.errors import CompileError, Source, warn
from wsesim.image.contents import Image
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


def find_streams(program: Program, image: Image) -> list[tuple[int, bool]]:
    """A color goes in if an input queue has it, and out if an output queue does."""
    streams: list[tuple[int, bool]] = []
    machine, terms = image.machine, program.terms
    for color, source in program.streams.items():
        if image.switches[color]["inputs"].any() or color in image.rewritten or color in image.swaps:
            raise CompileError(f"color {color} is the host's, and has routes", "use another color", source)
        ways = [is_inbound for is_inbound in (True, False) if image.queue_holders(color, is_inbound).any()]
        if not ways:
            fix = f"give a kernel {terms.input_queue} or {terms.output_queue} on color {color}"
            raise CompileError(f"no queue has the host's color {color}", fix, source)
        streams += [(color, is_inbound) for is_inbound in ways]
        most = machine["host.stream_colors"]
        if np.bincount([is_inbound for _, is_inbound in streams]).max() > most:
            rule = f"the host streams on over {most} colors one way, which is all that {machine.name} has"
            raise CompileError(rule, "send the values one after another on one color", source)
    return streams
