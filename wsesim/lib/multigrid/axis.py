"""One axis of a grid: which cells a PE holds at a level, and how values move along it."""

from typing import Any

from numpy.typing import ArrayLike

from wsesim import Kernel, f32, i32, pe, var
from wsesim.lib.meters import Meter
from wsesim.lib.multigrid.links import ENDS, LOWER, UPPER, Links

WORDS_UNDER_WAY = 4  # that the queues and the link between two PEs hold on any machine


class Axis(Kernel):
    """At the finest level, the PE at `place` holds `share` of the `cells`, or the rest of them.

    A coarse cell lies on the PE of its first child. `share` is a power of two, so the two children
    lie either on one PE, or on two that hold no other cell. Without `links`, one PE holds all.

    Seen from this axis, a PE's values have the shape (outer, count, inner).
    """

    def __init__(self, cells: int, share: int, place: ArrayLike, links: Links | None, meter: Meter) -> None:
        self.cells, self.share, self.links = cells, share, links
        self.place = var(i32, place)
        self.level, self.total = var(i32), var(i32)  # the level's cells, on all PEs together
        self.first, self.count = var(i32), var(i32)  # this PE's cells
        self.outer, self.inner = var(i32), var(i32)
        self.has = [var(bool) for _ in ENDS]  # whether another PE holds the next cell at that end
        self.relays = var(bool)  # whether this PE lies between those of the cell `first` and the next
        self.fadd, self.fmov32 = meter.counter("fadd"), meter.counter("fmov32")
        self.fmov_mem, self.fmov_zero = meter.counter("fmov_mem"), meter.counter("fmov_zero")

    def enter(self, level: i32) -> None:
        start, below = self.place * self.share, (1 << level) - 1
        first, total = start >> level, (self.cells + below) >> level
        count = 0 if start & below else min(max(self.share >> level, 1), total - first)
        self.level, self.total, self.first, self.count = level, total, first, count
        self.has[LOWER] = count and first > 0
        self.has[UPPER] = count and first + count < total
        self.relays = not count and first + 1 < total

    def fetch(self, out: Any, values: Any, end: Any) -> None:
        """Give each cell the value of its neighbour towards an end, or zero at the box's face."""
        outer, inner = self.outer, self.inner
        words, pitch = outer * inner, self.count * inner
        if not len(values):
            if self.links is not None and self.relays and words:
                self.links.relay(1 - end, words)
            return
        if self.share > 1:
            moved = len(values) - inner
            if end == UPPER:
                out[:moved] = values[inner:]
            else:
                out[inner:] = values[:moved]
            self.fmov_mem.add(moved)
        missing = pe.view(out, pitch - inner if end == UPPER else 0, (outer, inner), (pitch, 1))
        if self.links is not None:
            wanted = pe.view(values, 0 if end == UPPER else pitch - inner, (outer, inner), (pitch, 1))
            sends_first = self._sends_first(words)
            if sends_first and self.has[1 - end]:
                self.links.outboxes[1 - end][:] = wanted
            if self.has[end]:
                missing[:] = self.links.inboxes[end]
                self.fmov32.add(words)
            if not sends_first and self.has[1 - end]:
                self.links.outboxes[1 - end][:] = wanted
        if not self.has[end]:
            missing[:] = 0.0
            self.fmov_zero.add(words)

    def _sends_first(self, words: i32) -> bool:
        """If all PEs sent a long message first, each would wait for the next. So every second one does."""
        span = max(1 << self.level, self.share)  # the finest cells from one sender to the next
        return words <= WORDS_UNDER_WAY * span // self.share or not self.place * self.share & span

    def sum_pairs(self, values: Any, spare: Any) -> None:
        """Turn this level's values into those of the next coarser one, each the sum of its children's."""
        if self.share >> self.level > 1:
            outer, count, inner = self.outer, self.count, self.inner
            halved, pairs = (count + 1) // 2, count // 2
            fine, coarse = (count * inner, 2 * inner, 1), (halved * inner, inner, 1)
            sums = spare[: outer * halved * inner]
            sums[:] = pe.view(values, 0, (outer, halved, inner), fine)
            if pairs:
                paired = pe.view(spare, 0, (outer, pairs, inner), coarse)
                paired += pe.view(values, inner, (outer, pairs, inner), fine)
            values[: len(sums)] = sums
            self.fadd.add(outer * pairs * inner)
            self.fmov_mem.add(2 * len(sums))
        elif self.links is not None:
            self._pass_in_pairs(self.links, values, LOWER)

    def copy_to_pairs(self, values: Any, spare: Any) -> None:
        """Turn the next coarser level's values into this one's, each a copy of its parent's."""
        if self.share >> self.level > 1:
            outer, count, inner = self.outer, self.count, self.inner
            halved = (count + 1) // 2
            fine, coarse = (count * inner, 2 * inner, 1), (halved * inner, inner, 1)
            parents = outer * halved * inner
            spare[:parents] = values[:parents]
            for child in range(min(count, 2)):
                shape = outer, (count + 1 - child) // 2, inner
                pe.view(values, child * inner, shape, fine)[:] = pe.view(spare, 0, shape, coarse)
            self.fmov_mem.add(parents + outer * count * inner)
        elif self.links is not None:
            self._pass_in_pairs(self.links, values, UPPER)

    def _pass_in_pairs(self, links: Any, values: Any, end: Any) -> None:
        """Where two children lie on two PEs: add the upper's values to the lower's, or copy them back."""
        words = values[: self.outer * self.inner]
        if not len(words):
            return
        child = self.first % 2  # LOWER or UPPER
        if self.relays:
            if child == LOWER:
                links.relay(end, len(words))
        elif child != end and self.has[end]:
            links.outboxes[end][:] = words
        elif child == end and self.has[1 - end]:
            if end == LOWER:
                words += links.inboxes[UPPER]
                self.fadd.add(len(words))
            else:
                words[:] = links.inboxes[LOWER]
            self.fmov32.add(len(words))

    def weigh_faces(self, conductances: Any, end: i32) -> None:
        """Keep the faces at this end that are part of a coarse face, and scale them to its longer way."""
        outer, inner = self.outer, self.inner
        for cell in range(self.count if len(conductances) else 0):
            face = self.first + cell + end
            weight = 0.0
            if face % 2 == 0 or face == self.total:
                weight = self._span(self.level, face) / self._span(self.level + 1, (face + 1) // 2)
            plane = pe.view(conductances, cell * inner, (outer, inner), (self.count * inner, 1))
            plane *= weight

    def _span(self, level: i32, face: i32) -> f32:
        """The width of the two cells at a face, as far as they lie in the box."""
        return f32(min((face + 1) << level, self.cells) - max((face - 1) << level, 0))
