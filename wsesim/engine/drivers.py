"""The engines as Python sees them: each moves a wafer on in time."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Protocol

import numpy as np

from wsesim.cores import available_cores
from wsesim.engine import entry_points
from wsesim.engine.fabric import Fabric
from wsesim.engine.fast.blocks import Blocks
from wsesim.engine.fast.translations import Translations
from wsesim.engine.wafer import Wafer

WINDOW_SLICES = 1024  # between two looks for idle time to skip, on several threads
_DEPTH = 4  # slices
_BANDS_A_THREAD = 2  # with fewer, it would mostly wait for its neighbours
_PATIENCE = 20_000  # of a thread that has a processor to itself
_NAP_SECONDS = 100e-6
_TILES_TO_SHARE = 1024  # on smaller meshes, threads cost more than they bring
_MOST_UNSTORED = 1 << 30  # cycles. No pause is further off, and positions in a ring wrap at 32 bits
# Translating an instruction takes about as long as interpreting it this often.
_NATIVE_AFTER = 20_000
_KEPT_SOONER = 1000  # than that, a translation is looked for on disk
_LARGE_MESH = 10_000  # tiles; there, code that has run a tenth as much is sure to go on


class Engine(Protocol):
    def advance(self, start: int, pause: int, stop: int) -> int:
        """Simulate from `start` up to `pause`; cores may run on up to `stop`.

        Returns the cycle from which to go on, or NEVER if all is at rest.
        """

    def make_whole(self, now: int) -> None:
        """Bring the wafer's routers, threads and memory up to the start of a cycle that it has come to."""

    def heed_host(self) -> None:
        """The host has given the wafer a launch or a stream."""


class Tick:
    def __init__(self, wafer: Wafer, threads: int, now: int) -> None:
        self._wafer = wafer
        in_a_tile = sum(
            value
            for key, value in wafer.machine.constants().items()
            if key.startswith(("router.to_", "vector.")) and key.endswith("_cycles")
        )
        self._settle = in_a_tile + sum(map(wafer.links.most, ("delay", "credit", "rest_cycles")))

    def advance(self, start: int, pause: int, stop: int) -> int:
        return entry_points.tick(self._wafer.chip, start, pause, self._settle)

    def heed_host(self) -> None:
        """It looks at everything anyway."""

    def make_whole(self, now: int) -> None:
        """They always are."""


class Fast:
    def __init__(self, wafer: Wafer, threads: int, now: int) -> None:
        self._wafer, self._fabric = wafer, Fabric(wafer, now)
        self._chip, self._record = wafer.chip, self._fabric.record
        self._has_news, self._stored = False, now
        bands = len(self._fabric.bands)
        threads = max(min(threads, bands // _BANDS_A_THREAD), 1) if wafer.tiles.size >= _TILES_TO_SHARE else 1
        self._shares = list(pairwise(bands * number // threads for number in range(threads + 1)))
        self._first_thread = 0  # among those of all processes
        self._record["depth"] = _DEPTH
        self._patience = _PATIENCE if threads <= available_cores() else 1
        state_addresses = wafer.task_tables["state_address"]
        self._blocks = Blocks(wafer.image.code, wafer.work, state_addresses, wafer.scalar_columns)
        self._translations = Translations(self._blocks, self._fabric.native_entries)
        self._next_look = 0

    def heed_host(self) -> None:
        self._has_news = True

    def advance(self, start: int, pause: int, stop: int) -> int:
        self._record["stop"] = stop
        if self._has_news:
            entry_points.heed(self._chip, self._record, start)
            self._has_news = False
        self._translate_hot_code()
        following = self._run(pause)
        if pause >= self._stored + _MOST_UNSTORED:
            self.make_whole(pause)
        return following

    def make_whole(self, now: int) -> None:
        entry_points.store_planes(self._chip, self._record, now)
        self._stored = now

    def _run(self, pause: int) -> int:
        if len(self._shares) == 1:
            entry_points.alone(self._chip, self._record, pause)
            return entry_points.next_work(self._record)
        with ThreadPoolExecutor(len(self._shares)) as pool:
            while (start := entry_points.next_work(self._record)) < pause and not self._chip["faulted"][0]:
                entry_points.next_window(self._record, start, pause, WINDOW_SLICES)
                self._share_window(pool)
        return start

    def _share_window(self, pool: ThreadPoolExecutor) -> None:
        jobs = [pool.submit(self._work, number) for number in range(1, len(self._shares))]
        self._work(0)
        for job in jobs:
            job.result()

    def _work(self, number: int) -> None:
        """Neighbours go opposite ways, so that both come to their border at about the same time."""
        (first, end), upwards = self._shares[number], (self._first_thread + number) % 2
        while not entry_points.shared(self._chip, self._record, first, end, upwards, self._patience):
            time.sleep(_NAP_SECONDS)

    def _translate_hot_code(self) -> None:
        """Kernel by kernel, since those that few tiles run may never repay it."""
        interpreted, tiles = self._fabric.patches["interpreted"].sum(), self._wafer.tiles
        if interpreted < self._next_look:
            return
        self._next_look = interpreted + tiles.size + interpreted // 8
        placement, sizes = self._wafer.image.placement, np.diff(self._blocks.starts)
        instructions = tiles["counters"]["instructions"]
        executed = np.bincount(1 + placement.ravel(), instructions.ravel(), 1 + len(sizes))[1:]  # by kernel
        runs = executed / np.maximum(sizes, 1) * (10 if tiles.size >= _LARGE_MESH else 1)
        for kernel in np.flatnonzero((runs >= _NATIVE_AFTER / _KEPT_SOONER) & (sizes > 0)).tolist():
            self._translations.use(kernel, may_translate=runs[kernel] >= _NATIVE_AFTER)


ENGINES: dict[str, Callable[[Wafer, int, int], Engine]] = {"fast": Fast, "tick": Tick}
