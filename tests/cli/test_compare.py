import json
import re
from pathlib import Path

import pytest

from profiled_programs import Talk
from wsesim import run
from wsesim.runs.saved import MAX_MIB


@pytest.fixture(autouse=True)
def results(scratch_folder):
    run(Talk(think=3000), profile=True).write_json("a.json")
    run(Talk(think=6000), profile=True).write_json("b.json")


def rows(out):
    return {cells[0]: cells[1:] for line in out.splitlines() if (cells := re.split(r"  +", line.strip()))}


def edit_b(**changes):
    Path("b.json").write_text(json.dumps(json.loads(Path("b.json").read_text()) | changes))


def test_a_change_shows_by_state_and_by_reason(cli):
    status, out, _ = cli("compare a.json b.json")
    shown = rows(out)
    assert status == 0 and shown["--think"] == ["3000 -> 6000"] and "digests are equal" not in out
    assert shown["cycles"][2] == "+3,000"
    assert shown["declared"] == ["1,000.0", "2,000.0", "+1,000.0", "+100.0%"]  # one PE of three
    assert shown["THINK"][-1] == "declared +1,000.0" and shown["TALK"][-1] == "waiting to receive +1,000.0"
    assert "DONE" not in shown


def test_kernels_and_copies_show_apart(cli):
    assert "copy cycles" not in cli("compare a.json b.json").out
    cycles = json.loads(Path("b.json").read_text())["cycles"]
    edit_b(cycles=cycles + 500, copy_cycles=500)
    shown = rows(cli("compare a.json b.json").out)
    assert [shown[name][2] for name in ("cycles", "kernel cycles", "copy cycles")] == [
        "+3,500",
        "+3,000",
        "+500",
    ]


def test_copies_do_not_count_as_idle_cycles(cli):
    for name, timed in (("plain", "false"), ("timed", "true")):
        assert cli(f"run two_pes --set host.timed_copies={timed} --json {name}.json").status == 0
    shown = rows(cli("compare plain.json timed.json").out)
    idle, kernel = (float(shown[name][1].replace(",", "")) for name in ("idle", "kernel cycles"))
    assert 0 < idle < kernel


def test_without_a_profile_there_are_reasons_and_a_hint(cli):
    edit_b(profile=None)
    out = cli("compare a.json b.json").out
    assert rows(out)["waiting to receive"][2] == "+1,000.0"
    assert "B has no profile. Run with --profile" in out and "THINK" not in out


def test_a_renamed_state_shows_on_both_sides_and_cannot_steer_the_terminal(cli):
    Path("b.json").write_text(Path("a.json").read_text().replace("THINK", r"[bold]\u001b[2J"))
    shown = rows(cli("compare a.json b.json").out)
    assert (shown["THINK"][3], shown[r"[bold]\x1b[2J"][3]) == ("-100.0%", "new")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_result_saved_on_windows_is_the_same(cli, encoding):
    Path("b.json").write_text(Path("a.json").read_text(), encoding=encoding, newline="\r\n")
    out = cli("compare a.json b.json").out
    assert "digests are equal" in out and "No state's cycles changed" in out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not JSON: line 1"),
        (b"PK\x03\x04\xff\xfe", "is a workbook or an archive"),
        (b"[" * 101 + b"]" * 101, "is nested over 100 deep"),
        (b"[" * 100_000, "is not JSON"),
        (b"[1]", "Expected `object`"),
        (b'{"traceEvents": []}', "is not a result of wsesim"),
        (b'{"schema": 1, "data_sets": []}', "is not a result of wsesim"),
        (b'{"schema": 2}', "has the schema 2"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_files_are_refused(refused, content, message):
    Path("b.json").write_bytes(content)
    error = refused("compare a.json b.json")
    assert error.startswith("error: b.json ") and message in error


@pytest.mark.parametrize(
    ("key", "value"),
    [("pes", 0), ("cycles", "9"), ("cycles", 2**2000), ("counters", {}), ("profile", {"states": {"A": 1}})],
    ids=["no PEs", "text", "vast", "counters", "profile"],
)
def test_a_damaged_result_is_refused(refused, key, value):
    edit_b(**{key: value})
    assert key in refused("compare a.json b.json")


def test_missing_and_huge_files_are_refused(refused):
    assert "cannot read c.json" in refused("compare a.json c.json")
    with open("c.json", "wb") as file:
        file.truncate((MAX_MIB << 20) + 1)
    assert "over 64 MiB" in refused("compare a.json c.json")
