"""What CSL may not ask of the machine: refused as it is compiled, or a fault as it runs."""

import re
from pathlib import Path

import pytest

from csl_row import compile_row, eastwards, route, run_row
from wsesim import CompileError, Deadlock, Fault, ProgramWarning, compile_csl

pytestmark = pytest.mark.usefixtures("scratch_folder")

COMMON = """
    var a: [4]f32; var ring: [4]f32; const fifo = @allocate_fifo(ring); var n: i16 = 4;
    task t() void {} task on_data(word: u32) void {} fn f() void {}
    fn on_word(word: u32) void {} fn on_byte(byte: u8) void {}
    const id = @get_local_task_id(9); const dest = @get_dsr(dsr_dest, 1);
    const source = @get_dsr(dsr_src1, 1);
    comptime { @bind_local_task(t, id); }
"""
LATE_ID = "@get_local_task_id(@as(u16, n))"
CIRCLE = "@get_dsd(circbuf_dsd, .{ .base_address = &a, .extent = 8 })"
OTHER_INPUT = (
    "@get_dsd(fabin_dsd, .{ .fabric_color = c[1], .extent = 4, .input_queue = @get_input_queue(3) })"
)


def assert_refused(rule, code, *args, **options):
    with pytest.raises(CompileError) as caught:
        compile_row(COMMON + code, *args, **options)
    assert re.match(r"\S+\.csl:\d+:\d+: error: .*" + re.escape(rule), str(caught.value)), caught.value
    assert "fix: " in str(caught.value)


@pytest.mark.parametrize(
    ("statement", "rule"),
    [
        ("@fmovs(to(4, .{}), a, .{ .async = true });", "a [4]f32 cannot be an operand here"),
        (
            "@fmovs(to(4, .{}), all(&a), .{ .async = true, .activate = id, .unblock = id });",
            "both activate and",
        ),
        ("@fmovs(to(4, .{}), all(&a), .{ .asinc = true });", "an operation has no field asinc"),
        (f"@fmovs(all(&a), {CIRCLE});", "a circbuf_dsd cannot be an operand"),
        (f"@load_to_dsr(dest, {CIRCLE});", "needs an XDSR too"),
        (f"@load_to_dsr(dest, {CIRCLE.replace('8', '8, .wraparound = 0')});", "cannot wrap around after 0"),
        (
            "@fmovs(all(&a), from(4, .{}), .{ .on_control = .{ .activate = id } });",
            "in a synchronous operation",
        ),
        ("comptime var q: input_queue; @block(q);", "this input_queue was never assigned"),
        ("@queue_flush(oq);", "output queue 2 has no handler"),
        ("@fmovs(from(4, .{}), all(&a));", "a fabin_dsd cannot be a destination"),
        ("@fmovs(all(&a), to(4, .{}));", "a fabout_dsd cannot be a source"),
        (f"@fadds(all(&a), from(4, .{{}}), {OTHER_INPUT});", "two fabric inputs on wse3"),
        ("@fadds(all(&a), fifo, all(&a));", "a FIFO cannot be the first of two sources"),
        ("@fadds(all(&a), all(&a));", "this takes 3 operands"),
        ("@mov16(all(&a), 70000);", "70000 does not fit in 16 bits"),
        ("@mov16(all(&a), fifo);", "does not support an operation on 16 bits with a FIFO of f32"),
        ("@fmovs(fifo, all(&a), .{ .async = true });", "does not support an async operation on a FIFO"),
        ("@fs2h(to(4, .{}), all(&a), .{ .index = 1 });", "does not support on_control or index in @fs2h"),
        (
            "@fs2h(to(@as(u16, n), .{}), all(&a), .{ .async = true });",
            "does not support an async @fs2h unless",
        ),
        ("@fs2h(to(4, .{}), from(4, .{}), .{ .async = true });", "does not support an async @fs2h unless"),
        ("@fs2h(dest, all(&a), .{ .async = true });", "does not support an async @fs2h unless"),
        ("@fh2s(all(&a), from(4, .{}), .{ .async = true });", "neither activates nor unblocks"),
        (
            "@fs2h(to(4, .{ .zero = .{ .second_source = true } }), all(&a), .{ .async = true });",
            "does not support zero in @fs2h",
        ),
        ("@map(f, fifo);", "@map needs a DSD, and operands that match"),
        ("@fmovs(source, all(&a));", "a dsr_src1 cannot be a destination"),
        ("@load_to_dsr(dest, from(4, .{}));", "a fabin_dsd cannot be loaded to a dsr_dest"),
        ("_ = @get_dsr(dsr_dest, 99);", "there is no dsr_dest 99"),
        (
            "_ = @get_dsd(mem1d_dsd, .{ .tensor_access = |i|{2} -> a[200 * i] });",
            "the stride 200 does not fit",
        ),
        ("_ = @get_dsd(mem1d_dsd, .{ .base_address = &a });", "mem1d_dsd needs the field extent"),
        (
            "_ = @get_dsd(mem1d_dsd, .{ .tensor_access = |i|{2} -> a[i], .extent = 2 });",
            "extent is given twice",
        ),
        ("@fmovs(@get_dsd(fabout_dsd, .{ .extent = 4 }), all(&a));", "neither a color nor a queue"),
        ("_ = @set_dsd_stride(to(4, .{}), 2);", "expected mem1d_dsd, and this is fabout_dsd"),
        ("_ = @get_dsd(f32, .{});", "expected mem1d_dsd, mem4d_dsd, circbuf_dsd"),
        ("_ = @get_dsd(mem1d_dsd, 1);", "expected a struct"),
        ("_ = @get_dsd(mem1d_dsd, .{ .base_address = n, .extent = 1 });", "expected *f32"),
        ("_ = @get_dsd(circbuf_dsd, .{ .base_address = n, .extent = 1 });", "expected *f32"),
        ("_ = @get_dsd(mem1d_dsd, .{ .base_address = &a, .extent = .{ 1, 2 } });", "cannot have 2 extents"),
        ("_ = @get_dsd(fabout_dsd, .{ .control = n > 0 });", "control must be known at compile time"),
        ("_ = to(1, .{ .priority = .{ .low = true, .high = true } });", "priority is both low and high"),
        ("_ = @set_dsd_length(all(&a), 1.5);", "expected u16"),
        ("_ = @set_dsd_base_addr(all(&a), n);", "expected an array, or a pointer to data"),
        ("_ = @increment_dsd_offset(all(&a), 1, u8);", "cannot move by elements of u8"),
        ("@fmovs(to(4, .{}), from(4, .{}), .{ .ut_id = 1.0 });", "expected ut_id"),
        (
            "@mov16(to(4, .{}), from(4, .{ .simd_mode = .{ .simd_32 = true } }));",
            "two operands a wavelet on only one",
        ),
        ("@mov16(all(&a), @as(i32, n));", "expected u16, and this is i32"),
        ("@fmovs(&n, all(&a));", "expected *f32"),
        ("@fmovs(all(&a), dest);", "a dsr_dest cannot be a source"),
        ("@fs2h(to(4, .{}), fifo);", "does not support a FIFO in this operation"),
        (
            "@load_to_dsr(source, from(4, .{}), .{ .async = true }); @map(on_word, source);",
            "loaded with options",
        ),
        ("@map(n, all(&a));", "expected a function that is not generic"),
        ("@map(on_word, fifo);", "a FIFO cannot be an operand of @map"),
        ("@map(on_byte, all(&a));", "expected elements of 16 or 32 bits"),
        ("_ = @get_dsr(f32, 1);", "expected a type such as dsr_dest"),
        ("@load_to_dsr(n, all(&a));", "expected a DSR"),
        ("@load_to_dsr(dest, n);", "expected a DSD"),
        ("_ = @get_color(1.0);", "expected an integer"),
        ("@block(n);", "expected a task's id, a color or an input queue"),
        ("@queue_flush(c[0]);", "expected an input_queue or an output_queue"),
        ("_ = @wsesim_bytes(type);", "has no size"),
        ('_ = @wsesim_math("logarithm", n);', "expected a float"),
        ('@wsesim_print("{d}", .{});', "more places than there are arguments"),
        ('@wsesim_print("", .{ n });', "fewer places than there are arguments"),
        ('@wsesim_print("{f}", .{ n });', "{f} cannot print a i16"),
        ("var side = EAST; _ = @wsesim_sides(side);", "directions that are known only at run time"),
        ("@wsesim_write(1, @get_color(10), @as(u16, 1));", "color 10 has no switch on wse3"),
        ("@fs2h(to(4, .{ .advance_switch = true }), all(&a));", "that goes element by element"),
        ("@fh2s(all(&a), from(4, .{ .simd_mode = .{ .simd_32 = true } }));", "that goes element by element"),
        ('@wsesim_unsupported("this feature");', "does not support this feature"),
        ("t();", "t is a task, which cannot be called"),
        ("@activate(on_data);", "on_data is bound to no id"),
        ("@activate(c[0]);", "expected a local_task_id, and this is color"),
        ("@block(@get_ut_id(2));", "does not support blocking a microthread"),
        ("@bind_local_task(t, id);", "this belongs in a top-level comptime block"),
        ("@set_tile_code(0, 0);", "this belongs in the layout block"),
        ("@dfilt(from(1, .{}), .{});", "must be async"),
        ("_ = @get_symbol_id(n);", "this symbol is not exported"),
        ("_ = @get_color(24);", "there is no color 24 on wse3"),
        ("_ = @get_local_task_id(7);", "there is no local_task_id 7 on wse3"),
        ("_ = @get_control_task_id(64);", "there is no control_task_id 64"),
        ("_ = @get_input_queue(8);", "there is no input_queue 8"),
        ("_ = @get_data_task_id(c[0]);", "on wse3 a data task's id is made from its input_queue"),
    ],
)
def test_in_a_function(statement, rule):
    assert_refused(rule, f"fn main() void {{ {statement} }}")


@pytest.mark.parametrize(
    ("statement", "rule"),
    [
        ("@bind_local_task(t, id);", "local_task_id 9 is already bound to t"),
        ("@bind_local_task(t, @get_local_task_id(29));", "task id 29 is the teardown task's"),
        ("@bind_local_task(on_data, @get_local_task_id(10));", "on_data cannot have 1 parameters"),
        ("@bind_local_task(f, @get_local_task_id(10));", "expected a task"),
        ("@bind_task(t, c[0]);", "@bind_task belongs to SDK 0.x"),
        (
            "@initialize_queue(iq, .{ .color = c[0] }); @initialize_queue(iq, .{ .color = c[1] });",
            "already initialized",
        ),
        ("@initialize_queue(oq, .{});", "needs the field color"),
        ("@set_teardown_handler(f, c[0]); @set_teardown_handler(f, c[0]);", "color 0 is already bound to f"),
        ("@set_local_color_config(c[0], .{ .teardown = true });", "needs the field routes"),
        (
            "for (@range(u16, 2)) |_| @set_local_color_config(c[0], .{ .routes = .{} });",
            "configured twice on PE (0, 0)",
        ),
        (
            "@set_local_color_config(c[0], .{ .routes = .{ .rx = .{ RAMP, WEST }, .tx = RAMP } });",
            "several sides",
        ),
        ("@initialize_queue(iq, .{ .color = c[0], .dense_mode = true });", "or its dense mode"),
        ("@set_local_color_config(c[0], .{ .routes = 5 });", "a route as a plain number"),
        ("@set_teardown_handler(f, @bitcast(color, 99));", "there is no color 99 on wse3"),
        ("@export_symbol(f);", "the layout does not export the name f"),
        ('@export_symbol(n, "go");', "go is a i16, and"),
        ("@export_symbol(go);", "go is exported twice"),
        ("@export_symbol((&n).*);", "only a global variable or a function"),
        ("@export_symbol(a[0]);", "only a global variable or a function"),
        ("@fmovs(all(&a), 1.0);", "this belongs in code that runs on the PE"),
    ],
)
def test_in_a_comptime_block(statement, rule):
    assert_refused(rule, f"fn main() void {{}} comptime {{ {statement} }}")


@pytest.mark.parametrize(
    ("layout", "rule"),
    [
        ("@set_rectangle(2, 2);", "the rectangle is already set"),
        ('@set_tile_code(0, 0, "pe.csl");', "PE (0, 0) already has code"),
        (route(3, 0, "RAMP", "RAMP"), "PE (3, 0) is outside the rectangle of 1 x 1"),
        (route(0, 0, "RAMP", "RAMP") * 2, "color 0 is configured twice"),
        (route(0, 10, "RAMP", "RAMP", ".switches = .{ .pos1 = .{ .tx = EAST } }"), "has no switches on wse3"),
        (
            "@set_color_config(0, 0, @get_color(0), .{ .routes = .{}, .filter = .{ .limit1 = 1 } });",
            "field kind",
        ),
        (f'@export_name("many", fn({", ".join(["i16"] * 16)}) void);', "has over 15 parameters"),
        (route(0, 0, "RAMP", "RAMP", ".filter = .{ .kind = .{} }"), "the filter's kind is empty"),
        (
            route(0, 0, "RAMP", "RAMP", ".switches = .{ .pos1 = .{ .invalid = true, .tx = EAST } }"),
            "is invalid, and has a route",
        ),
        ('@export_name("go", fn() void);', "go is already exported"),
        ('@export_name("data", [4]f32, true);', "exported data needs a scalar or a pointer type"),
    ],
)
def test_in_the_layout(layout, rule):
    assert_refused(rule, "fn main() void {}", layout=layout)


@pytest.mark.parametrize(
    ("code", "options", "rule"),
    [
        ("", {"fabric": (7, 3)}, "does not fit a fabric of 7 x 3"),
        ("", {"offsets": (0, 0)}, "leave no room for memcpy"),
        ("export var large: [12000]f32;", {}, "bytes of SRAM, and a PE has 49,152"),
        ("export var huge: [100000]f32;", {}, "more than its SRAM"),
        ("comptime { _ = @get_ut_id(1); }", {"machine": "wse2"}, "wse2 has no ut_id"),
        (
            "",
            {
                "machine": "wse2",
                "layout": route(0, 0, "RAMP", "RAMP", ".switches = .{ .pos1 = .{ .rx = WEST, .tx = EAST } }"),
            },
            "both rx and tx",
        ),
    ],
)
def test_on_this_machine(code, options, rule):
    assert_refused(rule, code + "fn main() void {}", **options)


@pytest.mark.parametrize(
    ("statement", "layout", "rule"),
    [
        ("@assert(n == 3);", "", "an assertion fails"),
        ("a[n * 1000] = 1.0;", "", "reaches outside the data that the PE has"),
        ("var p: *f32; p.* = 1.0;", "", "reaches outside the data that the PE has"),
        ("@fmovs(@increment_dsd_offset(all(&a), n - 3, i16), 0.0);", "", "no multiple of its size"),
        ("@fmovs(@set_dsd_length(all(&a), 9000), 0.0);", "", "reaches outside the data that the PE has"),
        ("_ = @get_symbol_value(f32, @as(u16, n));", "", "no exported f32 has this id"),
        (
            "@fmovs(to(1, .{}), 0.0, .{ .async = true, .ut_id = @get_ut_id(@as(u16, n) + 50) });",
            eastwards(0),
            "no microthread",
        ),
        (
            "var q: output_queue; if (n == 0) q = oq;"
            "@fmovs(@get_dsd(fabout_dsd, .{ .output_queue = q }), 0.0);",
            "",
            "this output_queue was never assigned",
        ),
        ("_ = @get_config(0x7e00);", "", "no register whose bits are public"),
        ("@set_config(0x7f20, 0);", "", "no register whose bits are public"),  # on a WSE-3
        ("@fmovs(dest, 0.0);", "", "dsr_dest[1] is used before it is loaded"),
        ("var d: mem1d_dsd; @fmovs(d, 0.0);", "", "a descriptor is used before it is assigned"),
        ("@activate(@get_local_task_id(@as(u16, n) + 10));", "", "no task is bound to the local_task_id 14"),
        (
            "for (@range(u16, 2)) |_| @fmovs(to(99, .{}), 0.0, .{ .async = true });",
            eastwards(0),
            "microthread 2 is still busy",
        ),
        (
            "if (x == 0) @fmovs(to(1, .{}), 0.0);",
            route(0, 0, "RAMP", "WEST"),
            "routed off the edge of the mesh",
        ),
        ('@wsesim_write("filter_high", c[0], @as(u16, 1));', "", "color 0 has no filter"),
    ],
)
def test_faults(statement, layout, rule):
    with pytest.raises(Fault, match=re.escape(rule)):
        run_row(COMMON + f"fn main() void {{ {statement} }}", 2, layout)


def test_a_fifos_actions():
    def code(action, operation):
        return f"""var a: [4]f32; var ring: [6]f32;
            const fifo = @allocate_fifo(ring, .{{ .full_action = .{{ .{action} = true }} }});
            export var fits: bool; fn main() void {{ @fmovs(fifo, all(&a)); fits = {operation}; }}"""

    push = "@fmovs(fifo, all(&a))"
    assert not run_row(code("terminate", push))["fits"].any()
    with pytest.raises(Fault, match="the FIFO in ring is full"):
        run_row(code("fault", push))
    with pytest.raises(CompileError, match="the action fault of a FIFO in an async operation"):
        compile_row(code("fault", "@fmovs(fifo, from(4, .{}), .{ .async = true })"))


@pytest.mark.parametrize(
    ("arguments", "rule"),
    [
        ("n", "a FIFO needs a global var array"),
        ("loose", "loose has the alignment 2"),
        ("a, .{ .activate_push = 3 }", "expected a task or a local_task_id"),
        ("a, .{ .activate_push = @get_local_task_id(12) }", "the id 12, to which no task is bound"),
        ("a, .{ .full_action = .{ .fault = true } }", "the action fault in an operation on two FIFOs"),
    ],
)
def test_allocating_a_fifo(arguments, rule):
    code = f"var loose: [4]u16 align(2); const other = @allocate_fifo({arguments});"
    assert_refused(rule, code + "fn main() void { @fmovs(other, fifo); }")


def test_queues_run_out_or_clash():
    send = "@fmovs(@get_dsd(fabout_dsd, .{ .fabric_color = @get_color(k) }), 0.0);"
    assert_refused(
        "all 8 output queues are taken", f"fn main() void {{ inline for (@range(u16, 9)) |k| {send} }}"
    )
    assert_refused(
        "both sources read one queue",
        "fn main() void { @fadds(all(&a), from(4, .{}), from(4, .{})); }",
        machine="wse2",
    )
    bind = "@initialize_queue(q, .{ .color = c[0] }); @bind_data_task(on_data, @get_data_task_id(q));"
    queues = "[2]input_queue{ iq, @get_input_queue(3) }"
    assert_refused("from one queue", f"fn main() void {{}} comptime {{ for ({queues}) |q| {{ {bind} }} }}")


@pytest.mark.parametrize(
    ("statement", "rule"),
    [
        ("@set_rectangle(0, 1);", "a width and a height of 1 or more"),
        ("@set_tile_code(0, 0);", "the rectangle has no size yet"),
        ("var v: u16; _ = @get_symbol_id(v);", "this belongs in a PE's code"),
        ('_ = @import_module("a\\x00");', "holds a NUL"),
    ],
)
def test_before_there_is_a_rectangle(statement, rule):
    Path("layout.csl").write_text(f"layout {{ {statement} }}")
    with pytest.raises(CompileError, match=rule):
        compile_csl("layout.csl")


def test_a_deadlock_report_quotes_the_end_of_the_last_task():
    code = """task idle() void {
          n = 1;
        } // idle ends
        comptime { @bind_local_task(idle, @get_local_task_id(10)); }
        fn main() void { if (x == 0) @activate(idle) else @fmovs(all(&a), from(4, .{})); }"""
    with pytest.raises(Deadlock, match=r"ended at\n.*} // idle ends"):
        run_row(COMMON + code, 2, eastwards(0))


def test_a_queue_without_a_color_when_none_is_left():
    send = "@fmovs(@get_dsd(fabout_dsd, .{ .fabric_color = @get_color(k), .output_queue = oq }), 0.0);"
    colorless = "@fmovs(@get_dsd(fabout_dsd, .{ .output_queue = @get_output_queue(3) }), 0.0);"
    code = f"fn main() void {{ inline for (@range(u16, 24)) |k| {send} {colorless} }}"
    assert_refused("output queue 3 has no color", code)


def test_an_imported_file_that_cannot_be_read(monkeypatch):
    monkeypatch.setattr("wsesim.frontends.csl.device.build.MAX_FILE_MIB", 1)
    Path("large.csl").write_text(" " * ((1 << 20) + 1))
    assert_refused("large.csl", 'const large = @import_module("../large.csl"); fn main() void {}')


def test_a_switch_position_behind_an_invalid_one_draws_a_warning():
    with pytest.warns(ProgramWarning, match="follows an invalid one"):
        compile_row(
            "fn main() void {}", 1, route(0, 0, "RAMP", "RAMP", ".switches = .{ .pos2 = .{ .tx = RAMP } }")
        )


@pytest.mark.parametrize(
    ("statement", "rule"),
    [
        ("@bind_data_task(on_data, @get_data_task_id(iq));", "input queue 2 has no color, so the data task"),
        ("@activate(@get_local_task_id(10));", "no task is bound to the local_task_id 10"),
    ],
)
def test_a_task_that_can_never_start_draws_a_warning(statement, rule):
    with pytest.warns(ProgramWarning, match=rule):
        compile_row(COMMON + f"fn main() void {{}} comptime {{ {statement} }}")


def test_a_later_switch_position_may_leave_its_tx_out_but_has_one_rx():
    code = """const bits = @import_module("<directions>"); fn main() void {{}}
    comptime {{ @set_local_color_config(c[0], .{{ .routes = bits.TX_RAMP,
      .switches = .{{ .pos1 = {} }} }}); }}"""
    switch = compile_row(code.format("bits.RX_RAMP")).switches[0][0, 0]
    assert (switch["inputs"].tolist(), switch["outputs"].tolist()) == ([0, 16, 0, 0], [16, 0, 0, 0])
    with pytest.raises(CompileError, match="a switch position listens to several sides"):
        compile_row(code.format(".{ .rx = .{ RAMP, WEST } }"), machine="wse2")
