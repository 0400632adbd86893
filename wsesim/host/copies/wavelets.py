"""What the wavelets of the host's streams hold. They have no type, so that is read off the PEs' code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from wsesim.errors import CallError, Source, warn
from wsesim.host.copies.arguments import MemcpyDataType, MemcpyOrder, fill
from wsesim.host.copies.sdk_rules import warn_if_converted
from wsesim.host.copies.streams import Stream, stream_number
from wsesim.host.windows import Window
from wsesim.image.contents import Image, exactly_as
from wsesim.image.isa import NONE, QUEUE_TASKS, WAVELET, Op, Place, Type

_BITS = "give a uint32 array and a data_type, which move each wavelet's bits"

# The type of a wavelet's elements, and what makes it no plain number of NumPy's, if anything does.
Content = tuple[np.dtype, str]


class Wavelets:
    """Makes streams of a host's arrays. Their wavelets have the type of the code on their color."""

    def __init__(self, image: Image) -> None:
        self._image = image
        # The bits that the host has sent, by color and type, where the PEs may send them back as they are.
        self._streamed_in: dict[int, dict[np.dtype, list[np.ndarray]]] = defaultdict(dict)

    def inbound_stream(
        self, color: int | str, pes: Window, values: np.ndarray, data_type: MemcpyDataType | None
    ) -> Stream:
        number = stream_number(self._image, color, True, pes)
        words = self._encode(int(color), pes, values)
        if data_type:
            element = self._element_types(int(color), True, pes, values)[0]
            warn_if_converted(values, element, True, Source.of_caller())
        elif values.dtype == np.uint32:
            self._check_bits(int(color), True, pes, words)
        return Stream(number, pes, words)

    def outbound_stream(
        self,
        color: int | str,
        pes: Window,
        dest: np.ndarray,
        shape: tuple[int, int, int],
        data_type: MemcpyDataType | None,
        order: MemcpyOrder,
    ) -> Stream:
        number, words = stream_number(self._image, color, False, pes), np.zeros(shape, np.uint32)
        element = self._element_types(int(color), False, pes, dest)[0]
        if data_type:
            warn_if_converted(dest, element, False, Source.of_caller())

        def deliver() -> None:
            if dest.dtype == np.uint32 and data_type is None:
                self._check_bits(int(color), False, pes, words)
            fill(dest, self._decode(int(color), pes, words, dest), order, f"color {color}")

        return Stream(number, pes, words, deliver)

    def _encode(self, color: int, window: Window, values: np.ndarray) -> np.ndarray:
        types = self._element_types(color, True, window, values)
        if (elements := exactly_as(values, types[0])) is None:
            rule = f"color {color} carries {types[0]}, and these values do not fit in {types[0]}"
            raise CallError(rule, f"convert them first, or {_BITS}")
        words = _bits(elements).astype(np.uint32, order="C")
        elements = _values(color, words, types)
        if color in self._colors_passed_on:
            self._streamed_in[color].setdefault(elements.dtype, []).append(_bits(elements).ravel())
        return words

    def _decode(self, color: int, window: Window, words: np.ndarray, host: np.ndarray) -> np.ndarray:
        return _values(color, words, self._element_types(color, False, window, host, words))

    def _element_types(
        self, color: int, is_inbound: bool, window: Window, host: np.ndarray, words: np.ndarray | None = None
    ) -> list[np.dtype]:
        """Those that the wavelets may have, the widest first. `words` are those that the PEs have sent."""
        if host.dtype.kind not in "biuf":
            raise CallError(f"a wavelet cannot hold {host.dtype}", "use floats or integers")
        if host.dtype == np.uint32:
            return [host.dtype]
        contents = self._all_contents(color, is_inbound, window, words)
        if oddity := max((oddity for _, oddity in contents), default=""):
            fix = f"{_BITS}: array.view(np.uint32)"
            raise CallError(f"a wavelet of color {color} {oddity}", fix)
        types = {dtype for dtype, _ in contents}
        if not types:  # nothing reads the words, so the host's array says what they are
            return [np.dtype(f"{host.dtype.kind}{min(host.itemsize, 4)}" if host.itemsize > 1 else np.int32)]
        if host.dtype in types:  # such as a header's, before a payload of another type
            needs_sign = is_inbound and host.dtype == np.int16 and np.dtype(np.int32) in types
            return [np.dtype(np.int32) if needs_sign else host.dtype]
        return sorted(types, key=lambda dtype: (-dtype.itemsize, dtype.name))

    def _check_bits(self, color: int, is_inbound: bool, window: Window, words: np.ndarray) -> None:
        """Without a data_type, a uint32 array may be meant as numbers, as it is in a copy to a symbol."""
        contents = list(self._all_contents(color, is_inbound, window, None if is_inbound else words))
        if len(contents) != 1 or contents[0][1]:  # only bits make sense there
            return
        dtype = contents[0][0]
        if np.array_equal(_values(color, words, [dtype]), words):
            return
        rule = f"color {color} carries {dtype}, and a uint32 array streams its raw bits, not numbers"
        fix = f"give an array of {dtype} for numbers, or a data_type for bits"
        if is_inbound and dtype.kind == "f" and words.max() < _bits(np.finfo(dtype).smallest_normal):
            raise CallError(rule, fix)  # as floats, all would be next to zero
        warn(rule, fix, Source.of_caller())

    def _all_contents(
        self, color: int, reads: bool, window: Window, words: np.ndarray | None
    ) -> set[Content]:
        kernels = np.unique(self._image.placement[window]).tolist()
        return {each for kernel in kernels for each in self._contents(kernel, color, reads, words, set())}

    def _passed_on(self, color: int, words: np.ndarray) -> set[Content]:
        """The types in which the host streamed any of these words in. A zero is the same in all."""
        sent = self._streamed_in[color]
        if len(sent) == 1:
            return {(dtype, "") for dtype in sent}
        for copies in sent.values():
            copies[:] = [np.concatenate(copies)]
        return {(dtype, "") for dtype, (bits,) in sent.items() if np.isin(words[words != 0], bits).any()}

    @cached_property
    def _colors_passed_on(self) -> set[int]:
        """Those whose words some operation moves from an input queue straight to an output queue."""
        return {
            color
            for number, kernel in enumerate(self._image.kernels)
            for operation in self._operations(number)
            if _passes_on(operation)
            for color in np.unique(kernel.input_colors.get(_queue_of(operation["a"]), [])).tolist()
        }

    def _operations(self, kernel: int) -> np.ndarray:
        """Its vector operations on data."""
        code = self._image.code
        own = code["target"][(code["op"] == Op.VECTOR) & (code["kernel"] == kernel)]
        operations = self._image.vector_operations[own]
        return operations[~operations["control"]]

    def _contents(
        self, number: int, color: int, reads: bool, words: np.ndarray | None, visited: set[tuple[int, int]]
    ) -> Iterator[Content]:
        """What a kernel reads, or sends, on a color. Words that it only passes on are followed."""
        if (number, color) in visited:
            return
        visited.add((number, color))
        image, kernel = self._image, self._image.kernels[number]
        own_colors = kernel.input_colors if reads else kernel.output_colors
        other_colors = kernel.output_colors if reads else kernel.input_colors
        for queue in (queue for queue, colors in own_colors.items() if (colors == color).any()):
            task = kernel.table["entries"][QUEUE_TASKS + queue]
            if reads and task != NONE and image.code["a"][task] == WAVELET:
                yield _content(Type(image.code["type"][task]), is_packed=False)
            for operation in self._operations(number):
                to, a, b = (_queue_of(operation[role]) for role in ("destination", "a", "b"))
                if queue not in ((a, b) if reads else (to,)):
                    continue
                if not _passes_on(operation):
                    yield _content(Type(operation["type"]), bool(operation["packed"]))
                    continue
                for beyond in np.unique(other_colors[to if reads else a]).tolist():
                    if words is not None:
                        yield from self._passed_on(beyond, words)
                    for other in range(len(image.kernels)):
                        yield from self._contents(other, beyond, reads, words, visited)


def _content(type: Type, is_packed: bool) -> Content:
    return type.dtype, "packs two elements" if is_packed else "holds a bf16" if type is Type.BF16 else ""


def _passes_on(operation: np.void) -> bool:
    places = tuple(operation[role]["place"] for role in ("destination", "a", "b"))
    return places == (Place.QUEUE, Place.QUEUE, Place.ABSENT)


def _queue_of(operand: np.void) -> int:
    return int(operand["start"]["constant"]) if operand["place"] == Place.QUEUE else NONE


def _bits(elements: np.ndarray | np.generic) -> np.ndarray:
    return np.asarray(elements).view(f"u{elements.itemsize}")


def _values(color: int, words: np.ndarray, types: list[np.dtype]) -> np.ndarray:
    """Which code gets to a wavelet shows only as it runs, so no type can be preferred to another."""
    first, *others = (words.astype(f"u{dtype.itemsize}").view(dtype) for dtype in types)
    if not all(np.array_equal(first, other, equal_nan=True) for other in others):
        rule = f"color {color} carries {' and '.join(map(str, types))}, which read these wavelets differently"
        raise CallError(rule, f"give an array of the one that you mean, or {_BITS}")
    return first
