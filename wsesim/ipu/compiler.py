"""From a graph to an executable, with every check that can come before the run."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from wsesim.backend.budget import Budget
from wsesim.backend.link import Linked
from wsesim.backend.types import U32, ScalarType
from wsesim.errors import CompileError, Source, quoted
from wsesim.frontends.python.dsl.arguments import label, whole_number
from wsesim.frontends.python.translate.helpers import identity
from wsesim.ipu import steps
from wsesim.ipu.barriers import schedule_exchange
from wsesim.ipu.codelets import Codelet
from wsesim.ipu.connections import Connections, check_tensor
from wsesim.ipu.graph import Graph, end_of
from wsesim.ipu.plan import Branch, Element, Exchange, Executable, Loop, MovingRows, Plan, Stamp
from wsesim.ipu.tensors import Tensor, View, as_view, ramps
from wsesim.ipu.topology import Topology
from wsesim.ipu.transfers import TRANSFER, first_overlap, overlapped, runs_of, transfers_between
from wsesim.observe.ipu_profile import FETCH, RETURN

MAX_NESTING = 64
MAX_STEPS = 50_000
MAX_REPEATS = 1_000_000_000


def compile_graph(graph: Graph) -> Executable:
    return _Compiler(graph).executable()


class _Compiler:
    """A step or a compute set that comes up again is compiled once, and its code counted once."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._machine, self._memory = graph, graph.machine, graph._memory.copy()
        self._host_bytes = graph._bytes  # which the temporaries add to
        self._steps = 0
        self._caller = Source.of_caller()
        self._budget = Budget()
        self._plans: dict[int, Plan] = {}
        self._codelets: list[Codelet] = []
        self._codelet_numbers: dict[Hashable, int] = {}  # vertices that are alike share one
        self._holders: list[np.ndarray] = []  # for each codelet, whether a tile needs it
        self._exchanges: list[Exchange] = []
        self._branches: list[Branch] = []

    def executable(self) -> Executable:
        graph, machine, memory = self._graph, self._machine, self._memory
        if not graph._programs:
            raise CompileError("the graph has no program", "call graph.export(name, steps)")
        programs = {}
        for name, program in graph._programs.items():
            with self._blaming(program._source):
                programs[name] = self._plan(program.body, 0)
        for codelet, holders in zip(self._codelets, self._holders, strict=True):
            memory.add("vertex code", np.flatnonzero(holders), codelet.code_bytes)
        tiles = np.flatnonzero(memory.total)
        if not tiles.size:
            raise CompileError("the graph uses no tile", "add a tensor with graph.tensor")
        memory.check()  # before the work on exchanges that could never run
        self._broadcast_conditions(tiles)
        topology = Topology(machine)
        for exchange in self._exchanges:
            memory.bytes["exchange code"] += schedule_exchange(exchange, graph, topology, tiles)
        memory.add("control code", tiles, self._steps * machine["sram.step_bytes"])
        memory.add("stacks", tiles, machine["sram.stack_bytes"])
        memory.check()
        linked = Linked([(codelet.codes, codelet.first_register) for codelet in self._codelets])
        return Executable(programs, self._codelets, linked, memory, tiles, graph._bytes, self._host_bytes)

    @contextmanager
    def _blaming(self, source: Source) -> Iterator[None]:
        """What is refused in here is refused at that line, not at the one that asked for the compilation."""
        try:
            yield
        except CompileError as error:
            if error.source in (None, self._caller):
                error.source = source
            raise

    def _plan(self, step: Any, depth: int) -> Plan:
        _check_depth(depth)
        if id(step) not in self._plans:
            if isinstance(step, steps.Step):
                self._steps += 1
                if self._steps > MAX_STEPS:
                    fix = "use Repeat, or make a step once and name it many times"
                    raise CompileError(f"the graph has over {MAX_STEPS:,} steps", fix, step._source)
                with self._blaming(step._source):
                    self._plans[id(step)] = self._compile(step, depth + 1)
            elif isinstance(step, Sequence) and not isinstance(step, str | bytes):
                # A loop of one pass keeps lists that share lists from growing.
                parts = [part for item in step for part in self._plan(item, depth + 1)]
                self._plans[id(step)] = _loop(1, parts)
            elif isinstance(step, steps.ComputeSet):
                raise CompileError(f"{quoted(step)} is not a step", "write Execute(compute_set)")
            else:
                raise CompileError(f"{quoted(step)} is not a step", "give steps, or a list")
        return self._plans[id(step)]

    def _compile(self, step: steps.Step, depth: int) -> Plan:
        match step:
            case steps.Execute(compute_set=steps.ComputeSet() as compute_set):
                if id(compute_set) not in self._plans:
                    self._plans[id(compute_set)] = self._compute_set(compute_set, step._source)
                return self._plans[id(compute_set)]
            case steps.Copy():
                return self._copy(step)
            case steps.Repeat():
                count = whole_number(step.count, "a count", 0, MAX_REPEATS)
                return _loop(count, self._plan(step.body, depth))
            case steps.While():
                return self._branch(step, self._plan(step.body, depth), [])
            case steps.If():
                return self._branch(step, self._plan(step.then, depth), self._plan(step.otherwise, depth))
            case steps.Timestamp():
                view = self._on_tiles(step.destination, "a timestamp's place")
                if view.tensor.type is not U32:
                    raise CompileError(f"a timestamp cannot be {view.tensor.type}", "use a tensor of u32")
                if not view.size:
                    return []
                starts, lengths, tiles = runs_of(view)
                runs, places = ramps(lengths)
                return [Stamp("timestamp", step._source, view.tensor, starts[runs] + places, tiles[runs])]
        raise CompileError("Execute needs a compute set", "make one with ComputeSet(name).add(vertex, ...)")

    def _compute_set(self, compute_set: steps.ComputeSet, source: Source) -> Plan:
        name = compute_set.name
        connections = Connections(name, self._graph, self._temporary)
        for batch in compute_set._batches:
            with self._blaming(batch.source):
                number = self._codelet_for(batch)
                codelet = self._codelets[number]
                tiles = connections.add(batch, codelet, number)
            members = len(codelet.fields) + len(codelet.parameters)
            self._memory.add("vertex state", tiles, (1 + members) * self._machine["sram.field_bytes"])
            self._holders[number][tiles] = True
        if not connections.count:
            return []
        connections.check_races()
        self._memory.add_temporaries(connections.temporaries)
        return [
            *self._exchange(name + FETCH, source, connections.before),
            connections.stage(source, compute_set._is_stochastic),
            *self._exchange(name + RETURN, source, connections.after),
        ]

    def _codelet_for(self, batch: steps.Batch) -> int:
        kind = _content((type(batch.vertex), vars(batch.vertex)))
        if kind not in self._codelet_numbers:
            self._codelet_numbers[kind] = len(self._codelets)
            self._codelets.append(Codelet(batch.vertex, self._machine, batch.source, self._budget))
            self._holders.append(np.zeros(self._graph.tiles, bool))
        return self._codelet_numbers[kind]

    def _copy(self, copy: steps.Copy) -> Plan:
        source = as_view(copy.source, "a copy's source")
        destination = as_view(copy.destination, "its destination")
        for view in (source, destination):
            check_tensor(self._graph, view.tensor)
        if source.tensor.type is not destination.tensor.type or source.size != destination.size:
            sides = (
                f"{view.size:,} {view.tensor.type} of '{view.tensor.name}'" for view in (source, destination)
            )
            raise CompileError("this copies " + " to ".join(sides), "give the two one type and one size")
        _check_apart(source, destination)
        transfers = transfers_between(source, destination)
        if source.tensor._is_remote:
            self._check_reach(source.tensor, transfers["receiver"])
        elif destination.tensor._is_remote:
            self._check_reach(destination.tensor, transfers["sender"])
        rows = None if copy.row is None else self._moving_rows(copy.row, source, destination)
        name = label(copy.name, "a copy's name") or f"copy {source.tensor.name} to {destination.tensor.name}"
        return self._exchange(name, copy._source, [transfers], rows)

    def _check_reach(self, buffer: Tensor, tiles: np.ndarray) -> None:
        ipu = buffer._tiles[0] - self._graph.tiles
        if (tiles // self._graph.tiles_per_ipu != ipu).any():
            rule = f"'{buffer.name}' can only be copied to and from the tiles of IPU {ipu}"
            raise CompileError(rule, "go through a tensor there, or give each IPU a buffer")

    def _moving_rows(self, row: Any, source: View, destination: View) -> MovingRows:
        remote = source if source.tensor._is_remote else destination
        if not (buffer := remote.tensor)._is_remote:
            raise CompileError("only a remote buffer's row can be chosen at run time", "leave row out")
        end = (remote._starts + remote._lengths).max(initial=0)
        last = int((buffer.size - end) // buffer._row_size)
        return MovingRows(self._element(row, "a row"), buffer, remote is source, last)

    def _exchange(
        self, name: str, source: Source, parts: list[np.ndarray], rows: MovingRows | None = None
    ) -> Plan:
        if not sum(map(len, parts)):
            return []
        self._exchanges.append(Exchange(name, source, np.concatenate(parts), rows))
        return [self._exchanges[-1]]

    def _branch(self, step: steps.While | steps.If, then: Plan, otherwise: Plan) -> Plan:
        condition = self._element(step.condition, "a condition")
        broadcast = Exchange(f"test {condition.tensor.name}", step._source, np.zeros(0, TRANSFER))
        repeats, depth = isinstance(step, steps.While), _depth_around(then + otherwise)
        self._branches.append(Branch(condition, broadcast, then, otherwise, repeats, depth))
        return [self._branches[-1]]

    def _broadcast_conditions(self, tiles: np.ndarray) -> None:
        """Only now is it known which tiles need them."""
        for branch in self._branches:
            tensor, ones = branch.condition.tensor, np.ones_like(tiles)
            copies = self._temporary(f"{tensor.name} for its test", tensor.type, ones, tiles)
            self._memory.add_temporaries([copies])
            everywhere = View(tensor, branch.condition.index * ones, ones)
            branch.broadcast.transfers = transfers_between(everywhere, as_view(copies, "a condition"))
            self._exchanges.append(branch.broadcast)

    def _on_tiles(self, value: Any, what: str) -> View:
        view = as_view(value, what)
        check_tensor(self._graph, view.tensor)
        if view.tensor._is_remote:
            raise CompileError(f"{what} cannot be in a remote buffer", "use graph.tensor")
        return view

    def _element(self, value: Any, what: str) -> Element:
        view = self._on_tiles(value, what)
        if view.size != 1 or view.tensor.type.is_float:
            raise CompileError(f"{what} cannot be {view.size:,} of {view.tensor.type}", "give one integer")
        return Element(view.tensor, int(view._starts[view._lengths.argmax()]))

    def _temporary(self, name: str, type: ScalarType, lengths: np.ndarray, tiles: np.ndarray) -> Tensor:
        bounds = np.append(0, np.cumsum(lengths))
        tensor = Tensor(name, type, (int(bounds[-1]),), bounds, tiles, self._host_bytes)
        self._host_bytes = end_of(tensor)
        return tensor


def _content(value: Any, depth: int = 12) -> Hashable:
    """Equal for copies of one value, so that the vertices which hold them can share their code."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    kind: Any = type(value)
    if depth and kind in (tuple, list, dict):
        return kind, *(_content(part, depth - 1) for part in (value.items() if kind is dict else value))
    if depth and (kind is SimpleNamespace or is_dataclass(kind)) and not kind.__hash__:
        return kind, _content(getattr(value, "__dict__", id(value)), depth - 1)
    return identity(value)


def _loop(count: int, body: Plan) -> Plan:
    """Every pass of a loop takes some cycles, so that the limit on those ends it."""
    return [Loop(count, body, _depth_around(body))] if count and body else []


def _depth_around(body: Plan) -> int:
    """A step that is compiled once may be used again at a greater depth, so each plan knows its own."""
    depth = 1 + max((part.depth for part in body if isinstance(part, Loop | Branch)), default=0)
    _check_depth(depth)
    return depth


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        fix = "put them in one list, and see that no list holds itself"
        raise CompileError(f"steps nest more than {MAX_NESTING} deep", fix)


def _check_apart(source: View, destination: View) -> None:
    tensor, (starts, ends) = destination.tensor, destination._spans()
    if pair := first_overlap(starts, ends):
        rule = f"this copy writes element {starts[pair[1]]:,} of '{tensor.name}' twice"
        raise CompileError(rule, "check its pieces")
    if source.tensor is tensor:
        first, end = overlapped(*source._spans(), np.sort(starts), np.sort(ends))
        if (first < end).any():
            rule = f"this copy writes elements of '{tensor.name}' that it reads"
            raise CompileError(rule, "go through another tensor")
