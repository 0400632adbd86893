"""A transformer layer with random weights, and its decoding step in NumPy."""

import numpy as np

EPSILON = 1e-5
ROPE_BASE = 500_000


def frequencies(head: int) -> np.ndarray:
    """The angle by which each pair of a head's elements turns from one token to the next."""
    return ROPE_BASE ** -(np.arange(0, head, 2) / head)


class Layer:
    """The first axis of every matrix is that of the token's vector, `x`."""

    def __init__(self, dim: int, hidden: int, heads: int, kv_heads: int, cached: int) -> None:
        rng, queries, head = np.random.default_rng(0), heads // kv_heads, dim // heads

        def draw(*shape: int, variance: float = 1) -> np.ndarray:
            values = rng.standard_normal(shape, np.float32)
            values *= variance**0.5
            return values.astype(np.float16)

        self.x = 3 * draw(dim)
        self.attention_gain, self.feed_gain = 1 + draw(2, dim, variance=0.1)
        self.w_qkv = draw(dim, kv_heads, queries + 2, head, variance=4 / dim)  # queries, a key and a value
        self.w_out = draw(dim, kv_heads, queries, head, variance=1 / dim)
        self.w_gate_up = draw(dim, 2, hidden, variance=1 / dim)
        self.w_down = draw(dim, hidden, variance=1 / hidden)
        self.keys, self.values = draw(2, cached, kv_heads, head, variance=4)

    def decode(self) -> np.ndarray:
        """The layer's output for `x`, which joins the cached tokens. Nothing is rounded to f16."""
        x = self.x.astype(float)
        qkv = np.einsum("d,dhqe->hqe", _normalised(x) * self.attention_gain, self.w_qkv).copy()
        head = qkv.shape[-1]
        turned = (qkv.view(complex) * np.exp(1j * len(self.keys) * frequencies(head))).view(float)
        self.keys = np.vstack([self.keys, [turned[:, -2]]])
        self.values = np.vstack([self.values, [qkv[:, -1]]])
        scores = np.einsum("hqe,the->hqt", turned[:, :-2], self.keys) / head**0.5
        weights = np.exp(scores - scores.max(axis=2, keepdims=True))
        mixed = np.einsum("hqt,the->hqe", weights / weights.sum(axis=2, keepdims=True), self.values)
        x += np.einsum("hqe,dhqe->d", mixed, self.w_out)
        gate, up = np.einsum("d,dgf->gf", _normalised(x) * self.feed_gain, self.w_gate_up)
        return x + np.einsum("f,df->d", up * gate / (1 + np.exp(-gate)), self.w_down)


def _normalised(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt(np.mean(x * x) + EPSILON)
