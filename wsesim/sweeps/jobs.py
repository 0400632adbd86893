"""What a sweep and its workers tell each other."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wsesim.errors import Spelling
from wsesim.machine import Machine
from wsesim.sweeps.results import Status
from wsesim.sweeps.sources import Digests

IN_A_WORKER = "WSESIM_SWEEP_WORKER"  # set in a worker's environment


@dataclass(frozen=True)
class Origin:
    """Where a worker finds the program: a bundled name or an absolute path, and the caller's surroundings."""

    program: str
    cwd: str
    search_path: tuple[str, ...]
    command: tuple[str, ...] = ()  # of a CSL project, for which `program` is only a label
    has_flags: bool = field(default_factory=lambda: Spelling.has_flags)  # for the messages of its points


@dataclass(frozen=True)
class Description:
    """The program as a new process finds it. The caller's own modules may be older than their files."""

    kinds: dict[str, type | None]  # of every option; None unless it is float or Path
    defaults: dict[str, Any]
    required: list[str]
    machine: str  # its default
    sources: Digests
    simulator: str  # a hash of its part of those


@dataclass(frozen=True)
class Job:
    """One point. `run` has further arguments of `wsesim.run`."""

    index: int
    options: dict[str, Any]
    machine: Machine
    run: dict[str, Any]
    sources: Digests
    threads: int | None
    entry: Path  # in the cache, on the sweep's computer
    checkpoint: Path | None
    # For a command, whose own cslc chooses the machine unless the point names one.
    machine_name: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    status: Status
    result: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    warnings: tuple[str, ...] = ()
    cached: bool = False
    answers: dict[bytes, bytes] = field(default_factory=dict)  # for the cache, if they are new
    lacked_memory: bool = False
    differing: str = ""  # a source in which the worker differs from the sweep
    modules: Digests = field(default_factory=dict)  # the user's own that the point imported, by path
