"""Small graphs for the IPU's tests."""

import numpy as np

from wsesim import f16, f32, i32, u32
from wsesim.ipu import ComputeSet, Execute, Graph, MultiVertex, Runtime, Vertex, updates

TYPES = {np.dtype(type.dtype): type for type in (f16, f32, i32, u32)}
# A compute set then takes just its vertices' slots.
BARE = {"tile.launch_cycles": 0, "tile.vertex_cycles": 0}


class One(Vertex):
    """Runs `body(self)`."""

    def __init__(self, body, **members):
        vars(self).update(members, body=body)

    def compute(self):
        self.body(self)


class Each(MultiVertex):
    def __init__(self, body, **members):
        vars(self).update(members, body=body)

    def compute(self, worker):
        self.body(self, worker)


def launched(graph, steps, **settings):
    graph.export("main", steps)
    runtime = Runtime(graph, **settings)
    runtime.launch("main")
    return runtime


def on_a_tile(body, *, kind=One, overrides=None, assembly=False, stochastic=False, seed=0, **arrays):
    """Runs one vertex, with a field and a tensor for each array."""
    graph = Graph("bow", BARE | (overrides or {}))
    types = {name: TYPES[a.dtype] for name, a in arrays.items()}
    tensors = {
        name: graph.tensor(name, types[name], a.size, 0, initial=a.ravel()) for name, a in arrays.items()
    }
    vertex = kind(body, assembly=assembly, **{name: updates(type) for name, type in types.items()})
    graph.seed = seed
    return launched(
        graph, Execute(ComputeSet("test", stochastic_rounding=stochastic).add(vertex, 0, **tensors))
    )


def floats(count, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(count).astype(dtype)
