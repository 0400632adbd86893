"""What the workers read and change."""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from wsesim.engine.model.state import Cursor
from wsesim.image.constants import MachineConstants
from wsesim.image.isa import Instruction, VectorOperation
from wsesim.image.records import I32, I64, U8, U16, U32, Flag, Record, Span
from wsesim.ipu.engine.isa import MAX_FIELDS
from wsesim.machine.ipu import CONSTANTS

MAX_WORKERS = 16
MAX_AMP_SIDE = 64


class Problem(IntEnum):
    """Why a vertex stopped. The comments say what `Worker.value` then holds."""

    NONE = 0
    INDEX = 1  # the index
    VECTOR_BOUNDS = 2  # the index of the element that lies outside
    LENGTH_MISMATCH = 3  # the source's length
    BAD_LENGTH = 4  # the length
    DIVISION_BY_ZERO = 5
    ASSERTION = 6
    MATRIX_SHAPES = 7  # the rows
    CYCLE_LIMIT = 8
    MATRIX_OVERLAP = 9
    UNWRITTEN = 10  # the index, as for the next two
    RACE = 11
    SHARED_WORD = 12
    OUT_OF_BOUNDS = 13  # the value that a check refuses, or that does not fit


class Binding(Record):
    """A field or a parameter of one vertex."""

    start: I64  # in elements, from the start of all tensors
    value: I64  # a field's length, or a parameter's bits
    phase: I64  # the field's address on its tile, modulo the widest access


class Instance(Record):
    """A vertex in a compute set."""

    codelet: I64
    bindings: I64  # its first


class Code(Record):
    """A compiled kind of vertex."""

    entry: I32
    members: U8  # fields and parameters
    team: U8
    is_assembly: Flag
    written: U32  # a bit for each field
    outputs: U32  # those that it only writes
    types: Annotated[list[U8], MAX_FIELDS]


class Transfer(Record):
    source: I64  # addresses among all tensors
    destination: I64
    bytes: I64
    sender: I64  # tiles
    receiver: I64


class Generator(Record):
    low: I64
    high: I64


class Printed(Record):
    tile: I32
    pc: I32
    cycle: I64
    value: U32


class Constants(MachineConstants, table=CONSTANTS):
    """The machine constants that the workers read."""


class Device(Record):
    words: Span[U32]  # all tensors, seen two ways
    halves: Span[U16]
    marks: Span[U8]  # one for each half
    has_unwritten: Flag  # some output has been left unfilled
    clocks: Span[I64]  # by tile
    busy: Span[I64]  # the cycles of each tile's workers, summed
    generators: Span[Generator]  # by tile and worker
    code: Span[Instruction]
    vector_operations: Span[VectorOperation]
    codelets: Span[Code]
    max_cycles: I64
    constants: Constants


class Job(Record):
    """A compute set."""

    tiles: Span[I64]
    firsts: Span[I64]  # where each of those starts in `instances`, and where the last ends
    instances: Span[Instance]
    bindings: Span[Binding]
    is_stochastic: Flag


class Worker(Record):
    """A thread of the host, which plays one worker after another."""

    registers: Span[I64]
    tile: I64
    number: I64
    instance: I64
    clock: I64
    free: Annotated[list[I64], MAX_WORKERS]  # when each worker of the tile is
    watched: I64  # the fields whose marks matter
    own_first: I64  # halves that this worker has written, and that need no further look
    own_end: I64
    destination: Cursor
    a: Cursor
    b: Cursor
    weights: Annotated[list[U32], MAX_AMP_SIDE * MAX_AMP_SIDE]
    sums: Annotated[list[U32], MAX_AMP_SIDE]
    printed: Span[Printed]
    printed_count: I64
    problem: U8
    pc: I32
    value: I64
    field: I64  # to which the problem applies
    mark: U8  # that a rival left there
