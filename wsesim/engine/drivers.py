"""The engines as Python sees them: each moves a wafer on in time."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
from numba.core import event

from wsesim.engine.fast.processor import SCAN_WIDTH
from wsesim.engine.fast.state import Worker
from wsesim.engine.fast.sweep import LAG, run_alone, run_shared
from wsesim.engine.jit import entry_point
from wsesim.engine.native import NativeCode
from wsesim.engine.state import Chip
from wsesim.engine.tick import run_tick
from wsesim.engine.wafer import Wafer
from wsesim.lowered.records import point

_FEWEST_SLICES = 8
_SHARED_WINDOWS = 64  # between two looks for idle time to skip
_TILES_TO_SHARE = 1024  # on smaller meshes, threads cost more than they bring
# Translating an instruction takes about as long as interpreting it this many times.
_NATIVE_AFTER = 300_000
_LARGE_MESH = 10_000  # tiles; there, code that has run a tenth as much is sure to go on
_ALONE = -1


class Engine(Protocol):
    def advance(self, start: int, pause: int, stop: int) -> int:
        """Simulate from `start` up to `pause`; parts of the wafer may run on up to `stop`.

        Returns the cycle from which to go on, or NEVER if all is at rest.
        """


@entry_point
def _tick(chips: np.ndarray, start: int, stop: int, settle: int) -> int:
    return run_tick(chips[0], start, stop, settle)


@entry_point
def _fast(chips: np.ndarray, workers: np.ndarray, window: int, cycle: int) -> int:
    if window == _ALONE:
        return run_alone(chips[0], workers[0], cycle)
    return int(run_shared(chips[0], workers[0], window, cycle))


class _OnCompile(event.Listener):
    def __init__(self, notify: Callable[[], None]) -> None:
        self._pending = [notify]

    def on_start(self, _: object) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: object) -> None:
        pass


def prepare(on_compile: Callable[[], None]) -> None:
    """Load the engines from the cache, or say so and compile them: both, since they share most code."""
    with event.install_listener("numba:compile", _OnCompile(on_compile)):
        _fast(Chip.zeros(1), Worker.zeros(1), _ALONE, 0)
        _tick(Chip.zeros(1), 0, 0, 0)


class Tick:
    def __init__(self, wafer: Wafer, threads: int) -> None:
        self._wafer = wafer
        self._settle = sum(
            value
            for key, value in wafer.machine.constants().items()
            if key.startswith(("router.", "vector.")) and key.endswith("_cycles")
        )

    def advance(self, start: int, pause: int, stop: int) -> int:
        return _tick(self._wafer.chip, start, pause, self._settle)


class Fast:
    def __init__(self, wafer: Wafer, threads: int) -> None:
        self._wafer = wafer
        self._native: NativeCode | None = None
        height, width = wafer.tiles.shape
        # Threads follow one another some rows of blocks apart, so there must be enough rows.
        threads = (
            min(threads, 1 + height // (LAG * _FEWEST_SLICES)) if height * width >= _TILES_TO_SHARE else 1
        )
        slices = SCAN_WIDTH if threads == 1 else height // (LAG * threads + 1)
        slices = min(max(slices, _FEWEST_SLICES), SCAN_WIDTH)
        lookahead = min(wafer.machine["router.hop_cycles"], wafer.machine["router.credit_cycles"])
        self._window_cycles = slices * lookahead
        self._progress = np.zeros(_SHARED_WINDOWS, np.int64)
        self._workers = workers = Worker.zeros((threads, 1))
        workers["lookahead"], workers["slices"] = lookahead, slices
        workers["rows"] = -(-(height + slices - 1) // slices)
        workers["columns"] = -(-(width + slices - 1) // SCAN_WIDTH)
        # Each of two threads also touches the row of tiles just past its margin.
        workers["margin"] = height if threads == 1 else ((LAG - 2) * slices - 1) // 2
        point(workers["progress"], self._progress)

    def advance(self, start: int, pause: int, stop: int) -> int:
        wafer, threads = self._wafer, len(self._workers)
        self._workers["stop"] = stop
        self._translate_hot_code()
        if threads == 1:
            return _fast(wafer.chip, self._workers[0], _ALONE, pause)
        with ThreadPoolExecutor(threads) as pool:
            while (start := int(wafer.wake.min())) < pause and not wafer.chip["faulted"][0]:
                windows = min(_SHARED_WINDOWS, -(-(pause - start) // self._window_cycles))
                self._progress[:] = 0
                for job in [pool.submit(self._work, number, windows, start) for number in range(threads)]:
                    job.result()
        return start

    def _translate_hot_code(self) -> None:
        if self._native:
            return
        wafer, code = self._wafer, self._wafer.image.code
        executed = wafer.tiles["counters"]["instructions"].sum()
        if executed * (10 if wafer.tiles.size >= _LARGE_MESH else 1) >= _NATIVE_AFTER * len(code):
            self._native = NativeCode(code)
            wafer.chip["native_code"] = self._native.address
            point(wafer.chip["native_entries"], self._native.entries)

    def _work(self, number: int, windows: int, start: int) -> None:
        chip, worker = self._wafer.chip, self._workers[number]
        for window in range(number, windows, len(self._workers)):
            while not _fast(chip, worker, window, start + window * self._window_cycles):
                time.sleep(50e-6)


ENGINES: dict[str, Callable[[Wafer, int], Engine]] = {"fast": Fast, "tick": Tick}
