"""Choosing the queue that serves each use of a color.

A simulated queue has one color at a time, and a color one queue. Where a program names two queues for one
color, they become one. Where it names one queue for several colors, the queue changes color as it is used.
"""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator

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
        self._by_id: dict[int, Queue] = {}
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
        queue = (
            self._by_color[color] if color not in (None, ANY_COLOR) else self._by_id[-1 if id is None else id]
        )
        return queue, color is not None and queue in self._shared

    def existing(self, id: int | None, color: int | None) -> Queue | None:
        return self._by_color.get(color) if id is None else self._by_id.get(id)

    def plan(self, spread: Callable[[int], np.ndarray], unused_colors: Iterator[int]) -> None:
        """`spread` makes an array over PEs. A queue that has no color at first gets an unused one."""

        def new(id: int | None, color: int | None, source: Source) -> Queue:
            number = self._spare(source) if id is None or id in taken or id >= QUEUES else id
            first = color if color is not None and color not in self._by_color else next(unused_colors, None)
            if first is None:
                raise CslError(f"{self.side} queue {number} has no color", "use @initialize_queue", source)
            self.queues.append(
                Queue(f"{self.side} queue {number}", self._is_input, number, spread(first), source)
            )
            self.queues[-1].is_named = number == id
            self._by_color[first] = self.queues[-1]
            taken.add(number)
            return self.queues[-1]

        taken = self._taken = set[int]()
        claims = {(id, color): source for id, (color, source) in self.initial.items()} | self._claims
        claims = dict(
            sorted(claims.items(), key=lambda claim: (claim[0][0] or 0) >= QUEUES)
        )  # spare ones last
        pooled = self._too_many(claims) if self._dsds_name_colors else {}
        claims = {claim: source for claim, source in claims.items() if claim not in pooled}
        fixed: list[tuple[int | None, int | None, Source]] = [
            (id, color, at) for (id, color), at in claims.items() if color not in (None, ANY_COLOR)
        ]
        for id, color, source in fixed:
            if (
                id is not None
                and id not in self._by_id
                and (color not in self._by_color or id in self.retied)
            ):
                self._by_id[id] = new(id, color, source)
        for (id, color), source in claims.items():
            key = -1 if id is None else id
            if color in (None, ANY_COLOR) and key not in self._by_id:
                alike = [self._by_color[c] for other, c, _ in fixed if other == id and c in self._by_color]
                self._by_id[key] = alike[0] if alike and color is None else new(id, None, source)
            if color == ANY_COLOR:
                self._shared.add(self._by_id[key])
        for (id, color), source in pooled.items():
            self.pool = self._by_color[color] = self.pool or new(None, None, source)
            self._by_id |= {} if id is None else {id: self.pool}
            self._shared.add(self.pool)
        for id, color, source in sorted(fixed, key=lambda claim: claim[0] is not None):
            if color in self._by_color:
                continue
            # An input queue of its own keeps a color's early wavelets out of the way of another's.
            if id is None or (self._is_input and len(taken) < self._count):
                new(None, color, source)
            else:
                self._by_color[color] = self._by_id[id]
                self._shared.add(self._by_id[id])
        self._is_planned = True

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

    def _spare(self, source: Source) -> int:
        if free := set(range(self._count)) - self._taken:
            return max(free)
        rule = f"all {self._count} {self.side} queues are taken, and this needs another"
        raise CslError(rule, f"name an {self.side}_queue that this can share", source)

    def colors(self) -> set[int]:
        pairs = [*self._claims, *((id, color) for id, (color, _) in self.initial.items())]
        return {color for _, color in pairs if color is not None and color != ANY_COLOR}
