"""In a replay: what the cores do while the critical path runs through them."""

from __future__ import annotations

from wsesim.engine.jit.decorators import compiled, inline
from wsesim.engine.model.state import BANK_CLASH, CHARGES, NEVER, Activity, Chip, Leg, Tile
from wsesim.image.isa import NONE


@inline
def next_leg_start(chip: Chip, tile: Tile, now: int) -> int:
    """Of the tile's first leg that ends after `now`, or NEVER."""
    recording = chip.recording
    observed = recording.observed[tile.index]
    while observed.legs and recording.legs[observed.leg].end <= now:
        observed.leg, observed.legs = observed.leg + 1, observed.legs - 1
    return recording.legs[observed.leg].start if observed.legs else NEVER


@compiled
def charge_legs(chip: Chip, tile: Tile, pc: int, activity: int, start: int, end: int) -> None:
    """An operation's bank clashes are taken to come at its end."""
    observed, clashes = chip.recording.observed[tile.index], 0
    if activity == Activity.VECTOR:
        clashes, observed.clashes = observed.clashes, 0
    _charge(chip, tile, pc, activity, start, end - clashes)
    _charge(chip, tile, pc, BANK_CLASH, end - clashes, end)


@compiled
def _charge(chip: Chip, tile: Tile, pc: int, kind: int, start: int, end: int) -> None:
    recording = chip.recording
    observed = recording.observed[tile.index]
    while max(start, next_leg_start(chip, tile, start)) < end:
        leg = recording.legs[observed.leg]
        start, until = max(start, leg.start), min(end, leg.end)
        recording.on_path[observed.band * chip.code.length + pc].cycles[kind] += until - start
        _add_step(chip, leg, pc, kind, until)
        start = until


@inline
def _add_step(chip: Chip, leg: Leg, pc: int, kind: int, end: int) -> None:
    """Once a leg has no more room, its last step stands for all the rest."""
    recording, is_new = chip.recording, True
    if leg.count:
        last = recording.steps[leg.first + leg.count - 1]
        column, last_column = pc * CHARGES + kind, max(last.pc, 0) * CHARGES + last.kind
        is_new = last.kind != kind or recording.column_of[column] != recording.column_of[last_column]
        if is_new and leg.count == leg.room:
            last.pc, is_new = NONE, False
    leg.count += is_new
    step = recording.steps[leg.first + leg.count - 1]
    step.end = end
    if is_new:
        step.pc, step.kind = pc, kind
