"""Where a layout's columns and rows lie among the wafers of a system, and among their dies."""

from __future__ import annotations

import numpy as np

from wsesim.machine.spec import Machine


class Axis:
    """Each array has a number for each column of a layout, or for each row."""

    def __init__(self, pes: int, origin: int, pes_of_a_wafer: int, pes_of_a_die: int) -> None:
        self.places = origin + np.arange(pes)  # in the mesh of the whole system
        self.wafers, self.on_wafer = np.divmod(self.places, pes_of_a_wafer)
        self.on_die = self.on_wafer % pes_of_a_die
        # The layout's first and last one on the same wafer.
        self.first = np.searchsorted(self.wafers, self.wafers)
        self.last = np.searchsorted(self.wafers, self.wafers, "right") - 1


def axes(machine: Machine, width: int, height: int) -> tuple[Axis, Axis]:
    return (
        Axis(width, machine["mesh.origin_x"], machine["mesh.width"], machine["mesh.die_width"]),
        Axis(height, machine["mesh.origin_y"], machine["mesh.height"], machine["mesh.die_height"]),
    )


def wafers_under(machine: Machine, width: int, height: int) -> int:
    """Those that a layout touches."""
    columns, rows = axes(machine, width, height)
    return len(set(columns.wafers)) * len(set(rows.wafers))
