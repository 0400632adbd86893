"""Warnings at the end of a run. To add a kind, write a function like these and list it in `CHECKS`."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

import numpy as np

from wsesim.engine.primitives import bits
from wsesim.errors import ProgramWarning, counted
from wsesim.lowered.isa import NONE
from wsesim.runtime.diagnosis.scene import MAX_GROUPS, Scene, quote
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
    tile = scene.tiles[merged.argmax()]
    kernel, slots = scene.image.kernels[tile["kernel"]], list(bits(tile["merged"]))
    names = " and ".join(kernel.task_names[slot] for slot in slots)
    return _of_counter(
        scene,
        merged,
        int(kernel.table["entries"][slots[0]]),
        f"{counted(merged.max(), 'activation')} merged with an earlier one, so {names} ran less often",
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
        int(scene.tiles["clash_pc"][lost.argmax()]),
        f"bank clashes cost {lost.max():,} cycles, {lost.max() / scene.cycle:.0%} of the run",
        f"pad arrays so that sources differ modulo {row} bytes, and avoid even strides; "
        "two sources that each cover all banks clash wherever they lie",
    )


def first_nan(scene: Scene) -> ProgramWarning | None:
    rule = "this is the first operation to give a NaN"
    fix = "check its operands for 0 / 0, an infinity, a negative root, or a NaN from the host"
    return _of_notice(scene, "nan", rule, fix, lambda _: [])


def overwritten_send(scene: Scene) -> ProgramWarning | None:
    def details(pe: int) -> list[str]:
        return ["that send was started at", *quote([scene.image.sources[scene.tiles["overwritten_pc"][pe]]])]

    rule = "this writes elements that a microthread has yet to send"
    return _of_notice(
        scene, "overwrite", rule, "wait for the send's completion, or use a second buffer", details
    )


def _of_counter(scene: Scene, counter: np.ndarray, pc: int, rule: str, fix: str) -> ProgramWarning:
    """Names the worst PE. A counter does not know the states in which it went up."""
    pes, place = np.flatnonzero(counter), scene.place(int(counter.argmax()))
    details = [f"in all {counter.sum():,}, on {scene.name(pes)}"] * (len(pes) > 1)
    return ProgramWarning(rule, fix, scene.image.sources[pc], pe=place, cycle=scene.cycle, details=details)


def _of_notice(
    scene: Scene, kind: str, rule: str, fix: str, details_of: Callable[[int], list[str]]
) -> ProgramWarning | None:
    """Names the earliest."""
    notices = scene.tiles[kind]
    pes = np.flatnonzero(notices["pc"])
    if not len(pes):
        return None
    pe = int(pes[notices["cycle"][pes].argmin()])
    cycle, pc, number = notices[pe].tolist()
    machines = scene.image.kernels[scene.tiles["kernel"][pe]].state_machines
    state = machines[0].names.get(number) if machines else None
    details = details_of(pe) + [f"it happens on {scene.name(pes)}"] * (len(pes) > 1)
    source = scene.image.sources[pc]
    return ProgramWarning(rule, fix, source, pe=scene.place(pe), cycle=cycle, state=state, details=details)


CHECKS: list[Callable[[Scene], ProgramWarning | None]] = [
    leftover_wavelets,
    overwritten_send,
    merged_activations,
    first_nan,
    bank_clashes,
]
