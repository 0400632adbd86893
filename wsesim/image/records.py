"""C-like structures, declared as classes and stored in NumPy arrays.

The annotations give NumPy the layout, and give readers and mypy the fields of compiled code.
"""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, Generic, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

T = TypeVar("T")

U8 = Annotated[int, np.uint8]
U16 = Annotated[int, np.uint16]
U32 = Annotated[int, np.uint32]
I8 = Annotated[int, np.int8]
I16 = Annotated[int, np.int16]
I32 = Annotated[int, np.int32]
I64 = Annotated[int, np.int64]
Flag = Annotated[bool, np.bool_]

LINE_BYTES = 64  # of the host's cache


class Span(Generic[T]):
    """A field that points at a run of elements in another array. Only compiled code indexes it."""

    dtype = np.dtype([("start", np.int64), ("length", np.int64)], align=True)
    start: int
    length: int

    def __getitem__(self, index: int) -> T:
        raise NotImplementedError

    def __setitem__(self, index: int, value: T) -> None:
        raise NotImplementedError


class Rows(Span[T]):
    """A span of records that lie `pitch` bytes apart, with other things in between."""

    dtype = np.dtype([("start", np.int64), ("length", np.int32), ("pitch", np.int32)], align=True)


class Own(Rows[T]):
    """Rows whose start is counted from the field itself, so that it holds no address of the host's."""


class Record:
    """Fields are scalars, records, spans, or `Annotated[list[T], n]` for n elements in place."""

    dtype: ClassVar[np.dtype]
    field_types: ClassVar[dict[str, Any]]
    alignment: ClassVar[int]

    def __init_subclass__(cls, alignment: int = 1) -> None:
        hints = get_type_hints(cls, include_extras=True)
        cls.field_types = {name: hint for name, hint in hints.items() if get_origin(hint) is not ClassVar}
        cls.alignment = max([alignment, *map(_alignment, cls.field_types.values())])
        formats, offsets, size = [dtype_of(hint) for hint in cls.field_types.values()], [], 0
        for hint, dtype in zip(cls.field_types.values(), formats, strict=True):
            offsets.append(size + -size % _alignment(hint))
            size = offsets[-1] + dtype.itemsize
        size += -size % cls.alignment
        cls.dtype = np.dtype(
            {"names": list(cls.field_types), "formats": formats, "offsets": offsets, "itemsize": size},
            align=True,
        )

    @classmethod
    def offset_of(cls, name: str) -> int:
        return int(cls.dtype.fields[name][1])  # type: ignore[index]

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...]) -> np.ndarray:
        return aligned_zeros(shape, cls.dtype)


def dtype_of(hint: Any) -> np.dtype:
    if get_origin(hint) is Annotated:
        base, detail = get_args(hint)
        return np.dtype((dtype_of(get_args(base)[0]), detail) if get_origin(base) is list else detail)
    return (get_origin(hint) or hint).dtype


def _alignment(hint: Any) -> int:
    if get_origin(hint) is Annotated and get_origin(items := get_args(hint)[0]) is list:
        return _alignment(get_args(items)[0])
    return getattr(hint, "alignment", dtype_of(hint).alignment)


def whole_lines(size: int) -> int:
    return -(-size // LINE_BYTES) * LINE_BYTES


def aligned_zeros(shape: int | tuple[int, ...], dtype: Any = np.uint8) -> np.ndarray:
    """They start with a line of the cache, and take up memory only where they are written."""
    spare = np.zeros(int(np.prod(shape)) * np.dtype(dtype).itemsize + LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % LINE_BYTES)


def point(spans: np.ndarray, array: np.ndarray) -> None:
    """Aim a span at an array, which the caller keeps alive."""
    spans["start"], spans["length"] = array.ctypes.data, array.size
    if "pitch" in (spans.dtype.names or ()):
        spans["pitch"] = array.strides[-1]
