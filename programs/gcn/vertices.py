"""The vertices of the training step. Matrices are dense, row by row, and `real` is f16 or f32."""

import math
from typing import Any

from gcn.reference import CUBIC, EPSILON, FIRST_DECAY, SECOND_DECAY, SLOPE
from wsesim import f32, i32, pe
from wsesim.ipu import MultiVertex, Vertex, inputs, matmul, outputs, parameter, share, updates


class Aggregate(MultiVertex):
    """Some rows of a sparse matrix, times the rows that they need. The workers share the columns."""

    def __init__(self, real: Any, width: int) -> None:
        self.out, self.rows, self.weights, self.width = updates(real), inputs(real), inputs(real), width
        self.offsets, self.columns = inputs(i32), inputs(i32)
        self.begun = parameter(i32)  # 1 if an earlier round has begun the first row's sum
        self.by_nodes = width * real.bytes % 4 != 0  # or else two workers would write the halves of one word

    def compute(self, worker: int) -> None:
        if self.by_nodes:
            low, count = 0, self.width
            first, end = share(len(self.offsets) - 1, worker)
        else:
            low, high = share(self.width, worker)
            count = high - low
        for node in range(first, end) if self.by_nodes else range(len(self.offsets) - 1 if count else 0):
            total = pe.view(self.out, node * self.width + low, count)
            if node >= self.begun:
                total[:] = 0
            for edge in range(self.offsets[node], self.offsets[node + 1]):
                total += self.weights[edge] * pe.view(self.rows, self.columns[edge] * self.width + low, count)


class Product(Vertex):
    def __init__(self, real: Any, result: Any, accumulates: bool) -> None:
        self.out = updates(result) if accumulates else outputs(result)
        self.left, self.right = inputs(real), inputs(real)
        self.rows, self.accumulates = parameter(i32), accumulates

    def compute(self) -> None:
        matmul(self.out, self.left, self.right, self.rows, accumulate=self.accumulates)


class Transpose(MultiVertex):
    def __init__(self, real: Any) -> None:
        self.out, self.matrix, self.width = outputs(real), inputs(real), parameter(i32)

    def compute(self, worker: int) -> None:
        rows = len(self.matrix) // self.width
        low, high = share(self.width, worker)
        for column in range(low, high):
            pe.view(self.out, column * rows, rows)[:] = pe.view(self.matrix, column, rows, self.width)


class Gelu(Vertex):
    """One node's activations, and their slopes for the way back."""

    def __init__(self, real: Any) -> None:
        self.h, self.z_then_slope, self.bias, self.real = outputs(real), updates(real), inputs(real), real

    def compute(self) -> None:
        for i in range(len(self.h)):
            z = f32(self.z_then_slope[i]) + f32(self.bias[i])
            square = z * z
            gate = 0.5 + 0.5 * math.tanh(z * (SLOPE + SLOPE * CUBIC * square))
            self.h[i] = self.real(z * gate)
            steepness = 2 * SLOPE + 6 * SLOPE * CUBIC * square
            self.z_then_slope[i] = self.real(gate + z * gate * (1 - gate) * steepness)


class Scale(Vertex):
    def __init__(self, real: Any) -> None:
        self.values, self.factors = updates(real), inputs(real)

    def compute(self) -> None:
        self.values *= self.factors


class CrossEntropy(Vertex):
    """One node's loss, and its gradient. That is not divided by the number of nodes, so f16 can hold it."""

    def __init__(self, real: Any) -> None:
        self.logits, self.gradient, self.loss = updates(real), outputs(real), outputs(f32)
        self.bias, self.label, self.real = inputs(real), parameter(i32), real

    def compute(self) -> None:
        self.logits += self.bias
        self.gradient[:] = 0
        self.loss[0] = 0
        if self.label < 0:
            return
        largest, total = f32(self.logits[0]), 0.0
        for logit in self.logits:
            largest = max(largest, f32(logit))
        for logit in self.logits:
            total += math.exp(f32(logit) - largest)
        log_total = largest + math.log(total)
        self.loss[0] = log_total - f32(self.logits[self.label])
        for i in range(len(self.logits)):
            self.gradient[i] = self.real(math.exp(f32(self.logits[i]) - log_total) - f32(i == self.label))


class AdamW(MultiVertex):
    """Moves some of the weights. `powers` are those of the two decays, and the moments are f32."""

    def __init__(self, real: Any, examples: int, rate: float, decay: float) -> None:
        self.weights, self.first, self.second = updates(real), updates(f32), updates(f32)
        self.gradient, self.powers = updates(f32), inputs(f32)
        self.real, self.examples, self.rate, self.decay = real, examples, rate, decay

    def compute(self, worker: int) -> None:
        low, high = share(len(self.weights), worker)
        self.gradient[low:high] *= 1 / self.examples
        pace, correction = self.rate / (1 - self.powers[0]), 1 / (1 - self.powers[1])
        for i in range(low, high):
            first = self.first[i] = FIRST_DECAY * self.first[i] + (1 - FIRST_DECAY) * self.gradient[i]
            second = self.second[i] = (
                SECOND_DECAY * self.second[i] + (1 - SECOND_DECAY) * self.gradient[i] ** 2
            )
            step = pace * first / (math.sqrt(second * correction) + EPSILON)
            self.weights[i] = self.real(f32(self.weights[i]) * (1 - self.rate * self.decay) - step)
