import subprocess
import sys
from pathlib import Path

import pytest

from wsesim.host.strips.joining import RELAY

MPIEXEC = Path(sys.executable).with_name("mpiexec")  # that of the mpich package


def _start(count, *words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
    command = [MPIEXEC, "-n", str(count), sys.executable, *map(str, words)]
    return subprocess.Popen(command, text=True, **options)


@pytest.fixture
def mpiexec():
    """Starts Python with some words on so many processes."""
    started = []

    def start(*arguments, **options):
        started.append(_start(*arguments, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture(scope="session")
def _relays():
    """Processes that serve this one, as they would a script of `wsesim sdk`."""
    words = "-m", "wsesim", "sdk", "--engine", "mpi", "--", "sh", "-c", f"echo ${RELAY}; read line"
    servers = {count: _start(count, *words, stdin=subprocess.PIPE) for count in (2, 3)}
    yield {count: server.stdout.readline().strip() for count, server in servers.items()}
    for server in servers.values():
        assert (*server.communicate("\n", 60), server.returncode)[::2] == ("", 0)


@pytest.fixture
def on_processes(_relays, monkeypatch):
    """From then on the engine `mpi` has so many."""
    return lambda count: monkeypatch.setenv(RELAY, _relays[count])
