"""Which buffers the tiles have, and how deep they are."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wsesim.image.contents import Image
from wsesim.image.isa import LINKS, RAMP, STEP_X, STEP_Y
from wsesim.machine import Machine
from wsesim.machine.links import LinkMap

_RAMPS = {"input": "router.to_core_cycles", "output": "router.to_router_cycles"}


class Kind(NamedTuple):
    depth: int
    number: int
    port: int
    side: str


@dataclass(frozen=True)
class Rings:
    """Rings of slots that lie together, one for each tile of a mask: behind a link, or else for a queue.

    A ring holds at least what is under way at full rate, as a pipeline's own stages would.
    """

    tiles: np.ndarray
    depth: int
    number: int  # a color, or a queue's id
    port: int = RAMP
    side: str = ""  # of a queue

    @property
    def kind(self) -> Kind:
        return Kind(self.depth, self.number, self.port, self.side)

    @property
    def slots(self) -> int:
        return self.depth * int(np.count_nonzero(self.tiles))

    def distances(self) -> np.ndarray:
        """A ring goes up its even slots and back down the odd ones, so that these fit a byte at any depth."""
        numbers, distances = np.arange(self.depth), np.zeros(self.depth, np.int8)
        order = np.concatenate([numbers[::2], numbers[1::2][::-1]])
        distances[order] = np.roll(order, -1) - order
        return distances


def all_rings(image: Image, machine: Machine, links: LinkMap) -> Iterator[Rings]:
    """Only those that the program can use."""
    for port in range(LINKS):
        depths, is_linked = links.depths(port), has_neighbour(image, port)
        kinds = np.flatnonzero(np.bincount(depths.ravel())).tolist()
        for color in image.switches:
            sends = is_linked & may_send(image, color, port)
            for depth in kinds if sends.any() else ():
                yield Rings(sends & (depths == depth), depth, color, port)
    for side, ramp in _RAMPS.items():
        owners = [getattr(kernel, f"{side}_colors") for kernel in image.kernels]
        for queue in sorted({queue for queues in owners for queue in queues}):
            has_it = np.array([*(queue in queues for queues in owners), False])  # the last is for no kernel
            depth = max(machine[f"queues.{side}_words"][queue], machine[ramp] + 1)
            yield Rings(has_it[image.placement], depth, queue, side=side)


def has_neighbour(image: Image, port: int) -> np.ndarray:
    y, x = np.ogrid[: image.height, : image.width]
    to_y, to_x = y + STEP_Y[port], x + STEP_X[port]
    return (to_y >= 0) & (to_y < image.height) & (to_x >= 0) & (to_x < image.width)


def may_send(image: Image, color: int, port: int) -> np.ndarray:
    """Whether a color's route can ever lead through a port, at each tile."""
    outputs = image.switches[color]["outputs"].view(np.uint32)[..., 0]  # a byte for each position
    return (outputs & (0x01010101 << port) != 0) | (color in image.rewritten)
