"""Finding the parts of the engine's state."""

from __future__ import annotations

from wsesim.engine.fast.state import EPOCH, SMALLEST_RING, Color, Contest, End, Fabric, Patch, Stop, Threads
from wsesim.engine.jit.decorators import inline
from wsesim.engine.jit.planes import (
    LANES,
    SIDE,
    SIDE_BITS,
    Plane,
    from_east,
    from_north,
    from_south,
    from_west,
)
from wsesim.engine.model.state import Chip, Thread, Tile
from wsesim.image.isa import EAST, NORTH, QUEUES, WEST


@inline
def index_at(chip: Chip, patch: Patch, lane: int) -> int:
    row, column = lane >> SIDE_BITS, lane & (SIDE - 1)
    return patch.first_tile + row * chip.width + column


@inline
def tile_at(chip: Chip, patch: Patch, lane: int) -> Tile:
    return chip.tiles[index_at(chip, patch, lane)]


@inline
def locate(chip: Chip, fabric: Fabric, index: int) -> tuple[Patch, int]:
    """A tile's patch and lane."""
    y, x = divmod(index - fabric.first_tile, chip.width)
    patch = fabric.patches[(y >> SIDE_BITS) * fabric.columns + (x >> SIDE_BITS)]
    return patch, (y & (SIDE - 1)) * SIDE + (x & (SIDE - 1))


@inline
def split_lane(entry: int) -> tuple[int, int]:
    """The two parts of `number * LANES + lane`."""
    return entry >> (2 * SIDE_BITS), entry & (LANES - 1)


@inline
def plain_number(color: int) -> int:
    """In a patch a color has two numbers: one for its plain lanes, and one for its watched ones."""
    return 2 * color


@inline
def watched_number(color: int) -> int:
    return 2 * color + 1


@inline
def color_of(number: int) -> int:
    return number >> 1


@inline
def is_watched(number: int) -> bool:
    return number & 1 == 1


@inline
def twin_of(number: int) -> int:
    """The number of the color with which this one is swapped."""
    return number ^ 2


@inline
def color_at(fabric: Fabric, patch: Patch, number: int) -> Color:
    return fabric.colors[patch.colors.rows[number]]


@inline
def plain_at(fabric: Fabric, patch: Patch, color: int) -> Color:
    return color_at(fabric, patch, plain_number(color))


@inline
def thread_at(chip: Chip, fabric: Fabric, patch: Patch, lane: int, number: int) -> Thread:
    """Without a look at its tile."""
    return fabric.thread_records[number * chip.tiles.length + index_at(chip, patch, lane)]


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
def _ring_mask(ring: int) -> int:
    return (1 << (ring & (SMALLEST_RING - 1))) - 1


@inline
def word_at(ring: int, position: int) -> int:
    """Its index among all rings."""
    return (ring & -SMALLEST_RING) + (position & _ring_mask(ring))


@inline
def words_to_wrap(ring: int, position: int) -> int:
    """Those that lie in one piece from this one on."""
    return (~position & _ring_mask(ring)) + 1


@inline
def in_epoch(cycle: int) -> int:
    """The place of a recent cycle in a rival's `moved`."""
    return cycle & (EPOCH - 1)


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
    own, other = color.rival.moved[in_epoch(cycle)], beyond.rival.moved[in_epoch(cycle)]
    if port == WEST:
        return from_west(own, other)
    if port == EAST:
        return from_east(own, other)
    return from_north(own, other) if port == NORTH else from_south(own, other)
