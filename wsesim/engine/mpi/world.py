"""The processes that `mpiexec` has started."""

from __future__ import annotations

import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from wsesim.errors import InputError

_LAUNCHED = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")  # in which MPICH and Open MPI say how many they have started
_SPIN_SECONDS = 200e-6
_SHORTEST_NAP, _LONGEST_NAP = 50e-6, 2e-3
_BUG, _INTERRUPTED = 3, 130  # exit statuses


@cache
def mpi() -> Any:
    """mpi4py's `MPI`. Importing it joins the other processes."""
    try:
        import mpi4py

        mpi4py.rc.thread_level = "serialized"
        from mpi4py import MPI
    except (ImportError, RuntimeError):  # the second if there is no MPI library
        fix = 'pip install ".[mpi]" in wsesim\'s folder, and pip install mpich if this computer has no MPI'
        raise InputError("the engine 'mpi' needs mpi4py and an MPI library", fix) from None
    if MPI.COMM_WORLD.size == 1 and any(os.environ.get(name, "1") != "1" for name in _LAUNCHED):
        rule = f"the processes cannot find one another, since mpi4py uses {MPI.get_vendor()[0]}"
        raise InputError(rule, "start them with the mpiexec that belongs to that MPI")
    return MPI


@cache
def first_processes(count: int) -> Any:
    """Their communicator. All of them have to ask for it."""
    world = mpi().COMM_WORLD
    group = world.Create_group(world.group.Incl(list(range(count))))
    group.Set_errhandler(mpi().ERRORS_ARE_FATAL)  # compiled code looks at no status
    return group


def wait_until(is_done: Callable[[], object]) -> None:
    """MPI's own waits spin for ever, and so take the processor from whatever they wait for."""
    began = time.perf_counter()
    while not is_done():
        if (waited := time.perf_counter() - began) > _SPIN_SECONDS:
            time.sleep(min(max(waited / 16, _SHORTEST_NAP), _LONGEST_NAP))


@contextmanager
def together() -> Iterator[None]:
    """Around work that other processes wait for. If it fails here, only ending them all frees them."""
    try:
        yield
    except BaseException as error:
        world = mpi().COMM_WORLD
        if isinstance(error, KeyboardInterrupt):
            world.Abort(_INTERRUPTED)
        process = f"process {world.rank} on {mpi().Get_processor_name()}"
        cause = f"fails:\n{traceback.format_exc()}"
        if isinstance(error, MemoryError):
            cause = "has run out of memory"
        print(f"error: {process} {cause}", file=sys.stderr, flush=True)
        world.Abort(_BUG)
