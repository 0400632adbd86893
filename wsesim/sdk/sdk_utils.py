"""The SDK's `sdk_utils`: between narrow elements and the 32-bit slots of a copy."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from wsesim.errors import CallError


def memcpy_view(arr: np.ndarray, datatype: DTypeLike) -> np.ndarray:
    """A view of the low bits of each 32-bit slot."""
    size = np.dtype(datatype).itemsize
    if arr.itemsize != 4 or size not in (1, 2, 4):
        rule = f"memcpy_view cannot show {arr.dtype} as {np.dtype(datatype)}"
        raise CallError(rule, "give an array of 32-bit slots, and a type of 8 to 32 bits")
    return arr.view(datatype)[..., :: 4 // size]


def input_array_to_u32(np_arr: np.ndarray, sentinel: int | None, fast_dim_sz: int) -> np.ndarray:
    """A flat array of slots. With any sentinel, a 16-bit element has its index in its row above it."""
    flat = np.ravel(np_arr)
    if flat.itemsize not in (2, 4):
        rule = f"input_array_to_u32 cannot take {flat.dtype}"
        raise CallError(rule, "give elements of 16 or 32 bits")
    slots = flat.view(f"u{flat.itemsize}").astype(np.uint32)
    if flat.itemsize == 2 and sentinel is not None:
        index_in_row = (np.arange(flat.size) % fast_dim_sz).astype(np.uint32)
        slots |= index_in_row << 16
    return slots


def calculate_cycles(timestamp_buf: np.ndarray) -> np.int64:
    """From the first to the second of two 48-bit timestamps that lie in three 32-bit words."""
    data = np.ascontiguousarray(timestamp_buf).tobytes()
    if len(data) != 12:
        rule = f"calculate_cycles needs 12 bytes, not {len(data):,}"
        raise CallError(rule, "give one PE's three 32-bit words")
    return np.int64(int.from_bytes(data[6:], "little") - int.from_bytes(data[:6], "little"))
