"""The paper's claims beside the simulated values."""

from collections.abc import Callable

from experiments.output import Table
from experiments.paper import roofline
from experiments.paper.baselines import Baseline
from experiments.paper.cycle_shapes import V_CYCLE
from experiments.paper.settings import DEEP, LARGEST, SHALLOW, W_CYCLE, Setting
from experiments.paper.solves import MARKS, Results, Solve
from experiments.paper.speedup import speed_up


def table(results: Results, gh200: Baseline) -> Table:
    deep, shallow = DEEP.at(LARGEST), SHALLOW.at(LARGEST)

    def ratio(solve: Solve) -> str:
        return f"{speed_up(gh200, solve):.1f}"

    claims: list[tuple[str, str, Setting, Callable[[Solve], str]]] = [
        ("Share of peak at the finest level, 512³", "43%", deep, lambda solve: f"{_share(solve, 0):.1f}%"),
        ("The same at the coarsest", "0.1%", deep, lambda solve: f"{_share(solve, -1):.2f}%"),
        ("Speed-up per cycle over a GH200, 512³", "19.2", deep, ratio),
        ("The same, shallow", "24.8", shallow, ratio),
        ("Time against level, 512³", "A U-shape", deep, _shape),
        ("Iterations of the W-cycle, 256³", "2", W_CYCLE, lambda solve: str(solve.iterations)),
        ("Iterations of the V-cycle, 256³", "3", V_CYCLE, lambda solve: str(solve.iterations)),
    ]
    rows = []
    for claim, published, setting, value in claims:
        solves = [solve for solve in results.among([setting]) if solve.is_glow_on_cs3]
        ours = f"{value(solves[0])} {solves[0].marks}" if solves else "No result"
        rows.append({"Claim": claim, "Published, on a CS-3": published, "Simulated": ours})
    return Table("The paper's claims", rows, f"{results.origins}\n\n{MARKS}")


def _share(solve: Solve, level: int) -> float:
    return roofline.points(solve)[level]["% of peak"]


def _shape(solve: Solve) -> str:
    """A sweep compares the levels fairly, since the coarsest has half as many."""
    sweep = solve.sweep_cycles
    levels = (0, int(sweep.argmin()), len(sweep) - 1)
    return "Cycles a sweep: " + ", ".join(f"{sweep[level]:,.0f} at level {level}" for level in levels)
