"""Reductions and broadcasts of several types on one pair of queues.

The root's output queue is on the broadcast's color, and the others are on the tree's. An input queue takes
turns between the two, and wavelets of the other color wait in the router. It is empty at each turn: a child
gets a broadcast only together with its parent, and the root ends a reduction only after all have begun it.
"""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from wsesim import Continuation, Kernel, Layout, descriptor, f16, f32, i16, i32, pe, var
from wsesim.backend.types import I32
from wsesim.errors import Source, quoted
from wsesim.frontends.python.dsl.arguments import refusal
from wsesim.frontends.python.dsl.rules import guarded, rule, type_number
from wsesim.frontends.python.dsl.storage import ColorVariable, element_type
from wsesim.lib.broadcast import route_from_root
from wsesim.lib.groups import Groups
from wsesim.lib.reduce import OPERATIONS, Reduction, check_choice
from wsesim.lib.rules import Library, goes_on, holds_results


def _color_variable(channels: ArrayLike) -> Any:
    return ColorVariable(I32, channels, source=Source.of_caller(past_libraries=True))


class _Holder(Kernel):
    def __init__(self, type: Any) -> None:
        self.words = descriptor(type)


class Communicator(Reduction):
    """The groups' reductions and broadcasts. Without a `root`, each group has it in the middle."""

    def __init__(
        self,
        layout: Layout,
        *,
        groups: ArrayLike = 0,
        where: ArrayLike = True,
        root: ArrayLike | None = None,
        pattern: str = "two-phase",
        types: Sequence[Any] = (f32, f16),
        operations: Sequence[str] = OPERATIONS,
        queue: int = 2,
    ) -> None:
        for name, given in ("types", types), ("operations", operations):
            if not isinstance(given, list | tuple) or not given:
                raise refusal(f"{name} cannot be {quoted(given)}", "give a list of at least one")
        for operation in operations:
            check_choice("operation", operation, OPERATIONS)
        places = Groups(layout, groups, where, root)
        down = route_from_root(places)
        super().__init__(places, pattern, queue, spare=down)
        self.types = list(map(element_type, types))
        self.operation_numbers = {name: number for number, name in enumerate(dict.fromkeys(operations))}
        self.holders = [_Holder(type) for type in self.types]
        self.is_root = var(bool, places.is_root & places.member)
        up = self.tree.inbox.color
        self.up, self.down, self.tied = map(_color_variable, (up, down, up))
        self.type, self.operation = var(i16), var(i16)  # of the reduction under way,
        self.shares = var(bool)  # and whether a broadcast is to follow it

    @rule
    def _reduces(self, words: Any, operation: Any, method: int) -> None:
        assert type_number(words, self.types) < len(self.types), (
            "the communicator does not reduce slices of this type",
            "add it to the communicator's `types`",
        )
        assert operation in self.operation_numbers, (
            f"the communicator has no operation {operation}",
            'give "sum", "max" or "min", and see that it is among the communicator\'s `operations`',
        )
        self._begins(words, (operation == "max") + 2 * (operation == "min"), 0, method)

    @guarded(holds_results, goes_on, _reduces)
    def reduce(self, words: Any, then: Continuation, operation: str = "sum") -> None:
        """The root gets the result. On the other PEs, `words` may end up holding a partial one."""
        self._begin(words, then, type_number(words, self.types), operation, False)

    @guarded(holds_results, goes_on, _reduces)
    def all_reduce(self, words: Any, then: Continuation, operation: str = "sum") -> None:
        """All PEs of a group get the same bits. With any words at all, none ends before all have begun."""
        self._begin(words, then, type_number(words, self.types), operation, True)

    @guarded(goes_on, Library._begins)
    def broadcast(self, words: Any, then: Continuation) -> None:
        """Every PE gets the root's `words`, which may have any type."""
        self.then = then
        if len(words):
            self._spread(words)
        else:
            self._end()

    def _begin(self, words: Any, then: Continuation, type: Any, operation: Any, shares: Any) -> None:
        self.then = then
        if len(words):
            self.holders[type].words = words
            self.type = type
            self.operation = self.operation_numbers[operation]
            self.shares = shares
            self._listen_to(self.up)
            self._proceed(self.children, self.holders[type], operation)
        else:
            self._end()

    def _resume(self) -> None:
        for type, holder in enumerate(self.holders):
            if type == len(self.holders) - 1 or self.type == type:
                for number, operation in enumerate(self.operation_numbers):
                    if number == len(self.operation_numbers) - 1 or self.operation == number:
                        self._proceed(self.unheard, holder, operation)
                        return

    def _reduced(self) -> None:
        """A broadcast ends here too."""
        if not self.shares:
            self._end()
            return
        self.shares = False
        for type, holder in enumerate(self.holders):
            if type == len(self.holders) - 1 or self.type == type:
                self._spread(holder.words)
                return

    def _spread(self, words: Any) -> None:
        if not self.tree.is_root:
            self._listen_to(self.down)
            pe.start(words, self.tree.inbox, then=self.finish)
        elif self.children:
            pe.start(self.tree.outbox, words, then=self.finish)
        else:
            self._end()

    def _listen_to(self, color: i32) -> None:
        if self.tied != color:
            self.tied = color
            pe.tie(self.tree.inbox, color)

    def _end(self) -> None:
        self._ends()
        self.then()
