"""The host's view of a raw image's memory, where a name may stand for a pointer that the code can move."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wsesim.errors import CallError, Source, counted, quoted, suggest, warn
from wsesim.host.symbols import Region, Window, check_place, symbol_id
from wsesim.image.contents import Image, Symbol
from wsesim.image.isa import NONE

Steps = tuple[int, int]  # from one row of a strided copy to the next, and from one column to the next
Group = tuple[int, int, np.ndarray]  # a kernel, an address, and the PEs of the window that have both


@dataclass(init=False)
class Pointee(Region):
    """Elements from an address on, which differs from PE to PE. PEs in no group are left alone."""

    _groups: list[Group]
    dtype: np.dtype

    def __init__(self, image: Image, name: str, pes: Window, groups: list[Group], dtype: np.dtype) -> None:
        self.image, self.name, self._window, self._groups = image, name, pes, groups
        self.y, self.x = (axis.start for axis in pes)
        self.height, self.width = (axis.stop - axis.start for axis in pes)
        self.dtype, self._is_bool, self._symbols = dtype, False, {}

    def row(self, row: int) -> Pointee:
        groups = [(number, address, here[row : row + 1]) for number, address, here in self._groups]
        pes = slice(self.y + row, self.y + row + 1), self._window[1]
        return Pointee(self.image, self.name, pes, groups, self.dtype)

    def whole_length(self) -> int:
        """Up to the end of the variable that it points into."""
        lengths = {self._room(group) // self.dtype.itemsize for group in self._groups}
        if len(lengths) > 1:
            fix = "copy for each kernel's PEs in turn, or a part of it with memcpy_h2d or memcpy_d2h"
            raise CallError(f"'{self.name}' has different lengths on these PEs", fix)
        return lengths.pop()

    def check_room(self, count: int, source: Source) -> None:
        """The chip checks nothing, so a copy that only leaves its variable goes on."""
        size, fix = count * self.dtype.itemsize, "check elem_per_pe and data_type"
        short = [group for group in self._groups if self._room(group) < size]
        outside = [group for group in short if group[1] + size > self.image.kernels[group[0]].data_bytes]
        for group in (outside or short)[:1]:
            rule = f"this copies {counted(size, 'byte')}, and '{self.name}' has {self._room(group):,}"
            if outside:
                raise CallError(f"{rule} on {self._pe(group)}", fix, source)
            warn(f"{rule} on {self._pe(group)}, so it reaches other variables", fix, source)

    def _variable(self, group: Group) -> Symbol:
        number, address, _ = group
        for symbol in self.image.kernels[number].symbols.values():
            if symbol.address <= address < symbol.address + symbol.bytes:
                return symbol
        rule = f"'{self.name}' points to no variable on {self._pe(group)}"
        raise CallError(rule, "give the exported pointer an address before the copy")

    def _room(self, group: Group) -> int:
        symbol = self._variable(group)
        return symbol.address + symbol.bytes - group[1]

    def _pe(self, group: Group) -> str:
        y, x = np.argwhere(group[2])[0]
        return f"PE ({self.x + x}, {self.y + y})"

    def _addresses(self) -> np.ndarray:
        addresses = np.full((self.height, self.width), NONE)
        for _, address, here in self._groups:
            addresses[here] = address
        return addresses


def check_holders(image: Image, name: str, pes: Window, steps: Steps = (1, 1)) -> None:
    symbol_id(image, name)  # which refuses an unknown name
    placement, is_pointer = image.placement[pes][:: steps[0], :: steps[1]], _is_pointer(image, name)
    for number in np.unique(placement):
        kernel = image.kernels[number]
        if number == NONE or name not in (kernel.pointers if is_pointer else kernel.symbols):
            y, x = np.argwhere(placement == number)[0] * steps + (pes[0].start, pes[1].start)
            lack = "exports no variable" if is_pointer else "has no symbol"
            raise CallError(f"PE ({x}, {y}) {lack} '{name}'", "choose PEs that have it")


def follow(
    image: Image,
    name: str,
    pes: Window,
    chosen: np.ndarray,
    read: Callable[[Region, int], np.ndarray],
    dtype: np.dtype | None = None,
) -> Pointee:
    """What a name stands for at present on some PEs of a window. By default it has its variable's type."""
    placement, is_pointer, groups = image.placement[pes], _is_pointer(image, name), []
    for number in np.unique(placement[chosen]).tolist():
        kernel = image.kernels[number]
        symbol = kernel.symbols[kernel.pointers[name] if is_pointer else name]
        groups.append((number, symbol.address, chosen & (placement == number)))
    if is_pointer:
        addresses = read(Pointee(image, name, pes, groups, np.dtype(np.uint16)), 1)[..., 0]
        groups = [
            (number, address, here & (addresses == address))
            for number, _, here in groups
            for address in np.unique(addresses[here]).tolist()
        ]
    region = Pointee(image, name, pes, groups, dtype or np.dtype(np.uint16))
    types = {(symbol.dtype, symbol.is_bool) for symbol in map(region._variable, groups)}
    if dtype is None:
        if len(types) > 1:
            raise CallError(
                f"'{name}' has different types on these PEs", "copy for each kernel's PEs in turn"
            )
        region.dtype, region._is_bool = types.pop()
    region.length = min(map(region._room, groups)) // region.dtype.itemsize
    return region


def variable_on(image: Image, name: str, x: int, y: int) -> Region:
    """A PE's own variable, even if the host knows a pointer by its name."""
    check_place(image, x, y)
    number = image.placement[y, x]
    if name not in (symbols := image.kernels[number].symbols if number != NONE else {}):
        raise CallError(f"PE ({x}, {y}) has no variable {quoted(name)}", suggest(str(name), symbols))
    return Region(image, name, x, y, 1, 1)


def _is_pointer(image: Image, name: str) -> bool:
    return any(name in kernel.pointers for kernel in image.kernels)
