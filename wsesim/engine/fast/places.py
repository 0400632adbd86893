"""Finding the parts of the engine's state."""

from __future__ import annotations

from wsesim.engine.fast.state import EPOCH, SMALLEST_RING, Color, Contest, End, Fabric, Patch, Stop, Threads
from wsesim.engine.jit.decorators import inline
from wsesim.engine.jit.planes import SIDE, Plane, from_east, from_north, from_south, from_west
from wsesim.engine.model.state import Chip, Tile
from wsesim.image.isa import EAST, NORTH, QUEUES, WEST


@inline
def index_at(chip: Chip, patch: Patch, lane: int) -> int:
    return patch.first_tile + (lane >> 4) * chip.width + (lane & SIDE - 1)


@inline
def tile_at(chip: Chip, patch: Patch, lane: int) -> Tile:
    return chip.tiles[index_at(chip, patch, lane)]


@inline
def locate(chip: Chip, fabric: Fabric, index: int) -> tuple[Patch, int]:
    """A tile's patch and lane."""
    y, x = divmod(index - fabric.first_tile, chip.width)
    return fabric.patches[(y >> 4) * fabric.columns + (x >> 4)], (y & SIDE - 1) * SIDE + (x & SIDE - 1)


@inline
def color_at(fabric: Fabric, patch: Patch, number: int) -> Color:
    return fabric.colors[patch.colors.rows[number]]


@inline
def threads_at(fabric: Fabric, patch: Patch, number: int) -> Threads:
    return fabric.threads[patch.threads.rows[number]]


@inline
def stop_at(chip: Chip, fabric: Fabric, index: int, color: int) -> Stop:
    return fabric.stops[color * chip.tiles.length + index]


@inline
def end_at(patch: Patch, lane: int, is_input: bool, queue: int) -> End:
    return patch.ends[2 * (lane * QUEUES + queue) + is_input]


@inline
def word_at(ring: int, position: int) -> int:
    """Its index among all rings."""
    return (ring & -SMALLEST_RING) + (position & (1 << (ring & SMALLEST_RING - 1)) - 1)


@inline
def words_to_wrap(ring: int, position: int) -> int:
    """Those that lie in one piece from this one on."""
    return (~position & (1 << (ring & SMALLEST_RING - 1)) - 1) + 1


@inline
def wake(contest: Contest, numbers: int) -> None:
    """They are stepped at least to the end of the next epoch."""
    contest.live |= numbers
    contest.kept |= numbers


@inline
def wake_thread(patch: Patch, index: int) -> None:
    patch.threads.present |= 1 << index
    wake(patch.threads, 1 << index)


@inline
def moves_across(color: Color, beyond: Color, port: int, cycle: int) -> Plane:
    """The lanes whose neighbour across a port moved a wavelet in a recent cycle."""
    own, other = color.rival.moved[cycle & EPOCH - 1], beyond.rival.moved[cycle & EPOCH - 1]
    if port == WEST:
        return from_west(own, other)
    if port == EAST:
        return from_east(own, other)
    return from_north(own, other) if port == NORTH else from_south(own, other)
