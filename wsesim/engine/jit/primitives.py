"""What the engines need and Python lacks: set bits, exact float operations, and the host's memory."""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wsesim.engine.jit.decorators import inline, intrinsic
from wsesim.image.records import I64, LINE_BYTES, Record

VECTOR_WORDS = 8


@intrinsic(
    "%n = call i64 @llvm.cttz.i64(i64 %mask, i1 false)\nret i64 %n", "declare i64 @llvm.cttz.i64(i64, i1)"
)
def lowest_bit(mask: int) -> int:
    return int(mask & -mask).bit_length() - 1


@intrinsic(
    "%zeros = call i64 @llvm.ctlz.i64(i64 %number, i1 false)\n%n = sub i64 64, %zeros\nret i64 %n",
    "declare i64 @llvm.ctlz.i64(i64, i1)",
)
def bit_length(number: int) -> int: ...


@inline
def bits(mask: int) -> Iterator[int]:
    """The numbers of the set bits, lowest first. Python may call it too."""
    mask = int(mask)
    while mask:
        yield lowest_bit(mask)
        mask &= mask - 1


@intrinsic("%low = trunc i64 %word to i32\n%x = bitcast i32 %low to float\nret float %x")
def as_float(word: int) -> np.float32:
    """The float32 that has these bits."""


@intrinsic("%low = bitcast float %value to i32\n%word = zext i32 %low to i64\nret i64 %word")
def as_word(value: np.float32) -> int:
    """The bits of a float32."""


@intrinsic(
    "%x = call float @llvm.fma.f32(float %a, float %b, float %c)\nret float %x",
    "declare float @llvm.fma.f32(float, float, float)",
)
def fused_multiply_add(a: np.float32, b: np.float32, c: np.float32) -> np.float32:
    """a * b + c, rounded once."""


@intrinsic(
    """
    %line = inttoptr i64 %address to ptr
    call void @llvm.prefetch.p0(ptr %line, i32 0, i32 3, i32 1)
    ret void
    """,
    "declare void @llvm.prefetch.p0(ptr, i32, i32, i32)",
)
def prefetch(address: int) -> None:
    """Start loading a line of the cache. It is only a hint, so any address will do."""


@intrinsic(
    """
    %place = inttoptr i64 %address to ptr
    %low = load i32, ptr %place
    %word = zext i32 %low to i64
    ret i64 %word
    """
)
def load_word(address: int) -> int: ...


@intrinsic(
    """
    %place = inttoptr i64 %address to ptr
    %low = trunc i64 %word to i32
    store i32 %low, ptr %place
    ret void
    """
)
def store_word(address: int, word: int) -> None: ...


def _copying(type: str) -> str:
    return f"""
    %from = inttoptr i64 %source to ptr
    %to = inttoptr i64 %target to ptr
    %words = load {type}, ptr %from, align 4
    store {type} %words, ptr %to, align 4
    ret void
    """


@intrinsic(_copying("i32"))
def _copy_one(target: int, source: int) -> None: ...


@intrinsic(_copying("<4 x i32>"))
def _copy_four(target: int, source: int) -> None: ...


@inline
def copy_some(target: int, source: int, count: int) -> None:
    """From 1 to VECTOR_WORDS words of 32 bits, between addresses. Pieces overlap, which saves branches."""
    if count >= 4:
        for offset in (0, 4 * (count - 4)):
            _copy_four(target + offset, source + offset)
    else:
        for offset in (0, 4 * (count >> 1), 4 * (count - 1)):
            _copy_one(target + offset, source + offset)


def address_of(place: object) -> int:
    """Of a field or an element, in the host's memory. The translator knows this name."""


class Shared(Record, alignment=LINE_BYTES):
    """A number through which the host's threads hand work to one another."""

    value: I64


@intrinsic("%value = load atomic i64, ptr %shared acquire, align 8\nret i64 %value")
def acquire(shared: Shared) -> int:
    """Its value, and with that all which was written before it."""


@intrinsic("store atomic i64 %value, ptr %shared release, align 8\nret void")
def release(shared: Shared, value: int) -> None:
    """Set its value, once all earlier writes can be seen."""


@intrinsic(
    """
    %outcome = cmpxchg ptr %shared, i64 %old, i64 %new acquire monotonic
    %bit = extractvalue {i64, i1} %outcome, 1
    %is_done = zext i1 %bit to i64
    ret i64 %is_done
    """
)
def try_change(shared: Shared, old: int, new: int) -> bool:
    """Change its value, unless another thread has done so first."""
