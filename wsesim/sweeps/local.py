"""Running points on this computer, as many at once as its cores and its memory allow."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from queue import Empty
from typing import Self

from wsesim.cores import available_cores
from wsesim.errors import InputError
from wsesim.runtime.settings import MAX_THREADS
from wsesim.sweeps.jobs import Description, Job, Origin, Outcome
from wsesim.sweeps.process import Inbox, Worker

WORKER_BYTES = 300 << 20  # Python, numba and the engine
RESERVE = 0.05  # of the memory that was available at the start
LOOK_SECONDS = 0.1

OnCycle = Callable[[Job, int], object]


class Pool:
    """Leaving the `with` block ends the workers. They save their points first, unless that is interrupted."""

    def __init__(self, origin: Origin) -> None:
        self._origin, self._inbox = origin, Inbox()
        self._idle: list[Worker] = []
        self._running: dict[Worker, Job] = {}  # the youngest is last

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        workers = [*self._idle, *self._running]
        try:
            for worker in workers:
                worker.stop()
            for worker in workers:
                worker.wait()
        finally:
            for worker in workers:
                worker.kill()
            self._idle, self._running = [], {}

    def describe(self) -> Description:
        self._idle.append(worker := Worker(self._origin, self._inbox))
        worker.send(None)
        _, answer = self._inbox.get()
        if isinstance(answer, Outcome):
            raise InputError(
                f"{self._origin.program} did not load: {answer.error}", "try it with `wsesim check`"
            )
        if isinstance(answer, InputError):
            raise answer
        return answer

    def run(self, jobs: list[Job], width: int | None, on_cycle: OnCycle) -> Iterator[tuple[Job, Outcome]]:
        """Points that lack memory in company run again after the others, half as many at a time.

        Only its run knows what a point needs, on any kind of machine, so the pool goes by what happens.
        """
        if width is None:
            width = max(1, available_cores() // (jobs[0].threads or 1))
        while jobs:
            room = _available_bytes() if min(width, len(jobs)) > 1 else None
            width = max(1, min(width, len(jobs), width if room is None else room // WORKER_BYTES))
            jobs = yield from self._round(deque(jobs), width, RESERVE * (room or 0), on_cycle)
            width //= 2
            if jobs:
                self.close()  # idle workers hold memory too

    def _round(
        self, waiting: deque[Job], width: int, reserve: float, on_cycle: OnCycle
    ) -> Generator[tuple[Job, Outcome], None, list[Job]]:
        threads = min(max(1, available_cores() // width), MAX_THREADS)
        most, is_compiled, postponed = width, width == 1 or _is_engine_compiled(), []
        while waiting or self._running:
            while waiting and len(self._running) < (most if is_compiled else 1):
                self._start(waiting.popleft(), threads)
            if len(self._running) > 1 and (room := _available_bytes()) is not None and room < reserve:
                youngest, job = self._running.popitem()
                youngest.kill()
                postponed.append(job)
                most = len(self._running)
            try:
                worker, message = self._inbox.get(timeout=LOOK_SECONDS)
            except Empty:
                continue
            if worker not in self._running:
                continue
            if not isinstance(message, Outcome):
                is_compiled = True
                on_cycle(self._running[worker], message)
            elif message.lacked_memory and width > 1:
                postponed.append(self._release(worker, message))
            else:
                is_compiled |= message.status == "ok"
                yield self._release(worker, message), message
        return postponed

    def _start(self, job: Job, threads: int) -> None:
        while self._idle and not self._idle[-1].is_alive:
            self._idle.pop().kill()
        worker = self._idle.pop() if self._idle else Worker(self._origin, self._inbox)
        self._running[worker] = job
        worker.send(replace(job, threads=job.threads or threads))

    def _release(self, worker: Worker, outcome: Outcome) -> Job:
        if outcome.spent:
            worker.kill()
        else:
            self._idle.append(worker)
        return self._running.pop(worker)


def _available_bytes() -> int | None:
    from wsesim.runtime.memory import available_bytes  # slow, and a cached sweep has no need of it

    return available_bytes()


def _is_engine_compiled() -> bool:
    """Until it is, one worker compiles it for all."""
    from wsesim.engine.cache import cache_folder

    return any(cache_folder().rglob("*.nbc"))
