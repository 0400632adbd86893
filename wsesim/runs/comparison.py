"""What differs between two results. Cycles are means over the PEs, so that meshes of any size compare."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from wsesim.runs.result import plain
from wsesim.runs.saved import SavedResult


@dataclass(frozen=True)
class Change:
    name: str
    before: float
    after: float

    @property
    def amount(self) -> float:
        return self.after - self.before


def changed_settings(a: SavedResult, b: SavedResult) -> list[tuple[str, Any, Any]]:
    first, second = (
        {"program": result.name, "machine": result.machine}
        | {f"--{name.replace('_', '-')}": value for name, value in plain(result.options).items()}
        | (result.constants if a.activities == b.activities else {})  # two kinds of machine share none
        for result in (a, b)
    )
    return [
        (key, first.get(key), second.get(key)) for key in first | second if first.get(key) != second.get(key)
    ]


def totals(a: SavedResult, b: SavedResult) -> list[Change]:
    counters = [
        name
        for name in ("instructions", "bank_clash_cycles", "exchanged_bytes")
        if name in a.counters and name in b.counters
    ]
    parts = [
        Change("kernel cycles", a.cycles - a.copy_cycles, b.cycles - b.copy_cycles),
        Change("copy cycles", a.copy_cycles, b.copy_cycles),
    ]
    return [
        Change("cycles", a.cycles, b.cycles),
        *(parts if a.copy_cycles or b.copy_cycles else []),
        *([Change("IPUs", a.ipus, b.ipus)] if a.ipus and b.ipus else []),
        *([Change("wafers", a.wafers, b.wafers)] if max(a.wafers, b.wafers) > 1 else []),
        Change("PEs", a.pes, b.pes),
        Change("wavelet hops", a.wavelet_hops, b.wavelet_hops),
        *(Change(name.replace("_", " "), a.counters[name], b.counters[name]) for name in counters),
    ]


def by_activity(a: SavedResult, b: SavedResult) -> list[Change]:
    return _activities(_kernel_activities(a), a, _kernel_activities(b), b)


def _kernel_activities(result: SavedResult) -> dict[str, int]:
    """Without the host's copies, which the counters take for idle cycles and a profile leaves out."""
    cycles = {key: result.counters[f"{key}_cycles"] for key in result.activities}
    if "idle" in cycles:
        cycles["idle"] -= result.copy_cycles * result.pes
    return cycles


def by_state(a: SavedResult, b: SavedResult) -> list[tuple[Change, Change]]:
    """Each state that changed, with the activity that changed most in it. The largest change is first."""
    first, second, changes = a.states or {}, b.states or {}, []
    for name in first | second:
        parts = _activities(first.get(name, {}), a, second.get(name, {}), b)
        before, after = sum(part.before for part in parts), sum(part.after for part in parts)
        reason = max(parts, key=lambda part: abs(part.amount))
        if reason.amount:
            changes.append((Change(name, before, after), reason))
    return sorted(changes, key=lambda pair: -abs(pair[0].amount))


def _activities(
    first: Mapping[str, int], a: SavedResult, second: Mapping[str, int], b: SavedResult
) -> list[Change]:
    names = a.activities | b.activities
    return [
        Change(name, first.get(key, 0) / a.pes, second.get(key, 0) / b.pes) for key, name in names.items()
    ]
