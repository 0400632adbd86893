"""Past a limit a program is refused, and below it the compiler's work grows no faster than the program."""

import sys
import tracemalloc

import pytest

from csl_code import compile_pe, refusal, run_pe
from wsesim.frontends.csl import compiler
from wsesim.frontends.csl.device import build
from wsesim.frontends.csl.syntax import tokens

ENDLESS = "has gone on for"
DOUBLING = "".join(f"inline fn g{n + 1}() void {{ g{n}(); g{n}(); }}" for n in range(60))
BEYOND = {
    "an endless loop": ("comptime { while (true) {} }", ENDLESS),
    "an endless inline loop": ("fn g() void { inline while (true) {} }", ENDLESS),
    "a huge range": ("comptime { for (@range(u64, 1 << 60)) |i| {} }", ENDLESS),
    "a long body": ("comptime { var x = 0; while (true) { x = 1" + " + 1" * 3000 + "; } }", ENDLESS),
    "new arrays": ("comptime { while (true) _ = @zeros([100000]u8); }", ENDLESS),
    "unset arrays": ("comptime { while (true) { var a: [100000]u8; } }", ENDLESS),
    "copied arrays": ("comptime { var a: [99999]u8; while (true) { const b = a; a[0] = 1; } }", ENDLESS),
    "converted arrays": (
        "comptime { const a = @zeros([9999]u8); while (true) { const b: [9999]u16 = a; } }",
        ENDLESS,
    ),
    "arrays that are compiled in": (
        "const a = @zeros([9999]u8); fn h(comptime t: [9999]u8) void {} "
        "fn g() void { inline while (true) h(a); }",
        ENDLESS,
    ),
    "doubling calls": ("inline fn g0() void {}" + DOUBLING + "fn g() void { g60(); }", ENDLESS),
    "doubling code": (
        "var x: [99]u32; fn g() void { inline while (true) x = @constants([99]u32, x[0]); }",
        "over 65,535 instructions",
    ),
    "endless recursion": (
        "fn h(k: i16) i16 { return h(k); } const x = h(1); fn g() void { _ = x; }",
        "128 deep",
    ),
    "endless copies": ("fn h(comptime k: i16) void { h(k + 1); } fn g() void { h(0); }", "128 deep"),
    "a circle of imports": ('const m = @import_module("circle.csl");', "128 deep"),
    "parentheses": ("const x = " + "(" * 5000 + "1" + ")" * 5000 + ";", "nested over 200 deep"),
    "blocks": ("comptime " + "{" * 5000 + "}" * 5000, "nested over 200 deep"),
    "signs": ("const x = " + "-" * 5000 + "1;", "nested over 200 deep"),
    "fields": ("const x = a" + ".b" * 5000 + ";", "nested over 200 deep"),
    "nesting in each of many calls": (
        "fn h(k: i16) i16 { return " + "-" * 150 + "h(k); } comptime { _ = h(1); }",
        "nested too deep",
    ),
    "a long number": ("const x = " + "9" * 5000 + ";", "over 1,000 digits"),
    "a growing number": ("comptime { var x = 3; while (true) x *= x; }", "over 4,096 bits"),
    "a huge shift": ("comptime { _ = 1 << (1 << 99); }", "over 4,096 bits"),
    "a huge integer type": ("comptime { _ = u16777215; }", "over 4,096 bits"),
    "a growing string": ('comptime { var s = "a"; while (true) s = @strcat(s, s); }', "over 1,048,576 bytes"),
    "a huge array": ("comptime { _ = [1 << 40, 1 << 40]f32; }", "over 1,048,576 elements"),
    "huge arrays in an array": ("comptime { _ = [9999]struct { a: [9999]u8 }; }", "over 1,048,576 elements"),
    "a doubling type": ("comptime { var T = u8; while (true) T = fn(T) T; }", "over 65,536 parts"),
    "a doubling struct": (
        "comptime { var s: comptime_struct = .{}; while (true) s = .{ s, s }; }",
        "over 65,536 parts",
    ),
    "more data than SRAM": (
        "var big: [100000]f32; fn g() void { big[0] = 1.0; }",
        "shrink big (400,000 bytes)",
    ),
}


@pytest.mark.parametrize("name", BEYOND)
def test_a_limit(name, monkeypatch):
    monkeypatch.setattr(build, "MAX_STEPS", 20_000)  # the real limit takes seconds to reach
    code, rule = BEYOND[name]
    main = "fn main() void { g(); }" if "fn g()" in code else "fn main() void {}"
    message = refusal(code + main, files={"circle.csl": 'const m = @import_module("circle.csl");'})
    assert rule in message and ".csl:1:" in message.splitlines()[0] and len(message) < 4000


AT_THE_EDGE = {  # the largest size that is accepted, and a program of a size
    "over 1,000 digits": (1000, lambda n: f"comptime {{ _ = {'1' * n}; }}"),
    "over 4,096 bits": (4096, lambda n: f"comptime {{ _ = 1 << {n - 1}; }}"),
    "exists only at compile time": (64, lambda n: f"export var x: u{n};"),
    "over 1,048,576 elements": (1 << 20, lambda n: f"comptime {{ _ = [{n}]u8; }}"),
    "over 1,048,576 bytes": (1 << 20, lambda n: f'comptime {{ _ = @strcat("a", "{"a" * (n - 1)}"); }}'),
    "over 128 deep": (128, lambda n: f"fn h(k: i16) void {{ if (k > 1) h(k - 1); }} comptime {{ h({n}); }}"),
    "over 200 deep": (200, lambda n: "comptime { " + "{" * n + "}" * n + " }"),
}


@pytest.mark.parametrize("rule", AT_THE_EDGE)
def test_a_limit_is_exact(rule):
    size, program = AT_THE_EDGE[rule]
    compile_pe(program(size) + "fn main() void {}")
    assert rule in refusal(program(size + 1) + "fn main() void {}")


def test_the_instructions_of_all_kernels_are_limited(monkeypatch):
    monkeypatch.setattr(compiler, "MAX_INSTRUCTIONS", 50)
    assert "over 50 instructions in all" in refusal("var x: i16; fn main() void {" + "x *= x;" * 20 + "}")


def test_the_tokens_of_a_file_are_limited(monkeypatch):
    monkeypatch.setattr(tokens, "MAX_TOKENS", 1000)
    assert "over 1,000 tokens" in refusal("const t = .{" + "1," * 500 + "};")


def test_a_long_string_takes_little_memory():
    text = '"' + "a\\n" * 100_000 + '"'
    tracemalloc.start()
    tokens.tokenize(text, "long.csl")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * len(text)


def repeated(text, count):
    return "".join(text.replace("#", str(number)) for number in range(count))


GROWING = {
    "a long function": lambda n: (
        "fn main() void {" + repeated("{ var y = x + #; if (y > 3) x = y; }", n) + "}"
    ),
    "a long sum": lambda n: "fn main() void { x = x" + repeated(" + x * #", n) + "; }",
    "a long condition": lambda n: "fn main() void { if (x > 0" + repeated(" and x != #", n) + ") x = 1; }",
    "a chain of else if": lambda n: "fn main() void {" + repeated("if (x == #) { x = 1; } else ", n) + "{} }",
    "a long switch": lambda n: (
        "fn main() void { x = switch (x) {" + repeated("# => 7 + #,", n) + "else => 0 }; }"
    ),
    "many functions": lambda n: (
        repeated("fn h#() void { x += #; }", n) + "fn main() void {" + repeated("h#();", n) + "}"
    ),
    "many recursive calls": lambda n: (
        "fn main() void { if (x == 0) return;" + repeated("{ const y = x + #; main(); x = y; }", n) + "}"
    ),
    "a long enum": lambda n: (
        "const E = enum {"
        + repeated("m#,", n)
        + "}; fn main() void {"
        + repeated("x = @as(i16, E.m#);", n)
        + "}"
    ),
    "a table": lambda n: (
        f"comptime {{ var t: [{n}]f32; for (@range(i16, {n})) |i| t[i] = t[0] + 1.0; }} fn main() void {{}}"
    ),
    "a table of tables": lambda n: (
        f"comptime {{ var s: struct {{ t: [{n}]struct {{ v: [2]i16 }} }};"
        f"for (@range(i16, {n})) |i| {{ s.t[i] = s.t[0]; s.t[i].v[1] = i; }} }} fn main() void {{}}"
    ),
}


def work(code):
    """The lines of Python that compiling takes."""
    lines = 0

    def count(frame, event, _):
        nonlocal lines
        lines += 1
        return count

    usual = sys.gettrace()
    sys.settrace(count)
    try:
        compile_pe("var x: i16;" + code)
    finally:
        sys.settrace(usual)
    return lines


@pytest.mark.parametrize("name", GROWING)
def test_work_grows_as_the_program_does(name):
    compile_pe("fn main() void {}")  # which imports what it needs
    small, medium, large = (work(GROWING[name](size)) for size in (10, 130, 250))
    assert large - medium < 1.05 * (medium - small)


def test_a_table_that_fills_the_sram_is_made_at_compile_time(monkeypatch):
    monkeypatch.setattr(build, "MAX_STEPS", build.MAX_STEPS // 5)  # which copying it in each round would pass
    found = run_pe(
        """
        const Table = struct { squares: [12000]u16 };
        fn filled() Table {
          var table: Table;
          for (@range(u16, 12000)) |i| table.squares[i] = i * i;
          return table;
        }
        const table = filled();
        var x: u16;
        fn main() void { x = table.squares[x]; }""",
        x=11999,
    )
    assert found["x"] == 11999**2 % 2**16
