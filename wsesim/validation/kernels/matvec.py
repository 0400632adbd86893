"""y += A x on one PE, a column at a time."""

import numpy as np

from wsesim import Runtime
from wsesim.validation.kernels.harness import CslLayout, CslProgram, sample, span


class Matvec(CslProgram):
    form: str  # map or loop
    bits: int
    columns: int
    rows: int
    shift: int  # elements by which A starts past a 16-byte boundary

    def csl_layout(self) -> CslLayout:
        sizes = {"columns": self.columns, "rows": self.rows, "shift": self.shift}
        return CslLayout().place("matvec", mapped=self.form == "map", half=self.bits == 16, **sizes)

    def host(self, runtime: Runtime) -> dict:
        x, matrix = sample(self.columns, largest=3), sample(self.columns, self.rows, largest=3)
        runtime.write("x", x)
        runtime.write("matrix", np.append(np.zeros(self.shift), matrix))
        runtime.launch("go")
        np.testing.assert_array_equal(runtime.read("y")[0, 0], x @ matrix)
        return {"cycles": span(runtime)}
