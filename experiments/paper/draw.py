"""Every output by name, and writing them."""

from collections.abc import Callable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from experiments.output import write_figure, write_table
from experiments.paper import claims, cycles, levels, memory, model, roofline, speedup
from experiments.paper.baseline_file import read_baselines
from experiments.paper.baselines import Baseline
from experiments.paper.common import Table
from experiments.paper.settings import SETTINGS
from experiments.paper.solves import Results, Solve
from experiments.paper.stored import Missing
from wsesim import InputError, validation
from wsesim.errors import warn


def gpus() -> tuple[Baseline, Baseline, Baseline]:
    """The GH200 with the convergence check, which is the paper's baseline; without it; and the H200."""
    hpgmg = Path(__file__).with_name("data") / "gh200_hpgmg.csv"
    unchecked, checked = read_baselines(hpgmg, name="HPGMG on a GH200")
    (h200,) = read_baselines(Path(validation.__file__).with_name("data") / "glow_h200.csv", check=False)
    return checked, unchecked, Baseline("GLOW's algorithm on an H200", h200.check, h200.timings)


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
    "v_against_w": lambda results, _: cycles.v_against_w(results),
    "v_against_w_values": lambda results, _: cycles.v_against_w_table(results),
    "shallow_against_deep": lambda results, _: cycles.shallow_against_deep(results),
    "shallow_against_deep_values": lambda results, _: cycles.shallow_against_deep_table(results),
    "model_gap": lambda results, _: model.figure(results, results.deep()[-1]),
    "model_gap_values": lambda results, _: model.table(results, results.deep()[-1]),
    "fig5_values": lambda results, own: speedup.table(results, [*gpus(), *own]),
    "fig6_to_8_values": lambda results, _: levels.table(results.deep()),
    "fig9_values": lambda results, _: roofline.table(*_largest_and_whole(results)),
    "runs": lambda results, _: cycles.runs_table(results),
}


def write(results: Results, own: Sequence[Baseline], names: Sequence[str], folder: Path) -> None:
    """Draws as much as the stored results allow."""
    absent = [setting.name for setting in SETTINGS if setting not in results]
    if len(absent) == len(SETTINGS):
        fix = "name another folder, or run `make paper-full`"
        raise InputError(f"{results.folder} holds no results", fix)
    left_out = []
    for name in names:
        try:
            made = OUTPUTS[name](results, own)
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
