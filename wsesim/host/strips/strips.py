"""All strips of one simulation, as the host sees them. Whatever it does to the mesh is a job for strips."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, Concatenate, TypeVar

import numpy as np

from wsesim.engine.cuts import cut_out
from wsesim.engine.model.state import NEVER
from wsesim.engine.profile_arrays import ProfileArrays
from wsesim.engine.rows import Rows, put_ghosts, put_rows, take_rows
from wsesim.engine.wafer import Cut, Wafer
from wsesim.host.memory import Needs, check_needs, gathering_bytes, strip_needs
from wsesim.host.settings import MAX_THREADS, Settings
from wsesim.host.strips.strip import Strip
from wsesim.host.strips.teams import Computer, Held, team_for, this_computer
from wsesim.image.contents import Image

T = TypeVar("T")
Job = Callable[Concatenate[Strip, ...], T]

PIECE_BYTES = 1 << 20  # of SRAM in one message
_GATHERED_PES = 4096  # in one message


class Strips:
    def __init__(self, image: Image, settings: Settings, recording: ProfileArrays | None) -> None:
        """Refuses a run that cannot fit. The `recording` of a critical path only counts for that."""
        self.image, self._settings = image, settings
        self._cut = Cut.whole(image, image.machine)
        self.links = self._cut.links
        self._team = team_for(settings.engine)
        count = min(self._team.size, image.height)
        self.rows = [range(*pair) for pair in pairwise(image.height * n // count for n in range(count + 1))]
        self._firsts = [rows.start * image.width for rows in self.rows]
        self._computers: list[Computer] = self._team.ask(dict.fromkeys(range(count), this_computer))
        self._recording = None if settings.critical_path else recording
        is_here = count == 1 and self._team.held is not None
        parts = [(image, self._cut)] if is_here else [cut_out(image, self._cut, rows) for rows in self.rows]
        recordings = [recording if is_here or not recording else recording.part(*part) for part in parts]
        tight = self._check_fit(parts, recordings, 0 if is_here else gathering_bytes(image, self.links))
        self._team.ask(
            {n: partial(_build, *parts[n], self._computers[n].name in tight) for n in range(count)}
        )
        self._sole: Strip | None = self._team.held["strip"] if is_here and self._team.held else None
        self._traced = settings.trace_pes, settings.trace_cycles or (0, NEVER)
        if self._recording:
            for number, part in enumerate(recordings):
                self.one(number, Strip.record, part, *self._traced)

    def _check_fit(self, parts: list[tuple[Image, Cut]], recordings: list[Any], gathering: int) -> set[str]:
        """Returns the computers that have no room for all of their SRAM."""
        settings, needs = self._settings, defaultdict[str, Needs](Counter)
        for computer, (image, cut), recording in zip(self._computers, parts, recordings, strict=True):
            needs[computer.name].update(strip_needs(image, cut.links, settings.critical_path))
            needs[computer.name]["the profile"] += recording.bytes if recording else 0
        first = needs[self._computers[0].name]
        first["the host code"] = int(settings.host_bytes)
        if gathering and (settings.is_resumable or settings.is_profiled):
            first["gathering the strips"] = gathering + sum(each.bytes for each in recordings if each)
        rooms = {computer.name: computer.room for computer in self._computers}
        places = {name: f" on {name}" if len(rooms) > 1 else "" for name in rooms}
        return {name for name in rooms if not check_needs(needs[name], rooms[name], places[name])}

    def start(self, now: int) -> None:
        """Give each strip its engine, and its share of its computer's cores."""
        settings, sharers = self._settings, Counter(computer.cores for computer in self._computers)
        self.one(0, Strip.load_engines)  # so that the others on its computer need not compile them too
        jobs = {}
        for number, computer in enumerate(self._computers):
            share = max(computer.core_count // sharers[computer.cores], 1)
            threads = int(settings.threads or min(share, MAX_THREADS))
            jobs[number] = (
                Strip.start,
                (settings.engine, threads, now, len(self.rows), settings.critical_path),
            )
        self._ask(jobs)

    @property
    def sole(self) -> Strip:
        """Of a simulation in one process."""
        assert self._sole
        return self._sole

    def one(self, number: int, job: Job[T], *arguments: Any) -> T:
        return self._ask({number: (job, arguments)})[0]

    def each(self, job: Job[T], *arguments: Any, by_row: tuple[np.ndarray, ...] = ()) -> list[T]:
        """All at once. Each gets its own rows of the arrays `by_row`, ahead of the other arguments."""
        return self._ask(
            {
                number: (job, (*(array[rows.start : rows.stop] for array in by_row), *arguments))
                for number, rows in enumerate(self.rows)
            }
        )

    def joined(self, job: Job[np.ndarray], *arguments: Any) -> np.ndarray:
        """The answers, one behind the other. From a sole strip it may be a view of its state."""
        parts = self.each(job, *arguments)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def field(self, name: str) -> np.ndarray:
        """Of all tiles."""
        return self.joined(Strip.field, name)

    def most(self, name: str) -> int:
        return max(self.each(Strip.most, name))

    def read(self, pes: np.ndarray, addresses: np.ndarray | int, size: int) -> np.ndarray:
        """As a wafer's `read`."""
        rows, addresses = np.empty((len(pes), size), np.uint8), np.broadcast_to(addresses, len(pes))
        for number, piece in self._pieces(pes, size):
            rows[piece] = self.one(number, Strip.read, pes[piece], addresses[piece], size)
        return rows

    def write(
        self, pes: np.ndarray, addresses: np.ndarray | int, rows: np.ndarray, job: Job[None] = Strip.write
    ) -> None:
        addresses = np.broadcast_to(addresses, len(pes))
        for number, piece in self._pieces(pes, rows.shape[1]):
            self.one(number, job, pes[piece], addresses[piece], rows[piece])

    def _pieces(self, pes: np.ndarray, size: int) -> Iterator[tuple[int, slice]]:
        """Runs of PEs that lie in one strip, and whose bytes are few enough. Each may touch a page."""
        owners = np.searchsorted(self._firsts, pes, "right") - 1
        borders = np.flatnonzero(np.diff(owners)) + 1
        step = max(PIECE_BYTES // max(size, 256), 1)
        for start, end in pairwise([0, *borders.tolist(), len(pes)]):
            for first in range(start, end, step):
                yield int(owners[first]), slice(first, min(first + step, end))

    def memory(self, pes: np.ndarray, size: int) -> Iterator[np.ndarray]:
        """The first bytes of some PEs, a few PEs at a time."""
        for number, piece in self._pieces(pes, size):
            yield self.one(number, Strip.read, pes[piece], 0, size)

    def whole(self) -> Wafer:
        """The wafer, or else a copy of all routers and cores that asks the strips for their SRAM."""
        if self._sole:
            return self._sole.wafer
        wafer = self.blank()
        for number, rows in self._runs_of_rows():
            put_rows(wafer, self.one(number, _take, rows))
        return wafer

    def blank(self) -> Wafer:
        """Likewise, before the first cycle."""
        if self._sole:
            return self._sole.wafer
        needs, first = {"gathering the strips": gathering_bytes(self.image, self.links)}, this_computer({})
        check_needs(needs, first.room, f" on {first.name}")
        return _Gathered(self, self._cut)

    def scatter(self, wafer: Wafer) -> None:
        """Give the strips the state of a wafer that `blank` has made."""
        if self._sole:
            return
        for number, rows in self._runs_of_rows():
            self.one(number, _put, put_rows, take_rows(wafer, rows))
        for number, rows in enumerate(self.rows):
            for ghost in {rows.start - 1, rows.stop} - {-1, self.image.height}:
                self.one(number, _put, put_ghosts, take_rows(wafer, range(ghost, ghost + 1)))

    def _runs_of_rows(self) -> Iterator[tuple[int, range]]:
        step = max(_GATHERED_PES // self.image.width, 1)
        for number, rows in enumerate(self.rows):
            for first in range(0, len(rows), step):
                yield number, rows[first : first + step]

    def recording(self) -> ProfileArrays:
        """With all that has been recorded so far."""
        assert self._recording
        if not self._sole:
            self._recording.gather(self.each(Strip.recorded), *self._traced)
        return self._recording

    def give_up(self) -> None:
        """Make an engine that nobody waits for any more stop soon."""
        if self._team.held:
            self._team.held["strip"].wafer.chip["faulted"] = True

    def _ask(self, jobs: dict[int, Any]) -> list[Any]:
        return self._team.ask({number: partial(_on_strip, *job) for number, job in jobs.items()})


class _Gathered(Wafer):
    def __init__(self, strips: Strips, cut: Cut) -> None:
        super().__init__(strips.image, strips.image.machine, cut, has_sram=False)
        self._strips = strips

    def read(self, pes: np.ndarray, addresses: np.ndarray | int, size: int) -> np.ndarray:
        return self._strips.read(pes, addresses, size)


def _build(image: Image, cut: Cut, is_tight: bool, held: Held) -> None:
    held["strip"] = Strip(image, cut, is_tight)


def _on_strip(job: Job[T], arguments: tuple[Any, ...], held: Held) -> T:
    return job(held["strip"], *arguments)


def _take(strip: Strip, rows: range) -> Rows:
    return take_rows(strip.wafer, rows)


def _put(strip: Strip, put: Callable[[Wafer, Rows], None], rows: Rows) -> None:
    put(strip.wafer, rows)
