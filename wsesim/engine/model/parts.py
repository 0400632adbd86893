"""Finding the parts of a tile's state."""

from __future__ import annotations

from wsesim.engine.jit.decorators import inline
from wsesim.engine.model.state import FROM_CORE, Chip, Route, Slot, Thread, Tile
from wsesim.image.isa import NONE, RAMP, Place, VectorOperation
from wsesim.image.routing import Filter


@inline
def load_element(tile: Tile, size: int, index: int) -> int:
    """From SRAM, which is taken as an array of elements of so many bytes."""
    return tile.words[index] if size == 4 else tile.halves[index]


@inline
def store_element(tile: Tile, size: int, index: int, value: int) -> None:
    if size == 4:
        tile.words[index] = value
    else:
        tile.halves[index] = value


@inline
def state_of(chip: Chip, tile: Tile) -> int:
    """The number of the kernel's current state, or NONE."""
    address = chip.task_tables[tile.kernel].state_address
    if address == NONE:
        return NONE
    word = tile.words[address >> 2]  # `halves` lies in a line of the cache that is seldom used
    number = word >> (8 * (address & 2)) & 0xFFFF
    return number if number < 1 << 15 else NONE


@inline
def is_color(chip: Chip, tile: Tile, number: int) -> bool:
    """Whether the layout uses such a color."""
    return 0 <= number < tile.routes.length and chip.colors >> number & 1 == 1


@inline
def color_place(tile: Tile, color: int) -> int:
    """In an array by tile and color."""
    return tile.index * tile.routes.length + color


@inline
def filter_of(chip: Chip, tile: Tile, color: int) -> Filter:
    return chip.filters[color_place(tile, color)]


@inline
def next_slot(chip: Chip, route: Route) -> Slot:
    """The one from which the route takes its next wavelet."""
    return chip.slots[route.reader[route.source]]


@inline
def with_ramp(route: Route, outputs: int) -> int:
    """All that a move to these outputs takes of the router."""
    return outputs | (route.source == RAMP) << FROM_CORE


@inline
def operation_of(chip: Chip, thread: Thread) -> VectorOperation:
    return chip.vector_operations[chip.code[thread.pc].target]


@inline
def has_option(chip: Chip, thread: Thread, options: int) -> bool:
    """Any of these."""
    return operation_of(chip, thread).options & options != 0


@inline
def second_input(thread: Thread) -> int:
    return thread.b.at if thread.a.place == Place.QUEUE and thread.b.place == Place.QUEUE else NONE
