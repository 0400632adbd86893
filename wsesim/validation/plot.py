"""Simulated against measured cycles, with the errors below, for each origin of measurements."""

import io
from collections.abc import Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullFormatter

from wsesim.outputs import PLOT_MARK
from wsesim.validation.scores import Score

_MARKERS = "os^Dv<>"


def plot(scores: Sequence[Score], format: str) -> bytes:
    scores = [score for score in scores if score.data_set.is_scored] or scores
    origins = list(dict.fromkeys(score.data_set.origin for score in scores))
    figure = Figure(figsize=(1 + 4.5 * len(origins), 8), layout="constrained")
    figure.suptitle("Hollow marks were fitted. The band is the usual target.", fontsize="medium")
    columns = figure.subplots(2, len(origins), sharex="col", squeeze=False, height_ratios=(3, 2)).T
    for origin, (cycles, errors) in zip(origins, columns, strict=True):
        own = [score for score in scores if score.data_set.origin is origin]
        unit = "cycles, or bytes" if any("memory" in score.data_set.name for score in own) else "cycles"
        _draw(own, cycles, errors)
        cycles.set(title=origin.title, xscale="log", yscale="log", ylabel=f"Simulated {unit}")
        cycles.axline((100, 100), (101, 101), color="0.7", linewidth=1, zorder=0)
        errors.set(xlabel=f"Measured {unit}", ylabel="Error, %")
        errors.axhspan(-100 * origin.target, 100 * origin.target, color="0.9", zorder=0)
        for axis in (errors.xaxis, cycles.yaxis):
            axis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
    image = io.BytesIO()
    figure.savefig(image, format=format, dpi=120, metadata=PLOT_MARK)
    return image.getvalue()


def _draw(scores: Sequence[Score], cycles: Axes, errors: Axes) -> None:
    names = dict.fromkeys(score.data_set.name for score in scores)
    handles = []
    for number, (name, marker) in enumerate(zip(names, cycle(_MARKERS))):
        rows = [row for score in scores if score.data_set.name == name for row in score.rows]
        color, measured = f"C{number}", [row.case.measured for row in rows]
        faces = ["none" if row.case.fitted else color for row in rows]
        for axes, values in ((cycles, [r.simulated for r in rows]), (errors, [100 * r.error for r in rows])):
            axes.scatter(measured, values, s=20, marker=marker, facecolors=faces, edgecolors=color)
        handles.append(Line2D([], [], color=color, marker=marker, linestyle="", label=name))
    errors.legend(
        handles=handles,
        frameon=False,
        ncols=3,
        fontsize="small",
        loc="upper center",
        bbox_to_anchor=(0.5, -0.22),
    )
