"""The arguments of the host's copies, as the Cerebras SDK has them."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from wsesim.errors import CallError
from wsesim.host.copies.regions import Region
from wsesim.host.windows import Window, rows_and_columns, shape_of
from wsesim.image.contents import exactly_as


class MemcpyOrder(Enum):
    """How a flat host array is indexed [h][w][element]: the element varies fastest, or h does."""

    ROW_MAJOR = "C"
    COL_MAJOR = "F"


class MemcpyDataType(Enum):
    MEMCPY_16BIT = 2
    MEMCPY_32BIT = 4


def as_array(values: ArrayLike) -> np.ndarray:
    if np.ma.is_masked(values):
        raise CallError("some of the values are masked", "say what they should be, with .filled(0)")
    try:
        return np.asarray(values)
    except ValueError:
        raise CallError("the values do not form an array", "give rows of one length") from None


def copy_shape(
    pes: Window, count: int, host: np.ndarray, data_type: MemcpyDataType | None, order: MemcpyOrder
) -> tuple[int, int, int]:
    """Its (h, w, elem_per_pe), once it is sure that the host's array has that."""
    height, width = shape_of(pes)
    if not isinstance(order, MemcpyOrder) or not isinstance(data_type, MemcpyDataType | None):
        fix = "use members of MemcpyOrder and MemcpyDataType"
        raise CallError("order or data_type is of the wrong kind", fix)
    if not isinstance(count, int | np.integer) or host.size != height * width * int(count):
        wanted = f"h * w * elem_per_pe = {height} * {width} * {count}"
        raise CallError(f"the host array has {host.size} elements, not {wanted}", "make the two agree")
    if not count:
        raise CallError("elem_per_pe cannot be 0", "copy at least one element")
    shape = height, width, int(count)
    given, axes = host.squeeze().shape, tuple(n for n in shape if n > 1)
    if len(axes) > 1 and sorted(given) == sorted(axes):
        # The array is taken flat, which would mix up axes that look like the copy's own.
        if order is MemcpyOrder.ROW_MAJOR and given != axes:
            rule = f"the host array has the shape {host.shape}, not (h, w, elem_per_pe) = {shape}"
            raise CallError(rule, "index it [y, x, element], or give a flat array")
        if order is MemcpyOrder.COL_MAJOR and (host.shape == shape or given != axes[::-1]):
            rule = f"COL_MAJOR is the order of a flat array, and this one has the shape {host.shape}"
            raise CallError(rule, "index it [y, x, element] and leave order out, or give a flat array")
    return shape


def rectangles(pes: Window, values: np.ndarray) -> Iterator[tuple[Window, np.ndarray]]:
    """The parts of a strided copy that have no gaps, each with its values."""
    rows, columns = rows_and_columns(pes)
    height, width = (len(axis) if axis.step == 1 else 1 for axis in (rows, columns))
    for row, column in product(range(0, len(rows), height), range(0, len(columns), width)):
        y, x = rows[row], columns[column]
        yield (slice(y, y + height), slice(x, x + width)), values[row : row + height, column : column + width]


def check_width(region: Region, data_type: MemcpyDataType | None) -> None:
    if data_type and data_type.value != region.dtype.itemsize:
        raise CallError(f"'{region.name}' holds {region.dtype}, not {data_type.name}", "leave data_type out")


def holds_bits(host: np.ndarray, data_type: MemcpyDataType | None) -> bool:
    """As in the SDK, an explicit data_type with a uint32 array moves raw bits, one element to a slot."""
    return data_type is not None and host.dtype == np.uint32


def from_bits(slots: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A 16-bit element lies in the lower half of its slot, and a negative one may extend its sign."""
    if dtype.itemsize == 2 and ((slots > 0xFFFF) & (slots < 0xFFFF_8000)).any():
        raise CallError("the upper 16 bits of these slots would be lost", "put one element in each slot")
    return slots.astype(f"u{dtype.itemsize}").view(dtype)


def fill(dest: np.ndarray, values: np.ndarray, order: MemcpyOrder, origin: str) -> None:
    """Give the host values that are indexed [y, x, element]. Not even a float is rounded."""
    converted = exactly_as(values, dest.dtype)
    if converted is None or not np.array_equal(converted, values, equal_nan=True):
        raise CallError(f"{origin} holds values that do not fit in {dest.dtype}", f"use {values.dtype}")
    dest[...] = converted.ravel(order.value).reshape(dest.shape)
