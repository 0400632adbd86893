"""`--rhs FILE.npy`, and the other arrays of a problem. Some of those that are accepted are solved."""

import io

import numpy as np
import pytest

from fuzz.commands import wsesim
from fuzz.harness import fuzz
from fuzz.mutations import NUMBERS, spoil_bytes, spoil_tokens
from gmg.problem import GlowProblem
from wsesim import InputError

TYPES = ["<f4", "<f4", ">f8", "f2", "g", "i8", "u1", "?", "c8", "U3", "O", "m8[s]", "f4,f4"]


def test_right_hand_sides(tmp_path):
    path = tmp_path / "f.npy"

    def right_hand_side(rng):
        f = np.ones(rng.choice([(4, 4, 4)] * 6 + [(), (0,), (64,), (4, 4, 4, 1)]), order=rng.choice("CF"))
        f.flat[: rng.choice((1, 64))] = rng.choice([3e38, *(n for n in NUMBERS if n != 10**400)])
        with np.errstate(all="ignore"):
            np.save(file := io.BytesIO(), f.astype(rng.choice(TYPES)))
        data = file.getvalue()
        header, _, body = data[10:].partition(b"\n")
        header = spoil_tokens(rng, header.decode().rstrip()).encode(errors="surrogatepass") + b"\n"
        rewritten = data[:8] + len(header).to_bytes(2, "little") + header + body
        path.write_bytes(rng.choice((data, spoil_bytes(rng, data), rewritten)))
        assert np.isfinite(GlowProblem(size=4, rhs=path).right_hand_side()).all()
        if rng.random() < 0.05:
            wsesim("run", "gmg_vcycle", "--size=4", "--max-iterations=2", f"--rhs={path}")

    fuzz(right_hand_side, trials=30)


def test_the_files_of_poisson(tmp_path):
    def array(rng, shape):
        values = np.ones(rng.choice([shape] * 9 + [(), (0,), shape[::-1]]), order=rng.choice("CF"))
        values.flat[: rng.choice((0, 1, 64))] = rng.choice([3e38, *(n for n in NUMBERS if n != 10**400)])
        with np.errstate(all="ignore"):
            return values.astype(rng.choice(TYPES[:8] * 4 + TYPES))

    def files(rng):
        paths = {name: tmp_path / f"{name}.npy" for name in ("rhs", "coefficient", "guess")}
        for path in paths.values():
            np.save(path, np.ones((2, 2, 3)))
        np.save(rng.choice(list(paths.values())), array(rng, (2, 2, 3)))
        np.savez(file := io.BytesIO(), x0=array(rng, (2, 3)), x1=0, y0=0, y1=0, z0=0, z1=0)
        paths["boundary"] = tmp_path / "faces.npz"
        paths["boundary"].write_bytes(rng.choice([file.getvalue()] * 3 + [spoil_bytes(rng, file.getvalue())]))
        wsesim("run", "poisson", "--threads=1", *(f"--{name}={path}" for name, path in paths.items()))

    fuzz(files, trials=10)


def test_a_signalling_nan_is_refused_without_a_warning(tmp_path):
    np.save(tmp_path / "f.npy", np.full((4, 4, 4), 0x7FF0_0000_0000_0001).view(np.float64))
    with pytest.raises(InputError, match="holds nan"):
        GlowProblem(size=4, rhs=tmp_path / "f.npy")


def test_an_archive_is_refused_as_what_it_is(tmp_path):
    np.savez(tmp_path / "f.npz", f=np.ones((4, 4, 4)))
    with pytest.raises(InputError, match=r"is an \.npz archive"):
        GlowProblem(size=4, rhs=tmp_path / "f.npz")
