"""The host's streams. Each takes the router's place at one queue of one PE, and moves a word a cycle."""

from __future__ import annotations

from wsesim.engine.jit.decorators import inline
from wsesim.engine.jit.primitives import bits
from wsesim.engine.model.buffers import MISSING, drop, put, readable, writable
from wsesim.engine.model.faults import fault
from wsesim.engine.model.state import NEVER, Chip, HostStream, Problem, Tile
from wsesim.image.isa import NONE, RAMP


@inline
def stream_of(chip: Chip, tile: Tile, number: int) -> HostStream:
    return chip.streams[number * chip.tiles.length + tile.index]


@inline
def stream_due(chip: Chip, tile: Tile, stream: HostStream) -> int:
    route = tile.routes[stream.color]
    if not stream.is_inbound:
        return max(stream.ready, readable(chip.slots[route.reader[RAMP]]))
    end = route.writer[RAMP]
    return NEVER if end == MISSING else max(stream.ready, writable(chip.slots[end]))


@inline
def run_streams(chip: Chip, tile: Tile, now: int) -> None:
    for number in bits(tile.streaming):
        stream = stream_of(chip, tile, number)
        if stream_due(chip, tile, stream) > now:
            continue
        route = tile.routes[stream.color]
        if stream.is_inbound:
            arrival = now + chip.constants.to_core_cycles
            route.writer[RAMP] = put(chip, route.writer[RAMP], stream.words[stream.done], False, arrival)
        else:
            if chip.slots[route.reader[RAMP]].control:
                fault(chip, tile, Problem.CONTROL_TO_HOST, stream.color, NONE, now)
            stream.words[stream.done] = chip.slots[route.reader[RAMP]].payload
            route.reader[RAMP] = drop(chip, route.reader[RAMP], now + 1)
        stream.done += 1
        stream.ready, tile.finish = now + 1, max(tile.finish, now + 1)
        if stream.done == stream.words.length:
            tile.streaming &= ~(1 << number)
