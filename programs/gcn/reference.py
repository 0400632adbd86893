"""The network and its training in NumPy's float64, independent of the simulator."""

import math
from collections.abc import Mapping

import numpy as np

from gcn.graphs import UNLABELLED
from gcn.sparse import Sparse

# GELU in its usual form with tanh (Hendrycks and Gimpel): z / 2 * (1 + tanh(SLOPE * (z + CUBIC * z^3))).
SLOPE, CUBIC = math.sqrt(2 / math.pi), 0.044715
FIRST_DECAY, SECOND_DECAY, EPSILON = 0.9, 0.999, 1e-8  # Adam's

Weights = Mapping[str, np.ndarray]


class Reference:
    """A gelu(A x w1 + b1) w2 + b2, whose loss is the mean cross-entropy of the nodes that have a label."""

    def __init__(self, adjacency: Sparse, x: np.ndarray, labels: np.ndarray) -> None:
        self._adjacency, self._ax, self._labels = adjacency, adjacency @ x, labels

    def logits(self, weights: Weights) -> np.ndarray:
        return self._forward(weights)[0]

    def loss_and_gradients(self, weights: Weights) -> tuple[float, Weights]:
        logits, h, slopes = self._forward(weights)
        taught = np.flatnonzero(self._labels != UNLABELLED)
        log_p = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        d_logits = np.zeros_like(logits)
        d_logits[taught] = np.exp(log_p[taught]) / len(taught)
        d_logits[taught, self._labels[taught]] -= 1 / len(taught)
        d_hw = self._adjacency @ d_logits
        d_z = d_hw @ weights["w2"].T * slopes
        gradients = {"w1": self._ax.T @ d_z, "b1": d_z.sum(0), "w2": h.T @ d_hw, "b2": d_logits.sum(0)}
        return float(-log_p[taught, self._labels[taught]].mean()), gradients

    def trained(self, weights: Weights, steps: int, rate: float, decay: float) -> Weights:
        """After so many steps of AdamW."""
        weights = {name: values.astype(float) for name, values in weights.items()}
        first, second = ({name: np.zeros_like(values) for name, values in weights.items()} for _ in range(2))
        for step in range(1, steps + 1):
            for name, gradient in self.loss_and_gradients(weights)[1].items():
                first[name] = FIRST_DECAY * first[name] + (1 - FIRST_DECAY) * gradient
                second[name] = SECOND_DECAY * second[name] + (1 - SECOND_DECAY) * gradient**2
                mean, square = first[name] / (1 - FIRST_DECAY**step), second[name] / (1 - SECOND_DECAY**step)
                weights[name] = weights[name] * (1 - rate * decay) - rate * mean / (np.sqrt(square) + EPSILON)
        return weights

    def _forward(self, weights: Weights) -> tuple[np.ndarray, ...]:
        """The logits, the hidden activations, and their slopes."""
        z = self._ax @ weights["w1"] + weights["b1"]
        square = z * z
        tanh = np.tanh(SLOPE * z * (1 + CUBIC * square))
        h = z / 2 * (1 + tanh)
        slopes = (1 + tanh) / 2 + z / 2 * (1 - tanh**2) * SLOPE * (1 + 3 * CUBIC * square)
        return self._adjacency @ (h @ weights["w2"]) + weights["b2"], h, slopes
