"""A graph: tensors on the tiles of a machine, and the programs that the host can launch."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wsesim.errors import InputError, Source, quoted
from wsesim.frontends.python.dsl.arguments import label, refusal, whole_number
from wsesim.frontends.python.dsl.storage import own_values
from wsesim.frontends.python.dsl.types import BOOL, ScalarType
from wsesim.image.contents import exactly_as
from wsesim.ipu.memory import Memory
from wsesim.ipu.steps import Repeat, Steps
from wsesim.ipu.tensors import Tensor, whole_numbers
from wsesim.ipu.vertex import number_type
from wsesim.machine import Machine, load_machine

MAX_ELEMENTS = 1 << 40
MAX_TENSORS = 10_000
_ALIGN = 64  # on the host


class Graph:
    """Tiles are numbered through all IPUs, from 0. `seed` starts the generators of stochastic rounding."""

    def __init__(
        self, machine: str | os.PathLike[str] | Machine = "bow", overrides: Mapping[str, Any] | None = None
    ) -> None:
        self.machine = load_machine(machine, overrides)
        if self.machine.family != "ipu":
            raise InputError(f"a graph needs an IPU, and {self.machine.name} is none", "use bow")
        self.ipus, self.tiles_per_ipu = self.machine["system.ipus"], self.machine["chip.tiles"]
        self.tiles, self.seed = self.ipus * self.tiles_per_ipu, 0
        self._is_io = np.zeros(self.tiles, bool)
        self._memory = Memory(self.machine, self.tiles)
        self._tensors: dict[str, Tensor] = {}
        self._initial: dict[Tensor, np.ndarray] = {}
        self._programs: dict[str, Repeat] = {}
        self._remote_bytes = [0] * self.ipus
        self._bytes = 0  # that the tensors take on the host

    def tensor(
        self,
        name: str,
        type: Any,
        shape: int | Sequence[int],
        tiles: ArrayLike | None = None,
        initial: ArrayLike | None = None,
    ) -> Tensor:
        """A tensor, zero unless `initial` is given. `tiles` is one tile, or one for each row.

        By default the rows are spread evenly and in order over the tiles that are not for I/O.
        """
        shape = self._new_shape(name, shape)
        if tiles is None:
            places = np.flatnonzero(~self._is_io)[: shape[0]]
            rows = np.arange(len(places) + 1) * shape[0] // len(places)
        else:
            places = self._checked_tiles(whole_numbers(tiles, "tiles"))
            if len(places) not in (1, shape[0]):
                rule = f"'{name}' has {shape[0]:,} rows, and is given {len(places):,} tiles"
                raise refusal(rule, "give one tile, or one for each row")
            rows = np.append(np.flatnonzero(np.diff(places, prepend=-1)), shape[0])
            places = places[rows[:-1]]
        tensor = Tensor(name, number_type(type), shape, rows * math.prod(shape[1:]), places, self._bytes)
        self._memory.add_tensor(tensor, "variables" if initial is None else "constants")
        self._memory.check(Source.of_caller())  # now, before the program builds more that is too large
        if initial is not None:
            self._initial[tensor] = fitted(tensor, initial).copy()
        return self._keep(tensor)

    def remote_buffer(self, name: str, type: Any, shape: int | Sequence[int], ipu: int = 0) -> Tensor:
        """Rows in an IPU's streaming memory, which only a `Copy` and the host can reach."""
        shape = self._new_shape(name, shape)
        ipu = whole_number(ipu, "the IPU", 0, self.ipus - 1)
        bounds, place = np.array([0, math.prod(shape)]), np.array([self.tiles + ipu])
        tensor = Tensor(name, number_type(type), shape, bounds, place, self._bytes, _is_remote=True)
        needed = self._remote_bytes[ipu] + tensor.size * tensor.type.bytes
        if needed > (room := self.machine["remote.capacity_mb"] * 10**6):
            rule = f"the remote buffers of IPU {ipu} take {needed:,} bytes, and it has {room:,}"
            raise refusal(rule, "make them smaller, or spread them over more IPUs")
        self._remote_bytes[ipu] = needed
        return self._keep(tensor)

    def reserve_io_tiles(self, count: int) -> np.ndarray:
        """Set aside each IPU's last tiles, whose copies then overlap the others' work. Returns them."""
        count = whole_number(count, "the number of I/O tiles", 0, self.tiles_per_ipu - 1)
        self._is_io = np.arange(self.tiles) % self.tiles_per_ipu >= self.tiles_per_ipu - count
        return np.flatnonzero(self._is_io)

    def export(self, name: str, steps: Steps) -> None:
        """Let the host launch a step, or a list of steps, by name."""
        if label(name, "a program's name") in self._programs:
            raise refusal(f"there is already a program '{name}'", "give each its own name")
        self._programs[name] = Repeat(1, steps)  # which copies the list, and notes the caller's line

    def _new_shape(self, name: str, shape: int | Sequence[int]) -> tuple[int, ...]:
        if not isinstance(name, str) or name in self._tensors:
            raise refusal(f"a new tensor cannot be called {quoted(name)}", "give each a name of its own")
        if len(self._tensors) >= MAX_TENSORS:
            raise refusal(f"the graph has over {MAX_TENSORS:,} tensors", "make many small ones rows of one")
        sides = tuple(whole_numbers(shape, "a shape").tolist()) or (1,)
        if len(sides) > 32 or min(sides) < 1 or math.prod(sides) > MAX_ELEMENTS:
            raise refusal(f"'{name}' cannot have the shape {quoted(shape)}", "give from 1 to 2**40 elements")
        return sides

    def _checked_tiles(self, tiles: np.ndarray) -> np.ndarray:
        if (wrong := tiles[(tiles < 0) | (tiles >= self.tiles)]).size:
            raise refusal(f"{self.machine.name} has no tile {wrong[0]:,}", f"use 0 to {self.tiles - 1:,}")
        return tiles

    def _keep(self, tensor: Tensor) -> Tensor:
        self._tensors[tensor.name], self._bytes = tensor, end_of(tensor)
        return tensor


def end_of(tensor: Tensor) -> int:
    """Where on the host the next tensor can start."""
    return -(-(tensor._address + tensor.size * tensor.type.bytes) // _ALIGN) * _ALIGN


def in_type(values: ArrayLike, type: ScalarType) -> np.ndarray | None:
    """None if the type cannot hold them."""
    return exactly_as(own_values(type, values) if type is BOOL else values, type.dtype)


def fitted(tensor: Tensor, values: ArrayLike) -> np.ndarray:
    """Host values in a tensor's type, which broadcast to its shape."""
    if (converted := in_type(values, tensor.type)) is None:
        rule = f"'{tensor.name}' holds {tensor.type}, and these values do not fit"
        raise refusal(rule, "convert them first")
    try:
        np.broadcast_to(converted, tensor.shape)
    except ValueError:
        rule = f"values of shape {converted.shape} do not broadcast to the {tensor.shape} of '{tensor.name}'"
        raise refusal(rule, "reshape them") from None
    return converted
