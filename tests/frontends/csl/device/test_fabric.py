"""Tasks, microthreads, queues, switches and filters, as CSL asks for them."""

import numpy as np
import pytest

from csl_row import eastwards, route, run_row

pytestmark = pytest.mark.usefixtures("scratch_folder")

CHIPS = pytest.mark.parametrize("machine", ["wse2", "wse3"])
LOG = """
    export var log: [8]u32; var logged: u16;
    fn note(value: u32) void { log[logged] = value; logged += 1; }
    task first() void { note(101); }
    task second() void { note(102); }
    const ids = [2]local_task_id{ @get_local_task_id(9), @get_local_task_id(10) };
    comptime { @bind_local_task(first, ids[0]); @bind_local_task(second, ids[1]); }
"""
RECEIVER = """
    const data_id = @get_data_task_id(if (@is_arch("wse2")) c[0] else iq);
    task arrived(word: u32) void { note(word); }
    comptime { @bind_data_task(arrived, data_id); @initialize_queue(iq, .{ .color = c[0] }); }
"""


def logs(code, width=2, layout=eastwards(0), machine="wse3"):  # noqa: B008
    result = run_row(LOG + code, width, layout, machine)
    return [np.trim_zeros(row, "b").tolist() for row in result["log"]]


def test_tasks_start_at_load_and_wait_while_blocked():
    code = """
        comptime { @activate(ids[0]); @activate(second); @block(ids[1]); }
        fn main() void { note(1); @unblock(ids[1]); }"""
    assert logs(code, 1, "") == [[101, 1, 102]]


def test_an_id_may_be_chosen_as_the_program_runs():
    code = """
        var which: u16 = 1; var thread: u16 = 5; var words: [2]u32;
        fn main() void {
          if (x == 0) {
            @mov32(to(2, .{}), 7, .{ .async = true, .activate = ids[which], .ut_id = @get_ut_id(thread) });
          } else {
            @block(ids[which]); @activate(ids[which]); @activate(ids[which - 1]);
            @mov32(all(&words), from(2, .{}), .{ .async = true, .unblock = ids[which] });
          }
        }"""
    assert logs(code) == [[102], [101, 102]]


@CHIPS
def test_a_data_task_splits_its_wavelet(machine):
    code = """
        task arrived(low: i16, high: u16) void { note(@as(u32, -low)); note(@as(u32, high)); }
        comptime {
          @bind_data_task(arrived, @get_data_task_id(if (@is_arch("wse2")) c[0] else iq));
          if (@is_arch("wse3")) @initialize_queue(iq, .{ .color = c[0] });
        }
        fn main() void { if (x == 0) @mov16(to(1, .{ .wavelet_index_offset = true }), -3,
            .{ .index = 9 }); }"""
    assert logs(code, machine=machine)[1] == [3, 9]


@CHIPS
@pytest.mark.parametrize("is_unblocked", [True, False])
def test_a_control_task_needs_its_queue_unblocked(machine, is_unblocked):
    code = f"""
        const id = @get_control_task_id(40);
        task told(data: u16) void {{ note(@as(u32, data)); }}
        comptime {{
          @bind_control_task(told, id); @set_control_task_table();
          @initialize_queue(iq, .{{ .color = c[0] }});
          if ({str(is_unblocked).lower()}) @unblock(if (@is_arch("wse2")) c[0] else iq);
        }}
        fn main() void {{
          if (x == 0) @mov32(to(1, .{{ .control = true }}), ctrl.encode_single_payload(ctrl.opcode.NOP,
              false, id, 77));
        }}"""
    assert logs(code, machine=machine)[1] == [77] * is_unblocked


@pytest.mark.parametrize(
    ("action", "expected"), [(".terminate = true", [101]), (".activate = second", [102])]
)
def test_a_control_wavelet_ends_an_operation(action, expected):
    code = f"""
        export var words: [4]u32;
        fn main() void {{
          if (x == 0) {{ @mov32(to(2, .{{}}), 5); @mov32(to(1, .{{ .control = true }}), 31 << 16); return; }}
          @mov32(all(&words), from(4, .{{}}),
              .{{ .async = true, .activate = first, .on_control = .{{ {action} }} }});
        }}"""
    result = run_row(LOG + code, 2, eastwards(0))
    assert (result["words"][1].tolist(), result["log"][1, :1].tolist()) == ([5, 5, 0, 0], expected)


def test_that_control_wavelet_stays_in_the_queue():
    code = """
        fn main() void {
          if (x == 0) { @mov32(to(1, .{ .control = true }), 31 << 16 | 9); return; }
          @mov32(all(&log), from(4, .{}), .{ .on_control = .{ .terminate = true } });
          @mov32(&log[0], from(1, .{}));
        }"""
    assert logs(code)[1] == [31 << 16 | 9]


def test_two_microthreads_of_a_wse2_send_on_one_color():
    code = """
        const other = @get_dsd(fabout_dsd,
            .{ .fabric_color = c[0], .extent = 4, .output_queue = @get_output_queue(3) });
        fn main() void {
          if (x == 1) { @mov32(all(&log), from(8, .{})); return; }
          @mov32(to(4, .{}), 1, .{ .async = true }); @mov32(other, 2, .{ .async = true });
        }"""
    assert sorted(logs(code, machine="wse2")[1]) == [1] * 4 + [2] * 4


def test_a_register_carries_its_queue_and_its_ending():
    code = """
        const out = @get_dsr(dsr_dest, 2); var turn: u16;
        const other = @get_dsd(fabout_dsd,
            .{ .fabric_color = c[1], .extent = 1, .output_queue = @get_output_queue(3) });
        fn send(word: u32) void { @mov32(out, word); }
        fn main() void {
          if (x == 1) { @mov32(&log[0], from(1, .{}));
          @mov32(&log[1], @get_dsd(fabin_dsd, .{ .fabric_color = c[1] })); return; }
          @load_to_dsr(out, to(1, .{}), .{ .async = true, .activate = first }); send(11);
          @load_to_dsr(out, other, .{ .async = true, .activate = ids[turn + 1] }); send(12);
          @load_to_dsr(out, @get_dsd(mem1d_dsd, .{ .base_address = &log[2], .extent = 1 })); send(13);
        }"""
    assert logs(code, layout=eastwards(0, 1)) == [[101, 102, 13], [11, 12]]


@pytest.mark.parametrize("color", ["c[turn]", "colors[turn]"])
def test_one_output_queue_of_a_wse2_serves_several_colors(color):
    code = f"""
        var colors = c;
        fn main() void {{
          inline for (@range(u16, 4)) |turn| {{
            if (x == 0) @mov32(@get_dsd(fabout_dsd,
                .{{ .fabric_color = {color}, .extent = 3, .output_queue = oq }}), turn + 1)
            else @mov32(&log[turn], @get_dsd(fabin_dsd,
                .{{ .fabric_color = {color}, .extent = 3, .input_queue = iq }}));
          }}
        }}"""
    assert logs(code, layout=eastwards(0, 1, 2, 3), machine="wse2")[1] == [1, 2, 3, 4]


def test_two_values_share_a_wavelet_and_a_source_is_cleared():
    code = """
        export var halves: [5]u16;
        const simd = .{ .simd_mode = .{ .simd_32 = true } };
        fn main() void {
          if (x == 0) @mov16(to(5, @concat_structs(simd,
              .{ .zero = .{ .second_source = true } })), all(&halves))
          else @add16(all(&halves), all(&halves), from(5, simd));
        }"""
    result = run_row(code, 2, eastwards(0), halves=[1, 2, 3, 4, 5])
    assert result["halves"].tolist() == [[0] * 5, [2, 4, 6, 8, 10]]


SWITCHED = route(0, 0, "RAMP", "RAMP", ".switches = .{ .pos1 = .{ .tx = EAST }, .ring_mode = true }")


def test_a_switch_at_its_last_position_passes_an_advance_on():
    """The first router pops only the command that turns it, so the second router gets the next one."""
    layout = route(
        0,
        0,
        "RAMP",
        "RAMP",
        ".switches = .{ .pos1 = .{ .tx = EAST }, .pop_mode = .{ .pop_on_advance = true } }",
    )
    layout += route(1, 0, "WEST", "RAMP", ".switches = .{ .pos1 = .{ .tx = EAST } }") + route(
        2, 0, "WEST", "RAMP"
    )
    code = """
        const advance = ctrl.encode_single_payload(ctrl.opcode.SWITCH_ADV, true, {}, 0);
        fn main() void {
          if (x == 0) { @mov32(to(2, .{ .control = true }), advance); @mov32(to(1, .{}), 7); }
        }"""
    assert logs(RECEIVER + code, 3, layout) == [[], [], [7]]


def test_a_ring_that_returns_to_a_route_with_no_output_drops_wavelets_again():
    layout = """@set_color_config(0, 0, @get_color(0), .{ .routes = .{ .rx = .{RAMP}, .tx = .{} },
        .switches = .{ .pos1 = .{ .tx = EAST }, .ring_mode = true } });"""
    code = """fn main() void {
        if (x == 0) for (@range(u32, 1, 5, 1)) |i| @mov32(to(1, .{ .advance_switch = true }), i); }"""
    assert logs(RECEIVER + code, layout=layout + route(1, 0, "WEST", "RAMP"))[1] == [2, 4]


@pytest.mark.parametrize("position", [".{ .tx = .{} }", ".{ .rx = RAMP, .tx = .{} }"])
def test_a_switch_position_with_an_empty_tx_drops_wavelets(position):
    switch = f".switches = .{{ .pos1 = {position}, .pos2 = .{{ .tx = EAST }}, .ring_mode = true }}"
    code = """fn main() void {
        if (x == 0) for (@range(u32, 1, 7, 1)) |i| @mov32(to(1, .{ .advance_switch = true }), i); }"""
    layout = route(0, 0, "RAMP", "RAMP", switch) + route(1, 0, "WEST", "RAMP")
    assert logs(RECEIVER + code, layout=layout) == [[1, 4], [3, 6]]


@CHIPS
def test_a_descriptor_advances_its_own_switch_behind_its_last_wavelet(machine):
    code = (
        "fn main() void { if (x == 0) for (@range(u32, 1, 4, 1)) |i| "
        "@mov32(to(2, .{ .advance_switch = true }), i); }"
    )
    assert logs(RECEIVER + code, layout=SWITCHED + route(1, 0, "WEST", "RAMP"), machine=machine) == [
        [1, 1, 3, 3],
        [2, 2],
    ]


@pytest.mark.parametrize("switched", range(1, 8))
def test_each_router_pops_its_own_of_eight_commands(switched):
    switch = ".switches = .{ .pos1 = .{ .tx = RAMP }, .pop_mode = .{ .always_pop = true } }"
    layout = "".join(route(x, 0, "WEST" if x else "RAMP", "EAST", switch) for x in range(8))
    commands = ", ".join(f"ctrl.opcode.{'SWITCH_ADV' if x == switched else 'NOP'}" for x in range(8))
    code = f"""
        const word = ctrl.encode_payload(8, [8]ctrl.opcode{{ {commands} }}, @constants([8]bool, true),
            true, {{}});
        fn main() void {{ if (x == 0) {{ @mov32(to(1, .{{ .control = true }}), word);
        @mov32(to(1, .{{}}), 9); }} }}"""
    assert logs(RECEIVER + code, 8, layout) == [[9] * (x == switched) for x in range(8)]


def test_a_fifo_relays_control_wavelets_with_the_transform():
    code = """
        var ring: [4]u32; const fifo = @allocate_fifo(ring);
        const marked = .{ .control_transform = true };
        const onward = @get_dsd(fabout_dsd,
            .{ .fabric_color = c[1], .extent = 2, .control_transform = true,
                .output_queue = @get_output_queue(3) });
        task told() void { note(40); }
        task arrived(word: u32) void { note(word); }
        const last = @get_input_queue(4);
        comptime {
          @initialize_queue(last, .{ .color = c[1] });
          @bind_data_task(arrived, @get_data_task_id(last));
          @bind_control_task(told, @get_control_task_id(40));
        }
        fn main() void {
          if (x == 0) { @mov32(to(1, .{}), 5); @mov32(to(1, .{ .control = true }), 40 << 16); }
          if (x == 1) { @mov32(fifo, from(2, marked), .{ .async = true });
          @mov32(onward, fifo, .{ .async = true }); }
        }"""
    assert logs(code, layout=eastwards(0) + route(1, 1, "RAMP", "RAMP"))[1] == [5, 40]


@pytest.mark.parametrize(
    ("filter", "passed"),
    [
        (
            (
                ".kind = .{ .counter = true }, .count_data = true, .limit1 = 2, "
                ".max_counter = 0, .init_counter = 1"
            ),
            [3, 6],
        ),
        (".kind = .{ .sparse_counter = true }, .count_data = true, .limit1 = 1, .limit2 = 2", [1, 3, 6]),
        (".kind = .{ .sparse_counter = true }, .count_data = true, .limit1 = 2", [1, 4, 5, 6]),
        (".kind = .{ .range = true }, .min_idx = 2, .max_idx = 4", [2, 3, 4]),
    ],
)
def test_filters(filter, passed):
    code = "fn main() void { if (x == 0) for (@range(u32, 1, 7, 1)) |i| @mov32(to(1, .{}), i << 16 | i); }"
    layout = route(0, 0, "RAMP", "EAST") + route(1, 0, "WEST", "RAMP", f".filter = .{{ {filter} }}")
    assert logs(RECEIVER + code, layout=layout)[1] == [each << 16 | each for each in passed]


def test_colors_swap_on_a_wse2():
    config = ".{{ .routes = .{{ .rx = WEST, .tx = RAMP, .color_swap_x = true }} }}"
    layout = route(0, 1, "RAMP", "EAST") + "".join(
        f"@set_color_config(1, 0, @get_color({color}), {config.format()});" for color in (0, 1)
    )
    code = "fn main() void { if (x == 0) @mov32(@get_dsd(fabout_dsd, .{ .fabric_color = c[1] }), 8); }"
    assert logs(RECEIVER + code, layout=layout, machine="wse2")[1] == [8]


def test_a_teardown_handler_reroutes_its_color():
    code = """
        fn handler() void {
          note(50);
          if (x == 0) @wsesim_write(0, c[0], @wsesim_sides(RAMP) * 0x101);
          @wsesim_release_color(c[0]);
        }
        comptime { @set_teardown_handler(handler, c[0]); }
        fn main() void {
          if (x == 1) return;
          @mov32(to(1, .{}), 1);
          @mov32(to(1, .{ .control = true }), ctrl.encode_single_payload(ctrl.opcode.TEARDOWN, true, {}, 0));
          @mov32(to(1, .{}), 2);
        }"""
    assert [sorted(row) for row in logs(RECEIVER + code)] == [[2, 50], [1, 50]]


def test_a_flushed_queue_takes_another_color_and_wavelets_wait_for_theirs():
    code = """
        fn drained() void { @wsesim_tie(oq, c[1]); @mov32(to(2, .{}), 2); }
        comptime {
          @initialize_queue(oq, .{ .color = c[0] }); @initialize_queue(iq, .{ .color = c[0] });
          @set_empty_queue_handler(drained, oq);
        }
        fn main() void {
          if (x == 0) { @mov32(to(2, .{}), 1); @queue_flush(oq); return; }
          for (@range(u16, 30)) |_| logged += 1;
          @mov32(&log[0], from(2, .{})); @wsesim_tie(iq, c[1]); @mov32(&log[1], from(2, .{}));
        }"""
    assert logs(code, layout=eastwards(0, 1))[1] == [1, 2]


@pytest.mark.parametrize(
    "when", ["comptime { URGENT } fn main() void { START }", "fn main() void { URGENT START }"]
)
def test_an_urgent_task_goes_first(when):
    code = when.replace("URGENT", "@wsesim_prioritise(ids[1], true);")
    assert logs(code.replace("START", "@activate(ids[0]); @activate(ids[1]);"), 1, "") == [[102, 101]]


def test_a_local_configuration_and_the_rectangle():
    code = """
        comptime { @set_local_color_config(c[0], .{ .routes = .{ .rx = RAMP, .tx = RAMP } }); @rpc(data_id); }
        fn main() void { @mov32(to(1, .{}),
            @get_rectangle().width * 10 + @get_rectangle().offsets.width + x); }"""
    assert logs(RECEIVER + code, layout="") == [[24], [25]]


def test_a_filter_passes_only_one_control_wavelet():
    code = """
        task told(data: u16) void { note(@as(u32, data)); }
        comptime { @bind_control_task(told, @get_control_task_id(40)); }
        fn main() void {
          if (x == 0) for (@range(u32, 1, 5, 1)) |i| {
            @mov32(to(1, .{}), 9);
            @mov32(to(1, .{ .control = true }), 40 << 16 | i);
          }
        }"""
    filter = ".kind = .{ .counter = true }, .count_control = true, .limit1 = 9, .max_counter = 2"
    receiver = route(1, 0, "WEST", "RAMP", f".filter = .{{ {filter}, .filter_control = true }}")
    assert logs(RECEIVER + code, layout=route(0, 0, "RAMP", "EAST") + receiver)[1] == [3]


def test_dfilt_drops_data_up_to_a_control_wavelet():
    code = """
        fn main() void {
          if (x == 1) { @dfilt(from(2, .{}), .{ .async = true, .activate = first }); return; }
          for (@range(u32, 1, 4, 1)) |i| {
            @mov32(to(2, .{}), i);
            if (i < 3) @mov32(to(1, .{ .control = true }), 31 << 16);
          }
        }"""
    assert sorted(logs(RECEIVER + code)[1]) == [3, 3, 101]


def test_a_queue_may_be_chosen_as_the_program_runs():
    code = """
        const outs = [2]output_queue{ oq, @get_output_queue(5) };
        const ins = [2]input_queue{ iq, @get_input_queue(4) };
        comptime {
          for (outs) |queue, i| @initialize_queue(queue, .{ .color = c[i] });
          for (ins) |queue, i| @initialize_queue(queue, .{ .color = c[1 - i] });
        }
        fn main() void {
          for (@range(u32, 2)) |i| {
            if (x == 0) @mov32(@get_dsd(fabout_dsd, .{ .output_queue = outs[i] }), i + 1)
            else @mov32(&log[i], @get_dsd(fabin_dsd, .{ .input_queue = ins[i] }));
          }
        }"""
    assert logs(code, layout=eastwards(0, 1))[1] == [2, 1]


def test_exported_symbols_have_ids():
    code = """
        var count: u16 = 7; var words = [2]u16{ 8, 9 }; var pointer: [*]u16 = &words;
        comptime { @export_symbol(count); @export_symbol(pointer); }
        var ids_of: [2]u16;
        fn main() void {
          ids_of = [2]u16{ @get_symbol_id(count), @get_symbol_id(pointer) };
          note(@get_symbol_value(u16, ids_of[0]));
          if (@has_exported_tensors()) note(@get_tensor_ptr(ids_of[1])[1]);
        }"""
    assert logs(code, 1, '@export_name("pointer", [*]u16, true); @export_name("count", u16, true);') == [
        [7, 9]
    ]
