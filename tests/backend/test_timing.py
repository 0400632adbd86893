"""What optimised code costs: counts of instructions that can be worked out by hand, in both languages."""

import numpy as np
import pytest

from tests.csl_code import compile_pe
from tests.pe_code import cell, kernel_text, place
from wsesim import CycleLimit, Fault, Runtime, format_image, load_machine, parse_image

WSE3 = load_machine("wse3")
GLOBALS = """const time = @import_module("<time>");
export var began: [3]u16; export var ended: [3]u16;
export var a: i16 = 3; export var b: i16 = 5; export var c: i16; export var n: i16 = 40;
export var wide: i32 = 7; export var f: f32 = 2.0; export var g: f32;
export var x: [64]f32; export var y: [64]f32;
const fixed = @get_dsd(mem1d_dsd, .{ .tensor_access = |i|{1} -> x[i] });
const other = @get_dsd(mem1d_dsd, .{ .tensor_access = |i|{1} -> y[i + 1] });
const grid = @get_dsd(mem4d_dsd, .{ .tensor_access = |i, j|{1, 1} -> x[8 * i + j] });
const many = @get_dsd(mem1d_dsd, .{ .tensor_access = |i|{10} -> y[i] });
var changing = @get_dsd(mem1d_dsd, .{ .tensor_access = |i|{1} -> x[i] });
const first = @get_dsr(dsr_src0, 1); const second = @get_dsr(dsr_src0, 2);
comptime { @load_to_dsr(first, fixed); @load_to_dsr(second, other); }
var unread: i16; var unwritten: i16 = 9;
fn twice(v: i16) i16 { return v + v; }
fn scale(v: f32) void { @fmuls(first, first, v); }
"""


def csl_cycles(body, overrides=None):
    """Between two time stamps, less the stamps' own cost."""
    machine = load_machine("wse3", overrides)
    code = f"{GLOBALS} fn main() void {{ time.get_timestamp(&began); {body} time.get_timestamp(&ended); }}"
    with Runtime(compile_pe(code, machine), engine="tick") as runtime:
        runtime.launch("go")
        began, ended = (int(runtime.read(name)[0, 0, 0]) for name in ("began", "ended"))
    return ended - began - machine["core.timestamp_cycles"]


def price(**counts):
    names = {key.partition(".")[2].removesuffix("_cycles"): key for key in WSE3.settings if "_cycles" in key}
    return sum(WSE3[names[name]] * count for name, count in counts.items() if name != "more") + counts.get(
        "more", 0
    )


@pytest.mark.parametrize(
    ("body", "counts"),
    [
        ("", {}),
        ("c = a + b;", {"load": 2, "alu": 1, "store": 1}),
        ("c = a * b + a * b;", {"load": 2, "alu": 2, "store": 1}),
        ("c = a; n = c + b;", {"load": 2, "alu": 1, "store": 2}),
        ("c = a; c = b;", {"load": 1, "store": 1}),
        ("a = a;", {}),
        ("unread = a / b;", {}),
        ("c = unwritten * 7 + 1;", {"alu": 1, "store": 1}),
        ("var v: i16 = 2; if (v > 3) c = a / b;", {}),
        (
            "var own: [2]i16; own[0] = a; own[1] = b; c = own[0] - own[1];",
            {"load": 2, "alu": 1, "store": 1},
        ),
        ("c = twice(twice(a));", {"load": 1, "alu": 2, "store": 1}),
        ("c = a / b;", {"load": 2, "divide": 1, "store": 1}),
        ("wide += 1;", {"load": 2, "alu": 2, "store": 2}),
        ("c = @as(i16, wide * 1001);", {"load": 1, "alu": 1, "store": 1}),
        ("g = f * f * f;", {"load": 1, "float": 2, "store": 1}),
        ("g = x[a];", {"load": 2, "index": 1, "address": 1, "store": 1}),
        ("x[a] = -x[a];", {"load": 2, "index": 1, "address": 1, "float": 1, "store": 1}),
        ("if (a < b) c = a / b;", {"load": 2, "branch": 1, "divide": 1, "store": 1}),
        ("if (a > b) c = a / b;", {"load": 2, "jump": 1}),
        ("if (a > b) c = a;", {"load": 2, "branch": 1, "store": 1}),
        (
            "switch (a) { 0 => c = a / b, 1 => c = b / a, 2 => c = n / a, 3 => c = a, else => {} }",
            {"load": 1, "switch": 1, "store": 1},
        ),
        ("@fmovs(fixed, other);", {"operand": 2, "settle": 1, "issue": 1, "more": 1}),
        ("@fmuls(fixed, fixed, other);", {"operand": 2, "settle": 1, "issue": 1, "more": 1}),
        ("@fmovs(grid, other);", {"operand": 5, "settle": 1, "issue": 1, "more": 1}),
        (
            "@fmovs(changing, other);",
            {"load": 3, "rebind": 1, "operand": 2, "settle": 1, "issue": 1, "more": 1},
        ),
        ("@fnegs(first, first); @fnegs(second, second);", {"more": 2}),
        ("@fnegs(first, first); @fnegs(second, first);", {"reload": 1, "more": 2}),
    ],
)
def test_csl_costs_what_its_optimised_instructions_do(body, counts):
    assert csl_cycles(body) == price(**counts)


def test_a_pass_of_the_map_has_a_least_time():
    longer = csl_cycles("@map(scale, @set_dsd_length(many, 20));") - csl_cycles("@map(scale, many);")
    assert longer == 10 * price(alu=1, map_least=1)


def a_round(loop):
    return (csl_cycles(loop.replace("N", "n")) - csl_cycles(loop.replace("N", "n - 10"))) / 10


def test_a_round_of_a_loop_pays_only_for_what_changes_in_it():
    counting = price(loop=1)
    assert a_round("for (@range(i16, N)) |i| c += a * b;") == pytest.approx(counting + price(alu=1), abs=0.1)
    assert a_round("var i: i16 = 0; while (i < N) : (i += 1) c += a * b;") == pytest.approx(
        counting + price(alu=1), abs=0.1
    )
    assert a_round("for (@range(i16, N)) |i| x[i] = f / g;") == pytest.approx(
        counting + price(index=1, address=1, store=1), abs=0.1
    )


@pytest.mark.parametrize("loop", ["for (@range(i16, 6)) |i|", "var i: i16 = 0; while (i < 6) : (i += 1)"])
def test_a_short_loop_is_unrolled(loop):
    body = f"{loop} {{ x[i] = y[i + 1]; }}"
    assert csl_cycles(body) == 6 * price(load=1, store=1)
    assert csl_cycles(body, {"compiler.unroll_instructions": 0}) > 5 * price(loop=1)


def test_a_function_that_is_not_inlined_costs_its_call():
    called = csl_cycles("c = twice(a);", {"compiler.inline_operations": 0})
    assert called - csl_cycles("c = twice(a);") >= price(call=1, alu=1) + WSE3["core.return_cycles"]


def dsl_cycles(main, methods=""):
    init = "self.a, self.c, self.took = var(i16, 3), var(i16), var(u32); self.x = array(f32, 64)"
    text = kernel_text(init, f"began = pe.clock()\n{main}\nself.took = pe.clock() - began", methods)
    with place(cell(text)["K"](), engine="tick") as runtime:
        runtime.launch("main")
        return runtime.read("took").item() - WSE3["core.timestamp_cycles"]


@pytest.mark.parametrize(
    ("main", "counts"),
    [
        ("self.c = self.twice(self.a * self.a)", {"load": 1, "alu": 2, "store": 1}),
        ("self.x[self.a + 1] = self.x[0]", {"load": 2, "alu": 1, "index": 1, "address": 1, "store": 1}),
        ("for i in range(4): self.x[i] = self.x[i + 9]", {"load": 4, "store": 4}),
        ("self.x[:1] = self.x[8:9]", {"operand": 2, "settle": 1, "issue": 1, "more": 1}),
    ],
)
def test_the_dsl_has_the_same_costs(main, counts):
    assert dsl_cycles(main, "def twice(self, v): return v + v") == price(**counts)


def test_the_dsl_loads_the_constant_operands_of_a_loop_before_it():
    loop = "for _ in range({}):\n    self.x[:1] = self.x[8:9]"
    assert dsl_cycles(loop.format(300)) - dsl_cycles(loop.format(200)) == 100 * price(loop=1, more=1)


def test_code_grows_with_unrolling():
    code = f"""{GLOBALS} fn step() void {{ c = c * a + b / a; }}
    fn main() void {{ for (@range(i16, 5)) |_| {{ step(); step(); }} }}"""
    sizes = [
        compile_pe(
            code,
            load_machine(
                "wse3", {"compiler.inline_operations": inline, "compiler.unroll_instructions": unroll}
            ),
        )
        .kernels[0]
        .code_bytes
        for inline, unroll in ((50, 0), (50, 256))
    ]
    assert (
        sizes[1] - sizes[0] == (4 * 4 - 3) * WSE3["sram.instruction_bytes"]
    )  # four more bodies, and no test


def test_a_fault_in_inlined_code_names_its_callers_after_a_round_trip_as_text():
    code = """export var zero: i16;
    fn inner() i16 { return 1 / zero; }
    fn outer() i16 { return inner(); }
    fn main() void { zero = outer(); }"""
    image = parse_image(format_image(compile_pe(code)))
    assert not any(each.link for each in image.debug.subroutines)
    with pytest.raises(Fault, match=r"(?s)pe.csl>?:2: .*from \S*pe.csl>?:3: .*from \S*pe.csl>?:4: "):
        Runtime(image).launch("go")


def test_what_the_optimiser_drops_still_runs():
    """The host may write any variable, and a write out of bounds may reach one."""
    code = "var hidden: i16; var out: i16; fn main() void { while (hidden > 0) : (hidden -= 1) out += 2; }"
    with Runtime(compile_pe(code)) as runtime:
        runtime.write("hidden", 21)
        runtime.launch("go")
        assert runtime.read("out").item() == 42


@pytest.mark.parametrize(
    "loop", ["while (true) {}", "var i: i16 = 0; while (i < 3) : (i += 1) { if (a > 0) i = 0; }"]
)
def test_an_endless_loop_takes_time(loop):
    with pytest.raises(CycleLimit):
        Runtime(compile_pe(f"{GLOBALS} fn main() void {{ {loop} }}"), max_cycles=2000).launch("go")


def test_csl_data_lies_as_declared_with_first_values_before_zeros():
    files = {"part.csl": "export var inner: [2]f32;"}
    code = """const part = @import_module("part.csl");
    export var late: [5]f32; export var given = [2]f32{ 1.0, 2.0 }; var folded: f32 = 3.0;
    export var later: [3]f32; var pointer: [*]f32 = &later;
    fn main() void { later[0] = folded; pointer[1] = part.inner[0] + given[1]; late[0] = 1.0; }"""
    runtime = Runtime(compile_pe(code, files=files))
    (used,) = runtime.footprint()
    starts = [used["symbols"][name]["address"] for name in ("given", "late", "later", "inner")]
    assert np.diff(starts).tolist() == [8, 20, 12]
    assert 48 <= used["data_bytes"] - WSE3["sram.runtime_data_bytes"] < 52
    runtime.launch("go")
    assert runtime.read("later").ravel().tolist() == [3, 2, 0]
