"""Sparse matrices, of which a graph's normalised adjacency is one."""

from dataclasses import dataclass

import numpy as np

_AT_ONCE = 1 << 22  # products that the host holds in memory


@dataclass(frozen=True)
class Sparse:
    """Row by row, with only the entries that are not 0. No row is empty."""

    offsets: np.ndarray
    columns: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray | None = None) -> "Sparse":
        order = np.argsort(rows, kind="stable")
        offsets = np.append(0, np.cumsum(np.bincount(rows)))
        return cls(offsets, columns[order], np.ones(len(rows)) if weights is None else weights[order])

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def rows(self) -> np.ndarray:
        """Of each entry."""
        return runs(self.lengths)[0]

    def transposed(self) -> "Sparse":
        return Sparse.of(self.columns, self.rows, self.weights)

    def take(self, rows: np.ndarray) -> "Sparse":
        new_rows, places = runs(self.lengths[rows])
        entries = self.offsets[rows][new_rows] + places
        return Sparse.of(new_rows, self.columns[entries], self.weights[entries])

    def part(self, rows: np.ndarray, columns: np.ndarray) -> "Sparse":
        """Those rows and columns, in that order. The rows must have no entry in another column."""
        taken, order = self.take(rows), np.argsort(columns)
        places = order[np.searchsorted(columns, taken.columns, sorter=order)]
        return Sparse(taken.offsets, places, taken.weights)

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        count = min(len(self.columns) * values.shape[1] // _AT_ONCE + 1, values.shape[1])
        terms = (self.weights[:, np.newaxis] * s[self.columns] for s in np.array_split(values, count, axis=1))
        return np.hstack([np.add.reduceat(strip, self.offsets[:-1]) for strip in terms])


def adjacency(nodes: int, edges: np.ndarray, weights: np.ndarray | None = None) -> Sparse:
    """D^-1/2 A D^-1/2 of an undirected graph, in which a node without a loop gets one of weight 1.

    Of repeated edges, the first counts.
    """
    weights = np.ones(len(edges)) if weights is None else weights
    (a, b), weights = edges[weights > 0].T, weights[weights > 0]
    keys = np.concatenate([a * nodes + b, b * nodes + a, np.arange(nodes) * (nodes + 1)])
    keys, firsts = np.unique(keys, return_index=True)
    (rows, columns), weights = np.divmod(keys, nodes), np.r_[weights, weights, np.ones(nodes)][firsts]
    roots = np.sqrt(np.bincount(rows, weights))
    return Sparse.of(rows, columns, weights / roots[rows] / roots[columns])


def runs(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths laid end to end: each item's run, and its place in that."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
