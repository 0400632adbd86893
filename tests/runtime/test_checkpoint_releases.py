"""Resuming a checkpoint that another release wrote."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest

from wsesim import InputError, ProgramWarning, run
from wsesim.compiler import compile_layout
from wsesim.runtime.checkpoint.archive import write_arrays
from wsesim.runtime.loader import load_program

STORED = Path(__file__).parent / "stored"
SUMS = 2 * np.arange(300) + 5 + 1000 * (np.arange(300) == 0)


def relay(path=STORED / "relay.py"):
    return load_program(path)()


@pytest.fixture
def saved(tmp_path, ctrl_c, monkeypatch):
    """From the middle of the stream."""
    monkeypatch.setattr("wsesim.runtime.simulation._PAUSE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        run(relay(), checkpoint=tmp_path / "saved.npz", progress=lambda cycle: cycle > 550 and ctrl_c())
    return tmp_path / "saved.npz"


def compile_slower_code(monkeypatch):
    def compile_slower(layout, machine):
        image = compile_layout(layout, machine)
        image.code["cycles"] += 1
        return image

    monkeypatch.setattr("wsesim.runtime.host.compile_layout", compile_slower)


def upgrade(monkeypatch):
    compile_slower_code(monkeypatch)
    monkeypatch.setattr("wsesim.runtime.checkpoint.identity._compiler", lambda: bytes(32))


def test_a_release_with_another_compiler_goes_on_with_the_stored_code(saved, monkeypatch):
    unbroken = run(relay())
    upgrade(monkeypatch)
    with pytest.warns(ProgramWarning, match="another release"):
        assert run(relay(), resume=saved).digest == unbroken.digest
    assert run(relay()).digest != unbroken.digest


def test_other_code_from_the_same_compiler_is_another_program(saved, monkeypatch):
    compile_slower_code(monkeypatch)
    with pytest.raises(InputError, match="another program"):
        run(relay(), resume=saved)


def test_an_edited_program_is_refused_after_an_upgrade_too(saved, monkeypatch, tmp_path):
    edited = Path(shutil.copy(STORED / "relay.py", tmp_path))
    edited.write_text(edited.read_text().replace("1000", "1001"))
    upgrade(monkeypatch)
    with pytest.raises(InputError, match="another program"):
        run(relay(edited), resume=saved)


@pytest.mark.parametrize("name", ["code.op", "code.a", "code.target", "kernels.0.entries", "code.file"])
def test_stored_code_is_checked(saved, monkeypatch, name):
    arrays = dict(np.load(saved))
    write_arrays(saved, (arrays | {name: np.full_like(arrays[name], 120)}).items())
    upgrade(monkeypatch)
    with pytest.raises(InputError, match=f"impossible values in {name}"):
        run(relay(), resume=saved)


@pytest.mark.parametrize("version", [1])
def test_every_format_still_resumes(version, engine):
    path = STORED / f"checkpoint-{version}.npz"
    with np.load(path) as arrays:
        constants = json.loads(arrays["machine"].tobytes())
        assert arrays["running"].any()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*another release")
        result = run(relay(), overrides=constants, engine=engine, resume=path)
    assert np.array_equal(result.arrays["sums"], SUMS)
