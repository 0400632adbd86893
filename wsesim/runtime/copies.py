"""The arguments of the host's copies, as the Cerebras SDK has them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike

from wsesim.errors import InputError
from wsesim.runtime.streams import Stream
from wsesim.runtime.symbols import Region


class MemcpyOrder(Enum):
    """How a flat host array is indexed [h][w][element]: the element varies fastest, or h does."""

    ROW_MAJOR = "C"
    COL_MAJOR = "F"


class MemcpyDataType(Enum):
    MEMCPY_16BIT = 2
    MEMCPY_32BIT = 4


@dataclass(frozen=True)
class Handle:
    """A copy or a launch. Only a streaming copy can be unfinished when its call returns."""

    _stream: Stream | None = None


def as_array(values: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError("the values do not form an array", "give rows of one length") from None


def copy_shape(
    height: int,
    width: int,
    count: int,
    host: np.ndarray,
    data_type: MemcpyDataType | None,
    order: MemcpyOrder,
) -> tuple[int, int, int]:
    if not isinstance(order, MemcpyOrder) or not isinstance(data_type, MemcpyDataType | None):
        raise InputError(
            "order or data_type is of the wrong kind", "use members of MemcpyOrder and MemcpyDataType"
        )
    if not isinstance(count, int | np.integer) or host.size != height * width * count:
        rule = (
            f"the host array has {host.size} elements, not h * w * elem_per_pe = {height} * {width} * {count}"
        )
        raise InputError(rule, "make the two agree")
    if not count:
        raise InputError("elem_per_pe cannot be 0", "copy at least one element")
    return height, width, count


def of_width(region: Region, data_type: MemcpyDataType | None) -> Region:
    if data_type and data_type.value != region.dtype.itemsize:
        raise InputError(f"'{region.name}' holds {region.dtype}, not {data_type.name}", "leave data_type out")
    return region


def holds_bits(host: np.ndarray, data_type: MemcpyDataType | None) -> bool:
    """As in the SDK, an explicit data_type with a uint32 array moves raw bits, one element to a slot."""
    return data_type is not None and host.dtype == np.uint32
