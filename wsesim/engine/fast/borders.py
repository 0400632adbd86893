"""The links between this process's strip of the mesh and those to the north and south.

Beyond a border lies one row of *ghosts*, which never move of their own accord. A ghost only repeats what the
real tile has done to the rings between the two, so all routes that cross are watched. After each slice the
two sides swap their crossings, none of which is felt before the next slice.
"""

from __future__ import annotations

from wsesim.engine.fast.lookup import index_at, locate
from wsesim.engine.fast.mpi_calls import begin_swap, is_swapped
from wsesim.engine.fast.state import Border, Crossing, Fabric, Patch
from wsesim.engine.fast.watched import look_at
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import Plane, lanes
from wsesim.engine.model.buffers import drop, put
from wsesim.engine.model.state import Chip


@compiled
def note_crossings(chip: Chip, fabric: Fabric, patch: Patch, color: int, moving: Plane) -> None:
    """Before these lanes move. Until the slice ends, a crossing has the number of its slot for a payload."""
    for lane in lanes(moving):
        index = index_at(chip, patch, lane)
        route = chip.tiles[index].routes[color]
        for number in range(fabric.borders.length):
            border = fabric.borders[number]
            x = index - border.first_tile
            if 0 <= x < chip.width and route.source == border.port:
                _add(border, x, color, True, route.reader[border.port])
            if 0 <= x < chip.width and route.outputs >> border.port & 1:
                _add(border, x, color, False, route.writer[border.port])


@inline
def _add(border: Border, x: int, color: int, is_credit: bool, slot: int) -> None:
    border.count += 1
    crossing = border.outbox[border.count]
    crossing.x, crossing.color, crossing.is_credit, crossing.payload = x, color, is_credit, slot


@compiled
def tell(chip: Chip, fabric: Fabric, band: int) -> None:
    """A band has done a slice."""
    for number in range(fabric.borders.length):
        border = fabric.borders[number]
        if border.band == band:
            for place in range(1, border.count + 1):
                _fill_in(chip, border.outbox[place])
            border.outbox[0].payload = border.count
            begin_swap(fabric.post, border)
            border.count, border.is_swapping = 0, True


@inline
def _fill_in(chip: Chip, crossing: Crossing) -> None:
    slot = chip.slots[crossing.payload]
    if chip.recording.is_on:
        age = chip.recording.ages[crossing.payload]
        crossing.age.sent, crossing.age.least = age.sent, age.least
    crossing.cycle = slot.room if crossing.is_credit else slot.arrival
    crossing.payload, crossing.control = slot.payload, slot.control


@compiled
def hear(chip: Chip, fabric: Fabric, band: int, now: int) -> bool:
    """Returns whether a band knows all that its ghosts have done before a cycle."""
    for number in range(fabric.borders.length):
        border = fabric.borders[number]
        if border.band == band and border.is_swapping:
            if not is_swapped(fabric.post, border):
                return False
            for place in range(1, border.inbox[0].payload + 1):
                _repeat(chip, fabric, border, border.inbox[place], now)
            border.is_swapping = False
    return True


@inline
def _repeat(chip: Chip, fabric: Fabric, border: Border, crossing: Crossing, now: int) -> None:
    index, back = border.first_tile + crossing.x, border.port ^ 1
    ghost = chip.tiles[index + chip.neighbour[border.port]].routes[crossing.color]
    if crossing.is_credit:
        ghost.reader[back] = drop(chip, ghost.reader[back], crossing.cycle)
    else:
        if chip.recording.is_on:
            age = chip.recording.ages[ghost.writer[back]]
            age.sent, age.least = crossing.age.sent, crossing.age.least
        ghost.writer[back] = put(chip, ghost.writer[back], crossing.payload, crossing.control, crossing.cycle)
    patch, lane = locate(chip, fabric, index)
    look_at(fabric, patch, lane, crossing.color, now, False)
    if fabric.swapped_colors >> crossing.color & 1:
        look_at(fabric, patch, lane, crossing.color ^ 1, now, False)
    if patch.colors.live:
        fabric.dues[patch.index] = fabric.bands[border.band].due = now


@inline
def hear_all(chip: Chip, fabric: Fabric) -> bool:
    """At the end of a window."""
    return hear(chip, fabric, 0, fabric.end) and hear(chip, fabric, fabric.bands.length - 1, fabric.end)
