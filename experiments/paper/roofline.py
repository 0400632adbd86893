"""Fig. 9: each level under the ceilings of a PE, and of all the PEs."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.output import MEASURED, Table, new_figure
from experiments.paper.panels import SIMULATED_KEY, captions, heading, legend, notes
from experiments.paper.solves import Solve, origins
from wsesim import InputError, load_machine
from wsesim.observe.plots.figures import PATHS, ROOFLINE_NOTE, draw_points, draw_roofline
from wsesim.observe.plots.roofline import roofline

CS3 = load_machine("wse3").constants()  # whose bandwidths the paper gives


def points(solve: Solve) -> list[dict[str, Any]]:
    """A row for each level."""
    rows = []
    for point in _roof(solve)["points"]:
        rate, active = point["flops"] / point["cycles"], _active(solve)[point["level"]]
        rows.append(
            {"Level": point["level"], "Active PEs": active}
            | {f"FLOPs per {path} byte": point["flops"] / point[path] for path in PATHS}
            | {"% of peak": 100 * rate / solve.peak, "GFLOP/s of a PE": rate * solve.clock_mhz / 1e3}
            | {"GFLOP/s of all": active * rate * solve.clock_mhz / 1e3}
        )
    return rows


def figure(large: Solve, *others: Solve) -> Figure:
    """The first has a panel for one PE and another for all, and the others only the former."""
    views = [(large, False), (large, True), *((other, False) for other in others)]
    figure, panels = new_figure("Fig. 9. The roofline", 1, len(views), (2 + 3.4 * len(views), 4.8))
    for axes, (solve, of_all) in zip(panels, views, strict=True):
        _panel(axes, solve, of_all)
    legend(figure, SIMULATED_KEY)
    notes(
        figure,
        ROOFLINE_NOTE,
        "Percentages are of a PE's peak. The two bandwidths are the paper's, for a CS-3.",
        *captions([solve for solve, _ in views]),
    )
    return figure


def table(*solves: Solve) -> Table:
    rows = [
        {"Size": solve.setting.size, "Run": solve.setting.label, "Origin": origin} | point
        for solve in solves
        for origin, run in ((f"simulated{solve.marks}", solve), ("CS-3", solve.logged))
        if run
        for point in points(run)
    ]
    return Table("The values of Fig. 9", rows, f"{origins(solves)} † Not the whole solve.")


def _roof(solve: Solve) -> dict[str, Any]:
    found = roofline({"levels": solve.levels}, CS3 | {"vector.multiply_width_32": solve.peak / 2})
    if not found:
        raise InputError(f"{solve.origin} counts no operations", "draw a run that has GLOW's counters")
    return found


def _active(solve: Solve) -> list[int]:
    """The PEs of each level."""
    return [(solve.setting.size >> level) ** 2 for level in range(len(solve.levels))]


def _panel(axes: Axes, solve: Solve, of_all: bool) -> None:
    pes = _active(solve) if of_all else []
    draw_roofline(axes, _roof(solve), solve.clock_mhz, pes)
    if logged := solve.logged:
        for path in PATHS:
            draw_points(axes, _roof(logged), path, logged.clock_mhz, pes, **MEASURED)
    axes.set_title(f"{'All active PEs' if of_all else 'One PE'}\n{heading(solve)}", fontsize="medium")
