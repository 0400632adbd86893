"""Refusing a run that cannot fit in the host's memory, and stopping one that turns out not to."""

from __future__ import annotations

import socket
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from wsesim.engine.fabric import fabric_bytes
from wsesim.engine.history import memory_for_logs
from wsesim.engine.model.state import Slot
from wsesim.engine.wafer import Wafer, sram_bytes, state_bytes
from wsesim.errors import InputError, OutOfMemory
from wsesim.host.free_memory import available_addresses, available_bytes
from wsesim.image.contents import Image
from wsesim.machine.links import LinkMap

MAX_BUFFER_BYTES = Slot.dtype.itemsize << 31  # slots are numbered in 32 bits
RESERVE_BYTES = 512 << 20  # that a run leaves free, if its SRAM may outgrow the computer
_WORKING_BYTES_A_PE = 256  # the counters of a result, and other arrays over PEs
_LOOK_SECONDS = 0.01
_SPARED = "untouched"  # among the needs: the part of SRAM that costs nothing unless the program touches it
_FIX = (
    "use fewer PEs or smaller arrays, free some memory, or run it on a larger computer or with --engine mpi"
)

Needs = Counter[str]  # bytes, by what they are for


@dataclass(frozen=True)
class Room:
    """Either is None where the system does not say, or sets no limit."""

    memory: int | None
    addresses: int | None  # which even untouched memory takes


def room_here() -> Room:
    return Room(available_bytes(), available_addresses())


def strip_needs(image: Image, links: LinkMap, is_replayed: bool) -> Needs:
    least, sram = sram_bytes(image)
    state = gathering_bytes(image, links) + fabric_bytes(image) + _WORKING_BYTES_A_PE * image.placement.size
    path = sram + state + memory_for_logs(image.placement.size) if is_replayed else 0
    return Counter(
        {"SRAM": sram, _SPARED: sram - least, "routers and cores": state, "the critical path": path}
    )


def gathering_bytes(image: Image, links: LinkMap) -> int:
    """Of a wafer without SRAM or an engine."""
    tiles, buffers = state_bytes(image, image.machine, links)
    if buffers >= MAX_BUFFER_BYTES:
        raise InputError(
            f"buffers take {_amount(buffers)}, and the engine's limit is {_amount(MAX_BUFFER_BYTES)}",
            "use fewer PEs or colors, shallower buffers or links of a shorter delay",
        )
    return tiles + buffers


def check_needs(needs: Mapping[str, int], room: Room, place: str = "") -> bool:
    """Returns whether they fit even if all SRAM is touched. `place` may name the computer."""
    parts = {name: size for name, size in needs.items() if size and name != _SPARED}
    needed = sum(parts.values())
    if room.memory is None or needed <= room.memory:
        return True
    can_be_addressed = room.addresses is None or needed <= room.addresses
    if can_be_addressed and needed - needs.get(_SPARED, 0) + RESERVE_BYTES <= room.memory:
        return False
    shares = ", ".join(f"{_amount(size)} for {name}" for name, size in parts.items())
    rule = f"the run needs {_amount(needed)} of memory{place} ({shares})"
    raise OutOfMemory(f"{rule}, and {_amount(room.memory)} is available", _FIX)


def check_room(parts: Mapping[str, int]) -> None:
    check_needs(parts, room_here())


class Watch:
    """Over a wafer whose SRAM fits only if the program leaves some of it alone."""

    def __init__(self, wafer: Wafer, is_needed: bool) -> None:
        self._wafer, self._is_needed = wafer, is_needed

    def look(self) -> None:
        self._glance()
        if self._wafer.chip["is_abandoned"][0]:
            sram = f"SRAM, of which it declares {_amount(self._wafer.sram.size)} there"
            raise OutOfMemory(
                f"{socket.gethostname()} runs out of memory as the program touches its {sram}", _FIX
            )

    @contextmanager
    def watching(self) -> Iterator[None]:
        """A single cycle can touch all SRAM, so another thread keeps looking."""
        is_over = threading.Event()

        def watch() -> None:
            while not is_over.wait(_LOOK_SECONDS):
                self._glance()

        if self._is_needed:
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            is_over.set()
        self.look()

    def _glance(self) -> None:
        if self._is_needed and (available_bytes() or 0) < RESERVE_BYTES:
            self._wafer.chip["faulted"] = self._wafer.chip["is_abandoned"] = True


def _amount(size: int) -> str:
    return f"{size / 1e9:,.2f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
