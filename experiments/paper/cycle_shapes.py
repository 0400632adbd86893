"""The shape of a cycle: V against W, and shallow against deep."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from experiments.output import COLORS, ESTIMATED, GREY, MEASURED, Table, log_scale, new_figure, rounded
from experiments.paper.panels import BAR_KEYS, bars, by_size, legend, notes, places, whole_numbers
from experiments.paper.settings import COMPARED_SIZES, DEEP, SETTINGS, SHALLOW, W_CYCLE
from experiments.paper.solves import CLOSE_CALL, MARKS, Results, Solve, origins

V_CYCLE = replace(W_CYCLE, cycle="v")
QUANTITIES: dict[str, Callable[[Solve], float]] = {
    "Iterations": lambda solve: solve.iterations,
    "µs per cycle": Solve.microseconds,
    "µs to solution": Solve.time_to_solution,
}
NOTE = "Times include the convergence check."


def v_against_w(results: Results) -> Figure:
    solves = [results[V_CYCLE], results[W_CYCLE]]
    title = f"V against W at {W_CYCLE.size}³, 6/6/6"
    figure, (history, *panels) = new_figure(title, 1, 4, (11.5, 4), width_ratios=(2, 1, 1, 1))
    for color, solve in zip(COLORS, solves, strict=False):
        label = f"{solve.setting.cycle.upper()}-cycle"
        history.plot(range(1, solve.iterations + 1), solve.residuals, "o-", color=color, label=label)
    threshold = results.document(W_CYCLE)["paper"]["threshold"]
    history.axhline(threshold, color=GREY, label="threshold", **ESTIMATED)
    history.set(xlabel="Iteration", ylabel="max|f - Au|", xticks=range(1, solves[0].iterations + 1))
    log_scale(history)
    for axes, (name, quantity) in zip(panels, QUANTITIES.items(), strict=True):
        values = list(map(quantity, solves))
        axes.bar_label(bars(axes, ["V", "W"], values, solves, color=COLORS[:2]), list(map(rounded, values)))
        axes.set(ylabel=name, xlabel="Cycle")
        whole_numbers(axes)
    legend(figure, *{solve.is_whole: BAR_KEYS[not solve.is_whole] for solve in solves}.values())
    later = "Where one cycle was simulated, the later residuals are the CPU solver's."
    notes(figure, f"{NOTE} {later}", origins(solves))
    return figure


def shallow_against_deep(results: Results) -> Figure:
    figure, panels = new_figure("Shallow against deep, 6/6/6", 1, 3, (13, 4))
    for axes, (name, quantity) in zip(panels, QUANTITIES.items(), strict=True):
        for side, configuration in enumerate((DEEP, SHALLOW)):
            solves = results.among(map(configuration.at, COMPARED_SIZES))
            at = places(solves, 0.4 * side - 0.2)
            drawn = bars(axes, at, list(map(quantity, solves)), solves, width=0.4, color=COLORS[side])
            if name != "µs per cycle":
                axes.bar_label(drawn, ["‡" * solve.close_call for solve in solves])
            logged = [quantity(run) if (run := solve.logged) else np.nan for solve in solves]
            axes.plot(at, logged, color="black", **MEASURED)
        by_size(axes)
        axes.set_ylabel(name)
        whole_numbers(axes)
    deep = Patch(color=COLORS[0], label="deep: down to 2³")
    shallow = Patch(color=COLORS[1], label="shallow: two levels fewer")
    legend(figure, deep, shallow, *BAR_KEYS)
    count = "Where one cycle was simulated, the count is the CPU solver's."
    notes(figure, f"{NOTE} {count}", f"{CLOSE_CALL} {results.origins}")
    return figure


def v_against_w_table(results: Results) -> Table:
    return _table(f"V against W at {W_CYCLE.size}³", results.among([V_CYCLE, W_CYCLE]))


def shallow_against_deep_table(results: Results) -> Table:
    solves = results.among(each.at(size) for size in COMPARED_SIZES for each in (DEEP, SHALLOW))
    return _table("Shallow against deep", solves)


def runs_table(results: Results) -> Table:
    return _table("All runs", results.among(SETTINGS))


def _table(title: str, solves: Sequence[Solve]) -> Table:
    rows = list(map(_row, solves))
    digits = "Digits per cycle are log10(first / last residual) / (iterations - 1)."
    about = f"{origins(solves)} The CS-3's columns are measured. {NOTE} {digits}"
    return Table(title, rows, f"{about}\n\n{MARKS}")


def _row(solve: Solve) -> dict[str, Any]:
    row = {"Size": solve.setting.size, "Run": solve.setting.label, "Marks": solve.marks}
    row |= {name: quantity(solve) for name, quantity in QUANTITIES.items()}
    row |= {"µs per cycle without the check": solve.microseconds(check=False)}
    row |= {"Digits per cycle": solve.digits_per_cycle, "Last residual": solve.residuals[-1]}
    if logged := solve.logged:
        row |= {"CS-3 iterations": logged.iterations, "CS-3 µs per cycle": logged.microseconds()}
    return row
