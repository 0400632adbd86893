"""The scalar types of PE code."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from wsesim.backend.types import BF16, CONTINUATION, F16, F32, I16, I32, U16, U32, ScalarType
from wsesim.errors import quoted
from wsesim.frontends.python.dsl.arguments import refusal

BOOL = replace(I16)  # an i16 in all but identity: what is assigned to it becomes 0 or 1

# To a type checker, PE code is ordinary Python on ints and floats.
if TYPE_CHECKING:
    i16 = int
    u16 = int
    i32 = int
    u32 = int
    f16 = float
    bf16 = float
    f32 = float
    Continuation = Any
else:
    i16, u16, i32, u32, f16, bf16, f32, Continuation = I16, U16, I32, U32, F16, BF16, F32, CONTINUATION

_SPELLINGS = {int: I32, float: F32, bool: BOOL} | {t.dtype.type: t for t in (I16, U16, F16, I32, U32, F32)}


def find_type(spelling: object) -> ScalarType | None:
    if isinstance(spelling, ScalarType):
        return spelling
    return _SPELLINGS.get(spelling) if isinstance(spelling, type) else None


def scalar_type(spelling: object) -> ScalarType:
    if found := find_type(spelling):
        return found
    raise refusal(f"{quoted(spelling)} is not a type of PE code", "use i16, u16, i32, u32, f16, bf16 or f32")
