"""Three patterns of streams that GLOW does not have. Every PE starts with a vector of its own."""

from typing import Literal

import numpy as np

from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Kernel,
    Layout,
    Program,
    Runtime,
    array,
    export,
    f32,
    i16,
    input_queue,
    option,
    output_queue,
    pe,
    var,
)

WAYS = ((EAST, WEST), (SOUTH, NORTH), (WEST, EAST), (NORTH, SOUTH))  # towards, and from
FREE_THREADS = (1, 6, 7)  # the sends have those of their queues, and the host's runtime has 0


class Line(Kernel):
    """What a PE has for one of the four ways that words can take."""

    def __init__(self, layout: Layout, words: int, way: int, pattern: str) -> None:
        along, (towards, behind) = layout.y if way % 2 else layout.x, WAYS[way]
        place = along if way < 2 else layout.width - 1 - along
        receives, has_next = place > 0, place < layout.width - 1
        if pattern == "multicasts":
            leaving = coming = np.full_like(place, way)
            sends = place == 0
            layout.route(coming, behind, np.where(has_next, towards | RAMP, RAMP), where=receives)
        else:
            sends, leaving, coming = has_next, 2 * way + place % 2, 2 * way + 1 - place % 2
            layout.route(coming, behind, RAMP, where=receives)
        layout.route(leaving, RAMP, towards, where=sends)
        self.sends, self.receives = var(i16, sends), var(i16, receives)
        self.inbox, self.outbox = input_queue(2 + way, coming), output_queue(2 + way, leaving)
        self.got = array(f32, words)


class Node(Kernel):
    def __init__(self, lines: list[Line], words: int) -> None:
        self.lines, self.own = lines, array(f32, words)

    @export
    def halos(self) -> None:
        """Each neighbour's vector is added up as it arrives."""
        for line in self.lines:
            if line.sends:
                pe.start(line.outbox, self.own)
        for line, thread in zip(self.lines[:-1], FREE_THREADS, strict=False):
            if line.receives:
                pe.start(line.got, line.got + line.inbox, thread=thread)
        last = self.lines[-1]
        if last.receives:
            last.got += last.inbox
        pe.release_host()

    @export
    def chain(self) -> None:
        """The last PE of each row gets the row's sum."""
        for line in self.lines:
            if not line.receives:
                line.outbox[:] = self.own
            elif line.sends:
                line.outbox[:] = self.own + line.inbox
            else:
                line.got[:] = self.own + line.inbox
        pe.release_host()

    @export
    def multicasts(self) -> None:
        """The first PE of each row and of each column sends to the others."""
        for line in self.lines:
            if line.sends:
                pe.start(line.outbox, self.own)
            else:
                pe.start(line.got, line.inbox)
        pe.release_host()


class Streams(Program):
    pattern: Literal["halos", "chain", "multicasts"] = "halos"
    size: int = option(128, "PEs a side")
    words: int = option(256, "the length of a vector")

    def ways(self) -> range:
        return range({"halos": 4, "chain": 1, "multicasts": 2}[self.pattern])

    def layout(self) -> Layout:
        layout = Layout(self.size, self.size)
        layout.place(Node([Line(layout, self.words, way, self.pattern) for way in self.ways()], self.words))
        return layout

    def host(self, runtime: Runtime) -> None:
        own = np.random.default_rng(0).integers(100, size=(self.size, self.size, self.words)).astype("f4")
        runtime.write("own", own)
        runtime.launch(self.pattern)
        for way in self.ways():
            # Turned so that this way leads east.
            sent, got = (np.rot90(values, way) for values in (own, runtime.read(f"lines[{way}].got")))
            if self.pattern == "chain":
                np.testing.assert_array_equal(got[:, -1], sent.sum(axis=1))
            else:
                source = sent[:, :-1] if self.pattern == "halos" else sent[:, :1]
                assert (got[:, 1:] == source).all(), f"wrong words came from the {WAYS[way][1].name}"
