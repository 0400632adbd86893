"""One step of training: the replicas find the gradients of their batches, and AdamW takes the sum."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gcn.dense_product import multiply_dense
from gcn.graphs import UNLABELLED
from gcn.placement import Layer, Replica, Shapes
from gcn.reference import FIRST_DECAY, SECOND_DECAY
from gcn.sparse import Sparse
from gcn.sparse_product import add_up, multiply_sparse
from gcn.team import Matrix, Schedule, Team
from gcn.vertices import AdamW, CrossEntropy, Gelu, Scale
from wsesim import f32
from wsesim.ipu import Copy, Graph, Runtime

Matrices = Mapping[str, Matrix]


class Training:
    """Exports the programs `forward` and `train`.

    The weights, their gradients and AdamW's moments are spread over all tiles. If there are several replicas,
    each has a copy of the weights, and gradients of its own.
    """

    def __init__(
        self,
        graph: Graph,
        adjacency: Sparse,
        replicas: list[Replica],
        labels: np.ndarray,
        shapes: Shapes,
        *,
        real: Any,
        is_stochastic: bool,
        rate: float,
        decay: float,
    ) -> None:
        passes, update, count = Schedule(is_stochastic), Schedule(is_stochastic), len(replicas)
        everyone = Team(graph, np.concatenate([replica.tiles for replica in replicas]), update)
        teams = [Team(graph, r.tiles, passes, f"replica {n}" * (count > 1)) for n, r in enumerate(replicas)]

        def for_each_weight(name: str, type: Any, teams: list[Team]) -> Matrices:
            return {
                key: everyone.matrix(
                    name.format(key), type, np.hstack([t.spread(rows) for t in teams]), width
                )
                for key, (rows, width) in shapes.items()
            }

        self.weights = copies = for_each_weight("{}", real, [everyone])
        self.gradients = terms = for_each_weight("d_{}", f32, [everyone])
        sharing = []
        if count > 1:
            copies = for_each_weight("{} copies", real, teams)
            terms = for_each_weight("d_{} terms", f32, teams)
            for key, (rows, _) in shapes.items():
                source = self.weights[key].rows(np.zeros(count, int), rows)
                sharing.append(Copy(source, copies[key].tensor, name="share weights"))
                add_up(everyone, "reduce gradients", self.gradients[key], terms[key])

        self._passes = [
            _Pass(team, adjacency, replica, real, {key: m.split(count)[n] for key, m in copies.items()})
            for n, (team, replica) in enumerate(zip(teams, replicas, strict=True))
        ]
        for each in self._passes:
            each.forward(labels)
        graph.export("forward", [sharing, passes.steps()])
        for n, each in enumerate(self._passes):
            each.backward({key: matrix.split(count)[n] for key, matrix in terms.items()})

        first, second = (for_each_weight(f"{{}} {name}", f32, [everyone]) for name in ("first", "second"))
        powers = everyone.matrix("powers", f32, everyone.tiles[:1], 2, initial=1)
        decays = everyone.matrix("decays", f32, powers.tiles, 2, initial=[FIRST_DECAY, SECOND_DECAY])
        everyone.step("adamw").add(Scale(f32), values=powers.tensor, factors=decays.tensor)
        adamw, vertex = everyone.step("adamw"), AdamW(real, int((labels != UNLABELLED).sum()), rate, decay)
        state = {"weights": self.weights, "gradient": self.gradients, "first": first, "second": second}
        for key in shapes:
            adamw.add(vertex, powers=powers.tensor, **{name: m[key].by_tile() for name, m in state.items()})
        graph.export("train", [sharing, passes.steps(), update.steps()])

    def write(self, runtime: Runtime, x: np.ndarray, weights: Mapping[str, np.ndarray]) -> None:
        for name, matrix in self.weights.items():
            runtime.write(matrix.tensor, weights[name])
        for each in self._passes:
            runtime.write(each.x.tensor, x[each.replica.inputs.nodes])

    def read(self, runtime: Runtime, name: str) -> np.ndarray:
        """The `logits` or the `loss` of every node."""
        nodes = np.concatenate([each.replica.batch.nodes for each in self._passes])
        values = np.concatenate([runtime.read(getattr(each, name).tensor) for each in self._passes])
        return values[np.argsort(nodes)]


class _Pass:
    """One replica's way through the network, and back.

    With the adjacency A, z = A x w1 + b1 and h = gelu(z), and the logits are A h w2 + b2. `ax` and `hw`
    are the products on the way, and `d_` marks the gradient of the loss by a matrix.
    """

    def __init__(self, team: Team, adjacency: Sparse, replica: Replica, real: Any, weights: Matrices) -> None:
        self.team, self.replica, self.real, self.weights = team, replica, real, weights
        self.first_hop = adjacency.part(replica.hidden.nodes, replica.inputs.nodes)
        self.second_hop = adjacency.part(replica.batch.nodes, replica.hidden.nodes)
        features, hidden, classes = len(weights["w1"].tiles), weights["w1"].width, weights["w2"].width

        def by_node(layer: Layer, width: int, *names: str) -> list[Matrix]:
            return [team.matrix(name, real, layer.tiles, width) for name in names]

        self.x = team.matrix("x", real, replica.inputs.tiles, features)
        self.ax = team.matrix("ax", real, replica.hidden.tiles, features)
        self.z, self.h, self.d_z = by_node(replica.hidden, hidden, "z", "h", "d_z")
        self.hw, self.d_hw = by_node(replica.hidden, classes, "hw", "d_hw")
        self.logits, self.d_logits = by_node(replica.batch, classes, "logits", "d_logits")
        self.loss = team.matrix("loss", f32, replica.batch.tiles, 1)

    def forward(self, labels: np.ndarray) -> None:
        team, (w1, b1, w2, b2) = self.team, self.weights.values()
        multiply_sparse(team, "aggregate 1", self.ax, self.first_hop, self.x)
        multiply_dense(team, "dense 1", self.z, self.ax, w1)
        team.step("gelu").add(Gelu(self.real), h=self.h.rows(), z_then_slope=self.z.rows(), bias=b1.rows())
        multiply_dense(team, "dense 2", self.hw, self.h, w2)
        multiply_sparse(team, "aggregate 2", self.logits, self.second_hop, self.hw)
        fields = {"logits": self.logits.rows(), "gradient": self.d_logits.rows(), "loss": self.loss.rows()}
        own_labels = labels[self.replica.batch.nodes]
        team.step("loss").add(CrossEntropy(self.real), **fields, bias=b2.rows(), label=own_labels)

    def backward(self, gradients: Matrices) -> None:
        team = self.team
        multiply_sparse(team, "aggregate back", self.d_hw, self.second_hop.transposed(), self.d_logits)
        multiply_dense(team, "dense back", self.d_z, self.d_hw, self.weights["w2"].turned)
        team.step("gelu back").add(Scale(self.real), values=self.d_z.rows(), factors=self.z.rows())
        for layer, inputs, d_product, d_sum in (
            (1, self.ax, self.d_z, self.d_z),
            (2, self.h, self.d_hw, self.d_logits),
        ):
            ones = team.matrix(f"ones {layer}", self.real, d_sum.tiles, 1, initial=1)
            multiply_dense(team, f"gradient w{layer}", gradients[f"w{layer}"], inputs.turned, d_product)
            multiply_dense(team, f"gradient b{layer}", gradients[f"b{layer}"], ones.turned, d_sum)
