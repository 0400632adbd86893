"""For a profile: how long wavelets take from an output queue to an input queue."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import bit_length, bits
from wsesim.engine.model.parts import color_place
from wsesim.engine.model.state import EXACT_BITS, Chip, Latencies, Queue, Tile
from wsesim.image.isa import RAMP

STAMP_MASK = (1 << 32) - 1


@inline
def is_timed(chip: Chip, tile: Tile, color: int) -> bool:
    return not chip.recording.untimed[color_place(tile, color)]


@inline
def note_sending(chip: Chip, tile: Tile, end: Queue, now: int) -> None:
    age = chip.recording.ages[end.slot]
    age.sent, age.least = now, chip.constants.to_router_cycles if is_timed(chip, tile, end.color) else 0


@compiled
def note_passing(chip: Chip, tile: Tile, color: int, outputs: int, now: int) -> None:
    """The router is about to move the color's next wavelet."""
    recording, route = chip.recording, tile.routes[color]
    age = recording.ages[route.reader[route.source]]
    for port in bits(outputs):
        if port != RAMP:
            onward = recording.ages[route.writer[port]]
            onward.sent, onward.least = age.sent, age.least + tile.links[port].delay if age.least else 0
        elif age.least:
            latencies = recording.latencies[recording.observed[tile.index].band * tile.routes.length + color]
            count_delivery(chip, latencies, now - age.sent, age.least)


@inline
def count_delivery(chip: Chip, latencies: Latencies, under_way: int, least: int) -> None:
    """A wavelet leaves its last router after so many cycles, of which a free way would take `least`."""
    cycles = (under_way & STAMP_MASK) + chip.constants.to_core_cycles
    latencies.cycles += cycles
    latencies.held += (under_way & STAMP_MASK) - least
    latencies.longest = max(latencies.longest, cycles)
    shift = max(bit_length(cycles) - EXACT_BITS, 0)
    latencies.counts[(shift << (EXACT_BITS - 1)) + (cycles >> shift)] += 1
