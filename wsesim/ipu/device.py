"""The tiles' memory and workers, as Python sees them."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from wsesim.errors import warn
from wsesim.host.interrupts import interruptibly
from wsesim.image.records import point
from wsesim.ipu.engine import state
from wsesim.ipu.engine.entry_points import LIBRARY, move_bytes, run_tiles
from wsesim.ipu.engine.marks import CLEAN
from wsesim.ipu.faults import explain
from wsesim.ipu.graph import Graph
from wsesim.ipu.plan import Compute, Executable
from wsesim.ipu.tensors import Tensor

_CHUNK_TILES = 64  # between two looks for Ctrl-C
_WORTH_THREADS = 0.005  # seconds
_PRINTED_VALUES = 1 << 12  # for each chunk of a compute set


def _code_records(executable: Executable) -> np.ndarray:
    codes = state.Code.zeros(len(executable.codelets))
    for code, codelet in zip(codes, executable.codelets, strict=True):
        code["entry"], code["team"] = executable.linked.addresses[codelet.entry], codelet.team
        code["members"] = len(codelet.fields) + len(codelet.parameters)
        code["is_assembly"] = codelet.is_assembly
        for number, field in enumerate(codelet.fields.values()):
            code["types"][number] = field.type.code
            code["written"] += field.is_written << number
            code["outputs"] += (not field.is_read) << number
    return codes


class Device:
    def __init__(self, graph: Graph, executable: Executable, threads: int, max_cycles: int) -> None:
        self._executable, self._threads, machine = executable, threads, graph.machine
        self.bytes = np.zeros(executable.host_bytes, np.uint8)
        self._marks = np.zeros(executable.host_bytes // 2, np.uint8)
        self.clocks, self.busy = np.zeros(graph.tiles, np.int64), np.zeros(graph.tiles, np.int64)
        # A worker's generator depends on the seed, its tile and its number alone.
        workers = graph.tiles * machine["tile.workers"]
        seeds = np.random.default_rng(graph.seed).integers(1, 1 << 63, 2 * workers)
        self._record = state.Device.zeros(1)
        self._spans = {
            "words": self.bytes.view(np.uint32),
            "halves": self.bytes.view(np.uint16),
            "marks": self._marks,
            "clocks": self.clocks,
            "busy": self.busy,
            "generators": seeds.view(state.Generator.dtype),
            "code": executable.linked.code,
            "vector_operations": executable.linked.vector_operations,
            "codelets": _code_records(executable),
        }
        for name, array in self._spans.items():
            point(self._record[name], array)
        self._record["max_cycles"] = max_cycles
        state.Constants.fill(self._record["constants"], machine)
        interruptibly(LIBRARY.load)  # now, so that it does not count as simulating
        self._seconds: dict[Compute, float] = {}
        self._room = _PRINTED_VALUES if executable.linked.debug.messages else 0

    def elements(self, tensor: Tensor) -> np.ndarray:
        return self.bytes[tensor._address :][: tensor.size * tensor.type.bytes].view(tensor.type.dtype)

    def write(self, tensor: Tensor, values: np.ndarray, where: Any = ...) -> None:
        self.elements(tensor).reshape(tensor.shape if where is ... else -1)[where] = values
        if self._record["has_unwritten"]:
            self.marks(tensor)[where] = CLEAN

    def marks(self, tensor: Tensor) -> np.ndarray:
        """A row for each element."""
        first, count = tensor._address // 2, tensor.size * tensor.type.bytes // 2
        return self._marks[first : first + count].reshape(tensor.size, -1)

    def move(self, transfers: np.ndarray, source_shift: int, destination_shift: int) -> None:
        move_bytes(self._record, transfers, source_shift, destination_shift)

    def compute(self, stage: Compute) -> None:
        """Raises for the first tile that has a problem."""
        job, began = state.Job.zeros(1), time.perf_counter()
        for name in ("tiles", "firsts", "instances", "bindings"):
            point(job[name], getattr(stage, name))
        job["is_stochastic"] = stage.is_stochastic

        def run_chunk(first: int) -> tuple[np.ndarray, ...]:
            worker, registers = state.Worker.zeros(1), np.zeros(self._executable.linked.registers, np.int64)
            printed = state.Printed.zeros(self._room)
            point(worker["registers"], registers)
            point(worker["printed"], printed)
            run_tiles(self._record, job, worker, first, min(first + _CHUNK_TILES, len(stage.tiles)))
            return worker, registers, printed

        is_long = self._threads > 1 and self._seconds.get(stage, 1) > _WORTH_THREADS
        pool = ThreadPoolExecutor(self._threads)  # it starts no thread until it is given work
        try:
            chunks = range(0, len(stage.tiles), _CHUNK_TILES)
            outcomes = pool.map(run_chunk, chunks) if is_long else map(run_chunk, chunks)
            for (worker,), registers, printed in outcomes:
                self._show(printed, int(worker["printed_count"]))
                if worker["problem"]:
                    limit = int(self._record["max_cycles"][0])
                    raise explain(self._executable, stage, worker, registers, limit)
        finally:
            pool.shutdown(cancel_futures=True)
        self._seconds[stage] = time.perf_counter() - began

    def _show(self, printed: np.ndarray, count: int) -> None:
        """`count` includes the values for which there was no room."""
        linked, printed, at = self._executable.linked, printed[:count], 0
        while at < len(printed):
            tile, pc, cycle, _ = printed[at].tolist()
            message = linked.debug.messages[linked.code["target"][pc]]
            values = printed["value"][at : at + max(len(message.types), 1)].tolist()
            if len(values) >= len(message.types):  # or else the room ran out within it
                print(f"tile {tile:,}, cycle {cycle:,}: {message.text(values)}")
            at += len(values)
        if count > len(printed):
            warn(f"{count - len(printed):,} printed values are not shown", "print less in one compute set")
