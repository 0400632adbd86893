"""Views choose NumPy's elements, and a graph keeps what it was given."""

import array
from abc import ABC
from dataclasses import dataclass
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from ipu.parts import One, launched
from wsesim import CompileError, i32
from wsesim.ipu import ComputeSet, Copy, Execute, Graph, If, Repeat, Runtime, Vertex, parameter, updates

SLICES = [slice(None), slice(1, 9), slice(-2, None), slice(2, 1), slice(None, None, -1), slice(0, 3, 2)]
INDICES = [0, -1, 2, 7, np.int8(1), True, None, ..., 1.0, [2, 0], [[0], [1]], [True, False, True], *SLICES]


@pytest.mark.parametrize("shape", [(3,), (3, 4), (3, 3, 4), (3, 1, 3)])
def test_a_view_has_numpys_elements_or_is_refused(shape):
    tensor, numbers, accepted = Graph().tensor("t", i32, shape), np.arange(np.prod(shape)).reshape(shape), 0
    for key in (*INDICES, *(key for count in range(4) for key in product(INDICES, repeat=count))):
        try:
            view = tensor[key]
        except CompileError:
            continue
        chosen = [
            n
            for start, size in zip(view._starts, view._lengths, strict=True)
            for n in range(start, start + size)
        ]
        assert chosen == numbers[key].ravel().tolist(), key
        accepted += 1
    assert accepted > 20


def test_an_index_for_each_axis_gives_one_element():
    graph = Graph()
    t = graph.tensor("t", i32, (3, 3, 2), initial=np.arange(18).reshape(3, 3, 2))
    out = graph.tensor("out", i32, 1)
    assert launched(graph, Copy(t[2, 1, 0], out)).read(out) == [14]


def put(self):
    self.x[0] += self.constant + self.given


def test_a_graph_keeps_what_it_was_given_even_if_that_changes():
    graph, at, zeros = Graph(), np.zeros(1, int), np.zeros(3, np.int32)
    x, vertex = graph.tensor("x", i32, 3, initial=zeros), One(put, x=updates(i32), given=parameter(i32))
    vertices, given = ComputeSet("put"), np.zeros(1, np.int32)
    for vertex.constant in (100, 200, 300):
        vertices.add(vertex, x=x.pieces(at, 1), given=given)
        for values in (at, given, zeros):
            values += 1
    assert launched(graph, Execute(vertices)).read(x).tolist() == [100, 201, 302]


class Table(Vertex, ABC):
    x, given, of_class = updates(i32), parameter(i32), np.zeros(1, int)

    def __init__(self, values):
        self.own, self.helper = values, SimpleNamespace(nested={"key": (values,)}, owner=self, module=np)

    def compute(self):
        self.x[0] = (
            self.own[0] + 10 * self.helper.nested["key"][0][0] + 100 * self.of_class[0] + 1000 * self.given
        )


@pytest.mark.parametrize("buffer", [np.zeros(1, int), [0], array.array("i", [0])], ids=type)
def test_a_buffer_can_be_refilled_for_the_next_vertex(buffer):
    graph, vertices = Graph(), ComputeSet("tables")
    x, first = graph.tensor("x", i32, 2), graph.tensor("first", i32, 1, initial=buffer)
    for row in range(2):
        buffer[0] = Table.of_class[0] = row + 1
        vertices.add(Table(buffer), x=x[row], given=[buffer])
    runtime = launched(graph, Execute(vertices))
    assert (runtime.read(x).tolist(), runtime.read(first)) == ([1111, 2222], [0])


def test_vertices_with_the_same_attributes_share_their_code():
    def code_bytes(*values):
        graph, vertices, vertex = Graph(), ComputeSet("tables"), Table([0])
        x = graph.tensor("x", i32, 2, 0)
        for row, vertex.own[0] in enumerate(values):
            vertices.add(vertex, x=x[row], given=0)
        return launched(graph, Execute(vertices)).memory()["vertex code"][0]

    assert code_bytes(1) == code_bytes(1, 1) == code_bytes(1, 2) / 2


@dataclass(frozen=True)
class First(Vertex):
    values: np.ndarray
    x = updates(i32)

    def compute(self):
        self.x[0] = self.values[0]


def test_it_can_be_refilled_before_the_vertices_are_added():
    graph, vertices, buffer = Graph(), ComputeSet("firsts"), np.zeros(1, int)
    x, made = graph.tensor("x", i32, 2), [First(buffer) for buffer[0] in (1, 2)]
    for row, vertex in enumerate(made):
        vertices.add(vertex, x=x[row])
    assert launched(graph, Execute(vertices)).read(x).tolist() == [1, 2]


def test_lists_of_steps_can_be_refilled_and_a_graph_can_grow_after_it_is_compiled():
    graph = Graph()
    x, true = graph.tensor("x", i32, 1), graph.tensor("true", i32, 1, initial=1)
    vertex = One(put, x=updates(i32), constant=1, given=0)
    body = [Execute(ComputeSet("put").add(vertex, x=x))]
    steps = [Repeat(10, body), If(true, [body]), body]
    graph.export("main", steps)
    body.clear()
    runtime = Runtime(graph)
    graph.tensor("late", i32, 1000, initial=1)
    runtime.launch("main")
    assert runtime.read(x) == [12]


def test_the_host_gives_a_bool_only_0_or_1():
    def keep(self):
        self.out[0] = self.flag

    graph = Graph()
    graph.tensor("flags", bool, 2, initial=[0, 2])
    out = graph.tensor("out", i32, 1)
    vertex = One(keep, out=updates(i32), flag=parameter(bool))
    runtime = launched(graph, Execute(ComputeSet("keep").add(vertex, out=out, flag=5)))
    assert (runtime.read("flags").tolist(), runtime.read(out).tolist()) == ([0, 1], [1])
    runtime.write("flags", [-7, 0])
    assert runtime.read("flags").tolist() == [1, 0]
