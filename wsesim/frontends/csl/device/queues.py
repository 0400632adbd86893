"""Choosing the queue that serves each use of a color.

A simulated queue has one color at a time, and a color one queue. Where a program names two queues for one
color, they become one. Where it names one queue for several colors, the queue changes color as it is used.
"""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np

from wsesim.backend.ir import Queue
from wsesim.errors import Source
from wsesim.frontends.csl.errors import CslError
from wsesim.image.isa import QUEUES
from wsesim.machine import Machine

ANY_COLOR = ANY_QUEUE = -1  # one that is known only at run time

Claims = dict[tuple[int | None, int | None], Source]  # by a queue's id and a color, either of which may lack


def unassigned(type: object) -> CslError:
    return CslError(f"this {type} was never assigned", f"make it with @get_{type}")


def _is_fixed(color: int | None) -> bool:
    return color not in (None, ANY_COLOR)


class Queues:
    """The input queues or the output queues of a kernel. Uses are claimed first, and served after `plan`."""

    def __init__(self, is_input: bool, machine: Machine) -> None:
        self.side, self._is_input = "input" if is_input else "output", is_input
        self._count = len(machine[f"queues.{self.side}_words"])
        self._dsds_name_colors = machine["core.data_tasks_by_color"]
        self.initial: dict[int, tuple[int | None, Source]] = {}
        self.priorities: dict[int | None, int | None] = {}  # of the microthreads that read each
        self.retied: set[int] = set()  # by the program itself
        self._claims: Claims = {}
        self._by_id: dict[int | None, Queue] = {}
        self._by_color: dict[int | None, Queue] = {}
        self._shared: set[Queue] = set()
        self.queues: list[Queue] = []
        self.pool: Queue | None = None  # for the colors for which no other is left
        self.awaited: set[int | None] = set()  # the colors whose wavelets start tasks, at any time
        self._is_planned = False

    def serve(self, id: int | None, color: int | None, source: Source) -> tuple[Queue, bool]:
        """The queue, and whether the operation must first give it the color."""
        if id in self.retied or (id in self.initial and not self._dsds_name_colors):
            color = None
        if not self._is_planned:
            self._claims.setdefault((id, color), source)
            return Queue("", self._is_input, id or 0, np.zeros(0), source), False
        queue = self._by_color[color] if _is_fixed(color) else self._by_id[id]
        return queue, color is not None and queue in self._shared

    def existing(self, id: int | None, color: int | None) -> Queue | None:
        return self._by_color.get(color) if id is None else self._by_id.get(id)

    def lacks_color(self, id: int) -> bool:
        """Whether neither `@initialize_queue`, a descriptor nor the code gives this queue one."""
        return id not in self.retied and all(color is None for queue, color in self._uses() if queue == id)

    def _uses(self) -> Claims:
        return {(id, color): source for id, (color, source) in self.initial.items()} | self._claims

    def plan(self, shape: tuple[int, int], unused_colors: Iterator[int]) -> None:
        """A queue that has no color at first gets an unused one."""
        new = partial(self._new, shape, unused_colors)
        uses = self._uses()
        spare_last = sorted(uses, key=lambda use: (use[0] or 0) >= QUEUES)
        claims = {use: uses[use] for use in spare_last}
        pooled = self._too_many(claims) if self._dsds_name_colors else {}
        claims = {use: source for use, source in claims.items() if use not in pooled}
        fixed = [(id, color, source) for (id, color), source in claims.items() if _is_fixed(color)]

        # A queue that the program names gets the first of its colors that has no queue yet.
        for id, color, source in fixed:
            is_free = color not in self._by_color or id in self.retied
            if id is not None and id not in self._by_id and is_free:
                self._by_id[id] = new(id, color, source)

        # Then come the uses that name no color, or one that only the run tells.
        for (id, color), source in claims.items():
            if not _is_fixed(color) and id not in self._by_id:
                alike = [self._by_color[c] for other, c, _ in fixed if other == id and c in self._by_color]
                self._by_id[id] = alike[0] if alike and color is None else new(id, None, source)
            if color == ANY_COLOR:
                self._shared.add(self._by_id[id])

        for (id, color), source in pooled.items():
            self.pool = self._by_color[color] = self.pool or new(None, None, source)
            self._shared.add(self.pool)
            if id is not None:
                self._by_id[id] = self.pool

        # The colors that are left get a spare queue, or share the one that they name.
        for id, color, source in sorted(fixed, key=lambda claim: claim[0] is not None):
            if color in self._by_color:
                continue
            # An input queue of its own keeps a color's early wavelets out of the way of another's.
            if id is None or (self._is_input and len(self.queues) < self._count):
                new(None, color, source)
            else:
                self._by_color[color] = self._by_id[id]
                self._shared.add(self._by_id[id])
        self._is_planned = True

    def _new(
        self, shape: tuple[int, int], unused: Iterator[int], id: int | None, color: int | None, source: Source
    ) -> Queue:
        """With that id and that color, if they are free."""
        free = set(range(self._count)) - {queue.id for queue in self.queues}
        if not free:
            rule = f"all {self._count} {self.side} queues are taken, and this needs another"
            raise CslError(rule, f"name an {self.side}_queue that this can share", source)
        number = id if id is not None and id in free else max(free)
        name = f"{self.side} queue {number}"
        if color is None or color in self._by_color:
            color = next(unused, None)
        if color is None:
            raise CslError(f"{name} has no color", "use @initialize_queue", source)
        queue = self._by_color[color] = Queue(
            name, self._is_input, number, np.broadcast_to(color, shape), source
        )
        queue.is_named = number == id
        self.queues.append(queue)
        return queue

    def _too_many(self, claims: Claims) -> Claims:
        """A WSE-2 serves more colors than it has queues. These must share one here."""
        named = {color: id for id, color in claims if id is not None}
        users: dict[tuple[int | None, int | None], Claims] = defaultdict(dict)  # each needs one queue
        for (id, color), source in claims.items():
            own = named.get(color) if id is None else id
            users[own, color if own is None else None][id, color] = source
        lasting = {None, ANY_COLOR, *self.awaited}
        movable = [
            users[user]
            for user in sorted(users, key=lambda user: user[0] is None)
            if user[0] not in (*self.initial, *self.retied) and lasting.isdisjoint(c for _, c in users[user])
        ]
        excess = len(users) - self._count
        return dict(ChainMap(*movable[-excess - 1 :])) if excess > 0 else {}

    def colors(self) -> set[int | None]:
        return {color for _, color in self._uses()}
