"""A run that meets its cycle limit, or repeats itself: where PEs spin, and where the others wait."""

from __future__ import annotations

import networkx as nx
import numpy as np

from wsesim.engine.model.state import NEVER
from wsesim.errors import CycleLimit, Source, counted
from wsesim.image.isa import MAIN_THREAD, NONE
from wsesim.observe.diagnosis.wafer_view import Remark, WaferView, abridged

_ANYWHERE = -2  # the spot of a PE that executes outside any `while`


def livelock(view: WaferView, rule: str, fix: str) -> CycleLimit:
    tiles, limit = view.tiles, view.cycle
    has_task = (tiles["pc"] != NONE) | (tiles["activated"] & ~tiles["blocked"] != 0)
    is_recent = (tiles["accounted"] > limit) | (tiles["finish"] > limit)
    busy = has_task | tiles["holds_host"] | (tiles["running"] != 0) | is_recent & (tiles["kernel"] != NONE)
    spins = has_task & (tiles["running"] >> MAIN_THREAD == 0) | (tiles["ready"] >= limit) & (
        tiles["ready"] < NEVER
    )
    loops = _loops(view)
    # PEs in one loop are at different lines of it, so the loop is what they have in common.
    spots = np.select([loops != NONE, spins], [len(view.image.code) + loops, _ANYWHERE], view.spots())
    groups = view.groups(busy, spots)
    if not groups:
        fix += "look for a route that goes in a circle"
        return view.diagnose(CycleLimit, int(tiles["finish"].argmax()), [], f"{rule}, in routers alone", fix)

    def suspicion(pes: np.ndarray) -> tuple[bool, bool]:
        return bool(spins[pes].any()), bool(loops[pes[0]] != NONE)

    first = groups.pop(max(range(len(groups)), key=lambda number: suspicion(groups[number])))
    shown, rest = abridged(groups)
    details = [line for pes in (first, *shown) for line in view.describe(pes, _remarks(view, pes[0], loops))]
    pe = int(first[0])
    if loops[pe] != NONE:
        lines = view.stack(pe, loops[pe])
        fix += "see that this loop can end: no other task runs until it does"
    else:
        lines = _lines(view, pe)
        fix += "look for tasks or states that start one another without end"
    error = view.diagnose(CycleLimit, pe, lines, rule, fix, details + rest)
    view.blame_merges(error, first[:1])
    return error


def _loops(view: WaferView) -> np.ndarray:
    """For each PE, the innermost `while` that it is in, be that in a caller."""
    tiles, code_index, around = view.tiles, view.code_index, view.code_index.while_loops()
    pcs = np.where(tiles["running"] >> MAIN_THREAD, view.threads["pc"][:, MAIN_THREAD], tiles["pc"])
    loops, (y, x) = np.full(tiles.size, NONE), np.divmod(np.arange(tiles.size), view.image.width)
    for _ in around:  # no stack is deeper, unless a checkpoint was altered
        if (pcs == NONE).all():
            break
        loops = np.where((loops == NONE) & (pcs != NONE), around[pcs], loops)
        pcs = code_index.callers(pcs, view.wafer.registers, y, x)
    return loops


def _lines(view: WaferView, pe: int) -> list[Source]:
    return view.stack(pe) or view.last_line(pe)


def _remarks(view: WaferView, pe: int, loops: np.ndarray) -> list[Remark]:
    remarks, tile = list(view.remarks(pe)) or [("is idle", [])], view.tiles[pe]
    if loops[pe] != NONE:
        spin: Remark = "is in the loop", [view.image.debug.sources[loops[pe]]]
        return [spin, *remarks[not tile["running"] >> MAIN_THREAD :]]
    if (tile["pc"] != NONE or tile["activated"]) and not tile["running"] >> MAIN_THREAD:
        tasks = f"has started {counted(tile['counters']['tasks'], 'task')}{_round_of_states(view, pe)}"
        remarks.insert(1, (tasks, []))
    return remarks


def _round_of_states(view: WaferView, pe: int) -> str:
    """The shortest way from the PE's state back to it."""
    number = view.tiles["kernel"][pe]
    machines = zip(view.image.kernels[number].state_machines, view.state_numbers(number, pe), strict=True)
    for states, now in machines:
        graph, name = nx.DiGraph(states.transitions), states.names.get(int(now))
        if name in graph:
            ways = nx.shortest_path(graph, name)
            if rounds := [[*way, name] for last, way in ways.items() if graph.has_edge(last, name)]:
                shortest = min(rounds, key=len)
                return f", and its states can repeat: {' -> '.join(shortest)}"
    return ""
