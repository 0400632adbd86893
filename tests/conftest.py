import shlex
import sys
import textwrap
from collections import namedtuple
from pathlib import Path

import pytest

from wsesim.cli import main

Outcome = namedtuple("Outcome", "status out err")

TEMPLATE = """\
from pathlib import Path
from typing import Literal

import numpy as np

from wsesim import Kernel, Layout, Program, array, export, f32, input_queue, option, pe
{top}

class Idle(Kernel):
    def __init__(self):
        self.x = array(f32, 4)

    @export
    def go(self):
        pe.release_host()

    @export
    def hang(self):
        pass


class Demo(Program):
    def layout(self):
        layout = Layout(1, 1)
        layout.place(Idle())
        return layout

    def host(self, runtime):
        runtime.launch("go")

{body}
"""


@pytest.fixture(params=["fast", "tick"])
def engine(request):
    return request.param


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    """An empty working folder and a plain environment, for tests that load programs or run commands."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    for name in ("WSESIM_TRACEBACK", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def write_program():
    """Writes demo.py. Members in `body` replace the template's."""

    def write(body="", top="", name="demo.py"):
        text = TEMPLATE.format(top=top, body=textwrap.indent(textwrap.dedent(body), "    "))
        Path(name).write_text(text, encoding="utf-8")
        return Path(name)

    return write


@pytest.fixture
def cli(capsys):
    def call(line):
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        # Whichever test simulates first may have to compile the engine.
        return Outcome(status, out, err.partition("\n")[2] if err.startswith("Compiling") else err)

    return call


@pytest.fixture
def refused(cli):
    """The one message of a command that has to exit with 2."""

    def call(line):
        status, out, err = cli(line)
        assert (status, out) == (2, "")
        assert err.startswith("error: ") and "\nerror: " not in err and "Traceback" not in err
        return err

    return call
