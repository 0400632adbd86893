"""The host's streams that are under way. Their arrays are the host code's, which makes them again."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from wsesim.engine.wafer import Wafer
from wsesim.host.checkpoint.journal import departure
from wsesim.host.checkpoint.ranges import is_cycle
from wsesim.host.copies.streams import Stream
from wsesim.host.strips.open_streams import OpenStreams
from wsesim.image.archive import Arrays, Reader, require
from wsesim.image.isa import NONE


class SavedStreams:
    """A stream is known by its serial number, which counts the streams of the run."""

    def __init__(self) -> None:
        self._serials: WeakKeyDictionary[Stream, int] = WeakKeyDictionary()
        self._count = 0
        self._uncollected: set[Stream] = set()
        self._saved: dict[int, np.ndarray] = {}  # the words that the PEs had sent, by serial number
        # By stream and PE, until a resumed run has caught up: the next word's index, or else NONE,
        self._next = np.zeros(0, np.int64)
        self._lengths = np.zeros(0, np.int64)  # and the words that the host code has given again

    def add(self, stream: Stream) -> None:
        if stream not in self._serials:
            self._serials[stream], self._count = self._count, self._count + 1
            self._uncollected.add(stream)

    def remove(self, stream: Stream) -> None:
        self._uncollected.discard(stream)

    def arrays(self, wafer: Wafer, attached: OpenStreams) -> Arrays:
        if not wafer.image.streams:
            return
        streams = sorted(self._uncollected.union(attached.open), key=self._serials.__getitem__)
        yield "streams.count", np.array(len(streams))
        for index, stream in enumerate(streams):
            attached.collect(stream)
            _, is_inbound = wafer.image.streams[stream.number]
            yield f"streams.{index}.serial", np.array(self._serials[stream])
            yield f"streams.{index}.words", stream.words.reshape(-1)[: 0 if is_inbound else None]
        for name in ("done", "ready"):
            yield f"streams.{name}", wafer.streams[name]

    def restore(self, wafer: Wafer, reader: Reader) -> None:
        require(wafer.tiles["streaming"].astype(np.int64) >> len(wafer.streams) == 0, "streaming")
        if not wafer.image.streams:
            return
        for index in range(int(reader.read("streams.count"))):
            name = f"streams.{index}.words"
            words = reader.read(name, (reader.length(name),), np.uint32)
            self._saved[int(reader.read(f"streams.{index}.serial"))] = words
        for name in ("done", "ready"):
            reader.read_into(f"streams.{name}", wafer.streams[name])
            require(is_cycle(wafer.streams[name]), f"streams.{name}")
        for records, (color, is_inbound) in zip(wafer.streams, wafer.image.streams, strict=True):
            records["color"], records["is_inbound"] = color, is_inbound
        is_busy = [wafer.tiles["streaming"] >> number & 1 for number in range(len(wafer.streams))]
        self._next = np.where(is_busy, wafer.streams["done"], NONE)
        self._lengths = np.zeros_like(self._next)

    def rejoin(self, stream: Stream, chosen: np.ndarray, is_inbound: bool) -> bool:
        """The host code has made a stream again. Returns whether the restored wafer may still use it."""
        words = self._saved.get(self._serials[stream])
        if words is not None and not is_inbound:
            if words.size != stream.words.size:
                raise departure("a stream has another length")
            stream.words[...] = words.reshape(stream.words.shape)
        self._lengths[stream.number][stream.window][chosen] = 0 if words is None else stream.words.shape[-1]
        return words is not None

    def check(self) -> None:
        """Call this before the engine runs, which trusts that each stream under way has a next word."""
        if (self._next >= self._lengths).any():
            raise departure("it lacks a stream that was under way")
        self._saved, self._next, self._lengths = {}, self._next[:0], self._lengths[:0]
