"""Each operation on DSDs, against NumPy."""

import numpy as np
import pytest

from csl_row import eastwards, run_row

pytestmark = pytest.mark.usefixtures("scratch_folder")

DTYPES = {"f32": "f4", "f16": "f2", "i16": "i2", "u16": "u2", "u32": "u4"}
ON_FLOATS = {
    "mov": (1, lambda a: a),
    "neg": (1, np.negative),
    "abs": (1, np.abs),
    "add": (2, np.add),
    "sub": (2, np.subtract),
    "mul": (2, np.multiply),
    "max": (2, np.maximum),
}


def bits(values, count):
    return np.array([count(f"{value:016b}") for value in values.tolist()])


CASES = {
    **{
        f"f{name}{end}": ((type,) * (1 + sources), formula)
        for name, (sources, formula) in ON_FLOATS.items()
        for end, type in (("h", "f16"), ("s", "f32"))
    },
    "mov16": (("i16", "i16"), lambda a: a),
    "mov32": (("u32", "u32"), lambda a: a),
    "add16": (("i16",) * 3, np.add),
    "sub16": (("u16",) * 3, np.subtract),
    "and16": (("u16",) * 3, np.bitwise_and),
    "or16": (("u16",) * 3, np.bitwise_or),
    "xor16": (("u16",) * 3, np.bitwise_xor),
    "fh2s": (("f32", "f16"), lambda a: a),
    "fs2h": (("f16", "f32"), lambda a: a),
    "fh2xp16": (("i16", "f16"), np.trunc),
    "fs2xp16": (("i16", "f32"), np.trunc),
    "xp162fh": (("f16", "i16"), lambda a: a),
    "xp162fs": (("f32", "i16"), lambda a: a),
    "faddhs": (("f32", "f32", "f16"), np.add),
    "clz": (("u16", "u16"), lambda a: bits(a, lambda text: 16 - len(text.lstrip("0")))),
    "ctz": (("u16", "u16"), lambda a: bits(a, lambda text: 16 - len(text.rstrip("0")))),
    "popcnt": (("u16", "u16"), np.bitwise_count),
}


def samples(type, seed):
    rng, dtype = np.random.default_rng(seed), np.dtype(DTYPES[type])
    if dtype.kind == "f":
        return rng.uniform(-50, 50, 9).astype(dtype)
    return np.append(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, 8), 0).astype(dtype)


def declared(*types):
    return "".join(f"export var {name}: [9]{type};" for name, type in zip("dab", types, strict=False))


@pytest.mark.parametrize("name", CASES)
def test_on_memory(name):
    types, formula = CASES[name]
    inputs = {each: samples(type, ord(each)) for each, type in zip("ab", types[1:], strict=False)}
    operands = ", ".join(f"all(&{each})" for each in ("d", *inputs))
    result = run_row(f"{declared(*types)} fn main() void {{ @{name}({operands}); }}", **inputs)
    assert np.array_equal(result["d"][0], formula(*inputs.values()).astype(DTYPES[types[0]]))


@pytest.mark.parametrize(
    ("types", "call", "formula"),
    [
        (("f32",) * 3, "@fmacs(all(&d), all(&a), all(&b), 2.0)", lambda a, b: a + 2 * b),
        (
            ("f16",) * 3,
            "@fmach(all(&d), all(&a), all(&b), b[1])",
            lambda a, b: a + b.astype("f8") * float(b[1]),
        ),
        (
            ("f32", "f32", "f16"),
            "@fmachs(all(&d), all(&a), all(&b), 0.5)",
            lambda a, b: a + b.astype("f4") / 2,
        ),
        (("f32",) * 3, "@fsubs(all(&d), a[0], all(&b))", lambda a, b: a[0] - b),
        (("i16",) * 3, "@add16(all(&d), all(&a), -7)", lambda a, b: a - 7),
        (("i16",) * 3, "@sar16(all(&d), all(&a), 3)", lambda a, b: a >> 3),
        (("u16",) * 3, "@slr16(all(&d), all(&a), 3)", lambda a, b: a >> 3),
        (("u16",) * 3, "@sll16(all(&d), all(&a), 3)", lambda a, b: a << 3),
        (("f32",) * 3, "@fscales(&d[0], a[0], -3)", lambda a, b: np.pad([a[0] / 8], (0, 8))),
        (("f16",) * 3, "@fscaleh(&d[0], a[0], 2)", lambda a, b: np.pad([a[0] * 4], (0, 8))),
        (
            ("f32",) * 3,
            "@fadds(&d[0], b[0], all(&a))",
            lambda a, b: np.pad(np.cumsum([b[0], *a])[-1:], (0, 8)),
        ),
        (("f32",) * 3, "@fmaxs(&d[0], -99.0, all(&a))", lambda a, b: np.pad([a.max()], (0, 8))),
        (
            ("f32", "f32", "f16"),
            "@faddhs(&d[0], a[0], all(&b))",
            lambda a, b: np.pad(np.cumsum([a[0], *b])[-1:], (0, 8)),
        ),
        (("f32",) * 3, "@fmovs(&d[0], all(&a))", lambda a, b: np.pad(a[-1:], (0, 8))),
    ],
)
def test_with_scalars(types, call, formula):
    a, b = samples(types[1], 1), samples(types[2], 2)
    result = run_row(f"{declared(*types)} fn main() void {{ {call}; }}", a=a, b=b)
    assert np.array_equal(result["d"][0], formula(a, b).astype(DTYPES[types[0]]))


@pytest.mark.parametrize(
    ("dsd", "indices"),
    [
        ("@get_dsd(mem1d_dsd, .{ .tensor_access = |i|{4} -> a[1 + 2 * i] })", [1, 3, 5, 7]),
        ("@get_dsd(mem1d_dsd, .{ .tensor_access = |i|{3} -> m[i, 3 - i] })", [3, 6, 9]),
        (
            "@get_dsd(mem1d_dsd, .{ .base_address = &a, .offset = two * 4, .stride = -3, .extent = 3 })",
            [8, 5, 2],
        ),
        ("@get_dsd(mem4d_dsd, .{ .tensor_access = |i, j|{2, 3} -> m[j, i + 1] })", [1, 5, 9, 2, 6, 10]),
        (
            "@get_dsd(mem4d_dsd, .{ .base_address = &a, .extent = .{2, 3}, .stride = .{1, -1} })",
            [0, 1, 2, 1, 2, 3],
        ),
        (
            "@get_dsd(mem4d_dsd, .{ .tensor_access = |i, j, k|{2, 1, 2} -> a[7 - 4 * i + j + 2 * k] })",
            [7, 9, 3, 5],
        ),
        ("@set_dsd_length(@increment_dsd_offset(all(&a), two, f32), 2)", [2, 3]),
        ("@set_dsd_stride(@set_dsd_length(all(&a), 3), two)", [0, 2, 4]),
        ("@set_dsd_base_addr(@get_dsd(mem1d_dsd, .{ .tensor_access = |i|{2} -> d[i + 1] }), a)", [0, 1]),
    ],
)
@pytest.mark.parametrize("how", ["@fmovs(first, source)", "@map(same, source, first)"])
def test_a_descriptor_reaches_its_elements(dsd, indices, how):
    code = f"""
        export var a: [12]f32; export var m: [3, 4]f32; export var d: [{len(indices)}]f32; var two: i16 = 2;
        fn same(value: f32) f32 {{ return value; }}
        fn main() void {{ const source = {dsd}; const first = all(&d); {how}; }}"""
    assert run_row(code, a=np.arange(12), m=np.arange(12))["d"][0].tolist() == indices


def test_descriptors_pass_through_arrays_structs_and_calls():
    code = """
        export var a: [6]f32; export var d: [2, 3]f32;
        const Pair = struct { wide: mem4d_dsd, narrow: mem1d_dsd };
        var rows: [2]mem1d_dsd; var pair: Pair;
        fn doubled(row: mem1d_dsd) mem1d_dsd { @fadds(row, row, row); return row; }
        fn main() void {
          for (@range(i16, 2)) |i| rows[i] = @get_dsd(mem1d_dsd, .{ .base_address = &d[i, 0], .extent = 3 });
          const wide = &pair.wide;
          wide.* = @get_dsd(mem4d_dsd, .{ .tensor_access = |i, j|{3, 2} -> d[j, i] });
          @fmovs(pair.wide, all(&a));
          pair.narrow = doubled(rows[1]);
          @fnegs(pair.narrow, pair.narrow);
        }"""
    assert run_row(code, a=np.arange(6))["d"][0].tolist() == [0, 2, 4, -2, -6, -10]


def test_an_index_moves_a_descriptor_by_words():
    code = """
        export var d: [6]u32;
        const two = @get_dsd(mem1d_dsd, .{ .tensor_access = |i|{2} -> d[i], .wavelet_index_offset = true });
        fn main() void { @mov32(two, 7, .{ .index = 6 }); }"""
    assert run_row(code)["d"][0].tolist() == [0, 0, 0, 7, 7, 0]


@pytest.mark.parametrize("saves", [False, True])
@pytest.mark.parametrize("copy", ["@mov16(part, ring)", "@map(same, ring, part)"])
def test_a_circular_buffer_wraps_and_can_go_on_where_it_stopped(saves, copy):
    code = f"""
        export var a: [6]i16; export var d: [21]i16; const ring = @get_dsr(dsr_src1, 1);
        fn same(n: i16) i16 {{ return n; }}
        fn main() void {{
          const five = @get_dsd(circbuf_dsd, .{{ .base_address = &a, .extent = 7, .wraparound = 5 }});
          @load_to_dsr_xdsr(ring, @get_xdsr(1), five, .{{ .save_address = {str(saves).lower()} }});
          for (@range(i16, 3)) |i| {{
            const part = @get_dsd(mem1d_dsd, .{{ .base_address = &d, .offset = 7 * i, .extent = 7 }});
            {copy};
          }}
        }}"""
    steps = np.arange(21) if saves else np.arange(21) % 7
    assert run_row(code, a=np.arange(6) + 10)["d"][0].tolist() == (steps % 5 + 10).tolist()


def test_a_circular_buffer_is_as_long_as_its_array():
    code = """
        export var a: [12]f32; export var d: [4]f32; const ring = @get_dsr(dsr_src0, 1);
        const folded = @get_dsd(circbuf_dsd, .{ .base_address = &d, .extent = 12 });
        comptime { @load_to_dsr_xdsr(ring, @get_xdsr(1), folded); }
        fn main() void { @fadds(ring, ring, all(&a)); }"""
    a = np.arange(12)
    assert run_row(code, a=a)["d"][0].tolist() == a.reshape(3, 4).sum(axis=0).tolist()


def test_several_dimensions_load_with_stride_registers():
    code = """
        export var a: [6]i16; export var d: [6]i16; const source = @get_dsr(dsr_src1, 1);
        const columns = @get_dsd(mem4d_dsd, .{ .tensor_access = |i, j|{3, 2} -> a[3 * j + i] });
        fn main() void {
          @load_to_dsr_xdsr_sr(source, @get_xdsr(1), .{ @get_sr(0), @get_sr(1) }, columns);
          @mov16(all(&d), source);
        }"""
    a = np.arange(6)
    assert run_row(code, a=a)["d"][0].tolist() == a.reshape(2, 3).T.ravel().tolist()


def test_registers_keep_their_loads_and_can_save_their_address():
    code = """
        export var a: [6]i16; export var d: [6]i16; export var e: [2]i16;
        const to_d = @get_dsr(dsr_dest, 1); const from_a = @get_dsr(dsr_src1, 1);
        comptime {
          @load_to_dsr(to_d, @set_dsd_length(all(&d), 2), .{ .save_address = true });
          @load_to_dsr(from_a, @set_dsd_length(all(&a), 2));
        }
        fn main() void {
          for (@range(i16, 3)) |i| @add16(to_d, from_a, i);
          @set_dsr_base_addr(to_d, e);
          @mov16(to_d, from_a);
        }"""
    result = run_row(code, a=np.arange(6) * 10)
    assert (result["d"][0].tolist(), result["e"][0].tolist()) == ([0, 10, 1, 11, 2, 12], [0, 10])


def test_map_takes_scalars_wavelets_and_a_pointer():
    code = """
        export var a: [4]f32; export var total: f32;
        fn scaled(value: f32, factor: f32) f32 { return value * factor; }
        fn sum(value: f32, so_far: *f32) f32 { return so_far.* + value; }
        fn main() void {
          if (x == 0) @map(scaled, all(&a), 3.0, to(4, .{})) else @map(sum, from(4, .{}), &total, &total);
        }"""
    assert run_row(code, 2, eastwards(0), a=[1, 2, 3, 4])["total"].tolist() == [[0], [30]]


@pytest.mark.parametrize("machine", ["wse2", "wse3"])
@pytest.mark.parametrize("mode", ["simd_off", "simd_32"])
def test_operations_that_mix_types_run_async(machine, mode):
    """Each round waits for the last, and gives the receiver another row and another factor."""
    code = f"""
        export var a: [40]f32; export var sums: [3, 40]f32; export var rounds: i16; export var early: f32;
        const MODE = .{{ .simd_mode = .{{ .{mode} = true }} }};
        const THEN = .{{ .async = true, .activate = next }};
        task next() void {{
          if (rounds == 3) return;
          const row = @get_dsd(mem1d_dsd, .{{ .base_address = &sums[rounds, 0], .extent = 40 }});
          rounds += 1;
          if (x == 0) return @fs2h(to(40, MODE), all(&a), THEN);
          @fmachs(row, row, from(40, MODE), @as(f16, rounds), THEN);
          early += sums[rounds - 1, 39] - 0.5;
        }}
        comptime {{ @bind_local_task(next, @get_local_task_id(9)); }}
        fn main() void {{ @activate(next); }}"""
    a = np.linspace(-3, 7, 40, dtype="f4")
    result = run_row(code, 2, eastwards(0), machine, a=a, sums=0.5)
    wanted = 0.5 + np.outer([1, 2, 3], a.astype("f2").astype("f4"))
    assert np.array_equal(result["sums"][1], wanted.astype("f4").ravel())
    assert (
        result["rounds"].ravel().tolist() == [3, 3] and not result["early"].any() and not result["warnings"]
    )


def test_an_async_sum_of_wavelets_unblocks_a_task_that_the_run_chooses():
    code = """
        export var h: [5]f16; export var total: f32; export var seen: f32; var id: u16 = 9;
        task look() void { seen = total; }
        comptime { @bind_local_task(look, @get_local_task_id(9)); @block(look); @activate(look); }
        fn main() void {
          const then = .{ .async = true, .unblock = @get_local_task_id(id) };
          if (x == 0) @fmovh(to(5, .{}), all(&h)) else @faddhs(&total, 100.0, from(5, .{}), then);
        }"""
    assert run_row(code, 2, eastwards(0), h=[1, 2, 3, 4, 5])["seen"].ravel().tolist() == [0, 115]


def test_a_conversion_in_memory_activates_its_task():
    code = """
        export var h: [2]f16; export var d: [2]f32; export var seen: f32;
        task look() void { seen = d[1]; }
        comptime { @bind_local_task(look, @get_local_task_id(9)); }
        fn main() void { @fh2s(all(&d), all(&h), .{ .async = true, .activate = look }); }"""
    assert run_row(code, h=[1, 2])["seen"].ravel().tolist() == [2]


def test_a_fifo_stops_an_operation_short_and_wakes_its_task():
    code = """
        var ring: [4]u32; const fifo = @allocate_fifo(ring, .{ .activate_push = pushed });
        export var d: [3]u32; export var outcomes: [3]u16; export var wakes: u16;
        task pushed() void { wakes += 1; }
        comptime { @bind_local_task(pushed, @get_local_task_id(9)); }
        fn main() void {
          outcomes[0] = @as(u16, @mov32(all(&d), fifo));
          @set_fifo_write_length(fifo, 3);
          outcomes[1] = @as(u16, @mov32(fifo, 5));
          outcomes[2] = @as(u16, @mov32(fifo, 6));
          @set_fifo_read_length(fifo, 2);
          @mov32(&d[2], fifo);
          @mov32(@set_dsd_length(all(&d), 2), fifo);
        }"""
    result = run_row(code)
    assert [result[name][0].tolist() for name in ("outcomes", "d", "wakes")] == [[0, 1, 0], [5, 6, 5], [1]]


@pytest.mark.parametrize(
    ("statement", "warning"),
    [
        ("a[n] = 1;", "index 4 is outside the array"),
        ("@mov16(all(&b), @set_dsd_length(all(&a), 3));", "the operands differ in length"),
    ],
)
def test_what_the_chip_lets_pass_draws_a_warning(statement, warning):
    result = run_row(
        f"export var a: [4]i16; export var b: [8]i16; var n: i16 = 4; fn main() void {{ {statement} }}"
    )
    assert [rule[: len(warning)] for rule in result["warnings"]] == [warning]


def test_bf16_rounds_to_the_nearest_even():
    def rounded(values):
        mantissas, exponents = np.frexp(np.asarray(values, "f8"))
        return np.ldexp(np.rint(mantissas * 256) / 256, exponents)

    code = """
        export var a: [9]f32; export var d: [9]f32; export var e: [9]f32; var h: [9]@fp16();
        fn main() void {
          @fs2h(all(&h), all(&a));
          for (h) |each, i| e[i] = @as(f32, each * each - 0.1);
          @fmach(all(&h), all(&h), all(&h), 1.0e20);
          @fh2s(all(&d), all(&h));
        }"""
    a = np.append(samples("f32", 3)[2:], [257, 259]).astype("f4")
    result, h = run_row(code, fp16_format="bf16", a=a), rounded(a)
    assert np.array_equal(result["e"][0], rounded(rounded(h * h) - rounded(0.1)))
    assert np.array_equal(result["d"][0], rounded(h + h * rounded(1e20)))
