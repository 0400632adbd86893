"""The working state of the `fast` engine. All of it follows from the model's."""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from wsesim.engine.jit.planes import LANES, Plane
from wsesim.engine.jit.primitives import Shared
from wsesim.engine.model.state import FROM_CORE
from wsesim.image.isa import LINKS, MICROTHREADS, PORTS
from wsesim.image.records import I8, I32, I64, U8, U16, U32, Flag, Record, Rows, Span

EPOCH = 8  # cycles. Planes remember the moves of so many, and go to sleep only at a multiple of it
MOST_LOOKAHEAD, MOST_CREDIT = 3, 4  # cycles; a patch must find its neighbour's moves still remembered
WHEEL = 64  # cycles of a patch's agenda

RESOURCES = FROM_CORE + 1  # that rivals compete for: a router's, or the two halves of the datapath
STAMP_BITS, PRIORITY_BITS, LEFT_BITS, BURST_BITS = 51, 3, 4, 10
LOW_BITS, HIGH_BITS = 3, 15  # of a counter

# A plain color's counters: the room behind each port, then these.
WAITING, INBOX, OUTBOX = range(
    PORTS, PORTS + 3
)  # wavelets at the router, wavelets for the core, room for the core
COUNTERS = OUTBOX + 1

# In a patch, color c has the number 2c for its plain lanes and 2c + 1 for its watched ones.
NUMBERS = 64
WATCHED = -0x5555_5555_5555_5556  # the odd ones


class Rival(Record):
    """A color or a thread, in all lanes of a patch."""

    moved: Annotated[list[Plane], EPOCH]  # by cycle
    wants: Annotated[list[Plane], RESOURCES]
    undecided: Plane  # this and the next serve one arbitration
    outranked: Plane
    priority: Annotated[list[Plane], PRIORITY_BITS]
    stamp: Annotated[list[Plane], STAMP_BITS]  # the last move before this epoch, plus EPOCH; or 0


class Clash(Record):
    """The lanes in which two rivals want the same."""

    first_wins: Plane
    second_wins: Plane
    first: I64
    second: I64


class Contest(Record):
    """A patch's colors, or its threads. Sets of them are masks of their numbers."""

    live: I64  # those that are stepped
    kept: I64  # those that stay so for the next epoch
    present: I64
    rivals: Rows[Rival]
    rows: Annotated[list[I32], NUMBERS]  # where each lies among the fabric's


class Counter(Record):
    """The count less one, so that its sign says whether it is zero."""

    low: Annotated[list[Plane], LOW_BITS]
    is_zero: Plane


class HighBits(Record):
    bits: Annotated[list[Plane], HIGH_BITS]


class Color(Record, in_lines=True):
    """The plain or the watched lanes of one color in a patch."""

    incoming: Span[Plane]  # by cycle, in a ring: wavelets that arrive, or watched lanes to look at
    beyond: Annotated[list[I32], LINKS]  # the rows of the same in the neighbouring patches
    twins: Annotated[list[I32], LINKS + 1]  # those of a swapped color's twin, there and here
    inputs: U8  # the links that some lane listens to
    needs: U8  # the resources that some lane wants
    unwarned: U8  # the sides whose patches have not been called in this epoch
    is_delayed: Flag  # by a slow link
    is_swapped: Flag
    taken: Plane  # by the cores, in the last cycle
    put: Plane
    sources: Annotated[list[Plane], LINKS]
    counters: Annotated[list[Counter], COUNTERS]
    awaited: Plane  # a data task can start once a wavelet is here
    unsettled: Plane  # the sources of nets that held wavelets when they were last stored
    members: Plane  # this and the next two are for watched lanes
    due: Plane  # the wavelet can go, if its links are free
    blocked: Plane  # the wavelet lacks room
    rival: Rival
    high: Annotated[list[HighBits], COUNTERS]
    known: Annotated[list[U16], LANES]  # a watched lane's inputs and wants, as the planes have them


class Stop(Record):
    """A router of a plain net. All the net's words lie in one ring, and these are positions in it."""

    ring: U32  # its first word
    size: U32  # a power of two; 0 if the route is not plain
    sent: I64  # by this core, with all that its running thread will send
    taken: I64  # likewise
    passed: I64  # by this router, when it was last stored


class Shape(IntEnum):
    """Of a thread on plain queues. Moves of 32 bits need no look at their tile."""

    GENERAL = 0
    SEND = 1
    RECEIVE = 2
    FORWARD = 3


class Mover(Record):
    """The words that a thread on plain queues has yet to move. It lags by less than an epoch."""

    source: I64  # a ring's first word, or the word of SRAM that follows the last
    target: I64
    source_end: U32  # the position in that ring which follows the last
    target_end: U32
    remaining: I32  # wavelets
    source_bits: U8  # of the ring's size
    target_bits: U8
    stride: I8
    shape: U8


class Threads(Record, in_lines=True):
    """The threads of one number in a patch."""

    movers: Span[Mover]
    inputs: I64  # the plain colors that some lane reads, by their numbers
    outputs: I64
    allowed: Plane  # it moves if its plain queues let it
    watched: Plane  # it has some other queue, and so goes word by word
    lagging: Plane  # its mover does
    left: Annotated[list[Plane], LEFT_BITS]  # counts the moves down, and runs out at the last
    rival: Rival
    reads: Annotated[list[Plane], NUMBERS // 2]
    writes: Annotated[list[Plane], NUMBERS // 2]


class Core(Record):
    """What the engine knows about a tile."""

    wake: I64  # the next visit
    clock: I64  # threads have been completed up to this cycle, ahead of time
    streamed_from: I32  # addresses that cover all memory which running threads use
    streamed_until: I32
    unstarted: U16  # threads that have been issued, and are not yet in the planes
    bulk: U16  # threads that have a mover
    plain_inputs: U8  # queues
    plain_outputs: U8
    may_unblock: Flag  # a running thread's end does


class Links(Record):
    """Those that leave a patch's tiles by one port."""

    resting: Plane
    paced: Plane  # they rest after a burst,
    long: Plane  # for more than a cycle
    burst: Annotated[list[Plane], BURST_BITS]  # wavelets sent back to back
    last: Annotated[list[Plane], BURST_BITS]  # how many come before the last of a burst


class SlowLinks(Record, in_lines=True):
    lanes: Plane  # that they lead to
    port: I64
    delay: I64  # beyond the fabric's


class Patch(Record, in_lines=True):
    due: Plane  # the tiles to visit in this cycle
    sharing: Plane  # the main thread holds the datapath
    entangled: Plane  # one running thread writes memory that another uses
    unusual: Plane  # the tile has had a stream of the host's, or an irregular thread
    used: Annotated[list[Plane], RESOURCES]  # in this cycle
    index: I32
    first_tile: I32
    cores: Span[Core]
    slow_links: Span[SlowLinks]
    clashes: Span[Clash]  # its band's
    high_bits: Annotated[list[U8], COUNTERS]
    interpreted: I64  # instructions
    booked: I64  # the wheel's places that are in use
    far_due: I64  # no far visit comes before
    has_long_bursts: Flag
    has_long_rests: Flag
    thread_colors: Annotated[list[I64], MICROTHREADS + 1]
    colors: Contest
    threads: Contest
    links: Annotated[list[Links], LINKS]
    wheel: Annotated[list[Plane], WHEEL]  # visits by cycle
    far: Plane  # those that are too late for it
    tiles: Plane  # the lanes that lie on the mesh


class Band(Record, in_lines=True):
    """A row of patches, which one host thread steps at a time."""

    progress: Shared  # twice the slices done, and 1 more while a thread is at the next
    due: I64
    is_called: Annotated[list[Flag], 2]  # by the parity of the slice


class Fabric(Record):
    patches: Span[Patch]  # row by row
    columns: I64
    bands: Span[Band]
    dues: Span[I64]  # by patch: the next cycle in which it has work
    calls: Span[I64]  # the colors that neighbours wake, by parity, by the caller's band, and by patch
    colors: Span[Color]  # row 0 stands for none
    threads: Span[Threads]
    stops: Span[Stop]  # by color and tile
    rings: Span[U32]
    words: Span[U32]  # all memory that the tiles own
    tame: Span[U16]  # by kernel: the input, then the output queues that its code leaves plain
    steady_colors: I64  # those that no code changes
    delay: I64  # of the quickest link, and at most MOST_LOOKAHEAD
    credit: I64  # of a plain link
    longest_delay: I64  # of a plain link or ramp: its wavelets arrive before a launch that follows a rest
    lookahead: I64  # cycles in a slice; no patch affects another sooner
    period: I64  # movers catch up every so many cycles, which is before their words are needed
    native_code: I64  # the address of a `NativeCode`, or 0
    native_entries: Span[Flag]
    stop: I64  # no core runs ahead into this cycle
    start: I64  # the window of slices that the host's threads share,
    end: I64
    first_slice: I64  # and the slices before it
