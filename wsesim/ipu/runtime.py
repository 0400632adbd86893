"""The host's side of an IPU."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from wsesim.cores import available_cores
from wsesim.errors import CallError, Fault, InputError, Source, quoted, suggest
from wsesim.host.cache.answers import through_cache
from wsesim.host.settings import DEFAULT_MAX_CYCLES, MAX_THREADS, Progress, Settings, check_count
from wsesim.ipu.graph import Graph, fitted
from wsesim.ipu.tensors import Tensor, View
from wsesim.observe.ipu_profile import Profile, StepProfile

if TYPE_CHECKING:
    from wsesim.ipu.simulation import Simulation


class Runtime:
    """A graph on its machine. The constructor compiles it; host copies take no simulated time.

    `host_bytes` is the memory that the host code will take, for the check that the run fits.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        threads: int | None = None,
        max_cycles: int = DEFAULT_MAX_CYCLES,
        progress: Progress | None = None,
        host_bytes: int = 0,
    ) -> None:
        from wsesim.ipu.compiler import compile_graph  # imported late, with the engine

        if not isinstance(graph, Graph):
            raise InputError(f"{quoted(graph)} is not a Graph", "build one with Graph(machine)")
        threads = min(available_cores(), MAX_THREADS) if threads is None else threads
        self._settings = Settings(
            threads=threads, max_cycles=max_cycles, progress=progress, host_bytes=host_bytes
        )
        check_count("the graph's seed", graph.seed, 0, 1 << 63)
        self.machine = graph.machine
        self._graph, self._executable = copy.copy(graph), compile_graph(graph)  # the caller may build on
        self._graph._tensors, self._graph._initial = dict(graph._tensors), dict(graph._initial)
        self._loaded: Simulation | None = None
        self._has_failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """There is nothing to stop, but a program for either machine can have one shape."""

    @property
    def _simulation(self) -> Simulation:
        if self._loaded is None:
            self._loaded = through_cache(self._start, self._settings, self._inputs(), [Profile, StepProfile])
        return self._loaded

    def _start(self, settings: Settings) -> Simulation:
        from wsesim.host.memory import check_room
        from wsesim.ipu.simulation import Simulation

        marks = int(self._executable.memory.total.sum()) // 2
        tensors = self._executable.host_bytes + marks
        check_room({"tensors": tensors, "the host code": int(settings.host_bytes)})
        return Simulation(self._graph, self._executable, settings)

    def _inputs(self) -> object:
        """All that a simulation is made of, with plain data in place of the compiler's own objects."""
        executable, linked = self._executable, self._executable.linked
        codelets = [
            (c.name, linked.addresses[c.entry], c.team, c.is_assembly, c.fields, c.parameters)
            for c in executable.codelets
        ]
        code = linked.code, linked.vector_operations, linked.debug, linked.registers
        plain = {"codelets": codelets, "linked": code, "memory": vars(executable.memory)}
        return vars(executable) | plain, vars(self._graph) | {"_programs": None, "_memory": None}

    def load(self) -> None:
        """Give the tensors their memory. Any other call does so if need be."""
        _ = self._simulation

    def write(self, tensor: Tensor | str, values: ArrayLike) -> None:
        """Fill a tensor or a remote buffer with values that broadcast to its shape."""
        tensor = self._find(tensor)
        self._simulation.write(tensor, fitted(tensor, values))

    def read(self, tensor: Tensor | str) -> np.ndarray:
        tensor = self._find(tensor)
        if (values := self._simulation.read(tensor)) is None:
            rule = f"a vertex has left elements of its output '{tensor.name}' unwritten"
            raise Fault(rule, "fill them, or declare the field with updates", Source.of_caller())
        return values

    def launch(self, name: str) -> None:
        """Run an exported program to its end."""
        if name not in (programs := self._executable.programs):
            raise CallError(f"the graph exports no program '{name}'", suggest(str(name), programs))
        if self._has_failed:
            raise CallError(f"cannot launch '{name}': an earlier launch did not finish", "make a new Runtime")
        simulation, self._has_failed = self._simulation, True
        simulation.launch(name)
        self._has_failed = False

    @property
    def cycles(self) -> int:
        return self._simulation.cycles

    @property
    def wall_seconds(self) -> float:
        """Host time spent simulating."""
        return self._loaded.wall_seconds if self._loaded else 0.0

    def profile(self) -> Profile:
        """The cycles so far by tile and by step, and the memory of each tile."""
        return self._simulation.profile()

    def memory(self) -> dict[str, np.ndarray]:
        """The bytes of every tile, by category. It needs no run."""
        return {category: sizes.copy() for category, sizes in self._executable.memory.bytes.items()}

    def digest(self) -> str:
        """A hash of all tensors, and of the cycles."""
        return self._simulation.digest()

    def _find(self, tensor: Tensor | str) -> Tensor:
        if isinstance(tensor, View):
            raise CallError("the host copies only whole tensors", "read the tensor, and index the array")
        name, tensors = tensor.name if isinstance(tensor, Tensor) else str(tensor), self._graph._tensors
        if name not in tensors:
            raise CallError(f"the compiled graph has no tensor '{name:.60}'", suggest(name, tensors))
        return tensors[name]
