"""The FFT against NumPy's, and messages between any two PEs."""

import numpy as np
import pytest

from csl_code import compile_files
from wsesim import Runtime

FFT = """
const memcpy = @import_module("<memcpy/get_params>", .{{ .width = {pes}, .height = {pes} }});
const fft = @import_module("<kernels/fft/fft3d_layout>", .{{ .width = {pes}, .memcpy = memcpy }});
layout {{ @set_rectangle({pes}, {pes}); fft.FFT_kernel({pes}, 8, {type}); }}
"""


@pytest.mark.parametrize(("pes", "type", "error"), [(1, "f32", 1e-6), (4, "f32", 1e-6), (2, "f16", 4e-3)])
def test_the_fft_agrees_with_numpy(pes, type, error):
    side, dtype, rng = 8 // pes, {"f32": np.float32, "f16": np.float16}[type], np.random.default_rng(1)
    given = rng.uniform(-1, 1, (8, 8, 8, 2)).astype(dtype)  # [y, x, z, part]
    angles = np.pi * np.arange(4) / 4
    with Runtime(compile_files({"layout.csl": FFT.format(pes=pes, type=type)}), engine="tick") as runtime:
        runtime.write("twiddles", np.stack([np.cos(angles), np.sin(angles)], -1).ravel())
        for norm, name, is_inverse in (
            (0, "backward", 0),
            (0, "backward", 1),
            (1, "ortho", 1),
            (2, "forward", 0),
        ):
            on_pes = given.reshape(pes, side, pes, side, 8, 2).transpose(0, 2, 4, 1, 3, 5)
            runtime.write("data", on_pes.reshape(pes, pes, -1))
            runtime.launch("csfftExecC2C", norm, is_inverse)
            parts = (
                runtime.read("data").reshape(on_pes.shape).transpose(0, 3, 1, 4, 2, 5).reshape(given.shape)
            )
            wanted = (np.fft.ifftn if is_inverse else np.fft.fftn)(given @ [1, 1j], norm=name)
            assert np.abs(parts @ [1, 1j] - wanted).max() < error * np.abs(wanted).max()


MESH = """layout {
  @set_rectangle(4, 3);
  for (@range(u16, 4)) |x| for (@range(u16, 3)) |y| @set_tile_code(x, y, "pe.csl");
  @export_name("go", fn() void);
}"""
SENDER = """
const sys = @import_module("<memcpy/memcpy>");
const mp = @import_module("<message_passing>", .{ .input_queue_id = 2, .output_queue_id = 3 });
const done_id = @get_local_task_id(8);
export var to: [3]u16;
export var sent: [30]T;
export var received: [30]T;
fn go() void {
  mp.init();
  @block(done_id);
  mp.send_message(to[0], to[1], &sent, to[2], .{ .unblock = done_id });
  mp.recv_message(&received, .{ .activate = done_id });
}
task done() void { sys.unblock_cmd_stream(); }
comptime { @bind_local_task(done, done_id); @export_symbol(go); }
"""


@pytest.mark.parametrize("type", ["i16", "u32"])
def test_messages_cross_in_all_directions(type):
    image = compile_files({"layout.csl": MESH, "pe.csl": f"const T = {type};{SENDER}"})
    rng = np.random.default_rng(2)
    with Runtime(image, engine="tick") as runtime:
        for targets in (np.arange(12)[::-1], np.arange(12), *(rng.permutation(12) for _ in range(3))):
            lengths = rng.integers(0, 31, 12)
            sent = rng.integers(1, 1 << 15 if type == "i16" else 1 << 32, (12, 30))
            runtime.write("to", np.stack([targets % 4, targets // 4, lengths], -1).reshape(3, 4, 3))
            runtime.write("sent", sent.reshape(3, 4, 30))
            runtime.write("received", 0)
            runtime.launch("go")
            received = runtime.read("received").reshape(12, 30)
            assert np.array_equal(received[targets], sent * (np.arange(30) < lengths[:, None]))
