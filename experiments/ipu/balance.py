"""How the degree distribution and the mapping decide the balance of the GCN's tiles."""

from typing import Any

from matplotlib.figure import Figure

from experiments.output import SIMULATED, footnote, new_figure
from wsesim import load_program, run

Row = dict[str, Any]

EXPONENTS = (2.1, 2.3, 2.5, 3.0, 4.0, 8.0)
MAPPINGS = {"blocks": "equal runs of nodes", "edges": "runs with equal edges", "dealt": "dealt by degree"}
WIDTHS = {"features": 64, "hidden": 64}


def simulate(nodes: int = 4096) -> list[Row]:
    rows, program = [], load_program("ipu_gcn")
    for exponent in EXPONENTS:
        for mapping in MAPPINGS:
            options = {"nodes": nodes, "exponent": exponent, "mapping": mapping}
            result: Any = run(program(**options, **WIDTHS, steps=1))
            steps = {(step.name, step.activity): step for step in result.profile.steps}
            sparse = steps["aggregate 1", "compute"]
            rows.append(
                options
                | {name: result.program[name] for name in ("largest_degree", "step_cycles", "tile_balance")}
                | {"sparse_balance": sparse.balance(result.pes), "tiles": result.pes}
            )
    return rows


def figure(rows: list[Row]) -> Figure:
    title = f"A GCN on {rows[0]['nodes']:,} nodes and {rows[0]['tiles']} tiles of a Bow, simulated"
    drawing, panels = new_figure(title, 1, 3, (13, 4.2), sharex=True)
    measures = {
        "sparse_balance": ("Balance of the first aggregation, %", 100),
        "tile_balance": ("Balance of all compute sets, %", 100),
        "step_cycles": ("Cycles of a training step, thousands", 1e-3),
    }
    hubs = {row["exponent"]: row["largest_degree"] for row in rows}
    ticks = [f"{exponent:g}\n({degree:,})" for exponent, degree in hubs.items()]
    for axes, (key, (label, scale)) in zip(panels, measures.items(), strict=True):
        for mapping, meaning in MAPPINGS.items():
            values = [scale * row[key] for row in rows if row["mapping"] == mapping]
            axes.plot(values, label=meaning, **SIMULATED)
        axes.set(ylabel=label, xlabel="Exponent of the power law (largest degree)")
        axes.set_ylim(0, 100 if scale > 1 else None)
        axes.set_xticks(range(len(hubs)), ticks)
    panels[0].legend(title="Mapping")
    note = "Balance is the mean tile's cycles over the slowest tile's. The rows of hubs are split over tiles."
    footnote(drawing, note)
    return drawing
