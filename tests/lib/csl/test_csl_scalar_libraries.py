"""The CSL libraries that work within one PE."""

import numpy as np
import pytest

from csl_code import compile_files, on_one_pe, refusal, run_pe
from wsesim import Fault

MATH = 'const math = @import_module("<math>");'


@pytest.mark.parametrize(("T", "dtype"), [("f16", np.float16), ("f32", np.float32)])
@pytest.mark.filterwarnings("ignore::wsesim.errors.ProgramWarning")  # of the NaNs and infinities
def test_math_on_floats_agrees_with_numpy(T, dtype):
    x = np.array([0.3, 2.5, -1.75, 9.0, 0.0, -0.0, np.inf, -np.inf, np.nan], dtype)
    wide = x.astype(float)
    with np.errstate(all="ignore"):
        wanted = {
            f"{name}_{T}(x)": getattr(np, name)(wide) for name in ("abs", "sign", "ceil", "floor", "tanh")
        }
        wanted |= {f"{name}_{T}(x)": getattr(np, name)(wide) for name in ("cos", "sin", "exp", "log", "sqrt")}
        wanted |= {"inv(x)": 1 / wide, "invsqrt(x)": 1 / np.sqrt(wide), "pow(x, 3.0)": wide**3}
    wanted |= {"max(x, 1.0)": np.maximum(wide, 1), "min(x, 1.0)": np.minimum(wide, 1)}
    wanted |= {"fscale(x, -5)": wide / 32, "isNaN(x)": np.isnan(x), "isInf(x)": np.isinf(x)}
    wanted |= {"isFinite(x)": np.isfinite(x), "signbit(x)": np.signbit(x)}
    lines = [f"y[{row}, i] = @as({T}, math.{call});" for row, call in enumerate(wanted)]
    code = f"""{MATH} var xs: [{len(x)}]{T}; var y: [{len(wanted)}, {len(x)}]{T};
    fn main() void {{ for (xs) |x, i| {{ {"".join(lines)} }} }}"""
    rows = run_pe(code, xs=x)["y"].reshape(-1, len(x))
    for got, (call, values) in zip(rows, wanted.items(), strict=True):
        np.testing.assert_allclose(got, values, rtol=2 * np.finfo(dtype).eps, err_msg=call)


def test_math_on_integers_at_compile_time_and_under_map():
    code = f"""{MATH} var x: i32; var u: u16; var y: [6]i32; var z: [3]f32; var far: f32;
    fn main() void {{
      y = [6]i32{{ math.abs(x), math.sign(x), math.max(x, 2), math.min(x, 2), @as(i32, math.abs(u)),
        @as(i32, math.sign(u)) }};
      const each = @get_dsd(mem1d_dsd, .{{ .base_address = &z, .extent = 3 }});
      @map(math.sqrt_f32, each, each);
      far = math.fscale(far, 200);
    }}
    comptime {{
      @comptime_assert(math.floor(math.PI) == 3.0 and math.abs(-4) == 4 and math.max(math.E, 1.0) > 2.718);
      @comptime_assert(math.NEGATIVE_INF(f16) < -65000.0 and math.isNaN(math.NaN_f32)
        and !math.isSignaling(math.NaN(f16)));
    }}"""
    got = run_pe(code, x=-70_000, u=40_000, z=[4, 9, 25], far=2.0**-100)
    assert got["y"].tolist() == [70_000, -1, 2, -70_000, 40_000, 1]
    assert got["z"].tolist() == [2, 3, 5]
    assert got["far"] == 2.0**100


def test_random_numbers_have_their_distributions_and_follow_the_seed():
    code = """const random = @import_module("<random>"); const N = 2000;
    var seed: u32; var uniform: [N]f32; var half: [N]f16; var normal: [N]f32; var whole: [N]u32;
    fn main() void {
      random.set_global_prng_seed(seed);
      for (@range(u16, N)) |i| {
        uniform[i] = random.random_f32(-1.0, 3.0);
        half[i] = random.random_f16(1024.0, 1028.0);
        normal[i] = random.random_normal_f32();
        whole[i] = random.random_pow_u32(3);
      }
    }"""
    got, other = run_pe(code, seed=5), run_pe(code, seed=6)
    np.testing.assert_allclose(np.sort(got["uniform"]), np.linspace(-1, 3, 2000), atol=0.15)
    assert set(got["half"].tolist()) == {1024, 1025, 1026, 1027}
    np.testing.assert_allclose(
        np.quantile(got["normal"], [0.023, 0.159, 0.5, 0.841]), [-2, -1, 0, 1], atol=0.15
    )
    assert set(got["whole"].tolist()) == set(range(8))
    assert not np.array_equal(got["uniform"], other["uniform"])


def test_debug_writes_tagged_records_and_drops_one_that_does_not_fit():
    code = """const log = @import_module("<debug>", .{ .key = "log", .buffer_size = 22 });
    const unused = @import_module("<debug>", .{ .key = "unused", .buffer_size = 2 });
    fn main() void {
      log.trace(true); log.trace_i8(-2); log.trace(@as(f16, 1.0)); log.trace_u32(0x12345678);
      log.trace_f32(-2.0);
      log.trace("abc"); log.trace_timestamp(); log.trace_i32(1); log.trace_u16(1);
    }"""
    got = run_pe(code)
    used, *words = got["debug.log"].tolist()
    assert words[:12] == [1, 1, 3, 0xFFFE, 6, 0x3C00, 7, 0x5678, 0x1234, 9, 0, 0xC000]
    assert words[12:17] == [10, 3, 0x6261, 0x63, 11]
    assert words[17] > 0
    assert (used, words[18:]) == (22, [0, 0, 4, 1])
    assert got["debug.unused"].tolist() == [0, 0, 0]


def test_timers_and_a_reset_count_past_16_bits():
    code = """const time = @import_module("<time>"); const inner = @import_module("<time/internal>");
    const timer = @import_module("<timer>", .{ .timerCount = 2 });
    export var rounds: u16; export var sink: u16; var before: [3]u16; var after: [3]u16;
    var elapsed: timer.timerType; var fresh: [3]u16;
    fn spin() void { for (@range(u16, rounds)) |_| sink += 1; }
    fn main() void {
      spin(); time.get_timestamp(&before); timer.start(1); spin(); timer.stop(1); time.get_timestamp(&after);
      timer.elapsed(1, &elapsed);
      time.reset_tsc_counter(); inner.get_timestamp(&fresh);
    }"""
    got = {
        name: words @ [1, 1 << 16, 1 << 32]
        for name, words in run_pe(code, rounds=12_000).items()
        if len(words) == 3
    }
    assert 1 << 16 < got["elapsed"] < got["after"] - got["before"] < got["elapsed"] + 50
    assert 0 < got["fresh"] < 50


def test_complex_numbers():
    code = """const c = @import_module("<complex>"); var x: [4]f32; var y: [4]f32;
    fn main() void {
      const a = c.get_complex(x[0], x[1]);
      const b: c.complex(f32) = c.get_complex_64(x[2], x[3]);
      const z = c.multiply_complex(c.add_complex(a, b), c.subtract_complex_64(a, b));
      const w = c.multiply_complex_32(c.get_complex_32(0.0, 2.0), c.get_complex_32(1.0, 1.0));
      y = [4]f32{ z.real, z.imag, @as(f32, w.real), @as(f32, w.imag) };
    }"""
    assert run_pe(code, x=[1, 2, 3, -5])["y"].view(np.complex64).tolist() == [
        (1 + 2j) ** 2 - (3 - 5j) ** 2,
        -2 + 2j,
    ]


def test_malloc_aligns_fills_and_frees():
    code = """const heap = @import_module("<malloc>", .{ .buffer_num_words = 8 }); var y: [4]i16;
    fn main() void {
      const a = heap.malloc_i16(3);
      @assert(heap.has_enough_words(5) and !heap.has_enough_words(6) and !heap.has_enough_double_words(3));
      const b = heap.malloc(f32, 2);
      a[2] = 7; b[0] = 1.0; b[1] = -3.0;
      @assert(!heap.has_enough_words(1));
      heap.free();
      y = [4]i16{ a[2], @as(i16, b[1]), heap.malloc_i16(8)[2], a[5] };
    }"""
    assert run_pe(code)["y"].tolist() == [7, -3, 7, 0x3F80]
    with pytest.raises(Fault, match="malloc runs out of room"):
        run_pe(code.replace("heap.free();", ""))


def test_libraries_follow_the_format_of_16_bits():
    code = """const heap = @import_module("<malloc>", .{ .buffer_num_words = 8 });
    const types = @import_module("<types>");
    fn main() void {
      const halves: [*]bf16 = heap.malloc_f16(3);
      @comptime_assert(types.is_float(bf16) and !types.is_enabled_float(f16));
    }"""
    compile_files(on_one_pe(code), fp16_format="bf16")
    assert "expected [*]bf16, and this is [*]f16" in refusal(code)


def test_dsd_ops_choose_by_type():
    code = """const ops = @import_module("<dsd_ops>"); var a: [2]f32; var b: [2]f32; var n: [2]i16;
    fn main() void {
      const x = @get_dsd(mem1d_dsd, .{ .base_address = &a, .extent = 2 });
      const y = @get_dsd(mem1d_dsd, .{ .base_address = &b, .extent = 2 });
      const m = @get_dsd(mem1d_dsd, .{ .base_address = &n, .extent = 2 });
      ops.neg(f32, y, x, .{}); ops.mul(f32, y, y, x, .{}); ops.fmac(f32, f32, y, y, x, 10.0, .{});
      ops.convert(i16, f32, m, y, .{}); ops.add(i16, i16, m, m, m, .{});
    }"""
    assert run_pe(code, a=[2, -3])["n"].tolist() == [2 * (20 - 4), 2 * (-30 - 9)]
    assert "dsd_ops.mul does not take this type" in refusal(code.replace("mul(f32", "mul(i32"))


def test_directions_types_strings_and_halves():
    code = """const d = @import_module("<directions>"); const types = @import_module("<types>");
    const string = @import_module("<string>"); const halves = @import_module("<data_utils>");
    var x: u32; var y: [3]u32;
    fn main() void {
      y = [3]u32{ @as(u32, halves.lo16(x)), @as(u32, halves.hi16(x)), halves.hi32(@as(u64, x) << 8) };
    }
    comptime {
      @comptime_assert(d.rotate_clockwise(NORTH) == EAST and d.rotate_counterclockwise(NORTH) == WEST);
      @comptime_assert(d.flip(SOUTH) == NORTH and d.flip_vertical(EAST) == EAST and d.flip(RAMP) == RAMP);
      @comptime_assert(types.word_size_of([3]f32) == 6 and types.bit_size_of(i8) == 8
        and types.bits_type_of(f16) == u16);
      @comptime_assert(types.is_signed(f16) and !types.is_numeric(bool) and types.is_dsr(dsr_src0)
        and !types.has_dsd_type(1));
      @comptime_assert(@import_module("<math/type_helpers>").word_size_of(f16) == 1);
      @comptime_assert(string.fmt("{s}_{d} {{{d}}", .{ "pe", -120, @as(u16, 0) }) == "pe_-120 {0}");
    }"""
    assert run_pe(code, x=0xDEADBEEF)["y"].tolist() == [0xBEEF, 0xDEAD, 0xDE]
