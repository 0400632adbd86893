"""First-in, first-out rings of slots: router buffers and queues alike."""

from __future__ import annotations

from wsesim.engine.jit import inline
from wsesim.engine.state import NEVER, Chip, Tile

MISSING = 0  # the slot that stands for a buffer that does not exist


@inline
def put(chip: Chip, index: int, payload: int, control: bool, readable: int) -> int:
    """Fill a slot, and return the one after it."""
    slot = chip.slots[index]
    slot.payload, slot.control = payload, control
    slot.readable, slot.writable = readable, NEVER
    return index + slot.next


@inline
def drop(chip: Chip, index: int, writable: int) -> int:
    """Empty a slot, and return the one after it."""
    slot = chip.slots[index]
    slot.readable, slot.writable = NEVER, writable
    return index + slot.next


@inline
def is_full(chip: Chip, reader: int) -> bool:
    """Whether the slot behind the oldest wavelet is taken too."""
    return chip.slots[reader + chip.slots[reader].previous].readable != NEVER


@inline
def receive(chip: Chip, tile: Tile, queue: int, now: int) -> int:
    """Take the next wavelet's payload from an input queue."""
    end = tile.inputs[queue]
    payload = chip.slots[end.slot].payload
    end.slot = drop(chip, end.slot, now + 1)
    tile.counters.received += 1
    return payload


@inline
def send(chip: Chip, tile: Tile, queue: int, payload: int, control: bool, now: int) -> None:
    end = tile.outputs[queue]
    end.slot = put(chip, end.slot, payload, control, now + chip.constants.to_router_cycles)
    tile.occupied |= 1 << end.color
    tile.counters.sent += 1
