"""Asking for a tile's state before it is visited. On a large mesh it has left the cache since."""

from __future__ import annotations

from wsesim.engine.fast.copies import fetch_words
from wsesim.engine.fast.lookup import end_at, index_at, thread_at, threads_at, tile_at, word_at
from wsesim.engine.fast.state import (
    HABITS,
    REGISTER_LINES,
    SRAM_LINES,
    TIMED,
    Fabric,
    Habit,
    Hint,
    Mover,
    Patch,
)
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import address_of, bits, prefetch
from wsesim.engine.model.state import Chip, Counters, Tile
from wsesim.image.isa import QUEUES
from wsesim.image.records import LINE_BYTES

_USUAL_BYTES = Tile.offset_of("counters") + Counters.offset_of("merged_activations")
_USUAL_LINES = tuple(range(0, _USUAL_BYTES, LINE_BYTES))
_FIXED_REGISTERS = 0b11  # lines that hold those which the model reads for itself


@inline
def habit_of(patch: Patch, hint: Hint) -> Habit:
    return patch.habits[(hint.key * (TIMED + 2) + hint.cause) & (HABITS - 1)]


@compiled
def fetch_tile(chip: Chip, fabric: Fabric, patch: Patch, lane: int) -> None:
    """Its code probably touches what that of the last tile did which was visited at the same point."""
    hint, tile = patch.hints[lane], address_of(tile_at(chip, patch, lane).pc)
    habit = habit_of(patch, hint)
    prefetch(address_of(patch.cores[lane]))
    if chip.recording.is_on:
        prefetch(address_of(chip.recording.observed[index_at(chip, patch, lane)]))
    for offset in _USUAL_LINES:
        prefetch(tile + offset)
    for queue in (0, QUEUES - 1):
        prefetch(address_of(end_at(patch, lane, False, queue).ring))
    for number in bits(hint.running | habit.threads):
        fetch_thread(chip, fabric, patch, lane, number)
        prefetch(threads_at(fabric, patch, number).movers.start + lane * Mover.dtype.itemsize)
    touched = habit.touched | habit.before | _FIXED_REGISTERS
    sram = address_of(fabric.words[0]) + hint.sram * LINE_BYTES
    for line in bits(touched & ((1 << REGISTER_LINES) - 1)):
        prefetch(tile + Tile.dtype.itemsize + line * LINE_BYTES)
    for line in bits((touched >> REGISTER_LINES) & ((1 << SRAM_LINES) - 1)):
        prefetch(sram + habit.lines[line] * LINE_BYTES)


@inline
def fetch_thread(chip: Chip, fabric: Fabric, patch: Patch, lane: int, index: int) -> None:
    thread = address_of(thread_at(chip, fabric, patch, lane, index).ready)  # its first field
    prefetch(thread)
    prefetch(thread + LINE_BYTES)


@inline
def fetch_payloads(fabric: Fabric, patch: Patch, lane: int) -> None:
    """Once the tile itself is here, its ends and movers tell where the words are."""
    hint = patch.hints[lane]
    for queue in bits(hint.listening):
        end = end_at(patch, lane, True, queue)
        prefetch(address_of(fabric.rings[word_at(end.ring, end.position)]))
    if hint.cause != TIMED:
        fetch_words(fabric, threads_at(fabric, patch, hint.cause).movers[lane])
