"""Explaining a run that failed or is suspect: the PE, cycle, state and line, the broken rule and the fix."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

from wsesim.engine.wafer import Wafer
from wsesim.errors import ProgramWarning, SimulationError, Spelling, counted
from wsesim.observe.diagnosis.agreements import check_agreements
from wsesim.observe.diagnosis.deadlock import deadlock, stalled_stream
from wsesim.observe.diagnosis.faults import earliest_fault, missing_route
from wsesim.observe.diagnosis.final_warnings import CHECKS, leftover_wavelets
from wsesim.observe.diagnosis.hazards import hazards
from wsesim.observe.diagnosis.livelock import livelock
from wsesim.observe.diagnosis.wafer_view import WaferView

__all__ = [
    "check_agreements",
    "check_final",
    "cycle_limit",
    "earliest_fault",
    "has_findings",
    "repetition",
    "standstill",
    "stuck_stream",
]


def standstill(wafer: Wafer, cycle: int) -> SimulationError:
    """Why a wafer is at rest with work left to do."""
    view = WaferView(wafer, cycle)
    return missing_route(view) or deadlock(view)


def stuck_stream(wafer: Wafer, cycle: int, number: int) -> SimulationError:
    return stalled_stream(WaferView(wafer, cycle), number)


def cycle_limit(wafer: Wafer, cycle: int, limit: int) -> SimulationError:
    """The limit leaves out the cycles of the host's copies, so it is reached in a later cycle."""
    rule = f"still running at the limit of {limit:,} cycles"
    return livelock(WaferView(wafer, cycle), rule, f"raise the limit ({Spelling.of('max_cycles')}), or ")


def repetition(wafer: Wafer, cycle: int, period: int) -> SimulationError:
    rule = f"the run can never end: its whole state comes back after {counted(period, 'cycle')}"
    return livelock(WaferView(wafer, cycle), rule, "")


def has_findings(wafer: Wafer, cycle: int, is_at_rest: bool) -> bool:
    """Whether `check_final` has something to say. It has if that holds for any strip."""
    view = WaferView(wafer, cycle)
    is_stuck = not wafer.image.is_raw and (wafer.tiles["running"].any() or missing_route(view))
    return bool(is_stuck) or any(_warnings(view, is_at_rest))


def check_final(wafer: Wafer, cycle: int, is_at_rest: bool) -> list[ProgramWarning]:
    """A microthread may wait from one launch to the next, but only in a raw image past the last.

    Returns the warnings that it has given.
    """
    if wafer.tiles["running"].any() and not wafer.image.is_raw:
        raise standstill(wafer, cycle)
    view = WaferView(wafer, cycle)
    if not wafer.image.is_raw and (error := missing_route(view)):
        raise error
    found = list(_warnings(view, is_at_rest))
    for warning in found:
        warnings.warn(warning, stacklevel=1)
    return found


def _warnings(view: WaferView, is_at_rest: bool) -> Iterator[ProgramWarning]:
    checks = (check for check in CHECKS if is_at_rest or check is not leftover_wavelets)
    yield from (warning for check in checks if (warning := check(view)))
    yield from hazards(view)
