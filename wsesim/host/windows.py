"""The rectangles of PEs that the host's commands are meant for. That of a strided copy has gaps."""

import numpy as np

from wsesim.errors import CallError, quoted
from wsesim.image.contents import Image

Window = tuple[slice, slice]  # its rows and its columns


def window(image: Image, x: int, y: int, width: int, height: int) -> Window:
    check_numbers(px=x, py=y, w=width, h=height)
    x, y, width, height = int(x), int(y), int(width), int(height)  # NumPy's small integers would wrap
    if not (0 <= x < x + width <= image.width and 0 <= y < y + height <= image.height):
        layout = f"the {image.width} x {image.height} layout"
        rule = f"{width} x {height} PEs from ({x}, {y}) are no part of {layout}"
        raise CallError(rule, "check px, py, w and h")
    return slice(y, y + height), slice(x, x + width)


def everywhere(image: Image) -> Window:
    return slice(0, image.height), slice(0, image.width)


def strided(pes: Window, row_stride: int, col_stride: int) -> Window:
    """As in the SDK, `row_stride` is the step along a row."""
    for name, stride in (("row_stride", row_stride), ("col_stride", col_stride)):
        if not isinstance(stride, int | np.integer) or not 0 < stride < 1 << 31:
            raise CallError(f"{name} cannot be {quoted(stride)}", "give a whole number from 1 up")
    rows, columns = pes
    return slice(rows.start, rows.stop, int(col_stride)), slice(columns.start, columns.stop, int(row_stride))


def rows_and_columns(pes: Window) -> tuple[range, range]:
    rows, columns = (range(axis.start, axis.stop, axis.step or 1) for axis in pes)
    return rows, columns


def shape_of(pes: Window) -> tuple[int, int]:
    rows, columns = rows_and_columns(pes)
    return len(rows), len(columns)


def first_pe(pes: Window, mask: np.ndarray) -> str:
    """For a message: the first PE that a mask over the window has."""
    rows, columns = rows_and_columns(pes)
    row, column = np.argwhere(mask)[0]
    return f"PE ({columns[column]}, {rows[row]})"


def overlap(first: Window, second: Window) -> bool:
    """Gaps count as a part of their window."""
    return all(a.start < b.stop and b.start < a.stop for a, b in zip(first, second, strict=True))


def check_numbers(**numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, int | np.integer):
            raise CallError(f"{name} cannot be {quoted(number)}", "give a whole number")


def check_place(image: Image, x: int, y: int) -> None:
    for name, value, size in (("x", x, image.width), ("y", y, image.height)):
        if not isinstance(value, int | np.integer) or not 0 <= value < size:
            fix = f"give a whole number from 0 to {size - 1}"
            raise CallError(f"no PE has {name} = {quoted(value)}", fix)
