"""One case for each feature of the language. Random programs cover the arithmetic and the control flow."""

import numpy as np
import pytest

from csl_code import compile_files, compile_pe, on_one_pe, run_pe
from csl_row import compile_row
from wsesim import Fault, ProgramWarning, Runtime

# Each holds both when the PE works it out from `n`, which is 7, and when the compiler does.
BODIES = {
    "precedence": ("return n + 2 * 3 << 1 & 0xfe ^ 1;", 27),
    "literals": ("return n + 0x1F + 0b101 + 0o17 + 1_000 + 'a' + '\\n' + '\\x01';", 1166),
    "floats": ("return @as(i32, @as(f32, n) * 1e2 + 2.5E-1 * 4. + 0.75);", 701),
    "division goes towards zero": ("return -n / 2 * 100 + -n % 4;", -303),
    "a long shift leaves nothing": ("return (n << 40) + (-n >> @as(u16, n * 10));", -1),
    "a bare one is shifted as what it meets": ("return 1 << @as(u16, n + 13);", 1 << 20),
    "widening": ("const a: u8 = @as(u8, n); const b: i16 = a; const c: i64 = b; return @as(i32, c);", 7),
    "arms of different widths": (
        "const w: i64 = if (n > 0) n else @as(i64, n); return @as(i32, w << 30 >> 30);",
        7,
    ),
    "narrow integers wrap": ("const a = @as(u3, n); return @as(i32, a + 2) * 10 + @as(i32, @as(i3, a));", 9),
    "a float stops at the ends": ("const x = @as(f32, n * 100); return @as(i32, @as(i8, x));", 127),
    "a block is a value": ("const x = b: { if (n > 9) break :b 1; break :b n; } + 1; return x;", 8),
    "a step follows continue": (
        "var i: i32 = 0; var s: i32 = 0; while (i < n) : (i += 2) { if (i == 2) continue; "
        "s += i; } return s;",
        10,
    ),
    "an outer loop goes on": (
        "var s: i32 = 0; o: for (@range(i32, 3)) |i| { while (true) { s += i * n; continue :o; } } return s;",
        21,
    ),
    "indices": ("var s: i32 = 0; for ([3]i32{ n, 1, 2 }) |x, i| s += x * @as(i32, i + 1); return s;", 15),
    "a range's index": (
        "var s: i32 = 0; for (@range(i32, n, 0, -3)) |x, i| s += x * @as(i32, i); return s;",
        6,
    ),
    "a range up to a type's end": (
        "var s: i32 = 0; for (@range(u32, 0xfffffff0, 0xffffffff, @as(u32, n))) |_| s += 1; return s;",
        3,
    ),
    "a range across a type": (
        "var s: i32 = 0; for (@range(i32, -2000000000, 2000000000, n << 27)) |_| s += 1; return s;",
        5,
    ),
    "a range's ends are read once": (
        "var m = n; var s: i32 = 0; for (@range(i32, m)) |_| { m = 0; s += 1; } return s;",
        7,
    ),
    "a range of comptime_int": ("var s = n; for (@range(comptime_int, 4)) |i| s += i; return s;", 13),
    "a loop keeps its array": (
        "const R = struct { v: [2]i32 }; var t = [2]R{ R{ .v = [2]i32{ 1, 2 } "
        "}, R{ .v = [2]i32{ 30, 40 } } };"
        "var k = @as(u16, n - 7); var s: i32 = 0; for (t[k].v) |x| { k = 1; s += x; } return s;",
        3,
    ),
    "a loop keeps its elements": (
        "var a = n; var s: i32 = 0; inline for (.{ a, a }) |x| { a = 0; s += x; } return s;",
        14,
    ),
    "inline while": ("comptime var i = 0; var s = n; inline while (i < 3) : (i += 1) s += i; return s;", 10),
    "a comptime block": (
        "comptime var c: i32 = 1; comptime { for (@range(i32, 4)) |_| c *= 2; }; return c + n;",
        23,
    ),
    "a dead branch is not checked": ("if (false) return nonsense; return if (true or absurd) n else 0;", 7),
    "tuples": ("const t = .{ n, 2.5, .{ true, 3 } }; return if (t[2][0]) t[0] + t[2][1] else 0;", 10),
    "a struct's order of fields": (
        "const S = struct { a: i32, b: i64 }; const s: S = .{ .b = n, .a = 1 }; return @as(i32, s.b) - s.a;",
        6,
    ),
    "an anonymous struct with an array": (
        "var a = [2]i32{ n, 2 }; var s = .{ .k = n, .v = a }; const t: struct { v: [2]i32, k: i32 } = s;"
        "const u = .{ .v = a, .c = 1 }; a[0] = 0; return t.v[0] + t.k + u.v[0] + u.v[@as(u16, n - 6)] + u.c;",
        24,
    ),
    "arrays are values": (
        "var a = @zeros([20]i32); a[1] = n; const b = a; a[1] = 1; var c = b; c[1] += 1; return b[1];",
        7,
    ),
    "arrays within structs are values": (
        "var s = .{ .v = @zeros([20]i32) }; s.v[1] = n; const t = s; s.v[1] = 1; const v = s.v; s.v[1] = 2;"
        "return t.v[1] * 10 + v[1];",
        71,
    ),
    "an empty array": ("var a: [0]i32; var b = a; b = a; var s = n; for (b) |x| s += x; return s;", 7),
    "pointers to pointers": ("var x = n; var p = &x; const q = &p; q.*.* += 1; return x;", 8),
    "a pointer to a field": ('var s = .{ .a = n }; const p = &@field(s, "a"); p.* += 2; return s.a;', 9),
    "enums are numbered around those given": (
        "const E = enum(i8) { a, b = 1, c, d = -3, e }; "
        "return n * @as(i32, E.c) + @get_int(E.e) + @as(i32, E.d);",
        14,
    ),
    "a whole switch needs no else": ("return switch (@as(u2, n)) { 0, 1 => 5, 2 => 6, 3 => 8 };", 8),
    "a packed struct starts at the lowest bit": (
        "const P = packed struct { a: u4, b: bool, c: i3, d: u8 }; "
        "const p = @bitcast(P, @as(u16, n) + 0x12f0);"
        "return if (p.b and "
        "p.c == -1) @as(i32, @bitcast(u16, P{ .a = 1, .b = false, .c = 1, .d = p.d + p.a })) else 0;",
        0x1921,
    ),
    "a union holds what it was given": (
        "const U = union { i: i32, f: f32, v: [3]i16 }; var u = U{ .f = 1.5 }; const old = u; u.i = n;"
        "return u.i + @as(i32, old.f * 2.0);",
        10,
    ),
    "a NaN keeps its bits": ("return @bitcast(i32, @bitcast(f32, 0x7f800000 + n));", 0x7F800007),
    "a wide integer is rounded once": (
        "return @bitcast(i32, @as(f32, (@as(u64, n - 6) << 60) + (1 << 36) + 1)) & 0xff;",
        1,
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_body(name):
    body, expected = BODIES[name]
    found = run_pe(
        f"fn f(n: i32) i32 {{ {body} }} var n: i32; var out: [2]i32;"
        "fn main() void { out[0] = f(n); out[1] = comptime f(7); }",
        n=7,
    )
    assert found["out"].tolist() == [expected] * 2


PROGRAMS = {
    "a global may follow its use": ("fn main() void { out = later + n; } const later: i32 = 3;", 10),
    "a function gives a type": (
        "fn Pair(comptime T: type) type { return struct { a: T, b: T }; }"
        "fn sum(p: anytype) @type_of(p.a) { return p.a + p.b; }"
        "fn main() void { const p: Pair(i32) = Pair(i32){ .a = n, .b = 2 }; out = sum(p); }",
        9,
    ),
    "a comptime parameter has its own copy": (
        "fn times(comptime k: i32, x: i32) i32 { @comptime_assert(k > 1); return k * x; }"
        "fn main() void { out = times(2, n) + times(3, n); }",
        35,
    ),
    "an inline function's result is known": (
        "inline fn add(a: i32, b: i32) i32 { return a + b; }"
        "fn main() void { if (add(1, 2) != 3) @comptime_assert(false); out = add(n, 1); }",
        8,
    ),
    "recursion at compile time": (
        "fn factorial(k: i32) i32 { return if (k < 2) 1 else k * factorial(k - 1); }"
        "const f = factorial(6); fn main() void { out = f + n; }",
        727,
    ),
    "a function is a value": (
        "fn twice(x: i32) i32 { return 2 * x; } const same: fn(i32) i32 = twice;"
        "fn apply(f: fn(i32) i32, x: i32) i32 { return f(f(x)); } fn main() void { out = apply(same, n); }",
        28,
    ),
    "functions that only a table reaches": (
        "fn a(x: i32) i32 { var y = x; if (y > 3) return y + 1; return 0; } fn b(x: i32) i32 { return -x; }"
        "const table = [2]*const fn(i32) i32{ a, &b }; var p: *const fn(i32) i32 = b;"
        "fn main() void { for (table) |f| out = out * 100 + f(n); if (p == table[1]) out += p.*(1); }",
        792,
    ),
    "an array comes back through a pointer": (
        "fn pair(x: i32) [2]i32 { return [2]i32{ x, 1 }; } var p: *const fn(i32) [2]i32 = pair;"
        "fn main() void { const a = p(n); const b = p(2); out = a[0] * b[0]; }",
        14,
    ),
    "functions that might call one another, and do not": (
        "var next: *const fn(i32) i32; fn go_on(x: i32) i32 { return next(x + 1) + x; }"
        "fn last(x: i32) i32 { return 100 * x; }"
        "fn first(x: i32) i32 { next = last; return go_on(2 * x) + x; }"
        "fn main() void { next = first; out = next(n); out += next(1); }",
        1621,
    ),
    "type_of runs nothing": (
        "fn bump(x: i32) i32 { var y = x; if (y > 0) y += 1; out += y; return y; }"
        "fn main() void { const T = @type_of(if (n > 0) bump(n) else 0); out += @as(T, 5); }",
        5,
    ),
    "type_of leaves addresses alone": (
        "var a: [9]i32; var b: i32 = 4; const at = @bitcast(u16, &b);"
        "fn main() void { a[1] = n; const p: @type_of(at + 1) = at; out = @bitcast(*i32, p).*; }",
        4,
    ),
    "a pointer to many": (
        "var a = [4]i32{ 1, 2, 3, 4 }; fn at(p: [*]i32, i: i16) i32 { return p[i]; }"
        "fn main() void { out = at(@ptrcast([*]i32, &a[2]), @as(i16, n - 8)) * 10 + at(&a, 3); }",
        24,
    ),
    "bytes lie from the lowest up": (
        "fn main() void { out = n; const p = @ptrcast(*[4]u8, &out); p.*[@as(u16, n - 6)] = 2; p.*[3] = 1; }",
        0x01000207,
    ),
    "a union's fields share their memory": (
        "var u: union { whole: i32, halves: [2]u16 };"
        "fn main() void { u.whole = n; u.halves[1] = 1; out = u.whole; }",
        0x10007,
    ),
    "alignment": (
        "var pad: i16; var a: i16 align(64); fn main() void { pad = 1; out = n + @bitcast(u16, &a) % 64; }",
        7,
    ),
    "a comptime_struct holds any struct": (
        "fn made() comptime_struct { var s: comptime_struct = .{ .a = 1 }; "
        "s = .{ .b = 2, .c = .{ 3 } }; return s; }"
        "const s = made(); fn main() void { out = n + s.b + s.c[0]; }",
        12,
    ),
    "integers of any size at compile time": (
        "const big: u128 = 1 << 100; "
        "fn main() void { out = n + @as(i32, big >> 98) + (1 << 200) / (1 << 199); }",
        13,
    ),
    "an export has other names": (
        'export var total: i32 linkname("sum") = 5; extern var alias: i32 linkname("sum");'
        'export fn add(x: i32) void { total += x; } extern fn more(i32) void linkname("add");'
        "fn main() void { more(n); out = alias; }",
        12,
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program(name):
    code, expected = PROGRAMS[name]
    assert run_pe(f"var n: i32; var out: i32; {code} export const keep = &n;", n=7)["out"] == expected


COUNTER = """
param step: i16 = 1;
param T: type;
const inner = @import_module("inner.csl");
var count: T;
fn tick() void { count += step * inner.unit; }
layout { @comptime_assert(false); }
"""


def test_each_import_is_a_module_of_its_own():
    found = run_pe(
        """
        const a = @import_module("parts/counter.csl", .{ .T = i16 });
        const b = @import_module("parts/counter.csl", .{ .T = i32, .step = 5 });
        const also_b = b;
        fn main() void { a.tick(); b.tick(); also_b.tick(); a.count += 100; }
        """,
        files={"parts/counter.csl": COUNTER, "parts/inner.csl": "const unit = 2;"},
    )
    assert (found["a.count"], found["b.count"]) == (102, 20)
    assert found["b.count"].dtype == np.int32


def test_a_module_reaches_what_another_exports():
    found = run_pe(
        'const m = @import_module("m.csl"); export var shared: i16 = 3; fn main() void { m.double(); }',
        files={"m.csl": "extern var shared: i16; export var own: i16 = 9; fn double() void { shared *= 2; }"},
    )
    assert (found["shared"], found["own"]) == (6, 9)


def test_a_parameter_that_a_module_lacks_draws_a_warning():
    with pytest.warns(ProgramWarning, match="m.csl has no param extra"):
        compile_pe(
            'const m = @import_module("m.csl", .{ .extra = 1 }); fn main() void {}', files={"m.csl": ""}
        )


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("@assert(n == 1);", "an assertion fails"),
        ("var a: [4]i16; a[n + 400] = 1;", "outside"),
        ("n = 5 / n;", "zero"),
        ("n = @as(i16, 5 % @as(i64, n));", "assertion fails|zero"),
        ("n = partial();", "partial ends without returning a i16"),
        ("var p: *const fn() void; if (n == 1) p = idle; p();", "this pointer holds no function"),
        ("hook = again; again();", "the recursion needs over 2,048 bytes of stack"),
        ("with_array();", "with_array calls itself, and has a local array"),
        ("var p: *i16; p.* = 1;", "outside"),
    ],
)
def test_a_fault_at_run_time_names_its_line(body, rule):
    code = "var n: i16; fn idle() void {} fn partial() i16 { if (n > 0) return 1; }"
    code += "var hook: *const fn() void; fn again() void { hook(); n += 1; }"
    code += "fn with_array() void { var a: [2]i16; with_array(); n = a[n]; }"
    with pytest.raises(Fault, match=rule) as caught:
        run_pe(f"{code} fn main() void {{ {body} }}")
    assert caught.value.source.file.endswith("pe.csl") and caught.value.source.line == 1


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("// ", "// \xe9 ").encode("latin-1"),
        lambda text: text.replace("  ", "\t").rstrip().encode(),
    ],
)
def test_how_a_file_is_saved_changes_nothing(saved):
    files = on_one_pe("// A remark\nvar x: i16;\nfn main() void {\n  x += 2; // and another\n}\n")
    plain, other = compile_files(files), compile_files({name: saved(text) for name, text in files.items()})
    assert plain.code.tobytes() == other.code.tobytes()


@pytest.mark.usefixtures("scratch_folder")
def test_a_write_past_an_array_leaves_the_exported_pointers_alone():
    code = """
    var short = @zeros([2]u16);
    var long = @zeros([8]u16);
    var to_short: [*]u16 = &short;
    var to_long: [*]u16 = &long;
    fn main() void {
      for (@range(u16, 6)) |i| to_short[i] = 9;
      for (@range(u16, 8)) |i| long[i] = i;
    }
    comptime { @export_symbol(to_short, "a"); @export_symbol(to_long, "b"); }
    """
    image = compile_row(code, layout='@export_name("a", [*]u16, true); @export_name("b", [*]u16, true);')
    with Runtime(image) as runtime:
        runtime.launch("go")
    assert runtime.read("b").ravel().tolist() == list(range(8))


@pytest.mark.parametrize("engine", ["tick", "fast"])
def test_recursion_at_run_time(engine):
    code = """var n: i16; var rounds: i32; var numbers: [4]i32; var mean: f32;
    fn fibonacci(k: i16) i32 { return if (k < 2) k else fibonacci(k - 1) + fibonacci(k - 2); }
    fn divisor(a: i32, b: i32) i32 { return if (b == 0) a else divisor(b, a % b); }
    fn halves(x: f32, k: i16) f32 { return if (k == 0) x else 0.5 * halves(x, k - 1) + x; }
    fn walk(depth: i16) i64 {
      var total: i64 = -1;
      for (@range(i16, depth)) |k| total += walk(k) * (k + 1);
      return total;
    }
    fn ping() void { rounds += 1; if (rounds < 5000) pong(); }
    fn pong() void { if (n > 0) { ping(); } else { rounds = -1; } }
    fn main() void {
      numbers = [4]i32{ fibonacci(n), divisor(1071 * n, 462), @as(i32, walk(n - 6)), n };
      mean = halves(-3.0, n);
      ping();
    }"""

    def walk(depth):
        return sum(walk(k) * (k + 1) for k in range(depth)) - 1

    after = run_pe(code, engine=engine, n=12)
    assert after["numbers"].tolist() == [144, 42, walk(6), 12]
    assert (after["mean"], after["rounds"]) == (-3 * (2 - 2**-12), 5000)
