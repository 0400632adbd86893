"""The CSL libraries that use the fabric, on both chips and both engines."""

import numpy as np
import pytest

from csl_code import compile_files, refusal, run_pe
from wsesim import Fault, Runtime

chips = pytest.mark.parametrize("chip", ["wse2", "wse3"])


def program(width, height, code, before="", parameters=""):
    """Every PE has `code`, whose `fn go()` is launched and ends with `sys.unblock_cmd_stream()`."""
    layout = f"""{before}
    layout {{
      @set_rectangle({width}, {height});
      for (@range(u16, {width})) |x| for (@range(u16, {height})) |y|
        @set_tile_code(x, y, "pe.csl", .{{ {parameters} }});
      @export_name("go", fn() void);
    }}"""
    ending = 'const sys = @import_module("<memcpy/memcpy>"); comptime { @export_symbol(go); }'
    return {"layout.csl": layout, "pe.csl": code + ending}


def run(image, *names, **inputs):
    """The named globals, on which the engines agree."""
    results = []
    for engine in ("tick", "fast"):
        with Runtime(image, engine=engine, threads=1) as runtime:
            for name, values in inputs.items():
                runtime.write(name, values)
            runtime.launch("go")
            results.append(runtime.digest())
            values = [runtime.read(name) for name in names]
    assert results[0] == results[1]
    return values


COLLECTIVES_LAYOUT = """
const c2d = @import_module("<collectives_2d/params>");
const ids = .{
  .x_colors = .{ @get_color(10), @get_color(11) }, .x_entrypoints = .{ @get_local_task_id(8),
    @get_local_task_id(9) },
  .y_colors = .{ @get_color(4), @get_color(5) }, .y_entrypoints = .{ @get_local_task_id(10),
    @get_local_task_id(11) },
};
"""
# The host gives each call's kind, root and count, and each PE's delay before it.
AXIS = """
param dim_params; param id: local_task_id; param done: fn() void;
const mpi = @import_module("<collectives_2d/pe>", .{ .dim_params = dim_params });
var calls: [CALLS, 3]u16; var delays: [CALLS]u16; var data: [CALLS, ROOM]f32; var results: [CALLS, ROOM]f32;
var number: u16 = 0; var idle: u16 = 0;
task next() void {
  if (number == CALLS) return done();
  for (@range(u16, delays[number])) |_| idle += 1;
  const root = calls[number, 1];
  const count = calls[number, 2];
  const source = @ptrcast([*]u32, &data[number, 0]);
  const result = @ptrcast([*]u32, &results[number, 0]);
  switch (calls[number, 0]) {
    0 => mpi.broadcast(root, if (mpi.pe_id == root) source else result, count, id),
    1 => mpi.scatter(root, source, result, count, id),
    2 => mpi.gather(root, source, result, count, id),
    else => mpi.reduce_fadds(root, @ptrcast([*]f32, source), @ptrcast([*]f32, result), count, id),
  }
  number += 1;
}
comptime { @bind_local_task(next, id); }
"""
BOTH_AXES = """
param c2d;
const x = @import_module("axis.csl", .{ .dim_params = c2d.x, .id = @get_local_task_id(12), .done = done });
const y = @import_module("axis.csl", .{ .dim_params = c2d.y, .id = @get_local_task_id(13), .done = done });
var left: u16 = 2;
fn done() void { left -= 1; if (left == 0) sys.unblock_cmd_stream(); }
fn go() void { x.mpi.init(); y.mpi.init(); @activate(x.id); @activate(y.id); }
"""


def collective_results(calls, data):
    """Both are indexed [line, PE, call, element]."""
    results, pes = np.zeros_like(data), data.shape[1]
    for number, (kind, root, count) in enumerate(calls):
        source, result = data[:, :, number], results[:, :, number]
        if kind == 0:
            result[:, np.arange(pes) != root, :count] = source[:, [root], :count]
        elif kind == 1:
            result[..., :count] = source[:, root, : pes * count].reshape(len(data), pes, count)
        elif kind == 2:
            result[:, root, : pes * count] = source[..., :count].reshape(len(data), pes * count)
        else:
            result[:, root, :count] = source[..., :count].sum(axis=1)
    return results


@chips
@pytest.mark.parametrize(("width", "height"), [(5, 4), (2, 1)])
def test_collectives_follow_one_another_on_both_axes_with_any_root(chip, width, height):
    number, room, random = 36, 60, np.random.default_rng(width)
    files = program(width, height, BOTH_AXES, COLLECTIVES_LAYOUT, ".c2d = c2d.get_params(x, y, ids)")
    files["axis.csl"] = f"const CALLS = {number}; const ROOM = {room};" + AXIS
    image = compile_files(files, chip)
    assert len(image.kernels) == 1
    inputs, expected = {}, []
    for axis, pes in (("x", width), ("y", height)):
        calls = [(kind, root) for kind in range(4) for root in range(pes)] * number
        calls = np.c_[random.permutation(calls[:number]), random.choice([0, 1, 2, 12], number)]
        data = random.integers(1, 1000, (height, width, number, room)).astype(np.float32)
        delays = random.choice([0, 0, 0, 60], (height, width, number))
        inputs[f"{axis}.calls"] = np.tile(calls.ravel(), (height, width, 1))
        inputs |= {f"{axis}.data": data.reshape(height, width, -1), f"{axis}.delays": delays}
        order = (0, 1) if axis == "x" else (1, 0)
        expected.append(collective_results(calls, data.transpose(*order, 2, 3)).transpose(*order, 2, 3))
    for got, wanted in zip(run(image, "x.results", "y.results", **inputs), expected, strict=True):
        np.testing.assert_array_equal(got.reshape(wanted.shape), wanted)


@pytest.mark.parametrize(("root", "cause"), [(0, "another collective is under way"), (2, "root is outside")])
def test_a_misused_collective_is_a_fault_at_its_call(root, cause):
    code = f"""param c2d; const mpi = @import_module("<collectives_2d/pe>", .{{ .dim_params = c2d.x }});
    var words: [4]u32;
    fn go() void {{
      mpi.broadcast(0, &words, 4, @get_local_task_id(12));
      mpi.broadcast({root}, &words, 4, @get_local_task_id(12));
    }}"""
    files = program(2, 1, code, COLLECTIVES_LAYOUT, ".c2d = c2d.get_params(x, y, ids)")
    with pytest.raises(Fault, match=f"pe.csl:5: .*{cause}"):
        run(compile_files(files))


@chips
@pytest.mark.parametrize(("width", "height", "goal"), [(4, 3, 12 * 7), (3, 1, 0), (1, 1, 7)])
def test_a_tally_reports_once_all_have_signalled_and_counted(chip, width, height, goal):
    before = f"""const tally = @import_module("<kernels/tally/layout>", .{{
      .kernel_width = {width}, .kernel_height = {height}, .phase2_tally = {goal},
      .colors = [3]color{{ @get_color(1), @get_color(2), @get_color(3) }},
        .output_color = @get_color(0) }});"""
    code = """
    param tally_params;
    const id = @get_local_task_id(10);
    const tally = @import_module("<kernels/tally/pe>", @concat_structs(tally_params,
      .{ .input_queues = [2]u16{2, 3}, .output_queues = [2]u16{4, 5}, .callback = id }));
    var reports: u16 = 0; var total: u32 = 0;
    task report() void { reports += 1; total = tally.local_tally; }
    fn go() void { tally.bump_tally(3); tally.signal_completion(); tally.bump_tally(4);
    sys.unblock_cmd_stream(); }
    comptime { @bind_local_task(report, id); }
    """
    files = program(width, height, code, before, ".tally_params = tally.get_params(x, y)")
    reports, total = run(compile_files(files, chip), "reports", "total")
    assert reports.sum() == reports[0, -1, 0] == 1
    assert total[0, -1, 0] == goal


PAIR = """
param x: u16;
const config = @import_module("<tile_config>");
const switches = @import_module("<memcpy/memcpy_switches>");
const c = @get_color(3);
const iq = @get_input_queue(2);
const oq = @get_output_queue(2);
const out = @get_dsd(fabout_dsd, .{ .fabric_color = c, .output_queue = oq, .extent = 1 });
const command = @get_dsd(fabout_dsd, .{ .fabric_color = c, .output_queue = oq, .extent = 1,
  .control = true });
var got = @zeros([8]u32); var count: u16 = 0;
task take(word: u32) void { got[count] = word; count += 1; }
comptime {
  @initialize_queue(iq, .{ .color = c });
  @initialize_queue(oq, .{ .color = c });
  @bind_data_task(take, @get_data_task_id(if (@is_arch("wse2")) c else iq));
}
"""


def received(chip, code, width=2):
    got, count = run(compile_files(program(width, 1, PAIR + code, parameters=".x = x"), chip), "got", "count")
    return [words[: number[0]].tolist() for words, number in zip(got[0], count[0], strict=True)]


@chips
def test_a_teardown_handler_turns_a_route_around(chip):
    code = """
    fn turn() void {
      @assert(config.teardown.is_pending(config.teardown.get_pending(), c));
      const routes = config.color_config;
      if (x == 0) {
        routes.reset_routes(routes.get_color_config_addr(c), .{ .rx = EAST, .tx = RAMP });
      } else {
        routes.clear_io_direction(c, routes.fabric_io.RX_WEST);
        routes.toggle_io_direction(c, routes.fabric_io.RX_RAMP);
        routes.set_io_direction(c, routes.fabric_io.TX_WEST);
      }
      config.teardown.exit(c);
      @assert(config.teardown.get_pending() == 0);
      if (x == 1) @mov32(out, 22);
    }
    fn go() void {
      if (x == 0) { @mov32(out, 11); @mov32(command, switches.ctrl(switches.teardown_cmd_1())); }
      sys.unblock_cmd_stream();
    }
    comptime {
      @comptime_assert(switches.ctrl(switches.teardown_cmd_1()) == 0x09df9249);
      @set_teardown_handler(turn, c);
      @set_local_color_config(c, .{ .routes = if (x == 0) .{ .rx = RAMP, .tx = EAST }
        else .{ .rx = WEST, .tx = RAMP } });
    }
    """
    assert received(chip, code) == [[22], [11, 22]]


@chips
def test_one_command_advances_the_switches_of_two_pes_that_code_has_set(chip):
    code = """
    const directions = @import_module("<directions>");
    fn go() void {
      const switch_config = config.switch_config;
      switch_config.set_invalid_for_all_switch_positions(c);
      switch_config.set_pop_mode(c, switch_config.pop_mode.POP_ON_ADVANCE);
      if (x == 0) switch_config.set_rx_switch_pos1(c, RAMP) else switch_config.set_tx_switch_pos1(c, EAST);
      if (x == 0) { @mov32(out, 1); @mov32(command, switches.ctrl(switches.switch_cmd_11()));
      @mov32(out, 2); }
      sys.unblock_cmd_stream();
    }
    comptime {
      const route = if (x == 0) directions.RX_RAMP | directions.TX_EAST
        else directions.RX_WEST | directions.TX_RAMP;
      @set_local_color_config(c, .{ .routes = if (x == 1) route | directions.TX_EAST else route });
    }
    """
    assert received(chip, code, 3) == [[], [1], [1, 2]]


@chips
def test_code_changes_a_counter_filter(chip):
    code = """
    fn go() void {
      if (x == 1) {
        config.filters.set_active_limit(@get_filter_id(c), 3);
        config.filters.set_max_counter(@get_filter_id(c), 1);
        config.filters.set_counter(@get_filter_id(c), 3);
      } else {
        for (@range(u32, 20)) |_| got[0] += 1;
        for (@range(u32, 8)) |word| @mov32(out, word);
      }
      sys.unblock_cmd_stream();
    }
    comptime {
      const filter = .{ .kind = .{ .counter = true }, .count_data = true, .limit1 = 9, .max_counter = 9 };
      @set_local_color_config(c, if (x == 0) .{ .routes = .{ .rx = RAMP, .tx = EAST } }
                                 else .{ .routes = .{ .rx = WEST, .tx = RAMP }, .filter = filter });
    }
    """
    assert received(chip, code) == [[], [1, 2, 5, 6]]


def test_queues_tell_their_status_and_take_another_color():
    code = """
    const config = @import_module("<tile_config>");
    const iq = @get_input_queue(2);
    const oq = @get_output_queue(3);
    var got: u32 = 0;
    fn main() void {
      const inputs = config.input_queue_status;
      const outputs = config.output_queue_status;
      @assert(inputs.all_empty(inputs.get()) and outputs.none_full(outputs.get()));
      config.output_queue_config.encode_output_queue(3, 5);
      @mov32(@get_dsd(fabout_dsd, .{ .output_queue = oq, .extent = 1 }), 77);
      config.input_queue_config.encode_input_queue(2, 5, false);
      while (inputs.is_empty(inputs.get(), iq)) {}
      @assert(!inputs.is_full(inputs.get(), iq) and outputs.is_empty(outputs.get(), oq));
      @mov32(&got, @get_dsd(fabin_dsd, .{ .input_queue = iq, .extent = 1 }));
    }
    comptime {
      @initialize_queue(iq, .{ .color = @get_color(4) });
      @initialize_queue(oq, .{ .color = @get_color(4) });
      @set_local_color_config(@get_color(5), .{ .routes = .{ .rx = RAMP, .tx = RAMP } });
    }
    """
    assert run_pe(code)["got"] == 77


@pytest.mark.parametrize("first", [1, 2])
@pytest.mark.parametrize("when", ["comptime", "fn prepare() void"])
def test_a_task_of_high_priority_goes_first(first, when):
    code = f"""
    const config = @import_module("<tile_config>");
    var order: u16 = 0;
    task one() void {{ order = 10 * order + 1; }}
    task two() void {{ order = 10 * order + 2; }}
    {when} {{
      config.task_priority.set_task_priority(@get_local_task_id({10 + first}));
      config.main_thread_priority.update_main_thread_priority(config.main_thread_priority.level.HIGH);
    }}
    fn main() void {{ {"prepare();" * (when != "comptime")} @activate(one); @activate(two); }}
    comptime {{ @bind_local_task(one, @get_local_task_id(11));
    @bind_local_task(two, @get_local_task_id(12)); }}
    """
    assert run_pe(code)["order"] == {1: 12, 2: 21}[first]


@pytest.mark.parametrize(
    ("chip", "statement", "cause"),
    [
        (
            "wse3",
            "config.color_config.reset_routes(c, .{ .rx = [2]direction{ EAST, RAMP }, .tx = WEST })",
            "one rx",
        ),
        ("wse3", "config.switch_config.set_rx_switch_pos2(c, RAMP)", "color 10 has no switch"),
        ("wse2", "config.switch_config.set_rxtx_switch_pos1(c, RAMP, EAST)", "not both"),
        ("wse3", "config.exceptions.set_exception_mask(1)", "tile_config.exceptions"),
        ("wse3", "config.filters.get_counter_value(0)", "filters.get_counter_value"),
        ("wse3", "const address = config.target.addresses.FILTERS", "has no member FILTERS"),
    ],
)
def test_what_the_chip_or_the_simulator_lacks_is_refused_at_the_call(chip, statement, cause):
    code = f"""const config = @import_module("<tile_config>"); const c = @get_color(10);
    fn main() void {{ {statement}; }}"""
    message = refusal(code, chip)
    assert message.startswith("pe.csl:2:")
    assert cause in message.splitlines()[0]
