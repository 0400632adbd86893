"""Every output by name, and writing them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from experiments.output import Table, write_figure, write_table
from experiments.paper import claims, cycle_shapes, exchange_model, levels, memory, roofline, speedup
from experiments.paper.baselines import Baseline, gpus
from experiments.paper.settings import SETTINGS
from experiments.paper.solves import Results, Solve
from experiments.paper.stored import Missing
from wsesim import InputError
from wsesim.errors import warn


def _largest_and_whole(results: Results) -> list[Solve]:
    """The largest run, and the largest that is simulated whole."""
    solves = results.deep()
    return [solves[-1], solves[0]]


Maker = Callable[[Results, Sequence[Baseline]], Figure | Table]
OUTPUTS: dict[str, Maker] = {
    "claims": lambda results, _: claims.table(results, gpus()[0]),
    "fig5_speed_up": lambda results, own: speedup.figure(results, [*gpus()[::2], *own]),
    "fig6_u_shape": lambda results, _: levels.u_shape(_largest_and_whole(results)),
    "fig7_stencil": lambda results, _: levels.stencil(results.deep()),
    "fig8_interpolation": lambda results, _: levels.interpolation(results.deep()),
    "fig9_roofline": lambda results, _: roofline.figure(*_largest_and_whole(results)),
    "table4_speed_up": lambda results, own: speedup.table_4(results, [*gpus(), *own]),
    "table5_memory": lambda results, _: memory.table(results),
    "v_against_w": lambda results, _: cycle_shapes.v_against_w(results),
    "v_against_w_values": lambda results, _: cycle_shapes.v_against_w_table(results),
    "shallow_against_deep": lambda results, _: cycle_shapes.shallow_against_deep(results),
    "shallow_against_deep_values": lambda results, _: cycle_shapes.shallow_against_deep_table(results),
    "model_gap": lambda results, _: exchange_model.figure(results, results.deep()[-1]),
    "model_gap_values": lambda results, _: exchange_model.table(results, results.deep()[-1]),
    "fig5_values": lambda results, own: speedup.table(results, [*gpus(), *own]),
    "fig6_to_8_values": lambda results, _: levels.table(results.deep()),
    "fig9_values": lambda results, _: roofline.table(*_largest_and_whole(results)),
    "runs": lambda results, _: cycle_shapes.runs_table(results),
}


def make(results: Results, name: str, own: Sequence[Baseline] = ()) -> Any:
    return OUTPUTS[name](results, own)


def write(results: Results, own: Sequence[Baseline], names: Sequence[str], folder: Path) -> None:
    """Draws as much as the stored results allow."""
    absent = [setting.name for setting in SETTINGS if setting not in results]
    if len(absent) == len(SETTINGS):
        fix = "name another folder, or run `make paper-full`"
        raise InputError(f"{results.folder} holds no results", fix)
    left_out = []
    for name in names:
        try:
            made = make(results, name, own)
        except Missing:
            left_out.append(name)
            continue
        if isinstance(made, Table):
            write_table(made.rows, folder, name, made.title, made.notes)
        else:
            write_figure(made, folder, name)
    if absent or left_out:
        gaps = {"runs without a result": absent, "outputs left out": left_out}
        rule = "; ".join(f"{kind}: {', '.join(found)}" for kind, found in gaps.items() if found)
        warn(rule, "run `make paper-full`")
