"""NumPy 1's arithmetic on narrow integers, for host code that was written for the SDK's container.

Nearly every project joins a timestamp as `words[0] + (words[1] << 16) + (words[2] << 32)`. NumPy 1 works
that out in 64 bits. NumPy 2 stays in the 16 bits of the words, and drops all above them without a warning.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from wsesim.errors import is_installed, is_internal

_NARROW = (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32)
_OPERATORS = ("add", "sub", "mul", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")
_ZERO = np.int64(0)  # adding it is three times as quick as converting
_FLAGS_FIELD, _IMMUTABLE = 21, 1 << 8  # tp_flags of CPython's PyTypeObject, and Py_TPFLAGS_IMMUTABLETYPE


def widen_scalars() -> None:
    """In the user's own files, a narrow NumPy scalar and a Python int then give an int64."""
    for kind in _NARROW:
        with _unlocked(kind):
            for name in (f"__{side}{operator}__" for operator in _OPERATORS for side in ("", "r")):
                setattr(kind, name, _widening(getattr(kind, name), getattr(np.int64, name)))


def _widening(narrow: Callable[..., Any], wide: Callable[..., Any]) -> Callable[..., Any]:
    def operate(scalar: np.integer, other: object, *modulus: object) -> Any:
        if type(other) is int and _is_host_code(sys._getframe(1).f_code.co_filename):
            return wide(_ZERO + scalar, other, *modulus)
        return narrow(scalar, other, *modulus)

    return operate


@cache
def _is_host_code(file: str) -> bool:
    """Installed libraries are written for the NumPy that is installed with them."""
    is_standard = file.startswith(os.path.dirname(os.__file__) + os.sep)
    return not (is_standard or is_installed(file) or is_internal(file))


@contextmanager
def _unlocked(kind: type) -> Iterator[None]:
    """NumPy has no setting for this, and Python lets nobody assign to a type that is written in C."""
    flags = ctypes.c_ulong.from_address(id(kind) + _FLAGS_FIELD * ctypes.sizeof(ctypes.c_void_p))
    if flags.value != kind.__flags__:
        raise ImportError("wsesim's stand-in for the SDK needs the usual build of CPython")
    flags.value &= ~_IMMUTABLE
    try:
        yield
    finally:
        flags.value |= _IMMUTABLE
