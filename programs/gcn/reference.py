"""The network's loss and gradients in NumPy's float64, independent of the simulator."""

import math

import numpy as np

from gcn.graphs import UNLABELLED, Adjacency

# GELU in its usual form with tanh (Hendrycks and Gimpel): z / 2 * (1 + tanh(SLOPE * (z + CUBIC * z^3))).
SLOPE, CUBIC = math.sqrt(2 / math.pi), 0.044715


def loss_and_gradients(
    adjacency: Adjacency, x: np.ndarray, labels: np.ndarray, weights: dict[str, np.ndarray]
) -> tuple[float, dict[str, np.ndarray]]:
    """The mean cross-entropy of A gelu(A x w1 + b1) w2 + b2, over the nodes that have a label."""
    w1, b1, w2, b2 = (weights[name].astype(float) for name in ("w1", "b1", "w2", "b2"))
    ax, taught = adjacency @ x.astype(float), np.flatnonzero(labels != UNLABELLED)
    z = ax @ w1 + b1
    tanh = np.tanh(SLOPE * (z + CUBIC * z**3))
    h = z / 2 * (1 + tanh)
    logits = (adjacency @ (h @ w2) + b2)[taught]
    log_p = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    d_logits = np.zeros((len(x), len(b2)))
    d_logits[taught] = (np.exp(log_p) - np.eye(len(b2))[labels[taught]]) / len(taught)
    d_hw = adjacency @ d_logits
    d_z = d_hw @ w2.T * ((1 + tanh) / 2 + z / 2 * (1 - tanh**2) * SLOPE * (1 + 3 * CUBIC * z**2))
    gradients = {"w1": ax.T @ d_z, "b1": d_z.sum(axis=0), "w2": h.T @ d_hw, "b2": d_logits.sum(axis=0)}
    return float(-log_p[np.arange(len(taught)), labels[taught]].mean()), gradients
