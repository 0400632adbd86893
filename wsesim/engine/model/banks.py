"""How long a memory-to-memory vector operation takes, from its SIMD width and the SRAM's banks.

The operation goes in groups of one SIMD width. A bank serves one read and one write a cycle, so a
group takes as many cycles as its busiest bank has reads, or writes. Behind each bank lie two
single-ported arrays of cells, for alternate rows. A write only meets reads there at a stride that
keeps both on one array.
"""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.primitives import lowest_bit
from wsesim.engine.model.arithmetic import element_bytes, is_float
from wsesim.engine.model.elements import has_walk
from wsesim.engine.model.state import Chip, Cursor, Thread, Tile
from wsesim.engine.model.walks import index_of, row_left
from wsesim.image.functions import Function
from wsesim.image.isa import Place

_NARROW_BYTES = 8  # SIMD groups up to this size are never slowed down
_WRITE_WEIGHT = 2  # a byte written slows a CS-2 down as much as two bytes read
_COUNT_BITS = 8  # accesses are tallied in one integer, a byte for each bank
_COUNT_MASK = (1 << _COUNT_BITS) - 1
_MOST_BANKS, _ONES = 8, 0x0101_0101_0101_0101


@compiled
def vector_cycles(chip: Chip, tile: Tile, thread: Thread) -> tuple[int, int]:
    """The operation's cycles on the datapath, and how many of them bank clashes cause."""
    constants, length, size = chip.constants, thread.remaining, element_bytes(thread.type)
    if thread.destination.stride == 0 and thread.function != Function.MOVE:
        # A reduction: each element waits for the one before.
        return length + max(length - 1, 0) * (constants.float_cycles - 1) * is_float(thread.type), 0
    width = constants.widths_32[thread.function] if size == 4 else constants.widths_16[thread.function]
    row_bytes = constants.banks * constants.bank_bytes
    if size == 2 and width > 2 and 2 * width == row_bytes and _differ_in_parity(thread):
        # Memory is read in pairs of words, so a whole row of banks from an odd word would take one pair more.
        return _walk_cycles(chip, tile, thread, width - 1)
    if has_walk(thread):
        return _walk_cycles(chip, tile, thread, width)
    groups, rest = length >> lowest_bit(width), length & (width - 1)
    # Every operand is back on the same banks after this many groups.
    period = 1 if _in_step(thread) else max(1, row_bytes >> lowest_bit(size * width))
    cycles = 0
    for group in range(min(period, groups)):
        repeats = (groups - group + period - 1) >> lowest_bit(period)
        cycles += _group_cycles(chip, tile, thread, group * width, width) * repeats
    if rest:
        cycles += _group_cycles(chip, tile, thread, length - rest, rest)
        groups += 1
    cycles = max(cycles, length * _operands_on_one_array(chip, thread, size))
    return cycles, cycles - groups


@inline
def clash_cycles(chip: Chip, thread: Thread) -> int:
    """Of an operation without walks, on any tile."""
    _, clashes = vector_cycles(chip, chip.tiles[0], thread)
    return clashes


@compiled
def _walk_cycles(chip: Chip, tile: Tile, thread: Thread, width: int) -> tuple[int, int]:
    """A group ends where any operand's row does."""
    cycles, groups, first = 0, 0, 0
    while first < thread.remaining:
        count = min(width, thread.remaining - first)
        for cursor in (thread.destination, thread.a, thread.b):
            count = row_left(tile, cursor, first, count)
        cycles += _group_cycles(chip, tile, thread, first, count)
        groups, first = groups + 1, first + count
    return cycles, cycles - groups


@inline
def _group_cycles(chip: Chip, tile: Tile, thread: Thread, first: int, width: int) -> int:
    size = element_bytes(thread.type)
    reads = _accesses_by_bank(chip, tile, thread.a, size, first, width)
    reads += _accesses_by_bank(chip, tile, thread.b, size, first, width)
    writes = _accesses_by_bank(chip, tile, thread.destination, size, first, width)
    return max(_busiest_bank(reads), _busiest_bank(writes))


@inline
def _differ_in_parity(thread: Thread) -> bool:
    """Whether one dense operand starts at an odd element and another at an even one."""
    parities = 0
    for cursor in (thread.destination, thread.a, thread.b):
        if cursor.place == Place.MEMORY and cursor.stride == 1:
            parities |= 1 << (cursor.at & 1)
    return parities == 3


@inline
def throttled_cycles(chip: Chip, tile: Tile, thread: Thread, cycles: int, clashes: int, start: int) -> int:
    """What the hardware adds to an operation that works memory hard."""
    return _burst_cycles(chip, tile, thread, cycles - clashes, start) + _traffic_cycles(chip, thread, cycles)


@inline
def _traffic_cycles(chip: Chip, thread: Thread, cycles: int) -> int:
    accesses = _WRITE_WEIGHT * _streams(thread.destination) + _streams(thread.a) + _streams(thread.b)
    traffic = accesses * thread.remaining * element_bytes(thread.type)
    excess = max(traffic - cycles * chip.constants.free_traffic_bytes, 0)
    return excess * chip.constants.traffic_rest_thousandths // 1000


@inline
def _streams(cursor: Cursor) -> int:
    return 1 if cursor.place >= Place.MEMORY and cursor.stride != 0 else 0


@inline
def _burst_cycles(chip: Chip, tile: Tile, thread: Thread, groups: int, start: int) -> int:
    """After a burst of wide groups the datapath slows down. A gap beyond one issue starts a new burst."""
    is_wide = thread.remaining * element_bytes(thread.type) > groups * _NARROW_BYTES
    before = tile.wide_groups if start <= tile.wide_until + 1 else 0
    tile.wide_groups = before + groups if is_wide else 0
    rested = start - tile.wide_until if before else 0  # the cycle of the issue serves as rest
    owed = _rest_cycles(chip, tile.wide_groups) - _rest_cycles(chip, before)
    return max(owed - rested, 0) if is_wide else 0


@inline
def _rest_cycles(chip: Chip, groups: int) -> int:
    return max(groups - chip.constants.wide_burst_groups, 0) * chip.constants.wide_rest_eighths // 8


@inline
def _operands_on_one_array(chip: Chip, thread: Thread, size: int) -> int:
    """The operands that never leave the destination's array of cells, which has only one port."""
    offset_mask = 2 * chip.constants.banks * chip.constants.bank_bytes - 1  # in one round of all arrays
    destination, count = thread.destination, 0
    if destination.stride and (destination.stride * size) & offset_mask == 0:
        for cursor in (destination, thread.a, thread.b):
            stays = cursor.stride != 0 and (cursor.stride * size) & offset_mask == 0
            starts_there = ((cursor.at - destination.at) * size) & offset_mask == 0
            if cursor.place == Place.MEMORY and stays and starts_there:
                count += 1
    return count


@inline
def _in_step(thread: Thread) -> bool:
    """Whether the sources keep their distance, so that the first group stands for all."""
    a, b = thread.a, thread.b
    return a.place != Place.MEMORY or b.place != Place.MEMORY or a.stride == b.stride


@inline
def _accesses_by_bank(chip: Chip, tile: Tile, cursor: Cursor, size: int, first: int, width: int) -> int:
    if cursor.place < Place.MEMORY:
        return 0
    shift, banks = lowest_bit(chip.constants.bank_bytes), chip.constants.banks
    tally, seen, at = 0, -1, index_of(tile, cursor, first)
    if cursor.stride == 1:
        if size == 2 and width & 3 == 0:
            at += at & 1  # an odd first word came with the last pair of the group before
        return _tally_of_rows(at * size >> shift, (at + width) * size - 1 >> shift, banks)
    for element in range(width):
        address = (at + element * cursor.stride) * size
        for row in range(address >> shift, ((address + size - 1) >> shift) + 1):
            if row != seen:
                bank = row & (banks - 1)
                tally += 1 << (_COUNT_BITS * bank)
            seen = row
        if cursor.stride == 0:
            break
    return tally


@inline
def _tally_of_rows(first: int, last: int, banks: int) -> int:
    """What the loop above gives for rows that follow one another."""
    rows, start = last - first + 1, first & (banks - 1)
    rounds, rest = rows >> lowest_bit(banks), rows & (banks - 1)
    ones = _ONES >> (_COUNT_BITS * (_MOST_BANKS - banks))  # one access to each bank
    partial = ones & ((1 << (_COUNT_BITS * rest)) - 1)
    wrapped = partial >> (_COUNT_BITS * (banks - start)) if start else 0
    rotated = (partial << (_COUNT_BITS * start) | wrapped) & ones
    return rounds * ones + rotated


@inline
def _busiest_bank(tally: int) -> int:
    most = 0
    for bank in range(_MOST_BANKS):
        most = max(most, tally >> _COUNT_BITS * bank & _COUNT_MASK)
    return most
