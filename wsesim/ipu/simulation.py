"""Supersteps in motion. Each tile has its own clock, and only a barrier makes one wait for another."""

from __future__ import annotations

import hashlib
import time
from dataclasses import replace

import numpy as np

from wsesim.errors import CycleLimit, Fault, Spelling
from wsesim.host.settings import Settings
from wsesim.ipu.device import Device
from wsesim.ipu.graph import Graph
from wsesim.ipu.plan import Branch, Compute, Element, Exchange, Executable, Loop, Plan, Stage, Stamp
from wsesim.ipu.tensors import Tensor
from wsesim.observe.ipu_profile import ACTIVITIES, EVENT, MAX_EVENTS, Profile, StepProfile

_PROGRESS_SECONDS = 0.25
_DIGEST_BYTES = 1 << 26  # hashed at a time, so that Ctrl-C is heard


class Simulation:
    def __init__(self, graph: Graph, executable: Executable, settings: Settings) -> None:
        self._graph, self._executable, self._max_cycles = graph, executable, int(settings.max_cycles)
        self.device = Device(graph, executable, int(settings.threads or 1), self._max_cycles)
        self.cycles, self.wall_seconds = 0, 0.0
        self._progress, self._reported = settings.progress, time.perf_counter()
        self._spent = {activity: np.zeros(graph.tiles, np.int64) for activity in ACTIVITIES}
        self._steps: dict[tuple[str, str], tuple[int, StepProfile]] = {}
        self._events: list[tuple[int, bool, int, int]] = []
        for tensor, values in graph._initial.items():
            self.device.write(tensor, values)

    def write(self, tensor: Tensor, values: np.ndarray) -> None:
        self.device.write(tensor, values)

    def read(self, tensor: Tensor) -> np.ndarray | None:
        """None if it has integers that nothing wrote. A float shows that as NaN."""
        if not tensor.type.is_float and self.device.marks(tensor).any():
            return None
        return self.device.elements(tensor).reshape(tensor.shape).copy()

    def launch(self, name: str) -> None:
        """The host hears back once the last tile is done."""
        began = time.perf_counter()
        self._run(self._executable.programs[name])
        tiles, clocks = self._executable.tiles, self.device.clocks
        self._spent["sync"][tiles] += self.cycles - clocks[tiles]
        clocks[tiles] = self.cycles
        self.wall_seconds += time.perf_counter() - began

    def digest(self) -> str:
        digest = hashlib.sha256(self.cycles.to_bytes(8, "little"))
        tensors = self.device.bytes[: self._executable.graph_bytes]
        for first in range(0, len(tensors), _DIGEST_BYTES):
            digest.update(tensors[first : first + _DIGEST_BYTES].data)
        return digest.hexdigest()

    def profile(self) -> Profile:
        tiles, memory = self._executable.tiles, self._executable.memory
        slots = int(self._spent["compute"].sum()) * self._graph.machine["tile.workers"]
        work = (self._spent["compute"] + self._spent["exchange"]).reshape(self._graph.ipus, -1)
        return Profile(
            cycles=self.cycles,
            ipus=int(work.any(axis=1).sum()),
            tiles=tiles.copy(),
            by_activity={activity: cycles[tiles] for activity, cycles in self._spent.items()},
            worker_use=int(self.device.busy.sum()) / max(slots, 1),
            memory={category: sizes[tiles] for category, sizes in memory.bytes.items()},
            fullest=memory.largest(int(memory.total.argmax())),
            steps=[replace(step) for _, step in self._steps.values()],
            events=np.array(self._events, EVENT),
        )

    def _run(self, plan: Plan) -> None:
        for part in plan:
            match part:
                case Loop():
                    for _ in range(part.count):
                        self._run(part.body)
                case Branch():
                    while self._holds(part):
                        self._run(part.then)
                        if not part.repeats:
                            break
                    else:
                        self._run(part.otherwise)
                case Compute():
                    before = self.device.clocks[part.tiles]
                    self.device.compute(part)
                    self._account(part, "compute", part.tiles, before)
                case Exchange():
                    self._exchange(part)
                case Stamp():
                    tiles = np.unique(part.tiles)
                    self.device.write(part.tensor, self.device.clocks[part.tiles], part.elements)
                    self._spend(part, "compute", tiles, self._graph.machine["tile.timer_cycles"])

    def _holds(self, branch: Branch) -> bool:
        self._exchange(branch.broadcast)
        return self._value(branch.condition, branch.broadcast) != 0

    def _value(self, element: Element, reader: Exchange) -> int:
        if self.device.marks(element.tensor)[element.index].any():
            rule = f"this reads an element of '{element.tensor.name}' that nothing wrote"
            fix = "fill it on every path of the vertex whose output it is"
            raise Fault(f"cycle {self.cycles:,}: {rule}", fix, reader.source)
        return int(self.device.elements(element.tensor)[element.index])

    def _exchange(self, exchange: Exchange) -> None:
        self.device.move(exchange.transfers, *self._shifts(exchange))
        if (members := exchange.members).size:
            clocks, sizes = self.device.clocks[members], np.diff(exchange.barriers, append=len(members))
            latest = np.repeat(np.maximum.reduceat(clocks, exchange.barriers), sizes)
            self._spent["sync"][members] += latest - clocks
            self.device.clocks[members] = latest
            self._spend(exchange, "sync", members, exchange.sync_cycles)
            self._spend(exchange, "exchange", members, exchange.cycles).bytes += exchange.bytes
        if exchange.copiers.size:
            working = exchange.copy_cycles - self._graph.machine["tile.launch_cycles"]
            self.device.busy[exchange.copiers] += self._graph.machine["tile.workers"] * working
            self._spend(exchange, "compute", exchange.copiers, exchange.copy_cycles)

    def _shifts(self, exchange: Exchange) -> tuple[int, int]:
        """The bytes by which the sources and the destinations move on."""
        if not (rows := exchange.rows):
            return 0, 0
        row, buffer = self._value(rows.row, exchange), rows.buffer
        if not 0 <= row <= rows.last:
            rule = f"cycle {self.cycles:,}: row {row:,} takes this copy outside '{buffer.name}'"
            raise Fault(rule, f"keep '{rows.row.tensor.name}' from 0 to {rows.last:,}", exchange.source)
        shift = row * buffer._row_size * buffer.type.bytes
        return (shift, 0) if rows.is_source else (0, shift)

    def _spend(self, stage: Stage, activity: str, tiles: np.ndarray, cycles: np.ndarray | int) -> StepProfile:
        before = self.device.clocks[tiles]
        self.device.clocks[tiles] = before + cycles
        return self._account(stage, activity, tiles, before)

    def _account(self, stage: Stage, activity: str, tiles: np.ndarray, before: np.ndarray) -> StepProfile:
        after = self.device.clocks[tiles]
        spent, end = after - before, int(after.max(initial=0))
        self._spent[activity][tiles] += spent
        key = stage.name, activity
        number, step = self._steps.setdefault(key, (len(self._steps), StepProfile(*key)))
        step.runs, step.cycles = step.runs + 1, step.cycles + max(end - self.cycles, 0)
        step.tile_cycles += int(spent.sum())
        step.slowest_cycles += int(spent.max(initial=0))
        step.active_tiles = max(step.active_tiles, int(np.count_nonzero(spent)))
        if len(self._events) < MAX_EVENTS:
            is_io = bool(self._graph._is_io[tiles].all())
            self._events.append((number, is_io, int(before.min(initial=end)), end))
        self.cycles = max(self.cycles, end)
        if self.cycles > self._max_cycles:
            rule = f"still running at the limit of {self._max_cycles:,} cycles, in the step '{stage.name}'"
            fix = f"see that each While ends, or raise {Spelling.of('max_cycles')}"
            raise CycleLimit(rule, fix, stage.source, cycle=self.cycles)
        if self._progress and time.perf_counter() - self._reported > _PROGRESS_SECONDS:
            self._progress(self.cycles)
            self._reported = time.perf_counter()
        return step
