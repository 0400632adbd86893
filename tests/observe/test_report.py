import base64

import numpy as np
import pytest

from profiled_programs import COLOR, WORDS, enlarged, page_data
from wsesim import EAST, RAMP, WEST
from wsesim.observe.plots.levels import u_shape
from wsesim.observe.plots.roofline import roofline
from wsesim.observe.report.maps import MAX_CELLS, Bins


def unpacked(text, dtype="<f4"):
    return np.frombuffer(base64.b64decode(text), dtype).tolist()


def test_the_page_holds_the_run(talk, tmp_path):
    talk.write_report(tmp_path / "page.html")
    data = page_data(tmp_path / "page.html")
    maps = {activity["key"]: unpacked(activity["map"]) for activity in data["activities"]}
    assert maps["declared"] == [5000, 0, 0]
    assert np.sum(list(maps.values()), axis=0).tolist() == [talk.cycles] * 3
    (link,), (routes,), (kernel,) = data["links"], data["routes"]["colors"], data["kernels"]
    assert (link["color"], link["hops"], unpacked(link["maps"][1])) == (COLOR, 2 * WORDS, [WORDS, WORDS, 0])
    assert unpacked(routes["ports"], "u1") == [RAMP, EAST, WEST, EAST, WEST, RAMP]
    assert (kernel["pes"], kernel["symbols"][0]["name"], kernel["symbols"][0]["bytes"]) == (2, "x", 4 * WORDS)
    assert kernel["state_machines"][0]["states"] == ["THINK", "TALK", "DONE"]
    middle = 3 * (2500 // data["playback"]["frame_cycles"])
    busy, waiting = (
        unpacked(data["playback"][name], "u1")[middle : middle + 3] for name in ("busy", "waiting")
    )
    assert (busy, waiting) == ([255, 0, 0], [0, 0, 255])


@pytest.mark.parametrize(("size", "side"), [(96, 1), (512, 8)], ids=["most cells", "wafer"])
def test_a_large_page_stays_under_20_mb(talk, tmp_path, size, side):
    enlarged(talk, size, states=70, lines=50, colors=24).write_report(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 20e6
    data = page_data(tmp_path / "page.html")
    assert data["bin"] == side
    assert unpacked(data["lines"][0]["map"])[:2] == [(side - 1) / 2, side + (side - 1) / 2]
    assert data["links"][0]["busiest"] == {
        "x": size - 1,
        "y": 0,
        "side": 0,
        "hops": size - 1,
        "cycles": size - 1,
    }


@pytest.mark.parametrize("shape", [(97, 99), (1, 1025), (1172, 762)])
def test_bins_at_the_edges_are_means_of_the_pes_that_they_hold(shape):
    values, bins = np.random.default_rng(0).integers(100, size=shape), Bins(*shape)
    means, side = bins.mean(values), bins.side
    assert side > 1 and means.size <= MAX_CELLS
    assert means[0, 1] == values[:side, side : 2 * side].mean()
    assert means[-1, -1] == values[(shape[0] - 1) // side * side :, (shape[1] - 1) // side * side :].mean()


def test_the_roofline_counts_as_the_glow_paper_does(talk):
    counts = {"fmac": 10, "fadd": 3, "fneg": 2, "fmov_mem": 1, "fmov_zero": 5, "fmov32": 7}
    timers = {
        "setup": 1,
        "smooth": 2,
        "residual": 4,
        "restriction": 8,
        "interpolation": 16,
        "convergence": 32,
    }
    figure = roofline({"levels": [counts | timers, {"fmul": 4, "cycles": 9}]}, talk.constants)
    assert (figure["peak"], figure["memory"]) == (2, 32)  # the paper's 28 GB/s at 875 MHz
    assert roofline({"levels": [counts | timers]}, talk.constants | {"sram.banks": 2})["memory"] == 8
    assert figure["points"] == [
        {"level": 0, "flops": 25, "memory": 160 + 36 + 16 + 8 + 20 + 28, "fabric": 28, "cycles": 31},
        {"level": 1, "flops": 4, "memory": 48, "fabric": 0, "cycles": 9},
    ]


@pytest.mark.parametrize(
    "levels",
    [3, [1], [{"fmac": 1}], [{"cycles": 5}], [{"fmac": "1", "cycles": 5}], [{"fmac": 1, "cycles": np.nan}]],
)
def test_levels_of_another_kind_make_no_roofline(talk, levels):
    assert roofline({"levels": levels}, talk.constants) is None


def test_levels_past_the_limit_are_left_out(talk):
    report = {"levels": [{"fmac": 1, "cycles": 5}] * 65}
    assert len(u_shape(report).total) == len(roofline(report, talk.constants)["points"]) == 64
