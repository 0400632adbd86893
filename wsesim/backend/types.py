"""The types of scalars and of the elements of vectors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wsesim.errors import CompileError, Source, quoted
from wsesim.image.contents import bf16_bits, bf16_values
from wsesim.image.isa import Type


@dataclass(frozen=True)
class ScalarType:
    name: str
    code: Type
    dtype: np.dtype

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f" or self.code is Type.BF16

    @property
    def bytes(self) -> int:
        return self.dtype.itemsize

    def holds(self, value: int) -> bool:
        return np.iinfo(self.dtype).min <= value <= np.iinfo(self.dtype).max

    def __call__(self, value: Any) -> Any:
        """In PE code this converts. On the host it gives the NumPy scalar, which for bf16 is a float32."""
        try:
            if self.code is Type.BF16:
                return bf16_values(bf16_bits(np.float64(value)))[()]
            return self.dtype.type(value)
        except (OverflowError, TypeError, ValueError):
            rule, fix = f"{quoted(value)} is no {self}", "give a number that the type can hold"
            raise CompileError(rule, fix, Source.of_caller(past_libraries=True)) from None

    def __repr__(self) -> str:
        return self.name


I16, U16, F16, I32, U32, F32, BF16 = (ScalarType(code.name.lower(), code, code.dtype) for code in Type)
CONTINUATION = replace(U16, name="Continuation")  # the address of a procedure
GHOST = replace(I32)  # an i32 in all but identity. Only the simulator's checks read it, so moves are free
