"""What a sweep and its workers tell each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wsesim.machine import Machine
from wsesim.sweeps.inputs import Digests
from wsesim.sweeps.results import Status

IN_A_WORKER = "WSESIM_SWEEP_WORKER"  # set in a worker's environment


@dataclass(frozen=True)
class Origin:
    """Where a worker finds the program: a bundled name or an absolute path, and the caller's surroundings."""

    program: str
    cwd: str
    search_path: tuple[str, ...]


@dataclass(frozen=True)
class Description:
    """The program as a new process finds it. The caller's own modules may be older than their files."""

    file: Path
    kinds: dict[str, type | None]  # of every option; None unless it is float or Path
    defaults: dict[str, Any]
    required: list[str]
    machine: str  # its default
    identity: Digests


@dataclass(frozen=True)
class Job:
    """One point. `key` is its name in the cache, and `run` has further arguments of `wsesim.run`."""

    key: str
    options: dict[str, Any]
    machine: Machine
    run: dict[str, Any]
    identity: Digests
    threads: int | None = None
    cache: Path | None = None  # where the worker itself keeps checkpoints and the outcome


@dataclass(frozen=True)
class Outcome:
    status: Status
    result: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    warnings: tuple[str, ...] = ()
    inputs: Digests | None = None  # None if another run might end otherwise, so that it cannot be cached
    lacked_memory: bool = False
    differing: tuple[str, ...] = ()  # the sources in which the worker differs from the sweep
    spent: bool = False  # the worker should run nothing more
