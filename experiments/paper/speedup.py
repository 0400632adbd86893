"""Fig. 5 and Table 4: a GPU's time over the wafer's."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from experiments.output import COLORS, MEASURED, Row, Table, log_scale, new_figure
from experiments.paper.baselines import Baseline
from experiments.paper.panels import BAR_KEYS, bars, by_size, legend, notes, places
from experiments.paper.settings import COMPARED_SIZES, CONFIGURATIONS, SETTINGS, Setting
from experiments.paper.solves import MARKS, Results, Solve

WIDTH = 0.17
NOTE = (
    "The wafer's time includes the convergence check only where the GPU's does. "
    "A GPU's time at full depth stands in for a shallow run that it lacks."
)


def speed_up(baseline: Baseline, solve: Solve | None) -> float:
    """Per cycle; NaN if either has no time."""
    timing = solve and baseline.timing(solve.setting)
    return timing.microseconds / solve.microseconds(baseline.check) if solve and timing else np.nan


def figure(results: Results, baselines: Sequence[Baseline]) -> Figure:
    title = "Fig. 5. Speed-up of a simulated wafer over a measured GPU, per V-cycle"
    figure, panels = new_figure(title, len(baselines), 1, (11.5, 1 + 3 * len(baselines)), sharey=True)
    for axes, baseline in zip(panels, baselines, strict=True):
        _panel(axes, results, baseline)
    keys = [Patch(color=color, label=str(each)) for color, each in zip(COLORS, CONFIGURATIONS, strict=False)]
    legend(figure, Patch(visible=False, label="pre/post/bottom"), *keys, *BAR_KEYS)
    gaps = "Below 1, the GPU is faster. A gap is a run of which there is no result."
    notes(figure, f"{gaps} {results.origins}", NOTE)
    return figure


def table_4(results: Results, baselines: Sequence[Baseline]) -> Table:
    size = results.deep()[-1].setting.size
    settings = [configuration.at(size) for configuration in CONFIGURATIONS]
    rows = _rows(results, baselines, settings)
    title = f"Table 4. A simulated wafer against measured GPUs at {size}³"
    return Table(title, rows, f"{results.origins} {NOTE}\n\n{MARKS}")


def table(results: Results, baselines: Sequence[Baseline]) -> Table:
    title = "The values of Fig. 5, and all other runs that a baseline has"
    return Table(title, _rows(results, baselines, SETTINGS), f"{results.origins} {NOTE}\n\n{MARKS}")


def _rows(results: Results, baselines: Sequence[Baseline], settings: Sequence[Setting]) -> list[Row]:
    rows: list[Row] = []
    for baseline in baselines:
        for solve in results.among(settings):
            if not (timing := baseline.timing(setting := solve.setting)):
                continue
            solution = timing.time_to_solution
            ours = solve.time_to_solution(baseline.check)
            rows.append(
                {
                    "Baseline": baseline.name,
                    "Check timed": baseline.check,
                    "Size": setting.size,
                    "Run": setting.label,
                    "Marks": solve.marks,
                    "GPU iterations": timing.iterations,
                    "GPU µs per cycle": timing.microseconds,
                    "GPU µs to solution": solution,
                    "Wafer iterations": solve.iterations,
                    "Wafer µs per cycle": solve.microseconds(baseline.check),
                    "Wafer µs to solution": ours,
                    "Speed-up per cycle": speed_up(baseline, solve),
                    "Speed-up to solution": solution and solution / ours,
                }
            )
    return rows


def _panel(axes: Axes, results: Results, baseline: Baseline) -> None:
    for number, configuration in enumerate(CONFIGURATIONS):
        solves = results.among(map(configuration.at, COMPARED_SIZES))
        at = places(solves, WIDTH * (number - 2))
        ratios = np.array([speed_up(baseline, solve) for solve in solves])
        drawn = bars(axes, at, ratios - 1, solves, bottom=1, width=WIDTH, color=COLORS[number])
        labels = [f"{ratio:.{1 if ratio >= 1 else 2}f}" for ratio in ratios]
        axes.bar_label(drawn, labels, fontsize="xx-small", padding=5)
        logged = [speed_up(baseline, solve.logged) for solve in solves]
        (marks,) = axes.plot(at, logged, color="black", **MEASURED)
        marks.set_markersize(6)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(y=0.1)
    log_scale(axes, steps=(1, 2, 5))
    by_size(axes)
    axes.set_ylabel("GPU time / wafer time")
    axes.set_title(baseline.label, fontsize="medium", parse_math=False)
