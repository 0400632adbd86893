"""Broadcasts on groups of PEs. The root sends once, and the routers make the copies."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wsesim import (
    EAST,
    NORTH,
    RAMP,
    SOUTH,
    WEST,
    Command,
    Continuation,
    Layout,
    i16,
    i32,
    input_queue,
    output_queue,
    pe,
    task,
    teardown_task,
    var,
)
from wsesim.frontends.python.dsl.rules import guarded, rule
from wsesim.lib.groups import Groups
from wsesim.lib.rules import Library, goes_on


def route_from_root(places: Groups) -> int:
    """A new channel, which leads from each root to the other cores of its group."""
    channel = places.layout.channel()
    copies = np.where(places.is_root, places.outward, places.outward | RAMP)
    places.layout.route(channel, places.inward, copies, where=places.size > 1)
    return channel


class Broadcast(Library):
    """Gives every PE of a group the slice of its root."""

    def __init__(
        self,
        layout: Layout,
        *,
        groups: ArrayLike = 0,
        where: ArrayLike = True,
        root: ArrayLike | None = 0,
        queue: int = 2,
    ) -> None:
        places = Groups(layout, groups, where, root)
        super().__init__(layout, places.numbers)
        channel = route_from_root(places)
        self.inbox = input_queue(queue, channel, packed=True)
        self.outbox = output_queue(queue, channel, packed=True)
        self.receives, self.sends = var(bool, ~places.is_root), var(bool, places.is_root & (places.size > 1))
        self.then = var(Continuation)

    @guarded(goes_on, Library._begins)
    def start(self, words: Any, then: Continuation) -> None:
        self.then = then
        if self.sends:
            pe.start(self.outbox, words, then=self.finish)
        elif self.receives:
            pe.start(words, self.inbox, then=self.finish)
        else:
            self._ends()
            self.then()

    @task
    def finish(self) -> None:
        self._ends()
        self.then()


class AnyRootBroadcast(Library):
    """A broadcast whose root is chosen at each call.

    The color rests in teardown. A call routes it along the root's row and from there along every column,
    and the root's last wavelet halts it again. So the next root's words wait wherever they come too soon.
    """

    def __init__(
        self, layout: Layout, *, groups: ArrayLike = 0, where: ArrayLike = True, queue: int = 2
    ) -> None:
        places = Groups(layout, groups, where, 0)
        super().__init__(layout, places.numbers)
        self.largest, self.has_outsiders = int(places.size.max()), not places.member.all()
        self.channel = self.halted.color = layout.channel(reroutable=True)
        layout.route(self.channel, where=places.size > 1, teardown=True)
        self.inbox = input_queue(queue, self.channel, packed=True)
        self.outbox = output_queue(queue, self.channel, packed=True)
        self.rank, self.sides = var(i32, places.rank), var(i16, places.sides)
        self.row_start = var(i32, places.rank - places.x)
        self.row_end = var(i32, places.rank - places.x + places.width)
        self.then = var(Continuation)

    @rule
    def _is_rank(self, root: Any) -> None:
        """A group's last row knows its size. A PE that is alone may be no member, and then ignores `root`."""
        assert (self.has_outsiders and not self.sides) or (
            0 <= root < self.largest and (self.sides & SOUTH or root < self.row_end)
        ), (f"the group has no PE of rank {root}", "count its PEs row by row, from 0")

    @guarded(_is_rank, goes_on, Library._begins)
    def start(self, words: Any, root: i32, then: Continuation) -> None:
        """`root` is a rank, from 0."""
        self.then = then
        if not self.sides:
            self._ends()
            self.then()
        elif root == self.rank:
            self._open(RAMP, self.sides)
            pe.start(self.outbox, words, then=self.sent)
        else:
            if root < self.row_start:
                self._open(NORTH, self.sides & SOUTH | RAMP)
            elif root >= self.row_end:
                self._open(SOUTH, self.sides & NORTH | RAMP)
            else:
                side = WEST if root < self.rank else EAST
                self._open(side, self.sides ^ side | RAMP)
            pe.start(words, self.inbox, unblock=self.finish)

    def _open(self, rx: i16, tx: i16) -> None:
        pe.set_route(self.channel, rx, tx)
        pe.block(self.finish)
        pe.release_color(self.channel)

    @task
    def sent(self) -> None:
        pe.start(self.outbox, pe.control(Command.TEARDOWN), unblock=self.finish)

    @teardown_task
    def halted(self) -> None:
        pe.activate(self.finish)

    @task
    def finish(self) -> None:
        """The teardown activates it, and the end of this PE's transfer unblocks it."""
        self._ends()
        self.then()
