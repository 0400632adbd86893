"""Limits of docs/limits.md, tried at their value, one past it, and far beyond, in capped memory and time."""

import re
import resource
from pathlib import Path

import numpy as np
import pytest

from fuzz.harness import watchdog
from gcn.files import from_files
from ipu.parts import One
from pe_code import cell, kernel_text, place
from wsesim import (
    InputError,
    Layout,
    Runtime,
    WsesimError,
    f32,
    ipu,
    load_image,
    load_machine,
    load_program,
    parse_image,
)
from wsesim.files import read_json
from wsesim.host.strips.strip import load_engines
from wsesim.sweeps.points import expand

PAGE = (Path(__file__).parents[1] / "docs" / "limits.md").read_text("utf-8")
HUGE = 10**15
ROOMY = {"overrides": {"sram.bytes": 1 << 24}}
LIMITS = {}


@pytest.fixture(autouse=True)
def capped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load_engines()
    usual = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (2 << 30), usual[1]))
    try:
        with watchdog(120):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, usual)


def limit(value, message, far=HUGE, below=None):
    """`below` stands in where the attempt cannot hit the value exactly."""

    def register(attempt):
        LIMITS[attempt.__name__] = attempt, value, message, far, below or value

    return register


def kernel(*parts, **named):
    return cell(kernel_text(*parts, **named))["K"]()


def compiled(*parts, **named):
    return place(kernel(*parts, **named), **ROOMY)


def lines(template, count):
    return "".join(template.format(n=n, next=n + 1) + "\n" for n in range(count))


@limit(762, "do not fit|width")
def mesh_width(n):
    (layout := Layout(n, 1172)).place(kernel())
    Runtime(layout)


@limit(1172, "do not fit|height")
def mesh_height(n):
    (layout := Layout(762, n)).place(kernel())
    Runtime(layout)


@limit(4096, "mesh.width")
def side_of_a_machine(n):
    load_machine("wse3", {"mesh.width": n})


@limit(256, "wafers_x")
def wafers_in_a_row(n):
    load_machine("wse3", {"system.wafers_x": n})


@limit(100_000, "hop_cycles")
def cycles_of_a_hop(n):
    load_machine("wse3", {"router.hop_cycles": n})


@limit(1 << 24, "sram.bytes")
def sram_of_a_machine(n):
    place(kernel("self.a = array(i16, 8_000_000)"), overrides={"sram.bytes": n}).load()


@limit(49_152, "shrink a|length", below=36_000)
def data_of_a_pe(n):
    place(kernel(f"self.a = array(i16, {n // 2})")).load()


@limit(1 << 24, "elements", far=(1 << 31) - 1)
def vector_length(n):
    main = f"self.a[0] = {n}\npe.view(self.b, 0, (self.a[0],), (0,))[:] = 1"
    place(kernel("self.a = array(i32, 1)\nself.b = array(i32, 1)", main)).launch("main")


@limit(1024, "kernels")
def kernels(n):
    layout, kind = Layout(762, 2), type(kernel())
    for index in range(n):
        layout.place(kind(), where=layout.y * 762 + layout.x == index)
    Runtime(layout)


@limit(4096, "channels")
def channels(n):
    Layout(1).channel(n)


@limit(16_384, "calls of route")
def routes(n):
    layout = Layout(1)
    for _ in range(n):
        layout.route(0, where=False)


@limit(65_535, "instructions|items", below=65_000)
def instructions(n):
    compiled("self.a = var(i32)", f"for _ in (0,) * {n // 2}:\n    self.a = 1")


@limit(500_000, "unrolls|items", below=490_000)
def unrolled_code(n):
    compiled(main=f"for a in (0,) * 1000:\n    for b in (0,) * {n // 1000}:\n        pass")


@limit(65_535, "too long to unroll")
def rounds_of_an_unrolled_loop(n):
    compiled(main=f"for _ in reversed(range({n})):\n    break")


@limit(1 << 20, "items")
def items_of_a_constant(n):
    compiled(main=f"if 'x' * {n}:\n    pass")


@limit(4, "dimensions", far=10**6)
def dimensions(n):
    compiled(f"self.a = array(i16, (1,) * {n})")


@limit(15, "FIFOs", far=10_000)
def fifos(n):
    compiled(f"self.all = [fifo(i16, 1) for _ in range({n})]")


@limit(30_000, "routine's cycles")
def cycles_of_a_routine(n):
    compiled(f"self.pause = routine('pause', {n})", "pe.spend(self.pause)").launch("main")


@limit(1024, "states", far=5000)
def states(n):
    methods = lines("@state\ndef s{n}(self): return self.s{next}", n).replace(f"self.s{n}\n", "self.s0\n")
    compiled(main="self.goto(self.s0)", methods=methods, base="StateMachine")


@limit(4096, "functions|unroll", far=10**6, below=4090)
def copies_of_a_helper(n):
    compiled(f"self.all = tuple(range({n}))", "for n in self.all:\n    self.f(n)", "def f(self, n): pass")


@limit(24, "calls nest", below=23)
def depth_of_calls(n):
    compiled(main=f"self.f({n})", methods="def f(self, n):\n    if n > 1:\n        self.f(n - 1)")


@limit(2048, "values at once", far=10_000, below=2000)
def local_values(n):
    compiled(main=lines("v{n} = pe.x", n))


@limit(64, "arguments|parameters", far=5000)
def arguments(n):
    compiled(methods=f"@export\ndef f(self, {lines('a{n}: i32,', n)}): pass".replace(",\n", ", "))


@limit(4096, "bits", below=4095)
def bits_of_a_constant(n):
    compiled(main=f"if 1 << {n}:\n    pass")


@limit(256, "trace", far=10**5)
def traced_pes(n):
    place(kernel(), 762, trace_pes=((x % 762, 0) for x in range(n))).launch("main")


@limit(256, "threads")
def threads(n):
    place(kernel(), threads=n).launch("main")


@limit(100_000, "points")
def points(n):
    expand({"n": range(n)}, None)


@limit(100, "nested|not JSON", far=10**6)
def depth_of_json(n):
    Path("deep.json").write_text("[" * n + "]" * n)
    read_json("deep.json", 64, "")


@limit(10_000, "tensors")
def tensors(n):
    graph = ipu.Graph()
    for index in range(n):
        graph.tensor(str(index), f32, 1, index % graph.tiles)


def planned(graph, steps):
    graph.tensor("x", f32, 1)
    graph.export("main", steps)
    ipu.Runtime(graph)


@limit(64, "steps nest", far=10**4, below=63)
def depth_of_steps(n):
    steps = []
    for _ in range(n):
        steps = ipu.Repeat(1, steps)
    planned(ipu.Graph(), steps)


@limit(50_000, "steps", far=200_000)
def steps(n):
    planned(ipu.Graph(**ROOMY), [ipu.Repeat(1, ()) for _ in range(n)])


@limit(100, "dots", far=10**5)
def dots_of_a_machine_file(n):
    Path("dots.toml").write_text('base = "wse3"\n# ' + "." * n)
    load_machine("dots.toml")


@limit(300, "characters", far=10**5)
def name_of_a_node(n):
    Path("edges.csv").write_text("source,target\na," + "b" * n)
    from_files(Path("edges.csv"))


@limit(1_000_000, "nodes")
def nodes_of_a_graph(n):
    Path("edges.mtx").write_text(f"%%MatrixMarket matrix coordinate pattern general\n{n} {n} 1\n2 1\n")
    from_files(Path("edges.mtx"))


@limit(64, "replicas")
def replicas(n):
    load_program("ipu_gcn")(replicas=n)


@limit(32, "fields", far=10**4)
def fields(n):
    names = [f"p{index}" for index in range(n)]
    vertex = One(_nothing, **{name: ipu.parameter(f32) for name in names})
    planned(ipu.Graph(), ipu.Execute(ipu.ComputeSet("set").add(vertex, 0, **dict.fromkeys(names, 0.0))))


def _nothing(self):
    pass


@pytest.mark.filterwarnings("ignore::wsesim.ProgramWarning")
@pytest.mark.parametrize("name", LIMITS)
def test_limit(name):
    attempt, value, message, far, below = LIMITS[name]
    assert re.search(rf"\| {value:,}\b", PAGE)
    attempt(below)
    for beyond in (value + 1, far):
        with pytest.raises(WsesimError, match=message):
            attempt(beyond)


@pytest.mark.filterwarnings("ignore:.*leave no margin")
def test_a_mesh_too_large_for_the_host_is_refused_with_what_it_needs():
    (layout := Layout(2000, 2000)).place(kernel("self.a = array(f32, 4096)"))
    with pytest.raises(InputError, match=r"the run needs \d\d\.\d\d GB"):
        Runtime(layout, overrides={"mesh.width": 2000, "mesh.height": 2000}).load()


def test_long_expressions():
    def sum_of(terms):
        Path("sum.py").write_text(
            "from wsesim import *\n"
            + kernel_text("self.a = var(i32)", "self.a = " + " + ".join(["pe.x"] * terms))
            + "class P(Program):\n    def layout(self): return K()\n    def host(self, runtime): pass"
        )
        place(load_program("sum.py")().layout())

    sum_of(100)
    for terms in (2000, 10**6):
        with pytest.raises(InputError, match="nested too deeply"):
            sum_of(terms)


@pytest.mark.parametrize("rounds", [1000, 200_000])
def test_a_trace_stays_within_its_events(rounds):
    main = f"for _ in range({rounds}):\n    self.a[:] = 1\n    self.a[0] = 2"
    with place(kernel("self.a = array(f32, 4)", main), trace_pes="auto") as runtime:
        runtime.launch("main")
    profile = runtime.profile()
    assert rounds / 2 <= len(profile.events) <= 200_000
    assert (profile.traced_until is None) == (rounds == 1000)


@pytest.mark.parametrize(
    "read", [load_machine, load_image, load_program, lambda path: read_json(path, 64, "")]
)
def test_a_huge_file_is_not_read(read):
    with open("huge", "wb") as file:
        file.truncate(1 << 36)
    with pytest.raises(InputError, match=r"has over \d+ MiB"):
        read("huge")


def test_a_short_image_cannot_ask_for_huge_tables():
    mesh = 'image 1\nset "mesh.width", 4096\nset "mesh.height", 4096\nmesh 4096, 4096\n'
    with pytest.raises(InputError, match="takes over 4 GiB"):
        parse_image(mesh + f'kernel "k"\nsymbol "x", i32, 65\ninitial "x", {[1] * 65}, x=0')


@pytest.mark.parametrize(
    ("option", "array", "message"),
    [
        ("node_features", np.ones((2, 10_001)), "10,001 features"),
        ("labels", np.arange(4097), "4,097 classes"),
    ],
)
def test_too_many_features_or_classes(option, array, message):
    Path("edges.txt").write_text("source target\n0 1\n")
    np.save("nodes.npy", array)
    with pytest.raises(InputError, match=message):
        load_program("ipu_gcn")(edges="edges.txt", **{option: "nodes.npy"}).build(ipu.Graph())


@pytest.mark.parametrize(
    ("count", "message"), [(1 << 24, "tile 0"), ((1 << 24) + 1, "vertices"), (1 << 40, "pieces")]
)
def test_too_many_vertices(count, message):
    with pytest.raises(InputError, match=message):
        planned(ipu.Graph(), ipu.Execute(ipu.ComputeSet("set").add(One(_nothing), np.broadcast_to(0, count))))
