"""A walk's stretches and a replay's steps, put together."""

import numpy as np

from wsesim.engine.model.state import BANK_CLASH, CHARGES, Activity
from wsesim.engine.profile_arrays import ProfileArrays
from wsesim.errors import Source
from wsesim.image.contents import Image
from wsesim.observe.critical_path import KINDS, OF_HOST, SEGMENT, CriticalPath
from wsesim.observe.path.walk import CORE, Walk

_NAMES = {Activity.VECTOR: "vector", Activity.SCALAR: "scalar", Activity.DECLARED: "declared"}
_NAMES_OF_CHARGES = [
    "bank_clash" if charge == BANK_CLASH else _NAMES.get(Activity(charge), "other")
    for charge in range(CHARGES)
]
_KIND_OF_CHARGE = np.array([KINDS.index(name) for name in _NAMES_OF_CHARGES])


def assemble(image: Image, walk: Walk, recording: ProfileArrays, cycles: int) -> CriticalPath:
    numbers: dict[Source | None, int] = {None: 0}
    charged = recording.arrays["on_path"]["cycles"].sum(axis=0)
    pcs = np.flatnonzero(charged.any(axis=1))
    line_of = np.zeros(len(image.code) + 1, np.int64)  # the last is for NONE
    for pc in pcs[pcs > 0].tolist():
        line_of[pc] = numbers.setdefault(image.debug.sources[pc], len(numbers))
    rows = []
    for stretch in walk.stretches:
        if stretch.kind != CORE:
            y, x = divmod(stretch.tile, image.width)
            line = numbers.setdefault(stretch.source, len(numbers))
            rows.append((x, y, stretch.start, stretch.end, KINDS.index(stretch.kind), line))
    outside = np.array(rows, SEGMENT)
    by_line = np.zeros((len(numbers), len(KINDS)), np.int64)
    np.add.at(by_line, (outside["line"], outside["kind"]), outside["end"] - outside["start"])
    np.add.at(by_line, (line_of[pcs, np.newaxis], _KIND_OF_CHARGE), charged[pcs])
    segments = np.concatenate([outside, _in_cores(image, recording, line_of)])
    segments = segments[np.argsort(segments["start"])]
    on_mesh = segments[~np.isin(segments["kind"], [KINDS.index(kind) for kind in OF_HOST])]
    by_pe = np.zeros(image.placement.shape, np.int64)
    np.add.at(by_pe, (on_mesh["y"], on_mesh["x"]), on_mesh["end"] - on_mesh["start"])
    return CriticalPath(cycles, segments, list(numbers), by_line, by_pe)


def _in_cores(image: Image, recording: ProfileArrays, line_of: np.ndarray) -> np.ndarray:
    legs = recording.legs
    owners = np.repeat(np.arange(len(legs)), legs["count"])
    places = np.arange(len(owners)) - (np.cumsum(legs["count"]) - legs["count"])[owners]
    steps, segments = recording.steps[legs["first"][owners] + places], np.zeros(len(owners), SEGMENT)
    segments["y"], segments["x"] = np.divmod(recording.leg_tiles[owners], image.width)
    segments["start"] = np.where(places == 0, legs["start"][owners], np.roll(steps["end"], 1))
    segments["end"], segments["kind"] = steps["end"], _KIND_OF_CHARGE[steps["kind"]]
    segments["line"] = line_of[steps["pc"]]
    return segments
