"""Scatter and gather on groups of PEs. The parts travel in the order of their ranks, relayed by the cores."""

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
    Switch,
    array,
    descriptor,
    f32,
    i16,
    i32,
    input_queue,
    output_queue,
    pe,
    task,
    var,
)
from wsesim.frontends.python.dsl.rules import guarded, rule
from wsesim.lib.groups import Groups, in_turn, zeros_last
from wsesim.lib.rules import Library, goes_on, runs_apart
from wsesim.lib.trees import Tree, chain

BY_RANK = (NORTH, WEST, EAST, SOUTH)  # a PE's own part comes in the middle


def _parts_beyond(groups: Groups) -> list[np.ndarray]:
    """For each side, the number of PEs whose way to the root enters this PE there."""
    x, y, width, height = groups.x, groups.y, groups.width, groups.height
    counts = y * width, x, width - 1 - x, (height - 1 - y) * width
    return [count * (groups.outward & side != 0) for count, side in zip(counts, BY_RANK, strict=True)]


class _Parts(Library):
    """What both directions hold: a part on every PE, and the whole on the root."""

    def __init__(
        self,
        layout: Layout,
        *,
        groups: ArrayLike = 0,
        where: ArrayLike = True,
        root: ArrayLike | None = 0,
        type: Any = f32,
        queue: int = 2,
    ) -> None:
        places = Groups(layout, groups, where, root)
        super().__init__(layout, places.numbers)
        self.part, self.whole = descriptor(type), descriptor(type)
        self.parts_in_whole = var(i32, places.size * (places.is_root & places.member))
        self.then = var(Continuation)
        self._connect(places, queue)

    def _connect(self, places: Groups, queue: int) -> None:
        raise NotImplementedError

    @rule
    def _takes(self, whole: Any, part: Any, own: Any, first: Any, count: Any) -> None:
        """The root's `part` is part `own` of its `whole`, or else must spare `count` parts from `first`."""
        assert len(whole) >= self.parts_in_whole * len(part), (
            f"`whole` has {len(whole)} elements, too few for {self.parts_in_whole} parts of {len(part)}",
            "give it room for a part of each PE",
        )
        if part.stride != whole.stride or part.address != whole.address + own * len(part) * whole.stride:
            runs_apart(
                whole.address + first * len(part) * whole.stride - part.address,
                whole.stride,
                count * len(part),
                part.stride,
                len(part),
                "`part` overlaps another PE's part of `whole`",
                "give it an array of its own",
            )

    def _hold(self, whole: Any, part: Any, then: Continuation) -> None:
        self.part = part
        self.then = then
        if self.parts_in_whole:
            self.whole = whole
            if len(part):
                _ = whole[self.parts_in_whole * len(part) - 1]  # the cycles of a call include this probe


class Scatter(_Parts):
    """Cuts the root's slice into equal parts, and gives one to each PE of its group."""

    def _connect(self, places: Groups, queue: int) -> None:
        layout = places.layout
        first, parity = layout.channel(2), (places.dx + places.dy) % 2
        speaks, hears = first + parity, first + 1 - parity
        side, *others = in_turn(places.outward, BY_RANK)
        switches = [Switch(tx=tx) for tx in others]
        layout.route(speaks, RAMP, side, where=side != 0, switches=switches, ring=True)
        layout.route(hears, places.inward, RAMP, where=~places.is_root)
        self.inbox, self.outbox = input_queue(queue, hears), output_queue(queue, speaks)
        # A step passes on the parts for one side, or keeps this PE's own. A count of zero ends the steps.
        north, west, east, south = _parts_beyond(places)
        steps = np.stack([north, west, places.member, east, south, np.zeros_like(north)], axis=-1)
        self.counts = array(i32, steps.shape[-1], zeros_last(steps))
        self.own_step, self.step = var(i16, np.sign(north) + np.sign(west)), var(i16)
        self.dealt = var(i32)  # elements

    @rule
    def _deals(self, part: Any, whole: Any) -> None:
        if self.parts_in_whole:
            self._deals_after(
                part, whole, (self.own_step > 0) * self.counts[0] + (self.own_step > 1) * self.counts[1]
            )
        self._begins(part)

    @rule
    def _deals_after(self, part: Any, whole: Any, rank: Any) -> None:
        self._takes(whole, part, rank, rank, self.parts_in_whole - rank)

    @guarded(_deals, goes_on)
    def start(self, part: Any, whole: Any, then: Continuation) -> None:
        """The PE of rank r gets the r-th part of the root's `whole`. Other PEs ignore their `whole`."""
        self._hold(whole, part, then)
        self.step = 0
        self.dealt = 0
        pe.activate(self.proceed)

    @task
    def proceed(self) -> None:
        step = self.step
        self.step = step + 1
        length = self.counts[step] * len(self.part)
        if not length:
            self._ends()
            self.then()
        elif self.parts_in_whole:
            words = self.whole[self.dealt :][:length]
            self.dealt += length
            if step == self.own_step:
                self.part[:] = words
                pe.activate(self.proceed)
            else:
                pe.start(self.outbox, words, then=self.turn)
        elif step == self.own_step:
            pe.start(self.part, self.inbox, then=self.proceed)
        else:
            pe.start(self.outbox, self.inbox[:length], then=self.turn)

    @task
    def turn(self) -> None:
        """Turns this PE's switch to its next side."""
        pe.start(self.outbox, pe.control(Command.ADVANCE), then=self.proceed)


class Gather(_Parts):
    """Joins the slices of each group's PEs on its root."""

    def _connect(self, places: Groups, queue: int) -> None:
        self.tree = Tree(places, chain, BY_RANK, queue)
        north, west, east, south = _parts_beyond(places)
        self.before, self.after = var(i32, north + west), var(i32, east + south)  # parts
        self.step = var(i16)

    @rule
    def _joins(self, whole: Any, part: Any) -> None:
        if self.parts_in_whole:
            self._takes(whole, part, self.before, 0, self.before + 1)
        self._begins(part)

    @guarded(_joins, goes_on)
    def start(self, whole: Any, part: Any, then: Continuation) -> None:
        """The r-th part of the root's `whole` comes from the PE of rank r. Other PEs ignore their `whole`."""
        self._hold(whole, part, then)
        self.step = 0
        if self.parts_in_whole:
            pe.start(self.whole[: self.before * len(part)], self.tree.inbox, then=self.store)
        elif self.tree.is_root:  # of no group
            self._ends()
            self.then()
        else:
            self._relay(self.before)

    @task
    def store(self) -> None:
        length = len(self.part)
        rest = self.whole[self.before * length :]
        rest[:length] = self.part
        pe.start(rest[length:][: self.after * length], self.tree.inbox, then=self.finish)

    @task
    def send(self) -> None:
        step = self.step
        self.step = step + 1
        if step == 0:
            pe.start(self.tree.outbox, self.part, then=self.send)
        elif step == 1 and self.after:
            self._relay(self.after)
        else:
            self.tree.close(self.finish)

    def _relay(self, parts: i32) -> None:
        pe.start(self.tree.outbox, self.tree.inbox[: parts * len(self.part)], then=self.send)

    @task
    def finish(self) -> None:
        self._ends()
        self.then()
