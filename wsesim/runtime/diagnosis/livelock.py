"""A run that meets its cycle limit: where PEs spin, and where the others wait."""

from __future__ import annotations

import networkx as nx
import numpy as np

from wsesim.engine.state import NEVER
from wsesim.errors import CycleLimit, Source, counted
from wsesim.lowered.isa import MAIN_THREAD, NONE
from wsesim.runtime.diagnosis.scene import Remark, Scene, abridged

_ANYWHERE = -2  # the spot of a PE that executes outside any `while`


def livelock(scene: Scene) -> CycleLimit:
    tiles, limit = scene.tiles, scene.cycle
    has_task = (tiles["pc"] != NONE) | (tiles["activated"] & ~tiles["blocked"] != 0)
    is_recent = (tiles["accounted"] > limit) | (tiles["finish"] > limit)
    busy = has_task | tiles["holds_host"] | (tiles["running"] != 0) | is_recent & (tiles["kernel"] != NONE)
    spins = has_task & (tiles["running"] >> MAIN_THREAD == 0) | (tiles["ready"] >= limit) & (
        tiles["ready"] < NEVER
    )
    loops = _loops(scene)
    # PEs in one loop are at different lines of it, so the loop is what they have in common.
    spots = np.select([loops != NONE, spins], [len(scene.image.code) + loops, _ANYWHERE], scene.spots())
    groups = scene.groups(busy, spots)
    rule = f"still running at the limit of {limit:,} cycles"
    fix = "raise the limit (--max-cycles), or "
    if not groups:
        fix += "look for a route that goes in a circle"
        return scene.diagnose(CycleLimit, int(tiles["finish"].argmax()), [], f"{rule}, in routers alone", fix)

    def suspicion(pes: np.ndarray) -> tuple[bool, bool]:
        return bool(spins[pes].any()), bool(loops[pes[0]] != NONE)

    first = groups.pop(max(range(len(groups)), key=lambda number: suspicion(groups[number])))
    shown, rest = abridged(groups)
    details = [
        line for pes in (first, *shown) for line in scene.describe(pes, _remarks(scene, pes[0], loops))
    ]
    pe = int(first[0])
    if loops[pe] != NONE:
        lines = scene.stack(pe, loops[pe])
        fix += "see that this loop can end: no other task runs until it does"
    else:
        lines = _lines(scene, pe)
        fix += "look for tasks or states that start one another without end"
    return scene.diagnose(CycleLimit, pe, lines, rule, fix, details + rest)


def _loops(scene: Scene) -> np.ndarray:
    """For each PE, the innermost `while` that it is in, be that in a caller."""
    tiles, listing, around = scene.tiles, scene.listing, scene.listing.while_loops()
    pcs = np.where(tiles["running"] >> MAIN_THREAD, tiles["threads"]["pc"][:, MAIN_THREAD], tiles["pc"])
    loops, y, x = np.full(tiles.size, NONE), tiles["y"].copy(), tiles["x"].copy()
    for _ in around:  # no stack is deeper, unless a checkpoint was altered
        if (pcs == NONE).all():
            break
        loops = np.where((loops == NONE) & (pcs != NONE), around[pcs], loops)
        pcs = listing.callers(pcs, scene.wafer.registers, y, x)
    return loops


def _lines(scene: Scene, pe: int) -> list[Source]:
    return scene.stack(pe) or scene.last_line(pe)


def _remarks(scene: Scene, pe: int, loops: np.ndarray) -> list[Remark]:
    remarks, tile = list(scene.remarks(pe)) or [("is idle", [])], scene.tiles[pe]
    if loops[pe] != NONE:
        spin: Remark = "is in the loop", [scene.image.sources[loops[pe]]]
        return [spin, *remarks[not tile["running"] >> MAIN_THREAD :]]
    if (tile["pc"] != NONE or tile["activated"]) and not tile["running"] >> MAIN_THREAD:
        tasks = f"has started {counted(tile['counters']['tasks'], 'task')}{_round_of_states(scene, pe)}"
        remarks.insert(1, (tasks, []))
    return remarks


def _round_of_states(scene: Scene, pe: int) -> str:
    """The shortest way from the PE's state back to it."""
    number = scene.tiles["kernel"][pe]
    machines = zip(scene.image.kernels[number].state_machines, scene.state_numbers(number, pe), strict=True)
    for states, now in machines:
        graph, name = nx.DiGraph(states.transitions), states.names.get(int(now))
        if name in graph:
            ways = nx.shortest_path(graph, name)
            if rounds := [[*way, name] for last, way in ways.items() if graph.has_edge(last, name)]:
                shortest = min(rounds, key=len)
                return f", and its states can repeat: {' -> '.join(shortest)}"
    return ""
