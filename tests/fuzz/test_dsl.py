"""Mutants of real programs are loaded, compiled and run. Each must work, or be refused in plain words."""

import contextlib
import io
import re
import sys
import textwrap
import traceback
from pathlib import Path

import pytest

import wsesim
from fuzz.harness import fuzz
from fuzz.trees import Mutant, damaged
from wsesim.errors import is_internal
from wsesim.runs.blame import blaming_the_program
from wsesim.runs.loader import load_program

ROOT = Path(__file__).parents[2]
MAX_CYCLES = 100_000
FILES = [
    ("programs/two_pes.py", {}),
    ("programs/gemv.py", {"m": 4, "n": 4, "width": 2, "height": 2}),
    ("programs/summa.py", {"m": 4, "k": 4, "n": 4, "side": 2}),
    ("programs/life.py", {"width": 4, "height": 3, "generations": 1}),
    ("programs/histogram.py", {"width": 2, "height": 2, "samples": 4}),
    ("programs/ipu_stream.py", {"rows": 2, "tiles": 2, "elements": 8, "io_tiles": 1}),
    ("tests/fuzz/seeds/mesh.py", {"part": "libraries"}),
    ("tests/fuzz/seeds/mesh.py", {"part": "smoother"}),
    *[("tests/fuzz/seeds/mesh.py", {})] * 4,
    *[("tests/fuzz/seeds/ipu.py", {})] * 7,
]


def examples():
    """Those of the docs that stand alone and use one mesh, each as a program."""
    for page in ("dsl.md", "host.md", "libraries.md"):
        for code in re.findall(
            r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text("utf-8"), re.S | re.M
        ):
            if parts := re.match(
                r"(.*?)^(layout = .*?)^with Runtime\(layout\) as runtime:\n", code, re.S | re.M
            ):
                launch = re.search(r"runtime.launch\(.*\)", code)[0].replace("slot, n", "0, 2")
                body = textwrap.indent(parts[2], " " * 8)
                yield (
                    f"import wsesim\n{parts[1]}class Example(wsesim.Program):\n"
                    f"    def layout(self):\n{body}        return layout\n"
                    f"    def host(self, runtime):\n        {launch}\n"
                )


SEEDS = [((ROOT / file).read_text("utf-8"), options) for file, options in FILES]
SEEDS += [(text, {}) for text in examples()]


def run(path, options):
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            program = load_program(path)
            with blaming_the_program():
                wsesim.run(program(**options), max_cycles=MAX_CYCLES, threads=1)
    except wsesim.WsesimError as error:
        if error.__cause__ and ("a bug in wsesim" in error.fix or is_ours(error.__cause__)):
            raise error.__cause__ from None
        raise


def is_ours(error):
    """Whether the simulator, and not the program, was the last to call whatever failed."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    if sum(file.endswith("mutant.py") for file in files) > 100:
        return False  # the program's own recursion
    last = [file for file in files if is_internal(file) or file.endswith("mutant.py")][-1]
    return is_internal(last) and not last.endswith(("loader.py", "blame.py"))


@pytest.mark.filterwarnings("ignore")
def test_mutants(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    path = tmp_path / "mutant.py"

    def attempt(rng):
        text, options = rng.choice(SEEDS)
        if rng.random() < 0.03:
            path.write_bytes(damaged(text, rng))
        else:
            mutant = Mutant(text, rng)
            for _ in range(rng.choice([1, 1, 1, 2, 3])):
                mutant.mutate()
            path.write_text(mutant.text(), "utf-8")
        run(path, options)

    fuzz(attempt, 40)
