"""A wafer in motion: its clock, its launches, and how a run ends."""

from __future__ import annotations

import time
from collections.abc import Generator
from functools import cache, cached_property, partial

import numpy as np

from wsesim.engine.history import History
from wsesim.engine.model.state import NEVER
from wsesim.engine.profile_arrays import ProfileArrays
from wsesim.engine.wafer import Wafer
from wsesim.errors import InputError, ProgramWarning, SimulationError
from wsesim.host.copies.regions import Region
from wsesim.host.copies.streams import Stream
from wsesim.host.interrupts import interruptibly
from wsesim.host.settings import Settings
from wsesim.host.simulation.livelocks import Look, looks
from wsesim.host.simulation.printing import Printer
from wsesim.host.simulation.races import Races
from wsesim.host.simulation.results import read_counters, read_digest
from wsesim.host.strips.open_streams import OpenStreams
from wsesim.host.strips.strip import Strip
from wsesim.host.strips.strips import Strips
from wsesim.host.symbols import Arguments
from wsesim.image.contents import Image
from wsesim.image.isa import MAIN_THREAD
from wsesim.observe import diagnosis
from wsesim.observe.breakpoints import StateBreakpoint
from wsesim.observe.diagnosis.wafer_view import WaferView
from wsesim.observe.path.host import HostLog
from wsesim.observe.path.walk import Walk
from wsesim.observe.profile import Profile
from wsesim.observe.profiler.taking import take_profile, with_path
from wsesim.observe.snapshot import Snapshot, take_snapshot

_PAUSE_SECONDS = 0.25  # how often a long run comes up for progress and checkpoints
_MOST_PE_CYCLES = 10**9  # between two pauses
_LEAST_STRIDE = 16


class Simulation:
    def __init__(self, image: Image, settings: Settings, recording: ProfileArrays | None = None) -> None:
        """With a critical path it only keeps logs, and a replay has the `recording` of the profile."""
        self.image, self._is_profiled = image, settings.is_profiled or recording is not None
        if self._is_profiled and recording is None:
            recording = ProfileArrays(image)
        self._strips = Strips(image, settings, recording)
        self._host_log = HostLog() if settings.critical_path else None
        self._warnings: list[ProgramWarning] = []
        self._printer = Printer(self._strips, settings.on_print)
        self._streams = OpenStreams(self._strips)
        self._races = Races(self._strips)
        self._has_faulted = False
        self._settings, self._max_cycles = settings, int(settings.max_cycles)
        self._stride = _LEAST_STRIDE  # cycles between pauses
        self.cycles = 0
        self.wall_seconds = 0.0
        self._sent = 0  # with timed copies, when the host's latest command came to the wafer
        self._skipped_to = 0  # and the end of the latest wait for one
        self._looks: Generator[Look, None, int] | None = None  # for a livelock
        self._look = Look(NEVER)
        self._now = self._first_cycle()  # the cycle from which to go on, or NEVER at rest
        self._horizon = self._now  # nothing has run ahead into this cycle
        self._strips.start(self._now)  # after all that may refuse the run

    def _first_cycle(self) -> int:
        """Only a resumable simulation starts later."""
        return 0

    def whole(self) -> Wafer:
        """All routers and cores, which may take long."""
        return self._strips.whole()

    def read(self, region: Region, count: int) -> np.ndarray:
        self._races.check(region)
        return region.read(self._strips, count)

    def write(self, region: Region, values: np.ndarray) -> None:
        self._races.check(region)
        region.write(self._strips, values)

    def await_host(self, cycle: int) -> None:
        """The host's next command comes to the wafer in this cycle. One at rest skips the time until then."""
        self._sent = cycle
        if cycle <= self.cycles:
            return
        skipped = cycle - self.cycles
        self._max_cycles += skipped
        if self._host_log:
            self._host_log.note_copy(self.cycles, cycle)
        self.cycles = self._skipped_to = cycle
        if self._is_profiled:
            self._strips.each(Strip.skip, skipped, cycle)

    def launch(self, name: str, arguments: Arguments) -> None:
        """Simulate until nothing moves. Raises if a PE faults, or is then still in the middle of its work."""
        self._send(name, arguments)
        self._run_launch()

    def _run_launch(self) -> None:
        self._settle()
        self._races.end_launch()

    def start(self, name: str, arguments: Arguments) -> None:
        """Send a launch, and pause before its first cycle. At a pause, `cycles` is the cycle to come."""
        self._send(name, arguments)
        self._horizon = self.cycles  # the wafer is at rest, so nothing has run ahead

    def finish(self) -> None:
        self._settle()

    def drain(self) -> None:
        """Let the streams that have been attached go as far as they can."""
        if self._now != NEVER:
            self._settle()

    def send(self, name: str, arguments: Arguments, chosen: np.ndarray) -> None:
        """Start a launch on some PEs. This and the five methods below serve the host's queues."""
        self._send(name, arguments, chosen)

    def attach(self, stream: Stream, chosen: np.ndarray) -> np.ndarray:
        """Start a stream on those of some PEs where no other has its color, and return them."""
        self._streams.drop_finished()
        chosen = chosen & ~self._streams.busy(stream.number, stream.window)
        if self.image.is_raw:  # the core itself must run the host's command
            chosen &= ~self._streams.blocked(stream.number)[stream.window]
        if chosen.any():
            self._streams.attach(stream, self._arrival(*np.ogrid[stream.window]), chosen)
            self._now = self.cycles
        return chosen

    def words_left(self, stream: Stream) -> np.ndarray:
        return self._streams.words_left(stream)

    def collect(self, stream: Stream) -> None:
        """The host is through with a stream, and will look at its words."""
        self._races.forget()
        self._streams.collect(stream)

    def run_round(self, cycles: int, is_stuck: bool) -> tuple[bool, np.ndarray]:
        """Simulate until nothing moves, or for about so many cycles.

        `is_stuck` says that the host can do nothing until the wafer has got further.
        Returns whether the wafer is at rest, and which PEs hold the host.
        """
        self._watch_for_livelock(is_stuck)
        end = min(self.cycles + cycles, self._max_cycles)
        # Engines differ in how soon they see a rest, so only work past the end counts as being busy.
        first = max(end, self._horizon)
        for limit in range(first, first + self._longest_wait):
            self._run_up_to(limit)
            self._check_for_fault()
            if (is_busy := self._end_of_work() > end) or self._now == NEVER:
                break
        else:
            is_busy = True  # as only an altered checkpoint can be
        if is_busy and end < self._max_cycles:
            self._printer.end_launch()
            self.cycles = limit
        else:
            self._settle()
        return not is_busy, self._strips.field("holds_host").copy()

    def stall(self, stream: Stream | None) -> SimulationError:
        """Why a stream, or else a launch, cannot end on a wafer at rest."""
        self._printer.end_run()
        if stream and self._streams.busy(stream.number).any():
            return diagnosis.stuck_stream(self.whole(), self.cycles, stream.number)
        return diagnosis.standstill(self.whole(), self.cycles)

    def run_to_cycle(self, cycle: int) -> bool:
        """Go on from a pause to a later one. Returns False if the launch ended first."""
        self._run_up_to(min(cycle, self._max_cycles))
        return self._hold_at(cycle)

    def run_to_state(self, name: str, chosen: np.ndarray) -> list[tuple[int, int]]:
        """Returns the PEs that enter the state, or none if the launch ended first."""
        watch, reported = StateBreakpoint(self.image, self._strips.field, name, chosen), time.perf_counter()
        while True:
            cycle = watch.next_look(self.cycles, self._now if self._now != NEVER else 0)
            self._horizon, began = min(cycle, self._max_cycles), time.perf_counter()
            if self._now < self._horizon:  # a few cycles, so Ctrl-C needs no thread to be heard
                self._now, self._has_faulted = self._step(self._horizon)
                self._strips.each(Strip.make_whole, self._horizon)
            self.wall_seconds += time.perf_counter() - began
            if not self._hold_at(cycle):
                return []
            if hits := watch.hits(cycle):
                return hits
            if began - reported > _PAUSE_SECONDS:
                self._pause()
                reported = began

    def snapshot(self, x: int, y: int) -> Snapshot:
        return take_snapshot(WaferView(self.whole(), self.cycles), y * self.image.width + x)

    def stop(self) -> None:
        self._races.forget()
        is_at_rest = not self.image.is_raw or self._now == NEVER
        if self.image.is_raw:
            self._printer.end_run()
            self._close_accounts(max(self.cycles, self._strips.most("accounted")))
        if self.image.is_raw or not self._strips.most("running"):  # or else the deadlock says more
            self._check_agreements(is_final=True)
        if any(self._strips.each(_has_findings, self.cycles, is_at_rest)):
            self._warnings = diagnosis.check_final(self.whole(), self.cycles, is_at_rest)

    def save(self) -> None:
        """Called when the host code is interrupted. Only a resumable simulation has something to do."""

    def close(self) -> None:
        """Called when no command will follow. Likewise."""

    def _send(self, name: str, arguments: Arguments, chosen: np.ndarray | bool = True) -> None:
        arrival = self._arrival(*np.ogrid[: self.image.height, : self.image.width])
        self._strips.each(
            Strip.launch, name, arguments, by_row=(arrival, np.broadcast_to(chosen, arrival.shape))
        )
        self._now = self.cycles

    def _arrival(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """When a command that the host sends now reaches these PEs."""
        self._races.forget()
        if self._host_log:
            self._host_log.note_command(self.whole(), self.cycles)
        machine, links = self.image.machine, self._strips.links
        delay = machine["host.launch_cycles"]
        if not machine["host.timed_copies"]:
            return self.cycles + delay + links.launch_skew[y, x]
        # A command that was sent earlier has crossed the mesh behind the work that holds it up,
        finish, skew = np.minimum(self._strips.field("finish"), self.cycles), links.command_skew
        last = finish.max()
        wave = max(self._sent, last - skew[finish == last].max()) + skew[y, x]
        # but no engine can go back in time, and the last wavelets must have arrived.
        ramps = machine["router.to_core_cycles"], machine["router.to_router_cycles"]
        soonest = self.cycles + min(delay, max(links.most("delay"), links.most("credit"), *ramps))
        return np.maximum(np.maximum(wave, finish[y, x]) + delay, soonest)

    def _hold_at(self, cycle: int) -> bool:
        """Pause at a cycle that all tiles have come to, or else end the launch."""
        is_over = self._now == NEVER and self._end_of_work() <= cycle
        if is_over or cycle > self._max_cycles or self._has_faulted:
            self._settle()
            return False
        self._printer.show(cycle)
        self.cycles = cycle
        return True

    def _settle(self) -> None:
        self._watch_for_livelock(True)
        while self._now != NEVER and not self._has_faulted:
            if self._now >= self._max_cycles and self._is_over_the_limit():
                break
            # Only further cycles show whether a wafer is at rest, so past the limit they go one at a time.
            self._advance(max(self._max_cycles, self._now + 1))
            self._pause()
        self._watch_for_livelock(False)
        self._check_for_fault()
        self._printer.end_launch()
        finish = max(self._end_of_work(), self._skipped_to)
        if self._is_over_the_limit():
            self._close_accounts(max(finish, self._max_cycles))
            self._printer.end_run()
            raise diagnosis.cycle_limit(self.whole(), self._max_cycles, int(self._settings.max_cycles))
        self._close_accounts(finish)
        self._check_agreements(is_final=False)
        if self.image.is_raw:  # its queue knows what may still wait
            return
        # Where the host streams, a main thread may be waiting for its next copy.
        is_stuck = not self.image.streams and self._strips.most("running") >> MAIN_THREAD
        if is_stuck or self._strips.most("holds_host"):
            raise diagnosis.standstill(self.whole(), self.cycles)

    def _check_agreements(self, is_final: bool) -> None:
        register = cache(partial(self._strips.joined, Strip.register))
        diagnosis.check_agreements(self.image, register, self.whole, self.cycles, is_final)

    def _end_of_work(self) -> int:
        """The cycle after the last one in which anything has happened."""
        return self._strips.most("finish")

    def _run_up_to(self, limit: int) -> None:
        while self._now < limit and not self._has_faulted:
            self._advance(limit)
            self._pause()

    def _check_for_fault(self) -> None:
        if self._has_faulted:
            fault = diagnosis.earliest_fault(self.whole())
            self.cycles = fault.cycle or 0
            self._printer.end_launch(self.cycles + 1)
            self._printer.end_run()
            raise fault

    def _is_over_the_limit(self) -> bool:
        launches = self._strips.field("launch")
        comes_too_late = (launches != NEVER) & (launches >= self._max_cycles)
        # Only an altered checkpoint can keep an engine busy for so long without any work to show.
        never_rests = self._max_cycles + self._longest_wait < self._now < NEVER
        return bool(comes_too_late.any()) or never_rests or self._end_of_work() > self._max_cycles

    @cached_property
    def _longest_wait(self) -> int:
        """Well over the cycles that an engine needs to see that a wafer is at rest."""
        machine, links = self.image.machine, self._strips.links
        keys = [key for key in machine.constants() if key.startswith(("router.", "vector."))]
        in_a_tile = sum(machine[key] for key in keys if key.endswith("_cycles"))
        return int(4 * (in_a_tile + sum(map(links.most, ("delay", "credit", "rest_cycles")))))

    def _close_accounts(self, cycle: int) -> None:
        self._strips.each(Strip.close_accounts, cycle)
        self.cycles = cycle

    def _advance(self, limit: int) -> None:
        """Go on for a while. Nothing runs ahead past `limit`."""
        reach = min(limit, self._look.cycle)
        pause = min(self._now + self._stride, reach)
        self._horizon = max(self._horizon, min(pause + self._stride, reach))
        spent = self._run_engine(pause, limit)
        while self._look.cycle <= self._now < NEVER and not self._has_faulted:
            self._take_look()
        growth = min(_PAUSE_SECONDS / max(spent, 1e-6), 2)
        # Idle cycles are cheap and say little about the next ones, so the stride has a ceiling.
        ceiling = _MOST_PE_CYCLES // self.image.placement.size
        self._stride = int(max(min(self._stride * growth, ceiling), _LEAST_STRIDE))

    def _watch_for_livelock(self, watches: bool) -> None:
        if not watches:
            self._looks, self._look = None, Look(NEVER)
        elif self._looks is None:
            self._looks = looks(self._strips, max(self.cycles, self._horizon))
            self._look = next(self._looks)

    def _take_look(self) -> None:
        assert self._looks
        cycle = self._look.cycle
        if self._look.is_whole:
            self._strips.each(Strip.make_whole, cycle)
        try:
            self._look = next(self._looks)
        except StopIteration as found:
            self._watch_for_livelock(False)
            self._printer.end_launch()
            self._close_accounts(max(self._end_of_work(), cycle))
            self._printer.end_run()
            raise diagnosis.repetition(self.whole(), cycle, found.value) from None

    def _pause(self) -> None:
        if not self._has_faulted:
            self._printer.show(self._now)
        if self._settings.progress:
            is_in_operation = self._now != NEVER and self._strips.most("running")  # it is booked when it ends
            self._settings.progress(self._now if is_in_operation else min(self._now, self._end_of_work()))

    def _level(self) -> int:
        """Bring every tile to the start of one cycle, and return that."""
        if self._now < self._horizon and not self._has_faulted:
            self._run_engine(self._horizon, self._horizon)
        else:
            self._strips.each(Strip.make_whole, self._horizon)
        return self._horizon

    def _run_engine(self, pause: int, limit: int) -> float:
        """At the limit, at rest and after a fault the wafer is left whole. Returns the seconds spent."""
        began = time.perf_counter()
        try:
            self._now, self._has_faulted = interruptibly(partial(self._step, pause))
        except BaseException:
            self._has_faulted = True
            self._strips.give_up()
            raise
        if self._now >= limit or self._has_faulted:
            self._strips.each(Strip.make_whole, min(self._now, pause))
        spent = time.perf_counter() - began
        self.wall_seconds += spent
        return spent

    def _step(self, pause: int) -> tuple[int, bool]:
        """All strips give the same answer."""
        return self._strips.each(Strip.advance, self._now, pause, self._horizon)[0]

    def counters(self) -> dict[str, np.ndarray]:
        return read_counters(self._strips, self.cycles)

    def messages(self) -> list[dict[str, int]]:
        """What has gone each way across each border between processes, from north to south."""
        return [{"count": n, "bytes": size} for part in self._strips.each(Strip.messages) for n, size in part]

    def check_is_accounted(self) -> None:
        if (self._strips.field("accounted") != self.cycles).any():
            raise InputError("a launch that is paused or cut short has no profile", "let it run to its end")

    def walk(self) -> Walk:
        """Back along the critical path."""
        engine = self._strips.sole.engine
        assert isinstance(engine, History) and self._host_log
        return Walk(self.whole(), engine, self._host_log, self.cycles)

    def profile(self, copy_cycles: int, is_final: bool, walk: Walk | None = None) -> Profile:
        self.check_is_accounted()
        wafer, recording = self.whole(), self._strips.recording()
        profile = take_profile(wafer, recording, self.cycles, copy_cycles, is_final, self._warnings)
        return with_path(profile, wafer, recording, walk) if walk else profile

    def digest(self) -> str:
        return read_digest(self._strips)


def _has_findings(strip: Strip, cycle: int, is_at_rest: bool) -> bool:
    return diagnosis.has_findings(strip.wafer, cycle, is_at_rest)
