"""One graph from the files of its edges, labels and features, which must agree on what the nodes are."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from gcn.files.contents import MAX_NODES, File
from gcn.files.edges import IGNORE, as_names, as_text, first_number, read_edges
from gcn.files.features import read_features
from gcn.files.labels import Rows, read_labels
from gcn.graphs import UNLABELLED, Network
from wsesim import InputError

MAX_MIB, MAX_FEATURES_MIB = 64, 512
_NO_NODE = re.compile(r"[#%].*|\W*|total|sum|mean|average", re.IGNORECASE)  # a comment or a table's foot
_TRAINING, _TEST, _UNUSED = range(3)
_SPLITS = {"train": _TRAINING, "training": _TRAINING, "test": _TEST, "testing": _TEST}
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "dev", ""), _UNUSED)


def from_files(
    edges: Path, labels: Path | None = None, features: Path | None = None, weights: str = "given"
) -> Network:
    found = read_edges(File(edges, MAX_MIB), weights != "ignore")
    names = np.unique(found.pairs) if found.nodes is None else found.nodes
    if len(names) > MAX_NODES:
        raise InputError(f"{edges} has {len(names):,} nodes", f"give at most {MAX_NODES:,}")
    network = Network(names, _places(names, found.pairs))
    if found.weights is not None and weights != "ignore":
        network = _with_weights(network, edges, found.weights, weights)
    return with_nodes(network, str(edges), features, labels, may_grow=found.nodes is None)


def with_nodes(
    network: Network,
    source: str,
    features: Path | None,
    labels: Path | None = None,
    *,
    may_grow: bool = False,
) -> Network:
    """`may_grow` if the graph's source, like an edge list, cannot tell of nodes without edges."""
    described = read_features(File(features, MAX_FEATURES_MIB)) if features else None
    labelled = read_labels(File(labels, MAX_MIB), set(network.names.astype(str).tolist())) if labels else None
    if described:
        network, places = _joined(network, source, described, may_grow)
        network = replace(network, features=_features(network.names, source, described, places))
        source, may_grow = f"{source} with {described.file}", False
        if described.classes and not labelled:
            network = _with_classes(network, described, places)
    if labelled:
        network, places = _joined(network, source, labelled, may_grow)
        network = _with_classes(network, labelled, places)
    return network


def _places(names: np.ndarray, some: np.ndarray) -> np.ndarray:
    order = np.argsort(names)
    return order[np.searchsorted(names, some, sorter=order)]


def _with_weights(network: Network, path: Path, weights: np.ndarray, merging: str) -> Network:
    """Each edge once. Both ways with one weight is how many files write an undirected edge."""

    def edge(at: int) -> str:
        return f"{path}: the edge from {' to '.join(map(_shown, network.names[network.edges[at]]))}"

    if (wrong := np.flatnonzero(~((weights >= 0) & (weights < 1e100)))).size:
        rule = f"{edge(wrong[0])} has the weight {weights[wrong[0]]:g}"
        raise InputError(rule, f"give finite weights that are not negative, or {IGNORE}")
    keys = np.sort(network.edges) @ [len(network.names), 1]
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    merged = np.zeros(len(firsts))
    (np.add if merging == "sum" else np.maximum).at(merged, which, weights)
    if merging == "given":
        ways = 2 * which + (network.edges[:, 0] > network.edges[:, 1])
        is_repeated = np.bincount(ways)[ways] > 1  # in one direction
        differs = ~np.isclose(weights, merged[which], rtol=1e-9, atol=0)
        if (torn := np.flatnonzero(is_repeated | differs)).size:
            given = " and ".join(f"{weight:g}" for weight in weights[which == which[torn[0]]][:4])
            fix = "edges are undirected, so say how to merge them, with --edge-weights sum, max or ignore"
            raise InputError(f"{edge(torn[0])} has the weights {given}", fix)
    return replace(network, edges=network.edges[firsts], weights=merged)


def _joined(network: Network, source: str, rows: Rows, may_grow: bool) -> tuple[Network, np.ndarray]:
    """The graph with the nodes that only these rows have, and each row's place among its nodes."""
    names, listed = network.names, _listed(network.names, source, rows)
    if not (strangers := np.setdiff1d(listed, names)).size:
        return network, _places(names, listed)
    rule = f"{rows.file} has node {_shown(strangers[0])}, and {source} does not"
    if not may_grow or any(_NO_NODE.fullmatch(name) for name in strangers.astype(str)):
        raise InputError(rule, f"remove it, or name the nodes as the graph does: {_examples(names)}")
    # Nodes that only one file has, on both sides, are more likely spelt or numbered in two ways.
    if (unlisted := np.setdiff1d(names, listed)).size:
        fix = (
            "name the nodes alike; to add one without edges, give every node a row, if need be with no class"
        )
        raise InputError(f"{rule}, while it lacks node {_shown(unlisted[0])}", fix)
    if len(grown := np.unique(listed)) > MAX_NODES:
        raise InputError(f"{rows.file} has {len(grown):,} nodes", f"give at most {MAX_NODES:,}")
    return replace(network, names=grown, edges=_places(grown, names)[network.edges]), _places(grown, listed)


def _shown(name: np.generic) -> str:
    return f"{name.item()!r:.60}"


def _examples(names: np.ndarray) -> str:
    return f"{_shown(names[0])} to {_shown(names[-1])}"


def _listed(names: np.ndarray, source: str, rows: Rows) -> np.ndarray:
    """The node of each row, in the type of `names`."""
    if rows.nodes is None:
        return _numbered(names, rows)
    if names.dtype.kind == "U":
        return as_text(rows.nodes)
    for node in rows.nodes:
        is_number = re.fullmatch(r"\d{1,18}|\d+\.0*|\d\.\d+e\+\d\d", node)
        if not is_number or float(node) % 1 or float(node) > 1e18:
            rule = f"{rows.file} has node {node[:60]!r}, and {source} has numbers"
            raise InputError(rule, "name the nodes alike")
    return np.array([int(node if node.isdecimal() else float(node)) for node in rows.nodes])


def _numbered(names: np.ndarray, rows: Rows) -> np.ndarray:
    """The nodes of rows that have no names."""
    count = len(rows.classes or ()) if rows.features is None else len(rows.features)
    if (first := first_number(names, count)) is None:
        rule = f"{rows.file} has {count:,} rows without names, for {len(names):,} nodes, {_examples(names)}"
        fix = "give a row for each number from 0 or 1 up, or a table with the node in each row"
        raise InputError(rule, fix)
    if rows.features is not None and count != len(names) == rows.features.shape[1]:
        rule = f"{rows.file} has {count:,} rows, and a column for each of the {len(names):,} nodes"
        raise InputError(rule, "transpose it, or write each node n without edges as 'n n' in the graph")
    return first + np.arange(count)


def _features(names: np.ndarray, source: str, rows: Rows, places: np.ndarray) -> np.ndarray:
    assert rows.features is not None
    counts = np.bincount(places, minlength=len(names))
    if (wrong := np.flatnonzero(counts != 1)).size:
        rule = (
            f"{rows.file} has {counts[wrong[0]] or 'no'} rows for node {_shown(names[wrong[0]])} of {source}"
        )
        raise InputError(rule, "give each node one row, which starts with the node")
    return rows.features[np.argsort(places)]


def _with_classes(network: Network, rows: Rows, places: np.ndarray) -> Network:
    given = np.array(rows.classes, object)
    if not (is_given := given != "").any():
        raise InputError(f"{rows.file} gives no node a class", "write a node and its class on each line")
    classes, numbers = np.unique(as_names(given[is_given]), return_inverse=True)
    if classes.dtype.kind == "U" and len(classes) == len(network.names) > 2:
        rule = f"{rows.file} gives each node a class of its own, so {_shown(classes[0])} looks like a name"
        raise InputError(rule, "head the column of the classes 'class'")
    truth = _one_each(network, rows, places[is_given], numbers, "classes")
    if rows.splits is None:
        return replace(network, classes=classes, truth=truth, split=None)
    if unknown := {split.lower() for split in rows.splits} - set(_SPLITS):
        raise InputError(
            f"{rows.file}: a split cannot be {min(unknown)[:60]!r}", "write train, test or validation"
        )
    kinds = np.array([_SPLITS[split.lower()] for split in rows.splits])
    split = _one_each(network, rows, places[is_given], kinds[is_given], "splits")
    if not (split == _TRAINING).any():
        raise InputError(
            f"{rows.file} has no node with a class for training", "write train in the column split"
        )
    return replace(network, classes=classes, truth=truth, split=(split == _TRAINING, split == _TEST))


def _one_each(network: Network, rows: Rows, places: np.ndarray, values: np.ndarray, what: str) -> np.ndarray:
    by_node = np.full(len(network.names), UNLABELLED)
    by_node[places] = values
    if (torn := places[by_node[places] != values]).size:
        raise InputError(
            f"{rows.file} gives node {_shown(network.names[torn[0]])} two {what}", "keep one of them"
        )
    return by_node
