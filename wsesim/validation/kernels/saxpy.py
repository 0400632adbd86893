"""y = alpha x + y on one PE, in a scalar loop."""

import numpy as np

from wsesim import Runtime
from wsesim.validation.kernels.harness import CslLayout, CslProgram, sample, span

ALPHA = 3.0


class Saxpy(CslProgram):
    elems: int

    def csl_layout(self) -> CslLayout:
        return CslLayout().place("saxpy", elems=self.elems)

    def host(self, runtime: Runtime) -> dict:
        x, y = sample(2, self.elems)
        runtime.write("x", x)
        runtime.write("y", y)
        runtime.write("alpha", ALPHA)
        runtime.launch("go")
        np.testing.assert_array_equal(runtime.read("y")[0, 0], ALPHA * x + y)
        return {"cycles": span(runtime)}
