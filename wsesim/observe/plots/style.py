"""The look of the figures that matplotlib draws. It is an extra, so import this module only to draw.

Color says what is shown, and the mark says where it comes from: `SIMULATED`, `MEASURED` or `ESTIMATED`.
"""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from wsesim.observe.plots.palette import COLORS, GREY

SIMULATED: dict[str, Any] = {"marker": "o", "markersize": 3.5, "linewidth": 1.5}
MEASURED: dict[str, Any] = {"marker": "s", "markersize": 8, "markerfacecolor": "none", "linestyle": "none"}
ESTIMATED: dict[str, Any] = {"linestyle": "--", "linewidth": 1.2}  # by a formula


def new_figure(
    title: str, rows: int = 1, columns: int = 1, size: tuple[float, float] = (7.5, 4.5), **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure of `size` inches, and its panels row by row. `sharing` goes to `Figure.subplots`."""
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title, fontweight="bold")
    panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for axes in panels:
        axes.set_prop_cycle(color=COLORS)
        axes.set_axisbelow(True)
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def log_scale(axes: Axes, which: str = "y", steps: Sequence[float] = (1,)) -> None:
    """Make an axis logarithmic, with plain numbers at `steps` times each power of ten."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_locator(LogLocator(subs=steps, numticks=30))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def footnote(figure: Figure, text: str) -> None:
    figure.supxlabel(text, fontsize="small", color=GREY)
