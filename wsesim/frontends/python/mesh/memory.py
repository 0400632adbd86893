"""A kernel's storage in SRAM's order: descriptors and scalars, then arrays and FIFOs as they were made."""

from __future__ import annotations

import math
from collections.abc import Collection
from itertools import pairwise

import numpy as np

from wsesim.backend.ir import Storage
from wsesim.backend.sram import addresses_of
from wsesim.backend.types import BF16, I32, U16, U32, ScalarType
from wsesim.errors import CompileError
from wsesim.frontends.python.dsl.storage import Array, ColorVariable, Declaration, Descriptor, Fifo, Variable
from wsesim.frontends.python.dsl.types import BOOL
from wsesim.frontends.python.mesh.members import Members
from wsesim.frontends.python.translate.slices import DescriptorField
from wsesim.image.contents import as_bf16, exactly_as
from wsesim.image.isa import FifoWord
from wsesim.machine import Machine

FIFO_STATE = ".state"


def find_storage(
    members: Members, shape: tuple[int, ...], machine: Machine, swapped: Collection[Array]
) -> dict[str, Storage]:
    """By name."""
    found: dict[str, Storage] = {}

    def add(origin: Declaration, type: ScalarType, length: int, align: int, part: str = "") -> Storage:
        if (name := members.name(origin) + part) in found:
            raise CompileError(f"two declarations are both called {name}", "change a key", origin.source)
        found[name] = Storage(name, type, length, align, origin.source, origin=origin, is_bool=type is BOOL)
        found[name].is_bf16 = type is BF16
        return found[name]

    for descriptor in members.declared(Descriptor):
        add(descriptor, I32, len(DescriptorField), I32.bytes)
    for variable in sorted(members.declared(Variable), key=lambda variable: -variable.type.bytes):
        scalar = add(variable, variable.type, 1, variable.type.bytes)
        scalar.initial, scalar.holds_color = _initial(variable, shape), isinstance(variable, ColorVariable)
    for each in members.declared(Array, Fifo):
        if isinstance(each, Array):
            array = add(each, each.type, each.length, each.align)
            array.initial, array.shape = _initial(each, shape), each.shape if len(each.shape) > 1 else ()
        elif isinstance(each, Fifo):
            add(each, each.type, each.length, machine["sram.fifo_align_bytes"])
            add(each, U32, len(FifoWord), U32.bytes, FIFO_STATE)
    # Descriptors and pointers count in elements from the start of SRAM.
    starts = {each: address // each.type.bytes for each, address in addresses_of(found.values()).items()}
    _load_descriptors(found, starts, members)
    _add_pointers(found, starts, members, swapped)
    return found


def _load_descriptors(found: dict[str, Storage], starts: dict[Storage, int], members: Members) -> None:
    """Those that point somewhere from the start."""
    for descriptor in members.declared(Descriptor):
        if not (part := descriptor.initial):
            continue
        try:
            array = found[members.name(part.array)]
        except CompileError as error:
            error.source = descriptor.source
            raise
        axes = [axis for axis in part.axes if axis[0] != 1] or [(1, 1)]
        if any(outer[1] != math.prod(inner) for outer, inner in pairwise(axes)):
            rule = "a descriptor cannot hold a block whose rows do not follow one another"
            raise CompileError(rule, "give it a row, a column or whole rows", descriptor.source)
        fields = starts[array] + part.start, math.prod(axis[0] for axis in axes), axes[-1][1]
        found[members.name(descriptor)].initial = np.array(fields, np.int32)


def _add_pointers(
    found: dict[str, Storage], starts: dict[Storage, int], members: Members, arrays: Collection[Array]
) -> None:
    """For the arrays that the code swaps."""
    for each in (each for each in members.declared(Array) if each in arrays):
        array = found[members.name(each)]
        if alias := members.aliases.get(id(each)):
            rule = f"{array.name} is swapped, and is also called {alias}, which would move with it"
            raise CompileError(
                rule, f"give it one name, or let the other be the slice {array.name}[:]", each.source
            )
        if not U16.holds(first := starts[array]):
            rule = f"{array.name} lies beyond the reach of a pointer, which has 16 bits"
            raise CompileError(rule, "declare it earlier, or swap descriptors", each.source)
        name, initial = f"<place of {array.name}>", np.array([first], np.uint16)
        array.pointer = found[name] = Storage(name, U16, 1, U16.bytes, each.source, initial)


def _initial(stored: Variable | Array, mesh: tuple[int, ...]) -> np.ndarray | None:
    if stored.initial is None:
        return None
    values = as_bf16(stored.initial) if stored.type is BF16 else exactly_as(stored.initial, stored.type.dtype)
    if values is None:
        fix = "give numbers that the type can hold, or choose another type"
        raise CompileError(f"the initial value is not of type {stored.type}", fix, stored.source)
    own = stored.shape if isinstance(stored, Array) else ()
    try:
        np.broadcast_to(values, (*mesh, *own))
    except ValueError:
        rule = f"the initial value has the shape {values.shape}, which does not broadcast to {(*mesh, *own)}"
        raise CompileError(rule, "index it [y, x], and an array's by element last", stored.source) from None
    if len(own) > 1:
        pes = values.shape[: -len(own)]
        return np.broadcast_to(values, (*pes, *own)).reshape(*pes, -1)
    return values if own else values[..., np.newaxis]
