"""Grids, the command line and tables."""

import csv
import io
import itertools
import json
import os
from pathlib import Path

import numpy as np
import pytest

import wsesim
from wsesim import InputError, Point, Sweep
from wsesim.cli.program_options import _reader
from wsesim.cli.sweep_points import read_points
from wsesim.sweeps.points import expand


def test_each_point_meets_the_whole_grid():
    points = expand({"a": np.arange(2), "b": "text", "c": [[1, 2]]}, [{"d": np.float32(0.5)}, {}])
    rest = {"b": "text", "c": [1, 2]}
    assert points == [row | {"a": a} | rest for row in ({"d": 0.5}, {}) for a in (0, 1)]
    assert (type(points[0]["a"]), type(points[0]["d"])) == (int, float)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": [{"n": 1}]}, "a list of dicts is `points`"),
        ({"points": {"n": 1}}, "give a list of dicts"),
        ({"points": []}, "empty"),
        ({"grid": {"n": []}}, "n has no values"),
        ({"grid": {"n": {1, 2}}}, "no order"),
        ({"grid": {"n": [object()]}}, "n cannot be"),
        ({"grid": {"n": itertools.count()}}, "over 100,000 points"),
        ({"grid": dict.fromkeys("abcd", range(1000))}, "over 100,000 points"),
        ({"grid": {"n": 1}, "points": [{"n": 2}]}, "both in the grid and in a point"),
        ({"grid": {"hop_cycles": 1}}, "did you mean router.hop_cycles"),
        ({"machine": "wse9"}, "no machine or machine file"),
        ({"program": wsesim.Program}, "give its file"),
        ({"jobs": 0}, "jobs cannot be 0"),
        ({"jobs": 1025}, "from 1 to 1,024"),
        ({"max_cycles": 2**48 + 1}, "max_cycles cannot be"),
        ({"threads": 0}, "threads cannot be 0"),
        ({"engine": "slow"}, "no engine"),
        ({"scheduler": ""}, "scheduler cannot be"),
        ({"cache": os.devnull}, "cannot keep the cache"),
    ],
)
def test_mistakes_refuse_the_whole_sweep(arguments, message):
    with pytest.raises(InputError, match=message):
        wsesim.sweep(**{"program": "two_pes", "cache": "cache"} | arguments)


def test_jobs_may_be_a_numpy_integer(probe):
    probe.write()
    (point,) = wsesim.sweep(probe.path, {"n": 3}, jobs=np.int64(1), cache="cache")
    assert point.error == "3"


@pytest.fixture
def asked(cli, probe, monkeypatch):
    """The points that a command line asks for."""
    probe.write(fields="    quick: bool = False\n    label: str = ''\n    jobs: int | None = 1")

    def sweep(points, **_):
        return Sweep(Point(settings, "failed") for settings in points)

    monkeypatch.setattr("wsesim.cli.commands.sweep.sweep", sweep)
    return lambda line: [
        p["settings"] for p in json.loads(cli(f"{probe.path} {line} --json -").out)["points"]
    ]


@pytest.mark.parametrize(
    ("line", "name", "values"),
    [
        ("--n 1,-2 3 --n=4", "n", [1, -2, 3, 4]),
        ("--n 1, 2", "n", [1, 2]),
        ("--scale 1 -1e-3 -2e0", "scale", [1.0, -0.001, -2.0]),
        ("--scale -1e-3,2", "scale", [-0.001, 2.0]),
        ("--quick", "quick", [True]),
        ("--quick --no-quick", "quick", [True, False]),
        ("--quick False,yes", "quick", [False, True]),
        (r"--label 'a\,b,c'", "label", ["a,b", "c"]),
        ("--option-jobs 2,none --jobs 5", "jobs", [2, None]),
        ("--machine wse2,wse3", "machine", ["wse2", "wse3"]),
        ("--set 'Queues.input_words = [2,2], [4,4]'", "queues.input_words", ["[2,2]", "[4,4]"]),
    ],
)
def test_lists_on_the_command_line(asked, line, name, values):
    assert asked(line) == [{name: value} for value in values]


def test_a_file_of_points_meets_the_lists(asked):
    Path("points.csv").write_text("n,quick\n1,TRUE\n2,\n")
    rows = [{"n": 1, "quick": True}, {"n": 2}]
    assert asked("--points points.csv --scale 3,4") == [r | {"scale": s} for r in rows for s in (3, 4)]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("max_n,router.hop_cycles\n1,2\n", "utf-8"),
        ("sep=;\nmax_n;router.hop_cycles\n1.0;2.0\n", "utf-8"),
        ("\r\nMax N; Router.Hop_Cycles;\r\n\r\n 1 ; 2;\r\n;;\r\n", "utf-8-sig"),
        ('"--max-n"\t"router.hop_cycles"\r"1"\t"2"', "utf-16"),
    ],
)
def test_files_of_points_as_people_save_them(text, encoding):
    Path("points.csv").write_bytes(text.encode(encoding))
    assert read_points("points.csv", {"max_n": _reader(int, False)}) == [
        {"max_n": 1, "router.hop_cycles": "2"}
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Runs of May, by n\n\nn,scale,label\n1000,0.01,1.50\n2,1.250,#2\n",
        ",n,scale,label\n0,1000.0,0.01,1.50\n1,2.0,1.25,#2\n",
        '"","n","scale","label"\n"1",1e+03,0.01,"1.50"\n"2",2,1.25,"#2"\n',
        'n,Remarks,scale,label\n1000,"slow; see\nthe log",0.01,1.50\n# later\n2,,1.25,#2\n',
        "Unnamed: 0,index,n,scale,label,Notes (why)\n7,3,1000,0.01,1.50,slow\n4,9,2,1.25,#2,\n",
        "n;scale;label\n1.000;0,01;1.50\n2;1,250;#2\n",
        "# n,scale,label\n1000,1e-2,1.50\n2,1.25,#2\n",
    ],
    ids=["title", "pandas", "R", "remarks", "filtered", "German", "NumPy"],
)
def test_what_surrounds_the_points_changes_nothing(asked, text):
    Path("points.csv").write_text(text)
    first, second = asked("--points points.csv")
    assert (first, second) == (
        {"n": 1000, "scale": 0.01, "label": "1.50"},
        {"n": 2, "scale": 1.25, "label": "#2"},
    )


@pytest.mark.parametrize(
    ("line", "points", "message"),
    [
        ("--n 1,x", "", "--n: 'x' is not a whole number"),
        ("--set router.hop_cycles", "", "--set takes KEY=VALUES"),
        ("--csv absent/a.csv", "", "cannot write absent/a.csv"),
        ("--csv app", "", "it is a folder"),
        ("--csv app/probe.py", "", "would overwrite the program"),
        ("--csv a --json ./a", "", "would overwrite the output of --csv"),
        ("--csv b --data a,b", "", "would overwrite the file given as data"),
        ("--csv - --json -", "", "cannot both"),
        ("--each program.levels", "", "add --csv"),
        ("--points p.csv --csv p.csv", "n\n1", "would overwrite the file of points"),
        ("--points absent.csv", "", "cannot read absent.csv"),
        ("--points p.csv", "n\n", "has no points"),
        ("--points p.csv", "n\n1\nx", "p.csv:3: n: 'x' is not a whole number"),
        ("--points p.csv", "n,N\n1,2", "two columns give n"),
        ("--points p.csv", "n;host.launch_cycles\n1.000;2.000", "p.csv:2: n '1.000' is ambiguous"),
        ("--points p.csv", "n\tscale\n1\t2,500", "p.csv:2: scale '2,500' is ambiguous"),
        ("--points p.csv", "clock_mhz\n1.000", "clock_mhz '1.000' is ambiguous"),
        ("--points p.csv", "data,n\n#N/A,1", "p.csv:2: data is #N/A, a spreadsheet's error"),
        ("--points p.csv", ",n\n16,1\n32,2", "'16' is in a column that has no name"),
        ("--points p.csv", ",n\n3,1\n7,2", "if it is an index"),
        ("--points p.csv", "#n,scale\n1,2", "'#n'"),
        ("--points p.csv", "n,why\n1,slow", "p.csv:1: there is no option or machine constant 'why'"),
        ("--points p.csv", 'n,notes\n1,"5 inch\n2,', "check the quotes"),
        ("--points p.csv", "1,2\nn,scale\n3,4", "p.csv:1: a row stands above the headings"),
        ("--points p.csv", "n,scael\n1,2", "did you mean scale"),
        ("--points p.csv", "n,scale\n1,2,5", "p.csv:2: '5' is in a column that has no name"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(cli, probe, line, points, message):
    probe.write()
    Path("p.csv").write_text(points)
    status, out, err = cli(f"{probe.path} {line}")
    assert (status, out) == (2, "") and message in err and not probe.runs()


def test_the_command_writes_its_tables_despite_a_failure(cli):
    status, out, err = cli("two_pes --n 4 --set router.hop_cycles=1,3,0 --jobs 1 --csv a.csv --json a.json")
    assert status == 1 and "router.hop_cycles=0: refused" in err and "1 of 3 points gave no result" in err
    assert out.endswith("3 points: 2 ok, 1 refused; 0 from the cache\n")
    rows = list(csv.DictReader(io.StringIO(Path("a.csv").read_text())))
    assert [(row["router.hop_cycles"], row["wavelet_hops"]) for row in rows] == [
        ("1", "4"),
        ("3", "4"),
        ("0", ""),
    ]
    assert int(rows[1]["cycles"]) - int(rows[0]["cycles"]) == 2  # one hop, two cycles longer
    document = json.loads(Path("a.json").read_text())
    assert document["schema"] == 1 and document["points"][0]["result"]["digest"] == rows[0]["digest"]
    status, out, _ = cli("two_pes --n 4 --set router.hop_cycles=3 --csv -")
    assert status == 0 and list(csv.DictReader(io.StringIO(out))) == rows[1:2]
    assert cli("two_pes --set router.hop_cycles=0").status == 2


def result(**program):
    figures = {"pes": 1, "cycles": 2, "wavelet_hops": 3, "wall_seconds": 0.5, "digest": "d"}
    figures |= {"kernel_cycles": 2, "copy_cycles": 0}
    choices = {"machine": "m", "constants": {"clock_mhz": 750}, "options": {"n": 8, "cycles": 9}}
    return figures | choices | {"program": program, "counters": {"hops": 3}, "profile": None}


def test_rows_are_tidy():
    levels = [{"time": 5}, {"time": 6}]
    results = Sweep(
        [
            Point({"clock_mhz": 1}, "failed", error="stuck"),
            Point({"n": 8}, "ok", result(fit={"error": 0.1}, levels=levels)),
        ]
    )
    failed, fine = results.rows()
    names = "clock_mhz n machine options.cycles status pes cycles wavelet_hops wall_seconds digest"
    names += " kernel_cycles copy_cycles"
    assert list(failed) == list(fine) == [*names.split(), "program.fit.error", "counters.hops", "error"]
    assert list(fine.values()) == [750, 8, "m", 9, "ok", 1, 2, 3, 0.5, "d", 2, 0, 0.1, 3, ""]
    by_level = [
        (row["index"], row["program.levels.time"], row["error"]) for row in results.rows("program.levels")
    ]
    assert by_level == [(None, None, "stuck"), (0, 5, ""), (1, 6, "")]
    with pytest.raises(InputError, match=r"did you mean program\.levels"):
        results.rows("levels")


def test_text_stays_text_in_a_spreadsheet():
    texts = ["=1+1", "+1", "-1+1", "@A1", " =1", "\t=1", Path("=a")]
    points = [Point({"=n": value}, "failed") for value in (*texts, -1.5, 'a,"b"\n\xe9')]
    Sweep(points).write_csv("a.csv")
    assert Path("a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with open("a.csv", encoding="utf-8-sig", newline="") as file:
        column = [row[0] for row in csv.reader(file)]
    assert column == ["'=n", *(f"'{text}" for text in texts), "-1.5", 'a,"b"\n\xe9']


def test_a_value_that_no_key_can_spell_is_refused():
    with pytest.raises(InputError, match="n cannot be something so large"):
        wsesim.sweep("two_pes", {"n": [10**5000]})
