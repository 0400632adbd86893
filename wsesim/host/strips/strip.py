"""Some rows of the mesh with their engine, in the process that simulates them."""

from __future__ import annotations

from functools import cache

import numpy as np

from wsesim.engine.drivers import ENGINES, Engine
from wsesim.engine.entry_points import LIBRARY, count_waits
from wsesim.engine.history import History
from wsesim.engine.mpi.driver import Striped
from wsesim.engine.profile_arrays import ProfileArrays
from wsesim.engine.wafer import Cut, Wafer
from wsesim.host.interrupts import interruptibly
from wsesim.host.memory import Watch
from wsesim.host.symbols import Arguments
from wsesim.image.contents import Image
from wsesim.image.isa import FIRST_ARGUMENT


@cache
def load_engines() -> None:
    interruptibly(LIBRARY.load)


class Strip:
    """The arrays over PEs that it takes and gives cover its own rows. Single PEs have the mesh's indices."""

    engine: Engine

    def __init__(self, image: Image, cut: Cut, is_tight: bool) -> None:
        """`is_tight` says that the computer has no room for all of the SRAM."""
        self.wafer, self.own = Wafer(image, image.machine, cut), cut.own
        self.tiles = self.wafer.tiles[cut.own]
        self.first_pe = cut.top * image.width  # the mesh's index of the wafer's first
        self.recording: ProfileArrays | None = None
        self.notes: dict[object, object] = {}  # that one job leaves for another
        self._watch = Watch(self.wafer, is_tight)

    def among_own(self, pes: np.ndarray) -> np.ndarray:
        """The wafer's indices of those that are."""
        rows = (pes - self.first_pe) // self.wafer.image.width
        return pes[(self.own.start <= rows) & (rows < self.own.stop)] - self.first_pe

    def record(
        self, recording: ProfileArrays, traced: list[tuple[int, int]], cycles: tuple[int, int]
    ) -> None:
        self.recording = recording
        recording.attach(self.wafer, traced, cycles)

    def recorded(self) -> dict[str, np.ndarray]:
        assert self.recording
        return self.recording.recorded(self.wafer.cut)

    def load_engines(self) -> None:
        load_engines()

    def start(self, name: str, threads: int, now: int, strips: int, keeps_history: bool) -> None:
        load_engines()
        if strips > 1:
            self.engine = Striped(self.wafer, threads, now, strips)
        elif name == "fast" and keeps_history:
            self.engine = History(self.wafer, threads, now)
        else:
            self.engine = ENGINES["fast" if name == "mpi" else name](self.wafer, threads, now)

    def advance(self, start: int, pause: int, stop: int) -> tuple[int, bool]:
        """Returns the cycle from which to go on, and whether any tile has faulted."""
        with self._watch.watching():
            now = self.engine.advance(start, pause, stop)
        return now, bool(self.wafer.chip["faulted"][0])

    def make_whole(self, now: int) -> None:
        self.engine.make_whole(now)

    def messages(self) -> list[tuple[int, int]]:
        return self.engine.messages() if isinstance(self.engine, Striped) else []

    def field(self, name: str) -> np.ndarray:
        """Of its tiles."""
        return self.tiles[name]

    def most(self, name: str) -> int:
        return int(self.tiles[name].max())

    def register(self, number: int) -> np.ndarray:
        return self.wafer.registers[self.own, :, number]

    def hops(self) -> np.ndarray:
        return self.tiles["links"]["words"]

    def read(self, pes: np.ndarray, addresses: np.ndarray, size: int) -> np.ndarray:
        return self.wafer.read(pes - self.first_pe, addresses, size)

    def write(self, pes: np.ndarray, addresses: np.ndarray, rows: np.ndarray) -> None:
        self._watch.look()
        self.wafer.write(pes - self.first_pe, addresses, rows)

    def fill(self, pes: np.ndarray, addresses: np.ndarray, rows: np.ndarray) -> None:
        """As `write`, but it touches only the pages that change."""
        self._watch.look()
        self.wafer.change(pes - self.first_pe, addresses, rows)

    def launch(self, arrival: np.ndarray, chosen: np.ndarray, name: str, arguments: Arguments) -> None:
        image, tiles, registers = self.wafer.image, self.tiles, self.wafer.registers[self.own]
        for number, bits in arguments.items():
            where = (image.placement[self.own] == number) & chosen
            tiles["launch"][where], tiles["holds_host"][where] = arrival[where], True
            tiles["launch_pc"][where] = image.kernels[number].exports[name].address
            registers[where, FIRST_ARGUMENT : FIRST_ARGUMENT + len(bits)] = bits
        self.engine.heed_host()

    def close_accounts(self, cycle: int) -> None:
        count_waits(self.wafer.chip, cycle)

    def skip(self, cycles: int, until: int) -> None:
        """A profile leaves out the host's cycles, since they would dwarf the kernels'."""
        record = self.wafer.chip["recording"]
        record["skipped"] += cycles
        record["is_on"] = False
        self.close_accounts(until)
        record["is_on"] = self.recording is not None
