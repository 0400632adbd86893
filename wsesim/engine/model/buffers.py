"""First-in, first-out rings of slots: router buffers and queues alike."""

from __future__ import annotations

from wsesim.engine.jit.decorators import inline
from wsesim.engine.model.recording.latency import note_sending
from wsesim.engine.model.state import NEVER, Chip, Slot, Tile

MISSING = 0  # the slot that stands for a buffer that does not exist


@inline
def readable(slot: Slot) -> int:
    """The cycle from which a slot's wavelet can be taken; NEVER while it is empty."""
    arrival = slot.arrival
    return arrival if arrival > slot.room else NEVER


@inline
def writable(slot: Slot) -> int:
    """The cycle from which a slot can be filled; NEVER while it is full."""
    room = slot.room
    return room if room >= slot.arrival else NEVER


@inline
def after(chip: Chip, index: int) -> int:
    return index + chip.following[index]


@inline
def put(chip: Chip, index: int, payload: int, control: bool, arrival: int) -> int:
    """Fill a slot, and return the one after it."""
    slot = chip.slots[index]
    slot.payload, slot.control, slot.arrival = payload, control, arrival
    return after(chip, index)


@inline
def drop(chip: Chip, index: int, room: int) -> int:
    """Empty a slot, and return the one after it."""
    chip.slots[index].room = room
    return after(chip, index)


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
    if chip.recording.is_on:
        note_sending(chip, tile, end, now)
    end.slot = put(chip, end.slot, payload, control, now + chip.constants.to_router_cycles)
    tile.counters.sent += 1
