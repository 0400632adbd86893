"""The working state of the `fast` engine. All of it follows from the model's."""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from wsesim.engine.jit.planes import LANES, Plane
from wsesim.engine.jit.primitives import Shared
from wsesim.engine.model.state import FROM_CORE, THREADS, Age, Route, Thread
from wsesim.image.isa import LINKS, PORTS, QUEUES
from wsesim.image.records import I16, I32, I64, LINE_BYTES, U8, U16, U32, Flag, Record, Rows, Span

EPOCH = 8  # cycles. Planes remember the moves of so many, and go to sleep only at a multiple of it
MOST_LOOKAHEAD, MOST_CREDIT = 3, 4  # cycles; a patch must find its neighbour's moves still remembered
WHEEL = 64  # cycles of a patch's agenda of visits,
START_WHEEL = LANES  # and of the one for the starts of threads
TIMED = THREADS  # the cause of a visit, if that is not the end of the thread with its number

RESOURCES = FROM_CORE + 1  # that rivals compete for: a router's, or the two halves of the datapath
STAMP_BITS, PRIORITY_BITS, LEFT_BITS, BURST_BITS = 51, 3, 5, 10
LAG = (1 << (LEFT_BITS - 1)) + EPOCH  # the most words by which a mover lags, or is ahead
LOG = 64  # cycles for which a mover that computes may lag
LOW_BITS, HIGH_BITS = 3, 15  # of a counter
HABITS = 512
SMALLEST_RING = 64  # words
REGISTER_LINES, SRAM_LINES = 16, 47  # of the cache, in the set of those that machine code has touched

# A plain color's counters. The first three serve where no lane needs more.
WAITING = 0  # wavelets at the router
ROOM = 1  # behind the lane's one output
QUEUE = 2  # wavelets in its input queue, or else room in its output queue
OUTBOX = 3  # that room, where lanes have both
ROOMS = 4  # one for each port
COUNTERS = ROOMS + PORTS

NUMBERS = 64  # of the colors in a patch, as `lookup.plain_number` and `watched_number` give them
WATCHED = -0x5555_5555_5555_5556  # the odd ones


class Rival(Record, alignment=LINE_BYTES):
    """A color or a thread, in all lanes of a patch."""

    moved: Annotated[list[Plane], EPOCH]  # by cycle
    wants: Annotated[list[Plane], RESOURCES]
    undecided: Plane  # this and the next serve one arbitration
    outranked: Plane
    priority: Annotated[list[Plane], PRIORITY_BITS]
    stamp: Annotated[list[Plane], STAMP_BITS]  # the last move before this epoch, plus EPOCH; or 0
    starved: Plane  # for the log: in the last cycle it had no wavelet,
    blocked: Plane  # or no room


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


class Color(Record, alignment=LINE_BYTES):
    """The plain or the watched lanes of one color in a patch."""

    incoming: Span[Plane]  # by cycle, in a ring: wavelets that arrive, or watched lanes to look at
    beyond: Annotated[list[I32], LINKS]  # the rows of the same in the neighbouring patches
    inputs: U8  # the links that some lane listens to
    needs: U8  # the resources that some lane wants
    known_needs: U8  # all that a watched lane has ever wanted
    unwarned: U8  # the sides whose patches have not been called in this epoch
    is_delayed: Flag  # by a slow link
    is_swapped: Flag
    forks: Flag  # some lane has several outputs, or goes from its core back to it
    high_bits: Annotated[list[U8], COUNTERS]
    taken: Plane  # by the cores, in the last cycle
    put: Plane
    sources: Annotated[list[Plane], LINKS]
    awaited: Plane  # a data task can start once a wavelet is here
    counters: Annotated[list[Counter], COUNTERS]
    unsettled: Plane  # the sources of nets that held wavelets when they were last stored
    timed: Plane  # the nets whose latencies a profile has
    members: Plane  # this and the next three are for watched lanes
    due: Plane  # the wavelet can go, if its links are free
    blocked: Plane  # the wavelet lacks room
    easy: Plane
    rival: Rival
    high: Annotated[list[HighBits], COUNTERS]
    twins: Annotated[list[I32], LINKS + 1]  # the rows of a swapped color's twin, beyond each port and here
    known: Annotated[list[U16], LANES]  # a watched lane's inputs and wants, as the planes have them
    hops: Annotated[list[U32], LANES]  # the easy ones that its tile has yet to count
    full: Annotated[list[Plane], PORTS]  # for the log: where it had no room,
    logged: Annotated[list[U16], LANES]  # and a watched lane's last route there


class Stop(Record):
    """A router of a plain net. All the net's words lie in one ring, in which positions wrap at 32 bits."""

    ring: U32  # its first word, plus the bits of its size; 0 if the route is not plain
    passed: U32  # the position of this router's next word, when it was last stored


class Timing(Record):
    """The same router, for the latencies of a profile."""

    ring: U32
    sent: U32  # positions
    delivered: U32
    least: U32  # the cycles from the source when nothing holds a wavelet up


class End(Record):
    """A core's end of a plain queue."""

    ring: U32
    position: U32  # after all that a running thread will move


class Shape(IntEnum):
    """Of a thread on plain queues. Those of 32 bits need no look at their tile."""

    GENERAL = 0
    SEND = 1
    RECEIVE = 2
    FORWARD = 3
    SINGLE = 4  # what `compute_32` does, on operands in one line


class Mover(Record):
    """The words that a thread on plain queues has yet to move."""

    source: End  # as they will be when it is done
    target: End
    sram: I64  # likewise, the index of a word of its first operand in memory
    remaining: I32  # wavelets
    stride: I16
    shape: U8
    ahead: U8  # of those, the words that are already in the ring


class Threads(Record, alignment=LINE_BYTES):
    """The threads of one number in a patch."""

    movers: Span[Mover]
    inputs: I64  # the plain colors that some lane reads, by their numbers
    outputs: I64
    allowed: Plane  # it moves if its plain queues let it
    watched: Plane  # it has some other queue, and so goes word by word
    lagging: Plane  # its mover does
    left: Annotated[list[Plane], LEFT_BITS]  # counts the moves down, and runs out at the last
    prompt: Plane
    lazy: Plane  # and it will have to catch up before its end
    computing: Plane  # it is lazy, and may have to tell the cycle of a NaN
    easy: Plane  # it is watched, and a mover stores what it receives
    ended: Plane  # it has made its last move, and the tile has yet to learn of that
    polled: Plane  # it is watched, and the model is to be asked whether it can move
    starved: Plane  # it cannot, until its router does
    rival: Rival
    reads: Annotated[list[Plane], NUMBERS // 2]
    writes: Annotated[list[Plane], NUMBERS // 2]
    log: Annotated[list[Plane], LOG]  # the moves of earlier epochs, while any lane is computing


class Core(Record, alignment=LINE_BYTES):
    """What the engine knows about a tile."""

    wake: I64  # the next visit
    clock: I64  # threads have been completed up to this cycle, ahead of time
    executions: I64  # the address of its band's row in a profile, for machine code
    streamed_from: I32  # addresses that cover all memory which running threads use
    streamed_until: I32
    issued: U16  # threads that are not yet in the planes
    bulk: U16  # threads that have a mover
    plain_inputs: U8  # queues
    plain_outputs: U8
    may_unblock: Flag  # a running thread's end does
    input_colors: Annotated[list[U8], QUEUES]  # of the plain ones
    output_colors: Annotated[list[U8], QUEUES]


class Hint(Record):
    """What it takes to fetch a tile's memory, without a look at the tile."""

    sram: U32  # in lines of the cache
    running: U16  # threads
    listening: U8  # the plain queues whose wavelets start tasks
    key: U8  # tells apart the places at which visits leave off
    cause: U8  # of the next visit


class Habit(Record, alignment=LINE_BYTES):
    """What the last visit used that had a certain cause and key."""

    touched: I64  # lines of the registers, and then places in `lines`
    before: I64  # the same for the visit before, since tiles of several roles take turns
    threads: I64
    lines: Annotated[list[U16], SRAM_LINES]


class Links(Record):
    """Those that leave a patch's tiles by one port."""

    resting: Plane
    paced: Plane  # they rest after a burst,
    long: Plane  # for more than a cycle
    burst: Annotated[list[Plane], BURST_BITS]  # wavelets sent back to back
    last: Annotated[list[Plane], BURST_BITS]  # how many come before the last of a burst


class SlowLinks(Record, alignment=LINE_BYTES):
    lanes: Plane  # that they lead to
    port: I64
    delay: I64  # beyond the fabric's


class Patch(Record, alignment=LINE_BYTES):
    due: Plane  # the tiles to visit in this cycle
    sharing: Plane  # the main thread holds the datapath
    entangled: Plane  # one running thread writes memory that another uses
    starting: Plane  # its lanes stand for the places of `starts` that are in use
    unusual: Plane  # the tile has to see each move to or from its watched queues
    used: Annotated[list[Plane], RESOURCES]  # in this cycle
    frontier: Plane  # the tiles whose neighbours are in another process
    index: I32
    first_tile: I32
    cores: Span[Core]
    ends: Span[End]  # by lane, queue and side
    hints: Span[Hint]
    slow_links: Span[SlowLinks]
    clashes: Span[Clash]  # its band's
    now: I64  # the cycle at hand
    polling: I64  # the threads that have polled lanes
    starving: I64  # the threads that may have starved lanes
    habits: Span[Habit]  # its band's
    interpreted: I64  # instructions
    booked: I64  # the wheel's places that are in use
    far_due: I64  # no far visit comes before
    has_had_threads: Flag
    has_long_bursts: Flag
    has_long_rests: Flag
    colors: Contest
    threads: Contest
    links: Annotated[list[Links], LINKS]
    listed: Annotated[list[U8], LANES]  # room for a list of lanes
    starts: Annotated[list[U16], START_WHEEL]  # by cycle, the first in a list of threads and lanes
    next_starts: Span[U16]
    wheel: Annotated[list[Plane], WHEEL]  # visits by cycle
    far: Plane  # those that are too late for it
    tiles: Plane  # the lanes that lie on the mesh


class Band(Record, alignment=LINE_BYTES):
    """A row of patches, which one host thread steps at a time."""

    progress: Shared  # twice the slices done, and 1 more while a thread is at the next
    due: I64
    is_called: Annotated[list[Flag], 2]  # by the parity of the slice
    visit_count: I64
    visits: Span[I32]  # in the cycles at hand, as patch * LANES + lane
    parked: Span[I32]  # those patches


class Crossing(Record):
    """A wavelet that has gone to another process's tile, or room for one from there."""

    cycle: I64  # in which it is felt
    payload: U32
    x: I32
    color: U8
    is_credit: Flag
    control: Flag
    age: Age


class Border(Record, alignment=LINE_BYTES):
    """The payload of the first crossing in a box says how many follow."""

    port: I64
    band: I64
    first_tile: I64  # of the row on this side
    outbox: Span[Crossing]
    inbox: Span[Crossing]
    count: I64  # of this slice's crossings
    is_swapping: Flag
    peer: I64  # the rank on the other side
    requests: Annotated[list[I64], 2]  # MPI's handles of the receive and the send
    has_ended: I32
    status: Annotated[list[I64], 8]  # room for MPI's
    messages: I64  # that it has sent,
    sent_bytes: I64  # and their size


class Post(Record):
    """The addresses of MPI's functions, and the handles that they take."""

    lock: Shared  # MPI serves one thread at a time
    receive: I64
    send: I64
    test: I64
    bytes: I64
    group: I64


class Fabric(Record):
    patches: Span[Patch]  # row by row
    columns: I64
    first_tile: I64  # any before it are ghosts
    borders: Span[Border]
    post: Post
    swapped_colors: I64
    bands: Span[Band]
    dues: Span[I64]  # by patch: the next cycle in which it has work
    calls: Span[I64]  # the colors that neighbours wake, by parity, by the caller's band, and by patch
    colors: Span[Color]  # row 0 stands for none
    threads: Span[Threads]
    stops: Span[Stop]  # by color and tile
    rings: Span[U32]
    timings: Span[Timing]  # like `stops`, and empty without a profile
    sent: Span[U32]  # like `rings`
    words: Span[U32]  # all memory that the tiles own
    thread_records: Span[Thread]  # by number and tile
    routes: Span[Route]  # by color and tile
    tame: Span[U16]  # by kernel: the input, then the output queues that its code leaves plain
    steady_colors: I64  # those that no code changes
    delay: I64  # of the quickest link, and at most MOST_LOOKAHEAD
    hop: I64  # the usual timing of a link
    credit: I64
    longest_delay: I64  # of a plain link or ramp: its wavelets arrive before a launch that follows a rest
    lookahead: I64  # cycles in a slice; no patch affects another sooner
    period: I64  # movers catch up every so many cycles, which is before their words are needed
    native_entries: Span[I64]  # by instruction: the address of its machine code, or 0
    depth: I64  # the slices that a thread does on a few bands, before it moves on
    stop: I64  # no core runs ahead into this cycle
    start: I64  # the window of slices that the host's threads share,
    end: I64
    first_slice: I64  # and the slices before it
