"""`wsesim sdk`, and the programs that it puts on the path."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from wsesim import InputError, Runtime, load_image
from wsesim.cli import progress
from wsesim.cli.failures import exit_status
from wsesim.cli.sdk_tools import cs_readelf, cslc
from wsesim.sdk import compile_cache
from wsesim.sdk.artifacts import read_artifacts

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


def test_paths_need_not_be_utf_8(compile):
    compile()
    os.rename("out", "caf\udce9")
    Path("run.py").write_text(HOST + 'start("caf\\udce9").stop()')
    done = sdk("--save caf\udce9.npz", "cs_python run.py")
    assert done.returncode == 0 and os.path.exists("caf\udce9.npz"), done.stderr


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
    assert done.stdout == "30.0\nended\n"
    assert re.fullmatch(r"4 PEs of wse3: [\d,]+ cycles .*\n", done.stderr)  # and no line is printed again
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


@pytest.mark.parametrize(
    ("name", "fix"),
    [("./missing.sh", "check its name"), ("run.sh", "`bash run.sh`"), ("run.py", "`cs_python run.py`")],
)
def test_a_command_that_is_not_found(cli, name, fix):
    Path("run.sh").touch()
    Path("run.py").touch()
    status, _, err = cli(f"sdk {name} --flag")
    assert status == 127 and f"cannot run {name}" in err and fix in err


def test_cslc_takes_flags_as_scripts_write_them(compile):
    flags = "-arch=wse3 -o=out --params N:0x6 --params=N:6, --memcpy --width-west-buf 0 --llvm-option=-x"
    assert compile(f"src/layout.csl {flags}") == (0, "")
    assert json.loads(Path("out/out.json").read_text())["params"] == {"N": 6}
    assert load_image("out/image.npz").kernels[0].symbols["first"].length == 6
    assert os.getcwd() not in Path("out/out.json").read_text()


def test_cslc_needs_no_engine():
    code = "import sys; from wsesim.cli.sdk_tools import cslc; cslc.main(sys.argv[1:]); "
    code += "assert 'llvmlite' not in sys.modules"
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
    assert list(Path("out").rglob("*.*")) == [Path("out/notes.txt")]
    Path("out/out.json").write_text('{"params": {}}')
    assert "would be overwritten" in compile()[1]
    assert Path("out/out.json").read_text() == '{"params": {}}'


def test_cs_readelf_prints_what_scripts_add_up(compile, capsys):
    compile()
    image = load_image("out/image.npz")
    assert sorted(os.listdir("out/bin")) == ["out_0_0.elf", "out_1_0.elf"]
    cs_readelf.main(["--symbols", "out/bin/out_1_0.elf"])
    title, _, *rows = (line.split() for line in capsys.readouterr().out.splitlines())
    used = Runtime(image).footprint()[image.placement[0, 1]]
    assert title[:4] == ["(5,", "1):", str(used["code_bytes"] + used["data_bytes"]), "bytes,"]
    assert sum(int(row[2]) for row in rows if row[3] == "FUNC") == used["code_bytes"]
    assert [row[2:4] for row in rows if row[-1] == "second"] == [["16", "OBJECT"]]
    cs_readelf.main(["-m", "--tile", "4,2", "out"])
    assert capsys.readouterr().out.startswith("(4, 2): ")
    for words in (["--tile=0,0", "out"], ["src/pe.csl"]):
        with pytest.raises(InputError):
            cs_readelf.main(words)


def test_sdk_debug_shell_compiles_and_refuses_the_rest():
    outcome = sdk("", f"sdk_debug_shell compile {COMPILE}; sdk_debug_shell visualize")
    assert load_image("out/image.npz").width == 2
    assert outcome.returncode == 2 and "has only `compile`" in outcome.stderr


class TestReuse:
    @pytest.fixture(autouse=True)
    def count(self, monkeypatch, compile):
        """Compile, and tell whether the compiler had to run."""
        monkeypatch.setenv("WSESIM_CACHE", os.path.abspath("cache"))
        monkeypatch.setattr(compile_cache, "compile_csl", compiler := Mock(wraps=compile_cache.compile_csl))

        def is_compiled(more=""):
            compiler.reset_mock()
            assert compile(f"{COMPILE} {more}") == (0, "")
            return compiler.called

        self.is_compiled = is_compiled
        assert is_compiled()

    def test_the_same_files_come_back(self):
        before = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
        shutil.rmtree("out")
        assert not self.is_compiled("--max-parallelism=2")
        assert {path: path.read_bytes() for path in Path("out").rglob("*.*")} == before

    def test_an_entry_serves_any_number_of_channels(self):
        assert not self.is_compiled("--channels=2")
        assert json.loads(Path("out/out.json").read_text())["channels"] == 2

    def test_another_folder_finds_the_sources(self):
        assert not self.is_compiled("-o a/b")
        files = {source.file for source in read_artifacts("a/b")[0].debug.sources}
        assert os.path.abspath("src/pe.csl") in files

    @pytest.mark.parametrize("flags", ["--params=N:5", "--fabric-dims=20,20", "--fp16-format=bf16"])
    def test_a_flag_is_a_change(self, flags):
        assert self.is_compiled(flags) and not self.is_compiled(flags) and not self.is_compiled()

    def test_the_machine_is_a_change(self, monkeypatch):
        monkeypatch.setenv("WSESIM_SDK", '{"overrides": {"core.loop_cycles": "90"}}')
        assert self.is_compiled()

    def test_the_compiler_and_its_libraries_are_a_change(self, monkeypatch):
        monkeypatch.setattr(compile_cache, "_PACKAGE", Path("own").absolute())
        os.mkdir("own")
        for name in ("a.py", "b.csl"):
            Path("own", name).write_text("1")
            assert self.is_compiled()
            Path("own", name).write_text("2")
            assert self.is_compiled() and not self.is_compiled()

    def test_an_edit_and_a_file_that_hides_another_are_changes(self):
        os.mkdir("libs")
        Path("libs/more.csl").write_text("const k = 1;")
        with open("src/pe.csl", "a") as file:
            file.write('comptime { @comptime_assert(@import_module("more.csl").k > 0); }')
        assert self.is_compiled("--import-path libs")
        for name in ("libs/more.csl", "src/more.csl"):
            Path(name).write_text("const k = 2;")
            assert self.is_compiled("--import-path libs") and not self.is_compiled("--import-path libs")

    def test_what_it_printed_is_printed_again(self, capsys):
        with open("src/pe.csl", "a") as file:
            file.write("comptime { @comptime_print(6 * 7); }")
        for _ in range(2):
            cslc.main(COMPILE.split())
            assert capsys.readouterr().out == "42\n42\n"

    def test_a_damaged_or_unwritable_cache_only_costs_time(self):
        (entry,) = Path("cache/compilations").iterdir()
        entry.write_bytes(entry.read_bytes()[:-1])
        assert self.is_compiled()
        shutil.rmtree("cache")
        Path("cache").touch()
        assert self.is_compiled()

    def test_a_long_compilation_shows_progress(self, compile, monkeypatch):
        monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
        monkeypatch.setattr(progress, "LINE_SECONDS", 0)
        _, err = compile(f"{COMPILE} --params=N:5")
        assert "cslc: compiled 3 of 4 PEs\n" in err and "cslc: compiled 1 of 2 kernels\n" in err


def test_statistics_are_of_the_last_run_and_replace_nothing_else(compile):
    compile()
    Path("sim_stats.json").write_text('{"cycle_count": 5}')
    Path("run.py").write_text(HOST + 'runner = start()\nrunner.launch("work", 9)\nrunner.stop()')
    Path("hang.py").write_text(HOST + 'start().launch("hang")')
    done = sdk("--json r.json", "cs_python run.py; cat sim_stats.json; cs_python hang.py")
    assert json.loads(done.stdout)["cycle_count"] == json.loads(Path("r.json").read_text())["cycles"]
    assert Path("sim_stats.old.json").read_text() == '{"cycle_count": 5}'
    assert not Path("sim_stats.json").exists()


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
