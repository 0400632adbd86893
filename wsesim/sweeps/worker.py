"""A worker: a loky pool of one process, so that a crash costs only one point."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor
from loky.backend.context import LokyContext

from wsesim.errors import InputError, Spelling, public_text
from wsesim.host.interrupts import ENDING_SIGNALS
from wsesim.sweeps.jobs import IN_A_WORKER, Origin, Outcome
from wsesim.sweeps.runner import PointRunner

GRACE_SECONDS = 300  # for a last checkpoint
_SIGNALS = (signal.SIGINT, *ENDING_SIGNALS)
_ENVIRONMENT = {
    IN_A_WORKER: "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # or it would replace a process that has run a large point
    "PYTHONFAULTHANDLER": "",  # its dump of the stack would be the last words of a crash
}
_ENDINGS = {-number: f"was ended by {number.name}" for number in signal.Signals}  # by exit status
_STARTING = threading.Lock()

_runner: PointRunner  # in the worker's process


class _Context(LokyContext):
    """Keeps the pool's process, whose exit status loky gives only as text."""

    def Process(self, **arguments: Any) -> Any:
        self.process = LokyContext.Process(**arguments)
        return self.process


class Worker:
    """Making one starts a call of a method of its `PointRunner`."""

    def __init__(self, origin: Origin, method: Callable[..., Any], *arguments: Any) -> None:
        self._cycle, self._last_words, self._context = 0, "", _Context()
        try:
            self._lifeline, theirs = multiprocessing.Pipe()
            output, their_output = multiprocessing.Pipe(duplex=False)
            with _STARTING, _surroundings(origin), theirs, their_output:
                ends = origin, theirs, their_output
                self._pool = ProcessPoolExecutor(
                    1, context=self._context, initializer=_set_up, initargs=ends, env=_ENVIRONMENT
                )
                self.call(method, *arguments)
        except OSError as error:
            raise InputError(f"cannot start a worker process: {error.strerror}", "use fewer jobs") from None
        self._relay = threading.Thread(target=self._pass_on, args=(output,), daemon=True)
        self._relay.start()

    def call(self, method: Callable[..., Any], *arguments: Any) -> None:
        self._cycle = 0
        self.future: Future[Any] = self._pool.submit(_call, method, *arguments)

    def cycle(self) -> int:
        """The last that its point has reached. Ask now and then, or the reports fill their pipe."""
        with suppress(EOFError, OSError):
            while self._lifeline.poll():
                self._cycle = self._lifeline.recv()
        return self._cycle

    def answer(self) -> Any:
        """Waits for it. A worker that dies answers with a crashed `Outcome`."""
        error = self.future.exception()
        if error is None:
            return self.future.result()
        if not isinstance(error, BrokenProcessPool):  # one that is no `Exception`, such as asyncio's
            return Outcome("crashed", error=public_text(f"{type(error).__name__}: {error}"))
        self.kill()
        status = self._context.process.exitcode
        how = _ENDINGS.get(status, f"ended with status {status}")
        was_killed = status == -signal.SIGKILL
        if was_killed:
            how += ", perhaps for lack of memory"
        elif self._last_words:
            how += f"; its last line was: {public_text(self._last_words):.200}"
        return Outcome("crashed", error=f"the worker {how}", lacked_memory=was_killed)

    def stop(self) -> None:
        """The worker saves its point in a checkpoint, and ends. That ends its `future`."""
        self._lifeline.close()

    def kill(self) -> None:
        self._pool.shutdown(kill_workers=True)
        self.stop()
        self._relay.join(1)  # a child of the program may hold the pipe open

    def _pass_on(self, output: Connection) -> None:
        """Through `sys.stderr`, which keeps it above a progress bar and inside a notebook."""
        with output, open(output.fileno(), encoding="utf-8", errors="replace", closefd=False) as lines:
            for line in lines:
                self._last_words = line.strip() or self._last_words
                with suppress(OSError, ValueError, AttributeError):
                    sys.stderr.write(line)


@contextmanager
def _surroundings(origin: Origin) -> Iterator[None]:
    """What a new process inherits from this one."""
    multiprocessing.current_process().daemon = False  # a Dask worker is one, and so may have no children
    # A program that is named like a module of Python's must not take its place while the worker starts.
    path, sys.path = sys.path, [*origin.search_path, str(Path(__file__).parents[2])]
    is_safe = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    # Until it has its handlers, a signal would end it with a traceback.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        resource_tracker.ensure_running()  # which unblocks them
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        yield
    finally:
        sys.path = path
        if not is_safe:
            del os.environ["PYTHONSAFEPATH"]
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _set_up(origin: Origin, lifeline: Connection, output: Connection) -> None:
    def report(cycle: int) -> None:
        with suppress(OSError):  # the sweep is gone, and `watch` deals with that
            lifeline.send(cycle)

    def watch() -> None:
        """However the sweep ends, its end of the pipe closes, so no worker outlives it."""
        lifeline.poll(None)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    global _runner
    os.setsid()  # the terminal's signals are for the sweep, which then stops its workers in order
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
    sys.stdout = sys.stderr = open(2, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
    del os.environ["PYTHONSAFEPATH"]  # the program's own children start as in any run
    multiprocessing.set_start_method(None, force=True)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    with suppress(OSError):  # if memory runs out, Linux should end this process and not the sweep
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=watch, daemon=True).start()
    Spelling.has_flags = origin.has_flags
    _runner = PointRunner(origin, report)


def _call(method: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return method(_runner, *arguments)
    except KeyboardInterrupt:  # SIGTERM, after the checkpoint. Python would wait for the engine's threads.
        signal.raise_signal(signal.SIGTERM)
        raise
    finally:
        with suppress(OSError):
            sys.stdout.flush()
