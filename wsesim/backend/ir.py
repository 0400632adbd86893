"""The intermediate code of one procedure: typed operations on as many registers as it likes.

It has no addresses, no numbers of registers or tasks, and no costs. The back end decides those.
An `int` among the operands is a constant as a register would hold it: an integer, or a float's bits.
"""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from functools import cache
from typing import Any

import numpy as np

from wsesim.backend.types import ScalarType
from wsesim.errors import Source
from wsesim.image import isa
from wsesim.image.debug import Message
from wsesim.image.functions import Function
from wsesim.image.isa import Bound, Completion, Op, Order


class Lifetime(Enum):
    TEMPORARY = auto()  # from its first mention, which sets it, to its last
    PROCEDURE = auto()  # until the procedure returns
    KERNEL = auto()  # for the whole run; it starts as zero


@dataclass(eq=False)
class Register:
    lifetime: Lifetime
    number: int | None = None  # if the instruction set fixes it
    is_constant: bool = False  # each PE has its own number in it, which the vendor's compiler would know


@cache
def fixed_register(number: int) -> Register:
    return Register(Lifetime.KERNEL, number)


ZERO = fixed_register(isa.ZERO)


@dataclass(frozen=True)
class Scalar:
    """A value that is known only at run time."""

    register: Register
    type: ScalarType
    constant: Any = field(default=None, compare=False)  # that a front end knows it to hold after all


class Reach(Enum):
    """Who can see a variable, apart from pointers to it."""

    HOST = auto()
    KERNEL = auto()  # only its code
    STACK = auto()  # only one procedure
    SIMULATOR = auto()  # a real PE has it in registers, or not at all


@dataclass(eq=False)
class Storage:
    """A variable or an array in SRAM. `initial` broadcasts to [y, x, element]."""

    name: str
    type: ScalarType
    length: int
    align: int
    source: Source
    initial: np.ndarray | None = None
    origin: object = None  # the front end's own handle, which the host may use for the name
    is_bool: bool = False
    holds_color: bool = False  # so `initial` may name channels
    reach: Reach = Reach.HOST
    is_addressed: bool = False  # a pointer may lead to it
    is_descriptor: bool = False  # the vendor's compiler treats one as if a pointer did
    shape: tuple[int, ...] = ()  # that the host sees, if it has several dimensions
    is_bf16: bool = False  # the host sees numbers, and not their bits
    pointer: Storage | None = None  # a u16 with the element of SRAM at which the host finds it


@dataclass(frozen=True)
class Address:
    """Where an element of some storage lies, counted in such elements from the start of SRAM."""

    storage: Storage
    element: int = 0
    size: int | None = None  # of the elements, if they are not the storage's own


@dataclass(eq=False)
class Procedure:
    """Its frame is static."""

    name: str
    source: Source
    _: KW_ONLY
    is_task: bool = False  # the scheduler starts it, and returning ends the task
    is_indirect: bool = False  # its address is taken
    is_recursive: bool = False  # it looks after its own frame, so it may lie on a circle of calls
    is_pointed_to: bool = False  # its calls stand for one through a pointer, so none is inlined
    is_generated: bool = False  # by a compiler, so its lines are poor ones to quote
    parameters: list[Scalar] = field(default_factory=list)
    result: Scalar | None = None
    body: list[Operation] = field(default_factory=list)
    link: Register = field(default_factory=lambda: Register(Lifetime.PROCEDURE))  # holds the return address

    @property
    def callees(self) -> list[Procedure | Scalar]:
        return [operation.callee for operation in self.body if isinstance(operation, Call)]


class TaskKind(Enum):
    LOCAL = auto()
    DATA = auto()
    CONTROL = auto()
    TEARDOWN = auto()


@dataclass(eq=False)
class Task:
    """`id` is a local or a control task's own, a data task's queue, or a teardown handler's color.

    A local task without one gets a free one. A data task without a procedure stands for its queue,
    which can be blocked against control wavelets.
    """

    name: str
    kind: TaskKind
    id: int | None
    source: Source
    is_urgent: bool = False
    is_blocked: bool = False
    is_activated: bool = False
    procedure: Procedure | None = None


@dataclass(eq=False)
class Queue:
    """Kernels that share a library share its queues."""

    name: str
    is_input: bool
    id: int
    colors: np.ndarray  # a color or a channel for each PE
    source: Source
    is_named: bool = True  # by the program, and not picked by a compiler

    @property
    def side(self) -> str:
        return "input" if self.is_input else "output"


Whole = Scalar | int
Word = Whole | Address
Value = Word | Procedure


def is_constant(value: Value) -> bool:
    return not isinstance(value, Scalar) or value.register.is_constant


@dataclass(frozen=True)
class Element:
    """Without `storage`, `index` counts from the start of SRAM, as it does in a pointer."""

    type: ScalarType
    storage: Storage | None
    index: Word
    within: Storage | None = None  # that such an index is meant to stay inside
    subscript: Scalar | None = None  # and the program's own index into that

    @property
    def owner(self) -> Storage | None:
        return self.storage or self.within


@dataclass(frozen=True)
class InMemory:
    """An operand of a vector operation. `first` is an element of it, and all else counts such elements."""

    first: Element
    length: Whole  # in all
    stride: Whole  # of the innermost dimension
    dimensions: tuple[tuple[Whole, Whole], ...] = ()  # from the innermost: its length, the next one's stride
    phase: Whole = 0  # the elements to skip
    bounds: tuple[Scalar, Scalar] | None = None  # without storage: where its array starts and ends
    is_loaded: bool = False  # it already lies in a descriptor register

    def descriptor(self, has_options: bool = False) -> Descriptor:
        array = Address(self.first.storage) if self.first.storage else 0
        fields = array, self.first.index, self.length, self.stride, *sum(self.dimensions, ())
        dimensions = 1 + len(self.dimensions) if self.dimensions else dimensions_for(self.stride)
        return Descriptor(fields, dimensions, has_options)


@dataclass(frozen=True)
class OnQueue:
    queue: Queue
    length: Whole
    index: Whole = 0  # that each wavelet carries
    color: Whole = 0  # that an output queue takes, with Option.RECOLOR
    is_loaded: bool = False


@dataclass(frozen=True)
class InFifo:
    ring: Storage
    state: Storage
    length: Whole
    task: Task | None  # that a move at this end may activate


VectorOperand = InMemory | OnQueue | InFifo | Word | None


@dataclass(frozen=True)
class Descriptor:
    """What goes into a descriptor register."""

    fields: tuple[Word, ...]
    dimensions: int = 1
    has_options: bool = False  # that the code puts in as it loads it

    @property
    def registers(self) -> int:
        """Several dimensions need an extended register too, and one for each stride."""
        return 1 if self.dimensions == 1 else 2 + self.dimensions


FILE_REGISTERS = 16  # in each of the core's three files of descriptor registers
SHORT_STRIDES = range(-128, 128)  # that a descriptor of one dimension can hold


def dimensions_for(stride: Whole) -> int:
    """Elements in a line at a longer stride are described as a column of a matrix."""
    return 2 if isinstance(stride, int) and stride not in SHORT_STRIDES else 1


class Charge(Enum):
    """What an operation costs."""

    USUAL = auto()  # what its instructions do
    FREE = auto()  # nothing: it is a part of another hardware instruction, or an aid to debugging
    LOOP = auto()  # the counting, comparing and branching of a loop's round
    MAP = auto()  # the same for the hardware map
    FIELD = auto()  # putting a number into a descriptor
    COORDINATE = auto()  # finding the PE's column or row
    INDEX = auto()  # adding an array's address to a scaled index


@dataclass(eq=False, kw_only=True)
class Operation:
    source: Source = field(init=False)
    charge: Charge = Charge.USUAL
    takes_room: bool = True  # or else it stands for the same instructions as another


@dataclass(eq=False)
class Move(Operation):
    """An integer wraps to the result's type. If the move `is_exact`, that is a fault instead."""

    result: Scalar
    value: Value
    is_exact: bool = False


@dataclass(eq=False)
class Reinterpret(Operation):
    """The bits of `value`, from bit `first` up, as the result's type."""

    result: Scalar
    value: Scalar
    first: int = 0


@dataclass(eq=False)
class Arithmetic(Operation):
    """On integers, with one of the instructions from ADD to REMAINDER. It wraps as a move does."""

    result: Scalar
    op: Op
    a: Value
    b: Value
    is_exact: bool = False


@dataclass(eq=False)
class Compute(Operation):
    """On operands of the result's type. A comparison of floats gives 0 or 1."""

    result: Scalar
    function: Function
    a: Whole
    b: Whole = 0


@dataclass(eq=False)
class Convert(Operation):
    """To or from a float."""

    result: Scalar
    value: Scalar


@dataclass(eq=False)
class Load(Operation):
    result: Scalar
    element: Element


@dataclass(eq=False)
class Store(Operation):
    element: Element
    value: Value


@dataclass(eq=False)
class Label(Operation):
    is_counted: bool = False  # the top of a loop that is sure to end


@dataclass(eq=False)
class Branch(Operation):
    """Go to the label if the order of integer `a` against `b` is among `orders`."""

    orders: Order
    a: Whole
    b: Whole
    label: Label


@dataclass(eq=False)
class Jump(Operation):
    label: Label


@dataclass(eq=False)
class Call(Operation):
    callee: Procedure | Scalar
    arguments: tuple[Whole, ...] = ()
    result: Scalar | None = None
    is_last: bool = False  # the callee returns to the caller's caller


@dataclass(eq=False)
class Return(Operation):
    """The procedure's `result`, if it has one, has been assigned."""


@dataclass(eq=False)
class Enter(Operation):
    """What follows, up to the matching `Leave`, is an inlined copy of the procedure."""

    procedure: Procedure


@dataclass(eq=False)
class Leave(Operation):
    pass


@dataclass(eq=False)
class Check(Operation):
    """A fault if `value` is negative, or if its order against `limit` is not among `orders`."""

    bound: Bound
    value: Value
    orders: Order
    limit: Value


@dataclass(eq=False)
class Report(Operation):
    """Print a message, or end the run with it."""

    message: Message
    values: list[Scalar]
    fails: bool = False


@dataclass(eq=False)
class Vector(Operation):
    """destination = function(a, b, factor). With a `result` it may stop at a FIFO, and says where."""

    function: int
    type: ScalarType
    destination: VectorOperand
    a: VectorOperand
    b: VectorOperand = None
    factor: Whole = 0
    _: KW_ONLY
    is_packed: bool = False
    is_control: bool = False
    thread: int = isa.MAIN_THREAD
    priority: int = 0
    completion: Completion = Completion.NOTHING
    task: Task | None = None
    result: Scalar | None = None
    options: int = 0
    control_completion: Completion = Completion.NOTHING
    control_task: Task | None = None

    @property
    def operands(self) -> tuple[VectorOperand, ...]:
        return self.destination, self.a, self.b

    @property
    def scalars(self) -> list[Word]:
        factors = [self.factor] if self.function == Function.MULTIPLY_ADD else []
        return [each for each in (self.a, self.b, *factors) if isinstance(each, Scalar | int | Address)]


@dataclass(eq=False)
class Describe(Operation):
    """It only takes the time of loading descriptor registers. The image keeps their contents elsewhere."""

    descriptors: list[Descriptor]


@dataclass(eq=False)
class Delay(Operation):
    """Work of the chip or its runtime for which the image needs only the time: that of a machine constant."""

    constant: str
    is_vector_work: bool = False  # or else a profile counts it as scalar


@dataclass(eq=False)
class Schedule(Operation):
    """ACTIVATE, BLOCK or UNBLOCK a task."""

    op: Op
    task: Task


@dataclass(eq=False)
class Flush(Operation):
    queue: Queue
    task: Task


@dataclass(eq=False)
class Configure(Operation):
    """One of the instructions from SET_ROUTE to TIE_OUTPUT, or on a setting. The color may be a channel."""

    op: Op
    color: Whole
    settings: Whole = 0
    position: int = 0  # of a switch, or a `Setting`
    queue: Queue | None = None
    result: Scalar | None = None


@dataclass(eq=False)
class Timestamp(Operation):
    """The result's register gets all 48 bits."""

    result: Scalar


@dataclass(eq=False)
class Spend(Operation):
    cycles: int


@dataclass(eq=False)
class ReleaseHost(Operation):
    pass


def types_of(operation: Operation) -> list[ScalarType]:
    """Those of the values that it makes or stores."""
    holders = [operation, getattr(operation, "result", None), getattr(operation, "element", None)]
    return [holder.type for holder in holders if holder and hasattr(holder, "type")]
