"""Router buffers and queues, by what they hold: wavelets from the oldest on, and then the free places."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, product

import numpy as np

from wsesim.engine.model.buffers import MISSING
from wsesim.engine.rings import has_neighbour, may_send
from wsesim.engine.wafer import Wafer
from wsesim.host.checkpoint.ranges import is_cycle
from wsesim.image.archive import Arrays, Reader, require
from wsesim.image.isa import LINKS, PORT_NAMES, QUEUES, RAMP, STEP_X, STEP_Y
from wsesim.image.routing import color_beyond

_ROUTER_ENDS = {"inputs": "writer", "outputs": "reader"}


@dataclass(frozen=True)
class _Buffer:
    """One buffer on all the PEs that have it."""

    name: str
    readers: np.ndarray  # the slot of the oldest wavelet
    writers: tuple[np.ndarray, tuple]  # the array that holds the first free slot, and the place in it

    def ring(self, wafer: Wafer) -> np.ndarray:
        """The slots, indexed [PE, age]."""
        ring = [self.readers]
        while (following := ring[-1] + wafer.following[ring[-1]])[0] != self.readers[0]:
            ring.append(following)
        return np.stack(ring, axis=-1)


def buffer_arrays(wafer: Wafer) -> Arrays:
    for side in _ROUTER_ENDS:
        yield f"{side}.color", wafer.tiles[side]["color"]
    for buffer in _buffers(wafer):
        slots = wafer.slots[buffer.ring(wafer)]
        is_filled = slots["arrival"] > slots["room"]
        yield f"{buffer.name}.count", is_filled.sum(axis=-1, dtype=np.int32)
        yield f"{buffer.name}.cycle", np.maximum(slots["arrival"], slots["room"])
        yield f"{buffer.name}.payload", slots["payload"] * is_filled
        yield f"{buffer.name}.control", slots["control"] & is_filled


def restore_buffers(wafer: Wafer, reader: Reader) -> None:
    """The wafer is new, so both ends of each buffer are at one slot."""
    for side in _ROUTER_ENDS:
        _tie_queues(wafer, side, reader.read(f"{side}.color", wafer.tiles[side].shape))
    for buffer in _buffers(wafer):
        ring = buffer.ring(wafer)
        pes, depth = ring.shape
        count = reader.read(f"{buffer.name}.count", (pes,))
        cycles = reader.read(f"{buffer.name}.cycle", ring.shape)
        require((count >= 0) & (count <= depth) & is_cycle(cycles).all(axis=-1), buffer.name)
        is_filled = np.arange(depth) < count[:, np.newaxis]
        wafer.slots["arrival"][ring] = np.maximum(cycles, 1) * is_filled
        wafer.slots["room"][ring] = cycles * ~is_filled
        for field in ("payload", "control"):
            wafer.slots[field][ring] = reader.read(
                f"{buffer.name}.{field}", ring.shape, wafer.slots[field].dtype
            )
        writers, where = buffer.writers
        writers[where] = ring[np.arange(pes), count % depth]


def _tie_queues(wafer: Wafer, side: str, colors: np.ndarray) -> None:
    queues, ramps = wafer.tiles[side], wafer.routes[_ROUTER_ENDS[side]][..., RAMP]
    ramps[...] = MISSING
    for queue in range(QUEUES):
        y, x = np.nonzero(queues["slot"][..., queue] != MISSING)
        color = colors[y, x, queue]
        require(np.isin(color, list(wafer.image.switches)), f"{side}.color")
        require(ramps[y, x, color] == MISSING, f"{side}.color")
        queues["color"][y, x, queue], ramps[y, x, color] = color, queues["slot"][y, x, queue]


def _buffers(wafer: Wafer) -> Iterator[_Buffer]:
    return (buffer for buffer in chain(_link_buffers(wafer), _queues(wafer)) if buffer.readers.size)


def _link_buffers(wafer: Wafer) -> Iterator[_Buffer]:
    """Only those that a route can reach, since the engine is free to have more."""
    image, routes = wafer.image, wafer.routes
    usual_depth, depths = wafer.links.usual_depth, [wafer.links.depths(port) for port in range(LINKS)]
    for color, port in product(sorted(image.switches), range(LINKS)):
        sends = has_neighbour(image, port) & may_send(image, color, port)
        taken_as = color_beyond(image.swaps, color, port, sends.shape)
        # The rows of an array are equally long, so each depth has its own, from the usual one upwards.
        for number, depth in enumerate(np.union1d(depths[port][sends], usual_depth)):
            kind = ("buffers", "crossings")[number] if number < 2 else f"crossings{number}"
            y, x = np.nonzero(sends & (depths[port] == depth))
            readers = routes["reader"][y + STEP_Y[port], x + STEP_X[port], taken_as[y, x], port ^ 1]
            writers = routes["writer"][..., color, port], (y, x)
            yield _Buffer(f"{kind}.{color}.{PORT_NAMES[port]}", readers, writers)


def _queues(wafer: Wafer) -> Iterator[_Buffer]:
    for side, router_end in _ROUTER_ENDS.items():
        ramps = wafer.routes[router_end][..., RAMP]
        for queue in range(QUEUES):
            ends = wafer.tiles[side][..., queue]
            here = ends["slot"] != MISSING
            ramp = *np.nonzero(here), ends["color"][here]
            if side == "inputs":
                yield _Buffer(f"{side}.{queue}", ends["slot"][here], (ramps, ramp))
            else:
                yield _Buffer(f"{side}.{queue}", ramps[ramp], (ends["slot"], (here,)))
