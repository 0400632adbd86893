"""The graphs to learn on."""

from dataclasses import dataclass

import networkx as nx
import numpy as np

UNLABELLED = -1


@dataclass(frozen=True)
class Network:
    names: np.ndarray  # of the nodes, as the user knows them
    edges: np.ndarray  # pairs of places among the names
    weights: np.ndarray | None = None  # of the edges
    features: np.ndarray | None = None
    classes: np.ndarray | None = None  # their names
    truth: np.ndarray | None = None  # each node's place among the classes, or UNLABELLED
    split: tuple[np.ndarray, np.ndarray] | None = None  # whether each node is for training, and for the test


def karate_club() -> Network:
    """Zachary's, where only the two leaders are for training."""
    club = nx.karate_club_graph()
    truth = np.array([club.nodes[member]["club"] == "Officer" for member in club], np.int64)
    is_leader = np.isin(members := np.arange(len(club)), [0, len(club) - 1])
    return Network(
        members, np.array(club.edges), classes=np.arange(2), truth=truth, split=(is_leader, ~is_leader)
    )


def power_law(nodes: int, degree: float, exponent: float, rng: np.random.Generator) -> Network:
    """Chung and Lu's model: each edge picks both its ends in proportion to their expected degrees."""
    shares = rng.permutation(np.arange(1.0, nodes + 1) ** (-1 / (exponent - 1)))
    edges = rng.choice(nodes, (round(nodes * degree / 2), 2), p=shares / shares.sum())
    return Network(np.arange(nodes), edges)
