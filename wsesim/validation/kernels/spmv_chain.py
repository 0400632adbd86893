"""One row of a sparse matrix-vector product: local products, then a westward sum. Each PE times itself."""

import numpy as np

from wsesim import Runtime
from wsesim.validation.kernels.harness import CslLayout, CslProgram, sample, spans
from wsesim.validation.kernels.routes import route_chain, row


class SpmvChain(CslProgram):
    pes: int
    words: int
    nonzeros: int  # all in the middle PE, as in the middle rows of a banded matrix

    def csl_layout(self) -> CslLayout:
        layout = CslLayout(self.pes)
        receives, sends = route_chain(layout, 0, row(self.pes)[::-1])
        roles = np.array(["west", *["middle"] * (self.pes - 2), "east"])
        colors = {"inward_color": receives, "outward_color": sends}
        return layout.place("spmv_chain", role=roles, words=self.words, room=self.nonzeros, **colors)

    def host(self, runtime: Runtime) -> dict:
        rows, columns = np.divmod(np.arange(self.nonzeros), self.words)
        values, x = 1.0 + np.arange(self.nonzeros), 10 + sample(self.words)
        block = {"count": self.nonzeros, "rows": rows, "columns": columns, "values": values, "x": x}
        for name, content in block.items():
            runtime.write(name, content, self.pes // 2, w=1)
        runtime.launch("go")
        expected = np.bincount(rows, values * x[columns], self.words)
        np.testing.assert_array_equal(runtime.read("buffer")[0, 0], expected)
        times = spans(runtime)
        return {"min": times.min(), "mean": times.mean(), "max": times.max()}
