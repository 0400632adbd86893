"""The figure and the tables."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.decode.runs import LLAMA_FITS, WAFERLLM, Step
from experiments.output import COLORS, GREY, SIMULATED, Row, Table, footnote, log_scale, new_figure

Steps = Mapping[str, Step]


def tables(steps: Steps) -> dict[str, Table]:
    return {
        "scaling": Table("Simulated cycles of a decode step", _scaling_rows(steps)),
        "waferllm": Table("Simulated cycles beside WaferLLM's", _comparison_rows(steps)),
    }


def _scaling_rows(steps: Steps) -> list[Row]:
    return [
        {
            "Side": step.options["side"],
            "dim": step.options["dim"],
            "Cycles": step.cycles,
            "Microseconds": step.microseconds,
            "A mean core works for": step.working_cycles,
            "Error": f"{step.error:.4f}",
        }
        for name, step in steps.items()
        if name not in WAFERLLM
    ]


def _comparison_rows(steps: Steps) -> list[Row]:
    return [
        {
            "Side": steps[name].options["side"],
            "dim": steps[name].options["dim"],
            "Cycles of decode": steps[name].cycles,
            "Cycles of WaferLLM": theirs,
            "Ratio": steps[name].cycles / theirs,
        }
        for name, theirs in WAFERLLM.items()
    ]


def figure(steps: Steps) -> Figure:
    figure, panels = new_figure("One decode step of a layer on wse3", 1, 2, (11, 4.2), width_ratios=(3, 2))
    _scaling(panels[0], [step for name, step in steps.items() if name not in WAFERLLM])
    _comparison(panels[1], steps)
    for axes in panels:
        axes.set(xlabel="PEs along a side", ylabel="Cycles")
        axes.yaxis.set_major_formatter("{x:,.0f}")
    footnote(figure, "Simulated. No hardware has confirmed these cycles.")
    return figure


def _scaling(axes: Axes, steps: list[Step]) -> None:
    sides = [step.options["side"] for step in steps]
    total, working = np.array([(step.cycles, step.working_cycles) for step in steps]).T
    axes.plot(sides, total, label="The whole step", **SIMULATED)
    axes.plot(sides, working, label="A mean core works", color=COLORS[2], **SIMULATED)
    axes.plot(sides, total - working, label="It waits, or is idle", color=COLORS[3], **SIMULATED)
    axes.axvline(LLAMA_FITS, color=GREY, linewidth=0.8)
    top = 1.08 * total.max()
    axes.text(0.95 * LLAMA_FITS, top, "A layer that grows with the mesh", ha="right", color=GREY)
    axes.text(1.05 * LLAMA_FITS, top, "LLaMA-3-8B's layer", color=GREY)
    log_scale(axes, "x")
    axes.set_xticks(sides, map(str, sides), rotation=90)
    axes.set_xticks([], minor=True)
    axes.set(title="Up to the wafer's width", ylim=(0, 1.16 * total.max()))
    axes.legend(loc="center left")


def _comparison(axes: Axes, steps: Steps) -> None:
    places = np.arange(len(WAFERLLM))
    ours = [steps[name].cycles for name in WAFERLLM]
    for shift, label, cycles in (-0.2, "decode", ours), (0.2, "WaferLLM's CSL", list(WAFERLLM.values())):
        axes.bar_label(axes.bar(places + shift, cycles, 0.4, label=label), fmt="{:,.0f}", fontsize="small")
    axes.set_xticks(places, [str(steps[name].options["side"]) for name in WAFERLLM])
    axes.set(title="One head, and the same blocks on each PE", ylim=(0, 1.25 * max(ours)))
    axes.grid(axis="x", visible=False)
    axes.legend(loc="upper left", ncols=2)
