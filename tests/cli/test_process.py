"""What only a process of its own can show: signals, pipes, encodings and the last flush."""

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
