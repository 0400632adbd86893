"""SdkLayout: placing, painting, connecting and streaming, with answers from NumPy."""

import json
import random
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from wsesim.errors import CallError, CompileError, Deadlock
from wsesim.sdk.layout.colors import Color, RoutingPosition, get_edge_routing
from wsesim.sdk.layout.geometry import Edge, IntRectangle, IntVector, Route
from wsesim.sdk.layout.layout import SdkLayout
from wsesim.sdk.platforms import SdkCompileArtifacts, SdkTarget, get_platform
from wsesim.sdk.runtime import SdkRuntime

N = 4
RAMP, EAST, WEST = Route.RAMP, Route.EAST, Route.WEST

RECEIVES = """
param rx: u16;
const iq = @get_input_queue(0);
const input = @get_dsd(fabin_dsd, .{ .extent = 4, .fabric_color = @get_color(rx), .input_queue = iq });
comptime { @initialize_queue(iq, .{ .color = @get_color(rx) }); }
"""
SENDS = """
param tx: color;
const oq = @get_output_queue(1);
const output = @get_dsd(fabout_dsd, .{ .extent = 4, .fabric_color = tx, .output_queue = oq });
comptime { if (@is_arch("wse3")) @initialize_queue(oq, .{ .color = tx }); }
"""
STARTS = """
export var data: [4]f32;
const memory = @get_dsd(mem1d_dsd, .{ .base_address = &data, .extent = 4 });
const id = @get_local_task_id(20);
comptime { @bind_local_task(main, id); @activate(id); }
task main() void
"""
FILES = {
    "source": SENDS + STARTS + "{ @fmovs(output, memory, .{ .async = true }); }",
    "sink": RECEIVES + STARTS + "{ @fmovs(memory, input, .{ .async = true }); }",
    "adder": RECEIVES
    + SENDS
    + STARTS
    + "{ @fadds(output, input, memory, .{ .async = true, .activate = id }); }",
    "counter": """
        param rounds: u32 = 0;
        const place = @import_module("<layout>");
        export var total: u32;
        export var x: u16;"""
    + STARTS
    + "{ x = place.get_x_coord(); while (total < rounds) total += 1; }",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(f"{name}.csl").write_text(text)


@pytest.fixture(params=SdkTarget)
def either(request):
    return SdkLayout(get_platform(None, target=request.param))


@pytest.fixture
def layout():
    return SdkLayout(SdkTarget.WSE3)


def route(inputs=(), outputs=()):
    return RoutingPosition().set_input(inputs).set_output(outputs)


def region(layout, file, x=0, y=0, width=1, height=1):
    made = layout.create_code_region(f"{file}.csl", f"{file}_{x}_{y}", width, height)
    made.place(x, y)
    return made


def input_of(made, edge=Edge.LEFT, color=None, size=N):
    made.set_param_all("rx", color := color or made.color("rx"))
    return made.create_input_port(color, edge, [route(outputs=[RAMP])], size)


def output_of(made, edge=Edge.RIGHT, color=None):
    made.set_param_all("tx", color := color or made.color("tx"))
    return made.create_output_port(color, edge, [route([RAMP])], N)


def numbered(made, first=1):
    """Returns each PE's data, indexed [y, x]."""
    values = np.arange(first, first + made.height * made.width * N, dtype=np.float32)
    made.set_symbol_all("data", values, made.width * N, made.height)
    return values.reshape(made.height, made.width, N)


def started(layout):
    runtime = SdkRuntime(layout.compile("out"), get_platform(), memcpy_required=False)
    runtime.load()
    runtime.run()
    return runtime


def finished(layout):
    runtime = started(layout)
    runtime.stop()
    return runtime


def data(runtime, x, y):
    return runtime.read_symbol(x, y, "data", "float32").tolist()


def test_parameters_and_places(layout):
    made = region(layout, "counter", 2, 1, 3, 2)
    made.set_param_all("rounds", 5)
    made.set_param_range(IntRectangle(IntVector(1, 0), IntVector(3, 1)), "rounds", 7)
    made.set_param(IntVector(2, 1), "rounds", np.uint16(9))
    runtime = finished(layout)
    totals = [[runtime.read_symbol(x, y, "total", "uint32")[0] for x in (2, 3, 4)] for y in (1, 2)]
    assert totals == [[5, 7, 7], [5, 5, 9]]
    assert runtime.read_symbol(3, 2, "x", "uint16") == [3]


def test_stop_waits_for_a_long_computation(layout):
    region(layout, "counter").set_param_all("rounds", 100_000)
    assert finished(layout).read_symbol(0, 0, "total", "uint32") == [100_000]


def test_a_symbol_is_cut_into_blocks(layout):
    made, matrix = region(layout, "counter", 1, 1, 3, 2), np.arange(24, dtype=np.float32).reshape(4, 6)
    made.set_param(IntVector(1, 1), "rounds", 1)
    made.set_symbol_all("data", matrix, 6, 4)
    runtime = finished(layout)
    for x, y in product(range(3), range(2)):
        assert data(runtime, 1 + x, 1 + y) == matrix[2 * y :, 2 * x :][:2, :2].ravel().tolist()


def test_stacks(layout):
    a, b, c = (layout.create_code_region("counter.csl", name, 2, 3) for name in "abc")
    assert layout.hstack([a, b], IntVector(1, 0)) == 4
    assert layout.vstack([b, c]) == 6
    assert [(each.x, each.y) for each in (a, b, c)] == [(1, 0), (3, 0), (3, 3)]


def test_painted_broadcast_between_touching_regions(either):
    source, sinks, color = region(either, "source"), region(either, "sink", 1, 0, 3), Color("c", 5)
    source.set_param_all("tx", color)
    source.paint(IntVector(0, 0), color, [route([RAMP], [EAST])])
    sinks.set_param_all("rx", Color("c"))
    sinks.paint_all(
        color, [route([WEST], [RAMP, EAST])], [get_edge_routing(Edge.RIGHT, [route([WEST], [RAMP])])]
    )
    sent, runtime = numbered(source), finished(either)
    assert [data(runtime, x, 0) for x in (1, 2, 3)] == [sent[0, 0].tolist()] * 3
    assert json.loads(Path("out/out.json").read_text())["colors"] == {"c": 5}


def test_switch_positions(either):
    """Each source sends its data and then hands its router to the one behind it."""
    Path("turns.csl").write_text(
        SENDS
        + STARTS
        + """{ @fmovs(output, memory); @mov32(switch_, control.encode_single_payload(advance, true, {}, 0)); }
        const control = @import_module("<control>");
        const advance = control.opcode.SWITCH_ADV;
        const switch_ = @get_dsd(fabout_dsd,
            .{ .extent = 1, .fabric_color = tx, .output_queue = oq, .control = true });"""
    )
    made, color = region(either, "turns", 0, 0, 3), Color("tx")
    made.set_param_all(color)
    made.paint_all(color, [route([RAMP], [EAST]), route([WEST], [EAST])])
    stream = either.create_output_stream(
        made.create_output_port(color, Edge.RIGHT, [route([RAMP]), route([WEST])], N)
    )
    sent, received = numbered(made), np.zeros(3 * N, np.float32)
    started(either).receive(stream, received, 3 * N)
    assert received.tolist() == sent[0, ::-1].ravel().tolist()


@pytest.mark.parametrize("seed", range(4))
def test_connections_between_scattered_regions(layout, seed):
    """Ports of three PEs on any edges. Their paths turn, and cross those of other colors."""
    chance, expected = random.Random(seed), {}
    corners = list(zip(*(chance.sample(range(4, 34, 5), 6) for _ in "xy"), strict=True))

    def strip(file, edge):
        size = (1, 3) if edge in (Edge.LEFT, Edge.RIGHT) else (3, 1)
        return region(layout, file, *corners.pop(), *size)

    for pair in range(3):
        leaves, enters = chance.choices(list(Edge), k=2)
        source, sink = strip("source", leaves), strip("sink", enters)
        layout.connect(output_of(source, leaves), input_of(sink, enters))
        pes = product(range(sink.x, sink.x + sink.width), range(sink.y, sink.y + sink.height))
        expected |= zip(pes, numbered(source, 100 * pair).reshape(3, N).tolist(), strict=True)
    runtime = finished(layout)
    assert {pe: data(runtime, *pe) for pe in expected} == expected


@pytest.mark.parametrize("edge", list(Edge))
@pytest.mark.parametrize("places", [(6, 16), (16, 6)])
def test_ports_in_one_line_that_face_the_same_way(layout, edge, places):
    is_upright = edge in (Edge.LEFT, Edge.RIGHT)
    source, sink = (
        region(layout, file, *((6, at, 1, 3) if is_upright else (at, 6, 3, 1)))
        for file, at in zip(("source", "sink"), places, strict=True)
    )
    layout.connect(output_of(source, edge), input_of(sink, edge))
    sent, runtime = numbered(source).reshape(3, N).tolist(), finished(layout)
    pes = product(range(sink.x, sink.x + sink.width), range(sink.y, sink.y + sink.height))
    assert [data(runtime, *pe) for pe in pes] == sent


def test_a_long_chain_reuses_colors(layout):
    stages = [region(layout, "adder", x) for x in range(30)]
    total = sum(numbered(stage, stage.x)[0, 0] for stage in stages)
    inputs, outputs = list(map(input_of, stages)), list(map(output_of, stages))
    for tx, rx in zip(outputs, inputs[1:], strict=False):
        layout.connect(tx, rx)
    to, back = layout.create_input_stream(inputs[0]), layout.create_output_stream(outputs[-1])
    runtime, received = started(layout), np.zeros(N, np.float32)
    runtime.send(to, np.ones(N, np.float32))
    runtime.receive(back, received, N)
    assert received.tolist() == (total + 1).tolist()


def test_streams_are_independent_and_may_be_many(either):
    pairs = []
    for y in range(5):
        made = region(either, "adder", 0, y)
        to = either.create_input_stream(input_of(made), IntVector(3, y), 2)
        pairs.append((to, either.create_output_stream(output_of(made)), numbered(made, y)[0, 0]))
    runtime = started(either)
    sent = np.arange(200, dtype=np.float32)
    received = np.zeros((5, 200), np.float32)
    for (to, back, _), row in zip(pairs, received, strict=True):
        runtime.receive(runtime.get_port_id(back), row, 200, nonblock=True)
        runtime.send(to, sent[:50], nonblock=True)
        runtime.send(to, sent[50:].view(np.uint16), 150, nonblock=True)
    runtime.stop()
    assert received.tolist() == [(sent + np.tile(added, 50)).tolist() for _, _, added in pairs]


def test_streams_from_a_place_and_from_stored_artifacts(layout):
    made, rx, tx = region(layout, "adder"), Color("rx"), Color("tx")
    made.set_param_all(rx)
    made.set_param_all(tx)
    made.paint_all(rx, [route([WEST], [RAMP])])
    to = layout.create_input_stream_from_loc(IntVector(0, 0), rx)
    back = layout.create_output_stream_from_loc(IntVector(0, 0), tx)
    added, sent = numbered(made)[0, 0], np.arange(40_000, dtype=np.float32)
    layout.compile("first")
    layout.compile("second")
    runtime, received = SdkRuntime(SdkCompileArtifacts("second"), get_platform()), np.zeros_like(sent)
    runtime.run()
    runtime.send(to, sent, nonblock=True)
    runtime.receive(back, received, sent.size)
    assert np.array_equal(received, sent + np.tile(added, sent.size // N))


def test_the_largest_buffer_of_a_stream(layout):
    port = input_of(region(layout, "sink"))
    with pytest.raises(CompileError, match="10,000 at most"):
        layout.create_input_stream(port, io_buffer_size=10_001)
    stream = layout.create_input_stream(port, io_buffer_size=10_000)
    runtime = started(layout)
    runtime.send(stream, np.arange(N, dtype=np.float32))
    runtime.stop()
    assert data(runtime, 0, 0) == list(range(N))


def test_mistakes_in_streaming(layout):
    made = region(layout, "adder")
    to, back = layout.create_input_stream(input_of(made)), layout.create_output_stream(output_of(made))
    runtime, words = started(layout), np.zeros(N, np.float32)
    for call, arguments, message in [
        (runtime.send, ("nothing", words), "has no stream 'nothing'"),
        (runtime.send, (back, words), "is an output stream"),
        (runtime.send, (to, np.zeros(N)), "cannot hold float64"),
        (runtime.send, (to, words.view(np.uint16)), "needs n_wavelets"),
        (runtime.receive, (back, words, 5), "holds 4 wavelets"),
        (runtime.receive, (back, words[::2], 2), "row by row"),
    ]:
        with pytest.raises(CallError, match=message):
            call(*arguments)
    with pytest.raises(Deadlock, match=r"runtime\.receive\(back, words, N\)"):
        runtime.receive(back, words, N)


def joined(layout, tx=None, rx=None, size=N, height=1):
    sink = region(layout, "sink", 3, 0, 1, height)
    layout.connect(output_of(region(layout, "source"), color=tx), input_of(sink, color=rx, size=size))


def shared_colors(layout):
    stages = [region(layout, "adder", x) for x in (0, 2)]
    inputs = [input_of(stage, color=Color("rx")) for stage in stages]
    layout.connect(output_of(stages[0], color=Color("tx")), inputs[1])


def walled_in(layout):
    wall, color = region(layout, "counter", 1, 0), Color("c")
    for made in (wall, region(layout, "counter", 0, 1)):
        made.paint_all(color, [route([RAMP], [RAMP])])
    joined(layout, color, color)


def too_many_colors(layout):
    made = region(layout, "counter")
    for number in range(25):
        made.paint_all(made.color(f"c{number}"), [route([RAMP], [RAMP])])


def forked(layout):
    region(layout, "counter").paint_all(Color("c"), [route([WEST], [RAMP, EAST])])
    layout.create_output_stream_from_loc(IntVector(0, 0), Color("c"))


def twice(layout):
    port = input_of(region(layout, "sink"))
    layout.create_input_stream(port)
    layout.create_input_stream(port)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda it: region(it, "missing"), "there is no file 'missing.csl'"),
        (lambda it: region(it, "sink", width=10**9), "do not fit"),
        (lambda it: region(it, "counter", 762), "do not fit"),
        (lambda it: region(it, "sink", -1), "x cannot be -1"),
        (lambda it: [region(it, "sink"), region(it, "sink")], "already a region"),
        (lambda it: [region(it, "sink"), region(it, "source")], r"overlap at PE \(0, 0\)"),
        (lambda it: region(it, "sink"), "the param rx has no value"),
        (lambda it: region(it, "counter").set_param_all("rounds", -1), "-1 does not fit in u32"),
        (lambda it: region(it, "counter").set_param_all("rounds", 1.5), "cannot be 1.5"),
        (lambda it: region(it, "counter").set_param(IntVector(1, 0), "rounds", 1), "are no part of"),
        (lambda it: region(it, "counter").paint_all(Color("c"), []), "0 routing positions"),
        (lambda it: region(it, "counter").paint_all(Color("c", 24), [route([RAMP], [RAMP])]), "no color 24"),
        (
            lambda it: region(it, "counter").paint_all(Color("c"), [route([EAST, WEST], [RAMP])]),
            "several sides",
        ),
        (lambda it: region(it, "counter").set_symbol_all("date", np.zeros(4, "f4"), 4, 1), "mean data"),
        (lambda it: region(it, "counter").set_symbol_all("data", np.zeros(5, "f4"), 5, 1), "holds 16"),
        (lambda it: region(it, "counter").set_symbol_all("data", np.zeros(4), 4, 1), "cannot be float64"),
        (lambda it: region(it, "sink", width=2).set_symbol_all("data", np.zeros(3, "f4"), 3, 1), "divide"),
        (
            lambda it: region(it, "sink").create_input_port(Color("c"), Edge.TOP, [route([WEST])], N),
            "no inputs",
        ),
        (lambda it: it.create_output_stream(input_of(region(it, "sink"))), "no output port"),
        (lambda it: it.create_input_stream(input_of(region(it, "sink", height=2))), "a port of one PE"),
        (lambda it: it.create_input_stream(input_of(region(it, "sink")), IntVector(0, 0)), "overlap"),
        (lambda it: joined(it, size=5), "data sizes: 4 and 5"),
        (lambda it: joined(it, height=2), "PEs: 1 and 2"),
        (lambda it: joined(it, Color("a", 1), Color("b", 2)), "both 1 and 2"),
        (shared_colors, "one color of rx and tx"),
        (walled_in, "no path for c"),
        (too_many_colors, "no color of wse3 is free"),
        (forked, "goes to several sides"),
        (
            lambda it: it.create_input_stream_from_loc(IntVector(region(it, "sink").width, 0), Color("c")),
            "no region",
        ),
        (twice, "already connected"),
        (lambda it: None, "has no code"),
    ],
)
def test_a_mistake_names_the_host_code(layout, mistake, message):
    with pytest.raises(CompileError, match=message) as caught:
        mistake(layout)
        layout.compile("out")
    assert "test_layout.py:" in str(caught.value)


def test_a_script_with_the_placeholder_of_sdk_2_10():
    Path("run.py").write_text(
        "import sys\n"
        "from cerebras.geometry.geometry import IntVector\n"
        "from cerebras.sdk.runtime.sdkruntimepybind import SdkLayout, SdkTarget\n"
        "layout = SdkLayout(SdkTarget[sys.argv[1]])\n"
        "layout.create_code_region('counter.csl', 'counter', 1, 1).set_param(IntVector(0, 0), 'rounds', 1)\n"
        "layout.compile(out_prefix='out', cslc_prefix='')\n"
    )
    Path("commands.sh").write_text("set -e\n%python_sdk_paint WSE2\n")
    subprocess.run([sys.executable, "-m", "wsesim", "sdk", "--", "bash", "commands.sh"], check=True)
    assert Path("out/image.npz").exists()


HALVES = """
param rx: {rx}; param tx: {tx};
const from = @get_color(@get_int(rx)); const to = @get_color(@get_int(tx));
const iq = @get_input_queue(0); const oq = @get_output_queue(1);
task main() void {{
  @add16(@get_dsd(fabout_dsd, .{{ .extent = {extent}, .fabric_color = to, .output_queue = oq, {mode} }}),
         @get_dsd(fabin_dsd, .{{ .extent = {extent}, .fabric_color = from, .input_queue = iq, {mode} }}), 1);
}}
comptime {{ @bind_local_task(main, @get_local_task_id(8)); @activate(main); }}
"""


@pytest.mark.parametrize(
    ("rx", "tx", "mode", "extent", "upper"),
    [
        ("color", "color", "", N, 0),
        ("u16", "u16", "", 2 * N, 8),
        ("u16", "u16", ".simd_mode = .{ .simd_off = true }", N, 0),
        ("color", "u16", "", N, None),
    ],
)
def test_the_dialect_says_how_many_halves_a_wavelet_of_the_host_holds(layout, rx, tx, mode, extent, upper):
    Path("halves.csl").write_text(HALVES.format(rx=rx, tx=tx, mode=mode, extent=extent))
    made = region(layout, "halves", 1, 1)
    to, back = layout.create_input_stream(input_of(made)), layout.create_output_stream(output_of(made))
    if upper is None:
        with pytest.raises(CompileError, match=r"SDK 1\.4 puts one operand"):
            started(layout)
        return
    runtime, received = started(layout), np.zeros(N, np.uint32)
    runtime.send(to, np.arange(N, dtype=np.uint32) + (7 << 16))
    runtime.receive(back, received, N)
    assert received.tolist() == [(upper << 16) + number + 1 for number in range(N)]
