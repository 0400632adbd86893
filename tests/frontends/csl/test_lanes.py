"""Many PEs at once: code that they share though their parameters differ, and a layout's loops."""

import random

import numpy as np
import pytest

from csl_code import compile_files
from wsesim import Runtime, format_image, parse_image
from wsesim.frontends.csl.errors import CslError
from wsesim.frontends.csl.evaluator import batches
from wsesim.frontends.csl.language import varying
from wsesim.frontends.csl.language.values import identity

LAUNCHER = """
const sys = @import_module("<memcpy/memcpy>");
fn go() void { main(); sys.unblock_cmd_stream(); }
comptime { @export_symbol(go); }
"""
EACH_PE = """for (@range(i16, W)) |x| for (@range(i16, H)) |y|
  @set_tile_code(x, y, "pe.csl", .{ .x = x, .y = y, .id = @as(i32, y) * W + x });"""
PARAMETERS = "param x: i16; param y: i16; param id: i32;"


def compile_mesh(code, width, height, loops=EACH_PE, before=""):
    layout = f"""const W = {width}; const H = {height}; {before}
    layout {{ @set_rectangle(W, H); {loops} @export_name("go", fn() void); }}"""
    return compile_files({"layout.csl": layout, "pe.csl": code + LAUNCHER})


def run(image, *names):
    with Runtime(image, engine="tick") as runtime:
        runtime.launch("go")
        return [runtime.read(name) for name in names]


def one_by_one(monkeypatch):
    """Each round goes by itself, and each set of parameters is compiled anew."""
    monkeypatch.setattr(batches, "_TRIES", 0)
    monkeypatch.setattr(varying, "pattern", lambda value, numbers: identity(value))
    monkeypatch.setattr(varying, "filled", lambda value, numbers: value)


def test_pes_with_their_own_numbers_share_code():
    code = """const table = [4]i32{ 7, -11, 13, 17 };
    export var start = [3]f32{ @as(f32, x) / 4.0, 2.0, -@as(f32, id) };
    export var out = @zeros([5]i32);
    export var marks = @zeros([46]u16);
    var three: i32 = 3;
    fn main() void {
      out[0] = id * three - y;
      out[1] = table[(x + y) % 4];
      out[2] = if (x == y) 1 else 2;
      out[3] = @as(i32, (@as(i64, id) << 33) / @as(i64, three) >> 30);
      for (@range(i16, y)) |i| out[4] += i;
      marks[x] = 1;
      @mov16(@get_dsd(mem1d_dsd, .{ .tensor_access = |i|{2} -> marks[24 + y + i] }), 2);
    }"""
    image = compile_mesh(PARAMETERS + code, 24, 20)
    start, out, marks = run(parse_image(format_image(image)), "start", "out", "marks")
    y, x = np.indices((20, 24))
    id, table = 24 * y + x, np.array([7, -11, 13, 17])
    wanted = [3 * id - y, table[(x + y) % 4], 2 - (x == y), (id << 33) // 3 >> 30, y * (y - 1) // 2]
    assert np.array_equal(out, np.stack(wanted, -1))
    assert np.array_equal(start, np.stack([x / 4, 2 + 0 * x, -id], -1))
    at = np.arange(46)[:, None, None]
    assert np.array_equal(marks.transpose(2, 0, 1), (at == x) + 2 * ((at == 24 + y) | (at == 25 + y)))
    assert len(image.kernels) < 12


def expression(rng, type, depth):
    if depth == 0:
        return f"@as({type}, {rng.choice(['x', 'y', 'id', 'x - 3', 'id * 12345', '7', 'late'])})"
    a, b = (expression(rng, type, rng.randrange(depth)) for _ in range(2))
    other = expression(rng, rng.choice(TYPES), depth - 1)
    forms = [f"({a} {sign} {b})" for sign in "+-*"] + [
        f"@as({type}, {other})",
        f"(if ({a} < {b}) {a} else {b})",
    ]
    if type[0] == "f":
        return rng.choice([*forms, f"({a} / 3.0)", f"(-{a})"])
    forms += [f"({a} {sign} {b})" for sign in "&|^"] + [f"({a} {sign} ({b} | 1))" for sign in "/%"]
    return rng.choice(
        [*forms, f"(~{a})", f"({a} << @as(u16, y))", f"({a} >> @as(u16, x))", f"({a} / (1 + @as({type}, x)))"]
    )


TYPES = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "f32")


@pytest.mark.filterwarnings("ignore:.*(NaN|infinit)")
@pytest.mark.parametrize("seed", range(12))
def test_sharing_changes_no_value_and_few_cycles(seed, monkeypatch):
    rng = random.Random(seed)
    types = rng.sample(TYPES, 4)
    names = [f"v{number}" for number in range(len(types))]
    code = "".join(
        f"export var {name}: {type} = @as({type}, id);" for name, type in zip(names, types, strict=True)
    )
    body = "".join(f"{name} += {expression(rng, type, 2)};" for name, type in zip(names, types, strict=True))
    code += f"""const time = @import_module("<time>");
    export var cycles: [3]u16; export var a = @constants([12]f32, @as(f32, y)); var late: i16 = 5;
    const some = @get_dsd(mem1d_dsd, .{{ .tensor_access = |i|{{x + 1}} -> a[i + y] }});
    fn main() void {{ {body} @fmacs(some, some, some, @as(f32, id)); a[x + 2] += a[y];
    @fadds(@increment_dsd_offset(some, y - x + 3, f32), some, 0.5);
    time.get_timestamp(&cycles); }}"""
    *shared, cycles = run(compile_mesh(PARAMETERS + code, 4, 3), *names, "a", "cycles")
    one_by_one(monkeypatch)
    image = compile_mesh(PARAMETERS + code, 4, 3)
    assert len(image.kernels) == 12
    *apart, own_cycles = run(image, *names, "a", "cycles")
    assert [each.tobytes() for each in shared] == [each.tobytes() for each in apart]
    # Shared code cannot profit from one PE's number, such as a factor that is a power of two.
    assert np.all(np.isin(cycles.astype(int) - own_cycles, range(8)))


BOTH = "for (@range(i16, W)) |x| for (@range(i16, H)) |y|"
SET = '@set_tile_code(x, y, "pe.csl", .{ .n = n });'
FILTER = """@set_color_config(x, y, @get_color(y % 2), .{ .routes = .{ .rx = .{WEST}, .tx = .{RAMP} },
  .filter = .{ .kind = .{ .counter = true }, .limit1 = 99, .init_counter = x + y } });"""
LOOPS = {
    "a counter": f"var n: i32 = 5; {BOTH} {{ {SET} {FILTER} n += 3; }}",
    "steps in the body": f"""var x: i16 = W; var y: i16 = 9; var n: i32 = 0;
        while (x != 0) {{ x -= 1; y = 0; while (y < H) {{ n = x * y; {SET} y += 1; }} }}""",
    "one loop": f"for (@range(i16, W * H)) |n| {{ const x = n % W; const y = n / W; {SET} }}",
    "a sum": f"var n: i32 = 0; for (@range(i16, W)) |x| for (@range(i16, H)) |y| {{ n += y; {SET} }}",
    "a late change": f"var n: i32 = 0; {BOTH} {{ {SET} if (y == 30) n += 1; }}",
    "what is left over": f"""var last: i32 = 0; for (@range(i16, W)) |x| {{ const n = last;
        for (@range(i16, H)) |y| {{ {SET} if (y % 7 == x) last = y + x; }} }}""",
    "a toggle": f"""var even = true; for (@range(i16, W)) |x| for (@range(i16, H)) |y| {{
        const n = if (even) 1 else 2; {SET} even = !even; }}""",
    "an array": f"""var sums = @zeros([H]i32); for (@range(i16, W)) |x| for (@range(i16, H)) |y| {{
        sums[y] += y; const n = sums[y]; {SET} }}""",
    "a pointer": f"""var count: i32 = 0; for (@range(i16, W)) |x| for (@range(i16, H)) |y| {{
        const n = next(&count); {SET} }}""",
    "leaving": f"""for (@range(i16, W)) |x| {{ var n: i16 = -1;
        while (true) {{ n += 1; if (n == 2 * H) break;
        if (n % 2 == 1) continue; const y = n / 2; {SET} }} }}""",
    "a narrow counter": f"var n: u8 = 200; {BOTH} {{ {SET} n += 3; }}",
}
NEXT = "fn next(p: *i32) i32 { p.* += 2; return p.*; }"


@pytest.mark.parametrize("name", LOOPS)
def test_rounds_at_once_give_what_they_give_one_by_one(name, monkeypatch):
    def outcome():
        image = compile_mesh("param n; export var out: i32 = n; fn main() void {}", 3, 40, LOOPS[name], NEXT)
        return run(image, "out")[0].tolist(), {color: each.tolist() for color, each in image.filters.items()}

    at_once = outcome()
    monkeypatch.setattr(batches, "_TRIES", 0)
    assert at_once == outcome()


@pytest.mark.parametrize("name", ["a counter", "steps in the body", "one loop", "a pointer"])
def test_a_layout_does_not_go_through_every_round(name, monkeypatch):
    calls, apply = [], varying.pattern
    monkeypatch.setattr(varying, "pattern", lambda *arguments: calls.append(1) or apply(*arguments))
    compile_mesh("param n; fn main() void {}", 3, 90, LOOPS[name], NEXT)
    assert len(calls) < 30


@pytest.mark.parametrize(
    ("code", "loops", "message"),
    [
        ("var v: i16 = 100 / (id - 77);", EACH_PE, r"divides by zero(.|\n)*PE \(2, 25\)"),
        ("var v: i8 = id + 10;", EACH_PE, r"128 does not fit in i8(.|\n)*PE \(1, 39\)"),
        ("var v: i16;", EACH_PE.replace("(x, y,", "(x, y % 30,"), r"PE \(0, 0\) already has code"),
        ("var v: i16;", EACH_PE.replace("(x, y,", "(x, y + 5,"), r"PE \(0, 40\) is outside"),
    ],
)
def test_an_error_names_a_pe_that_has_it(code, loops, message):
    with pytest.raises(CslError, match=message):
        compile_mesh(f"{PARAMETERS} export {code} fn main() void {{}}", 3, 40, loops)


def test_a_loop_prints_in_each_round(capsys):
    loops = 'for (@range(i16, H)) |y| { @comptime_print(y); @set_tile_code(0, y, "pe.csl"); }'
    compile_mesh("fn main() void {}", 1, 40, loops)
    assert capsys.readouterr().out.split() == [str(y) for y in range(40)]


def test_too_many_programs_are_refused_at_the_line_that_needs_them():
    with pytest.raises(CslError, match=r"pe.csl:2:.*over 16,384 different programs"):
        compile_mesh(f"{PARAMETERS}\nexport var a: [1 + id]u8; fn main() void {{}}", 130, 130)


def test_pes_with_their_own_directions_share_code():
    code = """param side: direction; const config = @import_module("<tile_config>"); export var route: u32;
    fn main() void {
      config.color_config.reset_routes(@get_color(0), .{ .rx = RAMP, .tx = [1]direction{side} });
      route = @wsesim_read(0, @get_color(0));
    }"""
    loops = 'for (.{ WEST, EAST, NORTH, SOUTH }) |side, x| @set_tile_code(x, 0, "pe.csl", .{ .side = side });'
    image = compile_mesh(code, 4, 1, loops)
    assert (len(image.kernels), run(image, "route")[0].ravel().tolist()) == (1, [0x110, 0x210, 0x410, 0x810])
