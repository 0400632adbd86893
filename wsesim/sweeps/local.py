"""Running points on this computer, as many at once as its cores and its memory allow."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import replace

from loky import BrokenProcessPool

from wsesim.cores import available_cores
from wsesim.errors import InputError
from wsesim.host.free_memory import available_bytes
from wsesim.host.interrupts import say_at_once
from wsesim.host.settings import MAX_THREADS
from wsesim.sweeps.jobs import Description, Job, Origin, Outcome
from wsesim.sweeps.runner import PointRunner
from wsesim.sweeps.worker import Worker

WORKER_BYTES = 300 << 20  # Python and the engine
RESERVE = 0.05  # of the memory that was available at the start
LOOK_SECONDS = 0.1

OnCycles = Callable[[list[int]], object]  # those that the simulating points have reached


class Pool:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._idle: list[Worker] = []
        self._running: dict[Worker, Job] = {}  # the youngest is last

    def close(self) -> None:
        """End the workers. They save their points first, unless that is interrupted."""
        try:
            if self._running and isinstance(sys.exception(), KeyboardInterrupt):
                say_at_once("saving the running points; press Ctrl-C to end without that")
            for worker in self._running:
                worker.stop()
            wait([worker.future for worker in self._running])
        finally:
            for worker in (*self._idle, *self._running):
                worker.kill()
            self._idle, self._running = [], {}

    def describe(self) -> Description:
        self._idle.append(worker := Worker(self._origin, PointRunner.describe))
        if isinstance(answer := worker.answer(), Outcome):
            raise InputError(
                f"{self._origin.program} did not load: {answer.error}", "try it with `wsesim check`"
            )
        if isinstance(answer, InputError):
            raise answer
        return answer

    def run(self, jobs: list[Job], width: int | None, on_cycles: OnCycles) -> Iterator[tuple[Job, Outcome]]:
        """Points that lack memory in company run again after the others, half as many at a time.

        Only its run knows what a point needs, on any kind of machine, so the pool goes by what happens.
        """
        while jobs:
            width = width or max(1, available_cores() // (jobs[0].threads or 1))
            width = min(width, len(jobs))
            room = available_bytes() if width > 1 else None
            if room is not None:
                width = max(1, min(width, room // WORKER_BYTES))
            jobs = yield from self._round(deque(jobs), width, RESERVE * (room or 0), on_cycles)
            width //= 2
            self.close()  # idle workers hold memory too

    def _round(
        self, waiting: deque[Job], width: int, reserve: float, on_cycles: OnCycles
    ) -> Generator[tuple[Job, Outcome], None, list[Job]]:
        """Yields the points as they end, and returns those that it has put off."""
        threads = min(max(1, available_cores() // width), MAX_THREADS)
        most, postponed = width, []
        is_compiled = width == 1 or _is_engine_compiled()
        while waiting or self._running:
            while waiting and len(self._running) < (most if is_compiled else 1):
                job = waiting.popleft()
                self._running[self._start(replace(job, threads=job.threads or threads))] = job
            if len(self._running) > 1 and (room := available_bytes()) is not None and room < reserve:
                youngest, job = self._running.popitem()
                youngest.kill()
                postponed.append(job)
                most = len(self._running)
            wait([worker.future for worker in self._running], LOOK_SECONDS, FIRST_COMPLETED)
            cycles = [cycle for worker in self._running if (cycle := worker.cycle())]
            on_cycles(cycles)
            is_compiled |= bool(cycles)
            for worker in [worker for worker in self._running if worker.future.done()]:
                outcome, job = worker.answer(), self._running.pop(worker)
                if outcome.status == "crashed":
                    worker.kill()
                else:
                    self._idle.append(worker)
                if outcome.lacked_memory and width > 1:
                    postponed.append(job)
                else:
                    is_compiled |= outcome.status == "ok" and not outcome.cached
                    yield job, outcome
        return postponed

    def _start(self, job: Job) -> Worker:
        while self._idle:
            worker = self._idle.pop()
            try:
                worker.call(PointRunner.run_with_cache, job)
                return worker
            except BrokenProcessPool:  # it died while it was idle
                worker.kill()
        return Worker(self._origin, PointRunner.run_with_cache, job)


def _is_engine_compiled() -> bool:
    """Until it is, one worker compiles it for all."""
    from wsesim.engine.jit.cache import ENGINE_FILE, cache_folder

    return (cache_folder() / ENGINE_FILE).exists()
