"""A way to the processes of MPI for host code that runs in none of them.

A script of `wsesim sdk` may start Python several times, but a process of MPI can join the others only once.
So `wsesim sdk` itself is the first of them, and takes jobs through a socket in a private folder.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Client, Connection, Listener
from typing import Any

from wsesim.errors import SimulationError
from wsesim.host.interrupts import postponed_signals
from wsesim.host.strips.joining import RELAY
from wsesim.host.strips.messages import Held, Jobs, answers, attempt, packed, unpacked
from wsesim.host.strips.processes import Processes, no_job


class Relayed:
    held: Held | None = None

    def __init__(self, address: str) -> None:
        self._lock = threading.Lock()
        with _lost():
            self._connection = Client(address, "AF_UNIX")
            self.size: int = self._connection.recv()

    def ask(self, jobs: Jobs) -> list[Any]:
        with postponed_signals(), self._lock, _lost():
            self._connection.send_bytes(packed(jobs).raw())
            outcome = self._connection.recv()
        return answers([outcome])[0]


@contextmanager
def _lost() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError):
        raise SimulationError("the processes of MPI have ended", "see what mpiexec says of them") from None


@contextmanager
def relaying(folder: str) -> Iterator[dict[str, str]]:
    """Yields what the environment of the host code needs."""
    with Listener(os.path.join(folder, "mpi"), "AF_UNIX") as listener:
        threading.Thread(target=_listen, args=(listener,), daemon=True).start()
        try:
            yield {RELAY: str(listener.address)}
        finally:
            no_job()


def _listen(listener: Listener) -> None:
    with suppress(OSError):
        while True:
            threading.Thread(target=_pass_on, args=(listener.accept(),), daemon=True).start()


def _pass_on(connection: Connection) -> None:
    """For one simulation, whose strips go when its connection does."""
    team = Processes()
    with connection, suppress(OSError, EOFError):
        connection.send(team.size)
        while True:
            connection.send_bytes(packed(attempt(team.ask, unpacked(connection.recv_bytes()))).raw())
