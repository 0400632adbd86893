"""The whole state of a simulated wafer. A `Chip` leads to everything else."""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from wsesim.image.constants import MachineConstants
from wsesim.image.functions import Function
from wsesim.image.isa import (
    DIMENSIONS,
    LINKS,
    MICROTHREADS,
    PORTS,
    QUEUES,
    Instruction,
    TaskTable,
    VectorOperation,
)
from wsesim.image.records import I8, I16, I32, I64, LINE_BYTES, U8, U16, U32, Flag, Own, Record, Rows, Span
from wsesim.image.routing import Filter, Switch
from wsesim.machine.mesh import CONSTANTS

NEVER = 1 << 62

THREADS = MICROTHREADS + 1  # with the main one

# Of a tile's walks, each thread has one for each operand. The last serves to check an operand.
OPERANDS = 3
SPARE_WALK = OPERANDS * THREADS

# Colors compete for a router's five outputs, and for this: the ramp's other direction.
FROM_CORE = PORTS


class Activity(IntEnum):
    """What a core does in a cycle."""

    IDLE = 0  # nothing to execute, and no transfer under way
    RECEIVE_WAIT = 1  # nothing to execute, and an operation that reads a queue is under way
    SEND_WAIT = 2  # likewise, but the operations under way only send
    VECTOR = 3  # a memory-to-memory operation
    SCALAR = 4
    DECLARED = 5  # the declared cost of a routine


BANK_CLASH = len(Activity)  # a profile charges lines with these cycles too; they are among the vector ones
CHARGES = BANK_CLASH + 1
FRAMES = 128  # into which a profile cuts the run
EXACT_BITS = 6  # the leading ones of a latency, which choose its place in a histogram
LATENCY_PLACES = (35 - EXACT_BITS) << (EXACT_BITS - 1)


class Problem(IntEnum):
    """Why a tile faulted. The comments say what `Trouble.value` then holds."""

    NONE = 0
    INDEX = 1  # the index
    VECTOR_BOUNDS = 2  # the index of the element that lies outside
    LENGTH_MISMATCH = 3  # the source's length
    BAD_LENGTH = 4  # the length
    DIVISION_BY_ZERO = 5
    THREAD_BUSY = 6  # the microthread
    INPUT_QUEUE_BUSY = 7  # the queue
    OUTPUT_QUEUE_BUSY = 8
    QUEUE_NOT_EMPTY = 9  # the queue
    COLOR_TIED = 10  # the color
    UNKNOWN_COLOR = 11
    BAD_ROUTE = 12
    NO_INPUT_QUEUE = 13
    UNBOUND_CONTROL_TASK = 14  # its id
    UNSET_CONTINUATION = 15
    ASSERTION = 16
    FIFO_BUSY = 17  # the thread that has that end
    FIFO_EMPTY = 18  # the elements that it holds
    FIFO_FULL = 19  # those that it has room for
    LOST_RETURN = 20  # the address
    OVERFLOW = 21  # the result that does not fit
    OUT_OF_BOUNDS = 22  # the value that a CHECK refuses
    SECOND_FLUSH = 23  # the queue
    OFF_THE_MESH = 24  # the color
    NO_FILTER = 25
    CONTROL_TO_HOST = 26  # the color


class Hazard(IntEnum):
    """Something that may go otherwise on the chip. The first four have a color, and the others an address."""

    MEETING = 0  # wavelets wait at two inputs of one route
    SPENT_CONTROL = 1  # a control wavelet with no command left reaches a ramp
    POPPED_DATA = 2  # so does one with data, whose command was popped
    CONTROL_IN_RECEIVE = 3  # a control task takes a wavelet from under a running operation
    REROUTE = 4  # of a color that is flowing
    ODD_FORWARD = 5  # of 16-bit elements, from a queue to a queue
    BLOCKING_STREAM = 6  # the main thread uses a color of the host's
    MARKED_DATA = 7  # data has the bits in which a transformed queue marks control wavelets
    EARLY_USE = 8  # of an element that a running receive has yet to write
    OVERFLOW = 9  # finite operands give an infinity of 16 bits


# A hazard is one number, so that the least is the earliest: its cycle plus one, above its color or address.
HAZARD_SHIFT = 24


class Slot(Record):
    """Room for one wavelet, in the ring that makes up a buffer or a queue.

    Only the ring's reader sets `room`, and only its writer the rest. Each names the later cycle in which
    the other side first sees the change, so the order in which tiles are visited cannot matter.
    """

    arrival: I64  # of the latest wavelet. The slot is full while this lies after `room`
    room: I64  # the cycle from which it could last be written
    payload: U32
    control: Flag


class Route(Record):
    """One color at one router."""

    reader: Annotated[list[I32], PORTS]  # the slot that each port's next wavelet comes from
    writer: Annotated[list[I32], PORTS]  # and goes to: in the neighbour's buffer, or in an input queue
    ready: I64  # the cycle after the color's last move
    advances: I64  # bit n: the switch advances behind the n-th wavelet to come from the ramp
    inputs: U8
    outputs: U8
    source: U8  # the input whose wavelet is next
    is_filtered: Flag
    switch: Switch


class Link(Record):
    """A router's end of the two links to one neighbour. All but `credit` is about the one that leaves."""

    free: I64  # the first cycle in which it takes another wavelet
    words: I64
    burst: I32  # wavelets sent back to back
    delay: I32  # this and the rest are from the machine's map of links
    credit: I32  # of the link that comes in
    burst_words: I16
    rest_cycles: I16


class Queue(Record):
    """The core's end of an input or an output queue."""

    slot: I32
    color: I32


class Cursor(Record):
    """How far a vector operand has come."""

    place: U8
    stride: I32
    at: I64  # memory: an index in elements from address 0; else a walk's number, a queue's id, or the bits


class Walk(Record):
    """The way of an operand through several dimensions. Its position alone changes."""

    position: I64  # in elements from the start
    start: I32
    inner: I8  # the dimensions that have a length
    task: I8
    lengths: Annotated[list[I32], DIMENSIONS - 1]
    strides: Annotated[list[I32], DIMENSIONS]
    low: I32  # addresses that cover it all
    high: I32
    fifo: I32  # the word at which a FIFO's state begins


class HostStream(Record):
    words: Span[U32]
    done: I64
    ready: I64  # the first cycle for its next word
    color: I32
    is_inbound: Flag


class Thread(Record, alignment=32):  # so that it lies in two lines of the cache
    """A vector operation in flight."""

    ready: I64  # the first cycle for its next wavelet; once no element remains, for its completion
    remaining: I32
    pc: I32
    function: U8
    type: U8
    priority: I8
    input: I8  # queue ids, or NONE; of two inputs, the first
    output: I8
    needs: U8  # parts of the datapath
    packed: Flag
    control: Flag
    completion: U8
    task: U8
    is_irregular: Flag
    color: I8  # that its output queue is to take
    factor: U32
    destination: Cursor
    a: Cursor
    b: Cursor
    uncounted: I32  # what `remaining` was when its work was last counted
    overflows: Flag  # a hazard, which is noted as it ends


class Trouble(Record):
    problem: U8
    pc: I32
    cycle: I64
    value: I64


class Notice(Record):
    """The first time that something suspect happened."""

    cycle: I64
    pc: I32  # 0 if it never did
    state: I32  # or NONE


class Printed(Record):
    cycle: I64
    pc: I32
    value: U32


class Counters(Record):
    cycles: Annotated[list[I64], len(Activity)]
    sent: I64  # wavelets, by the core
    received: I64
    instructions: I64
    tasks: I64
    flops: I64
    sram_bytes: I64
    merged_activations: I64  # from here on they seldom change
    bank_clash_cycles: I64


class Work(Record):
    """Of an instruction, or of one element of a vector operation."""

    flops: U8
    sram_bytes: U8


class Tile(Record, alignment=LINE_BYTES):
    """A PE: its core, its SRAM and its router. Sets of colors, queues, threads and tasks are bit masks.

    What is used most comes first, so that a step needs few lines of the host's cache.
    """

    pc: I32  # NONE between tasks
    kernel: I32
    ready: I64  # when the core can next issue
    activated: I64
    blocked: I64
    launch: I64  # when the host's launch arrives
    accounted: I64  # the first cycle that `counters` does not cover
    finish: I64  # the cycle after the last one in which anything happened
    running: U16  # threads
    irregular: U16  # running threads
    inputs_in_use: U8
    outputs_in_use: U8
    last_task: U8
    listening: U8  # this and the next two are copies from the task table
    teardown_colors: U32
    main_priority: I8
    holds_host: Flag
    flushing: U16  # input queues, then output queues
    halted: U32  # colors in teardown
    streaming: U32  # the host's streams that are under way
    index: I32
    last_pc: I32  # of the last task's end
    shared_from: I64  # the cycles in which the main thread holds the datapath against running threads
    shared_until: I64
    reprioritised: I64  # the slots whose priority is not the task table's
    merged: I64  # the tasks whose activations have merged
    torn_down: U32  # colors whose teardown awaits its handler
    clash_pc: I32  # the operation that clashes most
    registers: Own[I64]
    words: Own[U32]  # the SRAM
    threads: Own[Thread]
    routes: Own[Route]  # by color
    clock_read: I64  # the latest cycle in which the core has read the clock
    clash_lead: I64  # by how many cycles `clash_pc` leads
    wide_groups: I64  # full-width SIMD groups done back to back, up to `wide_until`
    wide_until: I64
    counters: Counters
    inputs: Annotated[list[Queue], QUEUES]
    outputs: Annotated[list[Queue], QUEUES]
    links: Annotated[list[Link], LINKS]
    halves: Own[U16]  # the SRAM again
    nan: Notice
    trouble: Trouble
    overwrite: Notice  # of words that had yet to be sent,
    overwritten_pc: I32  # by this operation
    launch_pc: I32
    doubt: Notice  # a check that only warns has failed
    released: I64  # when it last released the host
    flush_tasks: Annotated[list[U8], 2 * QUEUES]
    walks: Own[Walk]  # empty if the program has none
    hazards: Annotated[list[I64], len(Hazard)]  # the first of each kind, or 0


class Event(Record):
    start: I64
    end: I64
    pc: I32
    state: I32
    activity: I8
    thread: I8  # or NONE for the core


class Track(Record):
    events: I64
    cut: I64  # the start of the first event that found no room, or NEVER


class TileRecording(Record, alignment=LINE_BYTES):
    """What the recorder keeps about a tile."""

    shift: I32  # its frames have 2 ** shift cycles
    track: I32  # the first of its two, or NONE
    band: I32  # of rows. One thread of the host steps it at a time, so its tiles can share their sums
    state: I32  # the row of the latest cycle
    leg: I32  # its next,
    legs: I32  # and how many are to come
    clashes: I32  # the cycles that the operation at hand has lost, until they are charged to a leg
    started_in: Annotated[list[I32], THREADS]  # by thread, the state's row
    started: Annotated[list[I64], THREADS]  # and the cycle, if the tile is traced


class Clashing(Record):
    """The operation of a line that has lost most cycles to bank clashes."""

    cycles: I64
    tile: I32
    pc: I32
    operation: Thread


class Age(Record):
    """Of the wavelet in a slot."""

    sent: U32
    least: U32  # the cycles that its way takes when nothing holds it up; 0 if it is not timed


class Latencies(Record):
    cycles: I64
    held: I64
    longest: I64
    counts: Annotated[list[I64], LATENCY_PLACES]


class Leg(Record):
    """Cycles in which the critical path runs through one core."""

    start: I64
    end: I64
    first: I32  # of its steps
    room: I32
    count: I32


class Step(Record):
    end: I64
    pc: I32  # NONE if it stands for several
    kind: I32


class OnPath(Record):
    """An instruction's part in the critical path."""

    cycles: Annotated[list[I64], CHARGES]
    executions: I64


class Happening(IntEnum):
    """The comments say what `Entry.number` is."""

    WAKE = 0  # the task that an idle core starts
    RESUME = 1  # the main thread, whose operation has ended
    END = 2  # a microthread that completes while the core is idle; `output` is the task that it tells
    START = 3  # the thread that may move from this cycle on
    ROUTE = 4  # the color that moves by another route than before; `input` is a port


class Entry(Record):
    cycle: I64
    pc: I32
    delay: I32  # since the thread's issue
    lane: U8
    kind: U8
    number: U8
    input: I8  # colors, or NONE
    second_input: I8
    output: I8
    wants: U16  # parts of the datapath, or of the router


class Log(Record, alignment=LINE_BYTES):
    """Of a square of tiles."""

    entries: Span[Entry]
    entry_count: I64
    rows: Span[I64]  # of moves, which only the `fast` engine writes
    row_count: I64


class Recording(Record):
    """The profile and the trace.

    In the first three arrays the tile is the last index, since neighbours mostly do the same at one time.
    """

    is_on: Flag
    by_line: Span[I64]
    by_state: Span[I64]
    frames: Span[U32]
    pitch: I64  # the room for the tiles in those
    hops: Span[I64]  # by tile, color and link
    observed: Span[TileRecording]
    columns: I64  # of `by_line`
    column_of: Span[I32]  # by instruction and charge
    states: I64
    row_of: Span[I32]  # in `by_state`, by kernel and the number of a state
    first_number: Span[I32]  # where each kernel starts in `row_of`
    tracks: Span[Track]
    events: Span[Event]
    track_events: I64  # the room of each track
    trace_from: I64
    trace_until: I64
    skipped: I64  # cycles of the host's, which the frames leave out
    transitions: Span[Flag]  # by two rows of `by_state`: whether one has followed the other
    ages: Span[Age]  # by slot
    untimed: Span[Flag]  # by tile and color: whether the latencies leave out what it sends
    # The next six have a row for each band.
    executions: Span[I64]  # by instruction, less those of the one before
    elements: Span[I64]  # by instruction, of a vector operation
    state_work: Span[I64]  # by state, its FLOPs and its bytes
    clashing: Span[Clashing]  # by column
    latencies: Span[Latencies]  # by color
    on_path: Span[OnPath]  # by instruction
    legs: Span[Leg]  # tile by tile, in the order of time
    steps: Span[Step]


class Constants(MachineConstants, table=CONSTANTS):
    """The machine constants that the engine reads. Those of single instructions are in the code."""

    widths_16: Annotated[list[I16], len(Function)]
    widths_32: Annotated[list[I16], len(Function)]


class Chip(Record):
    tiles: Rows[Tile]  # row by row
    slots: Span[Slot]  # slot 0 is always empty, and stands for a missing buffer
    following: Span[I8]  # for each slot, the distance to the next one in its ring
    code: Span[Instruction]
    vector_operations: Span[VectorOperation]
    task_tables: Span[TaskTable]
    work: Span[Work]  # by instruction
    width: I32
    height: I32
    neighbour: Annotated[list[I32], LINKS]  # the distance in `tiles` across each link
    colors: U32  # that the layout uses
    host_colors: U32  # on which the host streams
    faulted: Flag
    is_abandoned: Flag  # the host's memory is running out, so no core may go on
    is_raw: Flag  # as the image is
    waits_for_queues: Flag  # a wavelet that finds no input queue waits for one, and is no fault
    shares_outputs: Flag  # several threads may write one queue, which stands for all those of its color
    constants: Constants
    filters: Span[Filter]  # by tile and color; empty if there are none
    streams: Span[HostStream]  # by stream and tile
    printed: Span[Printed]  # a row for each tile
    most_printed: I64
    printed_counts: Span[I64]
    logs: Span[Log]  # empty unless a critical path is wanted
    recording: Recording
