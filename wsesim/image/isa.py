"""The instruction set of a simulated core, and the numbering of ports, tasks and threads."""

from __future__ import annotations

from enum import IntEnum, IntFlag
from typing import Annotated

import numpy as np

from wsesim.image.records import I8, I16, I32, I64, U8, U16, U32, Flag, Record

# A port's opposite is port ^ 1. A set of ports has bit 1 << port for each.
WEST, EAST, NORTH, SOUTH, RAMP = range(5)
LINKS = 4
PORTS = 5
NOWHERE = 1 << PORTS  # the outputs of a raw image's later switch position that drops its wavelets
PORT_NAMES = ("west", "east", "north", "south", "ramp")
STEP_X = (-1, 1, 0, 0)
STEP_Y = (0, 0, -1, 1)

QUEUES = 8
MICROTHREADS = 8
MAIN_THREAD = MICROTHREADS
PRIORITIES = 8  # of threads
SWITCH_POSITIONS = 4
DIMENSIONS = 4  # of a descriptor
MAX_VECTOR_LENGTH = 1 << 24  # an operation in memory is one step, which no cycle limit can stop

# The scheduler's slots: local tasks by id, then one for each input queue, then the host's launch.
TEARDOWN_TASK = 29
LAST_LOCAL_TASK = 30
QUEUE_TASKS = 32
LAUNCH_TASK = QUEUE_TASKS + QUEUES
TASK_SLOTS = LAUNCH_TASK + 1
CONTROL_TASKS = 64
NO_CONTROL_TASK = 31

INDEX_SHIFT = 16  # an index wavelet has 16 bits of data, then 16 of index

# A control wavelet: 16 bits of data, a control task's id, then a row of switch commands. The row goes on
# from bit 29 into the data. A command's third bit keeps the wavelet from the core.
CONTROL_TASK_SHIFT = 16
COMMAND_SHIFT = 22
COMMAND_BITS = 3
COMMANDS = 8
KEEP_FROM_CORE = 1 << COMMAND_SHIFT + 2
FORM_SHIFT = 30

# Registers with a fixed meaning: 0, the PE's place, a data or control task's wavelet, and the
# return address of a call through a register. A launch's arguments follow them.
ZERO, X, Y, WAVELET, RESUMED_FROM, FIRST_ARGUMENT = range(6)

TIMESTAMP_MASK = (1 << 48) - 1

NONE = -1


class Command(IntEnum):
    """What a control wavelet asks of the routers that it crosses."""

    NOP = 0
    ADVANCE = 1
    RESET = 2
    TEARDOWN = 3


class Form(IntEnum):
    """The top two bits of a control wavelet, outside raw images. One that names a task is for the core."""

    DATA = 0  # its row of commands ends before the data
    POPPED_DATA = 1
    COMMANDS = 2
    SENTINEL = 3  # commands too, and it is for the core even without a task


class Pop(IntEnum):
    """When a router drops a control wavelet's first command, so that the next router sees the second."""

    NEVER = 0
    ALWAYS = 1
    ON_ADVANCE = 2
    ON_ADVANCE_OR_NOP = 3


class Type(IntEnum):
    """The type of a register or an element. A register holds an integer's value or a float's bits."""

    I16 = 0
    U16 = 1
    F16 = 2
    I32 = 3
    U32 = 4
    F32 = 5
    BF16 = 6

    @property
    def dtype(self) -> np.dtype:
        """NumPy has no bf16, so the host sees its bits."""
        return np.dtype(("i2", "u2", "f2", "i4", "u4", "f4", "u2")[self])


def element_sizes(types: np.ndarray) -> np.ndarray:
    """In bytes."""
    return np.where((types >= Type.I32) & (types <= Type.F32), 4, 2)


class Order(IntFlag):
    """Outcomes of comparing two integers."""

    LESS = 1
    EQUAL = 2
    GREATER = 4


class Op(IntEnum):
    """Opcodes. Below, a is register `a`, and b is register `b` plus `constant`."""

    ADD = 0  # result = a + b, wrapped to the type; also moves, constants and integer casts
    SUBTRACT = 1
    MULTIPLY = 2
    AND = 3
    OR = 4
    XOR = 5
    SHIFT_LEFT = 6
    SHIFT_RIGHT = 7
    QUOTIENT = 8
    REMAINDER = 9
    COMPUTE = 10  # result = function(a, b)
    CONVERT = 11  # result = a, which has the type b
    LOAD_16 = 12  # result = element a of the `target` elements at address b
    LOAD_32 = 13
    STORE_16 = 14  # that element = result
    STORE_32 = 15
    BRANCH = 16  # go to `target` if a's order against b is among `orders`
    CALL = 17  # result = the next address; go to `target` + b
    JUMP = 18  # go to `target` + b, which also returns from a call
    END = 19  # of the task
    ACTIVATE = 20  # task b
    UNBLOCK = 21
    BLOCK = 22
    TIMESTAMP = 23  # result = the 48-bit cycle counter
    RELEASE_HOST = 24
    SPEND = 25  # nothing, at the declared cost of a routine
    VECTOR = 26  # row `target` of the vector operations; if that may stop, result = its elements
    SET_ROUTE = 27  # color b: inputs from a's low byte, outputs from its second
    SET_SWITCH = 28  # the same, for switch position `target`
    SET_SWITCH_MODE = 29  # color b: ring mode from a's low byte, pop mode from its second
    RELEASE_COLOR = 30
    TAKE_TEARDOWN = 31  # result = whether color b has a teardown to handle; clears it
    TIE_INPUT = 32  # queue `target` to color b
    TIE_OUTPUT = 33
    FLUSH = 34  # activate task b once queue `target` is empty; output queues are numbered from QUEUES
    RESUME = 35  # result = a. Only here can a call through a register land
    PRINT = 36  # a is the next value of message `target`
    FAIL = 37  # an assertion, with that message
    CHECK = 38  # the `Bound` `target`: a fault if a is negative, or its order against b is not among `orders`
    READ_SETTING = 39  # result = the `Setting` `target` of color or task b
    WRITE_SETTING = 40  # that setting = a
    PACE = 41  # nothing, for the time of a group of elements of a vector instruction that the image lacks


class Setting(IntEnum):
    """The first four are a switch's positions: inputs in the low byte, and outputs in the next."""

    POSITION = SWITCH_POSITIONS
    RING = 5
    POP = 6
    FILTER_HIGH = 7
    FILTER_PERIOD = 8
    FILTER_COUNT = 9
    URGENT = 10  # of the task in a slot. This and the next can only be written
    MAIN_PRIORITY = 11
    HALTED = 12  # the colors in teardown. From here on they can only be read
    INPUT_STATUS = 13  # the empty queues in the low byte, and the full ones in the next
    OUTPUT_STATUS = 14


class Bound(IntEnum):
    """What a CHECK guards."""

    POSITION = 0  # in a slice of b elements
    ELEMENT = 1  # of an array of b elements
    LENGTH = 2  # of a slice
    SIDES = 3  # of a route
    ALIGNMENT = 4  # of an address
    SYMBOL = 5  # an index into an array of b elements. From here on, a check that fails only draws a warning
    LENGTHS = 6  # of two operands


ACCESS_BYTES = {Op.LOAD_16: 2, Op.STORE_16: 2, Op.LOAD_32: 4, Op.STORE_32: 4}


class Instruction(Record):
    op: U8
    type: U8
    function: U8
    orders: U8
    is_exact: Flag  # an integer result that would wrap is a fault
    result: I16
    a: I16
    b: I16
    cycles: I16
    taken_cycles: I16  # of a branch that is taken; the least for which an operation in memory holds the core
    kernel: U16  # the only one whose PEs may execute it
    target: I32
    lowest: I32  # an integer result wraps into lowest .. lowest + mask
    mask: U32
    constant: I64


class Place(IntEnum):
    """Where a vector operand lives."""

    ABSENT = 0
    SCALAR = 1
    QUEUE = 2
    MEMORY = 3  # in one line; the later places are in memory too
    WALK = 4  # in several dimensions, or in a circle
    FIFO = 5


class FifoWord(IntEnum):
    """A FIFO's state is this many u32s, behind its elements."""

    HEAD = 0  # the index of the oldest element
    COUNT = 1
    WAS_EMPTY = 2  # whether an attempt has stopped there since the last push
    WAS_FULL = 3


class Term(Record):
    """A register plus a constant."""

    register: I32
    constant: I64


class Dimension(Record):
    length: Term
    next_stride: Term  # of the dimension around this one


class Operand(Record):
    """A descriptor. Lengths and strides count elements.

    `start` is the first element, counted from `base`; or a queue's id, a scalar's bits, or the word
    at which a FIFO's state begins. An output queue's `stride` is the index that its wavelets carry.
    """

    place: U8
    inner: U8  # of a walk: its dimensions, less the outermost
    task: I8  # that a move at this end of a FIFO may activate, or NONE
    start: Term
    length: Term  # in all
    stride: Term  # of the innermost dimension
    base: I32  # the address and the length of the array that the operand must stay inside
    limit: I32
    low: I16  # unless ZERO, the registers with the elements, from `base`, at which a smaller array
    high: I16  # starts and ends: the one that a descriptor points into
    phase: Term  # the elements that a walk skips; a circle is a walk whose rows all lie in one place
    dimensions: Annotated[list[Dimension], DIMENSIONS - 1]  # innermost first


class Completion(IntEnum):
    NOTHING = 0
    ACTIVATE = 1
    UNBLOCK = 2


class Option(IntFlag):
    """Of a vector operation with a queue."""

    RECOLOR = 1  # the output queue takes the color in its operand's `phase`, once it is empty
    ADVANCE_SWITCH = 2  # after the last wavelet, at this router alone
    END_ON_CONTROL = 4  # a control wavelet ends it, with `control_completion`
    MARK_CONTROL = 8  # the top two bits of what arrives say whether it was a control wavelet
    RESTORE_CONTROL = 16  # and those of what leaves, whether it becomes one
    ZERO_A = 32  # the source is cleared as it is read
    ZERO_B = 64
    DROP_DATA = 128  # only control wavelets count as elements


class VectorOperation(Record):
    """destination = function(a, b, factor), element by element."""

    function: U8
    type: U8
    thread: I8
    priority: I8
    packed: Flag  # two 16-bit elements to a wavelet
    control: Flag  # sends control wavelets
    completion: U8
    task: U8
    is_irregular: Flag  # uses a FIFO, two input queues, or an option
    may_stop: Flag  # where a FIFO is empty or full
    options: U8
    control_completion: U8
    control_task: U8
    factor: Term
    destination: Operand
    a: Operand
    b: Operand


class TaskTable(Record):
    """Where a kernel's tasks start; NONE for an id that is not bound."""

    entries: Annotated[list[I32], TASK_SLOTS]
    control_entries: Annotated[list[I32], CONTROL_TASKS]
    urgent: I64  # the slots of high priority
    listening: U8  # the input queues whose wavelets can start a task
    main_priority: I8  # of the main thread's vector operations, against the microthreads'
    teardown_colors: U32  # the colors that have a teardown handler
    state_address: I32  # of the outermost state machine's state, or NONE
