"""Warnings at the end of a run. To add a kind, write a function like these and list it in `CHECKS`."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice

import numpy as np

from wsesim.engine.jit.primitives import bits
from wsesim.errors import ProgramWarning, Spelling, counted
from wsesim.image.isa import NONE, Bound
from wsesim.observe.diagnosis.strays import strays
from wsesim.observe.diagnosis.wafer_view import MAX_GROUPS, WaferView, quote

# Some clashes cannot be avoided, so only those that matter to the run's length are worth a warning.
_CLASH_SHARE = 0.2
_CLASH_CYCLES = 1000
_DOUBTS = {
    Bound.LENGTHS: (
        "the operands differ in length, with {} elements in one, and the shortest is followed",
        "give them one length",
    ),
    Bound.SYMBOL: (
        "index {} is outside the array, where the chip keeps other data",
        "check it, or enlarge the array",
    ),
}


def leftover_wavelets(view: WaferView) -> ProgramWarning | None:
    found = list(islice(strays(view), MAX_GROUPS + 1))
    if not found:
        return None
    details = [stray.describe(view) for stray in found[:MAX_GROUPS]] + ["and more"] * (
        len(found) > MAX_GROUPS
    )
    pe, lines = found[0].sender(view), []
    if pe == NONE:
        pe = int(found[0].pes[0])
    elif (queue := view.tied_queue(pe, "output", found[0].color)) != NONE:
        lines = (
            list(filter(None, [view.last_use(pe, "output", queue)])) or view.uses(pe, "output", queue)[-1:]
        )
    rule, fix = "wavelets were sent and never received", "match the lengths of sends and receives"
    return view.diagnose(ProgramWarning, pe, lines, rule, fix, details)


def merged_activations(view: WaferView) -> ProgramWarning | None:
    merged = view.tiles["counters"]["merged_activations"]
    if not merged.any():
        return None
    tile = view.tiles[merged.argmax()]
    kernel, slots = view.image.kernels[tile["kernel"]], list(bits(tile["merged"]))
    names = " and ".join(kernel.task_names[slot] for slot in slots)
    return _of_counter(
        view,
        merged,
        int(kernel.table["entries"][slots[0]]),
        f"{counted(merged.max(), 'activation')} merged with an earlier one, so {names} ran less often",
        "if each one matters, count them in a variable, or give each cause a task of its own",
    )


def bank_clashes(view: WaferView) -> ProgramWarning | None:
    lost = view.tiles["counters"]["bank_clash_cycles"]
    if lost.max() < max(_CLASH_SHARE * view.cycle, _CLASH_CYCLES):
        return None
    row = view.wafer.machine["sram.banks"] * view.wafer.machine["sram.bank_bytes"]
    return _of_counter(
        view,
        lost,
        int(view.tiles["clash_pc"][lost.argmax()]),
        f"bank clashes cost {lost.max():,} cycles, {lost.max() / view.cycle:.0%} of the run",
        f"pad arrays so that sources differ modulo {row} bytes, and avoid even strides; "
        f"{Spelling.of('profile', True)} names the arrays, and the padding if any helps",
    )


def first_nan(view: WaferView) -> ProgramWarning | None:
    rule = "this is the first operation to give a NaN"
    fix = "check its operands for 0 / 0, an infinity, a negative root, or a NaN from the host"
    return _of_notice(view, "nan", rule, fix, lambda _: [])


def failed_check(view: WaferView) -> ProgramWarning | None:
    doubts = view.tiles["doubt"]
    pes = np.flatnonzero(doubts["pc"])
    if not len(pes):
        return None
    _, pc, value = doubts[pes[doubts["cycle"][pes].argmin()]].tolist()
    rule, fix = _DOUBTS[Bound(view.image.code[pc]["target"])]
    return _of_notice(view, "doubt", rule.format(value), fix, lambda _: [])


def overwritten_send(view: WaferView) -> ProgramWarning | None:
    def details(pe: int) -> list[str]:
        return [
            "that send was started at",
            *quote([view.image.debug.sources[view.tiles["overwritten_pc"][pe]]]),
        ]

    rule = "this writes elements that a microthread has yet to send"
    return _of_notice(
        view, "overwrite", rule, "wait for the send's completion, or use a second buffer", details
    )


def _of_counter(view: WaferView, counter: np.ndarray, pc: int, rule: str, fix: str) -> ProgramWarning:
    """Names the worst PE. A counter does not know the states in which it went up."""
    pes, place = np.flatnonzero(counter), view.place(int(counter.argmax()))
    details = [f"in all {counter.sum():,}, on {view.name(pes)}"] * (len(pes) > 1)
    return ProgramWarning(
        rule, fix, view.image.debug.sources[pc], pe=place, cycle=view.cycle, details=details
    )


def _of_notice(
    view: WaferView, kind: str, rule: str, fix: str, details_of: Callable[[int], list[str]]
) -> ProgramWarning | None:
    """Names the earliest."""
    notices = view.tiles[kind]
    pes = np.flatnonzero(notices["pc"])
    if not len(pes):
        return None
    pe = int(pes[notices["cycle"][pes].argmin()])
    cycle, pc, number = notices[pe].tolist()
    machines = view.image.kernels[view.tiles["kernel"][pe]].state_machines
    state = machines[0].names.get(number) if machines else None
    details = details_of(pe) + [f"it happens on {view.name(pes)}"] * (len(pes) > 1)
    source = view.image.debug.sources[pc]
    return ProgramWarning(rule, fix, source, pe=view.place(pe), cycle=cycle, state=state, details=details)


CHECKS: list[Callable[[WaferView], ProgramWarning | None]] = [
    leftover_wavelets,
    failed_check,
    overwritten_send,
    merged_activations,
    first_nan,
    bank_clashes,
]
