"""What only a process of its own can show: signals, pipes, encodings and the last flush."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

WSESIM = [sys.executable, "-m", "wsesim"]


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*WSESIM, "machines"], stdout=writer, stderr=PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_one_message():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*WSESIM, "machines"], stdout=full, stderr=PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("error: cannot write to standard output") and done.stderr.count("\n") == 2


def test_text_that_the_terminal_cannot_show_is_escaped():
    Path("m.toml").write_text('base = "wse3"\nname = "caf\xe9"', encoding="utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "ascii:surrogateescape"}
    done = subprocess.run([*WSESIM, "machines", "m.toml"], capture_output=True, env=environment)
    assert done.returncode == 0 and done.stdout.startswith(rb"caf\xe9")


def test_child_processes_and_c_code_leave_json_alone(write_program):
    write_program(
        "def host(self, runtime): os.system('echo child'), ctypes.CDLL(None).puts(b'C')",
        top="import ctypes, os; os.system('echo loading')",
    )
    done = subprocess.run([*WSESIM, "run", "demo.py", "--json", "-"], capture_output=True, text=True)
    assert json.loads(done.stdout)["program"] == {}
    assert {"loading", "child", "C"} <= set(done.stderr.splitlines())


def test_ctrl_c_is_one_line(write_program):
    write_program(
        """
        def host(self, runtime):
            signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start with it ignored
            runtime.load()
            print("started", flush=True)
            while True:
                runtime.launch("go")
        """,
        top="import signal",
    )
    with subprocess.Popen([*WSESIM, "run", "demo.py"], stdout=PIPE, stderr=PIPE, text=True) as process:
        assert process.stdout.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        lines = [line for line in process.stderr if not line.startswith("Compiling")]
    assert (process.returncode, lines) == (130, ["interrupted\n"])


@pytest.mark.parametrize(
    ("number", "status", "word"), [("SIGINT", 130, "interrupted"), ("SIGTERM", 143, "terminated")]
)
def test_a_signal_leaves_a_checkpoint_that_resumes(write_program, cli, number, status, word):
    write_program(
        f"""
        def host(self, runtime):
            runtime.launch("go")
            if not Path("saved").exists() and "--checkpoint" in sys.argv:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                signal.raise_signal(signal.{number})
            runtime.launch("go")
        """,
        top="import signal, sys",
    )
    done = subprocess.run(
        [*WSESIM, "run", "demo.py", "--checkpoint", "saved"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.splitlines()[-1]) == (status, f"{word}; go on with --resume saved")
    Path("moved.py").write_text("# on other lines\n" + Path("demo.py").read_text())
    whole, resumed = (json.loads(cli(f"run moved.py --json - {more}").out) for more in ("", "--resume saved"))
    assert whole | {"wall_seconds": 0} == resumed | {"wall_seconds": 0}


def test_ctrl_c_abandons_the_first_compilation(write_program):
    write_program(top="import signal; signal.signal(signal.SIGINT, signal.default_int_handler)")
    environment = os.environ | {"WSESIM_CACHE": "cache"}
    with subprocess.Popen([*WSESIM, "run", "demo.py"], stderr=PIPE, text=True, env=environment) as process:
        assert process.stderr.readline().startswith("Compiling")
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "interrupted\n"
    assert process.returncode == 130
    assert not list(Path("cache").rglob("engine"))


@pytest.mark.parametrize("line", ["--help", "machines", "check two_pes", "run two_pes --help"])
def test_commands_that_simulate_nothing_leave_the_engine_alone(line):
    code = f"import sys, wsesim.cli as c; sys.exit(c.main({line.split()}) or 'llvmlite' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], stdout=PIPE).returncode == 0
