import linecache
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import pytest

from wsesim.engine.jit import cache, expressions, library


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Does what a new process does: defines an entry point and calls it. Tells whether it had to compile."""
    monkeypatch.setenv("WSESIM_CACHE", str(tmp_path / "cache"))

    def start(factor=2):
        (path := tmp_path / "scaling.py").write_text(f"def scale(x: int) -> int:\n    return {factor} * x\n")
        exec(compile(path.read_text(), path, "exec"), names := {"__name__": "builtins"})
        cache.cache_folder.cache_clear()
        linecache.clearcache()
        expressions._functions_in.cache_clear()
        with mock.patch.object(library, "machine_code", wraps=library.machine_code) as compile_:
            assert library.Library(path).entry_point(names["scale"])(21) == factor * 21
        return compile_.called

    yield start
    cache.cache_folder.cache_clear()


def test_it_compiles_once_for_each_source(start):
    assert [start(), start(), start(factor=3), start()] == [True, False, True, False]


def test_each_processor_has_a_folder_of_its_own():
    def folder(**settings):
        command = [sys.executable, "-c", "from wsesim.engine.jit.cache import *; print(cache_folder())"]
        return subprocess.check_output(command, env=os.environ | settings, text=True).strip()

    assert folder() == str(cache.cache_folder()) != folder(WSESIM_CPU="generic")


def test_a_damaged_file_is_replaced(start, tmp_path):
    start()
    (path,) = tmp_path.glob("cache/*/*")
    path.write_bytes(path.read_bytes()[:40])
    assert [start(), start()] == [True, False]


def test_a_folder_that_cannot_be_written_costs_only_time(start, tmp_path, capsys):
    (tmp_path / "cache").write_text("a file in its way")
    assert [start(), start()] == [True, True]
    assert capsys.readouterr().err.count("Set WSESIM_CACHE to a folder that you can write") == 1


LIST_IMPORTS = """
import sys, types, wsesim
for name in ("image", "ipu", "machine"):  # bare, since what a package exports is not compiled in
    package = sys.modules[f"wsesim.{name}"] = types.ModuleType(name)
    package.__path__, package.__file__ = [f"{wsesim.__path__[0]}/{name}"], "__init__.py"
__import__(sys.argv[1])
for name, module in sys.modules.items():
    if name.startswith("wsesim."):
        print(module.__file__)
"""


@pytest.mark.parametrize("module", ["wsesim.engine.entry_points", "wsesim.ipu.engine.entry_points"])
def test_the_cache_hashes_just_the_modules_that_python_loads_for_an_engine(module):
    lines = subprocess.check_output([sys.executable, "-c", LIST_IMPORTS, module], text=True)
    loaded = {path for path in map(Path, lines.splitlines()) if path.name != "__init__.py"}
    hashed = cache.compiled_sources(Path(find_spec(module).origin))
    assert set(hashed) == loaded
    assert not {"wafer.py", "drivers.py", "contents.py", "errors.py"} & {path.name for path in hashed}
