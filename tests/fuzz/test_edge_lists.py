"""Edge lists and labels. Those that are accepted become a graph, and now and then train on an IPU."""

import numpy as np

from fuzz.commands import STORED, wsesim
from fuzz.harness import fuzz
from fuzz.mutations import spoil_file
from gcn import graphs

SMALL = ["--features=4", "--hidden=4", "--classes=2", "--steps=1"]


def test_edge_lists(tmp_path):
    samples = {tmp_path / name: (STORED / f"{name}-1.txt").read_text() for name in ("edges", "labels")}
    edges, labels = samples

    def edge_list(rng):
        victim, separator = rng.choice((edges, edges, labels)), rng.choice(" ,;\t")
        for path, text in samples.items():
            text = text.replace(" ", separator)
            path.write_bytes(spoil_file(rng, text) if path == victim else text.encode())
        is_labelled = victim == labels or rng.random() < 0.3
        network = graphs.from_files(edges, labels if is_labelled else None)
        nodes = len(network.names)
        adjacency = graphs.Adjacency.of(nodes, network.edges)
        assert np.isfinite(adjacency @ np.ones((nodes, 1))).all()
        tiles = rng.randint(1, nodes)
        assert len(set(graphs.tiles_of_nodes(adjacency.degrees, tiles, rng.choice(graphs.MAPPINGS)))) == tiles
        if rng.random() < 0.005:
            wsesim("run", "ipu_gcn", f"--edges={edges}", *[f"--labels={labels}"] * is_labelled, *SMALL)

    fuzz(edge_list, trials=60)
