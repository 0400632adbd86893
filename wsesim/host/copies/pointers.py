"""The host's view of a raw image's memory, where a name may stand for a pointer that the code can move."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wsesim.errors import CallError, Source, counted, warn
from wsesim.host.copies.regions import Region
from wsesim.host.symbols import symbol_id
from wsesim.host.windows import Window, first_pe, shape_of
from wsesim.image.contents import Image, Symbol
from wsesim.image.isa import NONE


class _Group(NamedTuple):
    """The PEs of a window that have one kernel, and on which a name stands for one address."""

    kernel: int
    address: int
    mask: np.ndarray


@dataclass
class Pointee(Region):
    """Elements from an address on, which differs from PE to PE. PEs in no group are left alone."""

    _groups: list[_Group]
    _bits: np.dtype | None  # to take the elements as, in place of their variable's type

    def __post_init__(self) -> None:
        self._symbols = {}
        variables = [self._variable(group) for group in self._groups]
        if self._bits is None:
            self._take_type(variables)
        else:
            self.dtype, self._is_bool, self._is_bf16 = self._bits, False, False

    def check_room(self, count: int, source: Source) -> None:
        """The chip checks nothing, so a copy that only leaves its variable goes on."""
        size, fix = count * self.dtype.itemsize, "check elem_per_pe and data_type"

        def rule(group: _Group) -> str:
            room = f"'{self.name}' has {self._room(group):,} on {first_pe(self.pes, group.mask)}"
            return f"this copies {counted(size, 'byte')}, and {room}"

        short = [group for group in self._groups if self._room(group) < size]
        for group in short:
            if group.address + size > self.image.kernels[group.kernel].data_bytes:
                raise CallError(rule(group), fix, source)
        if short:
            warn(f"{rule(short[0])}, so it reaches other variables", fix, source)

    def _variable(self, group: _Group) -> Symbol:
        for symbol in self.image.kernels[group.kernel].symbols.values():
            if symbol.address <= group.address < symbol.address + symbol.bytes:
                return symbol
        rule = f"'{self.name}' points to no variable on {first_pe(self.pes, group.mask)}"
        raise CallError(rule, "give the exported pointer an address before the copy")

    def _room(self, group: _Group) -> int:
        """The bytes up to the end of the variable that it points into."""
        symbol = self._variable(group)
        return symbol.address + symbol.bytes - group.address

    def _lengths(self) -> set[int]:
        return {self._room(group) // self.dtype.itemsize for group in self._groups}

    def _addresses(self) -> np.ndarray:
        addresses = np.full(shape_of(self.pes), NONE)
        for group in self._groups:
            addresses[group.mask] = group.address
        return addresses


def check_holders(image: Image, name: str, pes: Window) -> None:
    placement, is_pointer = image.placement[pes], _is_pointer(image, name)
    for number in np.unique(placement):
        kernel = image.kernels[number]
        if number == NONE or name not in (kernel.pointers if is_pointer else kernel.symbols):
            symbol_id(image, name)  # which has a better message for an unknown name
            lack = "exports no variable" if is_pointer else "has no symbol"
            rule = f"{first_pe(pes, placement == number)} {lack} '{name}'"
            raise CallError(rule, "choose PEs that have it")


def follow(
    image: Image,
    name: str,
    pes: Window,
    chosen: np.ndarray,
    read: Callable[[Region, int], np.ndarray],
    bits: np.dtype | None = None,
) -> Pointee:
    """What a name stands for at present on some PEs of a window."""
    placement, is_pointer, groups = image.placement[pes], _is_pointer(image, name), []
    for number in np.unique(placement[chosen]).tolist():
        kernel = image.kernels[number]
        symbol = kernel.symbols[kernel.pointers[name] if is_pointer else name]
        groups.append(_Group(number, symbol.address, chosen & (placement == number)))
    if is_pointer:
        addresses = read(Pointee(image, name, pes, groups, np.dtype(np.uint16)), 1)[..., 0]
        groups = [
            _Group(group.kernel, address, group.mask & (addresses == address))
            for group in groups
            for address in np.unique(addresses[group.mask]).tolist()
        ]
    return Pointee(image, name, pes, groups, bits)


def _is_pointer(image: Image, name: str) -> bool:
    return any(name in kernel.pointers for kernel in image.kernels)
