"""The processes of MPI as a team. The first hands out the jobs, and the others only serve."""

from __future__ import annotations

import atexit
import ctypes
import signal
import sys
import threading
import weakref
from collections import defaultdict
from functools import cache
from itertools import count
from typing import Any

from wsesim.engine.jit.cache import source_digest
from wsesim.engine.mpi.world import mpi, together, wait_until
from wsesim.errors import InputError
from wsesim.host.interrupts import ENDING_SIGNALS, postponed_signals
from wsesim.host.strips.messages import Held, Jobs, answers, attempt, packed, unpacked

_TAG = 0x5E51  # which sets these messages apart from any of the host code's
_LOCK = threading.Lock()  # an engine that Ctrl-C has abandoned may still be at a job
_NUMBERS = count()  # of simulations
_GONE: list[int] = []  # those that the others have yet to forget


class Processes:
    def __init__(self) -> None:
        join()
        self.size, self._number = mpi().COMM_WORLD.size, next(_NUMBERS)
        self.held: Held | None = {}
        weakref.finalize(self, _GONE.append, self._number)

    def ask(self, jobs: Jobs) -> list[Any]:
        with postponed_signals(), _LOCK, together():
            while _GONE:
                _tell_all((_GONE.pop(), None))
            for rank in jobs.keys() - {0}:
                _send((self._number, jobs[rank]), rank)
            own = [attempt(jobs[0], self.held)] if 0 in jobs else []
            outcomes = own + [_receive(rank) for rank in jobs if rank]
        return answers(outcomes)


def join() -> None:
    versions = _meet()
    if others := [name for version, name in versions if version != versions[0][0]]:
        rule = f"{others[0]} has another version of wsesim's engine than {versions[0][1]}"
        raise InputError(rule, "install the same wsesim on every computer")


@cache
def _meet() -> list[tuple[bytes, str]]:
    """Only the first process returns, with each one's version and computer."""
    versions = mpi().COMM_WORLD.gather((source_digest(), mpi().Get_processor_name()))
    if mpi().COMM_WORLD.rank:
        _serve()
    atexit.register(_tell_all, None)
    return versions


def no_job() -> None:
    """Wait for the end of one that another thread is at."""
    with _LOCK:
        pass


def _serve() -> None:
    for number in (signal.SIGINT, *ENDING_SIGNALS):
        signal.signal(number, signal.SIG_IGN)  # the first process may have a checkpoint to write
    held = defaultdict[int, Held](dict)
    sys.stdout.flush()
    with together():
        while message := _receive(0):
            number, job = message
            if job:
                _send(attempt(job, held[number]), 0)
            else:
                held.pop(number, None)
    mpi().Finalize()
    # Python's exit would unwind through host code, and with os._exit MPICH loses the first process's status.
    ctypes.CDLL(None).exit(0)


@cache
def _world() -> Any:
    """It takes messages of any size."""
    from mpi4py.util.pkl5 import Intracomm

    return Intracomm(mpi().COMM_WORLD)


def _tell_all(message: object) -> None:
    for rank in range(1, _world().size):
        _send(message, rank)


def _send(message: object, rank: int) -> None:
    _world().send(packed(message), rank, _TAG)


def _receive(rank: int) -> Any:
    wait_until(lambda: _world().iprobe(rank, _TAG))
    return unpacked(_world().recv(None, rank, _TAG))
