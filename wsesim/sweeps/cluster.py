"""Running points on a Dask cluster. Each runs in a process of its own, under a Dask worker's thread."""

import logging
import sys
import uuid
from collections import deque
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from wsesim.caches import digest_of
from wsesim.errors import InputError, public_text, quoted, warn
from wsesim.sweeps import cache, sources
from wsesim.sweeps.jobs import Job, Origin, Outcome
from wsesim.sweeps.runner import PointRunner
from wsesim.sweeps.worker import Worker

CONNECT_SECONDS = 5
LOOK_SECONDS = 0.5
MOST_TRIES = 8  # of one point
_FIX = "give every worker the same wsesim, libraries, program and files, at the same paths"


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Yields a Dask client."""
    if not (isinstance(address, str) and address.strip()):
        fix = "give its address, like tcp://HOST:8786"
        raise InputError(f"the scheduler cannot be {quoted(address)}", fix)
    try:
        from distributed import Client
        from distributed.comm import CommClosedError
    except ImportError:
        fix = "install the extra `dask`, with: pip install '.[dask]'"
        raise InputError("a sweep on a cluster needs Dask", fix) from None
    with ExitStack() as stack:
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)  # it logs tracebacks for what is reported here in a line
        try:
            client = Client(address.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            fix = "start `dask scheduler`, and give the address that it prints"
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}", fix) from None
        try:
            yield client
        except Exception as error:
            if client.status == "running" and not isinstance(error, ConnectionError | CommClosedError):
                raise
            fix = "start it and run the sweep again; finished points are cached"
            raise InputError("the connection to the Dask scheduler was lost", fix) from None
        finally:
            with suppress(OSError):
                client.close()  # which cancels the points that are left


@dataclass
class _Task:
    job: Job
    files: sources.Digests = field(default_factory=dict)  # those that its options name, when it was sent
    workers: set[str] = field(default_factory=set)  # those that it was sent to
    tries: int = 0
    setbacks: dict[str, Outcome] = field(default_factory=dict)  # by worker


class Cluster:
    """A point that gives no result is tried elsewhere, since the fault may be its worker's."""

    def __init__(self, client: Any, origin: Origin) -> None:
        self._client, self._origin = client, origin
        self._waiting: deque[_Task] = deque()
        self._sent: dict[Any, _Task] = {}  # by future
        self._done: SimpleQueue[Any] = SimpleQueue()
        self._threads: dict[str, int] = {}  # of each worker
        self._unfit: dict[str, str] = {}  # with the reason
        self._proven: set[str] = set()  # those that have given a result

    def run(self, jobs: list[Job], width: int | None) -> Iterator[tuple[Job, Outcome]]:
        self._waiting.extend(map(_Task, jobs))
        self._review_workers()
        try:
            self._client.run_on_scheduler(_has_wsesim)
        except (ImportError, AttributeError) as error:
            raise InputError(f"the Dask scheduler lacks this wsesim: {error}", "install it there") from None
        if not self._threads:
            warn("the Dask scheduler has no workers yet, so the sweep waits", "start `dask worker ADDRESS`")
        # A cluster that adapts starts no worker without a task.
        _demand = self._client.submit(int, pure=False)
        while self._waiting or self._sent:
            # Each carries its entry of the cache, so only as many are sent as keep the workers busy.
            most = width or 2 * sum(self._threads.values())
            while self._waiting and self._threads and len(self._sent) < most:
                task = self._waiting.popleft()
                if outcome := self._send(task):
                    yield task.job, outcome
            try:
                future = self._done.get(timeout=LOOK_SECONDS)
            except Empty:
                future = None
            self._review_workers()
            if (done := self._sent.pop(future, None)) and (outcome := self._collect(done, future)):
                yield done.job, cache.store(done.job.entry, outcome)

    def _review_workers(self) -> None:
        """Check the workers that have come, and take points back from those that have left."""
        if self._client.status != "running":
            raise ConnectionError
        known, self._threads = self._threads, self._client.nthreads()
        if new := [address for address in self._threads if address not in known]:
            for address, answer in self._client.run(_has_wsesim, workers=new, on_error="return").items():
                if answer is not True:
                    self._distrust(address, f"cannot load this wsesim: {answer}")
        for future, task in list(self._sent.items()):
            if task.workers.isdisjoint(self._threads) and not future.done():
                future.release()
                self._waiting.appendleft(self._sent.pop(future))

    def _send(self, task: _Task) -> Outcome | None:
        """Returns the point's outcome if there is no use in another try."""
        untried = self._threads.keys() - self._unfit.keys() - task.setbacks.keys()
        is_confirmed = len(task.setbacks) > 1 and not self._proven.isdisjoint(task.setbacks)
        if not untried or is_confirmed or task.tries == MOST_TRIES:
            if task.setbacks:
                return task.setbacks[max(task.setbacks, key=self._proven.__contains__)]
            if untried:
                return Outcome("crashed", error=f"its worker was lost {MOST_TRIES} times")
            return Outcome("refused", error=str(InputError(self._unfit[min(self._threads)], _FIX)))
        proven = untried & self._proven
        task.workers = proven if proven and task.setbacks else untried
        task.files, task.tries = _named_files(task.job), task.tries + 1
        job = replace(task.job, sources=task.job.sources | task.files, threads=task.job.threads or 1)
        call = _Call(self._origin, job, cache.load(job.entry))
        future = self._client.submit(call, key=f"wsesim-{uuid.uuid4().hex}", workers=sorted(task.workers))
        future.add_done_callback(self._done.put)
        self._sent[future] = task
        return None

    def _collect(self, task: _Task, future: Any) -> Outcome | None:
        try:
            address, outcome = future.result()
        except Exception as error:
            self._review_workers()  # the scheduler itself may be what failed
            return Outcome("crashed", error=public_text(f"Dask could not run it: {error!r}"))
        finally:
            future.release()
        if outcome.status in ("ok", "failed"):
            self._proven.add(address)
            for other, setback in task.setbacks.items():
                if not setback.lacked_memory:
                    self._distrust(other, f"failed where another did not: {setback.error.splitlines()[0]}")
            return outcome
        if not outcome.differing:
            task.setbacks[address] = outcome
        elif task.files == _named_files(task.job):  # or else the program itself writes one
            self._distrust(address, f"differs from this computer in {outcome.differing}")
        self._waiting.appendleft(task)
        return None

    def _distrust(self, address: str, reason: str) -> None:
        if address not in self._unfit:
            self._unfit[address] = f"the worker {address} {public_text(reason)}"
            warn(f"{self._unfit[address]}; it gets no more points", _FIX)


def _has_wsesim() -> bool:
    """It is sent by its name, so only a computer that has this module can call it."""
    return True


def _named_files(job: Job) -> sources.Digests:
    names = [str(value) for value in job.options.values() if isinstance(value, str | Path)]
    return {name: digest for name in names if (digest := digest_of(name))}


@dataclass(frozen=True)
class _Call:
    """The task. As arguments, Dask would search the job for keys of other tasks."""

    origin: Origin
    job: Job
    earlier: dict[bytes, bytes]

    def __call__(self) -> tuple[str, Outcome]:
        from distributed import get_worker

        host = get_worker()
        task = host.state.tasks[host.get_current_task()]
        search_path = tuple(dict.fromkeys((*sys.path, *self.origin.search_path)))  # its own libraries first
        origin = replace(self.origin, search_path=search_path)
        try:
            worker = Worker(origin, PointRunner.run, self.job, self.earlier)
        except InputError as error:
            return host.address, Outcome("crashed", error=public_text(error))
        try:
            while task.state != "cancelled":  # Dask cannot stop a thread
                if wait([worker.future], LOOK_SECONDS).done:
                    return host.address, worker.answer()
                worker.cycle()
            return host.address, Outcome("crashed", error="Dask cancelled it")
        finally:
            worker.kill()
