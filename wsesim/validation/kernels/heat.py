"""Explicit steps of the heat equation on a row of PEs, which exchange one ghost cell each way."""

import numpy as np

from wsesim import Runtime
from wsesim.validation.kernels.harness import CslLayout, CslProgram, sample, spans
from wsesim.validation.kernels.routes import route_chain, row

ALPHA = 0.25
FEW_STEPS, MANY_STEPS = 10, 100


class Heat(CslProgram):
    cells: int
    pes: int = 8
    padded: bool = False
    computes: bool = True

    def csl_layout(self) -> CslLayout:
        layout = CslLayout(self.pes)
        from_west, to_east = route_chain(layout, 0, row(self.pes))
        from_east, to_west = route_chain(layout, 2, row(self.pes)[::-1])
        return layout.place(
            "heat",
            cells=self.cells,
            padding=int(self.padded),
            computes=self.computes,
            has_west=layout.x > 0,
            has_east=layout.x < self.pes - 1,
            to_east_color=to_east,
            from_east_color=from_east,
            to_west_color=to_west,
            from_west_color=from_west,
        )

    def host(self, runtime: Runtime) -> dict:
        few, many = (self._time(runtime, steps) for steps in (FEW_STEPS, MANY_STEPS))
        return {"cycles": (many - few) / (MANY_STEPS - FEW_STEPS)}

    def _time(self, runtime: Runtime, steps: int) -> int:
        u = sample(self.pes * self.cells)
        memory = np.pad(u.reshape(self.pes, -1), ((0, 0), (1, 1 + self.padded + self.cells)))
        runtime.write("u", memory)
        runtime.write("alpha", ALPHA)
        runtime.write("steps", steps)
        runtime.launch("go")
        for _ in range(steps):
            before = np.pad(u, 1)
            u = u + self.computes * ALPHA * np.diff(before, 2)
        found = runtime.read("u")[0, :, : self.cells + 2]
        np.testing.assert_allclose(found[:, 1:-1].ravel(), u, atol=1e-4)
        np.testing.assert_allclose(found[:, 0], before[: -2 : self.cells], atol=1e-4)
        np.testing.assert_allclose(found[:, -1], before[self.cells + 1 :: self.cells], atol=1e-4)
        return spans(runtime).max()
