"""A sparse matrix times a dense one. A tile makes its own rows of the result, with help for a hub's."""

import numpy as np

from gcn.sparse import Sparse, runs
from gcn.team import Matrix, Team
from gcn.vertices import Aggregate
from wsesim import i32

FETCHED_SHARE = 1 / 4  # of a tile's memory, for the rows that it fetches in one round
CHUNKS_SHARE = 1 / 16  # and for the results of its chunks
SHORTEST_CHUNK, LONGEST_CHUNK = 32, 256  # entries; a longer sum would lose its last terms in f16


def multiply_sparse(team: Team, name: str, out: Matrix, matrix: Sparse, values: Matrix) -> None:
    """A long row is cut into chunks, which go to the tiles with least work. Adding up the chunks' results is
    another sparse product, with shorter rows.
    """
    team.next()
    rows_a_tile = team.sram / (out.width * out.tensor.type.bytes)
    chunks_a_tile = min(CHUNKS_SHARE * rows_a_tile / 2, 4)  # cutting a row may double them
    longest = int(
        np.clip(len(matrix.columns) / len(team.tiles) / chunks_a_tile, SHORTEST_CHUNK, LONGEST_CHUNK)
    )
    rows, level = np.arange(len(out.tiles)), 0
    while True:
        work = _Level(team, name, level, values, max(int(FETCHED_SHARE * rows_a_tile), 1))
        is_long = matrix.lengths > longest
        if not is_long.all():
            work.add(out, rows[~is_long], matrix.take(np.flatnonzero(~is_long)))
        if not is_long.any():
            return
        hubs = matrix.take(np.flatnonzero(is_long))
        counts = -(-hubs.lengths // longest)
        owners, places = runs(counts)
        starts = hubs.offsets[owners] + hubs.lengths[owners] * places // counts[owners]
        chunks = Sparse(np.append(starts, hubs.offsets[-1]), hubs.columns, hubs.weights)
        label = f"chunks {level} of {out.tensor.name}"
        values = team.matrix(label, out.tensor.type, work.helpers(chunks), out.width)
        work.add(values, np.arange(len(owners)), chunks)
        rows, matrix, level = rows[is_long], Sparse.of(owners, np.arange(len(owners))), level + 1


def add_up(team: Team, name: str, out: Matrix, terms: Matrix) -> None:
    """`terms` holds several matrices of the result's shape, one below the other."""
    rows = np.arange(len(terms.tiles))
    multiply_sparse(team, name, out, Sparse.of(rows % len(out.tiles), rows), terms)


class _Level:
    """Sums of rows of `values`. A tile takes its entries in rounds, `capacity` at a time."""

    def __init__(self, team: Team, name: str, level: int, values: Matrix, capacity: int) -> None:
        self._team, self._name, self._level = team, name, level
        self._values, self._capacity = values, capacity
        self._loads = np.zeros(len(team.tiles), np.int64)  # entries

    def helpers(self, chunks: Sparse) -> np.ndarray:
        """A tile for each chunk, so that the tiles' loads become level."""
        mean = (self._loads.sum() + len(chunks.columns)) / len(self._loads)
        room = np.cumsum((mean - self._loads).clip(0))
        middles = (chunks.offsets[:-1] + chunks.lengths / 2) / len(chunks.columns)
        return self._team.tiles[np.searchsorted(room, middles * room[-1])]

    def add(self, out: Matrix, rows: np.ndarray, matrix: Sparse) -> None:
        """Make these rows of `out`. A vertex takes a run of them, as far as it lies in one tile and round."""
        targets = rows[matrix.rows]  # of each entry
        seats = np.searchsorted(self._team.tiles, out.tiles[targets])
        counts = np.bincount(seats, minlength=len(self._loads))
        rounds = (self._loads[seats] + runs(counts)[1]) // self._capacity
        self._loads += counts
        is_first = np.append(True, (np.diff(targets) > 1) | (np.diff(seats) > 0) | (np.diff(rounds) > 0))
        firsts, vertices = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        ends = np.append(firsts[1:], len(targets))
        heights = targets[ends - 1] - targets[firsts] + 1

        # Each vertex numbers its entries from 0, and so the rows that it fetches.
        height = len(self._values.tiles)
        keys, columns = np.unique(vertices * height + matrix.columns, return_inverse=True)
        fetchers, fetched = np.divmod(keys, height)
        holders, places = runs(heights + 1)
        offsets = matrix.offsets[matrix.rows[firsts][holders] + places].clip(firsts[holders], ends[holders])
        tables = {
            "offsets": (i32, holders, offsets - firsts[holders]),
            "columns": (i32, vertices, columns - np.searchsorted(fetchers, vertices)),
            "weights": (out.tensor.type, vertices, matrix.weights),
        }
        stored = {}
        for field, (type, users, numbers) in tables.items():
            name = f"{field} {self._level} for {out.tensor.name}"
            table = self._team.matrix(
                name, type, out.tiles[targets[firsts]][users], 1, numbers[:, np.newaxis]
            )
            stored[field] = table, np.searchsorted(users, np.arange(len(firsts))), np.bincount(users)

        begun = (firsts > matrix.offsets[matrix.rows[firsts]]).astype(int)
        for number in np.unique(rounds).tolist():
            now = rounds[firsts] == number
            self._team.stage(self._name, self._level, number).add(
                Aggregate(out.tensor.type, out.width),
                out=out.rows(targets[firsts[now]], heights[now]),
                begun=begun[now],
                rows=self._values.rows(fetched[now[fetchers]]).grouped(np.bincount(fetchers)[now]),
                **{field: table.rows(at[now], sizes[now]) for field, (table, at, sizes) in stored.items()},
            )
