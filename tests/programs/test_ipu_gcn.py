"""Training a graph convolutional network on the IPU."""

import networkx as nx
import numpy as np
import pytest

from gcn import graphs, sparse
from gcn.placement import MAPPINGS, tiles_of_nodes
from gcn.reference import Reference
from ipu_gcn import IpuGcn
from wsesim import InputError, run
from wsesim.ipu import Graph, Runtime

SMALL = {"nodes": 96, "features": 12, "hidden": 20, "classes": 3}
WEIGHTS = ("w1", "b1", "w2", "b2")


def test_the_references_gradients_are_the_slopes_of_its_loss():
    rng = np.random.default_rng(0)
    adjacency, x = sparse.adjacency(9, rng.integers(9, size=(14, 2))), rng.standard_normal((9, 4))
    labels, shapes = np.array([0, 1, 2, -1, 0, 1, -1, 2, 2]), {"w1": (4, 5), "b1": 5, "w2": (5, 3), "b2": 3}
    weights = {name: rng.standard_normal(shape) for name, shape in shapes.items()}
    loss_and_gradients = Reference(adjacency, x, labels).loss_and_gradients
    for name, gradient in loss_and_gradients(weights)[1].items():
        step = 1e-6 * rng.standard_normal(gradient.shape)
        up, down = (loss_and_gradients(weights | {name: weights[name] + s})[0] for s in (step, -step))
        assert (up - down) / 2 == pytest.approx((gradient * step).sum(), rel=1e-5)


def test_the_sparse_adjacency_is_the_normalised_dense_one():
    edges, dense = np.array([[0, 1], [1, 0], [1, 2], [2, 2]]), np.eye(4)
    dense[tuple(edges.T)] = dense.T[tuple(edges.T)] = 1
    scale = dense.sum(axis=0) ** -0.5
    assert np.allclose(sparse.adjacency(4, edges) @ np.eye(4), scale[:, np.newaxis] * dense * scale)


@pytest.mark.parametrize(
    "options, tolerance",
    [
        ({"mapping": "blocks"}, 1e-5),
        ({"mapping": "edges", "tiles": 50}, 1e-5),
        ({"tiles": 1}, 1e-5),
        ({"dtype": "f16"}, 1e-2),
        ({"dtype": "f16", "features": 13, "hidden": 21, "classes": 5}, 1e-2),
        ({"dtype": "f16", "stochastic_rounding": True}, 1e-2),
    ],
)
def test_the_gradients_are_numpys_and_the_loss_falls(options, tolerance):
    report = run(IpuGcn(**SMALL | options, steps=30)).program
    assert 0 < report["gradient_error"] < tolerance
    assert report["losses"][-1] < 0.6 * report["losses"][0]


def test_three_steps_are_adamws():
    program = IpuGcn(**SMALL, steps=3, rate=0.05, decay=0.5)
    result, weights = run(program), dict(program._weights)
    first, second = dict.fromkeys(weights, 0), dict.fromkeys(weights, 0)
    reference = Reference(program._adjacency, program._x, program._labels)
    for step in (1, 2, 3):
        loss, gradients = reference.loss_and_gradients(weights)
        assert result.program["losses"][step - 1] == pytest.approx(loss, rel=1e-4)
        for name, gradient in gradients.items():
            first[name] = 0.9 * first[name] + 0.1 * gradient
            second[name] = 0.999 * second[name] + 0.001 * gradient**2
            change = first[name] / (1 - 0.9**step) / (np.sqrt(second[name] / (1 - 0.999**step)) + 1e-8)
            weights[name] = weights[name] * (1 - 0.05 * 0.5) - 0.05 * change
    for name, expected in weights.items():
        assert np.allclose(result.arrays[name], expected, atol=1e-4)
        assert np.allclose(reference.trained(program._weights, 3, 0.05, 0.5)[name], expected)


def test_two_leaders_are_enough_to_separate_the_karate_club():
    result = run(IpuGcn(karate=True))
    assert (result.arrays["predictions"] != graphs.karate_club().truth).sum() <= 2


def test_accuracy_is_named_after_the_nodes_that_it_is_taken_on():
    assert [name for name in run(IpuGcn(**SMALL, steps=1)).program if "accuracy" in name] == [
        "training_accuracy"
    ]
    result, club = run(IpuGcn(karate=True, steps=1)), graphs.karate_club()
    is_right = result.arrays["predictions"] == club.truth
    assert result.program["training_accuracy"] == is_right[[0, 33]].mean()
    assert result.program["test_accuracy"] == is_right[1:33].mean()


def test_the_work_grows_with_the_edges_and_not_with_the_square_of_the_nodes():
    def work(nodes, degree):
        steps = run(IpuGcn(**SMALL | {"nodes": nodes}, degree=degree, exponent=50, steps=1)).profile.steps
        return next(step.tile_cycles for step in steps if step.name == "aggregate 1")

    assert work(800, 8) / work(200, 8) == pytest.approx(4, rel=0.1)
    assert work(200, 16) / work(200, 8) == pytest.approx(1.7, rel=0.15)


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_every_mapping_gives_every_tile_a_node(mapping):
    for degrees in ([1000, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 1000], [2] * 6):
        assert set(tiles_of_nodes(np.array(degrees), 5, mapping)) == set(range(5))


def test_a_users_graph_keeps_its_names(tmp_path):
    cliques = [range(100, 106), range(7, 13)]
    pairs = [(a, b) for clique in cliques for a in clique for b in clique if a < b] + [(7, 100)]
    (tmp_path / "edges").write_text("".join(f"{a} {b}\n" for a, b in pairs))
    (tmp_path / "labels").write_text("105 0\n12 1\n")
    arrays = run(IpuGcn(edges=tmp_path / "edges", labels=tmp_path / "labels", tiles=3)).arrays
    assert dict(zip(arrays["names"], arrays["predictions"], strict=True)) == {
        node: side for side, clique in enumerate(cliques) for node in clique
    }
    (tmp_path / "labels").write_text("99 0\n")
    with pytest.raises(InputError, match="has node 99"):
        run(IpuGcn(edges=tmp_path / "edges", labels=tmp_path / "labels"))


def test_weights_scale_the_adjacency_and_a_loop_keeps_its_own():
    edges, weights = np.array([[0, 1], [1, 2], [2, 2], [0, 3]]), np.array([2, 0.5, 3, 0])
    dense = np.array([[1, 2, 0, 0], [2, 1, 0.5, 0], [0, 0.5, 3, 0], [0, 0, 0, 1]])
    scale = dense.sum(axis=0) ** -0.5
    assert np.allclose(sparse.adjacency(4, edges, weights) @ np.eye(4), scale[:, np.newaxis] * dense * scale)


def test_a_users_weights_features_and_classes_reach_the_tiles_and_come_back_by_name(tmp_path):
    rng, wood = np.random.default_rng(0), nx.relabel_nodes(nx.gnm_random_graph(30, 50, 0), "tree{}".format)
    nx.set_edge_attributes(wood, {edge: rng.uniform(0.1, 9) for edge in wood.edges}, "weight")
    wood.add_node("alone")
    nodes, x, kinds = list(wood), rng.standard_normal((31, 5)), rng.choice(["oak", "elm", "ash"], 31)
    files = {name: tmp_path / name for name in ("edges", "labels", "node_features")}
    nx.write_edgelist(wood, files["edges"])
    np.savetxt(files["labels"], np.column_stack([nodes, kinds]), "%s")
    np.savetxt(files["node_features"], np.column_stack([nodes, x]), "%s")
    result = run(IpuGcn(**files, hidden=8, test_share=0.3))
    result.save(tmp_path / "out.npz")
    out = dict(np.load(tmp_path / "out.npz"))

    a = nx.to_numpy_array(wood) + np.eye(31)
    a /= np.sqrt(np.outer(a.sum(axis=0), a.sum(axis=0)))
    z = a @ x @ out["w1"] + out["b1"]
    h = z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3)))
    expected = out["classes"][(a @ h @ out["w2"] + out["b2"]).argmax(axis=1)]
    order = [nodes.index(name) for name in out["names"]]
    assert out["predictions"].tolist() == expected[order].tolist() and len(set(expected)) > 1
    assert (out["is_test"].sum(), out["is_training"].sum()) == (9, 22)
    assert result.program["test_accuracy"] == (expected == kinds)[order][out["is_test"]].mean()
    assert result.program["test_accuracy"] == result.program["reference_test_accuracy"]

    # The training sees nothing of the classes of the test nodes.
    kinds[np.isin(nodes, out["names"][out["is_test"]])] = "oak"
    np.savetxt(files["labels"], np.column_stack([nodes, kinds]), "%s")
    assert np.array_equal(run(IpuGcn(**files, hidden=8, test_share=0.3)).arrays["w1"], out["w1"])


@pytest.mark.parametrize(
    "options",
    [
        {"nodes": 3},
        {"nodes": 600, "hidden": 512},
        {"nodes": 2708, "degree": 3.9, "features": 1433, "classes": 7},
    ],
)
def test_the_default_tiling_fits_on_a_bow(options):
    IpuGcn(**options).build(graph := Graph("bow"))
    assert 0.25 < sum(Runtime(graph).memory().values()).max() / graph.machine["sram.bytes"] <= 1


@pytest.mark.parametrize(
    "options",
    [
        {"nodes": 3, "features": 150, "hidden": 130},
        {"nodes": 150, "features": 210, "hidden": 8, "exponent": 1.8},
        {"nodes": 90, "features": 71, "hidden": 67, "classes": 35, "dtype": "f16", "replicas": 3},
        {"nodes": 120, "degree": 100, "features": 3, "hidden": 2, "mapping": "blocks"},
        {"nodes": 40, "features": 60, "hidden": 50, "tiles": 5},
    ],
)
def test_products_that_outgrow_a_tile_are_cut_into_blocks_chunks_and_rounds(options):
    result = run(IpuGcn(**options, steps=1), "bow-2000", overrides={"sram.bytes": 60_000, "chip.tiles": 40})
    assert 0 < result.program["gradient_error"] < (1e-2 if "dtype" in options else 1e-5)


def test_a_hub_is_split_over_the_tiles(tmp_path):
    (tmp_path / "star").write_text("".join(f"0 {leaf}\n" for leaf in range(1, 1500)))
    result = run(IpuGcn(edges=tmp_path / "star", hidden=4, steps=1))
    assert result.constants["sram.bytes"] < 1500 * 128 * 4
    assert result.program["gradient_error"] < 1e-5
    assert next(s for s in result.profile.steps if s.name == "aggregate 1").balance(result.pes) > 0.4


def test_one_graph_spans_a_pod():
    result = run(IpuGcn(**SMALL | {"nodes": 3100}, degree=3, steps=1, tiles=3000), "bow-pod16")
    assert (result.ipus, result.pes) == (3, 3000) and result.program["gradient_error"] < 1e-5


def test_four_replicas_give_the_gradients_of_one_large_batch_over_the_links():
    options = SMALL | {"degree": 2, "test_share": 0.4, "steps": 3}
    one, four = run(IpuGcn(**options)), run(IpuGcn(**options, replicas=4), "bow-2000")
    for name in WEIGHTS:
        assert np.allclose(four.arrays[f"gradient_{name}"], one.arrays[f"gradient_{name}"], atol=1e-7)
        assert np.allclose(four.arrays[name], one.arrays[name], atol=1e-5)
    assert np.array_equal(four.arrays["predictions"], one.arrays["predictions"])

    def cycles(result):
        return {step.name: step.cycles for step in result.profile.steps if step.activity == "exchange"}

    slow = run(IpuGcn(**options, replicas=4), "bow-2000", overrides={"links.rail_mb_s": 100})
    changed = {name for name, count in cycles(four).items() if cycles(slow)[name] > 2 * count}
    assert (four.ipus, changed) == (4, {"share weights", "reduce gradients: fetch", "adamw: fetch"})


def test_replicas_may_share_an_ipu_and_have_no_node_to_train_on():
    result = run(IpuGcn(karate=True, features=8, hidden=8, replicas=5, steps=1), "bow-2000")
    assert result.ipus == 3 and result.program["gradient_error"] < 1e-5


@pytest.mark.parametrize(
    "options, message",
    [
        ({"tiles": 1473}, "bow has only 1,472 tiles"),
        ({"tiles": 400, "replicas": 4}, "only 368 tiles for each replica"),
        ({"nodes": 3, "replicas": 4}, "3 nodes cannot go to 4 replicas"),
        ({"nodes": 30_000, "hidden": 4096}, r"take 1,\d+\.\d MB, and 1,472 tiles of bow have 940.6 MB"),
        ({"test_share": 1}, "leaves none to train on"),
        ({"test_share": 0.001}, "leaves none to test"),
        ({"test_share": 20}, "test-share cannot be 20"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        run(IpuGcn(**SMALL | options))


def test_features_that_f16_cannot_hold_are_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.full((34, 2), 1e5))
    with pytest.raises(InputError, match="holds 100000, which f16 cannot"):
        run(IpuGcn(karate=True, node_features=tmp_path / "x.npy", dtype="f16"))
