"""Hearing Ctrl-C and SIGTERM at once, or putting them off until the state is whole."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")

_LOOK_SECONDS = 0.05  # a signal that reaches another thread does not end the main thread's wait


class Terminated(KeyboardInterrupt):
    """SIGTERM, which ends a run as Ctrl-C does."""


def interruptibly(work: Callable[[], T]) -> T:
    """Python hears no signal inside compiled code, so another thread works. An interrupt abandons it."""
    pool = ThreadPoolExecutor(1)
    job = pool.submit(work)
    pool.shutdown(wait=False)
    while not job.done():
        wait([job], _LOOK_SECONDS)
    return job.result()


@contextmanager
def interrupting_on_sigterm() -> Iterator[None]:
    def terminate(*_: object) -> NoReturn:
        raise Terminated

    is_unclaimed = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    with _handling([signal.SIGTERM] if is_unclaimed else [], terminate):
        yield


@contextmanager
def postponed_signals() -> Iterator[list[int]]:
    """The first signal waits in the list until the block ends or calls `deliver`. A second acts at once."""
    waiting: list[int] = []

    def postpone(number: int, _: object) -> None:
        waiting.append(number)
        restore()

    numbers = [
        n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) not in (signal.SIG_IGN, None)
    ]
    with _handling(numbers, postpone) as restore:
        yield waiting
    deliver(waiting)


def deliver(waiting: list[int]) -> None:
    while waiting:
        signal.raise_signal(waiting.pop())


@contextmanager
def _handling(numbers: list[signal.Signals], handler: Any) -> Iterator[Callable[[], None]]:
    """Yields a way to put the usual handlers back early."""
    is_main = threading.current_thread() is threading.main_thread()  # no other may set handlers
    usual = {number: signal.getsignal(number) for number in numbers if is_main}

    def restore() -> None:
        for number, previous in usual.items():
            signal.signal(number, previous)

    try:
        for number in usual:
            signal.signal(number, handler)
        yield restore
    finally:
        restore()
