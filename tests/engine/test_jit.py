"""The compiled part of Python, against Python itself and NumPy."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import Annotated
from unittest import mock

import numpy as np
import pytest

from wsesim.engine.jit import library, memory, planes
from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.jit.planes import EDGES, LANES, SIDE, Plane
from wsesim.engine.jit.primitives import as_float, as_word, bit_length, bits, fused_multiply_add, lowest_bit
from wsesim.engine.jit.statements import Assembly
from wsesim.image.records import I8, I16, I32, I64, U8, U16, U32, Flag, Own, Record, Rows, Span, point

NUMBERS = (0, 1, -1, 2, -2, 3, 7, -7, 63, 64, 255, -256, 2**31 - 1, -(2**31), 2**32 + 5, -(2**47))


def native(*functions):
    """Compiled afresh, and not kept."""
    with mock.patch.multiple(library, kept=lambda _: None, keep=mock.Mock(), say=mock.Mock()):
        own = library.Library(__file__)
        calls = [own.entry_point(function) for function in functions]
        own.load()
    return calls[0] if len(calls) == 1 else calls


def wrapped(number):
    return (int(number) + 2**63) % 2**64 - 2**63


def operators(a: int, b: int, out: Span[I64]) -> None:
    out[0], out[1], out[2], out[3], out[4] = a + b, a - b, a * b, -a, ~a
    out[5], out[6], out[7], out[8], out[9] = a & b, a | b, a ^ b, a << (b & 63), a >> (b & 63)
    out[10], out[11], out[12], out[13], out[14], out[15] = a < b, a <= b, a == b, a != b, a > b, a >= b
    out[16], out[17], out[18], out[19], out[20] = a and b, a or b, not a, bool(a), (a and b) or 9
    out[21], out[22], out[23], out[24] = min(a, b, 3), max(a, b), abs(a), a if a > b else b + 1
    out[25], out[26], out[27] = 0 <= a < b, (a > 0) + (b > 0) << 2, -7 // 2 + (1 << 40) % 7
    if b:
        out[28], out[29] = a // b, a % b
        out[30], out[31] = divmod(b, 7)


def floats(a: int, b: int, out: Span[I64]) -> None:
    x, y = a * 0.37, float(b) + 0.5
    out[0], out[1], out[2], out[3] = int(x + y), int(x - y), int(x / y), int(-x)
    out[4], out[5], out[6] = int(math.sqrt(abs(x)) * 1e6), int(np.floor(x)), int(np.rint(y))
    out[7], out[8], out[9] = int(math.copysign(3.0, y)), int(max(x, b)), int(float(np.float32(x)) * 16)
    nan = x * math.nan
    out[10], out[11], out[12], out[13], out[14] = x < y, nan == nan, nan != nan, nan < y, nan >= y


def loops(a: int, b: int, out: Span[I64]) -> None:
    first, end = a % 11 - 5, b % 13 - 4
    for i in range(first, end):
        end -= 1  # the range has been fixed
        out[0] = 3 * out[0] + i
        i += 2
    for i in range(first, end, -2):
        out[1] = 3 * out[1] + i
    for i in range(end):
        for j in range(9):
            if j == i:
                continue
            if j > first:
                break
            out[2] += i * j
        out[3] += 1
    while first < 20:
        first += 3
        if first & 1:
            continue
        elif first > 15:
            break
        out[4] += first
    for number, value in enumerate((a, b, 5)):
        if value < 0:
            continue
        if value == 7:
            break
        out[5 + number] = value + 1


@inline
def pairs(count: int, mask: int) -> Iterator[tuple[int, int]]:
    for row in range(count):
        for bit in bits(mask):
            if bit != row:
                yield row, bit
        mask >>= 1


@compiled
def first_above(mask: int, least: int) -> tuple[int, bool]:
    for row, bit in pairs(3, mask):
        if row + bit > least:
            return bit, True
    return -1, False


@inline
def noted(out: Span[I64], value: int) -> int:
    out[0] = 5 * out[0] + 1 + (value & 3)
    return value


def calls(a: int, b: int, out: Span[I64]) -> None:
    row = mask = a & 0xFFFF  # the generator's variables are its own
    for one, other in pairs(b & 3, mask):
        if other == 2:
            continue
        if other == 12:
            break
        out[1] += one * other + row
    out[2], out[3] = first_above(mask, b & 15)
    out[4] = (noted(out, a) and noted(out, b)) or noted(out, 2)
    out[5] = noted(out, a) if b > 0 else noted(out, b)
    a, b = b, a
    out[6], out[7], out[8] = a, b, mask


@pytest.mark.parametrize("function", [operators, floats, loops, calls])
def test_compiled_code_computes_what_python_does(function):
    call = native(function)
    for a, b in product(NUMBERS, repeat=2):
        expected, actual = [0] * 32, np.zeros(32, np.int64)
        function(a, b, expected)
        call(a, b, actual)
        assert actual.tolist() == [*map(wrapped, expected)], (a, b)


def divide(a: int, b: int) -> int:
    return a // b + a % b


def test_a_division_by_zero_gives_zero():
    assert native(divide)(5, 0) == 0


def primitives(a: int, out: Span[I64]) -> None:
    out[0], out[1] = lowest_bit(a), bit_length(a)
    out[2] = as_word(fused_multiply_add(as_float(a), as_float(a), as_float(0xBF800000)))


def test_the_primitives():
    call, out = native(primitives), np.zeros(3, np.int64)
    call(0x3F800800, out)  # 1 + 2**-12, whose square less 1 is exact only if it is rounded once
    assert out.tolist() == [11, 30, np.float32(2**-11 + 2**-24).view(np.uint32)]


class Narrow(Record):
    i8: I8
    u8: U8
    i16: I16
    u16: U16
    flag: Flag
    i32: I32
    u32: U32


class Holder(Record):
    tag: U8
    narrow: Annotated[list[Narrow], 3]
    words: Span[U32]
    halves: Span[U16]
    rows: Rows[Narrow]
    own: Own[I64]
    behind: Annotated[list[I64], 2]


def store_and_load(holder: Holder, value: int, out: Span[I64]) -> None:
    n = holder.narrow[1]
    n.i8 = n.u8 = n.i16 = n.u16 = n.i32 = n.u32 = n.flag = value
    out[0], out[1], out[2], out[3], out[4], out[5], out[6] = n.i8, n.u8, n.i16, n.u16, n.flag, n.i32, n.u32


def test_a_field_wraps_as_numpy_does_and_leaves_its_neighbours_alone():
    call, holder, out = native(store_and_load), Holder.zeros(1), np.zeros(7, np.int64)
    for value in NUMBERS:
        call(holder, value, out)
        expected = tuple(np.array(value).astype(Narrow.dtype[name]).item() for name in Narrow.dtype.names)
        assert tuple(out) == expected
        assert holder["narrow"][0].tolist() == [(0,) * 7, expected, (0,) * 7]


def through_spans(holder: Holder) -> int:
    holder.words[1] = 0x12345678
    holder.halves[2] += 1
    for index in range(holder.rows.length):
        holder.rows[index].i16 -= index
    return holder.words[1] + holder.own[1]


def test_spans_reach_other_arrays_and_words_share_their_memory_with_halves():
    holder, words, rows = Holder.zeros(1), np.zeros(3, np.uint32), Narrow.zeros(6)
    for name, array in {"words": words, "halves": words.view(np.uint16), "rows": rows[::2]}.items():
        point(holder[name], array)
    holder["own"], holder["behind"] = (Own.dtype.itemsize, 2, 8), (1, 1 << 40)
    assert native(through_spans)(holder) == 0x12345679 + (1 << 40)
    assert (words.tolist(), rows["i16"].tolist()) == ([0, 0x12345679, 0], [0, 0, -1, 0, -2, 0])


def poke(holder: Holder, span: Span[I64], in_list: int, in_span: int) -> None:
    holder.narrow[in_list].u8, span[in_span] = 1, 1


@contextmanager
def checked_bounds():
    with mock.patch.object(memory, "CHECKS_BOUNDS", True), mock.patch.object(library, "CHECKS_BOUNDS", True):
        yield


def test_the_bounds_check_reports_an_access_and_keeps_it_from_happening():
    holder, room = Holder.zeros(1), np.zeros(4, np.int64)
    with checked_bounds():
        call = native(poke)
        for indices in ((3, 0), (-1, 0), (0, 2), (0, -1)):
            with pytest.raises(IndexError, match="poke went outside"):
                call(holder, room[1:3], *indices)
        call(holder, room[1:3], 2, 1)
    assert room.tolist() == [0, 1, 1, 0]
    assert holder["narrow"]["u8"].tolist() == [[1, 0, 1]]
    assert holder["words"]["start"] == holder["tag"] == 0


def test_an_array_of_another_type_is_refused():
    with pytest.raises(TypeError, match="in one piece"):
        native(primitives)(1, np.zeros(3, np.int32))


class Board(Record):
    a: Plane
    b: Plane
    results: Annotated[list[Plane], 15]


def on_planes(board: Board, lane: int, listed: Span[I64]) -> int:
    a, b, out = board.a, board.b, board.results
    out[0], out[1], out[2], out[3] = a & b, a | b, a ^ b, ~a
    out[4], out[5] = planes.from_west(a, b), planes.from_east(a, b)
    out[6], out[7] = planes.from_north(a, b), planes.from_south(a, b)
    out[8], out[9] = planes.only(lane), planes.filled(planes.has(a, lane))
    out[10] = planes.merged(a, planes.only(lane), b)
    for side in (0, 1, 2, 3):
        out[11 + side] = EDGES[side]
    count = 0
    for each in planes.lanes(a):
        listed[count], count = each, count + 1
    return count if a else -1


def test_planes_are_arrays_of_bits():
    call, rng, board = native(on_planes), np.random.default_rng(0), Board.zeros(1)
    (y, x), listed = np.indices((SIDE, SIDE)), np.zeros(LANES, np.int64)
    for lane in range(LANES):
        a, b = rng.random((2, SIDE, SIDE)) < rng.choice([0, 0.01, 0.5, 1])
        board["a"], board["b"] = (np.packbits(each, bitorder="little").view(np.uint64) for each in (a, b))
        count, one = call(board, lane, listed), SIDE * y + x == lane
        shifted = np.c_[b, a][:, 15:31], np.c_[a, b][:, 1:17], np.r_[b, a][15:31], np.r_[a, b][1:17]
        single = one, np.full_like(a, a.flat[lane]), np.where(one, b, a)
        expected = a & b, a | b, a ^ b, ~a, *shifted, *single, x == 0, x == 15, y == 0, y == 15
        actual = np.unpackbits(board["results"][0].view(np.uint8), bitorder="little")
        assert np.array_equal(actual.reshape(-1, SIDE, SIDE), expected)
        assert count == (a.sum() or -1)
        assert listed[: a.sum()].tolist() == np.flatnonzero(a).tolist()


def makes_a_list(a: int) -> int:
    return [a][0]


def loses_a_fraction(a: int) -> int:
    a = a * 0.5
    return a


def raises(a: int) -> int:
    raise ValueError(a)


@pytest.mark.parametrize("function", [makes_a_list, loses_a_fraction, raises])
def test_what_lies_outside_the_subset_is_refused_with_its_line(function):
    with pytest.raises(TypeError) as caught:
        str(Assembly([function]))
    assert caught.value.__notes__ == [f"in {__file__}:{function.__code__.co_firstlineno + 1}"]
