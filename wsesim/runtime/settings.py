"""How to run, as opposed to what. Nothing here loads the engine, which takes numba's time to import."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wsesim.errors import InputError, suggest
from wsesim.files import PathLike

ENGINE_NAMES = ("fast", "tick")
DEFAULT_MAX_CYCLES = 1_000_000_000
DEFAULT_CHECKPOINT_SECONDS = 600.0
MAX_THREADS = 256
MAX_CYCLES = 1 << 48

Progress = Callable[[int], None]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class Settings:
    engine: str
    threads: int | None
    max_cycles: int
    progress: Progress | None
    checkpoint: PathLike | None
    checkpoint_every: float
    resume: PathLike | None
    host_bytes: int

    @property
    def is_resumable(self) -> bool:
        return self.checkpoint is not None or self.resume is not None

    def __post_init__(self) -> None:
        if self.engine not in ENGINE_NAMES:
            raise InputError(f"there is no engine '{self.engine}'", suggest(str(self.engine), ENGINE_NAMES))
        for name, value, least, most in (
            ("threads", 1 if self.threads is None else self.threads, 1, MAX_THREADS),
            ("max_cycles", self.max_cycles, 1, MAX_CYCLES),
            ("host_bytes", self.host_bytes, 0, 1 << 60),
        ):
            if not isinstance(value, int | np.integer) or not least <= value <= most:
                raise InputError(
                    f"{name} cannot be {value!r}", f"give a whole number from {least} to {most:,}"
                )
        if not isinstance(self.checkpoint_every, int | float | np.number) or not self.checkpoint_every >= 0:
            raise InputError(
                f"checkpoint_every cannot be {self.checkpoint_every!r}", "give seconds, from 0 up"
            )
        for name, path in (("checkpoint", self.checkpoint), ("resume", self.resume)):
            if path is not None and not (isinstance(path, str | os.PathLike) and os.fspath(path)):
                raise InputError(f"{name} cannot be {path!r:.60}", "name a file")
