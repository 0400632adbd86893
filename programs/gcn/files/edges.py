"""The edges of a graph, from any of the formats in which people publish them."""

import io
import re
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import numpy as np

from gcn.files.columns import Columns, check_name, is_name, meaning
from gcn.files.contents import MAX_NODES, File
from wsesim import InputError

EDGE_WEIGHTS = ("given", "sum", "max", "ignore")
MAX_NAME = 300
IGNORE = "pass --edge-weights ignore"
_WORDS = {
    "weight": "weights?|value|count|strength|similarity",
    "source": "source|src|from|start|node ?1",
    "target": "target|dst|dest|destination|to|end|node ?2",
    "class": "class",
    "remark": "id|index|unnamed|type|kind|label|time|timeset|timestamp|date|notes?|remarks?|comments?",
}
_GRAPH_FORMATS = {  # what each has near its start
    "GraphML": (r"<graphml\b", lambda file: nx.read_graphml(io.BytesIO(file.data), force_multigraph=True)),
    "GEXF": (r"<gexf\b", lambda file: nx.read_gexf(io.BytesIO(file.data))),
    "Pajek": (r"(?i)^\*vertices\b", lambda file: nx.parse_pajek(file.text.strip())),
    "GML": (
        r"^\s*graph\s*\[",
        lambda file: nx.parse_gml(file.text, "label" if "label" in file.text else "id"),
    ),
}
_THINGS = "item|product|movie|film|book|song|artist|tag"
_KONECT = re.compile(r"% *(sym|asym|bip)\s+(\w+).*(?:\n% *(\d{1,18})\s+(\d{1,18})\s+(\d{1,18}))?")
_SNAP = re.compile(r"(?m)^# *Nodes: *(\d{1,18})\s+Edges: *(\d{1,18})")
_FIRST_TIME = 10**8  # seconds since 1970


@dataclass(frozen=True)
class Edges:
    pairs: np.ndarray  # of names
    weights: np.ndarray | None = None
    nodes: np.ndarray | None = None  # all of them, if the file says which they are


def as_names(cells: Any) -> np.ndarray:
    """Numbers if all of them are, and otherwise text."""
    names = np.array(cells, object)
    is_numbered = all(len(cell) < 19 and cell.isdecimal() for cell in names.flat)
    return names.astype(np.int64) if is_numbered else as_text(names)


def as_text(cells: Any) -> np.ndarray:
    """In an array, each name takes the room of the longest."""
    names = np.array(cells, object)
    if len(longest := max(names.flat, key=len)) > MAX_NAME:
        rule = f"the name {longest[:60]!r} has {len(longest):,} characters"
        raise InputError(rule, f"keep to {MAX_NAME}, or check the file's separator")
    return names.astype(str)


def read_edges(file: File, is_weighted: bool) -> Edges:
    """Without `is_weighted`, the weights may be anything."""
    if (matrix := file.array()) is not None:
        return _from_matrix(file, matrix)
    for kind, (sign, read) in _GRAPH_FORMATS.items():
        if re.search(sign, file.text[:4096], re.MULTILINE):
            with file.read_as(kind):
                graph = read(file)
            return _from_networkx(file, list(graph.edges(data=True)), is_weighted, list(graph))
    if found := re.search(r"(?m)^[^#%\n][^{\n]*(.)\{(['\"]|\}\s*\Z)", file.text):
        return _with_attributes(file, found[1], is_weighted)
    if konect := _KONECT.match(file.text.lstrip()):
        return _from_konect(file, konect, is_weighted)
    columns = Columns(file, _WORDS, ("source", "target"))
    edges = _from_table(columns, _names_of_columns(columns, is_weighted), is_weighted)
    if snap := _SNAP.search(file.text):
        return _from_snap(file, edges, *map(int, snap.groups()))
    if not columns.headings:
        _check_for_doubts(file, edges)
    elif not columns.has_names:
        _check_for_two_sides(columns, edges)
    return edges


def _from_matrix(file: File, matrix: Any) -> Edges:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind == "U":
        rule = f"{file} holds {matrix.dtype} of shape {matrix.shape}, which is no adjacency matrix"
        raise InputError(rule, "give a square matrix of numbers, or write the pairs with numpy.savetxt")
    if isinstance(matrix, np.ndarray):
        pairs, weights = np.argwhere(matrix), matrix[matrix != 0]
    else:
        entries = matrix.tocoo()
        pairs, weights = np.column_stack([entries.row, entries.col]).astype(np.int64), entries.data
    first = int(file.is_matrix_market)
    is_pattern = (weights == 1).all()
    return Edges(
        pairs + first, None if is_pattern else weights.astype(float), np.arange(matrix.shape[0]) + first
    )


def _from_networkx(file: File, edges: list[Any], is_weighted: bool, nodes: list[Any] | None = None) -> Edges:
    """As in networkx, an edge that lacks a weight has 1."""
    names = [*(str(node) for edge in edges for node in edge[:2]), *map(str, nodes or ())]
    for name in set(names):
        check_name(str(file), "node", name)
    if not names:
        raise InputError(f"{file} has no node", "check that it is the right file")
    pairs, listed = np.split(as_names(names), [2 * len(edges)])
    given = [
        next((v for k, v in data.items() if str(k).lower() in ("weight", "value")), None)
        for *_, data in edges
    ]
    weights = None
    if is_weighted and any(weight is not None for weight in given):
        with file.read_as("a graph with weights", f"write numbers, or {IGNORE}"):
            weights = np.array([1 if weight is None else float(weight) for weight in given])
    return Edges(pairs.reshape(-1, 2), weights, np.unique(listed) if nodes else None)


def _with_attributes(file: File, separator: str, is_weighted: bool) -> Edges:
    """What networkx.write_edgelist writes. Its reader would skip a broken line, so each is read alone."""
    edges, text = [], re.sub(r"\bnp\.(?:float|u?int)\d+\(([^()]*)\)", r"\1", file.text)
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or (line.lstrip()[0] in "#%" and not re.match(r"\S\S.*\}\s*$", line)):
            continue
        try:
            graph = nx.parse_edgelist(
                [line.strip()], None, separator.strip(" ") or None, nx.DiGraph, str.strip
            )
            (edge,) = graph.edges(data=True)
        except (TypeError, ValueError):
            fix = "write a b {'weight': 2}, or use delimiter='\\t' if names hold spaces"
            raise InputError(f"{file}:{number}: {line[:60]!r} is no edge with attributes", fix) from None
        edges.append(edge)
    _check_marks(file, [edge[:2] for edge in edges])
    return _from_networkx(file, edges, is_weighted)


def _names_of_columns(columns: Columns, is_weighted: bool) -> list[str | None]:
    names = columns.meanings()
    if not columns.headings:
        widths = [len(cells) for cells in columns.top] or [2]
        ignored = [] if is_weighted else [None] * (min(widths) - 3)
        return [*names, "weight", *ignored] if widths[0] > 2 else names
    for at, heading in enumerate(columns.headings):
        is_doubtful = is_weighted and heading and not names[at] and "weight" not in names
        holds_numbers = any(
            cells[at : at + 1] and cells[at] and not is_name(cells[at]) for cells in columns.top
        )
        if is_doubtful and holds_numbers and {"source", "target"} <= set(names):
            rule = f"{columns.table.place}: the column {heading[:60]!r} could hold the edges' weights"
            raise InputError(rule, f"if so, call it 'weight'; if not, {IGNORE}")
    if len(columns.headings) == 2 and (wrong := {"weight", "class"} & {h.lower() for h in columns.headings}):
        rule = f"{columns.table.place}: the column {wrong.pop()!r} is no node"
        raise InputError(rule, "give the columns source and target")
    used = ("source", "target", "weight") if is_weighted else ("source", "target")
    return [name if name in used else None for name in names]


def _from_table(columns: Columns, names: list[str | None], is_weighted: bool) -> Edges:
    pairs, weights, has_weights = [], [], "weight" in names
    for place, row in columns.rows(names, ["weight"]):
        for name in ("source", "target", "weight")[: 2 + has_weights]:
            if name not in row:
                raise InputError(f"{place}: the {name} is missing", "give every row the same columns")
            if name != "weight":
                columns.check(place, name, row[name])
        pairs.append((row["source"], row["target"]))
        if columns.has_names and not columns.headings:
            _check_one_kind(place, (pairs[0][0], *pairs[-1]))
        if has_weights:
            try:
                weights.append(float(row["weight"]))
            except ValueError:
                fix = "write a number, or name the columns in a line of headings"
                raise InputError(f"{place}: the weight cannot be {row['weight'][:60]!r}", fix) from None
    if columns.has_names:
        _check_marks(columns.file, pairs)
        rest = pairs if columns.headings else pairs[1:]
        columns.check_first_row(pairs[0], {node for pair in rest for node in pair})
    return Edges(as_names(pairs), np.array(weights) if has_weights and is_weighted else None)


def _check_marks(file: File, pairs: list[Any]) -> None:
    for mark in "#%":
        marked = next((source for source, _ in pairs if source.startswith(mark)), None)
        if marked and not any(target.startswith(mark) for _, target in pairs):
            fix = f"put a space after the {mark} of a comment, or write one such name as a target"
            raise InputError(f"{file}: {marked[:60]!r} could be a node, or start a comment", fix)


def _check_one_kind(place: str, nodes: tuple[str, ...]) -> None:
    examples = {node.isdecimal(): node for node in nodes}
    if len(examples) > 1:
        rule = f"{place}: the node {examples[True]:.60} is a number, and {examples[False][:60]!r} is not"
        raise InputError(rule, "if both are nodes, name the columns source and target in a line of headings")


def _check_for_doubts(file: File, edges: Edges) -> None:
    """Of a table without headings."""
    fix = "name the columns in a line of headings"
    if edges.weights is not None and edges.weights.min() >= _FIRST_TIME:
        raise InputError(f"{file}: the third column could hold weights or times", f"{fix}, or {IGNORE}")
    (a, b), rest = edges.pairs[0].tolist(), edges.pairs[1:]
    if edges.pairs.dtype.kind != "i" or not len(rest):
        return
    # As a count of nodes and one of edges. With a third column, it would be the line of Matrix Market.
    readings = [(a, b), (b, a)] if edges.weights is None else [(a, edges.weights[0])] * (a == b)
    if any(count == len(rest) and (n >= rest.max() or n == len(np.unique(rest))) for n, count in readings):
        rule = f"{file}: the first pair, {a} {b}, could be the counts of nodes and edges"
        raise InputError(rule, "if so, remove it; if it is an edge, put the line 'source target' above it")


def _check_for_two_sides(columns: Columns, edges: Edges) -> None:
    """User 1 is not item 1."""
    things = [heading for heading in columns.headings if meaning(heading, {"thing": _THINGS})]
    if len(things) == 1 and len(columns.headings) == 2 and np.intersect1d(*edges.pairs.T).size:
        rule = f"{columns.table.place}: {things[0][:60]!r} suggests that each column numbers its own nodes"
        raise InputError(
            rule, "if so, put the line '% bip unweighted' on top; if not, head them source and target"
        )


def _from_konect(file: File, header: re.Match[str], is_weighted: bool) -> Edges:
    """Its columns are the two nodes, and then perhaps a weight and a time."""
    structure, kind, lines, *sides = header.groups()
    file.text = file.text.replace("\t", " ")  # it mixes the two
    columns = Columns(file, _WORDS, ("source", "target"))
    if kind == "dynamic":
        raise InputError(f"{file}:1: its edges come and go in time", "keep those of one moment")
    has_weights = is_weighted and kind != "unweighted" and any(len(cells) > 2 for cells in columns.top)
    edges = _from_table(columns, ["source", "target", "weight" if has_weights else None, None], is_weighted)
    if lines and int(lines) != len(edges.pairs):
        rule = f"{file}:2: the graph is to have {lines:.20} edges, and has {len(edges.pairs)}"
        raise InputError(rule, "check that the file is whole, or remove that line")
    if structure != "bip":
        return replace(edges, nodes=_stated_nodes(file, edges.pairs, int(sides[0]), 1)) if lines else edges
    pairs, nodes = [], []
    for side, ends, count in zip(("left:", "right:"), edges.pairs.T, sides, strict=True):
        pairs.append(np.char.add(side, ends.astype(str)))
        numbers = _stated_nodes(file, ends, int(count), 1) if count else np.unique(ends)
        nodes.append(np.char.add(side, numbers.astype(str)))
    return Edges(np.column_stack(pairs), edges.weights, np.concatenate(nodes))


def _from_snap(file: File, edges: Edges, nodes: int, count: int) -> Edges:
    """Some of its files count an edge once, although they list it both ways."""
    if count != len(edges.pairs) and count != len(np.unique(np.sort(edges.pairs), axis=0)):
        rule = f"{file}: a comment says that the graph has {count} edges, and it has {len(edges.pairs)}"
        raise InputError(rule, "check that the file is whole, or remove the comment")
    return replace(edges, nodes=_stated_nodes(file, edges.pairs, nodes, first_number(edges.pairs, nodes)))


def first_number(names: np.ndarray, count: int) -> int | None:
    """Whether so many nodes, among them these, are numbered from 0 or from 1, if the names tell."""
    if names.dtype.kind != "i" or names.max() > count:
        return None
    is_from_0, is_from_1 = names.min() == 0, names.max() == count
    return None if is_from_0 == is_from_1 else int(is_from_1)


def _stated_nodes(file: File, ends: np.ndarray, count: int, first: int | None) -> np.ndarray:
    """Those without edges are the numbers that are left."""
    if len(joined := np.unique(ends)) == count:
        return joined
    if first is not None and count <= MAX_NODES and np.isin(joined, nodes := first + np.arange(count)).all():
        return nodes
    rule = f"{file}: the graph is to have {count} nodes, and its edges join {len(joined)}"
    raise InputError(rule, "remove the line of counts, and write a node n without edges as 'n n'")
