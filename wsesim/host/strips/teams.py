"""The processes that hold one simulation's strips."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Protocol

from wsesim.cores import available_cores
from wsesim.host.memory import Room, room_here
from wsesim.host.strips.joining import RELAY
from wsesim.host.strips.messages import Held, Jobs
from wsesim.host.strips.processes import Processes
from wsesim.host.strips.relay import Relayed


class Team(Protocol):
    size: int
    held: Held | None  # by the first process, if that is this one

    def ask(self, jobs: Jobs) -> list[Any]:
        """Run them at the same time. Raises the first error, once all have ended."""


class _Alone:
    def __init__(self) -> None:
        self.size = 1
        self.held: Held | None = {}

    def ask(self, jobs: Jobs) -> list[Any]:
        assert self.held is not None
        return [job(self.held) for job in jobs.values()]


def team_for(engine: str) -> Team:
    if engine != "mpi":
        return _Alone()
    return Relayed(os.environ[RELAY]) if RELAY in os.environ else Processes()


@dataclass(frozen=True)
class Computer:
    """As one process sees it."""

    name: str
    cores: tuple[str, frozenset[int]]  # equal for processes that have to share them
    core_count: int
    room: Room


def this_computer(_: Held) -> Computer:
    name, allowed = os.uname().nodename, getattr(os, "sched_getaffinity", lambda _: ())(0)
    return Computer(name, (name, frozenset(allowed)), available_cores(), room_here())
