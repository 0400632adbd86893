"""The host's end of an `SdkLayout`'s streams. A wavelet is four bytes of an array, whatever its type."""

from __future__ import annotations

import numpy as np

from wsesim.errors import CallError, counted, quoted, suggest
from wsesim.host.copies.streams import Stream, stream_number
from wsesim.host.windows import window
from wsesim.image.contents import Image
from wsesim.sdk.artifacts import HostPort


class Ports:
    """A port is given by its name or by its id."""

    def __init__(self, ports: dict[str, HostPort], image: Image) -> None:
        self._ports, self._image = ports, image

    def name(self, port: object) -> str:
        names = list(self._ports)
        if isinstance(port, int | np.integer) and 0 <= port < len(names):
            return names[port]
        if not isinstance(port, str) or port not in names:
            fix = suggest(str(port), names) if names else "make one with SdkLayout's create_input_stream"
            raise CallError(f"the program has no stream {quoted(port)}", fix)
        return port

    def id(self, name: str) -> int:
        return list(self._ports).index(self.name(name))

    def inbound(self, port: object, array: np.ndarray, count: int | None) -> Stream:
        count = _count(array, count)
        return self._stream(port, True, np.frombuffer(array.tobytes(), np.uint32, count).copy())

    def outbound(self, port: object, array: np.ndarray, count: int) -> Stream:
        words = np.zeros(_count(array, count), np.uint32)
        if not (array.flags.writeable and array.flags.c_contiguous):
            rule = "receive needs a writable array that lies in memory row by row"
            raise CallError(rule, "give np.zeros(...)")
        stream = self._stream(port, False, words)
        start = array.reshape(-1).view(np.uint8)[: words.nbytes]
        stream.deliver = lambda: np.copyto(start, words.view(np.uint8))
        return stream

    def _stream(self, given: object, is_input: bool, words: np.ndarray) -> Stream:
        port = self._ports[name := self.name(given)]
        if port.is_input != is_input:
            side, call = ("input", "send") if port.is_input else ("output", "receive")
            raise CallError(f"{name} is an {side} stream", f"use {call}")
        pe = window(self._image, port.x, port.y, 1, 1)
        return Stream(stream_number(self._image, port.color, is_input, pe), pe, words.reshape(1, 1, -1))


def _count(array: np.ndarray, count: int | None) -> int:
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "iuf" or array.itemsize > 4:
        rule = f"a wavelet cannot hold {getattr(array, 'dtype', type(array).__name__)}"
        raise CallError(rule, "give a NumPy array of float32, int32 or uint32")
    if count is None and array.itemsize != 4:
        raise CallError(f"an array of {array.dtype} needs n_wavelets", "give it, or use 32-bit elements")
    count, most = array.size if count is None else count, array.nbytes // 4
    if not isinstance(count, int | np.integer) or not 1 <= count <= most:
        rule = f"n_wavelets is {quoted(count)}, and the array holds {counted(most, 'wavelet')}"
        raise CallError(rule, "give at least one, and no more than that")
    return int(count)
