"""A critical path, as users get it."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from wsesim.errors import Source

CAUSES = {
    "vector": "vector operations",
    "bank_clash": "bank clashes",
    "scalar": "scalar code",
    "declared": "declared routines",
    "transfer": "wavelets in a row",
    "hop": "crossing the fabric",
    "link": "a shared link",
    "backpressure": "waiting for room",
    "datapath": "threads taking turns",
    "thread": "starting and ending threads",
    "launch": "the host's launches",
    "copy": "the host's copies",
    "stream": "the host's streams",
    "other": "other waits",
}
NO_ADVICE = "No known kind of bottleneck would gain 1%, so start with the top lines of the path."
KINDS = tuple(CAUSES)
OF_HOST = ("launch", "copy", "stream")
SEGMENT = np.dtype([(name, np.int64) for name in ("x", "y", "start", "end", "kind", "line")])
MAX_SEGMENTS = 25_000  # in JSON, and in a trace


@dataclass(frozen=True, eq=False)
class CriticalPath:
    """Its segments follow one another from cycle 0 to `cycles`, the host's copies included."""

    cycles: int
    segments: np.ndarray = field(repr=False)  # of `SEGMENT`; `kind` indexes `kinds`, and `line` `lines`
    lines: list[Source | None] = field(repr=False)
    by_line: np.ndarray = field(repr=False)  # [line, kind]: cycles
    by_pe: np.ndarray = field(repr=False)  # [y, x]: cycles, without the host's
    kinds: tuple[str, ...] = field(default=KINDS, repr=False)

    @property
    def causes(self) -> dict[str, int]:
        """Cycles by kind, the most first."""
        return _ranked(self.by_line.sum(axis=0))

    def ranked_lines(self) -> list[tuple[Source | None, dict[str, int]]]:
        order = np.argsort(-self.by_line.sum(axis=1), kind="stable").tolist()
        return [(self.lines[line], causes) for line in order if (causes := _ranked(self.by_line[line]))]


def coarsened(segments: np.ndarray, most: int) -> np.ndarray:
    """At most so many. Each stands for several in a row, and is named after what takes most of their time."""
    if len(segments) <= most:
        return segments
    merged = []
    for group in np.array_split(segments, most):
        cycles = Counter[tuple[int, ...]]()
        for x, y, start, end, kind, line in (rows := group.tolist()):
            cycles[x, y, kind, line] += end - start
        x, y, kind, line = max(cycles, key=cycles.__getitem__)
        merged.append((x, y, rows[0][2], rows[-1][3], kind, line))
    return np.array(merged, SEGMENT)


def _ranked(cycles: np.ndarray) -> dict[str, int]:
    return {KINDS[kind]: int(cycles[kind]) for kind in np.argsort(-cycles, kind="stable") if cycles[kind]}
