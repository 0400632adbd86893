"""Mistakes in graphs and vertices. Each is refused before the run, at its last line."""

import numpy as np
import pytest

import wsesim.ipu
from ipu.parts import One, launched
from pe_code import cell, indented
from wsesim import CompileError, InputError, Layout, Runtime, f32
from wsesim.ipu import ComputeSet, Copy, Execute, Graph, Repeat, updates

PRELUDE = """
from wsesim.ipu import *

class V({base}):
    x, y, n = inputs(f32), outputs(f32), parameter(i32)
    h, spare = inputs(f16), var(f32)

    def compute({parameters}):
{body}

graph = Graph("bow-2000")
a, b = graph.tensor("a", f32, (4, 8)), graph.tensor("b", f32, (4, 8))
h, k = graph.tensor("h", f16, 8), graph.tensor("k", i32, 2)
far = graph.remote_buffer("far", f32, (4, 8), 1)
usual = dict(x=a[:], y=b[:], n=1, h=h)
def add(*tiles, **changes): return Execute(ComputeSet("c").add(V(), *tiles, **usual | changes))
"""


def refusal(graph_code, body="pass", base="Vertex", parameters="self"):
    text = PRELUDE.format(body=indented(body, 2), base=base, parameters=parameters)
    with pytest.raises(CompileError) as caught:
        wsesim.ipu.Runtime(cell(f"{text}\nsteps = {graph_code}\ngraph.export('main', steps)")["graph"])
    assert caught.value.fix
    return caught.value


GRAPHS = [
    ("graph.tensor('a', f32, 1)", "a new tensor cannot be called 'a'"),
    ("graph.tensor('c', f32, (3, 0))", "cannot have the shape (3, 0)"),
    ("graph.tensor('c', f32, (2**30, 2**30))", "cannot have the shape"),
    ("graph.tensor('c', f32, 2**39)", "needs 373,475,496 bytes"),
    ("graph.tensor('c', f32, 3, [0, 1])", "has 3 rows, and is given 2 tiles"),
    ("graph.tensor('c', f32, 3, 5888)", "bow-2000 has no tile 5,888"),
    ("graph.tensor('c', f32, 3, 0.5)", "tiles must be whole numbers"),
    ("graph.tensor('c', i32, 3, initial=0.5)", "these values do not fit"),
    ("graph.tensor('c', i32, 3, initial=[1, 2])", "do not broadcast"),
    ("graph.remote_buffer('c', f32, 10**11)", "the remote buffers of IPU 0 take 400,000,000,000 bytes"),
    ("graph.reserve_io_tiles(1472)", "the number of I/O tiles cannot be 1472"),
    ("a[4]", "'a' has no row 4"),
    ("a[0][1]", "a view cannot be indexed further"),
    ("a[0, ::2]", "then a slice without a step"),
    ("a[2, 1, 0]", "has the shape (4, 8), and is given 3 indices"),
    ("a[0, -9]", "'a' has no index -9 on axis 1"),
    ("a[2**64 - 1]", "must be whole numbers"),
    ("graph.tensor('c', f16, 3, initial=9e4)", "these values do not fit"),
    ("a.pieces(30, 3)", "3 elements from 30 on are no part of 'a'"),
    ("a[:].grouped(3)", "do not add up to the view's 4 pieces"),
    ("Copy(a, h)", "this copies 32 f32 of 'a' to 8 f16 of 'h'"),
    ("Copy(a, np.zeros(3))", "must be a tensor or a view"),
    ("Copy(a[:2], b[[1, 1]])", "writes element 8 of 'b' twice"),
    ("Copy(a[:2], a[1:3])", "writes elements of 'a' that it reads"),
    ("Copy(a, Graph().tensor('b', f32, 32))", "'b' belongs to another graph"),
    ("Copy(far, a)", "only be copied to and from the tiles of IPU 1"),
    ("Copy(a, b, row=k[0])", "only a remote buffer's row"),
    ("While(k, [])", "a condition cannot be 2 of i32"),
    ("If(a[0, :1], [])", "a condition cannot be 1 of f32"),
    ("Repeat(-1, [])", "a count cannot be -1"),
    ("Repeat(2, ComputeSet('c'))", "is not a step"),
    ("Execute(3)", "Execute needs a compute set"),
    ("Timestamp(a)", "a timestamp cannot be f32"),
    ("Repeat(1, (loop := []) or loop.append(loop) or loop)", "nest more than 64 deep"),
    ("ComputeSet('c').add(V)", "is not a vertex"),
    ("Execute(ComputeSet('c').add(V(), x=a))", "V.y is not connected"),
]


@pytest.mark.parametrize("code, message", GRAPHS, ids=[code for code, _ in GRAPHS])
def test_graph(code, message):
    error = refusal(code)
    assert message in str(error)
    assert error.source.text == f"steps = {code}"


CONNECTIONS = [
    ("add(xx=a)", "V has no field xx"),
    ("add(x=h)", "V.x is f32, and 'h' holds f16"),
    ("add(x=far[:])", "cannot reach the remote buffer 'far'"),
    ("add(x=a[:3])", "the numbers of vertices disagree: x 3, y 4"),
    ("add(n=0.5)", "V.n cannot be 0.5"),
    ("add(-1)", "has no tile -1"),
    ("add(y=b.pieces([0, 8, 15, 24], 8))", "two vertices of the compute set 'c' both write b[1, 7]"),
    ("add(y=b[0])", "both write b[0, 0]"),
    ("add(x=b.pieces(23, 2))", "two vertices of the compute set 'c' read and write b[2, 7]"),
    ("add(x=b[:])", "two fields of a vertex of the compute set 'c' read and write b[0, 0]"),
]


@pytest.mark.parametrize("code, message", CONNECTIONS, ids=[code for code, _ in CONNECTIONS])
def test_connection(code, message):
    error = refusal(code)
    assert message in str(error)
    assert error.source.text.startswith("def add(")


def test_a_race_names_both_vertices():
    first, second = refusal("add([7, 8, 9, 10], y=b[[0, 1, 2, 1]])").details
    assert first.startswith("V.y of vertex 1, on tile 8, added at <cell")
    assert second.startswith("V.y of vertex 3, on tile 10, added at <cell")


BODIES = [
    ("self.x[0] = 1", "this writes the input x"),
    ("self.x *= 2", "this writes the input x"),
    ("self.y = self.x", "self.y cannot be replaced"),
    ("self.n = 1", "self.n is a constant, and cannot change"),
    ("self.y[0] = self.spare", "belongs to a mesh's kernel"),
    ("self.y[0] = f32(pe.x)", "belongs to a mesh's kernel"),
    ("pe.release_host()", "cannot call release_host"),
    ("self.y[:] = self.h", "mixes vectors of f16 and f32"),
    ("pe.view(self.y, 0, (2, 2), (4, 1))[:] = 0", "a worker's vectors have one dimension"),
    ("convert(self.y, self.x)", "goes between f16 and f32"),
    ("matmul(self.y, self.x, self.h, 1)", "does not take these types"),
    ("matmul(self.y, self.x[::2], self.x, 1)", "needs dense matrices"),
]


@pytest.mark.parametrize("body, message", BODIES, ids=[body for body, _ in BODIES])
def test_body(body, message):
    error = refusal("add()", body)
    assert message in str(error)
    assert error.source.text == body


def test_the_kind_of_vertex_must_suit_its_code():
    assert "def compute(self, worker)" in refusal("add()", base="MultiVertex").fix
    assert "returns nothing" in refusal("add()", "return 1").rule
    product = "matmul(self.y, self.x, self.x, 1)"
    assert "shares its rows" in refusal("add()", product, "MultiVertex", "self, worker").rule


def test_an_overflow_names_the_tile_and_its_largest_tensors():
    graph = Graph()
    graph.tensor("small", f32, 1000, 17)
    graph.tensor("elsewhere", f32, 150_000, 3)
    graph.tensor("large", f32, (2, 100_000), [16, 17])
    with pytest.raises(CompileError) as caught:
        graph.tensor("last", f32, 60_000, 17)
    assert caught.value.rule == "tile 17 needs 644,000 bytes, and has 638,976"
    assert caught.value.details[0] == "largest there: large (400,000), last (240,000), small (4,000)"


def test_temporaries_count_but_only_those_of_one_step():
    big = "graph.tensor('{}', f32, 100_000, {})"
    steps = f"[add(x={big.format('c', 50)}), add(x={big.format('d', 51)})]"
    text = PRELUDE.format(body=indented("pass", 2), base="Vertex", parameters="self")
    memory = wsesim.ipu.Runtime(cell(f"{text}\ngraph.export('main', {steps})")["graph"]).memory()
    assert memory["temporaries"][0] == 400_000 + 16
    error = refusal(f"add(51, x=({big.format('d', 51)}, {big.format('c', 50)})[1])")
    assert error.rule.startswith("tile 51 needs 800,")
    assert "c for V.x (400,000)" in error.details[0]


def test_an_overflow_adds_up_the_temporaries_of_one_field():
    graph, compute_set = Graph(), ComputeSet("set")
    x = graph.tensor("x", f32, (2, 100_000), [1, 2])
    for row in range(2):
        compute_set.add(One(_nothing, x=updates(f32)), 0, x=x[row])
    with pytest.raises(CompileError, match=r"largest there: x for One.x \(800,000\)"):
        launched(graph, Execute(compute_set))


def _nothing(self):
    pass


def test_steps_that_were_compiled_before_count_for_the_depth():
    graph = Graph()
    steps = [Copy(graph.tensor("a", f32, 1), graph.tensor("b", f32, 1))]
    for _ in range(2000):
        steps.append(Repeat(1, steps[-1]))
    with pytest.raises(CompileError, match="steps nest more than 64 deep"):
        launched(graph, steps)


def test_remote_buffers_share_the_streaming_memory_of_their_ipu():
    graph = Graph("bow-2000", {"remote.capacity_mb": 1})
    for ipu in range(2):
        graph.remote_buffer(f"first {ipu}", f32, 150_000, ipu)
    with pytest.raises(CompileError, match="IPU 1 take 1,200,000 bytes"):
        graph.remote_buffer("second", f32, 150_000, 1)


def test_exchange_code_can_overflow_a_tile():
    graph = Graph("bow", {"sram.bytes": 14_000})
    graph.export("main", Copy(graph.tensor("spread", f32, 1472), graph.tensor("gathered", f32, 1472, 0)))
    with pytest.raises(CompileError, match=r"tile 0 needs(.|\n)*exchange code 11,784"):
        wsesim.ipu.Runtime(graph)


def test_each_family_refuses_the_others_programs():
    with pytest.raises(InputError, match="a graph needs an IPU"):
        Graph("wse3")
    with pytest.raises(InputError, match="a layout needs a mesh"):
        Runtime(Layout(1), "bow")


def test_the_host_is_checked():
    graph = Graph()
    a, b = graph.tensor("a", f32, 4), graph.tensor("b", f32, 4)
    graph.export("main", Copy(a, b))
    runtime = wsesim.ipu.Runtime(graph)
    for call, message in (
        (lambda: runtime.launch("mian"), "did you mean main"),
        (lambda: runtime.read("c"), "has no tensor 'c'"),
        (lambda: runtime.read(graph.tensor("late", f32, 1)), "has no tensor 'late'"),
        (lambda: runtime.write(a, np.ones(3)), "do not broadcast"),
        (lambda: wsesim.ipu.Runtime(graph, threads=0), "threads cannot be 0"),
    ):
        with pytest.raises(InputError, match=message):
            call()
