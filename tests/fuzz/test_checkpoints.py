"""Checkpoints of random programs and of the first release, altered, given new checksums, and resumed."""

import io
import json
import re
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import wsesim
from fuzz.harness import SECONDS, fuzz
from fuzz.mutations import spoil_values
from random_programs import Case
from wsesim import Runtime, load_program
from wsesim.image.archive import Pieces

PROGRAMS = 40 if SECONDS else 2
STORED = Path(__file__).parents[1] / "stored" / "checkpoints-1"
RELEASED = {
    "fifo": (STORED / "through_fifo.py", {}),
    "counters": (STORED / "counting_host.py", {}),
    "gemv": ("gemv", {"m": 16, "n": 12, "width": 2, "height": 2}),
}
CODE = ("image.", "code.", "vector_operations.", "kernels.")
TEXTS = ("header", "image.header", "machine", "code.files")
EDGES = [
    0,
    1,
    -1,
    2,
    7,
    8,
    31,
    32,
    64,
    255,
    1 << 15,
    (1 << 31) - 1,
    1 << 32,
    (1 << 48) - 1,
    1 << 62,
    -1 << 63,
]


pytestmark = [
    pytest.mark.usefixtures("scratch_folder"),
    pytest.mark.filterwarnings("ignore::wsesim.ProgramWarning"),
    pytest.mark.filterwarnings("ignore::wsesim.runs.result.FailureWarning"),
    pytest.mark.parametrize("version", [1, 2]),
]


def run(case, engine="fast", **settings):
    def start(image, **others):
        with mock.patch.object(case.layout, "compile", lambda _: image):  # which takes longer than the run
            return Runtime(case.layout, **others, **settings)

    with mock.patch("random_programs.cases.Runtime", start):
        return case.run(engine)


def whole(values):
    return np.concatenate([*values.rows]) if isinstance(values, Pieces) else values


@cache
def checkpoints(number):
    """A program, and the arrays of each checkpoint of its run."""
    case, taken = Case(number), []
    case.is_profiled, case.max_cycles = False, min(case.max_cycles, 5000)

    def keep(_, arrays):
        taken.append({name: np.array(whole(values), np.int64) for name, values in arrays})

    with (
        mock.patch("wsesim.host.simulation.resumable.write_arrays", keep),
        mock.patch("wsesim.host.simulation.base._PAUSE_SECONDS", 0),
    ):
        case.max_cycles, usual = min(case.max_cycles, 600), case.max_cycles
        run(case, checkpoint="unused.npz", checkpoint_every=0)
        case.max_cycles = usual
    return (case, taken[::4]) if taken else checkpoints(number + PROGRAMS)


def alter(rng, values):
    """Change one element, a few, or all that are alike."""
    values = values.copy()
    flat = values.reshape(-1)
    if flat.size:
        at = rng.randrange(flat.size)
        if flat.any() and rng.random() < 0.7:
            at = rng.choice(np.flatnonzero(flat))
        old = int(flat[at])
        near = [old + 1, old - 1, 2 * old, old ^ 1 << rng.randrange(12), rng.choice(flat), rng.randrange(40)]
        new = rng.choice(near if rng.random() < 0.7 else EDGES)
        flat[rng.choice([at, at, flat == old])] = min(max(new, -1 << 63), (1 << 63) - 1)
    return values


def draw(rng, version):
    """A checkpoint's arrays, and what resumes its program."""
    if version == 2:
        case, taken = checkpoints(rng.randrange(PROGRAMS))
        return dict(rng.choice(taken)), partial(run, case)
    name, (program, options) = rng.choice(list(RELEASED.items()))
    with np.load(STORED / f"{name}.npz") as stored:
        arrays = {name: values.astype(np.int64) for name, values in stored.items()}
    return arrays, partial(wsesim.run, load_program(program)(**options), max_cycles=5000)


def resume(rng, start, data):
    Path("altered.npz").write_bytes(data)
    with mock.patch("wsesim.host.checkpoint.identity._compiler", lambda: "later"):  # so the stored code runs
        start(engine=rng.choice(["fast", "fast", "tick"]), resume="altered.npz")


def file_of(arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


@pytest.mark.parametrize("of_code", [False, True], ids=["state", "code"])
def test_altered_values(version, of_code):
    def attempt(rng):
        arrays, start = draw(rng, version)
        names = [name for name in arrays if name.startswith(CODE) == of_code]
        # Otherwise the many arrays of buffers and routes would crowd out the rest.
        weights = [0.05 if name.count(".") > 1 and not name.startswith("threads") else 1 for name in names]
        for name in rng.choices(names, None if of_code else weights, k=rng.choice([1, 1, 2, 3])):
            arrays[name] = alter(rng, arrays[name])
        resume(rng, start, file_of(arrays))

    fuzz(attempt, 6)


def test_altered_json(version):
    def attempt(rng):
        arrays, start = draw(rng, version)
        name = rng.choice([name for name in TEXTS if name in arrays])
        value = spoil_values(rng, json.loads(arrays[name].astype(np.uint8).tobytes()))
        arrays[name] = np.frombuffer(json.dumps(value).encode(), np.uint8)
        resume(rng, start, file_of(arrays))

    fuzz(attempt, 6)


def test_damaged_bytes(version):
    def attempt(rng):
        arrays, start = draw(rng, version)
        data = bytearray(file_of(arrays))
        # Zip's headers and NumPy's, since a checksum guards the rest.
        marks = [found.start() for found in re.finditer(rb"PK[\x01-\x06]|\x93NUMPY", data)]
        for _ in range(rng.choice([1, 1, 3])):
            at = rng.choice(rng.choice([marks, marks[:3], marks[-3:]])) + rng.randrange(64)
            size = rng.choice([1, 1, 2, 4, 8])
            data[at : at + size] = rng.choice([rng.randbytes(size), b"\xff" * size, bytes(size), b""])
        resume(rng, start, data)

    fuzz(attempt, 8)
