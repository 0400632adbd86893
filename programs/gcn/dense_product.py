"""The product of two dense matrices, in blocks that fit on a tile and are shared among a team."""

import math
from typing import NamedTuple

import numpy as np

from gcn.sparse_product import add_up
from gcn.team import Matrix, Team
from gcn.vertices import Product, Transpose
from wsesim.ipu import View

GRAIN = 16  # a block's sides are whole passes of the AMP unit
BLOCK_SHARE = 1 / 16  # of a tile's memory, for the block of each matrix


class _Span(NamedTuple):
    """Where each of some blocks lies on one axis."""

    starts: np.ndarray
    lengths: np.ndarray


def largest_block(sram: int) -> int:
    """In elements, which may be f32."""
    return max(int(BLOCK_SHARE * sram) // 4, GRAIN**2)


def multiply_dense(team: Team, name: str, out: Matrix, left: Matrix, right: Matrix) -> None:
    """If the result has fewer blocks than the team has tiles, groups of tiles share the inner axis too, and
    their terms are added up. Whatever blocks remain for a tile, it takes in rounds.
    """
    sizes = len(out.tiles), len(left.tiles) if left.is_turned else left.width, out.width
    sides = _block_sides(sizes, len(team.tiles), largest_block(team.sram))
    down, deep, across = counts = _counts(sizes, sides)
    groups = min(max(len(team.tiles) // (down * across), 1), deep)
    terms = out
    if groups > 1:
        terms = team.matrix(f"terms of {name}", out.tensor.type, team.spread(groups * sizes[0]), out.width)

    # A job is one block of `terms`. They go in the order of the nodes, to be near the tiles that hold those.
    i, k, j = places = np.indices(counts).reshape(3, -1)
    passes, group = np.divmod(k, groups)
    jobs = (group * down + i if left.is_turned else i * groups + group) * across + j
    total = down * groups * across
    waves = -(-total // len(team.tiles))
    tiles, rounds = team.spread(total)[jobs], passes * waves + jobs % waves

    team.next()
    lefts = _Operand(team, f"left of {name}", left, np.unique(tiles), sides[0] * sides[1])
    rights = _Operand(team, f"right of {name}", right, np.unique(tiles), sides[1] * sides[2])
    for number in np.unique(rounds).tolist():
        now = rounds == number
        rows, inner, columns = (
            _Span(place[now] * side, np.minimum(side, size - place[now] * side))
            for place, side, size in zip(places, sides, sizes, strict=True)
        )
        team.stage(name, number, 1).add(
            Product(left.tensor.type, out.tensor.type, accumulates=number >= waves),
            tiles[now],
            out=terms.blocks(group[now] * sizes[0] + rows.starts, rows.lengths, *columns),
            left=lefts.blocks(number, tiles[now], rows, inner),
            right=rights.blocks(number, tiles[now], inner, columns),
            rows=rows.lengths,
        )
    if groups > 1:
        add_up(team, f"{name} sum", out, terms)
    else:
        team.next()  # to stay in step with a team that has terms to add


def _counts(sizes: tuple[int, ...], sides: list[int]) -> list[int]:
    return [-(-size // side) for size, side in zip(sizes, sides, strict=True)]


def _block_sides(sizes: tuple[int, ...], tiles: int, largest: int) -> list[int]:
    """The longest side shrinks until the blocks fit, and then for as long as there are tiles for them."""
    sides = list(sizes)
    while max(sides) > GRAIN:
        rows, inner, columns = sides
        # Cutting the inner axis leaves terms to add, so that may be twice as long.
        axis = int(np.argmax([rows, max(inner / 2, GRAIN + 1) * (inner > GRAIN), columns]))
        parts = _counts(sizes, sides)[axis] + 1
        shorter = sides.copy()
        shorter[axis] = GRAIN * min(-(-sizes[axis] // (parts * GRAIN)), (sides[axis] - 1) // GRAIN)
        fits = max(rows * inner, inner * columns, rows * columns) <= largest
        if fits and math.prod(_counts(sizes, shorter)) > tiles:
            break
        sides = shorter
    return sides


class _Operand:
    """The AMP unit reads rows, so a tile first transposes its block of a matrix that is turned."""

    def __init__(self, team: Team, name: str, matrix: Matrix, tiles: np.ndarray, block: int) -> None:
        self._team, self._matrix = team, matrix
        self._copies = team.matrix(name, matrix.tensor.type, tiles, block) if matrix.is_turned else None

    def blocks(self, number: int, tiles: np.ndarray, rows: _Span, columns: _Span) -> View:
        """For these tiles, in the round of this number."""
        if self._copies is None:
            return self._matrix.blocks(*rows, *columns)
        starts = np.searchsorted(self._copies.tiles, tiles) * self._copies.width
        copies = self._copies.tensor.pieces(starts, rows.lengths * columns.lengths)
        self._team.stage("transpose", number, 0).add(
            Transpose(self._matrix.tensor.type),
            out=copies,
            matrix=self._matrix.blocks(*columns, *rows),
            width=rows.lengths,
        )
        return copies
