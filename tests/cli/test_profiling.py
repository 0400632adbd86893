import json
import re
from pathlib import Path

import pytest

from profiled_programs import page_data


def traced(path="trace.json"):
    events = json.loads(Path(path).read_text())["traceEvents"]
    names = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    return [re.search(r"\((.*?)\)", name)[1] for name in names], [e for e in events if e["ph"] == "X"]


def test_profile_prints_tables_and_may_come_before_the_program(cli):
    status, out, _ = cli("run --profile two_pes --json out.json")
    assert status == 0 and re.search(r"^all +100\.0%", out, re.MULTILINE) and "self.x += self.inbox" in out
    assert json.loads(Path("out.json").read_text())["profile"]["activities"]["receive_wait"] > 0


def test_report_and_trace_leave_standard_output_to_the_json(cli):
    status, out, _ = cli("run two_pes --json - --profile --report page.html --trace trace.json")
    assert status == 0 and page_data(Path("page.html"))["cycles"] == json.loads(out)["cycles"]
    assert traced()[0] == ["0, 0", "1, 0"]


def test_report_turns_the_profile_on_and_prints_no_more(cli):
    status, out, _ = cli("run two_pes --report page.html")
    assert status == 0 and "top states" not in out and page_data(Path("page.html"))["name"] == "TwoPes"


@pytest.mark.parametrize(
    ("words", "pes"),
    [("1,0", ["1, 0"]), ("0:2,0", ["0, 0", "1, 0"]), ("'(1, 0); (0, 0)' --trace-pes 1,0", ["1, 0", "0, 0"])],
)
def test_pes_and_cycles_can_be_chosen(cli, words, pes):
    assert cli(f"run two_pes --trace trace.json --trace-cycles :100 --trace-pes {words}").status == 0
    names, slices = traced()
    assert names == pes and all(event["ts"] < 100 for event in slices)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--report missing/page.html", "cannot write missing/page.html"),
        ("--report demo.py", "would overwrite the program"),
        ("--json out.json --trace out.json", "would overwrite the output of --json"),
        ("--report -", "cannot write to standard output"),
        ("--trace ''", "empty path"),
        ("--trace-pes 0,0", "add --trace"),
        ("--trace-cycles 0:5", "add --trace"),
        ("--trace t.json --trace-pes 3", "write X,Y"),
        ("--trace t.json --trace-pes 2:1,0", "write X,Y"),
        ("--trace t.json --trace-pes 5,0", "there is no PE (5, 0)"),
        ("--trace t.json --trace-pes 0:999999999,0:999999999", "over 256 PEs"),
        ("--trace t.json --trace-cycles 9:3", "write FIRST:END"),
        ("--trace t.json --trace-cycles 500", "write FIRST:END"),
    ],
)
def test_mistakes_are_refused_before_the_run(refused, write_program, words, message):
    write_program("def host(self, runtime): raise ValueError('it ran')")
    assert message in refused(f"run demo.py {words}")
    assert {path.name for path in Path().iterdir()} <= {"demo.py", "__pycache__"}


def test_profile_shows_bank_clashes_and_their_cure(cli):
    _, out, _ = cli("run summa --side 2 --m 8 --k 8 --n 64 --profile")
    assert re.search(r"between 'c' at [\d,]+ \(bank (\d)\) and 'their_b' at [\d,]+ \(bank \1\)", out)
    assert "fix: put 4 bytes of padding before 'their_b'" in out and "8,192 FLOPs" in out


def test_critical_path_implies_the_profile(cli):
    status, out, _ = cli("run two_pes --critical-path --json out.json")
    result = json.loads(Path("out.json").read_text())
    assert status == 0 and "top states" in out and f"critical path takes {result['cycles']} cycles" in out
    assert result["profile"]["critical_path"]["cycles"] == result["cycles"]


def test_a_sweeps_table_has_what_the_program_reports(cli, write_program):
    write_program("def host(self, runtime): return {'score': 0.25, 'rounds': 1200, 'history': [1, 2]}")
    status, out, _ = cli("sweep demo.py --jobs 1 --set router.hop_cycles=1")
    header, _, row, *_ = out.splitlines()
    assert status == 0 and header.split()[-3:] == ["score", "rounds", "status"]
    assert row.split()[-3:] == ["0.25", "1,200", "ok"]
