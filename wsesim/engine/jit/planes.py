"""One bit for each of 16 x 16 lanes, row by row, in the widest registers that the host has."""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wsesim.engine.jit.decorators import inline, intrinsic
from wsesim.engine.jit.primitives import bits

SIDE_BITS = 4
SIDE = 1 << SIDE_BITS
LANES = SIDE * SIDE
WORD_LANES = 64
WORDS = LANES // WORD_LANES


class Plane:
    """In Python it is only a constant, or a field's type. Compiled code has its operators."""

    dtype = np.dtype((np.uint64, WORDS))
    alignment = LANES // 8

    def __init__(self, *words: int) -> None:
        self.words = words

    def __and__(self, other: Plane) -> Plane: ...

    def __or__(self, other: Plane) -> Plane: ...

    def __xor__(self, other: Plane) -> Plane: ...

    def __invert__(self) -> Plane: ...


NO_LANES, ALL = Plane(*[0] * WORDS), Plane(*[-1] * WORDS)
_FIRST_COLUMN, _FIRST_ROW = 0x0001_0001_0001_0001, 0xFFFF
EDGES = (  # to the west, east, north and south
    Plane(*[_FIRST_COLUMN] * WORDS),
    Plane(*[_FIRST_COLUMN << SIDE - 1] * WORDS),
    Plane(_FIRST_ROW, 0, 0, 0),
    Plane(0, 0, 0, _FIRST_ROW << WORD_LANES - SIDE),
)


def _all(type: str, count: int, value: object) -> str:
    return f"<{', '.join([f'{type} {value}'] * count)}>"


def _spread(name: str) -> str:
    """Makes %{name}s, with a copy of %{name} in each word."""
    return f"""
    %{name}0 = insertelement <4 x i64> poison, i64 %{name}, i64 0
    %{name}s = shufflevector <4 x i64> %{name}0, <4 x i64> poison, <4 x i32> zeroinitializer
    """


@intrinsic(f"%word = sub i64 0, %bit {_spread('word')} ret <4 x i64> %words")
def filled(bit: int) -> Plane:
    """All lanes if the bit is 1, and none if it is 0."""


@intrinsic(
    f"""
    %number = lshr i64 %lane, 6
    %place = and i64 %lane, 63
    %word = shl i64 1, %place
    {_spread("number")} {_spread("word")}
    %is_here = icmp eq <4 x i64> %numbers, <i64 0, i64 1, i64 2, i64 3>
    %plane = select <4 x i1> %is_here, <4 x i64> %words, <4 x i64> zeroinitializer
    ret <4 x i64> %plane
    """
)
def only(lane: int) -> Plane: ...


@intrinsic("%word = extractelement <4 x i64> %plane, i64 %number\nret i64 %word")
def word_of(plane: Plane, number: int) -> int: ...


@intrinsic(
    """
    %are_set = icmp ne <4 x i64> %plane, zeroinitializer
    %narrow = bitcast <4 x i1> %are_set to i4
    %mask = zext i4 %narrow to i64
    ret i64 %mask
    """
)
def busy_words(plane: Plane) -> int:
    """The set of those that have a lane."""


@inline
def has(plane: Plane, lane: int) -> int:
    """1 or 0."""
    word = word_of(plane, (lane >> 6) & (WORDS - 1))
    return word >> (lane & (WORD_LANES - 1)) & 1


@inline
def lanes(plane: Plane) -> Iterator[int]:
    for number in bits(busy_words(plane)):
        for bit in bits(word_of(plane, number)):
            yield number * WORD_LANES + bit


@inline
def merged(plane: Plane, chosen: Plane, others: Plane) -> Plane:
    """The plane, with the chosen lanes taken from another."""
    return plane ^ (plane ^ others) & chosen


@inline
def with_lane(plane: Plane, lane: int, bit: int) -> Plane:
    """The plane, with the lowest bit of a number in one lane."""
    return merged(plane, only(lane), filled(bit & 1))


def _on_rows(work: str) -> str:
    """`work` makes %rows from the rows %own and %other."""
    return f"""
    %own = bitcast <4 x i64> %here to <16 x i16>
    %other = bitcast <4 x i64> %beyond to <16 x i16>
    {work}
    %plane = bitcast <16 x i16> %rows to <4 x i64>
    ret <4 x i64> %plane
    """


def _sideways(own: str, other: str) -> str:
    return _on_rows(f"""
    %kept = {own} <16 x i16> %own, {_all("i16", SIDE, 1)}
    %edge = {other} <16 x i16> %other, {_all("i16", SIDE, SIDE - 1)}
    %rows = or <16 x i16> %kept, %edge
    """)


def _lengthways(upper: str, lower: str, first: int) -> str:
    rows = ", ".join(f"i32 {row}" for row in range(first, first + SIDE))
    return _on_rows(f"%rows = shufflevector <16 x i16> %{upper}, <16 x i16> %{lower}, <16 x i32> <{rows}>")


@intrinsic(_sideways("shl", "lshr"))
def from_west(here: Plane, beyond: Plane) -> Plane:
    """For each lane, the bit of its neighbour on that side. `beyond` is the plane that lies there."""


@intrinsic(_sideways("lshr", "shl"))
def from_east(here: Plane, beyond: Plane) -> Plane: ...


@intrinsic(_lengthways("other", "own", SIDE - 1))
def from_north(here: Plane, beyond: Plane) -> Plane: ...


@intrinsic(_lengthways("own", "other", 1))
def from_south(here: Plane, beyond: Plane) -> Plane: ...
