"""The IPU's programs for multigrid and streaming."""

import numpy as np
import pytest

from ipu_gmg import IpuGmg
from ipu_stream import IpuStream
from wsesim import CompileError, run


@pytest.mark.parametrize(
    "options, machine, overrides",
    [
        ({"size": 4}, "bow", {}),
        ({"size": 16, "cycle": "w", "pre": 2, "post": 3, "bottom": 1}, "bow", {"chip.tiles": 7}),
        ({"size": 32, "levels": 3, "max_iterations": 2, "assembly": True}, "bow", {}),
        ({"size": 16}, "bow-pod16", {}),
        ({"size": 8}, "bow", {"system.ipus": 3}),
    ],
)
def test_multigrid_equals_the_reference_in_every_element(options, machine, overrides):
    report = run(IpuGmg(**options), machine, overrides=overrides).program
    assert report["reference"]["max_difference"] == 0 < report["reference"]["max_u"]
    assert report["residuals"] == report["reference"]["residuals"]
    assert report["converged"] == ("levels" not in options)
    in_levels = sum(row["compute"] + row["sync"] + row["exchange"] for row in report["levels"])
    assert 0.5 < in_levels / report["total_cycles"] < 1


def test_multigrid_takes_a_right_hand_side_and_any_number_of_threads(tmp_path):
    np.save(tmp_path / "f.npy", np.random.default_rng(0).standard_normal((16, 16, 16)))
    one, three = (run(IpuGmg(size=16, rhs=tmp_path / "f.npy"), threads=threads) for threads in (1, 3))
    assert one.program["reference"]["max_difference"] == 0
    assert one.digest == three.digest


def test_a_grid_that_is_too_large_for_one_ipu_is_refused():
    with pytest.raises(CompileError, match=r"tile \d+ needs(.|\n)*u0 \("):
        run(IpuGmg(size=512))


def test_an_array_larger_than_the_sram_streams_through_and_io_tiles_hide_the_copies():
    small = {"chip.tiles": 8, "sram.bytes": 40_000}
    options = {"rows": 30, "tiles": 4, "elements": 1000, "passes": 15}
    waiting, overlapped = (run(IpuStream(**options, io_tiles=count), overrides=small) for count in (0, 4))
    assert overlapped.program["array_bytes"] > overlapped.program["sram_bytes"]
    assert waiting.program["error"] == overlapped.program["error"] == 0
    assert 0.5 < overlapped.cycles / waiting.cycles < 0.6
