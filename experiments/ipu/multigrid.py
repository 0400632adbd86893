"""One V-cycle of the multigrid problem on the WSE-3, the Bow and two GPUs."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from experiments.output import COLORS, MEASURED, SIMULATED, footnote, log_scale, new_figure
from experiments.paper.baselines import gpus
from experiments.paper.settings import DEEP
from experiments.paper.solves import Results
from wsesim import load_program, run

Row = dict[str, Any]

SIZES = (16, 32, 64, 128, 256, 512)
LARGEST_ON_ONE_IPU = 256
GLOW_PHASES = ("setup", "smooth", "residual", "restriction", "interpolation")
BOWS = {False: "Bow, compiled vertices", True: "Bow, vertices in assembly"}


def simulate(largest: int = SIZES[-1]) -> list[Row]:
    rows, solver = [], load_program("ipu_gmg")
    for size in (size for size in SIZES if size <= largest):
        for assembly in BOWS:
            program = solver(size=size, max_iterations=1, assembly=assembly, reference=False)
            result = run(program, "bow" if size <= LARGEST_ON_ONE_IPU else "bow-pod16")
            row = {"size": size, "assembly": assembly, "machine": result.machine}
            row |= {"levels": result.program["levels"], "clock_mhz": result.constants["clock_mhz"]}
            rows.append(row)
    return rows


def by_level(row: Row, activities: tuple[str, ...] = ("compute", "sync", "exchange")) -> np.ndarray:
    """In microseconds."""
    return np.array([sum(level[name] for name in activities) for level in row["levels"]]) / row["clock_mhz"]


def glow_by_level(size: int) -> np.ndarray:
    solve = Results()[DEEP.at(size)]
    return np.sum([solve.timer(phase) for phase in GLOW_PHASES], axis=0) / solve.clock_mhz


def table(rows: list[Row]) -> list[Row]:
    """Microseconds of a V-cycle, without the convergence check."""
    lines: dict[int, Row] = {}
    for row in rows:
        size = row["size"]
        line = lines.setdefault(size, {"size": size, "Bow machine": row["machine"]})
        line[f"{BOWS[row['assembly']]}, simulated"] = by_level(row).sum()
    for size, line in lines.items():
        line["GLOW on a WSE-3, simulated"] = Results()[DEEP.at(size)].microseconds(check=False)
        for gpu in (gpu for gpu in gpus() if not gpu.check):
            timing = gpu.timing(DEEP.at(size))
            line[f"{gpu.name}, measured"] = timing and timing.microseconds
    return list(lines.values())


def figure(rows: list[Row]) -> Figure:
    lines = table(rows)
    sizes, shown = [line["size"] for line in lines], [line["size"] for line in lines[-2:]]
    title = "One V-cycle (6/6/6 sweeps), without the convergence check"
    drawing, (whole, *panels) = new_figure(title, 1, 1 + len(shown), (13, 4.6))
    for color, name in zip(COLORS, list(lines[0])[2:], strict=False):
        style = MEASURED if name.endswith("measured") else SIMULATED
        whole.plot(sizes, [line[name] for line in lines], color=color, label=name, **style)
    whole.set(title="Whole cycle", xlabel="Cells a side", ylabel="Time, µs", xscale="log")
    whole.set_xticks(sizes, map(str, sizes))
    whole.set_xticks([], minor=True)
    whole.legend(fontsize="small")
    log_scale(whole)
    whole.set_ylim(top=10 * whole.get_ylim()[1])  # room for the legend
    for axes, size in zip(panels, shown, strict=True):
        own = [row for row in rows if row["size"] == size]
        for color, row in zip(COLORS, own, strict=False):
            axes.plot(by_level(row), color=color, **SIMULATED)
        moving = by_level(own[0], ("sync", "exchange"))
        axes.plot(moving, color=COLORS[0], linestyle=":", label="of which the Bow's sync and exchange")
        axes.plot(glow_by_level(size), color=COLORS[2], **SIMULATED)
        axes.set_title(f"By level at {size}³, WSE-3 and {own[0]['machine']}")
        axes.set(xlabel="Level", ylabel="Time, µs")
        axes.legend(fontsize="small")
        log_scale(axes)
    note = "Up to 256³ the Bow is one IPU, and at 512³ a Pod16. Its exchange timing is not validated."
    footnote(drawing, note)
    return drawing
