import json
from pathlib import Path

import numpy as np
import pytest


def test_a_solve_from_file_to_file(cli):
    np.save("f.npy", np.random.default_rng(0).standard_normal((4, 4, 4)))
    status, out, err = cli("run gmg_vcycle --size 4 --cycle W --rhs f.npy --json r.json --save u.npz")
    assert (status, err) == (0, "")
    result = json.loads(Path("r.json").read_text())
    assert result["pes"] == 16 and result["options"]["cycle"] == "w" and result["program"]["converged"]
    assert f"{result['program']['total_cycles']:,}" in out
    with np.load("u.npz") as arrays:
        assert arrays["u"].shape == (4, 4, 4)


def test_check_names_the_states(cli):
    assert "28: SYNC, INIT," in cli("check gmg_vcycle --size 4").out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--size 6", "power of two"),
        ("--size 1024", "1024 x 1024"),
        ("--size 4 --set mesh.width=2", "do not fit"),
        ("--size 4 --set sram.bytes=4500", "bytes of SRAM"),
        ("--size 4 --levels 3", "levels"),
        ("--size 4 --tol nan", "tol cannot be nan"),
        ("--size 4 --rhs absent.npy", "cannot read absent.npy"),
        ("--size 4 --rhs text.npy", "text.npy is not"),
        ("--size 4 --rhs flat.npy", "shape (4, 4)"),
        ("--size 4 --rhs nan.npy", "holds nan"),
        ("--size 4 --machine text.npy", "not valid TOML"),
        ("--szie 4", "did you mean --size?"),
        ("--size 4 --set sram.byte=1", "did you mean sram.bytes?"),
    ],
)
def test_bad_input_is_refused(refused, words, expected):
    Path("text.npy").write_text("1 2 3")
    np.save("flat.npy", np.ones((4, 4)))
    np.save("nan.npy", np.full((4, 4, 4), np.nan))
    assert expected in refused(f"run gmg_vcycle {words}")
