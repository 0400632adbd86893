"""Fig. 9: each level under the ceilings of a PE, and of all the PEs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.output import COLORS, GREY, MEASURED, SIMULATED, footnote, log_scale, new_figure
from experiments.paper.common import MEASURED_KEY, SIMULATED_KEY, Table, heading, legend
from experiments.paper.solves import Solve, measured
from wsesim.analysis.roofline import FABRIC_BYTES, MEMORY_BYTES, roofline

PEAK = 2  # FLOPs a cycle
PATHS = {"memory": (MEMORY_BYTES, COLORS[0]), "fabric": (FABRIC_BYTES, COLORS[1])}
INTENSITIES = np.geomspace(0.02, 10, 400)


def points(solve: Solve) -> list[dict[str, Any]]:
    """A row for each level."""
    found = roofline({"levels": solve.levels}, {"vector.multiply_width_32": PEAK / 2})
    assert found
    rows = []
    for point in found["points"]:
        rate, active = point["flops"] / point["cycles"], (solve.setting.size >> point["level"]) ** 2
        rows.append(
            {"Level": point["level"], "Active PEs": active}
            | {f"FLOPs per {path} byte": point["flops"] / point[path] for path in PATHS}
            | {"% of peak": 100 * rate / PEAK, "GFLOP/s of a PE": rate * solve.clock_mhz / 1e3}
            | {"GFLOP/s of all": active * rate * solve.clock_mhz / 1e3}
        )
    return rows


def figure(large: Solve, logged: Solve | None = None) -> Figure:
    """`logged` adds a panel for a size that a CS-3 has run."""
    views = [(large, False), (large, True)] + [(logged, False)] * bool(logged)
    figure, panels = new_figure("Fig. 9. The roofline", 1, len(views), (2 + 3.4 * len(views), 4.8))
    for axes, (solve, of_all) in zip(panels, views, strict=True):
        assert solve
        _panel(axes, solve, of_all)
    legend(figure, SIMULATED_KEY, MEASURED_KEY)
    footnote(
        figure,
        "Each level (L0 is the finest) stands twice: against its memory traffic and its fabric traffic. "
        "Percentages are of a PE's peak.",
    )
    return figure


def table(*solves: Solve) -> Table:
    rows = [
        {"Size": solve.setting.size, "Origin": origin} | point
        for solve in solves
        for origin, run in ((f"simulated{solve.marks}", solve), ("CS-3", measured(solve.setting)))
        if run
        for point in points(run)
    ]
    return Table("The values of Fig. 9", rows, "† One cycle.")


def _panel(axes: Axes, solve: Solve, of_all: bool) -> None:
    column, pes = ("GFLOP/s of all", solve.setting.size**2) if of_all else ("GFLOP/s of a PE", 1)
    scale, rows = pes * solve.clock_mhz / 1e3, points(solve)

    def draw(rows: list[dict[str, Any]], path: str, **style: Any) -> None:
        axes.plot([row[f"FLOPs per {path} byte"] for row in rows], [row[column] for row in rows], **style)

    for path, (bandwidth, color) in PATHS.items():
        ceiling = scale * np.minimum(PEAK, bandwidth * INTENSITIES)
        axes.plot(INTENSITIES, ceiling, color=color, linewidth=1, label=f"{path} ceiling")
        draw(
            rows,
            path,
            color=color,
            label=f"by {path} bytes",
            **SIMULATED | {"linestyle": "none", "markersize": 5},
        )
        if logged := measured(solve.setting):
            draw(points(logged), path, color=color, **MEASURED)
    peak = scale * PEAK
    axes.plot([PEAK / MEMORY_BYTES, INTENSITIES[-1]], [peak, peak], color="black", linewidth=1.2)
    axes.annotate(
        f"peak: {peak:,.6g}",
        (INTENSITIES[-1], peak),
        (0, 3),
        textcoords="offset points",
        ha="right",
        size="small",
    )
    for row in rows:
        text = f"L{row['Level']}" + ("" if of_all else f"  {row['% of peak']:.2g}%")
        place = row["FLOPs per memory byte"], row[column]
        shift = 8, 6 if row["Level"] == 0 and not of_all else 0  # clear of level 1
        axes.annotate(text, place, shift, textcoords="offset points", va="center", size="x-small", color=GREY)
    log_scale(axes, "x")
    log_scale(axes)
    axes.set(xlabel="FLOPs per byte", ylabel="GFLOP/s", xlim=INTENSITIES[[0, -1]])
    axes.margins(y=0.07)
    axes.set_title(f"{'All active PEs' if of_all else 'One PE'}\n{heading(solve)}", fontsize="medium")
