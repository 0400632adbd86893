"""An image's debug information as tables, to look up the calls, loops and queues of many PEs at once."""

from __future__ import annotations

import numpy as np

from wsesim.errors import Source
from wsesim.image.contents import Image
from wsesim.image.debug import Subroutine
from wsesim.image.isa import NONE, Op, Place


class CodeIndex:
    """The arrays here are indexed by an instruction's address."""

    def __init__(self, image: Image) -> None:
        self._image, self._code = image, image.code
        code, addresses = image.code, np.arange(len(image.code))
        self.kernels = np.where(addresses > 0, code["kernel"].astype(int), NONE)

        subroutines = [Subroutine("", 0, None), *image.debug.subroutines]
        owners = np.searchsorted([each.start for each in subroutines], addresses, "right") - 1
        # The register that holds the return address. A RESUME has yet to move it there.
        self._links = np.array([NONE if each.link is None else each.link for each in subroutines])[owners]
        self._links[code["op"] == Op.RESUME] = code["a"][code["op"] == Op.RESUME]
        self._inlined_at = np.array([NONE if each.caller is None else each.caller for each in subroutines])[
            owners
        ]
        self._is_generated = np.array([each.is_generated for each in subroutines])[owners]

        self.queues = {side: np.full(len(code), NONE) for side in ("input", "output")}
        vectors = np.flatnonzero(code["op"] == Op.VECTOR)
        for role, side in (("a", "input"), ("b", "input"), ("destination", "output")):
            operands = image.vector_operations[role][code["target"][vectors]]
            is_queue = operands["place"] == Place.QUEUE
            self.queues[side][vectors[is_queue]] = operands["start"]["constant"][is_queue]

    def source(self, pc: int) -> Source | None:
        return None if pc == NONE else self._image.debug.sources[pc]

    def find(self, kernel: int, chosen: np.ndarray) -> list[Source]:
        """The lines of a kernel that have one of the chosen instructions."""
        addresses = np.flatnonzero(chosen & (self.kernels == kernel))
        return list(dict.fromkeys(self._image.debug.sources[pc] for pc in addresses))

    def callers(self, pcs: np.ndarray, registers: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """For the PEs at y, x, the call that led to each address. NONE in a task itself."""
        links = np.where(pcs == NONE, NONE, self._links[pcs])
        calls = registers[y, x, links] - 1
        is_called = (links != NONE) & (calls > 0) & (calls < len(self._code))
        return np.where(is_called, calls, np.where(pcs == NONE, NONE, self._inlined_at[pcs]))

    def stack(self, pc: int, registers: np.ndarray, y: int, x: int) -> list[Source]:
        """The line of an address in a PE's current task, and then those of its callers."""
        pcs = []
        while pc != NONE and pc not in pcs:  # an altered checkpoint may hold a circle of callers
            pcs.append(pc)
            pc = int(self.callers(np.array(pc), registers, np.array(y), np.array(x)))
        written = [pc for pc in pcs if not self._is_generated[pc]]
        return [self._image.debug.sources[pc] for pc in written or pcs[-1:]]

    def while_loops(self) -> np.ndarray:
        """The end of the innermost loop around each address that is not counted, or NONE."""
        ends = np.full(len(self._code), NONE)
        for loop in sorted(self._image.debug.loops, key=lambda loop: loop.first - loop.last):
            if not loop.is_counted:
                ends[loop.first : loop.last + 1] = loop.last
        return ends

    def state_entries(self, name: str) -> np.ndarray:
        """Marks the instructions that begin the states of this name."""
        marks = np.zeros(len(self._code), bool)
        machines = (states for kernel in self._image.kernels for states in kernel.state_machines)
        marks[[states.entries[name] for states in machines if name in states.entries]] = True
        return marks
