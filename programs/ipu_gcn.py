"""Training a two-layer graph convolutional network (Kipf and Welling) on the tiles of one or more IPUs.

A graph without features gets random ones, and one without classes gets some that follow from its features.
"""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from _checks import difference, disagreement, number, one_of, require
from gcn import graphs, sparse
from gcn.files import EDGE_WEIGHTS, from_files, with_nodes
from gcn.graphs import UNLABELLED, Network
from gcn.placement import MAPPINGS, NODES_A_TILE, place
from gcn.reference import Reference
from gcn.training import Training
from wsesim import InputError, Program, Result, f16, f32, option
from wsesim.ipu import Graph, Runtime

MAX_FEATURES = 10_000
MAX_WIDTH = 4096
MAX_EDGES = 10_000_000
MAX_REPLICAS = 64
TOLERANCES = {"f32": 1e-4, "f16": 5e-2}  # of the first gradients, against the largest of each matrix


class IpuGcn(Program):
    """Trains a graph convolutional network with a sparse adjacency, and checks its gradients."""

    edges: Path | None = option(None, "an edge list, a matrix or a graph file (default: a generated graph)")
    labels: Path | None = option(None, "with --edges, a file with a node and its class on each line")
    node_features: Path | None = option(
        None, "a table or a matrix with a row for each node (default: random)"
    )
    edge_weights: Literal["given", "sum", "max", "ignore"] = option(
        "given", "use the file's; merge those of an edge that it repeats; or give each edge the weight 1"
    )
    test_share: float | None = option(None, "of the labelled nodes, to keep out of the training for a test")
    karate: bool = option(False, "use Zachary's karate club")
    nodes: int = option(4096, "of the generated graph")
    degree: float = option(8.0, "its mean degree, before repeated edges are dropped")
    exponent: float = option(3.0, "of the power law of its degrees; the nearer to 2, the larger the hubs")
    features: int = option(128, "of a node, if the graph brings none")
    hidden: int = option(256, "activations of a node")
    classes: int = option(16, "if the graph brings none")
    dtype: Literal["f32", "f16"] = option("f32", "of weights and activations")
    stochastic_rounding: bool = option(False, "round to f16 at random")
    steps: int = option(10, "of AdamW, each over the whole graph")
    rate: float = option(0.01, "the learning rate")
    decay: float = option(0.01, "the weight decay")
    replicas: int = option(1, "of the network, which share the nodes and add up their gradients")
    tiles: int | None = option(
        None, f"of a replica (default: one for {NODES_A_TILE} nodes up to an IPU, or more if memory needs it)"
    )
    mapping: Literal["dealt", "blocks", "edges"] = option("dealt", "of the nodes to tiles")
    seed: int = option(0, "of the graph, the features, the weights, the split and the rounding")

    def __post_init__(self) -> None:
        require(self, "nodes steps" + " tiles" * (self.tiles is not None))
        require(self, "features", high=MAX_FEATURES)
        require(self, "hidden classes", high=MAX_WIDTH)
        require(self, "replicas", high=MAX_REPLICAS)
        require(self, "seed", 0, 2**32)
        number(self.degree, "degree", 0, 2 * MAX_EDGES // self.nodes)
        number(self.exponent, "exponent", 1.5, 1000)
        number(self.rate, "rate", 0, 1000)
        number(self.decay, "decay", 0, 1000)
        number(self.test_share or 0, "test-share", 0, 1)
        if self.karate and self.edges:
            raise InputError("--karate and --edges both name a graph", "keep one")
        if self.labels and not self.edges:
            raise InputError("--labels has no graph to belong to", "add --edges")
        if self.stochastic_rounding and self.dtype != "f16":
            raise InputError("only f16 is rounded at random", "add --dtype f16")
        one_of(self.dtype, "dtype", tuple(TOLERANCES))
        one_of(self.mapping, "mapping", MAPPINGS)
        one_of(self.edge_weights, "edge-weights", EDGE_WEIGHTS)

    def build(self, graph: Graph) -> None:
        rng, graph.seed = np.random.default_rng(self.seed), self.seed
        real: Any = f16 if self.dtype == "f16" else f32
        self._network = network = self._read_network(rng)
        self._classes = np.arange(self.classes) if network.classes is None else network.classes
        nodes, classes = len(network.names), len(self._classes)
        features = self.features if network.features is None else network.features.shape[1]
        self._check_sizes(network, real)
        self._adjacency = adjacency = sparse.adjacency(nodes, network.edges, network.weights)
        shapes = {"w1": (features, self.hidden), "b1": (1, self.hidden)}
        shapes |= {"w2": (self.hidden, classes), "b2": (1, classes)}
        replicas = place(graph, adjacency, shapes, real.bytes, self.replicas, self.tiles, self.mapping)

        if (x := network.features) is None:
            x = rng.standard_normal((nodes, features), np.float32)
        self._x, self._weights = x.astype(real.dtype), {}
        for name, (rows, width) in shapes.items():
            values = rng.standard_normal((rows, width)) / np.sqrt(rows)
            self._weights[name] = (values if name[0] == "w" else np.zeros(width)).astype(real.dtype)
        if network.truth is None:
            scores = self._x @ rng.standard_normal((features, classes))
            self._truth = (adjacency @ (adjacency @ scores)).argmax(axis=1)
        else:
            self._truth = network.truth
        self._is_training, self._is_test = self._split(network, rng)
        self._labels = np.where(self._is_training, self._truth, UNLABELLED)
        settings: Any = {"is_stochastic": self.stochastic_rounding, "rate": self.rate, "decay": self.decay}
        self._training = Training(graph, adjacency, replicas, self._labels, shapes, real=real, **settings)

    def _read_network(self, rng: np.random.Generator) -> Network:
        labels, features = (Path(path) if path else None for path in (self.labels, self.node_features))
        if self.edges:
            return from_files(Path(self.edges), labels, features, self.edge_weights)
        if self.karate:
            return with_nodes(graphs.karate_club(), "the karate club", features)
        generated = graphs.power_law(self.nodes, self.degree, self.exponent, rng)
        return with_nodes(generated, "the generated graph", features)

    def _check_sizes(self, network: Network, real: Any) -> None:
        if self.replicas > len(network.names):
            raise InputError(f"{len(network.names)} nodes cannot go to {self.replicas} replicas", "use fewer")
        if len(self._classes) > MAX_WIDTH:
            rule = f"the nodes have {len(self._classes):,} classes, and may have {MAX_WIDTH:,}"
            raise InputError(rule, "check which column is the class")
        if network.features is None:
            return
        if (count := network.features.shape[1]) > MAX_FEATURES:
            raise InputError(f"{self.node_features} has {count:,} features", f"keep at most {MAX_FEATURES:,}")
        if (largest := float(abs(network.features).max())) > float(np.finfo(real.dtype).max):
            raise InputError(f"{self.node_features} holds {largest:g}, which {real} cannot", "scale it down")

    def _split(self, network: Network, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Whether each node is for training, and whether for the test."""
        if network.split and self.test_share is None:
            return network.split
        if network.split and not self.karate:
            raise InputError("the labels and --test-share both say which nodes to test", "keep one")
        is_labelled, is_test = self._truth != UNLABELLED, np.zeros(len(self._truth), bool)
        labelled = rng.permutation(np.flatnonzero(is_labelled))
        count = round((self.test_share or 0) * len(labelled))
        if self.test_share and not 0 < count < len(labelled):
            rule = f"--test-share {self.test_share:g} of {len(labelled):,} labelled nodes leaves none"
            raise InputError(
                f"{rule} {'to train on' if count else 'to test'}", "choose a share nearer to 0.5"
            )
        is_test[labelled[:count]] = True
        return is_labelled & ~is_test, is_test

    def host(self, runtime: Runtime) -> dict[str, Any]:
        training, losses = self._training, []

        def read(matrices: Any) -> dict[str, np.ndarray]:
            return {n: runtime.read(m.tensor).reshape(self._weights[n].shape) for n, m in matrices.items()}

        training.write(runtime, self._x, self._weights)
        for step in range(self.steps):
            runtime.launch("train")
            losses.append(float(training.read(runtime, "loss")[self._is_training].mean(dtype=float)))
            if step == 0:
                step_cycles, gradients = runtime.cycles, read(training.gradients)
            if not np.isfinite(losses[-1]):
                break
        runtime.launch("forward")
        self._logits = training.read(runtime, "logits")
        reference = Reference(self._adjacency, self._x, self._labels)
        _, expected = reference.loss_and_gradients(self._weights)
        return {
            "nodes": len(self._truth),
            "edges": (len(self._adjacency.columns) - len(self._truth)) // 2,
            "weighted": self._network.weights is not None,
            "largest_degree": self._adjacency.lengths.max() - 1,
            "features": self._x.shape[1],
            "losses": losses,
            "training_accuracy": self._accuracy(self._logits, self._is_training),
            **self._test(reference, len(losses)),
            "gradient_error": np.max([difference(gradients[name], expected[name]) for name in expected]),
            "step_cycles": step_cycles,
            "tile_balance": runtime.profile().tile_balance,
            "names": self._network.names,
            "predictions": self._classes[self._logits.argmax(axis=1)],
            "classes": self._classes,
            "is_training": self._is_training,
            "is_test": self._is_test,
            **read(training.weights),
            **{f"gradient_{name}": values for name, values in gradients.items()},
        }

    def _accuracy(self, logits: np.ndarray, is_counted: np.ndarray) -> float:
        return (logits.argmax(axis=1) == self._truth)[is_counted].mean()

    def _test(self, reference: Reference, steps: int) -> dict[str, float]:
        if not self._is_test.any():
            return {}
        with np.errstate(all="ignore"):  # if it diverges, so has the run, which then fails
            logits = reference.logits(reference.trained(self._weights, steps, self.rate, self.decay))
        return {
            "test_accuracy": self._accuracy(self._logits, self._is_test),
            "reference_test_accuracy": self._accuracy(logits, self._is_test),
        }

    def find_failure(self, result: Result) -> str | None:
        losses, weights = result.program["losses"], [result.arrays[name] for name in self._weights]
        if not all(np.isfinite(values).all() for values in (losses, *weights, self._logits)):
            return f"the training has diverged to NaN or infinity in step {len(losses)}; lower --rate"
        return disagreement(result.program["gradient_error"], TOLERANCES[self.dtype])
