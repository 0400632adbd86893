"""Tensors, which lie on tiles, and views of them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from wsesim.backend.types import ScalarType
from wsesim.errors import quoted
from wsesim.frontends.python.dsl.arguments import refusal

MAX_PIECES = 1 << 27


@dataclass(frozen=True, eq=False)
class Tensor:
    """Elements in row-major order. Those from `_bounds[i]` up to the next bound lie on `_tiles[i]`."""

    name: str
    type: ScalarType
    shape: tuple[int, ...]
    _bounds: np.ndarray = field(repr=False)
    _tiles: np.ndarray = field(repr=False)
    _address: int = field(repr=False)  # in the bytes that hold all tensors on the host
    _is_remote: bool = field(default=False, repr=False)  # its one "tile" then stands for an IPU's memory

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def _row_size(self) -> int:
        return self.size // self.shape[0]

    def __getitem__(self, key: Any) -> View:
        """A piece for each chosen row, which further indices narrow. The elements are NumPy's."""
        rows, *inner = key if isinstance(key, tuple) and key else (key,)
        if len(inner) >= len(self.shape) or (isinstance(key, tuple) and not key):
            rule = f"'{self.name}' has the shape {self.shape}, and is given {len(key)} indices"
            raise refusal(rule, "give at most one for each axis; several rows go in a list")
        if isinstance(rows, slice):
            chosen = _sliced(self.shape[0], rows)
            _check_pieces(len(chosen))
            # A step that is too large for NumPy leaves at most one row.
            rows = list(chosen) if len(chosen) < 2 else np.arange(chosen.start, chosen.stop, chosen.step)
        start, length = self._part_of_a_row(inner)
        return self.pieces(self._indices(rows, 0) * self._row_size + start, length)

    def _part_of_a_row(self, indices: list[Any]) -> tuple[int, int]:
        """The start and the length of what these indices choose on the later axes."""
        start, length, stride = 0, self._row_size, self._row_size
        for axis, index in enumerate(indices, 1):
            is_single = length == stride  # each earlier axis has given just one index
            side = self.shape[axis]
            stride //= side
            if isinstance(index, int | np.integer):
                first = int(self._indices(index, axis)[0])
                index = slice(first, first + 1)
            span = _sliced(side, index) if isinstance(index, slice) else None
            if span is None or span.step != 1 or not (is_single or len(span) == side):
                rule = "only numbers, and then a slice without a step, can follow the rows"
                raise refusal(rule, "use tensor.pieces, since a piece is one run of elements")
            if is_single:
                start, length = start + span.start * stride, len(span) * stride
        return start, length

    def _indices(self, given: Any, axis: int) -> np.ndarray:
        indices, side = whole_numbers(given, "indices"), self.shape[axis]
        if (wrong := indices[(indices < -side) | (indices >= side)]).size:
            what = f"index {wrong[0]} on axis {axis}" if axis else f"row {wrong[0]}"
            raise refusal(f"'{self.name}' has no {what}", f"use 0 to {side - 1}")
        return indices % side

    def pieces(self, starts: ArrayLike, lengths: ArrayLike) -> View:
        """Runs of elements, counted in row-major order."""
        first, length = whole_numbers(starts, "starts"), whole_numbers(lengths, "lengths")
        if 1 not in (len(first), len(length)) and len(first) != len(length):
            raise refusal(f"there are {len(first):,} starts and {len(length):,} lengths", "match the two")
        first, length = np.broadcast_arrays(first, length)
        _check_pieces(len(first))
        if (wrong := np.flatnonzero((first < 0) | (length < 0) | (length > self.size - first))).size:
            rule = f"{length[wrong[0]]:,} elements from {first[wrong[0]]:,} on are no part of '{self.name}'"
            raise refusal(rule, f"stay within its {self.size:,}")
        return View(self, first, length)

    def _interval(self, elements: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._bounds[1:-1], elements, "right")

    def _tiles_of(self, elements: np.ndarray) -> np.ndarray:
        return self._tiles[self._interval(elements)]


@dataclass(frozen=True, eq=False)
class View:
    """Pieces of a tensor. A copy takes them one after another; a compute set gives each vertex one."""

    tensor: Tensor
    _starts: np.ndarray = field(repr=False)
    _lengths: np.ndarray = field(repr=False)
    _counts: np.ndarray | None = field(default=None, repr=False)  # if grouped, the pieces of each vertex

    def __getitem__(self, _: object) -> NoReturn:
        fix = "write tensor[rows, low:high], or use tensor.pieces"
        raise refusal("a view cannot be indexed further", fix)

    def grouped(self, counts: ArrayLike) -> View:
        """For vertices that each take so many of the pieces, joined into one vector."""
        counts, pieces = whole_numbers(counts, "counts"), len(self._starts)
        if len(counts) == 1 and counts[0] > 0:
            counts = np.repeat(counts, pieces // counts[0])
        if counts.sum() != pieces or ((counts < 0) | (counts > pieces)).any():
            raise refusal(f"these groups do not add up to the view's {pieces:,} pieces", "check the counts")
        return replace(self, _counts=counts)

    @property
    def size(self) -> int:
        return int(self._lengths.sum())

    def _spans(self) -> tuple[np.ndarray, np.ndarray]:
        """The starts and the ends of the pieces that are not empty."""
        is_filled = self._lengths > 0
        return self._starts[is_filled], (self._starts + self._lengths)[is_filled]


def _sliced(count: int, part: slice) -> range:
    try:
        return range(count)[part]
    except (TypeError, ValueError):
        fix = "give whole numbers, and a step other than 0"
        raise refusal(f"a tensor has no {quoted(part)}", fix) from None


def _check_pieces(count: int) -> None:
    if count > MAX_PIECES:
        raise refusal(f"a view cannot have over {MAX_PIECES:,} pieces", "use fewer and longer rows")


def whole_numbers(values: Any, what: str) -> np.ndarray:
    try:
        numbers = np.asarray(values)
    except ValueError:
        numbers = np.array(None)
    _check_pieces(numbers.size)
    if numbers.size and (numbers.dtype.kind not in "iu" or int(numbers.max()) >= 1 << 63):
        fix = "give one, or an array of them; np.flatnonzero turns a mask into numbers"
        raise refusal(f"{what} must be whole numbers, not {quoted(values)}", fix)
    return numbers.astype(np.int64).ravel()  # a copy, since the caller may change the array


def as_view(value: Any, what: str) -> View:
    """A whole tensor is one piece."""
    if isinstance(value, Tensor):
        return value.pieces(0, value.size)
    if not isinstance(value, View):
        raise refusal(f"{what} must be a tensor or a view of one, not {quoted(value)}", "use graph.tensor")
    return value


def offsets(counts: np.ndarray) -> np.ndarray:
    """Where each run starts, if runs of these lengths are laid end to end."""
    return np.cumsum(counts) - counts


def ramps(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths laid end to end: each item's run, and its place in that."""
    runs = np.repeat(np.arange(len(counts)), counts)
    return runs, np.arange(len(runs)) - offsets(counts)[runs]
