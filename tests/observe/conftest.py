import pytest

from profiled_programs import Talk
from wsesim import run


@pytest.fixture(scope="session")
def talk():
    return run(Talk(), trace_pes=[(0, 0), (2, 0)])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Compiling CSL leaves files in the working folder."""
    monkeypatch.chdir(tmp_path)
