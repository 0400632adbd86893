"""Which buffers a tile has, and how deep they are."""

from __future__ import annotations

import numpy as np

from wsesim.engine.state import NEVER, Slot
from wsesim.lowered.image import Image
from wsesim.lowered.isa import LINKS
from wsesim.machine import Machine


class Rings:
    """Every tile has the same rings of slots: one for each link and queue that the program can use.

    A ring holds at least what is under way at full rate, as a pipeline's own stages would.
    """

    def __init__(self, image: Image, machine: Machine) -> None:
        self._depths: list[int] = []
        round_trip = machine["router.hop_cycles"] + machine["router.credit_cycles"]
        self.links = {
            (color, port): self._add(max(machine["router.buffer_words"], round_trip))
            for color, switches in image.switches.items()
            for port in range(LINKS)
            if color in image.rewritten or (switches["outputs"] >> port & 1).any()
        }
        self.queues = {
            (side, queue): self._add(max(machine[f"queues.{side}_words"][queue], machine[ramp] + 1))
            for side, ramp in (("input", "router.to_core_cycles"), ("output", "router.to_router_cycles"))
            for queue in sorted({q for kernel in image.kernels for q in getattr(kernel, f"{side}_colors")})
        }

    @property
    def slots(self) -> int:
        return sum(self._depths)

    def _add(self, depth: int) -> int:
        """Returns the ring's first slot."""
        self._depths.append(depth)
        return self.slots - depth

    def empty(self) -> np.ndarray:
        slots = Slot.zeros(max(self.slots, 1))
        slots["stamp"], slots["next"], slots["previous"] = NEVER, 1, -1
        for end, depth in zip(np.cumsum(self._depths), self._depths, strict=True):
            slots["next"][end - 1], slots["previous"][end - depth] = 1 - depth, depth - 1
        return slots
