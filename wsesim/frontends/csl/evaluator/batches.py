"""Running many rounds of a layout's loop as one batch, each as a lane.

One round shows how the loop's counters move, and the others are guessed to move them alike. The guess is
checked before any PE is set up. If it is wrong, or a round fails, the rounds go one by one after all.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from wsesim.frontends.csl.device.build import Build
from wsesim.frontends.csl.device.journal import Journal, Pes, Postponed
from wsesim.frontends.csl.language import types, varying
from wsesim.frontends.csl.language.lanes import Lanes, groups_of
from wsesim.frontends.csl.language.values import Value, Variable, identity

_FEWEST, _MOST = 12, 4096  # rounds at once
_LARGEST = 1 << 40  # of a counter, so that its guesses fit NumPy's integers
_TRIES = 3  # since the first rounds are often unlike the rest

Failures = tuple[type[Exception], ...]


def run_rounds(
    build: Build, goes_on: Callable[[], bool], go_round: Callable[[], bool], failures: Failures
) -> None:
    """Of nested loops that set up PEs, the innermost that can goes at once."""
    tries = _TRIES
    while goes_on():
        if not tries:
            go_round()
            continue
        pes_set_up, batches = build.pes_set_up, build.batches
        tries -= 1
        with _journaling(build) as journal:
            go_round()
        if build.batches > batches:
            tries = 0  # an inner loop has done it
        elif build.pes_set_up > pes_set_up and _Batch(build, journal).succeeds(goes_on, go_round, failures):
            build.batches, tries = build.batches + 1, _TRIES


@contextmanager
def _journaling(build: Build) -> Iterator[Journal]:
    build.journals.append(Journal())
    try:
        yield build.journals[-1]
    finally:
        build.journals.pop()


class _Batch:
    def __init__(self, build: Build, example: Journal) -> None:
        self._build, self._count = build, _MOST
        self._guesses: dict[Variable, np.ndarray] = {}  # a counter's value before each round
        self._settings: list[tuple[Postponed, Pes]] = []
        self._last: dict[Variable, tuple[int, Value]] = {}  # the last round to write each, and what it leaves
        for variable in example.inputs & example.before.keys():
            old, new = example.before[variable], variable.value
            assert new
            is_counter = types.is_integer(new.type) and old.data != new.data
            if is_counter and abs(old.data) + abs(new.data) < _LARGEST:
                self._guesses[variable] = new.data + (new.data - old.data) * np.arange(_MOST + 1)
                self._count = min(self._count, _fitting(self._guesses[variable], new.type))

    def succeeds(self, goes_on: Callable[[], bool], go_round: Callable[[], bool], failures: Failures) -> bool:
        try:
            for lanes in groups_of(self._count, _FEWEST):
                with self._trying(lanes):
                    if not goes_on():
                        self._count = min(self._count, int(lanes.ids[0]))
            if self._count < _FEWEST or not self._is_right(lambda: goes_on() and go_round()):
                return False
        except failures:
            return False
        if not self._has_room():
            return False
        for setting, pes in self._settings:
            setting.apply(pes)
        for variable, (_, value) in self._last.items():
            variable.value = value
            variable.unshared_arrays.clear()
        return True

    @contextmanager
    def _trying(self, lanes: Lanes) -> Iterator[Journal]:
        """Afterwards all is as it was."""
        build, real = self._build, {variable: variable.value for variable in self._guesses}
        for variable, numbers in self._guesses.items():
            variable.value = varying.made(variable.type, numbers[lanes.ids], lanes)
        build.postponed = []
        with _journaling(build) as journal:
            try:
                yield journal
            finally:
                build.postponed = None
                for variable, value in (journal.before | real).items():
                    variable.value = value
                    variable.unshared_arrays.clear()

    def _is_right(self, go_round: Callable[[], bool]) -> bool:
        """Whether each round leaves to the next what that was guessed to start with."""
        inputs, misjudged = set[Variable](), set[Variable]()
        for lanes in groups_of(self._count, self._count // 3):
            with self._trying(lanes) as journal:
                go_round()
                inputs |= journal.inputs
                for variable in journal.before.keys() | self._guesses.keys():
                    if not self._leaves_as_guessed(variable, journal, lanes):
                        misjudged.add(variable)
                for setting in self._build.postponed or ():
                    y, x = (
                        np.broadcast_to(varying.numbers_of(v), len(lanes.ids)) for v in (setting.y, setting.x)
                    )
                    self._settings.append((setting, (y.astype(np.int64), x.astype(np.int64))))
            if inputs & misjudged:
                return False
        return True

    def _leaves_as_guessed(self, variable: Variable, journal: Journal, lanes: Lanes) -> bool:
        value = variable.value
        assert value
        if variable in journal.before and lanes.ids[-1] >= self._last.get(variable, (0,))[0]:
            self._last[variable] = lanes.ids[-1], varying.at_lane(value, -1)
        if variable in self._guesses:
            return bool(np.all(varying.numbers_of(value) == self._guesses[variable][lanes.ids + 1]))
        return identity(value) == identity(journal.before[variable])

    def _has_room(self) -> bool:
        """Whether no PE gets anything twice."""
        rectangle, by_color = self._build.rectangle, defaultdict(list)
        assert rectangle
        for setting, (y, x) in self._settings:
            by_color[setting.color].append(y * rectangle.width + x)
        for color, parts in by_color.items():
            pes = np.concatenate(parts)
            if len(np.unique(pes)) < len(pes) or rectangle.has_any(color, np.divmod(pes, rectangle.width)):
                return False
        return True


def _fitting(numbers: np.ndarray, type: types.Type) -> int:
    """How many of them come before the first that the type cannot hold."""
    if not isinstance(type, types.Integer):
        return len(numbers)
    return int(np.count_nonzero((type.lowest <= numbers) & (numbers <= type.highest)))
