"""Which nodes each replica works on, how many tiles it needs, and which of them holds each node."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gcn.dense_product import largest_block
from gcn.sparse import Sparse
from gcn.sparse_product import LONGEST_CHUNK
from wsesim import InputError
from wsesim.ipu import Graph

MAPPINGS = ("dealt", "blocks", "edges")
NODES_A_TILE = 16
STORED_SHARE = 1 / 4  # of a tile's memory; the rest is for what the products fetch, and for their terms
_CODE_BYTES = 128  # of tables, vertices and exchange code, at most, for a node or an entry of the adjacency

Shapes = Mapping[str, tuple[int, int]]  # of the weights


class Layer(NamedTuple):
    """Nodes, in the order of their tiles."""

    nodes: np.ndarray
    tiles: np.ndarray


@dataclass(frozen=True)
class Replica:
    """It classifies a batch of nodes, from the activations one hop away and the features two hops away."""

    tiles: np.ndarray
    batch: Layer
    hidden: Layer
    inputs: Layer


def place(
    graph: Graph, adjacency: Sparse, shapes: Shapes, size: int, replicas: int, tiles: int | None, mapping: str
) -> list[Replica]:
    """`size` is the bytes of a value, and `tiles` are those of each replica."""
    layers = []
    for batch in np.array_split(np.arange(len(adjacency.lengths)), replicas):
        hidden = np.unique(adjacency.take(batch).columns)
        layers.append((batch, hidden, np.unique(adjacency.take(hidden).columns)))
    sharing = -(-replicas // graph.ipus)  # replicas on an IPU
    most = max(graph.ipus // replicas, 1) * graph.tiles_per_ipu // sharing
    if not most or (tiles or 0) > most:
        rule = f"{graph.machine.name} has only {most:,} tiles" + " for each replica" * (replicas > 1)
        raise InputError(rule, "ask for fewer, or choose a larger --machine")
    if tiles is None:
        degrees = max((adjacency.lengths[inputs] for _, _, inputs in layers), key=len)
        wanted = min(-(-len(degrees) // NODES_A_TILE), graph.tiles_per_ipu)
        tiles = min(max(wanted, _tiles_needed(graph, degrees, shapes, size, replicas, most)), most)

    placed, ipus = [], -(-tiles // graph.tiles_per_ipu)
    for number, nodes in enumerate(layers):
        first = number // sharing * ipus * graph.tiles_per_ipu + number % sharing * tiles
        own = first + np.arange(tiles)
        placed.append(Replica(own, *(_layer(each, adjacency.lengths[each], own, mapping) for each in nodes)))
    return placed


def _tiles_needed(
    graph: Graph, degrees: np.ndarray, shapes: Shapes, size: int, replicas: int, most: int
) -> int:
    (features, hidden), (_, classes), sram = shapes["w1"], shapes["w2"], graph.machine["sram.bytes"]
    weights = sum(map(math.prod, shapes.values()))
    # Beside a weight lie its gradient and two moments, and with replicas a copy of it and of the gradient.
    tensors = len(degrees) * size * (2 * features + 3 * hidden + 4 * classes)
    tensors += weights * (size + 12 if replicas == 1 else size + 4 + (size + 12) // replicas + 1)
    if tensors > most * sram:
        rule = (
            f"the activations and weights take {tensors / 1e6:,.1f} MB, "
            f"and {most:,} tiles of {graph.machine.name} have {most * sram / 1e6:,.1f} MB"
        )
        raise InputError(rule, "choose a larger --machine, fewer --hidden, or --dtype f16")
    code = _CODE_BYTES * (int(degrees.sum()) + len(degrees) * (1 + weights // largest_block(sram)))
    chunks = 2 * size * (features + 2 * classes) * int(degrees.sum()) // LONGEST_CHUNK
    return math.ceil((tensors + code + chunks) / (STORED_SHARE * sram))


def _layer(nodes: np.ndarray, degrees: np.ndarray, tiles: np.ndarray, mapping: str) -> Layer:
    count = min(len(tiles), len(nodes))
    seats = tiles_of_nodes(degrees, count, mapping) * len(tiles) // count
    order = np.argsort(seats, kind="stable")
    return Layer(nodes[order], tiles[seats[order]])


def tiles_of_nodes(degrees: np.ndarray, tiles: int, mapping: str) -> np.ndarray:
    """Every tile gets a node."""
    places = np.arange(len(degrees))
    if mapping == "blocks":  # equal runs of nodes
        return places * tiles // len(degrees)
    if mapping == "edges":  # runs with equal numbers of edges, where a hub leaves no tile empty
        wanted = np.searchsorted(np.cumsum(degrees), np.arange(tiles) * degrees.sum() / tiles, "right")
        slack = np.maximum.accumulate(wanted - np.arange(tiles)).clip(0, len(degrees) - tiles)
        return np.searchsorted(slack + np.arange(tiles), places, "right") - 1
    rounds, seats = np.divmod(np.argsort(np.argsort(-degrees, kind="stable")), tiles)
    return np.where(rounds % 2, tiles - 1 - seats, seats)  # dealt like cards, back and forth by degree
