"""A symbol on a window of PEs: its type, its length, and where it lies on each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from wsesim.errors import CallError, quoted, suggest
from wsesim.host.symbols import symbol_id
from wsesim.host.windows import Window, check_place, first_pe, rows_and_columns, shape_of, window
from wsesim.image.contents import Image, Symbol, as_bf16, bf16_values, exactly_as
from wsesim.image.isa import NONE

_BAND_ELEMENTS = 1 << 18  # so few that the copies on the way take little memory


class Sram(Protocol):
    """Rows of bytes at an address of each of some PEs, which are given by their indices."""

    def read(self, pes: np.ndarray, addresses: np.ndarray, size: int) -> np.ndarray: ...

    def write(self, pes: np.ndarray, addresses: np.ndarray, rows: np.ndarray) -> None: ...


@dataclass
class Region:
    image: Image = field(compare=False)
    name: str
    pes: Window

    def __post_init__(self) -> None:
        image, placement = self.image, self.image.placement[self.pes]
        self._symbols: dict[int, Symbol] = {}  # by kernel
        for number in np.unique(placement):
            if number == NONE or self.name not in image.kernels[number].symbols:
                symbol_id(image, self.name)  # which has a better message for an unknown name
                rule = f"{first_pe(self.pes, placement == number)} has no symbol '{self.name}'"
                raise CallError(rule, "choose PEs that have it")
            self._symbols[number] = image.kernels[number].symbols[self.name]
        self._take_type(list(self._symbols.values()))

    def read(self, sram: Sram, count: int) -> np.ndarray:
        """The first elements on each PE, indexed [y, x, element]."""
        values = np.zeros((*shape_of(self.pes), count), self.dtype)
        for rows, here, pes, addresses in self._bands(sram, count):
            values[rows][here] = sram.read(pes, addresses, count * self.dtype.itemsize).view(self.dtype)
        return values

    def write(self, sram: Sram, values: np.ndarray) -> None:
        for rows, here, pes, addresses in self._bands(sram, values.shape[-1]):
            sram.write(pes, addresses, np.ascontiguousarray(values[rows][here], self.dtype).view(np.uint8))

    def length(self) -> int:
        """Of all that one PE has."""
        lengths = self._lengths()
        if len(lengths) > 1:
            raise self._differing("lengths", ", or a part of it with memcpy_h2d or memcpy_d2h")
        return lengths.pop()

    def shape(self) -> tuple[int, ...]:
        """Likewise."""
        length, shapes = self.length(), {symbol.shape for symbol in self._symbols.values()}
        if len(shapes) > 1:
            raise self._differing("shapes")
        return max(shapes, default=()) or (length,)

    def check_count(self, count: int) -> None:
        if count > (most := min(self._lengths())):
            raise CallError(f"'{self.name}' has {most} elements, not {count}", f"copy 1 to {most} a PE")

    def numbers(self, elements: np.ndarray) -> np.ndarray:
        """What elements of SRAM stand for."""
        return bf16_values(elements) if self._is_bf16 else elements

    def elements(self, numbers: np.ndarray) -> np.ndarray:
        """What the host's numbers become in SRAM."""
        if self._is_bool and numbers.dtype.kind in "iuf":
            numbers = numbers != 0
        elements = as_bf16(numbers) if self._is_bf16 else exactly_as(numbers, self.dtype)
        if elements is None:
            type = "bf16" if self._is_bf16 else self.dtype
            rule = f"'{self.name}' holds {type}, and these values do not fit in that"
            raise CallError(rule, "convert them first")
        return elements

    def _take_type(self, symbols: list[Symbol]) -> None:
        types = {(symbol.dtype, symbol.is_bool, symbol.is_bf16) for symbol in symbols}
        if len(types) > 1:
            raise self._differing("types")
        self.dtype, self._is_bool, self._is_bf16 = types.pop()

    def _differing(self, what: str, other_fix: str = "") -> CallError:
        rule = f"'{self.name}' has different {what} on these PEs"
        return CallError(rule, f"copy for each kernel's PEs in turn{other_fix}")

    def _lengths(self) -> set[int]:
        return {symbol.length for symbol in self._symbols.values()}

    def _addresses(self) -> np.ndarray:
        """On each PE, or NONE where it is left alone."""
        by_kernel = np.full(len(self.image.kernels), NONE)
        by_kernel[list(self._symbols)] = [symbol.address for symbol in self._symbols.values()]
        return by_kernel[self.image.placement[self.pes]]

    def _bands(self, sram: Sram, count: int) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        """For a few rows at a time: those rows, a mask over them, its PEs, and their addresses."""
        rows, columns = rows_and_columns(self.pes)
        addresses, step = self._addresses(), max(1, _BAND_ELEMENTS // (len(columns) * count))
        for top in range(0, len(rows), step):
            band = slice(top, top + step)
            here = addresses[band] != NONE
            row, column = np.nonzero(here)
            y, x = rows[top] + row * rows.step, columns.start + column * columns.step
            pes = y * self.image.width + x
            yield band, here, pes, self._after_swaps(sram, pes, addresses[band][here])

    def _after_swaps(self, sram: Sram, pes: np.ndarray, addresses: np.ndarray) -> np.ndarray:
        """An array that the code swaps lies where its pointer says."""
        for number, symbol in self._symbols.items():
            if symbol.pointer is not None and (own := self.image.placement.flat[pes] == number).any():
                pointers = sram.read(pes[own], np.full(own.sum(), symbol.pointer), 2)
                addresses[own] = symbol.address_in(pointers, self.image.kernels[number].data_bytes)
        return addresses


def variable_on(image: Image, name: str, x: int, y: int) -> Region:
    """A PE's own variable, even if the host knows a pointer by its name."""
    check_place(image, x, y)
    number = image.placement[y, x]
    symbols = image.kernels[number].symbols if number != NONE else {}
    if name not in symbols:
        raise CallError(f"PE ({x}, {y}) has no variable {quoted(name)}", suggest(str(name), symbols))
    return Region(image, name, window(image, x, y, 1, 1))
