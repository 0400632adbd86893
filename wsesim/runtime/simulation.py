"""A wafer in motion: its clock, its launches, and how a run ends."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from collections.abc import Callable

import numpy as np

from wsesim.engine.drivers import ENGINES, prepare
from wsesim.engine.state import NEVER, Activity
from wsesim.engine.wafer import Wafer
from wsesim.errors import InputError, suggest
from wsesim.lowered.image import Image
from wsesim.lowered.isa import FIRST_ARGUMENT, LINKS, MAIN_THREAD, PORT_NAMES
from wsesim.machine import Machine
from wsesim.runtime import diagnosis

DEFAULT_MAX_CYCLES = 1_000_000_000
MAX_THREADS = 256
_PAUSE_SECONDS = 0.25  # how often a long run comes up for progress and Ctrl-C

Progress = Callable[[int], None]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_settings(engine: str, threads: int | None, max_cycles: int) -> None:
    if engine not in ENGINES:
        raise InputError(f"there is no engine '{engine}'", suggest(str(engine), ENGINES))
    for name, value, most in (
        ("threads", 1 if threads is None else threads, MAX_THREADS),
        ("max_cycles", max_cycles, 1 << 48),
    ):
        if not isinstance(value, int | np.integer) or not 1 <= value <= most:
            raise InputError(f"{name} cannot be {value!r}", f"give a whole number from 1 to {most:,}")


def _announce_compilation() -> None:
    print("Compiling the simulator for this computer. That takes up to a minute, once.", file=sys.stderr)


class Simulation:
    def __init__(
        self,
        image: Image,
        machine: Machine,
        engine: str,
        threads: int | None,
        max_cycles: int,
        progress: Progress | None,
    ) -> None:
        self.wafer = Wafer(image, machine)
        prepare(_announce_compilation)
        self._engine = ENGINES[engine](self.wafer, int(threads or min(available_cores(), MAX_THREADS)))
        self._max_cycles, self._progress = int(max_cycles), progress
        self._stride = 16  # cycles between pauses
        self._horizon = 0  # nothing has run ahead into this cycle
        self.cycles = 0
        self.wall_seconds = 0.0

    def launch(self, where: np.ndarray, address: int, arguments: list[int]) -> None:
        """Send a launch on its way to these PEs."""
        machine, tiles = self.wafer.machine, self.wafer.tiles
        y, x = np.nonzero(where)
        skew = x * machine["host.skew_x_cycles"] + y * machine["host.skew_y_cycles"]
        arrival = self.cycles + machine["host.launch_cycles"] + skew
        tiles["launch"][where] = self.wafer.wake[where] = arrival
        self.wafer.promises["until"] = 0  # they were made without this launch in mind
        tiles["launch_pc"][where], tiles["holds_host"][where] = address, True
        self.wafer.registers[y, x, FIRST_ARGUMENT : FIRST_ARGUMENT + len(arguments)] = arguments

    def settle(self) -> None:
        """Simulate until nothing moves. Raises if a PE faults, or is then still in the middle of its work."""
        wafer, now = self.wafer, self.cycles
        while now != NEVER and not wafer.chip["faulted"][0]:
            if now >= self._max_cycles and self._is_over_the_limit():
                break
            now = self._advance(now)
        if wafer.chip["faulted"][0]:
            raise diagnosis.fault(wafer)
        finish = int(wafer.tiles["finish"].max())
        if self._is_over_the_limit():
            self._close_accounts(max(finish, self._max_cycles))
            raise diagnosis.cycle_limit(wafer, self._max_cycles)
        self._close_accounts(finish)
        if (wafer.tiles["holds_host"] | (wafer.tiles["running"] >> MAIN_THREAD != 0)).any():
            raise diagnosis.deadlock(wafer, self.cycles)

    def _is_over_the_limit(self) -> bool:
        tiles = self.wafer.tiles
        due = (tiles["launch"] != NEVER) & (tiles["launch"] >= self._max_cycles)
        return bool(due.any() or tiles["finish"].max() > self._max_cycles)

    def _close_accounts(self, cycle: int) -> None:
        """Count every tile's cycles up to this one."""
        tiles = self.wafer.tiles
        in_use = [tiles["inputs_in_use"] != 0, tiles["outputs_in_use"] != 0]
        reason = np.select(in_use, [Activity.RECEIVE_WAIT, Activity.SEND_WAIT], Activity.IDLE)
        tiles["counters"]["cycles"][tiles["y"], tiles["x"], reason] += cycle - tiles["accounted"]
        tiles["accounted"] = tiles["clock"] = self.cycles = cycle

    def _advance(self, now: int) -> int:
        began = time.perf_counter()
        # Only further cycles show whether a wafer is at rest, so past the limit they go one at a time.
        limit = max(self._max_cycles, now + 1)
        stop = min(now + self._stride, limit)
        self._horizon = max(self._horizon, min(stop + self._stride, limit))
        following = self._engine.advance(now, stop, self._horizon)
        spent = time.perf_counter() - began
        self.wall_seconds += spent
        # Idle cycles are cheap and say little about the next ones, so the stride has a ceiling.
        ceiling = max(256, 100_000_000 // self.wafer.tiles.size)
        self._stride = int(min(max(self._stride * min(_PAUSE_SECONDS / max(spent, 1e-6), 2), 16), ceiling))
        if self._progress:
            finish = int(self.wafer.tiles["finish"].max())
            self._progress(finish if following == NEVER else min(stop, finish))
        return following

    def counters(self) -> dict[str, np.ndarray]:
        tiles = self.wafer.tiles
        raw = tiles["counters"]
        counters = {f"{kind.name.lower()}_cycles": raw["cycles"][..., kind].copy() for kind in Activity}
        counters |= {name: raw[name].copy() for name in raw.dtype.names or () if name != "cycles"}
        return counters | {
            f"hops_{PORT_NAMES[port]}": tiles["links"]["words"][..., port].copy() for port in range(LINKS)
        }

    def digest(self) -> str:
        digest = hashlib.sha256(self.wafer.tiles["finish"].astype("<i8").tobytes())
        for memory in self.wafer.memories:
            digest.update(memory.reshape(-1).data)
        return digest.hexdigest()
