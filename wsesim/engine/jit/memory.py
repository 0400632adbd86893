"""How compiled code reaches the fields of records, and the elements of lists and spans."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_origin

import numpy as np

from wsesim.engine.jit.planes import Plane
from wsesim.engine.jit.values import Body, Value
from wsesim.image.records import Own, Span, dtype_of

CHECKS_BOUNDS = bool(os.environ.get("WSESIM_CHECK_BOUNDS"))
STRAYED = "strayed"  # the symbol that a check sets. The access then goes to the room behind it
_STRAY_BYTES = 1 << 20


@dataclass(frozen=True)
class Place:
    hint: Any
    address: str
    field: str  # accesses to different fields never overlap, which lets LLVM keep values in registers


class Memory:
    """Serves all the functions of one module."""

    def __init__(self) -> None:
        self._tags: dict[str, int] = {}

    def __str__(self) -> str:
        lines = ['!0 = !{!"wsesim"}', "!1 = !{}"]
        lines.append(f"@{STRAYED} = global [{_STRAY_BYTES if CHECKS_BOUNDS else 8} x i8] zeroinitializer")
        for field, tag in self._tags.items():
            lines.append(f"!{tag} = !{{!{tag + 1}, !{tag + 1}, i64 0}}")
            lines.append(f'!{tag + 1} = !{{!"{field}", !0, i64 0}}')
        return "\n".join(lines)

    def field(self, body: Body, record: Value, name: str) -> Place:
        address = _moved(body, record.name, record.type.offset_of(name))
        return Place(record.type.field_types[name], address, f"{record.type.__name__}.{name}")

    def element(self, body: Body, whole: Value, index: Value) -> Place:
        kind = get_origin(whole.type)
        if kind is Annotated:
            items, count = get_args(whole.type)
            (hint,), start, length, field = get_args(items), whole.name, str(count), whole.field
        else:
            (hint,), length = get_args(whole.type), self.header(body, whole, "length").name
            start = self.header(body, whole, "start").name
            start = (
                _moved(body, whole.name, start) if kind is Own else body.emit(f"inttoptr i64 {start} to ptr")
            )
            # Words and halves are two views of one memory.
            field = "span" if dtype_of(hint) in (np.uint16, np.uint32) else f"span of {dtype_of(hint).str}"
        pitch: Any = dtype_of(hint).itemsize
        if kind not in (Annotated, Span) and dtype_of(hint).names:
            pitch = self.header(body, whole, "pitch").name
        address = _moved(body, start, body.emit(f"mul nsw {index}, {pitch}"))
        return Place(hint, _checked(body, address, index, length) if CHECKS_BOUNDS else address, field)

    def header(self, body: Body, span: Value, name: str) -> Value:
        """No span moves while compiled code runs. Saying so lets LLVM vectorise loops over SRAM."""
        dtype, offset = dtype_of(span.type).fields[name]  # type: ignore[index, misc]
        return _load(body, dtype, _moved(body, span.name, offset), "!invariant.load !1")

    def load(self, body: Body, place: Place) -> Value:
        dtype = dtype_of(place.hint)
        if place.hint is Plane:
            return body.value(Plane, f"load <4 x i64>, ptr {place.address}, align 8, {self._tag(place)}")
        if dtype.kind == "V":
            return Value(place.hint, place.address, place.field if dtype.shape else "")
        return _load(body, dtype, place.address, self._tag(place))

    def store(self, body: Body, place: Place, result: Any) -> None:
        dtype = dtype_of(place.hint)
        value = body.converted(result, Plane if place.hint is Plane else bool if dtype.kind == "b" else int)
        bits = 8 * dtype.itemsize
        narrowed = f"i{bits} {body.emit(f'trunc {value} to i{bits}')}" if bits < 64 else value
        body.do(f"store {narrowed}, ptr {place.address}, align {dtype.alignment}, {self._tag(place)}")

    def _tag(self, place: Place) -> str:
        return f"!tbaa !{self._tags.setdefault(place.field, 2 * len(self._tags) + 2)}"


def _moved(body: Body, address: str, offset: Any) -> str:
    return body.emit(f"getelementptr i8, ptr {address}, i64 {offset}")


def _load(body: Body, dtype: np.dtype, address: str, metadata: str) -> Value:
    bits = 8 * dtype.itemsize
    name = body.emit(f"load i{bits}, ptr {address}, {metadata}")
    if bits < 64:
        name = body.emit(f"{'sext' if dtype.kind == 'i' else 'zext'} i{bits} {name} to i64")
    return Value(int, name)


def _checked(body: Body, address: str, index: Value, length: str) -> str:
    is_outside, done = body.emit(f"icmp uge {index}, {length}"), body.label()
    body.jump_unless(is_outside, done)
    body.do(f"store volatile i8 1, ptr @{STRAYED}")
    body.enter(done)
    return body.emit(f"select i1 {is_outside}, ptr {_moved(body, f'@{STRAYED}', 64)}, ptr {address}")
