"""A critical path as the report draws it. Its clock leaves out the host's copies, as the playback's does."""

from typing import Any

import numpy as np

from wsesim.observe.critical_path import CAUSES, KINDS, NO_ADVICE, OF_HOST, CriticalPath
from wsesim.observe.profile import code_of
from wsesim.observe.report.maps import Bins, packed
from wsesim.observe.summary import place_of

MAX_LINES, MAX_PES, MAX_STOPS, COLUMNS = 40, 10, 50_000, 400


def path_data(path: CriticalPath, bins: Bins) -> dict[str, Any]:
    segments = path.segments[path.segments["kind"] != KINDS.index("copy")].copy()
    lengths = segments["end"] - segments["start"]
    segments["end"] = np.cumsum(lengths)
    segments["start"] = segments["end"] - lengths
    busiest = np.argsort(-path.by_pe, axis=None, kind="stable")[:MAX_PES]
    return {
        "cycles": path.cycles,
        "names": CAUSES,
        "no_advice": NO_ADVICE,
        "causes": path.causes,
        "lines": [
            place_of(source) | {"text": code_of(source) if source else "", "causes": causes}
            for source, causes in path.ranked_lines()[:MAX_LINES]
        ],
        "pes": [
            {"x": x, "y": y, "cycles": int(path.by_pe[y, x])}
            for y, x in np.transpose(np.unravel_index(busiest, path.by_pe.shape)).tolist()
            if path.by_pe[y, x]
        ],
        "map": packed(bins.mean(path.by_pe)),
        "stops": packed(_stops(segments), "<f8"),
        "columns": _columns(segments),
    }


def _stops(segments: np.ndarray) -> np.ndarray:
    """Where the path works or turns: x, y, the cycle of its arrival, and whether the host has brought it."""
    if not len(segments):
        return np.zeros((0, 4))
    by_host = np.isin(segments["kind"], [KINDS.index(kind) for kind in OF_HOST])
    places = np.stack([segments["x"], segments["y"]], axis=-1)
    firsts = np.flatnonzero(np.concatenate([[True], np.diff(places, axis=0).any(axis=1)]))
    stops = np.column_stack([places[firsts], segments["start"][firsts], by_host[firsts]])
    steps = np.diff(stops[:, :2], axis=0)
    goes_straight = np.zeros(len(stops), bool)
    goes_straight[1:-1] = (steps[1:] == steps[:-1]).all(axis=1)
    only_passes = np.logical_and.reduceat(segments["kind"] == KINDS.index("hop"), firsts)
    stops = stops[~(goes_straight & only_passes)]
    return stops[:: len(stops) // MAX_STOPS + 1]


def _columns(segments: np.ndarray) -> dict[str, str]:
    """By kind, its share of each equal part of the time, as bytes."""
    ends, columns = np.concatenate([[0], segments["end"]]), {}
    edges = np.linspace(0, ends[-1], COLUMNS + 1)
    for kind in np.unique(segments["kind"]).tolist():
        so_far = np.concatenate([[0], np.cumsum(np.diff(ends) * (segments["kind"] == kind))])
        columns[KINDS[kind]] = packed(np.rint(255 * np.diff(np.interp(edges, ends, so_far)) / edges[1]), "u1")
    return columns
