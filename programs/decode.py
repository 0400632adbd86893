"""One token's way through a transformer layer like LLaMA's, on a square of PEs.

Each PE has a block of each matrix. Weights and the cache are f16, and all sums are f32. The token's vector
is split among the rows of PEs. A product that is summed along the columns leaves its result split among the
columns, and the next one, summed along the rows, brings it back. So nothing is transposed.

Each head of keys and values has a band of columns, which it shares with its queries. The columns split the
head's elements, and the rows take the cache's tokens in turn.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from _checks import MAX_SIDE, agreement, one_of, require
from _transformer import EPSILON, Layer, frequencies
from wsesim import (
    InputError,
    Layout,
    Program,
    Runtime,
    StateMachine,
    array,
    export,
    f16,
    f32,
    i32,
    option,
    pe,
    state,
    var,
)
from wsesim.lib import Communicator

PATTERNS = ("two-phase", "chain", "tree")


@dataclass
class Share:
    """How much of each dimension one PE has."""

    dim: int  # elements of the token's vector
    hidden: int  # elements of the feed-forward layer
    head: int  # elements of a head, in whole pairs
    tokens: int  # places in the cache
    queries: int  # heads of queries for each head of keys
    band: int  # and the columns of PEs that a head of keys has


class Block(StateMachine):
    def __init__(self, layout: Layout, share: Share, dim: int, head: int, pattern: str) -> None:
        self.side, self.dim, self.score_scale = layout.width, dim, head**-0.5
        n, queries = share, share.queries
        self.x, self.position = array(f32, n.dim), var(i32)
        self.attention_gain, self.feed_gain = array(f32, n.dim), array(f32, n.dim)
        self.w_qkv = array(f16, (n.dim, (queries + 2) * n.head))
        self.w_out = array(f16, (queries * n.head, n.dim))
        self.w_gate_up, self.w_down = array(f16, (n.dim, 2 * n.hidden)), array(f16, (n.hidden, n.dim))
        self.keys, self.values = array(f16, (n.head, n.tokens)), array(f16, (n.tokens, n.head))
        self.frequencies = array(f32, n.head // 2)

        # The last element of each of these carries the sum that the others are to be scaled by.
        self.qkv, self.gate_up = array(f32, (queries + 2) * n.head + 1), array(f32, 2 * n.hidden + 1)
        self.mixed = array(f32, (queries, n.head + 1))
        self.scores, self.highest = array(f32, (queries, n.tokens)), array(f32, queries)
        self.change, self.even = array(f32, n.dim), array(f32, queries + 1)
        self.factors = array(f16, max(n.dim, n.hidden, n.tokens, queries * n.head))

        among = partial(Communicator, layout, pattern=pattern, types=[f32], operations=["sum"])
        self.row = among(groups=layout.y, queue=2)
        self.band = among(groups=layout.y * self.side + layout.x // n.band, queue=3)
        self.column = among(groups=layout.x, queue=4, operations=["sum", "max"])

    def multiply(self, product: Any, vector: Any, matrix: Any) -> None:
        factors = self.factors[: len(matrix)]
        factors[:] = f16(vector)
        product[:] = 0.0
        for i in range(len(matrix)):
            product += factors[i] * matrix[i]

    def project(self, sums: Any, gain: Any, matrix: Any, then: Any) -> None:
        """RMSNorm only scales the product, so its sum of squares can travel with that."""
        self.change[:] = self.x * gain
        self.multiply(sums[:-1], self.change, matrix)
        sums[-1] = self.x @ self.x
        self.column.all_reduce(sums, then)

    def normalise(self, sums: Any) -> None:
        sums[:-1] *= 1 / math.sqrt(sums[-1] / self.dim + EPSILON)

    @export
    def decode(self, position: i32) -> None:
        self.position = position
        self.project(self.qkv, self.attention_gain, self.w_qkv, then=self.SCORE)

    @state
    def SCORE(self) -> None:
        self.normalise(self.qkv)
        heads = self.qkv[:-1].reshape(-1, len(self.keys))  # the queries, the key and the value
        self.rotate(heads[:-1])
        if pe.y == self.position % self.side:
            self.keys[:, self.position // self.side] = f16(heads[-2])
            self.values[self.position // self.side] = f16(heads[-1])
        for query in range(len(self.scores)):
            self.multiply(self.scores[query], heads[query], self.keys)
        self.band.all_reduce(self.scores, self.FIND_HIGHEST)

    def rotate(self, heads: Any) -> None:
        """RoPE turns each pair of elements by an angle that grows with the token's position."""
        for pair in range(len(self.frequencies)):
            angle = f32(self.position) * self.frequencies[pair]
            cos, sin = math.cos(angle), math.sin(angle)
            even, odd = heads[:, 2 * pair], heads[:, 2 * pair + 1]
            self.even[:] = even
            even[:] = cos * even - sin * odd
            odd[:] = cos * odd + sin * self.even

    @state
    def FIND_HIGHEST(self) -> None:
        filled = (self.position + self.side - pe.y) // self.side
        self.scores *= self.score_scale
        self.scores[:, filled:] = -math.inf
        for query in range(len(self.scores)):
            self.highest[query] = max(self.scores[query])
        self.column.all_reduce(self.highest, self.MIX, "max")

    @state
    def MIX(self) -> None:
        for query in range(len(self.scores)):
            weights = self.scores[query]
            weights[:] = np.exp(weights - self.highest[query])
            self.multiply(self.mixed[query, :-1], weights, self.values)
            self.mixed[query, -1] = sum(weights)
        self.column.all_reduce(self.mixed, self.OUTPUT)

    @state
    def OUTPUT(self) -> None:
        for mixed in self.mixed:
            mixed[:-1] *= 1 / mixed[-1]
        self.multiply(self.change, self.mixed[:, :-1], self.w_out)
        self.row.all_reduce(self.change, self.WIDEN)

    @state
    def WIDEN(self) -> None:
        self.x += self.change
        self.project(self.gate_up, self.feed_gain, self.w_gate_up, then=self.NARROW)

    @state
    def NARROW(self) -> None:
        self.normalise(self.gate_up)
        gate, up = self.gate_up[:-1].reshape(2, -1)
        up *= gate / (1 + np.exp(-gate))
        self.multiply(self.change, up, self.w_down)
        self.row.all_reduce(self.change, self.DONE)

    @state
    def DONE(self) -> None:
        self.x += self.change
        pe.release_host()


def split(values: np.ndarray, parts: int, size: int, axis: int) -> np.ndarray:
    """Cut an axis in two, for the parts and their elements. Zeros fill the last parts."""
    more = [(0, parts * size - length if k == axis else 0) for k, length in enumerate(values.shape)]
    return np.pad(values, more).reshape(*values.shape[:axis], parts, size, *values.shape[axis + 1 :])


class Decode(Program):
    """One decoding step of a transformer layer."""

    dim: int = option(128, "elements of a token's vector")
    hidden: int = option(448, "elements of the feed-forward layer")
    heads: int = option(8, "heads of queries")
    kv_heads: int = option(2, "heads of keys and values")
    context: int = option(128, "tokens to attend to, the new one included")
    side: int = option(8, "PEs along a side of the square")
    pattern: str = option("two-phase", "of the reductions", choices=PATTERNS)

    def __post_init__(self) -> None:
        require(self, "dim hidden heads kv_heads context")
        require(self, "side", low=self.kv_heads, high=MAX_SIDE)
        one_of(self.pattern, "pattern", PATTERNS)
        if self.heads % self.kv_heads:
            raise InputError(f"heads cannot be {self.heads}", f"give a multiple of kv-heads, {self.kv_heads}")
        if self.dim % (2 * self.heads):
            raise InputError(
                f"dim cannot be {self.dim}", f"give a multiple of twice the heads, {2 * self.heads}"
            )
        self.head, band = self.dim // self.heads, self.side // self.kv_heads
        dim, hidden, tokens = (-(-length // self.side) for length in (self.dim, self.hidden, self.context))
        pairs = -(-self.head // (2 * band))
        self.share = Share(dim, hidden, 2 * pairs, tokens, self.heads // self.kv_heads, band)

    def layout(self) -> Layout:
        layout = Layout(self.side, self.side)
        layout.place(Block(layout, self.share, self.dim, self.head, self.pattern))
        return layout

    def host_bytes(self) -> int:
        return 10 * self.dim * (3 * self.hidden + 4 * self.dim + 2 * self.context)

    def host(self, runtime: Runtime) -> dict:
        layer = Layer(self.dim, self.hidden, self.heads, self.kv_heads, self.context - 1)
        self.load(runtime, layer)
        runtime.launch("decode", self.context - 1)
        y = runtime.read("x", w=1).ravel()[: self.dim]
        return {"error": agreement(y, layer.decode(), 5e-3), "y": y}

    def load(self, runtime: Runtime, layer: Layer) -> None:
        side, n = self.side, self.share

        def by_dim(values: np.ndarray) -> np.ndarray:
            """From [dim, ...] to [y, dim, ...]."""
            return split(values, side, n.dim, 0)

        def by_head(values: np.ndarray) -> np.ndarray:
            """From [y, a, kv head, b, element] to [y, x, a, b, element]."""
            bands = split(values, n.band, n.head, 4).transpose(0, 2, 4, 1, 3, 5)
            columns = bands.reshape(side, -1, *bands.shape[3:])
            return split(columns, 1, side, 1)[:, 0]

        def by_token(cache: np.ndarray) -> np.ndarray:
            """From [token, kv head, element] to [y, x, token, element]."""
            return by_head(split(cache, n.tokens, side, 0).swapaxes(0, 1)[:, :, :, np.newaxis])[:, :, :, 0]

        for name in "x", "attention_gain", "feed_gain":
            runtime.write(name, by_dim(getattr(layer, name))[:, np.newaxis])
        runtime.write("w_qkv", by_head(by_dim(layer.w_qkv)).reshape(side, side, n.dim, -1))
        runtime.write("w_out", by_head(by_dim(layer.w_out)).reshape(side, side, n.dim, -1).swapaxes(2, 3))
        gate_up = split(by_dim(layer.w_gate_up), side, n.hidden, 3).transpose(0, 3, 1, 2, 4)
        runtime.write("w_gate_up", gate_up.reshape(side, side, n.dim, -1))
        runtime.write("w_down", split(by_dim(layer.w_down), side, n.hidden, 2).transpose(0, 2, 3, 1))
        runtime.write("keys", by_token(layer.keys).swapaxes(2, 3))
        runtime.write("values", by_token(layer.values))
        band = split(frequencies(self.head), n.band, n.head // 2, 0)
        runtime.write("frequencies", band[np.newaxis, np.arange(side) % n.band])
