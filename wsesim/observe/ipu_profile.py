"""Where an IPU's cycles and memory went."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

ACTIVITIES = ("compute", "sync", "exchange")
FETCH, RETURN = ": fetch", ": return"  # end the names of the exchanges around a compute set
MAX_EVENTS = 100_000
EVENT = np.dtype([("step", np.int32), ("is_io", bool), ("start", np.int64), ("end", np.int64)])


@dataclass
class StepProfile:
    """A compute set, or the barrier or the messages of an exchange, over all the times that it ran.

    `cycles` is how far it moved the latest tile's clock on, so those of all steps add up to the run.
    """

    name: str
    activity: str
    runs: int = 0
    cycles: int = 0
    tile_cycles: int = 0  # summed over the tiles
    slowest_cycles: int = 0  # of the slowest tile in each run
    active_tiles: int = 0
    bytes: int = 0

    def balance(self, tiles: int) -> float:
        """The mean of so many tiles' cycles, over the slowest's."""
        return _balance([self], tiles)


@dataclass(frozen=True)
class Superstep:
    """A compute set with the exchanges that serve it, or a copy, over all the times that it ran.

    `compute`, `barriers` and `exchange` are what each adds to the run, and make up `cycles`. For `waiting`
    of those, the mean tile has nothing to do.
    """

    name: str
    runs: int
    cycles: int
    compute: int
    barriers: int
    exchange: int
    waiting: int
    active_tiles: int
    bytes: int
    balance: float | None  # of its computing, over all tiles in use

    @classmethod
    def of(cls, name: str, steps: list[StepProfile], tiles: int) -> "Superstep":
        added = [sum(step.cycles for step in steps if step.activity == kind) for kind in ACTIVITIES]
        computing = [step for step in steps if step.activity == "compute"]
        busy = sum(step.tile_cycles for step in steps) // tiles
        compute, barriers, exchange = added
        return cls(
            name,
            runs=max(step.runs for step in steps),
            cycles=sum(added),
            compute=compute,
            barriers=barriers,
            exchange=exchange,
            waiting=max(sum(added) - busy, 0),  # a step that overlaps others adds less than its work
            active_tiles=max(step.active_tiles for step in steps if step.activity != "sync"),
            bytes=sum(step.bytes for step in steps),
            balance=_balance(computing, tiles) if computing else None,
        )


def _balance(steps: list[StepProfile], tiles: int) -> float:
    slowest = sum(step.slowest_cycles for step in steps)
    return sum(step.tile_cycles for step in steps) / max(slowest * tiles, 1)


@dataclass(frozen=True)
class Profile:
    """Arrays over tiles go with `tiles`, the numbers of those in use."""

    cycles: int
    ipus: int  # on which a tile has computed or exchanged
    tiles: np.ndarray = field(repr=False)
    by_activity: dict[str, np.ndarray] = field(repr=False)
    worker_use: float  # the share of the workers' slots that were used, while their tiles computed
    memory: dict[str, np.ndarray] = field(repr=False)  # bytes, by category
    fullest: dict[str, int] = field(repr=False)  # the tensors on the tile with the most bytes
    steps: list[StepProfile] = field(repr=False)
    events: np.ndarray = field(repr=False)  # the first MAX_EVENTS

    @property
    def traced_until(self) -> int | None:
        """Where `events` end, if steps came after them."""
        return int(self.events["end"].max()) if sum(s.runs for s in self.steps) > len(self.events) else None

    @property
    def shares(self) -> dict[str, float]:
        total = max(self.cycles * len(self.tiles), 1)
        return {name: int(cycles.sum()) / total for name, cycles in self.by_activity.items()}

    @property
    def tile_balance(self) -> float:
        """Over all compute steps: the mean tile's cycles, over those of each step's slowest."""
        return _balance([step for step in self.steps if step.activity == "compute"], len(self.tiles))

    @property
    def sync_shares(self) -> dict[str, float]:
        """The two parts of the share of sync: the barriers' own time, and waiting for slower tiles."""
        barriers = sum(step.tile_cycles for step in self.steps if step.activity == "sync")
        total = max(self.cycles * len(self.tiles), 1)
        return {
            "barriers": barriers / total,
            "waiting": (int(self.by_activity["sync"].sum()) - barriers) / total,
        }

    @property
    def supersteps(self) -> list[Superstep]:
        """From the one that adds most to the run."""
        parts: dict[str, list[StepProfile]] = {}
        for step in self.steps:
            parts.setdefault(step.name.removesuffix(FETCH).removesuffix(RETURN), []).append(step)
        supersteps = (Superstep.of(name, steps, len(self.tiles)) for name, steps in parts.items())
        return sorted(supersteps, key=lambda superstep: -superstep.cycles)

    def explain_sync(self) -> str:
        barriers, waiting = self.sync_shares.values()
        return (
            f"Sync is waiting for slower tiles, {waiting:.1%}, and the barriers themselves, {barriers:.1%}."
        )

    def summary(self) -> dict[str, Any]:
        total = np.sum(list(self.memory.values()), axis=0)
        return {
            "shares": self.shares,
            "sync_shares": self.sync_shares,
            "tile_balance": self.tile_balance,
            "worker_use": self.worker_use,
            "fullest_tile": int(self.tiles[total.argmax()]),
            "memory": {category: int(sizes[total.argmax()]) for category, sizes in self.memory.items()},
            "steps": [vars(step) | {"tile_balance": step.balance(len(self.tiles))} for step in self.steps],
            "supersteps": [vars(superstep) for superstep in self.supersteps],
        }
