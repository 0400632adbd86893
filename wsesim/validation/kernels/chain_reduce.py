"""A sum along a row to its east end, timed there from the launch. The launch's skew is part of the time."""

import numpy as np

from wsesim import Runtime
from wsesim.validation.kernels.harness import CslLayout, CslProgram, sample, span
from wsesim.validation.kernels.routes import route_chain, row


class ChainReduce(CslProgram):
    form: str  # what the middle PEs do: stream or store
    pes: int
    words: int

    def csl_layout(self) -> CslLayout:
        layout = CslLayout(self.pes)
        receives, sends = route_chain(layout, 0, row(self.pes))
        roles = np.array(["first", *[self.form] * (self.pes - 2), "last"])
        return layout.place(
            "chain_reduce", role=roles, words=self.words, inward_color=receives, outward_color=sends
        )

    def host(self, runtime: Runtime) -> dict:
        data = sample(self.pes, self.words)
        runtime.write("data", data)
        runtime.launch("go")
        np.testing.assert_array_equal(runtime.read("data")[0, -1], data.sum(axis=0))
        return {"cycles": span(runtime, self.pes - 1)}
