"""Evaluating once for many PEs, or for many rounds of a layout's loop. Each of them is a lane.

The evaluator follows the first lane. Wherever it needs one number and the lanes have several, those that
differ from the first drop out. They are evaluated afresh later, in groups that agree.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from wsesim.frontends.csl.errors import CslError

MAX_KERNELS = 16_384


class Lanes:
    """`ids` has those that have kept together so far."""

    def __init__(self, ids: np.ndarray, waiting: deque[np.ndarray], room: int) -> None:
        self.ids, self.waiting, self._room = ids, waiting, room
        self.partings: list[np.ndarray] = []  # each says which lanes have stayed

    def agree(self, numbers: np.ndarray) -> Any:
        """The first lane's number, which all that stay have."""
        keys = keys_of(numbers)
        if not (stays := keys == keys[0]).all():
            _, groups, sizes = np.unique(keys[~stays], return_inverse=True, return_counts=True)
            if len(self.waiting) + len(sizes) > self._room:
                raise too_many_kernels()
            leaving = self.ids[~stays][np.argsort(groups, kind="stable")]
            self.waiting += np.split(leaving, np.cumsum(sizes[:-1]))
            self.ids = self.ids[stays]
            self.partings.append(stays)
        return numbers.item(0)


def groups_of(count: int, most: int) -> Iterator[Lanes]:
    """Evaluate for each that this yields, and every one of so many lanes has had its turn."""
    waiting = deque([np.arange(count)])
    while waiting:
        if (most := most - 1) < 0:
            raise too_many_kernels()
        yield Lanes(waiting.popleft(), waiting, most)


def keys_of(numbers: np.ndarray) -> np.ndarray:
    """For telling them apart, which the sign of a zero does too."""
    return numbers.view(np.int64) if numbers.dtype.kind == "f" else numbers


def too_many_kernels() -> CslError:
    return CslError(
        f"the PEs' parameters call for over {MAX_KERNELS:,} different programs",
        "let fewer of them decide types, addresses or comptime code, or copy them to a var first",
    )
