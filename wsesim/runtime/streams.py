"""The host's end of streaming copies."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wsesim.errors import InputError, Source, quoted, warn
from wsesim.lowered.image import Image, exactly_as
from wsesim.lowered.isa import Type
from wsesim.lowered.records import aim
from wsesim.runtime.listing import Listing
from wsesim.runtime.symbols import Window

if TYPE_CHECKING:
    from wsesim.engine.wafer import Wafer


@dataclass(eq=False)
class Stream:
    """Words on their way between the host and a queue of each PE in a rectangle."""

    number: int  # in the image's streams
    window: Window
    words: np.ndarray  # indexed [y, x, word]
    deliver: Callable[[], None] = lambda: None  # once all are through

    def attach(self, wafer: Wafer, arrival: np.ndarray) -> None:
        """`arrival` is the first cycle in which each PE's first word can move."""
        records, tiles = wafer.streams[self.number][self.window], wafer.tiles[self.window]
        height, width, count = self.words.shape
        rows = np.arange(height * width).reshape(height, width) * self.words[0, 0].nbytes
        aim(records["words"], self.words.ctypes.data + rows, count)
        records["color"], records["is_inbound"] = wafer.image.streams[self.number]
        records["done"], records["ready"] = 0, arrival
        tiles["streaming"] |= 1 << self.number
        tiles["finish"] = arrival  # or the wafer would count as at rest until then
        wafer.wake[self.window] = np.minimum(wafer.wake[self.window], arrival)

    def is_done(self, wafer: Wafer) -> bool:
        return not (wafer.tiles["streaming"][self.window] >> self.number & 1).any()

    def meets(self, other: Stream) -> bool:
        pairs = zip(self.window, other.window, strict=True)
        return self.number == other.number and all(a.start < b.stop and b.start < a.stop for a, b in pairs)


def stream_number(image: Image, color: object, is_inbound: bool, window: Window, host: np.ndarray) -> int:
    side, way = ("input", "to") if is_inbound else ("output", "from")
    if not isinstance(color, int | np.integer) or (color, is_inbound) not in image.streams:
        known = [color for color, inbound in image.streams if inbound == is_inbound]
        fix = f"use one of {known}" if known else f"call layout.stream(color), and tie an {side} queue to it"
        raise InputError(f"{quoted(color)} is no color on which the host streams {way} the PEs", fix)
    if (missing := np.argwhere(~image.queue_holders(int(color), is_inbound)[window])).size:
        y, x = missing[0] + (window[0].start, window[1].start)
        raise InputError(f"PE ({x}, {y}) has no {side} queue on color {color}", "choose PEs that have one")
    element_type(host)
    _check_kind(image, int(color), is_inbound, host)
    return image.streams.index((int(color), is_inbound))


def _check_kind(image: Image, color: int, is_inbound: bool, host: np.ndarray) -> None:
    """A stream moves bits, so an array of the wrong kind gives nonsense. One of uint32 is meant as bits."""
    listing, kinds = Listing(image), set()
    for number, kernel in enumerate(image.kernels):
        for queue, colors in (kernel.input_colors if is_inbound else kernel.output_colors).items():
            uses = (listing.queues["input" if is_inbound else "output"] == queue) & (
                listing.kernels == number
            )
            types = (
                image.vector_operations["type"][image.code["target"][uses]] if (colors == color).any() else []
            )
            kinds |= {type in (Type.F16, Type.F32) for type in types if type != Type.U32}
    if host.dtype != np.uint32 and kinds == {host.dtype.kind != "f"}:
        theirs = "integers" if host.dtype.kind == "f" else "floats"
        rule = (
            f"the PEs take the words of color {color} for {theirs}, and the host's array holds {host.dtype}"
        )
        warn(rule, "convert the array with astype", Source.of_caller())


def element_type(host: np.ndarray) -> np.dtype:
    """What a wavelet holds, going by the host's array. NumPy's default types stand for those of 32 bits."""
    if host.dtype.kind not in "iuf" or host.dtype.itemsize < 2:
        raise InputError(f"a wavelet cannot hold {host.dtype}", "use floats or integers of 16 or 32 bits")
    return np.dtype(f"{host.dtype.kind}{min(host.dtype.itemsize, 4)}")


def as_words(values: np.ndarray) -> np.ndarray:
    dtype = element_type(values)
    if (elements := exactly_as(values, dtype)) is None:
        raise InputError(f"these values do not fit in {dtype}", "convert them first")
    return elements.view(f"u{dtype.itemsize}").astype(np.uint32, order="C")


def from_words(words: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return words.astype(f"u{dtype.itemsize}").view(dtype)
