"""The host's streams that are under way. Each strip has the words of its own rows."""

from __future__ import annotations

from typing import cast

import numpy as np

from wsesim.host.copies.streams import Stream
from wsesim.host.strips.strip import Strip
from wsesim.host.strips.strips import Strips
from wsesim.host.windows import Window
from wsesim.image.isa import MAIN_THREAD, NONE


class OpenStreams:
    def __init__(self, strips: Strips) -> None:
        self._strips = strips
        self.open: set[Stream] = set()  # the engines point into their words
        self._kept = 0  # so many were open after the last search for finished ones

    def attach(self, stream: Stream, arrival: np.ndarray | None, chosen: np.ndarray) -> None:
        """As the stream's own `attach`. Without an `arrival` it goes on where a checkpoint has left it."""
        for number, rows, window in self._parts(stream):
            part = Stream(stream.number, window, stream.words[rows])
            start = None if arrival is None else arrival[rows]
            self._strips.one(number, _attach, id(stream), part, start, chosen[rows])
        self.open.add(stream)

    def busy(self, number: int, pes: Window = np.s_[:, :]) -> np.ndarray:
        """The PEs at which a stream of this number is under way."""
        return self._strips.field("streaming")[pes] >> number & 1 == 1

    def blocked(self, number: int) -> np.ndarray:
        """The PEs whose main thread waits for a stream of this number."""
        return self._strips.joined(_blocked, *self._strips.image.streams[number])

    def words_left(self, stream: Stream) -> np.ndarray:
        parts = [
            self._strips.one(n, _words_left, stream.number, window) for n, _, window in self._parts(stream)
        ]
        return np.concatenate(parts)

    def drop_finished(self) -> None:
        """It searches only when their number has doubled, since a run may have one for each PE."""
        if len(self.open) < 2 * self._kept:
            return
        busy = self._strips.field("streaming")
        for stream in [each for each in self.open if not (busy[each.window] >> each.number & 1).any()]:
            self.collect(stream)
            self.open.remove(stream)
            self._strips.each(_forget, id(stream))
        self._kept = len(self.open)

    def collect(self, stream: Stream) -> None:
        """Put the words that have come out so far into the stream."""
        if stream in self.open and not self._strips.image.streams[stream.number][1]:
            for number, rows, _ in self._parts(stream):
                stream.words[rows] = self._strips.one(number, _words, id(stream))

    def _parts(self, stream: Stream) -> list[tuple[int, slice, Window]]:
        """For each strip that it reaches: which of its rows lie there, and where among the strip's own."""
        (wanted, columns), parts = stream.window, []
        for number, rows in enumerate(self._strips.rows):
            first, end = max(rows.start, wanted.start), min(rows.stop, wanted.stop)
            if first < end:
                window = slice(first - rows.start, end - rows.start), columns
                parts.append((number, slice(first - wanted.start, end - wanted.start), window))
        return parts


def _attach(strip: Strip, key: int, part: Stream, arrival: np.ndarray | None, chosen: np.ndarray) -> None:
    (rows, columns), ghosts = part.window, strip.own.start
    part.window = slice(rows.start + ghosts, rows.stop + ghosts), columns
    part.words = np.require(part.words, requirements=("C", "W"))
    kept = cast(Stream, strip.notes.setdefault(key, part))
    if arrival is None:
        kept.point(strip.wafer, chosen)
    else:
        kept.attach(strip.wafer, arrival, chosen)
        strip.engine.heed_host()


def _blocked(strip: Strip, color: int, is_inbound: bool) -> np.ndarray:
    queues = strip.wafer.threads["input"][strip.own, :, MAIN_THREAD, np.newaxis]
    colors = np.take_along_axis(strip.tiles["inputs"]["color"], queues, axis=-1)
    reads_color = ((queues != NONE) & (colors == color))[..., 0]
    return is_inbound & reads_color & (strip.tiles["running"] >> MAIN_THREAD == 1)


def _words_left(strip: Strip, number: int, window: Window) -> np.ndarray:
    records = strip.wafer.streams[number][strip.own][window]
    return records["words"]["length"] - records["done"]


def _words(strip: Strip, key: int) -> np.ndarray:
    return cast(Stream, strip.notes[key]).words


def _forget(strip: Strip, key: int) -> None:
    strip.notes.pop(key, None)
