"""Warnings at the end of a run. To add a kind, write a function like these and list it in `CHECKS`."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

import numpy as np

from wsesim.errors import ProgramWarning
from wsesim.lowered.isa import NONE
from wsesim.runtime.diagnosis.scene import MAX_GROUPS, Scene, count
from wsesim.runtime.diagnosis.strays import strays

# Some clashes cannot be avoided, so only those that matter to the run's length are worth a warning.
_CLASH_SHARE = 0.2
_CLASH_CYCLES = 1000


def leftover_wavelets(scene: Scene) -> ProgramWarning | None:
    found = list(islice(strays(scene), MAX_GROUPS + 1))
    if not found:
        return None
    details = [stray.describe(scene) for stray in found[:MAX_GROUPS]] + ["and more"] * (
        len(found) > MAX_GROUPS
    )
    pe, lines = found[0].sender(scene), []
    if pe == NONE:
        pe = int(found[0].pes[0])
    elif (queue := scene.tied_queue(pe, "output", found[0].color)) != NONE:
        lines = (
            list(filter(None, [scene.last_use(pe, "output", queue)])) or scene.uses(pe, "output", queue)[-1:]
        )
    rule, fix = "wavelets were sent and never received", "match the lengths of sends and receives"
    return scene.diagnose(ProgramWarning, pe, lines, rule, fix, details)


def merged_activations(scene: Scene) -> ProgramWarning | None:
    merged = scene.tiles["counters"]["merged_activations"]
    if not merged.any():
        return None
    return _of_counter(
        scene,
        merged,
        f"{count(merged.max(), 'activation')} merged with an earlier one, so a task ran less often",
        "if each one matters, count them in a variable, or give each cause a task of its own",
    )


def bank_clashes(scene: Scene) -> ProgramWarning | None:
    lost = scene.tiles["counters"]["bank_clash_cycles"]
    if lost.max() < max(_CLASH_SHARE * scene.cycle, _CLASH_CYCLES):
        return None
    row = scene.wafer.machine["sram.banks"] * scene.wafer.machine["sram.bank_bytes"]
    return _of_counter(
        scene,
        lost,
        f"bank clashes cost {lost.max():,} cycles, {lost.max() / scene.cycle:.0%} of the run",
        f"pad arrays so that sources differ modulo {row} bytes, and avoid even strides; "
        "two sources that each cover all banks clash wherever they lie",
    )


def _of_counter(scene: Scene, counter: np.ndarray, rule: str, fix: str) -> ProgramWarning:
    """Names the worst PE. A counter knows no line, nor the state in which it went up."""
    pes = np.flatnonzero(counter)
    details = [f"in all {counter.sum():,}, on {scene.name(pes)}"] * (len(pes) > 1)
    return ProgramWarning(
        rule, fix, pe=scene.place(int(counter.argmax())), cycle=scene.cycle, details=details
    )


CHECKS: list[Callable[[Scene], ProgramWarning | None]] = [leftover_wavelets, merged_activations, bank_clashes]
