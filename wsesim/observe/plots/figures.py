"""The U-shape and the roofline, drawn with matplotlib: the panels, and the figures of `wsesim plot`."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wsesim.observe.plots.levels import UShape
from wsesim.observe.plots.palette import COLORS, GREY
from wsesim.observe.plots.style import SIMULATED, footnote, log_scale, new_figure

PATHS = {"memory": COLORS[0], "fabric": COLORS[1]}  # that a byte takes
DOTS: dict[str, Any] = SIMULATED | {"linestyle": "none", "markersize": 5}
STYLES = [{"linestyle": dashes, "color": color} for dashes, color in product(("-", "--", ":"), COLORS)]
PANELS_IN_A_ROW = 3
ROOFLINE_NOTE = "A run or a level (L0 is the finest) stands twice: against its memory and its fabric traffic."


@dataclass(frozen=True)
class Run:
    """`roof` is what `roofline` gives."""

    label: str
    clock_mhz: float
    shape: UShape | None
    roof: Mapping[str, Any] | None


def draw_times(axes: Axes, times: Sequence[float] | np.ndarray, **style: Any) -> None:
    """Against the level. It leaves out a zero, since the coarsest level only smooths."""
    axes.plot(np.ma.masked_equal(times, 0), **style)


def level_axis(axes: Axes, levels: int) -> None:
    axes.set(xlabel="Level (0 is the finest)")
    axes.xaxis.set_major_locator(MaxNLocator(min(levels, 16) + 1, integer=True, min_n_ticks=1))


def draw_roofline(axes: Axes, roof: Mapping[str, Any], clock_mhz: float, pes: Sequence[int] = ()) -> None:
    """Of one PE, or of the `pes` that work at each level."""
    scale = (pes[0] if pes else 1) * clock_mhz / 1e3
    points = roof["points"]
    found = [point["flops"] / point[path] for point in points for path in PATHS if point[path]]
    intensities = np.geomspace(min(0.02, min(found) / 2), max(10, 2 * max(found)), 400)
    for path, color in PATHS.items():
        ceiling = scale * np.minimum(roof["peak"], roof[path] * intensities)
        axes.plot(intensities, ceiling, color=color, linewidth=1, label=f"{path} ceiling")
        draw_points(axes, roof, path, clock_mhz, pes, label=f"by {path} bytes", **DOTS)
    peak, ridge = scale * roof["peak"], roof["peak"] / max(roof[path] for path in PATHS)
    axes.plot([ridge, intensities[-1]], [peak, peak], color="black", linewidth=1.2)
    annotate = partial(axes.annotate, textcoords="offset points")
    annotate(f"peak: {peak:,.6g}", (intensities[-1], peak), (0, 3), ha="right", size="small")
    rates = np.array([_rate(point, clock_mhz, pes) for point in points])
    for point, rate in zip(points, rates, strict=True):
        share = 100 * point["flops"] / point["cycles"] / roof["peak"]
        text = point.get("name", f"L{point.get('level')}") + ("" if pes else f"  {share:.2g}%")
        near = rates[abs(np.log(rates / rate)) < 0.2]
        shift = (-8, 10) if "name" in point else (8, 3 * np.sign(rate - near).sum())  # clear of others
        moved = point["memory"] or point["fabric"]
        annotate(text, (point["flops"] / moved, rate), shift, va="center", size="x-small", color=GREY)
    log_scale(axes, "x")
    log_scale(axes)
    axes.set(xlabel="FLOPs per byte", ylabel="GFLOP/s", xlim=intensities[[0, -1]])
    axes.margins(y=0.07)


def draw_points(
    axes: Axes, roof: Mapping[str, Any], path: str, clock_mhz: float, pes: Sequence[int], **style: Any
) -> None:
    points = [point for point in roof["points"] if point[path]]
    intensities = [point["flops"] / point[path] for point in points]
    axes.plot(intensities, [_rate(point, clock_mhz, pes) for point in points], color=PATHS[path], **style)


def _rate(point: Mapping[str, Any], clock_mhz: float, pes: Sequence[int]) -> float:
    """In GFLOP/s."""
    return (pes[point["level"]] if pes else 1) * point["flops"] / point["cycles"] * clock_mhz / 1e3


def u_shape_figure(runs: Sequence[Run]) -> Figure:
    """One run is split by operation, and several are set against each other."""
    shaped = [(run, run.shape) for run in runs if run.shape]
    figure, (axes,) = new_figure("The U-shape: time by level", size=(8.5, 4.8))
    spans = dict.fromkeys(shape.span for _, shape in shaped)
    has_one_clock = len({run.clock_mhz for run, _ in shaped}) == 1
    if len(shaped) == 1:
        styles = [{"color": "black"}, *STYLES]
        for (name, times), style in zip(shaped[0][1].curves.items(), styles, strict=False):
            draw_times(axes, times, label=name, **SIMULATED, **style)
        axes.set_title(_plain(shaped[0][0].label, 70), fontsize="medium")
    else:
        for (run, shape), style in zip(shaped, STYLES, strict=False):
            times = np.array(shape.total) / (1 if has_one_clock else run.clock_mhz)
            label = run.label if len(spans) == 1 else f"{run.label} ({shape.span})"
            draw_times(axes, times, label=_plain(label, 40), **SIMULATED, **style)
    level_axis(axes, max(len(shape.total) for _, shape in shaped))
    low, high = axes.dataLim.intervaly
    log_scale(axes, steps=range(1, 10) if high < 5 * low else (1, 2, 5) if high < 1e4 * low else (1,))
    axes.set_ylabel(f"Simulated {'clock cycles' if has_one_clock else 'microseconds'} {', or '.join(spans)}")
    _legend(figure, axes)
    return figure


def roofline_figure(runs: Sequence[Run]) -> Figure:
    """A panel for each run that has a roofline."""
    drawn = [(run, run.roof) for run in runs if run.roof]
    columns = min(len(drawn), PANELS_IN_A_ROW) or 1
    rows = -(-len(drawn) // columns)
    size = 2.5 + 4 * columns, 1.2 + 3.8 * rows
    figure, panels = new_figure("The roofline of one PE, simulated", rows or 1, columns, size, sharey=True)
    for axes, (run, roof) in zip(panels, drawn, strict=False):
        draw_roofline(axes, roof, run.clock_mhz)
        axes.set_title(_plain(run.label, 44), fontsize="medium")
    for axes in panels[len(drawn) :]:
        axes.set_axis_off()
    notes = [f"{ROOFLINE_NOTE} Percentages are of a PE's peak."] if drawn else []
    notes += [
        f"{run.label} reports no operation counts, so it has no roofline." for run in runs if not run.roof
    ]
    footnote(figure, "\n".join(_plain(note, int(13 * size[0])) for note in notes))
    if drawn:
        _legend(figure, panels[0])
    return figure


def _legend(figure: Figure, axes: Axes) -> None:
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    labels = [f" {line.get_label()}" for line in lines]  # one that began with an underscore would be hidden
    figure.legend(lines, labels, loc="outside right center", frameon=False, fontsize="small")


def _plain(text: str, width: int) -> str:
    """A dollar sign in a user's text starts no formula."""
    return textwrap.fill(text, width).replace("$", r"\$")
