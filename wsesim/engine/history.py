"""The logs of a whole run, and the questions that they answer."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np

from wsesim.engine.drivers import Fast
from wsesim.engine.fast.logs import CYCLE_SHIFT, FACTS, ROW_WORDS
from wsesim.engine.jit.planes import LANES, SIDE
from wsesim.engine.model.state import THREADS, Entry, Happening, Log
from wsesim.engine.store import Store
from wsesim.engine.wafer import Wafer
from wsesim.errors import InputError
from wsesim.image.records import point

_UNPACKED_BYTES_A_PE, _MOST_UNPACKED_BYTES, _LARGEST_UNPACKED_MESH = 3 << 17, 3 << 29, 128 * 128
_PATCH_CYCLES = 1 << 17  # that the logs have room for
_SHORTEST_WINDOW, _LONGEST_WINDOW = 256, 2048  # cycles
_ROW_BYTES = 8 * ROW_WORDS
_KEPT = 32  # chunks that stay unpacked

Moves = dict[int, int]  # by mover, the set of facts


class Logged(NamedTuple):
    """An `Entry`, as Python reads it."""

    cycle: int
    pc: int
    delay: int
    lane: int
    kind: int
    number: int
    input: int
    second_input: int
    output: int
    wants: int


def memory_for_logs(pes: int) -> int:
    """The bytes that are kept as they are, which saves packing them. A large mesh needs the memory itself."""
    return min(pes * _UNPACKED_BYTES_A_PE, _MOST_UNPACKED_BYTES) if pes <= _LARGEST_UNPACKED_MESH else 0


class History(Fast):
    """The `fast` engine, which stops every so many cycles to put each patch's log away as a chunk."""

    def __init__(self, wafer: Wafer, threads: int, now: int) -> None:
        self._width, self._columns = wafer.image.width, ceil(wafer.image.width / SIDE)
        self._store = Store(memory_for_logs(wafer.tiles.size))
        count = self._columns * ceil(wafer.image.height / SIDE)
        self._window = min(max(_PATCH_CYCLES // count, _SHORTEST_WINDOW), _LONGEST_WINDOW)
        most_rows = (2 * len(wafer.image.switches) + THREADS) * FACTS  # in a cycle
        self._logs = Log.zeros(count)
        self._rows = np.zeros((count, self._window * most_rows, ROW_WORDS), np.int64)
        room = min(LANES, 16 * wafer.tiles.size) * self._window  # for entries, which few cycles have
        self._entries = Entry.zeros((count, room))
        for number in range(count):
            point(self._logs[number : number + 1]["rows"], self._rows[number])
            point(self._logs[number : number + 1]["entries"], self._entries[number])
        point(wafer.chip["logs"], self._logs)
        self._starts = [array("q") for _ in range(count)]  # by patch, the first cycle of each chunk
        self._pieces = [array("q") for _ in range(count)]  # and its rows in the store; its entries follow
        self._unpacked_rows = lru_cache(_KEPT)(self._unpack_rows)
        self._unpacked_entries = lru_cache(_KEPT)(self._unpack_entries)
        self._of_lane = lru_cache(_KEPT)(self._select_lane)
        self._entries_of = lru_cache(LANES)(self._select_entries)
        self._routes: dict[tuple[int, int], tuple[int, Logged | None]] = {}
        super().__init__(wafer, threads, now)

    def advance(self, start: int, pause: int, stop: int) -> int:
        now = start
        while True:
            end = min(now + self._window, pause)
            following = super().advance(now, end, min(stop, end + self._window // 4))
            self._put_away(now)
            now = following
            if now >= pause or self._chip["faulted"][0]:
                return now

    def moves(self, tile: int, cycle: int) -> Moves:
        """The colors and threads that moved a wavelet."""
        patch, lane = self._locate(tile)
        chunk = bisect_right(self._starts[patch], cycle) - 1
        if chunk < 0:
            return {}
        rows, firsts = self._unpacked_rows(patch, chunk)
        age, byte, bit, moves = cycle - self._starts[patch][chunk], 8 + (lane >> 3), lane & 7, Moves()
        for row in range(firsts[age], firsts[age + 1], _ROW_BYTES) if age + 1 < len(firsts) else ():
            if rows[row + byte] >> bit & 1:
                moves[rows[row]] = moves.get(rows[row], 0) | 1 << (rows[row + 1] & 15)
        return moves

    def latest(
        self, tile: int, cycle: int, kinds: tuple[int, ...], number: int | None = None, since: int = 0
    ) -> Logged | None:
        """From `since` up to this cycle."""
        patch, lane = self._locate(tile)
        for chunk in reversed(range(bisect_right(self._starts[patch], cycle))):
            cycles, entries = self._entries_of(patch, chunk, lane, kinds, number)
            if place := bisect_right(cycles, cycle):
                return entries[place - 1] if cycles[place - 1] >= since else None
            if self._starts[patch][chunk] + 2 * self._window < since:
                break
        return None

    def route(self, tile: int, color: int, cycle: int) -> Logged | None:
        """Of the latest move of a color that is not plain there. Few change, so the search is a long one."""
        if self._fabric.is_plain(tile, color):
            return None
        asked, entry = self._routes.get((tile, color), (-1, None))
        if not (entry and entry.cycle <= cycle <= asked):
            entry = self.latest(tile, cycle, (Happening.ROUTE,), color)
            self._routes[tile, color] = cycle, entry
        return entry

    def _put_away(self, start: int) -> None:
        counts = self._logs[["row_count", "entry_count"]]
        if counts["entry_count"].max() > self._entries.shape[1]:
            rule = "the critical path's log is full: a patch of PEs starts several operations a cycle"
            raise InputError(rule, "run it without the critical path")
        for patch in np.flatnonzero(counts["row_count"] | counts["entry_count"]).tolist():
            rows, entries = counts[patch].tolist()
            self._starts[patch].append(start)
            self._pieces[patch].append(self._store.add(self._rows[patch, :rows]))
            self._store.add(self._entries[patch, :entries])
        counts[:] = 0

    def _locate(self, tile: int) -> tuple[int, int]:
        y, x = divmod(tile, self._width)
        return y // SIDE * self._columns + x // SIDE, y % SIDE * SIDE + x % SIDE

    def _unpack_rows(self, patch: int, chunk: int) -> tuple[bytes, list[int]]:
        """With the place of each cycle's first row."""
        rows = self._store.get(self._pieces[patch][chunk])
        ages = (np.frombuffer(rows, np.int64)[::ROW_WORDS] >> CYCLE_SHIFT) - self._starts[patch][chunk]
        return rows, (np.searchsorted(ages, np.arange(self._window + 1)) * _ROW_BYTES).tolist()

    def _unpack_entries(self, patch: int, chunk: int) -> tuple[np.ndarray, np.ndarray]:
        entries = np.frombuffer(self._store.get(self._pieces[patch][chunk] + 1), Entry.dtype)
        return entries, entries["lane"].copy()

    def _select_lane(self, patch: int, chunk: int, lane: int) -> list[Logged]:
        entries, lanes = self._unpacked_entries(patch, chunk)
        return [*map(Logged._make, entries[np.flatnonzero(lanes == lane)].tolist())]

    def _select_entries(
        self, patch: int, chunk: int, lane: int, kinds: tuple[int, ...], number: int | None
    ) -> tuple[list[int], list[Logged]]:
        chosen = [
            each
            for each in self._of_lane(patch, chunk, lane)
            if each.kind in kinds and number in (None, each.number)
        ]
        return [each.cycle for each in chosen], chosen
