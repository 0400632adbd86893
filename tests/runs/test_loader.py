import codecs
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wsesim
from wsesim import InputError, load_program
from wsesim.runs.bundled import bundled_programs

pytestmark = pytest.mark.usefixtures("scratch_folder")


def test_a_bundled_program_loads_by_name():
    assert wsesim.run(load_program("two_pes")(n=3)).arrays["sum"].tolist() == [0, 2, 4]


def test_a_wheel_keeps_its_programs_inside_the_package(write_program, tmp_path, monkeypatch):
    (tmp_path / "wsesim/programs").mkdir(parents=True)
    write_program(name="wsesim/programs/packed.py")
    monkeypatch.setattr("wsesim.runs.bundled._PACKAGE", tmp_path / "wsesim")
    assert load_program("packed").__name__ == "Demo"


def test_a_file_beats_a_bundled_name_and_a_folder_does_not(write_program):
    write_program(name="two_pes")
    assert load_program("two_pes").__name__ == "Demo"
    Path("two_pes").unlink()
    Path("two_pes").mkdir()
    assert load_program("two_pes").__name__ == "TwoPes"


def test_a_program_imports_its_siblings_and_their_programs_do_not_count(write_program):
    Path("sub").mkdir()
    Path("sub/demo_base.py").write_text("import wsesim\nclass Base(wsesim.Program):\n    n: int = 5\n")
    path = write_program("n: int = Base.n", top="from demo_base import Base", name="sub/demo.py")
    assert load_program(path)().n == 5


def test_a_program_named_like_a_module_leaves_that_module_alone(write_program):
    assert load_program(write_program(name="json.py")).__module__ != "json"
    assert sys.modules["json"] is json


def test_an_edited_file_loads_afresh(write_program):
    assert load_program(write_program("n: int = 1"))().n == 1
    assert load_program(write_program("n: int = 2"))().n == 2


def test_script_code_does_not_run(write_program):
    assert load_program(write_program(top="if __name__ == '__main__': raise SystemExit")).__name__ == "Demo"


def test_a_file_from_windows_compiles(write_program, cli):
    path = write_program(top="# caf\xe9")
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    assert cli("run demo.py").status == 0


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "defines no program"),
        (b"\x93NUMPY\x01\x00", "not Python source"),
        ("x = 1".encode("utf-16"), "save it as UTF-8"),
        (b"\n\n# caf\xe9\n", "save it as UTF-8"),
        (b"x = 1\ndef f(:\n", "bad.py:2: SyntaxError: invalid syntax\n    def f(:"),
        (b"image 1\nmesh 2\n", "Runtime(load_image(path))"),
        (b"import nowhere\n", "bad.py:1: ModuleNotFoundError: No module named 'nowhere'\n    import nowhere"),
        (b"import sys\nsys.exit(0)\n", "bad.py:2: SystemExit"),
        (b"from wsesim import Program\nclass A(Program): pass\n", "A has no layout method"),
        (b"from wsesim import Program\nclass A(Program):\n  def layout(self): pass\n", "A has no host"),
        (b"from wsesim import Program\nclass A(Program): pass\nclass B(A): pass\n", "2 programs: A, B"),
        (b"from wsesim import Program\nclass A(Program):\n  x: list = []\n", "bad.py:2: ValueError"),
    ],
)
def test_a_malformed_file_is_refused(refused, content, expected):
    Path("bad.py").write_bytes(content)
    assert expected in refused("run bad.py")


@pytest.mark.parametrize(
    ("methods", "fix"),
    [
        ("def layout(self, machine): pass\n  def host(self, runtime): pass", "def layout(self)"),
        ("def host(self): pass\n  def layout(self): pass", "def host(self, runtime)"),
    ],
)
def test_a_method_with_other_parameters_is_the_programs_mistake(refused, methods, fix):
    Path("bad.py").write_text(f"from wsesim import Program\nclass A(Program):\n  {methods}\n")
    message = refused("run bad.py")
    assert "bad.py:3" in message and fix in message


def test_a_missing_file_or_a_folder_is_refused(write_program, refused):
    write_program()
    assert "did you mean demo.py?" in refused("run demo")
    assert "did you mean two_pes?" in refused("run two_pe")
    assert "no program or program file 'a/b.py'" in refused("check a/b.py")
    assert ". is a folder" in refused("run .")
    assert "name the bundled program: two_pes" in refused("run programs/two_pes.py")
    assert "`wsesim copy row_sum`" in refused("run row_sum")


@pytest.mark.parametrize("name", ["layout.csl", "commands.sh", "run.py"])
def test_a_file_of_a_csl_project_leads_to_wsesim_sdk(cli, refused, name):
    cli("copy row_sum")
    assert "wsesim sdk -- " in refused(f"run row_sum/{name}")


@pytest.mark.parametrize("text", ["# coding: utf-16\nx = 10\n", "x = (" + "1, " * 100_000])
def test_an_error_in_a_line_that_cannot_be_quoted_whole(text):
    Path("odd.py").write_text(text)
    with pytest.raises(InputError) as caught:
        load_program("odd.py")
    assert len(str(caught.value)) < 1000


def test_a_copy_of_any_bundled_program_finds_the_modules_that_it_shares():
    for name, path in bundled_programs().items():
        shutil.copy(path, f"my_{name}.py")
    loading = "[wsesim.load_program(file) for file in sys.argv[1:]]"
    code = f"import sys, wsesim.cli; {loading}; sys.exit(wsesim.cli.main(['run', 'my_gemv.py']))"
    environment = os.environ | {"PYTHONPATH": str(Path(wsesim.__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", code, *os.listdir()], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr
