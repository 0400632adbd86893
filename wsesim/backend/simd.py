"""The time of the chip's vector instructions that the image lacks, and does as a loop over the elements."""

from __future__ import annotations

from wsesim.backend import ir
from wsesim.backend.builder import Builder, temporary
from wsesim.backend.ir import Label, Scalar, Whole
from wsesim.backend.types import I32
from wsesim.image.isa import Op, Order
from wsesim.machine import Machine

# The manual gives each of them the SIMD width of an instruction that the image has.
SUM, HALF_CONVERSION, OTHER = "vector.width_32", "vector.compare_width_16", "vector.compare_width_32"


def group_size(machine: Machine, width: str, sources: int) -> int:
    """The dense elements of a cycle. Each measured instruction with two vector sources has half its width."""
    return max(machine[width] // max(sources, 1), 1)


def pace(builder: Builder, index: Scalar, mask: Whole) -> None:
    """A cycle for the first element of each group. `mask` is their size less one."""
    later = Label()
    if isinstance(mask, Scalar) or mask:
        with builder.free():
            place = builder.emit(ir.Arithmetic(temporary(I32), Op.AND, index, mask)).result
            builder.emit(ir.Branch(~Order.EQUAL, place, 0, later))
    builder.emit(ir.Delay("core.alu_cycles", is_vector_work=True))
    builder.emit(later)
