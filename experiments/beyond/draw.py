"""The figures, and writing each study's outputs."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from experiments.beyond import tables
from experiments.beyond.results import Study
from experiments.beyond.studies import BASE, GLOW, REJECTED, STUDIES, ladder
from experiments.output import COLORS, GREY, SIMULATED, footnote, new_figure, write_figure, write_table

NOTE = "Simulated. No hardware has confirmed these predictions."
WIDE: dict[str, Any] = {"linewidth": 4, "alpha": 0.4, "marker": ""}  # to show under an equal line
THOUSANDS = StrMethodFormatter("{x:,.0f}")


def steps(study: Study) -> Figure:
    figure, (axes,) = new_figure(f"From GLOW to the tuned kernel at {study['size']}³, step by step")
    runs = [run for run in ladder() if run.label != REJECTED]
    for color, name in zip(COLORS, ("gmg_vcycle", "gmg_tuned"), strict=False):
        labels = [run.label for run in runs if (run.program == GLOW) == (name == GLOW)]
        cycles = [study["runs"][label]["cycles"] for label in labels]
        axes.bar_label(axes.barh(labels, cycles, color=color, label=name), fmt="{:,.0f}", padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.14)
    axes.grid(axis="y", visible=False)
    axes.set_xlabel("Cycles of one V-cycle")
    axes.xaxis.set_major_formatter(THOUSANDS)
    axes.locator_params(axis="x", nbins=5)
    axes.legend(loc="lower right")
    footnote(figure, NOTE)
    return figure


def ablations(study: Study) -> Figure:
    return _u_shapes(study, "ablations", f"Ablations of GLOW at {study['size']}³", shared=False)


def what_ifs(study: Study) -> Figure:
    return _u_shapes(
        study, "what_ifs", f"What moves GLOW's U-shape at {study['size']}³", shared=True, loc="upper left"
    )


def wafers(study: Study) -> Figure:
    title = f"GLOW at {study['size']}³ with defects and on two wafers, by assumed constants"
    return _u_shapes(study, "wafers", title, shared=False, loc="lower left", labelspacing=0.1)


def _u_shapes(study: Study, name: str, title: str, shared: bool, **legend: Any) -> Figure:
    """A panel for each group of runs that have timers."""
    groups = defaultdict(list)
    for run in STUDIES[name].runs(study["size"]):
        if run.group and study["runs"][run.label]["smooth"]:
            groups[run.group].append(run.label)
    figure, panels = new_figure(title, 1, len(groups), (11, 3.8), sharey=shared)
    for axes, (group, labels) in zip(panels, groups.items(), strict=True):
        _u_shape(axes, study, BASE, GREY)
        for label, color in zip(labels, COLORS, strict=False):
            _u_shape(axes, study, label, color)
        axes.set(title=group, xlabel="Level")
        axes.legend(fontsize="small", **legend)
    for axes in panels:
        axes.set_ylim(0, None)
    panels[0].set_ylabel("Cycles of a sweep, on PE (0, 0)")
    footnote(figure, NOTE)
    return figure


def _u_shape(axes: Axes, study: Study, label: str, color: str) -> None:
    cycles = tables.per_sweep(study["runs"][label])
    axes.plot(cycles, color=color, label=label, **SIMULATED | (WIDE if label == BASE else {}))
    axes.set_xticks(range(len(cycles)))
    axes.yaxis.set_major_formatter(THOUSANDS)


FIGURES = {"steps": steps, "ablations": ablations, "what_ifs": what_ifs, "wafers": wafers}


def write(study: Study, name: str, folder: Path) -> None:
    table = tables.table(study, name)
    write_table(table.rows, folder, name, table.title)
    if name in FIGURES:
        write_figure(FIGURES[name](study), folder, name)
