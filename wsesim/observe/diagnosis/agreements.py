"""PEs whose calls of a library do not match. None of them can tell, so the host compares them at rest."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from wsesim.engine.wafer import Wafer
from wsesim.errors import Fault
from wsesim.image.contents import Image
from wsesim.image.debug import Agreement
from wsesim.observe.diagnosis.wafer_view import WaferView, quote


def check_agreements(
    image: Image,
    register: Callable[[int], np.ndarray],
    whole: Callable[[], Wafer],
    cycle: int,
    is_final: bool,
) -> None:
    """A PE may be some calls ahead of the others from one launch to the next, but not past the last.

    `register` gives one of all PEs, and `whole` the wafer.
    """
    placement = image.placement
    for agreement in image.debug.agreements:
        calls, history = np.zeros((2, *placement.shape), np.int64)
        for kernel, registers in agreement.registers.items():
            for values, number in zip((calls, history), registers, strict=True):
                np.copyto(values, register(number), where=placement == kernel)
        pes = np.flatnonzero((agreement.groups >= 0) & np.isin(placement, list(agreement.registers)))
        peers = agreement.groups.flat[pes] << 32 | (0 if is_final else calls.flat[pes] & 0xFFFF_FFFF)
        _, firsts, numbers = np.unique(peers, return_index=True, return_inverse=True)
        models = pes[firsts[numbers]]
        if (differs := history.flat[pes] != history.flat[models]).any():
            raise _fault(WaferView(whole(), cycle), agreement, pes[differs][0], models[differs][0])


def _fault(view: WaferView, agreement: Agreement, pe: int, model: int) -> Fault:
    """A hash does not tell which call it was, so this names all that the two PEs have."""
    rule = "and this PE differ in a library's calls: their number, method, length, type, stride or root"
    fix = "make the same calls in the same order on every PE that takes part"
    kernels = view.image.placement.flat[[pe, model]]
    first, *others = dict.fromkeys(line for kernel in kernels for line in agreement.calls[kernel])
    details = ["the library is also called at", *quote(others)] if others else []
    return view.diagnose(Fault, pe, [first], f"{view.name(model)} {rule}", fix, details)
