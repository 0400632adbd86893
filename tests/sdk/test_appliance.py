"""The appliance's client, which runs its jobs on this computer."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from wsesim import InputError, ProgramWarning, SimulationError
from wsesim.sdk import folders
from wsesim.sdk.appliance import SdkCompiler, SdkLauncher, SdkRuntime

EXAMPLE = Path(__file__).parents[2] / "programs" / "row_sum"
CLIENT = """\
import os, sys, threading
import numpy as np

def forbid(event, _):
    assert not event.startswith("socket."), event

sys.addaudithook(forbid)
from cerebras.appliance import logger
from cerebras.sdk.client import SdkCompiler, SdkLauncher, sdk_utils
from cerebras.sdk.client.debug_util import debug_util
from cerebras_appliance.pb.sdk.sdk_common_pb2 import MemcpyOrder
from cerebras_appliance.sdk import SdkRuntime

options = "--arch=wse3 --params=width:3,length:2 --fabric-dims=762,1172 --fabric-offsets=4,1 --memcpy -o out"
with SdkCompiler(disable_version_check=True) as compiler:
    artifact = compiler.compile("app", "layout.csl", options, "build")
    assert artifact == compiler.compile("app", csl_main="layout.csl", options=options, out_path="build")
    (job := threading.Thread(target=compiler.compile, args=("app", "layout.csl", "--memcpy", "."))).start()
    job.join()
with SdkLauncher(artifact, simulator=False) as launcher:
    launcher.stage("app/run.py")
    print(repr(launcher.run("cs_python run.py --cmaddr %CMADDR%", "ls out/bin csl")))
with SdkRuntime(artifact, simulator=False) as runner:
    runner.memcpy_h2d(runner.get_id("values"), np.ones(6, "f4"), 0, 0, 3, 1, 2, order=MemcpyOrder.COL_MAJOR)
    runner.launch("add_up", nonblock=False)
print(debug_util(artifact, runner).get_symbol(6, 1, "values", np.float32))
runner.download_artifact("sim_stats.json", "build")
"""


@pytest.fixture(autouse=True)
def project(scratch_folder):
    shutil.copytree(EXAMPLE, "app")


def test_a_script_compiles_launches_and_runs():
    os.renames("app/pe.csl", "common/pe.csl")
    Path("app/layout.csl").write_text(
        Path("app/layout.csl").read_text().replace("pe.csl", "../common/pe.csl")
    )
    Path("client.py").write_text(CLIENT)
    command = [sys.executable, "-m", "wsesim", "sdk", "--json", "r.json", "cs_python", "client.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    listing = "csl:\npe.csl\n\nout/bin:\nout_0_0.elf\nout_1_0.elf\nout_2_0.elf\n"
    assert done.stdout.splitlines() == [repr(f"SUCCESS!\n{listing}"), "[3. 3.]"], done.stderr
    assert "layout.csl did not compile" in done.stderr and "Traceback" not in done.stderr
    result, statistics = (json.loads(Path(name).read_text()) for name in ("r.json", "build/sim_stats.json"))
    assert len(result["runs"]) == 2 and result["cycles"] == statistics["cycle_count"]
    assert (
        sorted(os.listdir()) == ["app", "build", "client.py", "common", "r.json"]
        and len(os.listdir("build")) == 2
    )


def test_a_launcher_works_on_copies():
    Path("mine").write_text("mine")
    os.symlink(os.path.abspath("mine"), "app/link")
    os.symlink("..", "app/circle")
    Path("app.tar.gz").write_text("mine")
    before = {path: path.read_bytes() for path in Path().glob("**/*") if path.is_file()}
    with SdkLauncher("app") as launcher:
        launcher.stage("app/")
        launcher.run(f"echo new > link; rm app/pe.csl; ln -s {os.path.abspath('mine')} run.py -f")
        launcher.stage("app/run.py")
        assert launcher.run("cat link app/link", "grep -c SUCCESS run.py") == "new\nmine1\n"
        launcher.run(f"rm -r app; ln -s {os.path.abspath('app')} app")
        with pytest.raises(InputError, match="link to elsewhere"):
            launcher.stage("app")
    del launcher
    assert {path: path.read_bytes() for path in before} == before


def test_a_download_keeps_what_was_there():
    launcher = SdkLauncher("app")
    launcher.run("mkdir found; echo 1 > found/a")
    Path("a").write_text("mine")
    with pytest.warns(ProgramWarning, match="kept in a.old"):
        launcher.download_artifact("found/a", ".")
    launcher.download_artifact("found/a", "a")
    assert [path.read_text() for path in sorted(Path().glob("a*")) if path.is_file()] == ["1\n", "mine"]
    with tarfile.open(launcher.download_artifact("found", ".")) as archive:
        assert archive.getnames() == ["found", "found/a"]


def test_a_folder_of_many_files_is_downloaded():
    launcher = SdkLauncher("app")
    launcher.run("mkdir many; touch many/{1..200}")
    with tarfile.open(launcher.download_artifact("many", "many.tar.gz")) as archive:
        assert len(archive.getnames()) == 201 and not any(item.uname or item.mtime for item in archive)


def test_a_command_that_fails_shows_its_output(capsys):
    with pytest.raises(SimulationError, match="status 5"):
        SdkLauncher("app").run("echo so far", "exit 5", "echo never")
    assert capsys.readouterr().out == "so far\n"


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: SdkCompiler().compile("app", "layout.csl", "-o ../app", "."), "outside the artifact"),
        (lambda: SdkCompiler().compile("app", "main.csl", "", "."), "has no file main.csl"),
        (lambda: SdkCompiler().compile("src", "layout.csl", "", "."), "src has no file"),
        (lambda: SdkLauncher("app/pe.csl"), "cannot unpack"),
        (lambda: SdkLauncher("gone.tar.gz"), "No such file"),
        (lambda: SdkLauncher("app").stage("gone.py"), "cannot copy"),
        (lambda: SdkLauncher("app").download_artifact("gone", "."), "cannot download"),
        (lambda: SdkRuntime("app"), "holds no programs"),
    ],
)
def test_mistakes(mistake, cause):
    with pytest.raises(InputError, match=cause):
        mistake()


def test_an_archive_cannot_write_outside_the_job():
    with tarfile.open("odd.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../beside"), io.BytesIO())
    with pytest.raises(InputError, match="cannot unpack"):
        SdkLauncher("odd.tar.gz")


def test_a_folder_that_is_too_large(monkeypatch):
    monkeypatch.setattr(folders, "MAX_ENTRIES", 3)
    with pytest.raises(InputError, match="over 3 files"):
        SdkLauncher("app")
