"""Streams in a run with checkpoints."""

import shutil

import numpy as np
import pytest

from host_code import BITS, IN, LATER, OUT, Negate, image, streamed
from wsesim import CycleLimit, InputError, Runtime
from wsesim.host.simulation import base as simulation
from wsesim.image.archive import write_arrays


def negating(first=0, **settings):
    x, y = np.arange(first, first + 400.0), np.zeros((2, 400))
    with streamed(Negate(200, is_buffered=True), 2, **settings) as runtime:
        for back in y:
            runtime.launch("main")
            runtime.memcpy_h2d(IN, x, 0, 0, 2, 1, 200, **LATER)
            runtime.memcpy_d2h(back, OUT, 0, 0, 2, 1, 200, streaming=True)
            x = back + 1
    return y.tolist(), runtime.cycles, runtime.digest()


def forwarding(**settings):
    words, back = np.arange(56, dtype=np.uint32), np.zeros((2, 56), np.uint32)
    with Runtime(image(14), **settings) as runtime:
        for row in back:
            runtime.launch("forward", nonblock=True)
            runtime.memcpy_h2d(0, words, 0, 0, 2, 2, 14, **LATER, **BITS)
            runtime.memcpy_d2h(row, 1, 0, 0, 2, 2, 14, streaming=True, **BITS)
            words = row + 100
    return back.tolist(), runtime.cycles, runtime.digest()


@pytest.fixture
def checkpoints(tmp_path, monkeypatch):
    """Of every 16 cycles of a run."""
    monkeypatch.setattr(simulation, "_PAUSE_SECONDS", 0)
    path, kept = tmp_path / "run.npz", []

    def keep(_):
        if path.exists():
            kept.append(shutil.copy(path, tmp_path / f"{len(kept)}.npz"))

    return lambda host, **more: (host(checkpoint=path, checkpoint_every=0, progress=keep, **more), kept)


def streaming(file):
    with np.load(file) as arrays:
        return int(arrays["streaming"].max()) if (arrays["streams.done"] > 0).any() else 0


@pytest.mark.parametrize(
    ("host", "expected", "timed"),
    [
        (negating, [-np.arange(400), np.arange(400) - 1], False),
        (negating, [-np.arange(400), np.arange(400) - 1], True),
        (forwarding, [np.arange(56), np.arange(56) + 100], False),
    ],
)
def test_a_run_resumes_in_the_middle_of_a_stream(checkpoints, host, expected, timed):
    whole = host(timed_copies=timed)
    saving, files = checkpoints(host, timed_copies=timed)
    assert saving == whole and np.array_equal(whole[0], expected)
    assert {1, 2 if host is negating else 3} < set(map(streaming, files))  # the bits of both ways
    for number, file in enumerate(files[:: max(len(files) // 7, 1)]):
        assert host(resume=file, engine=("fast", "tick")[number % 2], timed_copies=timed) == whole


def test_other_values_and_damaged_streams_are_refused(checkpoints, tmp_path):
    file = [file for file in checkpoints(negating)[1] if streaming(file) == 2][-1]
    with pytest.raises(InputError, match=r"departs.*a stream, differs"):
        negating(first=1, resume=file)
    for name, value in [("streams.done", 200), ("streams.done", -1), ("streams.count", 0), ("streaming", 7)]:
        with np.load(file) as arrays:
            changed = dict(arrays) | {name: np.full_like(arrays[name], value)}
        write_arrays(tmp_path / "changed.npz", changed.items())
        with pytest.raises(InputError, match=r"damaged|lacks a stream"):
            negating(resume=tmp_path / "changed.npz")


def test_a_queue_of_commands_meets_its_cycle_limit_behind_an_altered_wait(checkpoints, tmp_path):
    files = checkpoints(forwarding, timed_copies=False)[1]
    with np.load(next(filter(streaming, files))) as arrays:
        changed = dict(arrays) | {"shared_until": np.full(arrays["shared_until"].shape, 1 << 32)}
    write_arrays(tmp_path / "changed.npz", changed.items())
    with pytest.raises(CycleLimit):
        forwarding(resume=tmp_path / "changed.npz", timed_copies=False, max_cycles=200_000)
