"""Reading a user's baseline."""

import pytest

from experiments.paper.baselines import Timing, read_baselines
from experiments.paper.settings import DEEP, SHALLOW, Setting
from wsesim import InputError, ProgramWarning

HEAD = "size,pre,post,bottom,ms_per_cycle\n"
PLAIN = HEAD + "64,6,6,6,0.25\n512,4,4,6,1250.5\n"
TIMINGS = {DEEP.at(64): Timing(250), Setting(512, 9, 4, 4, 6): Timing(1_250_500)}

FORMS = {
    "plain": PLAIN,
    "Excel's UTF-8": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "Excel's Unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "German": "sep=;\nSize;Pre;Post;Bottom;Time per cycle [ms]\n64;6;6;6;0,25\n512;4;4;6;1.250,5\n",
    "grouped": HEAD + '64,6,6,6,0.25\n512,4,4,6,"1,250.5"\n',
    "microseconds": "size, pre, post, bottom, Time/cycle (µs)\n64.0, 6, 6, 6, 250\n512, 4, 4, 6, 1 250 500",
    "seconds": "note,SecondsPerCycle,bottom,post,pre,size\nx,2.5E-4,6,6,6,64\n,1.2505,6,4,4,512\n",
    "a report": f"Our GPU,,\n\n# by hand\n{PLAIN},,,,\n{HEAD}Total,,,,1250.75\nSee the log\n",
}


@pytest.fixture
def read(tmp_path):
    def read(content, check=True):
        path = tmp_path / "mine.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_baselines(path, check)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_table(read, form):
    (baseline,) = read(FORMS[form])
    assert (baseline.name, baseline.timings) == ("mine", TIMINGS)


def test_names_and_checks_divide_a_file(read):
    rows = "64,6,6,6,1,B,yes,3\n64,6,6,6,2,B,FALSE,\n64,6,6,6,3,A,,\n"
    found = read(HEAD.strip() + ",GPU,With convergence check,Iterations\n" + rows)
    assert [(each.name, each.check, each.timing(DEEP.at(64))) for each in found] == [
        ("A", True, Timing(3000)),
        ("B", False, Timing(2000)),
        ("B", True, Timing(1000, 3)),
    ]


def test_full_depth_stands_in_only_for_a_missing_shallow_run(read):
    (baseline,) = read("levels," + HEAD + "6,64,6,6,6,1\n4,64,6,6,6,2\n5,32,6,6,6,3\n")
    assert [baseline.timing(SHALLOW.at(size)) for size in (64, 32, 16)] == [Timing(2000), Timing(3000), None]


def test_a_run_without_a_time_is_left_out(read):
    with pytest.warns(ProgramWarning, match=r"mine.csv:4: left out"):
        (baseline,) = read(PLAIN + "256,6,6,6,n/a\n")
    assert baseline.timings == TIMINGS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column for size, pre"),
        (HEAD, "the times of 0 baselines"),
        (PLAIN.replace("bottom", "coarse"), "no column for bottom"),
        (PLAIN.replace("ms_per", "time_per"), ":1: the time per cycle has no unit"),
        (HEAD.strip() + ",us_per_cycle", "two columns give time_per_cycle"),
        (HEAD + '64,6,6,6,"1,250"', "(?s):2: time_per_cycle '1,250' is ambiguous.*group thousands"),
        (HEAD.replace(",", ";") + "64;6;6;6;1.250", "group thousands"),
        (HEAD + "64,6,6,6,0,25", ":2: '25' is in a column that has no name"),
        (HEAD + "64,6,6,6,3 us", "with no unit"),
        ("levels," + HEAD + "#N/A,64,6,6,6,1", ":2: levels is #N/A, a spreadsheet's error"),
        ("name," + HEAD + "#REF!,64,6,6,6,1", ":2: name is #REF!"),
        ("32,6,6,6,1\n" + PLAIN, ":1: a row stands above the headings"),
        (HEAD + "64,6,6,6,0", "above zero"),
        (HEAD + "64,6,6,6,1e999", "above zero"),
        (HEAD + "64,6,,6,1", "post is missing"),
        (HEAD + "64,6.5,6,6,1", "whole number"),
        (HEAD + "60,6,6,6,1", "power of two"),
        ("cycle," + HEAD + "F,64,6,6,6,1", "V or W"),
        (PLAIN + "64,6,6,6,0.3", ":4: a second time for V_S64_L6_6_6_6"),
        (PLAIN.replace("ms", "µs").encode("cp1252"), "CSV UTF-8"),
        (b"PK\3\4", "save the sheet as CSV"),
        pytest.param(PLAIN * 20_000, "over 1 MiB", id="huge"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_the_check_is_never_guessed(read):
    with pytest.raises(InputError, match="--check yes"):
        read(PLAIN, check=None)
