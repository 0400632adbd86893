"""The host's end of streaming copies."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wsesim.errors import CallError, quoted
from wsesim.host.windows import Window, first_pe, overlap
from wsesim.image.contents import Image

if TYPE_CHECKING:
    from wsesim.engine.wafer import Wafer


def _nothing() -> None:
    pass


@dataclass(eq=False)
class Stream:
    """Words on their way between the host and a queue of each PE in a rectangle."""

    number: int  # in the image's streams
    window: Window
    words: np.ndarray  # indexed [y, x, word]
    deliver: Callable[[], None] = _nothing  # once all are through

    def attach(self, wafer: Wafer, arrival: np.ndarray, chosen: np.ndarray) -> None:
        """`arrival` is the first cycle in which each PE's first word can move."""
        tiles, records = wafer.tiles[self.window], wafer.streams[self.number][self.window]
        self.point(wafer, chosen)
        records["done"][chosen] = 0
        np.copyto(records["ready"], arrival, where=chosen)
        tiles["streaming"][chosen] |= 1 << self.number
        # Without this, the wafer would count as at rest until then.
        np.maximum(tiles["finish"], arrival, out=tiles["finish"], where=chosen)

    def point(self, wafer: Wafer, chosen: np.ndarray) -> None:
        """Tell some PEs where their words are."""
        records, (height, width, count) = wafer.streams[self.number][self.window], self.words.shape
        rows = np.arange(height * width).reshape(height, width) * self.words[0, 0].nbytes
        records["words"]["start"][chosen] = self.words.ctypes.data + rows[chosen]
        records["words"]["length"][chosen] = count
        records["color"], records["is_inbound"] = wafer.image.streams[self.number]

    def meets(self, other: Stream) -> bool:
        return self.number == other.number and overlap(self.window, other.window)


def stream_number(image: Image, color: object, is_inbound: bool, window: Window) -> int:
    side, way = ("input", "to") if is_inbound else ("output", "from")
    if not isinstance(color, int | np.integer) or (color, is_inbound) not in image.streams:
        known = [color for color, inbound in image.streams if inbound == is_inbound]
        fix = (
            f"use one of {known}"
            if known
            else f"add {image.debug.terms.stream}, and tie an {side} queue to it"
        )
        raise CallError(f"{quoted(color)} is no color on which the host streams {way} the PEs", fix)
    missing = ~image.queue_holders(int(color), is_inbound)[window]
    if missing.any() and not image.is_raw:  # whose code may tie a queue later
        rule = f"{first_pe(window, missing)} has no {side} queue on color {color}"
        raise CallError(rule, "choose PEs that have one")
    return image.streams.index((int(color), is_inbound))
