"""Hearing Ctrl-C, SIGTERM and SIGHUP at once, or putting them off until the state is whole."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")

ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
_LOOK_SECONDS = 0.05  # a signal that reaches another thread does not end the main thread's wait


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, which ends a run as Ctrl-C does."""


def say_at_once(line: str) -> None:
    """Also from a signal's handler, which may have cut into another write, or follow a hang-up."""
    with suppress(OSError, RuntimeError):
        print(line, file=sys.stderr, flush=True)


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
    """Batch systems and wrappers send these signals more than once, which must not cut the saving short."""

    def terminate(*_: object) -> None:
        if not isinstance(sys.exception(), KeyboardInterrupt):
            raise Terminated

    with _handling([n for n in ENDING_SIGNALS if signal.getsignal(n) == signal.SIG_DFL], terminate):
        yield


@contextmanager
def postponed_signals(
    on_signal: Callable[[], None] = lambda: None,
) -> Iterator[tuple[list[int], Callable[[], None]]]:
    """The first signal waits in the list until the block ends, or calls the function that comes with it.

    `on_signal` hears of it at once. A Ctrl-C after it does not wait.
    """
    waiting: list[int] = []

    def postpone(number: int, _: object) -> None:
        if not waiting:
            waiting.append(number)
            on_signal()
        elif number == signal.SIGINT:
            waiting[0] = number
            deliver()

    def deliver() -> None:
        if waiting:
            restore()
            signal.raise_signal(waiting.pop())

    ignored = (signal.SIG_IGN, None)
    numbers = [n for n in (signal.SIGINT, *ENDING_SIGNALS) if signal.getsignal(n) not in ignored]
    with _handling(numbers, postpone) as restore:
        yield waiting, deliver
    deliver()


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
