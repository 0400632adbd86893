"""A stand-in for a simulation, which starts the real one only for a command that it has no answer to.

An answer is filed under a hash of the simulator, of what it runs and of every command up to that one. Nothing
else reaches a simulation, so no answer can be stale, whatever the host code depends on.
"""

import io
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar, cast

import msgspec
import numpy as np

from wsesim.errors import (
    CycleLimit,
    Deadlock,
    Diagnosis,
    Fault,
    ProgramWarning,
    SimulationError,
    without_source,
)
from wsesim.host.cache.values import Values
from wsesim.host.settings import OnPrint, Progress, Settings

T = TypeVar("T")

MAX_BYTES = 1 << 30  # of a run's answers, and of the commands that wait for a simulation
_DIAGNOSES = {kind.__name__: kind for kind in (SimulationError, Deadlock, Fault, CycleLimit, ProgramWarning)}


@dataclass
class Answers:
    """Those of an earlier run, and those that this one has used, as MessagePack."""

    simulator: str  # a hash of its code
    progress: Progress | None  # only a runtime that reports to this is answered: another would miss its calls
    earlier: dict[bytes, bytes]
    used: dict[bytes, bytes] = field(default_factory=dict)
    size: int = 0
    has_simulated: bool = False

    def keep(self, key: bytes, answer: bytes) -> None:
        self.size += len(key) + len(answer)
        if self.size <= MAX_BYTES:
            self.used[key] = answer


ANSWERS: ContextVar[Answers | None] = ContextVar("answers", default=None)


def through_cache(
    start: Callable[[Settings], T], settings: Settings, inputs: object, kinds: Iterable[type]
) -> T:
    """The simulation that `start` makes of `inputs`, or a stand-in for it while `ANSWERS` is set.

    `kinds` are the dataclasses in its answers.
    """
    if (answers := ANSWERS.get()) is None:
        return start(settings)
    if settings.progress is not answers.progress:
        answers.has_simulated = True
        return start(settings)
    decisive = replace(settings, threads=None, progress=None, on_print=None, checkpoint=None, resume=None)
    identity = answers.simulator, decisive, settings.on_print is None, inputs
    return cast(T, _StandIn(start, settings, answers, Values(kinds), identity))


class _StandIn:
    def __init__(
        self,
        start: Callable[[Settings], Any],
        settings: Settings,
        answers: Answers,
        values: Values,
        identity: object,
    ) -> None:
        self._lines: list[tuple[Any, ...]] = []  # that the present command has for `on_print`
        self._on_print = settings.on_print
        own = replace(settings, on_print=settings.on_print and (lambda *line: self._lines.append(line)))
        self._start, self._answers, self._values = partial(start, own), answers, values
        self._key: bytes | None = values.hash(identity)  # None after a command that cannot be hashed
        self._real: Any = None
        self._waiting: list[tuple[str, list[Any], dict[str, Any]]] = []  # answered, but not simulated
        self._waiting_bytes = 0
        self._clocks = {"cycles": 0, "wall_seconds": 0.0}

    def __getattr__(self, name: str) -> Any:
        if name in self._clocks:
            return getattr(self._real, name) if self._real else self._clocks[name]
        if name in ("save", "close"):  # no commands, and only about checkpoints
            return lambda: self._real and getattr(self._real, name)()
        return partial(self._command, name)

    def _command(self, name: str, *args: Any, **keywords: Any) -> Any:
        try:
            return self._answer(name, *args, **keywords)
        finally:
            lines, self._lines = self._lines, []
            for line in lines:
                cast(OnPrint, self._on_print)(*line)

    def _answer(self, name: str, *args: Any, **keywords: Any) -> Any:
        try:
            self._key = self._key and self._values.hash((self._key, name, args, keywords))
        except TypeError:  # a stream, which fills the host's array at some later command
            self._key = None
        if (key := self._key) is None:
            return getattr(self._catch_up(), name)(*args, **keywords)
        self._waiting_bytes += sum(arg.nbytes for arg in args if isinstance(arg, np.ndarray))
        if self._real or self._waiting_bytes > MAX_BYTES or not (answer := self._recall(key)):
            answer = self._simulate(key, partial(getattr(self._catch_up(), name), *args, **keywords))
        else:
            copies = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
            self._waiting.append((name, copies, keywords))
        value, diagnoses = answer
        for kind, fields in diagnoses:
            diagnosis = _DIAGNOSES[kind](**fields)
            if not isinstance(diagnosis, Warning):
                raise diagnosis
            warnings.warn(diagnosis, stacklevel=1)
        return value

    def _recall(self, key: bytes) -> tuple[Any, list[Any]] | None:
        try:
            stored = self._answers.earlier[key]
            answer = self._values.unpack(msgspec.msgpack.decode(stored))
            value, diagnoses, printed, self._lines, self._clocks = answer
        except Exception:  # there is none, or something else has written it
            return None
        self._answers.keep(key, stored)
        print(printed, end="")
        return value, diagnoses

    def _simulate(self, key: bytes, command: Callable[[], Any]) -> tuple[Any, list[Any]]:
        value, failures = None, []
        with warnings.catch_warnings(record=True) as caught, redirect_stdout(_Tee(sys.stdout)) as printed:
            warnings.simplefilter("always", ProgramWarning)
            try:
                value = command()
            except SimulationError as error:
                failures.append(error)
        said = [_described(each) for each in (*(warning.message for warning in caught), *failures)]
        clocks = {name: getattr(self._real, name) for name in self._clocks}
        with suppress(TypeError):  # a snapshot; without its answer, the next run simulates too
            packed = self._values.pack([value, said, printed.getvalue(), self._lines, clocks])
            self._answers.keep(key, msgspec.msgpack.encode(packed))
        return value, said

    def _catch_up(self) -> Any:
        """The real simulation, after the commands whose answers the host code has had already."""
        if self._real is None:
            self._answers.has_simulated, self._real = True, self._start()
            with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
                for name, args, keywords in self._waiting:
                    with suppress(SimulationError):
                        getattr(self._real, name)(*args, **keywords)
            self._waiting.clear()
            self._lines.clear()
        return self._real


class _Tee(io.StringIO):
    def __init__(self, stream: Any) -> None:
        super().__init__()
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(text)
        return super().write(text)


def _described(diagnosis: object) -> tuple[str, dict[str, Any]]:
    """Its kind, and the arguments that make it again without lines of source."""
    if not isinstance(diagnosis, Diagnosis):
        diagnosis = ProgramWarning(str(diagnosis))
    fields = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in vars(diagnosis).items()
    }
    return type(diagnosis).__name__, fields | {"details": without_source(diagnosis.details)}
