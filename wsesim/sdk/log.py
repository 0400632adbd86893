"""`sim.log`, which has the lines that PEs print, and `sim_stats.json`."""

from __future__ import annotations

import json
import os
import sys
import time
from pathlib import Path

from wsesim.errors import InputError, warn
from wsesim.files import check_writable, write_bytes
from wsesim.host.runtime import Runtime
from wsesim.outputs import Kind, unused_name

_TITLE = "wsesim: lines that the PEs print, each behind its simulated cycle\n"
_LOG = Kind.starting("a log of wsesim", _TITLE.encode())
_FORMAT_KEY = "wsesim_format"
_STATISTICS = Kind.with_keys("the statistics of a run", _FORMAT_KEY, "cycle_count")


class Log:
    """Each line is written at once, so that a run that hangs or is killed has left it."""

    def __init__(self, folder: Path, is_shown: bool) -> None:
        self._path, self._statistics = folder.absolute() / "sim.log", folder.absolute() / "sim_stats.json"
        self._is_shown, self._began = is_shown, time.perf_counter()

    def begin(self, goes_on: bool) -> None:
        """A resumed run prints only what comes after its checkpoint, so it keeps the earlier lines."""
        _make_way(self._path, _LOG)
        if not (goes_on and self._path.exists()):
            write_bytes(self._path, _TITLE.encode())
        _make_way(self._statistics, _STATISTICS)
        self._statistics.unlink(missing_ok=True)  # a run that fails must not seem to have an earlier one's

    def __call__(self, x: int, y: int, cycle: int, text: str) -> None:
        with self._path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            print(f"@{cycle} {text}", file=file)
        if self._is_shown:
            print(f"PE ({x}, {y}), cycle {cycle:,}: {text}", file=sys.stderr)

    def end(self, runtime: Runtime) -> None:
        image, rate = runtime.image, runtime.kernel_cycles / max(runtime.wall_seconds, 1e-9)
        statistics = {
            _FORMAT_KEY: 1,
            "cycle_count": runtime.cycles,
            "kernel_cycles": runtime.kernel_cycles,
            "copy_cycles": runtime.copy_cycles,
            "fabric_x": image.width,
            "fabric_y": image.height,
            "simulated_tile_count": image.placement.size,
            "sim_time": runtime.wall_seconds,
            "total_time": time.perf_counter() - self._began,
            "cycles_per_second": rate,
            "tile_cycles_per_second": rate * image.placement.size,
        }
        _STATISTICS.write(self._statistics, (json.dumps(statistics, indent=2) + "\n").encode())


def _make_way(path: Path, kind: Kind) -> None:
    check_writable(path)
    try:
        kind.check(path)
    except InputError:
        os.rename(path, spare := unused_name(path, "old"))
        warn(f"{path.name} was not written by wsesim, so it is kept as {os.path.basename(spare)}")
