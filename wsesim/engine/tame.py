"""The queues that a kernel's code only sends data to and takes data from, so that their nets can be plain."""

from __future__ import annotations

import numpy as np

from wsesim.image.contents import Image
from wsesim.image.isa import QUEUES, Op, Place, Setting

_ALL = 0xFFFF


def tame_queues(image: Image, shares_outputs: bool) -> np.ndarray:
    """For each kernel a set, in which the input queues come before the output queues."""
    wild, code = np.zeros(len(image.kernels), np.uint16), image.code

    def mark(kernels: np.ndarray, queues: np.ndarray) -> None:
        np.bitwise_or.at(wild, kernels, (1 << queues).astype(np.uint16))

    for op, first in ((Op.TIE_INPUT, 0), (Op.TIE_OUTPUT, QUEUES), (Op.FLUSH, 0)):
        chosen = code[code["op"] == op]
        mark(chosen["kernel"], first + chosen["target"])
    reads_status = (code["op"] == Op.READ_SETTING) & (code["target"] >= Setting.INPUT_STATUS)
    wild[code["kernel"][reads_status]] = _ALL
    vectors = code[code["op"] == Op.VECTOR]
    operations = image.vector_operations[vectors["target"]]
    for role, first in (("destination", QUEUES), ("a", 0), ("b", 0)):
        is_wild = operations["is_irregular"] | operations["control"] & (role == "destination")
        is_wild &= operations[role]["place"] == Place.QUEUE
        mark(vectors["kernel"][is_wild], first + operations[role]["start"]["constant"][is_wild])
    if shares_outputs:
        sends = operations["destination"]["place"] == Place.QUEUE
        queues = operations["destination"]["start"]["constant"][sends]
        threads = np.zeros((len(wild), QUEUES), np.int64)  # that write to each queue
        np.bitwise_or.at(
            threads, (vectors["kernel"][sends], queues), 1 << operations["thread"][sends].astype(int)
        )
        kernels, shared = np.nonzero(np.bitwise_count(threads) > 1)
        mark(kernels, QUEUES + shared)
    return ~wild
