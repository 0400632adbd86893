"""What passes between levels. A PE holds level 0, or a coarse level, or one of each.

A window is the 2 x 2 PEs that have one parent. Within it, words go by the routes of the halos, and its head
has a link to the parent. A PE with nothing to do waits in a receive, and takes no part in other levels.
"""

from typing import Any

import numpy as np

from tuned.halos import SIDES, Shared
from tuned.places import Line
from tuned.routes import TOWARDS
from wsesim import Command, Continuation, Kernel, Layout, i16, input_queue, output_queue, pe, task, var

X, Y = 0, 1


class Level(Kernel):
    def __init__(self, layout: Layout, line: Line, shared: Shared, program: Any) -> None:
        self.shared, self.costs, self.n = shared, shared.costs, len(line.cells)
        x, y, first, last = layout.x[:1], layout.y[:, :1], line.cells[0], line.cells[-1]
        self.has = [var(bool, has) for has in (x > first, x < last, y < last, y > first)]  # a neighbour
        self.is_second = [var(bool, np.isin(place, line.cells[1::2])) for place in (x, y)]  # in its window
        self.leads = [var(bool, np.isin(place, line.heads)) for place in (x, y)]
        self.smoother = program.smoother(shared, self.n, self.has)

    def restrict(self, coarse_f: Any) -> None:
        """The head puts the means of r in `coarse_f`, which is None in a kernel that no head runs."""
        r, sums = self.smoother.r, self.shared.spare[: self.n // 2]
        pe.spend(self.costs["window_sum"])
        pe.spend(self.costs["window_sum"])
        is_head = self.collect(r, self._add)
        if coarse_f is not None and is_head:
            pe.spend(self.costs["average"])
            sums[:] = r[0::2] + r[1::2]
            coarse_f[:] = 0.125 * sums
        pe.spend(self.costs["next_level"])

    def correct(self, coarse_u: Any) -> None:
        u, parents = self.smoother.u, self.shared.spare[: self.n // 2]
        pe.spend(self.costs["next_level"])
        if coarse_u is not None and self.leads[X] and self.leads[Y]:
            pe.spend(self.costs["halo_receive"])
            parents[:] = coarse_u
        pe.spend(self.costs["interpolate"])
        pe.spend(self.costs["window_broadcast"])
        self.spread(parents)
        pe.spend(self.costs["expand_z"])
        pe.spend(self.costs["correct"])
        u[0::2] += 4.0 * parents  # 1 / h^2 is four times theirs
        u[1::2] += 4.0 * parents

    def collect_norm(self) -> bool:
        return self.collect(self.shared.norm, self._maximise)

    def collect(self, words: Any, fold: Any) -> bool:
        """Fold a window's words along x and then along y. Returns whether the result is on this PE."""
        for axis in (X, Y):
            if not self.leads[axis]:
                self._with_partner(axis, self._send, words)
                return False
            pe.spend(self.costs["fold"])
            self._with_partner(axis, fold, words)
        return True

    def spread(self, words: Any) -> None:
        """Copy the head's words to the rest of its window."""
        for axis in (Y, X):
            if axis == X or self.leads[X]:
                pe.spend(self.costs["broadcast"])
                if self.leads[axis]:
                    self._with_partner(axis, self._send, words)
                else:
                    self._with_partner(axis, self._receive, words)

    def hand_over(self) -> None:
        """Turn the switches on this level's routes, from level 0 to the coarse levels or back.

        The control wavelet follows the last words, and early words of the next level wait for it.
        """
        for side in SIDES:
            if self.has[side]:
                pe.spend(self.costs["reroute"])
                self.shared.outboxes[side][:] = pe.control(Command.ADVANCE)

    def _with_partner(self, axis: Any, move: Any, words: Any) -> None:
        if self.is_second[axis]:
            move(TOWARDS[axis][0], words)
        else:
            move(TOWARDS[axis][1], words)

    def _send(self, side: Any, words: Any) -> None:
        self.shared.outboxes[side][:] = words

    def _receive(self, side: Any, words: Any) -> None:
        words[:] = self.shared.inboxes[side]

    def _add(self, side: Any, words: Any) -> None:
        words += self.shared.inboxes[side]

    def _maximise(self, side: Any, words: Any) -> None:
        words[:] = max(words, self.shared.inboxes[side])


class Link(Kernel):
    """One end of the route between a head and its parent."""

    def __init__(self, shared: Shared, queue: int, receives: Any, sends: Any) -> None:
        self.costs = shared.costs
        self.inbox, self.outbox = input_queue(queue, receives), output_queue(queue, sends)

    def send(self, words: Any) -> None:
        pe.spend(self.costs["halo_send"])
        self.outbox[:] = words

    def receive(self, words: Any) -> None:
        pe.spend(self.costs["halo_receive"])
        words[:] = self.inbox


class CoarseLevel(Level):
    """Waits for an f from the finer level, and answers with a u.

    `finer` and `coarser` are the channels of its links. Level 1 has no finer one: it is on the heads.
    """

    def __init__(
        self, layout: Layout, line: Line, shared: Shared, program: Any, finer: Any, coarser: Any
    ) -> None:
        super().__init__(layout, line, shared, program)
        self.finer: Any = None if finer is None else Link(shared, 2, finer, finer + 1)
        self.coarser: Any = None if coarser is None else Link(shared, 3, coarser + 1, coarser)
        self.pre, self.post, self.bottom = program.pre, program.post, program.bottom
        self.is_bottom, self.visits = line.level == program.depth - 1, 2 if program.cycle == "w" else 1
        # In each cycle. A level beyond the bottom has none, and only serves the norm.
        self.problems = self.visits ** (line.level - 1) if line.level < program.depth else 0
        self.problems_left, self.is_revisit, self.then = var(i16), var(bool), var(Continuation)

    def solve(self, then: Any) -> None:
        """Solve the problems that one cycle brings to this level."""
        self.problems_left, self.then = self.problems, then
        self.smoother.load()
        self._next_problem()

    def _next_problem(self) -> None:
        if self.problems_left == 0:
            self.hand_over()
            self.then()
            return
        self.problems_left -= 1
        if self.finer is not None:
            self.finer.receive(self.smoother.f)
        if self.is_bottom:
            self.smoother.begin(self.visits * self.bottom, then=self.leave, residual=False)
        else:
            self.smoother.begin(self.pre, then=self.recurse, residual=True)

    @task
    def recurse(self) -> None:
        if self.coarser is not None:
            self.restrict(self.coarser.outbox)
            self.correct(self.coarser.inbox)
            self.smoother.smooth(self.post, then=self.leave, residual=False)

    @task
    def leave(self) -> None:
        if self.visits == 2 and not self.is_bottom:
            self.is_revisit ^= 1
            if self.is_revisit:
                self.smoother.smooth(self.pre, then=self.recurse, residual=True)
                return
        if self.finer is not None:
            self.finer.send(self.smoother.u)
        self._next_problem()

    def share_norm(self) -> None:
        """The windows and links form a tree. The maximum goes up to its root, and comes back down."""
        norm = self.shared.norm
        if self.finer is not None:
            self.finer.receive(norm)
        is_head = self.collect_norm()
        if self.coarser is not None and is_head:
            self.coarser.send(norm)
            self.coarser.receive(norm)
        self.spread(norm)
        if self.finer is not None:
            self.finer.send(norm)
        self.hand_over()
