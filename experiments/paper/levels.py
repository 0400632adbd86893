"""Figs. 6, 7 and 8: PE (0, 0)'s timers against the level."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from experiments.output import COLORS, MEASURED, SIMULATED, Table, log_scale, new_figure
from experiments.paper.exchange_model import draw_model
from experiments.paper.panels import SIMULATED_KEY, by_level, captions, legend, notes, whole_numbers
from experiments.paper.solves import Solve, origins
from wsesim.observe.plots.figures import draw_times

PHASES = {name: name for name in ("smooth", "residual", "restriction", "interpolation")}
STENCIL = {
    "spmv_total_per_iter": "total",
    "spmv_comm_per_iter": "communication",
    "spmv_compute_per_iter": "compute",
}
INTERPOLATION = {
    "interp_expand_z": "z expansion",
    "interp_reset_routes": "route reset",
    "interp_send_data": "send",
    "interp_add": "correction",
}
NOTE = "Timers of PE (0, 0)."


def u_shape(solves: Sequence[Solve]) -> Figure:
    figure = _timers("Fig. 6. The U-shape: time by level and operation", solves, PHASES, (1, 2, 5))
    for axes, solve in zip(figure.axes, solves, strict=True):
        draw_model(axes, solve, np.array(solve.setting.sweeps), " of\nsmooth's exchanges,\n", COLORS[0])
    legend(figure, SIMULATED_KEY)
    return figure


def stencil(solves: Sequence[Solve]) -> Figure:
    figure = _timers("Fig. 7. The stencil's communication and compute", solves, STENCIL)
    figure.axes[0].set_ylim(bottom=0)
    whole_numbers(figure.axes[0])
    legend(figure, SIMULATED_KEY)
    return figure


def interpolation(solves: Sequence[Solve]) -> Figure:
    figure = _timers("Fig. 8. The parts of the interpolation", solves, INTERPOLATION, (1, 2, 3, 4, 6, 8))
    legend(figure, SIMULATED_KEY)
    return figure


def table(solves: Sequence[Solve]) -> Table:
    rows = [
        {"Size": solve.setting.size, "Run": solve.setting.label, "Origin": origin, "Level": level}
        | {name: run.timer(name)[level] for name in (*PHASES, *STENCIL, *INTERPOLATION)}
        for solve in solves
        for origin, run in ((f"simulated{solve.marks}", solve), ("CS-3", solve.logged))
        if run
        for level in range(solve.setting.levels)
    ]
    title = "The values of Figs. 6 to 8, in clock cycles per multigrid cycle"
    return Table(title, rows, f"{NOTE} {origins(solves)} † Not the whole solve.")


def _timers(
    title: str, solves: Sequence[Solve], labels: Mapping[str, str], log_steps: Sequence[int] = ()
) -> Figure:
    widths = [solve.setting.levels + 2 for solve in solves]
    size = (min(3.5 + 3.5 * len(solves), 13), 4.8)
    figure, panels = new_figure(title, 1, len(solves), size, sharey=True, width_ratios=widths)
    for axes, solve in zip(panels, solves, strict=True):
        for color, (name, label) in zip(COLORS, labels.items(), strict=False):
            draw_times(axes, solve.timer(name), color=color, label=label, **SIMULATED)
            if logged := solve.logged:
                draw_times(axes, logged.timer(name), color=color, **MEASURED)
        by_level(axes, solve)
        if log_steps:
            log_scale(axes, steps=log_steps)
    panels[0].set_ylabel("Clock cycles per multigrid cycle")
    notes(figure, NOTE, *captions(solves))
    return figure
