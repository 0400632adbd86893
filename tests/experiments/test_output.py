"""The writers that the experiments share."""

import csv

import pytest

from experiments.output import markdown, new_figure, rounded, write_figure, write_table
from wsesim import InputError


@pytest.mark.parametrize(
    ("number", "text"),
    [(0.0, "0"), (7, "7"), (0.012345, "0.0123"), (19.0, "19.0"), (99.96, "100"), (17361.4, "17,361")],
)
def test_rounding(number, text):
    assert rounded(number) == text


def test_markdown_has_every_column_and_keeps_text_as_text():
    rows = [{"name": "<b>a|b*", "time": 1.5}, {"name": "two\nlines", "ok": True}]
    assert markdown(rows).splitlines() == [
        "| name | time | ok |",
        "|---|---:|---:|",
        r"| \<b>a\|b\* | 1.50 |  |",
        "| two lines |  | yes |",
    ]


def test_csv_keeps_all_digits_and_runs_no_formula(tmp_path):
    write_table([{"name": "=1+1", "time": -1 / 3}], tmp_path / "new", "times")
    (row,) = csv.DictReader((tmp_path / "new" / "times.csv").read_text("utf-8-sig").splitlines())
    assert (row["name"], float(row["time"])) == ("'=1+1", -1 / 3)


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot make the folder"):
        write_figure(new_figure("title")[0], tmp_path / "file", "figure")
