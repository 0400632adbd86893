"""The paper's model of a halo exchange, and the counters that say why a simulated one takes longer."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.output import COLORS, ESTIMATED, SIMULATED, Table, log_scale, new_figure
from experiments.paper.panels import by_level, captions, heading, notes, whole_numbers
from experiments.paper.solves import Results, Solve

DOTTED: dict[str, Any] = ESTIMATED | {"linestyle": ":"}
NOTE = "The parts are PE (0, 0)'s counters in a run of one level alone. Waiting includes moving words."


def modelled(size: int, level: int, forwarding: bool = True) -> int:
    """The cycles of an exchange: max(C, L + 4) + 5 D."""
    words, hops = size >> level, 1 << level
    return max(words, hops + 4) + 5 * (2 if forwarding else hops)


def draw_model(axes: Axes, solve: Solve, exchanges: np.ndarray | int, what: str, color: str) -> None:
    for forwarding, style in ((True, ESTIMATED), (False, DOTTED)):
        cycles = [modelled(solve.setting.size, level, forwarding) for level in range(solve.setting.levels)]
        label = f"the paper's model{what}{'with' if forwarding else 'without'} forwarding"
        axes.plot(exchanges * np.array(cycles), color=color, label=label, **style)


def parts(counters: dict[str, float]) -> dict[str, float]:
    """Of a sweep. A PE waits only within the exchange, and does no arithmetic there."""
    waiting = counters["receive_wait_cycles"] + counters["send_wait_cycles"]
    within = counters["spmv_comm"] - waiting
    return {
        "Exchange: waiting": waiting,
        "Exchange: scalar code": within,
        "Other scalar code": counters["scalar_cycles"] + counters["declared_cycles"] - within,
        "Vector arithmetic": counters["vector_cycles"],
    }


def figure(results: Results, solve: Solve) -> Figure:
    sweeps = list(map(parts, results.smoother(solve.setting.size)))
    figure, (exchange, sweep) = new_figure("The paper's model against the simulator", 1, 2, (11, 4.8))
    exchange.plot(solve.exchange_cycles, color=COLORS[0], label="simulated, with forwarding", **SIMULATED)
    draw_model(exchange, solve, 1, ", ", "black")
    log_scale(exchange, steps=(1, 2, 5))
    below = np.zeros(len(sweeps))
    for name, color in zip(sweeps[0], (COLORS[0], COLORS[5], COLORS[4], COLORS[2]), strict=True):
        cycles = [row[name] for row in sweeps]
        sweep.bar(range(len(sweeps)), cycles, bottom=below, color=color, label=name.lower())
        below += cycles
    sweep.plot(solve.sweep_cycles, "k.", label="a sweep within the cycle")
    whole_numbers(sweep)
    sweep.use_sticky_edges = False
    sweep.set_ylim(bottom=0)
    for axes, what in ((exchange, "One halo exchange"), (sweep, "One sweep")):
        by_level(axes, solve)
        axes.set_title(f"{what}\n{heading(solve)}", fontsize="medium")
        axes.set_ylabel("Clock cycles")
        axes.legend(frameon=False, loc="upper center", fontsize="small")
    notes(figure, NOTE, *captions([solve]))
    return figure


def table(results: Results, solve: Solve) -> Table:
    size = solve.setting.size
    rows = [
        {"Level": level, "Model": modelled(size, level)}
        | {"Model without forwarding": modelled(size, level, forwarding=False)}
        | {"Exchange": solve.exchange_cycles[level], **parts(counters), "Sweep": solve.sweep_cycles[level]}
        for level, counters in enumerate(results.smoother(size))
    ]
    about = f"The model is the paper's formula. {captions([solve])[0]} {NOTE}"
    return Table(f"Clock cycles of one halo exchange and of one sweep at {size}³", rows, about)
