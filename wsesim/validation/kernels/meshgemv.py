"""One column of WaferLLM's MeshGEMV: f16 products, a sum in two levels and a broadcast, all blocking."""

from collections.abc import Sequence

import numpy as np

from wsesim import Runtime
from wsesim.validation.kernels.harness import CslLayout, CslProgram, sample, spans
from wsesim.validation.kernels.routes import Place, route_chain, route_path

# The published runs take 10 and 100. A simulated period does not vary, so fewer give the same.
WARM_UP_ROUNDS, TIMED_ROUNDS = 2, 3
GROUP_COLORS, COLUMN_COLORS, NORTHWARD, SOUTHWARD = 0, 4, 8, 9
NONE, END, MIDDLE, ROOT = range(4)


def _level(layout: CslLayout, color: int, groups: Sequence[range], root: int) -> dict[str, np.ndarray]:
    """Route one level of the sum: a chain from either end of each group to its root. Returns parameters."""
    role = np.full(layout.x.shape, NONE)
    # A queue that a PE does not use needs a color too, and one of its own.
    inward, from_north, outward = (np.full(layout.x.shape, color + k) for k in (0, 2, 1))
    for group in groups:
        north, south = (group[: root + 1], color + 2, from_north), (group[root:][::-1], color, inward)
        for rows, first_color, into_root in (north, south):
            receives, sends = route_chain(layout, first_color, _path(rows[0], rows[-1]), group.step)
            senders = list(rows[:-1])
            inward[senders], outward[senders] = receives[senders], sends[senders]
            from_north[senders] = color + (first_color - color + 2) % 4
            into_root[rows[-1]] = receives[rows[-1]]
            role[senders], role[rows[0]], role[rows[-1]] = MIDDLE, END, ROOT
    return {"role": role, "inward_color": inward, "from_north_color": from_north, "outward_color": outward}


def _path(first: int, last: int) -> list[Place]:
    step = 1 if last > first else -1
    return [(0, y) for y in range(first, last + step, step)]


class MeshGemv(CslProgram):
    pes: int
    mt: int
    nt: int
    group: int
    group_root: int  # as an offset in the group
    root: int  # as a row

    def csl_layout(self) -> CslLayout:
        layout, roots = CslLayout(1, self.pes), range(self.group_root, self.pes, self.group)
        groups = [range(first, first + self.group) for first in range(0, self.pes, self.group)]
        inner = _level(layout, GROUP_COLORS, groups, self.group_root)
        outer = _level(layout, COLUMN_COLORS, [roots], roots.index(self.root))
        for color, path in ((NORTHWARD, _path(self.root, 0)), (SOUTHWARD, _path(self.root, self.pes - 1))):
            route_path(layout, color, path, path[1:])
        return layout.place(
            "meshgemv",
            mt=self.mt,
            nt=self.nt,
            group_params=inner,
            column_params=outer,
            northward_color=NORTHWARD,
            southward_color=SOUTHWARD,
            broadcast_color=np.where(layout.y < self.root, NORTHWARD, SOUTHWARD),
        )

    def host(self, runtime: Runtime) -> dict:
        x, matrix = sample(self.pes, self.mt, largest=1), sample(self.pes, self.mt, self.nt, largest=1)
        runtime.write("x", x[:, np.newaxis])
        runtime.write("matrix", matrix.reshape(self.pes, 1, -1))
        runtime.write("warm_up_rounds", WARM_UP_ROUNDS)
        runtime.write("rounds", WARM_UP_ROUNDS + TIMED_ROUNDS)
        runtime.launch("go")
        np.testing.assert_array_equal(runtime.read("y")[:, 0], [np.tensordot(x, matrix)] * self.pes)
        return {"cycles": spans(runtime).mean() / TIMED_ROUNDS}
