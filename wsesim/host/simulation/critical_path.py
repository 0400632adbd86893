"""A simulation that remembers its commands, so that it can be run again to fill in a critical path."""

from __future__ import annotations

import time
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from wsesim.engine.profile_arrays import ProfileArrays
from wsesim.engine.store import Store
from wsesim.errors import InputError, SimulationError
from wsesim.host.copies.streams import Stream
from wsesim.host.settings import Settings
from wsesim.host.simulation.base import Simulation
from wsesim.observe.profile import Profile

# The commands that can change a wafer or its clock.
_REPLAYED = """
    write await_host launch start finish drain send attach run_round run_to_cycle run_to_state stop
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class _Stored:
    number: int
    dtype: np.dtype
    shape: tuple[int, ...]


class Replayable:
    """Stands in for a simulation, which logs its moves and leaves the profile to a replay."""

    def __init__(self, simulation: Simulation, settings: Settings) -> None:
        self._simulation, self._store, self._extra_seconds = simulation, Store(), 0.0
        quiet: dict[str, Any] = {"progress": None, "on_print": lambda *_: None, "checkpoint": None}
        self._settings = replace(settings, host_bytes=0, **quiet)
        self._commands: list[tuple[str, list[Any]]] = []
        self._streams: dict[Stream, Stream] = {}

    def __getattr__(self, name: str) -> Any:
        return partial(self._command, name) if name in _REPLAYED else getattr(self._simulation, name)

    @property
    def wall_seconds(self) -> float:
        return self._simulation.wall_seconds + self._extra_seconds

    def profile(self, copy_cycles: int, is_final: bool) -> Profile:
        began, first = time.perf_counter(), self._simulation
        first.check_is_accounted()
        walk = (first if self._settings.engine == "fast" else self._replay(None, engine="fast")).walk()
        settings: dict[str, Any] = {"critical_path": False}
        if self._settings.traces_the_path:
            settings["trace_pes"] = list(dict.fromkeys([*walk.busiest_pes(), *self._settings.trace_pes]))
        replay = self._replay(ProfileArrays(first.image, walk.legs), **settings)
        profile = replay.profile(copy_cycles, True, walk)
        self._extra_seconds += time.perf_counter() - began
        return profile

    def _command(self, name: str, *arguments: Any) -> Any:
        self._commands.append((name, [self._kept(argument) for argument in arguments]))
        return getattr(self._simulation, name)(*arguments)

    def _kept(self, argument: Any) -> Any:
        """The host code may change its arrays later."""
        if isinstance(argument, np.ndarray):
            return _Stored(self._store.add(argument), argument.dtype, argument.shape)
        if isinstance(argument, Stream):
            if argument not in self._streams:
                self._streams[argument] = Stream(argument.number, argument.window, argument.words.copy())
            return self._streams[argument]
        return argument

    def _restored(self, kept: Any) -> Any:
        if isinstance(kept, _Stored):
            return np.frombuffer(self._store.get(kept.number), kept.dtype).reshape(kept.shape)
        return kept

    def _replay(self, recording: ProfileArrays | None, **changes: Any) -> Simulation:
        first = self._simulation
        replay = Simulation(first.image, replace(self._settings, **changes), recording)
        with warnings.catch_warnings(action="ignore"):  # the first run has given them
            for name, arguments in self._commands:
                with suppress(SimulationError):  # which the host code has caught
                    getattr(replay, name)(*map(self._restored, arguments))
        if (
            replay.cycles != first.cycles
            or (replay.whole().tiles["finish"] != first.whole().tiles["finish"]).any()
        ):
            rule = "the run has no critical path, since it went differently when it was replayed"
            raise InputError(rule, "do not write to the PEs from a progress or print callback")
        return replay
