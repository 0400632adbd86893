"""The FLOPs and the bytes of SRAM that each instruction stands for."""

from __future__ import annotations

import numpy as np

from wsesim.engine.model.state import Work
from wsesim.image.contents import Image
from wsesim.image.functions import Function
from wsesim.image.isa import ACCESS_BYTES, Op, Place, Type, element_sizes

FLOATS = (Type.F16, Type.F32, Type.BF16)
_FLOPS = np.array([function.meaning.flops for function in Function], np.uint8)


def operations_of(image: Image) -> tuple[np.ndarray, np.ndarray]:
    """By instruction, the function that it computes and its type. Any other counts as a move."""
    code, is_vector = image.code, image.code["op"] == Op.VECTOR
    functions = np.where(code["op"] == Op.COMPUTE, code["function"], Function.MOVE)
    types = code["type"].copy()
    vectors = image.vector_operations[["function", "type"]][code["target"][is_vector]]
    functions[is_vector], types[is_vector] = vectors["function"], vectors["type"]
    return functions, types


def work_of(image: Image) -> np.ndarray:
    """For one element. A factor or a scalar operand lies in a register."""
    code, work = image.code, Work.zeros(len(image.code))
    functions, types = operations_of(image)
    work["flops"] = _FLOPS[functions] * np.isin(types, FLOATS)
    for op, size in ACCESS_BYTES.items():
        work["sram_bytes"][code["op"] == op] = size
    is_vector = code["op"] == Op.VECTOR
    places = [image.vector_operations[role]["place"] for role in ("destination", "a", "b")]
    in_memory = np.sum(np.array(places) >= Place.MEMORY, axis=0)
    work["sram_bytes"][is_vector] = in_memory[code["target"][is_vector]] * element_sizes(types[is_vector])
    return work
