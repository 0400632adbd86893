"""`wsesim sdk`, and the programs that it puts on the path."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from wsesim import load_image
from wsesim.cli import cs_readelf, cslc
from wsesim.cli.failures import exit_status

PROGRAM = Path(__file__).parents[1] / "host" / "queue_program"
COMPILE = "src/layout.csl --arch=wse3 --fabric-dims=9,4 --fabric-offsets=4,1 --memcpy --channels=1 -o out"
HOST = """\
import numpy as np
from cerebras.sdk.runtime.sdkruntimepybind import SdkRuntime

def start(folder="out", **keywords):
    runner = SdkRuntime(folder, **keywords)
    runner.load()
    runner.run()
    return runner

"""


@pytest.fixture(autouse=True)
def project(scratch_folder):
    shutil.copytree(PROGRAM, "src")


@pytest.fixture
def compile(capsys):
    def call(line=COMPILE):
        return exit_status(lambda: cslc.main(line.split())), capsys.readouterr().err

    return call


def command(options, script):
    return [sys.executable, "-m", "wsesim", "sdk", *options.split(), "--", "sh", "-ec", script]


def sdk(options, script):
    return subprocess.run(command(options, script), capture_output=True, text=True)


def test_a_script_compiles_and_runs_with_the_options_of_the_command():
    Path("run.py").write_text(
        HOST
        + """\
for rounds in (1, 50):
    runner, found = start("../out", cmaddr="nowhere.invalid:9000"), np.zeros(3, np.float32)
    runner.launch("work", rounds, nonblock=True)
    runner.launch("speak", nonblock=False)
    runner.memcpy_d2h(found, runner.get_id("data"), 0, 0, 1, 1, 3)
    runner.stop()
print(found)
"""
    )
    options = (
        "--set core.loop_cycles=90 --engine tick --json r.json --save a.npz --report r.html --trace t.json"
    )
    script = f"cslc {COMPILE} --params=N:3; mkdir elsewhere; cd elsewhere; cs_python ../run.py"
    done = sdk(f"{options} --profile --simprint", script)
    assert done.returncode == 0 and done.stdout.startswith("[50.  0.  0.]\n"), done.stderr
    assert "pe.csl:" in done.stdout and "for (@range(u32, rounds))" in done.stdout
    assert "this run is simulated" in done.stderr and ": one 1\n" in done.stderr
    result = json.loads(Path("r.json").read_text())
    assert (result["engine"], result["pes"], result["options"]) == ("tick", 4, {"N": 3})
    assert result["constants"]["core.loop_cycles"] == 90
    first, last = (run["cycles"] for run in result["runs"])
    assert last == result["cycles"] and last - first > 49 * 90
    assert np.load("a.npz")["data"].tolist() == [50, 0, 0]
    assert "pe.csl" in Path("r.html").read_text() and "work" in Path("t.json").read_text()
    lines = Path("elsewhere/sim.log").read_text().splitlines()
    assert sum(line.startswith("@") and line.endswith(" one 1") for line in lines) == 4


def test_errors_of_host_code_have_a_status_and_no_traceback(compile):
    compile()
    Path("hang.py").write_text(HOST + 'start().launch("hang")')
    Path("typo.py").write_text(HOST + 'start().launch("scael")')
    done = sdk("", "cs_python hang.py || echo $?; cs_python typo.py")
    assert (done.returncode, done.stdout) == (2, "1\n") and "Traceback" not in done.stderr
    assert "fn hang() void {}" in done.stderr and "error: typo.py:10: no kernel exports" in done.stderr


def test_cs_python_passes_prefixed_variables_and_keeps_the_stand_ins():
    code = "import os, sys, cerebras.sdk.sdk_utils; print(os.environ['A'], os.environ['B'], '/x' in sys.path)"
    done = sdk(
        "", f'SINGULARITYENV_A=1 APPTAINERENV_B=2 SINGULARITYENV_PYTHONPATH=/x cs_python -c "{code}"; exit 7'
    )
    assert (done.returncode, done.stdout) == (7, "1 2 True\n")


def test_a_terminated_script_leaves_a_checkpoint_from_which_it_goes_on(compile):
    compile()
    Path("run.py").write_text(
        HOST
        + """\
import os, time
runner = start()
runner.launch("speak")
runner.launch("work", 30, nonblock=True)
if not os.path.exists("c.npz"):
    print("waiting", flush=True)
    time.sleep(300)
runner.stop()
print(runner.read_symbol(1, 1, "first", "f4")[0])
"""
    )
    script = "cs_python run.py; echo ended"
    with subprocess.Popen(command("--checkpoint c.npz", script), stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"waiting\n"
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), process.stdout.read()) == (143, b"")
    done = sdk("--resume c.npz --simprint", script)
    assert (done.stdout, done.stderr) == ("30.0\nended\n", "")
    assert Path("sim.log").read_text().count(" one 1") == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--engine slow", "no engine 'slow'"),
        ("--machine bow", "CSL needs a mesh"),
        ("--set router.hops=1", "router.hops"),
        ("--resume c.npz", "no checkpoint"),
        ("--json src/pe.csl", "would be overwritten"),
    ],
)
def test_bad_options_are_refused_before_the_command_starts(refused, options, cause):
    assert cause in refused(f"sdk {options} -- touch started")
    assert not Path("started").exists()


def test_a_missing_command(cli):
    status, _, err = cli("sdk ./missing.sh --flag")
    assert status == 127 and "cannot run ./missing.sh" in err


def test_cslc_takes_flags_as_scripts_write_them(compile):
    flags = "-arch=wse3 -o=out --params N:0x6 --params=N:6, --memcpy --width-west-buf 0 --llvm-option=-x"
    assert compile(f"src/layout.csl {flags}") == (0, "")
    assert json.loads(Path("out/out.json").read_text())["params"] == {"N": 6}
    assert load_image("out/image.npz").kernels[0].symbols["first"].length == 6
    assert os.getcwd() not in Path("out/out.json").read_text()


def test_cslc_needs_no_numba():
    code = (
        "import sys; from wsesim.cli import cslc; cslc.main(sys.argv[1:]); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, *COMPILE.split()], check=True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--fp16-format=cb16", "does not support the format cb16"),
        ("--params=N=4", "--params cannot have 'N=4'"),
        ("--params=N:4,N:5", "two values"),
        ("--fabric-dims=8,4", "--fabric-dims=9,4"),
        ("--fabric-dims=8", "not two whole numbers"),
        ("--memcopy", "did you mean --memcpy"),
        ("-o src/pe.csl", "src/pe.csl"),
    ],
)
def test_cslc_refuses(compile, flags, cause):
    status, err = compile(f"{COMPILE} {flags}")
    assert status == 2 and cause in err and err.count("error: ") == 1


def test_cslc_touches_only_its_own_files(compile):
    compile()
    Path("out/notes.txt").write_text("mine")
    Path("src/pe.csl").write_text("const x = ;")
    status, err = compile()
    assert status == 2 and err.startswith("src/pe.csl:1:11: error: ")
    assert os.listdir("out") == ["notes.txt"]
    Path("out/out.json").write_text('{"params": {}}')
    assert "would be overwritten" in compile()[1]
    assert Path("out/out.json").read_text() == '{"params": {}}'


def test_cs_readelf_lists_the_variables(compile, capsys):
    compile()
    cs_readelf.main(["--symbols", "out/bin/out_0_0.elf"])
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[2] for row in rows if row[:1] == ["second"]] == ["16", "16"]


def test_host_code_joins_the_words_of_a_timestamp_as_under_numpy_1():
    code = """\
import numpy as np, cerebras.sdk.sdk_utils
words = np.array([1, 2, 65535], np.uint16)
print(words[0] + (words[1] << 16) + (words[2] << 32), 65536 * words[1], words[0] - 2, pow(words[1], 20))
print((words << 1).dtype, (words[0] + words[1]).dtype, words[1] * 0.25, [7] * words[1])
"""
    Path("run.py").write_text(code)
    done = sdk("", "cs_python run.py")
    assert done.stdout == f"{0xFFFF_0002_0001} 131072 -1 1048576\nuint16 uint16 0.5 [7, 7]\n", done.stderr
