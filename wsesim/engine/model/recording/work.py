"""Counting FLOPs and the bytes of SRAM that are read and written."""

from __future__ import annotations

from wsesim.engine.jit.decorators import inline
from wsesim.engine.model.recording.profiling import charge_work
from wsesim.engine.model.state import Chip, Tile


@inline
def count_work(chip: Chip, tile: Tile, pc: int, elements: int, thread: int) -> None:
    """`thread` has done the elements, or the core if that is NONE."""
    flops, sram_bytes = elements * chip.work[pc].flops, elements * chip.work[pc].sram_bytes
    tile.counters.flops += flops
    tile.counters.sram_bytes += sram_bytes
    if chip.recording.is_on:
        charge_work(chip, tile, pc, elements, thread, flops, sram_bytes)


@inline
def count_thread(chip: Chip, tile: Tile, index: int) -> None:
    """The elements that it has done since they were last counted."""
    thread = tile.threads[index]
    count_work(chip, tile, thread.pc, max(thread.uncounted - thread.remaining, 0), index)
    thread.uncounted = thread.remaining
