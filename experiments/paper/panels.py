"""What the paper's figures have in common: axes, captions, legends and bars."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from experiments.output import GREY, MEASURED, SIMULATED, footnote
from experiments.paper.settings import COMPARED_SIZES
from experiments.paper.solves import Solve
from wsesim.errors import counted
from wsesim.observe.plots.figures import level_axis

ONE_CYCLE: dict[str, Any] = {"hatch": "////", "edgecolor": "white", "linewidth": 0}
SIMULATED_KEY = Line2D([], [], color=GREY, label="simulated", **SIMULATED)
MEASURED_KEY = Line2D([], [], color="black", label="measured on a CS-3", **MEASURED)
BAR_KEYS = (
    Patch(facecolor=GREY, label="simulated: the whole solve"),
    Patch(facecolor=GREY, label="simulated: one cycle", **ONE_CYCLE),
)


def heading(solve: Solve) -> str:
    part = "whole solve" if solve.is_whole else "one cycle" if solve.timed == 1 else f"{solve.timed} cycles"
    return f"{solve.setting.size}³, {part} simulated"


def captions(solves: Sequence[Solve]) -> list[str]:
    """What the panels show: one line if that is the same in all, and otherwise a line for each."""
    lines = [
        f"{solve.origin}, {each.cycle.upper()}-cycles with {counted(each.pre, 'sweep')} down, {each.post} up "
        f"and {each.bottom} at the bottom."
        for solve in solves
        for each in [solve.setting]
    ]
    if len(set(lines)) == 1:
        return [f"Simulated: {lines[0]}"]
    return [f"Panel {number}: {line}" for number, line in enumerate(lines, 1)]


def notes(figure: Figure, *lines: str) -> None:
    """Under the figure. Names may be a user's, so a dollar sign starts no formula."""
    width = int(14 * figure.get_figwidth())
    footnote(figure, "\n".join(textwrap.fill(line, width) for line in lines).replace("$", r"\$"))


def by_level(axes: Axes, solve: Solve) -> None:
    level_axis(axes, solve.setting.levels)
    axes.set_title(heading(solve), fontsize="medium")


def whole_numbers(axes: Axes) -> None:
    axes.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.yaxis.set_major_formatter("{x:,.0f}")


def by_size(axes: Axes) -> None:
    axes.set_xticks(range(len(COMPARED_SIZES)), [f"{size}³" for size in COMPARED_SIZES])
    axes.set(xlabel="Grid", xlim=(-0.6, len(COMPARED_SIZES) - 0.4))


def places(solves: Sequence[Solve], offset: float) -> list[float]:
    """On an axis `by_size`."""
    return [COMPARED_SIZES.index(solve.setting.size) + offset for solve in solves]


def legend(figure: Figure, *more: Artist) -> None:
    """One for all panels, at their right. It speaks of measurements only if some are drawn."""
    squares = (line for axes in figure.axes for line in axes.lines if line.get_marker() == MEASURED["marker"])
    if any(np.isfinite(line.get_ydata()).any() for line in squares):
        more = (*more, MEASURED_KEY)
    by_label: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        by_label |= dict(zip(labels, handles, strict=True))
    keys = [*by_label.values(), *more]
    figure.legend(handles=keys, loc="outside right center", frameon=False, fontsize="small")


def bars(axes: Axes, at: Any, heights: Any, solves: Sequence[Solve], **style: Any) -> Any:
    """Those of partly simulated solves are hatched."""
    drawn = axes.bar(at, heights, **style)
    for bar, solve in zip(drawn, solves, strict=True):
        if not solve.is_whole:
            bar.set(**ONE_CYCLE)
    return drawn
