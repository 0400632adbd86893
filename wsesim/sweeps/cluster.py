"""Running points on a Dask cluster. Each runs in a process of its own, under a Dask worker's thread."""

from __future__ import annotations

import logging
import sys
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any

from wsesim.errors import InputError, quoted, warn
from wsesim.sweeps.inputs import MISSING
from wsesim.sweeps.jobs import Job, Origin, Outcome
from wsesim.sweeps.process import Inbox, Worker

CONNECT_SECONDS = 5
LOOK_SECONDS = 0.5
MOST_SUBMITTED = 1024


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Yields a Dask client."""
    if not (isinstance(address, str) and address.strip()):
        raise InputError(
            f"the scheduler cannot be {quoted(address)}", "give its address, like tcp://HOST:8786"
        )
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "a sweep on a cluster needs Dask", "install the extra `dask`, with: pip install '.[dask]'"
        ) from None
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # it logs tracebacks for what is reported here in a line
    try:
        try:
            client = Client(address.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {address}: {error}",
                "start `dask scheduler`, and give the address that it prints",
            ) from None
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close()  # which cancels the points that are left
    finally:
        logger.setLevel(level)


@dataclass(frozen=True)
class _Task:
    job: Job
    workers: frozenset[str]  # those that may run it; any if empty


class Cluster:
    """Dask itself runs a lost worker's points again. Points from a worker with other sources go elsewhere."""

    def __init__(self, client: Any, origin: Origin, digest: Callable[[str], str]) -> None:
        self._client, self._origin, self._digest = client, origin, digest
        self._tasks: dict[Any, _Task] = {}  # by future
        self._done: SimpleQueue[Any] = SimpleQueue()
        self._workers: set[str] = set()
        self._unfit: set[str] = set()

    def run(self, jobs: list[Job], width: int | None) -> Iterator[tuple[Job, Outcome]]:
        waiting = deque(jobs)
        self._look()
        if not self._workers:
            warn("the Dask scheduler has no workers yet, so the sweep waits", "start `dask worker ADDRESS`")
        while waiting or self._tasks:
            while waiting and len(self._tasks) < (width or MOST_SUBMITTED):
                self._submit(waiting.popleft())
            try:
                future = self._done.get(timeout=LOOK_SECONDS)
            except Empty:
                self._look()
                continue
            if (task := self._tasks.pop(future, None)) and (outcome := self._collect(task.job, future)):
                yield task.job, outcome

    def _submit(self, job: Job) -> None:
        workers = self._workers - self._unfit if self._unfit else set()
        with self._reachable():
            future = self._client.submit(
                _Call(self._origin, job), key=f"wsesim-{uuid.uuid4().hex}", workers=sorted(workers) or None
            )
        self._tasks[future] = _Task(job, frozenset(workers))
        future.add_done_callback(self._done.put)

    def _look(self) -> None:
        """A point would wait for ever for workers that have left."""
        with self._reachable():
            self._workers = set(self._client.nthreads())
        for future, task in list(self._tasks.items()):
            if task.workers and not task.workers & self._workers and not future.done():
                del self._tasks[future]
                future.release()
                self._submit(task.job)

    def _collect(self, job: Job, future: Any) -> Outcome | None:
        try:
            address, outcome = future.result()
        except Exception as error:
            self._look()  # the scheduler itself may be what failed
            return Outcome("crashed", error=f"Dask could not run it: {type(error).__name__}: {error}")
        finally:
            future.release()
        if not (names := outcome.differing or self._foreign_inputs(outcome)):
            return outcome
        rule = f"the worker {address} differs from this computer in {names[0]}"
        fix = "give every worker the same wsesim, libraries, program and files, at the same paths"
        if address not in self._unfit:
            self._unfit.add(address)
            warn(f"{rule}, so its results are not used", fix)
        self._look()
        if not self._workers - self._unfit:
            return Outcome("refused", error=str(InputError(rule, fix)))
        self._submit(job)
        return None

    def _foreign_inputs(self, outcome: Outcome) -> list[str]:
        """A file that only the worker has is no conflict, but it keeps the entry from ever being served."""
        files = {
            name: theirs for name, theirs in (outcome.inputs or {}).items() if not name.startswith("module:")
        }
        return [name.partition(":")[2] for name in files if self._digest(name) not in (files[name], MISSING)]

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        try:
            if self._client.status != "running":
                raise ConnectionError
            yield
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError):
                raise
            raise InputError(
                "the connection to the Dask scheduler was lost",
                "start it and run the sweep again; finished points are cached",
            ) from None


@dataclass(frozen=True)
class _Call:
    """The task. As arguments, Dask would search the job for keys of other tasks."""

    origin: Origin
    job: Job

    def __call__(self) -> tuple[str, Outcome]:
        from distributed import get_worker

        host, inbox = get_worker(), Inbox()
        task = host.state.tasks[host.get_current_task()]
        search_path = tuple(dict.fromkeys((*sys.path, *self.origin.search_path)))  # its own libraries first
        worker = Worker(replace(self.origin, search_path=search_path), inbox)
        try:
            worker.send(replace(self.job, threads=self.job.threads or 1))
            while task.state != "cancelled":  # Dask cannot stop a thread
                with suppress(Empty):
                    _, message = inbox.get(timeout=LOOK_SECONDS)
                    if isinstance(message, Outcome):
                        return host.address, message
            return host.address, Outcome("crashed", error="Dask cancelled it")
        finally:
            worker.kill()
