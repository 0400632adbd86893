"""The chip reads all floats of 16 bits in one format, which is chosen for the whole program."""

from __future__ import annotations

from wsesim.backend import ir
from wsesim.backend.program import Kernel
from wsesim.backend.types import BF16, F16, ScalarType
from wsesim.errors import CompileError, Source


def types_of(operation: ir.Operation) -> list[ScalarType]:
    """Those of the values that it makes or stores."""
    holders = [operation, *(getattr(operation, name, None) for name in ("result", "element"))]
    return [holder.type for holder in holders if holder and hasattr(holder, "type")]


def check_one_half(kernels: list[Kernel]) -> None:
    first: dict[ScalarType, Source] = {}
    for kernel in kernels:
        uses = [(storage.type, storage.source) for storage in kernel.storage]
        uses += [(type, each.source) for each in kernel.operations(ir.Operation) for type in types_of(each)]
        for type, source in uses:
            if type is F16 or type is BF16:
                first.setdefault(type, source)
    if len(first) > 1:
        rule = f"a program has one format for its floats of 16 bits: this uses bf16, and {first[F16]} f16"
        raise CompileError(
            rule, "choose one of the two, and use f32 or the bits in a u16 for the other", first[BF16]
        )
