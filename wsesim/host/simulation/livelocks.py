"""Finding out that a wafer's whole state repeats, so that its run would never end.

Looks cost little, and grow rarer as a run goes on. Each time that it has doubled in length, a few busy tiles
are compared with their past. Only if their memory has hardly changed are they searched for a period, and
only if they have one is the whole state compared.
"""

from __future__ import annotations

import hashlib
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from math import isqrt
from typing import cast

import numpy as np

from wsesim.engine.model.state import NEVER
from wsesim.engine.wafer import Wafer
from wsesim.host.checkpoint.state import state_arrays
from wsesim.host.strips.strip import Strip
from wsesim.host.strips.strips import Strips
from wsesim.image.isa import NONE
from wsesim.image.records import LINE_BYTES

FIRST_LOOK = 1 << 15  # cycles after the start
_SAMPLE = 1024  # tiles
_MOST_CHANGES = 16  # bytes of a tile's memory
_MOST_ROUNDS = 16  # of the cores, in one of their memory
_HISTORY = (  # of a checkpoint's arrays, those that say nothing of the future
    "counters.",
    "threads.uncounted",
    "links.words",
    "accounted",
    "finish",
    "released",
    "merged",
    "clash_",
    "nan.",
    "overwrit",
    "doubt.",
    "hazards",
)
_DEADLINES = ("ready", "launch", "shared_from", "shared_until", "wide_until", "links.free")


@dataclass(frozen=True)
class Look:
    """Every tile is to have done all that comes before the cycle, and nothing after."""

    cycle: int
    is_whole: bool = False  # or else only the cores need to be up to date


def looks(strips: Strips, start: int) -> Generator[Look, None, int]:
    """Asks for looks until it returns a number of cycles after which the state comes back."""
    cycles = FIRST_LOOK
    yield Look(start + cycles // 2)
    finish = strips.joined(_last_work)
    while True:
        yield Look(start + cycles)
        earlier, finish = finish, strips.joined(_last_work)
        sample = np.flatnonzero(finish != earlier)
        sample = sample[:: len(sample) // _SAMPLE + 1]
        before = _memories(strips, sample)
        yield Look(now := start + cycles * 5 // 4)
        changes = (
            np.count_nonzero(old != new) for old, new in zip(before, _memories(strips, sample), strict=True)
        )
        if all(count <= _MOST_CHANGES for count in changes):
            now, period = yield from _search(strips, sample, now, isqrt(cycles // 4))
            if period:
                now, period = yield from _with_memory(strips, sample, now, period, now + cycles // 4)
            if period and (yield from _comes_back(strips, now, period)):
                return period
        cycles *= 2


def _last_work(strip: Strip) -> np.ndarray:
    """By tile: of its core, or of the routes that code can set, among which a circle may form."""
    last = strip.tiles["accounted"].copy()
    for color in strip.wafer.image.rewritten:
        np.maximum(last, strip.wafer.routes["ready"][strip.own, :, color], out=last)
    return last.ravel()


def _memories(strips: Strips, sample: np.ndarray) -> list[np.ndarray]:
    return [memory for part in strips.each(_own_memories, sample) for memory in part]


def _own_memories(strip: Strip, sample: np.ndarray) -> list[np.ndarray]:
    image, pes = strip.wafer.image, strip.among_own(sample)
    return [
        strip.wafer.read(pe[np.newaxis], 0, image.kernels[kernel].data_bytes)[0]
        for pe, kernel in zip(pes, image.placement.flat[pes], strict=True)
        if kernel != NONE
    ]


def _search(
    strips: Strips, sample: np.ndarray, now: int, steps: int
) -> Generator[Look, None, tuple[int, int]]:
    """So many single cycles and as many long steps meet any period up to their product. Returns it, or 0."""
    if not len(sample):
        return now, 0
    seen = dict[bytes, tuple[int, int]]()
    last = strips.field("accounted").flat[sample].max()
    cores_rest = last < now - FIRST_LOOK // 4  # wavelets go in a circle
    for step in [1] * steps + [steps] * steps:
        yield Look(now := now + step)
        job = partial(_glance_at_routers, steps=steps) if cores_rest else _glance_at_cores
        digests, works = zip(*strips.each(job, sample, now), strict=True)
        work = max(works) if cores_rest else sum(works)
        then, earlier_work = seen.setdefault(b"".join(digests), (now, work))
        if work != earlier_work:  # or else they only wait
            return now, now - then
    return now, 0


def _glance_at_cores(strip: Strip, sample: np.ndarray, now: int) -> tuple[bytes, int]:
    """A digest, and a number that grows with their work."""
    tiles, at = strip.wafer.tiles, np.divmod(strip.among_own(sample), strip.wafer.image.width)
    ready = tiles["ready"][at]
    parts = [tiles[name][at] for name in ("pc", "activated", "blocked", "running", "last_task")]
    parts += [np.where(ready == NEVER, NEVER, np.maximum(ready - now, 0)), strip.wafer.registers[at]]
    return _digest(*parts), int(tiles["counters"]["instructions"][at].sum())


def _glance_at_routers(strip: Strip, sample: np.ndarray, now: int, steps: int) -> tuple[bytes, int]:
    moves = strip.wafer.routes["ready"][np.divmod(strip.among_own(sample), strip.wafer.image.width)]
    return _digest(np.maximum(moves - now, -steps)), int(moves.max(initial=0))


def _with_memory(
    strips: Strips, sample: np.ndarray, now: int, period: int, end: int
) -> Generator[Look, None, tuple[int, int]]:
    """The multiple of the cores' period after which their memory comes back too, or 0."""
    start, first = now, _digest(*_memories(strips, sample))
    for _ in range(max(min((end - now) // period, _MOST_ROUNDS), 1)):
        yield Look(now := now + period)
        if _digest(*_memories(strips, sample)) == first:
            return now, now - start
    return now, 0


def _comes_back(strips: Strips, now: int, period: int) -> Generator[Look, None, bool]:
    yield Look(now, is_whole=True)
    strips.each(_note_state, now)
    yield Look(now + period, is_whole=True)
    return all(strips.each(_has_come_back, now, period))


def _note_state(strip: Strip, now: int) -> None:
    strip.notes[Look] = _state(strip.wafer, now)


def _has_come_back(strip: Strip, now: int, period: int) -> bool:
    digest, times = cast(tuple[bytes, list[np.ndarray]], strip.notes.pop(Look))
    later_digest, later_times = _state(strip.wafer, now + period)
    if digest != later_digest:
        return False
    for old, new in zip(times, later_times, strict=True):
        is_long_past = old <= now - period  # so that its order among the others stays
        stays = (new == old) & (is_long_past | (old == NEVER))
        if not np.all(stays | (new == old + period)):
            return False
    return True


def _state(wafer: Wafer, now: int) -> tuple[bytes, list[np.ndarray]]:
    """A digest of all that decides the future, but for the cycles in it, which come apart."""
    digests = [_digest(wafer.tiles["clock_read"], wafer.streams["done"], wafer.sram.reshape(-1, LINE_BYTES))]
    times = []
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
