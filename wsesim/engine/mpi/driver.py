"""The `fast` engine on a strip, in step with the processes that have the others."""

from __future__ import annotations

import ctypes
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from wsesim.engine import entry_points
from wsesim.engine.drivers import WINDOW_SLICES, Fast
from wsesim.engine.fast.borders import ASK
from wsesim.engine.fast.state import Crossing
from wsesim.engine.mpi.world import first_processes, mpi, together, wait_until
from wsesim.engine.wafer import Wafer
from wsesim.image.isa import STEP_Y

_FIRST_WINDOW = 8  # slices. Each costs a message, even if it is idle, so a window grows only as work goes on
_PATIENCE = 100  # a look at a border takes far longer than one at a band
_SWAP = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Striped(Fast):
    """All processes must get the same calls. Each then gives the same answers."""

    def __init__(self, wafer: Wafer, threads: int, now: int, processes: int) -> None:
        super().__init__(wafer, threads, now)
        self._patience = min(self._patience, _PATIENCE)
        self._first_thread = mpi().COMM_WORLD.rank * len(self._shares)
        self._processes, self._slices = processes, _FIRST_WINDOW
        self._post: _Post | None = None

    def advance(self, start: int, pause: int, stop: int) -> int:
        with together():
            return super().advance(start, pause, stop)

    def _run(self, pause: int) -> int:
        self._post = self._post or _Post(self._fabric.mailboxes, self._record, self._processes)
        with ThreadPoolExecutor(len(self._shares)) as pool:
            while (start := self._agree()) < pause and not self._chip["faulted"][0]:
                goes_on = start == self._record["end"][0]
                self._slices = min(2 * self._slices, WINDOW_SLICES) if goes_on else _FIRST_WINDOW
                entry_points.next_window(self._record, start, pause, self._slices)
                self._share_window(pool)
                wait_until(lambda: entry_points.hear_borders(self._chip, self._record))
        return start

    def _agree(self) -> int:
        """On whether any tile has faulted. Returns the first cycle in which any has work."""
        least = np.array([entry_points.next_work(self._record), not self._chip["faulted"][0]], np.int64)
        wait_until(first_processes(self._processes).Iallreduce(mpi().IN_PLACE, least, mpi().MIN).Test)
        self._chip["faulted"] |= not least[1]
        return int(least[0])


class _Post:
    """Swaps the crossings of each border, for whichever thread of the engine calls."""

    def __init__(
        self, mailboxes: list[tuple[int, np.ndarray, np.ndarray]], record: np.ndarray, count: int
    ) -> None:
        self._group, self._lock, self._all_done = (
            first_processes(count),
            threading.Lock(),
            mpi().Request.Testall,
        )
        self._peers = [self._group.rank + STEP_Y[port] for port, _, _ in mailboxes]
        self._outboxes = [outbox.view(np.uint8).data for _, outbox, _ in mailboxes]
        self._inboxes = [inbox.view(np.uint8).data for _, _, inbox in mailboxes]
        self._requests: list[list[object]] = [[] for _ in mailboxes]
        self._callback = _SWAP(self._swap)
        record["swap"] = ctypes.cast(self._callback, ctypes.c_void_p).value

    def _swap(self, border: int, count: int) -> bool:
        try:
            with self._lock:
                if count == ASK:
                    return self._all_done(self._requests[border])
                peer, size = self._peers[border], count * Crossing.dtype.itemsize
                self._requests[border] = [
                    self._group.Irecv(self._inboxes[border], peer),
                    self._group.Isend(self._outboxes[border][:size], peer),
                ]
                return True
        except BaseException:  # no error gets through compiled code
            with together():
                raise
