"""What the run decides: the ids in an operation's options, flushes, teardowns and configuration registers."""

import numpy as np
import pytest

from csl_row import compile_row, eastwards, route, run_row
from wsesim import Fault, Runtime

pytestmark = pytest.mark.usefixtures("scratch_folder")

COMMON = """
    const config = @import_module("<tile_config>");
    var a = [4]f32{ 1.0, 2.0, 3.0, 4.0 }; var two: u16 = 2; export var seen: u16; export var d: [4]f32;
    task first() void { seen += 1; } task second() void { seen += 10; }
    comptime {
      @bind_local_task(first, @get_local_task_id(11)); @bind_local_task(second, @get_local_task_id(12));
    }
    const NOP = ctrl.encode_single_payload(ctrl.opcode.NOP, false, {}, 0);
    fn send_control() void { @mov32(to(1, .{ .control = true }), NOP); }
"""
LATE = """.{ .async = true, .ut_id = @get_ut_id(two + 3),
  .on_control = .{ .activate = @get_local_task_id(two + 10) } }"""


@pytest.mark.parametrize(
    ("receive", "seen"),
    [
        (f"@fmovs(all(&d), from(4, .{{}}), {LATE});", 10),
        (f"@fmovs(all(&d), from(0x7fff, .{{}}), {LATE});", 10),
        (
            f"const r = @get_dsr(dsr_src1, 1); @load_to_dsr(r, from(9, .{{}}), {LATE}); @fmovs(all(&d), r);",
            10,
        ),
        ("@fmovs(all(&d), from(4, .{}), .{ .on_control = .{ .terminate = true } }); seen = 7;", 7),
    ],
)
@pytest.mark.filterwarnings("ignore:.*never received")
def test_a_control_wavelet_ends_an_operation(receive, seen):
    code = f"""fn main() void {{
      if (x == 0) {{ @fmovs(to(2, .{{}}), @set_dsd_length(all(&a), 2)); send_control(); }}
      else {{ {receive} }} }}"""
    after = run_row(COMMON + code, 2, eastwards(0))
    assert (after["d"][1].tolist(), after["seen"][1]) == ([1, 2, 0, 0], seen)


def test_data_that_outruns_the_pes_memory_before_its_control_wavelet():
    code = f"""fn main() void {{
      if (x == 0) @fmovs(to(99, .{{}}), 1.0) else @fmovs(all(&d), from(99, .{{}}), {LATE}); }}"""
    with pytest.raises(Fault, match="no control wavelet came before the end of the PE's data"):
        run_row(COMMON + code, 2, eastwards(0))


def test_a_suspended_operation_waits_for_a_fifo_that_is_shorter():
    code = """var ring: [2]f32; const fifo = @allocate_fifo(ring, .{ .empty_action = .{ .suspend = true } });
    fn main() void {
      if (x == 0) return @fmovs(to(4, .{}), all(&a));
      @fmovs(fifo, from(4, .{}), .{ .async = true });
      @fadds(all(&d), all(&a), fifo);
    }"""
    assert run_row(COMMON + code, 2, eastwards(0))["d"][1].tolist() == [2, 4, 6, 8]


def test_the_shortest_operand_in_memory_decides():
    code = "fn main() void { @fmovs(@set_dsd_length(all(&d), two), all(&a)); }"
    assert run_row(COMMON + code)["d"][0].tolist() == [1, 2, 0, 0]


def test_a_flush_of_a_queue_that_the_run_chooses():
    code = """const flush = config.queue_flush; const other = @get_output_queue(3);
    fn on_first() void { seen = 1; }
    fn on_other() void {
      seen = flush.oq_status() + @as(u16, flush.is_flushed(flush.oq_status(), other));
      flush.exit(other);
      seen += 100 * flush.oq_status();
    }
    fn main() void { @queue_flush(if (two == 2) other else oq); }
    comptime { @set_empty_queue_handler(on_first, oq); @set_empty_queue_handler(on_other, other); }"""
    assert run_row(COMMON + code)["seen"].item() == 0b1000 + 1


def test_a_task_of_the_programs_own_takes_teardowns_and_flushes():
    code = """task on_teardown() void {
      if (config.teardown.is_pending(config.teardown.get_pending(), c[0])) seen |= 1;
      seen |= config.queue_flush.iq_status();
    }
    fn main() void {
      const teardown = ctrl.encode_single_payload(ctrl.opcode.TEARDOWN, true, {}, 0);
      if (x == 1) return @queue_flush(iq);
      for (@range(u16, 99)) |_| two += 1;
      @mov32(to(1, .{ .control = true }), teardown);
    }
    comptime { @bind_local_task(on_teardown, config.teardown.get_task_id()); }"""
    with Runtime(compile_row(COMMON + code, 2, eastwards(0), memcpy=False), engine="tick") as runtime:
        runtime.launch("go")
        assert runtime.read("seen").ravel().tolist() == [1, 0b101]


@pytest.mark.parametrize(
    ("read", "write"),
    [
        ("@get_config(0x7f20 + AT)", "@set_config(0x7f20 + AT, VALUE)"),
        ("@bitcast(*u16, 2 * (0x7f1e + two + AT)).*", "@bitcast(*u16, 2 * (0x7f1e + two + AT)).* = VALUE"),
    ],
)
def test_a_wse2s_routes_and_switches_are_registers(read, write):
    code = f"""export var words: [4]u16;
    fn get(AT: u16) u16 {{ return {read}; }}
    fn set(AT: u16, VALUE: u16) void {{ {write}; }}
    fn main() void {{
      words[0] = get(0); words[1] = get(0x20);
      set(0x20, 0x055d); words[2] = get(0x20);
      set(0x20, 0x355c); words[3] = @get_config(config.switch_config.get_switch_config_addr(c[0], u16));
      if (x == 0) set(0, 0x202) else {{ set(0x20, 0x0555); set(0, 0x30); }}
      if (x == 0) @fmovs(to(4, .{{}}), all(&a)) else @fmovs(all(&d), from(4, .{{}}));
    }}"""
    switches = """.switches = .{ .pos1 = .{ .tx = NORTH }, .pos2 = .{ .rx = EAST },
      .pop_mode = .{ .always_pop = true } }"""
    after = run_row(COMMON + code, 2, "".join(route(x, 0, "SOUTH", "WEST", switches) for x in (0, 1)), "wse2")
    assert after["words"].tolist() == [[0x1081, 0x0593, 0x055D, 0x355C]] * 2
    assert after["d"][1].tolist() == [1, 2, 3, 4]


def test_the_cycle_counter_is_three_registers():
    code = """const time = @import_module("<time>"); export var words: [3]u16;
    fn main() void {
      const first = config.addresses.TIMESTAMP_COUNTER;
      for (@range(u16, 3)) |word| @bitcast(*u16, first + 2 * word).* = 100 * word;
      time.get_timestamp(&words);
      seen = @bitcast(*u16, first + 4).*;
    }"""
    after = run_row(COMMON + code)
    assert 0 < after["words"][0, 0] < 100 and [*after["words"][0, 1:], after["seen"].item()] == [
        100,
        200,
        200,
    ]


def test_a_filter_counts_half_wavelets():
    code = """fn main() void {
      if (x == 0) { for (@range(u16, 99)) |_| seen += 1; return @fmovs(to(4, .{}), all(&a)); }
      const id = @get_filter_id(c[0]);
      config.filters.set_drop_count(id, 4);
      config.filters.set_pass_count(id, 2);
      seen = @as(u16, config.filters.get_drop_count(id));
      @fmovs(all(&d), from(2, .{}));
    }"""
    filter = """.filter = .{ .kind = .{ .counter = true }, .limit1 = 9, .max_counter = 9,
      .count_data = true, .fast_mode = true }"""
    after = run_row(COMMON + code, 2, route(0, 0, "RAMP", "EAST") + route(1, 0, "WEST", "RAMP", filter))
    assert (after["d"][1].tolist(), after["seen"][1]) == ([1, 4, 0, 0], 4)


def test_a_wse2_receives_on_more_colors_than_it_has_queues():
    code = """export var words: [2, 12]u32;
    fn main() void {
      for (@range(u16, 2)) |round| inline for (@range(u16, 12)) |k| {
        const ends = .{ .fabric_color = @get_color(k), .extent = 1 };
        if (x == 0) @mov32(@get_dsd(fabout_dsd, ends), @as(u32, 20 * round + k));
        if (x == 1) @mov32(&words[round, k], @get_dsd(fabin_dsd, ends));
      }
    }"""
    after = run_row(code, 2, eastwards(*range(12)), "wse2")
    assert np.array_equal(after["words"][1], [*range(12), *range(20, 32)])


def test_a_wse2s_local_task_lets_the_control_wavelets_of_its_color_in():
    code = """task on_control() void { seen = 5; }
    fn main() void {
      const out = @get_dsd(fabout_dsd, .{ .fabric_color = @get_color(11), .extent = 1, .control = true });
      @mov32(out, ctrl.encode_control_task_payload(@get_control_task_id(40)));
    }
    comptime { @bind_control_task(on_control, @get_control_task_id(40)); }"""
    assert run_row(COMMON + code, 1, route(0, 11, "RAMP", "RAMP"), "wse2")["seen"].item() == 5


@pytest.mark.parametrize("machine", ["wse2", "wse3"])
def test_a_wavelet_leaves_before_the_next_line_changes_its_route(machine):
    code = """fn main() void {
      if (x == 1) return @fmovs(all(&d), from(4, .{}));
      @fmovs(to(4, .{}), all(&a));
      config.color_config.reset_routes(c[0], .{ .rx = EAST, .tx = RAMP });
    }"""
    assert run_row(COMMON + code, 2, eastwards(0), machine)["d"][1].tolist() == [1, 2, 3, 4]


def test_a_wse2s_data_tasks_and_named_queues_may_be_more_than_eight():
    named = ".{ .fabric_color = @get_color(k), .input_queue = @get_input_queue(k - 3), .extent = 1 }"
    code = f"""export var words: [10]u32;
    task on_data(word: u32) void {{ words[word] = word; }}
    fn main() void {{
      inline for (@range(u16, 10)) |k| {{
        if (x == 0) @mov32(@get_dsd(fabout_dsd, .{{ .fabric_color = @get_color(k), .extent = 1 }}), k);
        if (x == 1 and k >= 5) @mov32(&words[k], @get_dsd(fabin_dsd, {named}));
      }}
    }}
    comptime {{ for (@range(u16, 5)) |k| @bind_data_task(on_data, @get_data_task_id(@get_color(k))); }}"""
    assert run_row(code, 2, eastwards(*range(10)), "wse2")["words"][1].tolist() == list(range(10))


def test_a_small_overrun_of_the_last_array_is_a_warning():
    after = run_row("var four: u16 = 4; var last: [4]u32; fn main() void { last[four] = 1; }")
    assert after["warnings"] == ["index 4 is outside the array, where the chip keeps other data"]


def test_a_wide_index_wraps_as_an_address_does():
    after = run_row(COMMON + "var index: u32 = 0x30002; fn main() void { d[0] = a[index]; }")
    assert after["d"][0, 0] == 3 and "outside the array" in after["warnings"][0]


@pytest.mark.parametrize(
    ("loaded", "seen"), [(".async = true", 0), (".async = true, .activate = second", 10), ("", 1)]
)
def test_a_register_that_was_loaded_with_async_says_how_the_operation_ends(loaded, seen):
    code = f"""fn main() void {{
      if (x == 1) return @fmovs(all(&d), from(4, .{{}}));
      const out = @get_dsr(dsr_dest, 1);
      @load_to_dsr(out, to(4, .{{}}), .{{ {loaded} }});
      @fmovs(out, all(&a), .{{ .async = true, .activate = first }});
    }}"""
    assert run_row(COMMON + code, 2, eastwards(0))["seen"][0] == seen
