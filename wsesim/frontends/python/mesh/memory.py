"""A kernel's storage in SRAM's order: descriptors and scalars, then arrays and FIFOs as they were made."""

from __future__ import annotations

import numpy as np

from wsesim.backend.ir import Storage
from wsesim.backend.types import I32, U32, ScalarType
from wsesim.errors import CompileError
from wsesim.frontends.python.dsl.storage import Array, ColorVariable, Declaration, Descriptor, Fifo, Variable
from wsesim.frontends.python.dsl.types import BOOL
from wsesim.frontends.python.mesh.members import Members
from wsesim.frontends.python.translate.slices import DescriptorField
from wsesim.image.contents import exactly_as
from wsesim.image.isa import FifoWord
from wsesim.machine import Machine

FIFO_STATE = ".state"


def find_storage(members: Members, shape: tuple[int, ...], machine: Machine) -> dict[str, Storage]:
    """By name."""
    found: dict[str, Storage] = {}

    def add(origin: Declaration, type: ScalarType, length: int, align: int, part: str = "") -> Storage:
        if (name := members.name(origin) + part) in found:
            raise CompileError(f"two declarations are both called {name}", "change a key", origin.source)
        found[name] = Storage(name, type, length, align, origin.source, origin=origin, is_bool=type is BOOL)
        return found[name]

    for descriptor in members.declared(Descriptor):
        add(descriptor, I32, len(DescriptorField), I32.bytes)
    for variable in sorted(members.declared(Variable), key=lambda variable: -variable.type.bytes):
        scalar = add(variable, variable.type, 1, variable.type.bytes)
        scalar.initial, scalar.holds_color = _initial(variable, shape), isinstance(variable, ColorVariable)
    for each in members.declared(Array, Fifo):
        if isinstance(each, Array):
            add(each, each.type, each.length, each.align).initial = _initial(each, (*shape, each.length))
        elif isinstance(each, Fifo):
            add(each, each.type, each.length, machine["sram.fifo_align_bytes"])
            add(each, U32, len(FifoWord), U32.bytes, FIFO_STATE)
    return found


def _initial(stored: Variable | Array, shape: tuple[int, ...]) -> np.ndarray | None:
    if stored.initial is None:
        return None
    values = exactly_as(stored.initial, stored.type.dtype)
    if values is None:
        fix = "give numbers that the type can hold, or choose another type"
        raise CompileError(f"the initial value is not of type {stored.type}", fix, stored.source)
    try:
        np.broadcast_to(values, shape)
    except ValueError:
        rule = f"the initial value has the shape {values.shape}, which does not broadcast to {shape}"
        raise CompileError(rule, "index it [y, x], and an array's by element last", stored.source) from None
    return values if isinstance(stored, Array) else values[..., np.newaxis]
