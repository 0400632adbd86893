"""The `fast` engine on a strip, in step with the processes that have the others."""

from __future__ import annotations

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from wsesim.engine import entry_points
from wsesim.engine.drivers import WINDOW_SLICES, Fast
from wsesim.engine.mpi.world import first_processes, mpi, together, wait_until
from wsesim.engine.wafer import Wafer
from wsesim.image.isa import STEP_Y

_FIRST_WINDOW = 8  # slices. Each costs a message, even if it is idle, so a window grows only as work goes on
_PATIENCE = 1000  # a look at a border takes longer than one at a band


class Striped(Fast):
    """All processes must get the same calls. Each then gives the same answers."""

    def __init__(self, wafer: Wafer, threads: int, now: int, processes: int) -> None:
        super().__init__(wafer, threads, now)
        self._patience = min(self._patience, _PATIENCE)
        self._first_thread = mpi().COMM_WORLD.rank * len(self._shares)
        self._processes, self._slices = processes, _FIRST_WINDOW

    def advance(self, start: int, pause: int, stop: int) -> int:
        with together():
            return super().advance(start, pause, stop)

    def _run(self, pause: int) -> int:
        if not self._record["post"]["send"][0]:
            self._connect()
        with ThreadPoolExecutor(len(self._shares)) as pool:
            while (start := self._agree()) < pause and not self._chip["faulted"][0]:
                goes_on = start == self._record["end"][0]
                self._slices = min(2 * self._slices, WINDOW_SLICES) if goes_on else _FIRST_WINDOW
                entry_points.next_window(self._record, start, pause, self._slices)
                self._share_window(pool)
                wait_until(lambda: entry_points.hear_borders(self._chip, self._record))
        return start

    def _connect(self) -> None:
        post, borders, group = self._record["post"], self._fabric.borders, first_processes(self._processes)
        library = ctypes.CDLL(mpi().__file__)  # which leads to the MPI that it uses
        for name, function in (("receive", "MPI_Irecv"), ("send", "MPI_Isend"), ("test", "MPI_Test")):
            post[name] = ctypes.cast(library[function], ctypes.c_void_p).value
        post["bytes"], post["group"] = (ctypes.c_int64(each.handle).value for each in (mpi().BYTE, group))
        borders["peer"] = group.rank + np.take(STEP_Y, borders["port"])

    def messages(self) -> list[tuple[int, int]]:
        """The count and the bytes of those that it has sent across each border."""
        return self._fabric.borders[["messages", "sent_bytes"]].tolist()

    def _agree(self) -> int:
        """On whether any tile has faulted. Returns the first cycle in which any has work."""
        least = np.array([entry_points.next_work(self._record), not self._chip["faulted"][0]], np.int64)
        wait_until(first_processes(self._processes).Iallreduce(mpi().IN_PLACE, least, mpi().MIN).Test)
        self._chip["faulted"] |= not least[1]
        return int(least[0])
