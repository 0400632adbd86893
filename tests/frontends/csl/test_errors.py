"""Each message that the language gives. In a case, ¦ stands before the place of the caret."""

import pytest

from csl_code import LAYOUT, compile_files, on_one_pe, refusal, run_pe
from wsesim import CompileError, compile_csl

AROUND = (
    "var n: i16; var a: [4]i16; const E = enum { p, q }; const S = struct { x: i16 }; fn f(x: i16) void {}"
)

IN_MAIN = {
    # Tokens and grammar
    "n = ¦$;": "'$' has no meaning in CSL",
    'const s = ¦"open;': "this quotation does not end on its line",
    "n = ¦0x;": "0x is no valid int",
    'const s = ¦"\\q";': "is no valid string",
    "n = ¦'ab';": "is no valid character",
    "if (true ¦&& true) {}": "fix: write and",
    "¦/* remark */": "fix: start each line with //",
    "n = ¦1 n = 2;": "a ';' is missing after this",
    "¦f32 v = 1.0;": "declare a variable as var v: f32",
    "¦for (var i = 0; i < 3; i += 1) {}": "write for (@range(i16, n)) |i|",
    "n = (1¦;": "expected ')', and found ';'",
    "n = ¦;": "expected an expression, and found ';'",
    "var ¦1 = 2;": "expected a name",
    "n = a.¦(;": "expected a field's name",
    "¦for (a) |x, i, j| {}": "a for loop names an element, and perhaps its index",
    "_ = ¦|i, j|{4} -> a[i];": "a tensor access needs a length for each variable",
    '¦asm("nop");': "wsesim does not support inline assembly",
    # Names and places
    "¦nn = 1;": "nn is not declared",
    "{ const y = 1; } n = ¦y;": "y is not declared",
    "sys.¦unblock_cmd_steam();": "did you mean unblock_cmd_stream?",
    "_ = E.¦r;": "has no member r",
    "_ = (S{ .x = 1 }).¦y;": "has no field y",
    "const c = 1; c ¦= 2;": "c is constant",
    "const p: *const i16 = &n; p.* ¦= 2;": "what this names is constant",
    "n¦.* = 1;": ".* does not apply to i16",
    "n¦[0] = 1;": "i16 cannot be indexed",
    "a¦[1, 2] = 1;": "takes 1 index, and this has 2",
    "a¦[1.0] = 1;": "expected an integer as an index",
    "a¦[4] = 1;": "index 4 is outside [4]i16",
    "a¦[1 << 2000] = 1;": "a number of 2001 bits",
    "const p: [*]i16 = &a; p¦[70000] = 1;": "is outside the PE's memory",
    "_ = .{ 1, 2 }¦[n];": "the index of a tuple must be known at compile time",
    "_ = ¦&(n + 1);": "only a variable has an address",
    "comptime var c: i16 = 1; _ = ¦&c;": "c is a comptime var, which has no address",
    "@bitcast(*i32, 2).* ¦= 1;": "no multiple of the element's size",
    # Compile time and run time
    "comptime var c: i16 = 0; c ¦= n;": "c is a comptime var, and this depends on the run",
    "comptime var c: i16 = 0; if (n > 0) c ¦= 1;": "c is a comptime var, and this depends on the run",
    "comptime { n ¦= 1; }": "code that runs at compile time cannot change this variable",
    "var b: [¦n]i16;": "this must be known at compile time",
    "var ¦v = 1;": "a comptime_int exists only at compile time",
    "const v = ¦if (n > 0) 1 else 2;": "a comptime_int exists only at compile time",
    "_ = ¦@as(comptime_int, n);": "exists only at compile time",
    "const v: cb16 = ¦1.0;": "wsesim does not support cb16",
    "const t = [2]type{ i16, f16 }; _ = t¦[n];": "exists only at compile time",
    "comptime var ¦t: type;": "a type has no value to start from",
    "const ¦c: i16;": "c has no value",
    "var ¦v: i16 align(3);": "the alignment 3 is no power of two",
    # Types and operators
    "n = ¦40000;": "40000 does not fit in i16",
    "var v: f32 = ¦1;": "write the number with a point",
    "var v: i32; n = ¦v;": "convert it with @as(i16, ...)",
    "var v: u16; n = n ¦+ v;": "expected i16, and this is u16",
    "const p: *f32 = ¦&n;": "convert it with @ptrcast",
    "const p: [*]i16 = ¦a;": "take its address with &",
    "if (¦n) {}": "expected bool, and this is i16",
    "_ = 1.0 ¦% 2.0;": "% does not apply to comptime_float",
    "_ = ¦-true;": "- does not apply to bool",
    "_ = E.p ¦< E.q;": "< does not apply to enum",
    "_ = n ¦<< 1.0;": "expected an integer",
    "_ = n ¦<< -1;": "this shifts by -1 bits",
    "_ = 1 + 2 ¦/ 0;": "this divides by zero",
    "_ = n ¦% 0;": "this divides by zero",
    "_ = 1e999 ¦- 1e999;": "this gives a NaN",
    "_ = ¦@as(comptime_int, 1e999);": "inf is no integer",
    "_ = ¦@as(E, 2);": "2 is no member of enum",
    "_ = ¦@bitcast(f32, n);": "i16 has 16 bits, and f32 has 32",
    "_ = ¦@bitcast(S, n);": "@bitcast does not apply to struct",
    "_ = ¦@bitcast(direction, 9);": "9 is no direction",
    "_ = [2]i16¦{ 1 };": "has 2 elements, and this gives 1",
    "_ = ¦.{ .x = 1, .x = 2 };": "these fields have no names that set each apart",
    "_ = S¦{};": "the field x is missing",
    "_ = S¦{ .x = 1, .y = 2 };": "has no field y",
    "_ = union { x: i16 }¦{};": "this does not give one field of union",
    "_ = (union { x: i16, y: f16 }{ .x = 1 }).¦y;": "this union holds x, and not y",
    "_ = ¦[-1]i16;": "an array needs a length of 0 or more",
    "_ = ¦[2][2]i16;": "an array's elements cannot be arrays",
    "_ = ¦struct { x: i16, x: i16 };": "two fields of one name",
    "_ = ¦enum(f32) { p };": "expected an integer type",
    "_ = ¦enum { p = 1, q = 1 };": "one name or one value",
    "_ = ¦enum(u1) { p, q, r };": "do not fit in u1",
    "_ = ¦|i|{2} -> a[i, i];": "does not take 2 indices",
    "_ = ¦|i|{3} -> a[i * i];": "must be affine",
    "_ = ¦|i|{8} -> a[i % 4];": "must be affine",
    # Control flow and calls
    "¦break;": "no loop encloses this break",
    "while (true) { ¦continue :other; }": "no block or loop called other encloses this continue",
    "while (true) { var b: [(¦break)]i16; }": "no loop encloses this break",
    "b: { b: ¦{} }": "the label b is already in use here",
    "n = 1 + (¦return);": "a value is needed here, and this always leaves",
    "return ¦1;": "expected void",
    "¦for (n) |x| {}": "expected an array or a @range to loop over",
    "inline ¦for (@range(i16, n)) |x| {}": "an inline loop's range must be known at compile time",
    "¦switch (1.0) { else => {} }": "an integer or an enum to switch on",
    "switch (n) { 1, ¦1 => {}, else => {} }": "this case is given twice",
    "¦switch (n) { else => {}, else => {} }": "two else branches",
    "¦switch (E.p) { E.p => {} }": "this switch does not cover every enum",
    "¦f();": "f takes 1 argument, and this gives 0",
    "f(¦1.5);": "expected i16, and this is comptime_float",
    "¦n();": "this i16 cannot be called",
    "var p = &f; ¦p();": "does not take 0 arguments",
    # Builtins
    "¦@zero([2]i16);": "did you mean zeros?",
    "¦@as(i16);": "@as takes 2 arguments, and this gives 1",
    "¦@map();": "@map takes at least 1 argument, and this gives 0",
    "¦@field(a);": "@field takes a struct and a name",
    "@zeros(¦3);": "expected type, and this is comptime_int",
    "¦@get_color(1 << 2000);": "there is no color a number of 2001 bits",
    "¦@bind_rotating_tasks(f, f, 0, .{});": "wsesim does not support @bind_rotating_tasks, since",
    "¦@bind_task(f, 1);": "@bind_task belongs to SDK 0.x",
    '¦@import_module("<memcpy_multi/memcpy>");': "belongs to SDK 0.x",
    '¦@import_module("absent.csl");': "there is no file absent.csl",
    '¦@import_module("<maths>");': "wsesim has no library <maths>",
    "¦@zeros(i16);": "expected an array's type",
    "¦@ptrcast(i16, &n);": "expected a pointer to data",
    "¦@ptrcast(*packed struct { x: u4 }, &n);": "@ptrcast on a packed struct",
    '¦@is_arch("wse9");': "there is no architecture wse9",
    "¦@get_int(1.0);": "expected an integer, an enum",
    '¦@comptime_assert(1 > 2, "too small");': "a compile-time assertion fails: too small",
    "comptime ¦@assert(false);": "a compile-time assertion fails",
    "¦@range(f32, 3);": "expected an integer type",
    "¦@range(i16, 0, 3, 0);": "a range has the step 0",
    "¦@range_stop(3);": "expected a range",
    "¦@concat_structs(.{ 1 }, .{ .x = 1 });": "one struct has named fields, and the other has none",
    "¦@concat_structs(.{ .x = 1 }, .{ .x = 1 });": "both structs have the field x",
    '¦@has_field(n, "x");': "expected a struct",
    "¦@get_string_from_byte(256);": "256 does not fit in u8",
    '¦@import_comptime_value([3]i16, "pair.json");': "the JSON value [1, 2] is no [3]i16",
    '¦@import_comptime_value(comptime_struct, "label.json");': "the JSON label's type 'int' is unknown",
    '¦@import_comptime_value(i16, "layout.csl");': "layout.csl",
}
# Each is followed by a `main` that needs `x`.
AT_THE_TOP = {
    "const x = 1; const ¦x = 2;": "x is already declared on line 1",
    "¦x = 1;": "expected a declaration, a function, or a comptime or layout block",
    "fn ¦g() {}": "g has no result type",
    "layout {} ¦layout {}": "a file has only one layout block",
    "const x = y; const y = ¦x;": "the value of x depends on itself",
    "param ¦x: i16;": "the param x has no value",
    "task t() void {} const x = ¦t();": "t is a task, which cannot be called",
    "fn ¦g() i16 {} const x = g();": "g ends without returning a i16",
    "fn ¦g() i16; const x = g();": "g has no body",
    "const x = ¦return;": "no function encloses this return",
    "extern var ¦x: i16;": "no module of this PE exports x",
    'export var y: f32; extern var ¦x: i16 linkname("y");': "y is exported as f32, and this is i16",
}
FILES = {"pair.json": "[1, 2]", "label.json": '{"x:int": 1}'}


def check(line, rule, rest):
    message = refusal(f"{line.replace('¦', '')}\n{rest}", files=FILES)
    assert rule in message
    assert message.startswith(f"pe.csl:1:{line.index('¦') + 1}: error: ")


@pytest.mark.parametrize("body", IN_MAIN)
def test_in_a_function(body):
    check(f"fn main() void {{ {body} }}", IN_MAIN[body], AROUND)


@pytest.mark.parametrize("line", AT_THE_TOP)
def test_at_the_top(line):
    check(line, AT_THE_TOP[line], "fn main() void { _ = x; }")


def test_what_is_refused_may_stand_in_code_that_is_never_compiled():
    assembly = 'asm volatile (@strcat("mov16 %[r] = ", "r6") : [r] "=r" (n) : : "r6");'
    code = f"var n: i16; fn main() void {{ if (false) {{ {assembly} @fnorms(&n, 1.0); }} n = 3; }}"
    assert run_pe(code)["n"] == 3
    assert "expected ')', and found the end of the file" in refusal("fn main() void { asm((); }")


def test_a_message_leads_from_the_error_to_the_pe():
    layout = """\
layout {
  @set_rectangle(3, 1);
  for (@range(i16, 3)) |x| @set_tile_code(x, 0, "pe.csl", .{ .size = 2 - x });
}"""
    module = """\
param size: i16;
fn share(k: i16) i16 {
\treturn 12 / k;
}
const other = @import_module("<empty>", .{ .k = share(size) });"""
    files = {"layout.csl": layout, "m.csl": module}
    files["pe.csl"] = 'param size: i16;\nconst m = @import_module("m.csl", .{ .size = size });'
    with pytest.raises(CompileError) as caught:
        compile_files(files)
    assert caught.value.message.splitlines() == [
        "m.csl:3:12: error: this divides by zero",
        "    return 12 / k;",
        "              ^",
        '  called from m.csl:5: const other = @import_module("<empty>", .{ .k = share(size) });',
        '  imported at pe.csl:2: const m = @import_module("m.csl", .{ .size = size });',
        f"  in the code of PE (2, 0), from layout.csl:3: {layout.splitlines()[2].strip()}",
        "  fix: check the divisor",
    ]


def test_a_parameter_of_the_wrong_type_names_who_gives_it():
    code = 'const m = @import_module("m.csl", .{ .k = 1.5 }); fn main() void { _ = m.k; }'
    message = refusal(code, files={"m.csl": "param k: i16;"})
    assert message.startswith("m.csl:1:7: error: the param k: expected i16")
    assert "its value is given at pe.csl:1" in message


def test_a_message_is_short_and_plain_whatever_its_line():
    message = refusal(f"fn main() void {{ {'x' * 50_000} = 1; }} // \x1b[2J")
    assert len(message) < 2000 and "\x1b" not in refusal("fn main() void { x = 1; } // \x1b[2J")


def test_an_edited_file_is_quoted_as_it_stands(tmp_path):
    (tmp_path / "layout.csl").write_text(LAYOUT)
    for name in ("first", "the_second"):
        (tmp_path / "pe.csl").write_text(on_one_pe(f"fn main() void {{ {name} = 1; }}")["pe.csl"])
        with pytest.raises(CompileError, match=f"{name} = 1;"):
            compile_csl(tmp_path / "layout.csl")


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ({"machine": {"width": 4}}, "the second argument is the machine"),
        ({"params": [4]}, r"params cannot be \[4\]"),
        ({"params": {"width": 1.5}}, "the parameter width cannot be 1.5"),
        ({"fabric": "11,5"}, "fabric cannot be '11,5'"),
        ({"offsets": (4.5, 1)}, "offsets cannot be"),
        ({"buffers": (-1, 0)}, "buffers cannot be"),
        ({"fp16_format": None}, "the format None"),
    ],
)
def test_an_argument_of_the_wrong_kind(options, rule):
    with pytest.raises(CompileError, match=rule):
        compile_csl("layout.csl", **options)


def test_a_commands_numbers_become_values_of_their_parameters_types(tmp_path):
    (tmp_path / "seven.csl").write_text("const value = 7;")
    layout = """param flag: bool; param half: f16; param c: color;
    layout { @set_rectangle(1, 1); @set_tile_code(0, 0); }
    comptime {
      @comptime_assert(flag == true and half == 2048.0 and @get_int(c) == @import_module("<seven>").value);
    }"""
    params = {"flag": 2, "half": 2049, "c": 7}
    compile_files({"layout.csl": layout}, params=params, import_paths=tmp_path)
    with pytest.raises(CompileError, match="the param c: -1 does not fit in u16"):
        compile_files({"layout.csl": layout}, params=params | {"c": -1}, import_paths=tmp_path)
