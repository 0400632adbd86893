"""Reductions on groups of PEs. The three patterns are those of Luczynski et al."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from wsesim import EAST, NORTH, SOUTH, WEST, Continuation, Layout, descriptor, f32, i16, pe, task, var
from wsesim.errors import quoted, suggest
from wsesim.frontends.python.dsl.arguments import is_among, refusal
from wsesim.frontends.python.dsl.rules import guarded
from wsesim.lib.broadcast import Broadcast
from wsesim.lib.groups import Groups
from wsesim.lib.rules import Library, goes_on, holds_results
from wsesim.lib.trees import Tree, binomial, chain, two_phase

PATTERNS = {"chain": chain, "tree": binomial, "two-phase": two_phase}
OPERATIONS = ("sum", "max", "min")
ROWS_FIRST = (WEST, EAST, NORTH, SOUTH)  # so that the column's words stream through, and are not stored


def check_choice(what: str, choice: Any, known: Sequence[str]) -> None:
    if not is_among(choice, known):
        raise refusal(f"a reduction has no {what} {quoted(choice)}", suggest(quoted(choice), known))


class Reduction(Library):
    """The way of a slice up a tree. A `holder` has it in a descriptor called `words`."""

    def __init__(self, places: Groups, pattern: str, queue: int, spare: int | None = None) -> None:
        check_choice("pattern", pattern, list(PATTERNS))
        super().__init__(places.layout, places.numbers)
        self.tree = Tree(places, PATTERNS[pattern], ROWS_FIRST, queue, packed=True, spare=spare)
        self.children, self.unheard = var(i16, self.tree.children), var(i16)
        self.then = var(Continuation)

    def _proceed(self, unheard: i16, holder: Any, operation: str) -> None:
        """A PE adds its last child's words as it sends, so that a long vector is in many PEs at once."""
        if unheard > 1 or (unheard and self.tree.is_root):
            self._combine(holder.words, holder, operation, self.heard)
            self.unheard = unheard - 1
        elif unheard:
            self._combine(self.tree.outbox, holder, operation, self.sent)
        elif self.tree.is_root:
            self._reduced()
        else:
            pe.start(self.tree.outbox, holder.words, then=self.sent)

    def _combine(self, destination: Any, holder: Any, operation: str, then: Any) -> None:
        if operation == "sum":
            pe.start(destination, holder.words + self.tree.inbox, then=then)
        elif operation == "max":
            pe.start(destination, max(holder.words, self.tree.inbox), then=then)
        else:
            pe.start(destination, min(holder.words, self.tree.inbox), then=then)

    def _resume(self) -> None:
        """Proceeds with the children that are still unheard."""
        raise NotImplementedError

    def _reduced(self) -> None:
        self._ends()
        self.then()

    @task
    def heard(self) -> None:
        self._resume()

    @task
    def sent(self) -> None:
        self.tree.close(self.finish)

    @task
    def finish(self) -> None:
        self._reduced()


class Reduce(Reduction):
    """Combines the slices of each group's PEs, element by element, into its root's."""

    def __init__(
        self,
        layout: Layout,
        *,
        groups: ArrayLike = 0,
        where: ArrayLike = True,
        root: ArrayLike | None = 0,
        pattern: str = "two-phase",
        operation: str = "sum",
        type: Any = f32,
        queue: int = 2,
    ) -> None:
        check_choice("operation", operation, OPERATIONS)
        super().__init__(Groups(layout, groups, where, root), pattern, queue)
        self.operation, self.words = operation, descriptor(type)

    @guarded(holds_results, goes_on, Library._begins)
    def start(self, words: Any, then: Continuation) -> None:
        """On the other PEs, `words` may end up holding a partial result."""
        self.words = words
        self.then = then
        self._proceed(self.children, self, self.operation)

    def _resume(self) -> None:
        self._proceed(self.unheard, self, self.operation)


class AllReduce(Library):
    """A reduction to the middle of each group, and a broadcast from there. It uses `queue` and the next."""

    def __init__(
        self,
        layout: Layout,
        *,
        groups: ArrayLike = 0,
        where: ArrayLike = True,
        pattern: str = "two-phase",
        operation: str = "sum",
        type: Any = f32,
        queue: int = 2,
    ) -> None:
        super().__init__(layout, Groups(layout, groups, where, None).numbers)
        shared: dict[str, Any] = {"groups": groups, "where": where, "root": None}
        self.reduce = Reduce(layout, pattern=pattern, operation=operation, type=type, queue=queue, **shared)
        self.broadcast = Broadcast(layout, queue=int(queue) + 1, **shared)
        self.broadcast._busy = self._busy  # its end is the call's
        self.then = var(Continuation)

    @guarded(holds_results, goes_on, Library._begins)
    def start(self, words: Any, then: Continuation) -> None:
        """All PEs of a group get the same bits. With any words at all, none ends before all have begun."""
        self.then = then
        self.reduce.start(words, self.share)

    @task
    def share(self) -> None:
        self.broadcast.start(self.reduce.words, self.then)
