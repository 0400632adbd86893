"""Edge lists and labels. Those that are accepted become a graph, and now and then train on an IPU."""

import numpy as np

from fuzz.commands import STORED, wsesim
from fuzz.harness import fuzz
from fuzz.mutations import spoil_file
from gcn import sparse
from gcn.files import from_files
from gcn.placement import MAPPINGS, tiles_of_nodes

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
        network = from_files(edges, labels if is_labelled else None)
        nodes = len(network.names)
        adjacency = sparse.adjacency(nodes, network.edges, network.weights)
        assert np.isfinite(adjacency @ np.ones((nodes, 1))).all()
        tiles = rng.randint(1, nodes)
        assert len(set(tiles_of_nodes(adjacency.lengths, tiles, rng.choice(MAPPINGS)))) == tiles
        if rng.random() < 0.005:
            wsesim("run", "ipu_gcn", f"--edges={edges}", *[f"--labels={labels}"] * is_labelled, *SMALL)

    fuzz(edge_list, trials=60)


def test_published_graphs_and_features(tmp_path):
    numbered = "1 a\n2 b\n3 a\n", "id,x,y,class\n1,0.5,1,a\n2,1,0,b\n3,2,2,a\n"
    named = "node,class,split\noak,0,train\nelm,1,test\n", "oak\t1\t0\tred\nelm\t0\t1\tred\nash\t1\t1\ttan\n"
    samples = [
        ("%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 2 4\n", *numbered),
        ("% sym posweighted\n% 2 3 3\n1 2 0.5 99\n2 3 4 99\n", *numbered),
        ("# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n", *numbered),
        (
            "graph [\nnode [ id 1 ]\nnode [ id 2 ]\nnode [ id 3 ]\nedge [ source 1 target 2 value 3 ]\n]",
            *numbered,
        ),
        ("Source,Target,Type,Weight\noak,elm,Undirected,2\nelm,ash,Undirected,1\n", *named),
        ("oak elm {'weight': 2}\nelm ash {}\n", *named),
    ]
    paths = [tmp_path / name for name in ("edges", "labels", "features")]

    def files(rng):
        victim = rng.choice(paths)
        for path, text in zip(paths, rng.choice(samples), strict=True):
            path.write_bytes(spoil_file(rng, text) if path == victim else text.encode())
        network = from_files(*(path if path in (victim, paths[0]) else None for path in paths))
        nodes = len(network.names)
        x = np.ones((nodes, 1)) if network.features is None else network.features
        assert len(x) == nodes == len(set(network.names))
        assert not np.isnan(sparse.adjacency(nodes, network.edges, network.weights) @ x).any()

    fuzz(files, trials=60)
