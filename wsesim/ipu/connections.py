"""Connecting a compute set's vertices to their tensors. What lies on another tile gets a temporary."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wsesim.backend.types import ScalarType
from wsesim.errors import CompileError, Source, quoted, suggest
from wsesim.ipu.codelets import Codelet
from wsesim.ipu.engine.state import Binding, Instance
from wsesim.ipu.graph import Graph, in_type
from wsesim.ipu.plan import Compute
from wsesim.ipu.steps import Batch
from wsesim.ipu.tensors import Tensor, View, as_view, offsets, ramps
from wsesim.ipu.transfers import first_overlap, overlapped, transfers_between
from wsesim.ipu.vertex import Field

MAX_VERTICES = 1 << 24
_SPAN = np.dtype([(name, np.int64) for name in ("start", "end", "vertex", "access")])

NewTemporary = Callable[[str, ScalarType, np.ndarray, np.ndarray], Tensor]  # name, type, lengths, tiles


@dataclass(frozen=True)
class _Access:
    """The pieces that the vertices of one batch read, or write, through one field."""

    view: View
    vertices: np.ndarray  # of each piece, numbered through the compute set
    what: str
    source: Source


class Connections:
    """The vertices of one compute set, in the order in which they were added."""

    def __init__(self, name: str, graph: Graph, new_temporary: NewTemporary) -> None:
        self._name, self._graph, self._new_temporary = name, graph, new_temporary
        self.count = 0  # of vertices
        self.temporaries: list[Tensor] = []
        self.before: list[np.ndarray] = []  # transfers
        self.after: list[np.ndarray] = []
        # An array for each batch.
        self._tiles: list[np.ndarray] = []
        self._instances: list[np.ndarray] = []
        self._bindings: list[np.ndarray] = []
        self._binding_count = 0
        self._reads: dict[Tensor, list[_Access]] = defaultdict(list)
        self._writes: dict[Tensor, list[_Access]] = defaultdict(list)

    def add(self, batch: Batch, codelet: Codelet, codelet_number: int) -> np.ndarray:
        """Returns the tile of each new vertex."""
        _check_names(batch, codelet)
        views = {name: self._view(batch, codelet, name) for name in codelet.fields}
        values = {name: _parameter(batch, codelet, name) for name in codelet.parameters}
        count = _count(batch, views, values)
        if self.count + count > MAX_VERTICES:
            raise CompileError(f"'{self._name}' has over {MAX_VERTICES:,} vertices", "give each more to do")
        views = {name: _for_each(view, count) for name, view in views.items()}
        tiles = self._places(batch, codelet, views, count)
        bindings = Binding.zeros((count, len(views) + len(values)))
        for column, (name, view) in enumerate(views.items()):
            field, what = codelet.fields[name], f"{codelet.name}.{name}"
            self._bind(bindings[:, column], view, tiles, what, field)
            vertices = self.count + (np.arange(count) if view._counts is None else ramps(view._counts)[0])
            accesses = self._writes if field.is_written else self._reads
            accesses[view.tensor].append(_Access(view, vertices, what, batch.source))
        for column, bits in enumerate(values.values(), len(views)):
            bindings["value"][:, column] = bits
        instances = Instance.zeros(count)
        instances["codelet"] = codelet_number
        instances["bindings"] = self._binding_count + np.arange(count) * bindings.shape[1]
        self._tiles.append(tiles)
        self._instances.append(instances)
        self._bindings.append(bindings.ravel())
        self.count += count
        self._binding_count += bindings.size
        return tiles

    def stage(self, source: Source, is_stochastic: bool) -> Compute:
        """The vertices, tile by tile."""
        places = np.concatenate(self._tiles)
        tiles, counts = np.unique(places, return_counts=True)
        firsts = np.append(0, np.cumsum(counts))
        instances = np.concatenate(self._instances)[np.argsort(places, kind="stable")]
        bindings = np.concatenate(self._bindings)
        return Compute(self._name, source, tiles, firsts, instances, bindings, is_stochastic)

    def check_races(self) -> None:
        """No element may be written twice, or read through one field and written through another."""
        for tensor, writers in self._writes.items():
            writes = _spans(writers)
            if pair := first_overlap(writes["start"], writes["end"]):
                first, second = writes[list(pair)]
                raise self._race(first, writers, second, writers, "both write")
            writes = writes[np.argsort(writes["start"])]
            reads = _spans(readers := self._reads[tensor])
            low, high = overlapped(reads["start"], reads["end"], writes["start"], writes["end"])
            if (is_met := low < high).any():
                at = is_met.argmax()
                raise self._race(reads[at], readers, writes[low[at]], writers, "read and write")

    def _race(
        self, first: np.void, rivals: list[_Access], second: np.void, writers: list[_Access], verbs: str
    ) -> CompileError:
        """The first span is one of the rivals', and the second one of the writers'."""
        sides = rivals[first["access"]], writers[second["access"]]
        tensor, tiles = sides[0].view.tensor, np.concatenate(self._tiles)
        index = [int(i) for i in np.unravel_index(max(first["start"], second["start"]), tensor.shape)]
        details = [
            f"{side.what} of vertex {vertex:,}, on tile {tiles[vertex]:,}, added at {side.source}"
            for side, vertex in zip(sides, (first["vertex"], second["vertex"]), strict=True)
        ]
        who = "two fields of a vertex" if first["vertex"] == second["vertex"] else "two vertices"
        rule = f"{who} of the compute set '{self._name}' {verbs} {tensor.name}{index}"
        fix = "give each its own elements, use two compute sets, or declare one field with updates"
        return CompileError(rule, fix, sides[1].source, details=details)

    def _view(self, batch: Batch, codelet: Codelet, name: str) -> View:
        view, wanted = as_view(batch.connections[name], f"the field {name}"), codelet.fields[name].type
        check_tensor(self._graph, view.tensor)
        if view.tensor._is_remote:
            rule = f"a vertex cannot reach the remote buffer '{view.tensor.name}'"
            raise CompileError(rule, "copy rows to a tensor")
        if view.tensor.type is not wanted:
            rule = f"{codelet.name}.{name} is {wanted}, and '{view.tensor.name}' holds {view.tensor.type}"
            raise CompileError(rule, "give the two one type")
        return view

    def _places(self, batch: Batch, codelet: Codelet, views: dict[str, View], count: int) -> np.ndarray:
        if batch.tiles is not None:
            return np.broadcast_to(self._graph._checked_tiles(batch.tiles), count)
        written = [views[name] for name, declared in codelet.fields.items() if declared.is_written]
        if not written:
            rule = f"{codelet.name} writes nothing, so it has no tile"
            raise CompileError(rule, "name the tiles after the vertex")
        view = written[0]
        firsts = slice(None) if view._counts is None else offsets(view._counts)
        starts = np.append(view._starts, 0)  # the last groups may be empty
        return view.tensor._tiles_of(starts[firsts][:count])

    def _bind(self, bindings: np.ndarray, view: View, tiles: np.ndarray, what: str, field: Field) -> None:
        """Point each vertex at its piece, or at a temporary if it cannot use the piece in place."""
        tensor, size = view.tensor, view.tensor.type.bytes
        if view._counts is None:
            starts, lengths, intervals = view._starts, view._lengths, tensor._interval(view._starts)
            is_here = tensor._tiles[intervals] == tiles
            is_here &= starts + lengths <= tensor._bounds[intervals + 1]
            bindings["start"], bindings["value"] = tensor._address // size + starts, lengths
            bindings["phase"] = (starts - tensor._bounds[intervals]) * size
            if field.is_written:  # a store rewrites its whole word, whose first half may be another vertex's
                is_here &= bindings["phase"] % 4 == 0
            away = np.flatnonzero(~is_here & (lengths > 0))
            # Vertices of one tile that read the same piece share its temporary.
            (places, firsts, sizes), shared = _distinct(tiles[away], starts[away], lengths[away])
            pieces = View(tensor, firsts, sizes)
        else:
            bindings["value"] = np.bincount(ramps(view._counts)[0], view._lengths, len(tiles))
            away = np.flatnonzero(bindings["value"])
            places, sizes = tiles[away], bindings["value"][away]
            pieces, shared = view, np.arange(len(away))
        if not away.size:
            return
        temporary = self._new_temporary(f"{tensor.name} for {what}", tensor.type, sizes, places)
        self.temporaries.append(temporary)
        bindings["start"][away] = temporary._address // size + temporary._bounds[shared]
        bindings["phase"][away] = 0
        whole = as_view(temporary, what)
        if field.is_read:
            self.before.append(transfers_between(pieces, whole))
        if field.is_written:
            self.after.append(transfers_between(whole, pieces))


def check_tensor(graph: Graph, tensor: Tensor) -> None:
    if graph._tensors.get(tensor.name) is not tensor:
        fix = "make it with this graph's tensor method"
        raise CompileError(f"'{tensor.name}' belongs to another graph", fix)


def _distinct(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, as columns, and which of them each row is."""
    order, table = np.lexsort(columns[::-1]), np.stack(columns)
    is_new = np.diff(table[:, order], prepend=-1).any(axis=0)
    which = np.empty(len(order), np.int64)
    which[order] = np.cumsum(is_new) - 1
    return table[:, order[is_new]], which


def _check_names(batch: Batch, codelet: Codelet) -> None:
    known = [*codelet.fields, *codelet.parameters]
    if unknown := [name for name in batch.connections if name not in known]:
        raise CompileError(f"{codelet.name} has no field {unknown[0]}", suggest(unknown[0], known))
    if missing := [name for name in known if name not in batch.connections]:
        raise CompileError(f"{codelet.name}.{missing[0]} is not connected", f"add {missing[0]}=...")


def _parameter(batch: Batch, codelet: Codelet, name: str) -> np.ndarray:
    """As registers hold it."""
    type, given = codelet.parameters[name].type, batch.connections[name]
    if isinstance(given, Tensor | View) or (values := in_type(given, type)) is None:
        fix = f"give numbers that {type} holds"
        raise CompileError(f"{codelet.name}.{name} cannot be {quoted(given)}", fix)
    return values.ravel().view(f"u{type.bytes}") if type.is_float else values.ravel()


def _pieces(view: View) -> int:
    return len(view._starts if view._counts is None else view._counts)


def _count(batch: Batch, views: dict[str, View], values: dict[str, np.ndarray]) -> int:
    counts = {name: _pieces(view) for name, view in views.items()} | {n: len(v) for n, v in values.items()}
    counts |= {} if batch.tiles is None else {"tiles": len(batch.tiles)}
    if len(several := set(counts.values()) - {1}) > 1:
        listed = ", ".join(f"{name} {count:,}" for name, count in counts.items())
        fix = "give each one piece, or one for each vertex"
        raise CompileError(f"the numbers of vertices disagree: {listed}", fix)
    return several.pop() if several else 1


def _for_each(view: View, count: int) -> View:
    if _pieces(view) == count:
        return view
    counts = None if view._counts is None else np.tile(view._counts, count)
    return View(view.tensor, np.tile(view._starts, count), np.tile(view._lengths, count), counts)


def _spans(accesses: list[_Access]) -> np.ndarray:
    parts = [np.zeros(0, _SPAN)]
    for number, access in enumerate(accesses):
        spans, view = np.zeros(len(access.vertices), _SPAN), access.view
        spans["start"], spans["end"] = view._starts, view._starts + view._lengths
        spans["vertex"], spans["access"] = access.vertices, number
        parts.append(spans[view._lengths > 0])
    return np.concatenate(parts)
