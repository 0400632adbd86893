"""Dropping instructions that take no cycle and change nothing, so that the engines have less to do.

Unlike the passes that set the cycles, this one must be right about every value. It therefore shares no
findings with `timing/numbering.py`, which assumes, as a compiler does, that no access leaves its array.
"""

from __future__ import annotations

from collections import Counter
from itertools import accumulate

from wsesim.backend import ir
from wsesim.backend.folding import folded, holds, initial_number, wrapped
from wsesim.backend.ir import ZERO, Label, Lifetime, Reach, Register, Storage
from wsesim.backend.registers import registers_in
from wsesim.backend.select import Code, Draft, Places
from wsesim.backend.timing import Usage
from wsesim.backend.types import ScalarType
from wsesim.image.contents import wrapping
from wsesim.image.isa import ACCESS_BYTES, Op

_STORES = (Op.STORE_16, Op.STORE_32)
_MOST_HELD = 16  # elements of memory
Known = Register | int  # another register with the same value, or the value


def tidy(code: Code, usage: Usage, places: Places) -> None:
    kept = _Simplifier(code, usage, places).run()
    reads = Counter(register for place in kept for register in _read(code.drafts[place]))
    following = len(code.drafts)
    for place in sorted(kept, reverse=True):
        draft = code.drafts[place]
        goes_on = isinstance(draft.target, Label) and place < code.labels[draft.target] <= following
        if _is_free(draft) and (goes_on or (_is_pure(draft) and not reads[draft.result])):
            kept.remove(place)
            reads.subtract(_read(draft))
        else:
            following = place
    _keep_only(code, kept)


def _is_free(draft: Draft) -> bool:
    return not (draft.cycles or draft.taken_cycles or isinstance(draft.operation, ir.Enter))


def _is_pure(draft: Draft) -> bool:
    is_safe = draft.a is ZERO if draft.op in (Op.LOAD_16, Op.LOAD_32) else draft.op <= Op.SHIFT_RIGHT
    return is_safe and not draft.is_exact and draft.result.lifetime is Lifetime.TEMPORARY


def _read(draft: Draft) -> list[Register]:
    if draft.op is Op.VECTOR:
        return [draft.a, draft.b, *registers_in(draft.target)]
    return [draft.a, draft.b, draft.result] if draft.op in _STORES else [draft.a, draft.b]


def _keep_only(code: Code, kept: set[int]) -> None:
    moved = list(accumulate((place in kept for place in range(len(code.drafts))), initial=0))
    code.drafts = [draft for place, draft in enumerate(code.drafts) if place in kept]
    code.labels = {label: moved[place] for label, place in code.labels.items()}
    code.segments = {
        moved[place]: (owner, None if call is None else moved[call])
        for place, (owner, call) in code.segments.items()
    }


class _Simplifier:
    """It knows what has happened since the last place that a branch leads to, and what is set only once."""

    def __init__(self, code: Code, usage: Usage, places: Places) -> None:
        self._code, self._usage, self._places = code, usage, places
        writes = Counter(draft.result for draft in code.drafts if draft.op not in _STORES)
        self._once = {
            each for each, count in writes.items() if count == 1 and each.lifetime is Lifetime.TEMPORARY
        }
        if code.procedure.is_recursive:  # it has saved only what it needed after each call
            self._once.clear()
        self._lasting: dict[Register, Known] = {ZERO: 0}
        self._recent: dict[Register, Known] = {}
        self._types: dict[Register, ScalarType] = {}  # of the registers that are set only once
        self._memory: dict[int, tuple[int, Register]] = {}  # by address: a size, and who has the value

    def run(self) -> set[int]:
        """Returns the places of the instructions that are left."""
        code, kept, is_reached = self._code, set[int](), True
        landings, tops = set[int](), {top for _, top, _ in code.loops()}
        for place, draft in enumerate(code.drafts):
            if place in landings or (is_reached and place in tops):
                is_reached = True
                self._forget()
            if (is_reached and self._is_needed(draft)) or place == len(code.drafts) - 1:
                kept.add(place)
                is_reached = draft.op not in (Op.JUMP, Op.END)
                if isinstance(draft.target, Label):
                    landings.add(code.labels[draft.target])
        return kept

    def _forget(self) -> None:
        self._recent.clear()
        self._memory.clear()

    def _known(self, register: Register) -> Known:
        return self._lasting.get(register, self._recent.get(register, register))

    def _best(self, register: Register) -> Register:
        known = self._known(register)
        return known if isinstance(known, Register) else ZERO if known == 0 else register

    def _is_needed(self, draft: Draft) -> bool:
        if draft.op > Op.BRANCH and draft.op is not Op.CHECK:
            self._memory.clear()
            if draft.op is Op.CALL:
                self._forget()
            self._note(draft, None)
            return True
        a, b = self._known(draft.a), self._known(draft.b)
        draft.a, draft.b = self._best(draft.a), self._best(draft.b)
        if isinstance(b, int) and isinstance(draft.constant, int):
            draft.b, draft.constant = ZERO, draft.constant + b
        if draft.op in ACCESS_BYTES:
            return self._access(draft, a)
        numbers = None
        if isinstance(a, int) and draft.b is ZERO and isinstance(draft.constant, int):
            numbers = a, draft.constant
        if draft.op not in (Op.BRANCH, Op.CHECK):
            self._note(draft, self._outcome(draft, numbers))
        elif numbers and _is_free(draft):
            is_true = holds(draft.orders, *numbers)
            if draft.op is Op.CHECK:
                return not (is_true and numbers[0] >= 0)
            draft.op, draft.a, draft.constant, draft.orders = Op.JUMP, ZERO, 0, 0
            return is_true
        return True

    def _outcome(self, draft: Draft, numbers: tuple[int, int] | None) -> Known | None:
        if draft.op > Op.SHIFT_RIGHT or draft.is_exact:
            return None
        if numbers:
            number = wrapped(folded(draft.op, *numbers), draft.type)
            draft.op, draft.a, draft.constant = Op.ADD, ZERO, number
            return number
        is_copy = draft.constant == 0 and (draft.b is ZERO or (draft.op is Op.ADD and draft.a is ZERO))
        source = draft.a if draft.b is ZERO else draft.b
        if is_copy and draft.op in (Op.ADD, Op.SHIFT_RIGHT) and _fits(self._types.get(source), draft.type):
            return source
        return None

    def _note(self, draft: Draft, known: Known | None) -> None:
        """The draft writes its result."""
        if (result := draft.result) is ZERO:
            return
        if result not in self._once:
            self._recent.pop(result, None)
            self._memory = {address: each for address, each in self._memory.items() if each[1] is not result}
        elif draft.op <= Op.LOAD_32:
            self._types[result] = draft.type
        if known is not None:
            (self._lasting if result in self._once else self._recent)[result] = known

    def _access(self, draft: Draft, index: Known) -> bool:
        size = ACCESS_BYTES[draft.op]
        if isinstance(index, int) and 0 <= index < draft.target and draft.a is not ZERO:
            draft.a, draft.constant, draft.target = ZERO, draft.constant + size * index, 1
        address, storage = draft.constant, _private(draft) if draft.a is ZERO else None
        held = self._memory.get(address) if storage else None
        if draft.op in _STORES:
            draft.result = self._best(draft.result)
            if held == (size, draft.result) and _is_free(draft):
                return False
            self._memory = {
                at: (its_size, holder)
                for at, (its_size, holder) in self._memory.items()
                if storage and not address - its_size < at < address + size
            }
        elif storage and (number := self._constant(draft, storage)) is not None:
            draft.op, draft.constant, draft.target = Op.ADD, number, 0
            self._note(draft, number)
        elif held and held[0] == size:
            draft.op, draft.b, draft.constant, draft.target = Op.ADD, held[1], 0, 0
            return self._is_needed(draft)
        else:
            self._note(draft, None)
        if storage:
            self._memory[address] = size, draft.result
            if len(self._memory) > _MOST_HELD:
                del self._memory[next(iter(self._memory))]
        return True

    def _constant(self, draft: Draft, storage: Storage) -> int | None:
        if storage.reach is not Reach.SIMULATOR or not self._usage.is_constant(storage):
            return None
        return initial_number(storage, draft.constant - self._places.addresses[storage], draft.type)


def _private(draft: Draft) -> Storage | None:
    """The variable that an access is to, if neither the host nor a microthread can write to it."""
    assert isinstance(draft.operation, ir.Load | ir.Store)
    storage = draft.operation.element.owner
    return storage if storage and storage.reach is not Reach.HOST and not storage.is_addressed else None


def _fits(narrow: ScalarType | None, wide: ScalarType) -> bool:
    if narrow is None:
        return False
    (low, span), (wide_low, wide_span) = wrapping(narrow.code), wrapping(wide.code)
    return wide_low <= low and low + span <= wide_low + wide_span
