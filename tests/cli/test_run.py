import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from wsesim.cli import progress

DOCS = Path(__file__).parents[2] / "docs"
WIDE = "[{f'column_{c}': 10**9 + 100 * r + c for c in range(20)} for r in range(2)]"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_report_and_the_summary(cli):
    status, out, err = cli("run two_pes --n 10")
    assert (status, err) == (0, "")
    assert out.startswith("sum  float32 (10,): 0, 2, 4, 6, 8, 10, 12, 14, ...\n")
    assert re.search(r"\n2 PEs of wse3: \d+ cycles and 10 wavelet hops, simulated in [\d.]+ s\n$", out)


def test_complex_numbers_are_rounded_as_floats_are(cli):
    _, out, _ = cli("run fft --n 2 --width 1")
    assert re.search(r"complex64 \(2, 2\): -?[\d.]{1,9}[+-][\d.]{1,9}j, ", out)


def test_json_and_arrays_are_written(cli):
    assert cli("run two_pes --n 3 --json r.json --save r.npz").status == 0
    result = json.loads(Path("r.json").read_text())
    assert (result["schema"], result["pes"], result["wavelet_hops"]) == (1, 2, 3)
    with np.load("r.npz") as arrays:
        assert arrays["sum"].tolist() == [0, 2, 4]


def test_the_docs_describe_every_key_of_the_result(cli):
    page = (DOCS / "cli.md").read_text(encoding="utf-8")
    assert [key for key in json.loads(cli("run two_pes --json -").out) if f"`{key}`" not in page] == []


def test_machine_set_and_engine_reach_the_simulation(cli):
    Path("slow.toml").write_text('base = "wse3"\nhost.launch_cycles = 1000')
    first, second = (
        json.loads(cli(f"run two_pes --machine slow.toml --json - {words}").out)
        for words in ("", "--engine TICK --set host.launch_cycles=1 --set host.launch_cycles=1100")
    )
    assert (second["machine"], second["engine"]) == ("slow", "tick")
    assert second["cycles"] == first["cycles"] + 100


def test_json_stands_alone_on_standard_output(write_program, cli):
    write_program(
        "def __post_init__(self): print('two')\ndef host(self, _): print('three')", top="print('one')"
    )
    status, out, err = cli("run demo.py --json -")
    assert (status, json.loads(out)["name"]) == (0, "Demo")
    assert err.startswith("one\ntwo\nthree\n")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--json no/r.json", "cannot write no/r.json"),
        ("--save .", "it is a folder"),
        ("--json ''", "empty path"),
        ("--save -", "cannot write to standard output"),
        ("--json r --save ./r", "would overwrite the output of --json"),
        ("--json demo.py", "would overwrite the program"),
        ("--save link", "would overwrite the program"),
        ("--data f.npy --save f.npy", "would overwrite the program's data"),
        ("--machine m.toml --json m.toml", "would overwrite the machine file"),
    ],
)
def test_outputs_are_checked_before_the_run(write_program, refused, words, expected):
    write_program("data: Path | None = None\ndef layout(self): raise RuntimeError('too late')")
    Path("link").symlink_to("demo.py")
    Path("m.toml").write_text('base = "wse3"')
    assert expected in refused(f"run demo.py {words}")


def test_a_mistake_in_show_does_not_lose_the_result(write_program, refused):
    write_program("def show(self, result): yield result.program['absent']")
    assert "KeyError: 'absent'" in refused("run demo.py --json r.json")
    assert json.loads(Path("r.json").read_text())["name"] == "Demo"


@pytest.mark.parametrize("call", ["write('x', range(9))", "read('y')", "launch('og')"])
def test_a_refused_host_call_is_shown_with_its_line(write_program, refused, call):
    write_program(f"def host(self, runtime): runtime.{call}")
    message = refused("run demo.py")
    assert message.startswith("error: demo.py:") and f"runtime.{call}\n  fix: " in message


def test_a_failed_simulation_exits_with_1_and_writes_nothing(write_program, cli):
    write_program("def host(self, runtime): runtime.launch('hang')")
    status, out, err = cli("run demo.py --json r.json")
    assert (status, out, Path("r.json").exists()) == (1, "", False)
    assert err.startswith("error: demo.py:") and "PE (0, 0), cycle " in err and "never ends" in err
    status, _, err = cli("run two_pes --max-cycles 10")
    assert status == 1 and "limit of 10 cycles" in err and "--max-cycles" in err and "max_cycles" not in err


@pytest.mark.parametrize(
    ("error", "status", "start"),
    [("KeyboardInterrupt", 130, "interrupted\n"), ("MemoryError", 2, "error: this computer ran out of")],
)
def test_interruptions(write_program, cli, error, status, start):
    write_program(f"def host(self, runtime): raise {error}")
    outcome = cli("run demo.py")
    assert outcome.status == status and outcome.err.startswith(start)


def test_a_bug_is_named_as_one_and_a_traceback_comes_on_request(cli, monkeypatch):
    monkeypatch.setattr("wsesim.host.runtime.image_for", None)
    status, _, err = cli("run two_pes")
    assert status == 3 and err.startswith("error: a bug in wsesim: TypeError") and "Traceback" not in err
    monkeypatch.setenv("WSESIM_TRACEBACK", "1")
    assert cli("run two_pes").err.startswith("Traceback")


def test_warnings_are_plain(write_program, cli):
    write_program()
    status, _, err = cli("run demo.py --set sram.bytes=4196 --save r.npz")
    assert status == 0 and "ProgramWarning" not in err
    assert re.match(r"warning: demo\.py:\d+: Idle may not fit", err)
    assert "\nwarning: r.npz holds no arrays" in err


def test_the_plain_report_keeps_text_as_it_is(write_program, cli):
    write_program("""
        def host(self, _):
            rows = [{"[/a]": "[b]:smile:"}, {"n": 1.5}]
            return {"[red]": "[/x]", "in": {"ner": True}, "none": [], "rows": rows}
    """)
    lines = [line.split() for line in cli("run demo.py").out.splitlines()]
    assert lines[:3] == [["[red]", "[/x]"], ["in.ner", "True"], ["none", "[]"]]
    assert ["[/a]", "n"] in lines and ["[b]:smile:"] in lines and ["1.5"] in lines


@pytest.mark.parametrize("shown", ["['[/b] x']", "'[/b] x'", "iter(['[/b] x', 5])"])
def test_show_replaces_the_plain_report(write_program, cli, shown):
    write_program(f"def host(self, _): return {{'hidden': 1}}\ndef show(self, _): return {shown}")
    out = cli("run demo.py").out
    assert out.startswith("[/b] x\n") and "hidden" not in out


@pytest.mark.parametrize("terminal", [False, True])
def test_a_wide_table_keeps_every_figure(write_program, cli, monkeypatch, terminal):
    write_program(f"def host(self, _): return {{'rows': {WIDE}}}")
    monkeypatch.setattr(sys, "stdout", screen := Terminal() if terminal else io.StringIO())
    assert cli("run demo.py").status == 0
    text = re.sub("\x1b\\[[0-9;]*m", "", screen.getvalue())
    assert {str(item) for row in eval(WIDE) for pair in row.items() for item in pair} <= set(text.split())
    assert (max(map(len, text.splitlines())) <= 80) == terminal


def test_a_table_inside_a_panel_keeps_every_figure(write_program, cli):
    write_program(
        "def show(self, _): yield Panel(Table(*(str(10**9 + c) for c in range(20))))",
        top="from rich.panel import Panel\nfrom rich.table import Table",
    )
    assert {str(10**9 + c) for c in range(20)} <= set(cli("run demo.py").out.split())


@pytest.mark.parametrize(
    ("stream", "delay", "visible"), [(Terminal, 0, True), (Terminal, 1e9, False), (io.StringIO, 0, False)]
)
def test_the_bar_appears_only_on_a_terminal_and_after_a_delay(cli, monkeypatch, stream, delay, visible):
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    monkeypatch.setattr(sys, "stderr", screen := stream())
    cycles = json.loads(cli("run two_pes --json -").out)["cycles"]
    assert (f"cycle {cycles}" in screen.getvalue()) == visible


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--resume absent", "no checkpoint file"),
        ("--resume demo.py", "damaged, or no checkpoint"),
        ("--checkpoint demo.py", "would overwrite the program"),
        ("--checkpoint -", "standard output"),
        ("--checkpoint absent/saved", "cannot write"),
        ("--checkpoint a --json a", "would overwrite the output of --checkpoint"),
        ("--resume a --save a", "would overwrite the checkpoint"),
        ("--checkpoint-every 5", "add --checkpoint"),
        ("--checkpoint a --checkpoint-every nan", "give seconds"),
    ],
)
def test_checkpoint_options_are_refused_before_the_host_code_runs(write_program, refused, options, message):
    write_program("def host(self, runtime): print('running')")
    assert message in refused(f"run demo.py {options}")


def test_an_array_of_objects_is_not_saved(write_program, cli):
    write_program("def host(self, runtime): return {'odd': np.array([None])}")
    status, _, err = cli("run demo.py --save r.npz")
    assert status == 2 and "'odd' holds Python objects" in err
    assert not Path("r.npz").exists()


def test_the_bar_shows_the_rate(cli, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    cli("run two_pes --n 1000")
    assert re.search(r"\d cycles/s", screen.getvalue())
