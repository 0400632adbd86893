"""The host's work grows no faster than the number of its commands."""

import cProfile
import pstats
import tracemalloc

import numpy as np
import pytest

from host_code import IN, LATER, OUT, Doubler, image, streamed
from wsesim import Runtime

pytestmark = pytest.mark.filterwarnings("ignore::wsesim.ProgramWarning")  # of what the SDK would not do


def queue_launches(count):
    with Runtime(image()) as runtime:
        for _ in range(count):
            runtime.launch("turn", nonblock=True)
            runtime.memcpy_h2d("data", [1.0], 0, 0, 1, 1, 1, nonblock=True)


def stream_to_each_pe(count):
    results = [np.zeros(1) for _ in range(count)]
    with streamed(Doubler(), count) as runtime:
        for x in range(count):
            runtime.memcpy_h2d(IN, [1.0], x, 0, 1, 1, 1, **LATER)
        for x in range(count):
            runtime.memcpy_d2h(results[x], OUT, x, 0, 1, 1, 1, **LATER)
    assert np.array_equal(np.concatenate(results), 2 + np.arange(count))


def calls(work, count):
    """Unlike the time, their number does not depend on what else the computer does."""
    with cProfile.Profile() as profile:
        work(count)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("work", [queue_launches, stream_to_each_pe])
def test_commands_that_wait_together(work):
    work(1)  # which loads the engine
    assert calls(work, 300) < 3.3 * calls(work, 100)


def test_words_that_have_been_streamed_are_not_kept():
    runtime, words = streamed(Doubler()), np.ones(10_000, np.float32)

    def round_trip():
        runtime.memcpy_h2d(IN, words, 0, 0, 1, 1, words.size, **LATER)
        runtime.memcpy_d2h(words.copy(), OUT, 0, 0, 1, 1, words.size, streaming=True)

    round_trip()
    tracemalloc.start()
    for _ in range(30):
        round_trip()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 15 * words.nbytes
