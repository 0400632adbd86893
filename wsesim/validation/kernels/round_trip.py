"""A message goes east along a row and comes back through the routers, timed on the first PE."""

import numpy as np

from wsesim import Runtime
from wsesim.validation.kernels.harness import CslLayout, CslProgram, sample, span
from wsesim.validation.kernels.routes import route_chain, route_path, row

OUT, BACK = 0, 2


class RoundTrip(CslProgram):
    pes: int
    words: int
    adds: bool = False  # whether every PE adds its own vector on the way out

    def csl_layout(self) -> CslLayout:
        layout, last = CslLayout(self.pes), self.pes - 1
        receives, sends = route_chain(layout, OUT, row(self.pes), every=1 if self.adds else last)
        route_path(layout, BACK, row(self.pes)[::-1])
        is_origin, is_last = layout.x == 0, layout.x == last
        return layout.place(
            "round_trip",
            is_origin | is_last | self.adds,
            role=np.where(is_origin, "origin", "add" if self.adds else "pass"),
            words=self.words,
            inward_color=np.where(is_origin, BACK, receives),
            outward_color=np.where(is_last, BACK, sends),
        )

    def host(self, runtime: Runtime) -> dict:
        data = sample(self.pes if self.adds else 1, self.words)
        runtime.write("data", data, w=len(data))
        runtime.launch("arm")
        runtime.launch("go")
        np.testing.assert_array_equal(runtime.read("returned", w=1)[0, 0], data.sum(axis=0))
        return {"cycles": span(runtime)}
