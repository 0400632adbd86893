"""The paper's claims beside the simulated values."""

from experiments.paper import roofline
from experiments.paper.baselines import Baseline
from experiments.paper.common import Table
from experiments.paper.cycles import V_CYCLE
from experiments.paper.settings import DEEP, SHALLOW, W_CYCLE
from experiments.paper.solves import MARKS, Results
from experiments.paper.speedup import speed_up


def table(results: Results, gh200: Baseline) -> Table:
    deep, shallow = results[DEEP.at(512)], results[SHALLOW.at(512)]
    v, w = results[V_CYCLE], results[W_CYCLE]
    finest, *_, coarsest = (point["% of peak"] for point in roofline.points(deep))
    # A sweep compares the levels fairly, since the coarsest has half as many.
    sweep = deep.sweep_cycles
    ends = (0, int(sweep.argmin()), len(sweep) - 1)
    shape = "Cycles a sweep: " + ", ".join(f"{sweep[level]:,.0f} at level {level}" for level in ends)
    claims = [
        ("Share of peak at the finest level, 512³", "43%", f"{finest:.1f}%", deep),
        ("Share of peak at the coarsest level, 512³", "0.1%", f"{coarsest:.2f}%", deep),
        ("Speed-up per cycle over a GH200, 512³", "19.2", f"{speed_up(gh200, deep):.1f}", deep),
        ("The same, shallow", "24.8", f"{speed_up(gh200, shallow):.1f}", shallow),
        ("Time against level, 512³", "A U-shape", shape, deep),
        ("Iterations of the W-cycle, 256³", "2", str(w.iterations), w),
        ("Iterations of the V-cycle, 256³", "3", str(v.iterations), v),
    ]
    rows = [
        {"Claim": claim, "Published, on a CS-3": published, "Simulated": f"{ours} {solve.marks}".strip()}
        for claim, published, ours, solve in claims
    ]
    return Table("The paper's claims", rows, MARKS)
