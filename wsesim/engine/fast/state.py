"""The working state of the `fast` engine. None of it changes a result."""

from __future__ import annotations

from typing import Annotated

from wsesim.lowered.records import I8, I16, I32, I64, Flag, Record, Span

MAX_STAGES = 192
MAX_PATTERN = 2048


class Stage(Record):
    """Something that passes wavelets on: a thread, or else one color at one router."""

    tile: I32
    thread: I8  # or NONE
    color: I8
    known_output: I8  # the port behind which a stage is already listed, or NONE
    is_simple: Flag  # it moves 32-bit words unchanged, to one place
    is_done: Flag  # its thread has ended, and another may have taken its place
    feeder: I16  # the stage before it, or NONE if that is not listed
    moves: I32
    horizon: I64  # it has its resources to itself before this cycle; NONE until worked out


class Lock(Record):
    held: I64


class Row(Record):
    """A row of blocks."""

    blocks: I64  # done so far, over all windows
    is_claimed: Flag  # a thread is at the next one


class Schedule(Record):
    """The windows that the host threads share just now."""

    lock: Lock
    start: I64  # the first cycle of the first
    windows: I64
    columns: I64  # of blocks
    rows: Span[Row]


class Worker(Record):
    """What one host thread works with."""

    lookahead: I32  # cycles in a slice
    slices: I32  # in a window
    side: I32  # of a block, in tiles
    margin: I32  # tiles around its block in which the thread may move stages
    stop: I64  # nothing runs ahead into this cycle

    block: I64  # a number that tells this block and window from recent ones
    west: I32  # the tiles in which it may move stages just now, these included
    east: I32
    north: I32
    south: I32

    now: I64  # the step at hand, and its tile
    visited: I32
    x: I32
    y: I32
    stopped_threads: I64  # that tile's stages which have met their horizons
    stopped_colors: I64

    count: I32  # the flow at hand
    sink: I32  # the stage that stores it in memory, or NONE
    stages: Annotated[list[Stage], MAX_STAGES]

    pattern_moves: I64  # the sink's moves and its cycle when `pattern` was taken
    pattern_cycle: I64
    pattern: Annotated[list[I64], MAX_PATTERN]
    under_way: Annotated[list[I32], MAX_PATTERN]  # the full slots of a chain, oldest first
