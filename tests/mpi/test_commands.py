"""Runs under mpiexec, as users start them."""

import json
import sys
import time
from functools import reduce
from pathlib import Path

import psutil
import pytest

from wsesim.engine.mpi.world import mpi

pytestmark = pytest.mark.usefixtures("scratch_folder")

ROW_SUM = Path(__file__).parents[2] / "programs/row_sum"
SOLVE = "run gmg_vcycle --size 4 --pre 1 --post 1 --bottom 1 --max-iterations 1 --no-reference"
LONG = "run life --width 6 --height 6 --generations 200"


def wsesim(line):
    return "-m", "wsesim", *line.split()


def ended(process):
    out, err = process.communicate(timeout=200)
    return process.returncode, out, err.partition("\n")[2] if err.startswith("Compiling") else err


def test_only_the_first_process_prints_and_writes(mpiexec, cli):
    status, out, err = ended(mpiexec(2, *wsesim(f"{SOLVE} --engine mpi --json -")))
    result, expected = json.loads(out), json.loads(cli(f"{SOLVE} --json -").out)
    assert (status, result["engine"], result["digest"]) == (0, "mpi", expected["digest"])
    assert err.count("wavelet hops") == 1


def test_a_mistake_in_the_command_is_told_once(mpiexec):
    status, _, err = ended(mpiexec(3, *wsesim("run two_pes --engine=MPI --nn 3")))
    assert (status, err.count("error:")) == (2, 1)


def test_host_code_after_a_runtime_is_made_runs_once(mpiexec):
    Path("script.py").write_text(
        "import wsesim\n"
        "class Count(wsesim.Kernel):\n"
        "    def __init__(self):\n"
        "        self.row = wsesim.var(wsesim.i32)\n"
        "    @wsesim.export\n"
        "    def main(self):\n"
        "        self.row = wsesim.pe.y\n"
        "        wsesim.pe.release_host()\n"
        "for height in (3, 4):\n"
        "    layout = wsesim.Layout(1, height)\n"
        "    layout.place(Count())\n"
        "    with wsesim.Runtime(layout, engine='mpi') as runtime:\n"
        "        runtime.launch('main')\n"
        "    print(runtime.read('row').ravel())\n"
    )
    assert ended(mpiexec(2, "script.py")) == (0, "[0 1 2]\n[0 1 2 3]\n", "")


def test_a_csl_project(mpiexec, cli):
    """The bundled row, turned into a column."""
    turns = {"WEST": "NORTH", "EAST": "SOUTH", "(x, 0,": "(0, x,", "params(x)": "params(0)", "15,3": "8,10"}
    turns |= {"width, 1": "1, width", "width - 1, 0": "0, width - 1"}
    turns |= {"width, .height = 1": "1, .height = width"}
    for file in ROW_SUM.glob("*.*"):
        text = reduce(lambda text, turn: text.replace(*turn), turns.items(), file.read_text())
        Path(file.name).write_text(text)
    assert cli("sdk --json 1.json -- bash commands.sh").status == 0
    for count in (2, 3):
        job = mpiexec(count, *wsesim(f"sdk --engine mpi --json {count}.json -- cs_python run.py"))
        status, out, err = ended(job)
        assert (status, out) == (0, "SUCCESS!\n")
        assert err.startswith("8 PEs of wse3: ") and err.count("\n") == 1
    one, *others = (json.loads(Path(f"{count}.json").read_text()) for count in (1, 2, 3))
    assert [(each["engine"], each["digest"]) for each in others] == [("mpi", one["digest"])] * 2


@pytest.mark.parametrize("how", ["a process is killed", "the job is told to end"])
def test_all_end_together_and_the_checkpoint_is_whole(how, mpiexec, cli):
    job = mpiexec(3, *wsesim(f"{LONG} --engine mpi --checkpoint c.npz --checkpoint-every 0"))
    while not Path("c.npz").exists():
        assert job.poll() is None, job.stderr.read()
        time.sleep(0.05)
    ranks = [each for each in psutil.Process(job.pid).children(recursive=True) if "life" in each.cmdline()]
    assert len(ranks) == 3
    if how == "a process is killed":
        ranks[1].kill()
    else:
        for rank in ranks:
            rank.terminate()
    status, out, err = ended(job)
    assert status != 0 and "Traceback" not in err
    assert not [rank for rank in psutil.wait_procs(ranks, 10)[1] if rank.status() != psutil.STATUS_ZOMBIE]
    if how == "a process is killed":
        assert (out + err).count("BAD TERMINATION") == 1 and "error" not in err
    else:
        assert err.splitlines()[1:] == ["terminated; go on with --resume c.npz"]
    resumed, whole = (json.loads(cli(f"{LONG} --json - {more}").out) for more in ("--resume c.npz", ""))
    assert resumed["digest"] == whole["digest"]


def test_another_version_on_some_computer_is_refused(mpiexec):
    Path("script.py").write_text(
        "import os, sys, wsesim.cli, wsesim.host.strips.processes as processes\n"
        "processes.source_digest = lambda: os.environ['PMI_RANK']\n"
        "sys.exit(wsesim.cli.main('run two_pes --engine mpi'.split()))\n"
    )
    status, _, err = ended(mpiexec(2, "script.py"))
    assert (status, err.count("has another version")) == (2, 1)


def test_without_mpi_the_message_says_how_to_install_it(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    mpi.cache_clear()
    assert 'pip install ".[mpi]"' in refused("run two_pes --engine mpi")
