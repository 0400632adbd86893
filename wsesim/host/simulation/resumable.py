"""A simulation that writes checkpoints, goes on from one, or both."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from math import ceil
from pathlib import Path

import numpy as np

from wsesim.errors import CheckpointError, Deadlock, Fault, InputError, SimulationError, Spelling, warn
from wsesim.host.checkpoint.destination import Destination
from wsesim.host.checkpoint.fingerprints import FINGERPRINT_BYTES, fingerprint
from wsesim.host.checkpoint.journal import Journal, departure
from wsesim.host.checkpoint.ranges import is_cycle
from wsesim.host.checkpoint.sram import restore_sram, sram_arrays
from wsesim.host.checkpoint.state import restore_state, state_arrays
from wsesim.host.checkpoint.streams import SavedStreams
from wsesim.host.checkpoint.subject import Subject
from wsesim.host.copies.regions import Region
from wsesim.host.copies.streams import Stream
from wsesim.host.interrupts import postponed_signals, say_at_once
from wsesim.host.settings import OptionalCheckpoint, Settings
from wsesim.host.simulation.base import Simulation
from wsesim.host.symbols import Arguments
from wsesim.host.windows import rows_and_columns, shape_of
from wsesim.image.archive import Arrays, Reader, reading, require, write_arrays


class ResumableSimulation(Simulation):
    """On resuming, the wafer is restored at once, and left alone until the host code has caught up."""

    def __init__(self, subject: Subject, settings: Settings) -> None:
        self._subject, self._path = subject, settings.checkpoint
        self._destination = None if self._path is None else Destination(self._path, settings.resume)
        self._journal = Journal(None if self._path is None else Path(self._path).resolve().parent)
        self._unfinished = b""  # the fingerprint of the launch that is under way
        self._is_launching = False
        self._saved_streams = SavedStreams()
        self._signals: list[int] = []
        with self._closing_on_failure():
            super().__init__(subject.image, settings)
        self._saved_at = time.monotonic()

    def _first_cycle(self) -> int:
        if (path := self._settings.resume) is None:
            return 0
        with reading(path) as reader:
            if reader.version != self._subject.origin:
                rule = f"{os.fspath(path)} has changed since this run read its image"
                raise CheckpointError(rule, "stop the run that writes it, and try again")
            return self._restore(reader)

    def read(self, region: Region, count: int) -> np.ndarray:
        action, blank = super().read, np.empty((*shape_of(region.pes), count), region.dtype)
        command = *_place(region), blank.shape
        return self._ask(f"a read of '{region.name}'", command, lambda: action(region, count), blank)

    def write(self, region: Region, values: np.ndarray) -> None:
        self._do(
            f"a write to '{region.name}'", (*_place(region), values), partial(super().write, region, values)
        )

    def counters(self) -> dict[str, np.ndarray]:
        """An answer from an older wsesim lacks the newer counters, which are then zero."""
        what, counters = "a read of the counters", super().counters()
        known, zeros = self._subject.header.counters, np.zeros(self.image.placement.shape, np.int64)
        if sorted(counters) not in known:
            known.append(sorted(counters))
        earlier = (names for names in known if self._journal.expects(fingerprint(what, names)))
        names = next(earlier, sorted(counters))
        latest = np.stack([counters.get(name, zeros) for name in names], dtype=np.int64)
        answer = dict(zip(names, self._ask(what, names, lambda: latest, latest), strict=True))
        return {name: answer.get(name, zeros.copy()) for name in counters}

    def digest(self) -> str:
        action, blank = super().digest, np.empty(FINGERPRINT_BYTES, np.uint8)
        answer = self._ask("a digest", (), lambda: np.frombuffer(bytes.fromhex(action()), np.uint8), blank)
        return answer.tobytes().hex()

    def await_host(self, cycle: int) -> None:
        """It moves only clocks that no checkpoint has, so a replay does it too."""
        self._do("the timing of a command", cycle, lambda: None)
        super().await_host(cycle)

    def launch(self, name: str, arguments: Arguments) -> None:
        def action(is_new: bool) -> np.ndarray:
            if is_new:
                self._send(name, arguments)
            self._run_launch()
            return np.array(self.cycles, np.int64)

        self._simulate(f"a launch of '{name}'", arguments, action, np.empty((), np.int64))

    def send(self, name: str, arguments: Arguments, chosen: np.ndarray) -> None:
        self._do(f"a launch of '{name}'", (arguments, chosen), partial(self._send, name, arguments, chosen))

    def attach(self, stream: Stream, chosen: np.ndarray) -> np.ndarray:
        action, is_replayed = super().attach, self._journal.is_replaying
        _, is_inbound = self.image.streams[stream.number]
        corner = [axis.start for axis in stream.window]
        details = stream.number, corner, chosen, stream.words if is_inbound else stream.words.shape
        with postponed_signals():
            taken = self._ask("a stream", details, lambda: action(stream, chosen), np.empty_like(chosen))
            self._saved_streams.add(stream)
            if is_replayed and self._saved_streams.rejoin(stream, taken, is_inbound):
                self._streams.attach(stream, None, taken)
        return taken

    def words_left(self, stream: Stream) -> np.ndarray:
        action, blank = super().words_left, np.empty(stream.words.shape[:2], np.int64)
        return self._ask("a look at a stream", stream.number, lambda: action(stream).astype(np.int64), blank)

    def collect(self, stream: Stream) -> None:
        _, is_inbound = self.image.streams[stream.number]
        if not is_inbound:
            super().collect(stream)
            self._ask("the end of a stream", stream.number, lambda: stream.words, stream.words)
        self._saved_streams.remove(stream)

    def drain(self) -> None:
        def action(is_new: bool) -> np.ndarray:
            Simulation.drain(self)
            return np.array(self.cycles, np.int64)

        self._simulate("a wait for streams", (), action, np.empty((), np.int64))

    def run_round(self, cycles: int, is_stuck: bool) -> tuple[bool, np.ndarray]:
        def action(is_new: bool) -> np.ndarray:
            is_at_rest, holds_host = Simulation.run_round(self, cycles, is_stuck)
            return np.concatenate([[self.cycles, is_at_rest], np.packbits(holds_host)], dtype=np.int64)

        tiles = self.image.placement
        answer = self._simulate("a wait", cycles, action, np.empty(2 + ceil(tiles.size / 8), np.int64))
        holds_host = np.unpackbits(answer[2:].astype(np.uint8), count=tiles.size)
        return bool(answer[1]), holds_host.view(bool).reshape(tiles.shape)

    def stall(self, stream: Stream | None) -> SimulationError:
        self.close(has_ended=True)
        return super().stall(stream)

    def _simulate(
        self, what: str, details: object, action: Callable[[bool], np.ndarray], blank: np.ndarray
    ) -> np.ndarray:
        """As `_ask`, for a command that takes time. Its answer starts with the cycle in which it ends.

        `action` is told whether it is new, or goes on from a checkpoint.
        """
        command = fingerprint(what, details)
        if self._journal.is_replaying:
            answer = self._journal.replay(what, command, blank)
            if not is_cycle(answer.flat[0]):
                raise departure(f"{what} has no possible answer")
            self.cycles = int(answer.flat[0])
            return answer
        if self._unfinished not in (b"", command):
            raise departure(f"{what} is not the launch that was under way")
        postponing = postponed_signals(self._announce_saving)
        with self._closing_on_failure(), postponing as (self._signals, self._deliver_signal):
            self._saved_streams.check()
            self._is_launching = True
            is_new, self._unfinished = not self._unfinished, command
            answer = action(is_new)
            self._is_launching = False
            self._journal.record(command, answer)
            self._unfinished = b""
            if self._signals:
                self._save_for_interrupt()
        return answer

    def start(self, name: str, arguments: Arguments) -> None:
        """No checkpoint can hold a pause, so the run goes on without an optional one."""
        if self._journal.is_replaying or self._unfinished:
            raise departure("it has no record of a pause")
        self._saved_streams.check()
        self.close()
        super().start(name, arguments)

    def stop(self) -> None:
        if self._journal.is_replaying or self._unfinished:
            raise departure("it ends sooner")
        with self._closing_on_failure():
            super().stop()
        self.close(has_ended=True)

    def close(self, has_ended: bool = False) -> None:
        self._path = None
        if self._destination:
            if has_ended:
                self._destination.mark_ended()
            self._destination.release()

    def save(self) -> None:
        if self._has_news:
            self._announce_saving()
            self._save_for_interrupt()

    @property
    def _has_news(self) -> bool:
        return bool(self._horizon) and not self._journal.is_replaying

    def _announce_saving(self) -> None:
        """It may take a while, since each PE first ends the operation that it is in."""
        if self._path is not None and not isinstance(self._path, OptionalCheckpoint):
            say_at_once(f"saving the run in {os.fspath(self._path)}; press Ctrl-C to end without that")

    def _save_for_interrupt(self) -> None:
        try:
            self._save()
        except InputError as error:
            path, fix = os.fspath(self._path or ""), "make room, and start it again"
            if os.path.isfile(path):
                fix = f"make room; the checkpoint before is whole, and {Spelling.of('resume', path)} takes it"
            raise InputError(f"the run was interrupted, and is not saved: {error.rule}", fix) from None

    def _save(self) -> None:
        """Write a checkpoint, unless there is nothing new to lose."""
        if self._path is None or not self._has_news:
            return
        cycle = self._level() if self._unfinished else self.cycles
        if not self._has_faulted:
            write_arrays(self._path, chain(self._arrays(cycle), sram_arrays(self._strips)))
            self._printer.show(cycle)

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.close(has_ended=isinstance(error, Deadlock | Fault))  # a cycle limit can be raised
            raise

    def _pause(self) -> None:
        try:
            super()._pause()
        except OSError:  # printing fails once the terminal has hung up
            if not self._signals:
                raise
        if self._signals:
            self._save_for_interrupt()
            self._deliver_signal()
        elif time.monotonic() - self._saved_at >= self._settings.checkpoint_every:
            try:
                self._save()
            except InputError as error:  # a full disk should not cost the run itself
                warn(f"the run goes on without a new checkpoint: {error.rule}", "make room for the next")
            self._saved_at = time.monotonic()

    def _ask(
        self, what: str, details: object, action: Callable[[], np.ndarray], blank: np.ndarray
    ) -> np.ndarray:
        """Carry out a command that takes no simulated time, or fill `blank` with its earlier answer."""
        if self._is_launching:  # from `progress`, or after a failure: neither is replayed
            return action()
        if self._journal.is_replaying:
            return self._journal.replay(what, fingerprint(what, details), blank)
        if self._unfinished:
            raise departure(f"{what} comes in place of a launch")
        answer = action()
        if self._path is not None:
            self._journal.record(fingerprint(what, details), answer)
        return answer

    def _do(self, what: str, details: object, action: Callable[[], None]) -> None:
        """As `_ask`, for a command that has no answer."""
        blank = np.empty(0, np.uint8)

        def answer() -> np.ndarray:
            action()
            return blank

        self._ask(what, details, answer, blank)

    def _arrays(self, cycle: int) -> Arrays:
        yield from self._subject.arrays()
        yield "journal.launch", np.frombuffer(self._unfinished, np.uint8)
        yield "cycle", np.array(cycle)
        yield "wall_microseconds", np.array(round(1e6 * self.wall_seconds))
        yield from self._journal.arrays()
        wafer = self.whole()
        yield from state_arrays(wafer)
        yield from self._saved_streams.arrays(wafer, self._streams)

    def _restore(self, reader: Reader) -> int:
        cycle, microseconds = reader.read("cycle"), reader.read("wall_microseconds")
        require(is_cycle(cycle) & (microseconds >= 0), "cycle or wall_microseconds")
        launch = reader.read("journal.launch", (reader.length("journal.launch"),), np.uint8)
        self._unfinished = launch.tobytes()
        self._journal.restore(reader)
        wafer = self._strips.blank()
        restore_state(wafer, reader)
        self._saved_streams.restore(wafer, reader)
        self._strips.scatter(wafer)
        restore_sram(self._strips, reader)
        self.wall_seconds = int(microseconds) / 1e6
        return int(cycle)


def _place(region: Region) -> tuple[int, ...]:
    """As the journal has it: the first PE's x and y, and the steps of a strided copy."""
    rows, columns = rows_and_columns(region.pes)
    steps = () if rows.step == columns.step == 1 else (columns.step, rows.step)
    return columns.start, rows.start, *steps
