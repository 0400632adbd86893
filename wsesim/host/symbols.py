"""The host's view of names: symbols on a rectangle of PEs, exported functions, and states."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from wsesim.errors import CallError, quoted, suggest
from wsesim.image.contents import Entry, Image, Symbol, as_bf16, bf16_values, exactly_as
from wsesim.image.isa import NONE

Window = tuple[slice, slice]  # the rows and columns of a rectangle of PEs
Arguments = dict[int, list[int]]  # of a launch: their bits, for each kernel that takes part


class Sram(Protocol):
    """Rows of bytes at an address of each of some PEs, which are given by their indices."""

    def read(self, pes: np.ndarray, addresses: np.ndarray, size: int) -> np.ndarray: ...

    def write(self, pes: np.ndarray, addresses: np.ndarray, rows: np.ndarray) -> None: ...


def _symbol_names(image: Image) -> list[str]:
    """As in the SDK, the functions of a raw image have ids too."""
    tables = [(each.pointers, each.symbols, each.exports if image.is_raw else ()) for each in image.kernels]
    return list(dict.fromkeys(name for own in tables for table in own for name in table))


def symbol_id(image: Image, name: str) -> int:
    if name not in (names := _symbol_names(image)):
        raise CallError(f"no kernel has a symbol '{name}'", suggest(str(name), names))
    return names.index(name)


def symbol_name(image: Image, symbol: object) -> str:
    """From a name, an id, or the kernel's attribute itself."""
    for known in (known for kernel in image.kernels for known in kernel.symbols.values()):
        if symbol is not None and known.origin is symbol:
            return known.name
    if isinstance(symbol, str):
        return symbol
    names = _symbol_names(image)
    if not isinstance(symbol, int | np.integer) or not 0 <= symbol < len(names):
        fix = "get one with get_id(name), and check the argument order"
        raise CallError(f"{quoted(symbol)} is no symbol's id", fix)
    return names[symbol]


def launch_arguments(image: Image, name: str, args: tuple[Any, ...]) -> Arguments:
    exports = [kernel.exports for kernel in image.kernels]
    entries = {number: own[name] for number, own in enumerate(exports) if name in own}
    if not entries:
        known = set().union(*exports)
        fix = suggest(str(name), known) if known else f"export one with {image.debug.terms.export}"
        raise CallError(f"no kernel exports a function '{name}'", fix)
    return {number: _argument_bits(name, entry, args) for number, entry in entries.items()}


def arguments_in(image: Image, name: str, params: Any) -> list[Any]:
    """Those of a function, from a 32-bit word for each."""
    words = np.asarray(params).reshape(-1)
    words = words.view(np.uint32) if words.itemsize == 4 else words
    if words.size and words.dtype.kind not in "iu":
        raise CallError(f"call takes 32-bit words, not {words.dtype}", "use launch")
    entries = (each.exports[name] for each in image.kernels if name in each.exports)
    types = next((list(entry.parameters.values()) for entry in entries), [])
    typed = [word.astype(f"u{t.itemsize}").view(t) for word, t in zip(words, types, strict=False)]
    return [*typed, *words[len(typed) :]]


def _argument_bits(name: str, entry: Entry, args: tuple[Any, ...]) -> list[int]:
    if len(args) != len(entry.parameters):
        rule = f"'{name}' takes {len(entry.parameters)} arguments, not {len(args)}"
        raise CallError(rule, f"launch it with ({', '.join(entry.parameters)})", entry.source)
    bits = []
    for (parameter, dtype), given in zip(entry.parameters.items(), args, strict=True):
        if (value := exactly_as(given, dtype)) is None or value.ndim:
            rule = f"{parameter} is {dtype}, and cannot be {quoted(given)}"
            raise CallError(rule, "pass one such number", entry.source)
        bits.append(int(value.view(f"u{dtype.itemsize}")))
    return bits


def pes_with_state(image: Image, name: str, x: int | None, y: int | None) -> np.ndarray:
    """A mask of the PEs that have a state, in column x and row y if those are given."""
    known = [
        {n for states in kernel.state_machines for n in states.names.values()} for kernel in image.kernels
    ]
    having = [number for number, names in enumerate(known) if isinstance(name, str) and name in names]
    if not having:
        raise CallError(f"no kernel has a state {quoted(name)}", suggest(str(name), set().union(*known)))
    chosen = np.zeros(image.placement.shape, bool)
    chosen[slice(None) if y is None else int(y), slice(None) if x is None else int(x)] = True
    chosen &= np.isin(image.placement, having)
    if not chosen.any():
        raise CallError(f"none of these PEs has the state {name}", "check x and y, or leave them out")
    return chosen


def check_numbers(**numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, int | np.integer):
            raise CallError(f"{name} cannot be {quoted(number)}", "give a whole number")


def check_place(image: Image, x: int, y: int) -> None:
    for name, value, size in (("x", x, image.width), ("y", y, image.height)):
        if not isinstance(value, int | np.integer) or not 0 <= value < size:
            fix = f"give a whole number from 0 to {size - 1}"
            raise CallError(f"no PE has {name} = {quoted(value)}", fix)


def window(image: Image, x: int, y: int, width: int, height: int) -> Window:
    check_numbers(px=x, py=y, w=width, h=height)
    if not (0 <= x < x + width <= image.width and 0 <= y < y + height <= image.height):
        layout = f"the {image.width} x {image.height} layout"
        rule = f"{width} x {height} PEs from ({x}, {y}) are no part of {layout}"
        raise CallError(rule, "check px, py, w and h")
    return slice(y, y + height), slice(x, x + width)


@dataclass
class Region:
    """A symbol on the PEs from (x, y), `width` to the east and `height` to the south."""

    image: Image = field(compare=False)
    name: str
    x: int
    y: int
    width: int
    height: int
    _is_bf16 = False

    def __post_init__(self) -> None:
        image, x, y = self.image, self.x, self.y
        symbol_id(image, self.name)  # which refuses an unknown name
        self._window = window(image, x, y, self.width, self.height)
        placement = image.placement[self._window]
        self._symbols: dict[int, Symbol] = {}
        for number in np.unique(placement):
            if number < 0 or self.name not in image.kernels[number].symbols:
                at_y, at_x = np.argwhere(placement == number)[0]
                rule = f"PE ({x + at_x}, {y + at_y}) has no symbol '{self.name}'"
                raise CallError(rule, "choose PEs that have it")
            self._symbols[number] = image.kernels[number].symbols[self.name]
        if len({(symbol.dtype, symbol.is_bool, symbol.is_bf16) for symbol in self._symbols.values()}) > 1:
            fix = "copy for each kernel's PEs in turn"
            raise CallError(f"'{self.name}' has different types on these PEs", fix)
        first = next(iter(self._symbols.values()))
        self.dtype, self._is_bool, self._is_bf16 = first.dtype, first.is_bool, first.is_bf16
        self.length = min(symbol.length for symbol in self._symbols.values())

    def read(self, sram: Sram, count: int) -> np.ndarray:
        values = np.zeros((self.height, self.width, count), self.dtype)
        for rows, here, pes, addresses in self._bands(sram, count):
            values[rows][here] = sram.read(pes, addresses, count * self.dtype.itemsize).view(self.dtype)
        return values

    def write(self, sram: Sram, values: np.ndarray) -> None:
        for rows, here, pes, addresses in self._bands(sram, values.shape[-1]):
            sram.write(pes, addresses, np.ascontiguousarray(values[rows][here], self.dtype).view(np.uint8))

    def whole_length(self) -> int:
        if any(symbol.length != self.length for symbol in self._symbols.values()):
            fix = "copy for each kernel's PEs in turn, or a part of it with memcpy_h2d or memcpy_d2h"
            raise CallError(f"'{self.name}' has different lengths on these PEs", fix)
        return self.length

    def shape(self) -> tuple[int, ...]:
        """Of all that one PE has."""
        length, shapes = self.whole_length(), {symbol.shape for symbol in self._symbols.values()}
        if len(shapes) > 1:
            raise CallError(
                f"'{self.name}' has different shapes on these PEs", "copy for each kernel's PEs in turn"
            )
        return max(shapes, default=()) or (length,)

    def numbers(self, elements: np.ndarray) -> np.ndarray:
        """What elements of SRAM stand for."""
        return bf16_values(elements) if self._is_bf16 else elements

    def converted(self, values: np.ndarray) -> np.ndarray:
        if self._is_bool and values.dtype.kind in "iuf":
            values = values != 0
        if (converted := as_bf16(values) if self._is_bf16 else exactly_as(values, self.dtype)) is None:
            type = "bf16" if self._is_bf16 else self.dtype
            rule = f"'{self.name}' holds {type}, and these values do not fit in that"
            raise CallError(rule, "convert them first")
        return converted

    def checked(self, count: int) -> int:
        if not isinstance(count, int | np.integer) or not 1 <= count <= self.length:
            fix = f"copy 1 to {self.length} a PE"
            raise CallError(f"'{self.name}' has {self.length} elements, not {count}", fix)
        return count

    def _addresses(self) -> np.ndarray:
        """On each PE, or NONE where it is left alone."""
        by_kernel = np.full(len(self.image.kernels), NONE)
        by_kernel[list(self._symbols)] = [symbol.address for symbol in self._symbols.values()]
        return by_kernel[self.image.placement[self._window]]

    def _bands(self, sram: Sram, count: int) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        """Of so few rows that the copies on the way do not matter: a mask, its PEs, and their addresses."""
        addresses, step = self._addresses(), max(1, (1 << 18) // (self.width * count))
        for top in range(0, self.height, step):
            rows = slice(top, top + step)
            y, x = np.nonzero(here := addresses[rows] != NONE)
            pes = (self.y + top + y) * self.image.width + self.x + x
            yield rows, here, pes, self._followed(sram, pes, addresses[rows][here])

    def _followed(self, sram: Sram, pes: np.ndarray, addresses: np.ndarray) -> np.ndarray:
        """An array that the code swaps lies where its pointer says."""
        for number, symbol in self._symbols.items():
            if symbol.pointer is not None and (own := self.image.placement.flat[pes] == number).any():
                pointers = sram.read(pes[own], np.full(own.sum(), symbol.pointer), 2)
                addresses[own] = symbol.address_in(pointers, self.image.kernels[number].data_bytes)
        return addresses
