"""What the SDK asks of the host's arrays. Its copies move 32-bit slots, and may do so after their calls."""

from __future__ import annotations

import zlib
from collections import deque
from typing import NamedTuple

import numpy as np

from wsesim.errors import Source, warn

_REMEMBERED = 64  # copies, so that a check costs little however many are under way
_NUMBERS = "or leave data_type out to copy numbers"


def unfit_for_slots(array: object) -> tuple[str, str] | None:
    """Why the SDK would refuse it, and the fix."""
    if not isinstance(array, np.ndarray) or array.itemsize != 4 or array.dtype.kind not in "iuf":
        kind = getattr(array, "dtype", type(array).__name__)
        fix = "give each element a 32-bit slot, also one of 16 bits, as sdk_utils.memcpy_view does"
        return f"a copy needs an array of 32-bit elements, not {kind}", fix
    if array.ndim > 1 and not array.flags.c_contiguous:
        return "this array does not lie in memory row by row", "give array.ravel()"
    return None


def warn_if_unfit(array: object) -> None:
    if unfit := unfit_for_slots(array):
        warn(f"the SDK would refuse this: {unfit[0]}", f"{unfit[1]}, {_NUMBERS}", Source.of_caller())


def warn_if_converted(host: np.ndarray, element: np.dtype, is_inbound: bool, source: Source) -> None:
    """Where the bits of a slot are another number than the element's."""
    if host.itemsize != 4 or host.dtype in (np.uint32, element):
        return
    loses_its_sign = element == np.int16 and not is_inbound
    if "f" in (host.dtype.kind, element.kind) or loses_its_sign:
        rule = f"this converts between {host.dtype} and {element}, but the SDK would move the bits"
        warn(rule, f"give a uint32 array with each element's bits, {_NUMBERS}", source)


class _Loan(NamedTuple):
    array: np.ndarray
    checksum: int | None  # of one that is read; None if it is filled
    source: Source


class Loans:
    """The arrays of copies that the host code has not waited for."""

    def __init__(self) -> None:
        self._loans: deque[_Loan] = deque()

    def check(self, array: object, is_inbound: bool, nonblock: bool) -> None:
        """Before a copy that reads the array, if it is inbound, or else fills it."""
        if not isinstance(array, np.ndarray):
            return
        loans, self._loans = self._loans, deque()
        for loan in loans:
            is_read = loan.checksum is not None
            if (is_read and is_inbound) or not np.shares_memory(loan.array, array):
                self._loans.append(loan)
            elif is_read:
                _give_back(loan)
            elif is_inbound or nonblock:
                rule = f"the copy at {loan.source} may still fill this array, which is a race in the SDK"
                warn(rule, "wait for that copy with task_wait, or use another array", Source.of_caller())

    def lend(self, array: object, is_inbound: bool) -> None:
        if isinstance(array, np.ndarray):
            self._loans.append(_Loan(array, _checksum(array) if is_inbound else None, Source.of_caller()))
            if len(self._loans) > _REMEMBERED:
                _give_back(self._loans.popleft())

    def end(self) -> None:
        """The host code waits for something, which may tell it that these copies are through."""
        while self._loans:
            _give_back(self._loans.popleft())


def _give_back(loan: _Loan) -> None:
    if loan.checksum is not None and loan.checksum != _checksum(loan.array):
        rule = "this copy's array was changed before the host code waited, so the SDK may send either values"
        warn(rule, "wait for the copy with task_wait first, or give it an array of its own", loan.source)


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(array).data)
