import json
import statistics
import sys

import pytest

from wsesim.cli import main


def test_the_report_fits_80_columns_and_names_its_sources(capsys):
    assert main(["validate", "--quick", "--rows", "heat", "matvec", "strides", "Chain_Reduce", "traces"]) == 0
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= 80
    for expected in ("Hardware", "second-hand", "cerebrus", "wse3-simfab", "strides", "unexplained"):
        assert expected in out
    assert "meshgemv" not in out


def test_json_summaries_follow_from_the_rows(capsys):
    assert main(["validate", "matvec", "saxpy", "--json", "-"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert document["schema"] == 1
    assert {data_set["name"] for data_set in document["data_sets"]} == {"matvec", "saxpy"}
    for data_set in document["data_sets"]:
        rows = data_set["rows"]
        for key, chosen in (("all", rows), ("held_out", [row for row in rows if not row["fitted"]])):
            sizes = [abs(row["simulated"] - row["measured"]) / row["measured"] for row in chosen]
            median, worst = (statistics.median(sizes), max(sizes)) if sizes else (None, None)
            assert data_set[key] == pytest.approx({"rows": len(sizes), "median": median, "worst": worst})


def test_it_writes_both_files(tmp_path):
    assert main(["validate", "saxpy", "--json", "out.json", "--plot", "out.PNG"]) == 0
    assert json.loads((tmp_path / "out.json").read_text())["data_sets"]
    assert (tmp_path / "out.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["saxpi"], "did you mean saxpy"),
        (["--plot", "out.txt"], ".png, .svg or .pdf"),
        (["--plot", "missing/out.png"], "cannot write"),
        (["--json", "."], "it is a folder"),
        (["--json", ""], "empty path"),
        (["--json", "out.svg", "--plot", "./out.svg"], "would overwrite"),
    ],
)
def test_refusals(words, expected, capsys, tmp_path):
    assert main(["validate", *words]) == 2
    assert expected in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_only_the_plot_needs_matplotlib(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["validate", "saxpy"]) == 0
    assert main(["validate", "saxpy", "--plot", "out.png"]) == 2
    assert "needs matplotlib" in capsys.readouterr().err
