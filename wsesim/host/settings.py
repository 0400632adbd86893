"""How to run, as opposed to what. Nothing here loads the engine, which takes time."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

import numpy as np

from wsesim.errors import InputError, Spelling, quoted, suggest
from wsesim.files import PathLike

ENGINE_NAMES = ("fast", "tick", "mpi")
DEFAULT_MAX_CYCLES = 1_000_000_000
DEFAULT_CHECKPOINT_SECONDS = 600.0
MAX_THREADS = 256
MAX_TRACED_PES = 256
MAX_CYCLES = 1 << 48

Progress = Callable[[int], None]
OnPrint = Callable[[int, int, int, str], object]  # x, y, the cycle and a line
TracePes = Iterable[Sequence[int]] | Literal["auto"]


class OptionalCheckpoint(str):
    """The path of a checkpoint that nobody asked for, which a run gives up once it pauses."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Making one checks it."""

    engine: str = "fast"
    threads: int | None = None
    max_cycles: int = DEFAULT_MAX_CYCLES
    progress: Progress | None = None
    on_print: OnPrint | None = None
    checkpoint: PathLike | None = None
    checkpoint_every: float = DEFAULT_CHECKPOINT_SECONDS
    resume: PathLike | None = None
    host_bytes: int = 0
    profile: bool = False
    trace_pes: list[tuple[int, int]] = field(default_factory=list)
    trace_cycles: tuple[int, int] | None = None
    critical_path: bool = False
    traces_the_path: bool = False  # its busiest PEs, besides `trace_pes`

    @property
    def is_profiled(self) -> bool:
        return bool(self.profile or self.trace_pes or self.critical_path)

    @property
    def is_resumable(self) -> bool:
        return self.checkpoint is not None or self.resume is not None

    @property
    def must_stay_resumable(self) -> bool:
        return self.is_resumable and not isinstance(self.checkpoint, OptionalCheckpoint)

    def __post_init__(self) -> None:
        if self.engine not in ENGINE_NAMES:
            raise InputError(
                f"there is no engine {quoted(self.engine)}", suggest(str(self.engine), ENGINE_NAMES)
            )
        if self.on_print is not None and not callable(self.on_print):
            fix = "give a function of (x, y, cycle, text)"
            raise InputError(f"on_print cannot be {quoted(self.on_print)}", fix)
        check_count(Spelling.of("threads"), 1 if self.threads is None else self.threads, 1, MAX_THREADS)
        check_count(Spelling.of("max_cycles"), self.max_cycles, 1, MAX_CYCLES)
        check_count("host_bytes", self.host_bytes, 0, 1 << 60)
        if not isinstance(self.checkpoint_every, int | float | np.number) or not self.checkpoint_every >= 0:
            rule = f"{Spelling.of('checkpoint_every')} cannot be {quoted(self.checkpoint_every)}"
            raise InputError(rule, "give seconds, from 0 up")
        for name, path in (("checkpoint", self.checkpoint), ("resume", self.resume)):
            if path is not None and not (isinstance(path, str | os.PathLike) and os.fspath(path)):
                raise InputError(f"{Spelling.of(name)} cannot be {quoted(path)}", "name a file")
        if self.is_profiled and self.resume is not None:
            raise InputError("a resumed run cannot be profiled or traced", "run it from the start")
        if self.critical_path and self.engine == "mpi":
            rule = "a critical path needs the whole mesh in one process, which the engine 'mpi' does not have"
            raise InputError(rule, "use the engine 'fast' on a smaller mesh, or ask only for a profile")
        span = self.trace_cycles
        if span is not None and not (_is_pair(span) and 0 <= span[0] < span[1] <= MAX_CYCLES):
            form = "FIRST:END" if Spelling.has_flags else "(first, end)"
            fix = f"give {form}: two whole numbers from 0 up, the first the smaller"
            raise InputError(f"{Spelling.of('trace_cycles')} cannot be {quoted(span)}", fix)


def check_count(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise InputError(f"{name} cannot be {quoted(value)}", f"give a whole number from {least} to {most:,}")


def traced_pes(given: TracePes, width: int, height: int) -> list[tuple[int, int]]:
    if isinstance(given, str):
        if given != "auto":
            raise InputError(f"trace_pes cannot be {quoted(given)}", 'give a list of (x, y), or "auto"')
        given = [(0, 0), (width // 2, height // 2), (width - 1, height - 1)]
    places = list(islice(given, MAX_TRACED_PES + 1)) if isinstance(given, Iterable) else [given]
    if len(places) > MAX_TRACED_PES:
        raise InputError(f"a trace cannot have over {MAX_TRACED_PES} PEs", "choose fewer, or use the profile")
    for place in places:
        if not (_is_pair(place) and 0 <= place[0] < width and 0 <= place[1] < height):
            form = "--trace-pes X,Y" if Spelling.has_flags else "a list of (x, y)"
            fix = f"give {form}, from (0, 0) to ({width - 1}, {height - 1})"
            raise InputError(f"there is no PE {quoted(place)} to trace", fix)
    return list(dict.fromkeys((int(x), int(y)) for x, y in places))


def _is_pair(value: object) -> bool:
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        return False
    return all(isinstance(item, int | np.integer) for item in value)
