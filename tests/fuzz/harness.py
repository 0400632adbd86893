"""Seeded fuzzing. The tests try a few inputs each; `make fuzz` goes on for minutes, from other seeds."""

import itertools
import os
import random
import signal
import time
from collections import Counter
from contextlib import contextmanager

from wsesim import WsesimError

SECONDS = float(os.environ.get("WSESIM_FUZZ_SECONDS", 0))
FIRST_SEED = int(os.environ.get("WSESIM_FUZZ_SEED", 0))
HANG_SECONDS = 20
LONGEST_MESSAGE = 4000


class Hang(BaseException):
    """Not an Exception, which the code under test might catch."""


def fuzz(attempt, trials):
    """Call `attempt(rng)` for each seed. It must return, or raise one of wsesim's own errors."""
    outcomes, failures, start = Counter(), {}, time.process_time()
    for seed in itertools.count(FIRST_SEED):
        enough = trials if outcomes["accepted"] and outcomes["refused"] else 50 * trials
        if time.process_time() - start > SECONDS if SECONDS else outcomes.total() >= enough:
            break
        try:
            with watchdog():
                attempt(random.Random(seed))
            outcomes["accepted"] += 1
        except (Exception, Hang) as error:
            is_clear = isinstance(error, WsesimError) and len(str(error)) < LONGEST_MESSAGE
            outcomes["refused" if is_clear else "failed"] += 1
            if not is_clear:
                error.add_note(f"WSESIM_FUZZ_SEED={seed} starts with this input")
                failures.setdefault(_origin(error), error)
    print(f"\n{attempt.__qualname__}: {dict(outcomes)} in {time.process_time() - start:.0f} s of CPU time")
    if failures:
        raise BaseExceptionGroup("one input for each place that failed", list(failures.values()))
    assert outcomes["accepted"] and outcomes["refused"], "the mutations are too wild or too tame"


def _origin(error):
    trace = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    return type(error), trace.tb_frame.f_code, trace.tb_lineno


@contextmanager
def watchdog(seconds=HANG_SECONDS):
    def give_up(*_):
        raise Hang

    usual = signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, usual)
