"""The `profile` of a JSON result. It is summed over the PEs, and so stays small."""

from typing import Any

from wsesim.errors import Source, public_path
from wsesim.observe.critical_path import KINDS, MAX_SEGMENTS, CriticalPath, coarsened
from wsesim.observe.findings import Advice, Clash
from wsesim.observe.profile import Line, Profile, all_activities, cycles_by_state, ranked_lines, work_by

TOP_LINES = 20


def summarise(profile: Profile) -> dict[str, Any]:
    states = cycles_by_state(profile)
    summary = {
        "activities": all_activities(states),
        "states": states,
        "lines": [plain_line(line) for line in ranked_lines(profile)[:TOP_LINES]],
        **plain_findings(profile),
    }
    if path := profile.critical_path:
        summary["critical_path"] = _plain_path(path)
    return summary


def plain_findings(profile: Profile) -> dict[str, Any]:
    """The part that the report shows as it is."""
    clashes = [_placed(clash) | {"operands": list(map(vars, clash.operands))} for clash in profile.clashes]
    findings = {
        "work": _plain_work(profile),
        "latencies": list(map(vars, profile.latencies)),
        "bank_clashes": clashes,
        "assumed": vars(profile.assumed) | {"share": profile.assumed.share},
    }
    if profile.critical_path:
        findings["advice"] = list(map(_placed, profile.advice))
    return findings


def plain_line(line: Line) -> dict[str, Any]:
    figures = {"cycles": line.cycles, "activities": line.activities, "bank_clash": line.bank_clash}
    return place_of(line.source) | figures


def place_of(source: Source | None) -> dict[str, Any]:
    return {"file": source and public_path(source.file), "line": source and source.line}


def _placed(finding: Clash | Advice) -> dict[str, Any]:
    fields = dict(vars(finding))
    return place_of(fields.pop("source")) | fields


def _plain_work(profile: Profile) -> dict[str, Any]:
    by_state = zip(profile.states, profile.work_by_state.tolist(), strict=True)
    by_line = list(work_by(profile, lambda work: work.source).items())[:TOP_LINES]
    return {
        "types": work_by(profile, lambda work: work.operation),
        "states": {
            name: {"flops": flops, "sram_bytes": size} for name, (flops, size) in by_state if flops or size
        },
        "lines": [place_of(source) | work for source, work in by_line],
    }


def _plain_path(path: CriticalPath) -> dict[str, Any]:
    lines = [
        place_of(source) | {"cycles": sum(causes.values()), "causes": causes}
        for source, causes in path.ranked_lines()[:TOP_LINES]
    ]
    places = [place_of(source) for source in path.lines]
    segments = [
        {"pe": [x, y], "start": start, "end": end, "kind": KINDS[kind]} | places[line]
        for x, y, start, end, kind, line in coarsened(path.segments, MAX_SEGMENTS).tolist()
    ]
    return {"cycles": path.cycles, "causes": path.causes, "lines": lines, "segments": segments}
