import importlib.util
import json
import shutil
from pathlib import Path

import pytest

from wsesim import load_program, run
from wsesim.observe.plots import figures as plots
from wsesim.observe.plots.levels import u_shape

STORED = Path(__file__).parents[1] / "stored"
GLOW = json.loads((STORED / "paper-result-1.json").read_text())  # as release efba341 wrote it
TIMERS = ("setup", "smooth", "residual", "restriction", "interpolation")


def write(name, document=GLOW, **changes):
    Path(name).write_text(json.dumps(document | changes))


@pytest.fixture
def figures(monkeypatch):
    """The U-shape and then the roofline, as the command draws them."""
    made, new_figure = [], plots.new_figure

    def noted(*arguments, **options):
        figure, panels = new_figure(*arguments, **options)
        made.append(figure)
        return figure, panels

    monkeypatch.setattr(plots, "new_figure", noted)
    return made


def curves(figure):
    return {line.get_label(): line.get_ydata().tolist() for line in figure.axes[0].lines}


def test_one_result_is_drawn_by_operation(cli, figures):
    write("glow.json", program=GLOW["program"] | {"iterations": 2})
    assert cli("plot glow.json --out new/folder")[::2] == (0, "")
    assert all(
        Path("new/folder", name).read_bytes()[1:4] == b"PNG" for name in ("u_shape.png", "roofline.png")
    )
    levels, drawn = GLOW["program"]["levels"], curves(figures[0])
    assert drawn["total"] == [sum(row[name] for name in TIMERS) / 2 for row in levels]
    assert drawn["residual"] == [levels[0]["residual"] / 2, None]
    flops = 2 * 412 + 52 + 2 + 14 + 104
    rate = flops / sum(levels[0][name] for name in TIMERS) * 0.875
    assert curves(figures[1])["by memory bytes"][0] == pytest.approx(rate)


def test_results_of_two_machines_are_compared_in_microseconds(cli, figures):
    write("_$glow^$.json")
    ipu = run(load_program("ipu_gmg")(size=4), threads=1)
    ipu.write_json("ipu.json")
    status, out, _ = cli("plot '_$glow^$.json' ipu.json")
    assert status == 0 and "ipu.json (IpuGmg on bow) reports no operation counts" in out
    assert "microseconds" in figures[0].axes[0].get_ylabel() and len(figures[0].legends[0].texts) == 2
    cycles = [row["compute"] + row["sync"] + row["exchange"] for row in ipu.program["levels"]]
    expected = [each / ipu.program["iterations"] / 1850 for each in cycles]
    assert curves(figures[0])["ipu.json (IpuGmg on bow)"] == pytest.approx(expected)
    ipu.write_report("ipu.html")
    assert "<title>stencil, level 0" in Path("ipu.html").read_text("utf-8")
    assert "<title>total, level 1" in ipu._repr_html_()


def test_the_points_of_a_sweep_are_named_by_what_differs(cli, figures):
    points = [{"settings": {"size": 4, "pre": pre}, "result": GLOW} for pre in (1, 2)]
    write("s.json", {"schema": 1, "points": points})
    assert cli("plot s.json").status == 0
    assert list(curves(figures[0])) == [f"s.json, pre={pre} (GmgVcycle on wse3)" for pre in (1, 2)]


def test_a_program_needs_only_cycles_for_a_u_shape():
    shape = u_shape({"levels": [{"cycles": 5}, {"cycles": 7.5}]})
    assert (shape.curves, shape.span) == ({"total": [5, 7.5]}, "in all")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"program": {}}, "a.json has no levels"),
        ({"program": {"levels": []}, "options": {"timers": False}}, "again with --timers"),
        ({"program": {"levels": [{"smooth": 1}, {"smooth": "1"}]}}, "no time for each"),
        ({"constants": {}}, "not a result of wsesim"),
        ({"points": [{"settings": {"n": 1}, "result": {}}]}, "has no result"),
        ({"points": [{"settings": {}, "result": GLOW}] * 22}, "at most 21 results"),
    ],
)
def test_what_cannot_be_drawn_is_refused(refused, changes, words):
    write("a.json", **changes)
    assert words in refused("plot a.json --out plots") and not Path("plots").exists()


def test_a_picture_of_the_users_is_kept(refused):
    shutil.copy(STORED / "paper-result-1.json", "a.json")
    Path("roofline.png").write_bytes(b"\x89PNG mine")
    assert "would be overwritten" in refused("plot a.json") and not Path("u_shape.png").exists()


def test_without_matplotlib_the_message_says_how_to_get_it(refused, monkeypatch):
    write("a.json")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install matplotlib" in refused("plot a.json")
