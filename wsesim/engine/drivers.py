"""The engines as Python sees them: each moves a wafer on to a given cycle."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba.core import event

from wsesim.engine.fast import run_alone, run_window
from wsesim.engine.jit import entry_point
from wsesim.engine.state import Chip
from wsesim.engine.tick import run_tick
from wsesim.engine.wafer import Wafer
from wsesim.lowered.records import point

_TICK, _ALONE, _WINDOW = range(3)
_BLOCK_SIDE = 24  # about what a core's second-level cache holds
_SHARED_WINDOWS = 64  # between two looks for idle time to skip
_TILES_TO_SHARE = 1024  # on smaller meshes, threads cost more than they bring


@entry_point
def _enter(chips: np.ndarray, job: int, start: int, stop: int, detail: int) -> int:
    """The one door into compiled code, so that the tile is compiled only once."""
    if job == _TICK:
        return run_tick(chips[0], start, stop, detail)
    return run_alone(chips[0], stop) if job == _ALONE else int(run_window(chips[0], detail, start, stop))


class _OnCompile(event.Listener):
    def __init__(self, notify: Callable[[], None]) -> None:
        self._pending = [notify]

    def on_start(self, _: object) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: object) -> None:
        pass


def prepare(on_compile: Callable[[], None]) -> None:
    """Load the engines from the cache, or say so and compile them."""
    with event.install_listener("numba:compile", _OnCompile(on_compile)):
        _enter(Chip.zeros(1), _ALONE, 0, 0, 0)


class Tick:
    def __init__(self, wafer: Wafer, threads: int) -> None:
        self._wafer = wafer
        self._settle = sum(
            value
            for key, value in wafer.machine.constants().items()
            if key.startswith(("router.", "vector.")) and key.endswith("_cycles")
        )

    def advance(self, start: int, stop: int) -> int:
        """Simulate up to `stop`. Returns the cycle from which to go on, or NEVER if all is at rest."""
        return _enter(self._wafer.chip, _TICK, start, stop, self._settle)


class Fast:
    def __init__(self, wafer: Wafer, threads: int) -> None:
        self._wafer = wafer
        height, width = wafer.tiles.shape
        self._threads = threads if wafer.tiles.size >= _TILES_TO_SHARE else 1
        # Threads follow one another a row of blocks apart, so there must be enough rows.
        side = _BLOCK_SIDE if self._threads == 1 else max(min(_BLOCK_SIDE, height // (2 * self._threads)), 8)
        self._progress = np.zeros(_SHARED_WINDOWS, np.int64)
        sweep = wafer.chip["sweep"]
        sweep["lookahead"] = min(wafer.machine["router.hop_cycles"], wafer.machine["router.credit_cycles"])
        sweep["side"], sweep["slices"] = side, side - 1
        sweep["rows"], sweep["columns"] = (-(-(length + side - 2) // side) for length in (height, width))
        point(sweep["progress"], self._progress)
        self._window_cycles = int(sweep["slices"][0] * sweep["lookahead"][0])

    def advance(self, start: int, stop: int) -> int:
        """Simulate up to `stop`. Returns the cycle from which to go on, or NEVER if all is at rest."""
        wafer = self._wafer
        if self._threads == 1:
            return _enter(wafer.chip, _ALONE, start, stop, 0)
        with ThreadPoolExecutor(self._threads) as pool:
            while (start := int(wafer.wake.min())) < stop and not wafer.chip["faulted"][0]:
                windows = min(_SHARED_WINDOWS, -(-(stop - start) // self._window_cycles))
                self._progress[:] = 0
                shares = [range(first, windows, self._threads) for first in range(self._threads)]
                for job in [pool.submit(self._work, share, start, stop) for share in shares]:
                    job.result()
        return start

    def _work(self, windows: range, start: int, stop: int) -> None:
        for window in windows:
            while not _enter(self._wafer.chip, _WINDOW, start, stop, window):
                time.sleep(50e-6)


ENGINES: dict[str, type[Tick | Fast]] = {"fast": Fast, "tick": Tick}
