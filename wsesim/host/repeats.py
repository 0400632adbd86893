"""Finding out that a wafer's whole state repeats, so that its run would never end.

Looks cost little, and grow rarer as a run goes on. Each time that it has doubled in length, a few busy tiles
are compared with their past. Only if their memory has hardly changed are they searched for a period, and
only if they have one is the whole state compared.
"""

from __future__ import annotations

import hashlib
from collections.abc import Generator
from dataclasses import dataclass
from math import isqrt

import numpy as np

from wsesim.engine.model.state import NEVER
from wsesim.engine.wafer import Wafer
from wsesim.host.checkpoint.state import state_arrays
from wsesim.image.isa import NONE

FIRST_LOOK = 1 << 15  # cycles after the start
_SAMPLE = 1024  # tiles
_MOST_CHANGES = 16  # bytes of a tile's memory
_MOST_ROUNDS = 16  # of the cores, in one of their memory
_HISTORY = (
    "counters.",
    "threads.uncounted",
    "links.words",
    "accounted",
    "finish",
    "merged",
    "clash_",
    "nan.",
    "overwrit",
    "doubt.",
)
_DEADLINES = ("ready", "launch", "shared_from", "shared_until", "wide_until", "links.free")


@dataclass(frozen=True)
class Look:
    """Every tile is to have done all that comes before the cycle, and nothing after."""

    cycle: int
    is_whole: bool = False  # or else only the cores need to be up to date


def looks(wafer: Wafer, start: int) -> Generator[Look, None, int]:
    """Asks for looks until it returns a number of cycles after which the state comes back."""
    cycles = FIRST_LOOK
    yield Look(start + cycles // 2)
    finish = _last_work(wafer)
    while True:
        yield Look(start + cycles)
        earlier, finish = finish, _last_work(wafer)
        sample = np.flatnonzero(finish != earlier)
        sample = sample[:: len(sample) // _SAMPLE + 1]
        before = _memories(wafer, sample)
        yield Look(now := start + cycles * 5 // 4)
        changes = (
            np.count_nonzero(old != new) for old, new in zip(before, _memories(wafer, sample), strict=True)
        )
        if all(count <= _MOST_CHANGES for count in changes):
            now, period = yield from _search(wafer, sample, now, isqrt(cycles // 4))
            if period:
                now, period = yield from _with_memory(wafer, sample, now, period, now + cycles // 4)
            if period and (yield from _comes_back(wafer, now, period)):
                return period
        cycles *= 2


def _last_work(wafer: Wafer) -> np.ndarray:
    """By tile: of its core, or of the routes that code can set, among which a circle may form."""
    last = wafer.tiles["accounted"].copy()
    for color in wafer.image.rewritten:
        np.maximum(last, wafer.routes["ready"][..., color], out=last)
    return last.ravel()


def _memories(wafer: Wafer, sample: np.ndarray) -> list[np.ndarray]:
    kernels, ranks = wafer.image.placement.flat[sample], wafer.ranks.flat[sample]
    return [
        wafer.memories[kernel][rank].copy()
        for kernel, rank in zip(kernels, ranks, strict=True)
        if kernel != NONE
    ]


def _search(wafer: Wafer, sample: np.ndarray, now: int, steps: int) -> Generator[Look, None, tuple[int, int]]:
    """So many single cycles and as many long steps meet any period up to their product. Returns it, or 0."""
    y, x = np.divmod(sample, wafer.image.width)
    tiles, seen = wafer.tiles, dict[bytes, tuple[int, int]]()
    cores_rest = tiles["accounted"][y, x].max(initial=0) < now - FIRST_LOOK // 4  # wavelets go in a circle
    for step in [1] * steps + [steps] * steps if len(sample) else ():
        yield Look(now := now + step)
        ready = tiles["ready"][y, x]
        parts = [tiles[name][y, x] for name in ("pc", "activated", "blocked", "running", "last_task")]
        parts += [np.where(ready == NEVER, NEVER, np.maximum(ready - now, 0)), wafer.registers[y, x]]
        work = int(tiles["counters"]["instructions"][y, x].sum())
        if cores_rest:
            moves = wafer.routes["ready"][y, x]
            parts, work = [np.maximum(moves - now, -steps)], int(moves.max())
        then, earlier_work = seen.setdefault(_digest(*parts), (now, work))
        if work != earlier_work:  # or else they only wait
            return now, now - then
    return now, 0


def _with_memory(
    wafer: Wafer, sample: np.ndarray, now: int, period: int, end: int
) -> Generator[Look, None, tuple[int, int]]:
    """The multiple of the cores' period after which their memory comes back too, or 0."""
    start, first = now, _digest(*_memories(wafer, sample))
    for _ in range(max(min((end - now) // period, _MOST_ROUNDS), 1)):
        yield Look(now := now + period)
        if _digest(*_memories(wafer, sample)) == first:
            return now, now - start
    return now, 0


def _comes_back(wafer: Wafer, now: int, period: int) -> Generator[Look, None, bool]:
    yield Look(now, is_whole=True)
    digest, times = _state(wafer, now)
    yield Look(now + period, is_whole=True)
    later_digest, later_times = _state(wafer, now + period)
    # A cycle either moves on with the period, or lies so long ago that its order among the others stays.
    pairs = zip(times, later_times, strict=True)
    return digest == later_digest and all(
        np.all((new == old + period) | (new == old) & ((old <= now - period) | (old == NEVER)))
        for old, new in pairs
    )


def _state(wafer: Wafer, now: int) -> tuple[bytes, list[np.ndarray]]:
    """A digest of all that decides the future, but for the cycles in it, which come apart."""
    digests, times = [_digest(wafer.tiles["clock_read"], wafer.streams["done"])], []
    is_running = wafer.tiles["running"][..., np.newaxis] >> np.arange(wafer.threads.shape[-1]) & 1
    for name, values in state_arrays(wafer):
        if name.startswith(_HISTORY):
            continue
        if name.startswith("threads."):
            values = values * is_running
        elif name == "links.burst":
            values = values * (wafer.tiles["links"]["free"] == now)
        elif name.endswith(".count") and ".filter." not in name:
            held = values[:, np.newaxis]
        if name in _DEADLINES:
            times.append(np.where(values > now, values, 0))
        elif name.endswith(".cycle"):
            times.append(np.where((values > now) | (np.arange(values.shape[-1]) < held), values, 0))
        elif name.endswith(".ready"):
            times.append(values.copy())
        else:
            digests.append(_digest(values))
    return b"".join(digests), times


def _digest(*arrays: np.ndarray) -> bytes:
    digest = hashlib.sha256()
    for array in arrays:
        for first in range(0, len(array), _SAMPLE):  # no copy of a whole memory
            digest.update(array[first : first + _SAMPLE].tobytes())
    return digest.digest()
