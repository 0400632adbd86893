"""The bytes that each tile needs, by category, and the refusal of a tile that overflows."""

from __future__ import annotations

from collections import Counter

import numpy as np

from wsesim.errors import CompileError, Source
from wsesim.ipu.tensors import Tensor
from wsesim.machine import Machine

CATEGORIES = (
    "variables",
    "constants",
    "temporaries",
    "vertex state",
    "vertex code",
    "exchange code",
    "control code",
    "stacks",
)
_NAMED = 4  # tensors in a refusal


class Memory:
    """Every tensor is always live. Temporaries live for one step, so only the hungriest step counts."""

    def __init__(self, machine: Machine, tiles: int) -> None:
        self._machine, self._tiles = machine, tiles
        self.bytes = {category: np.zeros(tiles, np.int64) for category in CATEGORIES}
        self._tensors: list[Tensor] = []
        self._temporaries: list[list[Tensor]] = []

    def copy(self) -> Memory:
        twin = Memory(self._machine, self._tiles)
        twin.bytes = {name: sizes.copy() for name, sizes in self.bytes.items()}
        twin._tensors = list(self._tensors)
        return twin

    def add(self, category: str, tiles: np.ndarray, sizes: np.ndarray | int) -> None:
        np.add.at(self.bytes[category], tiles, sizes)

    def add_tensor(self, tensor: Tensor, category: str) -> None:
        self._tensors.append(tensor)
        self.add(category, tensor._tiles, self._sizes(tensor))

    def add_temporaries(self, tensors: list[Tensor]) -> None:
        self._temporaries.append(tensors)
        needed = np.zeros(self._tiles, np.int64)
        for tensor in tensors:
            np.add.at(needed, tensor._tiles, self._sizes(tensor))
        np.maximum(self.bytes["temporaries"], needed, out=self.bytes["temporaries"])

    @property
    def total(self) -> np.ndarray:
        return np.sum(list(self.bytes.values()), axis=0)

    def largest(self, tile: int) -> dict[str, int]:
        """The bytes of a tile's tensors and of its hungriest step's temporaries, from the largest on."""
        steps = (self._shares(tensors, tile) for tensors in self._temporaries)
        hungriest = max(steps, key=Counter.total, default=Counter())
        return dict((self._shares(self._tensors, tile) + hungriest).most_common())

    def check(self, source: Source | None = None) -> None:
        total, limit = self.total, self._machine["sram.bytes"]
        if not (overflowing := int((total > limit).sum())):
            return
        tile = int(total.argmax())
        largest = list(self.largest(tile).items())[:_NAMED]
        raise CompileError(
            f"tile {tile:,} needs {total[tile]:,} bytes, and has {limit:,}"
            + f"; {overflowing - 1:,} more overflow too" * (overflowing > 1),
            "spread its tensors over more tiles, make them smaller, or use more IPUs",
            source,
            details=[
                "largest there: " + ", ".join(f"{name} ({size:,})" for name, size in largest),
                "in all: " + ", ".join(f"{name} {s[tile]:,}" for name, s in self.bytes.items() if s[tile]),
            ],
        )

    def _sizes(self, tensor: Tensor) -> np.ndarray:
        """Each interval starts at a multiple of the widest access."""
        step = self._machine["tile.access_bytes"]
        return -(-np.diff(tensor._bounds) * tensor.type.bytes // step) * step

    def _shares(self, tensors: list[Tensor], tile: int) -> Counter[str]:
        """By name, which several temporaries may have in common."""
        shares = Counter[str]()
        for tensor in tensors:
            shares[tensor.name] += int(self._sizes(tensor)[tensor._tiles == tile].sum())
        return shares
