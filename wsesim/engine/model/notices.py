"""What a tile notes for the host: its printed values, and signs that a program is wrong."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.model.arithmetic import NAN_16, NAN_32, element_bytes, is_float
from wsesim.engine.model.parts import load_element, state_of
from wsesim.engine.model.state import Chip, Notice, Thread, Tile
from wsesim.engine.model.walks import index_in, is_walk
from wsesim.image.functions import Function
from wsesim.image.isa import NONE, Type


@inline
def print_value(chip: Chip, tile: Tile, pc: int, value: int, cycle: int) -> None:
    count = chip.printed_counts[tile.index]
    chip.printed_counts[tile.index] = count + 1
    if count < chip.most_printed:
        entry = chip.printed[tile.index * chip.most_printed + count]
        entry.cycle, entry.pc, entry.value = cycle, pc, value


@inline
def _is_sooner(notice: Notice, pc: int, cycle: int) -> bool:
    """Engines may meet a tile's events out of order, and must all keep the same one."""
    return notice.pc == 0 or cycle < notice.cycle or (cycle == notice.cycle and pc < notice.pc)


@compiled
def notice_nan(tile: Tile, pc: int, state: int, cycle: int) -> None:
    if _is_sooner(tile.nan, pc, cycle):
        tile.nan.cycle, tile.nan.pc, tile.nan.state = cycle, pc, state


@compiled
def notice_doubt(tile: Tile, pc: int, value: int, cycle: int) -> None:
    """The value that was checked takes the state's place."""
    if _is_sooner(tile.doubt, pc, cycle):
        tile.doubt.cycle, tile.doubt.pc, tile.doubt.state = cycle, pc, value


@inline
def is_nan(value: int, type: int) -> bool:
    """Every computed NaN has the same bits."""
    if type == Type.BF16:
        return value == NAN_32 >> 16
    return (type == Type.F32 and value == NAN_32) or (type == Type.F16 and value == NAN_16)


@inline
def check_results(chip: Chip, tile: Tile, thread: Thread, at: int, count: int, pc: int, cycle: int) -> None:
    """Look for a NaN among what a memory-to-memory operation has stored."""
    stride, walks, found = thread.destination.stride, is_walk(thread.destination.place), False
    if thread.function == Function.MOVE or not _is_sooner(tile.nan, pc, cycle):
        return
    if thread.type == Type.F32 and stride == 1 and not walks:  # apart, to be vectorised
        for number in range(count):
            found |= tile.words[at + number] == NAN_32
    elif is_float(thread.type):
        for number in range(count):
            index = index_in(tile.walks[at], number - count) if walks else at + number * stride
            found |= is_nan(load_element(tile, element_bytes(thread.type), index), thread.type)
    if found:
        notice_nan(tile, pc, state_of(chip, tile), cycle)


@inline
def notice_clashes(tile: Tile, pc: int, cycles: int) -> None:
    """A majority vote: an operation that causes over half of a tile's clashes is the one left standing."""
    tile.counters.bank_clash_cycles += cycles
    tile.clash_lead += cycles if pc == tile.clash_pc else -cycles
    if tile.clash_lead < 0:
        tile.clash_pc, tile.clash_lead = pc, -tile.clash_lead


@compiled
def notice_overwrite(chip: Chip, tile: Tile, sender: int, pc: int, cycle: int) -> None:
    notice = tile.overwrite
    if sender != NONE and _is_sooner(notice, pc, cycle):
        notice.cycle, notice.pc, notice.state = cycle, pc, state_of(chip, tile)
        tile.overwritten_pc = tile.threads[sender].pc
