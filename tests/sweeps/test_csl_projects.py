"""Sweeps over the command of a CSL project."""

import csv
import io
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from wsesim import InputError, Runtime, compile_csl, load_machine, sweep
from wsesim.cli import main
from wsesim.sweeps.csl_projects import project_files

PROGRAM = Path(__file__).parents[1] / "host" / "queue_program"
SCRIPT = "set -e; cslc layout.csl --arch=wse3 --params=N:2 --memcpy; cs_python run.py $1"
HOST = """\
import sys
from cerebras.sdk.runtime.sdkruntimepybind import SdkRuntime

runner = SdkRuntime("out")
runner.run()
runner.launch("work", int(sys.argv[1]))
runner.launch("speak")
runner.stop()
print(runner.read_symbol(0, 0, "first", "f4").size, open("sim.log").read().count("one "))
"""
COMMAND = ["sh", "go.sh", "{rounds}"]


@pytest.fixture(autouse=True)
def project(scratch_folder):
    shutil.copytree(PROGRAM, ".", dirs_exist_ok=True)
    Path("go.sh").write_text(SCRIPT)
    Path("run.py").write_text(HOST)


def direct(n, rounds, loop_cycles):
    machine = load_machine("wse3", {"core.loop_cycles": loop_cycles, "host.timed_copies": True})
    with Runtime(compile_csl("layout.csl", machine, {"N": n}), on_print=lambda *_: None) as runtime:
        runtime.run()
        runtime.launch("work", rounds)
        runtime.launch("speak")
    return str(runtime.cycles), runtime.digest()


def test_parameters_placeholders_and_constants(cli):
    Path("points.csv").write_text("N,core.loop_cycles,Notes\n3,1,first\n5,40,\n")
    files = {*os.listdir(), "cache"}
    line = "--points points.csv --param rounds=7 --jobs 1 --csv - --each program.output"
    status, out, err = cli(f"{line} -- sh go.sh {{rounds}}")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert status == 0 and [row["program.output"] for row in rows] == ["3 4", "5 4"], err
    assert [(row["cycles"], row["digest"]) for row in rows] == [direct(3, 7, 1), direct(5, 7, 40)]
    assert set(os.listdir()) == files


def test_only_what_has_changed_is_simulated():
    def again():
        (point,) = sweep(COMMAND, {"rounds": 2}, cache="cache", jobs=1)
        return point.cached, point.result["program"]["output"]

    assert again() == (False, ["2 4"])
    Path("run.py").write_text(HOST + "print('more')")
    assert again() == (True, ["2 4", "more"])
    Path("run.py").write_text(HOST.replace("runner.stop", "runner.launch('speak')\nrunner.stop"))
    assert again() == (False, ["2 8"])


def test_points_that_fail():
    subprocess.run([sys.executable, "-m", "wsesim.cli.sdk_tools.cslc", "layout.csl", "--memcpy"], check=True)
    Path("hang.py").write_text(HOST.replace('"speak"', '"hang"'))
    cases = [
        ({"line": "sh go.sh 1", "M": 1}, "refused", "has no param M"),
        ({"line": "sh go.sh 1", "N": "x"}, "refused", "write {N} in the command"),
        ({"line": "cs_python run.py 1", "N": 9}, "refused", "not compiled with this point's N"),
        ({"line": "true", "machine": "bow"}, "refused", "CSL needs a mesh"),
        ({"line": "echo > run.py"}, "refused", "no SdkRuntime has come to its stop()"),
        ({"line": "cs_python run.py 1; cs_python hang.py 1; true"}, "failed", "pe.csl:"),
    ]
    points = sweep(["sh", "-c", "{line}"], points=[case[0] for case in cases], cache="cache", jobs=1)
    for point, (_, status, cause) in zip(points, cases, strict=True):
        assert point.status == status and cause in point.error and "wsesim-point" not in point.error
    assert Path("run.py").read_text() == HOST


def test_an_edit_during_the_sweep_refuses_the_rest():
    command = ["sh", "-c", f"echo {{n}} >> {os.path.abspath('pe.csl')}"]
    assert "pe.csl is not as it was" in sweep(command, {"n": [1, 2]}, cache="cache", jobs=1)[1].error


def test_a_project_that_is_too_large_to_copy_is_refused(monkeypatch):
    with open("data.bin", "wb") as file:
        file.truncate(1 << 30)  # with the other files it is just over the limit
    with pytest.raises(InputError, match="has over 1,024 MiB"):
        sweep(COMMAND, {"rounds": 1}, cache="cache")
    monkeypatch.setattr("wsesim.sdk.folders.MAX_ENTRIES", 3)
    with pytest.raises(InputError, match="over 3 files and folders"):
        project_files(".")


def test_the_command_ends_with_the_sweep():
    note = Path("note").absolute()
    line = f"sleep 300 & echo $! $PWD > {note}.new; mv {note}.new {note}; wait"
    with subprocess.Popen(
        [sys.executable, "-m", "wsesim", "sweep", "--cache=c", "--", "sh", "-c", line]
    ) as run:
        while not note.exists():
            assert run.poll() is None
            time.sleep(0.05)
        number, copy = note.read_text().split()
        sleeper = psutil.Process(int(number))
        run.send_signal(signal.SIGTERM)
    assert not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE
    assert not os.path.exists(copy)


def test_a_command_without_its_dashes(capsys):
    for line in ("--param N=1 sh go.sh", "go.sh"):
        assert main(["sweep", *line.split()]) == 2 and "behind --" in capsys.readouterr().err
