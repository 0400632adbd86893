"""The bulk-synchronous machine: Graphcore's IPU. docs/ipu.md describes these names."""

from wsesim.ipu.graph import Graph
from wsesim.ipu.runtime import Runtime
from wsesim.ipu.steps import ComputeSet, Copy, Execute, If, Repeat, Timestamp, While
from wsesim.ipu.tensors import Tensor, View
from wsesim.ipu.vertex import MultiVertex, Vertex, convert, inputs, matmul, outputs, parameter, share, updates

__all__ = [
    "ComputeSet",
    "Copy",
    "Execute",
    "Graph",
    "If",
    "MultiVertex",
    "Repeat",
    "Runtime",
    "Tensor",
    "Timestamp",
    "Vertex",
    "View",
    "While",
    "convert",
    "inputs",
    "matmul",
    "outputs",
    "parameter",
    "share",
    "updates",
]
