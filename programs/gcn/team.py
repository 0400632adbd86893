"""Matrices whose rows lie on tiles, and the teams of tiles that work on them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gcn.sparse import runs
from wsesim.ipu import ComputeSet, Execute, Graph, Tensor, View


@dataclass(frozen=True)
class Matrix:
    """Rows of a tensor, from `first` on, and the tile of each."""

    tensor: Tensor
    tiles: np.ndarray
    first: int = 0
    is_turned: bool = False  # a dense product is to use its transpose

    @property
    def width(self) -> int:
        return self.tensor.shape[1]

    @property
    def turned(self) -> "Matrix":
        return replace(self, is_turned=True)

    def split(self, count: int) -> list["Matrix"]:
        parts = np.split(self.tiles, count)
        return [Matrix(self.tensor, tiles, n * len(tiles)) for n, tiles in enumerate(parts)]

    def rows(self, firsts: Any = None, counts: Any = 1) -> View:
        """A piece for each run of rows, and by default for each row."""
        firsts = np.arange(len(self.tiles)) if firsts is None else firsts
        return self.tensor.pieces((self.first + firsts) * self.width, counts * self.width)

    def by_tile(self) -> View:
        firsts = np.flatnonzero(np.diff(self.tiles, prepend=-1))
        return self.rows(firsts, np.diff(firsts, append=len(self.tiles)))

    def blocks(self, tops: np.ndarray, heights: np.ndarray, lefts: np.ndarray, widths: np.ndarray) -> View:
        if (widths == self.width).all():
            return self.rows(tops, heights)
        blocks, places = runs(heights)
        starts = (self.first + tops[blocks] + places) * self.width + lefts[blocks]
        return self.tensor.pieces(starts, widths[blocks]).grouped(heights)


class Schedule:
    """Compute sets, which run in the order of their keys. Teams that name the same key work side by side."""

    def __init__(self, is_stochastic: bool) -> None:
        self._sets: dict[tuple[int, ...], ComputeSet] = {}
        self._is_stochastic = is_stochastic

    def at(self, key: tuple[int, ...], name: str) -> ComputeSet:
        return self._sets.setdefault(key, ComputeSet(name, stochastic_rounding=self._is_stochastic))

    def steps(self) -> list[Execute]:
        return [Execute(self._sets[key]) for key in sorted(self._sets)]


class Team:
    """Some tiles, in rising order, which go through a series of operations."""

    def __init__(self, graph: Graph, tiles: np.ndarray, schedule: Schedule, name: str = "") -> None:
        self.graph, self.tiles, self.sram = graph, tiles, graph.machine["sram.bytes"]
        self._schedule, self._suffix, self._operation = schedule, name and f" of {name}", 0

    def next(self) -> None:
        """Begin an operation, which runs after all earlier ones."""
        self._operation += 1

    def stage(self, name: str, *order: int) -> ComputeSet:
        """One of the present operation's compute sets."""
        return self._schedule.at((self._operation, *order), name)

    def step(self, name: str) -> ComputeSet:
        """An operation that is one compute set."""
        self.next()
        return self.stage(name)

    def spread(self, rows: int) -> np.ndarray:
        """A tile for each of so many rows, evenly."""
        return self.tiles[(2 * np.arange(rows) + 1) * len(self.tiles) // (2 * rows)]

    def matrix(self, name: str, type: Any, tiles: np.ndarray, width: int, initial: Any = None) -> Matrix:
        name = name.replace(self._suffix, "") + self._suffix  # it may be made from another of the team's
        return Matrix(self.graph.tensor(name, type, (len(tiles), width), tiles, initial=initial), tiles)
