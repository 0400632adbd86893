"""One blocking memory-to-memory operation between two stamps."""

import numpy as np

from wsesim import Runtime
from wsesim.validation.kernels.harness import CslLayout, CslProgram, sample, span

FACTOR = 3.0  # as in the CSL


class VectorOp(CslProgram):
    op: str  # fmov, fadd, fmul, fmac or scale
    half: bool  # f16 in place of f32
    elems: int
    apart: int  # elements from the start of one array to that of the next
    in_place: bool = False
    stride: int = 1

    @property
    def places(self) -> tuple[slice, slice, slice]:
        """The result and the two sources. The result's array follows those of the sources that are used."""
        starts = (0, self.apart, 2 * self.apart)
        a, b, c = (slice(start, start + self.elems * self.stride, self.stride) for start in starts)
        return a if self.in_place else b if self.op in ("fmov", "scale") else c, a, b

    @property
    def length(self) -> int:
        return max(place.stop for place in self.places)

    def csl_layout(self) -> CslLayout:
        starts = dict(zip(("result_at", "a_at", "b_at"), (place.start for place in self.places), strict=True))
        sizes = {"elems": self.elems, "stride": self.stride, "length": self.length}
        return CslLayout().place("vector_op", op=self.op, half=self.half, **sizes, **starts)

    def host(self, runtime: Runtime) -> dict:
        memory = sample(self.length)
        runtime.write("memory", memory)
        runtime.launch("go")
        result, a, b = (memory[place] for place in self.places)
        outcomes = {"fmov": a, "fadd": a + b, "fmul": a * b, "fmac": a + FACTOR * b, "scale": FACTOR * a}
        result[:] = outcomes[self.op]
        np.testing.assert_array_equal(runtime.read("memory")[0, 0], memory)
        return {"cycles": span(runtime)}
