"""Edges, labels and features as people save them: the file's graph, or a refusal that names the cause."""

import bz2
import codecs
import gzip
import io
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from gcn.files import from_files
from wsesim import InputError

MARKET = "%%MatrixMarket matrix coordinate"


def edges_of(network):
    weights = np.ones(len(network.edges)) if network.weights is None else network.weights
    pairs = (tuple(sorted(pair)) for pair in network.names[network.edges].tolist())
    return dict(zip(pairs, weights.tolist(), strict=True))


def classes_of(network):
    pairs = zip(network.names.tolist(), network.truth, strict=True)
    return {name: network.classes[truth].item() for name, truth in pairs if truth >= 0}


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(edges, labels=None, features=None, weights="given"):
        files = {"edges": edges, "labels": labels, "features": features}
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content or b"")
        return from_files(*(content and tmp_path / name for name, content in files.items()), weights)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "10 2\n2 3000\n",
        "10 2\n2,3000\n",
        "  10    2 \n\t2\t\t3000\n",
        "10,\t2\n2,\t3000\n",
        "1.000000000000000000e+01 2.0e+00\n2e0 3e+03\n",
        "10.000 2.000\n2.000 3000.000\n",
        "10,0;2,0\n2,0;3.000\n",
        "10;2\n2;3 000\n",
        codecs.BOM_UTF8 + b"Source,Target\r\n10,2\r\n\r\n2,3000",
        '"from";"to"\n"10";"2"\n 2 ; 3000 ;\n'.encode("utf-16"),
        '"V1" "V2"\n"10" "2"\n"2" "3000"\n',
        b'# caf\xe9, "open\n% more\n#####\n#1 5\n10\t2 {}\n2.0\t3000  # last\n#####',
        "# FromNodeId\tToNodeId\n10\t2\n2\t3000\n",
        "Links from Twitter to Mastodon\n\na b\n10 2\n2 3000\n",
        "My graph\nu,v\n10,2\nu,v\n2,3000\n",
        "node,neighbour\n10,2\n2,3000\n",
        "id1,id2\n10,2\n2,3000\n",
        "source node  target node\n10 2\n2 3000\n",
        "target,source\n2,10\n3000,2\n",
        "id,target_id,source_id,Type\n7,2,10,Undirected\n8,3000,2,Undirected\n",
        ",source,target\n0,10,2\n1,2,3000\n",
        "\ta\tb\n5\t10\t2\n9\t2\t3000\n",
        "% sym unweighted\n% 2 3 3\n10 2\n2 3000\n",
    ],
)
def test_forms_of_one_graph(read, content):
    network = read(content)
    assert network.names[network.edges].tolist() == [[10, 2], [2, 3000]]


@pytest.mark.parametrize(
    "error",
    ["#N/A", '"#N/A"', "#n/a", "#REF!", "#DIV/0!", "#NAME?", "#NV", "#WERT!", "#N/D", "Err:502", "####"],
)
@pytest.mark.parametrize("row", ["{},1", "1,{}", "{0},{0}"])
def test_a_spreadsheets_error_is_no_comment_and_no_heading(read, error, row):
    with pytest.raises(InputError, match="edges:1: "):
        read(f"{row.format(error)}\n0,1\n1,2\n")
    with pytest.raises(InputError, match="labels:3: "):
        read("0 1\n", f"node,class\n0,1\n{row.format(error)}\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0;1\n2;1.000\n", "edges:2: target '1.000' is ambiguous"),
        ("0\t1\n2\t1,000\n", "edges:2: target '1,000' is ambiguous"),
        ('0,1\n"1,000",2\n', "edges:2: source '1,000' is ambiguous"),
        ("0 1\n2 1.000\n", "ambiguous"),
        ("0,1\n2,1.23457E+11\n", "edges:2: the target cannot be"),
        ("0,1\n3\n", "edges:2: the target is missing"),
        ("0,1\n,3\n", "edges:2: the source is missing"),
        ("0\t1\n\t3\n", "edges:2: the source is missing"),
        ("NaN,NaN\n0,1\n", "edges:1: the source cannot be 'NaN'"),
        *(
            (f"# a graph\n0 1\n{line}\n", "edges:3: ")
            for line in ("4,,5", ",2,3", "1 2 3", "1 -2", "1 x", "a b")
        ),
        ("0 1\n1.5 2\n", "the source cannot be '1.5'"),
        ("0 1\n1 " + "9" * 400, "has 400 characters"),
        ('0,1\n"1,2\n2,3\n', "check the quotes"),
        ("oak,elm\nelm,ash\n1,2\n", "edges:1: a row stands above the headings"),
        ("0,1\nsource,target\n1,2\n", "edges:1: a row stands above the headings"),
        ("source,weight\n1,2\n", "the column 'weight' is no node"),
        ("source,target,w\n1,2,3\n", "the column 'w' could hold the edges' weights"),
        ("node,class\n1,2\n", "the column 'class' is no node"),
        ("a,b,c\n1,2,3\n", "do not say which columns are source and target"),
        ("3 2\n0 1\n1 2\n", "3 2, could be the counts"),
        ("2 3\n1 2\n2 3\n", "2 3, could be the counts"),
        ("3 2\n10 20\n20 30\n", "could be the counts"),
        ("3 3 2\n1 2 0.5\n2 3 4\n", "3 3, could be the counts"),
        ("% sym unweighted\n% 1 3 3\n1 7\n", "is to have 3 nodes, and its edges join 2"),
        ("% sym unweighted\n% 2 3 3\n1 2\n", "is to have 2 edges, and has 1"),
        ("% sym dynamic\n1 2 1 5\n", "come and go"),
        ("# Nodes: 3 Edges: 5\n0 1\n1 2\n", "has 5 edges, and it has 2"),
        ("# Nodes: 9 Edges: 2\n3 1\n1 2\n", "is to have 9 nodes"),
        (f"{MARKET} real general\n3 3 2\n2 1 1\n", "as Matrix Market"),
        (f"{MARKET} real general\n3 3 1\n4 1 1\n", "as Matrix Market"),
        (f"{MARKET} real general\n3 3 1\n2 1 0,5\n", "as Matrix Market"),
        (f"{MARKET} pattern general\n3 3 1\n2 1 5\n", "more columns than its first line says"),
        (f"{MARKET} real general\n3 4 1\n2 1 1\n", "no adjacency matrix"),
        (f"{MARKET} real general\n3 3 9000000000\n2 1 1\n", "too short"),
        (f"{MARKET} pattern general\n2000000 2000000 1\n2 1\n", "at most 1,000,000 nodes"),
        ("0 1 1217567877\n1 2 1217573801\n", "could hold weights or times"),
        ("0 1 2 5\n1 2 2 6\n", "edges:1: '5' is in a column that has no name"),
        ("0 1 2\n1 2\n", "edges:2: the weight is missing"),
        ("0 1 2\n1 2 -1\n", "from 1 to 2 has the weight -1"),
        ("0 1 2\n1 2 nan\n", "has the weight nan"),
        ("0 1 2\n1 0 3\n", "has the weights 2 and 3"),
        ("0 1 2\n0 1 2\n", "has the weights 2 and 2"),
        ("oak likes elm\nelm likes ash\n", "edges:1: the weight cannot be 'elm'"),
        ("person,friend\noak,elm\nelm,ash\n", "'person, friend', could be headings"),
        ("start,middle\nmiddle,end\n", "edges:1: 'start, middle' could be headings, or a row"),
        ("node1 node2\nnode2 node3\n", "could be headings, or a row"),
        ("oak elm\n#elm ash\nash oak\n", "'#elm' could be a node, or start a comment"),
        ("oak,elm\nelm,ash # sure\n", "edges:2: the target cannot be"),
        ("source,target\n\x1b[2Joak,elm\n", "edges:2: .* holds a control code"),
        ("oak,elm\nelm,NA\n", "edges:2: the target cannot be 'NA'"),
        ("oak elm\nash\nelm ash\n", "edges:2: the target is missing"),
        ("oak,elm\nelm,ash,2\nash,oak,3\n", "edges:2: "),
        ("(0, 1)\n(0, 2)\n", "brackets around the row"),
        ("0 -> 1\n0 -> 2\n", "edges:1: "),
        ("oak,elm\nelm,h\xeatre\n".encode("latin-1"), "edges:2: .* is not UTF-8"),
        ("a b {'weight': 2}\nc\n", "edges:2: 'c' is no edge"),
        ("New York Boston {}\n", "if names hold spaces"),
        ("a b {'weight': 'much'}\n", "as a graph with weights"),
        ("userId,movieId\n1,1\n1,2\n", "each column numbers its own nodes"),
        ("<graphml><graph>", "as GraphML"),
        (gzip.compress(b"edges\0\0\0ustar\0"), "unpack an archive"),
        (b"PK\3\4", "save a sheet as CSV"),
        ("source,target\n", "has no pair"),
        (b"\x1f\x8b\x08", "as a packed file"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_headings_settle_that_the_first_pair_is_an_edge(read):
    assert read("source target\n3 2\n0 1\n1 2\n").edges.tolist() == [[3, 2], [0, 1], [1, 2]]


def test_the_sides_of_a_bipartite_graph_are_different_nodes(read):
    assert len(read("% bip unweighted\nuserId,movieId\n1,1\n1,2\n").names) == 3
    text = "% bip unweighted\n% 3 2 2\n1 1\n1 2\n2 2\n"
    network = read(text)
    assert list(edges_of(network)) == [("left:1", "right:1"), ("left:1", "right:2"), ("left:2", "right:2")]
    assert read(text, "left:2 0\nright:1 1\n").truth.tolist() == [-1, 0, 1, -1]
    with pytest.raises(InputError, match=r"has node '1', .*\n.*'left:1' to 'right:2'"):
        read(text, "1 0\n")


@pytest.mark.parametrize(
    "labels",
    [
        "0 1\n1 2\n2 0\n",
        "id,target\n0,1\n1,2\n2,0\n",
        "Id,Label,modularity_class\n0,oak,1\n1,elm,2\n2,ash,0\n",
        "# the class of each node\n0 1\n1 2\n2 0\n",
        "Class labels\n0,1\n1,2\n2,0\n",
        "# class labels\n0 1\n1 2\n2 0\n",
        "Nodes and their sides\n0 1\n1 2\n2 0\n",
        *(
            f"{headings}\n1,0\n2,1\n0,2\n"
            for headings in (
                *("class,node", "Label,NodeId", "class_id,node_id", "community,member", "Klasse,ID"),
                *(
                    "# class,node",
                    "#class node",
                    "% columns: label, id",
                    "class node",
                    "My labels\nclass,node",
                ),
            )
        ),
        "class label\tnode id\n1\t0\n2\t1\n0\t2\n",
        ",class,node\n0,1,0\n1,2,1\n2,0,2\n",
        "class,node,remark\n1,0\n2,1,sure\n0,2\n",
        "# class label, node id\n1 0\n2 1\n0 2\n",
    ],
)
def test_labels_are_read_by_their_headings(read, labels):
    assert read("0 1\n1 2\n", labels).truth.tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    "words", ["class label  node id", "class node remark", "Classes by node", "group,member"]
)
def test_words_that_may_put_the_class_first_are_refused(read, words):
    with pytest.raises(InputError, match="could be a title, or say that the class comes first"):
        read("0 1\n1 2\n", f"{words}\n1 0\n2 1\n0 2\n")


@pytest.mark.parametrize("headings", ["a,b", "Klasse;Knoten", "Klasse Knoten", "# Klasse, Knoten"])
def test_unknown_headings_are_refused_if_either_column_could_be_the_node(read, headings):
    def labels(*pairs):
        mark = next(mark for mark in ",; " if mark in headings)
        return "\n".join([headings, *(f"{first}{mark}{second}" for first, second in pairs)])

    with pytest.raises(InputError, match="do not say which column is the node"):
        read("0 1\n1 2\n", labels((0, 1), (1, 2), (2, 0)))
    assert read("0 1\n1 2\n", labels((0, 1), (1, 1), (2, 0))).truth.tolist() == [1, 1, 0]
    with pytest.raises(InputError, match="do not say which column is the node"):
        read("0 1\n1 2\n", labels((1, 0), (1, 1), (0, 2)))


TREES = {("elm", "oak"): 2.0, ("ash", "elm"): 0.5, ("ash", "yew"): 1.0}
WOOD = nx.Graph((a, b, {"weight": weight, "color": "#0f0"}) for (a, b), weight in TREES.items())
SHEET = nx.to_pandas_edgelist(WOOD)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress])
@pytest.mark.parametrize(
    "write",
    [
        lambda file: nx.write_edgelist(WOOD, file),
        lambda file: nx.write_edgelist(WOOD, file, delimiter=","),
        lambda file: nx.write_weighted_edgelist(WOOD, file),
        lambda file: nx.write_weighted_edgelist(WOOD.to_directed(), file, delimiter="\t"),
        lambda file: nx.write_graphml(WOOD, file),
        lambda file: nx.write_gexf(WOOD, file),
        lambda file: nx.write_gml(WOOD, file),
        lambda file: nx.write_pajek(WOOD, file),
        lambda file: SHEET.to_csv(file),
        lambda file: SHEET.to_csv(file, sep=";", decimal=",", index=False, encoding="utf-8-sig"),
    ],
)
def test_a_graph_with_names_and_weights_as_libraries_write_it(read, write, pack):
    assert edges_of(read(pack(saved(write)))) == TREES


@pytest.mark.parametrize(
    "content",
    [
        "Source,Target,Type,Id,Label,timeset,Weight\n"
        "oak,elm,Directed,0,,,2\nelm,ash,Directed,1,,,0.5\nyew,ash,Directed,2,,,1\n",
        "My wood\n\nWeight|To|From\n2|oak|elm\n0.5|elm|ash\n1|yew|ash\n",
        "# weight source target\n2 oak elm\n0.5 elm ash\n% a remark\n1 yew ash\n",
        "oak elm {'weight': np.int64(2)}\nelm ash {'weight': np.float64(0.5)}\nyew ash {}\n",
    ],
)
def test_a_graph_with_names_and_weights_as_people_write_it(read, content):
    assert edges_of(read(content)) == TREES


@pytest.mark.parametrize(
    "a, b, c",
    [
        ("Route 66", "Area 51", "Ode to Joy"),
        ("C#", "50%", "a%20b"),
        ("#cats", "#dogs", "#birds"),
        ("Smith, J.", "Müller", "李"),
        ("10.0.0.1", "192.168.100.200", "10.0.0.2"),
        ("7", "x7", "007"),
        ("1" * 20, "1" * 19 + "2", "3"),
    ],
)
def test_names_stay_as_they_are_written(read, a, b, c):
    edges = pd.DataFrame({"source": [a, b], "target": [b, c]}).to_csv(index=False)
    labels = pd.DataFrame({"node": [a, c], "class": [0, 1]}).to_csv(index=False)
    network = read(edges, labels)
    assert network.names[network.edges].tolist() == [[a, b], [b, c]]
    assert classes_of(network) == {a: 0, c: 1}


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_array])
def test_a_matrix_keeps_its_numbers_and_its_nodes_without_edges(read, form, symmetry):
    matrix = np.zeros((5, 5))
    matrix[[0, 1, 1, 3], [1, 0, 3, 1]] = 2, 2, 0.5, 0.5
    network = read(saved(lambda file: scipy.io.mmwrite(file, form(matrix), symmetry=symmetry)))
    assert (network.names.tolist(), edges_of(network)) == ([1, 2, 3, 4, 5], {(1, 2): 2, (2, 4): 0.5})
    save = np.save if form is np.asarray else scipy.sparse.save_npz
    network = read(saved(lambda file: save(file, form(matrix))))
    assert (network.names.tolist(), edges_of(network)) == ([0, 1, 2, 3, 4], {(0, 1): 2, (1, 3): 0.5})


@pytest.mark.parametrize(
    "content, names, weights",
    [
        ("# Nodes: 4 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t4\n", [1, 2, 3, 4], [1, 1]),
        ("# Nodes: 3 Edges: 2\n1\t2\n2\t1\n2\t4\n4\t2\n", [1, 2, 4], [1, 1]),
        ("% sym unweighted\n% 2 5 5\n1 2 1 1217567877\n2 4 1 1217567999\n", [1, 2, 3, 4, 5], [1, 1]),
        ("% asym posweighted\n1 2 3 1217567877\n2 4\t.5 1217567999\n", [1, 2, 4], [3, 0.5]),
        ("%MatrixMarket matrix coordinate pattern symmetric\n4 4 2\n2 1\n4 2", [1, 2, 3, 4], [1, 1]),
    ],
)
def test_the_collections_formats(read, content, names, weights):
    network = read(content)
    assert network.names.tolist() == names
    assert edges_of(network) == dict(zip([(1, 2), (2, 4)], weights, strict=True))


@pytest.mark.parametrize("merging, weight", [("sum", 7), ("max", 3), ("ignore", 1)])
def test_the_weights_of_a_repeated_edge_are_merged_as_asked(read, merging, weight):
    assert edges_of(read("0 1 2\n1 0 3\n0 1 2\n", weights=merging)) == {(0, 1): weight}


@pytest.mark.parametrize("content", ["0 1 -1\n", "0,1,-4,1217567877\n", "source,target,rating\n0,1,4\n"])
def test_a_third_column_can_be_ignored(read, content):
    assert edges_of(read(content, weights="ignore")) == {(0, 1): 1}


def test_a_packed_file_is_not_unpacked_past_the_limit(read):
    with pytest.raises(InputError, match="holds over 64 MiB"):
        read(gzip.compress(b"0 1\n" * 2**18) * 5000)


def test_without_the_extra_tables_of_edges_and_labels_are_read_and_other_files_name_it(read, monkeypatch):
    for module in ("pandas", "scipy.io", "scipy.sparse"):
        monkeypatch.setitem(sys.modules, module, None)
    assert classes_of(read("source,target\noak,elm\n", "oak,0\n")) == {"oak": 0}
    for files in ((f"{MARKET} pattern general\n2 2 1\n2 1\n",), ("0 1\n", None, "0 1.5\n1 2.5\n")):
        with pytest.raises(InputError, match="install the extra `graphs`"):
            read(*files)


PATH = "oak elm\nelm ash\n"


@pytest.mark.parametrize(
    "labels",
    [
        "oak,group 1\nash,group 2\n",
        "name;community\noak;group 1\nelm;\nash;group 2\n",
        'class,node\n"group 1",oak\nNA,elm\n"group 2",ash\n',
    ],
)
def test_classes_may_have_names(read, labels):
    assert classes_of(read(PATH, labels)) == {"oak": "group 1", "ash": "group 2"}


def test_labels_for_all_nodes_may_add_some_without_edges(read):
    network = read("3 2\n2 1\n", "0 5\n1 5\n2\n3 9000\n")
    assert (classes_of(network), edges_of(network)) == ({0: 5, 1: 5, 3: 9000}, {(1, 2): 1, (2, 3): 1})


def test_labels_may_bring_their_split(read):
    training, test = read(PATH, "node,class,split\nash,0,Train\nelm,1,val\noak,1,test\n").split
    assert (training.tolist(), test.tolist()) == ([True, False, False], [False, False, True])


@pytest.mark.parametrize(
    "edges, labels, message",
    [
        ("3 2\n2 1\n", "0 0\n1 0\n2 1\n", "has node 0, and .* does not, while it lacks node 3"),
        (f"{MARKET} pattern general\n2 2 1\n2 1\n", "0 0\n1 0\n2 1\n", "has node 0, .*\n.*1 to 2"),
        (PATH, "Oak 0\nelm 0\nash 1\n", "has node 'Oak'"),
        (PATH, "tree,color\noak,red\nelm,red\nash,tan\n", "'tree, color', could be headings"),
        (PATH, "oak,group\nelm,single\n", "could be headings, or a row"),
        (PATH, "Id,Label\noak,Oak\nelm,Elm\nash,Ash\n", "looks like a name"),
        (PATH, "oak 0\noak 1\n", "gives node 'oak' two classes"),
        (PATH, "oak red\nelm Red\n", "could be one class or two"),
        (PATH, "oak 0.5\nelm 1\n", "the class cannot be 0.5"),
        (PATH, "node,class,split\noak,0,1\n", "a split cannot be '1'"),
        (PATH, "node,class,split\noak,0,test\n", "no node with a class for training"),
        ("0 1\n1 2\n", "0\n1\n1\n", "gives no node a class"),
        ("0 1\n", "node,class\n0,0\n1,1\nTotal,1\n", "has node 'Total'"),
    ],
)
def test_labels_that_do_not_fit_the_graph(read, edges, labels, message):
    with pytest.raises(InputError, match=message):
        read(edges, labels)


X = np.array([[0.25, 1], [-2, 0], [0, 1e3], [4, 4]])


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    "write",
    [
        lambda file: np.save(file, X),
        lambda file: np.savetxt(file, X),
        lambda file: scipy.io.mmwrite(file, X),
        lambda file: scipy.sparse.save_npz(file, scipy.sparse.csr_array(X)),
        lambda file: pd.DataFrame(X, columns=["x", "y"]).to_csv(file, index=False),
    ],
)
def test_rows_without_names_go_by_the_nodes_numbers(read, write, first):
    labels = saved(lambda file: np.save(file, [1, 0, np.nan, 1]))
    network = read(
        f"{3 * first} {1 + first}\n{1 + first} {2 + 2 * first}\n", labels, gzip.compress(saved(write))
    )
    assert np.array_equal(network.features, X)
    assert classes_of(network) == {first: 1, first + 1: 0, first + 3: 1}


NAMED = pd.DataFrame(X, ["ash", "elm", "oak", "yew"]).iloc[::-1]


@pytest.mark.parametrize(
    "features",
    [
        NAMED.to_csv(),
        NAMED.to_csv(header=False, sep=" "),
        NAMED.to_csv().replace("-", "\N{MINUS SIGN}"),
        NAMED.to_csv(index_label="node", sep=";", decimal=","),
        NAMED.reset_index(names="id")[[0, "id", 1]].to_csv(sep="\t"),
        "Trees\n\ntree,height,age,\nash,.25,1,\n,,,\n# dead\nelm,-2,0,\noak,0,1e3,\nyew,4,4,\n",
    ],
)
def test_features_go_by_name_and_may_add_nodes(read, features):
    network = read(PATH, None, features)
    assert network.names.tolist() == ["ash", "elm", "oak", "yew"]
    assert np.array_equal(network.features, X)


@pytest.mark.parametrize(
    "features",
    ["35\t0\t1\tTheory\n7\t1\t1\tRule_Learning\n", "class,id,a,b\nTheory,35,0,1\nRule_Learning,7,1,1\n"],
)
def test_a_class_among_the_features_is_a_label_and_no_feature(read, features):
    network = read("35\t7\n", None, features)
    assert network.features.tolist() == [[1, 1], [0, 1]]
    assert classes_of(network) == {7: "Rule_Learning", 35: "Theory"}


@pytest.mark.parametrize(
    "edges, features, message",
    [
        (PATH, saved(lambda file: np.save(file, X)), "4 rows without names"),
        ("3 2\n2 1\n", saved(lambda file: np.save(file, X)), "4 rows without names"),
        ("0 1\n2 4\n", saved(lambda file: np.save(file, X)), "4 rows without names"),
        ("0 1\n", saved(lambda file: np.save(file, [[1], [np.inf]])), r"holds inf at \[1, 0\]"),
        ("0 1\n", saved(lambda file: np.save(file, [{}, {}])), "as an array"),
        ("0 1\n", pd.DataFrame(X).to_csv(index=False), "could be features, or the numbers of the columns"),
        (PATH, "oak 1\nelm 2\n", "has no rows for node 'ash'"),
        (PATH, "oak 1\nelm 2\nash 3\noak 4\n", "has 2 rows for node 'oak'"),
        (PATH, "oak,1,2\n\nelm,,2\nash,3,4\n", "features:3: '' in column 2 is no number"),
        (PATH, "oak,1,2\nelm,2\nash,3,4\n", "features:2: '' in column 3"),
        (PATH, "oak,1\nelm,2,2\nash,3\n", "line 2"),
        (PATH, "oak;1,250\nelm;2\nash;3\n", "1,250 is ambiguous"),
        (PATH, "oak;1.250\nelm;2,5\nash;3\n", "features:1: '1.250' in column 2"),
        pytest.param(PATH, "oak,1" + "," * 50_000, "over 11,000 columns", id="wide"),
        (PATH, "node,x\n", "no row of features"),
        (PATH, "oak 1\nelm 2\nash 3\nTotal 6\n", "has node 'Total'"),
        ("0 1\n", saved(lambda file: np.save(file, X)), "transpose it"),
    ],
)
def test_features_that_do_not_fit_the_graph(read, edges, features, message):
    with pytest.raises(InputError, match=message):
        read(edges, None, features)
