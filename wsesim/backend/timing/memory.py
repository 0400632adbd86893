"""What the optimiser knows about memory: of a whole kernel, and at one place in its code."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from wsesim.backend.ir import Procedure, Reach, Scalar, Storage
from wsesim.backend.timing.steps import Loop, Step, Value, accesses, around

_MOST_FACTS = 16  # more values would not stay in the core's registers anyway


class Usage:
    """Which of a kernel's variables its code writes, reads and indexes."""

    def __init__(self, procedures: list[Procedure]) -> None:
        self._written: set[Storage | None] = set()
        self._read: set[Storage | None] = set()
        self._indexed: set[Storage | None] = set()
        for operation in (each for procedure in procedures for each in procedure.body):
            for element, is_written in accesses(operation):
                (self._written if is_written else self._read).add(element.owner)
                if isinstance(element.index, Scalar):
                    self._indexed.add(element.owner)

    def is_constant(self, storage: Storage | None) -> bool:
        return _is_hidden(storage) and storage not in self._written

    def is_unread(self, storage: Storage | None) -> bool:
        return _is_hidden(storage) and storage not in self._read

    def is_object(self, storage: Storage) -> bool:
        """Whether the vendor's linker would find it among the data."""
        is_folded = self.is_constant(storage) and storage not in self._indexed
        return storage.reach in (Reach.HOST, Reach.KERNEL) and not (is_folded or self.is_unread(storage))


def _is_hidden(storage: Storage | None) -> bool:
    return (
        storage is not None
        and storage.reach is not Reach.HOST
        and not (storage.is_addressed or storage.is_descriptor)
    )


def may_meet(a: Storage | None, b: Storage | None) -> bool:
    """None stands for what any pointer leads to."""
    if a is None or b is None:
        return all(each is None or each.is_addressed or each.is_descriptor for each in (a, b))
    return a is b


def changes(loop: Loop, storage: Storage | None) -> bool:
    return loop.has_call or any(may_meet(each, storage) for each in loop.written)


def changing_loop(step: Step) -> Loop | None:
    """The innermost one that may change what a step loads."""
    return next((loop for loop in around(step.loop) if changes(loop, step.storage)), None)


def keeping_loop(step: Step) -> Loop | None:
    """The innermost one through which a variable at a fixed address cannot stay in a register."""
    for loop in around(step.loop):
        if loop.has_call or any(may_meet(each, step.storage) for each in loop.indexed):
            return loop
    return None


class Fact(NamedTuple):
    value: Value
    storage: Storage | None


class Facts:
    """What some elements of memory hold. One at a known address has that address for its key."""

    def __init__(self, facts: dict[tuple[Hashable, int], Fact] | None = None) -> None:
        self._facts = facts or {}  # never changed, so that a branch can keep it

    def get(self, where: Hashable, size: int) -> Value | None:
        fact = self._facts.get((where, size))
        return fact.value if fact else None

    def with_fact(self, where: Hashable, size: int, fact: Fact) -> Facts:
        facts = self._facts | {(where, size): fact}
        if len(facts) > _MOST_FACTS:
            del facts[next(iter(facts))]
        return Facts(facts)

    def after_writing(self, where: Hashable, size: int, storage: Storage | None) -> Facts:
        def is_hit(at: Hashable, its_size: int, fact: Fact) -> bool:
            if isinstance(at, int) and isinstance(where, int):
                return where - its_size < at < where + size
            return may_meet(storage, fact.storage)

        return Facts({key: fact for key, fact in self._facts.items() if not is_hit(*key, fact)})

    def throughout(self, loop: Loop) -> Facts:
        return Facts({key: fact for key, fact in self._facts.items() if not changes(loop, fact.storage)})

    def __and__(self, other: Facts) -> Facts:
        if other is self:
            return self
        return Facts({key: fact for key, fact in self._facts.items() if other._facts.get(key) == fact})
